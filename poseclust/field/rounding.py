"""How coarsely dst is rounded. No noise is learnt as finer than that, or exact ties would pass for a perfect fit."""

import math

import numpy as np

from ..kernels.constants import MOST_ROUNDING
from ..kernels.jit import kernel
from ..kernels.records import Array

EXAMINED = 256  # matches; whole pixels then give about a hundred ties


@kernel
def _lattice_step(points: Array, finest: float) -> float:
    """The step of one lattice that holds all of dst, by Euclid's algorithm; 0 if there is none."""
    step = 0.0
    for i in range(1, min(points.shape[1], 32)):
        rest = abs(points[i % 2, i] - points[i % 2, i - 1])
        while rest > finest:
            step, rest = rest, abs(step - rest * np.rint(step / rest))
        if rest > 1e-3 * finest:
            return 0.0
    return step


@kernel
def _tie_rate(xs: Array, ys: Array) -> float:
    """How often two different points share an x or a y. It also sees a mixture of lattices, as in a pyramid."""
    count, ties = len(xs), 0
    for i in range(count):
        for j in range(i):
            ties += (xs[i] == xs[j]) != (ys[i] == ys[j])
    return ties / max(count * (count - 1), 1)


@kernel
def rounding_step(points: Array, spread: float) -> float:
    """Of (2, n) points with this spread."""
    coarsest = 2 * MOST_ROUNDING * spread
    step = _lattice_step(points, 1e-5 * spread)
    if step:
        return min(step, coarsest)
    step = _tie_rate(points[0], points[1]) * math.sqrt(12) * spread
    return step if step < coarsest else 0.0
