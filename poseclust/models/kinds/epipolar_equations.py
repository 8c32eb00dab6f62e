"""Linear algebra on the equations dst' F src = 0, for the solvers of two-view classes."""

import math

import numpy as np

from ...kernels.algebra import ZEROS, Mat, add_outer, blend, dot, inner, set_column, times
from ...kernels.constants import ROUNDS
from ...kernels.jit import entry, kernel
from ...kernels.linear import factorise, solve_lower, solve_upper
from ...kernels.records import Array, Fit, Setup
from ..parts import homogeneous, store_planar

_ARBITRARY = np.sin(np.arange(81.0) ** 2).reshape(9, 9)  # rows that no equations span
_USUAL_DISTANCE = 12.0  # squared, between an equation and the rest; its mean is 9


@kernel
def row_as_matrix(row: Array) -> Mat:
    return (row[0], row[1], row[2]), (row[3], row[4], row[5]), (row[6], row[7], row[8])


@kernel
def null_space(fit: Fit, count: int) -> None:
    """Fill rows `count` to 8 of `fit.equations` with orthonormal matrices that satisfy the picks, by Gram-Schmidt."""
    rows = fit.equations
    for row in range(9):
        if row < count:
            src, dst = homogeneous(fit.block.src, fit.picks[row]), homogeneous(fit.block.dst, fit.picks[row])
            given = add_outer(ZEROS, dst, src)
        else:
            given = row_as_matrix(_ARBITRARY[row])
        rest = given
        for earlier in range(row):  # each overlap is of the row as given, so none waits for the last
            rest = blend(rest, row_as_matrix(rows[earlier]), -inner(given, row_as_matrix(rows[earlier])))
        rest = blend(ZEROS, rest, 1 / math.sqrt(inner(rest, rest) + 1e-300))
        for axis in range(3):
            rows[row, 3 * axis], rows[row, 3 * axis + 1], rows[row, 3 * axis + 2] = rest[axis]


@kernel
def _factorise_equations(fit: Fit) -> float:
    """Write each match's linear equation for F, and factorise their weighted scatter. Returns the total weight."""
    block, total = fit.block, 0.0
    for i in range(block.count):
        src, dst = homogeneous(block.src, i), homogeneous(block.dst, i)
        for axis in range(3):
            set_column(block.terms, 3 * axis, i, times(src, dst[axis]))
        total += block.weight[i]
    for a in range(9):
        for b in range(a + 1):
            moment = 1e-12 if a == b else 0.0
            for i in range(block.count):
                moment += block.weight[i] * block.terms[a, i] * block.terms[b, i]
            fit.factor[a, b] = moment
    factorise(fit.factor, 9, 1e-12)
    return total


@kernel
def _weigh_by_distance(fit: Fit, total: float) -> None:
    """Weights that fall with each equation's Mahalanobis distance from the rest."""
    block, equation = fit.block, fit.step
    for i in range(block.count):
        for a in range(9):
            equation[a] = block.terms[a, i]
        solve_lower(fit.factor, equation, 9)
        distance = 0.0
        for a in range(9):
            distance += equation[a] * equation[a]
        block.weight[i] = 1 / (1 + (total * distance / _USUAL_DISTANCE) ** 2) + 1e-6


@entry
def eight_point(setup: Setup, fit: Fit) -> None:
    """The eight-point algorithm, reweighted.

    A wrong match can bend F towards itself and so hide its residual, but not its distance from the other equations.
    """
    block, vector = fit.block, fit.step
    for i in range(block.count):
        src, dst = homogeneous(block.src, i), homogeneous(block.dst, i)
        block.weight[i] = 1 / (dot(src, src) + dot(dst, dst)) ** 2
    for _ in range(ROUNDS if block.count > _USUAL_DISTANCE else 0):  # fewer are all needed
        _weigh_by_distance(fit, _factorise_equations(fit))
    _factorise_equations(fit)
    for a in range(9):
        vector[a] = 1 / (a + 2)
    for _ in range(5):  # inverse iteration
        solve_lower(fit.factor, vector, 9)
        solve_upper(fit.factor, vector, 9)
    matrix = row_as_matrix(vector)
    store_planar(fit.pose, blend(ZEROS, matrix, 1 / math.sqrt(inner(matrix, matrix))))
