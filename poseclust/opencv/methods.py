"""What each of OpenCV's methods means to the engine."""

from typing import Any

import numpy as np

from ..api import find_pose, fit_pose
from ..inputs.validation import check_coordinates
from ..kernels.records import Array
from ..results import Pose
from .constants import LMEDS, RANSAC, RHO, SAMPLING_PROSAC, USAC_DEFAULT, USAC_MAGSAC, USAC_PROSAC

USAC = range(USAC_DEFAULT, USAC_MAGSAC + 1)
ROBUST = frozenset({LMEDS, RANSAC, RHO, *USAC})
DEFAULT_THRESHOLD = 3.0
_WIDE = 1e-3  # total variance, in normalised coordinates, above which a pose may rest on its prior
_TIGHT = 4.0  # a threshold under this many standard deviations cuts into the true matches


def is_params(argument: Any) -> bool:
    """Whether a positional argument selects the overload that takes `UsacParams`."""
    return hasattr(argument, "randomGeneratorState")


def from_params(params: Any) -> tuple[int, float, int]:
    """The method, threshold and seed."""
    if not is_params(params):
        raise ValueError(f"params must be a UsacParams; got {params!r}")
    method = USAC_PROSAC if params.sampler == SAMPLING_PROSAC else USAC_DEFAULT
    return method, params.threshold, params.randomGeneratorState % 2**32


def usable(threshold: float | None) -> float:
    """OpenCV reads a threshold of zero or less as the default. Infinity and the like stand for no limit."""
    return DEFAULT_THRESHOLD if threshold is None or threshold <= 0 else min(threshold, 1e99)


def check_method(method: Any, others: tuple[int, ...] = ()) -> None:
    if not isinstance(method, int | np.integer) or (method not in ROBUST and method not in others):
        flags = ", ".join([*map(str, others), "RANSAC, LMEDS, RHO or a USAC_ flag"])
        raise ValueError(f"method must be {flags}; got {method!r}")


def least_squares(src: Array, dst: Array, model: str, **lens: Any) -> Pose | None:
    """The fit to every match, or None if they do not fix it."""
    check_coordinates(src, dst)
    try:
        return fit_pose(src, dst, model, prior="flat", **lens)
    except ValueError:
        return None


def _rests_on_prior(pose: Pose, src: Array, dst: Array, lens: dict[str, Any]) -> bool:
    """Whether the inliers leave the pose open, as along a line. A bare matrix could not show that doubt."""
    root = pose.gaussian.root
    if np.vdot(root, root) < _WIDE:
        return False
    # A planar scene leaves a fundamental matrix open too, but its mask is of use, and OpenCV gives one.
    model = "affine" if pose.model == "fundamental" else pose.model
    return least_squares(src[pose.indices], dst[pose.indices], model, **lens) is None


def robust(
    src: Array, dst: Array, model: str, minimal: int, method: int, threshold: float, seed: int = 0, **lens: Any
) -> Pose | None:
    """The dominant pose. As in OpenCV, exactly `minimal` matches are trusted, and LMEDS needs no threshold."""
    if len(src) <= minimal:
        return least_squares(src, dst, model, **lens)
    scores = np.arange(len(src), 0.0, -1) if method in (RHO, USAC_PROSAC) else None  # these expect the best first
    pose = find_pose(
        src, dst, model, threshold=None if method == LMEDS else threshold, scores=scores, seed=seed, **lens
    )
    return None if pose is None or _rests_on_prior(pose, src, dst, lens) else pose


def within(pose: Pose, src: Array, dst: Array, threshold: float) -> Array:
    return np.flatnonzero(pose.distances(src, dst) <= threshold)


def inliers_of(pose: Pose, src: Array, dst: Array, method: int, threshold: float) -> Array:
    """The engine's inliers; or, where the threshold is the stricter judge, every row within it, as in OpenCV."""
    if method == LMEDS or pose.log_odds is None or threshold > _TIGHT * pose.noise:
        return pose.indices
    return within(pose, src, dst, threshold)
