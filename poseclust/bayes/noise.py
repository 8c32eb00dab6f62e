"""The noise of one pose: p = g(P) + m(P) + e, where m is smooth misfit and e is Student-t."""

import math

import numpy as np

from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    apply,
    blend,
    column,
    dot,
    exp,
    linear_part,
    log,
    set_column,
    set_symmetric,
    symmetric_at,
    volume_of,
)
from ..kernels.constants import MOST_MISFIT, OPTION_COST, STRAY_RADII, TAILS
from ..kernels.jit import inlined, kernel
from ..kernels.polynomials import monomials
from ..kernels.records import Array, Block, Noise, Setup
from ..models.contract import call_misfit_terms, call_residuals

GAUSSIAN, HEAVIEST = TAILS[0], TAILS[-1]
ALL_IN_SRC = 1 - 1e-6  # the largest share of the noise that may lie in src; the rest keeps a covariance invertible
_LOG_GAMMA_RATIOS = np.array(
    [[math.lgamma((1 / tail + axes) / 2) - math.lgamma(0.5 / tail) for axes in range(4)] for tail in TAILS]
)
_MOST_LEVEL = 6.0  # the local noise is within a factor of 20 of the typical one


@kernel
def make_plain(noise: Noise) -> None:
    """Forget all that varies from place to place."""
    noise.smooth = noise.bent = noise.uneven = noise.elongated = False
    noise.misfit_parameters, noise.misfit_signal, noise.smooth_cost = 0, 0.0, 0.0


@kernel
def squared_scale(tail: float) -> float:
    """Of a Student-t with the median of a unit Gaussian (Wilson and Hilferty's approximation)."""
    return (1 - 2 * tail / 9) ** 3


@kernel
def log_peak(tail: float, dimension: int) -> float:
    """Its log density at zero."""
    normaliser = _LOG_GAMMA_RATIOS[int(tail > TAILS[0]) + int(tail > TAILS[1]), dimension]
    return normaliser - dimension / 2 * log(math.pi * squared_scale(tail) / tail)


@inlined
def student_fall(tail: float, dimension: int, square: float) -> float:
    """Of a Student-t's log density from its peak, at this square in its own scale."""
    return (1 / tail + dimension) / 2 * log(1 + tail * square)


@kernel
def noise_cost(setup: Setup, noise: Noise) -> float:
    """Nats for what has been learnt beyond a scale."""
    learnt_share = noise.src_share != setup.src_share and not setup.known_variance
    return OPTION_COST * (int(noise.tail > GAUSSIAN) + int(learnt_share)) + noise.smooth_cost


@kernel
def src_noise(noise: Noise) -> float:
    """The variance of src, relative to `noise.variance`."""
    return noise.src_share / (noise.zoom * noise.zoom if noise.zoom > 0 else 1.0)  # one dst point shows no zoom


@kernel
def add_src_noise(noise: Noise, dst_variance: float, src_variance: float) -> float:
    """Set the share of a stated noise in src, and return the total variance. Both are in the pose's own frames."""
    carried = src_variance * noise.zoom * noise.zoom
    if carried > 0:
        noise.src_share = min(carried / (dst_variance + carried), ALL_IN_SRC)
    return dst_variance + carried


@kernel
def level_terms(setup: Setup) -> int:
    """The log of the local variance is quadratic in src."""
    return (setup.src_dimension + 1) * (setup.src_dimension + 2) // 2


@kernel
def combine(coefficients: Array, terms: Array, count: int, factor: float, columns: int, out: Array) -> None:
    """Add `factor` times a smooth function to a row of a block."""
    for term in range(count):
        coefficient, row = factor * coefficients[term], terms[term]
        for i in range(columns):
            out[i] += coefficient * row[i]


@kernel
def _fill_precisions(block: Block) -> None:
    for i in range(block.count if block.plain else 0):
        set_symmetric(block.precision, i, IDENTITY)
        block.volume[i] = 1
    block.plain = False


@kernel
def _remove_misfit(setup: Setup, pose: Array, noise: Noise, block: Block) -> None:
    """Leave what the misfit does not explain in `block.response`, and square that.

    Misfit that has a price must be slight, so it explains no match that lies far from the pose itself.
    """
    farthest = (STRAY_RADII * MOST_MISFIT * noise.zoom) ** 2 * setup.constraints if noise.price else math.inf
    count, plain = call_misfit_terms(setup.misfit_terms, setup, pose, block), block.plain
    for i in range(block.count):
        set_column(block.response, 0, i, column(block.error, 0, i))
    for axis in range(setup.constraints):
        combine(noise.misfit[axis], block.terms, count, -1.0, block.count, block.response[axis])
    for i in range(block.count):
        rest = column(block.response, 0, i)
        square = dot(rest, rest if plain else apply(symmetric_at(block.precision, 0, i), rest))
        block.square[i] = square if block.square[i] < farthest else block.square[i]


@kernel
def _apply_levels(setup: Setup, noise: Noise, block: Block) -> None:
    _fill_precisions(block)
    monomials(block.src, block.count, setup.src_dimension, block.monomials)
    for i in range(block.count):
        block.level[i] = 0
    combine(noise.levels[0], block.monomials, level_terms(setup), 1.0, block.count, block.level[:])
    constraints = setup.constraints
    for i in range(block.count):
        block.level[i] = level = min(max(block.level[i], -_MOST_LEVEL), _MOST_LEVEL)
        factor = exp(level)
        block.square[i] /= factor
        block.volume[i] *= volume_of(factor, constraints)
    for i in range(0 if block.brief else block.count):
        set_symmetric(block.precision, i, blend(ZEROS, symmetric_at(block.precision, 0, i), exp(-block.level[i])))


@kernel
def standardise(setup: Setup, pose: Array, noise: Noise, block: Block) -> None:
    """Fill the block's errors. Its squares are then those of e, each relative to the typical match's noise."""
    if noise.elongated:
        block.weighted, shape = True, linear_part(noise.ellipse)
        for i in range(block.count):
            set_symmetric(block.covariance, i, shape)
    call_residuals(setup.residuals, pose, 1 - noise.src_share, src_noise(noise), block)
    if noise.bent:
        _remove_misfit(setup, pose, noise, block)
    if noise.uneven:
        _apply_levels(setup, noise, block)
