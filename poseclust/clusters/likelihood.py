"""A cluster's likelihood: Student-t residuals about its pose, against the background density."""

import math
from typing import NamedTuple

import numpy as np

from ..bayes.frames import frame_matches
from ..bayes.update import accumulate, advance, load_block, solve
from ..kernels.algebra import IDENTITY, ZEROS, blend, column, determinant, dot, linear_part, log, minus, row_of
from ..kernels.jit import kernel
from ..kernels.records import (
    BLOCK,
    PLAIN_ROWS,
    SHARPNESS,
    SRC,
    SURPRISE,
    Array,
    Cluster,
    Fit,
    Setup,
)
from ..models.contract import call_chart, call_locate, call_place, call_reframe, call_residuals, call_restart
from ..models.parts import LEAST_ISOTROPY

TAIL = 2.0  # degrees of freedom: real keypoint errors are far from Gaussian
# By the number of equations a match gives: log of the Student-t density at zero, for unit scale ...
_LOG_PEAKS = tuple(
    math.lgamma((TAIL + d) / 2) - math.lgamma(TAIL / 2) - d / 2 * math.log(TAIL * math.pi) for d in range(4)
)
# ... and the squared scale that it learns from Gaussian noise of unit variance.
SCALE_OF_GAUSSIAN = (1.0, 0.5367, 0.6101, 0.6651)

REFIT_INERTIA = 1e-3  # keeps a scale defined when the pose passes through every member
# Nats that a cluster pays for the search over its scale, besides log(matches) for that over its size. With this,
# random matches give a pose about 3 times in 1,000.
_SEARCH = 3.5
# A threshold bounds the scale, and the tail that a pose is fitted to. It cuts the labels only at the end:
# a threshold near the noise would otherwise tile one pose with several.
_SCALE_OF_THRESHOLD, _REACH_OF_THRESHOLD = 0.3, 3.0
_FRAME_SAMPLE = 48  # members that are enough to centre and scale a cluster
_MOST_LEVERAGE = 100.0
_MOST_SHARPNESS = 12.0  # nats that a match with little noise of its own may gain beyond the typical one


class Scratch(NamedTuple):
    """Working arrays with a place for each match."""

    squares: Array
    gains: Array
    near: Array
    members: Array
    promise: Array  # of each site as a seed


@kernel
def set_scale(setup: Setup, cluster: Cluster, variance: float, size: int) -> None:
    """Set the cluster's squared scale and what follows from it: its peak density and its cost among `size` matches."""
    constraints, variance = setup.constraints, min(variance, setup.limit * _SCALE_OF_THRESHOLD**2)
    if setup.known_variance > 0:
        variance = setup.known_variance * SCALE_OF_GAUSSIAN[constraints]
    cluster.variance = variance = max(variance, setup.least_variance if setup.known_variance == 0 else 1e-24)
    cluster.peak = _LOG_PEAKS[constraints] - constraints / 2 * log(variance)
    # Along an axis where dst is thinner than the noise, chance fits as well as any pose.
    extent = blend(blend(ZEROS, linear_part(setup.dst_scatter), 12.0), IDENTITY, 2 * math.pi * variance)
    log_volume = 0.5 * log(determinant(extent, setup.dst_dimension))
    cluster.ceiling = log_volume + math.log(2)
    # A pose can be put through freedom / constraints matches, so these earn nothing.
    best_gain = max(cluster.peak + log_volume * constraints / setup.dst_dimension, 1.0)
    cluster.cost = setup.freedom / constraints * best_gain + log(float(size)) + _SEARCH


