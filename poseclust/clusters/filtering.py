"""Which matches move with their neighbours, with no pose class: the field decides, and clusters test for chance."""

import numpy as np

from ..field.filter import coherent_sites
from ..field.layout import Reach
from ..field.problem import Problem
from ..field.solve import solve_field
from ..kernels.constants import CERTAINTY, COARSER, OTHER_ZOOMS, SAME_ZOOM
from ..kernels.records import BLOCK, Array
from . import schedule


def _by_the_field(problem: Problem) -> Array:
    field = solve_field(problem, Reach(problem.size))
    kept, shown = coherent_sites(problem, field)
    for size in (problem.size // COARSER, problem.size // COARSER**2):
        # Where noise is as large as the spacing, a coarser field keeps far more, and shows how much to forgive.
        if size > 2 * problem.options.mrf.neighbours and kept.mean() < 0.5:
            coarse = solve_field(problem, Reach(size))
            if coherent_sites(problem, coarse)[0].mean() > 1.5 * kept.mean() + 0.2:
                kept, shown = coherent_sites(
                    problem, solve_field(problem, Reach(problem.size, noise=4 * coarse.variance))
                )
    if not kept.any() and problem.size > 4 * problem.options.mrf.neighbours:
        shown = problem.zoom * OTHER_ZOOMS[0]
    if shown and not 1 / SAME_ZOOM < shown / field.zoom < SAME_ZOOM:
        kept |= coherent_sites(problem, solve_field(problem, Reach(problem.size, shown)))[0]
    return kept


def coherent(problem: Problem) -> Array:
    """For each input row, whether it is kept.

    Chance gives small coherent groups, and sparse true matches are not each other's neighbours. So unless the field
    keeps many, a part of the scene must pass for an affine pose, and a pose that the field missed is kept too.
    """
    kept = _by_the_field(problem)
    if np.count_nonzero(kept) < BLOCK:
        search = schedule.run(problem)
        certain = [slot for slot in search.ranking if search.log_odds[slot] > CERTAINTY]
        kept &= bool(certain)
        for slot in certain:
            own = search.labels == slot
            if kept[own].mean() < 0.9:
                kept |= own
    return problem.by_row(kept)
