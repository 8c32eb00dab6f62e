"""Find every pose in point matches, reject the outliers, and say how sure each pose is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import filter_matches, find_pose, find_poses, fit_pose
    from .batch import find_many
    from .estimator import PoseClustering
    from .field.settings import MRF
    from .io import read_matches
    from .recognition.objects import find_objects
    from .recognition.recognizer import Recognizer
    from .results import Clustering, Pose

__version__ = "0.1.0"

# Names are loaded on first use, so that a call pays only for the imports that it needs.
_HOMES = {
    "Clustering": "results",
    "MRF": "field.settings",
    "Pose": "results",
    "PoseClustering": "estimator",
    "Recognizer": "recognition.recognizer",
    "filter_matches": "api",
    "find_many": "batch",
    "find_objects": "recognition.objects",
    "find_pose": "api",
    "find_poses": "api",
    "fit_pose": "api",
    "read_matches": "io",
}
_MODULES = ("bayes", "io", "opencv", "plot")

__all__ = [
    "MRF",
    "Clustering",
    "Pose",
    "PoseClustering",
    "Recognizer",
    "filter_matches",
    "find_many",
    "find_objects",
    "find_pose",
    "find_poses",
    "fit_pose",
    "read_matches",
]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'poseclust' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
