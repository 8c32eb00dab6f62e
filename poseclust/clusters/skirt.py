"""Near misses: wrong matches whose distance from the truth is even on a log scale.

They may lie anywhere from NEAREST_MISS sigmas to the size of the scene. Where they are many, as from a search window
or along a row, the Gaussian cloud that holds most of them is learnt, or they would pass for a looser pose.
"""

import math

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
    log,
    set_linear_part,
    times,
    trace,
)
from ..kernels.constants import NEAREST_MISS, OPTION_COST, OUT_OF_CLOUD, ROUNDS
from ..kernels.jit import inlined, kernel
from ..kernels.records import Block, Skirt

_SPHERES = (1.0, 2.0, 2 * math.pi, 4 * math.pi)  # the surface of the unit ball, by dimension


@kernel
def set_reach(skirt: Skirt, constraints: int, variance: float, log_side: float) -> None:
    """For noise of this variance, in a scene of this size."""
    skirt.decades = max(log_side - log(variance) / 2 - math.log(NEAREST_MISS), 1.0)
    skirt.level = -log(_SPHERES[constraints] * skirt.decades) - constraints / 2 * log(variance)


@kernel
def clear_cloud(skirt: Skirt) -> None:
    skirt.width = skirt.outside = skirt.cost = 0.0
    skirt.peak = -math.inf


@kernel
def _beyond(constraints: int, width: float) -> float:
    """The share of a round cloud of this mean square that lies in the skirt: the chi-square's tail."""
    half = NEAREST_MISS**2 * constraints / (2 * width)
    if constraints == 2:
        return math.exp(-half)
    return math.erfc(math.sqrt(half)) + (constraints - 1) * math.sqrt(half / math.pi) * math.exp(-half)


@kernel
def _set_cloud(skirt: Skirt, constraints: int, covariance: Mat) -> Mat:
    """Returns its precision."""
    covariance = blend(covariance, IDENTITY, 1e-2 * trace(covariance) + 1)  # no thinner than a pose's noise may be
    adjugate = cofactors(covariance)
    volume = covariance[0][0] if constraints == 1 else determinant(covariance, constraints)
    skirt.width, skirt.outside = trace(covariance), math.log(OUT_OF_CLOUD)
    mass = math.sqrt(math.tau**constraints * volume) * _beyond(constraints, skirt.width)
    skirt.peak = log((1 - OUT_OF_CLOUD) * _SPHERES[constraints] * skirt.decades / mass)
    return blend(ZEROS, adjugate, 1 / dot(covariance[0], adjugate[0]))


@kernel
def learn_cloud(skirt: Skirt, constraints: int, block: Block, count: int, misses: int) -> None:
    """From the errors, in sigmas, of `count` of so many near misses. The cloud takes those that prefer it, in turn."""
    logs, gain = 0.0, 0.0
    for i in range(count):
        logged = log(max(dot(column(block.error, 0, i), column(block.error, 0, i)), 1.0))
        logs, block.level[i] = logs + logged, -constraints / 2 * logged
    precision = _set_cloud(skirt, constraints, blend(ZEROS, IDENTITY, math.exp(logs / count) / constraints))
    for turn in range(ROUNDS):
        scatter, held, gain = ZEROS, 1e-9, 0.0
        for i in range(count):
            error = column(block.error, 0, i)
            surplus = skirt.peak - dot(error, apply(precision, error)) / 2 - block.level[i]
            weight = 1.0 if surplus > skirt.outside else 0.0
            scatter, held = add_outer(scatter, times(error, weight), error), held + weight
            gain += max(surplus, skirt.outside)
        if turn + 1 < ROUNDS:
            precision = _set_cloud(skirt, constraints, blend(ZEROS, scatter, 1 / held))
    skirt.cost = 2 * OPTION_COST + log(float(misses))
    set_linear_part(skirt.precision, precision)
    if not gain * misses / count > skirt.cost:
        clear_cloud(skirt)


@inlined
def miss_density(skirt: Skirt, constraints: int, square: float, cloud_square: float) -> float:
    """The log density of a near miss at this square in sigmas, and that one in the cloud's."""
    density = skirt.level + max(skirt.outside - constraints / 2 * log(square), skirt.peak - cloud_square / 2)
    return density if square >= NEAREST_MISS**2 else -math.inf
