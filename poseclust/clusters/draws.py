"""Candidates from the class's minimal solver, for poses that no neighbourhood shows: steep, deep, sparse or hidden.

A draw only proposes. It is grown and tried like any other candidate, and E decides.
"""

import math

import numpy as np

from ..bayes.frames import frame_matches
from ..kernels.algebra import (
    copy_rows,
    determinant,
    linear_part,
    log,
    uniform,
)
from ..kernels.blocks import load_members, whole_vectors
from ..kernels.constants import (
    BLUNDER,
    CERTAINTY,
    DECISIVE_ODDS,
    FARTHEST_INLIER,
    FEW_DRAWS,
    MOST_DRAWS,
    NEAREST_MISS,
    OWN_GAIN,
    ROUNDS,
    SHARPEST,
)
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Block, Cluster, Fit, Setup
from ..models.contract import call_reframe, call_residuals, call_solve
from .coherence import leaves_depth_free
from .growth import grow, try_birth
from .refit import refit_plainly, reset, take_fit
from .relabelling import judge
from .score import set_variance, surplus, survey
from .state import (
    OUTLIER,
    Stage,
    best_of,
    fewest_wanted,
    free_slot,
    list_members,
    outliers,
    thinned,
    variance_of,
    with_coherent,
    with_labels,
)

_BITS_A_NAT = 2**23 / math.log(2)  # in the bits of a float32


@kernel
def draws_needed(minimal: int, wanted: float, size: int) -> float:
    """To be nearly certain of a minimal sample from `wanted` of `size` matches."""
    draws = CERTAINTY
    for taken in range(minimal):
        draws *= (size - taken) / max(min(wanted, size) - taken, 1.0)
    return draws


@kernel
def pick_columns(fit: Fit, first: int, last: int, low: int, high: int, clock: int) -> None:
    """Fill picks `first` to `last` with different columns from `low` to `high`."""
    index = first
    while index < last:
        clock += 1
        pick = low + int(uniform(clock) * (high - low))
        fit.picks[index], fresh = pick, True
        for earlier in range(first, index):
            fresh &= fit.picks[earlier] != pick
        index += fresh


@kernel
def _support(block: Block, count: int, reach: float) -> int:
    """The sum of log(reach / square) over the squares below `reach`, needing no noise scale. Float bits are logs."""
    top, floor, total = np.float32(reach).view(np.int32), reach * SHARPEST, 0
    for i in range(block.count):
        square = block.square[i] + floor if block.square[i] < reach else reach
        total += int(top - np.float32(min(square, reach)).view(np.int32)) if i < count else 0
    return total


@kernel
def best_draw(
    stage: Stage,
    cluster: Cluster,
    pool: Array,
    judges: int,
    given: int,
    reach: float,
    draws: int,
    clock: int,
    rival: int,
) -> int:
    """Give the cluster the drawn pose that the first `judges` of the pool support most; list its supporters as members.

    `given` picks of each sample come from the rest of the pool. `reach` is squared, in the call's units; 0 is the
    distance within which chance puts about two judges. The pose must have more support than any `rival` cluster.
    Returns the number of supporters.
    """
    setup: Setup = stage.setups[0]
    fit, block, minimal, constraints = stage.fit, stage.fit.block, setup.minimal, setup.constraints
    reset(stage, cluster, 0)
    cluster.noise.zoom = zoom = frame_matches(setup, fit, stage.points, pool, 1)
    copy_rows(fit.frames, cluster.frames)
    load_members(block, stage.points, fit.frames, pool, 0, 1)
    reach = reach / fit.frames[1, 3] ** 2 or 3 * zoom**2 * (2.0 / judges) ** (2 / constraints)
    dst_noise, src_noise, best = 1 - setup.src_share, setup.src_share / zoom**2, 0
    block.weighted, block.brief = False, True
    if rival:
        other: Cluster = stage.clusters[rival]
        call_reframe(setup.reframe, other.pose, other.frames, False, cluster.pose)
        call_reframe(setup.reframe, cluster.pose, fit.frames, True, fit.pose)
        call_residuals(setup.residuals, fit.pose, dst_noise, src_noise, block)
        own_sample = int(minimal * -log(SHARPEST) * _BITS_A_NAT)  # which any draw fits
        best = _support(block, judges, reach) + own_sample
    to_beat, loaded = best, block.count
    block.count = whole_vectors(judges)
    for draw in range(draws):
        pick_columns(fit, 0, given, judges, len(pool), clock + (draw << 12))
        pick_columns(fit, given, minimal, 0, judges, clock + (draw << 12) + 2048)
        for index in range(call_solve(setup.solve, setup, fit)):
            copy_rows(fit.solutions[index], fit.pose)
            call_residuals(setup.residuals, fit.pose, dst_noise, src_noise, block)
            support = _support(block, judges, reach)
            if support > best:
                best = support
                copy_rows(fit.pose, cluster.pose)
    if best == to_beat:
        return 0
    block.count = loaded
    call_residuals(setup.residuals, cluster.pose, dst_noise, src_noise, block)
    count, logs = 0, 0.0
    for i in range(len(pool)):
        if block.square[i] < reach:
            stage.scratch.members[count] = pool[i]
            count, logs = count + 1, logs + log(block.square[i] / reach + SHARPEST)
    if count <= minimal:
        return 0
    cluster.hand = _hand_of(setup, cluster.pose)
    typical = math.exp((logs - minimal * log(SHARPEST)) / (count - minimal))
    set_variance(setup, cluster, reach * typical, stage.points.shape[1])
    return count


@kernel
def _hand_of(setup: Setup, pose: Array) -> float:
    return -1.0 if setup.reflection and determinant(linear_part(pose), setup.dst_dimension) < 0 else 1.0


