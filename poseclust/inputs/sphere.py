"""Lambert's equal-area map of the sphere, in which the matches of a wide lens reach the kernels.

A bearing lies at its chord from the z axis, so the sphere fills a disc of radius 2, and even bearings stay even.
The bearing straight behind is spread round the rim, so a camera is first turned to have few matches there.
"""

import numpy as np

from ..kernels.records import Array

_FACINGS = np.array(
    [np.roll(np.eye(3), shift, axis=0) * [[1], [sign], [sign]] for shift in range(3) for sign in (1, -1)]
)  # the rotations that take each way along each axis to z


def facing(directions: Array) -> Array:
    """The one of six rotations that leaves the fewest of the directions near the disc's rim."""
    ahead = directions @ _FACINGS[:, 2].T / np.linalg.norm(directions, axis=1, keepdims=True)
    return _FACINGS[((1 - ahead) ** 4).sum(axis=0).argmin()]


def to_disc(directions: Array) -> Array:
    x, y, z = directions.T
    chord, azimuth = 2 * np.sin(np.arctan2(np.hypot(x, y), z) / 2), np.arctan2(y, x)
    return np.column_stack([chord * np.cos(azimuth), chord * np.sin(azimuth)])


def from_disc(points: Array) -> Array:
    squares = (points * points).sum(axis=1, keepdims=True)
    return np.hstack([points * np.sqrt((1 - squares / 4).clip(0)), 1 - squares / 2])


def tangents(points: Array) -> Array:
    """(n, 3, 2): the axes x and y, turned the shortest way from z to each point's bearing."""
    return np.concatenate([np.eye(2) - points[:, :, None] * points[:, None] / 2, -from_disc(points)[:, None, :2]], 1)
