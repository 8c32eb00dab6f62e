"""Cluster moves: birth, split, flip, merge and deletion. Each is tried in full, and kept only if E falls."""

import math

from ..bayes.frames import reframe
from ..bayes.wiener import load_block
from ..kernels.algebra import log
from ..kernels.jit import entry, kernel
from ..kernels.records import BLOCK, EPIPOLAR, SURPRISE, Array
from ..models.base import call_residuals, call_twin
from .evidence import is_warped
from .growth import begin, grow, patch_around
from .labelling import (
    OUTLIER,
    Labelling,
    Stage,
    claim,
    hand_over,
    keep_if_lower,
    members_of,
    new_cuts,
    settle,
)
from .likelihood import Scratch, enter, refit
from .sites import Sites

_SPLIT_SAMPLE = 2048


@kernel
def _rank_seeds(stage: Stage, sites: Sites, splitting: bool, promise: Array) -> None:
    """Rate each site as a seed: an outlier by its uncut edges, a member by how badly its cluster fits round it."""
    labels, share = stage.labels, stage.setup.constraints / stage.setup.dst_dimension
    for site in sites.visit:
        joined, misfit, label = 0, 0.0, labels[site]
        if (label != OUTLIER) == splitting:
            cluster = stage.clusters[label]
            best = cluster.peak + (cluster.region[3, 3] if stage.setup.place else 0.0)
            for edge in range(sites.starts[site], sites.starts[site + 1]):
                other = sites.adjacent[edge]
                joined += sites.uncut[edge] and (splitting or labels[other] == OUTLIER)
                if splitting and sites.uncut[edge]:
                    misfit += best + share * min(stage.points[SURPRISE, other], cluster.ceiling) - stage.gains[other]
        if joined <= stage.setup.sample:
            promise[site] = 0
        else:
            promise[site] = (
                misfit / (joined + 3) if splitting else sites.strengths[site] + stage.setup.tune[12] * joined
            )


