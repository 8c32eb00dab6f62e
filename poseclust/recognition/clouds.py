"""Sets of unmatched points: checking, thinning and bounding them."""

from collections.abc import Sized
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from ..inputs.validation import as_floats
from ..kernels.records import Array

_SKEW = np.sqrt([1.0, 2.0, 3.0])  # a direction along which no two points of a lattice coincide
_MOST_PROBES = 256  # enough to measure a share to about 3%
_ROUNDING = 1e-6  # of a set's extent


def check_one_each(name: str, clouds: Any, templates: int) -> None:
    if not isinstance(clouds, Sized) or len(clouds) < templates:
        raise ValueError(f"{name} must have an array of points for each template, up to number {templates - 1}")
    if isinstance(clouds, np.ndarray) and clouds.ndim == 2:
        raise ValueError(f"{name} must have an array of points for each template; for one template, pass [points]")


def as_cloud(name: str, points: Any, dimension: int) -> Array:
    cloud = as_floats(name, points)
    if cloud.ndim != 2 or cloud.shape[1] != dimension:
        raise ValueError(f"{name} must have shape (m, {dimension}); got {cloud.shape}")
    if not (finite := np.isfinite(cloud).all(axis=1)).all():
        raise ValueError(f"{name} row {finite.argmin()} is not finite; leave out the points that were not measured")
    return cloud


def distinct(points: Array) -> tuple[Array, Array]:
    """The points without repeats, and each row's index among them."""
    keys = (points - points[:1]).dot(_SKEW[: points.shape[1]])
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return points[first], index


def thinned(rows: Array) -> Array:
    return rows[:: 1 + len(rows) // _MOST_PROBES]


def within_hull(points: Array, corners: Array) -> Array:
    """Which points lie in the convex hull of `corners`, which may be flat."""
    centre, extent, dimension = corners.mean(axis=0), np.ptp(corners, axis=0).max() or 1.0, corners.shape[1]
    margin = _ROUNDING * np.vstack([np.eye(dimension), -np.ones(dimension)])
    solid = np.vstack([(corners - centre) / extent, (corners[0] - centre) / extent + margin])
    faces = ConvexHull(solid, qhull_options="QJ").equations
    return ((points - centre) / extent @ faces[:, :-1].T + faces[:, -1] <= _ROUNDING).all(axis=1)
