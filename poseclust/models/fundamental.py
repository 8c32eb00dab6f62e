"""The motion of a rigid body between two views: dst' F src = 0, with F in rows and columns (x, y, w) of the pose.

One equation a match says little, so a cluster also learns its region: where its src points lie, and how far their
dst points stray along the epipolar lines from one affine map.
"""

import math

from ..kernels.algebra import (
    IDENTITY,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    blend,
    cofactors,
    column,
    cross,
    dot,
    inner,
    log,
    minus,
    row_of,
    set_column,
    symmetric_at,
    times,
    times_transpose,
    trace,
    transpose,
    weakest_axis,
)
from ..kernels.jit import entry, kernel
from ..kernels.linear import factorise, solve_lower, solve_upper
from ..kernels.records import (
    DST,
    INFORMATION,
    PLAIN_ROWS,
    PRECISION,
    PULL,
    SQUARE,
    SRC,
    WEIGHT,
    Array,
    Cluster,
    Fit,
    Setup,
)
from . import homography, unary
from .affine import propose_plane
from .kinds.epipolar import Epipolar
from .parts import across, shift_directions

_AXES = (0, 1, 3)
_REGION_TAIL = 8  # degrees of freedom of the Student-t over src
_LEAST_STRAYS = 0.002  # the share of a body's matches that may lie anywhere
_EQUATION = INFORMATION  # nine rows of the block, which are free until the first linearisation
_REWEIGHTINGS = 6
_USUAL_DISTANCE = 12.0  # squared, between an equation and the rest; its mean is 9
_SQRT_12 = math.sqrt(12)  # the side of the square over which normalised points are spread


@kernel
def _load(pose: Array) -> Mat:
    return (
        (pose[0, 0], pose[0, 1], pose[0, 3]),
        (pose[1, 0], pose[1, 1], pose[1, 3]),
        (pose[3, 0], pose[3, 1], pose[3, 3]),
    )


@kernel
def _store(pose: Array, matrix: Mat) -> None:
    for axis in range(3):
        row = _AXES[axis]
        pose[row, 0], pose[row, 1], pose[row, 3] = matrix[axis]


@kernel
def _homogeneous(points: Array, row: int, index: int) -> Vec:
    return points[row, index], points[row + 1, index], 1.0


@kernel
def _misfit(matrix: Mat, src: Vec, dst: Vec) -> tuple[float, Vec, Vec]:
    """dst' F src, and its gradients by src and by dst."""
    src_line, dst_line = apply(transpose(matrix), dst), apply(matrix, src)
    return dot(dst, dst_line), (src_line[0], src_line[1], 0.0), (dst_line[0], dst_line[1], 0.0)


@kernel
def _misfit_variance(by_src: Vec, by_dst: Vec, precision: Mat) -> float:
    """Sampson's denominator, with the noise split evenly between the views: residuals are distances to a line."""
    turned = (-by_dst[1], by_dst[0], 0.0)
    along_normal = dot(turned, apply(precision, turned)) / cross(precision[0], precision[1])[2]
    return along_normal * (1 + dot(by_src, by_src) / dot(by_dst, by_dst)) / 2


@entry
def residuals(cluster: Cluster, points: Array, first: int, in_units: bool, out: Array) -> None:
    matrix = _load(cluster.pose)
    weighted = points.shape[0] > PLAIN_ROWS
    first = max(first, 0)  # tells the compiler that no index wraps round
    for i in range(len(out)):
        misfit, by_src, by_dst = _misfit(
            matrix, _homogeneous(points, SRC, first + i), _homogeneous(points, DST, first + i)
        )
        precision = symmetric_at(points, PRECISION, first + i) if weighted else IDENTITY
        out[i] = misfit * misfit / (dot(by_dst, by_dst) if in_units else _misfit_variance(by_src, by_dst, precision))


@entry
def linearise(fit: Fit) -> None:
    """The Sampson distance changes with F as dst src' does, once both points are moved onto the constraint."""
    matrix, block = _load(fit.pose), fit.block
    for i in range(fit.count):
        src, dst = _homogeneous(block, SRC, i), _homogeneous(block, DST, i)
        misfit, by_src, by_dst = _misfit(matrix, src, dst)
        weight = 1 / (_misfit_variance(by_src, by_dst, symmetric_at(block, PRECISION, i)) + 1e-30)
        retreat = -misfit / (dot(by_src, by_src) + dot(by_dst, by_dst) + 1e-30)
        block[SRC, i], block[SRC + 1, i], _ = add(src, by_src, retreat)
        dst = add(dst, by_dst, retreat)
        block[SQUARE, i] = weight * misfit * misfit
        for a in range(3):
            block[PULL + _AXES[a], i] = -weight * misfit * dst[a]
            for b in range(a, 3):
                block[INFORMATION + 4 * _AXES[a] + _AXES[b], i] = weight * dst[a] * dst[b]


