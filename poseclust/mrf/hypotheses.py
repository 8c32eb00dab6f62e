"""A first pose for each site: the local affine map, through the site, that most of its neighbours vote for."""

import math
from functools import cache
from itertools import combinations

import numpy as np

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    Mat,
    apply,
    column,
    dot,
    linear_part,
    minus,
    set_column,
    set_linear_part,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import CAMERA, DST, PROPOSALS, SRC, UNFOLDED, Array, Record
from ..models.base import PoseClass, call_propose
from ..models.parts import offsets_of, put_proposal

_TOLERANCE = 0.1  # a neighbour's vote halves when it is missed by this share of its distance from the site
_LANDSLIDE = 0.5  # the search stops once this share of the neighbours agree
_MOST_PROPOSALS = 512


@cache
def picks_for(pose_class: PoseClass, neighbours: int, reflection: bool) -> Array:
    """Which neighbours each proposal is drawn from, nearest first, and its handedness: (blocks, 4, PROPOSALS)."""
    if pose_class.unary == UNFOLDED:
        hands = [0 if reflection else 1]
    else:
        hands = [1, -1] if reflection or pose_class.framing == CAMERA else [1]
    samples = sorted(combinations(range(max(neighbours, pose_class.sample)), pose_class.sample), key=lambda s: s[::-1])
    listed = [(*(*sample, 0, 0, 0)[:3], hand) for sample in samples for hand in hands]
    listed = [listed[0], *listed[: _MOST_PROPOSALS - 1]]  # the first place goes to the site's own hint
    blocks = np.resize(np.array(listed, np.int32), (-(-len(listed) // PROPOSALS), PROPOSALS, 4))
    return np.ascontiguousarray(blocks.transpose(0, 2, 1))


@kernel
def _vote(ballot: Record, voters: int) -> None:
    maps, votes, one = ballot.maps, ballot.votes, np.float32(1)
    for index in range(PROPOSALS):
        votes[index] = 0
    for voter in range(voters):
        (x, y, z), (u, v, w) = offsets_of(ballot, voter)
        src, dst = (np.float32(x), np.float32(y), np.float32(z)), (np.float32(u), np.float32(v), np.float32(w))
        sharpness = ballot.sharpness[voter]
        for index in range(PROPOSALS):
            error = minus(apply((column(maps, 0, index), column(maps, 3, index), column(maps, 6, index)), src), dst)
            votes[index] += one / (one + sharpness * dot(error, error))


@kernel
def _proposal(ballot: Record, index: int) -> Mat:
    maps = ballot.maps
    return (
        (float(maps[0, index]), float(maps[1, index]), float(maps[2, index])),
        (float(maps[3, index]), float(maps[4, index]), float(maps[5, index])),
        (float(maps[6, index]), float(maps[7, index]), float(maps[8, index])),
    )


@entry
def hypothesise(
    setups: Array, points: Array, sites: Array, nearest: Array, picks: Array, hints: Array, binding: bool,
    most: float, ballots: Array, poses: Array, strengths: Array, misfits: Array,
) -> None:  # fmt: skip
    """Give each of `sites` a pose, its strength (votes beyond its own sample) and its voters' mean squared error.

    `hints` is empty, or holds a pose for each site that stands for election, or is taken as it is if `binding`.
    The squared error that halves a vote is at most `most`.
    """
    setup, ballot = setups[0], ballots[0]
    fallback = (IDENTITY[0], IDENTITY[1], IDENTITY[2] if setup.dst_dimension == 3 else ZERO)
    for site in sites:
        src, dst = column(points, SRC, int(site)), column(points, DST, int(site))
        voters = 0
        for other in nearest[site]:
            src_offset, dst_offset = (
                minus(column(points, SRC, int(other)), src),
                minus(column(points, DST, int(other)), dst),
            )
            distance = dot(dst_offset, dst_offset)
            if distance > 0:  # matches that share the site's dst point say nothing about its pose
                set_column(ballot.offsets, SRC, voters, src_offset)
                set_column(ballot.offsets, DST, voters, dst_offset)
                ballot.sharpness[voters] = 1 / min(setup.tune[0] ** 2 * distance, most)
                voters += 1
        for spare in range(voters, max(nearest.shape[1], 3)):
            for axis in range(6):
                ballot.offsets[axis, spare] = 0

        best, strength = fallback, -math.inf
        for block in range(len(picks)):
            call_propose(setup.propose, ballot, picks[block])
            hinted = block == 0 and len(hints) > 0
            if hinted:
                put_proposal(ballot, 0, linear_part(hints[site]))
            _vote(ballot, voters)
            if hinted:
                ballot.votes[0] += setup.sample  # a hint has used up no voters
            winner = -1
            for index in range(1 if binding else PROPOSALS):
                if ballot.votes[index] - setup.sample > strength:
                    winner, strength = index, ballot.votes[index] - setup.sample
            if winner >= 0:
                best = _proposal(ballot, winner)
            if binding or strength > setup.tune[1] * voters:
                break

        total = squares = 0.0
        for voter in range(voters):
            src_offset, dst_offset = offsets_of(ballot, voter)
            error = minus(apply(best, src_offset), dst_offset)
            weight = 1 / (1 + ballot.sharpness[voter] * dot(error, error)) ** 2
            total, squares = total + weight, squares + weight * dot(error, error)
        set_linear_part(poses[site], linear_part(hints[site]) if binding else best)
        set_column(poses[site], 0, 3, column(hints[site], 0, 3) if binding else dst)
        strengths[site] = max(strength, 0.0)
        misfits[site] = squares / (max(total - setup.sample, 0.5) * setup.dst_dimension)


@entry
def field_variance(setups: Array, strengths: Array, misfits: Array) -> float:
    """The field's noise, squared: the geometric mean misfit of the convincing sites."""
    total = logs = 0.0
    for site in range(len(strengths)):
        weight = min(strengths[site] / 5, 1.0) ** 6 + 1e-12
        total += weight
        logs += weight * math.log(misfits[site] + setups[0].least_variance)
    return math.exp(logs / total)


@entry
def keypoint_frames(order: Array, scales: Array, angles: Array, factor: float, zooms: Array, hints: Array) -> None:
    """Multiply each site's zoom by its keypoint's scale times `factor`, and make its hint; either input may be empty."""
    for site in range(len(zooms)):
        zooms[site] = factor * (scales[order[site]] if len(scales) else 1.0)
        if len(angles):
            cosine, sine = zooms[site] * math.cos(angles[order[site]]), zooms[site] * math.sin(angles[order[site]])
            hints[site, 0, 0], hints[site, 0, 1], hints[site, 1, 0], hints[site, 1, 1] = cosine, -sine, sine, cosine
