"""Moves that leave one cluster fewer: a merger with another, or sharing its matches out among the rest."""

import math

from ..bayes.correlation import local_correlation
from ..bayes.noise import make_plain, standardise
from ..kernels.algebra import log, total
from ..kernels.blocks import load_members
from ..kernels.constants import FARTHEST_INLIER, LEFT_OVER, NEAREST_MISS, ROUNDS, SLABS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, LANES, Array, Cluster
from .chance import copies_each
from .coherence import leaves_depth_free, opacity_cost, saved_by_groups
from .parallax import too_thin
from .refit import converge, enter, refit, refit_loosely, restart, start_afresh, take_fit
from .relabelling import claim, converge_all, judge, rescore, settle
from .score import energy_terms, save, surplus
from .state import (
    Stage,
    hand_over,
    list_members,
    setup_of,
    thinned,
    undo,
    variance_of,
)

_LARGER, _SMALLER, _AFRESH, _TWIN = range(4)  # the poses that a merger may start from
_HELD = 1e6  # as an inertia: the noise stays as it is


@kernel
def remoteness_of(stage: Stage, members: Array, other: Cluster, variance: float) -> float:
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
def _allowance(stage: Stage, merged: Cluster) -> float:
    """What two poses may gain over this one by taking up misfit that its smooth terms miss, or are too dear for."""
    signal = merged.noise.misfit_signal / 2
    left_over, paid = (LEFT_OVER * signal, signal - merged.noise.smooth_cost) if merged.noise.bent else (0.0, 0.0)
    luck = merged.search + 2 * log(float(SLABS))  # of the best cut
    return left_over + (0.0 if leaves_depth_free(stage) else max(luck - paid / 2, 0.0))


@kernel
def _fit_lost(stage: Stage, label: int) -> float:
    """How much less a cluster's inliers gain than in the saved state.

    Layers of one body lose nothing by sharing a pose. Those of a repeated pattern lose the relief that they show.
    """
    cluster: Cluster = stage.clusters[label]
    cluster.noise.tail, lost = stage.state.clusters[1, label].noise.tail, 0.0
    converge(stage, cluster, stage.scratch.members[: list_members(stage, label)], 1, ROUNDS)
    rescore(stage, label)
    for match in stage.scratch.members[: list_members(stage, label)]:
        lost += stage.state.gains[1, match] - stage.gains[match]
    return lost


