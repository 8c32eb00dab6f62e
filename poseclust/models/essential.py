"""The motion of a rigid body between two calibrated views: E = [t]x R on rays, with t of unit length.

In a fit's frames the pose is a fundamental matrix like any other, so only the kernels here know of the cameras.
Its idle column and row hold t and R't as linear forms on dst and on src. With the matrix they give the image of each
ray's far end, and so which matches lie in front. Where they are zero, all do. The entry where they cross
is the product of the frames' scales, in radians.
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
    blend,
    cofactors,
    cross,
    dot,
    inner,
    linear_part,
    log,
    minus,
    times,
    times_transpose,
    trace,
    transpose,
    unit,
    weakest_axis,
)
from ..kernels.jit import entry, kernel
from ..kernels.records import Array, Block, Fit, Setup
from . import homography, parameters, rotation, unary
from .affine import propose_plane
from .five_point import five_point_matrix, five_point_roots, longest
from .kinds import great_circle
from .kinds.epipolar import gradients, line_residuals, reframe_lines
from .kinds.epipolar_equations import null_space, row_as_matrix
from .kinds.relative_pose import RelativePose
from .parts import SHEARS, TURNS, across, homogeneous, load_planar, space_rotation, store_planar
from .rays import (
    bearing,
    clear_basis,
    distinct_columns,
    drawn_focal,
    focal_direction,
    held_focal,
    normalised,
    pick_apart,
    product,
    set_focal,
    skew,
    to_rays,
    undone,
)
from .sphere import VIEW_KERNELS, ViewMap, lifted, on_sphere, put_all_back, put_picks_back, show_all, show_picks

_FAR = 3e-3  # radians of parallax below which noise may put a point behind a camera: a few pixels
_PIXEL = 1e-3  # radians, for a usual camera
_LEEWAY = 0.02  # radians by which noise may put a match beyond its ray's far end, through a wide lens: a few pixels
_START_DRAWS = 12  # a few noisy samples may all lead to wrong minima; more than these change no result
_START_FLOOR = 1e-7  # squared spreads: a smaller residual counts no more, so that a sample's own count little
_BEHIND = 4.0  # a match behind a camera counts like one that misses by e^2 times as much


@kernel
def _carried(matrix: Mat, src_lift: Mat, dst_lift: Mat) -> Mat:
    """The same constraint on the points that the lifts start from."""
    return product(transpose(dst_lift), product(matrix, src_lift))


@kernel
def _motion(essential: Mat) -> tuple[Mat, Vec]:
    """R and t of the nearest essential matrix. The other rotation is R after half a turn about t."""
    if not inner(essential, essential) > 0:
        return IDENTITY, IDENTITY[0]
    essential = normalised(essential)
    step = weakest_axis(times_transpose(essential, essential))
    return space_rotation(product(skew(times(step, -1.0)), essential), 1.0), step


@kernel
def _twisted(turn: Mat, step: Vec) -> Mat:
    return add_outer(blend(ZEROS, turn, -1.0), times(step, 2.0), apply(transpose(turn), step))


@kernel
def _store(pose: Array, turn: Mat, step: Vec, src_lift: Mat, dst_lift: Mat, log_focal: float) -> None:
    """The matrix has unit norm in the frames."""
    matrix = _carried(product(skew(step), turn), src_lift, dst_lift)
    factor = 1 / math.sqrt(inner(matrix, matrix))
    store_planar(pose, blend(ZEROS, matrix, factor))
    set_focal(pose, log_focal)
    pose[0, 2], pose[1, 2], pose[3, 2] = apply(transpose(dst_lift), step)
    pose[2, 2] = src_lift[0][0] * dst_lift[0][0]
    on_src = apply(transpose(src_lift), apply(transpose(turn), step))
    pose[2, 0], pose[2, 1], pose[2, 3] = times(on_src, factor * dst_lift[0][0] ** 2)


@kernel
def _forms(pose: Array) -> tuple[Vec, Vec]:
    """R't on src and t on dst."""
    return (pose[2, 0], pose[2, 1], pose[2, 3]), (pose[0, 2], pose[1, 2], pose[3, 2])


@entry
def reframe(pose: Array, frames: Array, inwards: bool, out: Array) -> None:
    """The form on src must keep in step with the matrix times the square of the form on dst."""
    reframe_lines(pose, frames, inwards, out)
    factor = frames[0, 3] ** 2 * frames[1, 3]
    for col in (0, 1, 3):
        out[2, col] *= factor if inwards else 1 / factor


