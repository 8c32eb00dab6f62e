"""Poses compete for a place in the scene, and each must cover enough of its template to be more than a shared logo."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ..kernels.records import Array
from ..results import Pose

_REACH = 0.7  # a match supports its surroundings to this share of the spacing that the pose's matches would have
_SAME_OBJECT = 0.35  # one template's poses are one object if their corners are this close, as a share of its size
_SAME_PLACE = 0.5  # the share of its matches amid a stronger pose's at which a pose loses the place
_LEAST_COVER = 0.25  # of the template's matched points that are in view
_FAINT = 20.0  # log odds below which a flat template needs twice that cover
_LEAST_OF_BEST = 0.75  # of the cover that the template's best copy in this scene has
# A pose that covers less than that is hidden by something unknown, and no shared logo, if its matches still span
# this share of the template, and that share times its share of the best copy's odds reaches the second number.
_HIDDEN_SPAN, _HIDDEN_WEIGHT = 0.35, 0.125
_IN_FRONT = 0.25  # a pose with this share of its matches inside another's outline is not hidden by it
_MOST_POINTS = 256  # of a pose or a template, which are enough to judge cover


def _thinned(rows: Array) -> Array:
    return rows[:: 1 + len(rows) // _MOST_POINTS]


def _extent(points: Array) -> float:
    """The side of a cube over which points would be as widely spread."""
    offsets = points - points.sum(axis=0) / len(points)
    return math.sqrt(12 * np.vdot(offsets, offsets) / points.size)


def _near(points: Array, support: Array, extent: float) -> Array:
    reach = _REACH * extent / len(support) ** (1 / points.shape[1])
    return cdist(support, points, "sqeuclidean").min(axis=0) < reach**2


@dataclass(eq=False)
class _Claim:
    """The poses of one template on one object: a box that is not flat, or is printed differently, gives several."""

    pose: Pose  # the strongest
    rows: Array
    log_odds: float
    outline: Array
    size: float

    def encloses(self, points: Array) -> Array:
        if self.outline.shape != (4, 2):
            return ((points >= self.outline.min(axis=0)) & (points <= self.outline.max(axis=0))).all(axis=1)
        edges, offsets = self.outline[[1, 2, 3, 0]] - self.outline, points[:, None] - self.outline
        return np.abs(np.sign(edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]).sum(axis=1)) == 4


def _claims(candidates: list[Pose]) -> list[_Claim]:
    by_template: dict[int | None, list[_Claim]] = {}
    for pose in candidates:
        outline, claims = pose.outline, by_template.setdefault(pose.template, [])
        assert outline is not None and pose.log_odds is not None
        for claim in claims:
            gaps = outline - claim.outline
            if np.vdot(gaps, gaps) < len(gaps) * (_SAME_OBJECT * claim.size) ** 2:
                claim.rows, claim.log_odds = np.concatenate([claim.rows, pose.indices]), claim.log_odds + pose.log_odds
                break
        else:
            claims.append(_Claim(pose, pose.indices, pose.log_odds, outline, _extent(outline) / math.sqrt(3)))
    return sorted((claim for claims in by_template.values() for claim in claims), key=lambda claim: -claim.log_odds)


def _holders(claims: list[_Claim], dst: Array) -> tuple[list[_Claim], dict[_Claim, list[_Claim]]]:
    """The claims that no stronger one displaces, and for each the others whose outlines come near it."""
    lows, highs = np.array([[claim.outline.min(axis=0), claim.outline.max(axis=0)] for claim in claims]).transpose(
        1, 0, 2
    )
    meets = ((lows[:, None] < highs) & (highs[:, None] > lows)).all(axis=2)
    beside: dict[_Claim, list[_Claim]] = {}
    for index, claim in enumerate(claims):
        own = dst[_thinned(claim.rows)]
        stronger = [claims[other] for other in meets[index, :index].nonzero()[0] if claims[other] in beside]
        if not any(
            np.count_nonzero(_near(own, dst[_thinned(other.rows)], other.size)) > _SAME_PLACE * len(own)
            for other in stronger
        ):
            beside[claim] = stronger
            for other in stronger:
                beside[other].append(claim)
    return list(beside), beside


def _cover(claim: _Claim, others: list[_Claim], matched: Array, src: Array, dst: Array, scene: Array) -> float:
    """The share of its template's `matched` points that the claim supports, of those that are in view."""
    rows = _thinned(claim.rows)
    supported = _near(matched, src[rows], _extent(matched))
    held = int(np.count_nonzero(supported))
    if held > _LEAST_OF_BEST * len(matched):  # enough, whatever is hidden
        return held / len(matched)
    bare = claim.pose.transform(matched[~supported])
    in_view, centre = ((bare >= scene[0]) & (bare <= scene[1])).all(axis=1), claim.outline.mean(axis=0)
    in_view |= ((centre < scene[0]) | (centre > scene[1])).any()  # the edge excuses only what is mostly inside
    for other in others:
        if np.count_nonzero(other.encloses(dst[rows])) < _IN_FRONT * len(rows):
            in_view &= ~other.encloses(bare)
    # What is hidden excuses a pose, but only up to the cover that is enough.
    return min(held / max(held + int(np.count_nonzero(in_view)), len(matched) / 2), _LEAST_OF_BEST)


