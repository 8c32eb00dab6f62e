"""The Wiener update, which every fit in the package goes through.

    precision = sum_i inv(N_i) (x) s_i s_i' + the prior's
    pull      = sum_i inv(N_i) (d_i - R s_i) (x) s_i + the prior's

Both are summed over the 16 entries of R, row by row, and then solved on the class's tangent space.
"""

import numpy as np

from ..kernels.algebra import ZERO, Vec, add, column, minus, row_of, set_column, times
from ..kernels.jit import kernel
from ..kernels.linear import factorise, solve_lower, solve_upper
from ..kernels.records import (
    BLOCK,
    DST,
    INFORMATION,
    LANES,
    PLAIN_ROWS,
    PRECISION,
    PULL,
    SQUARE,
    SRC,
    WEIGHT,
    Array,
    Fit,
    Setup,
)
from ..models.contract import call_linearise

# A direction that nothing else fixes still has this prior standard deviation, in spreads or radians.
WIDEST = 10.0


@kernel
def clear(fit: Fit) -> None:
    fit.weights = fit.squares = fit.pulls = fit.slopes = fit.plain_squares = 0.0
    for row in range(16):
        fit.gradient[row] = 0
        for col in range(16):
            fit.normal[row, col] = 0


@kernel
def load_block(fit: Fit, points: Array, members: Array, first: int, stride: int) -> int:
    """Copy every `stride`th member from `first` into the block, in the fit's frames. Returns how many it took."""
    block, count = fit.block, min(BLOCK, (len(members) - first + stride - 1) // stride)
    src_centre, src_factor = row_of(fit.frames, 0), 1 / fit.frames[0, 3]
    dst_centre, dst_factor = row_of(fit.frames, 1), 1 / fit.frames[1, 3]
    fit.count = (count + LANES - 1) // LANES * LANES  # spares vector loops their scalar ends
    for i in range(fit.count):
        match = np.uint64(members[first + min(i, count - 1) * stride])
        set_column(block, SRC, i, times(minus(column(points, SRC, match), src_centre), src_factor))
        set_column(block, DST, i, times(minus(column(points, DST, match), dst_centre), dst_factor))
        if points.shape[0] > PLAIN_ROWS:
            for row in range(PRECISION, PRECISION + 6):
                block[row, i] = points[row, match]
    return count


@kernel
def _moments(fit: Fit, row: int) -> tuple[float, Vec, Vec, Vec]:
    """Sums of one weighted row of the block times 1; times x, y, z; times xx, xy, xz; and times yy, yz, zz."""
    block, total, first, by_x, rest = fit.block, 0.0, ZERO, ZERO, ZERO
    for i in range(fit.count):
        value, point = block[WEIGHT, i] * block[row, i], column(block, SRC, i)
        x, y, z = times(point, value)
        total += value
        first, by_x = add(first, point, value), add(by_x, point, x)
        rest = rest[0] + y * point[1], rest[1] + y * point[2], rest[2] + z * point[2]
    return total, first, by_x, rest


@kernel
def add_block(fit: Fit, idle_row: int) -> None:
    """Add the block's Kronecker products to the sums. The pose's `idle_row` is not in use."""
    for a in range(4):
        for b in range(a, 5):  # b = 4 stands for the pull
            if a == idle_row or b == idle_row:
                continue
            total, (x, y, z), (xx, xy, xz), (yy, yz, zz) = _moments(
                fit, PULL + a if b == 4 else INFORMATION + 4 * a + b
            )
            outer = (xx, xy, xz, x), (xy, yy, yz, y), (xz, yz, zz, z), (x, y, z, total)
            for row in range(4):
                if b == 4:
                    fit.gradient[4 * a + row] += outer[3][row]
                    continue
                for col in range(4):
                    value = fit.normal[4 * a + row, 4 * b + col] + outer[row][col]
                    fit.normal[4 * a + row, 4 * b + col] = value
                    if a != b:
                        fit.normal[4 * b + col, 4 * a + row] = value


@kernel
def accumulate(setup: Setup, fit: Fit, points: Array, members: Array, stride: int, tail: float, variance: float) -> int:
    """Sum the update at `fit.pose` over every `stride`th member, and return their number.

    Residuals are Student-t with 1 / `tail` degrees of freedom and squared scale `variance`; tail 0 is Gaussian.
    """
    clear(fit)
    block, used, constraints = fit.block, 0, setup.constraints
    softness = tail / variance
    for first in range(0, len(members), BLOCK * stride):
        count = load_block(fit, points, members, first, stride)
        call_linearise(setup.linearise, fit)
        weights = squares = pulls = slopes = plain_squares = 0.0
        for i in range(fit.count):
            square = block[SQUARE, i]
            shrink = 1 / (1 + softness * square)
            weight = (1 + tail * constraints) * shrink if i < count else 0.0
            block[WEIGHT, i] = weight
            weights += weight
            squares += weight * square
            pulls += weight * weight * square
            slopes += weight * (1 - 2 * (1 - shrink) / constraints)
            plain_squares += square if i < count else 0.0
        fit.weights += weights
        fit.squares += squares
        fit.pulls += pulls
        fit.slopes += slopes
        fit.plain_squares += plain_squares
        add_block(fit, 3 if setup.dst_dimension == 3 else 2)
        used += count
    return used


@kernel
def solve(fit: Fit, freedom: int, variance: float, prior_weight: float) -> float:
    """Find `fit.step` on the tangent space, for noise of this variance and that much of the default prior.

    Returns the fall in weighted squared residuals that the step should bring.
    """
    for a in range(freedom):
        pull = position = 0.0
        for k in range(16):
            fit.projected[k] = 0
        for k in range(16):
            entry = fit.basis[a, k >> 2, k & 3]
            if entry != 0:
                pull += entry * fit.gradient[k]
                position += entry * fit.pose[k >> 2, k & 3]
                for col in range(16):
                    fit.projected[col] += entry * fit.normal[k, col]
        for b in range(a + 1):
            value = 0.0
            for k in range(16):
                value += fit.projected[k] * fit.basis[b, k >> 2, k & 3]
            fit.factor[a, b] = value
        stiffness = variance * prior_weight * fit.stiffness[a]
        fit.factor[a, a] += stiffness + variance / WIDEST**2
        fit.step[a] = pull - stiffness * position
    factorise(fit.factor, freedom, variance / WIDEST**2)
    solve_lower(fit.factor, fit.step, freedom)
    fall = 0.0
    for a in range(freedom):
        fall += fit.step[a] * fit.step[a]
    solve_upper(fit.factor, fit.step, freedom)
    return fall


@kernel
def advance(fit: Fit, freedom: int, length: float, pose: Array) -> None:
    """Add `length` times the step to a pose."""
    for a in range(freedom):
        distance = length * fit.step[a]
        for k in range(16):
            pose[k >> 2, k & 3] += distance * fit.basis[a, k >> 2, k & 3]
