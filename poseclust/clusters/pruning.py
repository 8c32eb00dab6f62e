"""Moves on the clusters that exist: try the twin pose, reach farther, merge with the nearest, or be shared out."""

import math

from ..kernels.algebra import log
from ..kernels.jit import kernel
from ..kernels.records import BLOCK
from ..models.contract import call_residuals
from .growth import grow
from .labelling import OUTLIER, TRIAL_ROUNDS, Labelling, Stage, claim, hand_over, keep_if_lower, members_of, settle
from .likelihood import REFIT_INERTIA, refit, restart

_FLIP, _REGROW, _MERGE, _DELETE = range(4)
_PROBES = 8  # members by which the nearest cluster is found
_NEAR = 20.0  # noise scales within which a pose may take over another's members
_FEW_CLUSTERS = 10  # up to this many all bid for a deleted one's members; beyond it only the nearest does
_WEAK = 150  # members below which a lazy search's pose, drawn from few seeds, may have stopped short
_BOLDNESS = 100.0


@kernel
def _nearest_cluster(stage: Stage, label: int) -> int:
    """The other cluster that best fits a few of this one's members, or 0 if none comes close."""
    members, square, clusters = stage.scratch.members, stage.scratch.squares[:1], stage.clusters
    count = members_of(stage.labels, label, members)
    nearest, least, probes = OUTLIER, 2 * math.log(_NEAR), min(count, _PROBES)
    for other in range(1, stage.tally.slots):
        if other != label and clusters[other].count:
            variance, mean = max(clusters[other].variance, clusters[label].variance), 0.0
            for probe in range(probes):
                match = int(members[probe * count // probes])
                call_residuals(stage.setup.residuals, clusters[other], stage.points, match, False, square)
                mean += log(1 + min(square[0] / variance, 1e12)) / probes
            if mean < least:
                nearest, least = other, mean
    return nearest


@kernel
def _flip(stage: Stage, label: int) -> None:
    cluster, members = stage.clusters[label], stage.scratch.members
    own = members[: members_of(stage.labels, label, members)]
    restart(stage.setup, stage.fit, cluster, stage.points, own, stage.setup.twin)
    cluster.restless = True


@kernel
def _regrow(stage: Stage, label: int) -> None:
    """Grow again from the members, with more doubt about the pose far from them."""
    cluster = stage.clusters[label]
    count = cluster.count
    hand_over(stage, label, OUTLIER, math.inf)  # leaves them listed
    count = grow(stage, cluster, count, len(stage.labels), _BOLDNESS)[0]
    if count:
        cluster.restless = True
        claim(stage, label, log(float(count)), 0.0)


@kernel
def _merge(stage: Stage, label: int, heir: int) -> None:
    """Fit one pose to both clusters, loosely at first."""
    cluster, members = stage.clusters[heir], stage.scratch.members
    hand_over(stage, label, heir, math.inf)
    own = members[: members_of(stage.labels, heir, members)]
    cluster.variance *= 100
    cluster.region[2, 2] = 0
    for _ in range(3):
        refit(stage.setup, stage.fit, cluster, stage.points, own, 1 + len(own) // BLOCK, REFIT_INERTIA)
    cluster.restless, cluster.tested = True, False


@kernel
def _delete(stage: Stage, label: int, heir: int) -> None:
    hand_over(stage, label, OUTLIER, math.inf)
    for other in range(1, stage.tally.slots):
        stage.clusters[other].restless |= other == heir or stage.tally.slots <= _FEW_CLUSTERS


@kernel
def prune_clusters(stage: Stage, state: Labelling) -> None:
    """Try each move on each cluster that has changed since it was last tried."""
    setup, tally, clusters = stage.setup, stage.tally, stage.clusters
    weak = min(_WEAK, len(stage.labels) // 4) if setup.lazy and setup.src_dimension == 2 else 0
    for label in range(1, tally.slots):
        if clusters[label].tested or not clusters[label].count:
            continue
        heir = _nearest_cluster(stage, label) if tally.slots > 2 else OUTLIER
        for move in range(4):
            count = clusters[label].count
            if not count:
                break
            if move == _FLIP and setup.twin:
                _flip(stage, label)
            elif move == _REGROW and count < weak:
                _regrow(stage, label)
            elif move == _MERGE and heir and clusters[heir].count >= (count if clusters[heir].tested else 1):
                _merge(stage, label, heir)
            elif move == _DELETE and heir:
                _delete(stage, label, heir)
            else:
                continue
            settle(stage, TRIAL_ROUNDS)
            keep_if_lower(stage, state)
        clusters[label].tested = state.clusters[1, label].tested = True
