"""A camera that only turns, as for a panorama: a rotation of the rays.

In a fit's frames the pose is a homography like any other, so only the kernels here know of the cameras.
"""

import math
from dataclasses import replace

from ..kernels.algebra import IDENTITY, ZEROS, Mat, add_outer, blend, determinant, inner, transpose
from ..kernels.jit import entry, kernel
from ..kernels.records import EXTRA, Array, Fit, Setup
from . import parameters, similarity
from .kinds.turn import Turn
from .parts import any_rotation, load_planar, space_rotation, store_planar, triad
from .radial import radial_direction, with_learnt_lenses
from .rays import (
    FOCAL_SIGMA,
    bearing,
    clear_basis,
    distinct_columns,
    drawn_focal,
    focal_direction,
    held_focal,
    normalised,
    product,
    set_focal,
    skew,
    to_rays,
    undone,
)
from .sphere import VIEW_KERNELS, ViewMap, on_sphere, put_all_back, put_picks_back, show_all, show_picks


@kernel
def _products(fit: Fit, src_lift: Mat, dst_lift: Mat, count: int) -> Mat:
    products = ZEROS
    for i in range(count):
        products = add_outer(products, bearing(dst_lift, fit.block.dst, i), bearing(src_lift, fit.block.src, i))
    return products


@kernel
def best_turn(fit: Fit, src_lift: Mat, dst_lift: Mat, count: int) -> Mat:
    """The rotation that brings the bearings of the block's first matches closest together."""
    return space_rotation(_products(fit, src_lift, dst_lift, count), 1.0)


@kernel
def _in_frames(matrix: Mat, src_lift: Mat, dst_lift: Mat) -> Mat:
    return product(undone(dst_lift), product(matrix, src_lift))


@kernel
def _store(pose: Array, turn: Mat, src_lift: Mat, dst_lift: Mat, log_focal: float) -> None:
    store_planar(pose, blend(ZEROS, normalised(_in_frames(turn, src_lift, dst_lift)), math.sqrt(3.0)))
    set_focal(pose, log_focal)


@kernel
def _solve(setup: Setup, fit: Fit) -> int:
    log_focal, src, dst, picks = drawn_focal(setup, fit), fit.block.src, fit.block.dst, fit.picks
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    before = triad(bearing(src_lift, src, picks[0]), bearing(src_lift, src, picks[1]))
    after = triad(bearing(dst_lift, dst, picks[0]), bearing(dst_lift, dst, picks[1]))
    _store(fit.solutions[0], product(transpose(after), before), src_lift, dst_lift, log_focal)
    return 1


@kernel
def _start(setup: Setup, fit: Fit) -> None:
    """The best rotation of the bearings; for a focal length that is learnt, at the best of seven."""
    count, least = distinct_columns(fit), math.inf
    reach = 3 if setup.learns_focal else 0
    for rung in range(-reach, reach + 1):
        log_focal = rung * FOCAL_SIGMA / 2
        src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
        products = _products(fit, src_lift, dst_lift, count)
        turn = space_rotation(products, 1.0)
        misfit = (count - inner(turn, products)) * math.exp(2 * log_focal)  # in pixels, not radians
        if misfit < least or least == math.inf:
            least = misfit
            _store(fit.pose, turn, src_lift, dst_lift, log_focal)


@entry
def solve(setup: Setup, fit: Fit) -> int:
    return _solve(setup, fit)


@entry
def start(setup: Setup, fit: Fit) -> None:
    _start(setup, fit)


@entry
def solve_on_sphere(setup: Setup, fit: Fit) -> int:
    show_picks(setup, fit)
    count = _solve(setup, fit)
    put_picks_back(setup, fit)
    return count


@entry
def start_on_sphere(setup: Setup, fit: Fit) -> None:
    show_all(setup, fit)
    _start(setup, fit)
    put_all_back(fit)


@entry
def chart(setup: Setup, fit: Fit) -> float:
    """Three turns, in radians, then what is learnt of the lens. The pose has a rotation's norm in the frames."""
    log_focal, radial = held_focal(setup, fit.pose), fit.pose[EXTRA, 1]
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    on_rays = product(dst_lift, product(load_planar(fit.pose), undone(src_lift)))
    turn = space_rotation(blend(ZEROS, on_rays, -1.0 if determinant(on_rays, 3) < 0 else 1.0), 1.0)
    clear_basis(fit)
    _store(fit.pose, turn, src_lift, dst_lift, log_focal)
    matrix = _in_frames(turn, src_lift, dst_lift)
    size = inner(matrix, matrix)
    for index in range(4 if setup.learns_focal else 3):
        if index < 3:
            move = product(skew(IDENTITY[index]), turn)
        else:  # of K R inv(K), with K = diag(f, f, 1)
            move = add_outer(add_outer(ZEROS, transpose(turn)[2], IDENTITY[2]), (0.0, 0.0, -1.0), turn[2])
        move = _in_frames(move, src_lift, dst_lift)
        move = blend(move, matrix, -inner(move, matrix) / size)
        store_planar(fit.basis[index], blend(ZEROS, move, math.sqrt(3 / size)))
    if setup.learns_focal:
        focal_direction(fit, 3)
    radial_direction(setup, fit, radial)
    return 1.0


_CALIBRATED = Turn(
    name="rotation",
    src_dimension=2,
    dst_dimension=2,
    freedom=3,
    sample=1,
    kernels={
        "propose": similarity.PLANE.kernels["propose"],
        "unary": similarity.PLANE.kernels["unary"],
        "solve": solve,
        "start": start,
        "chart": chart,
    },
    span=1,
    can_mirror=False,
    readable=(parameters.rotation,),
    draw=any_rotation,
)


class _OnSphere(ViewMap, Turn):
    """A camera that only turns, through lenses of any width."""


_ALL_ROUND = on_sphere(_OnSphere, _CALIBRATED, VIEW_KERNELS | {"solve": solve_on_sphere, "start": start_on_sphere})
TURN = replace(with_learnt_lenses(_CALIBRATED), spherical=_ALL_ROUND)
