"""Linear maps with a shift."""

import numpy as np

from ..kernels.algebra import ZEROS, add_outer, blend, cofactors, cross, dot, isotropy, linear_part, times
from ..kernels.jit import entry
from ..kernels.records import PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, similarity, unary
from .kinds.point_map import PointMap
from .parts import affine_directions, hand_of, offsets_of, plane_rotation, put_proposal, space_rotation, unfolded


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


@entry
def propose_space(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        src_a, dst_a = offsets_of(scratch, 0, index)
        src_b, dst_b = offsets_of(scratch, 1, index)
        src_c, dst_c = offsets_of(scratch, 2, index)
        duals = cofactors((src_a, src_b, src_c))
        linear = add_outer(add_outer(add_outer(ZEROS, dst_a, duals[0]), dst_b, duals[1]), dst_c, duals[2])
        linear = blend(ZEROS, linear, 1 / dot(src_a, duals[0]))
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
