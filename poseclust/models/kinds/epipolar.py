"""Two views of a rigid body: dst' F src = 0, with F in rows and columns (x, y, w) of the pose."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...inputs.camera import Camera
from ...kernels.algebra import (
    IDENTITY,
    Mat,
    Vec,
    add,
    apply,
    column,
    dot,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
    transpose,
)
from ...kernels.jit import entry, kernel
from ...kernels.records import Array, Block, Setup
from ..contract import Example, PoseClass
from ..gaussian import Frame, Gaussian
from ..parts import any_rotation, homogeneous, load_planar, reframe_src
from .point_map import mapped_by

_AXES = (0, 1, 3)


@kernel
def gradients(matrix: Mat, src: Vec, dst: Vec) -> tuple[float, Vec, Vec, float]:
    """The distance of dst from its line, that distance's gradients by src and by dst, and its ratio to dst' F src."""
    src_line, dst_line = apply(transpose(matrix), dst), apply(matrix, src)
    factor = 1 / math.sqrt(dst_line[0] * dst_line[0] + dst_line[1] * dst_line[1] + 1e-60)
    by_src, by_dst = times((src_line[0], src_line[1], 0.0), factor), times((dst_line[0], dst_line[1], 0.0), factor)
    return dot(dst, dst_line) * factor, by_src, by_dst, factor


@kernel
def line_residuals(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    """With noise on both sides the square is Sampson's."""
    matrix, weighted, block.plain = load_planar(pose), block.weighted, False
    for i in range(block.count):
        src, dst = homogeneous(block.src, i), homogeneous(block.dst, i)
        (a, b, _), (x, y, w) = apply(transpose(matrix), dst), apply(matrix, src)
        length, miss = x * x + y * y + 1e-60, dot(dst, (x, y, w))  # the first is squared, of the line's normal
        spread = dst_noise * length + src_noise * (a * a + b * b)
        if weighted:
            spread *= dot((x, y, 0.0), apply(symmetric_at(block.covariance, 0, i), (x, y, 0.0))) / length + 1e-60
        inverse = 1 / (spread * length)
        block.error[0, i], block.square[i], block.volume[i] = miss, miss * miss * length * inverse, spread**2 * inverse
    for i in range(0 if block.brief else block.count):
        distance = math.copysign(math.sqrt(block.square[i] * block.volume[i]), block.error[0, i])
        set_column(block.error, 0, i, (distance, 0.0, 0.0))
        set_symmetric(block.precision, i, ((1 / block.volume[i], 0.0, 0.0), IDENTITY[1], IDENTITY[2]))