@kernel
def enter(setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array) -> float:
    """Put the cluster's pose in `fit`, in its members' own frames. Returns their spread in dst."""
    # Sampson's distance weighs the two views by their units, so a motion keeps their ratio.
    same_scale = setup.same_scale or setup.constraints == 1
    dst_spread = frame_matches(setup, fit, points, members, 1 + len(members) // _FRAME_SAMPLE, same_scale)
    call_reframe(setup.reframe, cluster.pose, fit.frames, True, fit.pose)
    fit.hand = cluster.hand
    return dst_spread


@kernel
def restart(setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array, address: int) -> None:
    """Replace the cluster's pose by the one that the class's `start` or `twin` kernel makes of it and these matches."""
    enter(setup, fit, cluster, points, members)
    fit.count = load_block(fit, points, members, 0, -(-len(members) // BLOCK))
    call_restart(address, fit)
    call_reframe(setup.reframe, fit.pose, fit.frames, False, cluster.pose)


@kernel
def take_step(setup: Setup, fit: Fit, cluster: Cluster) -> float:
    """Move the fit and the cluster by the step that `solve` found. Returns the new pose's isotropy."""
    advance(fit, setup.freedom, 1.0, fit.pose)
    isotropic = call_chart(setup.chart, setup, fit)
    call_reframe(setup.reframe, fit.pose, fit.frames, False, cluster.pose)
    return isotropic


@kernel
def refit(
    setup: Setup, fit: Fit, cluster: Cluster, points: Array, members: Array, stride: int, inertia: float
) -> float:
    """One reweighted Wiener update of the cluster's pose and scale; the old scale counts as `inertia` residuals.

    Returns about how many nats the fit still moved, or -1 if the pose has collapsed or has a forbidden mirror.
    """
    dst_spread = enter(setup, fit, cluster, points, members)
    call_chart(setup.chart, setup, fit)
    unit = fit.frames[1, 3] ** 2
    variance = cluster.variance / unit
    used = accumulate(setup, fit, points, members, stride, 1 / TAIL, variance)
    spare = max(fit.weights * (setup.constraints - setup.freedom / used), 0.0)
    # The prior counts by the noise that the matches show, so it leaves exact data exact.
    shown = (
        variance
        if setup.known_variance > 0
        else min(variance, (fit.squares + inertia * variance) / (spare + inertia) + 1e-30)
    )
    fall = solve(fit, setup.freedom, shown, used / len(members))
    isotropic = take_step(setup, fit, cluster)
    learnt = (max(fit.squares - fall, 1e-4 * fit.squares) + inertia * variance) / (spare + inertia)
    set_scale(setup, cluster, learnt * unit, points.shape[1])
    for side in range(2):
        for axis in range(4):
            cluster.frames[side, axis] = fit.frames[side, axis]
    cluster.frames[1, 3] = dst_spread
    if setup.place:
        call_place(setup.place, cluster, points, members)
    cluster.hand = -1.0 if isotropic < 0 else 1.0
    if not (
        (abs(isotropic) if setup.reflection else isotropic) > LEAST_ISOTROPY
        and dst_spread**2 > 2 * cluster.variance
        and fall >= 0
    ):
        return -1.0
    return fall / (2 * max(shown, 1e-24)) + spare * log(cluster.variance / (unit * variance)) ** 2 / 4


@kernel
def _widen(cluster: Cluster, points: Array, doubt: float, bend: float, scale: float, squares: Array) -> None:
    """Replace each residual by one that scores about the same as it would under a wider, and so lower, density."""
    centre, inverse_spread = row_of(cluster.frames, 0), 1 / cluster.frames[0, 3] ** 2
    for i in range(len(squares)):
        offset = minus(column(points, SRC, i), centre)
        distance = dot(offset, offset) * inverse_spread
        wider = np.float32(1 + min(doubt * distance * (1 + bend * distance), _MOST_LEVERAGE))
        root = np.sqrt(wider)
        squares[i] = squares[i] * (np.float32(1) / root) + scale * (root - 1)


@kernel
def survey(
    setup: Setup, cluster: Cluster, points: Array, horizon: int, doubt: float, least: float, scratch: Scratch
) -> int:
    """List the matches before `horizon` whose gain may pass `least`, with their gains. Returns their number.

    A gain is the log of the cluster's density over the background's. With `doubt`, the pose's own uncertainty
    widens the density away from the cluster's centre: by about `doubt` times the variance at one spread.
    """
    squares, gains, near = scratch.squares[:horizon], scratch.gains, scratch.near
    constraints, weighted = setup.constraints, points.shape[0] > PLAIN_ROWS
    share = constraints / setup.dst_dimension  # of the background's log density that a residual competes with
    power, scale, peak, ceiling = (TAIL + constraints) / 2, TAIL * cluster.variance, cluster.peak, cluster.ceiling
    call_residuals(setup.residuals, cluster, points, 0, False, squares)
    if doubt > 0:
        _widen(cluster, points, doubt, setup.bend, scale, squares)
    bonus = (log(max(cluster.region[3, 3], 1.0)) if setup.place else 0.0) + (_MOST_SHARPNESS if weighted else 0.0)
    cutoff = scale * (math.exp((peak + share * ceiling + bonus - least) / power) - 1)
    if not weighted:
        cutoff = min(cutoff, setup.limit * _REACH_OF_THRESHOLD**2)
    count = np.uint64(0)
    for i in range(horizon):
        near[count] = i
        count += np.uint64(squares[i] < cutoff)
    near, surprises = near[:count], points[SURPRISE]
    for index in range(len(near)):
        match = near[index]
        gains[index] = peak + share * (min(surprises[match], ceiling) + (points[SHARPNESS, match] if weighted else 0.0))
        squares[index] = squares[match]
    inverse_scale = 1 / scale
    for index in range(len(near)):
        gains[index] -= power * log(1 + squares[index] * inverse_scale)
    if setup.locate:
        call_locate(setup.locate, cluster, points, near, gains)
    return len(near)