@kernel
def _try_joining(stage: Stage, label: int, other: int, remote: bool) -> bool:
    """One pose for both, with smooth misfit if it needs that. It is first tried on a sample.

    If their poses are `remote`, each may be open where the other lies, as those of two clumps or strips are.
    """
    smaller, larger = (label, other) if stage.clusters[label].count < stage.clusters[other].count else (other, label)
    trial: Cluster = stage.clusters[-1]
    sample = stage.scratch.others
    size = thinned(stage.scratch.members[: list_members(stage, smaller)], BLOCK // 2, sample)
    members = stage.scratch.members[: list_members(stage, larger)]
    size += thinned(members, BLOCK - size, sample[size:])
    # Near copies multiply what luck gains for two poses, but not what the second costs.
    copies = 1.0 if leaves_depth_free(stage) else copies_each(stage, stage.clusters[larger], members)
    feigned = (copies - 1) * stage.clusters[larger].cost
    both = stage.clusters[smaller].count + stage.clusters[larger].count
    border = math.sqrt(stage.clusters[smaller].count)  # nats: less than a common border costs, but more than strays do
    if leaves_depth_free(stage):
        last = _TWIN if stage.setups[0].twin else _AFRESH
    else:
        last = _SMALLER if too_thin(stage, members) else _LARGER
    for start in range(last + 1):  # either or both may leave the pose open
        stage.clusters[-1] = stage.clusters[smaller if start == _SMALLER else larger]
        if remote or start == _AFRESH:
            start_afresh(stage, trial, sample[:size])
        elif start == _TWIN:
            restart(stage, trial, sample[:size], stage.setups[0].twin)
        refit_loosely(stage, trial, sample[:size])
        trial.noise.smooth = True
        converge(stage, trial, sample[:size], 1, 2)
        if surplus(stage, trial, sample[:size]) < -1.5 * trial.cost - min(stage.tally.pair_energy, size) - feigned:
            continue
        heir: Cluster = stage.clusters[larger]
        hand_over(stage, smaller, larger)
        members = stage.scratch.members[: list_members(stage, larger)]
        take_fit(heir, trial)
        heir.tested_at = both if leaves_depth_free(stage) else 0
        converge(stage, heir, members, 1, ROUNDS)
        if leaves_depth_free(stage) and 2 * opacity_cost(stage, larger) > heir.cost:
            heir.see_through = _fit_lost(stage, larger) < heir.cost
        goal = stage.tally.energy + feigned + _allowance(stage, heir)
        terms = settle(stage, ROUNDS, goal, heir.cost)
        # Two that paid for no common border are no parts of one surface, though smooth terms can bridge the gap.
        apart = terms[1] > stage.tally.pair_energy - border and not leaves_depth_free(stage)
        goal = stage.tally.energy + feigned if apart else goal
        whole = both - heir.count <= 2 + both // 50  # or else E itself must fall
        if total(terms) < (goal if whole else stage.tally.energy):
            save(stage, terms)
            converge_all(stage)
            return True
        undo(stage)
    return False


@kernel
def _only_noisier(stage: Stage, cluster: Cluster, members: Array, heir: Cluster) -> bool:
    """Whether the heir's pose would do for the cluster's members, were it given their wider noise.

    Where depth is free, two bodies may well share a pose.
    """
    if leaves_depth_free(stage) or variance_of(cluster) <= variance_of(heir):
        return False
    stage.clusters[-1] = heir
    trial: Cluster = stage.clusters[-1]
    make_plain(trial.noise)
    trial.noise.variance *= variance_of(cluster) / variance_of(heir)
    trial.noise.tail = cluster.noise.tail
    return 0 <= refit(stage, trial, members, 1, _HELD) < cluster.cost


@kernel
def try_deletion(stage: Stage, label: int) -> bool:
    """Share the cluster's matches out among the others that come near them.

    It is no pose of its own unless it beats theirs, as they stand, by more than a search among their residuals
    would by luck. Where those are correlated, luck goes further. A cloud round a far tighter pose must also beat
    the skirt, whose shape is only a guess, by a nat for each near miss that there would be.
    The field cuts the edges of a pose's worst matches, so how it left them says nothing for a pose close by.
    """
    cluster: Cluster = stage.clusters[label]
    variance, wanted, same, core, correlation = variance_of(cluster), False, False, 0, 1.0
    for other in range(1, stage.tally.slots):
        heir: Cluster = stage.clusters[other]
        if other != label and heir.count and (_unmatched(cluster) or _unmatched(heir)):
            members = stage.scratch.members[: list_members(stage, label)]
            remoteness = remoteness_of(stage, members, heir, variance)
            if remoteness < math.log(2 * FARTHEST_INLIER):
                if remoteness < math.log(NEAREST_MISS):
                    core = other if variance > NEAREST_MISS**2 * variance_of(heir) else core
                    same |= _only_noisier(stage, cluster, members, heir)
                heir.changed = wanted = True
                if heir.count > cluster.count:
                    members = stage.scratch.members[: list_members(stage, other)]
                    enter(stage, heir, members)
                    effect = local_correlation(setup_of(stage, heir), stage.fit, heir.noise, stage.points, members)
                    correlation = max(correlation, effect)
    if not wanted:
        return False
    luck = (
        correlation * (cluster.search + cluster.cost)
        - cluster.cost
        + saved_by_groups(stage, cluster)
        + (cluster.count + stage.clusters[core].misses if core else 0)
    )
    hand_over(stage, label, -core)
    for other in range(1, stage.tally.slots):
        if stage.clusters[other].count and stage.clusters[other].changed:
            claim(stage, other, 0.0)
    terms = energy_terms(stage)
    if same or total(terms) < stage.tally.energy + luck:
        save(stage, terms)
        converge_all(stage)
    elif core:
        judge(stage, math.inf)
    else:
        undo(stage)
    return not cluster.count


@kernel
def try_merger(stage: Stage, label: int) -> bool:
    """With the larger cluster whose pose comes nearest to its matches."""
    cluster: Cluster = stage.clusters[label]
    members, nearest = stage.scratch.members[: list_members(stage, label)], 0
    least = math.inf
    for other in range(1, stage.tally.slots):
        if other != label and stage.clusters[other].count >= cluster.count:
            remoteness = remoteness_of(stage, members, stage.clusters[other], variance_of(cluster))
            if remoteness < least:
                nearest, least = other, remoteness
    changed = nearest > 0 and (_unmatched(cluster) or _unmatched(stage.clusters[nearest]))
    remote = least > math.log(FARTHEST_INLIER**2) and not leaves_depth_free(stage)
    return changed and _try_joining(stage, label, nearest, remote)
