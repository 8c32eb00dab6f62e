"""From a converged fit to the posterior that a `Pose` holds."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.algebra import add, copy_rows, determinant, linear_part, row_of, trace
from ..kernels.buffers import entries
from ..kernels.jit import kernel
from ..kernels.records import EXTRA, THIN, Array, Fit, Posterior, Setup
from ..models import PoseClass
from ..models.contract import call_reframe
from ..models.gaussian import Frame, Gaussian
from .update import fill_root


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
    copy_rows(fit.pose, posterior.pose)
    call_reframe(setup.reframe, fit.pose, posterior.frames, False, posterior.matrix)
    scatter, dimension = linear_part(fit.scatter), setup.src_dimension
    posterior.thin = determinant(scatter, dimension) <= THIN * trace(scatter) ** dimension / (
        1 if dimension == 2 else 4
    )
    fill_root(fit, setup.freedom, math.sqrt(variance), posterior.root)


class Summary(NamedTuple):
    """The fields of a `Posterior` record, without their padding."""

    matrix: Array
    gaussian: Gaussian
    noise: float
    src_share: float
    thin: bool


def read_posterior(pose_class: PoseClass, posteriors: Array, index: int) -> Summary:
    matrix, mean, root, frames, misfit, noise, src_share, thin = posteriors.item(index)
    src_dimension, dst_dimension = pose_class.dimensions
    where, (src, dst) = entries(src_dimension, dst_dimension), frames.tolist()
    root, equations, extras = root[: pose_class.freedom], pose_class.constraints, pose_class.extras
    gaussian = Gaussian(
        mean.take(where),
        root.reshape(len(root), -1).take(where, axis=1),
        Frame(tuple(src[:src_dimension]), src[3]),
        Frame(tuple(dst[:dst_dimension]), dst[3]),
        misfit[:equations, :equations].copy() if misfit.item(0) else None,
        np.vstack([mean[EXTRA, :extras], root[:, EXTRA, :extras]]) if extras else None,
    )
    return Summary(matrix.take(where), gaussian, noise, src_share, thin)
