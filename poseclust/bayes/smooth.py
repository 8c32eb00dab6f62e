"""Learn what varies smoothly over a pose's matches: misfit, the level of the noise, and its direction.

Each is kept only if its evidence pays for its parameters.
"""

import math

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    blend,
    column,
    determinant,
    dot,
    set_column,
    set_linear_part,
    times,
    trace,
)
from ..kernels.blocks import load_members
from ..kernels.constants import DEAREST_MISFIT, MOST_MISFIT, MOST_UNEVEN, OPTION_COST
from ..kernels.jit import kernel
from ..kernels.linear import factorise, solve_lower, solve_upper
from ..kernels.polynomials import monomials
from ..kernels.records import BLOCK, MOST_TERMS, PLAIN_ROWS, Array, Block, Fit, Noise, Regression, Setup
from ..models.contract import call_misfit_terms
from .noise import level_terms, make_plain, standardise
from .update import weigh

_MOST_STEP = 6.0  # by which one residual may raise the log of the local variance


@kernel
def occam(signal: float, parameters: int) -> float:
    """Nats for parameters that explain the chi-square `signal`, under the prior whose width suits them best."""
    return parameters / 2 * (math.log(max(signal / parameters, 1.0)) + 1) + OPTION_COST


@kernel
def _price(noise: Noise, signal: float, parameters: int) -> float:
    """For parameters of the noise. Near copies feign such evidence, so each costs half of what one of the pose does."""
    return max(occam(signal, parameters), noise.price * parameters / 2)


@kernel
def _clear(sums: Regression) -> None:
    for a in range(MOST_TERMS):
        set_column(sums.pulls, 0, a, (0.0, 0.0, 0.0))
        for b in range(MOST_TERMS):
            sums.normal[a, b] = 0


@kernel
def _weighted_sums(block: Block, first: Array, others: Array, row: int) -> Vec:
    """Of one row times each of three."""
    sums = ZERO
    for i in range(block.count):
        sums = add(sums, column(others, row, i), block.weight[i] * first[i])
    return sums


@kernel
def _add(sums: Regression, block: Block, terms: Array, count: int, responses: Array) -> None:
    for a in range(count):
        for b in range(0, a + 1, 3):
            x, y, z = _weighted_sums(block, terms[a], terms, b)  # those above the diagonal are never read
            sums.normal[a, b] += x
            sums.normal[a, b + 1] += y
            sums.normal[a, b + 2] += z
        set_column(sums.pulls, 0, a, add(column(sums.pulls, 0, a), _weighted_sums(block, terms[a], responses, 0), 1.0))


@kernel
def _solve(sums: Regression, count: int, axes: int, coefficients: Array) -> float:
    """Fill the coefficients, and return the weighted squares that they explain."""
    explained = 0.0
    for a in range(count):
        sums.normal[a, a] *= 1 + 1e-9
    factorise(sums.normal, count, 1.0)
    for axis in range(axes):
        pulls = sums.pulls[axis]
        solve_lower(sums.normal, pulls, count)
        for a in range(count):
            explained += pulls[a] * pulls[a]
        solve_upper(sums.normal, pulls, count)
        for a in range(count):
            coefficients[axis, a] = pulls[a]
    return explained


@kernel
def weigh_by_precision(setup: Setup, block: Block) -> None:
    """Multiply each weight by the match's mean precision along an axis."""
    for i in range(0 if block.plain else block.count):
        total = block.precision[0, i] + (setup.constraints > 1) * block.precision[3, i]
        block.weight[i] *= (total + (setup.constraints > 2) * block.precision[5, i]) / setup.constraints


@kernel
def _add_levels(setup: Setup, fit: Fit, noise: Noise, count: int) -> float:
    """One step of Fisher scoring for the log of the variance. Returns the sum of the responses."""
    block, constraints, total = fit.block, setup.constraints, 0.0
    factor, slope, uneven = 1 / (constraints * noise.variance), 1 + noise.tail * (constraints + 2), noise.uneven
    if not uneven:
        monomials(block.src, block.count, setup.src_dimension, block.monomials)
    for i in range(block.count):
        step = min(slope * (block.weight[i] * min(block.square[i], 1e300) * factor - 1), _MOST_STEP)
        block.response[0, i] = response = step + (block.level[i] if uneven else 0.0)
        block.weight[i] = i < count
        total += response if i < count else 0.0
    _add(fit.levels, block, block.monomials[:], level_terms(setup), block.response[:])
    return total


