"""The two steps that every cluster move ends with: clusters claim matches, and are refitted to them."""

import math

from ..bayes.noise import GAUSSIAN, log_peak
from ..kernels.algebra import log
from ..kernels.constants import FARTHEST_INLIER, NEAREST_MISS, OPTION_COST, ROUNDS, TAILS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Cluster
from .chance import odds_against_background
from .coherence import hold_shares, label_probability, layer_cost, leaves_depth_free
from .refit import COLLAPSED, SETTLED, refit
from .score import (
    border_cost,
    hold_priors,
    inlier_gains,
    keep_if_lower,
    set_variance,
    skirt_reach,
    survey,
    tail_loss,
)
from .skirt import learn_band, miss_density
from .state import OUTLIER, Labelling, Stage, hand_over, list_members, new_borders, relabel, setup_of


@kernel
def _learn_tails(stage: Stage, label: int, count: int) -> None:
    """The skirt's band; then the tail that makes the cluster's matches, each as inlier or near miss, most probable."""
    cluster: Cluster = stage.clusters[label]
    setup, scratch, squares, own = setup_of(stage, cluster), stage.scratch, stage.scratch.gains, 0
    for index in range(count if cluster.misses else 0):
        squares[own] = max(scratch.squares[index], 1.0)
        own += stage.labels[scratch.near[index]] == -label
    before = cluster.skirt.inside
    learn_band(cluster.skirt, squares[:own])
    cluster.changed |= abs(cluster.skirt.inside - before) > SETTLED
    own = 0
    for index in range(count):
        squares[own] = scratch.squares[index]
        own += abs(stage.labels[scratch.near[index]]) == label
    constraints, best, chosen, examined = setup.constraints, -math.inf, cluster.noise.tail, min(own, 4 * BLOCK)
    offset = log((cluster.misses + 1) / (cluster.count + 1)) + log_peak(chosen, constraints) - cluster.peak
    for tail in TAILS:
        peak, total = log_peak(tail, constraints), 0.0
        for index in range(examined):
            as_miss = offset + miss_density(cluster.skirt, constraints, squares[index])
            total += max(peak - tail_loss(tail, constraints, squares[index]), as_miss, -(FARTHEST_INLIER**2))
        total = total * own / max(examined, 1) - (OPTION_COST if tail > GAUSSIAN else 0.0)
        if total > best:
            best, chosen = total, tail
    if own and chosen != cluster.noise.tail:
        cluster.noise.tail, cluster.changed = chosen, True
        set_variance(setup, cluster, cluster.noise.variance, stage.points.shape[1])


@kernel
def claim(stage: Stage, label: int, promised: float) -> None:
    """Rescore the cluster's matches, and give each match near it the most probable label, given all the others.

    A newborn cluster is credited with its `promised` inliers, and ignores borders, which it has yet to draw.
    """
    labels, gains, scratch, tally = stage.labels, stage.gains, stage.scratch, stage.tally
    cluster: Cluster = stage.clusters[label]
    setup, coherence = setup_of(stage, cluster), tally.coherence
    hold_priors(stage, promised)
    count = survey(stage, cluster, len(labels), 0.0, skirt_reach(setup, cluster))
    _learn_tails(stage, label, count)
    inlier_gains(stage, cluster, count)
    for match in range(len(labels)):
        gains[match] = -math.inf if abs(labels[match]) == label else gains[match]
    crowded, layered = hold_shares(stage) > 1 and not promised, leaves_depth_free(stage) and not promised
    dearest = -log((1 - coherence) * max(cluster.count, 1) / tally.active)
    unseen, moved = cluster.count + cluster.misses, 0
    for index in range(count):
        match, gain, square = int(scratch.near[index]), scratch.gains[index], scratch.squares[index]
        old, prior = int(labels[match]), tally.inlier_priors[stage.groups[match]]
        best, choice, chosen_gain, odds = 0.0, int(OUTLIER), 0.0, gain + prior
        unseen -= abs(old) == label
        if old and abs(old) != label:
            best = gains[match] + (prior if old > 0 else stage.clusters[-old].miss_prior)
            choice, chosen_gain = old, gains[match]
        if square >= NEAREST_MISS**2:
            miss_gain = scratch.rarities[index] + miss_density(cluster.skirt, setup.constraints, square)
            if miss_gain + cluster.miss_prior > best:
                best, choice, chosen_gain = miss_gain + cluster.miss_prior, -label, miss_gain
        if layered and odds > 0:
            odds -= layer_cost(stage, match, label)
            best -= layer_cost(stage, match, choice) if choice > 0 else 0.0
        # An inlier stays one without more ado if it could afford the dearest label.
        if crowded and odds > 0 and not (old == label and odds > best + dearest):
            odds += log(label_probability(stage, match, label, coherence))
            best += log(label_probability(stage, match, choice, coherence)) if choice > 0 else 0.0
            odds -= border_cost(setup) * new_borders(stage, match, label)
        if odds > best:
            choice, chosen_gain = label, gain
        if choice != old:
            moved += max(choice, old) > 0
            if old > 0 and old != label:
                stage.clusters[old].changed = True
        relabel(stage, match, choice, chosen_gain)
    for match in range(len(labels) if unseen else 0):
        if gains[match] == -math.inf:
            moved += labels[match] > 0
            relabel(stage, match, OUTLIER, 0.0)
    cluster.changed |= moved > cluster.count // 100


@kernel
def settle(stage: Stage, rounds: int) -> None:
    """Refit and relabel the changed clusters, and drop those that collapse or that the background explains."""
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


@kernel
def converge_all(stage: Stage, state: Labelling) -> None:
    """Settle the saved state for as long as E falls, so that no later move takes the credit for that."""
    for _ in range(2 * ROUNDS):
        changed = False
        for label in range(1, stage.tally.slots):
            changed |= stage.clusters[label].changed and stage.clusters[label].count > 0
        if not changed:
            break
        settle(stage, 2)
        if keep_if_lower(stage, state) < SETTLED:
            break
    for label in range(1, stage.tally.slots):
        stage.clusters[label].changed = state.clusters[1, label].changed = False


@kernel
def judge(stage: Stage, state: Labelling, rounds: int) -> bool:
    """Settle after a move, and undo it unless E falls. True if E fell by more than convergence might explain."""
    settle(stage, rounds)
    fall = keep_if_lower(stage, state)
    if fall:
        converge_all(stage, state)
    return fall > OPTION_COST
