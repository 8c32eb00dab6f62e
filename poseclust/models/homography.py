"""Projective maps of the plane.

The scale is fixed by w = 1 at the centre of the matches, which no usable homography sends to infinity.
"""

import numpy as np

from ..kernels.algebra import add_outer, column, isotropy, linear_part, row_of, times
from ..kernels.jit import entry
from ..kernels.records import Array, Fit, Setup
from . import unary
from .affine import draw, propose_plane
from .kinds.point_map import PointMap
from .parts import PERSPECTIVE_SIGMA, affine_directions, plane_rotation


@entry
def chart(setup: Setup, fit: Fit) -> float:
    length = affine_directions(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))
    for axis in range(2):
        fit.basis[length + axis, 3, axis] = 1
        fit.stiffness[length + axis] = 1 / PERSPECTIVE_SIGMA**2
    slope_at_centre = add_outer(linear_part(fit.pose), times(column(fit.pose, 0, 3), -1.0), row_of(fit.pose, 3))
    return isotropy(slope_at_centre, 2)


class Homography(PointMap):
    perspective, fixed_last_row = True, False

    def gauge(self, matrix: Array) -> Array:
        """The last entry is 1, unless the origin goes to infinity; then the norm is."""
        (a, b, u), (c, d, v), (x, y, corner) = matrix.tolist()
        finite = corner**2 * (a * a + b * b + c * c + d * d) > 1e-18 * (x * x + y * y) * (u * u + v * v)
        return super().gauge(matrix) if finite or (corner != 0 and x == y == 0) else matrix / np.linalg.norm(matrix)

    def example_matrix(self, rng: np.random.Generator) -> Array:
        matrix = super().example_matrix(rng)
        matrix[2, :2] = rng.choice([-1, 1], 2) * rng.uniform(4e-4, 9e-4, 2)
        return matrix


PLANE = Homography(
    name="homography",
    src_dimension=2,
    dst_dimension=2,
    freedom=8,
    sample=2,
    kernels={"propose": propose_plane, "chart": chart, "unary": unary.unfolded},
    shears=True,
    span=2,
    mirrors=True,
    bend=0.2,
    holds=("affine",),
    draw=draw,
)
