"""Outliers that lie where a pose is uncertain, as beside a clump or a strip of inliers, may yet be its own.

No relabelling takes them in, since each misses the pose by many sigmas. The posterior predicts them far more loosely,
and once it is conditioned on one of them, it predicts the others sharply.
"""

import math

from ..bayes.noise import GAUSSIAN, HEAVIEST, make_plain, src_noise
from ..bayes.update import accumulate, advance, fill_root, solve
from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    add,
    add_outer,
    apply,
    blend,
    cofactors,
    column,
    copy_rows,
    dot,
    inverted,
    log,
    minus,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
    trace,
)
from ..kernels.blocks import load_members
from ..kernels.constants import (
    BLUNDER,
    CERTAINTY,
    FARTHEST_INLIER,
    FINEST_PREDICTION,
    LONE_LEVERAGE,
    MOST_LEVERAGE,
    ROUNDS,
    SAMPLE,
)
from ..kernels.jit import copy_run, kernel
from ..kernels.records import BLOCK, LANES, PROSPECTS, SRC, Array, Cluster, Prospects, Setup
from ..models.contract import call_chart, call_residuals
from .refit import converge, enter, take_fit
from .relabelling import claim, judge
from .score import energy_terms, rarity, save, set_variance, tail_loss
from .state import OUTLIER, Stage, list_members, relabel, setup_of, with_labels

_NUDGE = 1e-3  # sigmas of the posterior, over which an error is linear in the pose
_LEAST_DOUBT = 2 * math.log(BLUNDER / 2)  # with less, the pose seldom takes a true match for a blunder


@kernel
def _describe(stage: Stage, cluster: Cluster, matches: Array, prior: float, out: Prospects) -> None:
    """Their errors and slopes in sigmas, and their log odds of being inliers, were there no error and no doubt."""
    setup, fit, block, noise = setup_of(stage, cluster), stage.fit, stage.fit.block, cluster.noise
    out.count = load_members(block, stage.points, cluster.frames, matches, 0, 1)
    call_residuals(setup.residuals, cluster.pose, 1 - noise.src_share, src_noise(noise), block)
    for i in range(out.count):
        match, error = int(matches[i]), column(block.error, 0, i)
        block.weight[i] = math.sqrt(block.square[i] / noise.variance / dot(error, error))
        set_column(out.errors, 0, i, error)
        out.matches[i] = match
        out.worths[i] = prior + cluster.peak + rarity(setup, cluster, stage.points, match)
    for direction in range(setup.freedom):
        copy_rows(cluster.pose, fit.pose)
        for row in range(len(fit.pose)):
            for col in range(4):
                fit.pose[row, col] += _NUDGE * fit.root[direction, row, col]
        call_residuals(setup.residuals, fit.pose, 1.0, 0.0, block)
        for i in range(out.count):
            slope = minus(column(block.error, 0, i), column(out.errors, 0, i))
            set_column(out.slopes, 3 * direction, i, times(slope, block.weight[i] / _NUDGE))
    for i in range(out.count):
        set_column(out.errors, 0, i, times(column(out.errors, 0, i), block.weight[i]))


@kernel
def _predict(setup: Setup, prospects: Prospects) -> None:
    """Fill each prospect's log odds of being an inlier, and the log determinant of its predicted error's covariance."""
    covariances, slopes, constraints = prospects.covariances, prospects.slopes, setup.constraints
    count = prospects.count
    for i in range(count):
        set_symmetric(covariances, i, IDENTITY)
    for b in range(constraints):
        for a in range(b + 1):
            for row in range(0, 3 * setup.freedom, 3):
                for i in range(count):
                    covariances[a + b + min(a, 1), i] += slopes[row + a, i] * slopes[row + b, i]
    for i in range(count):
        (precision, volume), error = inverted(symmetric_at(covariances, 0, i), False), column(prospects.errors, 0, i)
        loss = tail_loss(HEAVIEST, constraints, dot(error, apply(precision, error)))
        prospects.odds[i], prospects.doubts[i] = prospects.worths[i] - loss - log(volume) / 2, log(volume)


