"""Copy matches into a `Block`, in a pose's own frames."""

from .algebra import column, minus, row_of, set_column, times
from .jit import kernel
from .records import BLOCK, COVARIANCE, DST, PLAIN_ROWS, SRC, VECTOR, Array, Block


@kernel
def whole_vectors(count: int) -> int:
    return (count + VECTOR - 1) // VECTOR * VECTOR


@kernel
def _open(block: Block, points: Array, count: int) -> None:
    block.count = whole_vectors(count)
    block.weighted, block.brief = points.shape[0] > PLAIN_ROWS, False


@kernel
def load_members(block: Block, points: Array, frames: Array, members: Array, first: int, stride: int) -> int:
    """From `first` on, every `stride`th member. Returns how many."""
    count = min(BLOCK, (len(members) - first + stride - 1) // stride)
    src_centre, src_factor = row_of(frames, 0), 1 / frames[0, 3]
    dst_centre, dst_factor = row_of(frames, 1), 1 / frames[1, 3]
    _open(block, points, count)
    for i in range(block.count):
        match = members[first + min(i, count - 1) * stride]
        set_column(block.src, 0, i, times(minus(column(points, SRC, match), src_centre), src_factor))
        set_column(block.dst, 0, i, times(minus(column(points, DST, match), dst_centre), dst_factor))
    for i in range(block.count if block.weighted else 0):
        for row in range(6):
            block.covariance[row, i] = points[COVARIANCE + row, members[first + min(i, count - 1) * stride]]
    return count


@kernel
def _load_row(source: Array, centre: float, factor: float, target: Array, padded: int) -> None:
    for i in range(len(source)):
        target[i] = (source[i] - centre) * factor
    for i in range(len(source), padded):
        target[i] = target[0]


@kernel
def load_run(block: Block, points: Array, frames: Array, first: int, last: int) -> int:
    """The matches from `first` on, before `last`. Returns how many."""
    last = min(last, first + BLOCK)
    _open(block, points, last - first)
    for axis in range(3):
        _load_row(points[SRC + axis][first:last], frames[0, axis], 1 / frames[0, 3], block.src[axis], block.count)
        _load_row(points[DST + axis][first:last], frames[1, axis], 1 / frames[1, 3], block.dst[axis], block.count)
    for row in range(6 if block.weighted else 0):
        _load_row(points[COVARIANCE + row][first:last], 0.0, 1.0, block.covariance[row], block.count)
    return last - first
