"""`cv2.solvePnPRansac`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.validation import as_floats
from ..kernels.records import Array
from ..models import resection
from ..results import Pose
from .camera import seen_through, split_camera
from .consensus import robust, trusted
from .constants import RANSAC, SOLVEPNP_ITERATIVE
from .conventions import into, like_opencv, matched_points
from .methods import USAC, from_params, is_params, usable
from .task import Task

_SAMPLE = 5  # outside USAC, OpenCV never fails on so few matches, and calls them all inliers
_PLAUSIBLE_TWIN = 0.01  # the least probability at which a guess may choose a flat target's other tilt


def _rotation_vector(matrix: Array) -> list[float]:
    """By way of the quaternion. SciPy's `Rotation` would cost as much as the search does on a small input."""
    (xx, xy, xz, _), (yx, yy, yz, _), (zx, zy, zz, _), _ = matrix.tolist()
    products = (  # four times the quaternion's outer product; the row with the largest diagonal is the most exact
        (1 + xx + yy + zz, zy - yz, xz - zx, yx - xy),
        (zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx),
        (xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy),
        (yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz),
    )
    diagonal = [row[index] for index, row in enumerate(products)]
    w, x, y, z = products[diagonal.index(max(diagonal))]
    sine = math.hypot(x, y, z)
    factor = math.copysign(2 * math.atan2(sine, abs(w)) / sine, w) if sine else 0.0
    return [factor * x, factor * y, factor * z]


def _nearer_tilt(pose: Pose, rvec: Any) -> Pose:
    """Of a flat target's two poses, the one nearer to the guess, which is where OpenCV's descent would end."""
    if pose.twin is None or pose.twin_probability < _PLAUSIBLE_TWIN:
        return pose
    from scipy.spatial.transform import Rotation

    guess = Rotation.from_rotvec(as_floats("rvec", rvec).ravel())
    return min(pose, pose.twin, key=lambda each: (each.rotation * guess.inv()).magnitude())


def _vectors(motion: Array) -> tuple[Array, Array]:
    return np.array(_rotation_vector(motion))[:, None], motion[:3, 3:].copy()


def _with_unknown_camera(
    src: Array, dst: Array, method: int, threshold: float, seed: int, inliers: Array | None
) -> tuple[Any, ...]:
    """As in OpenCV, the camera has no skew and no distortion, and a flat object cannot fix it."""
    task = Task(resection.CAMERA, resection.CAMERA.minimal, src, dst)
    answer = robust(task, method, threshold, seed)
    if answer is None or task.collapsed(answer.rows):
        return False, None, None, None, None
    pose = replace(answer.pose, gaussian=resection.without_skew(answer.pose.gaussian))
    (camera, motion), rows = split_camera(pose), task.within(pose, threshold).rows
    if len(rows) < task.minimal:
        return False, None, None, None, None
    return True, camera, *_vectors(motion), into(inliers, rows.astype(np.int32)[:, None])


@like_opencv
def solvePnPRansac(
    objectPoints: ArrayLike,
    imagePoints: ArrayLike,
    cameraMatrix: ArrayLike | None,
    distCoeffs: ArrayLike | None,
    rvec: Array | None = None,
    tvec: Array | None = None,
    useExtrinsicGuess: Any = False,
    iterationsCount: Any = 100,
    reprojectionError: float = 8.0,
    confidence: float = 0.99,
    inliers: Array | None = None,
    flags: int = SOLVEPNP_ITERATIVE,
    *,
    params: Any = None,
) -> tuple[Any, ...]:
    """Find an object's pose before a camera, as `cv2.solvePnPRansac` does.

    Also ``(objectPoints, imagePoints, cameraMatrix, distCoeffs[, rvec[, tvec[, inliers[, params]]]])``.

    Parameters
    ----------
    objectPoints, imagePoints : (n, 3) and (n, 2) array_like
        At least four, or three with a USAC flag or `params`.
    cameraMatrix, distCoeffs : (3, 3) array_like, and 4, 5, 8, 12 or 14 coefficients or None
        As in OpenCV, the skew entry counts only with a USAC flag or `params`. With `params` and six matches or more,
        a camera of None is estimated.
    rvec, tvec : (3, 1) float64 ndarray, optional
        With `useExtrinsicGuess`, filled in place.
    useExtrinsicGuess : bool
        The search needs no start, but `rvec` chooses between the two tilts that fit a flat target.
    reprojectionError : float
        The inliers are the matches within this many pixels of their projections.
    iterationsCount, confidence
        Unused: the search ends by itself.
    inliers : (m, 1) int32 ndarray, optional
        Filled in place if it has the result's shape.
    flags : int
        Every solver runs `find_pose`.
    params : UsacParams, optional
        In place of `reprojectionError` and `flags`.

    Returns
    -------
    found : bool
    cameraMatrix : (3, 3) ndarray
        Only with `params`.
    rvec, tvec : (3, 1) ndarray
        On failure zeros or the guess; None with a USAC flag or `params`.
    inliers : (m, 1) int32 ndarray or None
        Row numbers, not a mask.
    """
    seed = 0
    if is_params(iterationsCount):
        params, inliers, useExtrinsicGuess = iterationsCount, useExtrinsicGuess, False
    if params is not None:
        flags, reprojectionError, seed = from_params(params)
    usac = flags in USAC
    resects = params is not None and (cameraMatrix is None or not np.size(cameraMatrix))
    fewest = resection.CAMERA.minimal if resects else 3 if usac else 4
    src, dst = matched_points(("objectPoints", "imagePoints"), objectPoints, imagePoints, (3, 2), fewest)
    if resects:
        return _with_unknown_camera(src, dst, flags, usable(reprojectionError), seed, inliers)
    guessed = useExtrinsicGuess and rvec is not None and tvec is not None
    if guessed and (np.size(rvec), np.size(tvec)) != (3, 3):  # type: ignore[arg-type]
        raise ValueError("useExtrinsicGuess needs rvec and tvec, of three numbers each")
    task, threshold = seen_through(cameraMatrix, distCoeffs, src, dst, usac), usable(reprojectionError)
    answer = robust(task, flags if usac else RANSAC, threshold, seed)
    if answer is None and len(src) <= _SAMPLE and not usac and np.isfinite(np.hstack([src, dst])).all():
        answer = trusted(task)
    camera = () if params is None else (np.asarray(cameraMatrix),)
    if answer is None:
        if usac:
            return False, *camera, None, None, None
        return (False, rvec, tvec, None) if guessed else (False, np.zeros((3, 1)), np.zeros((3, 1)), None)

    pose, rows = answer
    if guessed and (nearer := _nearer_tilt(pose, rvec)) is not pose:
        pose, rows = answer if len((tilted := task.within(nearer, threshold)).rows) < task.minimal else tilted
    turn, shift = _vectors(pose.matrix)
    if guessed:
        turn, shift = into(rvec, turn), into(tvec, shift)
    return True, *camera, turn, shift, into(inliers, rows.astype(np.int32)[:, None])
