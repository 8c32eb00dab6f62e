"""Projective maps of the plane.

The scale is fixed by w = 1 at the centre of the matches, which no usable homography sends to infinity.
"""

from dataclasses import replace

import numpy as np

from ..inputs.camera import Camera, Cameras
from ..kernels.algebra import ZEROS, add_outer, apply, cofactors, column, dot, isotropy, linear_part, row_of, times
from ..kernels.buffers import Matches
from ..kernels.constants import PERSPECTIVE_SIGMA
from ..kernels.jit import entry
from ..kernels.records import EXTRA, Array, Fit, Setup
from . import unary
from .affine import draw, propose_plane
from .contract import PoseClass, Prepared
from .gaussian import Gaussian
from .kinds.point_map import PointMap
from .kinds.views import prepare_views
from .parts import affine_directions, homogeneous, plane_rotation, store_planar
from .radial import radial_direction, with_radial_term
from .rays import set_focal


@entry
def solve(setup: Setup, fit: Fit) -> int:
    """Three points on each side are a projective basis, and the fourth sets its scales."""
    src, dst, picks = fit.block.src, fit.block.dst, fit.picks
    before = homogeneous(src, picks[0]), homogeneous(src, picks[1]), homogeneous(src, picks[2])
    after = homogeneous(dst, picks[0]), homogeneous(dst, picks[1]), homogeneous(dst, picks[2])
    src_duals, dst_duals = cofactors(before), cofactors(after)
    src_fourth, dst_fourth = apply(src_duals, homogeneous(src, picks[3])), apply(dst_duals, homogeneous(dst, picks[3]))
    # Each of the four triangles must keep its orientation, or each reverse it; otherwise the horizon cuts the sample.
    area = dot(src_duals[0], before[0])
    hand = area * dot(dst_duals[0], after[0])
    scales = dst_fourth[0] / src_fourth[0], dst_fourth[1] / src_fourth[1], dst_fourth[2] / src_fourth[2]
    if not ((hand * scales[0] > 0) & (hand * scales[1] > 0) & (hand * scales[2] > 0) & (setup.reflection | (hand > 0))):
        return 0
    matrix = ZEROS
    for corner in range(3):
        matrix = add_outer(matrix, times(after[corner], abs(scales[corner]) / area), src_duals[corner])
    store_planar(fit.solutions[0], matrix)
    set_focal(fit.solutions[0], 0.0)
    return 1


@entry
def chart(setup: Setup, fit: Fit) -> float:
    length = affine_directions(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))
    for axis in range(2):
        fit.basis[length + axis, 3, axis] = 1
        fit.stiffness[length + axis] = 1 / PERSPECTIVE_SIGMA**2
    radial_direction(setup, fit, fit.pose[EXTRA, 1])
    slope_at_centre = add_outer(linear_part(fit.pose), times(column(fit.pose, 0, 3), -1.0), row_of(fit.pose, 3))
    return isotropy(slope_at_centre, 2)


class Homography(PointMap):
    perspective, fixed_last_row = True, False

    def prepare(self, matches: Matches, cameras: Cameras) -> Prepared:
        """A camera only says where a radial term is centred, and in which unit."""
        if not (isinstance(cameras.distortion, str) and cameras.distortion == "radial"):
            return super().prepare(matches, cameras)
        if cameras.camera is None:
            raise ValueError("distortion='radial' needs camera=, the picture's width and height or its 3x3 matrix")
        prepared = prepare_views(self, matches, cameras)
        assert prepared.lens is not None
        (fx, skew, _), (_, fy, _), _ = prepared.lens.matrix.tolist()
        if skew or not fx == fy > 0:
            raise ValueError("for a homography's radial term, camera must have one positive focal length and no skew")
        return prepared

    def by_focal(self, matrix: Array) -> Array:
        """It can take up any."""
        return np.zeros((3, 3))

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        _, turned, zoom = super().inverse(gaussian, lens)
        return self, turned._replace(extras=gaussian.extras), zoom

    def gauge(self, matrix: Array) -> Array:
        """The last entry is 1, unless the origin goes to infinity; then the norm is."""
        (a, b, u), (c, d, v), (x, y, corner) = matrix.tolist()
        finite = corner**2 * (a * a + b * b + c * c + d * d) > 1e-18 * (x * x + y * y) * (u * u + v * v)
        return super().gauge(matrix) if finite or (corner != 0 and x == y == 0) else matrix / np.linalg.norm(matrix)

    def example_matrix(self, rng: np.random.Generator) -> Array:
        matrix = super().example_matrix(rng)
        matrix[2, :2] = rng.choice([-1, 1], 2) * rng.uniform(4e-4, 9e-4, 2)
        return matrix


_UNDISTORTED = Homography(
    name="homography",
    src_dimension=2,
    dst_dimension=2,
    freedom=8,
    sample=2,
    kernels={"propose": propose_plane, "solve": solve, "chart": chart, "unary": unary.unfolded},
    shears=True,
    span=2,
    mirrors=True,
    holds=("affine",),
    draw=draw,
)
PLANE = replace(_UNDISTORTED, distorted=with_radial_term(_UNDISTORTED))
