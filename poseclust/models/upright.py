"""Rigid motions in space that turn about z alone, as between two scans levelled by gravity."""

import numpy as np

from ..kernels.algebra import IDENTITY, ZEROS, Mat, add_outer, dot, linear_part, minus, set_linear_part
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters
from .parts import (
    TURNS,
    any_rotation,
    hand_of,
    linear_directions,
    offsets_of,
    plane_rotation,
    put_proposal,
    shift_directions,
)
from .rigid import Rigid
from .unary import from_rotation


@kernel
def _nearest(linear: Mat, hand: float) -> Mat:
    x, y, _ = plane_rotation(linear, hand)
    return x, y, IDENTITY[2]


@entry
def propose(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        src, dst = offsets_of(scratch, 0, index)
        put_proposal(scratch, index, _nearest(add_outer(ZEROS, dst, src), hand_of(scratch, index)))


@entry
def chart(setup: Setup, fit: Fit) -> float:
    rotation = _nearest(linear_part(fit.pose), fit.hand)
    linear_directions(fit, shift_directions(fit, 3), TURNS, 1, rotation, 0.0)
    set_linear_part(fit.pose, rotation)
    return fit.hand


@entry
def unary(setup: Setup, linear: Mat) -> tuple[float, float]:
    """That of a rotation, and a |z' O - z'|^2."""
    (cost, curvature), tilt = from_rotation(setup, linear), minus(linear[2], IDENTITY[2])
    return cost + setup.orthogonality * dot(tilt, tilt), curvature + setup.orthogonality


def draw(rng: np.random.Generator, dimension: int) -> Array:
    linear = np.eye(3)
    linear[:2, :2] = any_rotation(rng, 2)
    return linear


SPACE = Rigid(
    name="upright",
    src_dimension=3,
    dst_dimension=3,
    freedom=4,
    sample=1,
    kernels={"propose": propose, "chart": chart, "unary": unary},
    span=1,
    same_scale=True,
    holds=("translation",),
    within=("rigid",),
    readable=(parameters.translation, parameters.angle, parameters.rotation),
    draw=draw,
)
