"""Readable parameters of a pose, with their error bars. Functions take the Gaussian in the user's units."""

from typing import Any, NamedTuple

import numpy as np

from ..bayes.gaussian import Gaussian
from ..kernels.records import Array

CONFORMAL_MODELS = ("rigid", "similarity", "pnp")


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
    return _relative_moves(gaussian)[:, [2, 0, 1], [1, 2, 0]]


def rotation_of(matrix: Array) -> Any:
    from scipy.spatial.transform import Rotation

    volume = np.linalg.det(matrix[:3, :3])
    if not volume > 0:
        raise ValueError("this pose holds a mirror, which no rotation describes")
    return Rotation.from_matrix(matrix[:3, :3] / np.cbrt(volume))


def parameters_of(model: str, gaussian: Gaussian) -> dict[str, Estimate]:
    if model in ("homography", "fundamental"):
        return {}
    matrix, dimension = gaussian.mean, len(gaussian.mean) - 1
    found = {"translation": _estimate(matrix[:-1, -1], gaussian.root[:, :-1, -1])}
    if model not in CONFORMAL_MODELS:
        return found
    moves, volume = _relative_moves(gaussian), np.linalg.det(matrix[:-1, :-1])
    if dimension == 2:
        found["angle"] = _estimate(np.arctan2(matrix[1, 0], matrix[0, 0]), moves[:, 1, 0])
    elif volume > 0:
        found["rotation"] = _estimate(rotation_of(matrix).as_rotvec(), _turns(gaussian))
    if model == "similarity":
        scale = abs(volume) ** (1 / dimension)
        found["scale"] = _estimate(scale, scale * moves[:, 0, 0])
    return found


def rigid_covariance(gaussian: Gaussian, convention: str) -> Array:
    turns, shifts, rotation = _turns(gaussian), gaussian.root[:, :3, 3], gaussian.mean[:3, :3]
    if convention not in ("ros", "gtsam"):
        raise ValueError(f"convention must be 'ros' or 'gtsam'; got {convention!r}")
    moves = np.hstack([shifts, turns] if convention == "ros" else [turns @ rotation, shifts @ rotation])
    return moves.T @ moves


def onto_class(model: str, matrices: Array, mean: Array) -> Array:
    """The nearest members of the class, for matrices that a step along its tangent space at `mean` has taken off it."""
    if model == "fundamental":
        left, sigmas, right = np.linalg.svd(matrices)
        return left[:, :, :2] * sigmas[:, None, :2] @ right[:, :2]
    if model in CONFORMAL_MODELS:
        size = matrices.shape[2] - 1
        left, sigmas, right = np.linalg.svd(matrices[:, :size, :size])
        zoom = sigmas.mean(axis=1)[:, None, None] if model == "similarity" else np.linalg.norm(mean[:size, 0])
        matrices[:, :size, :size] = left @ right * zoom
    return matrices
