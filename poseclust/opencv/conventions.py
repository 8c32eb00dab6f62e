"""How OpenCV takes points, fills output arrays and reports mistakes."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ..inputs.validation import as_points
from ..kernels.records import Array
from . import installed


def _through_umat(umat: Any, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Given one `UMat`, OpenCV returns each output array as one, though not the function's own value."""

    def plain(value: Any) -> Any:
        return value.get() if isinstance(value, umat) else value

    first, *outputs = function(*map(plain, args), **{name: plain(value) for name, value in kwargs.items()})
    return first, *(umat(each) if isinstance(each, np.ndarray) else each for each in outputs)


def like_opencv[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Take `cv2.UMat`, and let callers' ``except cv2.error`` go on catching bad input."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        umat = getattr(sys.modules.get("cv2"), "UMat", None)
        try:
            if umat is not None and umat in map(type, (*args, *kwargs.values())):
                return _through_umat(umat, function, args, kwargs)
            return function(*args, **kwargs)
        except ValueError as mistake:
            from .shared_types import InputError

            raise InputError(f"{function.__name__}: {mistake}") from mistake

    return wrapper


def _points(name: str, value: Any, dimension: int, homogeneous: bool) -> Array:
    points = as_points(name, value)
    if points.shape[1] == dimension or not len(points):
        return points.reshape(-1, dimension)
    if not homogeneous:
        raise ValueError(f"{name} must hold {dimension}D points; got shape {points.shape}")
    with np.errstate(invalid="ignore"):  # rows that are not finite stay so
        return points[:, :2] / np.where(points[:, 2:] == 0, 1, points[:, 2:])


def matched_points(
    names: tuple[str, str], src: Any, dst: Any, dimensions: tuple[int, int], fewest: int, homogeneous: bool = False
) -> tuple[Array, Array]:
    """Both sides as (n, d) floats. `fewest` is the count below which OpenCV raises."""
    src, dst = _points(names[0], src, dimensions[0], homogeneous), _points(names[1], dst, dimensions[1], homogeneous)
    if len(src) != len(dst):
        raise ValueError(f"{names[0]} has {len(src)} points but {names[1]} has {len(dst)}")
    if len(src) < fewest:
        raise ValueError(f"it needs at least {fewest} matches; got {len(src)}")
    return src, dst


def into(given: Any, result: Array, any_vector: bool = False) -> Array:
    """Fill the caller's output array if its type and shape suit; like OpenCV, leave it alone if not."""
    if not (isinstance(given, np.ndarray) and given.dtype == result.dtype and given.flags.writeable):
        return result
    column = given.shape == (result.size,) == result.shape[:1] and installed.version() < (5,)  # as version 4 reads it
    if not (
        given.shape == result.shape or column or (any_vector and given.shape in ((result.size,), (1, result.size)))
    ):
        return result
    given[...] = result.reshape(given.shape)
    return given


def mask_of(count: int, rows: Any, given: Any, any_vector: bool = True) -> Array:
    """An (n, 1) uint8 mask with ones at `rows`, which is None for a failure."""
    mask = np.zeros(count, np.uint8)
    if rows is not None:
        mask[rows] = 1
    return into(given, mask[:, None], any_vector)
