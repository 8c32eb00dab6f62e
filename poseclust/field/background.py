"""The background density, which a match has if no pose explains it: a histogram of dst, half mixed with an even one."""

import math

from ..kernels.algebra import ZEROS, Mat, Vec, blend, log, minus, row_of, times, trace
from ..kernels.constants import MATCHES_IN_A_CELL
from ..kernels.jit import kernel
from ..kernels.records import DST, RARITY, Array, Setup


@kernel
def fill_background(setup: Setup, points: Array, centre: Vec, scatter: Mat, cells: Array, counts: Array) -> None:
    """Fill the RARITY row of normalised points. `centre` and `scatter` are in the user's units; the rest is scratch."""
    size, dimension, scale = points.shape[1], setup.dst_dimension, setup.frames[1, 3]
    middle, shape = times(minus(centre, row_of(setup.frames, 1)), 1 / scale), blend(ZEROS, scatter, 1 / scale**2)
    spread = math.sqrt(trace(shape) / dimension) or 1.0
    side = max(int((size / MATCHES_IN_A_CELL) ** (1 / dimension)), 1)
    total, log_volume = side**dimension, 0.0
    for axis in range(dimension):
        width = math.sqrt(12 * shape[axis][axis]) + 0.2 * spread
        log_volume += log(width)
        for i in range(size):
            along = ((points[DST + axis, i] - middle[axis]) / width + 0.5) * side
            cells[i] = (cells[i] * side if axis else 0) + int(min(max(along, 0.0), side - 1.0))
    for cell in range(total):
        counts[cell] = 0
    for i in range(size):
        counts[cells[i]] += 1
    average = max(size - 1, 1) / total
    for cell in range(total):
        counts[cell] = log_volume - log(0.5 + 0.5 * max(counts[cell] - 1, 0.0) / average)
    for i in range(size):
        points[RARITY, i] = counts[cells[i]]
