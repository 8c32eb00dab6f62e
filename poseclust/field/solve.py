"""The field over the first so many matches: neighbourhood, hypotheses, then site moves by ICM or annealing."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.algebra import Vec
from ..kernels.constants import ICM_SWEEPS, NEARBY
from ..kernels.records import Array, SiteScratch
from .annealing import anneal
from .chunks import in_chunks
from .graph import Nearby, measure_gaps, nearest_by_leaf
from .hypotheses import picks_for
from .layout import Reach, find_agreeing, hints_for, renumber
from .leaves import leaves_of
from .problem import Problem
from .sites import Site, Sites
from .steps import CUT, EVERY_STEP, HYPOTHESES, LINK, NEIGHBOURS, SWEEP, Plan, take_steps

_CACHED = 30_000  # sites that a processor's cache holds in any order
_NEARBY_CANDIDATES = 256  # enough for a few neighbours in two or three dimensions
_CHUNK = 256  # leaves in one kernel call


class Field(NamedTuple):
    sites: Sites
    variance: float  # s^2
    zooms: Array  # that joint space used: one, or one for each site
    terms: Vec  # U now: likelihood, unary, pair
    changes: list[Vec]  # by each sweep

    @property
    def zoom(self) -> float:
        return float(self.zooms[self.sites.strengths.argmax() if len(self.zooms) > 1 else 0])


def _step_by_step(problem: Problem, sites: Sites, plan: Plan, steps: int) -> Field:
    options, count, variance = problem.options, len(plan.leaves), 0.0

    def take(steps: int, first: int, last: int, heat: float = 0.0, turn: int = 0) -> tuple[float, Vec, Vec]:
        scratches, clock = SiteScratch.scratch(), (options.seed << 31) + (turn << 40)
        return take_steps(
            problem.setups, problem.points, sites, plan, scratches, steps, first, last, variance, heat, clock
        )

    def sweep(heat: float, turn: int) -> Vec:
        parts = [take(SWEEP, first, min(first + _CHUNK, count), heat, turn)[1] for first in range(0, count, _CHUNK)]
        return tuple(np.sum(parts, axis=0))

    in_chunks(lambda first, last: take(steps & (NEIGHBOURS | HYPOTHESES), first, last), count, _CHUNK)
    variance, sweeps = take(LINK, 0, 0)[0], ICM_SWEEPS if options.mrf.sweeps is None else options.mrf.sweeps
    if options.anneal and sweeps != 0:
        changes = anneal(options.mrf, sites, sweep, sweeps)
    else:
        changes = [sweep(0.0, 0) for _ in range(sweeps)]
    terms = np.sum(in_chunks(lambda first, last: take(CUT, first, last)[2], count, _CHUNK), axis=0)
    return Field(sites, variance, plan.zooms, tuple(terms), changes)


def solve_field(problem: Problem, reach: Reach, carried: tuple[Array, ...] = ()) -> Field:
    """A large field renumbers the matches if it is given the arrays by match to carry along."""
    options, size, steps = problem.options, reach.size, EVERY_STEP
    neighbours = min(options.mrf.neighbours, size - 1)
    zooms, hints = hints_for(problem, reach)
    visit, leaves = leaves_of(problem.points, size, zooms)
    if carried and size == problem.size > _CACHED and problem.setups["unsorted"] == size:
        renumber(problem, visit, carried)
        zooms, hints = hints_for(problem, reach)
    nearest, entries = np.empty((size, neighbours), np.uint32), 2 * size * neighbours
    if reach.tolerance:
        find_agreeing(problem, reach.tolerance, nearest)
        steps ^= NEIGHBOURS
    picks = picks_for(problem.pose_class, neighbours, options.reflection, reach.thorough)
    plan = Plan(
        leaves, zooms, hints, picks, nearest, np.empty(size), problem.matches.binding, reach.noise, reach.tolerance
    )
    starts, adjacent = np.zeros(size + 2, np.int64), np.empty(entries, np.uint32)
    sites = Sites(visit, starts, adjacent, np.empty(entries, np.uint8), Site.empty(size), np.empty(size))
    if options.anneal or options.mrf.sweeps is not None or len(leaves) > _CHUNK:
        return _step_by_step(problem, sites, plan, steps)
    scratches = SiteScratch.scratch()
    variance, change, terms = take_steps(
        problem.setups, problem.points, sites, plan, scratches, steps, 0, len(leaves), 0.0, 0.0, 0
    )
    return Field(sites, variance, zooms, terms, [change])


def nearest_in_src(problem: Problem, size: int) -> Nearby:
    """Among the first `size` matches."""
    zooms, nearest = np.array([math.inf]), np.empty((size, NEARBY), np.uint32)
    visit, leaves = leaves_of(problem.points, size, zooms, _NEARBY_CANDIDATES)
    in_chunks(
        lambda first, last: nearest_by_leaf(
            problem.points, visit, leaves, first, last, zooms, SiteScratch.scratch(), nearest
        ),
        len(leaves),
        _CHUNK,
    )
    nearby = Nearby(nearest, np.empty((0 if problem.pose_class.maps_points else size, 2, NEARBY), np.float32))
    measure_gaps(problem.points, nearby)
    return nearby
