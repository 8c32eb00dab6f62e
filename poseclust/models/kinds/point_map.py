"""The geometry of every class that maps a point to a point: dst = (R s) / w, with w the last row of R s."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...inputs.camera import Camera
from ...kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    blend,
    column,
    copy_rows,
    dot,
    inner,
    inverted,
    linear_part,
    minus,
    row_of,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
    times_transpose,
    transpose,
)
from ...kernels.constants import COLLAPSED_ISOTROPY
from ...kernels.jit import entry, inlined, kernel
from ...kernels.polynomials import monomials
from ...kernels.records import Array, Block, Fit, Setup
from ..contract import Example, PoseClass, call_chart
from ..gaussian import Frame, Gaussian
from ..parts import affine_fit, reframe_src, set_affine, space_rotation

_RIDGE = 1e-12  # leaves an exact sample exact

type Map = tuple[Mat, Vec, Vec, float]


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


@kernel
def local_map(pose: Map, mapped: Vec, inverse_depth: float) -> Mat:
    """The derivative of the mapped point by src."""
    return blend(ZEROS, add_outer(pose[0], times(mapped, -1.0), pose[2]), inverse_depth)


@inlined
def _fill_precisions(pose: Map, dst_noise: float, src_noise: float, flat: bool, block: Block) -> None:
    weighted = block.weighted
    for i in range(block.count):
        mapped, inverse_depth = project(pose, column(block.src, 0, i))
        slope, error = local_map(pose, mapped, inverse_depth), minus(column(block.dst, 0, i), mapped)
        covariance = blend(ZEROS, symmetric_at(block.covariance, 0, i) if weighted else IDENTITY, dst_noise)
        precision, block.volume[i] = inverted(blend(covariance, times_transpose(slope, slope), src_noise), flat)
        error = error[0], error[1], 0.0 if flat else error[2]
        set_column(block.error, 0, i, error)
        set_symmetric(block.precision, i, precision)
        block.square[i] = dot(error, apply(precision, error)) if inverse_depth > 0 else math.inf


@kernel
def point_residuals(matrix: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    """A point beyond the horizon, or behind the camera, is infinitely far off."""
    pose = load(matrix)
    block.plain = not block.weighted and src_noise == 0
    if block.plain:
        for i in range(block.count):
            mapped, inverse_depth = project(pose, column(block.src, 0, i))
            error = minus(column(block.dst, 0, i), mapped)
            set_column(block.error, 0, i, error)
            block.square[i] = dot(error, error) if inverse_depth > 0 else math.inf
    elif dot(pose[0][2], pose[0][2]) > 0:
        _fill_precisions(pose, dst_noise, src_noise, False, block)
    else:  # compiled apart, so that dst in the plane pays for no third axis
        _fill_precisions(pose, dst_noise, src_noise, True, block)


@kernel
def point_rows(matrix: Array, src_noise: float, block: Block) -> None:
    """Noise seen from before the divide: inv(N) = A' precision A, with A = [I, -mapped] / w.

    Noisy src points are first moved to where they most probably lie, which keeps the fit unbiased.
    """
    pose, plain = load(matrix), block.plain
    for i in range(block.count if src_noise else 0):
        src = column(block.src, 0, i)
        mapped, inverse_depth = project(pose, src)
        pull = apply(symmetric_at(block.precision, 0, i), column(block.error, 0, i))
        set_column(block.src, 0, i, add(src, apply(transpose(local_map(pose, mapped, inverse_depth)), pull), src_noise))
    for i in range(block.count):
        mapped, inverse_depth = project(pose, column(block.src, 0, i))
        precision = IDENTITY if plain else symmetric_at(block.precision, 0, i)
        pull = apply(precision, column(block.error, 0, i))
        set_column(block.pull, 0, i, times(pull, inverse_depth))
        block.pull[3, i] = -dot(mapped, pull) * inverse_depth

        factor, information = inverse_depth * inverse_depth, block.information
        along = times(apply(precision, mapped), factor)
        set_column(information, 0, i, times(precision[0], factor))
        set_column(information, 4, i, times(precision[1], factor))
        set_column(information, 8, i, times(precision[2], factor))
        information[3, i], information[7, i], information[11, i] = times(along, -1.0)
        information[15, i] = dot(mapped, along)


@entry
def residuals(matrix: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    point_residuals(matrix, dst_noise, src_noise, block)


@entry
def linearise(matrix: Array, src_noise: float, block: Block) -> None:
    point_rows(matrix, src_noise, block)


@entry
def misfit_terms(setup: Setup, matrix: Array, block: Block) -> int:
    """Cubic in the plane, which is what a lens gives, and quadratic in space."""
    return monomials(block.src, block.count, setup.src_dimension, block.terms)


@entry
def solve(setup: Setup, fit: Fit) -> int:
    """For classes of affine maps: the one that fits the picks, moved onto the class."""
    block, src_mean, dst_mean, scatter, products = fit.block, ZERO, ZERO, ZEROS, ZEROS
    for pick in fit.picks[: setup.minimal]:
        src_mean = add(src_mean, column(block.src, 0, pick), 1 / setup.minimal)
        dst_mean = add(dst_mean, column(block.dst, 0, pick), 1 / setup.minimal)
    for pick in fit.picks[: setup.minimal]:
        src, dst = minus(column(block.src, 0, pick), src_mean), minus(column(block.dst, 0, pick), dst_mean)
        scatter, products = add_outer(scatter, src, src), add_outer(products, dst, src)
    if setup.sample == 3:  # across a plane of picks, it is as a similarity would be
        turn = space_rotation(products, 1.0)
        products = blend(products, turn, _RIDGE * inner(turn, products))
    linear, count = affine_fit(setup, scatter, products, _RIDGE), 0
    for hand in (1.0, -1.0):
        fit.hand = hand
        set_affine(fit.pose, linear, ZERO)
        roundness = call_chart(setup.chart, setup, fit)
        set_column(fit.pose, 0, 3, minus(dst_mean, apply(linear_part(fit.pose), src_mean)))
        copy_rows(fit.pose, fit.solutions[count])
        count += (abs(roundness) if setup.reflection else roundness) > COLLAPSED_ISOTROPY
        if setup.shears or not setup.reflection:
            break
    return count


@entry
def reframe(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    centre, scale = reframe_src(pose, frames, inwards, out)
    for col in range(4):
        x, y, z = add(column(out, 0, col), centre, -out[3, col])
        set_column(out, 0, col, (x / scale, y / scale, z / scale))  # exactly undoes an equal src scale


def mapped_by(matrix: Array, points: Array) -> Array:
    image = points @ matrix[:, :-1].T + matrix[:, -1]
    return image[:, :-1] / image[:, -1:]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PointMap(PoseClass):
    """A class whose poses send each src point to one dst point."""

    draw: Callable[[np.random.Generator, int], Array]  # the linear part of an example, given the dimension

    maps_points = True

    def default_kernels(self) -> dict[str, Any]:
        return {
            "residuals": residuals,
            "linearise": linearise,
            "reframe": reframe,
            "solve": solve,
            "misfit_terms": misfit_terms,
        }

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
        return (
            self,
            self.regauged(turned._replace(misfit=turned.carried(gaussian.misfit))),
            gaussian.src.scale / gaussian.dst.scale,
        )

    def example_matrix(self, rng: np.random.Generator) -> Array:
        matrix = np.eye(self.src_dimension + 1)
        matrix[:-1, :-1] = self.draw(rng, self.src_dimension)
        return matrix

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        src, move = rng.uniform(-100, 100, (count, self.src_dimension)), np.eye(self.src_dimension + 1)
        move[:2, -1] = place
        matrix = move @ self.example_matrix(rng)
        return Example(src, mapped_by(matrix, src), matrix)