@entry
def residuals(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    line_residuals(pose, dst_noise, src_noise, block)


@entry
def linearise(pose: Array, src_noise: float, block: Block) -> None:
    """Sampson's distance changes with F as dst src' does, once both points are moved onto the constraint."""
    matrix = load_planar(pose)
    for i in range(block.count):
        src, dst = homogeneous(block.src, i), homogeneous(block.dst, i)
        distance, by_src, by_dst, factor = gradients(matrix, src, dst)
        retreat, precision = -distance / (1 + dot(by_src, by_src)), block.precision[0, i]
        block.src[0, i], block.src[1, i], _ = add(src, by_src, retreat)
        dst = add(dst, by_dst, retreat)
        if block.weighted:  # a turn of the line also changes how much of the noise lies across it
            stretched = apply(symmetric_at(block.covariance, 0, i), by_dst)
            dst = add(dst, add(by_dst, stretched, -1 / (dot(by_dst, stretched) + 1e-60)), distance)
        slope = times(dst, factor)
        for a in range(3):
            block.pull[_AXES[a], i] = -precision * distance * slope[a]
            for b in range(a, 3):
                block.information[4 * _AXES[a] + _AXES[b], i] = precision * slope[a] * slope[b]


@kernel
def _lens_terms(point: Vec, gradient: Vec) -> Vec:
    """How radial distortion about any centre moves a point across its line, beyond what F can take up."""
    return times((dot(point, gradient), gradient[0], gradient[1]), point[0] * point[0] + point[1] * point[1])


@entry
def misfit_terms(setup: Setup, pose: Array, block: Block) -> int:
    """A lens in each view, and the change of F that goes with them. Freer terms would pass two bodies for one."""
    matrix = load_planar(pose)
    for i in range(block.count):
        src, dst = homogeneous(block.src, i), homogeneous(block.dst, i)
        distance, _, by_dst, factor = gradients(matrix, src, dst)
        dst = add(dst, by_dst, -distance)  # onto its line, or the terms would hold the noise that they are fitted to
        by_src = gradients(matrix, src, dst)[1]
        for axis in range(3):
            set_column(block.terms, 3 * axis, i, times(src, dst[axis] * factor))
        set_column(block.terms, 9, i, _lens_terms(src, by_src))
        set_column(block.terms, 12, i, _lens_terms(dst, by_dst))
    return 15


@kernel
def reframe_lines(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    centre, scale = reframe_src(pose, frames, inwards, out)
    for col in range(4):
        out[3, col] += dot(column(out, 0, col), centre)
        set_column(out, 0, col, times(column(out, 0, col), scale))


@entry
def reframe(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    reframe_lines(pose, frames, inwards, out)


class Epipolar(PoseClass):
    """A class whose poses send each src point to a line in dst."""

    maps_points = composes = fixed_last_row = False
    src_share = 0.5  # one equation cannot tell the views' noise apart

    def default_kernels(self) -> dict[str, Any]:
        return {"residuals": residuals, "linearise": linearise, "reframe": reframe, "misfit_terms": misfit_terms}

    @cached_property
    def constraints(self) -> int:
        return 1

    @property
    def degeneracy(self) -> str:
        return "one homography explains them, as for a planar scene or a camera that only turned"

    def carriers(self, gaussian: Gaussian, src: Frame, dst: Frame) -> tuple[Array, Array]:
        return dst.into(gaussian.dst).T, src.into(gaussian.src)

    def gauge(self, matrix: Array) -> Array:
        return matrix / math.hypot(*matrix.flat)

    def conventional(self, matrix: Array) -> Array:
        return self.gauge(matrix)

    def nearest(self, matrices: Array, mean: Array) -> Array:
        left, sigmas, right = np.linalg.svd(matrices)
        return left[:, :, :2] * sigmas[:, None, :2] @ right[:, :2]

    @staticmethod
    def _local_lines(gaussian: Gaussian, points: Array) -> Array:
        lines = gaussian.src.homogeneous(points) @ gaussian.mean.T
        return lines / np.maximum(np.hypot(lines[:, :1], lines[:, 1:2]), 1e-150)

    def epipolar_lines(self, gaussian: Gaussian, points: Array) -> Array:
        lines, frame = self._local_lines(gaussian, points), gaussian.dst
        return np.column_stack([lines[:, :2], lines[:, 2] * frame.scale - lines[:, :2] @ frame.centre])

    def distances(self, gaussian: Gaussian, lens: Camera | None, src: Array, dst: Array) -> Array:
        misses = (self._local_lines(gaussian, src) * gaussian.dst.homogeneous(dst)).sum(axis=1)
        return np.abs(misses) * gaussian.dst.scale

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        turned = Gaussian(
            gaussian.mean.T, gaussian.root.transpose(0, 2, 1), gaussian.dst, gaussian.src, gaussian.misfit
        )
        return self, turned, gaussian.src.scale / gaussian.dst.scale

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        from scipy.spatial.transform import Rotation

        solid, centre = rng.uniform(-100, 100, (count, 3)), np.array([*place, camera[0, 0]])
        turn, shift = Rotation.from_rotvec(0.35 * any_rotation(rng, 3)[0]), rng.normal(0, 40, 3)
        view = np.c_[camera, np.zeros(3)]
        return Example(mapped_by(view, solid + centre), mapped_by(view, turn.apply(solid) + centre + shift), None)
