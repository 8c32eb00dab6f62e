"""Schedules of site moves: iterated conditional modes, and simulated annealing."""

import numpy as np

from ..kernels.algebra import Vec
from .chunks import CHUNK
from .problem import Problem
from .sites import Sites, sweep

_ICM_SWEEPS = 1  # more lower U further, but measurably change no result
_COOLING = 30  # sweeps from hot to frozen; more sweeps than this anneal again
_COOL = 0.05  # the last warm sweep's share of the first one's heat


def _sweep(problem: Problem, sites: Sites, variance: float, heat: float, turn: int) -> Vec:
    clock, change = (problem.options.seed << 31) + (turn << 40), (0.0, 0.0, 0.0)
    for first in range(0, len(sites.visit), CHUNK):
        part = sweep(problem.setups, sites, sites.visit[first : first + CHUNK], variance, heat, clock)
        change = change[0] + part[0], change[1] + part[1], change[2] + part[2]
    return change


def _anneal(problem: Problem, sites: Sites, variance: float, sweeps: int) -> list[Vec]:
    """Cool from a heat at which sites leave their clusters freely, end as ICM, and keep the best frozen state."""
    mrf, changes = problem.options.mrf, list[Vec]()
    hottest = 0.25 * sites.starts[-2] / len(sites.visit) * mrf.pair_weight * min(mrf.truncation, 1e3)
    best, best_change = sites.poses["pose"].copy(), np.zeros(3)
    for run in np.array_split(np.arange(sweeps), max(sweeps // _COOLING, 1)):
        heats = np.zeros(len(run))
        heats[: 2 * len(run) // 3] = hottest * np.geomspace(1, _COOL, 2 * len(run) // 3)
        changes += [
            _sweep(problem, sites, variance, heat, turn)
            for heat, turn in zip(heats.tolist(), run.tolist(), strict=True)
        ]
        if (change := np.sum(changes, axis=0)).sum() < best_change.sum():
            best, best_change = sites.poses["pose"].copy(), change
    sites.poses["pose"] = best
    changes[-1] = tuple(best_change - change + changes[-1])
    return changes


def relax(problem: Problem, sites: Sites, variance: float) -> list[Vec]:
    """Run the site moves, and return each sweep's change in U by term."""
    sweeps = problem.options.mrf.sweeps
    if problem.options.anneal and sweeps != 0:
        return _anneal(problem, sites, variance, sweeps or _COOLING)
    return [_sweep(problem, sites, variance, 0.0, 0) for _ in range(_ICM_SWEEPS if sweeps is None else sweeps)]
