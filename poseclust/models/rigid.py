"""Rotations with a shift."""

import math

from ..kernels.algebra import ZEROS, Mat, blend, inner, linear_part, set_linear_part
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, ROTATION, SAME_SCALE, Record
from .base import PoseClass
from .mapping import GEOMETRY
from .parts import (
    TURNS,
    linear_directions,
    plane_rotation,
    plane_similarity,
    put_proposal,
    shift_directions,
    space_rotation,
    space_similarity,
)


@entry
def propose_plane(bench: Record) -> None:
    for index in range(PROPOSALS):
        linear = plane_similarity(bench, index)
        put_proposal(bench, index, blend(ZEROS, linear, math.sqrt(2 / inner(linear, linear))))


@entry
def propose_space(bench: Record) -> None:
    for index in range(PROPOSALS):
        put_proposal(bench, index, space_similarity(bench, index)[0])


@kernel
def _chart(fit: Record, dimension: int, rotation: Mat) -> float:
    linear_directions(fit, shift_directions(fit, dimension), TURNS, 2 * dimension - 3, rotation, 0.0)
    set_linear_part(fit.pose, rotation)
    return fit.hand


@entry
def chart_plane(fit: Record) -> float:
    return _chart(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))


@entry
def chart_space(fit: Record) -> float:
    return _chart(fit, 3, space_rotation(linear_part(fit.pose), fit.hand))


PLANE = PoseClass(
    "rigid", 2, 2, 3, 1, ROTATION, SAME_SCALE, GEOMETRY | {"propose": propose_plane, "chart": chart_plane}
)
SPACE = PoseClass(
    "rigid", 3, 3, 6, 2, ROTATION, SAME_SCALE, GEOMETRY | {"propose": propose_space, "chart": chart_space}
)
