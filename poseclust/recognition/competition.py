"""Claims compete for the scene, and each must show enough of its template to be more than a shared logo."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.records import Array
from ..results import Pose
from .claims import Claim
from .clouds import within_hull
from .cover import cover

# Midway between an object that is half hidden and a logo, taken to fill a sixth of its template.
MIN_COVER = 1 / 3
_DECISIVE = 2.0  # standard deviations by which two Poisson counts of matches must differ
_SATURATED = 0.5  # with more of its keypoints matched, the template limits the count, and not the scene
_MOST_EXCUSED = 0.5  # of a template; a logo alone would otherwise pass wherever the rest is hidden
_FACING = 0.5  # the share of a solid that faces a viewer


class Refusal(NamedTuple):
    """A pose that shows too little of its template."""

    pose: Pose
    cover: float
    needed: float


def _neighbours(claims: list[Claim]) -> dict[Claim, list[Claim]]:
    """For each claim, the others whose matches span a box that meets its own."""
    lows = np.array([claim.points.min(axis=0) - claim.pose.noise for claim in claims])
    highs = np.array([claim.points.max(axis=0) + claim.pose.noise for claim in claims])
    meets: Array = np.all((lows[:, None] <= highs) & (highs[:, None] >= lows), axis=2)
    np.fill_diagonal(meets, False)
    return {claim: [claims[index] for index in row.nonzero()[0]] for claim, row in zip(claims, meets, strict=True)}


def _beats(claim: Claim, rival: Claim) -> bool:
    """Whether a claim explains a place better than its rival.

    Clearly more matches win. Close counts are left to the odds, unless a template has run out of keypoints: the
    sharper picture of two look-alikes then gets more matches on either object, so the larger share wins.
    """
    if abs(claim.count - rival.count) >= _DECISIVE * math.sqrt(claim.count + rival.count):
        return claim.count > rival.count
    if max(claim.share, rival.share) > _SATURATED and claim.share != rival.share:
        return claim.share > rival.share
    return claim.log_odds > rival.log_odds


def _holders(claims: list[Claim], neighbours: dict[Claim, list[Claim]]) -> list[Claim]:
    """The claims that do not lie amid a better one's matches."""
    holders: dict[Claim, None] = {}  # an ordered set
    for claim in sorted(claims, key=lambda claim: (-claim.count, -claim.log_odds)):
        rivals = [other for other in neighbours[claim] if other in holders and claim.lies_amid(other)]
        if all(_beats(claim, rival) for rival in rivals):
            holders[claim] = None
            for rival in rivals:
                if rival.lies_amid(claim):
                    del holders[rival]
    return list(holders)


def _needed(claim: Claim, neighbours: list[Claim], min_cover: float) -> float:
    """The cover that a claim needs.

    What another template matches too is a shared design, which an unknown third product may also bear. So the need
    rises, by the rival's share of the matches, up to half way to the whole template.
    """
    others = sorted((other for other in neighbours if other.template is not claim.template), key=lambda c: -c.count)
    shared = next((other.count for other in others if other.lies_amid(claim)), 0)
    return min_cover + (1 - min_cover) / 2 * min(shared / claim.count, 1)


def _cover_in_view(
    pose: Pose, keypoints: Array, matched: Array, outlines: list[Array], scene: Array, enough: float
) -> float:
    """The cover of what no other object's outline hides, and the scene's edge does not cut off, up to `enough`."""
    if (plain := float(matched.mean())) >= enough or (plain := cover(keypoints, matched)) >= enough:
        return enough
    if keypoints.shape[1] == 3:
        return plain / _FACING
    places = pose.transform(keypoints)
    hidden = ((places < scene[0]) | (places > scene[1])).any(axis=1)
    hidden &= hidden.mean() <= _MOST_EXCUSED  # the edge excuses only what is mostly inside
    others = np.reshape(outlines, (-1, 4, 2))
    meets = ((others.min(axis=1) < places.max(axis=0)) & (others.max(axis=1) > places.min(axis=0))).all(axis=1)
    for outline in others[meets]:
        hidden |= within_hull(places, outline)
    if (in_view := matched | ~hidden).all():
        return plain
    return max(plain, cover(keypoints[in_view], matched[in_view]) * min(in_view.mean() / (1 - _MOST_EXCUSED), 1.0))


def _refusal(claim: Claim, needed: float, min_cover: float, outlines: list[Array], scene: Array) -> Refusal | None:
    """Keypoints that matched nothing may be too fine to see, so with them no more than `min_cover` is needed."""
    keypoints, unmatched = claim.template.keypoints, claim.template.unmatched
    tests = [(keypoints, claim.matched, needed)]
    if len(unmatched):
        tests.append((np.vstack([keypoints, unmatched]), np.pad(claim.matched, (0, len(unmatched))), min_cover))
    for points, matched, least in tests:
        if (shown := _cover_in_view(claim.pose, points, matched, outlines, scene, least)) < least:
            return Refusal(claim.pose, shown, least)
    return None


def _refusals(holders: list[Claim], neighbours: dict[Claim, list[Claim]], min_cover: float) -> dict[Claim, Refusal]:
    scene = np.array([[axis.min(), axis.max()] for axis in holders[0].dst.T]).T
    needs = {claim: _needed(claim, neighbours[claim], min_cover) for claim in holders}
    waiting, outlines = holders, list[Array]()
    while True:  # each object that is believed may hide enough of another to excuse it
        refused = {}
        for claim in waiting:
            if refusal := _refusal(claim, needs[claim], min_cover, outlines, scene):
                refused[claim] = refusal
            else:
                outlines.append(claim.outline)
        if len(refused) == len(waiting):
            return refused
        waiting = list(refused)


def _give_scene_points(claims: list[Claim], neighbours: dict[Claim, list[Claim]]) -> None:
    """A scene point that two poses hold stays with the earlier."""
    earlier = set[Claim]()
    for claim in claims:
        pose = claim.pose
        earlier.add(claim)
        if taken := {bytes(point) for other in neighbours[claim] if other in earlier for point in other.points}:
            pose.indices = pose.indices[[bytes(point) not in taken for point in claim.dst[pose.indices]]]


def compete(claims: list[Claim], min_cover: float | None) -> tuple[list[Pose], list[Refusal]]:
    """The poses that stand for objects, highest odds first, and those refused as partial. None refuses nothing."""
    if not claims:
        return [], []
    neighbours = _neighbours(claims)
    holders = _holders(claims, neighbours)
    refused = {} if min_cover is None else _refusals(holders, neighbours, min_cover)
    believed = [claim for claim in holders if claim not in refused]
    _give_scene_points(believed, neighbours)
    poses = [claim.pose for claim in believed if len(claim.pose.indices)]
    return sorted(poses, key=lambda pose: -(pose.log_odds or 0)), list(refused.values())
