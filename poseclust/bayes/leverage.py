"""Bounded influence between two views.

A wrong match that lies on its epipolar line, far from the others' depth, fits perfectly and holds the pose like a long
lever. No residual shows it, so no one match may say much more about the pose than the typical one does.
"""

from ..kernels.constants import MOST_LEVERAGE
from ..kernels.jit import kernel
from ..kernels.records import Array, Fit, Noise, Setup
from .update import accumulate, fill_root, solve


@kernel
def accumulate_bounded(setup: Setup, fit: Fit, noise: Noise, points: Array, members: Array) -> int:
    """As `accumulate`, with less weight for each member whose leverage is too great. The chart must be `fit.pose`'s."""
    count = accumulate(setup, fit, noise, points, members, 1)
    if setup.constraints < setup.dst_dimension and 2 * MOST_LEVERAGE * setup.freedom < count:
        solve(fit, setup.freedom, noise.variance, 1.0)
        fill_root(fit, setup.freedom, 1.0, fit.root)
        fit.most_leverage = MOST_LEVERAGE * setup.freedom / count
        accumulate(setup, fit, noise, points, members, 1)
        fit.most_leverage = 0.0
    return count
