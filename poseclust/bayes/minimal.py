"""Every pose through a minimal set of matches, from the solver that the search draws on."""

import numpy as np

from ..kernels.algebra import copy_rows
from ..kernels.blocks import load_members
from ..kernels.buffers import entries
from ..kernels.jit import entry
from ..kernels.records import DST, MOST_SOLUTIONS, PLAIN_ROWS, SRC, Array, Fit, Posterior
from ..models import PoseClass
from ..models.contract import call_reframe, call_solve
from .fit import setup_in_own_units
from .frames import frame_matches


@entry
def _solve(setups: Array, fits: Array, points: Array, members: Array, found: Array) -> int:
    setup, fit = setups[0], fits[0]
    frame_matches(setup, fit, points, members, 1)
    for index in range(load_members(fit.block, points, fit.frames, members, 0, 1)):
        fit.picks[index] = index
    count = call_solve(setup.solve, setup, fit)
    for index in range(count):
        copy_rows(fit.solutions[index], fit.pose)
        call_reframe(setup.reframe, fit.pose, fit.frames, False, found[index].matrix)
    return count


def matrices_through(pose_class: PoseClass, src: Array, dst: Array) -> Array:
    """(solutions, rows, columns), each of unit norm, for as many matches as the class's minimum."""
    points, fits = np.zeros((PLAIN_ROWS, pose_class.minimal)), Fit.scratch()
    points[SRC : SRC + src.shape[1]], points[DST : DST + dst.shape[1]] = src.T, dst.T
    members, found = np.arange(pose_class.minimal, dtype=np.uint32), Posterior.zeros(MOST_SOLUTIONS)
    count = _solve(setup_in_own_units(pose_class, False), fits, points, members, found)
    matrices = found["matrix"].reshape(-1, 20)[:count].take(entries(*pose_class.dimensions), axis=1)
    return matrices / np.linalg.norm(matrices, axis=(1, 2), keepdims=True)
