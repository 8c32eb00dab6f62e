"""The labels, their energy E, and the two steps that every cluster move is made of: claim and refit."""

import math
from typing import NamedTuple

from ..kernels.algebra import Vec, log
from ..kernels.jit import kernel
from ..kernels.records import Array, Fit, Record, Setup
from .evidence import log_odds
from .likelihood import REFIT_INERTIA, Scratch, refit, survey

OUTLIER = 0  # the label, and the slot in `clusters`, of matches that no pose explains
TRIAL_ROUNDS, FINAL_ROUNDS = 3, 30  # of refitting and relabelling
_SETTLED = 0.125  # nats for each parameter: a refit that moves less has converged
_MOST_CUT_COST = 1e3  # stands for an untruncated pair term


class Tally(Record):
    slots: int  # of `clusters` that have been used
    cuts: int  # edges between two different clusters
    saved_slots: int
    saved_cuts: int
    energy: float  # when last saved
    moves: int  # rows of `history`


class Labelling(NamedTuple):
    """Each array has a row for the present state, and one for the state to return to if a move fails."""

    tally: Array
    labels: Array  # (2, matches)
    gains: Array  # (2, matches): each match's gain under its label
    clusters: Array  # (2, slots)
    history: Array  # E by term after each accepted move


class Stage(NamedTuple):
    """Everything that a cluster move works on."""

    setup: Setup
    fit: Fit
    tally: Tally
    points: Array
    starts: Array
    adjacent: Array
    labels: Array
    gains: Array
    clusters: Array
    scratch: Scratch


@kernel
def cut_cost(setup: Setup) -> float:
    return min(setup.pair_weight * setup.truncation, _MOST_CUT_COST) if setup.pair_weight > 0 else 0.0


@kernel
def new_cuts(starts: Array, adjacent: Array, labels: Array, match: int, label: int) -> int:
    """How many more edges would join two different clusters if `match` took `label`."""
    if match >= len(starts) - 2:  # not a site yet
        return 0
    old, change = labels[match], 0
    for edge in range(starts[match], starts[match + 1]):
        other = labels[adjacent[edge]]
        change += (other != OUTLIER) * (
            int((label != OUTLIER) & (other != label)) - int((old != OUTLIER) & (other != old))
        )
    return change


@kernel
def energy_terms(stage: Stage) -> Vec:
    """E by term (likelihood, pair, clusters), counted from the state in which every match is an outlier."""
    gained, clusters = 0.0, math.lgamma(len(stage.labels) + 1.0)
    for match in range(len(stage.gains)):
        gained += stage.gains[match]
    for label in range(stage.tally.slots):
        cluster = stage.clusters[label]
        clusters += (cluster.cost if label != OUTLIER and cluster.count else 0.0) - math.lgamma(cluster.count + 1.0)
    return -gained, cut_cost(stage.setup) * stage.tally.cuts, clusters


@kernel
def members_of(labels: Array, label: int, out: Array) -> int:
    count = 0
    for match in range(len(labels)):
        out[count] = match
        count += labels[match] == label
    return count


@kernel
def hold_shares(stage: Stage) -> None:
    for label in range(stage.tally.slots):
        stage.clusters[label].share = log(stage.clusters[label].count + 1.0)


@kernel
def hand_over(stage: Stage, label: int, heir: int, least: float) -> None:
    """Give `heir` the members of `label` whose gain is below `least`."""
    labels, gains, moved = stage.labels, stage.gains, 0
    for match in stage.scratch.members[: members_of(labels, label, stage.scratch.members)]:
        if gains[match] < least:
            if stage.tally.slots > 2:
                stage.tally.cuts += new_cuts(stage.starts, stage.adjacent, labels, int(match), heir)
            labels[match], gains[match] = heir, 0.0
            moved += 1
    stage.clusters[label].count -= moved
    stage.clusters[heir].count += moved