@kernel
def _condition(setup: Setup, prospects: Prospects, taken: int) -> None:
    """Potter's square-root Kalman update of all the prospects, given that one is an inlier."""
    errors, slopes, count = prospects.errors, prospects.slopes, prospects.count
    prospects.worths[taken] = -math.inf
    for known in range(setup.constraints):
        own, variance, error = prospects.own, 1.0, errors[known, taken]
        for direction in range(setup.freedom):
            own[direction] = slopes[3 * direction + known, taken]
            variance += own[direction] ** 2
        for axis in range(setup.constraints):
            for i in range(count):
                prospects.shared[i] = 0
            for direction in range(setup.freedom):
                for i in range(count):
                    prospects.shared[i] += own[direction] * slopes[3 * direction + axis, i]
            for i in range(count):
                errors[axis, i] -= prospects.shared[i] * (error / variance)
            for direction in range(setup.freedom):
                factor = own[direction] / (variance + math.sqrt(variance))
                for i in range(count):
                    slopes[3 * direction + axis, i] -= factor * prospects.shared[i]


@kernel
def _copy(source: Prospects, index: int, target: Prospects, place: int) -> None:
    target.matches[place], target.worths[place] = source.matches[index], source.worths[index]
    set_column(target.errors, 0, place, column(source.errors, 0, index))
    for row in range(len(source.slopes)):
        target.slopes[row, place] = source.slopes[row, index]


@kernel
def _copy_all(setup: Setup, source: Prospects, target: Prospects) -> None:
    target.count = source.count
    copy_run(source.matches, 0, target.matches, 0, PROSPECTS)
    copy_run(source.worths, 0, target.worths, 0, PROSPECTS)
    for axis in range(setup.constraints):
        copy_run(source.errors[axis], 0, target.errors[axis], 0, PROSPECTS)
        for row in range(axis, 3 * setup.freedom, 3):
            copy_run(source.slopes[row], 0, target.slopes[row], 0, PROSPECTS)


@kernel
def _least(values: Array) -> int:
    place = 0
    for index in range(len(values)):
        place = index if values[index] < values[place] else place
    return place


@kernel
def _gather(stage: Stage, cluster: Cluster, pool: Array, best: Prospects, some: Prospects) -> int:
    """The likeliest inliers among the matches where the pose is in doubt. Returns how many there are inliers now.

    That the inliers are many elsewhere says nothing for these, so the prior is that one of them is.
    """
    setup, odds, best.count, doubted, held = setup_of(stage, cluster), stage.scratch.squares, 0, 0, 0
    for first in range(0, len(pool), PROSPECTS):
        _describe(stage, cluster, pool[first : first + PROSPECTS], -log(float(len(pool))), some)
        _predict(setup, some)
        for index in range(some.count):
            chance, doubt = some.odds[index], some.doubts[index]
            if not doubt > _LEAST_DOUBT:
                continue
            doubted, held = doubted + 1, held + (stage.labels[some.matches[index]] > 0)
            place = best.count if best.count < PROSPECTS else _least(odds[:PROSPECTS])
            if chance > (odds[place] if place < best.count else -2 * CERTAINTY):
                _copy(some, index, best, place)
                odds[place], best.count = chance, max(best.count, place + 1)
        if not doubted:  # the first are a fair sample
            break
    return held


@kernel
def _follow(setup: Setup, prospects: Prospects, first: int, out: Array) -> tuple[float, int]:
    """Take the prospect, then the likeliest in turn. Lists them all; returns the others' log odds, and the number."""
    evidence, count, taken = 0.0, 0, first
    while taken >= 0 and count < LANES:
        out[count], count = prospects.matches[taken], count + 1
        _condition(setup, prospects, taken)
        _predict(setup, prospects)
        taken, best = -1, 0.0
        for index in range(prospects.count):
            chance = prospects.odds[index] + log(count + 1.0)
            if chance > best:
                taken, best = index, chance
        evidence += best
    return evidence, count


@kernel
def _set_levers_aside(points: Array, members: Array, levers: Array) -> int:
    """Move to `levers` the members whose leverage in src is high, and return their number.

    Such a match holds the pose in some direction almost alone, so its small residual says nothing for it.
    """
    origin, total, scatter, size, count = column(points, SRC, members[0]), ZERO, ZEROS, len(members), 0
    for match in members:
        offset = minus(column(points, SRC, match), origin)
        total, scatter = add(total, offset, 1.0), add_outer(scatter, offset, offset)
    scatter, centre = add_outer(scatter, total, times(total, -1 / size)), add(origin, total, 1 / size)
    scatter = blend(scatter, IDENTITY, 1e-6 * trace(scatter))  # its square outweighs rounding in the determinant
    adjugate = cofactors(scatter)
    most = min(max(1 / 4, MOST_LEVERAGE * 4 / size), LONE_LEVERAGE - 1 / size)  # the mean is at most 4 / size
    most *= dot(scatter[0], adjugate[0])
    for index in range(size):
        match, offset = members[index], minus(column(points, SRC, members[index]), centre)
        levers[count] = members[index - count] = match
        count += dot(offset, apply(adjugate, offset)) > most
    return count


