"""The odds of a cluster against chance."""

import math

import numpy as np

from ..bayes.update import accumulate
from ..kernels.algebra import column, dot, log, minus, set_column
from ..kernels.jit import kernel
from ..kernels.records import (
    BLOCK,
    DST,
    PULL,
    SQUARE,
    SRC,
    WEIGHT,
    Array,
    Cluster,
    Fit,
    Setup,
)
from .likelihood import TAIL, enter

_REPEAT = 1.4  # members within this many noise scales of each other, on either side, count once
# So do members that are close on both sides at once: within this many noise scales, and this share of the spread.
_COPY, _COPY_OF_SPREAD = 12.0, 0.04
_PATTERN = 0.5  # mean cosine between near members' residuals, beyond what noise gives
_LARGE_PATTERN = 0.03  # in spreads of the cluster; lenses and slight relief bend a pose less


@kernel
def log_choose(total: float, chosen: float) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


@kernel
def log_odds(setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array, gains: Array) -> float:
    """The members' gains, less the cluster's cost and the cost of picking them from all matches.

    Repeats are looked for among the first members; the rate at which new points still turn up stands for the rest.
    """
    dst_weight = 1 / cluster.variance
    src_weight = dst_weight * (cluster.frames[1, 3] / cluster.frames[0, 3]) ** 2
    src_unit, dst_unit = 1 / setup.spreads[0] ** 2, 1 / setup.spreads[1] ** 2
    copy = _COPY**2 if setup.constraints > 1 else math.inf  # one equation a match can fit a clump at any scale
    seen, examined = fit.block, min(len(members), BLOCK)
    distinct, late, total = 0, 0, 0.0
    for index in range(examined):
        match = int(members[index])
        src, dst = column(points, SRC, match), column(points, DST, match)
        repeats = 0
        for earlier in range(distinct):
            src_gap, dst_gap = minus(column(seen, SRC, earlier), src), minus(column(seen, DST, earlier), dst)
            before, after = dot(src_gap, src_gap), dot(dst_gap, dst_gap)
            repeats += (min(before * src_weight, after * dst_weight) < _REPEAT**2) | (
                (before * src_weight + after * dst_weight < copy)
                & (before * src_unit + after * dst_unit < _COPY_OF_SPREAD**2)
            )
        if not repeats:
            set_column(seen, SRC, distinct, src)
            set_column(seen, DST, distinct, dst)
            distinct += 1
            late += index >= BLOCK // 2
            total += gains[match]
    rate, rest = late / (BLOCK // 2), 0.0
    for index in range(examined, len(members)):
        rest += gains[members[index]]
    counted = distinct + rate * (len(members) - examined)
    return total + rate * rest - log_choose(points.shape[1] - len(members) + counted, counted) - cluster.cost


@kernel
def is_warped(setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array) -> bool:
    """Whether near members miss the pose in the same direction, and by much: a sign that it straddles two."""
    dst_spread = enter(setup, fit, cluster, points, members)
    variance, block = cluster.variance / fit.frames[1, 3] ** 2, fit.block
    count = accumulate(setup, fit, points, members, 1 + len(members) // 96, 1 / TAIL, variance)
    total = miss = agreement = 0.0
    for i in range(fit.count):
        # The tail counts most.
        block[WEIGHT, i] = weight = log(1 + block[SQUARE, i] / (TAIL * variance)) if i < count else 0.0
        total, miss = total + weight, miss + weight * math.sqrt(block[SQUARE, i])
    needed = max(_PATTERN, _LARGE_PATTERN * dst_spread / (miss / total * fit.frames[1, 3]))
    if not needed < 1:
        return False
    for i in range(count):
        src, nearest = column(block, SRC, i), 1 << 62
        for j in range(fit.count):
            gap = minus(column(block, SRC, j), src)
            key = int(np.float64(dot(gap, gap)).view(np.int64)) & -BLOCK | j  # sorts as the distance does
            nearest = min(nearest, key if key >= BLOCK and j < count else 1 << 62)
        own, theirs = column(block, PULL, i), column(block, PULL, nearest % BLOCK)
        agreement += block[WEIGHT, i] * dot(own, theirs) / math.sqrt(dot(own, own) * dot(theirs, theirs) + 1e-200)
    return agreement > needed * total
