"""A first pose for each site: the local affine map, through the site, that most of its neighbours vote for."""

import math
from functools import cache
from itertools import combinations

import numpy as np

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    Mat,
    Vec,
    apply,
    column,
    dot,
    doubled,
    linear_part,
    log,
    minus,
    set_column,
    set_linear_part,
)
from ..kernels.constants import CONVINCING_VOTES, DRIFT, FEW_GROUPS, LANDSLIDE, MOST_GROUPS
from ..kernels.jit import copy_run, entry, kernel
from ..kernels.records import DST, LANES, PROPOSALS, SRC, Array, Setup, SiteScratch
from ..models.contract import PoseClass, call_propose
from .sites import AT_DST, AT_SRC

_TOLERANCE = 2 * DRIFT  # a neighbour's vote halves when it is missed by this share of its distance from the site
_SHARPNESS, _WEIGHT = 6, 7  # rows of `scratch.voters`


@cache
def picks_for(pose_class: PoseClass, neighbours: int, reflection: bool, thorough: bool) -> Array:
    """Groups of LANES proposals, an even number, which between them draw every sample of the neighbours or a spread.

    A row (a, b, c, hand) has proposal l draw on neighbours a + l, b + l and c + l.
    """
    hands = pose_class.hands(reflection)
    # The neighbours stand in a ring, and a sample is a start and the gaps to the others.
    gaps = [(0, 0)]
    if pose_class.sample == 2:
        gaps = [(gap, 0) for gap in range(1, neighbours // 2 + 1)] or gaps
    elif pose_class.sample == 3:
        gaps = [(b, c) for b, c in combinations(range(1, neighbours), 2) if b <= min(c - b, neighbours - c)] or gaps
    starts = range(0, neighbours if pose_class.sample else 1, LANES)
    listed = [(a, (a + b) % neighbours, (a + c) % neighbours, hand) for b, c in gaps for a in starts for hand in hands]
    count = min(len(listed) + len(listed) % 2, MOST_GROUPS if thorough else FEW_GROUPS[pose_class.src_dimension])
    return np.resize(np.array(listed, np.int64), (count, 4))


@kernel
def _seat_voters(scratch: SiteScratch, points: Array, site: int, neighbours: Array, least: float, most: float) -> None:
    voters, count = scratch.voters, len(neighbours)
    src, dst = column(points, SRC, site), column(points, DST, site)
    for seat in range(count):
        other = neighbours[seat]
        src_offset, dst_offset = minus(column(points, SRC, other), src), minus(column(points, DST, other), dst)
        set_column(voters, SRC, seat, src_offset)
        set_column(voters, DST, seat, dst_offset)
        distance = dot(dst_offset, dst_offset)
        voters[_SHARPNESS, seat] = 1 / (min(_TOLERANCE**2 * distance + least, most) + 1e-30)
        voters[_WEIGHT, seat] = distance > 0  # a match that shares the site's dst point says nothing about its pose
    for axis in range(6):
        if count >= LANES:
            copy_run(voters[axis], 0, voters[axis], count, LANES)
        else:
            for seat in range(LANES):
                voters[axis, count + seat] = voters[axis, seat]


@kernel
def _draw(scratch: SiteScratch, sample: int, picks: Array, group: int) -> None:
    for half in range(2):
        for neighbour in range(sample):
            for axis in range(6):
                start = picks[group + half, neighbour]
                copy_run(scratch.voters[axis], start, scratch.samples[6 * neighbour + axis], half * LANES, LANES)
        hand = np.float32(picks[group + half, 3])
        for lane in range(LANES):
            scratch.samples[-1, half * LANES + lane] = hand


@kernel
def _vote(scratch: SiteScratch, count: int) -> None:
    maps, votes, voters, one = scratch.maps, scratch.votes, scratch.voters, np.float32(1)
    for index in range(PROPOSALS):
        votes[index] = 0
    for seat in range(count):
        src, dst = column(voters, SRC, seat), column(voters, DST, seat)
        sharpness, weight = voters[_SHARPNESS, seat], voters[_WEIGHT, seat]
        for index in range(PROPOSALS):
            linear = column(maps, 0, index), column(maps, 3, index), column(maps, 6, index)
            error = minus(apply(linear, src), dst)
            votes[index] += weight / (one + sharpness * dot(error, error))


@kernel
def _winner(scratch: SiteScratch) -> int:
    """The proposal with most votes. Their bits sort as they do, with room for the index."""
    best = np.int32(0)
    for index in range(PROPOSALS):
        votes = scratch.votes[index] if scratch.votes[index] > 0 else np.float32(0)
        best = max(best, np.int32(np.float32(votes).view(np.int32) & -PROPOSALS | index))
    return int(best) % PROPOSALS


@kernel
def _proposal(scratch: SiteScratch, index: int) -> Mat:
    maps = scratch.maps
    return doubled(column(maps, 0, index)), doubled(column(maps, 3, index)), doubled(column(maps, 6, index))


@kernel
def _support(scratch: SiteScratch, count: int, linear: Mat) -> Vec:
    """One map's votes, the sum of their squares, and its squared errors weighted by those."""
    votes = total = squares = 0.0
    for seat in range((count + LANES - 1) // LANES * LANES):
        src, dst = doubled(column(scratch.voters, SRC, seat)), doubled(column(scratch.voters, DST, seat))
        error = minus(apply(linear, src), dst)
        vote = scratch.voters[_WEIGHT, seat] / (1 + scratch.voters[_SHARPNESS, seat] * dot(error, error))
        votes, total, squares = votes + vote, total + vote * vote, squares + vote * vote * dot(error, error)
    return votes, total, squares


@kernel
def hypothesise(
    setup: Setup, scratch: SiteScratch, points: Array, site: int, neighbours: Array, picks: Array, hints: Array,
    binding: bool, least: float, most: float, pose: Array,
) -> tuple[float, float]:  # fmt: skip
    """Fill the site's `pose`. Returns its strength (votes beyond its own sample) and its voters' mean squared error.

    `hints` is empty, or holds a pose for each site that stands for election, or is taken as it is if `binding`.
    The squared error that halves a vote is kept between `least` and `most`.
    """
    count = len(neighbours)
    _seat_voters(scratch, points, site, neighbours, least, most)
    best, strength = (IDENTITY[0], IDENTITY[1], IDENTITY[2] if setup.dst_dimension == 3 else ZERO), -float(setup.sample)
    if len(hints):
        best = linear_part(hints[site])
        strength = _support(scratch, count, best)[0]  # a hint has used up no voters
    for group in range(0, len(picks), 2):
        if binding or strength > LANDSLIDE * count:
            break
        _draw(scratch, setup.sample, picks, group)
        call_propose(setup.propose, setup, scratch)
        _vote(scratch, count)
        winner = _winner(scratch)
        if scratch.votes[winner] - setup.sample > strength:
            best, strength = _proposal(scratch, winner), scratch.votes[winner] - setup.sample
    set_linear_part(pose, best)
    set_column(pose, 0, 3, column(hints[site], 0, 3) if binding else column(points, DST, site))
    set_column(pose, 0, AT_SRC, column(points, SRC, site))
    set_column(pose, 0, AT_DST, column(points, DST, site))
    _, total, squares = _support(scratch, count, best)
    return max(strength, 0.0), squares / (max(total - setup.sample, 0.5) * setup.dst_dimension)


@kernel
def field_variance(setup: Setup, strengths: Array, misfits: Array) -> float:
    """The field's noise, squared: the geometric mean misfit of the convincing sites."""
    total = logs = 0.0
    for site in range(len(strengths)):
        weight = min(strengths[site] / CONVINCING_VOTES, 1.0) ** 6 + 1e-12
        total += weight
        logs += weight * log(misfits[site] + setup.least_variance)
    return math.exp(logs / total)


@entry
def keypoint_frames(
    setups: Array, order: Array, scales: Array, angles: Array, zoom: float, zooms: Array, hints: Array
) -> None:
    """Each site's zoom from its keypoint's scale, or else `zoom`, and its hint from the angle; either may be empty."""
    units = setups[0].frames[0, 3] / setups[0].frames[1, 3]
    for site in range(len(zooms)):
        zooms[site] = units * scales[order[site]] if len(scales) else zoom
        if len(angles):
            cosine, sine = zooms[site] * math.cos(angles[order[site]]), zooms[site] * math.sin(angles[order[site]])
            hints[site, 0, 0], hints[site, 0, 1], hints[site, 1, 0], hints[site, 1, 1] = cosine, -sine, sine, cosine
