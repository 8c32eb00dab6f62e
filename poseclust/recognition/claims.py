"""A claim: the poses of one template on one object, and the part of the scene that their matches explain."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ..kernels.records import Array
from ..results import Pose
from .clouds import distinct, thinned

# Two poses of a template are one object if they differ by less than this share of its sides. Copies that touch differ
# by a whole side, and one that is half hidden behind another by half a side.
_SAME_OBJECT = 0.25
_NOISE_REACH = 3.0  # standard deviations within which two points cannot be told apart
_STEP = 1e-3  # of a template's side, for the slope of a pose


class Template(NamedTuple):
    """A template's keypoints are the distinct `src` points of its matches."""

    keypoints: Array
    rows: Array  # of its matches, ascending
    keypoint_of: Array  # for each of those
    unmatched: Array  # any further keypoints that it is known to have

    @staticmethod
    def of(src: Array, rows: Array, known: Array | None) -> Template:
        keypoints, keypoint_of = distinct(src[rows])
        if known is None:
            return Template(keypoints, rows, keypoint_of, keypoints[:0])
        every, index = distinct(np.vstack([keypoints, known]))
        return Template(keypoints, rows, keypoint_of, np.delete(every, index[: len(keypoints)], axis=0))


@dataclass(eq=False)
class Claim:
    """A box that is not flat, or is printed a little differently, gives several poses; `pose` is the strongest."""

    pose: Pose
    template: Template
    rows: Array
    log_odds: float
    src: Array  # of all matches
    dst: Array

    @cached_property
    def matched(self) -> Array:
        """Which of the template's keypoints it holds."""
        held = np.zeros(len(self.template.keypoints), bool)
        held[self.template.keypoint_of[self.template.rows.searchsorted(self.rows)]] = True
        return held

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.matched))

    @property
    def share(self) -> float:
        return self.count / len(self.matched)

    @cached_property
    def outline(self) -> Array:
        return np.asarray(self.pose.outline)

    @cached_property
    def points(self) -> Array:
        """Its matches in the scene."""
        return self.dst[self.rows]

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """The directions and lengths that the template's sides have in the scene, at the matches."""
        assert self.pose.corners is not None
        steps = _STEP * np.diag(np.ptp(self.pose.corners, axis=0))
        middle = self.src[self.pose.indices].mean(axis=0)
        moved = self.pose.transform(np.vstack([middle, middle + steps]))
        directions, lengths, _ = np.linalg.svd((moved[1:] - moved[0]).T / _STEP, full_matrices=False)
        return directions, lengths

    def _ruler(self, share: float) -> Array:
        """The matrix under which that share of the template's side, along any of its axes, has length 1."""
        directions, lengths = self._axes
        return directions / np.hypot(share * lengths, _NOISE_REACH * self.pose.noise + _STEP * share * lengths[0])

    @cached_property
    def spacing(self) -> Array:
        """The ruler of the gap between its matches, were they spread evenly."""
        return self._ruler(self.count ** (-1 / self.dst.shape[1]))

    def is_one_object_with(self, pose: Pose) -> bool:
        rows = thinned(pose.indices)
        gaps = (self.pose.transform(self.src[rows]) - self.dst[rows]) @ self._ruler(_SAME_OBJECT)
        return bool(2 * np.count_nonzero((gaps**2).sum(axis=1) < 1) > len(rows))

    def lies_amid(self, other: Claim) -> bool:
        """Whether most of its matches have one of the other's within the spacing of both."""
        own, theirs = thinned(self.points) - self.points[0], other.points - self.points[0]
        near = np.ones(len(own), bool)
        for ruler in (self.spacing, other.spacing):
            near &= cdist(own @ ruler, theirs @ ruler, "sqeuclidean").min(axis=1) < 1
            if 2 * np.count_nonzero(near) <= len(own):
                return False
        return True


def claims_of(poses: list[Pose], template: Template, src: Array, dst: Array) -> list[Claim]:
    """Group one template's poses, which come strongest first."""
    claims, boxes = list[Claim](), np.empty((len(poses), 2, dst.shape[1]))
    for pose in poses:
        middle, (lows, highs) = dst[pose.indices].mean(axis=0), boxes[: len(claims)].transpose(1, 0, 2)
        near = (claims[index] for index in np.flatnonzero(((lows <= middle) & (middle <= highs)).all(axis=1)))
        if claim := next((claim for claim in near if claim.is_one_object_with(pose)), None):
            claim.rows = np.concatenate([claim.rows, pose.indices])
            claim.log_odds += pose.log_odds or 0
        else:
            claims.append(claim := Claim(pose, template, pose.indices, pose.log_odds or 0, src, dst))
            low, high = claim.outline.min(axis=0), claim.outline.max(axis=0)
            margin = _SAME_OBJECT * (high - low) + _NOISE_REACH * pose.noise
            boxes[len(claims) - 1] = low - margin, high + margin
    return claims
