"""OpenCV's estimators on this library's engine: ``import poseclust.opencv as cv2``.

The estimators and their flags work without OpenCV. Any other name is OpenCV's own, and is loaded on first use.
"""

from importlib import import_module
from typing import Any

from ..extras import require
from .affine import estimateAffine2D as estimateAffine2D
from .affine import estimateAffine3D as estimateAffine3D
from .affine import estimateAffinePartial2D as estimateAffinePartial2D
from .constants import *  # noqa: F403
from .fundamental import findFundamentalMat as findFundamentalMat
from .homography import findHomography as findHomography
from .keypoints import KeypointMatches as KeypointMatches
from .keypoints import from_keypoints as from_keypoints
from .pnp import solvePnPRansac as solvePnPRansac


def __getattr__(name: str) -> Any:
    missing = f"module {__name__!r} has no attribute {name!r}"
    if name.startswith("_") and name != "__version__":
        raise AttributeError(missing)
    try:
        home = import_module(".shared_types", __name__) if name in ("UsacParams", "error") else require("cv2", "images")
    except ImportError as absent:
        raise AttributeError(f"{missing}; if it is OpenCV's, {absent}") from absent
    value = globals()[name] = getattr(home, name)
    return value
