"""`cv2.findFundamentalMat`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.records import Array
from ..results import Pose
from .consensus import all_solutions, robust, trusted
from .constants import FM_7POINT, FM_8POINT, FM_LMEDS, FM_RANSAC
from .conventions import like_opencv, mask_of, matched_points
from .methods import USAC, check_method, from_params, is_params, usable
from .task import Task

_MINIMAL = 7
_SUMS = range(FM_RANSAC + FM_7POINT + FM_8POINT + 1)  # OpenCV takes sums of the FM_ flags
_TINY = 1e-150  # for a point at an epipole, whose line has no normal
_LEAST_CORNER = float(np.finfo(np.float32).eps)  # OpenCV divides by f33 unless it is smaller than this


def _scaled(matrix: Array) -> Array:
    return matrix / matrix[2, 2] if abs(matrix[2, 2]) > _LEAST_CORNER else matrix


def _residuals(pose: Pose, src: Array, dst: Array) -> tuple[Array, Array, Array]:
    """Each match's distance to its epipolar line in dst, and the length of that line's normal in src and in dst."""
    matrix = pose.matrix
    in_src, in_dst = dst @ matrix[:2, :2] + matrix[2, :2], src @ matrix[:2, :2].T + matrix[:2, 2]
    return pose.distances(src, dst), np.hypot(*in_src.T), np.hypot(*in_dst.T)


def _in_either_image(pose: Pose, src: Array, dst: Array) -> Array:
    distances, in_src, in_dst = _residuals(pose, src, dst)
    return distances * np.maximum(1, in_dst / np.maximum(in_src, _TINY))


def _sampson(pose: Pose, src: Array, dst: Array) -> Array:
    distances, in_src, in_dst = _residuals(pose, src, dst)
    return distances * in_dst / np.maximum(np.hypot(in_src, in_dst), _TINY)


def _estimate(src: Array, dst: Array, method: int, threshold: float, seed: int) -> tuple[Array | None, Any]:
    """The matrix and its inlier rows, or None twice."""
    if len(src) == _MINIMAL:
        solutions = [_scaled(each) for each in all_solutions("fundamental", src, dst)[: 1 if method in USAC else None]]
        return (np.vstack(solutions), slice(None)) if solutions else (None, None)
    task = Task("fundamental", _MINIMAL, src, dst, _sampson if method in USAC else _in_either_image)
    if method == FM_8POINT:
        answer = trusted(task)
    else:
        answer = robust(task, FM_LMEDS if method < FM_RANSAC else method, threshold, seed)
    return (None, None) if answer is None else (_scaled(answer.pose.matrix), answer.rows)


@like_opencv
def findFundamentalMat(
    points1: ArrayLike,
    points2: ArrayLike,
    method: Any = FM_RANSAC,
    ransacReprojThreshold: Any = 3.0,
    confidence: float = 0.99,
    maxIters: Any = 1000,
    mask: Array | None = None,
    *,
    params: Any = None,
) -> tuple[Array | None, Array | None]:
    """Find a fundamental matrix, as `cv2.findFundamentalMat` does.

    Also with `mask` in the place of `maxIters`, and ``(points1, points2, params[, mask])``.

    Parameters
    ----------
    points1, points2 : (n, 2), (n, 1, 2) or homogeneous (n, 3) array_like
    method : int
        FM_8POINT for least squares over every match. The others run `find_pose`, or solve exactly seven matches.
    ransacReprojThreshold : float
        The inliers lie within this of their epipolar lines in both images; with a USAC flag, by Sampson's distance.
        FM_8POINT and FM_LMEDS ignore it.
    confidence, maxIters
        Unused: the search ends by itself.
    mask : uint8 ndarray of n entries, optional
        Filled in place.
    params : UsacParams, optional
        In place of the method and threshold.

    Returns
    -------
    F : (3, 3) ndarray or None
        For seven matches, (9, 3) where three solutions fit, unless the method is a USAC one.
    mask : (n, 1) uint8 ndarray or None
        On failure zeros; None with `params` or fewer than seven matches.
    """
    seed = 0
    if is_params(method):
        params, mask = method, ransacReprojThreshold if mask is None else mask
    elif isinstance(maxIters, np.ndarray):
        mask = maxIters
    if params is not None:
        method, ransacReprojThreshold, seed = from_params(params)
    method = FM_RANSAC if method is None else method
    if not (isinstance(method, int | np.integer) and method in _SUMS):
        check_method(method, (FM_7POINT, FM_8POINT))
    fewest = _MINIMAL if method in USAC else 0
    src, dst = matched_points(("points1", "points2"), points1, points2, (2, 2), fewest, homogeneous=True)
    if len(src) < _MINIMAL:
        return None, None
    matrix, rows = _estimate(src, dst, method, usable(ransacReprojThreshold), seed)
    return matrix, None if matrix is None and params is not None else mask_of(len(src), rows, mask)