@kernel
def _try_grown(stage: Stage, label: int, count: int, lazy: bool) -> bool:
    count, fall = grow(stage, stage.clusters[label], count, len(stage.labels)) if count else (0, -math.inf)
    return try_birth(stage, label, float(count), fall, lazy)


@kernel
def clock_for(stage: Stage, turn: int) -> int:
    return (stage.setups[0].seed << 32) + int(2.0**60 * uniform(turn + 1000 * stage.tally.moves + stage.tally.active))


@kernel
def draw_from_outliers(stage: Stage, lazy: bool, most: int) -> int:
    """Look among the outliers for poses, with up to `most` draws each. Returns how many."""
    minimal, pool, born, spent = stage.setups[0].minimal, stage.scratch.others, 0, 0
    while True:
        label = free_slot(stage)
        rest = pool[: with_labels(stage.labels, -len(stage.clusters), OUTLIER, pool)]
        needed = draws_needed(minimal, max(fewest_wanted(stage, lazy), 2.0 * minimal + 1), len(rest))
        if not label or len(rest) <= minimal or spent >= min(needed, most):
            break
        if leaves_depth_free(stage) and most <= FEW_DRAWS and len(rest) > BLOCK // 2:
            # So few draws need a pool that is half true, as the field's best sites are if no body has shown yet.
            size = with_coherent(stage, -len(stage.clusters), OUTLIER, pool) * (stage.tally.energy > -DECISIVE_ODDS)
            size = best_of(pool[:size], stage.strengths, BLOCK // 4)
        else:
            size = thinned(rest, BLOCK, pool)
        if size <= minimal:
            break
        # The batches double, so that an easy pose is found early, and a good draw is seldom hidden by a lucky one.
        draws = min(max(spent, FEW_DRAWS // 8), 8 * FEW_DRAWS)
        count = best_draw(stage, stage.clusters[label], pool[:size], size, 0, 0.0, draws, clock_for(stage, spent), 0)
        spent += draws
        if _try_grown(stage, label, count, lazy):
            born, spent, most = born + 1, 0, min(most, FEW_DRAWS)
    return born


@kernel
def draw_beside(stage: Stage, label: int, lazy: bool) -> bool:
    """Look among the matches that a pose fits badly or just misses. They may be too sparse for the field to join."""
    cluster: Cluster = stage.clusters[label]
    setup, scratch, slot, size = stage.setups[0], stage.scratch, free_slot(stage), 0
    if not slot:
        return False
    # Within the side of a cube of this volume, chance puts a handful of the outliers.
    volume = math.exp(cluster.rarest) / (outliers(stage.tally) + 1)
    farthest = max(volume ** (2 / setup.dst_dimension) / variance_of(cluster), FARTHEST_INLIER**2)
    for index in range(survey(stage, cluster, len(stage.labels), 0.0, farthest)):
        match = scratch.others[size] = scratch.near[index]
        size += stage.labels[match] <= 0 or (stage.labels[match] == label and scratch.squares[index] > BLUNDER**2)
    if size <= 2 * setup.minimal:
        return False
    size = thinned(scratch.others[:size], BLOCK // 2, scratch.others)
    draws = int(min(draws_needed(setup.minimal, max(size / 3, 2.0 * setup.minimal + 1), size), FEW_DRAWS // 4))
    reach, clock = BLUNDER**2 * variance_of(cluster), clock_for(stage, label << 20)
    count = best_draw(stage, stage.clusters[slot], scratch.others[:size], size, 0, reach, draws, clock, 0)
    if count <= 2 * setup.minimal:
        return False
    count, fall = grow(stage, stage.clusters[slot], count, len(stage.labels))
    as_tight = variance_of(stage.clusters[slot]) < 4 * variance_of(cluster)  # or it is a slice of the near misses
    return as_tight and fall > OWN_GAIN * count and try_birth(stage, slot, float(count), fall, lazy)


@kernel
def draw_majority(stage: Stage) -> bool:
    """Look for the pose that the caller vouches for. Any majority has its credit, so all the draws come before any."""
    setup, pool, label = stage.setups[0], stage.scratch.others, free_slot(stage)
    size = thinned(pool[: with_labels(stage.labels, -len(stage.clusters), OUTLIER, pool)], BLOCK, pool)
    if not (label and 0 < setup.majority <= size):
        return False
    draws = int(min(2 * draws_needed(setup.minimal, float(setup.majority), size), MOST_DRAWS))
    reach = NEAREST_MISS**2 * setup.known_variance
    count = best_draw(stage, stage.clusters[label], pool[:size], size, 0, reach, draws, clock_for(stage, 0), 0)
    return _try_grown(stage, label, count, False)


@kernel
def try_restart(stage: Stage, label: int, turn: int) -> None:
    """Refit the inliers from the best of a few drawn poses. Heavy tails and free depth leave several minima."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    pool, members = stage.scratch.others, stage.scratch.members
    size = thinned(members[: list_members(stage, label)], BLOCK // 2, pool)
    if size <= 2 * stage.setups[0].minimal:
        return
    reach, clock = NEAREST_MISS**2 * variance_of(cluster), clock_for(stage, (label << 10) + turn)
    if not best_draw(stage, trial, pool[:size], size, 0, reach, 2 * ROUNDS, clock, 0):
        return
    count = list_members(stage, label)
    size = thinned(members[:count], BLOCK, pool)
    if not refit_plainly(stage, trial, members[:count]):
        return
    if surplus(stage, trial, pool[:size]) * count / size > -trial.cost / 2:
        take_fit(cluster, trial)
        judge(stage, cluster.cost)
