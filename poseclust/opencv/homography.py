"""`cv2.findHomography`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.records import Array
from . import installed
from .consensus import robust, trusted
from .constants import LMEDS
from .conventions import like_opencv, mask_of, matched_points
from .methods import check_method, from_params, is_params, usable
from .task import Task

_MINIMAL = 4


@like_opencv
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
        The mask holds the matches within this of the result.
    mask : (n, 1) uint8 ndarray, optional
        Filled in place.
    maxIters, confidence
        Unused: the search ends by itself.
    params : UsacParams, optional
        In place of the method and threshold.

    Returns
    -------
    H : (3, 3) ndarray or None
        None if the points lie on a line, or a pose holds only a minority that chance explains.
    mask : (n, 1) uint8 ndarray
        On failure zeros, or None with `params`.
    """
    seed = 0
    if is_params(method):
        params, mask = method, ransacReprojThreshold if mask is None else mask
    if params is not None:
        method, ransacReprojThreshold, seed = from_params(params)
    method = 0 if method is None else method
    check_method(method, (0,))
    src, dst = matched_points(("srcPoints", "dstPoints"), srcPoints, dstPoints, (2, 2), _MINIMAL, homogeneous=True)
    task, threshold = Task("homography", _MINIMAL, src, dst), usable(ransacReprojThreshold)
    answer = trusted(task) if method == 0 else robust(task, method, threshold, seed)
    if answer is None:
        return None, mask_of(len(src), None, mask, any_vector=False) if params is None else None
    if method in (0, LMEDS) and installed.version() >= (4, 12):  # since then the threshold trims even their masks
        with np.errstate(invalid="ignore"):
            answer = task.within(answer.pose, threshold)
    return answer.pose.matrix, mask_of(len(src), answer.rows, mask, any_vector=False)