@kernel
def claim(stage: Stage, label: int, share: float, smoothness: float) -> None:
    """Rescore the cluster's members, and give it every match whose change of label lowers E.

    `share` is the log of the size that it is credited with; `smoothness` is the cost of a cut edge.
    """
    labels, gains, clusters, scratch = stage.labels, stage.gains, stage.clusters, stage.scratch
    cluster, starts, crowded = clusters[label], stage.starts, stage.tally.slots > 2
    hold_shares(stage)
    least = clusters[OUTLIER].share - share
    count = survey(stage.setup, cluster, stage.points, len(labels), 0.0, least, scratch)
    for match in range(len(labels)):
        gains[match] = -math.inf if labels[match] == label else gains[match]
    before, taken = cluster.count, 0
    for index in range(count):
        match, gain = int(scratch.near[index]), scratch.gains[index]
        if labels[match] == label:
            gains[match] = gain
            continue
        rival = clusters[labels[match]]
        advantage = gain + share - gains[match] - rival.share
        degree = starts[match + 1] - starts[match] if match < len(starts) - 2 else 0
        if gain < least or advantage + smoothness * degree <= 0:
            continue
        cuts = new_cuts(starts, stage.adjacent, labels, match, label) if crowded else 0
        if advantage > smoothness * cuts:
            labels[match], gains[match] = label, gain
            stage.tally.cuts += cuts
            rival.count -= 1
            rival.restless, rival.tested = True, False
            taken += 1
    cluster.count += taken
    hand_over(stage, label, OUTLIER, least)
    changed = 2 * taken + before - cluster.count
    cluster.restless |= changed > cluster.count // 100


@kernel
def settle(stage: Stage, rounds: int) -> None:
    """Refit and relabel the clusters that have changed, and drop those that collapse or that chance explains."""
    setup, members = stage.setup, stage.scratch.members
    fewest = setup.freedom // setup.constraints + 1
    for _ in range(rounds):
        calm = True
        for label in range(1, stage.tally.slots):
            cluster = stage.clusters[label]
            if not (cluster.restless and cluster.count):
                continue
            own = members[: members_of(stage.labels, label, members)]
            moved = (
                refit(setup, stage.fit, cluster, stage.points, own, 1, REFIT_INERTIA) if len(own) >= fewest else -1.0
            )
            cluster.restless, cluster.log_odds, calm = moved > _SETTLED * setup.freedom, math.nan, False
            if moved < 0:
                hand_over(stage, label, OUTLIER, math.inf)
            else:
                claim(stage, label, log(cluster.count + 1.0), cut_cost(setup))
        if calm:
            break
    for label in range(1, stage.tally.slots):
        cluster = stage.clusters[label]
        if cluster.count and (cluster.restless or math.isnan(cluster.log_odds)):
            own = members[: members_of(stage.labels, label, members)]
            cluster.log_odds = log_odds(setup, stage.fit, cluster, stage.points, own, stage.gains)
            if not (cluster.log_odds > 0 and len(own) >= fewest):
                hand_over(stage, label, OUTLIER, math.inf)


@kernel
def keep_if_lower(stage: Stage, state: Labelling) -> bool:
    """Save the present state if its E is the lowest yet; otherwise return to the saved one."""
    tally, terms = stage.tally, energy_terms(stage)
    better = terms[0] + terms[1] + terms[2] < tally.energy
    source, target = (0, 1) if better else (1, 0)
    if better:
        tally.energy, tally.saved_slots, tally.saved_cuts = terms[0] + terms[1] + terms[2], tally.slots, tally.cuts
        tally.moves = min(tally.moves + 1, len(state.history))
        row = tally.moves - 1
        state.history[row, 0], state.history[row, 1], state.history[row, 2] = terms
    tally.slots, tally.cuts = tally.saved_slots, tally.saved_cuts
    from_labels, to_labels = state.labels[source], state.labels[target]
    from_gains, to_gains = state.gains[source], state.gains[target]
    for match in range(len(to_labels)):
        to_labels[match], to_gains[match] = from_labels[match], from_gains[match]
    for label in range(tally.slots):
        state.clusters[target, label] = state.clusters[source, label]
    return better
