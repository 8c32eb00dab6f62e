"""One radial term beside a camera's pose: the lens shows the ray m at m (1 + k |m|^2), as with OpenCV's k1.

The kernels hand those of a point map the matches as a pinhole would see them. They need the principal point at the
origin, so the frames of the picture's sides stay fixed. A plane src is a second picture through the same lens.
"""

import math
from dataclasses import replace
from typing import Any

from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    add,
    add_outer,
    apply,
    blend,
    column,
    dot,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import EXTRA, Array, Block, Fit, Setup
from .kinds.point_map import PointMap, load, point_residuals, point_rows, project
from .rays import product

_RADIAL_SIGMA = 0.5  # bends the corners of a picture by a tenth, at the usual focal length
_LEAST_STRETCH = 0.1  # of the radius. A barrel lens folds back where this reaches 0, and shows nothing beyond
_SRC, _DST = 8, 11  # rows of `Block.slopes` that keep the matches while a point map's kernel sees others


@kernel
def _stretch(k: float, square: float) -> float:
    """The derivative of the shown radius by the true one."""
    return max(1 + 3 * k * square, _LEAST_STRETCH)


@kernel
def _undistort_src(k: float, block: Block) -> None:
    for i in range(block.count):
        src, factor = column(block.src, 0, i), 1.0
        for _ in range(6):  # Newton's method
            square = dot(src, src) * factor * factor
            factor -= (factor * (1 + k * square) - 1) / _stretch(k, square)
        set_column(block.src, 0, i, times(src, factor))


@kernel
def _residuals(matrix: Array, dst_noise: float, src_noise: float, block: Block, src_k: float) -> None:
    pose, k = load(matrix), matrix[EXTRA, 1]
    for i in range(block.count):
        set_column(block.slopes, _SRC, i, column(block.src, 0, i))
        set_column(block.slopes, _DST, i, column(block.dst, 0, i))
    if src_k:
        _undistort_src(src_k, block)
    for i in range(block.count):
        mapped = project(pose, column(block.src, 0, i))[0]
        set_column(block.dst, 0, i, add(column(block.dst, 0, i), mapped, -k * dot(mapped, mapped)))
    point_residuals(matrix, dst_noise, src_noise, block)
    for i in range(block.count):
        mapped = project(pose, column(block.src, 0, i))[0]
        block.square[i] = block.square[i] if _stretch(k, dot(mapped, mapped)) > _LEAST_STRETCH else math.inf
        set_column(block.src, 0, i, column(block.slopes, _SRC, i))
        set_column(block.dst, 0, i, column(block.slopes, _DST, i))


@kernel
def _linearise(matrix: Array, src_noise: float, block: Block, two_views: bool) -> None:
    """Carry each error and its precision back through the lens. The matrix holds all that the focal length does."""
    pose, k, plain = load(matrix), matrix[EXTRA, 1], block.plain
    if two_views:
        _undistort_src(k, block)
    for i in range(block.count):
        src, error = column(block.src, 0, i), column(block.error, 0, i)
        mapped, inverse_depth = project(pose, src)
        square = dot(mapped, mapped)
        across, along = max(1 + k * square, _LEAST_STRETCH), _stretch(k, square)
        lens = add_outer(blend(ZEROS, IDENTITY, across), times(mapped, (along - across) / (square + 1e-300)), mapped)
        precision = IDENTITY if plain else symmetric_at(block.precision, 0, i)
        set_symmetric(block.precision, i, product(lens, product(precision, lens)))
        outwards = dot(error, mapped) * (1 / along - 1 / across) / (square + 1e-300)
        set_column(block.error, 0, i, add(times(error, 1 / across), mapped, outwards))
        shrink = times(src, -dot(src, src) / _stretch(k, dot(src, src)) if two_views else 0.0)
        set_column(block.slopes, 4, i, add(apply(pose[0], shrink), mapped, square / (along * inverse_depth)))
        set_column(block.slopes, 0, i, ZEROS[0])
        block.slopes[3, i], block.slopes[7, i] = 0.0, dot(pose[2], shrink)
    block.plain = False
    point_rows(matrix, src_noise, block)
    block.plain = plain


@entry
def solid_residuals(matrix: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    _residuals(matrix, dst_noise, src_noise, block, 0.0)


@entry
def view_residuals(matrix: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    _residuals(matrix, dst_noise, src_noise, block, matrix[EXTRA, 1])


@entry
def solid_linearise(matrix: Array, src_noise: float, block: Block) -> None:
    _linearise(matrix, src_noise, block, False)


@entry
def view_linearise(matrix: Array, src_noise: float, block: Block) -> None:
    _linearise(matrix, src_noise, block, True)


@kernel
def radial_direction(setup: Setup, fit: Fit, k: float) -> None:
    """For a class's `chart`: keep the term, and make it the last direction, if the class has one."""
    if setup.extras > 1:
        fit.pose[EXTRA, 1], fit.basis[setup.freedom - 1, EXTRA, 1] = k, 1.0
        fit.stiffness[setup.freedom - 1] = 1 / _RADIAL_SIGMA**2


def with_radial_term[Kind: PointMap](pose_class: Kind) -> Kind:
    solid = pose_class.projects
    kernels: dict[str, Any] = {
        "residuals": solid_residuals if solid else view_residuals,
        "linearise": solid_linearise if solid else view_linearise,
    }
    return replace(
        pose_class,
        freedom=pose_class.freedom + 1,
        extras=2,
        kernels={**pose_class.kernels, **kernels},
        centres_src=solid,
        scales_src=solid,
        centres_dst=False,
        scales_dst=False,
    )


def with_learnt_lenses[Kind: PointMap](calibrated: Kind) -> Kind:
    """A camera's class, with its variants that learn the focal length, the radial term, or both."""
    uncalibrated = replace(calibrated, freedom=calibrated.freedom + 1, extras=1, learns_focal=True)
    return replace(
        calibrated,
        uncalibrated=replace(uncalibrated, distorted=with_radial_term(uncalibrated)),
        distorted=with_radial_term(calibrated),
    )
