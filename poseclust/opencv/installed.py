"""The OpenCV that is installed, if any: its version, and its submodules under this package's name."""

import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_WITHOUT_OPENCV = (5, 1)  # the version to follow then


@cache
def opencv() -> ModuleType | None:
    try:
        return import_module("cv2")
    except ImportError:
        return None


def version() -> tuple[int, ...]:
    cv2 = opencv()
    return _WITHOUT_OPENCV if cv2 is None else tuple(map(int, cv2.__version__.split(".")[:2]))


class Submodules:
    """An import hook, asked after all others: ``poseclust.opencv.detail`` is ``cv2.detail``, and so on."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, last = name.rpartition(".")
        if package != __package__ or opencv() is None or f"cv2.{last}" not in sys.modules:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        """OpenCV loads all its submodules with itself. Most are no packages, so those inside are named here too."""
        theirs = "cv2" + module.__name__.removeprefix(f"{__package__}")
        for name, loaded in list(sys.modules.items()):
            if f"{name}.".startswith(f"{theirs}."):
                sys.modules[module.__name__ + name.removeprefix(theirs)] = loaded
