"""Residuals with two modes, as when a repeated pattern lays a second pose close beside the first."""

import math

from ..kernels.algebra import ZERO, Vec, add, column, dot, log, minus, times
from ..kernels.constants import NEAREST_MISS, ROUNDS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, Block, Cluster
from .pieces import try_parting
from .refit import refit_plainly
from .relabelling import claim, judge
from .score import load_errors
from .state import Stage, list_members, relabel, setup_of


@kernel
def _two_means(block: Block, count: int) -> tuple[Vec, float, float, float]:
    """Lloyd's method. Returns the border's normal and position, and the share beyond it.

    Last comes the mean log of the factor by which a square shrinks, which a heavy tail does not sway.
    """
    whole, normal, far, near = ZERO, ZERO, ZERO, ZERO
    for i in range(count):
        error = column(block.error, 0, i)
        whole = add(whole, error, 1.0)
        normal = add(normal, error, 1.0 if dot(error, normal) >= 0 else -1.0)  # grows along the longest axis
    position, beyond, shrinkage = dot(normal, whole) / count, 0.0, 0.0
    for _ in range(ROUNDS):
        part, beyond = ZERO, 0.0
        for i in range(count):
            weight = 1.0 if dot(column(block.error, 0, i), normal) > position else 0.0
            part, beyond = add(part, column(block.error, 0, i), weight), beyond + weight
        far, near = times(part, 1 / max(beyond, 1.0)), times(minus(whole, part), 1 / max(count - beyond, 1.0))
        normal, position = minus(far, near), (dot(far, far) - dot(near, near)) / 2
    for i in range(count):
        error = column(block.error, 0, i)
        rest = minus(error, far if dot(error, normal) > position else near)
        shrinkage += log((dot(error, error) + NEAREST_MISS**-2) / (dot(rest, rest) + NEAREST_MISS**-2))
    return normal, position, beyond / count, shrinkage / count


@kernel
def try_modes(stage: Stage, label: int) -> bool:
    """Make the smaller mode a cluster, or else near misses, if tighter noise pays for the labels."""
    cluster: Cluster = stage.clusters[label]
    block, constraints = stage.fit.block, setup_of(stage, cluster).constraints
    members = stage.scratch.members[: list_members(stage, label)]
    count = load_errors(stage, cluster, members, 0, -(-len(members) // BLOCK))
    normal, position, share, shrinkage = _two_means(block, count)
    entropy = -share * log(share + 1e-9) - (1 - share) * log(1 - share + 1e-9)
    if not len(members) * (constraints / 2 * shrinkage - entropy) > cluster.cost / 3:
        return False
    if min(share, 1 - share) * len(members) <= stage.setups[0].minimal:
        return False
    piece, size = stage.scratch.piece, 0
    for first in range(0, len(members), BLOCK):
        for i in range(load_errors(stage, cluster, members, first, 1)):
            piece[size] = members[first + i]
            size += (dot(column(block.error, 0, i), normal) > position) == (share < 0.5)
    if try_parting(stage, piece[:size], label, False):
        return True
    for match in piece[:size]:
        relabel(stage, int(match), -label, 0.0)
    refit_plainly(stage, cluster, stage.scratch.members[: list_members(stage, label)])
    claim(stage, label, 0.0)
    return judge(stage, math.inf)
