"""One motion for each rigid body.

A motion's region lets E tell nearby bodies apart, but it also pays to cut one large body into compact parts.
Parts that one epipolar geometry explains as well as two are no evidence of two motions, so they are joined.
"""

import math

from ..field.sites import Sites
from ..kernels.algebra import log
from ..kernels.jit import entry, kernel
from ..kernels.records import Array, Cluster
from ..models.contract import call_residuals
from .labelling import FINAL_ROUNDS, Labelling, Stage, hand_over, members_of, settle
from .likelihood import REFIT_INERTIA, TAIL, Scratch, refit, restart

_SAMPLE = 64  # members of each part that the test uses
_HEIRS = 8  # a part is tried against this many of the strongest
# Nats that joining may lose: for seven parameters fewer, and for each match, as lenses are never ideal.
_FREE_LOSS, _LOSS_EACH = 14.0, 0.15
_STRAY = 30.0  # residuals count as no more than this many squared scales, since some members are there by chance


@kernel
def _likelihood(stage: Stage, cluster: Cluster, members: Array) -> float:
    total, square = 0.0, stage.scratch.squares[:1]
    for match in members:
        call_residuals(stage.setup.residuals, cluster, stage.points, int(match), False, square)
        total += cluster.peak - (TAIL + 1) / 2 * log(1 + min(square[0] / cluster.variance, _STRAY) / TAIL)
    return total


@kernel
def _explains(stage: Stage, cluster: Cluster, members: Array, apart: float) -> bool:
    """Whether one motion fits the members nearly as well as their own do, with the log likelihood `apart`."""
    return apart - _likelihood(stage, cluster, members) < _FREE_LOSS + _LOSS_EACH * len(members)


@kernel
def moves_alike(stage: Stage, part: Cluster, whole: Cluster, members: Array) -> bool:
    """Whether the whole's motion already explains the part's members, so that a split would only be joined again."""
    some = members[:_SAMPLE]
    return _explains(stage, whole, some, _likelihood(stage, part, some))


@kernel
def _sample(stage: Stage, label: int, out: Array) -> int:
    members = stage.scratch.members
    total = members_of(stage.labels, label, members)
    count = min(total, _SAMPLE)
    for index in range(count):
        out[index] = members[index * total // count]
    return count


@kernel
def _one_body(stage: Stage, label: int, heir: int, union: Array) -> bool:
    """Whether one pose fits both clusters. If so it is left in the last slot."""
    setup, fit, clusters = stage.setup, stage.fit, stage.clusters
    first = _sample(stage, label, union)
    both = union[: first + _sample(stage, heir, union[first:])]
    apart = _likelihood(stage, clusters[label], both[:first]) + _likelihood(stage, clusters[heir], both[first:])
    for afresh in range(2):  # from the heir's pose, then from the matches alone
        clusters[-1] = clusters[heir]
        joined = clusters[-1]
        joined.variance *= 100
        joined.region[2, 2] = 0
        if afresh:
            restart(setup, fit, joined, stage.points, both, setup.start)
        for _ in range(12):
            if refit(setup, fit, joined, stage.points, both, 1, REFIT_INERTIA) < 0.1:
                break
        if _explains(stage, joined, both, apart):
            return True
    return False


@entry
def join_bodies(
    setups: Array, fits: Array, points: Array, sites: Sites, state: Labelling, scratch: Scratch, ranking: Array
) -> None:
    tally, labels, gains, clusters = state.tally[0], state.labels[0], state.gains[0], state.clusters[0]
    stage = Stage(setups[0], fits[0], tally, points, sites.starts, sites.adjacent, labels, gains, clusters, scratch)
    for rank in range(1, len(ranking)):
        label = ranking[rank]
        for heir in ranking[: min(rank, _HEIRS)]:
            if clusters[heir].count and _one_body(stage, label, heir, scratch.near):
                count = clusters[heir].count
                clusters[heir] = clusters[-1]
                clusters[heir].count, clusters[heir].restless, clusters[heir].region[2, 2] = count, True, 0.0
                hand_over(stage, label, heir, math.inf)
                own = scratch.members[: members_of(stage.labels, heir, scratch.members)]
                refit(stage.setup, stage.fit, clusters[heir], points, own, 1, REFIT_INERTIA)
                break
    settle(stage, FINAL_ROUNDS)
