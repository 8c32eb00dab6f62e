"""Rotations with a shift."""

import math
from dataclasses import replace

import numpy as np

from ..kernels.algebra import ZEROS, Mat, blend, inner, linear_part, set_linear_part
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, unary
from .kinds.point_map import PointMap
from .parts import (
    TURNS,
    any_rotation,
    linear_directions,
    nearest_conformal,
    plane_rotation,
    plane_similarity,
    put_proposal,
    shift_directions,
    space_rotation,
    space_similarity,
)


@entry
def propose_plane(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        linear = plane_similarity(scratch, index)
        put_proposal(scratch, index, blend(ZEROS, linear, math.sqrt(2 / inner(linear, linear))))


@entry
def propose_space(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        put_proposal(scratch, index, space_similarity(scratch, index)[0])


@kernel
def _chart(fit: Fit, dimension: int, rotation: Mat) -> float:
    linear_directions(fit, shift_directions(fit, dimension), TURNS, 2 * dimension - 3, rotation, 0.0)
    set_linear_part(fit.pose, rotation)
    return fit.hand


@entry
def chart_plane(setup: Setup, fit: Fit) -> float:
    return _chart(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))


@entry
def chart_space(setup: Setup, fit: Fit) -> float:
    return _chart(fit, 3, space_rotation(linear_part(fit.pose), fit.hand))


class Rigid(PointMap):
    def nearest(self, matrices: Array, mean: Array) -> Array:
        return nearest_conformal(matrices, float(np.linalg.norm(mean[: self.src_dimension, 0])))


PLANE = Rigid(
    name="rigid",
    src_dimension=2,
    dst_dimension=2,
    freedom=3,
    sample=1,
    kernels={"propose": propose_plane, "chart": chart_plane, "unary": unary.rotation},
    same_scale=True,
    span=1,
    holds=("translation",),
    readable=(parameters.translation, parameters.angle),
    draw=any_rotation,
)
SPACE = replace(
    PLANE.in_space(6, 2, propose=propose_space, chart=chart_space),
    readable=(parameters.translation, parameters.rotation),
)
