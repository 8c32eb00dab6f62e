"""Vectors and 3x3 matrices as tuples, which live in registers. Plane geometry leaves the third axis zero."""

import math

import numpy as np

from .jit import inlined, kernel
from .records import Array

type Vec = tuple[float, float, float]
type Mat = tuple[Vec, Vec, Vec]
type Index = int | np.uint64

ZERO: Vec = (0.0, 0.0, 0.0)
ZEROS: Mat = (ZERO, ZERO, ZERO)
IDENTITY: Mat = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@kernel
def add(a: Vec, b: Vec, factor: float) -> Vec:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def minus(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def times(a: Vec, factor: float) -> Vec:
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def total(a: Vec) -> float:
    return a[0] + a[1] + a[2]


@kernel
def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def unit(a: Vec) -> Vec:
    return times(a, 1 / np.sqrt(dot(a, a)))


@kernel
def apply(matrix: Mat, a: Vec) -> Vec:
    return dot(matrix[0], a), dot(matrix[1], a), dot(matrix[2], a)


@kernel
def blend(a: Mat, b: Mat, factor: float) -> Mat:
    """a + factor b."""
    return add(a[0], b[0], factor), add(a[1], b[1], factor), add(a[2], b[2], factor)


@kernel
def add_outer(matrix: Mat, a: Vec, b: Vec) -> Mat:
    """matrix + a b'."""
    return add(matrix[0], b, a[0]), add(matrix[1], b, a[1]), add(matrix[2], b, a[2])


@kernel
def times_transpose(a: Mat, b: Mat) -> Mat:
    """a b'."""
    return apply(b, a[0]), apply(b, a[1]), apply(b, a[2])


@kernel
def transpose(a: Mat) -> Mat:
    return (a[0][0], a[1][0], a[2][0]), (a[0][1], a[1][1], a[2][1]), (a[0][2], a[1][2], a[2][2])


@kernel
def inner(a: Mat, b: Mat) -> float:
    """The sum of products of entries."""
    return dot(a[0], b[0]) + dot(a[1], b[1]) + dot(a[2], b[2])


@kernel
def trace(a: Mat) -> float:
    return a[0][0] + a[1][1] + a[2][2]


@kernel
def cofactors(a: Mat) -> Mat:
    """det(a) times the transposed inverse."""
    return cross(a[1], a[2]), cross(a[2], a[0]), cross(a[0], a[1])


@kernel
def determinant(a: Mat, dimension: int) -> float:
    """Of the leading `dimension` rows and columns."""
    return dot(cross(a[0], a[1]), a[2] if dimension == 3 else IDENTITY[2])


@inlined
def inverted(symmetric: Mat, flat: bool) -> tuple[Mat, float]:
    """The inverse and the determinant. If the matrix is `flat`, its third axis counts as the identity's."""
    (a, b, _), (_, c, _), _ = symmetric
    adjugate = ((c, -b, 0.0), (-b, a, 0.0), ZERO) if flat else cofactors(symmetric)
    volume = a * c - b * b if flat else dot(symmetric[0], adjugate[0])
    x, y, z = blend(ZEROS, adjugate, 1 / volume)
    return (x, y, IDENTITY[2] if flat else z), volume


@kernel
def isotropy(a: Mat, dimension: int) -> float:
    """The determinant with scale divided out: 1 for a similarity, 0 for a collapse, negative for a mirror."""
    mean_square = inner(a, a) / dimension
    return determinant(a, dimension) / (mean_square * (math.sqrt(mean_square) if dimension == 3 else 1.0))


@kernel
def weakest_axis(symmetric: Mat) -> Vec:
    """The eigenvector of least eigenvalue of a positive semidefinite matrix, by squaring its adjugate."""
    power = cofactors(blend(symmetric, IDENTITY, 1e-14 * trace(symmetric)))
    for _ in range(12):
        power = blend(ZEROS, power, 1 / trace(power))
        if inner(power, power) > 1 - 1e-14:  # of rank one
            break
        power = times_transpose(power, power)
    row = 0 if power[0][0] > power[1][1] else 1
    return unit(power[row if power[row][row] > power[2][2] else 2])


@kernel
def column(array: Array, row: int, index: Index) -> Vec:
    """Three rows of one column."""
    return array[row, index], array[row + 1, index], array[row + 2, index]


@kernel
def doubled(a: Vec) -> Vec:
    """In double precision."""
    return np.float64(a[0]), np.float64(a[1]), np.float64(a[2])


@kernel
def set_column(array: Array, row: int, index: Index, value: Vec) -> None:
    array[row, index], array[row + 1, index], array[row + 2, index] = value


@kernel
def row_of(array: Array, row: int) -> Vec:
    return array[row, 0], array[row, 1], array[row, 2]


@kernel
def linear_part(array: Array) -> Mat:
    """The top left 3x3 block."""
    return row_of(array, 0), row_of(array, 1), row_of(array, 2)


@kernel
def set_linear_part(array: Array, value: Mat) -> None:
    for row in range(3):
        array[row, 0], array[row, 1], array[row, 2] = value[row]


@kernel
def symmetric_at(array: Array, row: int, index: int) -> Mat:
    """The matrix whose xx, xy, xz, yy, yz and zz entries fill six rows of one column."""
    xx, xy, xz = column(array, row, index)
    yy, yz, zz = column(array, row + 3, index)
    return (xx, xy, xz), (xy, yy, yz), (xz, yz, zz)


@kernel
def set_symmetric(array: Array, index: int, value: Mat) -> None:
    set_column(array, 0, index, value[0])
    set_column(array, 3, index, (value[1][1], value[1][2], value[2][2]))


@kernel
def copy_rows(source: Array, target: Array) -> None:
    """For poses and frames, which have four columns."""
    for row in range(len(source)):
        for col in range(4):
            target[row, col] = source[row, col]


@kernel
def volume_of(side: float, dimension: int) -> float:
    """side ** dimension, up to 3, in a form that vectorises."""
    return side * (side if dimension > 1 else 1.0) * (side if dimension > 2 else 1.0)


@kernel
def log(x: float) -> float:
    """The logarithm of a positive number to 1e-9, in a form that vectorises; libm's does not."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between 1 / sqrt(2) and sqrt(2)
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1) / (mantissa + 1)
    zz = z * z
    atanh = z * (1 + zz * (1 / 3 + zz * (1 / 5 + zz * (1 / 7 + zz * (1 / 9)))))
    return np.int32(exponent) * 0.6931471805599453 + 2 * atanh


@kernel
def rough_log(x: float) -> float:
    """The same to 0.06, which a float's bits give at once."""
    return (np.float64(x).view(np.int64) - 0x3FF0000000000000) * (0.6931471805599453 / 2**52)


@kernel
def exp(x: float) -> float:
    """The exponential of a number between -700 and 700 to 1e-8, in a form that vectorises."""
    exponent = np.int32(x * 1.4426950408889634 + 1100.5) - 1100
    y = x - exponent * 0.6931471805599453
    series = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040)))))))
    return series * np.int64(np.int64(exponent + 1023) << 52).view(np.float64)


@kernel
def scramble(value: int | np.int64) -> np.uint64:
    """A well-mixed hash (SplitMix64's), which also turns a counter into random bits."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(counter: int) -> float:
    """A random number in (0, 1) that depends only on `counter`."""
    return (np.int64(scramble(counter) >> np.uint64(12)) + 0.5) / 2.0**52
