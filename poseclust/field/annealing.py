"""Simulated annealing, as a schedule of the same site moves that ICM makes."""

from collections.abc import Callable

import numpy as np

from ..kernels.algebra import Vec
from ..kernels.constants import COOLEST, COOLING
from .settings import MRF
from .sites import Sites


def anneal(mrf: MRF, sites: Sites, sweep: Callable[[float, int], Vec], icm_sweeps: int) -> list[Vec]:
    """Cool from a heat at which sites leave their clusters freely, end as ICM, and keep the best frozen state.

    That of plain ICM is one of them. `sweep(heat, turn)` visits every site.
    Returns each sweep's change in U by term.
    """
    sweeps, poses, changes = mrf.sweeps or COOLING, sites.poses["pose"], list[Vec]()
    hottest = 0.25 * sites.starts[-2] / len(poses) * mrf.pair_weight * min(mrf.truncation, 1e3)
    start, best_change = poses.copy(), np.sum([sweep(0.0, 0) for _ in range(icm_sweeps)], axis=0)
    best, poses[:] = poses.copy(), start
    for turns in np.array_split(np.arange(sweeps), max(sweeps // COOLING, 1)):
        heats, warm = np.zeros(len(turns)), 2 * len(turns) // 3
        heats[:warm] = hottest * np.geomspace(1, COOLEST, warm)
        changes += map(sweep, heats.tolist(), turns.tolist(), strict=True)
        if (change := np.sum(changes, axis=0)).sum() < best_change.sum():
            best, best_change = poses.copy(), change
    poses[:] = best
    changes[-1] = tuple(best_change - change + changes[-1])
    return changes
