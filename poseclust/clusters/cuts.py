"""Splits across a line in src, where the residuals on its two sides follow different affine maps, as at a crease."""

import math

from ..bayes.correlation import HALF_WIDTH
from ..bayes.noise import standardise
from ..bayes.smooth import weigh_by_precision
from ..bayes.update import weigh
from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    blend,
    cofactors,
    column,
    dot,
    inner,
    log,
    minus,
    row_of,
    times,
    times_transpose,
    trace,
)
from ..kernels.blocks import load_members
from ..kernels.constants import SLABS
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, SRC, Block, Cluster, Setup
from .pieces import try_parting
from .state import Stage, list_members, setup_of

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

type Moments = tuple[float, Vec, Vec, Mat, Mat]


@kernel
def _direction(index: int, dimension: int) -> Vec:
    """Evenly over half a circle, or half a sphere."""
    height = index / (SLABS - 1) if dimension == 3 else 0.0
    angle, radius = index * (_GOLDEN_ANGLE if dimension == 3 else math.pi / SLABS), math.sqrt(1 - height * height)
    return radius * math.cos(angle), radius * math.sin(angle), height


@kernel
def _moments_beyond(block: Block, axis: Vec, position: float) -> Moments:
    """Weighted sums of 1, src, the residual, src src' and residual src', over the matches beyond a line."""
    total, src_sum, error_sum, scatter, products = 0.0, ZERO, ZERO, ZEROS, ZEROS
    for i in range(block.count):
        src, error = column(block.src, 0, i), column(block.error, 0, i)
        weight = block.weight[i] if dot(src, axis) > position else 0.0
        lever = times(src, weight)
        total, src_sum, error_sum = total + weight, add(src_sum, lever, 1.0), add(error_sum, error, weight)
        scatter, products = add_outer(scatter, src, lever), add_outer(products, error, lever)
    return total, src_sum, error_sum, scatter, products


@kernel
def _explained(whole: Moments, part: Moments, sign: float) -> float:
    """The weighted squares that an affine map takes out of the residuals of `whole` plus `sign` times `part`."""
    total = whole[0] + sign * part[0] + 1e-9
    src_sum, error_sum = add(whole[1], part[1], sign), add(whole[2], part[2], sign)
    centre = times(src_sum, -1 / total)
    scatter = add_outer(blend(whole[3], part[3], sign), src_sum, centre)
    products = add_outer(blend(whole[4], part[4], sign), error_sum, centre)
    scatter = blend(scatter, IDENTITY, 1e-3 * trace(scatter) + 1e-9)
    adjugate = cofactors(scatter)
    return dot(error_sum, error_sum) / total + inner(times_transpose(products, adjugate), products) / dot(
        scatter[0], adjugate[0]
    )


@kernel
def _best_cut(setup: Setup, block: Block, least_share: float) -> tuple[float, Vec, float]:
    """The share of the weighted squares that the best cut explains, its normal, and how far along that it lies."""
    squares = 0.0
    for i in range(block.count):
        squares += block.weight[i] * dot(column(block.error, 0, i), column(block.error, 0, i))
    whole, most, normal, position = _moments_beyond(block, ZERO, -1.0), 0.0, ZERO, 0.0
    for index in range(SLABS):
        direction = _direction(index, setup.src_dimension)
        for slab in range(1, SLABS):
            along = (2 * slab / SLABS - 1) * HALF_WIDTH
            part = _moments_beyond(block, direction, along)
            explained = _explained(whole, part, -1.0) + _explained((0.0, ZERO, ZERO, ZEROS, ZEROS), part, 1.0)
            if explained > most and least_share < part[0] / whole[0] < 1 - least_share:
                most, normal, position = explained, direction, along
    return most / squares, normal, position


@kernel
def try_cut(stage: Stage, label: int) -> bool:
    """If a sample shows that the cut alone gains a third of the cost of a pose. Settling may make up the rest."""
    cluster: Cluster = stage.clusters[label]
    setup, block = setup_of(stage, cluster), stage.fit.block
    members = stage.scratch.members[: list_members(stage, label)]
    count = load_members(block, stage.points, cluster.frames, members, 0, -(-len(members) // BLOCK))
    standardise(setup, cluster.pose, cluster.noise, block)
    weigh(setup, cluster.noise, block, count)
    weigh_by_precision(setup, block)
    share, normal, position = _best_cut(setup, block, 2 * setup.minimal / len(members))
    luck = (len(members) / count - 1) * setup.constraints * (setup.src_dimension + 1)  # of a sample, scaled up with it
    if not -len(members) * setup.constraints / 2 * log(max(1 - share, 1e-6)) - luck > cluster.cost / 3:
        return False
    piece, size, centre = stage.scratch.piece, 0, row_of(cluster.frames, 0)
    for match in members:
        piece[size] = match
        size += dot(minus(column(stage.points, SRC, int(match)), centre), normal) > position * cluster.frames[0, 3]
    return try_parting(stage, piece[:size], label, False)
