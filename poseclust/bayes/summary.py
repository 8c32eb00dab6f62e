"""From a converged fit to the posterior that a `Pose` holds."""

import math

from ..kernels.algebra import add, row_of
from ..kernels.jit import kernel
from ..kernels.linear import solve_upper
from ..kernels.records import Record
from .wiener import advance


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
    for row in range(4):
        for col in range(4):
            posterior.mean[row, col] = fit.pose[row, col]
            if row < 3 and col < 3:
                posterior.scatter[row, col] = fit.scatter[row, col]
    for a in range(setup.freedom):
        for b in range(setup.freedom):
            fit.step[b] = a == b
        solve_upper(fit.factor, fit.step, setup.freedom)
        advance(fit, setup.freedom, math.sqrt(variance), posterior.flat_root[a])
