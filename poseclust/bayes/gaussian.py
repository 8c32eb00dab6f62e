"""A Gaussian over pose matrices, held in normalised frames so that propagation keeps its digits at map coordinates."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..kernels.records import Array, Record
from ..models import PoseClass


class Frame(NamedTuple):
    """user = scale * normalised + centre."""

    centre: tuple[float, ...]
    scale: float

    @classmethod
    def identity(cls, dimension: int) -> "Frame":
        return cls((0.0,) * dimension, 1.0)

    def homogeneous(self, points: Array) -> Array:
        """Points in this frame, with a 1 appended."""
        return np.column_stack([(points - self.centre) / self.scale, np.ones(len(points))])

    def into(self, other: "Frame") -> Array:
        """The matrix, up to scale, that takes coordinates in this frame to coordinates in `other`."""
        size = len(self.centre) + 1
        matrix = np.zeros((size, size))
        for axis in range(size - 1):
            matrix[axis, axis], matrix[axis, -1] = self.scale, self.centre[axis] - other.centre[axis]
        matrix[-1, -1] = other.scale
        return matrix


@cache
def entries(src_dimension: int, dst_dimension: int) -> Array:
    """Where a pose's entries lie among the 16 that kernels use."""
    return 4 * np.array([*range(dst_dimension), 3])[:, None] + np.array([*range(src_dimension), 3])


def padded(matrices: Array) -> Array:
    """(..., rows, columns) as the (..., 16) that kernels use."""
    out = np.zeros((*matrices.shape[:-2], 16))
    out[..., entries(matrices.shape[-1] - 1, matrices.shape[-2] - 1)] = matrices
    return out


class Gaussian(NamedTuple):
    """mean + sum_k z_k root[k] for independent standard normal z, between the frames `src` and `dst`."""

    mean: Array
    root: Array
    src: Frame
    dst: Frame

    @classmethod
    def from_record(cls, pose_class: PoseClass, posterior: Record) -> "Gaussian":
        where = entries(pose_class.src_dimension, pose_class.dst_dimension)
        src, dst = posterior["frames"].tolist()
        return cls(
            posterior["mean"].take(where),
            posterior["root"].reshape(-1, 16)[: pose_class.freedom].take(where, axis=1),
            Frame(tuple(src[: pose_class.src_dimension]), src[3]),
            Frame(tuple(dst[: pose_class.dst_dimension]), dst[3]),
        )

    def carriers(self, model: str, src: Frame, dst: Frame) -> tuple[Array, Array]:
        """L and R such that L @ mean @ R is the pose between other frames, up to scale."""
        return dst.into(self.dst).T if model == "fundamental" else self.dst.into(dst), src.into(self.src)

    def between(self, model: str, src: Frame, dst: Frame) -> "Gaussian":
        """The same distribution between other frames."""
        left, right = self.carriers(model, src, dst)
        return Gaussian(left @ self.mean @ right, left @ self.root @ right, src, dst).regauged(model)

    def regauged(self, model: str) -> "Gaussian":
        """Rescaled to the class's convention, with the uncertainty of the scale itself taken out."""
        gauge = gauge_of(model, self.mean)
        size = np.vdot(gauge, self.mean)
        mean, root = self.mean / size, self.root / size
        return self._replace(mean=mean, root=root - np.tensordot(root, gauge)[:, None, None] * mean)

    def project(self, points: Array) -> tuple[Array, Array]:
        """Where the points go, and their (m, d, k) derivatives by z."""
        local = self.src.homogeneous(points)
        image, moves = local @ self.mean.T, np.einsum("kab,mb->mak", self.root, local)
        mapped = image[:, :-1] / image[:, -1:]
        slopes = (moves[:, :-1] - mapped[:, :, None] * moves[:, -1:]) / image[:, -1:, None]
        return mapped * self.dst.scale + self.dst.centre, slopes * self.dst.scale

    def mapped(self, points: Array) -> Array:
        return self._replace(root=self.root[:0]).project(points)[0]

    def inverse(self, model: str) -> "Gaussian":
        if model == "fundamental":
            return Gaussian(self.mean.T, self.root.transpose(0, 2, 1), self.dst, self.src)
        inverse = np.linalg.inv(self.mean)
        return Gaussian(inverse, -inverse @ self.root @ inverse, self.dst, self.src).regauged(model)

    def after(self, first: "Gaussian", model: str) -> "Gaussian":
        """`first`, then this; their errors are taken to be independent."""
        link = first.dst.into(self.src)
        root = np.concatenate([self.root @ link @ first.mean, self.mean @ link @ first.root])
        fewer = np.linalg.qr(root.reshape(len(root), -1), mode="r").reshape(-1, *root.shape[1:])
        return Gaussian(self.mean @ link @ first.mean, fewer, first.src, self.dst).regauged(model)


def gauge_of(model: str, matrix: Array) -> Array:
    """G such that matrix / sum(G * matrix) follows the class's convention for scale."""
    gauge = np.zeros(matrix.shape)
    if model == "pnp":  # the 3x3 part is a rotation
        gauge[:, :3] = matrix[:, :3] / np.sqrt(3 * np.vdot(matrix[:, :3], matrix[:, :3]))
    elif model == "fundamental" or (model == "homography" and is_at_horizon(matrix)):
        gauge = matrix / np.linalg.norm(matrix)
    else:
        gauge[-1, -1] = 1
    return gauge


def is_at_horizon(matrix: Array) -> bool:
    """Whether a homography sends the origin to infinity, to within rounding."""
    (a, b, _), (c, d, _), (x, y, corner) = matrix.tolist()
    shift = abs(matrix[0, 2]) + abs(matrix[1, 2])
    return abs(corner) * (abs(a) + abs(b) + abs(c) + abs(d)) <= 1e-9 * (abs(x) + abs(y)) * shift or corner == 0
