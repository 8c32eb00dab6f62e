"""Preparation: distinct matches in a random order, in frames of unit spread, with the background density."""

import math

import numpy as np

from ..bayes.frames import set_frames
from ..kernels.algebra import (
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    blend,
    column,
    dot,
    log,
    minus,
    scramble,
    set_column,
    set_linear_part,
    times,
    trace,
    uniform,
)
from ..kernels.constants import LEAST_NOISE, STRAY_RADII
from ..kernels.jit import entry, kernel
from ..kernels.records import DST, LARGEST_COORDINATE, SRC, Array
from .background import fill_background
from .rounding import rounding_step

_PLACEHOLDER, _FOOTHOLD_SAMPLE = 1e4, 16  # points this many typical distances away set no frame, however many they are


@entry
def distinct_rows(src: Array, dst: Array, seed: int, table: Array, first: Array, order: Array) -> int:
    """Fill `first` with each row's earliest copy and `order` with those rows, shuffled unless `seed` is -1.

    Returns their number, or -1 if a value is not finite or is too large.
    `table` is zeros, a power of two longer than the rows.
    """
    count, mask = 0, np.uint64(len(table) - 1)
    for row in range(len(src)):
        mixture = magnitude = 0.0
        for axis in range(src.shape[1]):
            mixture = 0.7548776662466927 * mixture + src[row, axis]
            magnitude += abs(src[row, axis])
        for axis in range(dst.shape[1]):
            mixture = 0.5698402909980532 * mixture + dst[row, axis]
            magnitude += abs(dst[row, axis])
        if not magnitude < LARGEST_COORDINATE:
            return -1
        slot = scramble(np.float64(mixture + 0.0).view(np.int64)) & mask
        while table[slot]:
            other, same = table[slot] - 1, True
            for axis in range(src.shape[1]):
                same &= src[row, axis] == src[other, axis]
            for axis in range(dst.shape[1]):
                same &= dst[row, axis] == dst[other, axis]
            if same:
                break
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            table[slot] = row + 1
            swap = int(uniform((seed << 32) + count) * (count + 1)) if seed >= 0 else count
            order[count] = order[swap]
            order[swap] = row
            count += 1
        first[row] = table[slot] - 1
    return count


@kernel
def _foothold(points: Array, row: int) -> tuple[Vec, float]:
    """A point that is no placeholder such as 1e30, and a squared distance from it that only placeholders exceed."""
    origin, stride, logs, count = column(points, row, 0), 1 + points.shape[1] // _FOOTHOLD_SAMPLE, 0.0, 0
    for i in range(0, points.shape[1], stride):
        point = column(points, row, i)
        origin = point if dot(point, point) < dot(origin, origin) else origin
    for i in range(0, points.shape[1], stride):
        offset = minus(column(points, row, i), origin)
        if dot(offset, offset) > 0:
            logs, count = logs + log(dot(offset, offset)), count + 1
    return origin, _PLACEHOLDER**2 * math.exp(logs / count) if 4 * count * stride > points.shape[1] > 8 else math.inf


@kernel
def _bulk(points: Array, row: int) -> tuple[Vec, Mat]:
    """Mean and covariance of one side, without the few points that lie very far from the rest."""
    origin, reach = _foothold(points, row)
    middle, scatter, kept = ZERO, ZEROS, 0.0
    for _ in range(20):
        total, squares, count = ZERO, ZEROS, 0.0
        for i in range(points.shape[1]):
            offset = minus(column(points, row, i), origin)
            inside = 1.0 if dot(minus(offset, middle), minus(offset, middle)) <= reach else 0.0
            offset = times(offset, inside)
            total, squares, count = add(total, offset, 1.0), add_outer(squares, offset, offset), count + inside
        mean = times(total, 1 / count)
        trimmed = add_outer(blend(ZEROS, squares, 1 / count), times(mean, -1.0), mean)
        if kept and not trace(trimmed) > 0:
            break
        middle, scatter, reach = mean, trimmed, STRAY_RADII**2 * trace(trimmed)
        if count == kept:
            break
        kept = count
    return add(origin, middle, 1.0), scatter


@entry
def normalise(
    setups: Array, src: Array, dst: Array, written: Array, order: Array, points: Array, cells: Array, counts: Array
) -> float:
    """Fill `points` from the rows in `order`, and the data's part of the setup. The last two arrays are scratch.

    `written` is a sample of dst as it was rounded, by axis.
    Returns the zoom that the class, or else the ratio of the spreads, suggests.
    """
    setup, size = setups[0], points.shape[1]
    for i in range(size):
        row = order[i]
        set_column(points, SRC, i, (src[row, 0], src[row, 1], src[row, 2] if src.shape[1] == 3 else 0.0))
        set_column(points, DST, i, (dst[row, 0], dst[row, 1], dst[row, 2] if dst.shape[1] == 3 else 0.0))
    (src_centre, src_scatter), (dst_centre, dst_scatter) = _bulk(points, SRC), _bulk(points, DST)
    src_spread, dst_spread = math.sqrt(trace(src_scatter) / src.shape[1]), math.sqrt(trace(dst_scatter) / dst.shape[1])
    set_frames(setup, setup.frames, 1.0, src_centre, src_spread, dst_centre, dst_spread)
    src_scale, dst_scale = setup.frames[0, 3], setup.frames[1, 3]
    setup.spreads[0] = src_spread / src_scale if src_spread > 0 else 1.0
    setup.spreads[1] = dst_spread / dst_scale if dst_spread > 0 else 1.0
    set_linear_part(setup.dst_scatter, blend(ZEROS, dst_scatter, 1 / dst_scale**2))

    rounding = rounding_step(written, setup.spreads[1] * dst_scale) / (2 * dst_scale)
    setup.least_variance = max(rounding, LEAST_NOISE * setup.spreads[1]) ** 2
    setup.unsorted = size
    setup.known_variance /= dst_scale**2
    setup.known_src_variance /= src_scale**2
    setup.scope /= src_scale
    for row in range(6):
        centre, factor, values = setup.frames[row // 3, row % 3], 1 / setup.frames[row // 3, 3], points[row]
        for i in range(size):
            values[i] = (values[i] - centre) * factor
    fill_background(setup, points, dst_centre, dst_scatter, cells, counts)
    return 1.0 if setup.same_scale else setup.spreads[1] / setup.spreads[0]
