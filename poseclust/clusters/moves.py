"""The order of the cluster moves on one field: births, then splits, and only then smooth misfit and mergers.

Misfit comes last because it would hide a crease from the splits.
"""

import math
from typing import NamedTuple

from ..field.sites import Sites
from ..kernels.constants import COARSER, COHERENT_EDGES, OPTION_COST, ROUNDS, SAMPLE, SETTLED
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Cluster
from .births import seed_clusters
from .chance import log_odds
from .coherence import label_cost, leaves_depth_free
from .cores import draw_from_inside, try_core
from .cuts import try_cut
from .draws import draw_beside, draw_from_outliers, draw_majority, try_restart
from .mergers import try_deletion, try_merger
from .modes import try_modes
from .outreach import try_outreach
from .parallax import draw_with_outliers
from .pieces import annex_pieces, regroup_pieces
from .refinement import (
    shows_pattern,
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
    Stage,
    count_in,
    empty,
    fewest_wanted,
    hand_over,
    list_members,
    new_borders,
    setup_of,
    undo,
)


class Task(NamedTuple):
    active: int  # matches to label
    seeds: Sites  # the field that new clusters start from
    rows: Array  # the matches that are its sites; empty if those are the first ones
    variance: float  # of that field
    seeding: bool
    draws: int  # the most to spend on one pose among the outliers
    lazy: bool  # poses much weaker than the best are of no interest


@kernel
def _take_field(stage: Stage, grown: bool) -> None:
    """Count everything afresh on the field's graph, and bring in any matches that have become active."""
    tally, labels = stage.tally, stage.labels
    tally.slots, tally.borders, tally.misses, tally.moves = max(tally.slots, 1), 0, 0, 0
    for group in range(GROUPS):
        tally.matches[group] = tally.inliers[group] = 0
    for label in range(1, tally.slots):
        empty(stage.clusters[label])
    for match in range(len(labels)):
        group = int(UNVISITED)
        if match < len(stage.strengths):
            joined = 0
            for edge in range(stage.starts[match], stage.starts[match + 1]):
                joined += stage.bonds[edge] > 0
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
    save(stage, settle(stage, 1, math.inf, 0.0))
    converge_all(stage)


@kernel
def _untested(cluster: Cluster) -> bool:
    """Whether it has changed much since it withstood every move, or was small then and is now known far better."""
    if not cluster.count or not cluster.tested_at:
        return cluster.count > 0
    return cluster.count < 0.9 * cluster.tested_at or (
        cluster.count > 1.5 * cluster.tested_at and COARSER * cluster.tested_at < SAMPLE
    )


@kernel
def _improve(stage: Stage, label: int, lazy: bool) -> bool:
    """Try the moves that make one cluster better, then those that make two of it. True if it is worth another go."""
    cluster: Cluster = stage.clusters[label]
    setup, before = setup_of(stage, cluster), stage.tally.energy
    if setup.twin:
        try_twin(stage, label)
    if cluster.count and setup.learns_src_share and not setup.known_variance:
        try_src_share(stage, label)
    free = leaves_depth_free(stage)
    if cluster.count and free:
        draw_with_outliers(stage, label)
    if cluster.count and free:
        try_surfaces(stage, label)
    for turn in range(ROUNDS * free):
        try_restart(stage, label, turn)
    few = cluster.count < 4 * setup.freedom
    if cluster.count and few and try_without_worst(stage, label):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and not free and try_cut(stage, label):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and (try_modes(stage, label) or try_core(stage, label)):
        return True
    if 0 < cluster.count <= 2 * SAMPLE and draw_from_inside(stage, label):
        return True
    if cluster.count and not free and draw_beside(stage, label, lazy):
        return True
    if 0 < cluster.count <= BLOCK // 2 and not free:  # among more matches, heavy tails leave one minimum
        try_restart(stage, label, 0)
    return stage.tally.energy < before - cluster.cost


@kernel
def _mark_tested(stage: Stage, label: int) -> None:
    stage.clusters[label].tested_at = stage.state.clusters[1, label].tested_at = stage.clusters[label].count


@kernel
def _shape(stage: Stage, lazy: bool) -> bool:
    """Improve each cluster that has not been tested as it stands. Returns whether any changed."""
    changed = False
    for _ in range(ROUNDS):
        calm, label = True, 1
        while label < stage.tally.slots:
            if _untested(stage.clusters[label]) and stage.clusters[label].count >= fewest_wanted(stage, lazy):
                for _ in range(ROUNDS):
                    if not (stage.clusters[label].count and _improve(stage, label, lazy)):
                        _mark_tested(stage, label)
                        break
                    calm, changed = False, True
            label += 1
        if calm:
            break
    return changed


