"""The one probability model of the clusters. E, the odds against chance and the labels' probabilities are read from it.

docs/method.md has the formulas. A gain is the log of a match's density under its label over the background's.
"""

import math

from ..bayes.noise import add_src_noise, log_peak, noise_cost, squared_scale, standardise, student_fall
from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    Vec,
    apply,
    blend,
    column,
    determinant,
    dot,
    linear_part,
    log,
    row_of,
    set_column,
    times,
    total,
    volume_of,
)
from ..kernels.blocks import load_members, load_run
from ..kernels.constants import DECISIVE_ODDS, FARTHEST_INLIER, SEARCH_COST
from ..kernels.jit import inlined, kernel
from ..kernels.records import BLOCK, RARITY, Array, Block, Cluster, Setup
from .coherence import label_cost
from .skirt import cloud_density, farthest_miss, miss_density, set_reach
from .state import GROUPS, Stage, copy_state, outliers, setup_of, undo

_MOST_BORDER_COST = 1e3  # stands for an untruncated pair term


@kernel
def log_choose(count: float, chosen: float) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)


@kernel
def border_cost(setup: Setup) -> float:
    """The pair term's charge for a cut edge. Planes can meet without a jump; bodies cannot, and pay double."""
    cost = setup.pair_weight * setup.truncation * setup.dst_dimension / setup.constraints
    return min(cost, _MOST_BORDER_COST) if setup.pair_weight > 0 else 0.0


@kernel
def credit(stage: Stage, count: float) -> float:
    """Prior log odds for a pose with so many inliers: decisive for a majority that the caller vouches for."""
    return DECISIVE_ODDS if 0 < stage.setups[0].majority <= count else 0.0


@kernel
def _orders(setup: Setup) -> int:
    """The summed degrees in src of a pose's parameters: 0 for a shift, 1 for a linear part and 2 for perspective.

    On an object that is a share s of the scene, a parameter of degree k has s^k of the effect, and so of the range.
    """
    affine = setup.constraints * (1 + setup.src_dimension + setup.dst_dimension - setup.constraints)
    return setup.freedom - setup.constraints + max(setup.freedom - affine, 0)


@kernel
def set_variance(setup: Setup, cluster: Cluster, variance: float, size: int) -> None:
    """Set the noise, in the cluster's frames, and with it the densities and the cost among `size` matches."""
    constraints, unit = setup.constraints, cluster.frames[1, 3] ** 2
    variance = max(variance * unit, setup.least_variance)
    if setup.known_variance:
        src_variance = setup.known_src_variance / cluster.frames[0, 3] ** 2
        variance = max(unit * add_src_noise(cluster.noise, setup.known_variance / unit, src_variance), 1e-24)
    cluster.noise.variance = variance / unit
    cluster.noise.floor = (variance if setup.known_variance else setup.least_variance) / unit
    cluster.peak = log_peak(cluster.noise.tail, constraints) - constraints / 2 * log(variance)
    # Along an axis where dst is thinner than the noise, chance fits as well as any pose.
    extent = blend(blend(ZEROS, linear_part(setup.dst_scatter), 12.0), IDENTITY, 2 * math.pi * variance)
    log_side = log(determinant(extent, setup.dst_dimension)) / (2 * setup.dst_dimension)
    cluster.rarest = setup.dst_dimension * log_side + math.log(2)
    set_reach(cluster.skirt, constraints, variance, log_side)
    # A pose can be put through freedom / constraints matches, so these earn nothing.
    best_gain = max(cluster.peak - cluster.noise.log_volume / 2 + constraints * log_side, 1.0)
    cluster.noise.price = best_gain / constraints
    log_extent = log(math.sqrt(12) * cluster.frames[1, 3] * cluster.noise.zoom + 1e-30)
    smallness = min(max(log_side - log_extent, 0.0), cluster.noise.price / 2)
    cluster.cost = setup.freedom * cluster.noise.price - _orders(setup) * smallness
    cluster.search = setup.minimal * best_gain + log(float(size)) + SEARCH_COST - cluster.cost
    cluster.cost += noise_cost(setup, cluster.noise)


