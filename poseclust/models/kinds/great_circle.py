"""Two views on the sphere, where an epipolar line is a great circle. The matrix is E on bearings."""

import math

from ...kernels.algebra import (
    IDENTITY,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    dot,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
    transpose,
    unit,
)
from ...kernels.jit import entry, kernel
from ...kernels.records import Array, Block, Setup
from ..parts import load_planar
from ..sphere import OnSphere, lifted, set_rows, to_ray
from .relative_pose import RelativePose


@kernel
def _gradients(matrix: Mat, block: Block, index: int) -> tuple[float, Vec, Vec, float]:
    """The angle of dst from its circle, its gradients along each side's tangents, and its ratio to dst' E src."""
    (src, src_tangents), (dst, dst_tangents) = lifted(block.src, index), lifted(block.dst, index)
    normal = apply(matrix, src)
    by_src, by_dst = apply(src_tangents, apply(transpose(matrix), dst)), apply(dst_tangents, normal)
    factor = 1 / math.sqrt(dot(by_dst, by_dst) + 1e-60)
    return dot(dst, normal) * factor, times(by_src, factor), times(by_dst, factor), factor


@kernel
def _onto_circle(points: Array, index: int, gradient: Vec, retreat: float) -> Vec:
    bearing, tangents = lifted(points, index)
    return add(bearing, apply(transpose(tangents), gradient), retreat)


@kernel
def circle_residuals(pose: Array, dst_noise: float, block: Block) -> None:
    """Sampson's square. Both sides are in radians, so the noise of src is the rest."""
    matrix, weighted, block.plain = load_planar(pose), block.weighted, False
    for i in range(block.count):
        angle, by_src, by_dst, _ = _gradients(matrix, block, i)
        across = dot(by_dst, apply(symmetric_at(block.covariance, 0, i), by_dst)) if weighted else 1.0
        block.volume[i] = variance = across * dst_noise + (1 - dst_noise) * dot(by_src, by_src) + 1e-60
        set_column(block.error, 0, i, (angle, 0.0, 0.0))
        set_symmetric(block.precision, i, ((1 / variance, 0.0, 0.0), IDENTITY[1], IDENTITY[2]))
        block.square[i] = angle * angle / variance


@entry
def linearise(pose: Array, src_noise: float, block: Block) -> None:
    """As on the plane, at the two bearings moved onto the constraint. The update takes src as (x, y, 1)."""
    matrix = load_planar(pose)
    for i in range(block.count):
        angle, by_src, by_dst, factor = _gradients(matrix, block, i)
        precision = block.precision[0, i]
        src_part = precision / 2 if src_noise else 0.0
        src = _onto_circle(block.src, i, by_src, -angle * src_part)
        way = apply(symmetric_at(block.covariance, 0, i), by_dst) if block.weighted else by_dst
        dst = _onto_circle(block.dst, i, way, -angle * (precision - src_part))
        slope = times(dst, factor * to_ray(block.src, i, src))
        set_rows(block, i, times(slope, -precision * angle), add_outer(ZEROS, times(slope, precision), slope))


@entry
def misfit_terms(setup: Setup, pose: Array, block: Block) -> int:
    """Two radial terms in each view, and the change of E that goes with them."""
    matrix = load_planar(pose)
    for i in range(block.count):
        angle, _, by_dst, factor = _gradients(matrix, block, i)
        # Onto its circle, or the terms would hold the noise that they are fitted to.
        src, dst = lifted(block.src, i)[0], unit(_onto_circle(block.dst, i, by_dst, -angle))
        for axis in range(3):
            set_column(block.terms, 3 * axis, i, times(src, dst[axis] * factor))
        for row, z, normal in ((9, src[2], apply(transpose(matrix), dst)), (11, dst[2], apply(matrix, src))):
            block.terms[row, i], block.terms[row + 1, i] = normal[2] * factor, normal[2] * factor * z * z
    return 13


class GreatCircle(OnSphere, RelativePose):
    """Two calibrated views of a rigid body, through lenses of any width."""
