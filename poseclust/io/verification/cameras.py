"""COLMAP's cameras, as the library's functions take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.colmap import StoredCamera

# By COLMAP's number for the model: how many focal lengths it has, and how many of OpenCV's coefficients.
OPENCV_MODELS = {0: (1, 0), 1: (2, 0), 2: (1, 1), 3: (1, 2), 4: (2, 4), 6: (2, 8)}


class Lens(NamedTuple):
    matrix: NDArray[np.float64]
    distortion: Any


def lens_of(camera: StoredCamera) -> Lens | None:
    """Give the lens in COLMAP's pixels, or None if it is only a guess or of a model that the library lacks."""
    if not camera.calibrated or camera.model not in OPENCV_MODELS:
        return None
    focals, terms = OPENCV_MODELS[camera.model]
    if len(camera.params) != focals + 2 + terms:
        raise ValueError(f"camera model {camera.model} has {focals + 2 + terms} parameters, not {len(camera.params)}")
    fx, fy, cx, cy, *distortion = camera.params[0], *camera.params[focals - 1 :]
    return Lens(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.pad(distortion, (0, 8 - terms)))
