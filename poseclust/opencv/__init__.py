"""OpenCV's estimators on this library's engine: ``import poseclust.opencv as cv2``.

The estimators and their flags work without OpenCV. Any other name is OpenCV's own, and is loaded on first use.
"""

import sys
from importlib import import_module
from typing import Any

from ..extras import require
from . import constants, installed
from .affine import estimateAffine2D as estimateAffine2D
from .affine import estimateAffine3D as estimateAffine3D
from .affine import estimateAffinePartial2D as estimateAffinePartial2D
from .essential import findEssentialMat as findEssentialMat
from .fundamental import findFundamentalMat as findFundamentalMat
from .homography import findHomography as findHomography
from .keypoints import KeypointMatches as KeypointMatches
from .keypoints import from_keypoints as from_keypoints
from .pnp import solvePnPRansac as solvePnPRansac

_TYPES = ("UsacParams", "error")
_OWN = [name for name, value in globals().items() if getattr(value, "__module__", "").startswith(f"{__name__}.")]

sys.meta_path.append(installed.Submodules())


def __dir__() -> list[str]:
    return sorted({*_OWN, *_TYPES, *(name for name in dir(installed.opencv() or constants) if name[0] != "_")})


def __getattr__(name: str) -> Any:
    missing = f"module {__name__!r} has no attribute {name!r}"
    if name == "__all__":
        return __dir__()
    if name.startswith("_") and name != "__version__":
        raise AttributeError(missing)
    try:
        if name in _TYPES:
            home = import_module(".shared_types", __name__)
        elif hasattr(constants, name) and not hasattr(installed.opencv(), name):
            home = constants
        else:
            home = require("cv2", "images")
    except ImportError as absent:
        raise AttributeError(f"{missing}; if it is OpenCV's, {absent}") from absent
    value = globals()[name] = getattr(home, name)
    return value
