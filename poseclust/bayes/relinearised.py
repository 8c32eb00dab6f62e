"""The posterior of trusted matches: the Wiener update, relinearised until it stops moving (Gauss-Newton)."""

import math
from typing import NamedTuple

from ..kernels.algebra import (
    ZERO,
    ZEROS,
    add,
    apply,
    blend,
    column,
    copy_rows,
    determinant,
    dot,
    linear_part,
    minus,
    set_linear_part,
)
from ..kernels.blocks import load_members, load_run
from ..kernels.constants import BLUNDER, LEAST_NOISE, OPTION_COST, ROUNDS, WIDEST
from ..kernels.jit import entry, kernel
from ..kernels.records import BLOCK, DST, LARGEST_COORDINATE, RARITY, SRC, Array, Fit, Noise, Posterior, Record, Setup
from ..models.contract import call_chart, call_residuals, call_restart
from ..models.parts import affine_fit, set_affine
from .correlation import allow_for_correlation
from .frames import frame_matches
from .noise import ALL_IN_SRC, add_src_noise
from .smooth import learn_smooth
from .summary import summarise, widening
from .update import ENTRIES, accumulate, advance, default_prior, solve

# When the matches are too few to show their noise, the error bars assume this much, in spreads of dst.
ASSUMED_NOISE = 0.1
_LEAST_VARIANCE = 1e-30
_MOST_HALVINGS = 30
_STILL = 1e-4  # converged once a step would gain less than this many nats


class Task(Record):
    started: bool  # the fit's pose, hand and frames are given
    flip: bool  # start from the twin of `fit.pose`
    prior_weight: float  # of the default prior: 1 or 0
    most_steps: int
    noise: float  # in dst units: known if `noise_count` is infinite, otherwise as if learnt from that many residuals
    noise_count: float
    src_noise: float  # in src units, beside a known noise
    src_share: float  # of the noise variance; negative if it is to be learnt
    reweights: bool  # noise that is uneven or has a direction may change the weights
    most_blunders: int  # matches that may be left out
    model: Noise


@kernel
def _load(src: Array, dst: Array, points: Array, members: Array) -> bool:
    """Make every match a column and a member. False if a coordinate is not finite or is too large."""
    magnitude = 0.0
    for i in range(len(src)):
        members[i] = i
        for axis in range(3):
            points[SRC + axis, i] = src[i, axis] if axis < src.shape[1] else 0.0
            points[DST + axis, i] = dst[i, axis] if axis < dst.shape[1] else 0.0
            magnitude += abs(points[SRC + axis, i]) + abs(points[DST + axis, i])
    return magnitude < LARGEST_COORDINATE * len(src)


