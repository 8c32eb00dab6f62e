"""The order of the cluster moves on one field: births, then splits, and only then smooth misfit and mergers.

Misfit comes last because it would hide a crease from the splits.
"""

import math
from typing import NamedTuple

from ..field.graph import Nearby
from ..field.sites import Sites
from ..kernels.constants import COARSER, COHERENT_EDGES, ROUNDS, SAMPLE, SETTLED
from ..kernels.jit import entry, kernel
from ..kernels.records import BLOCK, Array, Cluster
from .births import seed_clusters
from .chance import log_odds
from .coherence import label_cost, leaves_depth_free
from .cuts import try_cut
from .draws import draw_from_inside, draw_from_outliers, draw_majority, draw_with_outliers, try_restart
from .mergers import try_deletion, try_merger
from .modes import try_modes
from .outreach import try_outreach
from .pieces import annex_pieces, regroup_pieces
from .refinement import (
    shows_pattern,
    try_core,
    try_direction,
    try_narrower,
    try_near_misses,
    try_new_borders,
    try_see_through,
    try_smooth,
    try_src_share,
    try_surfaces,
    try_twin,
    try_without_worst,
)
from .refit import refit
from .relabelling import claim, converge_all, settle
from .score import energy_terms, save
from .state import (
    COHERENT,
    GROUPS,
    ISOLATED,
    OUTLIER,
    UNVISITED,
    Labelling,
    Scratch,
    Stage,
    count_in,
    empty,
    fewest_wanted,
    hand_over,
    list_members,
    new_borders,
    present,
    setup_of,
)


class Task(NamedTuple):
    active: int  # matches to label
    variance: float  # of the field that the seeds come from
    seeding: bool
    draws: int  # the most to spend on one pose among the outliers
    lazy: bool  # poses much weaker than the best are of no interest


@kernel
def _take_field(stage: Stage, state: Labelling, sites: Sites, grown: bool) -> None:
    """Count everything afresh on this field's graph, and bring in any matches that have become active."""
    tally, labels = stage.tally, stage.labels
    tally.slots, tally.borders, tally.misses, tally.moves = max(tally.slots, 1), 0, 0, 0
    for group in range(GROUPS):
        tally.matches[group] = tally.inliers[group] = 0
    for label in range(1, tally.slots):
        empty(stage.clusters[label])
    for match in range(len(labels)):
        group = int(UNVISITED)
        if match < len(sites.visit):
            joined = 0
            for edge in range(sites.starts[match], sites.starts[match + 1]):
                joined += sites.bonds[edge] > 0
            group = COHERENT if joined >= COHERENT_EDGES else ISOLATED
            if labels[match] > 0 and tally.slots > 2:
                tally.borders -= new_borders(stage, match, OUTLIER)
        stage.groups[match] = group
        tally.matches[group] += 1
        count_in(tally, stage.clusters, group, labels[match], 1)
    tally.borders //= 2
    label_cost(stage)
    for label in range(1, tally.slots):
        stage.clusters[label].compared_at *= not tally.borders  # which may now decide a merger
        if stage.clusters[label].count and (grown or tally.borders):
            claim(stage, label, stage.clusters[label].count * grown * 1.0)
    save(stage, state, settle(stage, 1, math.inf, 0.0))
    converge_all(stage, state)


@kernel
def _untested(cluster: Cluster) -> bool:
    """Whether it has changed much since it withstood every move, or was small then and is now known far better."""
    if not cluster.count or not cluster.tested_at:
        return cluster.count > 0
    return cluster.count < 0.9 * cluster.tested_at or (
        cluster.count > 1.5 * cluster.tested_at and COARSER * cluster.tested_at < SAMPLE
    )


@kernel
def _improve(stage: Stage, state: Labelling, label: int) -> bool:
    """Try the moves that make one cluster better, then those that make two of it. True if it is worth another go."""
    cluster: Cluster = stage.clusters[label]
    setup, before = setup_of(stage, cluster), stage.tally.energy
    if setup.twin:
        try_twin(stage, state, label)
    if cluster.count and setup.learns_src_share and not setup.known_variance:
        try_src_share(stage, state, label)
    free = leaves_depth_free(stage)
    if cluster.count and free:
        draw_with_outliers(stage, state, label)
    if cluster.count and free:
        try_surfaces(stage, state, label)
    for turn in range(ROUNDS * free):
        try_restart(stage, state, label, turn)
    few = cluster.count < 4 * setup.freedom
    if cluster.count and few and try_without_worst(stage, state, label):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and not free and try_cut(stage, state, label):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and (try_modes(stage, state, label) or try_core(stage, state, label)):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and (few or not free) and draw_from_inside(stage, state, label):
        return True
    if 0 < cluster.count <= BLOCK // 2 and not free:  # among more matches, heavy tails leave one minimum
        try_restart(stage, state, label, 0)
    return stage.tally.energy < before - cluster.cost


@kernel
def _mark_tested(stage: Stage, state: Labelling, label: int) -> None:
    stage.clusters[label].tested_at = state.clusters[1, label].tested_at = stage.clusters[label].count


