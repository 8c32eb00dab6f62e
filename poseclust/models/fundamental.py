"""The motion of a rigid body between two views whose cameras are unknown: a matrix of rank 2."""

import math

from ..kernels.algebra import (
    ZEROS,
    add,
    add_outer,
    apply,
    blend,
    cofactors,
    cross,
    dot,
    inner,
    times,
    times_transpose,
    transpose,
    weakest_axis,
)
from ..kernels.jit import entry
from ..kernels.polynomials import real_roots
from ..kernels.records import Fit, Setup
from . import homography, unary
from .affine import propose_plane
from .kinds.epipolar import Epipolar
from .kinds.epipolar_equations import eight_point, null_space, row_as_matrix
from .parts import across, load_planar, shift_directions, store_planar


@entry
def solve(setup: Setup, fit: Fit) -> int:
    """Seven matches leave a pencil A + x B, and det(A + x B) = 0 is a cubic."""
    null_space(fit, 7)
    first, second, cubic = row_as_matrix(fit.equations[7]), row_as_matrix(fit.equations[8]), fit.roots[0]
    cubic[0], cubic[1] = inner(cofactors(first), first) / 3, inner(cofactors(first), second)
    cubic[2], cubic[3] = inner(cofactors(second), first), inner(cofactors(second), second) / 3
    count = real_roots(fit.roots, 3)
    for index in range(count):
        store_planar(fit.solutions[index], blend(first, second, fit.roots[-1, index]))
    return count


@entry
def chart(setup: Setup, fit: Fit) -> float:
    """Rank 2 and unit norm. The tangent space holds what is at right angles to F and to the epipoles' product."""
    matrix = load_planar(fit.pose)
    src_epipole = weakest_axis(times_transpose(transpose(matrix), transpose(matrix)))
    matrix = add_outer(matrix, times(apply(matrix, src_epipole), -1.0), src_epipole)
    matrix = blend(ZEROS, matrix, 1 / math.sqrt(inner(matrix, matrix)))
    dst_epipole = weakest_axis(times_transpose(matrix, matrix))
    src_x, dst_x = across(src_epipole), across(dst_epipole)
    src_y, dst_y = cross(src_epipole, src_x), cross(dst_epipole, dst_x)
    shift_directions(fit, 0)
    store_planar(fit.pose, matrix)
    store_planar(fit.basis[0], add_outer(ZEROS, dst_epipole, src_x))
    store_planar(fit.basis[1], add_outer(ZEROS, dst_epipole, src_y))
    store_planar(fit.basis[2], add_outer(ZEROS, dst_x, src_epipole))
    store_planar(fit.basis[3], add_outer(ZEROS, dst_y, src_epipole))
    # Between the epipoles F is a unit 2x2 matrix: a quaternion, whose products with i, j and k complete it.
    a, b = dot(dst_x, apply(matrix, src_x)), dot(dst_x, apply(matrix, src_y))
    c, d = dot(dst_y, apply(matrix, src_x)), dot(dst_y, apply(matrix, src_y))
    others = ((-b, a, -d, c), (-c, d, a, -b), (-d, -c, b, a))
    for index in range(3):
        xx, xy, yx, yy = others[index]
        upper = add_outer(ZEROS, dst_x, add(times(src_x, xx), src_y, xy))
        store_planar(fit.basis[4 + index], add_outer(upper, dst_y, add(times(src_x, yx), src_y, yy)))
    return 1.0


MOTION = Epipolar(
    name="fundamental",
    src_dimension=2,
    dst_dimension=2,
    freedom=7,
    sample=2,
    kernels={
        "propose": propose_plane,
        "unary": unary.unfolded,
        "solve": solve,
        "start": eight_point,
        "chart": chart,
    },
    shears=True,
    span=0,
    mirrors=True,
    can_mirror=False,
    planar=homography.PLANE,
)
