"""The Wiener update, which every fit in the package goes through.

    precision = sum_i inv(N_i) (x) s_i s_i' + the prior's
    pull      = sum_i inv(N_i) (d_i - R s_i) (x) s_i + the prior's

Both are summed over the entries of R, row by row, and then solved on the class's tangent space.
"""

import math

from ..kernels.algebra import ZERO, Vec, add, apply, column, dot, log, symmetric_at, times
from ..kernels.blocks import load_members
from ..kernels.constants import PRIOR_TAIL, WIDEST
from ..kernels.jit import kernel
from ..kernels.linear import factorise, solve_lower, solve_upper
from ..kernels.records import BLOCK, EXTRA, Array, Block, Fit, Noise, Setup
from ..models.contract import call_linearise
from ..models.parts import homogeneous, load_planar
from .noise import squared_scale, src_noise, standardise

ENTRIES = 20  # of a pose: its matrix row by row, then the parameters beside it


@kernel
def clear(fit: Fit) -> None:
    fit.weights = fit.squares = fit.pulls = fit.slopes = fit.log_volumes = 0.0
    for row in range(ENTRIES):
        fit.gradient[row] = 0
        for col in range(ENTRIES):
            fit.normal[row, col] = 0


@kernel
def _moments(block: Block, values: Array) -> tuple[float, Vec, Vec, Vec]:
    """Weighted sums of the values times 1; times x, y, z; times xx, xy, xz; and times yy, yz, zz."""
    total, first, by_x, rest = 0.0, ZERO, ZERO, ZERO
    for i in range(block.count):
        value, point = block.weight[i] * values[i], column(block.src, 0, i)
        x, y, z = times(point, value)
        total += value
        first, by_x = add(first, point, value), add(by_x, point, x)
        rest = rest[0] + y * point[1], rest[1] + y * point[2], rest[2] + z * point[2]
    return total, first, by_x, rest


@kernel
def _add_extras(fit: Fit, idle_row: int, extras: int) -> None:
    """The sums for the parameters beside the matrix, each of which moves R s along its slope."""
    block = fit.block
    for extra in range(extras):
        entry = 4 * EXTRA + extra
        for a in range(4):
            for i in range(block.count if a != idle_row else 0):
                along = 0.0  # row a of inv(N) times the slope
                for b in range(4):
                    if b != idle_row:
                        along += block.information[4 * min(a, b) + max(a, b), i] * block.slopes[4 * extra + b, i]
                along *= block.weight[i]
                fit.gradient[entry] += block.weight[i] * block.pull[a, i] * block.slopes[4 * extra + a, i]
                for col in range(4):
                    fit.normal[entry, 4 * a + col] += along * (block.src[col, i] if col < 3 else 1.0)
                    fit.normal[4 * a + col, entry] = fit.normal[entry, 4 * a + col]
                for other in range(extras):
                    fit.normal[entry, 4 * EXTRA + other] += along * block.slopes[4 * other + a, i]


@kernel
def add_block(fit: Fit, idle_row: int, extras: int) -> None:
    """Add the block's Kronecker products to the sums. The pose's `idle_row` is not in use."""
    block = fit.block
    for a in range(4):
        for b in range(a, 5):  # b = 4 stands for the pull
            if a == idle_row or b == idle_row:
                continue
            values = block.pull[a] if b == 4 else block.information[4 * a + b]
            total, (x, y, z), (xx, xy, xz), (yy, yz, zz) = _moments(block, values)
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
    if extras:
        _add_extras(fit, idle_row, extras)


@kernel
def weigh(setup: Setup, noise: Noise, block: Block, count: int) -> None:
    """Give the first `count` matches their Student-t weights, scaled so that the mean weighted square is a variance."""
    scale = squared_scale(noise.tail)
    softness, most = noise.tail / (scale * noise.variance), (1 + noise.tail * setup.constraints) / scale
    for i in range(block.count):
        block.weight[i] = (most / (1 + softness * block.square[i]) if softness else 1.0) if i < count else 0.0


