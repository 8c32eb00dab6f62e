"""Cut the sites into the equal leaves of a k-d tree in joint space, and say where each leaf looks for neighbours."""

import math
import statistics

import numpy as np

from ..kernels.algebra import ZERO, Vec, add, column, dot, set_column, times, uniform
from ..kernels.jit import entry, kernel
from ..kernels.records import CANDIDATES, DST, KEY_LANES, SRC, Array
from .graph import LEAF, WINDOW, leaf_bounds, nearest_leaves

_ONE_LEAF = np.zeros((1, 1), np.uint32)
_MATCH_BITS = 2**32 - 1  # of a key, below its coordinate


@kernel
def _widest_axis(points: Array, keys: Array, dst_weight: float) -> int:
    """As a leaf's worth of these sites show it."""
    widest, most, stride = 0, -1.0, len(keys) // LEAF
    for axis in range(6):
        low, high = math.inf, -math.inf
        for index in range(LEAF):
            value = points[axis, keys[index * stride] & _MATCH_BITS]
            low, high = min(low, value), max(high, value)
        width = (high - low) * (dst_weight if axis >= DST else 1.0)
        if width > most:
            widest, most = axis, width
    return widest


@kernel
def _select(keys: Array, rank: int) -> None:
    """Put the least `rank` of these distinct keys first. Quickselect, with no branch on the data."""
    low, high, clock = 0, len(keys), len(keys)
    while low < rank < high:
        pivot, place, clock = keys[low + int(uniform(clock) * (high - low))], low, clock + 1
        for index in range(low, high):
            key = keys[index]
            keys[index], keys[place] = keys[place], key
            place += key < pivot
        low, high = (place, high) if place <= rank else (low, place)


@kernel
def _place(points: Array, match: int, dst_weight: float) -> tuple[Vec, Vec]:
    return column(points, SRC, match), times(column(points, DST, match), dst_weight)


@entry
def _cut_into_leaves(
    points: Array, dst_weight: float, keys: Array, visit: Array, leaves: Array, centres: Array
) -> None:
    """`keys` comes as the numbers of the sites. A column of `centres` ends with the leaf's radius."""
    size, nodes = len(keys), 1
    while nodes < len(leaves):
        for node in range(nodes):
            first = node * size // nodes
            own = keys[first : (node + 1) * size // nodes]
            values = points[_widest_axis(points, own, dst_weight)]
            for index in range(len(own)):
                match = own[index] & _MATCH_BITS
                bits = np.int64(np.float32(values[match]).view(np.int32))
                own[index] = ((bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32) | match  # sorts as the value does
            _select(own, (2 * node + 1) * size // (2 * nodes) - first)
        nodes *= 2
    for leaf in range(len(leaves)):
        first, last = leaf_bounds(visit, leaves, leaf)
        src_mean, dst_mean, squares, share = ZERO, ZERO, 0.0, 1 / (last - first)
        for index in range(first, last):
            visit[index] = keys[index] & _MATCH_BITS
            src, dst = _place(points, int(visit[index]), dst_weight)
            src_mean, dst_mean = add(src_mean, src, share), add(dst_mean, dst, share)
            squares += share * (dot(src, src) + dot(dst, dst))
        set_column(centres, SRC, leaf, src_mean)
        set_column(centres, DST, leaf, dst_mean)
        centres[6, leaf] = math.sqrt(abs(squares - dot(src_mean, src_mean) - dot(dst_mean, dst_mean))) + 1e-12


def leaves_of(points: Array, size: int, zooms: Array, candidates: int = CANDIDATES) -> tuple[Array, Array]:
    """The sites in the tree's order, and each leaf's nearest leaves. Few sites make one leaf."""
    if size <= min(2 * candidates, CANDIDATES):
        return np.arange(size, dtype=np.uint32), _ONE_LEAF
    count = 1 << math.ceil(math.log2(size / LEAF))
    visit, centres = np.empty(size, np.uint32), np.empty((7, count))
    leaves = np.empty((count, candidates // -(-size // count)), np.uint32)
    _cut_into_leaves(points, 1 / statistics.median(zooms[:255].tolist()), np.arange(size), visit, leaves, centres)
    nearest_leaves(centres, np.empty((1, WINDOW + 2 * KEY_LANES), np.uint32), leaves)
    return visit, leaves
