"""Near misses: wrong matches whose distance from the truth is even on a log scale.

They may lie anywhere from NEAREST_MISS sigmas to the size of the scene. Where they are many, the band that holds most
of them is learnt, or they would pass for a second, looser pose.
"""

import math

from ..kernels.algebra import log
from ..kernels.constants import NEAREST_MISS, OPTION_COST, OUT_OF_BAND
from ..kernels.jit import inlined, kernel
from ..kernels.records import Array, Skirt

_SPHERES = (1.0, 2.0, 2 * math.pi, 4 * math.pi)  # the surface of the unit ball, by dimension
_LEAST = 2 * math.log(NEAREST_MISS)


@kernel
def set_reach(skirt: Skirt, constraints: int, variance: float, log_side: float) -> None:
    """For noise of this variance, in a scene of this size."""
    skirt.decades = max(log_side - log(variance) / 2 - _LEAST / 2, 1.0)
    skirt.level = -log(_SPHERES[constraints] * skirt.decades) - constraints / 2 * log(variance)


@kernel
def clear_band(skirt: Skirt) -> None:
    skirt.low = skirt.high = skirt.inside = skirt.outside = skirt.cost = 0.0


@kernel
def learn_band(skirt: Skirt, squares: Array) -> None:
    """From the near misses' squares, in sigmas, by the mean and variance of their logs."""
    count, total, second = len(squares), 0.0, 0.0
    for square in squares:
        total, second = total + log(square), second + log(square) ** 2
    clear_band(skirt)
    if count < 2:
        return
    mean = total / count
    half_width = max(math.sqrt(3 * max(second / count - mean * mean, 0.0)), 1.0)
    low, high = max(mean - half_width, _LEAST), max(mean, _LEAST) + half_width
    inside = log(OUT_OF_BAND + (1 - OUT_OF_BAND) * 2 * skirt.decades / (high - low))
    cost = 2 * OPTION_COST + log(float(count))  # of its two ends
    if count * ((1 - OUT_OF_BAND) * inside + OUT_OF_BAND * log(OUT_OF_BAND)) > cost:
        skirt.low, skirt.high, skirt.inside, skirt.outside, skirt.cost = low, high, inside, log(OUT_OF_BAND), cost


@inlined
def miss_density(skirt: Skirt, constraints: int, square: float) -> float:
    """The log density of a near miss at this square, in sigmas."""
    logged = log(square)
    band = skirt.outside + (skirt.inside - skirt.outside) * ((logged > skirt.low) & (logged < skirt.high))
    return skirt.level + band - constraints / 2 * logged if logged >= _LEAST else -math.inf
