"""Rotations with a zoom and a shift."""

from dataclasses import replace

import numpy as np

from ..kernels.algebra import ZEROS, Mat, blend, inner, linear_part, set_linear_part
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, unary
from .kinds.point_map import PointMap
from .parts import (
    any_rotation,
    nearest_conformal,
    plane_rotation,
    plane_similarity,
    put_proposal,
    similarity_directions,
    space_rotation,
    space_similarity,
)


@entry
def propose_plane(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        put_proposal(scratch, index, plane_similarity(scratch, index))


@entry
def propose_space(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        rotation, zoom = space_similarity(scratch, index)
        put_proposal(scratch, index, blend(ZEROS, rotation, zoom))


@kernel
def _chart(fit: Fit, dimension: int, rotation: Mat) -> float:
    similarity_directions(fit, dimension, rotation)
    set_linear_part(fit.pose, blend(ZEROS, rotation, inner(rotation, linear_part(fit.pose)) / dimension))
    return fit.hand


@entry
def chart_plane(setup: Setup, fit: Fit) -> float:
    return _chart(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))


@entry
def chart_space(setup: Setup, fit: Fit) -> float:
    return _chart(fit, 3, space_rotation(linear_part(fit.pose), fit.hand))


def draw(rng: np.random.Generator, dimension: int) -> Array:
    return any_rotation(rng, dimension) * rng.uniform(0.7, 1.2)


class Similarity(PointMap):
    def nearest(self, matrices: Array, mean: Array) -> Array:
        return nearest_conformal(matrices, None)


PLANE = Similarity(
    name="similarity",
    src_dimension=2,
    dst_dimension=2,
    freedom=4,
    sample=1,
    kernels={"propose": propose_plane, "chart": chart_plane, "unary": unary.conformal},
    span=1,
    holds=("rigid",),
    readable=(parameters.translation, parameters.angle, parameters.scale),
    draw=draw,
)
SPACE = replace(
    PLANE.in_space(7, 2, propose=propose_space, chart=chart_space),
    readable=(parameters.translation, parameters.rotation, parameters.scale),
)
