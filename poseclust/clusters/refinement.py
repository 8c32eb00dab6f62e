"""Moves that make one cluster better. Each is tried in full, and undone unless E falls."""

import math

from ..bayes.noise import ALL_IN_SRC, GAUSSIAN
from ..bayes.smooth import learn_smooth
from ..kernels.algebra import log, total
from ..kernels.constants import FARTHEST_INLIER, OPTION_COST, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import Array, Cluster
from .mergers import remoteness_of
from .refit import converge, enter, refit_loosely, refit_plainly, restart, start_afresh, stride_for
from .relabelling import claim, judge
from .score import energy_terms, save
from .state import (
    COHERENT,
    ISOLATED,
    OUTLIER,
    Stage,
    list_members,
    outliers,
    relabel,
    setup_of,
    undo,
    variance_of,
)


@kernel
def shows_pattern(stage: Stage, label: int) -> bool:
    """Whether any smooth term would pay for itself."""
    stage.clusters[-1] = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    noise, members = trial.noise, stage.scratch.members[: list_members(stage, label)]
    enter(stage, trial, members)
    learn_smooth(setup_of(stage, trial), stage.fit, noise, stage.points, members, True)
    return noise.smooth_cost > 0


@kernel
def try_twin(stage: Stage, label: int) -> bool:
    cluster: Cluster = stage.clusters[label]
    members = stage.scratch.members[: list_members(stage, label)]
    restart(stage, cluster, members, setup_of(stage, cluster).twin)
    if remoteness_of(stage, members, cluster, 0.0) > math.log(2 * FARTHEST_INLIER):  # the matches are far from flat
        undo(stage)
        return False
    refit_loosely(stage, cluster, members)
    return judge(stage, cluster.cost)


@kernel
def try_without_worst(stage: Stage, label: int) -> bool:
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
    return judge(stage, cluster.cost)


@kernel
def try_surfaces(stage: Stage, label: int) -> bool:
    """Refit without the isolated inliers. A few wrong ones, far off the surfaces, can hold a pose on their lines."""
    cluster: Cluster = stage.clusters[label]
    if not (cluster.counts[ISOLATED] and cluster.counts[COHERENT] > 2 * setup_of(stage, cluster).minimal):
        return False
    for match in range(len(stage.labels)):
        if stage.labels[match] == label and stage.groups[match] != COHERENT:
            relabel(stage, match, OUTLIER, 0.0)
    cluster.changed, members = True, stage.scratch.members[: list_members(stage, label)]
    start_afresh(stage, cluster, members)
    converge(stage, cluster, members, stride_for(members), 2 * ROUNDS)
    return judge(stage, cluster.cost)


@kernel
def _spread(stage: Stage, cluster: Cluster, members: Array) -> float:
    """-log likelihood of the members, less constants, after a plain refit."""
    if not refit_plainly(stage, cluster, members):
        return math.inf
    return (
        len(members) / 2 * (setup_of(stage, cluster).constraints * log(variance_of(cluster)) + cluster.noise.log_volume)
    )


@kernel
def try_src_share(stage: Stage, label: int) -> bool:
    """Move half or all of the noise to src, if the inliers alone suggest it."""
    cluster: Cluster = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    members, least, chosen = stage.scratch.members[: list_members(stage, label)], math.inf, 0.0
    stage.clusters[-1] = cluster
    for share in (0.0, 0.5, ALL_IN_SRC):
        trial.noise.src_share = share
        spread = _spread(stage, trial, members) + (OPTION_COST / 2 if share != cluster.noise.src_share else 0.0)
        if spread < least:
            least, chosen = spread, share
    if chosen == cluster.noise.src_share:
        return False
    cluster.noise.src_share = chosen
    refit_loosely(stage, cluster, members)
    return judge(stage, cluster.cost)


@kernel
def try_direction(stage: Stage, label: int) -> bool:
    """Give up a share of noise in src for a direction of the noise in dst, which it may only mimic."""
    cluster: Cluster = stage.clusters[label]
    if cluster.noise.src_share == setup_of(stage, cluster).src_share or setup_of(stage, cluster).known_variance:
        return False
    members, cluster.noise.src_share = stage.scratch.members[: list_members(stage, label)], 0.0
    refit_loosely(stage, cluster, members)
    cluster.noise.smooth = True
    converge(stage, cluster, members, 1, ROUNDS)
    return judge(stage, cluster.cost)


@kernel
def try_near_misses(stage: Stage, label: int) -> bool:
    """Take in the near misses, which may be true matches from where the noise is larger."""
    cluster: Cluster = stage.clusters[label]
    for match in range(len(stage.labels)):
        if stage.labels[match] == -label:
            relabel(stage, match, label, 0.0)
    members = stage.scratch.members[: list_members(stage, label)]
    refit_loosely(stage, cluster, members)
    cluster.noise.smooth = True
    converge(stage, cluster, members, 1, 2 * ROUNDS)
    return judge(stage, cluster.cost)


@kernel
def try_smooth(stage: Stage, label: int) -> bool:
    """Let the cluster learn smooth misfit and uneven noise."""
    stage.clusters[label].noise.smooth = stage.clusters[label].changed = True
    return judge(stage, math.inf)


@kernel
def try_new_borders(stage: Stage) -> None:
    """Label every match by its residuals alone, and let the borders form again. Match by match, they hardly move."""
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count:
            stage.clusters[label].changed = True
            claim(stage, label, 1.0)
    judge(stage, math.inf)


@kernel
def try_see_through(stage: Stage, label: int) -> None:
    """Let a body have layers, if its pose as it stands then gains half a nat an inlier.

    A pose that may turn first finds false layers wherever a pattern repeats along a row.
    """
    cluster: Cluster = stage.clusters[label]
    if cluster.see_through:
        return
    goal = stage.tally.energy - (len(stage.labels) - outliers(stage.tally)) / 2
    cluster.see_through = cluster.changed = True
    claim(stage, label, float(cluster.count))  # as if newborn: as many again may have been shut out
    terms = energy_terms(stage)
    if total(terms) < goal:
        save(stage, terms)
    else:
        undo(stage)


@kernel
def try_narrower(stage: Stage, label: int) -> None:
    """Give the cluster whichever of the classes on offer makes E least."""
    cluster: Cluster = stage.clusters[label]
    for class_index in range(cluster.class_index + 1, len(stage.setups)):
        members = stage.scratch.members[: list_members(stage, label)]
        cluster.class_index, cluster.noise.src_share = class_index, stage.setups[class_index].src_share
        start_afresh(stage, cluster, members)
        refit_loosely(stage, cluster, members)
        cluster.noise.smooth = True
        converge(stage, cluster, members, 1, ROUNDS)
        judge(stage, math.inf)
