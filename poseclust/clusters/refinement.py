"""Moves on the clusters that exist. Each is tried in full, and undone unless E falls."""

import math

from ..bayes.correlation import local_correlation
from ..bayes.noise import ALL_IN_SRC, GAUSSIAN, HEAVIEST, make_plain, standardise
from ..bayes.smooth import learn_smooth
from ..kernels.algebra import column, copy_rows, dot, log
from ..kernels.blocks import load_members
from ..kernels.constants import COARSER, FARTHEST_INLIER, LEFT_OVER, NEAREST_MISS, OPTION_COST, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, LANES, SRC, Array, Cluster
from .coherence import leaves_depth_free
from .refit import converge, enter, restart, start_afresh
from .relabelling import claim, converge_all, judge, settle
from .score import gap_allowance, inlier_gains, keep_if_lower, keep_if_within, survey
from .state import Labelling, Stage, copy_state, empty, free_slot, hand_over, list_members, relabel, setup_of


@kernel
def _refit_loosely(stage: Stage, cluster: Cluster, members: Array) -> None:
    """From a noise so wide that all these matches count."""
    make_plain(cluster.noise)
    cluster.noise.tail, cluster.noise.variance, cluster.changed = (
        HEAVIEST,
        cluster.noise.variance * FARTHEST_INLIER**2,
        True,
    )
    converge(stage, cluster, members, 1 + len(members) // (2 * BLOCK), 2 * ROUNDS)


@kernel
def pattern(stage: Stage, label: int) -> tuple[float, bool]:
    """The nats that smooth terms would take out of the cluster's residuals, and whether any would pay for itself.

    A cluster that straddles two poses shows such a pattern.
    """
    stage.clusters[-1] = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    noise, members = trial.noise, stage.scratch.members[: list_members(stage, label)]
    if not noise.smooth:
        enter(stage, trial, members)
        learn_smooth(setup_of(stage, trial), stage.fit, noise, stage.points, members, True)
    return (noise.misfit_signal + noise.level_signal) / 2, noise.smooth_cost > 0


@kernel
def _spread(stage: Stage, cluster: Cluster, count: int) -> float:
    """-log likelihood of `count` matches under the noise of the last refit, less constants."""
    constraints = setup_of(stage, cluster).constraints
    stride = 1 + count // (2 * BLOCK)
    level = stage.fit.log_volumes / ((count + stride - 1) // stride)
    return count * constraints / 2 * (log(cluster.noise.variance * cluster.frames[1, 3] ** 2) + level / constraints)


@kernel
def _plain_spread(stage: Stage, cluster: Cluster, members: Array) -> float:
    """The same after refitting with a heavy tail and no smooth terms, which makes rival fits comparable."""
    make_plain(cluster.noise)
    cluster.noise.tail, cluster.changed = HEAVIEST, True
    sound = converge(stage, cluster, members, 1 + len(members) // (2 * BLOCK), ROUNDS)
    return _spread(stage, cluster, len(members)) if sound else math.inf


@kernel
def try_halves(stage: Stage, state: Labelling, label: int) -> bool:
    """Cut the cluster in two across each of a few directions in src."""
    cluster: Cluster = stage.clusters[label]
    dimension = setup_of(stage, cluster).src_dimension
    stage.clusters[-1] = cluster
    whole = _plain_spread(stage, stage.clusters[-1], stage.scratch.members[: list_members(stage, label)])
    for direction in range(4):
        other, angle = free_slot(stage), direction * math.pi / 4
        axis = math.cos(angle), math.sin(angle), 0.0
        axis = (0.0, 0.0, 1.0) if dimension == 3 and direction == 3 else axis
        if not other or cluster.count < 4 * setup_of(stage, cluster).minimal:
            return False
        members, middle = stage.scratch.members[: list_members(stage, label)], 0.0
        for match in members:
            middle += dot(column(stage.points, SRC, int(match)), axis) / len(members)
        stage.clusters[other] = stage.clusters[label]
        empty(stage.clusters[other])
        stage.clusters[other].tested_at = stage.clusters[other].compared_at = 0
        stage.tally.slots = max(stage.tally.slots, other + 1)
        for match in members:
            if dot(column(stage.points, SRC, int(match)), axis) > middle:
                relabel(stage, int(match), other, stage.gains[match])
        apart = 0.0
        for half in (label, other):
            members = stage.scratch.members[: list_members(stage, half)]
            enough = len(members) > setup_of(stage, cluster).minimal
            apart += _plain_spread(stage, stage.clusters[half], members) if enough else math.inf
        if not whole - apart > cluster.cost / (4 if stage.tally.free_splits else 2):  # settling may make up the rest
            copy_state(state, 1, 0)
            continue
        for half in (label, other):
            rescore(stage, half)
        if judge(stage, state, ROUNDS):
            return True
    return False


@kernel
def rescore(stage: Stage, label: int) -> None:
    """Bring the gains of a cluster's inliers up to date, with no change of label."""
    cluster: Cluster = stage.clusters[label]
    count = survey(stage, cluster, len(stage.labels), 0.0, FARTHEST_INLIER**2)
    inlier_gains(stage, cluster, count)
    for match in range(len(stage.labels)):
        stage.gains[match] = 0.0 if stage.labels[match] == label else stage.gains[match]
    for index in range(count):
        if stage.labels[stage.scratch.near[index]] == label:
            stage.gains[stage.scratch.near[index]] = stage.scratch.gains[index]


@kernel
def try_twin(stage: Stage, state: Labelling, label: int) -> bool:
    cluster: Cluster = stage.clusters[label]
    members = stage.scratch.members[: list_members(stage, label)]
    restart(stage, cluster, members, setup_of(stage, cluster).twin)
    _refit_loosely(stage, cluster, members)
    return judge(stage, state, ROUNDS)


@kernel
def try_core(stage: Stage, state: Labelling, label: int) -> bool:
    """Refit to the few inliers that fit best. The rest may be near misses round a much tighter pose."""
    cluster: Cluster = stage.clusters[label]
    scratch, minimal = stage.scratch, setup_of(stage, cluster).minimal
    wanted, count = max(cluster.count // COARSER, 3 * minimal), 0
    # Noise of any tail puts about one match in twenty this near.
    innermost = survey(stage, cluster, len(stage.labels), 0.0, 2 * 0.05 ** (2 / setup_of(stage, cluster).constraints))
    if innermost < max(wanted, cluster.count // 10) or 2 * wanted > cluster.count:
        return False
    make_plain(cluster.noise)
    for _ in range(ROUNDS):
        near, cutoff, count = (
            survey(stage, cluster, len(stage.labels), 0.0, FARTHEST_INLIER**2),
            1 / FARTHEST_INLIER**2,
            0,
        )
        while count < wanted and cutoff < FARTHEST_INLIER**2:
            cutoff, count = 2 * cutoff, 0
            for index in range(near):
                scratch.members[count] = scratch.near[index]
                count += (scratch.squares[index] < cutoff) & (stage.labels[scratch.near[index]] == label)
        if count <= minimal or not converge(stage, cluster, scratch.members[:count], 1, 2):
            copy_state(state, 1, 0)
            return False
    claim(stage, label, float(count))
    cluster.changed = True
    return judge(stage, state, ROUNDS)


@kernel
def try_without_worst(stage: Stage, state: Labelling, label: int) -> bool:
    """Refit without the inlier that fits worst. Among few matches, a blunder hides in the noise that it inflates."""
    cluster: Cluster = stage.clusters[label]
    members = stage.scratch.members[: list_members(stage, label)]
    worst = 0
    for index in range(len(members)):
        worst = index if stage.gains[members[index]] < stage.gains[members[worst]] else worst
    if len(members) <= setup_of(stage, cluster).minimal + 2:
        return False
    relabel(stage, int(members[worst]), -label, 0.0)
    members[worst], cluster.changed, cluster.noise.tail = members[-1], True, GAUSSIAN
    converge(stage, cluster, members[:-1], 1, ROUNDS)
    return judge(stage, state, ROUNDS)


@kernel
def try_src_share(stage: Stage, state: Labelling, label: int) -> bool:
    """Move half or all of the noise to src, if the inliers alone suggest it."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    members, least, chosen = stage.scratch.members[: list_members(stage, label)], math.inf, 0.0
    stage.clusters[-1] = cluster
    for share in (0.0, 0.5, ALL_IN_SRC):
        trial.noise.src_share = share
        spread = _plain_spread(stage, trial, members) + (OPTION_COST / 2 if share != cluster.noise.src_share else 0.0)
        if spread < least:
            least, chosen = spread, share
    if chosen == cluster.noise.src_share:
        return False
    cluster.noise.src_share = chosen
    _refit_loosely(stage, cluster, members)
    return judge(stage, state, ROUNDS)


@kernel
def _has_src_share(stage: Stage, cluster: Cluster) -> bool:
    """Whether it has learnt one."""
    return cluster.noise.src_share != setup_of(stage, cluster).src_share and not setup_of(stage, cluster).known_variance


@kernel
def try_direction(stage: Stage, state: Labelling, label: int) -> bool:
    """Give up a share of noise in src for a direction of the noise in dst, which it may only mimic."""
    cluster: Cluster = stage.clusters[label]
    if not _has_src_share(stage, cluster):
        return False
    members, cluster.noise.src_share = stage.scratch.members[: list_members(stage, label)], 0.0
    _refit_loosely(stage, cluster, members)
    cluster.noise.smooth = True
    converge(stage, cluster, members, 1, ROUNDS)
    return judge(stage, state, ROUNDS)


@kernel
def try_near_misses(stage: Stage, state: Labelling, label: int) -> bool:
    """Take in the near misses, which may be true matches from where the noise is larger."""
    cluster: Cluster = stage.clusters[label]
    for match in range(len(stage.labels)):
        if stage.labels[match] == -label:
            relabel(stage, match, label, 0.0)
    members = stage.scratch.members[: list_members(stage, label)]
    _refit_loosely(stage, cluster, members)
    cluster.noise.smooth = True
    converge(stage, cluster, members, 1, 2 * ROUNDS)
    return judge(stage, state, ROUNDS)


@kernel
def try_smooth(stage: Stage, state: Labelling, label: int) -> bool:
    """Let the cluster learn smooth misfit and uneven noise."""
    stage.clusters[label].noise.smooth = stage.clusters[label].changed = True
    return judge(stage, state, ROUNDS)


@kernel
def try_narrower(stage: Stage, state: Labelling, label: int) -> None:
    """Give the cluster whichever of the classes on offer makes E least."""
    cluster: Cluster = stage.clusters[label]
    for class_index in range(cluster.class_index + 1, len(stage.setups)):
        members = stage.scratch.members[: list_members(stage, label)]
        cluster.class_index, cluster.noise.src_share = class_index, stage.setups[class_index].src_share
        start_afresh(stage, cluster, members)
        _refit_loosely(stage, cluster, members)
        cluster.noise.smooth = True
        settle(stage, 2 * ROUNDS)
        keep_if_lower(stage, state)


@kernel
def _remoteness(stage: Stage, members: Array, other: Cluster, variance: float) -> float:
    """The mean log distance of a few matches from another cluster's pose, in the larger of two noises."""
    block, unit, total = stage.fit.block, other.frames[1, 3] ** 2, 0.0
    count = load_members(block, stage.points, other.frames, members, 0, -(-len(members) // LANES))
    standardise(setup_of(stage, other), other.pose, other.noise, block)
    for i in range(count):
        total += log(1 + min(block.square[i] * unit / max(other.noise.variance * unit, variance), 1e12)) / 2
    return total / count


@kernel
def _unmatched(cluster: Cluster) -> bool:
    """Whether it has changed by a tenth since it was last compared with the others."""
    return 10 * abs(cluster.count - cluster.compared_at) > cluster.count


@kernel
def _try_merger(stage: Stage, state: Labelling, label: int, other: int) -> bool:
    """One pose for both, with smooth misfit if it needs that; or else the larger takes what it can of the smaller."""
    smaller, larger = (label, other) if stage.clusters[label].count < stage.clusters[other].count else (other, label)
    heir: Cluster = stage.clusters[larger]
    setup = setup_of(stage, heir)
    # Where depth is free, either may leave the pose open; elsewhere the share of noise in src may be an accident.
    for attempt in range(2 if leaves_depth_free(stage) or _has_src_share(stage, heir) else 1):
        borders = stage.tally.borders
        hand_over(stage, smaller, larger)
        gap = gap_allowance(stage, heir, borders, stage.tally.borders)
        members = stage.scratch.members[: list_members(stage, larger)]
        if attempt and not leaves_depth_free(stage):
            heir.noise.src_share = setup.src_share
        elif attempt:
            copy_rows(stage.clusters[smaller].pose, heir.pose)
            copy_rows(stage.clusters[smaller].frames, heir.frames)
            heir.noise = stage.clusters[smaller].noise
        _refit_loosely(stage, heir, members)
        heir.noise.smooth, heir.tested_at = True, len(members) if leaves_depth_free(stage) else 0
        converge(stage, heir, members, 1, 2 * ROUNDS)
        settle(stage, ROUNDS)
        if len(members) - heir.count > 2 + len(members) // 50:  # that is no pose for both
            copy_state(state, 1, 0)
        elif keep_if_within(stage, state, heir.noise.bent * LEFT_OVER * heir.noise.misfit_signal / 2 - gap):
            converge_all(stage, state)
            return True
        else:
            copy_state(state, 1, 0)
    return False


@kernel
def try_deletion(stage: Stage, state: Labelling, label: int) -> bool:
    """Share the cluster's matches out among the others that come near them.

    It is no pose of its own unless it beats theirs, as they stand, by more than a search among their residuals
    would by luck. Where those are correlated, luck goes further. A cloud round a far tighter pose must also beat
    the skirt, whose shape is only a guess, by a nat a match.
    """
    cluster: Cluster = stage.clusters[label]
    variance, wanted, core, correlation = cluster.noise.variance * cluster.frames[1, 3] ** 2, False, 0, 1.0
    for other in range(1, stage.tally.slots):
        heir: Cluster = stage.clusters[other]
        if other != label and heir.count and (_unmatched(cluster) or _unmatched(heir)):
            members = stage.scratch.members[: list_members(stage, label)]
            remoteness = _remoteness(stage, members, heir, variance)
            if remoteness < math.log(2 * FARTHEST_INLIER):
                looser = variance > NEAREST_MISS**2 * heir.noise.variance * heir.frames[1, 3] ** 2
                core = other if looser and remoteness < math.log(NEAREST_MISS) else core
                heir.changed = wanted = True
                if heir.count > cluster.count:
                    members = stage.scratch.members[: list_members(stage, other)]
                    enter(stage, heir, members)
                    effect = local_correlation(setup_of(stage, heir), stage.fit, heir.noise, stage.points, members)
                    correlation = max(correlation, effect)
    if not wanted:
        return False
    luck = correlation * (cluster.search + cluster.cost) - cluster.cost + (cluster.count if core else 0)
    hand_over(stage, label, -core)
    for other in range(1, stage.tally.slots):
        if stage.clusters[other].count and stage.clusters[other].changed:
            claim(stage, other, 0.0)
            claim(stage, other, 0.0)  # now with the band of its new near misses
    keep_if_within(stage, state, luck)
    judge(stage, state, ROUNDS)
    return not cluster.count


@kernel
def try_mergers(stage: Stage, state: Labelling, label: int) -> bool:
    """With the few clusters whose poses come nearest to its matches."""
    cluster: Cluster = stage.clusters[label]
    setup, tried = setup_of(stage, cluster), -math.inf
    variance = cluster.noise.variance * cluster.frames[1, 3] ** 2
    for _ in range(3):
        members, nearest = stage.scratch.members[: list_members(stage, label)], 0
        least = math.log(FARTHEST_INLIER**2) if setup.constraints == setup.dst_dimension else math.inf
        for other in range(1, stage.tally.slots):
            if other != label and stage.clusters[other].count >= cluster.count:
                remoteness = _remoteness(stage, members, stage.clusters[other], variance)
                if tried < remoteness < least:
                    nearest, least = other, remoteness
        if not nearest:
            return False
        if (_unmatched(cluster) or _unmatched(stage.clusters[nearest])) and _try_merger(stage, state, label, nearest):
            return True
        tried = least
    return False
