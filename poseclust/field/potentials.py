"""The pair term of the field's energy U. A site's pose is f(P) = shift + linear (P - P_i), stored as a 3x4 matrix."""

from ..kernels.jit import kernel

POTENTIALS = ("truncated", "geman-mcclure", "tukey")
TRUNCATED, GEMAN_MCCLURE = range(2)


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
