"""A shift and one scale, with no turn."""

import math

import numpy as np

from ..kernels.algebra import IDENTITY, ZERO, ZEROS, Mat, blend, dot, inner, linear_part, set_linear_part, trace
from ..kernels.jit import entry, kernel
from ..kernels.records import PROPOSALS, Fit, Setup, SiteScratch
from . import parameters
from .kinds.point_map import PointMap
from .parts import offsets_of, put_proposal, shift_directions

_LEAST_ZOOM = 1e-9  # a negative scale would be half a turn


@kernel
def _identity(depth: float) -> Mat:
    """Of the plane, or of space if `depth` is not 0."""
    return IDENTITY[0], IDENTITY[1], IDENTITY[2] if depth else ZERO


@entry
def propose(setup: Setup, scratch: SiteScratch) -> None:
    for index in range(PROPOSALS):
        src, dst = offsets_of(scratch, 0, index)
        zoom = dot(src, dst) / dot(src, src)
        put_proposal(scratch, index, blend(ZEROS, _identity(setup.dst_dimension - 2), zoom if zoom > 0 else math.nan))


@entry
def chart(setup: Setup, fit: Fit) -> float:
    dimension = setup.dst_dimension
    set_linear_part(fit.basis[shift_directions(fit, dimension)], _identity(dimension - 2))
    zoom = max(trace(linear_part(fit.pose)) / dimension, _LEAST_ZOOM)
    set_linear_part(fit.pose, blend(ZEROS, _identity(dimension - 2), zoom))
    return 1.0


@entry
def unary(setup: Setup, linear: Mat) -> tuple[float, float]:
    """a |O - I|^2, with O scaled to unit size."""
    dimension = setup.dst_dimension
    mean_square = inner(linear, linear) / dimension
    return 2 * setup.orthogonality * (
        dimension - trace(linear) / math.sqrt(mean_square)
    ), setup.orthogonality / mean_square


CLASSES = [
    PointMap(
        name="zoom",
        src_dimension=dimension,
        dst_dimension=dimension,
        freedom=dimension + 1,
        sample=1,
        kernels={"propose": propose, "chart": chart, "unary": unary},
        span=1,
        turns=False,
        can_mirror=False,
        holds=("translation",),
        within=("similarity",),
        readable=(parameters.translation, parameters.scale),
        draw=lambda rng, dimension: np.eye(dimension) * rng.uniform(0.7, 1.2),
    )
    for dimension in (2, 3)
]
