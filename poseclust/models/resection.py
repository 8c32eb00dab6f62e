"""A solid before a camera of which nothing is known: any 3x4 matrix. Only `opencv.solvePnPRansac` offers it.

The scale is fixed by w = 1 at the centre of the matches, which lies in front of the camera.
"""

import math

import numpy as np

from ..kernels.algebra import ZERO, ZEROS, add_outer, column, cross, dot, linear_part, row_of, times
from ..kernels.constants import PERSPECTIVE_SIGMA, ROUNDS
from ..kernels.jit import entry, kernel
from ..kernels.linear import factorise, solve_lower, solve_upper
from ..kernels.records import Array, Fit, Setup
from . import unary
from .gaussian import Gaussian
from .kinds.point_map import PointMap
from .parts import any_rotation, set_affine, shift_directions
from .pnp import propose

_FREEDOM = 11
_ROWS = (0, 1, 3)


@kernel
def _add_equations(fit: Fit, match: int) -> None:
    """Row x of the matrix, applied to src, is x times row w, and so for y. Both are linear in the entries."""
    src, dst, row = fit.block.src, fit.block.dst, fit.projected
    for axis in range(2):
        for k in range(_FREEDOM):
            value = src[k & 3, match] if k & 3 < 3 else 1.0
            row[k] = value * (-dst[axis, match] if k >> 2 == 2 else 1.0 * (k >> 2 == axis))
        for a in range(_FREEDOM):
            fit.step[a] += row[a] * dst[axis, match]
            for b in range(a + 1):
                fit.factor[a, b] += row[a] * row[b]


@kernel
def _fit_linearly(fit: Fit, count: int, picked: bool, pose: Array) -> None:
    """Least squares on the equations of the first picks, or of the block's first columns."""
    for a in range(_FREEDOM):
        fit.step[a] = 0
        for b in range(a + 1):
            fit.factor[a, b] = 0
    for index in range(count):
        _add_equations(fit, fit.picks[index] if picked else index)
    factorise(fit.factor, _FREEDOM, 1.0)
    solve_lower(fit.factor, fit.step, _FREEDOM)
    solve_upper(fit.factor, fit.step, _FREEDOM)
    set_affine(pose, ZEROS, ZERO)
    for a in range(_FREEDOM):
        pose[_ROWS[a >> 2], a & 3] = fit.step[a]


@entry
def solve(setup: Setup, fit: Fit) -> int:
    _fit_linearly(fit, setup.minimal, True, fit.solutions[0])
    return 1


@entry
def start(setup: Setup, fit: Fit) -> None:
    _fit_linearly(fit, fit.block.count, False, fit.pose)


@entry
def chart(setup: Setup, fit: Fit) -> float:
    shift_directions(fit, 0)
    for a in range(_FREEDOM):
        fit.basis[a, _ROWS[a >> 2], a & 3] = 1
        fit.stiffness[a] = 1 / PERSPECTIVE_SIGMA**2 if a >> 2 == 2 else 0.0
    x, y, _ = add_outer(linear_part(fit.pose), times(column(fit.pose, 0, 3), -1.0), row_of(fit.pose, 3))
    return 2 * math.sqrt(dot(cross(x, y), cross(x, y))) / (dot(x, x) + dot(y, y))  # of the slope at the centre


class Resection(PointMap):
    composes = fixed_last_row = False

    def hands(self, reflection: bool) -> list[int]:
        """A triangle's image fits two tilts."""
        return [1, -1]

    def gauge(self, matrix: Array) -> Array:
        """Unit norm. The sign keeps the points in front."""
        return matrix / np.linalg.norm(matrix)


def without_skew(gaussian: Gaussian) -> Gaussian:
    """The most probable matrix whose camera has square corners to its pixels, by conditioning the posterior."""
    root, mean = gaussian.root[:, :, :3], gaussian.mean
    for _ in range(ROUNDS):
        x, y, w = mean[:, :3]
        skew = np.cross(x, w) @ np.cross(y, w)
        gradient = [np.cross(w, np.cross(y, w)), np.cross(w, np.cross(x, w))]
        gradient.append(np.cross(np.cross(y, w), x) + np.cross(np.cross(x, w), y))
        slopes = np.tensordot(root, gradient, 2)
        mean = mean - np.tensordot(slopes, gaussian.root, 1) * skew / (slopes @ slopes)
    return gaussian._replace(mean=mean)


CAMERA = Resection(
    name="resection",
    src_dimension=3,
    dst_dimension=2,
    freedom=_FREEDOM,
    sample=2,
    kernels={"propose": propose, "solve": solve, "start": start, "chart": chart, "unary": unary.conformal},
    span=3,
    can_mirror=False,
    draw=any_rotation,
)
