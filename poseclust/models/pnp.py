"""A rigid template before a calibrated camera.

dst is in the camera's normalised coordinates, and rows x, y and w of the pose hold [R | t].
"""

import math

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add_outer,
    cross,
    dot,
    inner,
    linear_part,
    row_of,
    times,
    times_transpose,
    transpose,
    unit,
    weakest_axis,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, unary
from .kinds.projection import Projection
from .parts import TURNS, any_rotation, hand_of, offsets_of, put_proposal, shift_directions, space_rotation

_ROWS = (0, 1, 3)


@kernel
def _load(pose: Array) -> tuple[Mat, Vec]:
    return (row_of(pose, 0), row_of(pose, 1), row_of(pose, 3)), (pose[0, 3], pose[1, 3], pose[3, 3])


@kernel
def _store(pose: Array, linear: Mat, shift: Vec) -> None:
    for axis in range(3):
        row = _ROWS[axis]
        pose[row, 0], pose[row, 1], pose[row, 2] = linear[axis]
        pose[row, 3] = shift[axis]


@entry
def propose(setup: Setup, scratch: SiteScratch) -> None:
    """Scaled orthographic views of the triangle that the site makes with two neighbours; each has two."""
    for index in range(PROPOSALS):
        src_a, dst_a = offsets_of(scratch, 0, index)
        src_b, dst_b = offsets_of(scratch, 1, index)
        normal = cross(src_a, src_b)
        inverse = 1 / dot(normal, normal)
        dual_a, dual_b = times(cross(src_b, normal), inverse), times(cross(normal, src_a), inverse)
        x, y, _ = within = add_outer(add_outer(ZEROS, dst_a, dual_a), dst_b, dual_b)
        # Rows of equal length at right angles need parts (u, v) along the normal with (u + iv)^2 = real + i imaginary.
        real, imaginary = dot(y, y) - dot(x, x), -2 * dot(x, y)
        size = math.sqrt(real * real + imaginary * imaginary)
        u, v = math.sqrt(max(size + real, 0.0) / 2), math.copysign(math.sqrt(max(size - real, 0.0) / 2), imaginary)
        put_proposal(
            scratch, index, add_outer(within, (u, v, 0.0), times(normal, hand_of(scratch, index) * math.sqrt(inverse)))
        )


@entry
def start(fit: Fit) -> None:
    """Put the template on the ray through its image, at the depth that gives the affine map's zoom."""
    view = linear_part(fit.pose)
    ray = (fit.pose[0, 3], fit.pose[1, 3], 1.0)
    # Near the ray, a point's image moves by [I, -ray] R / depth.
    sideways = transpose(((1.0, 0.0, -ray[0]), (0.0, 1.0, -ray[1]), ZERO))
    rotation = space_rotation(times_transpose(sideways, transpose(view)), 1.0)
    _store(fit.pose, rotation, times(ray, math.sqrt((1 + dot(ray, ray)) / inner(view, view))))


@entry
def chart(setup: Setup, fit: Fit) -> float:
    linear, shift = _load(fit.pose)
    rotation = space_rotation(linear, 1.0)
    shift = times(shift, 3 / inner(rotation, linear))
    shift_directions(fit, 0)
    _store(fit.pose, rotation, shift)
    for axis in range(3):
        # Shifts count in depths, so that a wide posterior is as wide for a far template as for a near one.
        _store(fit.basis[axis], ZEROS, times(IDENTITY[axis], math.sqrt(dot(shift, shift))))
        _store(fit.basis[3 + axis], times_transpose(linear_part(TURNS[axis]), transpose(rotation)), ZERO)
    return 1.0


@entry
def twin(fit: Fit) -> None:
    """Tilt the template's plane the other way about the line of sight."""
    rotation, shift = _load(fit.pose)
    sight, normal = unit(shift), weakest_axis(linear_part(fit.scatter))
    flipped = times_transpose(rotation, add_outer(IDENTITY, times(normal, -2.0), normal))
    _store(fit.pose, times_transpose(add_outer(IDENTITY, times(sight, -2.0), sight), transpose(flipped)), shift)


CAMERA_POSE = Projection(
    name="pnp",
    src_dimension=3,
    dst_dimension=2,
    freedom=6,
    sample=2,
    kernels={"propose": propose, "start": start, "chart": chart, "twin": twin, "unary": unary.conformal},
    centres_dst=False,
    scales_dst=False,
    span=2,
    can_mirror=False,
    readable=(parameters.translation, parameters.rotation),
    draw=any_rotation,
)