@kernel
def _posterior_of(stage: Stage, cluster: Cluster, members: Array) -> None:
    """One step of the pose towards a sample of these matches. The fit keeps the root of its covariance."""
    setup, fit, noise = setup_of(stage, cluster), stage.fit, cluster.noise
    enter(stage, cluster, members)
    call_chart(setup.chart, setup, fit)
    share = accumulate(setup, fit, noise, stage.points, members, 1 + len(members) // BLOCK) / len(members)
    solve(fit, setup.freedom, noise.variance, share)
    advance(fit, setup.freedom, 1.0, cluster.pose)
    fill_root(fit, setup.freedom, math.sqrt(noise.variance * share), fit.root)


@kernel
def _likeliest_set(stage: Stage, setup: Setup, out: Array) -> int:
    """List the prospects that are together likeliest, if chance is ruled out, and return their number."""
    prospects, conditioned = stage.scratch.prospects[0], stage.scratch.prospects[1]
    followed, most, size = stage.scratch.near, float(CERTAINTY), 0
    _predict(setup, prospects)
    for first in range(prospects.count):
        _copy_all(setup, prospects, conditioned)
        evidence, count = _follow(setup, conditioned, first, followed)
        evidence += prospects.odds[first]
        if evidence > most:
            most, size = evidence, count
            for index in range(count):
                out[index] = followed[index]
    return size


@kernel
def _exchange(stage: Stage, label: int, lost: Array, won: Array) -> None:
    """Relabel these matches, and refit by least squares, in which the new ones count however far off they are."""
    cluster: Cluster = stage.clusters[label]
    for match in lost:
        relabel(stage, int(match), OUTLIER, 0.0)
    for match in won:
        relabel(stage, int(match), label, 0.0)
    smooth, members = cluster.noise.smooth, stage.scratch.members[: list_members(stage, label)]
    make_plain(cluster.noise)
    cluster.noise.variance, cluster.noise.tail = cluster.noise.variance * FARTHEST_INLIER**2, GAUSSIAN
    cluster.changed = True
    converge(stage, cluster, members, 1, 2 * ROUNDS)
    cluster.noise.smooth = smooth
    converge(stage, cluster, members, 1, ROUNDS * smooth)


@kernel
def try_outreach(stage: Stage, label: int) -> bool:
    """Refit with the outliers that the posterior best predicts, in place of any inliers that hold the pose alone."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    pool, piece = stage.scratch.others, stage.scratch.piece
    members = stage.scratch.members[: list_members(stage, label)]
    levers = _set_levers_aside(stage.points, members, pool)
    if len(members) - levers < setup_of(stage, cluster).minimal:  # among so few, any match looks like a lever
        members, levers = stage.scratch.members[: list_members(stage, label)], 0
    rest = with_labels(stage.labels[: 2 * SAMPLE], -len(stage.clusters), OUTLIER, pool[levers:])
    if not rest:
        return False
    stage.clusters[-1] = cluster
    if trial.noise.variance < (FINEST_PREDICTION * trial.noise.zoom) ** 2:
        set_variance(setup_of(stage, trial), trial, (FINEST_PREDICTION * trial.noise.zoom) ** 2, stage.points.shape[1])
    _posterior_of(stage, trial, members[: len(members) - levers])
    prospects: Prospects = stage.scratch.prospects[0]
    held, rivals = _gather(stage, trial, pool[: levers + rest], prospects, stage.scratch.prospects[1]), 0
    for match in prospects.matches[: prospects.count]:
        rivals += stage.labels[match] != label
    chosen, fresh = piece[: _likeliest_set(stage, setup_of(stage, cluster), piece) if rivals else 0], 0
    for match in chosen:
        fresh += stage.labels[match] != label
    if not (fresh or (rivals and held > len(chosen))):
        return False
    take_fit(cluster, trial)  # which the prior has moved off the levers
    _exchange(stage, label, pool[:levers], chosen)
    if fresh:
        return judge(stage, math.inf)
    claim(stage, label, 0.0)
    save(stage, energy_terms(stage))  # E rises, since it credits a lever with a fit that any rival would have
    return True
