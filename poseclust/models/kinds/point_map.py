"""The geometry of every class that maps a point to a point: dst = (R s) / w, with w the last row of R s."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...inputs.camera import Camera
from ...kernels.algebra import (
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
from ...kernels.jit import entry, kernel
from ...kernels.records import (
    DST,
    INFORMATION,
    PLAIN_ROWS,
    PRECISION,
    PULL,
    SQUARE,
    SRC,
    Array,
    Cluster,
    Fit,
)
from ..contract import Example, PoseClass
from ..gaussian import Frame, Gaussian
from ..parts import reframe_src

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
def residuals(cluster: Cluster, points: Array, first: int, in_units: bool, out: Array) -> None:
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
def linearise(fit: Fit) -> None:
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


@entry
def reframe(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    centre, scale = reframe_src(pose, frames, inwards, out)
    for col in range(4):
        x, y, z = add(column(out, 0, col), centre, -out[3, col])
        set_column(out, 0, col, (x / scale, y / scale, z / scale))  # exactly undoes an equal src scale


def mapped_by(matrix: Array, points: Array) -> Array:
    image = points @ matrix[:, :-1].T + matrix[:, -1]
    return image[:, :-1] / image[:, -1:]


@dataclass(frozen=True, eq=False, kw_only=True)
class PointMap(PoseClass):
    """A class whose poses send each src point to one dst point."""

    draw: Callable[[np.random.Generator, int], Array]  # the linear part of an example, given the dimension

    maps_points = True

    def default_kernels(self) -> dict[str, Any]:
        return {"residuals": residuals, "linearise": linearise, "reframe": reframe}

    @cached_property
    def constraints(self) -> int:
        return self.dst_dimension

    @property
    def degeneracy(self) -> str:
        return f"too many of the points coincide or lie on one {'plane or line' if self.span == 3 else 'line'}"

    def carriers(self, gaussian: Gaussian, src: Frame, dst: Frame) -> tuple[Array, Array]:
        return gaussian.dst.into(dst), src.into(gaussian.src)

    def gauge(self, matrix: Array) -> Array:
        gauge = np.zeros(matrix.shape)
        gauge[-1, -1] = 1
        return gauge

    def distances(self, gaussian: Gaussian, lens: Camera | None, src: Array, dst: Array) -> Array:
        mapped = gaussian.mapped(src)
        return np.linalg.norm((mapped if lens is None else lens.pixels(mapped)) - dst, axis=1)

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        if not np.linalg.cond(gaussian.mean) < 1e14:
            raise ValueError("this pose is singular, so it has no inverse")
        inverse = np.linalg.inv(gaussian.mean)
        turned = Gaussian(inverse, -inverse @ gaussian.root @ inverse, gaussian.dst, gaussian.src)
        return self, self.regauged(turned), gaussian.src.scale / gaussian.dst.scale

    def example_matrix(self, rng: np.random.Generator) -> Array:
        matrix = np.eye(self.src_dimension + 1)
        matrix[:-1, :-1] = self.draw(rng, self.src_dimension)
        return matrix

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        src, move = rng.uniform(-100, 100, (count, self.src_dimension)), np.eye(self.src_dimension + 1)
        move[:2, -1] = place
        matrix = move @ self.example_matrix(rng)
        return Example(src, mapped_by(matrix, src), matrix)
