"""Frames in which a set of matches is centred and has unit spread, and poses carried between frames."""

import math

from ..kernels.algebra import (
    ZERO,
    ZEROS,
    Vec,
    add,
    add_outer,
    blend,
    column,
    dot,
    minus,
    row_of,
    set_linear_part,
    times,
    trace,
)
from ..kernels.jit import kernel
from ..kernels.records import CAMERA, DST, SAME_SCALE, SRC, Array, Record


@kernel
def set_frames(
    frames: Array, framing: int, src_centre: Vec, src_scale: float, dst_centre: Vec, dst_scale: float
) -> None:
    """Store the frames nearest to these that the class allows. A side without spread borrows the other's."""
    if not src_scale > 0:
        src_scale = dst_scale if dst_scale > 0 else 1.0
    if framing == SAME_SCALE or not dst_scale > 0:
        dst_scale = src_scale
    if framing == CAMERA:
        dst_centre, dst_scale = ZERO, 1.0
    frames[0, 0], frames[0, 1], frames[0, 2] = src_centre
    frames[1, 0], frames[1, 1], frames[1, 2] = dst_centre
    frames[0, 3], frames[1, 3] = src_scale, dst_scale


@kernel
def frame_matches(setup: Record, fit: Record, points: Array, members: Array, stride: int, framing: int) -> float:
    """Fill `fit.frames`, `fit.scatter` and `fit.cross` from every `stride`th member. Returns the spread of dst."""
    src_origin, dst_origin = column(points, SRC, int(members[0])), column(points, DST, int(members[0]))
    src_sum, dst_sum, scatter, cross, dst_squares, count = ZERO, ZERO, ZEROS, ZEROS, 0.0, 0
    for index in range(0, len(members), stride):
        match = int(members[index])
        src, dst = minus(column(points, SRC, match), src_origin), minus(column(points, DST, match), dst_origin)
        src_sum, dst_sum = add(src_sum, src, 1.0), add(dst_sum, dst, 1.0)
        scatter, cross = add_outer(scatter, src, src), add_outer(cross, dst, src)
        dst_squares += dot(dst, dst)
        count += 1
    src_mean, dst_mean = times(src_sum, 1 / count), times(dst_sum, 1 / count)
    scatter, cross = (
        add_outer(scatter, src_sum, times(src_mean, -1.0)),
        add_outer(cross, dst_sum, times(src_mean, -1.0)),
    )
    src_spread = math.sqrt(max(trace(scatter), 0.0) / (count * setup.src_dimension))
    dst_spread = math.sqrt(max(dst_squares - dot(dst_sum, dst_mean), 0.0) / (count * setup.dst_dimension))
    set_frames(
        fit.frames, framing, add(src_origin, src_mean, 1.0), src_spread, add(dst_origin, dst_mean, 1.0), dst_spread
    )
    set_linear_part(fit.scatter, blend(ZEROS, scatter, 1 / (count * fit.frames[0, 3] ** 2)))
    set_linear_part(fit.cross, blend(ZEROS, cross, 1 / (count * fit.frames[0, 3] * fit.frames[1, 3])))
    return dst_spread


@kernel
def reframe(pose: Array, frames: Array, inwards: bool, epipolar: bool, out: Array) -> None:
    """Carry a pose into `frames`, or out of them."""
    src_centre, src_scale, dst_centre, dst_scale = row_of(frames, 0), frames[0, 3], row_of(frames, 1), frames[1, 3]
    if not inwards:
        src_centre, src_scale = times(src_centre, -1 / src_scale), 1 / src_scale
        dst_centre, dst_scale = times(dst_centre, -1 / dst_scale), 1 / dst_scale
    for row in range(4):
        linear = row_of(pose, row)
        out[row, 3] = pose[row, 3] + dot(linear, src_centre)
        out[row, 0], out[row, 1], out[row, 2] = times(linear, src_scale)
    for col in range(4):
        upper = column(out, 0, col)
        if epipolar:
            out[3, col] += dot(upper, dst_centre)
            upper = times(upper, dst_scale)
        else:
            x, y, z = add(upper, dst_centre, -out[3, col])
            upper = x / dst_scale, y / dst_scale, z / dst_scale  # exactly undoes an equal src scale
        out[0, col], out[1, col], out[2, col] = upper