@inlined
def tail_loss(tail: float, constraints: int, square: float) -> float:
    """How far an inlier's log density lies below its peak. `square` is in sigmas."""
    loss = student_fall(tail, constraints, square * (1 / squared_scale(tail)))
    return loss if square <= FARTHEST_INLIER**2 else math.inf


@inlined
def rarity(setup: Setup, cluster: Cluster, points: Array, match: int) -> float:
    """-log of the background's density, over as many axes as a residual has."""
    return setup.constraints / setup.dst_dimension * min(points[RARITY, match], cluster.rarest)


@kernel
def _widen(setup: Setup, block: Block, doubt: float) -> None:
    """Add a young pose's own uncertainty to the noise: `doubt` times the variance, one spread from its centre."""
    constraints, plain = setup.constraints, block.plain
    for i in range(block.count):
        src = column(block.src, 0, i)
        wider = 1 + min(doubt * dot(src, src), FARTHEST_INLIER**2)
        block.square[i] /= wider
        volume = volume_of(wider, constraints)
        block.volume[i] = volume if plain else volume * block.volume[i]
    block.plain = False


@kernel
def survey(stage: Stage, cluster: Cluster, horizon: int, doubt: float, farthest: float) -> int:
    """List the matches before `horizon` whose square, in sigmas, is under `farthest`. Returns their number."""
    setup, block, scratch, count = setup_of(stage, cluster), stage.fit.block, stage.scratch, 0
    near, squares, rarities, cutoff = scratch.near, scratch.squares, scratch.rarities, farthest * cluster.noise.variance
    for first in range(0, horizon, BLOCK):
        loaded = load_run(block, stage.points, cluster.frames, first, horizon)
        block.brief = not cluster.noise.bent
        standardise(setup, cluster.pose, cluster.noise, block)
        if doubt > 0:
            _widen(setup, block, doubt)
        before = count
        for i in range(loaded):
            near[count] = first + i
            count += block.square[i] < cutoff
        for index in range(before, count):
            place = near[index] - first
            squares[index], rarities[index] = block.square[place], 1.0 if block.plain else block.volume[place]
        for index in range(before, count if cluster.skirt.cost else 0):
            error = column(block.error, 0, near[index] - first)
            stretch = dot(error, apply(linear_part(cluster.skirt.precision), error)) / (dot(error, error) + 1e-300)
            scratch.cloud_squares[index] = stretch * squares[index] / cluster.noise.variance
    factor = 1 / cluster.noise.variance
    rounding = 0.0 if setup.known_variance else setup.constraints * cluster.noise.floor  # no fit is closer than that
    for index in range(count):
        squares[index] = max(squares[index], rounding) * factor
    if block.plain:
        for index in range(count):
            rarities[index] = 0
    else:
        for index in range(count):
            rarities[index] = -log(rarities[index]) / 2
    for index in range(count):
        rarities[index] += rarity(setup, cluster, stage.points, near[index])
    return count


@kernel
def inlier_gains(stage: Stage, cluster: Cluster, count: int) -> None:
    """Fill the gains of the matches that `survey` listed."""
    gains, squares, rarities = stage.scratch.gains, stage.scratch.squares, stage.scratch.rarities
    peak, tail, constraints = cluster.peak, cluster.noise.tail, setup_of(stage, cluster).constraints
    for index in range(count):
        gains[index] = peak + rarities[index] - tail_loss(tail, constraints, squares[index])


@kernel
def miss_gains(stage: Stage, cluster: Cluster, count: int) -> None:
    """The same as near misses."""
    gains, squares, rarities = stage.scratch.miss_gains, stage.scratch.squares, stage.scratch.rarities
    constraints = setup_of(stage, cluster).constraints
    for index in range(count):
        gains[index] = rarities[index] + miss_density(cluster.skirt, constraints, squares[index])
    for index in range(count if cluster.skirt.cost else 0):
        gain = rarities[index] + cloud_density(cluster.skirt, constraints, stage.scratch.cloud_squares[index])
        gains[index] = max(gains[index], gain) if gains[index] > -math.inf else -math.inf


