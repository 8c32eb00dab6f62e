"""Between a fit's frames and the cameras' own coordinates, for the classes that know or learn a focal length.

Matches reach the kernels as rays (x, y, 1) of a stated camera. Where the focal length is learnt, the first parameter
beside the matrix is the log of its ratio to the stated one; otherwise that parameter stays 0. The second is `radial`'s.
"""

import math

from ..kernels.algebra import ZEROS, Mat, Vec, apply, blend, inner, times, times_transpose, transpose, uniform, unit
from ..kernels.jit import kernel
from ..kernels.records import EXTRA, Array, Fit, Setup
from .parts import homogeneous

FOCAL_SIGMA = 0.6  # of the log focal length: two sigmas reach from 110 degrees across the picture to 14
_MOST_FOCAL = 3.0  # in the log; no lens is 20 times off the usual one, and a free fit must not overflow


@kernel
def product(a: Mat, b: Mat) -> Mat:
    return times_transpose(a, transpose(b))


@kernel
def skew(a: Vec) -> Mat:
    """The matrix of the cross product with `a`."""
    return (0.0, -a[2], a[1]), (a[2], 0.0, -a[0]), (-a[1], a[0], 0.0)


@kernel
def normalised(matrix: Mat) -> Mat:
    return blend(ZEROS, matrix, 1 / math.sqrt(inner(matrix, matrix)))


@kernel
def to_rays(setup: Setup, fit: Fit, side: int, log_focal: float) -> Mat:
    """The matrix that takes homogeneous points of one side, in the fit's frames, to rays."""
    outer, shrink = setup.frames[side, 3], math.exp(-log_focal)
    x, y = setup.frames[side, 0] + outer * fit.frames[side, 0], setup.frames[side, 1] + outer * fit.frames[side, 1]
    scale = outer * fit.frames[side, 3] * shrink
    return (scale, 0.0, x * shrink), (0.0, scale, y * shrink), (0.0, 0.0, 1.0)


@kernel
def undone(lift: Mat) -> Mat:
    """The inverse of what `to_rays` gave."""
    factor = 1 / lift[0][0]
    return (factor, 0.0, -lift[0][2] * factor), (0.0, factor, -lift[1][2] * factor), lift[2]


@kernel
def bearing(lift: Mat, points: Array, index: int) -> Vec:
    """A ray's idle coordinate is 1 if it points backwards, as only those of `sphere.to_ray` may."""
    return times(unit(apply(lift, homogeneous(points, index))), 1 - 2 * points[2, index])


@kernel
def held_focal(setup: Setup, pose: Array) -> float:
    """The pose's log focal length, within its bounds."""
    return min(max(pose[EXTRA, 0], -_MOST_FOCAL), _MOST_FOCAL) if setup.learns_focal else 0.0


@kernel
def drawn_focal(setup: Setup, fit: Fit) -> float:
    """A log focal length for a minimal sample to be solved with. It depends only on the picks."""
    counter = 0
    for pick in fit.picks[: setup.minimal]:
        counter = 131 * counter + pick
    return 4 * FOCAL_SIGMA * (uniform(counter) - 0.5) if setup.learns_focal else 0.0


@kernel
def set_focal(pose: Array, log_focal: float) -> None:
    pose[EXTRA, 0], pose[EXTRA, 1], pose[EXTRA, 2], pose[EXTRA, 3] = log_focal, 0.0, 0.0, 0.0


@kernel
def focal_direction(fit: Fit, index: int) -> None:
    """Complete the direction whose matrix is the pose's derivative by the log focal length, and give it its prior.

    The matrix's own scale is taken out of it, so that the prior reads the focal length alone.
    """
    direction, along, size = fit.basis[index], 0.0, 0.0
    for row in range(4):
        for col in range(4):
            along += direction[row, col] * fit.pose[row, col]
            size += fit.pose[row, col] * fit.pose[row, col]
    for row in range(4):
        for col in range(4):
            direction[row, col] -= along / size * fit.pose[row, col]
    direction[EXTRA, 0], fit.stiffness[index] = 1.0, 1 / FOCAL_SIGMA**2


@kernel
def clear_basis(fit: Fit) -> None:
    for direction in range(len(fit.basis)):
        fit.stiffness[direction] = 0
        for row in range(len(fit.pose)):
            for col in range(4):
                fit.basis[direction, row, col] = 0


@kernel
def pick_apart(fit: Fit, picks: int, parts: int, count: int, draw: int) -> None:
    """Fill the first `picks` from the first `count` columns: one from each of so many parts, so that they differ."""
    for index in range(picks):
        low, high = index % parts * count // parts, (index % parts + 1) * count // parts
        fit.picks[index] = (low + int(uniform(8 * draw + index) * (high - low)) + draw) % count


@kernel
def distinct_columns(fit: Fit) -> int:
    """How many matches the block holds, without the copies of the last that pad it."""
    src, dst, count = fit.block.src, fit.block.dst, fit.block.count
    while count > 1 and homogeneous(src, count - 1) == homogeneous(src, count - 2):
        if homogeneous(dst, count - 1) != homogeneous(dst, count - 2):
            break
        count -= 1
    return count