@kernel
def _factorise_equations(fit: Fit) -> float:
    """Write each match's linear equation for F, and factorise their weighted scatter. Returns the total weight."""
    block, total = fit.block, 0.0
    for i in range(fit.count):
        src, dst = _homogeneous(block, SRC, i), _homogeneous(block, DST, i)
        for axis in range(3):
            set_column(block, _EQUATION + 3 * axis, i, times(src, dst[axis]))
        total += block[WEIGHT, i]
    for a in range(9):
        for b in range(a + 1):
            moment = 1e-12 if a == b else 0.0
            for i in range(fit.count):
                moment += block[WEIGHT, i] * block[_EQUATION + a, i] * block[_EQUATION + b, i]
            fit.factor[a, b] = moment
    factorise(fit.factor, 9, 1e-12)
    return total


@kernel
def _weigh_by_distance(fit: Fit, total: float) -> None:
    """Weights that fall with each equation's Mahalanobis distance from the rest."""
    block, equation = fit.block, fit.step
    for i in range(fit.count):
        for a in range(9):
            equation[a] = block[_EQUATION + a, i]
        solve_lower(fit.factor, equation, 9)
        distance = 0.0
        for a in range(9):
            distance += equation[a] * equation[a]
        block[WEIGHT, i] = 1 / (1 + (total * distance / _USUAL_DISTANCE) ** 2) + 1e-6


@entry
def start(fit: Fit) -> None:
    """The eight-point algorithm, reweighted.

    A wrong match can bend F towards itself and so hide its residual, but not its distance from the other equations.
    """
    block, vector = fit.block, fit.step
    for i in range(fit.count):
        src, dst = _homogeneous(block, SRC, i), _homogeneous(block, DST, i)
        block[WEIGHT, i] = 1 / (dot(src, src) + dot(dst, dst)) ** 2
    for _ in range(_REWEIGHTINGS if fit.count > _USUAL_DISTANCE else 0):  # fewer are all needed
        _weigh_by_distance(fit, _factorise_equations(fit))
    _factorise_equations(fit)
    for a in range(9):
        vector[a] = 1 / (a + 2)
    for _ in range(5):  # inverse iteration
        solve_lower(fit.factor, vector, 9)
        solve_upper(fit.factor, vector, 9)
    matrix = (vector[0], vector[1], vector[2]), (vector[3], vector[4], vector[5]), (vector[6], vector[7], vector[8])
    _store(fit.pose, blend(ZEROS, matrix, 1 / math.sqrt(inner(matrix, matrix))))


@entry
def chart(setup: Setup, fit: Fit) -> float:
    """Rank 2 and unit norm. The tangent space holds what is at right angles to F and to the epipoles' product."""
    matrix = _load(fit.pose)
    src_epipole = weakest_axis(times_transpose(transpose(matrix), transpose(matrix)))
    matrix = add_outer(matrix, times(apply(matrix, src_epipole), -1.0), src_epipole)
    matrix = blend(ZEROS, matrix, 1 / math.sqrt(inner(matrix, matrix)))
    dst_epipole = weakest_axis(times_transpose(matrix, matrix))
    src_x, dst_x = across(src_epipole), across(dst_epipole)
    src_y, dst_y = cross(src_epipole, src_x), cross(dst_epipole, dst_x)
    shift_directions(fit, 0)
    _store(fit.pose, matrix)
    _store(fit.basis[0], add_outer(ZEROS, dst_epipole, src_x))
    _store(fit.basis[1], add_outer(ZEROS, dst_epipole, src_y))
    _store(fit.basis[2], add_outer(ZEROS, dst_x, src_epipole))
    _store(fit.basis[3], add_outer(ZEROS, dst_y, src_epipole))
    # Between the epipoles F is a unit 2x2 matrix: a quaternion, whose products with i, j and k complete it.
    a, b = dot(dst_x, apply(matrix, src_x)), dot(dst_x, apply(matrix, src_y))
    c, d = dot(dst_y, apply(matrix, src_x)), dot(dst_y, apply(matrix, src_y))
    others = ((-b, a, -d, c), (-c, d, a, -b), (-d, -c, b, a))
    for index in range(3):
        xx, xy, yx, yy = others[index]
        upper = add_outer(ZEROS, dst_x, add(times(src_x, xx), src_y, xy))
        _store(fit.basis[4 + index], add_outer(upper, dst_y, add(times(src_x, yx), src_y, yy)))
    return 1.0


