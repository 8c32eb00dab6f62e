"""Shifts."""

import numpy as np

from ..kernels.algebra import IDENTITY, ZERO, set_linear_part
from ..kernels.jit import entry
from ..kernels.records import PROPOSALS, Fit, Setup, SiteScratch
from . import parameters, unary
from .kinds.point_map import PointMap
from .parts import put_proposal, shift_directions

_PLANE_IDENTITY = (IDENTITY[0], IDENTITY[1], ZERO)


@entry
def propose_plane(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        put_proposal(scratch, index, _PLANE_IDENTITY)


@entry
def propose_space(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        put_proposal(scratch, index, IDENTITY)


@entry
def chart_plane(setup: Setup, fit: Fit) -> float:
    shift_directions(fit, 2)
    set_linear_part(fit.pose, _PLANE_IDENTITY)
    return 1.0


@entry
def chart_space(setup: Setup, fit: Fit) -> float:
    shift_directions(fit, 3)
    set_linear_part(fit.pose, IDENTITY)
    return 1.0


PLANE = PointMap(
    name="translation",
    src_dimension=2,
    dst_dimension=2,
    freedom=2,
    sample=0,
    kernels={"propose": propose_plane, "chart": chart_plane, "unary": unary.none},
    same_scale=True,
    span=0,
    turns=False,
    can_mirror=False,
    readable=(parameters.translation,),
    draw=lambda rng, dimension: np.eye(dimension),
)
SPACE = PLANE.in_space(3, 0, propose=propose_space, chart=chart_space)