@kernel
def load_errors(stage: Stage, cluster: Cluster, members: Array, first: int, stride: int) -> int:
    """Leave the errors of every `stride`th member in the block, with their lengths in sigmas. Returns how many."""
    block = stage.fit.block
    count = load_members(block, stage.points, cluster.frames, members, first, stride)
    standardise(setup_of(stage, cluster), cluster.pose, cluster.noise, block)
    for i in range(block.count):
        error = column(block.error, 0, i)
        stretch = math.sqrt(min(block.square[i] / cluster.noise.variance, 1e30) / (dot(error, error) + 1e-300))
        set_column(block.error, 0, i, times(error, stretch))
    return count


@kernel
def surplus(stage: Stage, cluster: Cluster, matches: Array) -> float:
    """How much more these matches, at most a block of them, would gain under the cluster than they do now."""
    setup, block, gained = setup_of(stage, cluster), stage.fit.block, 0.0
    count = load_members(block, stage.points, cluster.frames, matches, 0, 1)
    standardise(setup, cluster.pose, cluster.noise, block)
    for i in range(count):
        gain = cluster.peak + rarity(setup, cluster, stage.points, matches[i])
        gain -= tail_loss(cluster.noise.tail, setup.constraints, block.square[i] / cluster.noise.variance)
        gain -= 0.0 if block.plain else log(block.volume[i]) / 2
        gained += (gain if gain > 0 else 0.0) - stage.gains[matches[i]]
    return gained


@kernel
def skirt_reach(setup: Setup, cluster: Cluster) -> float:
    """The square, in sigmas, beyond which no match prefers the cluster to the background."""
    least = -cluster.miss_prior - setup.constraints / setup.dst_dimension * cluster.rarest
    return max(farthest_miss(cluster.skirt, setup.constraints, least), FARTHEST_INLIER**2)


@kernel
def hold_priors(stage: Stage, promised: float) -> None:
    """Fix each label's prior log odds against an outlier's, as if there were `promised` more inliers."""
    tally = stage.tally
    rest = outliers(tally)
    unexplained = rest - tally.misses + 1.0
    for group in range(GROUPS):
        inliers = min(tally.inliers[group] + promised * tally.matches[group] / tally.active, tally.matches[group])
        odds = (inliers + 1) / (tally.matches[group] - inliers + 1)
        tally.inlier_priors[group] = log(odds * (rest + 1) / unexplained)
    for label in range(1, tally.slots):
        cluster: Cluster = stage.clusters[label]
        cluster.miss_prior = log((cluster.misses + 1) / unexplained)


@kernel
def energy_terms(stage: Stage) -> Vec:
    """E by term (likelihood, pair, clusters), counted from the state in which every match is an outlier."""
    tally, gained, rest = stage.tally, 0.0, outliers(stage.tally)
    for match in range(len(stage.gains)):
        gained += stage.gains[match]
    prior = math.lgamma(rest + 1.0) - math.lgamma(rest - tally.misses + 1.0)
    for group in range(GROUPS):
        prior += log_choose(float(tally.matches[group]), float(tally.inliers[group]))
    for label in range(1, tally.slots):
        cluster: Cluster = stage.clusters[label]
        prior += (
            cluster.cost / (1 + tally.splitting) + cluster.skirt.cost - math.lgamma(cluster.misses + 1.0)
            if cluster.count
            else 0.0
        )
        prior -= credit(stage, float(cluster.count))
    return -gained, border_cost(stage.setups[0]) * tally.borders + label_cost(stage), prior


@kernel
def save(stage: Stage, terms: Vec) -> None:
    """Make the present state, with these terms of E, the one to return to. The history keeps the way down to it."""
    tally, history = stage.tally, stage.state.history
    tally.energy, tally.pair_energy = total(terms), terms[1]
    while tally.moves and total(row_of(history, tally.moves - 1)) <= tally.energy:
        tally.moves -= 1
    tally.moves = min(tally.moves + 1, len(history))
    history[tally.moves - 1, 0], history[tally.moves - 1, 1], history[tally.moves - 1, 2] = terms
    copy_state(stage.state, 0, 1)


@kernel
def keep_if_lower(stage: Stage, terms: Vec) -> float:
    """Save the present state if its E is the lowest yet; otherwise return to the saved one. Returns any fall in E."""
    fall = stage.tally.energy - total(terms)
    if fall > -1e-12 * stage.tally.energy + 1e-9:  # more than rounding
        save(stage, terms)
        return fall
    undo(stage)
    return 0.0
