"""Cholesky's method for the small systems of a fit. LAPACK's would cost more to call than to run."""

import math

from .jit import kernel
from .records import Array


@kernel
def factorise(matrix: Array, size: int, least: float) -> None:
    """Overwrite the lower triangle with its Cholesky factor.

    A direction whose pivot is lost in rounding is cut loose from the later ones and given the precision `least`;
    its pivot is stored negated.
    """
    for col in range(size):
        pivot = matrix[col, col]
        for k in range(col):
            pivot -= matrix[col, k] * matrix[col, k]
        sound = pivot > 1e-12 * matrix[col, col]
        root = math.sqrt(pivot if sound else least)
        matrix[col, col] = root if sound else -root
        inverse = 1 / root if sound else 0.0
        for row in range(col + 1, size):
            value = matrix[row, col]
            for k in range(col):
                value -= matrix[row, k] * matrix[col, k]
            matrix[row, col] = value * inverse


@kernel
def solve_lower(factor: Array, vector: Array, size: int) -> None:
    """vector <- inv(L) vector, with nothing along the lost directions."""
    for row in range(size):
        value = vector[row]
        for k in range(row):
            value -= factor[row, k] * vector[k]
        vector[row] = value / factor[row, row] if factor[row, row] > 0 else 0.0


@kernel
def solve_upper(factor: Array, vector: Array, size: int) -> None:
    """vector <- inv(L') vector."""
    for row in range(size - 1, -1, -1):
        value = vector[row]
        for k in range(row + 1, size):
            value -= factor[k, row] * vector[k]
        vector[row] = value / abs(factor[row, row])
