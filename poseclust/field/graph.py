"""Who neighbours whom: the nearest matches in joint space, or matches whose distances agree, made symmetric."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.algebra import column, dot, minus, set_column
from ..kernels.constants import NEARBY
from ..kernels.jit import count_bits, entry, inlined, kernel
from ..kernels.records import (
    DST,
    KEY_LANES,
    KEY_ROWS,
    MOST_EDGES,
    MOST_NEIGHBOURS,
    SRC,
    Array,
    SiteScratch,
)

LEAF = 32  # sites that share one list of candidates
WINDOW = 4096  # leaves that candidates may come from, which bounds the work for each site
_INDEX_BITS = WINDOW - 1
_DISTANCE_BITS = 2**32 - WINDOW
_FAR = 0x7F000000

type Single = float | np.floating  # in single precision


class Nearby(NamedTuple):
    """For each match, those whose src points are nearest. One that runs short of them lists itself."""

    matches: Array  # (n, NEARBY)
    gaps: Array  # (n, 2, NEARBY): their squared distances in src and in dst; no rows if the class maps points


@kernel
def _key(distance: Single, index: int) -> np.uint32:
    """A distance with its index in the low bits. Keys sort as distances do, and no two are equal."""
    return np.uint32((np.float32(distance).view(np.uint32) & _DISTANCE_BITS) | index)


@kernel
def _least_keys(keys: Array, count: int, rows: int, wanted: int, out: Array) -> None:
    """For so many rows of `keys`, put the least in order in a row of `out`, then _FAR if they run out.

    `keys` has room for two more sets of lanes. The rows take turns, so that none waits for its own last result.
    """
    end = (count + KEY_LANES - 1) // KEY_LANES * KEY_LANES
    for row in range(rows):
        own = keys[row]
        for index in range(count, end + KEY_LANES):
            own[index] = _FAR
        tops = own[end:]  # the least of each lane, so that taking one key leaves one lane to search again
        for lane in range(KEY_LANES):
            tops[lane] = own[lane]
        for first in range(KEY_LANES, end, KEY_LANES):
            for lane in range(KEY_LANES):
                tops[lane] = min(tops[lane], own[first + lane])
    for rank in range(wanted):
        for row in range(rows):
            least = np.uint32(_FAR)
            for lane in range(KEY_LANES):
                least = min(least, keys[row, end + lane])
            out[row, rank] = least
        for row in range(rows):
            taken, runner_up = int(out[row, rank] & _INDEX_BITS), np.uint32(_FAR)
            keys[row, taken], index = _FAR, taken % KEY_LANES
            while index < end:
                runner_up, index = min(runner_up, keys[row, index]), index + KEY_LANES
            keys[row, index] = runner_up


@entry
def nearest_leaves(centres: Array, keys: Array, leaves: Array) -> None:
    """For each leaf, itself and the leaves nearest to it. A column of `centres` ends with the radius."""
    total = centres.shape[1]
    for leaf in range(total):
        low = max(min(leaf - WINDOW // 2, total - WINDOW), 0)
        count = min(WINDOW, total - low)
        src, dst = column(centres, SRC, leaf), column(centres, DST, leaf)
        for index in range(count):
            src_gap = minus(column(centres, SRC, low + index), src)
            dst_gap = minus(column(centres, DST, low + index), dst)
            gap = math.sqrt(dot(src_gap, src_gap) + dot(dst_gap, dst_gap))
            remoteness = gap * gap / (gap + centres[6, low + index])
            # Above 0, so that the leaf itself comes first; below _FAR, so that the list is always full.
            keys[0, index] = _key(remoteness + 1e-30 if remoteness < 1e30 else 1e30, index)
        keys[0, leaf - low] = leaf - low
        _least_keys(keys, count, 1, leaves.shape[1], leaves[leaf:])
        for rank in range(leaves.shape[1]):
            leaves[leaf, rank] = low + (leaves[leaf, rank] & _INDEX_BITS)


@kernel
def leaf_bounds(visit: Array, leaves: Array, leaf: int) -> tuple[int, int]:
    """Which part of `visit` a leaf holds."""
    return leaf * len(visit) // len(leaves), (leaf + 1) * len(visit) // len(leaves)


@kernel
def _name_nearest(keys: Array, rows: Array, site: int, out: Array) -> None:
    """The rows that these keys stand for. A site that runs short of neighbours lists itself."""
    for rank in range(len(out)):
        out[rank] = rows[keys[rank] & _INDEX_BITS] if keys[rank] < _FAR else site


@inlined
def _measure(candidates: Array, count: int, own: int, axes: int, weight: Single, reach: Single, keys: Array) -> None:
    """Keys for the candidates' distances from one of them: in src alone (2 axes), in two planes (4) or in space (6)."""
    (x, y, z), (u, v, w) = column(candidates, SRC, own), column(candidates, DST, own)
    for index in range((count + KEY_LANES - 1) // KEY_LANES * KEY_LANES):
        a, b, c = minus(column(candidates, SRC, index), (x, y, z))
        d, e, f = minus(column(candidates, DST, index), (u, v, w))
        apart = a * a + b * b + c * c if axes == 6 else a * a + b * b
        joint = apart if axes == 2 else apart + weight * (d * d + e * e + f * f if axes == 6 else d * d + e * e)
        keys[index] = _key(joint, index) if apart <= reach else _FAR
    keys[own] = _FAR


@kernel
def nearest_matches(
    points: Array,
    visit: Array,
    leaves: Array,
    leaf: int,
    zooms: Array,
    scope: float,
    scratch: SiteScratch,
    nearest: Array,
) -> None:
    """Fill `nearest` for the sites of one leaf. Distances in dst are divided by the site's zoom, or by the one zoom."""
    candidates, rows, keys, reach, count = scratch.candidates, scratch.rows, scratch.keys, np.float32(scope * scope), 0
    for other in leaves[leaf]:
        first, last = leaf_bounds(visit, leaves, int(other))
        for match in visit[first:last]:
            rows[count] = match
            set_column(candidates, SRC, count, column(points, SRC, match))
            set_column(candidates, DST, count, column(points, DST, match))
            count += 1
    solid = False
    for index in range(count):
        solid |= (candidates[SRC + 2, index] != 0) | (candidates[DST + 2, index] != 0)
    first, last = leaf_bounds(visit, leaves, leaf)
    for start in range(0, last - first, KEY_ROWS):
        batch = min(last - first - start, KEY_ROWS)
        for row in range(batch):
            weight = np.float32(1 / zooms[rows[start + row] if len(zooms) > 1 else 0] ** 2)
            if solid:
                _measure(candidates, count, start + row, 6, weight, reach, keys[row])
            elif weight:
                _measure(candidates, count, start + row, 4, weight, reach, keys[row])
            else:
                _measure(candidates, count, start + row, 2, weight, reach, keys[row])
        _least_keys(keys[:], count, batch, nearest.shape[1], scratch.least[:])
        for row in range(batch):
            _name_nearest(scratch.least[row], rows[:], int(rows[start + row]), nearest[rows[start + row]])


@entry
def nearest_by_leaf(
    points: Array, visit: Array, leaves: Array, first: int, last: int, zooms: Array, scratches: Array, nearest: Array
) -> None:
    for leaf in range(first, last):
        nearest_matches(points, visit, leaves, leaf, zooms, math.inf, scratches[0], nearest)


@entry
def measure_gaps(points: Array, nearby: Nearby) -> None:
    for match in range(len(nearby.gaps)):
        for rank in range(NEARBY):
            for side in range(2):
                gap = minus(
                    column(points, DST * side, int(nearby.matches[match, rank])), column(points, DST * side, match)
                )
                nearby.gaps[match, side, rank] = dot(gap, gap)


@entry
def agreeing_matches(
    witnesses: Array, tolerance: float, words: Array, keys: Array, rows: Array, nearest: Array
) -> None:
    """Fill `nearest` with the sites that keep their distance to each site, and share most such matches with it.

    `witnesses` is (6, 32, width): bit b of word w of a site tells whether witness (b, w) keeps its distance.
    """
    width, square = witnesses.shape[2], np.float32(tolerance * tolerance)
    for site in range(len(nearest)):
        own, (bit, word) = words[site], divmod(site, width)
        src = witnesses[0, bit, word], witnesses[1, bit, word], witnesses[2, bit, word]
        dst = witnesses[3, bit, word], witnesses[4, bit, word], witnesses[5, bit, word]
        for bit in range(32):
            for word in range(width):
                src_gap = minus((witnesses[0, bit, word], witnesses[1, bit, word], witnesses[2, bit, word]), src)
                dst_gap = minus((witnesses[3, bit, word], witnesses[4, bit, word], witnesses[5, bit, word]), dst)
                before, after = dot(src_gap, src_gap), dot(dst_gap, dst_gap)
                # |sqrt(before) - sqrt(after)| < tolerance. Close matches agree too easily to count.
                agrees = (before - after) ** 2 < np.float32(2) * square * (before + after)
                own[word] |= np.uint32(agrees & (before + after > np.float32(32) * square)) << np.uint32(bit)
    for site in range(len(nearest)):
        own, count = words[site], 0
        for bit in range((len(nearest) + width - 1) // width):
            for word in range(min(width, len(nearest) - bit * width)):
                rows[count] = bit * width + word
                count += (own[word] >> bit) & 1
        for index in range(count):
            other, shared = words[rows[index]], np.uint32(0)
            for word in range(width):
                shared = np.uint32(shared + count_bits(np.uint32(own[word] & other[word])))
            keys[0, index] = _key(1 / (1 + shared), index)
        _least_keys(keys, count, 1, nearest.shape[1], nearest[site:])
        _name_nearest(nearest[site], rows, site, nearest[site])


@kernel
def link(nearest: Array, visit: Array, starts: Array, adjacent: Array, one_way: Array) -> None:
    """Build the symmetric graph: site i neighbours adjacent[starts[i]:starts[i + 1]].

    `starts` comes as zeros, two longer than the sites; `one_way` is scratch.
    """
    count = nearest.shape[1]
    for site in visit:
        for rank in range(count):
            other = nearest[site, rank]
            mutual, theirs = False, nearest[other]
            for index in range(count):
                mutual |= theirs[index] == site
            one_way[site * count + rank] = not mutual
            if other == site or (not mutual and starts[other + 2] >= MOST_EDGES - MOST_NEIGHBOURS):
                nearest[site, rank] = site  # a hub takes no more edges
            else:
                starts[site + 2] += 1
                starts[other + 2] += not mutual
    for site in range(len(visit)):
        starts[site + 2] += starts[site + 1]
    for site in visit:
        for rank in range(count):
            other = nearest[site, rank]
            if other != site:
                adjacent[starts[site + 1]] = other
                starts[site + 1] += 1
                if one_way[site * count + rank]:
                    adjacent[starts[other + 1]] = site
                    starts[other + 1] += 1