def _span(points: Array) -> float:
    """A measure of the area or volume over which points are spread."""
    return math.sqrt(abs(np.linalg.det(np.cov(points.T))))


def _is_hidden(claim: _Claim, best: _Claim, matched: Array, src: Array) -> bool:
    span = _span(src[claim.rows]) / (_span(matched) or math.inf)
    return span >= _HIDDEN_SPAN and span * claim.log_odds >= _HIDDEN_WEIGHT * best.log_odds


def _whole_enough(
    claims: list[_Claim], beside: dict[_Claim, list[_Claim]], matched: dict[int, Array], src: Array, dst: Array
) -> list[_Claim]:
    scene, kept = np.array([[axis.min(), axis.max()] for axis in dst.T]).T, set()
    flat = src.shape[1] == 2  # copies of a solid show different sides, so less is asked of them
    for template, points in matched.items():
        copies, points = [claim for claim in claims if claim.pose.template == template], _thinned(points)
        covers = [_cover(claim, beside[claim], points, src, dst, scene) for claim in copies]
        for claim, cover in zip(copies, covers, strict=True):
            if cover < _LEAST_COVER * (2 if flat and claim.log_odds < _FAINT else 1):
                continue
            if not flat or cover >= _LEAST_OF_BEST * max(covers) or _is_hidden(claim, copies[0], points, src):
                kept.add(claim)
    return [claim for claim in claims if claim in kept]


def _give_scene_points(claim: _Claim, stronger: list[_Claim], dst: Array) -> None:
    """A scene point that two poses hold stays with the stronger."""
    pose = claim.pose
    for other in stronger:
        taken = set(map(bytes, dst[other.pose.indices][claim.encloses(dst[other.pose.indices])]))
        if taken:
            pose.indices = pose.indices[[bytes(point) not in taken for point in dst[pose.indices]]]


def winners(
    candidates: list[Pose], matched: dict[int, Array], src: Array, dst: Array, keep_partial: bool
) -> list[Pose]:
    """The poses that stand for real objects, highest odds first.

    `candidates` come strongest first within each template; `matched` has each template's distinct matched points.
    """
    if not candidates:
        return []
    holders, beside = _holders(_claims(candidates), dst)
    if not keep_partial:
        holders = _whole_enough(holders, beside, matched, src, dst)
    kept = set(holders)
    for claim in holders:
        _give_scene_points(
            claim, [other for other in beside[claim] if other in kept and other.log_odds > claim.log_odds], dst
        )
    return sorted((claim.pose for claim in holders if len(claim.pose.indices)), key=lambda pose: -(pose.log_odds or 0))
