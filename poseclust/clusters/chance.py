"""A cluster's odds against chance, which is the same points paired at random."""

import math

import numpy as np

from ..bayes.noise import standardise
from ..kernels.algebra import Vec, column, dot, exp, log, minus, rough_log, set_column, uniform
from ..kernels.blocks import load_members
from ..kernels.constants import (
    BLUNDER,
    COARSER,
    COPY_SIGMAS,
    COPY_SPREADS,
    DECISIVE_ODDS,
    ENOUGH_PAIRS,
    FARTHEST_INLIER,
    FITTING_OCTAVES,
    LUCKY_PAIRS,
    PAIRINGS,
    SAMPLE,
)
from ..kernels.jit import inlined, kernel
from ..kernels.records import BLOCK, DST, SRC, Array, Block, Cluster
from .score import credit, log_choose, rarity, tail_loss
from .state import Stage, list_members, outliers, setup_of, variance_of

_BALLS = (1.0, 2.0, math.pi, 4 * math.pi / 3)  # the volume of the unit ball, by dimension

type Metric = tuple[float, float, float, float]


@kernel
def _copy_metric(stage: Stage, cluster: Cluster) -> Metric:
    """Weights on squared gaps in src and dst, for the noise and then the spread. Copies come to under 1 in both."""
    setup = setup_of(stage, cluster)
    reach = max(COPY_SIGMAS**2, 3 * cluster.skirt.width)  # the tightest few of many copies are copies still
    reach = reach if setup.constraints > 1 else math.inf  # one equation a match can fit a clump at any scale
    src_variance = cluster.noise.variance * (cluster.frames[0, 3] / cluster.noise.zoom) ** 2
    src_reach, dst_reach = COPY_SPREADS * setup.spreads[0], COPY_SPREADS * setup.spreads[1]
    return 1 / (reach * src_variance), 1 / (reach * variance_of(cluster)), 1 / src_reach**2, 1 / dst_reach**2


@inlined
def _are_copies(metric: Metric, src_gap: Vec, dst_gap: Vec) -> bool:
    before, after = dot(src_gap, src_gap), dot(dst_gap, dst_gap)
    return (before * metric[0] + after * metric[1] < 1) & (before * metric[2] + after * metric[3] < 1)


