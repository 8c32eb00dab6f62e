"""`cv2.findEssentialMat`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.camera import Cameras
from ..inputs.validation import as_floats
from ..kernels.records import Array
from ..results import Pose
from .camera import rays_of
from .consensus import all_solutions, robust
from .constants import LMEDS, RANSAC
from .conventions import like_opencv, mask_of, matched_points
from .methods import USAC, from_params, is_params, usable
from .task import Task

_MINIMAL = 5
_TINY = 1e-150  # for a match at both epipoles, whose lines have no normal

type Found = tuple[Array | None, Array | None]
type View = tuple[Any, Any]  # a camera matrix and its distortion


def _sampson(pose: Pose, src: Array, dst: Array) -> Array:
    """For pixels of a pinhole with its centre at the origin."""
    assert pose.lens is not None
    focal, matrix = pose.lens.focal_length, pose.matrix
    in_src, in_dst = dst @ matrix[:2] / focal + matrix[2], src @ matrix[:, :2].T / focal + matrix[:, 2]
    misses = np.einsum("ni,ni->n", in_dst[:, :2], dst) + focal * in_dst[:, 2]
    return np.abs(misses) / np.maximum(np.linalg.norm(np.hstack([in_src[:, :2], in_dst[:, :2]]), axis=1), _TINY)


def _find(
    points: tuple[Any, Any], views: tuple[View, View], method: Any, threshold: Any, mask: Any, seed: int = 0
) -> Found:
    """As in OpenCV, both views become one pinhole with their mean focal length, whose pixels the threshold counts."""
    method = RANSAC if method is None else method
    if not isinstance(method, int | np.integer):
        raise ValueError(f"method must be RANSAC, LMEDS or a USAC_ flag; got {method!r}")
    src, dst = matched_points(("points1", "points2"), *points, (2, 2), _MINIMAL if method in USAC else 1)
    (src, first), (dst, second) = rays_of(*views[0], src), rays_of(*views[1], dst)
    if len(src) < _MINIMAL:
        return None, None
    if len(src) == _MINIMAL and method not in USAC and len(solutions := all_solutions("essential", src, dst)):
        return solutions.reshape(-1, 3), mask_of(_MINIMAL, slice(None), mask)
    focal = (first + second) / 2
    task = Task("essential", _MINIMAL, focal * src, focal * dst, _sampson, Cameras(np.diag([focal, focal, 1])))
    method = method if method == RANSAC or method in USAC else LMEDS  # OpenCV's reading of any other number
    answer = robust(task, method, usable(threshold), seed)
    if answer is None:
        return None, None if method in USAC else mask_of(len(src), None, mask)
    return answer.pose.matrix / np.linalg.norm(answer.pose.matrix), mask_of(len(src), answer.rows, mask)


def _one_camera(
    points: tuple[Any, Any],
    cameraMatrix: ArrayLike,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1.0,
    maxIters: int = 1000,
    mask: Array | None = None,
) -> Found:
    return _find(points, ((cameraMatrix, None), (cameraMatrix, None)), method, threshold, mask)


def _focal_length(
    points: tuple[Any, Any], focal: float = 1.0, pp: ArrayLike = (0, 0), *rest: Any, **named: Any
) -> Found:
    centre = as_floats("pp", (0, 0) if pp is None else pp).ravel()
    if len(centre) != 2:
        raise ValueError(f"pp must be the two coordinates of the principal point; got {pp!r}")
    matrix: Any = [[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]
    return _one_camera(points, matrix, *rest, **named)


def _two_cameras(
    points: tuple[Any, Any],
    cameraMatrix1: ArrayLike,
    distCoeffs1: ArrayLike | None,
    cameraMatrix2: ArrayLike,
    distCoeffs2: ArrayLike | None,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1.0,
    mask: Array | None = None,
) -> Found:
    return _find(points, ((cameraMatrix1, distCoeffs1), (cameraMatrix2, distCoeffs2)), method, threshold, mask)


def _with_params(
    points: tuple[Any, Any],
    cameraMatrix1: ArrayLike,
    cameraMatrix2: ArrayLike,
    dist_coeff1: ArrayLike | None,
    dist_coeff2: ArrayLike | None,
    params: Any,
    mask: Array | None = None,
) -> Found:
    method, threshold, seed = from_params(params)
    return _find(points, ((cameraMatrix1, dist_coeff1), (cameraMatrix2, dist_coeff2)), method, threshold, mask, seed)


def _overload(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[..., Found]:
    """The one that the arguments after the points select."""
    if "params" in kwargs or any(map(is_params, args)):
        return _with_params
    if "cameraMatrix2" in kwargs or (len(args) > 2 and np.ndim(args[2]) == 2):
        return _two_cameras
    if "cameraMatrix" in kwargs or (args and (args[0] is None or np.size(args[0]) > 1)):
        return _one_camera
    return _focal_length


@like_opencv
def findEssentialMat(points1: ArrayLike, points2: ArrayLike, *args: Any, **kwargs: Any) -> Found:
    """Find an essential matrix, as `cv2.findEssentialMat` does. After the points it takes one of::

        cameraMatrix[, method[, prob[, threshold[, maxIters[, mask]]]]]
        [focal[, pp[, method[, prob[, threshold[, maxIters[, mask]]]]]]]
        cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2[, method[, prob[, threshold[, mask]]]]
        cameraMatrix1, cameraMatrix2, dist_coeff1, dist_coeff2, params[, mask]

    Parameters
    ----------
    points1, points2 : (n, 2) or (n, 1, 2) array_like
    method : int
        RANSAC, LMEDS or a USAC flag. All run `find_pose`.
    threshold : float
        The inliers are the matches within this Sampson distance, in pixels; 1 by default. LMEDS ignores it.
    prob, maxIters
        Unused: the search ends by itself.
    mask : uint8 ndarray of n entries, optional
        Filled in place.
    params : UsacParams
        In place of the method and threshold.

    Returns
    -------
    E : (3, 3) ndarray or None
        Of unit norm. For five matches, (3 k, 3): their k solutions with the points in front, or one with a USAC flag.
    mask : (n, 1) uint8 ndarray or None
        On failure zeros; None with a USAC flag, `params` or fewer than five matches.
    """
    return _overload(args, kwargs)((points1, points2), *args, **kwargs)
