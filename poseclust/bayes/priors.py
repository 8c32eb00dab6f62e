"""Priors that a person can state. Each becomes `Constraints` on the pose between the fit's frames."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.validation import cholesky
from ..kernels.records import Array
from ..models import PoseClass
from ..models.gaussian import Frame, Gaussian


class Constraints(NamedTuple):
    """rows @ (pose - centre) is standard normal."""

    rows: Array  # (k, rows, columns) of the pose
    centre: Array


def _square(name: str, value: ArrayLike, size: int | None = None) -> Array:
    matrix = np.array(value, dtype=float)
    if matrix.shape not in ([(size, size)] if size else [(3, 3), (4, 4)]) or not np.isfinite(matrix).all():
        raise ValueError(
            f"{name} must be a finite {f'{size}x{size}' if size else '3x3 or 4x4'} matrix; got shape {matrix.shape}"
        )
    return matrix


def _positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be positive and finite; got {value!r}")


def certain(pose_class: PoseClass, matrix: Array) -> Gaussian:
    """A matrix in the user's units, as a Gaussian without spread."""
    size = pose_class.src_dimension + 1
    if matrix.shape != (size, size):
        raise ValueError(f"prior must have a {size}x{size} matrix for this {pose_class.name}; got shape {matrix.shape}")
    mean = matrix[: pose_class.dst_dimension + 1]
    return Gaussian(mean, np.empty((0, *mean.shape)), Frame.identity(size - 1), Frame.identity(len(mean) - 1))


def whitened(gaussian: Gaussian) -> Constraints:
    """Constraints with the Gaussian's density.

    Directions off its span get the precision of its widest one. That is idle near the mean, but keeps a rotation
    by half a turn, which has no component along the span, from passing for the mean.
    """
    shape = gaussian.mean.shape
    _, sigmas, directions = np.linalg.svd(gaussian.root.reshape(len(gaussian.root), -1))
    spread = np.full(len(directions), sigmas[0])
    spread[: len(sigmas)] = np.where(sigmas > 1e-13 * sigmas[0], sigmas, sigmas[0])
    return Constraints((directions / spread[:, None]).reshape(-1, *shape), gaussian.mean)


@dataclass(frozen=True)
class NearlyAffine:
    """A homography whose depth w changes by about `perspective`, as a share, over one spread of the src points."""

    perspective: float = 0.01

    def __post_init__(self) -> None:
        _positive("perspective", self.perspective)

    def constraints(self, pose_class: PoseClass, src: Frame, dst: Frame, dst_unit: float) -> Constraints:
        if not pose_class.perspective:
            raise ValueError(f"prior NearlyAffine is for a homography, not for {pose_class.name!r}")
        rows = np.zeros((2, 3, 3))
        rows[[0, 1], 2, [0, 1]] = 1 / self.perspective
        return Constraints(rows, np.eye(3))


@dataclass(frozen=True, eq=False)
class Near:
    """A pose that sends the corners of `region` to where `matrix` does, `within` so many dst units (one sigma).

    `region` is any (m, d) src points, whose bounding box is used; by default it is the extent of the matches.
    """

    matrix: Any
    within: float
    region: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", _square("Near matrix", self.matrix))
        _positive("within", self.within)

    def corners(self, src: Frame) -> Array:
        reach = math.sqrt(3) * src.scale  # of uniformly spread points
        box = np.add.outer([-reach, reach], src.centre) if self.region is None else np.array(self.region, dtype=float)
        if box.ndim != 2 or box.shape[1] != len(src.centre) or not np.isfinite(box).all() or not len(box):
            raise ValueError(f"Near region must be finite (m, {len(src.centre)}) points; got shape {box.shape}")
        return np.array(list(product(*zip(box.min(axis=0), box.max(axis=0), strict=True))))

    def constraints(self, pose_class: PoseClass, src: Frame, dst: Frame, dst_unit: float) -> Constraints:
        if not pose_class.maps_points:
            raise ValueError("prior Near needs a class that maps points; for two views give a Pose")
        mean = pose_class.between(certain(pose_class, self.matrix), src, dst).mean
        every_entry = np.eye(mean.size).reshape(-1, *mean.shape)
        slopes = Gaussian(mean, every_entry, src, dst).project(self.corners(src))[1].reshape(-1, *mean.shape)
        return Constraints(slopes * (dst_unit / self.within * math.sqrt(pose_class.freedom / len(slopes))), mean)


@dataclass(frozen=True, eq=False)
class MatrixNormal:
    """Entries (i, j) and (k, l) of the matrix have covariance rows[i, k] * columns[j, l] about `mean`.

    A number in place of `rows` or `columns` is that multiple of the identity.
    """

    mean: Any
    rows: Any = 1.0
    columns: Any = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", _square("MatrixNormal mean", self.mean))
        for name in ("rows", "columns"):
            value, size = getattr(self, name), len(self.mean)
            covariance = _square(f"MatrixNormal {name}", value * np.eye(size) if np.ndim(value) == 0 else value, size)
            cholesky(f"MatrixNormal {name}", covariance)
            object.__setattr__(self, name, covariance)

    def constraints(self, pose_class: PoseClass, src: Frame, dst: Frame, dst_unit: float) -> Constraints:
        stated = certain(pose_class, self.mean)
        root = np.kron(np.linalg.cholesky(self.rows), np.linalg.cholesky(self.columns)).T.reshape(-1, *self.mean.shape)
        if pose_class.fixed_last_row:
            root[:, -1] = 0  # the last row is fixed
        return whitened(pose_class.between(stated._replace(root=root[:, : len(stated.mean)]), src, dst))
