"""Moves that give one label to a whole piece of the field: the sites that edges of some tightness join.

Single matches cannot cross to another cluster once both poses have bent towards what they hold. A piece can.
"""

import math

from ..kernels.algebra import total
from ..kernels.constants import COHERENT_EDGES, SAMPLE, STRAYS, TIGHTEST
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Array, Cluster
from .coherence import leaves_depth_free
from .mergers import remoteness_of
from .parallax import draw_with_piece
from .refit import refit, refit_plainly, start_afresh
from .relabelling import claim, judge, rescore
from .score import border_cost, energy_terms
from .state import (
    OUTLIER,
    Stage,
    empty,
    free_slot,
    hand_over,
    list_members,
    new_borders,
    outliers,
    relabel,
    undo,
)


@kernel
def _refit_part(stage: Stage, label: int, afresh: bool) -> None:
    """Where a class has several minima, the pose of a blend may lead to any, so a part of it starts `afresh`."""
    cluster: Cluster = stage.clusters[label]
    if cluster.count <= stage.setups[0].minimal:
        hand_over(stage, label, OUTLIER)
        return
    smooth, members = cluster.noise.smooth, stage.scratch.members[: list_members(stage, label)]
    if afresh and stage.setups[0].twin:
        start_afresh(stage, cluster, members)
    refit_plainly(stage, cluster, members)
    cluster.noise.smooth = smooth
    rescore(stage, label)


@kernel
def _try_giving(stage: Stage, piece: Array, label: int, contested: bool) -> bool:
    """Give the piece's inliers to a cluster, and refit all that gain or lose by it. False if that is undone.

    Where depth is free, a new cluster also claims what it can. If that is `contested`, the others may claim it back.
    """
    tally, hope, newborn = stage.tally, stage.clusters[label].cost / 2, not stage.clusters[label].count
    for match in piece:
        if stage.labels[match] > 0:
            relabel(stage, int(match), label, 0.0)
    _refit_part(stage, label, newborn)
    if newborn and stage.clusters[label].count and leaves_depth_free(stage):
        claim(stage, label, float(stage.clusters[label].count))  # depth breaks a body into several pieces
    for other in range(1, tally.slots):
        before = stage.state.clusters[1, other].count
        if other != label and stage.clusters[other].count != before:
            _refit_part(stage, other, 3 * stage.clusters[other].count < 2 * before)
            if contested and stage.clusters[other].count:
                claim(stage, other, 0.0)
    energy = tally.energy
    if total(energy_terms(stage)) < energy + hope:
        judge(stage, hope)
    else:
        undo(stage)
    return tally.energy < energy


@kernel
def try_parting(stage: Stage, piece: Array, parent: int, contested: bool) -> bool:
    """Make a new cluster of a part of one."""
    label = free_slot(stage)
    if not label:
        return False
    stage.clusters[label], stage.tally.slots = stage.clusters[parent], max(stage.tally.slots, label + 1)
    cluster: Cluster = stage.clusters[label]
    empty(cluster)
    cluster.tested_at, cluster.compared_at, cluster.noise.smooth = 0, 0, False
    return _try_giving(stage, piece, label, contested)


@kernel
def _pull(stage: Stage, label: int, part: Array) -> float:
    """About how many nats some of a cluster's matches would gain from a pose of their own, by one step on a sample."""
    stage.clusters[-1] = stage.clusters[label]
    trial: Cluster = stage.clusters[-1]
    stride, trial.noise.smooth = 1 + len(part) // BLOCK, False
    return stride * refit(stage, trial, part, stride, 0.0)


@kernel
def _strained(stage: Stage, piece: Array, label: int) -> bool:
    """Whether the piece and the rest of its cluster pull their pose apart, by half of what parting them would cost."""
    inside, size, borders = stage.scratch.others, 0, 0
    for match in piece:
        inside[size] = match
        size += stage.labels[match] == label
    for match in inside[:size]:
        stage.labels[match] = OUTLIER
    rest = stage.scratch.members[: list_members(stage, label)]
    for match in inside[:size]:
        borders += new_borders(stage, int(match), stage.tally.slots)
    for match in inside[:size]:
        stage.labels[match] = label
    pull = _pull(stage, label, inside[:size]) + _pull(stage, label, rest)
    return 2 * pull > stage.clusters[label].cost + border_cost(stage.setups[0]) * borders