@kernel
def _regional_odds(region: Array, src: Vec, dst: Vec) -> float:
    """The density of src and of dst along its line within the region, over their density anywhere."""
    offset = minus(src, (region[2, 0], region[2, 1], 0.0))
    distance = region[3, 0] * offset[0] ** 2 + 2 * region[3, 1] * offset[0] * offset[1] + region[3, 2] * offset[1] ** 2
    outward, along = 1 + distance / _REGION_TAIL, 1 + _parallax(region, src, dst) / (3 * region[2, 2])
    return region[3, 3] / (outward ** (_REGION_TAIL // 2 + 1) * along * along)


@kernel
def _parallax(region: Array, src: Vec, dst: Vec) -> float:
    """Squared distance of dst from where the region's affine map sends src."""
    x = dst[0] - dot(row_of(region, 0), (src[0], src[1], 1.0))
    y = dst[1] - dot(row_of(region, 1), (src[0], src[1], 1.0))
    return x * x + y * y


@kernel
def _membership(region: Array, src: Vec, dst: Vec) -> float:
    """The probability that a match of the body belongs to its region, and is no stray."""
    regional = (1 - region[2, 3]) * _regional_odds(region, src, dst)
    return regional / (regional + region[2, 3])


@entry
def place(cluster: Cluster, points: Array, members: Array) -> None:
    """One EM step. The region's rows: the affine map (two); src centre, parallax, strays; src precision and peak."""
    region = cluster.region
    known = region[2, 2] > 0
    stride = 1 + len(members) // 256
    moments, products, dst_squares, seen = ZEROS, ZEROS, 0.0, 0
    for index in range(0, len(members), stride):
        src, dst = _homogeneous(points, SRC, members[index]), column(points, DST, members[index])
        weight = _membership(region, src, dst) + 1e-9 if known else 1.0
        moments, products = add_outer(moments, times(src, weight), src), add_outer(products, times(dst, weight), src)
        dst_squares += weight * dot(dst, dst)
        seen += 1
    total = moments[2][2]
    centre = times(moments[2], 1 / total)
    scatter = add_outer(blend(ZEROS, moments, 1 / total), times(centre, -1.0), centre)
    ridge = 0.02 * trace(scatter) + cluster.variance  # keeps a thin region from closing
    xx, xy, yy = scatter[0][0] + ridge, scatter[0][1], scatter[1][1] + ridge
    area = xx * yy - xy * xy
    adjugate = cofactors(blend(moments, IDENTITY, 1e-9 * total))
    affine = blend(
        ZEROS, times_transpose(products, adjugate), 1 / dot(add(moments[0], IDENTITY[0], 1e-9 * total), adjugate[0])
    )
    parallax = max(dst_squares - inner(affine, products), 0.0) / max(total - 3, 1.0) * 0.6 + 4 * cluster.variance
    peak = _SQRT_12**3 / (2 * math.pi * math.sqrt(area)) * 2 / (math.pi * math.sqrt(3 * parallax))
    region[0, 0], region[0, 1], region[0, 2] = affine[0]
    region[1, 0], region[1, 1], region[1, 2] = affine[1]
    strays = max(1 - total / seen, _LEAST_STRAYS)
    region[2, 0], region[2, 1], region[2, 2], region[2, 3] = centre[0], centre[1], parallax, strays
    region[3, 0], region[3, 1], region[3, 2], region[3, 3] = yy / area, -xy / area, xx / area, peak


@entry
def locate(cluster: Cluster, points: Array, rows: Array, gains: Array) -> None:
    """Also turns the density of Sampson's distance into one of dst: they differ where the body zooms."""
    region, matrix = cluster.region, _load(cluster.pose)
    for index in range(len(rows)):
        src, dst = _homogeneous(points, SRC, rows[index]), _homogeneous(points, DST, rows[index])
        _, by_src, by_dst = _misfit(matrix, src, dst)
        slope = math.sqrt(2 * dot(by_dst, by_dst) / (dot(by_src, by_src) + dot(by_dst, by_dst) + 1e-30)) + 1e-30
        gains[index] += log(slope * ((1 - region[2, 3]) * _regional_odds(region, src, dst) + region[2, 3]))


MOTION = Epipolar(
    name="fundamental",
    src_dimension=2,
    dst_dimension=2,
    freedom=7,
    sample=2,
    kernels={
        "propose": propose_plane,
        "start": start,
        "twin": start,
        "chart": chart,
        "residuals": residuals,
        "linearise": linearise,
        "place": place,
        "locate": locate,
        "unary": unary.unfolded,
    },
    shears=True,
    span=0,
    mirrors=True,
    can_mirror=False,
    planar=homography.PLANE,
)
