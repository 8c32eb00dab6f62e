"""Reading OpenCV's methods, thresholds and `UsacParams`."""

from typing import Any

import numpy as np

from .constants import LMEDS, RANSAC, RHO, SAMPLING_PROSAC, USAC_DEFAULT, USAC_MAGSAC, USAC_PROSAC

USAC = range(USAC_DEFAULT, USAC_MAGSAC + 1)
ROBUST = frozenset({LMEDS, RANSAC, RHO, *USAC})
DEFAULT_THRESHOLD = 3.0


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