@kernel
def _try_seed(stage: Stage, sites: Sites, seed: int, variance: float, promise: Array) -> int:
    """Grow a cluster from a seed and, if it looks worthwhile, let it claim its matches. Returns its label, or 0."""
    setup, tally, members = stage.setup, stage.tally, stage.scratch.members
    label = 1
    while label < tally.slots and stage.clusters[label].count:
        label += 1
    cluster = stage.clusters[label]
    splitting = stage.labels[seed] != OUTLIER
    count = patch_around(
        sites, seed, int(setup.tune[13] if setup.framing != EPIPOLAR else setup.tune[6 if splitting else 14]), members
    )
    for site in members[:count]:
        promise[site] = 0
    if label == len(stage.clusters) - 1:
        return OUTLIER
    tally.trials += 1
    begin(setup, stage.fit, cluster, stage.points, sites.poses[seed].pose, members[:count], variance)
    horizon = min(len(stage.labels), max(8 * len(promise), 256))
    if splitting:  # a sample of a large cluster shows its parts
        horizon = min(horizon, len(stage.labels) * _SPLIT_SAMPLE // stage.clusters[stage.labels[seed]].count)
    count, fall = grow(stage, cluster, count, horizon)
    for match in members[:count]:
        if match < len(promise) and not splitting:
            promise[match] = 0
    if not fall > -(setup.tune[15] if splitting else setup.tune[16]) * cluster.cost:
        return OUTLIER
    for other in range(1, tally.slots if setup.lazy and not splitting else 0):
        if stage.clusters[other].count and fall < setup.tune[25] * stage.clusters[other].log_odds:
            return OUTLIER
    tally.slots = max(tally.slots, label + 1)
    cluster.restless = True
    claim(stage, label, log(count * len(stage.labels) / horizon), 0.0)
    return label


@kernel
def _nearest_cluster(stage: Stage, label: int) -> int:
    """The other cluster that best fits a few of this one's members, or 0 if none comes close."""
    members, square = stage.scratch.members, stage.scratch.squares[:1]
    count = members_of(stage.labels, label, members)
    nearest, least, probes = OUTLIER, 2 * math.log(stage.setup.tune[17]), min(count, 8)
    for other in range(1, stage.tally.slots):
        if other == label or not stage.clusters[other].count:
            continue
        variance, mean = max(stage.clusters[other].variance, stage.clusters[label].variance), 0.0
        for probe in range(probes):
            call_residuals(
                stage.setup.residuals,
                stage.clusters[other],
                stage.points,
                int(members[probe * count // probes]),
                False,
                square,
            )
            mean += log(1 + min(square[0] / variance, 1e12)) / probes
        if mean < least:
            nearest, least = other, mean
    return nearest


@kernel
def _merge(stage: Stage, label: int, heir: int) -> None:
    """Fit one pose to both clusters, loosely at first."""
    cluster, members = stage.clusters[heir], stage.scratch.members
    hand_over(stage, label, heir, math.inf)
    own = members[: members_of(stage.labels, heir, members)]
    cluster.variance *= 100
    cluster.region[2, 2] = 0
    for _ in range(3):
        refit(stage.setup, stage.fit, cluster, stage.points, own, 1 + len(own) // 128, 1e-3)
    cluster.restless, cluster.tested = True, False


@kernel
def _flip(stage: Stage, label: int) -> None:
    """Swap the cluster's pose for its twin."""
    setup, fit, cluster, members = stage.setup, stage.fit, stage.clusters[label], stage.scratch.members
    own = members[: members_of(stage.labels, label, members)]
    enter(setup, fit, cluster, stage.points, own)
    fit.count = load_block(fit, stage.points, own, 0, 1 + len(own) // BLOCK)
    call_twin(setup.twin, fit)
    reframe(fit.pose, fit.frames, False, setup.framing == EPIPOLAR, cluster.pose)
    cluster.restless = True


@kernel
def _seed_clusters(
    stage: Stage, state: Labelling, sites: Sites, variance: float, splitting: bool, promise: Array
) -> int:
    """Try seeds, most promising first, until several in a row fail. Returns how many succeeded."""
    _rank_seeds(stage, sites, splitting, promise)
    born = failures = 0
    tune = stage.setup.tune
    while failures < (tune[18] + tune[19] * stage.tally.slots if splitting else tune[20] + stage.tally.slots):
        seed, best = -1, 0.0
        for site in range(len(promise)):
            if promise[site] > best and (stage.labels[site] != OUTLIER) == splitting:
                seed, best = site, promise[site]
        if seed < 0 or best < (tune[21] if splitting else tune[22]):
            break
        failures += 1
        if _try_seed(stage, sites, seed, variance, promise):
            settle(stage, int(tune[23]))
            if keep_if_lower(stage, state):
                born, failures = born + 1, 0
    return born


@kernel
def _prune_clusters(stage: Stage, state: Labelling) -> None:
    """Try to flip each changed cluster, to merge it with its nearest, and to share it out among the rest."""
    for label in range(1, stage.tally.slots):
        if label >= stage.tally.slots or stage.clusters[label].tested or not stage.clusters[label].count:
            continue
        heir = _nearest_cluster(stage, label) if stage.tally.slots > 2 else OUTLIER
        for move in range(0 if stage.setup.twin else 1, 3 if heir else 1):
            if label >= stage.tally.slots or not stage.clusters[label].count:
                break
            if move == 0:
                _flip(stage, label)
            elif move == 1:
                if (
                    stage.clusters[heir].count < stage.clusters[label].count
                    and stage.clusters[heir].tested
                    or not stage.clusters[heir].count
                ):
                    continue
                _merge(stage, label, heir)
            else:
                hand_over(stage, label, OUTLIER, math.inf)
                for other in range(1, stage.tally.slots):
                    stage.clusters[other].restless |= other == heir or stage.tally.slots < 10
            settle(stage, int(stage.setup.tune[23]))
            keep_if_lower(stage, state)
        stage.clusters[label].tested = state.clusters[1, label].tested = True


@entry
def move_clusters(
    setups: Array,
    fits: Array,
    points: Array,
    sites: Sites,
    variance: float,
    state: Labelling,
    scratch: Scratch,
    promise: Array,
    splitting: bool,
) -> int:
    """Lower E on this field's graph, starting from the present labels. Returns the number of slots in use."""
    stage = Stage(
        setups[0],
        fits[0],
        state.tally[0],
        points,
        sites.starts,
        sites.adjacent,
        state.labels[0],
        state.gains[0],
        state.clusters[0],
        scratch,
    )
    setup, tally = stage.setup, stage.tally
    tally.cuts, tally.moves, tally.energy = 0, 0, math.inf
    if tally.slots == 0:
        tally.slots, stage.clusters[OUTLIER].count = 1, points.shape[1]
    if tally.slots > 2:
        for site in range(len(promise)):
            tally.cuts -= new_cuts(sites.starts, sites.adjacent, stage.labels, site, OUTLIER)
        tally.cuts //= 2
        for label in range(1, tally.slots):
            stage.clusters[label].restless, stage.clusters[label].tested = True, False
    keep_if_lower(stage, state)
    for turn in range(int(setup.tune[24])):
        born = _seed_clusters(stage, state, sites, variance, False, promise)
        if tally.slots > 1 and (splitting or not setup.lazy):
            born = _seed_clusters(stage, state, sites, variance, True, promise)
        else:
            born = 0
        _prune_clusters(stage, state)
        if not born:
            break
    settle(stage, 30)
    keep_if_lower(stage, state)
    for label in range(1, tally.slots if setup.lazy else 0):
        cluster, own = stage.clusters[label], scratch.members[: members_of(stage.labels, label, scratch.members)]
        cluster.warped = len(own) > 0 and is_warped(setup, stage.fit, cluster, points, own)
    return tally.slots
