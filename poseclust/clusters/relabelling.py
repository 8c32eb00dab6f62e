"""The two steps that every cluster move ends with: clusters claim matches, and are refitted to them."""

import math

from ..bayes.noise import GAUSSIAN, log_peak
from ..kernels.algebra import log
from ..kernels.constants import OPTION_COST, TAILS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Cluster
from .chance import odds_against_background
from .refit import COLLAPSED, SETTLED, refit
from .score import (
    border_cost,
    held_odds,
    hold_priors,
    inlier_gains,
    set_variance,
    skirt_loss,
    skirt_reach,
    survey,
    tail_loss,
)
from .state import OUTLIER, Stage, hand_over, list_members, new_borders, relabel, setup_of


@kernel
def _choose_tail(stage: Stage, label: int, count: int) -> None:
    """The tail under which the cluster's inliers and near misses, each as the better of the two, are most probable."""
    cluster: Cluster = stage.clusters[label]
    setup, squares, own = setup_of(stage, cluster), stage.scratch.gains, 0
    for index in range(count):
        squares[own] = stage.scratch.squares[index]
        own += abs(stage.labels[stage.scratch.near[index]]) == label
    constraints, best, chosen = setup.constraints, -math.inf, cluster.noise.tail
    skirt = (
        cluster.skirt - cluster.peak + log_peak(chosen, constraints) + log((cluster.misses + 1) / (cluster.count + 1))
    )
    examined = min(own, 4 * BLOCK)
    for tail in TAILS:
        peak, total = log_peak(tail, constraints), 0.0
        for index in range(examined):
            total += max(
                peak - tail_loss(tail, constraints, squares[index]), skirt - skirt_loss(constraints, squares[index])
            )
        total = total * own / max(examined, 1) - (OPTION_COST if tail > GAUSSIAN else 0.0)
        if total > best:
            best, chosen = total, tail
    if own and chosen != cluster.noise.tail:
        cluster.noise.tail, cluster.changed = chosen, True
        set_variance(setup, cluster, cluster.noise.variance, stage.points.shape[1])


@kernel
def claim(stage: Stage, label: int, promised: float) -> None:
    """Rescore the cluster's matches, and give it every match whose change of label lowers E.

    A newborn cluster is credited with the inliers that it has `promised`, and ignores borders, which it has yet to draw.
    """
    labels, gains, scratch, tally = stage.labels, stage.gains, stage.scratch, stage.tally
    cluster: Cluster = stage.clusters[label]
    setup, starts = setup_of(stage, cluster), stage.starts
    hold_priors(stage, promised)
    count = survey(stage, cluster, len(labels), 0.0, skirt_reach(setup, cluster))
    _choose_tail(stage, label, count)
    inlier_gains(stage, cluster, count)
    for match in range(len(labels)):
        gains[match] = -math.inf if abs(labels[match]) == label else gains[match]
    smoothness = border_cost(setup) if tally.slots > 2 and not promised else 0.0
    unseen, moved = cluster.count + cluster.misses, 0
    for index in range(count):
        match, gain = int(scratch.near[index]), scratch.gains[index]
        old = labels[match]
        own = abs(old) == label
        unseen -= own
        best, choice, chosen_gain = (
            (0.0, int(OUTLIER), 0.0) if own else (held_odds(stage, match), int(old), gains[match])
        )
        miss_gain = cluster.skirt + scratch.rarities[index] - skirt_loss(setup.constraints, scratch.squares[index])
        if miss_gain + cluster.miss_prior > best:
            best, choice, chosen_gain = miss_gain + cluster.miss_prior, -label, miss_gain
        odds = gain + tally.inlier_priors[stage.groups[match]]
        if smoothness and old != label and match < len(starts) - 2:
            if odds + smoothness * (starts[match + 1] - starts[match]) > best and odds > 0:
                odds -= smoothness * new_borders(starts, stage.adjacent, labels, match, label)
        if odds > best:
            choice, chosen_gain = label, gain
        if choice != old:
            moved += max(choice, old) > 0
            if old > 0 and not own:
                stage.clusters[old].changed = True
        relabel(stage, match, choice, chosen_gain)
    for match in range(len(labels) if unseen else 0):
        if gains[match] == -math.inf:
            moved += labels[match] > 0
            relabel(stage, match, OUTLIER, 0.0)
    cluster.changed |= moved > cluster.count // 100


@kernel
def settle(stage: Stage, rounds: int) -> None:
    """Refit and relabel the clusters that have changed, and drop those that collapse or that the background explains."""
    for _ in range(rounds):
        calm = True
        for label in range(1, stage.tally.slots):
            cluster: Cluster = stage.clusters[label]
            if not (cluster.changed and cluster.count + cluster.misses):
                continue
            setup, calm = setup_of(stage, cluster), False
            enough = cluster.count * setup.constraints > setup.freedom
            moved = (
                refit(stage, cluster, stage.scratch.members[: list_members(stage, label)], 1, 0.0)
                if enough
                else COLLAPSED
            )
            cluster.changed, cluster.log_odds = moved > SETTLED * setup.freedom, math.nan
            if moved == COLLAPSED:
                hand_over(stage, label, OUTLIER)
            else:
                claim(stage, label, 0.0)
        if calm:
            break
    for label in range(1, stage.tally.slots):
        cluster = stage.clusters[label]
        if cluster.count + cluster.misses and (cluster.changed or math.isnan(cluster.log_odds)):
            cluster.log_odds = odds_against_background(
                stage, cluster, stage.scratch.members[: list_members(stage, label)]
            )[0]
            if not (cluster.log_odds > 0 and cluster.count > setup_of(stage, cluster).minimal):
                hand_over(stage, label, OUTLIER)
