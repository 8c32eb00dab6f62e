"""Polynomials: the real roots that minimal solvers need, and the monomials of smooth functions."""

import math

import numpy as np

from .algebra import Vec, exp, rough_log, set_column
from .jit import kernel
from .records import Array

_REACH = 3.0  # spreads beyond which a smooth function is held level, as no match has shown it there
_STEPS = 60


@kernel
def add_product(polynomial: Array, a: Vec, b: Vec, factor: float) -> None:
    """Add `factor` times the product of two quadratics. Coefficients run from the constant up."""
    for i in range(3):
        for j in range(3):
            polynomial[i + j] += factor * a[i] * b[j]


@kernel
def evaluate(polynomial: Array, degree: int, x: float) -> tuple[float, float]:
    """The value and the slope."""
    value, slope = polynomial[degree], 0.0
    for power in range(degree - 1, -1, -1):
        value, slope = value * x + polynomial[power], slope * x + value
    return value, slope


@kernel
def _middle(low: float, high: float) -> float:
    """Nearer to the smaller end, as a bound on the roots may lie far beyond them."""
    low_weight, high_weight = math.sqrt(1 + abs(high)), math.sqrt(1 + abs(low))
    return (low * low_weight + high * high_weight) / (low_weight + high_weight)


@kernel
def _root_between(polynomial: Array, degree: int, low: float, high: float, rising: bool, tolerance: float) -> float:
    """Newton's method, with a bisection wherever it would leave the bracket or is slow."""
    x, last = _middle(low, high), math.inf
    for _ in range(_STEPS):
        value, slope = evaluate(polynomial, degree, x)
        low, high = (low, x) if (value > 0) == rising else (x, high)
        step = value / slope
        if abs(step) <= tolerance * abs(x):
            return x - step
        x, last = x - step if low < x - step < high and 2 * abs(step) < last else _middle(low, high), abs(step)
    return x


@kernel
def _cubic_roots(cubic: Array, roots: Array) -> int:
    """In order; returns their number. The closed form gives the one that stands apart, which leaves a quadratic."""
    a, b, c = cubic[2] / (3 * cubic[3]), cubic[1] / cubic[3], cubic[0] / cubic[3]
    q, r = a * a - b / 3, a * a * a + (c - a * b) / 2
    if r * r < q * q * q:
        apart = -2 * math.copysign(math.sqrt(q), r) * math.cos(math.acos(min(abs(r) / math.sqrt(q * q * q), 1.0)) / 3)
    else:
        part = -np.cbrt(r + math.copysign(math.sqrt(abs(r * r - q * q * q)), r))
        apart = part + q / part if part else 0.0
    value, slope = evaluate(cubic, 3, apart - a)
    roots[0] = apart = apart - a - (value / slope if slope else 0.0)
    if abs(apart) ** 3 > abs(c):  # divide it out from the end that loses no digits
        middle, product = (b + c / apart) / (2 * apart), -c / apart
    else:
        middle, product = -(3 * a + apart) / 2, b + apart * (3 * a + apart)
    if not middle * middle > product:
        return 1
    outer = middle + math.copysign(math.sqrt(middle * middle - product), middle)
    low, high = min(outer, product / outer), max(outer, product / outer)
    roots[0], roots[1], roots[2] = min(apart, low), min(max(apart, low), high), max(apart, high)
    return 3


@kernel
def real_roots(table: Array, degree: int) -> int:
    """Put the real roots of the polynomial in `table[0]`, a cubic or higher, into `table[-1]`, and return their number.

    The roots of each derivative bracket those of the one before it, and need less precision.
    The other rows of `table` are scratch.
    """
    bound, roots = 0.0, table[-1]
    for power in range(degree):
        ratio = abs(table[0, power] / table[0, degree])
        if not ratio < math.inf:
            return 0
        bound = max(bound, rough_log(ratio) / (degree - power))
    bound = 2.2 * exp(bound)  # Fujiwara's, with room for the rough logs
    for order in range(1, degree - 2):
        for power in range(degree - order + 1):
            table[order, power] = (power + 1) * table[order - 1, power + 1]
    count = _cubic_roots(table[degree - 3], roots)
    for order in range(degree - 4, -1, -1):
        polynomial, low, found = table[order], -bound, 0
        below = evaluate(polynomial, degree - order, low)[0] < 0
        for index in range(count + 1):
            high = roots[index] if index < count else bound
            if (evaluate(polynomial, degree - order, high)[0] < 0) != below:
                roots[found] = _root_between(polynomial, degree - order, low, high, below, 1e-2 if order else 1e-7)
                found, below = found + 1, not below
            low = high
        count = found
    return count


@kernel
def _held(x: float) -> float:
    return min(max(x, -_REACH), _REACH)


@kernel
def monomials(points: Array, count: int, dimension: int, out: Array) -> int:
    """Ten rows: 1, x, y and their products up to cubes (the first six are quadratic), or in space up to squares."""
    for i in range(count):
        x, y, z = _held(points[0, i]), _held(points[1, i]), _held(points[2, i])
        set_column(out, 0, i, (1.0, x, y))
        set_column(out, 3, i, (x * x, x * y, y * y))
        set_column(out, 6, i, (x * x * x, x * x * y, x * y * y) if dimension == 2 else (z, x * z, y * z))
        out[9, i] = y * y * y if dimension == 2 else z * z
    return 10
