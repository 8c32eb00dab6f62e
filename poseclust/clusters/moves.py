"""The cluster moves on one field. Each is tried in full, and kept only if E falls."""

import math

from ..field.sites import Sites
from ..kernels.jit import entry
from ..kernels.records import Array
from .evidence import is_warped
from .labelling import (
    FINAL_ROUNDS,
    OUTLIER,
    TRIAL_ROUNDS,
    Labelling,
    Stage,
    keep_if_lower,
    members_of,
    new_cuts,
    settle,
)
from .likelihood import Scratch
from .pruning import prune_clusters
from .seeding import seed_clusters

_MOST_TURNS = 3  # a split leaves matches and seeds for another turn


@entry
def move_clusters(
    setups: Array,
    fits: Array,
    points: Array,
    sites: Sites,
    variance: float,
    state: Labelling,
    scratch: Scratch,
    splitting: bool,
) -> int:
    """Lower E on this field's graph, starting from the present labels. Returns the number of slots in use."""
    setup, tally, labels, clusters = setups[0], state.tally[0], state.labels[0], state.clusters[0]
    stage = Stage(
        setup, fits[0], tally, points, sites.starts, sites.adjacent, labels, state.gains[0], clusters, scratch
    )
    tally.cuts, tally.moves, tally.energy = 0, 0, math.inf
    if tally.slots == 0:
        tally.slots, clusters[OUTLIER].count = 1, len(labels)
    if tally.slots > 2:  # the graph is new, so the borders between clusters are too
        for site in sites.visit:
            if labels[site] != OUTLIER:
                cuts = -new_cuts(sites.starts, sites.adjacent, labels, int(site), OUTLIER)
                tally.cuts += cuts
                clusters[labels[site]].restless |= cuts > 0
        tally.cuts //= 2
        for label in range(1, tally.slots):
            clusters[label].tested = False
    keep_if_lower(stage, state)
    if tally.slots > 2:  # or else every move that fails would do this again
        settle(stage, TRIAL_ROUNDS)
        keep_if_lower(stage, state)
    for _ in range(_MOST_TURNS):
        seed_clusters(stage, state, sites, variance, False)
        splits = seed_clusters(stage, state, sites, variance, True) if splitting and tally.slots > 1 else 0
        prune_clusters(stage, state)
        if not splits:
            break
    settle(stage, FINAL_ROUNDS)
    keep_if_lower(stage, state)
    for label in range(1, tally.slots if setup.lazy else 0):
        own = scratch.members[: members_of(labels, label, scratch.members)]
        clusters[label].warped = len(own) > 0 and is_warped(setup, stage.fit, clusters[label], points, own)
    return tally.slots
