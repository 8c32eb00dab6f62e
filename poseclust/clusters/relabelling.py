"""The two steps that every cluster move ends with: clusters claim matches, and are refitted to them."""

import math

from ..bayes.noise import GAUSSIAN, log_peak
from ..kernels.algebra import ZERO, Vec, log, rough_log, total
from ..kernels.constants import DECISIVE_ODDS, FARTHEST_INLIER, MOST_BORDER_GAIN, OPTION_COST, ROUNDS, SETTLED, TAILS
from ..kernels.jit import inlined, kernel
from ..kernels.records import BLOCK, Cluster
from .chance import odds_against_background
from .coherence import DEAREST_LAYER, hold_shares, label_probability, layer_cost, leaves_depth_free
from .refit import COLLAPSED, refit
from .score import (
    border_cost,
    energy_terms,
    hold_priors,
    inlier_gains,
    keep_if_lower,
    load_errors,
    miss_gains,
    set_variance,
    skirt_reach,
    survey,
    tail_loss,
)
from .skirt import clear_cloud, learn_cloud
from .state import OUTLIER, Stage, hand_over, list_members, new_borders, relabel, setup_of, with_labels


@kernel
def _learn_skirt(stage: Stage, label: int) -> None:
    cluster: Cluster = stage.clusters[label]
    before, misses = cluster.skirt.peak, stage.scratch.near
    clear_cloud(cluster.skirt)
    if cluster.misses > 2 * OPTION_COST:  # fewer cannot pay for a cloud
        misses = misses[: with_labels(stage.labels, -label, -label, misses)]
        count = load_errors(stage, cluster, misses, 0, -(-len(misses) // BLOCK))
        learn_cloud(cluster.skirt, setup_of(stage, cluster).constraints, stage.fit.block, count, len(misses))
    cluster.changed |= abs(cluster.skirt.peak - before) > SETTLED


@kernel
def _learn_tail(stage: Stage, label: int, count: int) -> None:
    """The one that makes the cluster's matches, each as inlier or near miss, most probable."""
    cluster: Cluster = stage.clusters[label]
    setup, scratch, own = setup_of(stage, cluster), stage.scratch, 0
    constraints, best, chosen = setup.constraints, -math.inf, cluster.noise.tail
    offset = log((cluster.misses + 1) / (cluster.count + 1)) + log_peak(chosen, constraints) - cluster.peak
    squares, as_misses = scratch.gains, scratch.cloud_squares
    for index in range(count):
        squares[own] = scratch.squares[index]
        as_misses[own] = max(offset + scratch.miss_gains[index] - scratch.rarities[index], -(FARTHEST_INLIER**2))
        own += abs(stage.labels[scratch.near[index]]) == label
        if own == 2 * BLOCK:
            break
    for tail in TAILS:
        peak, evidence = log_peak(tail, constraints), 0.0
        for index in range(own):
            evidence += max(peak - tail_loss(tail, constraints, squares[index]), as_misses[index])
        evidence = evidence * max(cluster.count + cluster.misses, own) / max(own, 1) - (
            OPTION_COST if tail > GAUSSIAN else 0.0
        )
        if evidence > best:
            best, chosen = evidence, tail
    if own and chosen != cluster.noise.tail:
        cluster.noise.tail, cluster.changed = chosen, True
        set_variance(setup, cluster, cluster.noise.variance, stage.points.shape[1])


@inlined
def _context(stage: Stage, match: int, label: int, crowded: bool, layered: bool) -> float:
    """The nats that nearby labels ask of an inlier."""
    return (-rough_log(label_probability(stage, match, label)) if crowded else 0.0) + (
        layer_cost(stage, match, label) if layered else 0.0
    )


@kernel
def claim(stage: Stage, label: int, promised: float) -> None:
    """Rescore the cluster's matches, and give each match near it the most probable label, given all the others.

    A newborn cluster is credited with its `promised` inliers, and ignores borders, which it has yet to draw.
    """
    labels, gains, scratch, tally = stage.labels, stage.gains, stage.scratch, stage.tally
    cluster: Cluster = stage.clusters[label]
    setup = setup_of(stage, cluster)
    hold_priors(stage, promised)
    _learn_skirt(stage, label)
    count = survey(stage, cluster, len(labels), 0.0, skirt_reach(setup, cluster))
    miss_gains(stage, cluster, count)
    _learn_tail(stage, label, count)
    inlier_gains(stage, cluster, count)
    for each in range(len(labels)):
        gains[each] = -math.inf if abs(labels[each]) == label else gains[each]
    crowded, layered = hold_shares(stage) > 1 and not promised, leaves_depth_free(stage) and not promised
    dearest = -log((1 - tally.coherence) * max(cluster.count, 1) / tally.active) if crowded else 0.0
    dearest += DEAREST_LAYER if layered else 0.0
    unseen, moved, miss_prior = cluster.count + cluster.misses, 0, cluster.miss_prior
    for index in range(count):
        match, gain, miss_gain = scratch.near[index], scratch.gains[index], scratch.miss_gains[index]
        old, prior = int(labels[match]), tally.inlier_priors[stage.groups[match]]
        best, choice, chosen_gain, odds = 0.0, int(OUTLIER), 0.0, gain + prior
        if abs(old) == label:
            unseen -= 1
        elif old:
            best = gains[match] + (prior if old > 0 else stage.clusters[-old].miss_prior)
            choice, chosen_gain = old, gains[match]
        if miss_gain + miss_prior > best:
            best, choice, chosen_gain = miss_gain + miss_prior, -label, miss_gain
        # An inlier stays one without more ado if it could afford the dearest label.
        if odds > 0 and (layered or crowded) and not (old == label and odds > best + dearest):
            odds -= _context(stage, match, label, crowded, layered)
            if choice > 0 and odds > 0:
                best -= _context(stage, match, choice, crowded, layered)
            if crowded and old != label and odds > best - MOST_BORDER_GAIN:
                odds -= border_cost(setup) * new_borders(stage, match, label)
        if odds > best:
            choice, chosen_gain = label, gain
        if choice != old:
            moved += max(choice, old) > 0
            if old > 0 and old != label:
                stage.clusters[old].changed = True
            relabel(stage, int(match), choice, chosen_gain)
        gains[match] = chosen_gain
    for each in range(len(labels) if unseen else 0):
        if gains[each] == -math.inf:
            moved += labels[each] > 0
            relabel(stage, each, OUTLIER, 0.0)
    cluster.changed |= moved > cluster.count // 100


@kernel
def rescore(stage: Stage, label: int) -> None:
    """Bring the gains of a cluster's inliers up to date, with no change of label."""
    cluster: Cluster = stage.clusters[label]
    count = survey(stage, cluster, len(stage.labels), 0.0, FARTHEST_INLIER**2)
    inlier_gains(stage, cluster, count)
    for match in range(len(stage.labels)):
        stage.gains[match] = 0.0 if stage.labels[match] == label else stage.gains[match]
    for index in range(count):
        if stage.labels[stage.scratch.near[index]] == label:
            stage.gains[stage.scratch.near[index]] = stage.scratch.gains[index]


@kernel
def _step(stage: Stage) -> tuple[bool, bool]:
    """Refit and relabel the changed clusters once, and drop those that collapse.

    Returns whether any still moves, and whether any has gained or lost so many matches that it may yet collapse.
    """
    moving = jumped = False
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        if cluster.changed and cluster.count + cluster.misses:
            setup, members = setup_of(stage, cluster), stage.scratch.members[: list_members(stage, label)]
            enough = cluster.count * setup.constraints > setup.freedom
            moved = refit(stage, cluster, members, 1, 0.0) if enough else COLLAPSED
            cluster.changed, cluster.log_odds = moved > SETTLED * setup.freedom, math.nan
            if moved == COLLAPSED:
                hand_over(stage, label, OUTLIER)
            else:
                claim(stage, label, 0.0)
                jumped |= 4 * abs(cluster.count - len(members)) > len(members)
    for label in range(1, stage.tally.slots):
        moving |= stage.clusters[label].changed and stage.clusters[label].count > 0
    return moving, jumped


@kernel
def _drop_background(stage: Stage) -> bool:
    """Drop the clusters that have changed and that the background now explains. Returns whether there were any."""
    dropped = False
    for label in range(1, stage.tally.slots):
        cluster: Cluster = stage.clusters[label]
        if cluster.count + cluster.misses and (cluster.changed or math.isnan(cluster.log_odds)):
            members = stage.scratch.members[: list_members(stage, label)]
            for size in (BLOCK // 4, len(members)):  # a few are mostly enough to show that it stands
                cluster.log_odds = odds_against_background(stage, cluster, members[:size])[0]
                if cluster.log_odds > DECISIVE_ODDS or size >= len(members):
                    break
            if not (cluster.log_odds > 0 and cluster.count > setup_of(stage, cluster).minimal):
                hand_over(stage, label, OUTLIER)
                dropped = True
    return dropped


@kernel
def settle(stage: Stage, rounds: int, goal: float, hope: float) -> Vec:
    """Refit and relabel until E is below `goal`, or is unlikely to get there. Returns E by term.

    `hope` is the most that E may yet fall after the first round; later, it is twice the last round's fall.
    """
    terms, last = ZERO, math.inf
    for turn in range(rounds + ROUNDS):
        moving, jumped = _step(stage)
        terms = energy_terms(stage)
        excess = total(terms) - goal
        if not (
            moving
            and (jumped or (excess > 0 and turn + 1 < rounds))
            and excess < (2 * (last - excess) if turn else hope)
        ):
            break
        last = excess
    return energy_terms(stage) if total(terms) < goal and _drop_background(stage) else terms


@kernel
def converge_all(stage: Stage) -> None:
    """Settle the saved state for as long as E falls, so that no later move takes the credit for that."""
    for _ in range(2 * ROUNDS):
        changed = False
        for label in range(1, stage.tally.slots):
            changed |= stage.clusters[label].changed and stage.clusters[label].count > 0
        if not changed or keep_if_lower(stage, settle(stage, 2, stage.tally.energy, math.inf)) < SETTLED:
            break
    for label in range(1, stage.tally.slots):
        stage.clusters[label].changed = stage.state.clusters[1, label].changed = False


@kernel
def judge(stage: Stage, hope: float) -> bool:
    """Settle after a move, and undo it unless E falls. True if E fell by more than convergence might explain.

    For `hope`, see `settle`.
    """
    before = stage.tally.energy
    if keep_if_lower(stage, settle(stage, ROUNDS, before, hope)):
        converge_all(stage)
    return stage.tally.energy < before - OPTION_COST
