"""Two views of a rigid body: dst' F src = 0, with F in rows and columns (x, y, w) of the pose."""

from functools import cached_property
from typing import Any

import numpy as np

from ...inputs.camera import Camera
from ...kernels.algebra import column, dot, set_column, times
from ...kernels.jit import entry
from ...kernels.records import Array
from ..contract import Example, PoseClass
from ..gaussian import Frame, Gaussian
from ..parts import any_rotation, reframe_src
from .point_map import mapped_by


@entry
def reframe(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    centre, scale = reframe_src(pose, frames, inwards, out)
    for col in range(4):
        out[3, col] += dot(column(out, 0, col), centre)
        set_column(out, 0, col, times(column(out, 0, col), scale))


class Epipolar(PoseClass):
    """A class whose poses send each src point to a line in dst."""

    maps_points = composes = fixed_last_row = False

    def default_kernels(self) -> dict[str, Any]:
        return {"reframe": reframe}

    @cached_property
    def constraints(self) -> int:
        return 1

    @property
    def degeneracy(self) -> str:
        return "one homography explains them, as for a planar scene or a camera that only turned"

    def carriers(self, gaussian: Gaussian, src: Frame, dst: Frame) -> tuple[Array, Array]:
        return dst.into(gaussian.dst).T, src.into(gaussian.src)

    def gauge(self, matrix: Array) -> Array:
        return matrix / np.linalg.norm(matrix)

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
        turned = Gaussian(gaussian.mean.T, gaussian.root.transpose(0, 2, 1), gaussian.dst, gaussian.src)
        return self, turned, gaussian.src.scale / gaussian.dst.scale

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        from scipy.spatial.transform import Rotation

        rng.uniform(size=(count, 2))
        solid, centre = rng.uniform(-100, 100, (count, 3)), np.array([*place, camera[0, 0]])
        turn, shift = Rotation.from_rotvec(0.35 * any_rotation(rng, 3)[0]), rng.normal(0, 40, 3)
        view = np.c_[camera, np.zeros(3)]
        return Example(mapped_by(view, solid + centre), mapped_by(view, turn.apply(solid) + centre + shift), None)
