"""What correlated residuals do to the error bars.

Lenses, relief, descriptors and near copies make near matches err alike. Such matches say less than independent ones,
and what is smooth in their errors is a distance between the class and the truth that no number of matches removes.
"""

import math

from ..kernels.algebra import (
    ZEROS,
    add,
    add_outer,
    blend,
    column,
    dot,
    minus,
    row_of,
    set_linear_part,
    times,
)
from ..kernels.blocks import load_members
from ..kernels.constants import OPTION_COST, SIGNIFICANT
from ..kernels.jit import kernel
from ..kernels.records import BLOCK, MOST_CELLS, Array, Fit, Noise, Posterior, Setup
from .noise import level_terms, standardise
from .smooth import occam, weigh_by_precision
from .update import weigh

HALF_WIDTH = math.sqrt(3)  # of evenly spread points, in spreads


@kernel
def _cell_of(point: tuple[float, float, float], dimension: int, side: int) -> int:
    cell = 0
    for axis in range(dimension):
        cell = cell * side + int(min(max((point[axis] / (2 * HALF_WIDTH) + 0.5) * side, 0.0), side - 1.0))
    return cell


@kernel
def _design_effect(setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array, side: int, raw: bool) -> float:
    """How many times more the sums of residuals over a grid's cells vary than independent ones would; at least 1.

    The residuals hold the misfit if `raw`.
    """
    block, cells, squares, total = fit.block, fit.cells, 0.0, 0.0
    for cell in range(MOST_CELLS):
        cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3] = 0.0, 0.0, 0.0, 0.0
    for first in range(0, len(members), BLOCK):
        count = load_members(block, points, fit.frames, members, first, 1)
        standardise(setup, fit.pose, noise, block)
        weigh(setup, noise, block, count)
        weigh_by_precision(setup, block)
        for i in range(count):
            error, weight = column(block.error, 0, i), block.weight[i]
            rest = column(block.response, 0, i) if noise.bent else error
            cell = _cell_of(column(block.src, 0, i), setup.src_dimension, side)
            cells[cell, 0], cells[cell, 1], cells[cell, 2] = add(row_of(cells, cell), error if raw else rest, weight)
            cells[cell, 3] += weight
            squares, total = squares + weight * dot(rest, rest), total + weight
    between, spare = 0.0, -setup.freedom - (0 if raw else noise.misfit_parameters)
    for cell in range(MOST_CELLS):
        if cells[cell, 3] > 0:
            between += dot(row_of(cells, cell), row_of(cells, cell)) / cells[cell, 3]
            spare += setup.constraints
    overall = setup.constraints * len(members) - setup.freedom - noise.misfit_parameters
    if spare < setup.freedom or not squares > 0:
        return 1.0
    effect = between / spare / max(squares / overall, noise.floor)
    spread = 2 / (9 * spare)  # of the cube root of a chi-square over its degrees of freedom
    return effect if effect > (1 - spread + SIGNIFICANT * math.sqrt(spread)) ** 3 else 1.0


@kernel
def local_correlation(setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array) -> float:
    """How many matches say as much as one independent match, once the misfit is taken out."""
    return _design_effect(setup, fit, noise, points, members, 8 if setup.src_dimension == 2 else 4, False)


@kernel
def allow_for_correlation(
    setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array, posterior: Posterior
) -> float:
    """Fill the posterior's misfit, and return the factor on the covariance of the pose."""
    set_linear_part(posterior.misfit, ZEROS)
    if setup.constraints * len(members) < 4 * setup.freedom or noise.variance * fit.frames[1, 3] ** 2 < 1e-20:
        return 1.0
    local = local_correlation(setup, fit, noise, points, members)
    signal = noise.misfit_signal / local  # near copies make any residuals look like a shape
    if noise.bent and signal > 2 * (occam(signal, noise.misfit_parameters) + OPTION_COST):
        block, scatter, stride = fit.block, ZEROS, 1 + len(members) // BLOCK
        count = load_members(block, points, fit.frames, members, 0, stride)
        standardise(setup, fit.pose, noise, block)
        for i in range(count):
            misfit = minus(column(block.error, 0, i), column(block.response, 0, i))
            scatter = add_outer(scatter, times(misfit, 1 / count), misfit)
        set_linear_part(posterior.misfit, blend(ZEROS, scatter, 1 - noise.misfit_parameters / signal))
    # Learnt weights are themselves uncertain, most of all at the edges, where the pose leans on them most.
    weights = 1 + noise.uneven * 8 * level_terms(setup) / (setup.constraints * len(members))
    return weights * max(
        local, _design_effect(setup, fit, noise, points, members, 4 if setup.src_dimension == 2 else 3, True)
    )
