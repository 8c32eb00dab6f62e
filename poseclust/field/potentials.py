"""The terms of the field's energy U. A site's pose is f(P) = shift + linear (P - P_i), stored as a 3x4 matrix."""

from ..kernels.algebra import ZEROS, Mat, blend, determinant, inner, isotropy, times_transpose, trace
from ..kernels.jit import kernel
from ..kernels.records import CAMERA, CONFORMAL, FIXED, UNFOLDED, Record

POTENTIALS = ("truncated", "geman-mcclure", "tukey")
TRUNCATED, GEMAN_MCCLURE = range(2)

# Local affine maps drift apart with distance, so an edge's unit grows by this share of its length in dst.
DRIFT = 0.05
# Classes with a free linear part pay the determinant weight as its isotropy falls from here to 0.
FLATTEST = 0.2


@kernel
def pair_cost(potential: int, difference: float, truncation: float) -> tuple[float, float]:
    """The bounded cost of a squared pose difference, and its slope."""
    if potential == TRUNCATED:
        return min(difference, truncation), 1.0 if difference < truncation else 0.0
    if potential == GEMAN_MCCLURE:
        shrink = 1 / (1 + difference / truncation)
        return difference * shrink, shrink * shrink
    rest = max(1 - difference / (3 * truncation), 0.0)
    return min(difference, 3 * truncation) * (1 + rest + rest * rest) / 3, rest * rest


@kernel
def unary_cost(setup: Record, linear: Mat) -> float:
    """How far a linear part is from the class: a |O O' - I|^2 + b (det O - 1)^2, or its like."""
    dimension = setup.dst_dimension
    if setup.unary == FIXED:
        return 0.0
    if setup.unary == UNFOLDED:
        evenness = isotropy(linear, dimension)
        return setup.determinant * max(1 - (abs(evenness) if setup.reflection else evenness) / FLATTEST, 0.0) ** 2
    gram, volume = times_transpose(linear, linear), determinant(linear, dimension)
    if setup.unary == CONFORMAL:
        gram, volume = blend(ZEROS, gram, dimension / trace(gram)), isotropy(linear, dimension)
    if setup.framing == CAMERA:  # a projection has no determinant
        volume = 1.0
    skew = inner(gram, gram) - 2 * trace(gram) + dimension
    return setup.orthogonality * skew + setup.determinant * ((abs(volume) if setup.reflection else volume) - 1) ** 2
