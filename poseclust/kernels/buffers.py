"""Validated matches, and the Python side of the records that kernels work in."""

from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from .records import COVARIANCE, Array


class Matches(NamedTuple):
    """Arrays are float64, contiguous and writable, with a row for each match."""

    src: Array
    dst: Array
    noise: float = 0.0  # of a typical match; 0 when it is to be learnt
    precisions: Array | None = None  # (n, d, d), relative to that
    scores: Array | None = None
    scales: Array | None = None
    angles: Array | None = None
    hypotheses: Array | None = None  # (n, 4, 4)
    binding: bool = False  # the hypotheses are taken as they are; otherwise they must win the vote
    src_noise: float = 0.0  # if that is stated too
    pixels: Array | None = None  # dst before a lens was undone, in focal lengths, which still shows any rounding

    def without_hints(self) -> Matches:
        return Matches(self.src, self.dst, self.noise, self.precisions, src_noise=self.src_noise)

    def take(self, rows: Array) -> Matches:
        fields: list[Any] = [field.take(rows, axis=0) if isinstance(field, np.ndarray) else field for field in self]
        return Matches(*fields)


def record_from(template: bytes, dtype: np.dtype) -> Array:
    """A fresh array of one record. NumPy copies records field by field, which is many times slower."""
    return np.frombuffer(bytearray(template), dtype)


def write_covariances(points: Array, precisions: Array) -> None:
    """Fill the COVARIANCE rows of `points`."""
    covariances, dimension = np.linalg.inv(precisions), precisions.shape[1]
    for row, (a, b) in enumerate(combinations_with_replacement(range(3), 2), COVARIANCE):
        points[row] = covariances[:, a, b] if b < dimension else a == b


@cache
def entries(src_dimension: int, dst_dimension: int) -> Array:
    """Where a pose's entries lie among the 20 that kernels use."""
    return 4 * np.array([*range(dst_dimension), 3])[:, None] + np.array([*range(src_dimension), 3])


def padded(matrices: Array) -> Array:
    """(..., rows, columns) as the (..., 20) that kernels use."""
    out = np.zeros((*matrices.shape[:-2], 20))
    out[..., entries(matrices.shape[-1] - 1, matrices.shape[-2] - 1)] = matrices
    return out
