"""`cv2.findHomography`."""

from typing import Any

from numpy.typing import ArrayLike

from ..kernels.records import Array
from .constants import LMEDS
from .conventions import mask_of, matched_points, raises_like_opencv
from .methods import check_method, from_params, inliers_of, is_params, least_squares, robust, usable, within

_MINIMAL = 4


@raises_like_opencv
def findHomography(
    srcPoints: ArrayLike,
    dstPoints: ArrayLike,
    method: Any = 0,
    ransacReprojThreshold: Any = 3.0,
    mask: Array | None = None,
    maxIters: int = 2000,
    confidence: float = 0.995,
    *,
    params: Any = None,
) -> tuple[Array | None, Array | None]:
    """Find a homography, as `cv2.findHomography` does. Also ``(srcPoints, dstPoints, params[, mask])``.

    Parameters
    ----------
    srcPoints, dstPoints : (n, 2), (n, 1, 2) or homogeneous (n, 3) array_like
        At least four.
    method : int
        0 for least squares over every match. RANSAC, LMEDS, RHO and the USAC flags all run `find_pose`.
    ransacReprojThreshold : float
        No match in the mask lies farther than this from the result.
    mask : (n, 1) uint8 ndarray, optional
        Filled in place.
    maxIters, confidence
        Unused: the search ends by itself.
    params : UsacParams, optional
        In place of the method and threshold.

    Returns
    -------
    H : (3, 3) ndarray or None
        None if the matches do not fix it, or chance explains them.
    mask : (n, 1) uint8 ndarray
        On failure zeros, or None with `params`.
    """
    seed = 0
    if is_params(method):
        params, mask = method, ransacReprojThreshold if mask is None else mask
    if params is not None:
        method, ransacReprojThreshold, seed = from_params(params)
    check_method(method, (0,))
    src, dst = matched_points(("srcPoints", "dstPoints"), srcPoints, dstPoints, (2, 2), _MINIMAL, homogeneous=True)
    threshold = usable(ransacReprojThreshold)
    if method == 0:
        pose = least_squares(src, dst, "homography")
    else:
        pose = robust(src, dst, "homography", _MINIMAL, method, threshold, seed)
    if pose is None:
        return None, mask_of(len(src), None, mask, any_vector=False) if params is None else None
    # These two fit without the threshold, yet OpenCV applies it to their masks.
    rows = within(pose, src, dst, threshold) if method in (0, LMEDS) else inliers_of(pose, src, dst, method, threshold)
    return pose.matrix, mask_of(len(src), rows, mask, any_vector=False)
