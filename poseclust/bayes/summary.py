"""From a converged fit to the posterior that a `Pose` holds."""

import math

from ..kernels.algebra import add, determinant, linear_part, row_of, trace
from ..kernels.jit import kernel
from ..kernels.linear import solve_upper
from ..kernels.records import EPIPOLAR, THIN, Record
from .frames import reframe
from .update import advance


@kernel
def widening(spare: float) -> float:
    """The factor on a covariance whose noise was learnt from `spare` degrees of freedom.

    The true posterior is Student-t. This is its 95% region's size over the Gaussian's, in the plane.
    """
    return spare * (20 ** (2 / spare) - 1) / (2 * math.log(20))


@kernel
def summarise(setup: Record, fit: Record, variance: float, posterior: Record) -> None:
    """Write the pose, its frames in user units, and a root of its covariance. `solve` must have run at `fit.pose`."""
    for side in range(2):
        scale = setup.frames[side, 3]
        centre = add(row_of(setup.frames, side), row_of(fit.frames, side), scale)
        posterior.frames[side, 0], posterior.frames[side, 1], posterior.frames[side, 2] = centre
        posterior.frames[side, 3] = scale * fit.frames[side, 3]
    for k in range(16):
        posterior.flat_mean[k] = fit.flat_pose[k]
    reframe(fit.pose, posterior.frames, False, setup.framing == EPIPOLAR, posterior.matrix)
    scatter, dimension = linear_part(fit.scatter), setup.src_dimension
    posterior.thin = determinant(scatter, dimension) <= THIN * trace(scatter) ** dimension / (
        1 if dimension == 2 else 4
    )
    for a in range(setup.freedom):
        for b in range(setup.freedom):
            fit.step[b] = a == b
        solve_upper(fit.factor, fit.step, setup.freedom)
        advance(fit, setup.freedom, math.sqrt(variance), posterior.flat_root[a])
