"""A rigid template before a calibrated camera.

dst is in the camera's normalised coordinates, and rows x, y and w of the pose hold [R | t].
Where the focal length is learnt, rows x and y are scaled by it.
"""

import math
from dataclasses import replace

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    column,
    copy_rows,
    cross,
    dot,
    inner,
    linear_part,
    log,
    minus,
    row_of,
    times,
    times_transpose,
    transpose,
    unit,
    weakest_axis,
)
from ..kernels.jit import entry, kernel
from ..kernels.polynomials import add_product, real_roots
from ..kernels.records import EXTRA, PROPOSALS, Array, Fit, Setup, SiteScratch
from . import parameters, unary
from .kinds.projection import Projection
from .parts import (
    TURNS,
    any_rotation,
    hand_of,
    offsets_of,
    put_proposal,
    shift_directions,
    space_rotation,
    triad,
)
from .radial import radial_direction, with_learnt_lenses
from .rays import bearing, distinct_columns, drawn_focal, focal_direction, held_focal, pick_apart, set_focal
from .sphere import (
    OnSphere,
    on_sphere,
    put_all_back,
    put_picks_back,
    show_all,
    show_picks,
    solid_linearise,
    solid_residuals,
)

_ROWS = (0, 1, 3)
_START_DRAWS = 24
_START_FLOOR = 1e-6  # radians squared: a smaller residual counts no more, so that a sample's own count little


@kernel
def _load(pose: Array, log_focal: float) -> tuple[Mat, Vec]:
    shrink = math.exp(-log_focal)
    linear = times(row_of(pose, 0), shrink), times(row_of(pose, 1), shrink), row_of(pose, 3)
    return linear, (pose[0, 3] * shrink, pose[1, 3] * shrink, pose[3, 3])


@kernel
def _store(pose: Array, linear: Mat, shift: Vec, log_focal: float) -> None:
    focal = math.exp(log_focal)
    for axis in range(3):
        row, factor = _ROWS[axis], focal if axis < 2 else 1.0
        pose[row, 0], pose[row, 1], pose[row, 2] = times(linear[axis], factor)
        pose[row, 3], pose[2, row], pose[2, 2] = shift[axis] * factor, 0.0, 0.0


@kernel
def _bearing(dst: Array, index: int, focal: float) -> Vec:
    return bearing((IDENTITY[0], IDENTITY[1], (0.0, 0.0, focal)), dst, index)


@entry
def propose(setup: Setup, scratch: SiteScratch) -> None:
    """Scaled orthographic views of the triangle that the site makes with two neighbours; each has two."""
    for index in range(PROPOSALS):
        src_a, dst_a = offsets_of(scratch, 0, index)
        src_b, dst_b = offsets_of(scratch, 1, index)
        normal = cross(src_a, src_b)
        inverse = 1 / dot(normal, normal)
        dual_a, dual_b = times(cross(src_b, normal), inverse), times(cross(normal, src_a), inverse)
        x, y, _ = within = add_outer(add_outer(ZEROS, dst_a, dual_a), dst_b, dual_b)
        # Rows of equal length at right angles need parts (u, v) along the normal with (u + iv)^2 = real + i imaginary.
        real, imaginary = dot(y, y) - dot(x, x), -2 * dot(x, y)
        size = math.sqrt(real * real + imaginary * imaginary)
        u, v = math.sqrt(max(size + real, 0.0) / 2), math.copysign(math.sqrt(max(size - real, 0.0) / 2), imaginary)
        put_proposal(
            scratch, index, add_outer(within, (u, v, 0.0), times(normal, hand_of(scratch, index) * math.sqrt(inverse)))
        )


@kernel
def _versine(a: Vec, b: Vec) -> float:
    """1 - the cosine between unit vectors, which keeps its digits for a far template."""
    return dot(minus(a, b), minus(a, b)) / 2


@kernel
def _solve(setup: Setup, fit: Fit) -> int:
    """The law of cosines for three points at ranges r, u r and (1 + w) r leaves a quartic in w."""
    src, dst, picks = fit.block.src, fit.block.dst, fit.picks
    origin = column(src, 0, picks[0])
    side_1, side_2 = minus(column(src, 0, picks[1]), origin), minus(column(src, 0, picks[2]), origin)
    log_focal = drawn_focal(setup, fit)
    focal = math.exp(log_focal)
    rays = _bearing(dst, picks[0], focal), _bearing(dst, picks[1], focal), _bearing(dst, picks[2], focal)
    angle_01, angle_02, angle_12 = _versine(rays[0], rays[1]), _versine(rays[0], rays[2]), _versine(rays[1], rays[2])
    ratio = dot(side_1, side_1) / dot(side_2, side_2)
    excess = 1 - 2 * dot(side_1, side_2) / dot(side_2, side_2)
    # As polynomials in w: |side_2|^2 / r^2, and u = numerator / denominator.
    chord = 2 * angle_02, 2 * angle_02, 1.0
    numerator = add((0.0, -2.0, -1.0), chord, excess)
    constant, slope = 2 * (angle_12 - angle_01), 2 * (angle_12 - 1)
    denominator, quartic = (constant, slope, 0.0), fit.roots[0]
    for power in range(5):
        quartic[power] = 0
    add_product(quartic, minus(numerator, denominator), minus(numerator, denominator), 1.0)
    add_product(quartic, numerator, denominator, 2 * angle_01)
    add_product(quartic, chord, (constant * constant, 2 * constant * slope, slope * slope), -ratio)
    count = 0
    for index in range(real_roots(fit.roots, 4)):
        w = fit.roots[-1, index]
        powers = 1.0, w, w * w
        u, reach = (
            dot(numerator, powers) / dot(denominator, powers),
            math.sqrt(dot(side_2, side_2) / abs(dot(chord, powers))),
        )
        if u > 0 and w > -1:
            seen = times(rays[0], reach)
            after = triad(minus(times(rays[1], u * reach), seen), minus(times(rays[2], (1 + w) * reach), seen))
            rotation = times_transpose(transpose(after), transpose(triad(side_1, side_2)))
            _store(fit.solutions[count], rotation, minus(seen, apply(rotation, origin)), log_focal)
            set_focal(fit.solutions[count], log_focal)
            count += 1
    return count


