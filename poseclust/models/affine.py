"""Linear maps with a shift."""

import math

import numpy as np

from ..kernels.algebra import ZEROS, Vec, add_outer, cross, dot, inverted, isotropy, linear_part, times, times_transpose
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, similarity, unary
from .kinds.point_map import PointMap
from .parts import affine_directions, hand_of, offsets_of, plane_rotation, put_proposal, space_rotation, unfolded

_THINNEST = 0.01  # of a sample's width: less depth than this shows only noise


@entry
def propose_plane(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        src_a, dst_a = offsets_of(scratch, 0, index)
        src_b, dst_b = offsets_of(scratch, 1, index)
        inverse_area = 1 / cross(src_a, src_b)[2]
        dual_a, dual_b = (
            times((src_b[1], -src_b[0], 0.0), inverse_area),
            times((-src_a[1], src_a[0], 0.0), inverse_area),
        )
        linear = add_outer(add_outer(ZEROS, (dst_a[0], dst_a[1], 0.0), dual_a), (dst_b[0], dst_b[1], 0.0), dual_b)
        put_proposal(scratch, index, unfolded(linear, isotropy(linear, 2), hand_of(scratch, index)))


@kernel
def _normal(a: Vec, b: Vec) -> Vec:
    """To two sides of a triangle, and _THINNEST times as long as they are."""
    normal = cross(a, b)
    return times(normal, _THINNEST / math.sqrt(math.sqrt(dot(normal, normal))))


@entry
def propose_space(setup: Setup, scratch: SiteScratch) -> None:
    """Least squares on three neighbours and, faintly, the normal of two of them, which is all that a plane shows."""
    for index in range(PROPOSALS):
        a, b, c = offsets_of(scratch, 0, index), offsets_of(scratch, 1, index), offsets_of(scratch, 2, index)
        scatter = products = ZEROS
        for src, dst in (a, b, c, (_normal(a[0], b[0]), _normal(a[1], b[1]))):
            scatter, products = add_outer(scatter, src, src), add_outer(products, dst, src)
        linear = times_transpose(products, inverted(scatter, False)[0])
        put_proposal(scratch, index, unfolded(linear, isotropy(linear, 3), hand_of(scratch, index)))


@entry
def chart_plane(setup: Setup, fit: Fit) -> float:
    affine_directions(fit, 2, plane_rotation(linear_part(fit.pose), fit.hand))
    return isotropy(linear_part(fit.pose), 2)


@entry
def chart_space(setup: Setup, fit: Fit) -> float:
    affine_directions(fit, 3, space_rotation(linear_part(fit.pose), fit.hand))
    return isotropy(linear_part(fit.pose), 3)


def draw(rng: np.random.Generator, dimension: int) -> Array:
    return similarity.draw(rng, dimension) + rng.uniform(-0.15, 0.15, (dimension, dimension))


PLANE = PointMap(
    name="affine",
    src_dimension=2,
    dst_dimension=2,
    freedom=6,
    sample=2,
    kernels={"propose": propose_plane, "chart": chart_plane, "unary": unary.unfolded},
    shears=True,
    span=2,
    mirrors=True,
    holds=("similarity",),
    readable=(parameters.translation,),
    draw=draw,
)
SPACE = PLANE.in_space(12, 3, propose=propose_space, chart=chart_space)