@kernel
def _simplify(stage: Stage) -> bool:
    """Let clusters bend, merge or be shared out. Returns whether there are fewer."""
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count and not stage.clusters[label].noise.smooth and shows_pattern(stage, label):
            try_smooth(stage, label)
        if stage.clusters[label].count and stage.clusters[label].count != stage.clusters[label].compared_at:
            try_direction(stage, label)
    fewer = False
    for _ in range(ROUNDS if stage.tally.slots > 2 else 0):
        calm = True
        for label in range(stage.tally.slots - 1, 0, -1):
            if stage.clusters[label].count and (try_deletion(stage, label) or try_merger(stage, label)):
                calm, fewer = False, True
        if calm:
            break
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        if cluster.count != cluster.compared_at and COARSER * cluster.misses > cluster.count > 0:
            try_near_misses(stage, label)
        stage.clusters[label].compared_at = stage.state.clusters[1, label].compared_at = stage.clusters[label].count
    return fewer


@kernel
def _favour_splits(stage: Stage, splitting: bool) -> None:
    """One cut through three planes may gain too little until the next. Mergers undo those that E does not bear out."""
    if splitting != stage.tally.splitting:
        stage.tally.splitting = splitting
        save(stage, energy_terms(stage))


@kernel
def _complete(stage: Stage, label: int, task: Task) -> None:
    """Look for a cluster's matches among the outliers that are left, and then for its class."""
    cluster: Cluster = stage.clusters[label]
    if leaves_depth_free(stage):
        if task.seeding and task.active <= 2 * SAMPLE and not stage.setups[0].twin:  # known cameras leave only a twin
            annex_pieces(stage, label)
        if cluster.count:
            try_see_through(stage, label)
    if task.active >= min(stage.points.shape[1], SAMPLE):
        if not stage.setups[0].shears:  # outreach is linear, and so cannot follow a free turn
            draw_with_outliers(stage, label)
        for _ in range(ROUNDS):
            if not (cluster.count and try_outreach(stage, label)):
                break
    if cluster.count and len(stage.setups) > 1:
        try_narrower(stage, label)
    cluster.changed |= stage.tally.slots > 2


@kernel
def _bound_influence(stage: Stage) -> None:
    """Refit so that no few matches hold a pose, and relabel, which lets go of the wrong ones among them. E may rise."""
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        cluster.bounded, held = True, cluster.count
        for _ in range(2 * ROUNDS):
            if cluster.count <= stage.setups[0].minimal:
                break
            moved = refit(stage, cluster, stage.scratch.members[: list_members(stage, label)], 1, 0.0)
            claim(stage, label, 0.0)
            if moved < SETTLED:
                break
        if held - cluster.count > max(held // 10, 4 * stage.setups[0].minimal):  # no levers: they fell behind a camera
            undo(stage)
        cluster.bounded = cluster.changed = False
        save(stage, energy_terms(stage))


@kernel
def _drop_chance(stage: Stage) -> bool:
    """Give each cluster its odds against chance, given the others, and drop any that have none. Returns whether so."""
    dropping, dropped = True, False
    while dropping:
        dropping = False
        for label in range(1, stage.tally.slots):
            if stage.clusters[label].count:
                stage.clusters[label].log_odds = log_odds(stage, label)
                if not stage.clusters[label].log_odds > 0:
                    hand_over(stage, label, OUTLIER)
                    dropping = dropped = True
    save(stage, energy_terms(stage))
    return dropped


@kernel
def _finish(stage: Stage, task: Task) -> bool:
    """Complete and settle the clusters, and hold each against chance. Returns whether that dropped any."""
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count:
            _complete(stage, label, task)
    converge_all(stage)
    if leaves_depth_free(stage):
        _bound_influence(stage)
    return _drop_chance(stage)


@kernel
def move_clusters(stage: Stage, task: Task) -> None:
    """Lower E, starting from the present labels."""
    grown, stage.tally.active = task.active > stage.tally.active, task.active
    _take_field(stage, grown)
    if stage.setups[0].majority:
        draw_majority(stage)
    for turn in range(ROUNDS if task.seeding else 0):  # each change leaves matches and seeds for another turn
        before = stage.tally.energy
        born = seed_clusters(stage, task.seeds, task.rows, task.variance, task.lazy)
        born += 0 if turn else draw_from_outliers(stage, task.lazy, task.draws)
        _favour_splits(stage, turn == 0 and not leaves_depth_free(stage))
        changed = _shape(stage, task.lazy)
        _favour_splits(stage, False)
        if changed or born or not turn:
            if stage.tally.borders:
                try_new_borders(stage)
            if regroup_pieces(stage):
                changed = True
                _shape(stage, task.lazy)
            changed |= _simplify(stage)
        if not changed or stage.tally.energy > before - OPTION_COST:  # mergers may only have undone the splits
            break
    if not task.seeding:
        _simplify(stage)
    if _finish(stage, task):  # a chance cluster may have stood between two parts of a pose, or held some of its matches
        for label in range(1, stage.tally.slots):
            stage.clusters[label].compared_at = stage.state.clusters[1, label].compared_at = 0
        _simplify(stage)
        _finish(stage, task)
