"""A Gaussian over pose matrices, held in normalised frames so that propagation keeps its digits at map coordinates."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..kernels.records import Array

_SLIGHT = 0.1  # an arc under this share of what the other turns move a point by is left out


class Frame(NamedTuple):
    """user = scale * normalised + centre."""

    centre: tuple[float, ...]
    scale: float

    @staticmethod
    @cache
    def identity(dimension: int) -> Frame:
        return Frame((0.0,) * dimension, 1.0)

    def homogeneous(self, points: Array) -> Array:
        """Points in this frame, with a 1 appended. Those that have that coordinate already keep it, and its sign."""
        if points.shape[1] > len(self.centre):
            return np.column_stack([(points[:, :-1] - points[:, -1:] * self.centre) / self.scale, points[:, -1]])
        local = np.ones((len(points), len(self.centre) + 1))
        local[:, :-1] = (points - self.centre) / self.scale
        return local

    def into(self, other: Frame) -> Array:
        """The matrix, up to scale, that takes coordinates in this frame to coordinates in `other`."""
        scale, here, there = self.scale, self.centre, other.centre
        x, y = here[0] - there[0], here[1] - there[1]
        if len(here) == 2:
            return np.array((scale, 0.0, x, 0.0, scale, y, 0.0, 0.0, other.scale)).reshape(3, 3)
        return np.array([[scale, 0, 0, x], [0, scale, 0, y], [0, 0, scale, here[2] - there[2]], [0, 0, 0, other.scale]])


class Gaussian(NamedTuple):
    """mean + sum_k z_k root[k] for independent standard normal z, between the frames `src` and `dst`."""

    mean: Array
    root: Array
    src: Frame
    dst: Frame
    misfit: Array | None = None  # covariance of how far the truth lies from the class, in the frame `dst`
    extras: Array | None = None  # parameters beside the matrix: a row for their mean, then one for each of `root`
    direction: Array | None = None  # of travel between two calibrated views, which picks one of the matrix's motions

    @property
    def typical_misfit(self) -> float:
        """Along one axis, in the units that the frame `dst` is of."""
        if self.misfit is None:
            return 0.0
        return math.sqrt(sum(self.misfit.diagonal().tolist()) / len(self.misfit)) * self.dst.scale

    def regauged(self, gauge: Array) -> Gaussian:
        """Rescaled so that sum(gauge * mean) is 1, with the uncertainty of the scale itself taken out."""
        size = np.vdot(gauge, self.mean)
        mean, root = self.mean / size, self.root / size
        return self._replace(
            mean=mean, root=root - root.reshape(-1, mean.size).dot(gauge.ravel())[:, None, None] * mean
        )

    def with_arc(self) -> Gaussian:
        """For a turn in space: with one more direction, for how far the arc of an uncertain turn leaves its tangent.

        A turn by w moves a point by w^2 / 2 towards its axis. Its root mean square is 3^(1/2) times its mean.
        """
        linear = self.mean[:3, :3]
        moves = self.root[:, :3, :3] @ np.linalg.pinv(linear)
        turns = (moves - moves.transpose(0, 2, 1)) / 2
        inwards, arc = (turns @ turns).sum(axis=0) / 2, np.zeros((1, *self.mean.shape))
        about_others, _, about_freest = np.linalg.eigvalsh(-2 * inwards)
        if about_freest**2 <= _SLIGHT**2 * about_others:
            return self
        arc[0, :3, :3] = math.sqrt(3) * inwards @ linear / (1 - np.trace(inwards) / 2)  # no farther than the axis
        return self._replace(root=np.concatenate([self.root, arc]))

    def project(self, points: Array) -> tuple[Array, Array]:
        """Where the points go, and their (m, d, k) derivatives by z."""
        local = self.src.homogeneous(points)
        image, moves = local @ self.mean.T, np.einsum("kab,mb->mak", self.root, local)
        mapped = image[:, :-1] / image[:, -1:]
        slopes = (moves[:, :-1] - mapped[:, :, None] * moves[:, -1:]) / image[:, -1:, None]
        return mapped * self.dst.scale + self.dst.centre, slopes * self.dst.scale

    def image(self, points: Array) -> tuple[Array, Array]:
        """The same before the divide, for a camera, which may look away from its axis."""
        local, out = self.src.homogeneous(points), self.dst.into(Frame.identity(len(self.dst.centre)))
        return local @ (out @ self.mean).T, np.einsum("kab,mb->mak", out @ self.root, local)

    def carried(self, misfit: Array | None) -> Array | None:
        """A covariance in the frame `src`, as it looks in the frame `dst` at the centre."""
        slope = (
            self.mean[:-1, :-1] - np.outer(self.mean[:-1, -1] / self.mean[-1, -1], self.mean[-1, :-1])
        ) / self.mean[-1, -1]
        return None if misfit is None else slope @ misfit @ slope.T

    def mapped(self, points: Array) -> Array:
        image = self.src.homogeneous(points).dot(self.mean.T)
        return image[:, :-1] * (self.dst.scale / image[:, -1:]) + self.dst.centre

    def after(self, first: Gaussian) -> Gaussian:
        """`first`, then this; their errors are taken to be independent."""
        link = first.dst.into(self.src)
        root = np.concatenate([self.root @ link @ first.mean, self.mean @ link @ first.root])
        fewer = np.reshape(np.linalg.qr(root.reshape(len(root), -1), mode="r"), (-1, *root.shape[1:]))
        earlier = None if first.misfit is None else self.carried(first.misfit * (first.dst.scale / self.src.scale) ** 2)
        misfits = [each for each in (self.misfit, earlier) if each is not None]
        return Gaussian(
            self.mean @ link @ first.mean, fewer, first.src, self.dst, np.sum(misfits, axis=0) if misfits else None
        )