@entry
def residuals(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    """A ray's image runs from its far end to the epipole. A match on the rest of the line is infinitely far off.

    Only perspective tells a turn from a step, so a pixel of noise moves the far end by a pixel over the squared spread
    of the rays. A match may lie that far beyond it.
    """
    line_residuals(pose, dst_noise, src_noise, block)
    matrix, (on_src, on_dst) = load_planar(pose), _forms(pose)
    if not dot(on_dst, on_dst) > 0:
        return
    epipole = longest(transpose(cofactors(matrix)))
    epipole = times(epipole, 1 / dot(epipole, on_dst))
    at_infinity = add_outer(blend(ZEROS, product(skew(on_dst), matrix), -1.0), epipole, on_src)
    leeway = _PIXEL**2 / pose[2, 2] ** 3  # squared, in spreads
    for i in range(block.count):
        end, dst = apply(at_infinity, homogeneous(block.src, i)), homogeneous(block.dst, i)
        line, gap = cross(end, epipole), minus(times(dst, end[2]), end)
        between = (dot(cross(dst, epipole), line) > 0) & (dot(cross(end, dst), line) > 0)
        far = dot(gap, gap) < leeway * end[2] * abs(end[2])
        block.square[i] = block.square[i] if between | far else math.inf


@entry
def residuals_on_sphere(pose: Array, dst_noise: float, src_noise: float, block: Block) -> None:
    """The same along a great circle."""
    great_circle.circle_residuals(pose, dst_noise, block)
    on_src, step = _forms(pose)
    if not dot(step, step) > 0:
        return
    turn = blend(ZEROS, add_outer(product(skew(times(step, -1.0)), load_planar(pose)), step, on_src), math.sqrt(2.0))
    for i in range(block.count):
        end, dst = apply(turn, lifted(block.src, i)[0]), lifted(block.dst, i)[0]
        circle, gap = cross(end, step), minus(dst, end)
        between = (dot(cross(dst, step), circle) > 0) & (dot(cross(end, dst), circle) > 0)
        block.square[i] = block.square[i] if between | (dot(gap, gap) < _LEEWAY**2) else math.inf


@kernel
def _in_front(
    fit: Fit, src_lift: Mat, dst_lift: Mat, turn: Mat, step: Vec, count: int, picked: bool
) -> tuple[int, Vec]:
    """How many of the first matches, or of the picks, lie before both cameras with the better of t and -t; and that."""
    ahead = astern = 0
    for index in range(count):
        i = fit.picks[index] if picked else index
        a, b = apply(turn, bearing(src_lift, fit.block.src, i)), bearing(dst_lift, fit.block.dst, i)
        normal = cross(a, b)
        first, second = dot(cross(b, step), normal), dot(cross(a, step), normal)
        far = (dot(normal, normal) < _FAR**2) & (dot(a, b) > 0)
        ahead += far | ((first > 0) & (second > 0))
        astern += far | ((first < 0) & (second < 0))
    return max(ahead, astern), times(step, 1.0 if ahead >= astern else -1.0)


@kernel
def _best_motion(
    fit: Fit, src_lift: Mat, dst_lift: Mat, essential: Mat, count: int, picked: bool
) -> tuple[int, Mat, Vec]:
    """The same for the best of the four motions of an exact essential matrix, with its R and t."""
    essential = blend(ZEROS, normalised(essential), math.sqrt(2.0))
    step = unit(longest(transpose(cofactors(essential))))
    turn = blend(cofactors(essential), product(skew(step), essential), -1.0)
    most, own_step = _in_front(fit, src_lift, dst_lift, turn, step, count, picked)
    if most == count:
        return most, turn, own_step
    other, other_step = _in_front(fit, src_lift, dst_lift, _twisted(turn, step), step, count, picked)
    return (most, turn, own_step) if most >= other else (other, _twisted(turn, step), other_step)


@kernel
def _through_picks(setup: Setup, fit: Fit, log_focal: float, ahead: int) -> int:
    """Fill `fit.solutions` with the motions that put the first five picks on their lines, and so many in front."""
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    src_drop, dst_drop, rows, count = undone(src_lift), undone(dst_lift), fit.equations, 0
    null_space(fit, 5)
    span = (
        _carried(row_as_matrix(rows[5]), src_drop, dst_drop),
        _carried(row_as_matrix(rows[6]), src_drop, dst_drop),
        _carried(row_as_matrix(rows[7]), src_drop, dst_drop),
        _carried(row_as_matrix(rows[8]), src_drop, dst_drop),
    )
    for index in range(five_point_roots(fit, span)):
        most, turn, step = _best_motion(fit, src_lift, dst_lift, five_point_matrix(fit, span, index), 5, True)
        if most >= ahead and inner(turn, turn) > 0:
            _store(fit.solutions[count], turn, step, src_lift, dst_lift, log_focal)
            count += 1
    return count


@entry
def solve(setup: Setup, fit: Fit) -> int:
    return _through_picks(setup, fit, drawn_focal(setup, fit), 5)


@kernel
def _misfit(fit: Fit, matrix: Mat, count: int) -> float:
    """The sum of the logs of Sampson's squares, which needs no noise scale."""
    total = 0.0
    for i in range(count):
        distance, by_src = gradients(matrix, homogeneous(fit.block.src, i), homogeneous(fit.block.dst, i))[:2]
        total += log(distance * distance / (1 + dot(by_src, by_src)) + _START_FLOOR)
    return total


@kernel
def _adopt(setup: Setup, fit: Fit, matrix: Mat, log_focal: float, count: int, least: float) -> float:
    """Make this the pose if it costs less than `least`, with a price for each match behind. Returns the lower cost."""
    cost = _misfit(fit, matrix, count)
    if not cost < least:
        return least
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    essential = _carried(matrix, undone(src_lift), undone(dst_lift))
    most, turn, step = _best_motion(fit, src_lift, dst_lift, essential, count, False)
    cost += _BEHIND * (count - most)
    if cost < least:
        _store(fit.pose, turn, step, src_lift, dst_lift, log_focal)
    return min(cost, least)


@kernel
def _start(setup: Setup, fit: Fit) -> None:
    """The best of a few minimal samples, or of a pure turn, on which those are singular.

    The eight-point algorithm would not do: it fails on a plane, and on fewer than eight matches.
    """
    count, src_lift, dst_lift = distinct_columns(fit), to_rays(setup, fit, 0, 0.0), to_rays(setup, fit, 1, 0.0)
    turn = rotation.best_turn(fit, src_lift, dst_lift, count)
    still = normalised(_carried(product(skew(IDENTITY[0]), turn), src_lift, dst_lift))
    least = _adopt(setup, fit, still, 0.0, count, math.inf)
    for draw in range(_START_DRAWS if count >= 5 else 0):
        pick_apart(fit, setup.minimal, 5, count, draw)
        log_focal = drawn_focal(setup, fit)
        for index in range(_through_picks(setup, fit, log_focal, 0)):
            least = _adopt(setup, fit, load_planar(fit.solutions[index]), log_focal, count, least)


@entry
def chart(setup: Setup, fit: Fit) -> float:
    """Three turns of R and two of t, in radians, then the focal length."""
    log_focal = held_focal(setup, fit.pose)
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    turn, step = _motion(_carried(load_planar(fit.pose), undone(src_lift), undone(dst_lift)))
    heading = dot(_forms(fit.pose)[1], apply(undone(dst_lift), step))
    if heading < 0:
        turn, step = _twisted(turn, step), times(step, -1.0)
    essential, sideways = product(skew(step), turn), across(step)
    matrix = _carried(essential, src_lift, dst_lift)
    factor, matrix = 1 / math.sqrt(inner(matrix, matrix)), normalised(matrix)
    clear_basis(fit)
    store_planar(fit.pose, matrix)
    set_focal(fit.pose, log_focal)
    for index in range(setup.freedom):
        if index < 3:
            move = product(skew(step), product(skew(IDENTITY[index]), turn))
        elif index < 5:
            move = product(skew(sideways if index == 3 else cross(step, sideways)), turn)
        else:  # both rays shrink in x and y, which is to grow in w
            move = add_outer(add_outer(ZEROS, IDENTITY[2], essential[2]), transpose(essential)[2], IDENTITY[2])
        move = blend(ZEROS, _carried(move, src_lift, dst_lift), factor)
        store_planar(fit.basis[index], blend(move, matrix, -inner(move, matrix)))
    if setup.learns_focal:
        focal_direction(fit, 5)
    if heading:
        _store(fit.pose, turn, step, src_lift, dst_lift, log_focal)
    return 1.0


@kernel
def _twin(setup: Setup, fit: Fit) -> None:
    """The other motion that explains the plane nearest to the points: it swaps the plane's normal with the step."""
    log_focal, count = held_focal(setup, fit.pose), distinct_columns(fit)
    src_lift, dst_lift = to_rays(setup, fit, 0, log_focal), to_rays(setup, fit, 1, log_focal)
    turn, step = _motion(_carried(load_planar(fit.pose), undone(src_lift), undone(dst_lift)))
    turn, step = _best_motion(fit, src_lift, dst_lift, product(skew(step), turn), count, False)[1:]
    scatter, pull = ZEROS, ZERO
    for i in range(count):  # least squares for the plane n in b ~ (R + t n') a
        a, b = bearing(src_lift, fit.block.src, i), bearing(dst_lift, fit.block.dst, i)
        lever = cross(b, step)
        scatter = add_outer(scatter, times(a, dot(lever, lever)), a)
        pull = add(pull, a, dot(lever, cross(apply(turn, a), b)))
    scatter = blend(scatter, IDENTITY, 1e-12 * trace(scatter))
    plane = times(apply(cofactors(scatter), pull), 1 / dot(scatter[0], cofactors(scatter)[0]))
    # With H = R (I + s n') and n of unit length, H'H - I = n m' + m n', in which m and n can change places.
    normal, nearness = unit(plane), dot(plane, plane)
    other = add(times(apply(transpose(turn), step), math.sqrt(nearness)), normal, nearness / 2)
    mapping = add_outer(turn, step, plane)
    epipole = apply(mapping, add(times(normal, dot(other, other)), other, -nearness / 2))
    if dot(epipole, epipole) > 0:
        turn, step = _best_motion(fit, src_lift, dst_lift, product(skew(unit(epipole)), mapping), count, False)[1:]
        _store(fit.pose, turn, step, src_lift, dst_lift, log_focal)


@entry
def start(setup: Setup, fit: Fit) -> None:
    _start(setup, fit)


@entry
def twin(setup: Setup, fit: Fit) -> None:
    _twin(setup, fit)


@entry
def solve_on_sphere(setup: Setup, fit: Fit) -> int:
    show_picks(setup, fit)
    count = _through_picks(setup, fit, 0.0, 5)
    put_picks_back(setup, fit)
    return count


@entry
def start_on_sphere(setup: Setup, fit: Fit) -> None:
    show_all(setup, fit)
    _start(setup, fit)
    put_all_back(fit)


@entry
def twin_on_sphere(setup: Setup, fit: Fit) -> None:
    show_all(setup, fit)
    _twin(setup, fit)
    put_all_back(fit)


@entry
def chart_of_plane(setup: Setup, fit: Fit) -> float:
    """For a plane's homography between bearings, whose norm is a rotation's: three turns and five shears."""
    matrix = blend(ZEROS, normalised(load_planar(fit.pose)), math.sqrt(3.0))
    clear_basis(fit)
    store_planar(fit.pose, matrix)
    for index in range(8):
        store_planar(fit.basis[index], product(linear_part(TURNS[index] if index < 3 else SHEARS[index - 3]), matrix))
    return 1.0


_CALIBRATED = RelativePose(
    name="essential",
    src_dimension=2,
    dst_dimension=2,
    freedom=5,
    sample=2,
    kernels={
        "propose": propose_plane,
        "unary": unary.unfolded,
        "solve": solve,
        "start": start,
        "chart": chart,
        "twin": twin,
        "residuals": residuals,
        "reframe": reframe,
    },
    shears=True,
    span=0,
    mirrors=True,
    can_mirror=False,
    planar=homography.PLANE,
    turning=rotation.TURN,
    readable=(parameters.translation, parameters.rotation),
)
_ALL_ROUND = on_sphere(
    great_circle.GreatCircle,
    _CALIBRATED,
    {
        "solve": solve_on_sphere,
        "start": start_on_sphere,
        "twin": twin_on_sphere,
        "residuals": residuals_on_sphere,
        "linearise": great_circle.linearise,
        "misfit_terms": great_circle.misfit_terms,
    },
    planar=on_sphere(
        ViewMap, homography.PLANE, VIEW_KERNELS | {"start": rotation.start_on_sphere, "chart": chart_of_plane}
    ),
    turning=rotation.TURN.spherical,
)
MOTION = replace(
    _CALIBRATED,
    spherical=_ALL_ROUND,
    uncalibrated=replace(_CALIBRATED, freedom=6, extras=1, learns_focal=True, turning=rotation.TURN.uncalibrated),
)