@kernel
def _two_commonest(stage: Stage, piece: Array) -> tuple[int, int, int, int]:
    """The cluster with most inliers in the piece, and their number; then the same for the next."""
    first = second = most = next_most = 0
    for label in range(1, stage.tally.slots):
        held = 0
        for match in piece[: len(piece) * (stage.clusters[label].count > 0)]:
            held += stage.labels[match] == label
        if held > most:
            first, most, second, next_most = label, held, first, most
        elif held > next_most:
            second, next_most = label, held
    return first, most, second, next_most


@kernel
def _regroup(stage: Stage, piece: Array, bond: int) -> bool:
    """Give the piece to either cluster that shares it; or else to a new one, or to the nearest other one.

    Pieces are many, so they leave only under strain. But where depth is free, a loose one is often a whole body.
    """
    first, most, second, next_most = _two_commonest(stage, piece)
    shared, loose_body = next_most > STRAYS, bond == 1 and leaves_depth_free(stage)
    if most + next_most <= stage.setups[0].minimal:
        return False
    if shared and (_try_giving(stage, piece, first, False) or _try_giving(stage, piece, second, False)):
        return True
    if stage.clusters[first].count - most <= STRAYS or not (loose_body or _strained(stage, piece, first)):
        return False
    if try_parting(stage, piece, first, loose_body):
        return True
    nearest, least = 0, math.inf
    for label in range(1, stage.tally.slots):
        if stage.clusters[label].count and label != first and not (shared and label == second):
            remoteness = remoteness_of(stage, piece, stage.clusters[label], 0.0)
            if remoteness < least:
                nearest, least = label, remoteness
    return nearest > 0 and _try_giving(stage, piece, nearest, False)


@kernel
def _fill_piece(stage: Stage, seed: int, bond: int, seen: Array) -> int:
    """List the sites that bonds this strong join to `seed`, mark them as seen, and return their number."""
    piece = stage.scratch.piece
    piece[0], seen[seed], count, head = seed, bond, 1, 0
    while head < count:
        site = piece[head]
        head += 1
        for edge in range(stage.starts[site], stage.starts[site + 1]):
            other = stage.adjacent[edge]
            joins = (stage.bonds[edge] >= bond) & (seen[other] < bond)
            piece[count], seen[other] = other, seen[other] + joins
            count += joins
    return count


@kernel
def regroup_pieces(stage: Stage) -> bool:
    """Try each piece, and then those within it that tighter bonds join. Returns whether E fell.

    Where depth is free, no cut across src can find a body, so the pieces go on to the tightest.
    """
    sites, seen, sizes, changed = len(stage.starts) - 2, stage.scratch.seen, stage.scratch.piece_sizes, False
    if sites > 2 * SAMPLE or outliers(stage.tally) == len(stage.labels):
        return False
    for site in range(sites):
        seen[site], sizes[site] = 0, 2 * sites
    for bond in range(1, (TIGHTEST if leaves_depth_free(stage) else 2) + 1):
        for seed in range(sites):
            piece = stage.scratch.piece[: 0 if seen[seed] >= bond else _fill_piece(stage, seed, bond, seen)]
            if stage.setups[0].minimal < len(piece) < 0.9 * sizes[seed]:
                for site in piece:
                    sizes[site] = len(piece)
                changed |= _regroup(stage, piece, bond)
            for site in piece[: 0 if len(piece) > stage.setups[0].minimal else len(piece)]:
                seen[site] = TIGHTEST
    return changed


@kernel
def annex_pieces(stage: Stage, label: int) -> None:
    """Try a pose through each piece of outliers that have votes. Chance joins the others into one large piece."""
    seen = stage.scratch.seen[: len(stage.strengths)]
    for site in range(len(seen)):
        seen[site] = stage.labels[site] > 0 or stage.strengths[site] < stage.setups[0].sample
    for seed in range(len(seen)):
        size = 0 if seen[seed] else _fill_piece(stage, seed, 1, seen)
        if size > COHERENT_EDGES + 1:
            draw_with_piece(stage, label, stage.scratch.piece[:size])
