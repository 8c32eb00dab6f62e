"""Poses compete for scene points and for a place in the scene."""

import numpy as np

from ..kernels.records import Array
from ..results import Pose


def _inside(pose: Pose, points: Array) -> Array:
    outline = pose.outline
    if outline.shape != (4, 2):
        return ((points >= outline.min(axis=0)) & (points <= outline.max(axis=0))).all(axis=1)
    edges, offsets = np.roll(outline, -1, axis=0) - outline, points[:, None] - outline
    sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
    return (sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)


def winners(candidates: list[Pose], src: Array, dst: Array) -> list[Pose]:
    kept: list[Pose] = []
    for pose in sorted(candidates, key=lambda pose: -pose.log_odds):
        if all(_inside(other, dst[pose.indices]).mean() < 0.5 for other in kept):
            kept.append(pose)
    return kept
