"""From a converged fit to the posterior that a `Pose` holds."""

import math

from ..kernels.algebra import add, determinant, linear_part, row_of, trace
from ..kernels.buffers import entries
from ..kernels.jit import kernel
from ..kernels.linear import solve_upper
from ..kernels.records import THIN, Array, Fit, Posterior, Setup
from ..models import PoseClass
from ..models.contract import call_reframe
from ..models.gaussian import Frame, Gaussian
from .update import advance


@kernel
def widening(spare: float) -> float:
    """The factor on a covariance whose noise was learnt from `spare` degrees of freedom.

    The true posterior is Student-t. This is its 95% region's size over the Gaussian's, in the plane.
    """
    return spare * (20 ** (2 / spare) - 1) / (2 * math.log(20))


@kernel
def summarise(setup: Setup, fit: Fit, variance: float, posterior: Posterior) -> None:
    """Write the pose, its frames in user units, and a root of its covariance. `solve` must have run at `fit.pose`."""
    for side in range(2):
        scale = setup.frames[side, 3]
        centre = add(row_of(setup.frames, side), row_of(fit.frames, side), scale)
        posterior.frames[side, 0], posterior.frames[side, 1], posterior.frames[side, 2] = centre
        posterior.frames[side, 3] = scale * fit.frames[side, 3]
    for k in range(16):
        posterior.mean[k >> 2, k & 3] = fit.pose[k >> 2, k & 3]
    call_reframe(setup.reframe, fit.pose, posterior.frames, False, posterior.matrix)
    scatter, dimension = linear_part(fit.scatter), setup.src_dimension
    posterior.thin = determinant(scatter, dimension) <= THIN * trace(scatter) ** dimension / (
        1 if dimension == 2 else 4
    )
    for a in range(setup.freedom):
        for b in range(setup.freedom):
            fit.step[b] = a == b
        solve_upper(fit.factor, fit.step, setup.freedom)
        advance(fit, setup.freedom, math.sqrt(variance), posterior.root[a])


def read_posterior(pose_class: PoseClass, posteriors: Array, index: int) -> tuple[Array, Gaussian, float, bool]:
    """The fields of a `Posterior` record, without their padding."""
    matrix, mean, root, frames, noise, thin = posteriors.item(index)[:6]
    src_dimension, dst_dimension = pose_class.src_dimension, pose_class.dst_dimension
    where, (src, dst) = entries(src_dimension, dst_dimension), frames.tolist()
    root = root.reshape(-1, 16)[: pose_class.freedom].take(where, axis=1)
    gaussian = Gaussian(
        mean.take(where), root, Frame(tuple(src[:src_dimension]), src[3]), Frame(tuple(dst[:dst_dimension]), dst[3])
    )
    return matrix.take(where), gaussian, noise, thin
