"""Near misses: wrong matches whose distance from the truth is even on a log scale.

They may lie anywhere from NEAREST_MISS sigmas to the size of the scene. Where they are many, as from a search window
or along a row, the cloud that holds most of them is learnt, or they would pass for a looser pose.
"""

import math

from ..bayes.noise import GAUSSIAN, student_fall
from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    Mat,
    add_outer,
    apply,
    blend,
    cofactors,
    column,
    determinant,
    dot,
    linear_part,
    log,
    set_linear_part,
    times,
    trace,
)
from ..kernels.constants import NEAREST_MISS, OPTION_COST, OUT_OF_CLOUD, ROUNDS
from ..kernels.jit import inlined, kernel
from ..kernels.records import Block, Skirt

_SPHERES = (1.0, 2.0, 2 * math.pi, 4 * math.pi)  # the surface of the unit ball, by dimension
_CAUCHY = 1.0  # as a tail
_OUTSIDE = math.log(OUT_OF_CLOUD)


@kernel
def set_reach(skirt: Skirt, constraints: int, variance: float, log_side: float) -> None:
    """For noise of this variance, in a scene of this size."""
    skirt.decades = max(log_side - log(variance) / 2 - math.log(NEAREST_MISS), 1.0)
    skirt.level = -log(_SPHERES[constraints] * skirt.decades) - constraints / 2 * log(variance)


@kernel
def clear_cloud(skirt: Skirt) -> None:
    skirt.width = skirt.peak = skirt.cost = 0.0


@kernel
def _share_in_skirt(constraints: int, width: float) -> float:
    """Of a round Gaussian cloud with this mean square: the chi-square's tail."""
    half = NEAREST_MISS**2 * constraints / (2 * width)
    if constraints == 2:
        return math.exp(-half)
    return math.erfc(math.sqrt(half)) + (constraints - 1) * math.sqrt(half / math.pi) * math.exp(-half)


@kernel
def _set_cloud(skirt: Skirt, constraints: int, tail: float, scatter: Mat) -> None:
    scatter = blend(scatter, IDENTITY, 1e-2 * trace(scatter) + 1)  # no thinner than a pose's noise may be
    adjugate, volume = cofactors(scatter), scatter[0][0] if constraints == 1 else determinant(scatter, constraints)
    set_linear_part(skirt.precision, blend(ZEROS, adjugate, 1 / dot(scatter[0], adjugate[0])))
    skirt.tail, skirt.width = tail, trace(scatter)
    share = 1.0 if tail == _CAUCHY else _share_in_skirt(constraints, skirt.width)
    skirt.peak = math.lgamma((1 / tail + constraints) / 2) - math.lgamma(0.5 / tail)
    skirt.peak += (constraints * log(tail / math.pi) - log(volume)) / 2
    skirt.peak += log((1 - OUT_OF_CLOUD) / share * _SPHERES[constraints] * skirt.decades)


@kernel
def _held_by(skirt: Skirt, constraints: int, block: Block, count: int) -> tuple[float, Mat]:
    """What the errors gain by the cloud over `block.level`, and the weighted scatter of those that prefer it."""
    precision, tail, peak = linear_part(skirt.precision), skirt.tail, skirt.peak
    gain, scatter, weights = 0.0, ZEROS, 1e-9
    for i in range(count):
        error = column(block.error, 0, i)
        square = dot(error, apply(precision, error))
        surplus = peak - student_fall(tail, constraints, square) - block.level[i]
        weight = 1 / (1 + tail * square) if surplus > _OUTSIDE else 0.0
        gain, scatter = gain + max(surplus, _OUTSIDE), add_outer(scatter, times(error, weight), error)
        weights += weight
    return gain, blend(ZEROS, scatter, 1 / weights)


@kernel
def learn_cloud(skirt: Skirt, constraints: int, block: Block, count: int, misses: int) -> None:
    """From the errors, in sigmas, of `count` of so many near misses: Cauchy or Gaussian, if either pays."""
    logs, cost = 0.0, 2 * OPTION_COST + log(float(misses))
    for i in range(count):
        logged = log(max(dot(column(block.error, 0, i), column(block.error, 0, i)), 1.0))
        logs, block.level[i] = logs + logged, -constraints / 2 * logged
    scatter = blend(ZEROS, IDENTITY, math.exp(logs / count) / constraints)
    best = cost * count / misses, 0.0, scatter
    for turn in range(2 * ROUNDS):
        _set_cloud(skirt, constraints, _CAUCHY if turn < ROUNDS else GAUSSIAN, scatter)
        gain, better = _held_by(skirt, constraints, block, count)
        best, scatter = (gain, skirt.tail, scatter) if gain > best[0] else best, better
    clear_cloud(skirt)
    if best[1]:
        _set_cloud(skirt, constraints, best[1], best[2])
        skirt.cost = cost


@inlined
def miss_density(skirt: Skirt, constraints: int, square: float) -> float:
    """The log density of a near miss at this square, in sigmas, if it is not in the cloud."""
    density = skirt.level + (_OUTSIDE if skirt.cost else 0.0) - constraints / 2 * log(square)
    return density if square >= NEAREST_MISS**2 else -math.inf


@inlined
def cloud_density(skirt: Skirt, constraints: int, square: float) -> float:
    """The same if it is, at this square in the cloud's own sigmas."""
    return skirt.level + skirt.peak - student_fall(skirt.tail, constraints, square)


@kernel
def farthest_miss(skirt: Skirt, constraints: int, least: float) -> float:
    """A square, in sigmas, beyond which the log density is under `least`."""
    even = math.exp(2 * (skirt.level - least) / constraints)
    if not skirt.cost:
        return even
    fall = skirt.level + skirt.peak - least
    return max(even, skirt.width * math.expm1(2 * fall / (1 / skirt.tail + constraints)) / skirt.tail)
