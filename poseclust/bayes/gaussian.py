"""A Gaussian over pose matrices, held in normalised frames so that propagation keeps its digits at map coordinates."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..kernels.records import Array
from ..models import PoseClass


class Frame(NamedTuple):
    """user = scale * normalised + centre."""

    centre: tuple[float, ...]
    scale: float

    @staticmethod
    @cache
    def identity(dimension: int) -> "Frame":
        return Frame((0.0,) * dimension, 1.0)

    def homogeneous(self, points: Array) -> Array:
        """Points in this frame, with a 1 appended."""
        local = np.ones((len(points), len(self.centre) + 1))
        local[:, :-1] = (points - self.centre) / self.scale
        return local

    def into(self, other: "Frame") -> Array:
        """The matrix, up to scale, that takes coordinates in this frame to coordinates in `other`."""
        scale, here, there = self.scale, self.centre, other.centre
        x, y = here[0] - there[0], here[1] - there[1]
        if len(here) == 2:
            return np.array((scale, 0.0, x, 0.0, scale, y, 0.0, 0.0, other.scale)).reshape(3, 3)
        return np.array([[scale, 0, 0, x], [0, scale, 0, y], [0, 0, scale, here[2] - there[2]], [0, 0, 0, other.scale]])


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
        return Gaussian(
            mean, root - root.reshape(-1, mean.size).dot(gauge.ravel())[:, None, None] * mean, self.src, self.dst
        )

    def project(self, points: Array) -> tuple[Array, Array]:
        """Where the points go, and their (m, d, k) derivatives by z."""
        local = self.src.homogeneous(points)
        image, moves = local @ self.mean.T, np.einsum("kab,mb->mak", self.root, local)
        mapped = image[:, :-1] / image[:, -1:]
        slopes = (moves[:, :-1] - mapped[:, :, None] * moves[:, -1:]) / image[:, -1:, None]
        return mapped * self.dst.scale + self.dst.centre, slopes * self.dst.scale

    def mapped(self, points: Array) -> Array:
        image = self.src.homogeneous(points).dot(self.mean.T)
        return image[:, :-1] * (self.dst.scale / image[:, -1:]) + self.dst.centre

    def inverse(self, model: str) -> "Gaussian":
        if model == "fundamental":
            return Gaussian(self.mean.T, self.root.transpose(0, 2, 1), self.dst, self.src)
        inverse = np.linalg.inv(self.mean)
        return Gaussian(inverse, -inverse @ self.root @ inverse, self.dst, self.src).regauged(model)

    def after(self, first: "Gaussian", model: str) -> "Gaussian":
        """`first`, then this; their errors are taken to be independent."""
        link = first.dst.into(self.src)
        root = np.concatenate([self.root @ link @ first.mean, self.mean @ link @ first.root])
        fewer = np.reshape(np.linalg.qr(root.reshape(len(root), -1), mode="r"), (-1, *root.shape[1:]))
        return Gaussian(self.mean @ link @ first.mean, fewer, first.src, self.dst).regauged(model)


def read_posterior(pose_class: PoseClass, posteriors: Array, index: int) -> tuple[Array, Gaussian, float, bool]:
    """The fields of a POSTERIOR record, without their padding."""
    matrix, mean, root, frames, noise, thin = posteriors.item(index)[:6]
    src_dimension, dst_dimension = pose_class.src_dimension, pose_class.dst_dimension
    where, (src, dst) = entries(src_dimension, dst_dimension), frames.tolist()
    root = root.reshape(-1, 16)[: pose_class.freedom].take(where, axis=1)
    gaussian = Gaussian(
        mean.take(where), root, Frame(tuple(src[:src_dimension]), src[3]), Frame(tuple(dst[:dst_dimension]), dst[3])
    )
    return matrix.take(where), gaussian, noise, thin


def conventional(model: str, matrix: Array) -> Array:
    """A matrix in the user's units, rescaled to the class's convention."""
    matrix = matrix / (matrix.item(-1) if has_unit_corner(model, matrix) else np.vdot(gauge_of(model, matrix), matrix))
    return np.vstack([matrix, [0, 0, 0, 1]]) if model == "pnp" else matrix


def has_unit_corner(model: str, matrix: Array) -> bool:
    """Whether the last entry sets the scale. A homography's cannot if it sends the origin to infinity."""
    if model != "homography":
        return model not in ("pnp", "fundamental")
    (a, b, u), (c, d, v), (x, y, corner) = matrix.tolist()
    return corner**2 * (a * a + b * b + c * c + d * d) > 1e-18 * (x * x + y * y) * (u * u + v * v) or (
        corner != 0 and x == y == 0
    )


def gauge_of(model: str, matrix: Array) -> Array:
    """G such that matrix / sum(G * matrix) follows the class's convention for scale."""
    gauge = np.zeros(matrix.shape)
    if has_unit_corner(model, matrix):
        gauge[-1, -1] = 1
    elif model == "pnp":  # the 3x3 part is a rotation
        gauge[:, :3] = matrix[:, :3] / np.sqrt(3 * np.vdot(matrix[:, :3], matrix[:, :3]))
    else:
        gauge = matrix / np.linalg.norm(matrix)
    return gauge