@kernel
def _bound_leverage(fit: Fit, freedom: int) -> None:
    """Lower each weight until the match's leverage, its share in fixing its own residual, is the most allowed."""
    block, most = fit.block, fit.most_leverage
    leverage, rows = block.response[0], block.information
    for i in range(block.count):
        leverage[i] = 0
    for direction in range(freedom):
        move = load_planar(fit.root[direction])
        for i in range(block.count):
            x, y, w = apply(move, homogeneous(block.src, i))
            across = x * y * rows[1, i] + x * w * rows[3, i] + y * w * rows[7, i]
            leverage[i] += x * x * rows[0, i] + y * y * rows[5, i] + w * w * rows[15, i] + 2 * across
    for i in range(block.count):
        share = min(block.weight[i] * leverage[i], 0.99)
        block.weight[i] *= most * (1 - share) / (share * (1 - most)) if share > most else 1.0


@kernel
def accumulate(setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array, stride: int) -> int:
    """Sum the update at `fit.pose` over every `stride`th member, and return their number.

    With a tail of 0 every match counts in full, even one that the pose puts beyond its horizon.
    """
    clear(fit)
    block, used, constraints = fit.block, 0, setup.constraints
    softness = noise.tail / (squared_scale(noise.tail) * noise.variance)
    for first in range(0, len(members), BLOCK * stride):
        count = load_members(block, points, fit.frames, members, first, stride)
        standardise(setup, fit.pose, noise, block)
        if not noise.tail:
            _ignore_horizon(block)
        weigh(setup, noise, block, count)
        call_linearise(setup.linearise, fit.pose, src_noise(noise), block)
        weights = squares = pulls = slopes = log_volumes = 0.0
        for i in range(block.count):
            weight, square = block.weight[i], min(block.square[i], 1e200)
            weights += weight
            squares += weight * square
            pulls += weight * weight * square
            slopes += weight * (1 - 2 * softness * square / (constraints * (1 + softness * square)))
        for i in range(0 if block.plain else block.count):
            log_volumes += log(block.volume[i]) if i < count else 0.0
        fit.weights += weights
        fit.squares += squares
        fit.pulls += pulls
        fit.slopes += slopes
        fit.log_volumes += log_volumes
        if fit.most_leverage:
            _bound_leverage(fit, setup.freedom)
        add_block(fit, 3 if setup.dst_dimension == 3 else 2, setup.extras)
        used += count
    return used


@kernel
def _ignore_horizon(block: Block) -> None:
    for i in range(block.count):
        if block.square[i] == math.inf:
            error = column(block.error, 0, i)
            block.square[i] = dot(error, error if block.plain else apply(symmetric_at(block.precision, 0, i), error))


@kernel
def default_prior(fit: Fit, direction: int) -> tuple[float, float, float]:
    """The pose's position along a direction, and the default prior's precision and twice its energy there."""
    stiffness, position = fit.stiffness[direction], 0.0
    if not stiffness:
        return 0.0, 0.0, 0.0
    for row in range(len(fit.pose)):
        for col in range(4):
            position += fit.basis[direction, row, col] * fit.pose[row, col]
    spread = 1 + PRIOR_TAIL * stiffness * position * position
    return position, (1 + PRIOR_TAIL) * stiffness / spread, (1 + 1 / PRIOR_TAIL) * log(spread)


@kernel
def solve(fit: Fit, freedom: int, variance: float, prior_weight: float) -> float:
    """Find `fit.step` on the tangent space, for noise of this variance and that much of the default prior.

    Returns the fall in weighted squared residuals that the step should bring.
    """
    for a in range(freedom):
        pull = 0.0
        for k in range(ENTRIES):
            fit.projected[k] = 0
        for k in range(ENTRIES):
            entry = fit.basis[a, k >> 2, k & 3]
            if entry != 0:
                pull += entry * fit.gradient[k]
                for col in range(ENTRIES):
                    fit.projected[col] += entry * fit.normal[k, col]
        for b in range(a + 1):
            value = 0.0
            for k in range(ENTRIES):
                value += fit.projected[k] * fit.basis[b, k >> 2, k & 3]
            fit.factor[a, b] = value
        position, precision, _ = default_prior(fit, a)
        stiffness = variance * prior_weight * precision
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
        for k in range(ENTRIES):
            pose[k >> 2, k & 3] += distance * fit.basis[a, k >> 2, k & 3]


@kernel
def fill_root(fit: Fit, freedom: int, sigma: float, root: Array) -> None:
    """After `solve`: independent one-sigma departures of the pose, for this noise."""
    for a in range(freedom):
        for b in range(freedom):
            fit.step[b] = a == b
        solve_upper(fit.factor, fit.step, freedom)
        for k in range(ENTRIES):
            root[a, k >> 2, k & 3] = 0
        advance(fit, freedom, sigma, root[a])
