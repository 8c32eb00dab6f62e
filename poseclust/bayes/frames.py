"""Frames in which a set of matches is centred and has unit spread."""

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
    set_linear_part,
    times,
    trace,
)
from ..kernels.jit import kernel
from ..kernels.records import DST, SRC, Array, Fit, Setup


@kernel
def set_frames(
    setup: Setup, frames: Array, units: float, src_centre: Vec, src_scale: float, dst_centre: Vec, dst_scale: float
) -> None:
    """Store the frames nearest to these that the class allows. A side without spread borrows the other's.

    `units` is how many dst units one of src is, where the class keeps distances.
    """
    if not src_scale > 0:
        src_scale = dst_scale if dst_scale > 0 else 1.0
    if setup.same_scale or not dst_scale > 0:
        dst_scale = src_scale * units
    src_centre, src_scale = src_centre if setup.centres_src else ZERO, src_scale if setup.scales_src else 1.0
    dst_centre, dst_scale = dst_centre if setup.centres_dst else ZERO, dst_scale if setup.scales_dst else 1.0
    frames[0, 0], frames[0, 1], frames[0, 2] = src_centre
    frames[1, 0], frames[1, 1], frames[1, 2] = dst_centre
    frames[0, 3], frames[1, 3] = src_scale, dst_scale


@kernel
def frame_matches(setup: Setup, fit: Fit, points: Array, members: Array, stride: int) -> float:
    """Fill `fit.frames`, `fit.scatter` and `fit.cross` from every `stride`th member. Returns the frames' zoom."""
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
        setup,
        fit.frames,
        setup.frames[0, 3] / setup.frames[1, 3],
        add(src_origin, src_mean, 1.0),
        src_spread,
        add(dst_origin, dst_mean, 1.0),
        dst_spread,
    )
    set_linear_part(fit.scatter, blend(ZEROS, scatter, 1 / (count * fit.frames[0, 3] ** 2)))
    set_linear_part(fit.cross, blend(ZEROS, cross, 1 / (count * fit.frames[0, 3] * fit.frames[1, 3])))
    return dst_spread / fit.frames[1, 3] * (fit.frames[0, 3] / src_spread if src_spread > 0 else 1.0)
