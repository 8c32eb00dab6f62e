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
from ..kernels.jit import copy_run, entry, kernel
from ..kernels.records import CAMERA, DST, LANES, PROPOSALS, SRC, UNFOLDED, Array, Record
from ..models.base import PoseClass, call_propose
from .sites import AT_DST, AT_SRC

_TOLERANCE = 0.1  # a neighbour's vote halves when it is missed by this share of its distance from the site
_LANDSLIDE = 0.4  # the search stops once this share of the neighbours agree
_MOST_GROUPS = 32  # of LANES proposals
_SHARPNESS, _WEIGHT = 6, 7  # rows of `ballot.voters`


@cache
def picks_for(pose_class: PoseClass, neighbours: int, reflection: bool) -> Array:
    """Groups of LANES proposals, an even number, which between them draw every sample of the neighbours or a spread.

    A row (a, b, c, hand) has proposal l draw on neighbours a + l, b + l and c + l.
    """
    if pose_class.unary == UNFOLDED:
        hands = [0 if reflection else 1]
    else:
        hands = [1, -1] if reflection or pose_class.framing == CAMERA else [1]
    # The neighbours stand in a ring, and a sample is a start and the gaps to the others.
    gaps = [(0, 0)]
    if pose_class.sample == 2:
        gaps = [(gap, 0) for gap in range(1, neighbours // 2 + 1)] or gaps
    elif pose_class.sample == 3:
        gaps = [(b, c) for b, c in combinations(range(1, neighbours), 2) if b <= min(c - b, neighbours - c)] or gaps
    starts = range(0, neighbours if pose_class.sample else 1, LANES)
    listed = [(a, (a + b) % neighbours, (a + c) % neighbours, hand) for b, c in gaps for a in starts for hand in hands]
    count = min(len(listed) + len(listed) % 2, _MOST_GROUPS)
    return np.resize(np.array(listed, np.int64), (count, 4))


@kernel
def _seat_voters(ballot: Record, points: Array, site: int, neighbours: Array, least: float, most: float) -> None:
    voters, count = ballot.voters, len(neighbours)
    src, dst = column(points, SRC, site), column(points, DST, site)
    for seat in range(count):
        other = np.uint64(neighbours[seat])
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
def _draw(ballot: Record, sample: int, picks: Array, group: int) -> None:
    for half in range(2):
        for neighbour in range(sample):
            for axis in range(6):
                start = picks[group + half, neighbour]
                copy_run(ballot.voters[axis], start, ballot.samples[6 * neighbour + axis], half * LANES, LANES)
        hand = np.float32(picks[group + half, 3])
        for lane in range(LANES):
            ballot.samples[-1, half * LANES + lane] = hand


@kernel
def _vote(ballot: Record, count: int) -> None:
    maps, votes, voters, one = ballot.maps, ballot.votes, ballot.voters, np.float32(1)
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
def _winner(ballot: Record) -> int:
    """The proposal with most votes. Their bits sort as they do, with room for the index."""
    best = np.int32(0)
    for index in range(PROPOSALS):
        votes = ballot.votes[index] if ballot.votes[index] > 0 else np.float32(0)
        best = max(best, np.int32(np.float32(votes).view(np.int32) & -PROPOSALS | index))
    return best % PROPOSALS


@kernel
def _proposal(ballot: Record, index: int) -> Mat:
    maps = ballot.maps
    return doubled(column(maps, 0, index)), doubled(column(maps, 3, index)), doubled(column(maps, 6, index))


@kernel
def _support(ballot: Record, count: int, linear: Mat) -> Vec:
    """One map's votes, the sum of their squares, and its squared errors weighted by those."""
    votes = total = squares = 0.0
    for seat in range((count + LANES - 1) // LANES * LANES):
        src, dst = doubled(column(ballot.voters, SRC, seat)), doubled(column(ballot.voters, DST, seat))
        error = minus(apply(linear, src), dst)
        vote = ballot.voters[_WEIGHT, seat] / (1 + ballot.voters[_SHARPNESS, seat] * dot(error, error))
        votes, total, squares = votes + vote, total + vote * vote, squares + vote * vote * dot(error, error)
    return votes, total, squares


@entry
def hypothesise(
    setups: Array, points: Array, sites: Array, nearest: Array, picks: Array, hints: Array, binding: bool,
    least: float,
    most: float, ballots: Array, poses: Array, strengths: Array, misfits: Array,
) -> None:  # fmt: skip
    """Give each of `sites` a pose, its strength (votes beyond its own sample) and its voters' mean squared error.

    `hints` is empty, or holds a pose for each site that stands for election, or is taken as it is if `binding`.
    The squared error that halves a vote is kept between `least` and `most`.
    """
    setup, ballot = setups[0], ballots[0]
    fallback = (IDENTITY[0], IDENTITY[1], IDENTITY[2] if setup.dst_dimension == 3 else ZERO)
    count = nearest.shape[1]
    for site in sites:
        _seat_voters(ballot, points, int(site), nearest[site], least, most)
        best, strength = fallback, -float(setup.sample)
        for group in range(0, len(picks), 2):
            _draw(ballot, setup.sample, picks, group)
            call_propose(setup.propose, ballot)
            _vote(ballot, count)
            winner = _winner(ballot)
            if ballot.votes[winner] - setup.sample > strength:
                best, strength = _proposal(ballot, winner), ballot.votes[winner] - setup.sample
            if binding or strength > _LANDSLIDE * count:
                break
        if len(hints):  # a hint has used up no voters
            votes = _support(ballot, count, linear_part(hints[site]))[0]
            if binding or votes > strength:
                best, strength = linear_part(hints[site]), votes
        _, total, squares = _support(ballot, count, best)
        pose = poses[site].pose
        set_column(pose, 0, AT_SRC, column(points, SRC, int(site)))
        set_column(pose, 0, AT_DST, column(points, DST, int(site)))
        set_linear_part(pose, best)
        set_column(pose, 0, 3, column(hints[site], 0, 3) if binding else column(points, DST, int(site)))
        strengths[site] = max(strength, 0.0)
        misfits[site] = squares / (max(total - setup.sample, 0.5) * setup.dst_dimension)


@entry
def field_variance(setups: Array, strengths: Array, misfits: Array) -> float:
    """The field's noise, squared: the geometric mean misfit of the convincing sites."""
    total = logs = 0.0
    for site in range(len(strengths)):
        weight = min(strengths[site] / 5, 1.0) ** 6 + 1e-12
        total += weight
        logs += weight * log(misfits[site] + setups[0].least_variance)
    return math.exp(logs / total)


@entry
def keypoint_frames(order: Array, scales: Array, angles: Array, factor: float, zooms: Array, hints: Array) -> None:
    """Multiply each site's zoom by its keypoint's scale times `factor`, and make its hint; either input may be empty."""
    for site in range(len(zooms)):
        zooms[site] = factor * (scales[order[site]] if len(scales) else 1.0)
        if len(angles):
            cosine, sine = zooms[site] * math.cos(angles[order[site]]), zooms[site] * math.sin(angles[order[site]])
            hints[site, 0, 0], hints[site, 0, 1], hints[site, 1, 0], hints[site, 1, 1] = cosine, -sine, sine, cosine
