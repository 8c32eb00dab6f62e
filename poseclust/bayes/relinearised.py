"""The posterior of trusted matches: the Wiener update, relinearised until it stops moving (Gauss-Newton)."""

import math

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    blend,
    cofactors,
    determinant,
    dot,
    linear_part,
    set_column,
    set_linear_part,
    times_transpose,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import DST, LARGEST_COORDINATE, SRC, Array, Fit, Record, Setup
from ..models.contract import call_chart, call_restart
from .frames import frame_matches
from .summary import summarise, widening
from .update import WIDEST, accumulate, advance, load_block, solve

# When the matches are too few to show their noise, the error bars assume this much, in spreads of dst.
ASSUMED_NOISE = 0.1
_LEAST_VARIANCE = 1e-30
_MOST_HALVINGS = 30
_STILL = 1e-4  # converged once a step would gain less than this many nats


class Task(Record):
    started: bool  # the fit's pose, hand, frames and scatter are given
    flip: bool  # start from the twin of `fit.pose`
    prior_weight: float  # of the default prior: 1 or 0
    most_steps: int
    noise: float  # in dst units: known if `noise_count` is infinite, otherwise as if learnt from that many residuals
    noise_count: float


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
def _begin(setup: Setup, fit: Fit, points: Array, members: Array) -> None:
    """Start from the best affine map, or for the stiffer classes from the cross-covariance, which `chart` projects."""
    linear, dimension = linear_part(fit.cross), setup.dst_dimension
    fit.hand = -1.0 if setup.reflection and determinant(linear, dimension) < -1e-12 else 1.0
    if setup.shears or setup.start:
        scatter = blend(linear_part(fit.scatter), IDENTITY, 1e-3)
        adjugate = cofactors(scatter)
        linear = blend(ZEROS, times_transpose(linear, adjugate), 1 / dot(scatter[0], adjugate[0]))
    set_linear_part(fit.pose, linear)
    set_column(fit.pose, 0, 3, ZERO)
    fit.pose[3, 0], fit.pose[3, 1], fit.pose[3, 2], fit.pose[3, 3] = 0.0, 0.0, 0.0, 1.0
    if setup.start:
        fit.count = load_block(fit, points, members, 0, 1 + len(members) // 128)
        call_restart(setup.start, fit)


@kernel
def _prior_energy(fit: Fit, freedom: int, weight: float, rows: Array, centre: Array, variance: float) -> float:
    """Twice the priors' negative log density. The stated one, |rows (pose - centre)|^2, also joins the sums."""
    energy = 0.0
    for a in range(freedom):
        position = 0.0
        for k in range(16):
            position += fit.basis[a, k >> 2, k & 3] * fit.pose[k >> 2, k & 3]
        energy += weight * fit.stiffness[a] * position * position
    for row in range(len(rows)):
        miss = 0.0
        for k in range(16):
            miss += rows[row, k] * (centre[k] - fit.pose[k >> 2, k & 3])
        energy += miss * miss
        for k in range(16):
            fit.gradient[k] += variance * miss * rows[row, k]
            for col in range(16):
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


@entry
def fit_matches(
    setups: Array, fits: Array, tasks: Array, src: Array, dst: Array, points: Array, members: Array,
    rows: Array, centre: Array, posteriors: Array,
) -> tuple[int, bool, int, float, float, float]:  # fmt: skip
    """Fill posteriors[0]. `points` comes with any precisions in place; `members` is scratch.

    Returns the steps (-1 for a bad coordinate), whether they converged, how many directions the matches leave open,
    the pose's isotropy, its misfit (negative log posterior, less constants) and its Occam factor, both in nats.
    """
    setup, fit, task, posterior, count = setups[0], fits[0], tasks[0], posteriors[0], len(src)
    if not _load(src, dst, points, members):
        return -1, False, 0, 0.0, 0.0, 0.0
    if not task.started:
        frame_matches(setup, fit, points, members, 1, setup.same_scale)
        _begin(setup, fit, points, members)
    if task.flip:
        call_chart(setup.chart, setup, fit)
        call_restart(setup.twin, fit)

    unit, freedom = fit.frames[1, 3], setup.freedom
    assumed = (ASSUMED_NOISE / (max(abs(fit.pose[3, 3]), 1.0) if not setup.scales_dst else 1.0)) ** 2
    spare = max(setup.constraints * count - freedom, 0)
    known, evidence = task.noise_count == math.inf, spare + task.noise_count
    variance = noise = (task.noise / unit) ** 2
    steps = halvings = unfixed = 0
    last_squares = last_energy = energy = math.inf
    converged = False
    while True:
        isotropic = call_chart(setup.chart, setup, fit)
        accumulate(setup, fit, points, members, 1, 0.0, 1.0)
        energy = _prior_energy(fit, freedom, task.prior_weight, rows, centre, 0.0)
        better = fit.squares + variance * energy <= (last_squares + variance * last_energy) * (1 + 1e-9) + 1e-26
        if steps and halvings < _MOST_HALVINGS and not better:
            halvings += 1  # the step overshot
            for k in range(16):
                fit.pose[k >> 2, k & 3] = (fit.pose[k >> 2, k & 3] + posterior.mean[k >> 2, k & 3]) / 2
            continue
        # What a fit with no prior would leave shows the noise, so that exact data stays exact.
        unexplained = max(fit.squares - solve(fit, freedom, _LEAST_VARIANCE, 0.0), 0.0)
        unfixed = 0
        for a in range(freedom):
            unfixed += fit.factor[a, a] < 1e-12
        if not known:
            noise = (unexplained * (spare > 0) + task.noise_count * (task.noise / unit) ** 2) / max(evidence, 1.0)
            variance = noise * widening(max(evidence, 1.0))
        if not evidence and len(rows):
            variance = assumed
        variance = max(variance, _LEAST_VARIANCE)
        _prior_energy(fit, freedom, task.prior_weight, rows, centre, variance)
        fall = solve(fit, freedom, variance, task.prior_weight)
        converged = fall < 2 * _STILL * variance + 1e-27 * count
        if converged or steps == task.most_steps or halvings == _MOST_HALVINGS:
            break
        last_squares, last_energy, steps, halvings = fit.squares, energy, steps + 1, 0
        for k in range(16):
            posterior.mean[k >> 2, k & 3] = fit.pose[k >> 2, k & 3]
        advance(fit, freedom, 1.0, fit.pose)

    if converged and task.most_steps:
        advance(fit, freedom, 1.0, fit.pose)
        call_chart(setup.chart, setup, fit)
    if not evidence:
        variance = noise = assumed
        solve(fit, freedom, variance, 0.0)
    occam = _occam(fit, freedom, variance, task.prior_weight)
    summarise(setup, fit, variance, posterior)
    posterior.noise = math.sqrt(noise) * unit
    return steps, converged, unfixed, isotropic, (fit.squares / variance + energy) / 2, occam