@entry
def solve(setup: Setup, fit: Fit) -> int:
    return _solve(setup, fit)


@entry
def solve_on_sphere(setup: Setup, fit: Fit) -> int:
    show_picks(setup, fit)
    count = _solve(setup, fit)
    put_picks_back(setup, fit)
    return count


@kernel
def _misfit(fit: Fit, pose: Array, count: int) -> float:
    """The sum of the logs of the squared angles, which needs no noise scale."""
    (rotation, shift), total = _load(pose, 0.0), 0.0
    for i in range(count):
        image = unit(add(apply(rotation, column(fit.block.src, 0, i)), shift, 1.0))
        total += log(_versine(image, _bearing(fit.block.dst, i, 1.0)) + _START_FLOOR)
    return total


@entry
def start_on_sphere(setup: Setup, fit: Fit) -> None:
    """The best of a few minimal samples: a camera among its points has no affine view of them."""
    show_all(setup, fit)
    count, least = distinct_columns(fit), math.inf
    _store(fit.pose, IDENTITY, times(_bearing(fit.block.dst, 0, 1.0), 3.0), 0.0)  # if the points lie on a line
    for draw in range(_START_DRAWS if count >= 3 else 0):
        pick_apart(fit, 3, 3, count, draw)
        for index in range(_solve(setup, fit)):
            cost = _misfit(fit, fit.solutions[index], count)
            if cost < least:
                least = cost
                copy_rows(fit.solutions[index], fit.pose)
    put_all_back(fit)


@entry
def start(setup: Setup, fit: Fit) -> None:
    """Put the template on the ray through its image, at the depth that gives the affine map's zoom."""
    view = linear_part(fit.pose)
    ray = (fit.pose[0, 3], fit.pose[1, 3], 1.0)
    # Near the ray, a point's image moves by [I, -ray] R / depth.
    sideways = transpose(((1.0, 0.0, -ray[0]), (0.0, 1.0, -ray[1]), ZERO))
    rotation = space_rotation(times_transpose(sideways, transpose(view)), 1.0)
    _store(fit.pose, rotation, times(ray, math.sqrt((1 + dot(ray, ray)) / inner(view, view))), 0.0)


@entry
def chart(setup: Setup, fit: Fit) -> float:
    log_focal, radial = held_focal(setup, fit.pose), fit.pose[EXTRA, 1]
    linear, shift = _load(fit.pose, log_focal)
    rotation = space_rotation(linear, 1.0)
    shift = times(shift, 3 / inner(rotation, linear))
    shift_directions(fit, 0)
    _store(fit.pose, rotation, shift, log_focal)
    set_focal(fit.pose, log_focal)
    for axis in range(3):
        # Shifts count in depths, so that a wide posterior is as wide for a far template as for a near one.
        _store(fit.basis[axis], ZEROS, times(IDENTITY[axis], math.sqrt(max(dot(shift, shift), 1.0))), log_focal)
        _store(fit.basis[3 + axis], times_transpose(linear_part(TURNS[axis]), transpose(rotation)), ZERO, log_focal)
    if setup.learns_focal:
        # The template recedes as the focal length grows, which keeps its image: only its perspective changes.
        _store(fit.basis[6], (ZERO, ZERO, times(rotation[2], -1.0)), ZERO, log_focal)
        focal_direction(fit, 6)
    radial_direction(setup, fit, radial)
    return 1.0


@entry
def twin(setup: Setup, fit: Fit) -> None:
    """Tilt the template's plane the other way about the line of sight."""
    log_focal = held_focal(setup, fit.pose)
    rotation, shift = _load(fit.pose, log_focal)
    sight, normal = unit(shift), weakest_axis(linear_part(fit.scatter))
    flipped = times_transpose(rotation, add_outer(IDENTITY, times(normal, -2.0), normal))
    _store(
        fit.pose, times_transpose(add_outer(IDENTITY, times(sight, -2.0), sight), transpose(flipped)), shift, log_focal
    )


_CALIBRATED = Projection(
    name="pnp",
    src_dimension=3,
    dst_dimension=2,
    freedom=6,
    sample=2,
    kernels={
        "propose": propose,
        "solve": solve,
        "start": start,
        "chart": chart,
        "twin": twin,
        "unary": unary.conformal,
    },
    centres_dst=False,
    scales_dst=False,
    span=2,
    can_mirror=False,
    readable=(parameters.translation, parameters.rotation),
    draw=any_rotation,
)


class _OnSphere(OnSphere, Projection):
    projects = False  # the solid may lie all round the camera


_ALL_ROUND = on_sphere(
    _OnSphere,
    _CALIBRATED,
    {"solve": solve_on_sphere, "start": start_on_sphere, "residuals": solid_residuals, "linearise": solid_linearise},
)
CAMERA_POSE = replace(with_learnt_lenses(_CALIBRATED), spherical=_ALL_ROUND)
