"""Readable parameters of a pose, with their error bars. Functions take the Gaussian in the user's units."""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array
from .gaussian import Gaussian


class Estimate(NamedTuple):
    """A value and its standard deviation: numbers, or arrays of one shape."""

    value: Any
    std: Any


def _estimate(value: Any, moves: Array) -> Estimate:
    std = np.sqrt((moves**2).sum(axis=0))
    return Estimate(value, std) if np.ndim(value) else Estimate(float(value), float(std))


def _relative_moves(gaussian: Gaussian) -> Array:
    """dA inv(A) for the linear part A: a small zoom on the diagonal, and a small turn in the dst frame off it."""
    return gaussian.root[:, :-1, :-1] @ np.linalg.pinv(gaussian.mean[:-1, :-1])


def _turns(gaussian: Gaussian) -> Array:
    return (gaussian.root[:, :3, :3] @ np.linalg.pinv(gaussian.mean[:3, :3]))[:, [2, 0, 1], [1, 2, 0]]


def rotation_of(matrix: Array) -> Any:
    from scipy.spatial.transform import Rotation

    volume = np.linalg.det(matrix[:3, :3])
    if not volume > 0:
        raise ValueError("this pose holds a mirror, which no rotation describes")
    return Rotation.from_matrix(matrix[:3, :3] / np.cbrt(volume))


def translation(gaussian: Gaussian) -> dict[str, Estimate]:
    return {"translation": _estimate(gaussian.mean[:-1, -1], gaussian.root[:, :-1, -1])}


def angle(gaussian: Gaussian) -> dict[str, Estimate]:
    """The turn from +x towards +y."""
    return {
        "angle": _estimate(np.arctan2(gaussian.mean[1, 0], gaussian.mean[0, 0]), _relative_moves(gaussian)[:, 1, 0])
    }


def rotation(gaussian: Gaussian) -> dict[str, Estimate]:
    """A rotation vector, which a mirrored pose lacks."""
    if not np.linalg.det(gaussian.mean[:3, :3]) > 0:
        return {}
    return {"rotation": _estimate(rotation_of(gaussian.mean).as_rotvec(), _turns(gaussian))}


def scale(gaussian: Gaussian) -> dict[str, Estimate]:
    linear = gaussian.mean[:-1, :-1]
    zoom = abs(np.linalg.det(linear)) ** (1 / len(linear))
    return {"scale": _estimate(zoom, zoom * _relative_moves(gaussian)[:, 0, 0])}


def rigid_covariance(gaussian: Gaussian, convention: str) -> Array:
    turns, shifts, rotation = _turns(gaussian), gaussian.root[:, :3, 3], gaussian.mean[:3, :3]
    if convention not in ("ros", "gtsam"):
        raise ValueError(f"convention must be 'ros' or 'gtsam'; got {convention!r}")
    moves = np.hstack([shifts, turns] if convention == "ros" else [turns @ rotation, shifts @ rotation])
    return moves.T @ moves