@kernel
def _distinct(stage: Stage, cluster: Cluster, members: Array) -> tuple[float, float]:
    """The number and the summed gain of the members, counting near copies once.

    Copies are looked for among the first members; the rate at which new matches still turn up stands for the rest.
    """
    seen, points, metric = stage.fit.block, stage.points, _copy_metric(stage, cluster)
    examined, distinct, late, total = min(len(members), BLOCK), 0, 0, 0.0
    for index in range(examined):
        match, copies = int(members[index]), 0
        src, dst = column(points, SRC, match), column(points, DST, match)
        for earlier in range(distinct):
            src_gap, dst_gap = minus(column(seen.src, 0, earlier), src), minus(column(seen.dst, 0, earlier), dst)
            copies += _are_copies(metric, src_gap, dst_gap)
        if not copies:
            set_column(seen.src, 0, distinct, src)
            set_column(seen.dst, 0, distinct, dst)
            distinct, late, total = distinct + 1, late + (index >= BLOCK // 2), total + stage.gains[match]
    rate, rest = late / (BLOCK // 2), 0.0
    for index in range(examined, len(members)):
        rest += stage.gains[members[index]]
    return distinct + rate * (len(members) - examined), total + rate * rest


@kernel
def copies_each(stage: Stage, cluster: Cluster, members: Array) -> float:
    """How many members there are for each distinct one."""
    return len(members) / _distinct(stage, cluster, members)[0]


@kernel
def _distinct_outliers(stage: Stage, cluster: Cluster) -> float:
    """Their number, counting near copies once, from how many copies the first few have among a sample."""
    points, labels, metric, seen, distinct = stage.points, stage.labels[:SAMPLE], _copy_metric(stage, cluster), 0, 0.0
    for match in range(len(labels)):
        if labels[match] <= 0 and seen < BLOCK // 2:
            src, dst, copies = column(points, SRC, match), column(points, DST, match), 0
            for other in range(len(labels)):
                src_gap, dst_gap = minus(column(points, SRC, other), src), minus(column(points, DST, other), dst)
                copies += _are_copies(metric, src_gap, dst_gap)
            seen, distinct = seen + 1, distinct + 1 / copies
    return outliers(stage.tally) * distinct / max(seen, 1)


@kernel
def odds_against_background(stage: Stage, cluster: Cluster, members: Array) -> tuple[float, float]:
    """The members' gains, less the cluster's cost and that of picking them from the outliers; and their number."""
    count, gained = _distinct(stage, cluster, members)
    gained += credit(stage, float(len(members)))
    rest = _distinct_outliers(stage, cluster) if 2 * count < len(members) else float(outliers(stage.tally))
    return gained - log_choose(rest + count, count) - cluster.cost - cluster.search, count


@kernel
def _rotate_src(block: Block, count: int) -> None:
    """Give each dst point the next match's src point."""
    for axis in range(3):
        row, first = block.src[axis], block.src[axis, 0]
        for i in range(block.count - 1):
            row[i] = row[i + 1]
        row[count - 1] = first


@kernel
def _octave_holding(octaves: Array, wanted: int) -> tuple[int, int]:
    """The first octave up to which so many pairs lie, or else the last, and their number."""
    within = 0
    for octave in range(len(octaves) - 1):
        within += octaves[octave]
        if within >= wanted:
            return octave, within
    return len(octaves) - 1, within


@kernel
def _pairs_within(octaves: Array, count: int) -> int:
    within = 0
    for octave in range(count):
        within += octaves[octave]
    return within


@kernel
def _slot_of(points: Array, table: Array, source: int, target: int) -> int:
    """Where a hash table of matches, each plus one, holds one with that src and that dst point, or else a zero."""
    src, dst = column(points, SRC, source), column(points, DST, target)
    slot = int(uniform(int(np.float64(abs(src[0] + math.pi * dst[1])).view(np.int64))) * len(table))
    while table[slot] and (column(points, SRC, table[slot] - 1), column(points, DST, table[slot] - 1)) != (src, dst):
        slot = (slot + 1) % len(table)
    return slot


@kernel
def _hash_members(stage: Stage, members: Array, table: Array) -> None:
    """Where points recur, as when all are matched to all, a random pair may be one of the cluster's own matches."""
    for slot in range(len(table)):
        table[slot] = 0
    for match in members[: len(table) // 2]:
        table[_slot_of(stage.points, table, int(match), int(match))] = match + 1


@kernel
def _is_own(points: Array, own: Array, metric: Metric, source: int, target: int) -> bool:
    """Whether pairing these two matches only gives a match again: one of the cluster's, or a near copy of both."""
    src_gap = minus(column(points, SRC, source), column(points, SRC, target))
    dst_gap = minus(column(points, DST, source), column(points, DST, target))
    return _are_copies(metric, src_gap, dst_gap) or own[_slot_of(points, own, source, target)] > 0


@kernel
def _mean_odds_at_random(stage: Stage, cluster: Cluster, pool: Array, own: Array, most: int) -> tuple[float, int]:
    """The mean of exp(gain) over src and dst points of different matches, and how many pairs it took.

    Pairs in the table of its `own` matches are left out. The mean is at most 1 if the background is right, and far
    more if the pose only lays clumps or grids on each other.
    """
    setup, block, size = setup_of(stage, cluster), stage.fit.block, len(pool)
    total, largest, fits, pairs, variance = 0.0, 0.0, 0, 0, cluster.noise.variance
    octaves = stage.fit.octaves  # the nearest pairs, by the whole part of log2(1 + their square in sigmas)
    for octave in range(len(octaves)):
        octaves[octave] = 0
    blocks, reach, metric = -(-size // BLOCK), math.inf, _copy_metric(stage, cluster)
    for first in range(0, min(size, max(most // 8, 1)), -(-size // blocks)):
        targets = pool[first : first - (-size // blocks)]
        count = load_members(block, stage.points, cluster.frames, targets, 0, 1)
        block.brief = not cluster.noise.bent
        for shift in range(1, min(count, max(-(-most // size), 8) + 1)):
            _rotate_src(block, count)
            standardise(setup, cluster.pose, cluster.noise, block)
            pairs, near = pairs + count, 0
            for i in range(block.count):
                near += block.square[i] < reach
            for i in range(count if near else 0):
                if not block.square[i] < reach:
                    continue
                square, source, target = block.square[i] / variance, int(targets[(i + shift) % count]), int(targets[i])
                if square < FARTHEST_INLIER**2:
                    if _is_own(stage.points, own, metric, source, target):
                        continue
                    gain = cluster.peak + rarity(setup, cluster, stage.points, target)
                    gain -= tail_loss(cluster.noise.tail, setup.constraints, square)
                    # A pair where the noise is finest would otherwise speak for all the matches.
                    gain -= max(0.0 if block.plain else log(block.volume[i]), cluster.noise.log_volume) / 2
                    odds = exp(max(gain, -700.0))
                    total, largest, fits = total + odds, max(largest, odds), fits + 1
                octaves[min(int(rough_log(square + 1) / math.log(2)), len(octaves) - 1)] += 1
            if near:
                reach = variance * max(
                    2.0 ** (_octave_holding(octaves[:], ENOUGH_PAIRS)[0] + 1) - 1, FARTHEST_INLIER**2
                )
    return (total - LUCKY_PAIRS * min(largest, 4 * total / max(fits, 1))) / max(pairs, 1), pairs


@kernel
def _crowding(stage: Stage, cluster: Cluster, members: Array, pairs: int) -> float:
    """The same mean from the density of the nearest random pairs, where too few fit to measure it. Otherwise 0."""
    setup, rarities = setup_of(stage, cluster), 0.0
    octave, within = _octave_holding(stage.fit.octaves[:], min(ENOUGH_PAIRS, pairs))
    if octave == len(stage.fit.octaves) - 1 or (octave < FITTING_OCTAVES and within >= ENOUGH_PAIRS):
        return 0.0
    for match in members:
        rarities += rarity(setup, cluster, stage.points, int(match)) / len(members)
    square = (2.0 ** (octave + 1) - 1) * variance_of(cluster)
    volume = _BALLS[setup.constraints] * square ** (setup.constraints / 2)
    return within / max(pairs, 1) * math.exp(rarities) / volume


@kernel
def log_odds(stage: Stage, label: int) -> float:
    """Against the background or a random pairing of the cluster's matches and the outliers, whichever does better."""
    cluster: Cluster = stage.clusters[label]
    setup, pool, size = setup_of(stage, cluster), stage.scratch.others, 0
    odds, count = odds_against_background(stage, cluster, stage.scratch.members[: list_members(stage, label)])
    for match in range(len(stage.labels)):
        pool[size] = match
        size += (stage.labels[match] == label) | (stage.labels[match] <= 0)
    if 2 * count < cluster.count:  # about one of each set of copies, or a lucky pair would count many times
        size = max(int(size * count / cluster.count), min(size, 2 * ENOUGH_PAIRS))
    spare, own = max(count - setup.minimal, 0.0), stage.scratch.piece[: min(4 * cluster.count, len(stage.labels)) + 1]
    _hash_members(stage, stage.scratch.members[: cluster.count], own)
    most = size * size if size <= BLOCK // 2 else int(PAIRINGS)
    while True:
        mean, pairs = _mean_odds_at_random(stage, cluster, pool[:size], own, most)
        # So few pairs could hide this much: a few fits among them.
        hidden = cluster.peak + setup.constraints / setup.dst_dimension * cluster.rarest
        hidden -= log(pairs / (2.0 * LUCKY_PAIRS) + 1)
        in_doubt = odds - spare * max(hidden, log(max(mean, 1.0))) < DECISIVE_ODDS
        fitting = _pairs_within(stage.fit.octaves[:], FITTING_OCTAVES)
        if fitting >= ENOUGH_PAIRS:  # then the log of the mean is known to about one over their root
            in_doubt &= abs(odds - spare * log(max(mean, 1.0))) < BLUNDER * spare / math.sqrt(fitting)
        if not (in_doubt and pairs >= most and most < COARSER**2 * PAIRINGS):
            break
        most *= COARSER
    crowding = _crowding(stage, cluster, stage.scratch.members[: cluster.count], pairs)
    return odds - spare * log(max(mean, crowding, 1.0))
