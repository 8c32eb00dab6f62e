"""Who neighbours whom: the nearest matches in joint space, or matches whose distances agree, made symmetric."""

import math

import numpy as np

from ..kernels.algebra import column, dot, minus
from ..kernels.jit import count_bits, entry, kernel
from ..kernels.records import DST, MOST_EDGES, MOST_NEIGHBOURS, SRC, Array

LEAF = 32  # sites that share one list of candidates
CANDIDATES = 768  # in that list; with no more sites than this the search is exact
WINDOW = 4096  # leaves that candidates may come from, which bounds the work for each site
_INDEX_BITS = WINDOW - 1
_FAR = 0x7F000000
_LANES = 64


@kernel
def _key(distance: float, index: int) -> np.uint32:
    """A distance with its index in the low bits. Keys sort as distances do, and no two are equal."""
    return np.uint32((np.float32(distance).view(np.uint32) & ~_INDEX_BITS) | index)


@kernel
def _least_keys(keys: Array, count: int, out: Array) -> int:
    """Put the indices of the least keys in `out`, in order, and return how many are nearer than _FAR."""
    padded = (count + _LANES - 1) // _LANES * _LANES
    for index in range(count, padded):
        keys[index] = _FAR
    floor = np.uint32(0)
    for rank in range(len(out)):
        gap = np.uint32(0xFFFFFFFF)
        for index in range(padded):
            gap = min(gap, np.uint32(keys[index] - floor))  # keys that were taken wrap round to the top
        least = np.uint32(floor + gap)
        if least >= _FAR or least < floor:
            return rank
        out[rank] = least & _INDEX_BITS
        floor = np.uint32(least + 1)
    return len(out)


@entry
def nearest_leaves(centres: Array, first: int, last: int, keys: Array, leaves: Array) -> None:
    """For each leaf in a range, itself and the leaves nearest to it. A column of `centres` ends with the radius."""
    total = centres.shape[1]
    for leaf in range(first, last):
        low = max(min(leaf - WINDOW // 2, total - WINDOW), 0)
        count = min(WINDOW, total - low)
        src, dst = column(centres, SRC, leaf), column(centres, DST, leaf)
        for index in range(count):
            src_gap, dst_gap = (
                minus(column(centres, SRC, low + index), src),
                minus(column(centres, DST, low + index), dst),
            )
            gap = math.sqrt(dot(src_gap, src_gap) + dot(dst_gap, dst_gap))
            keys[index] = _key(gap * gap / (gap + centres[6, low + index]), index + 0)
        keys[leaf - low] = leaf - low
        for rank in range(_least_keys(keys, count, leaves[leaf])):
            leaves[leaf, rank] += low


@entry
def nearest_matches(
    points: Array, visit: Array, bounds: Array, leaves: Array, first: int, last: int, zooms: Array, scope: float,
    candidates: Array, indices: Array, nearest: Array,
) -> None:  # fmt: skip
    """Fill `nearest` for the sites of a range of leaves; a site that runs short of neighbours lists itself.

    Leaf l holds visit[bounds[l]:bounds[l + 1]]. Distances in dst are divided by the site's zoom (or by the one zoom).
    """
    src_x, src_y, src_z = candidates[0], candidates[1], candidates[2]
    dst_x, dst_y, dst_z = candidates[3], candidates[4], candidates[5]
    rows, keys, reach = indices[0], indices[1], np.float32(scope * scope)
    for leaf in range(first, last):
        count = 0
        for other in leaves[leaf]:
            for position in range(bounds[other], bounds[other + 1]):
                rows[count] = visit[position]
                for axis in range(6):
                    candidates[axis, count] = points[axis, visit[position]]
                count += 1
        for own in range(bounds[leaf + 1] - bounds[leaf]):
            site = rows[own]
            weight = np.float32(1 / zooms[site if len(zooms) > 1 else 0] ** 2)
            src, dst = (src_x[own], src_y[own], src_z[own]), (dst_x[own], dst_y[own], dst_z[own])
            for index in range((count + _LANES - 1) // _LANES * _LANES):
                src_gap = minus((src_x[index], src_y[index], src_z[index]), src)
                dst_gap = minus((dst_x[index], dst_y[index], dst_z[index]), dst)
                apart = dot(src_gap, src_gap)
                keys[index] = _key(apart + weight * dot(dst_gap, dst_gap), index) if apart <= reach else _FAR
            keys[own] = _FAR
            out = nearest[site]
            found = _least_keys(keys, count, out)
            for rank in range(len(out)):
                out[rank] = rows[out[rank]] if rank < found else site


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
            keys[index] = _key(1 / (1 + shared), index)
        out = nearest[site]
        found = _least_keys(keys, count, out)
        for rank in range(len(out)):
            out[rank] = rows[out[rank]] if rank < found else site


@entry
def link(nearest: Array, visit: Array, starts: Array, adjacent: Array, one_way: Array) -> None:
    """Build the symmetric graph: site i neighbours adjacent[starts[i]:starts[i + 1]].

    `starts` comes as zeros, two longer than the sites; `one_way` is scratch.
    """
    for site in visit:
        lonely = np.uint64(0)
        for rank in range(nearest.shape[1]):
            other = nearest[site, rank]
            mutual, theirs = False, nearest[other]
            for index in range(len(theirs)):
                mutual |= theirs[index] == site
            if other == site or (not mutual and starts[other + 2] >= MOST_EDGES - MOST_NEIGHBOURS):
                nearest[site, rank] = site  # a hub takes no more edges
                continue
            lonely |= np.uint64(not mutual) << np.uint64(rank)
            starts[site + 2] += 1
            starts[other + 2] += not mutual
        one_way[site] = lonely
    for site in range(len(visit)):
        starts[site + 2] += starts[site + 1]
    for site in visit:
        for rank in range(nearest.shape[1]):
            other = nearest[site, rank]
            if other != site:
                adjacent[starts[site + 1]] = other
                starts[site + 1] += 1
            if (one_way[site] >> np.uint64(rank)) & np.uint64(1):
                adjacent[starts[other + 1]] = site
                starts[other + 1] += 1