@kernel
def _shape(stage: Stage, state: Labelling, lazy: bool) -> bool:
    """Improve each cluster that has not been tested as it stands. Returns whether any changed."""
    changed = False
    for _ in range(ROUNDS):
        calm, label = True, 1
        while label < stage.tally.slots:
            if _untested(stage.clusters[label]) and stage.clusters[label].count >= fewest_wanted(stage, lazy):
                for _ in range(ROUNDS):
                    if not (stage.clusters[label].count and _improve(stage, state, label)):
                        _mark_tested(stage, state, label)
                        break
                    calm, changed = False, True
            label += 1
        if calm:
            break
    return changed


@kernel
def _simplify(stage: Stage, state: Labelling) -> bool:
    """Let clusters bend, merge or be shared out. Returns whether there are fewer."""
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count and not stage.clusters[label].noise.smooth and shows_pattern(stage, label):
            try_smooth(stage, state, label)
        if stage.clusters[label].count and stage.clusters[label].count != stage.clusters[label].compared_at:
            try_direction(stage, state, label)
    fewer = False
    for _ in range(ROUNDS if stage.tally.slots > 2 else 0):
        calm = True
        for label in range(stage.tally.slots - 1, 0, -1):
            if stage.clusters[label].count and (try_deletion(stage, state, label) or try_merger(stage, state, label)):
                calm, fewer = False, True
        if calm:
            break
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        if cluster.count != cluster.compared_at and COARSER * cluster.misses > cluster.count > 0:
            try_near_misses(stage, state, label)
        stage.clusters[label].compared_at = state.clusters[1, label].compared_at = stage.clusters[label].count
    return fewer


@kernel
def _favour_splits(stage: Stage, state: Labelling, splitting: bool) -> None:
    """One cut through three planes may gain too little until the next. Mergers undo those that E does not bear out."""
    if splitting != stage.tally.splitting:
        stage.tally.splitting = splitting
        save(stage, state, energy_terms(stage))


@kernel
def _complete(stage: Stage, state: Labelling, label: int, task: Task) -> None:
    """Look for a cluster's matches among the outliers that are left, and then for its class."""
    cluster: Cluster = stage.clusters[label]
    if leaves_depth_free(stage):
        if task.seeding and task.active <= 2 * SAMPLE and not stage.setups[0].twin:  # known cameras leave only a twin
            annex_pieces(stage, state, label)
        if cluster.count:
            try_see_through(stage, state, label)
    elif task.active >= min(stage.points.shape[1], SAMPLE):
        for _ in range(ROUNDS):
            if not (cluster.count and try_outreach(stage, state, label)):
                break
    if cluster.count and len(stage.setups) > 1:
        try_narrower(stage, state, label)
    cluster.changed |= stage.tally.slots > 2


@kernel
def _bound_influence(stage: Stage) -> None:
    """Refit so that no few matches hold a pose, and relabel, which lets go of the wrong ones among them. E may rise."""
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        cluster.bounded = True
        for _ in range(2 * ROUNDS):
            if cluster.count <= stage.setups[0].minimal:
                break
            moved = refit(stage, cluster, stage.scratch.members[: list_members(stage, label)], 1, 0.0)
            claim(stage, label, 0.0)
            if moved < SETTLED:
                break
        cluster.bounded = cluster.changed = False


@kernel
def _drop_chance(stage: Stage, state: Labelling) -> None:
    """Give each cluster its odds against chance, given the others, and drop those that have none."""
    dropping = True
    while dropping:
        dropping = False
        for label in range(1, stage.tally.slots):
            if stage.clusters[label].count:
                stage.clusters[label].log_odds = log_odds(stage, label)
                if not stage.clusters[label].log_odds > 0:
                    hand_over(stage, label, OUTLIER)
                    dropping = True
    save(stage, state, energy_terms(stage))


@entry
def move_clusters(
    setups: Array, fits: Array, points: Array, graph: Sites, nearby: Nearby, seeds: Sites, rows: Array,
    state: Labelling, scratch: Scratch, task: Task,
) -> int:  # fmt: skip
    """Lower E on the field `graph`, starting from the present labels. Returns the number of slots in use.

    New clusters start from the field `seeds`, whose sites are the matches `rows`, or the first ones if that is empty.
    """
    grown, state.tallies[0].active = task.active > state.tallies[0].active, task.active
    stage = Stage(setups, fits[0], state.tallies[0], points, scratch, *present(graph, nearby, state))
    _take_field(stage, state, graph, grown)
    if stage.setups[0].majority:
        draw_majority(stage, state)
    for turn in range(ROUNDS if task.seeding else 0):  # each change leaves matches and seeds for another turn
        born = seed_clusters(stage, state, seeds, rows, task.variance, task.lazy)
        born += 0 if turn else draw_from_outliers(stage, state, task.lazy, task.draws)
        _favour_splits(stage, state, turn == 0 and not leaves_depth_free(stage))
        changed = _shape(stage, state, task.lazy)
        _favour_splits(stage, state, False)
        if changed or born or not turn:
            if stage.tally.borders:
                try_new_borders(stage, state)
            changed |= regroup_pieces(stage, state)
            changed |= _simplify(stage, state)
        if not changed:
            break
    if not task.seeding:
        _simplify(stage, state)
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count:
            _complete(stage, state, label, task)
    converge_all(stage, state)
    if leaves_depth_free(stage):
        _bound_influence(stage)
    _drop_chance(stage, state)
    return stage.tally.slots