@kernel
def _learn_shape(setup: Setup, noise: Noise, scatter: Mat, spare: float) -> None:
    dimension = setup.constraints
    scatter = blend(scatter, IDENTITY, 1e-2 * trace(scatter))  # or a pose that is right along one axis alone would pass
    size = determinant(scatter, dimension) ** (1 / dimension)
    signal = spare * math.log((trace(scatter) - (3 - dimension) * scatter[2][2]) / (dimension * size))
    cost = _price(noise, signal, dimension * (dimension + 1) // 2 - 1)
    noise.elongated = signal > 2 * cost
    if noise.elongated:
        noise.smooth_cost += cost
        set_linear_part(noise.ellipse, blend(ZEROS, scatter, 1 / size))
        if dimension == 2:
            noise.ellipse[2, 2] = 1


@kernel
def learn_smooth(setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array, reweights: bool) -> float:
    """One step for the smooth parts of the noise at `fit.pose`; only for the misfit unless it `reweights`.

    Returns the factor by which the variance should change.
    """
    block, constraints, size = fit.block, setup.constraints, len(members)
    _clear(fit.misfit)
    _clear(fit.levels)
    unweighted, raw, weights, responses, scatter, terms = 0.0, 0.0, 0.0, 0.0, ZEROS, 0
    for first in range(0, size, BLOCK):
        count = load_members(block, points, fit.frames, members, first, 1)
        standardise(setup, fit.pose, noise, block)
        terms = call_misfit_terms(setup.misfit_terms, setup, fit.pose, block)
        weigh(setup, noise, block, count)
        weigh_by_precision(setup, block)
        _add(fit.misfit, block, block.terms[:], terms, block.error[:])
        for i in range(block.count):
            error = column(block.error, 0, i)
            rest = column(block.response, 0, i) if noise.bent else error
            raw, weights = raw + block.weight[i] * dot(error, error), weights + block.weight[i]
            unweighted += dot(rest, rest) if i < count else 0.0
            scatter = add_outer(scatter, times(rest, block.weight[i]), rest)
        weigh(setup, noise, block, count)
        responses += _add_levels(setup, fit, noise, count) if reweights else 0.0
    before, spare = trace(scatter), constraints * size - terms * constraints
    uneven, elongated = noise.uneven, noise.elongated
    make_plain(noise)
    noise.smooth, noise.uneven, noise.elongated = True, uneven and not reweights, elongated and not reweights
    if spare < terms * constraints or not before > 0:  # too few matches to tell a shape from noise
        return 1.0

    parameters = max(terms * constraints - setup.freedom, 1)
    after = max(raw - _solve(fit.misfit, terms, constraints, noise.misfit[:]), 1e-4 * before)
    least = noise.floor
    noise.misfit_signal = (raw - after) / max(after / spare, least)
    cost = max(occam(noise.misfit_signal, parameters), noise.price * min(parameters, DEAREST_MISFIT * setup.freedom))
    slight = not noise.price or raw - after < constraints * weights * (MOST_MISFIT * noise.zoom) ** 2
    noise.bent = slight and noise.misfit_signal > 2 * cost
    if noise.bent:
        noise.misfit_parameters, noise.smooth_cost = parameters, cost
    if reweights and noise.variance > 1.01 * least and unweighted < size * (MOST_UNEVEN * noise.zoom) ** 2:
        information = constraints / 2 / (1 + noise.tail * (constraints + 2))
        signal = information * (_solve(fit.levels, level_terms(setup), 1, noise.levels[:]) - responses**2 / size)
        noise.levels[0, 0] -= responses / size
        cost = _price(noise, signal, level_terms(setup) - 1)
        noise.uneven = signal > 2 * cost
        noise.smooth_cost += cost if noise.uneven else 0.0
        if constraints > 1 and points.shape[0] == PLAIN_ROWS and noise.src_share == 0:
            _learn_shape(setup, noise, scatter, spare)
    return (after if noise.bent else raw) / before
