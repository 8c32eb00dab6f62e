"""`cv2.solvePnPRansac`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.camera import Camera
from ..inputs.validation import as_floats
from ..kernels.records import Array
from ..results import Pose
from .constants import RANSAC, SOLVEPNP_ITERATIVE
from .conventions import into, matched_points, raises_like_opencv
from .methods import USAC, from_params, inliers_of, is_params, robust, usable, within

_MINIMAL = 4  # three matches allow up to four poses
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


@raises_like_opencv
def solvePnPRansac(
    objectPoints: ArrayLike,
    imagePoints: ArrayLike,
    cameraMatrix: ArrayLike,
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
    cameraMatrix, distCoeffs : (3, 3) array_like, and 4, 5, 8 or 12 coefficients or None
    rvec, tvec : (3, 1) float64 ndarray, optional
        With `useExtrinsicGuess`, filled in place.
    useExtrinsicGuess : bool
        The search needs no start, but `rvec` chooses between the two tilts that fit a flat target.
    reprojectionError : float
        No inlier lies farther than this from its projection, in pixels.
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
    src, dst = matched_points(("objectPoints", "imagePoints"), objectPoints, imagePoints, (3, 2), _MINIMAL - usac)
    if useExtrinsicGuess and (np.size(rvec), np.size(tvec)) != (3, 3):  # type: ignore[arg-type]
        raise ValueError("useExtrinsicGuess needs rvec and tvec, of three numbers each")
    if len(src) <= _MINIMAL:
        Camera.checked(cameraMatrix, distCoeffs)  # a bad camera is a mistake, and must not pass for a failed fit
    threshold, method = usable(reprojectionError), flags if usac else RANSAC
    pose = robust(src, dst, "pnp", _MINIMAL, method, threshold, seed, camera=cameraMatrix, distortion=distCoeffs)
    camera = () if params is None else (np.asarray(cameraMatrix),)

    rows = None
    if pose is not None:
        best, pose = pose, _nearer_tilt(pose, rvec) if useExtrinsicGuess else pose
        vetted = pose is best and len(src) > _MINIMAL  # by the engine, against the threshold
        rows = inliers_of(pose, src, dst, method, threshold) if vetted else within(pose, src, dst, threshold)
    if pose is None or rows is None or len(rows) < min(len(src), _MINIMAL):
        if usac:
            return False, *camera, None, None, None
        return (False, rvec, tvec, None) if useExtrinsicGuess else (False, np.zeros((3, 1)), np.zeros((3, 1)), None)
    turn, shift = np.array(_rotation_vector(pose.matrix))[:, None], pose.matrix[:3, 3:].copy()
    if useExtrinsicGuess:
        turn, shift = into(rvec, turn), into(tvec, shift)
    return True, *camera, turn, shift, into(inliers, rows.astype(np.int32)[:, None])
