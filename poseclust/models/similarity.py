"""Rotations with a zoom and a shift."""

from ..kernels.algebra import ZEROS, Mat, blend, inner, linear_part, set_linear_part
from ..kernels.jit import entry, kernel
from ..kernels.records import CONFORMAL, PROPOSALS, SEPARATE, Record
from .base import PoseClass
from .mapping import GEOMETRY
from .parts import (
    plane_rotation,
    plane_similarity,
    put_proposal,
    similarity_directions,
    space_rotation,
    space_similarity,
)


@entry
def propose_plane(bench: Record) -> None:
    for index in range(PROPOSALS):
        put_proposal(bench, index, plane_similarity(bench, index))


@entry
def propose_space(bench: Record) -> None:
    for index in range(PROPOSALS):
        rotation, zoom = space_similarity(bench, index)
        put_proposal(bench, index, blend(ZEROS, rotation, zoom))


@kernel
def _chart(fit: Record, dimension: int, rotation: Mat) -> float:
    similarity_directions(fit, dimension, rotation)
    set_linear_part(fit.pose, blend(ZEROS, rotation, inner(rotation, linear_part(fit.pose)) / dimension))
    return fit.hand


@entry
def chart_plane(fit: Record) -> float:
    return _chart(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))


@entry
def chart_space(fit: Record) -> float:
    return _chart(fit, 3, space_rotation(linear_part(fit.pose), fit.hand))


PLANE = PoseClass(
    "similarity", 2, 2, 4, 1, CONFORMAL, SEPARATE, GEOMETRY | {"propose": propose_plane, "chart": chart_plane}
)
SPACE = PoseClass(
    "similarity", 3, 3, 7, 2, CONFORMAL, SEPARATE, GEOMETRY | {"propose": propose_space, "chart": chart_space}
)
