"""The essential matrices through five matches, by Nister's elimination.

Five matches leave E = x X + y Y + z Z + W. Then det E = 0 and 2 E E' E = trace(E E') E are ten cubics in x, y and z,
which reduce to B(z) (x, y, 1)' = 0 for a 3x3 matrix of polynomials, whose determinant has degree ten.
"""

from itertools import product

import numpy as np

from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    Mat,
    Vec,
    add,
    blend,
    cofactors,
    cross,
    dot,
    times_transpose,
    trace,
    transpose,
)
from ..kernels.jit import kernel
from ..kernels.polynomials import evaluate, real_roots
from ..kernels.records import Array, Fit

type Span = tuple[Mat, Mat, Mat, Mat]

# The first ten are eliminated. From the fifth on they come in pairs that differ by a factor of z.
_MONOMIALS = "xxx yyy xxy xyy xxz xx yyz yy xyz xy xzz xz x yzz yz y zzz zz z ".split(" ")  # noqa: SIM905
_COLUMNS = np.array([_MONOMIALS.index("".join(sorted(each))) for each in product(("x", "y", "z", ""), repeat=3)])
_REDUCED, _MINOR = 10, 19  # rows of the scratch: the nine entries of B(z) from here on, and one minor


@kernel
def _write_cubics(rows: Array, span: Span) -> None:
    for row in range(20):
        for col in range(20):
            rows[row, col] = 0
    for i in range(4):
        for j in range(i + 1):
            a, b, share = span[i], span[j], 0.5 if i == j else 1.0
            gram = blend(times_transpose(a, b), times_transpose(b, a), 1.0)
            gram = blend(gram, IDENTITY, -trace(gram) / 2)
            areas = add(cross(a[1], b[2]), cross(b[1], a[2]), 1.0)
            for k in range(4):
                col, term = _COLUMNS[16 * i + 4 * j + k], times_transpose(gram, transpose(span[k]))
                rows[9, col] += share * dot(areas, span[k][0])
                for entry in range(9):
                    rows[entry, col] += share * term[entry // 3][entry % 3]


@kernel
def _eliminate(rows: Array) -> bool:
    """Gauss-Jordan with partial pivoting, which leaves the first four rows half done. False if they are singular."""
    for col in range(10):
        pivot = col
        for row in range(col + 1, 10):
            pivot = row if abs(rows[row, col]) > abs(rows[pivot, col]) else pivot
        if not abs(rows[pivot, col]) > 0:
            return False
        factor = 1 / rows[pivot, col]
        for k in range(col, 20):
            value = rows[pivot, k] * factor
            rows[pivot, k] = rows[col, k]
            rows[col, k] = value
        for row in range(min(col, 4), 10):
            factor = rows[row, col] if row != col else 0.0
            for k in range(col, 20):
                rows[row, k] -= factor * rows[col, k]
    return True


@kernel
def _multiply(a: Array, a_degree: int, b: Array, factor: float, out: Array) -> None:
    """Add `factor` times the product of a polynomial and a quartic, up to degree ten."""
    for i in range(a_degree + 1):
        for j in range(min(5, 11 - i)):
            out[i + j] += factor * a[i] * b[j]


@kernel
def five_point_roots(fit: Fit, span: Span) -> int:
    """Leave the solutions' z in `fit.roots[-1]` and B(z) in `fit.equations`, and return their number."""
    rows, determinant = fit.equations, fit.roots[0]
    _write_cubics(rows, span)
    if not _eliminate(rows):
        return 0
    for row in range(3):
        for col in range(3):
            entry, constant = rows[_REDUCED + 3 * row + col], 19 if col == 2 else 12 + 3 * col
            for power in range(4 if col == 2 else 3):
                entry[power] += rows[4 + 2 * row, constant - power]
                entry[power + 1] -= rows[5 + 2 * row, constant - power]
    for power in range(11):
        determinant[power] = 0
    for row in range(3):
        first, second, minor = _REDUCED + 3 * ((row + 1) % 3), _REDUCED + 3 * ((row + 2) % 3), rows[_MINOR]
        for power in range(11):
            minor[power] = 0
        _multiply(rows[first], 3, rows[second + 1], 1.0, minor)
        _multiply(rows[first + 1], 3, rows[second], -1.0, minor)
        _multiply(minor, 6, rows[_REDUCED + 3 * row + 2], 1.0, determinant)
    return real_roots(fit.roots, 10)


@kernel
def _row_at(rows: Array, row: int, z: float) -> Vec:
    first = _REDUCED + 3 * row
    return evaluate(rows[first], 3, z)[0], evaluate(rows[first + 1], 3, z)[0], evaluate(rows[first + 2], 4, z)[0]


@kernel
def longest(vectors: Mat) -> Vec:
    best = vectors[0] if dot(vectors[0], vectors[0]) > dot(vectors[1], vectors[1]) else vectors[1]
    return best if dot(best, best) > dot(vectors[2], vectors[2]) else vectors[2]


@kernel
def five_point_matrix(fit: Fit, span: Span, index: int) -> Mat:
    """One of the solutions that `five_point_roots` counted, up to scale."""
    rows, z = fit.equations, fit.roots[-1, index]
    x, y, w = longest(cofactors((_row_at(rows, 0, z), _row_at(rows, 1, z), _row_at(rows, 2, z))))
    return blend(blend(blend(blend(ZEROS, span[0], x), span[1], y), span[2], z * w), span[3], w)
