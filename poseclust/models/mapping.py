"""The geometry of every class that maps a point to a point: dst = (R s) / w, with w the last row of R s."""

import math
from typing import Any

from ..kernels.algebra import (
    Mat,
    Vec,
    add,
    apply,
    column,
    dot,
    linear_part,
    minus,
    row_of,
    set_column,
    symmetric_at,
    times,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import (
    DST,
    INFORMATION,
    PLAIN_ROWS,
    PRECISION,
    PULL,
    SQUARE,
    SRC,
    Array,
    Record,
)

Map = tuple[Mat, Vec, Vec, float]


@kernel
def load(pose: Array) -> Map:
    """The linear part, shift, projective row and corner of a 4x4 matrix."""
    return linear_part(pose), column(pose, 0, 3), row_of(pose, 3), pose[3, 3]


@kernel
def project(pose: Map, point: Vec) -> tuple[Vec, float]:
    """The mapped point and 1 / w."""
    linear, shift, projective, corner = pose
    inverse_depth = 1 / (dot(projective, point) + corner)
    return times(add(apply(linear, point), shift, 1.0), inverse_depth), inverse_depth


@entry
def residuals(cluster: Record, points: Array, first: int, in_units: bool, out: Array) -> None:
    """A point beyond the horizon, or behind the camera, is infinitely far off."""
    pose = load(cluster.pose)
    weighted = points.shape[0] > PLAIN_ROWS and not in_units
    first = max(first, 0)  # tells the compiler that no index wraps round
    for i in range(len(out)):
        mapped, inverse_depth = project(pose, column(points, SRC, first + i))
        error = minus(column(points, DST, first + i), mapped)
        square = dot(error, apply(symmetric_at(points, PRECISION, first + i), error) if weighted else error)
        out[i] = square if inverse_depth > 0 else math.inf


@entry
def linearise(fit: Record) -> None:
    """Noise on dst, seen from before the divide: inv(N) = A' precision A, with A = [I, -mapped] / w."""
    pose, block = load(fit.pose), fit.block
    for i in range(fit.count):
        mapped, inverse_depth = project(pose, column(block, SRC, i))
        precision = symmetric_at(block, PRECISION, i)
        error = minus(column(block, DST, i), mapped)
        pull = apply(precision, error)
        block[SQUARE, i] = dot(error, pull)
        set_column(block, PULL, i, times(pull, inverse_depth))
        block[PULL + 3, i] = -dot(mapped, pull) * inverse_depth

        factor = inverse_depth * inverse_depth
        along = times(apply(precision, mapped), factor)
        set_column(block, INFORMATION, i, times(precision[0], factor))
        set_column(block, INFORMATION + 4, i, times(precision[1], factor))
        set_column(block, INFORMATION + 8, i, times(precision[2], factor))
        block[INFORMATION + 3, i], block[INFORMATION + 7, i], block[INFORMATION + 11, i] = times(along, -1.0)
        block[INFORMATION + 15, i] = dot(mapped, along)


GEOMETRY: dict[str, Any] = {"residuals": residuals, "linearise": linearise}
