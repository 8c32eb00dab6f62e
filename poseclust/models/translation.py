"""Shifts."""

from ..kernels.algebra import IDENTITY, ZERO, set_linear_part
from ..kernels.jit import entry
from ..kernels.records import FIXED, PROPOSALS, SAME_SCALE, Record
from .base import PoseClass
from .mapping import GEOMETRY
from .parts import put_proposal, shift_directions

_PLANE_IDENTITY = (IDENTITY[0], IDENTITY[1], ZERO)


@entry
def propose_plane(bench: Record) -> None:
    for index in range(PROPOSALS):
        put_proposal(bench, index, _PLANE_IDENTITY)


@entry
def propose_space(bench: Record) -> None:
    for index in range(PROPOSALS):
        put_proposal(bench, index, IDENTITY)


@entry
def chart_plane(fit: Record) -> float:
    shift_directions(fit, 2)
    set_linear_part(fit.pose, _PLANE_IDENTITY)
    return 1.0


@entry
def chart_space(fit: Record) -> float:
    shift_directions(fit, 3)
    set_linear_part(fit.pose, IDENTITY)
    return 1.0


PLANE = PoseClass(
    "translation", 2, 2, 2, 0, FIXED, SAME_SCALE, GEOMETRY | {"propose": propose_plane, "chart": chart_plane}
)
SPACE = PoseClass(
    "translation", 3, 3, 3, 0, FIXED, SAME_SCALE, GEOMETRY | {"propose": propose_space, "chart": chart_space}
)
