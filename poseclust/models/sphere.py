"""The kernels that cameras share whose bearings may lie all round the sphere.

Pictures are points of `inputs.sphere`'s disc, whose frames stay fixed, and a pose's matrix acts on unit bearings.
An error is an angle along the two tangents at dst, so neither a picture's seam nor the disc's rim parts near matches.
"""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from ..inputs.camera import Camera
from ..inputs.sphere import from_disc, to_disc
from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    blend,
    column,
    dot,
    inverted,
    linear_part,
    row_of,
    set_column,
    set_symmetric,
    symmetric_at,
    times,
    times_transpose,
    transpose,
)
from ..kernels.buffers import Matches
from ..kernels.jit import entry, kernel
from ..kernels.records import Array, Block, Fit, Setup
from .contract import PoseClass
from .gaussian import Frame, Gaussian
from .kinds.point_map import PointMap
from .parts import load_planar
from .rays import product

_ROWS = (0, 1, 3)
_FIXED = Frame.identity(2)
_EDGE_ON = 1e-9  # a bearing nearer than this to the plane z = 0 counts as that far from it, so that its ray is finite
_SRC, _DST = 8, 11  # rows of `Block.slopes` that keep the matches while they are rays


@kernel
def lifted(points: Array, index: int) -> tuple[Vec, Mat]:
    """A point's bearing, and its two tangents as rows."""
    x, y = points[0, index], points[1, index]
    square = x * x + y * y
    shrink = math.sqrt(max(1 - square / 4, 0.0))
    tangents = (1 - x * x / 2, -x * y / 2, -x * shrink), (-x * y / 2, 1 - y * y / 2, -y * shrink), ZERO
    return (x * shrink, y * shrink, 1 - square / 2), tangents


@kernel
def to_ray(points: Array, index: int, direction: Vec) -> float:
    """Write a direction as its ray on the plane z = 1, as `rays.bearing` reads that. Returns the direction's z."""
    x, y, z = direction
    z = math.copysign(max(abs(z), _EDGE_ON), z)
    set_column(points, 0, index, (x / z, y / z, 1.0 if z < 0 else 0.0))
    return z


@kernel
def _show(block: Block, index: int, two_views: bool) -> None:
    """Hand a match to the kernels of a perspective camera."""
    set_column(block.slopes, _SRC, index, column(block.src, 0, index))
    set_column(block.slopes, _DST, index, column(block.dst, 0, index))
    to_ray(block.dst, index, lifted(block.dst, index)[0])
    if two_views:
        to_ray(block.src, index, lifted(block.src, index)[0])


@kernel
def _put_back(block: Block, index: int) -> None:
    set_column(block.src, 0, index, column(block.slopes, _SRC, index))
    set_column(block.dst, 0, index, column(block.slopes, _DST, index))


@kernel
def show_picks(setup: Setup, fit: Fit) -> None:
    for index in range(setup.minimal):
        _show(fit.block, fit.picks[index], setup.src_dimension == 2)


@kernel
def put_picks_back(setup: Setup, fit: Fit) -> None:
    for index in range(setup.minimal):
        _put_back(fit.block, fit.picks[index])


@kernel
def show_all(setup: Setup, fit: Fit) -> None:
    for index in range(fit.block.count):
        _show(fit.block, index, setup.src_dimension == 2)


@kernel
def put_all_back(fit: Fit) -> None:
    for index in range(fit.block.count):
        _put_back(fit.block, index)


@kernel
def set_rows(block: Block, index: int, pull: Vec, information: Mat) -> None:
    """Write a match's part of the Wiener update, given that for the direction (x, y, w) which the pose predicts."""
    for a in range(3):
        block.pull[_ROWS[a], index] = pull[a]
        for b in range(a, 3):
            block.information[4 * _ROWS[a] + _ROWS[b], index] = information[a][b]


@kernel
def _slope(image: Vec, tangents: Mat) -> Mat:
    """The derivative by `image` of where it is seen, along the tangents."""
    inverse = 1 / (dot(image, image) + 1e-300)
    return blend(ZEROS, add_outer(tangents, times(apply(tangents, image), -inverse), image), math.sqrt(inverse))


@kernel
def _set_error(block: Block, index: int, image: Vec, carried: Mat, dst_noise: float) -> None:
    """The error is the chord from `image` to dst, which grows all the way round. `carried` is the noise of src."""
    seen, tangents = lifted(block.dst, index)
    image = times(image, 1 / math.sqrt(dot(image, image) + 1e-300))
    cosine = dot(image, seen)
    error = times(apply(tangents, image), -math.sqrt(2 / max(1 + cosine, 1e-12)))
    covariance = blend(carried, symmetric_at(block.covariance, 0, index) if block.weighted else IDENTITY, dst_noise)
    precision, block.volume[index] = inverted(covariance, True)
    set_column(block.error, 0, index, error)
    set_symmetric(block.precision, index, precision)
    block.square[index] = dot(error, apply(precision, error)) if cosine > 0 else math.inf