@kernel
def first_pose(setup: Setup, fit: Fit, points: Array, members: Array) -> None:
    """Start from the affine map that fits the members, whose frames and moments the fit must hold."""
    linear = affine_fit(setup, linear_part(fit.scatter), linear_part(fit.cross), 5e-4)
    fit.hand = -1.0 if setup.reflection and determinant(linear, setup.dst_dimension) < -1e-12 else 1.0
    count, src_mean, dst_mean = (
        load_members(fit.block, points, fit.frames, members, 0, 1 + len(members) // BLOCK),
        ZERO,
        ZERO,
    )
    for i in range(0 if setup.centres_src and setup.centres_dst else count):
        src_mean, dst_mean = (
            add(src_mean, column(fit.block.src, 0, i), 1 / count),
            add(dst_mean, column(fit.block.dst, 0, i), 1 / count),
        )
    set_affine(fit.pose, linear, minus(dst_mean, apply(linear, src_mean)))
    if setup.start:
        call_restart(setup.start, setup, fit)


@kernel
def _keep_frames(setup: Setup, fit: Fit, points: Array, members: Array, given: Array) -> float:
    """Fill the scatter in the frames that the fit came with, and return their zoom. `given` is scratch."""
    copy_rows(fit.frames, given)
    zoom, ratio = frame_matches(setup, fit, points, members, 1), fit.frames[0, 3] / given[0, 3]
    set_linear_part(fit.scatter, blend(ZEROS, linear_part(fit.scatter), ratio**2))
    zoom *= fit.frames[1, 3] / given[1, 3] / ratio
    copy_rows(given, fit.frames)
    return zoom if zoom and not setup.scales_dst else 1.0


@kernel
def _prior_energy(fit: Fit, freedom: int, weight: float, rows: Array, centre: Array, variance: float) -> float:
    """Twice the priors' negative log density. The stated one, |rows (pose - centre)|^2, also joins the sums."""
    energy = 0.0
    for a in range(freedom):
        energy += weight * default_prior(fit, a)[2]
    for row in range(len(rows)):
        miss = 0.0
        for k in range(ENTRIES):
            miss += rows[row, k] * (centre[k] - fit.pose[k >> 2, k & 3])
        energy += miss * miss
        for k in range(ENTRIES):
            fit.gradient[k] += variance * miss * rows[row, k]
            for col in range(ENTRIES):
                fit.normal[k, col] += variance * rows[row, k] * rows[row, col]
    return energy


@kernel
def _occam(fit: Fit, freedom: int, variance: float, prior_weight: float) -> float:
    """The log of the prior's volume over the posterior's."""
    nats = 0.0
    for a in range(freedom):
        prior_precision = prior_weight * fit.stiffness[a] + 1 / WIDEST**2
        nats += math.log(abs(fit.factor[a, a]) / math.sqrt(variance * prior_precision))
    return nats


class Descent(NamedTuple):
    steps: int
    converged: bool
    unfixed: int  # directions that the matches leave open
    isotropy: float
    noise: float  # squared, in the fit's frames
    variance: float  # the same, widened where it was learnt from few residuals
    prior_energy: float


@kernel
def _descend(
    setup: Setup, fit: Fit, task: Task, points: Array, members: Array, rows: Array, centre: Array, last: Array
) -> Descent:
    """Gauss-Newton from `fit.pose`, halving any step that overshoots. `last` is scratch for a pose."""
    unit, freedom, count = fit.frames[1, 3], setup.freedom, len(members)
    spare = max(setup.constraints * count - freedom, 0)
    known, evidence = task.noise_count == math.inf, spare + task.noise_count
    variance = noise = (task.noise / unit) ** 2
    steps = halvings = 0
    last_squares = last_energy = math.inf
    while True:
        isotropy = call_chart(setup.chart, setup, fit)
        accumulate(setup, fit, task.model, points, members, 1)
        energy = _prior_energy(fit, freedom, task.prior_weight, rows, centre, 0.0)
        better = fit.squares + variance * energy <= (last_squares + variance * last_energy) * (1 + 1e-9) + 1e-26
        if steps and halvings < _MOST_HALVINGS and not better:
            halvings += 1  # of the step itself: the chord to where the chart put the pose may lead uphill
            copy_rows(last, fit.pose)
            call_chart(setup.chart, setup, fit)
            advance(fit, freedom, 0.5**halvings, fit.pose)
            continue
        # What a fit with no prior would leave shows the noise, so that exact data stays exact.
        unexplained, unfixed = max(fit.squares - solve(fit, freedom, _LEAST_VARIANCE, 0.0), 0.0), 0
        for a in range(freedom):
            unfixed += fit.factor[a, a] < 1e-12
        if not known:
            noise = (unexplained * (spare > 0) + task.noise_count * (task.noise / unit) ** 2) / max(evidence, 1.0)
            variance = noise * widening(max(evidence, 1.0))
        if not evidence and len(rows):
            variance = _assumed_variance(task)
        variance = max(variance, _LEAST_VARIANCE)
        _prior_energy(fit, freedom, task.prior_weight, rows, centre, variance)
        converged = solve(fit, freedom, variance, task.prior_weight) < 2 * _STILL * variance + 1e-27 * count
        if converged or steps == task.most_steps or halvings == _MOST_HALVINGS:
            return Descent(steps, converged, unfixed, isotropy, noise, variance, energy)
        last_squares, last_energy, steps, halvings = fit.squares, energy, steps + 1, 0
        copy_rows(fit.pose, last)
        advance(fit, freedom, 1.0, fit.pose)


@kernel
def _assumed_variance(task: Task) -> float:
    return (ASSUMED_NOISE * min(task.model.zoom or 1.0, 1.0)) ** 2


@kernel
def _score(setup: Setup, fit: Fit, descent: Descent, count: int) -> float:
    """-log of the posterior at its best noise, less constants, for comparing shares of the noise in src."""
    spare = setup.constraints * count - setup.freedom
    volumes = fit.log_volumes * spare / (setup.constraints * count)  # as the pose can be put through the rest
    return (spare * math.log(descent.noise + _LEAST_VARIANCE) + volumes + descent.prior_energy) / 2


@kernel
def _without_worst(setup: Setup, fit: Fit, points: Array, members: Array, most: int, least_square: float) -> int:
    """Move up to `most` matches that miss the pose by this much to the end of `members`, and count the rest."""
    squares, count = points[RARITY], len(members)  # a fit has no other use for that row
    for first in range(0, count, BLOCK):
        loaded = load_run(fit.block, points, fit.frames, first, count)
        call_residuals(setup.residuals, fit.pose, 1.0, 0.0, fit.block)
        for i in range(loaded):
            error = column(fit.block.error, 0, i)
            members[first + i], squares[first + i] = first + i, dot(error, error)
    for _ in range(most):
        worst = 0
        for index in range(count):
            worst = index if squares[index] > squares[worst] else worst
        if squares[worst] < least_square:
            break
        count -= 1
        members[worst], squares[worst] = members[count], squares[count]
    return count


@entry
def fit_matches(
    setups: Array, fits: Array, tasks: Array, src: Array, dst: Array, points: Array, members: Array,
    rows: Array, centre: Array, posteriors: Array,
) -> tuple[int, bool, int, float, float, float, int]:  # fmt: skip
    """Fill posteriors[0]. `points` comes with any covariances in place.

    Returns the steps (-1 for a bad coordinate), whether they converged, how many directions the matches leave open,
    the pose's isotropy, its energy (negative log posterior, less constants) and its Occam factor, both in nats; and
    how many matches it holds, which `members` then begins with.
    """
    setup: Setup = setups[0]
    fit: Fit = fits[0]
    task: Task = tasks[0]
    posterior: Posterior = posteriors[0]
    model, count, freedom, best, everyone = task.model, len(src), setup.freedom, fit.solutions[0], members
    if not _load(src, dst, points, members):
        return -1, False, 0, 0.0, 0.0, 0.0, 0
    if task.started:
        model.zoom = _keep_frames(setup, fit, points, members, posterior.frames)
    else:
        model.zoom = frame_matches(setup, fit, points, members, 1)
        first_pose(setup, fit, points, members)
    if task.flip:
        call_chart(setup.chart, setup, fit)
        load_members(fit.block, points, fit.frames, members, 0, 1 + count // BLOCK)
        call_restart(setup.twin, setup, fit)

    model.variance, model.src_share = 1.0, task.src_share if task.src_share >= 0 else setup.src_share
    if task.src_noise and task.noise_count == math.inf:
        unit = fit.frames[1, 3]
        task.noise = unit * math.sqrt(
            add_src_noise(model, (task.noise / unit) ** 2, (task.src_noise / fit.frames[0, 3]) ** 2)
        )
    descent = _descend(setup, fit, task, points, members, rows, centre, posterior.pose)
    # Blunders may hide among the rest at first, so the worst are left out, and those that then fit are taken back.
    for turn in range(2 if task.most_blunders else 0):
        count = _without_worst(setup, fit, points, everyone, task.most_blunders, turn * BLUNDER**2 * descent.noise)
        members = everyone[:count]
        descent = _descend(setup, fit, task, points, members, rows, centre, posterior.pose)
    spare, steps = setup.constraints * count - freedom, descent.steps
    if task.src_share < 0 and spare > 0 and descent.noise > LEAST_NOISE**2:
        least, chosen = _score(setup, fit, descent, count) - OPTION_COST, model.src_share
        copy_rows(fit.pose, best)
        for share in (0.5, ALL_IN_SRC):
            model.src_share = share
            score = _score(setup, fit, _descend(setup, fit, task, points, members, rows, centre, posterior.pose), count)
            if score < least:
                least, chosen = score, share
                copy_rows(fit.pose, best)
        model.src_share = chosen
        copy_rows(best, fit.pose)
        descent = _descend(setup, fit, task, points, members, rows, centre, posterior.pose)

    inflation = 1.0
    if task.most_steps and spare > 0 and descent.noise > LEAST_NOISE**2 * model.zoom**2:
        model.variance, model.floor = descent.noise, descent.noise if task.noise_count == math.inf else 0.0
        for _ in range(ROUNDS):
            before = model.smooth_cost
            model.variance *= learn_smooth(setup, fit, model, points, members, task.reweights)
            model.variance = max(model.variance, model.floor)
            if not (model.uneven or model.elongated) or abs(model.smooth_cost - before) < 0.1:
                break
            bent, model.bent = model.bent, False  # the pose is the best of its class, whatever misfit is left
            descent = _descend(setup, fit, task, points, members, rows, centre, posterior.pose)
            model.bent, model.variance = bent, model.variance if bent else descent.noise
            if bent:  # the misfit follows the pose, which is no fall in the noise
                cost = model.smooth_cost
                learn_smooth(setup, fit, model, points, members, False)
                model.smooth_cost = cost
        inflation = allow_for_correlation(setup, fit, model, points, members, posterior)
        if model.smooth_cost or inflation > 1:
            inflation *= min(model.variance / descent.noise, 1.0) if model.bent and task.noise_count < math.inf else 1.0
            inflation, model.bent = max(inflation, 1.0), False
            descent = _descend(setup, fit, task, points, members, rows, centre, posterior.pose)

    variance, noise = descent.variance, descent.noise
    if descent.converged and task.most_steps:
        advance(fit, freedom, 1.0, fit.pose)
        call_chart(setup.chart, setup, fit)
    if spare <= 0 and not task.noise_count:
        variance = noise = _assumed_variance(task)
        solve(fit, freedom, variance, 0.0)
    occam = _occam(fit, freedom, variance, task.prior_weight)
    summarise(setup, fit, variance * inflation, posterior)
    level = 1.0 if task.noise_count == math.inf else math.exp(fit.log_volumes / (count * setup.constraints))
    posterior.noise, posterior.src_share = math.sqrt(noise * level) * fit.frames[1, 3], model.src_share
    if posterior.misfit[0, 0] and task.noise_count < math.inf:
        posterior.noise *= math.sqrt(min(model.variance / noise, 1.0))
    energy = (fit.squares / variance + descent.prior_energy) / 2
    return steps, descent.converged, descent.unfixed, descent.isotropy, energy, occam, count
