"""Unary terms of the field's energy: how far a site's linear part O is from the class.

Each returns the cost, and a bound on half its curvature that is 0 where the term is flat.
"""

from ..kernels.algebra import ZEROS, Mat, blend, determinant, inner, isotropy, times_transpose, trace
from ..kernels.jit import entry, kernel
from ..kernels.records import Setup

FLATTEST = 0.2  # a free linear part pays the determinant weight as its isotropy falls from here to 0


@kernel
def _departure(setup: Setup, gram: Mat, volume: float) -> tuple[float, float]:
    """a |O O' - I|^2 + b (det O - 1)^2."""
    skew = inner(gram, gram) - 2 * trace(gram) + setup.dst_dimension
    cost = setup.orthogonality * skew + setup.determinant * ((abs(volume) if setup.reflection else volume) - 1) ** 2
    return cost, 4 * setup.orthogonality + 3 * setup.determinant


@kernel
def from_rotation(setup: Setup, linear: Mat) -> tuple[float, float]:
    cost, curvature = _departure(setup, times_transpose(linear, linear), determinant(linear, setup.dst_dimension))
    return cost, curvature * max(inner(linear, linear) / setup.dst_dimension, 1.0) ** 2


@entry
def none(setup: Setup, linear: Mat) -> tuple[float, float]:
    return 0.0, 0.0


@entry
def rotation(setup: Setup, linear: Mat) -> tuple[float, float]:
    return from_rotation(setup, linear)


@entry
def conformal(setup: Setup, linear: Mat) -> tuple[float, float]:
    """As for a rotation, with O scaled to unit size. A projection has no determinant."""
    dimension, gram = setup.dst_dimension, times_transpose(linear, linear)
    volume = isotropy(linear, dimension) if dimension == setup.src_dimension else 1.0
    cost, curvature = _departure(setup, blend(ZEROS, gram, dimension / trace(gram)), volume)
    return cost, curvature * dimension / inner(linear, linear)


@entry
def unfolded(setup: Setup, linear: Mat) -> tuple[float, float]:
    """Resists collapse, and a mirror where none is allowed."""
    roundness = isotropy(linear, setup.dst_dimension)
    cost = setup.determinant * max(1 - (abs(roundness) if setup.reflection else roundness) / FLATTEST, 0.0) ** 2
    return cost, 2 / FLATTEST**2 * setup.determinant * setup.dst_dimension / inner(linear, linear) if cost else 0.0