@kernel
def _set_update(block: Block, index: int, slope: Mat) -> None:
    weighted = product(transpose(slope), symmetric_at(block.precision, 0, index))
    set_rows(block, index, apply(weighted, column(block.error, 0, index)), product(weighted, slope))


@kernel
def _placed(pose: Array, point: Vec) -> tuple[Vec, Mat]:
    """A solid's point in the camera's frame, and the pose's linear part."""
    x, y, _ = linear_part(pose)
    linear = x, y, row_of(pose, 3)
    return add(apply(linear, point), (pose[0, 3], pose[1, 3], pose[3, 3]), 1.0), linear


@entry
def solid_residuals(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    block.plain = False
    for i in range(block.count):
        image, linear = _placed(pose, column(block.src, 0, i))
        slope = product(_slope(image, lifted(block.dst, i)[1]), linear)
        _set_error(block, i, image, blend(ZEROS, times_transpose(slope, slope), src_noise), dst_noise)


@entry
def solid_linearise(pose: Array, src_noise: float, block: Block) -> None:
    """Noisy src points are first moved to where they most probably lie, as for any point map."""
    for i in range(block.count):
        src, tangents = column(block.src, 0, i), lifted(block.dst, i)[1]
        image, linear = _placed(pose, src)
        pull = apply(symmetric_at(block.precision, 0, i), column(block.error, 0, i))
        src = add(src, apply(transpose(product(_slope(image, tangents), linear)), pull), src_noise)
        set_column(block.src, 0, i, src)
        _set_update(block, i, _slope(_placed(pose, src)[0], tangents))


@entry
def view_residuals(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    """Both sides are in radians, so the noise of src is the rest, whatever the ratio of their spreads."""
    matrix, carried, block.plain = load_planar(pose), blend(ZEROS, IDENTITY, 1 - dst_noise), False
    for i in range(block.count):
        _set_error(block, i, apply(matrix, lifted(block.src, i)[0]), carried, dst_noise)


@entry
def view_linearise(pose: Array, src_noise: float, block: Block) -> None:
    """The update takes src as (x, y, 1), so the bearing's z goes into the slope."""
    matrix = load_planar(pose)
    for i in range(block.count):
        src = lifted(block.src, i)[0]
        slope = _slope(apply(matrix, src), lifted(block.dst, i)[1])
        _set_update(block, i, blend(ZEROS, slope, to_ray(block.src, i, src)))


VIEW_KERNELS: dict[str, Any] = {"residuals": view_residuals, "linearise": view_linearise}


class OnSphere(PoseClass):
    """Goes before a camera's kind."""

    on_sphere = True

    def sides(self, matches: Matches) -> tuple[Array, Array]:
        return from_disc(matches.src) if self.src_dimension == 2 else matches.src, from_disc(matches.dst)

    def images(self, gaussian: Gaussian, src: Array) -> Array:
        return to_disc(gaussian.image(self.sides(Matches(src, src))[0])[0])

    def turned(self, gaussian: Gaussian, lens: Camera | None, back: bool = False) -> Gaussian:
        assert lens is not None and lens.turn is not None
        left, right = lens.turn, np.eye(4)
        if lens.src:
            assert lens.src.turn is not None
            gaussian, right = self.between(gaussian, _FIXED, _FIXED), lens.src.turn.T
        left, right = (left.T, right.T) if back else (left, right)
        step = None if gaussian.direction is None else left @ gaussian.direction
        misfit = None if gaussian.misfit is None else np.eye(self.constraints) * gaussian.misfit.diagonal().mean()
        mean, root = left @ gaussian.mean @ right, left @ gaussian.root @ right
        return gaussian._replace(mean=mean, root=root, direction=step, misfit=misfit)

    def distances(self, gaussian: Gaussian, lens: Camera | None, src: Array, dst: Array) -> Array:
        """In radians, between points of the disc."""
        src, dst = self.sides(Matches(src, dst))
        image = gaussian.image(src)[0]
        image /= np.maximum(np.linalg.norm(image, axis=1, keepdims=True), 1e-150)
        return np.linalg.norm(image - dst, axis=1) if self.maps_points else np.abs((image * dst).sum(axis=1))


class ViewMap(OnSphere, PointMap):
    src_share = 0.5  # a pixel's angle differs from place to place, and neither view alone may set a match's weight


def on_sphere[Kind: PoseClass](
    kind: type[Kind], perspective: PoseClass, kernels: dict[str, Any], **changes: Any
) -> Kind:
    """A class like `perspective`, of another kind and with some other kernels."""
    fixed = ("centres_dst", "scales_dst", "centres_src", "scales_src")[: 2 if perspective.projects else 4]
    values = {each.name: getattr(perspective, each.name) for each in fields(perspective)}
    values.update(dict.fromkeys(fixed, False), kernels={**perspective.kernels, **kernels}, **changes)
    return kind(**values)
