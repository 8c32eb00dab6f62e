"""Projective maps of the plane.

The scale is fixed by w = 1 at the centre of the matches, which no usable homography sends to infinity.
"""

from ..kernels.algebra import add_outer, column, isotropy, linear_part, row_of, times
from ..kernels.jit import entry
from ..kernels.records import SEPARATE, UNFOLDED, Record
from .affine import propose_plane
from .base import PoseClass
from .mapping import GEOMETRY
from .parts import PERSPECTIVE_SIGMA, affine_directions, plane_rotation


@entry
def chart(fit: Record) -> float:
    length = affine_directions(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))
    for axis in range(2):
        fit.basis[length + axis, 3, axis] = 1
        fit.stiffness[length + axis] = 1 / PERSPECTIVE_SIGMA**2
    slope_at_centre = add_outer(linear_part(fit.pose), times(column(fit.pose, 0, 3), -1.0), row_of(fit.pose, 3))
    return isotropy(slope_at_centre, 2)


PLANE = PoseClass(
    "homography",
    2,
    2,
    8,
    2,
    UNFOLDED,
    SEPARATE,
    GEOMETRY | {"propose": propose_plane, "chart": chart},
    mirrors=True,
    bend=0.2,
)
