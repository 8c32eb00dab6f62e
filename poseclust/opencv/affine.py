"""`cv2.estimateAffine2D`, `cv2.estimateAffinePartial2D` and `cv2.estimateAffine3D`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.validation import check_coordinates
from ..kernels.records import Array
from . import installed
from .consensus import robust
from .constants import RANSAC
from .conventions import into, like_opencv, mask_of, matched_points
from .methods import check_method, from_params, is_params, usable
from .task import Task


def _matches(names: tuple[str, str], src: Any, dst: Any, dimension: int) -> tuple[Array, Array]:
    """Below `dimension` matches OpenCV 5 raises, where version 4 gives the failure value."""
    src, dst = matched_points(names, src, dst, (dimension, dimension), 1)
    if len(src) < dimension and installed.version() >= (5,):
        raise ValueError(f"it needs at least {dimension} matches; got {len(src)}")
    return src, dst


def _estimate(task: Task, inliers: Any, method: Any, threshold: float, seed: int = 0) -> tuple[Array | None, Array]:
    method = RANSAC if method is None else method
    check_method(method)
    answer = robust(task, method, usable(threshold), seed)
    if answer is None:
        return None, mask_of(len(task.src), None, inliers)
    return answer.pose.matrix[:-1], mask_of(len(task.src), answer.rows, inliers)


@like_opencv
def estimateAffine2D(
    from_: ArrayLike | None = None,
    to: ArrayLike | None = None,
    inliers: Any = None,
    method: Any = RANSAC,
    ransacReprojThreshold: float = 3.0,
    maxIters: int = 2000,
    confidence: float = 0.99,
    refineIters: int = 10,
    *,
    pts1: ArrayLike | None = None,
    pts2: ArrayLike | None = None,
    params: Any = None,
) -> tuple[Array | None, Array | None]:
    """Find an affine map, as `cv2.estimateAffine2D` does. Also ``(pts1, pts2, params[, inliers])``.

    Parameters
    ----------
    from_, to : (n, 2) or (n, 1, 2) array_like
    inliers : uint8 ndarray of n entries, optional
        Filled in place.
    method : int
        RANSAC, LMEDS and the USAC flags all run `find_pose`.
    ransacReprojThreshold : float
        The inliers are the matches within this of the result. LMEDS takes a multiple of the median instead.
    maxIters, confidence, refineIters
        Unused: the search and the refinement end by themselves.
    pts1, pts2, params
        The other overload's names for the points, and its `UsacParams`.

    Returns
    -------
    matrix : (2, 3) ndarray or None
        None if the points lie on a line, or a pose holds only a minority that chance explains.
    inliers : (n, 1) uint8 ndarray
        On failure zeros, or None with `params`.
    """
    seed = 0
    if is_params(inliers):
        params, inliers = inliers, method
    if params is not None:
        method, ransacReprojThreshold, seed = from_params(params)
    src, dst = _matches(("from_", "to"), pts1 if from_ is None else from_, pts2 if to is None else to, 2)
    matrix, mask = _estimate(Task("affine", 3, src, dst), inliers, method, ransacReprojThreshold, seed)
    return matrix, None if matrix is None and params is not None else mask


@like_opencv
def estimateAffinePartial2D(
    from_: ArrayLike,
    to: ArrayLike,
    inliers: Array | None = None,
    method: int = RANSAC,
    ransacReprojThreshold: float = 3.0,
    maxIters: int = 2000,
    confidence: float = 0.99,
    refineIters: int = 10,
) -> tuple[Array | None, Array]:
    """Find a turn, a zoom and a shift, as `cv2.estimateAffinePartial2D` does.

    The arguments and results are those of `estimateAffine2D`.
    """
    src, dst = _matches(("from_", "to"), from_, to, 2)
    return _estimate(Task("similarity", 2, src, dst), inliers, method, ransacReprojThreshold)


def _umeyama(src: Array, dst: Array, force_rotation: bool) -> tuple[Array, float]:
    """[R | t] and the scale. Unlike `fit_pose`, it answers for mirrored points too, with the nearest rotation."""
    check_coordinates(src, dst)
    src_centre, dst_centre = src.mean(axis=0), dst.mean(axis=0)
    offsets = src - src_centre
    left, spreads, right = np.linalg.svd((dst - dst_centre).T @ offsets)
    if not spreads[1] > 1e-12 * spreads[0]:
        raise ValueError("the points coincide or lie on one line, so they fix no rotation")
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right)) if force_rotation else 1])
    rotation, scale = (left * signs) @ right, float(spreads @ signs / np.vdot(offsets, offsets))
    return np.column_stack([rotation, dst_centre - scale * rotation @ src_centre]), scale


@like_opencv
def estimateAffine3D(
    src: ArrayLike,
    dst: ArrayLike,
    out: Array | None = None,
    inliers: Array | None = None,
    ransacThreshold: float = 3.0,
    confidence: float = 0.99,
    *,
    force_rotation: bool | None = None,
) -> tuple[bool, Array | None, Array | None] | tuple[Array, float]:
    """Find a 3D affine map, or with `force_rotation` fit a similarity, as `cv2.estimateAffine3D` does.

    Parameters
    ----------
    src, dst : (n, 3) or (n, 1, 3) array_like
    out, inliers : (3, 4) float64 ndarray and uint8 ndarray of n entries, optional
        Filled in place.
    ransacThreshold : float
        The inliers are the matches within this of the result.
    confidence
        Unused: the search ends by itself.
    force_rotation : bool, optional
        Selects least squares over every match. False allows a mirror.

    Returns
    -------
    found, matrix, inliers : bool, (3, 4) ndarray, (n, 1) uint8 ndarray
        On failure False, None and zeros; for three matches False, None and None.
    matrix, scale : (3, 4) ndarray, float
        With `force_rotation`: [R | t] and s, where dst = s R src + t.
    """
    src, dst = _matches(("src", "dst"), src, dst, 3)
    if force_rotation is not None:
        return _umeyama(src, dst, force_rotation)
    if len(src) < 4:
        return False, None, None
    matrix, mask = _estimate(Task("affine", 4, src, dst), inliers, RANSAC, ransacThreshold)
    return (False, None, mask) if matrix is None else (True, into(out, matrix), mask)
