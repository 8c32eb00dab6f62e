"""Pieces that several pose classes are built from: rotations, tangent directions, proposals and frames."""

import math

import numpy as np

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    blend,
    column,
    cross,
    dot,
    doubled,
    inner,
    inverted,
    linear_part,
    row_of,
    set_column,
    set_linear_part,
    times,
    times_transpose,
    trace,
    transpose,
    unit,
    weakest_axis,
)
from ..kernels.constants import LEAST_ISOTROPY, SHEAR_SIGMA
from ..kernels.jit import inlined, kernel
from ..kernels.records import DST, EXTRA, SRC, Array, Fit, Setup, SiteScratch

_PLANAR_AXES = (0, 1, 3)

# Bases of the skew matrices and of the symmetric ones without trace; the plane's come first.
TURNS = np.array(
    [[[0, -1, 0], [1, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, -1], [0, 1, 0]], [[0, 0, 1], [0, 0, 0], [-1, 0, 0]]], float
)
SHEARS = np.array(
    [
        [[1, 0, 0], [0, -1, 0], [0, 0, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 0]],
        [[0, 0, 1], [0, 0, 0], [1, 0, 0]],
        [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
        np.diag([1, 1, -2]) / math.sqrt(3),
    ]
) / math.sqrt(2)  # of unit norm, as the prior reads a pose's shear by projecting it on them


@kernel
def plane_rotation(linear: Mat, hand: float) -> Mat:
    """The rotation of the plane (with a mirror if `hand` is -1) that is nearest to `linear`."""
    x, y = linear[0][0] + hand * linear[1][1], linear[1][0] - hand * linear[0][1]
    cosine, sine, _ = unit((x if x * x + y * y > 1e-290 else 1.0, y, 0.0))
    return (cosine, -hand * sine, 0.0), (sine, hand * cosine, 0.0), ZERO


@kernel
def across(axis: Vec) -> Vec:
    """Some unit vector at right angles to a unit vector."""
    return unit(cross(axis, IDENTITY[0] if abs(axis[0]) < 0.7 else IDENTITY[1]))


@kernel
def space_rotation(linear: Mat, hand: float) -> Mat:
    """The same in space, for any rank: pair the weakest singular vectors, which leaves a problem in their planes."""
    if not inner(linear, linear) > 0:
        linear = IDENTITY
    columns = transpose(linear)
    src_normal = weakest_axis(times_transpose(columns, columns))
    src_x = across(src_normal)
    src_y = cross(src_normal, src_x)
    image_x, image_y = apply(linear, src_x), apply(linear, src_y)
    dst_x = unit(image_x if dot(image_x, image_x) > dot(image_y, image_y) else image_y)
    dst_normal = cross(image_x, image_y)
    is_a_line = dot(dst_normal, dst_normal) < 1e-20 * inner(linear, linear) ** 2
    dst_y = across(dst_x) if is_a_line else unit(cross(dst_normal, dst_x))
    within = (dot(dst_x, image_x), dot(dst_x, image_y), 0.0), (dot(dst_y, image_x), dot(dst_y, image_y), 0.0), ZERO
    turn = plane_rotation(within, 1.0)
    rotation = add_outer(ZEROS, times(cross(dst_x, dst_y), hand), src_normal)
    rotation = add_outer(rotation, dst_x, add(times(src_x, turn[0][0]), src_y, turn[0][1]))
    return add_outer(rotation, dst_y, add(times(src_x, turn[1][0]), src_y, turn[1][1]))


@kernel
def affine_fit(setup: Setup, scatter: Mat, products: Mat, ridge: float) -> Mat:
    """Least squares for a linear part from centred moments. The stiffer classes need only what `chart` projects."""
    if not (setup.shears or setup.start):
        return blend(ZEROS, products, setup.src_dimension / (trace(scatter) + 1e-300))
    return times_transpose(products, inverted(blend(scatter, IDENTITY, ridge * trace(scatter) + 1e-30), False)[0])


@kernel
def set_affine(pose: Array, linear: Mat, shift: Vec) -> None:
    set_linear_part(pose, linear)
    set_column(pose, 0, 3, shift)
    for col in range(4):
        pose[3, col], pose[EXTRA, col] = col == 3, 0.0


@kernel
def shift_directions(fit: Fit, dimension: int) -> int:
    """Scale the pose to a corner of 1, and begin the tangent basis with the shifts. Returns the basis's length."""
    corner = fit.pose[3, 3]
    for row in range(4):
        for col in range(4):
            fit.pose[row, col] /= corner
    for direction in range(len(fit.basis)):
        fit.stiffness[direction] = 0
        for row in range(len(fit.pose)):
            for col in range(4):
                fit.basis[direction, row, col] = direction == row and col == 3 and row < dimension
    return dimension


@kernel
def linear_directions(fit: Fit, length: int, generators: Array, count: int, rotation: Mat, stiffness: float) -> int:
    """Append the first `count` of generator x rotation to the basis."""
    for index in range(count):
        set_linear_part(fit.basis[length + index], times_transpose(linear_part(generators[index]), transpose(rotation)))
        fit.stiffness[length + index] = stiffness
    return length + count


@kernel
def similarity_directions(fit: Fit, dimension: int, rotation: Mat) -> int:
    """Shifts, turns and, last, zoom."""
    length = linear_directions(fit, shift_directions(fit, dimension), TURNS, 2 * dimension - 3, rotation, 0.0)
    set_linear_part(fit.basis[length], rotation)
    return length + 1


@kernel
def affine_directions(fit: Fit, dimension: int, rotation: Mat) -> int:
    """Those of a similarity, then the shears."""
    length = similarity_directions(fit, dimension, rotation)
    return linear_directions(fit, length, SHEARS, 3 * dimension - 4, rotation, 1 / SHEAR_SIGMA**2)


@kernel
def offsets_of(scratch: SiteScratch, neighbour: int, index: int) -> tuple[Vec, Vec]:
    """From the site to one of the neighbours that a proposal draws on, in src and in dst."""
    samples, row = scratch.samples, 6 * neighbour
    return doubled(column(samples, row + SRC, index)), doubled(column(samples, row + DST, index))


@kernel
def hand_of(scratch: SiteScratch, index: int) -> float:
    return np.float64(scratch.samples[-1, index])


@kernel
def put_proposal(scratch: SiteScratch, index: int, linear: Mat) -> None:
    set_column(scratch.maps, 0, index, linear[0])
    set_column(scratch.maps, 3, index, linear[1])
    set_column(scratch.maps, 6, index, linear[2])


@kernel
def unfolded(linear: Mat, isotropic: float, hand: float) -> Mat:
    """`linear`, or a map that wins no votes if it has collapsed or has the wrong `hand` (0 for either)."""
    allowed = (isotropic if hand else abs(isotropic)) > LEAST_ISOTROPY
    return blend(ZEROS, linear, 1.0 if allowed else math.nan)


@kernel
def plane_similarity(scratch: SiteScratch, index: int) -> Mat:
    """The similarity that carries one neighbour's src offset to its dst offset."""
    src, dst = offsets_of(scratch, 0, index)
    hand = hand_of(scratch, index)
    turned = add_outer(add_outer(ZEROS, dst, src), (-dst[1], dst[0], 0.0), (-hand * src[1], hand * src[0], 0.0))
    return blend(ZEROS, turned, 1 / dot(src, src))


@inlined
def triad(first: Vec, second: Vec) -> Mat:
    """Orthonormal axes, as rows, that treat two vectors alike."""
    bisector, normal = unit(add(unit(first), unit(second), 1.0)), unit(cross(first, second))
    return bisector, cross(normal, bisector), normal


@inlined
def space_similarity(scratch: SiteScratch, index: int) -> tuple[Mat, float]:
    """The rotation and zoom that carry two neighbours' src offsets to their dst offsets."""
    src_a, dst_a = offsets_of(scratch, 0, index)
    src_b, dst_b = offsets_of(scratch, 1, index)
    before, after = triad(src_a, src_b), triad(dst_a, dst_b)
    rotation = add_outer(add_outer(ZEROS, after[0], before[0]), after[1], before[1])
    rotation = add_outer(rotation, times(after[2], hand_of(scratch, index)), before[2])
    return rotation, math.sqrt((dot(dst_a, dst_a) + dot(dst_b, dst_b)) / (dot(src_a, src_a) + dot(src_b, src_b)))


@kernel
def reframe_src(pose: Array, frames: Array, inwards: bool, out: Array) -> tuple[Vec, float]:
    """Carry a pose's src side into `frames` or out of them. Returns the centre and scale that do the same for dst."""
    src_centre, src_scale, dst_centre, dst_scale = row_of(frames, 0), frames[0, 3], row_of(frames, 1), frames[1, 3]
    if not inwards:
        src_centre, src_scale = times(src_centre, -1 / src_scale), 1 / src_scale
        dst_centre, dst_scale = times(dst_centre, -1 / dst_scale), 1 / dst_scale
    for row in range(4):
        linear = row_of(pose, row)
        out[row, 3] = pose[row, 3] + dot(linear, src_centre)
        out[row, 0], out[row, 1], out[row, 2] = times(linear, src_scale)
        out[EXTRA, row] = pose[EXTRA, row]
    return dst_centre, dst_scale


@kernel
def homogeneous(points: Array, index: int) -> Vec:
    return points[0, index], points[1, index], 1.0


@kernel
def load_planar(pose: Array) -> Mat:
    """Rows and columns (x, y, w)."""
    return (
        (pose[0, 0], pose[0, 1], pose[0, 3]),
        (pose[1, 0], pose[1, 1], pose[1, 3]),
        (pose[3, 0], pose[3, 1], pose[3, 3]),
    )


@kernel
def store_planar(pose: Array, matrix: Mat) -> None:
    for axis in range(3):
        row = _PLANAR_AXES[axis]
        pose[row, 0], pose[row, 1], pose[row, 2], pose[row, 3] = matrix[axis][0], matrix[axis][1], 0.0, matrix[axis][2]
        pose[2, row] = 0.0


def any_rotation(rng: np.random.Generator, dimension: int) -> Array:
    from scipy.stats import special_ortho_group

    return special_ortho_group.rvs(dimension, random_state=rng)


def nearest_conformal(matrices: Array, zoom: float | None) -> Array:
    """Make each linear part a rotation times `zoom`, or times the zoom that fits it best."""
    size = matrices.shape[2] - 1
    left, sigmas, right = np.linalg.svd(matrices[:, :size, :size])
    matrices[:, :size, :size] = left @ right * (zoom or sigmas.mean(axis=1)[:, None, None])
    return matrices
