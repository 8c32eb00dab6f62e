"""The background density, which a match has if no pose explains it."""

import math

from ..kernels.algebra import ZEROS, Mat, Vec, blend, log, minus, row_of, times, trace
from ..kernels.jit import kernel
from ..kernels.records import DST, SRC, SURPRISE, Array, Setup

PER_CELL = 8  # matches in an average cell of the background histogram


@kernel
def _histogram(
    setup: Setup, points: Array, row: int, centre: Vec, scatter: Mat, cells: Array, crowding: Array
) -> float:
    """Put one side's points in cells. Their crowding is the log of their relative density, half mixed with 1.

    `centre` and `scatter` are in the user's units. Returns the log of the normalised volume that the points fill.
    """
    size, dimension = points.shape[1], setup.dst_dimension if row == DST else setup.src_dimension
    origin, scale = row_of(setup.frames, row // 3), setup.frames[row // 3, 3]
    middle, shape = times(minus(centre, origin), 1 / scale), blend(ZEROS, scatter, 1 / scale**2)
    spread = math.sqrt(trace(shape) / dimension) or 1.0
    side = max(int((size / PER_CELL) ** (1 / dimension)), 1)
    total, log_volume = side**dimension, 0.0
    for axis in range(dimension):
        width = math.sqrt(12 * shape[axis][axis]) + 0.2 * spread
        log_volume += log(width)
        for i in range(size):
            along = ((points[row + axis, i] - middle[axis]) / width + 0.5) * side
            cells[i] = (cells[i] * side if axis else 0) + int(min(max(along, 0.0), side - 1.0))
    for cell in range(total):
        crowding[cell] = 0
    for i in range(size):
        crowding[cells[i]] += 1
    average = max(size - 1, 1) / total
    for cell in range(total):
        density = max(crowding[cell] - 1, 0.0) / average
        # A region would gain by any crowding that the background leaves unexplained.
        crowding[cell] = log(max(0.5 + 0.5 * density, density if setup.place else 0.0))
    return log_volume


@kernel
def fill_background(
    setup: Setup, points: Array, src_centre: Vec, src_scatter: Mat, dst_centre: Vec, dst_scatter: Mat,
    cells: Array, crowding: Array,
) -> None:  # fmt: skip
    """Fill the SURPRISE row of normalised points. The last two arrays are scratch."""
    surprises = points[SURPRISE]
    dst_volume = _histogram(setup, points, DST, dst_centre, dst_scatter, cells, crowding)
    for i in range(len(surprises)):
        surprises[i] = dst_volume - crowding[cells[i]]
    if setup.place:
        # A region's density is given over that of an even square. Its class's residual competes with half the surprise.
        src_volume = _histogram(setup, points, SRC, src_centre, src_scatter, cells, crowding)
        for i in range(len(surprises)):
            surprises[i] = 2 * (surprises[i] + src_volume - crowding[cells[i]]) - 3 * math.log(12)
