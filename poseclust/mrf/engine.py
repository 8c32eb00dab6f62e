"""The engine's plan: which fields to solve, from a few sites far apart to all of them, and when to stop.

Matches are in order of trust, or at random, so a field over the first few has long edges. It finds the poses whose
matches are many or far apart, and sees past noise that is as large as the spacing of dense matches.
"""

import math
from collections.abc import Iterator

import numpy as np

from ..kernels.records import EPIPOLAR, SAME_SCALE, Array
from .coherence import coherent_sites
from .field import Reach, solve_field
from .problem import Problem
from .search import Search

_FIRST_LAZY, _LAZY_GROWTH = 16, 4
_COARSEST, _GROWTH = 128, 8
# A lazy search stops once the best pose holds this many of the sites: a stronger one would have shown itself.
_ENOUGH_SITES = 8
# Scores can mislead, so this many would also have to be among the sites by chance.
_ENOUGH_BY_CHANCE = 2

_AGREEMENT_SIZES = (100, 400, 1600)  # that neighbourhood's cost grows faster than its size
_AGREEMENT_TOLERANCE = 0.04  # in spreads, when no threshold is given
_DECISIVE = 50.0  # log odds at which a pose from agreeing distances needs fewer sites to stop the search

_OTHER_ZOOMS = (0.25, 4.0)  # small objects in a wide scene, and the reverse
_SAME_ZOOM = 2.0  # neighbourhoods change little within this factor


def _default_zoom(problem: Problem) -> float:
    src_spread, dst_spread = problem.setups["spreads"][0].tolist()
    return dst_spread / src_spread


def _sizes(problem: Problem) -> Iterator[int]:
    if problem.options.lazy:
        size = _FIRST_LAZY
        while 3 * size < 2 * problem.size:
            yield size
            size *= _LAZY_GROWTH
    else:
        levels = int(math.log(max(problem.size / _COARSEST, 1), _GROWTH))
        yield from (problem.size // _GROWTH**level for level in range(levels, 0, -1))
    yield problem.size


def _settled(search: Search, size: int) -> bool:
    if not (search.problem.options.lazy and search.ranking):
        return False
    best = search.ranking[0]
    by_chance = search.counts[best] * size / search.problem.size
    return by_chance >= _ENOUGH_SITES or (by_chance >= _ENOUGH_BY_CHANCE and search.held(best, size) >= _ENOUGH_SITES)


def _visit_agreeing(search: Search) -> bool:
    """In space, true matches are often too rare to be near each other, but they keep their distances."""
    problem, setup = search.problem, search.problem.setups[0]
    tolerance = math.sqrt(setup["limit"]) if setup["limit"] < math.inf else _AGREEMENT_TOLERANCE * setup["spreads"][0]
    for size in _AGREEMENT_SIZES:
        size = min(size, problem.size)
        search.visit(Reach(size, tolerance=tolerance))
        decisive = size > _AGREEMENT_SIZES[0] and any(search.log_odds[slot] > _DECISIVE for slot in search.ranking)
        if _settled(search, size) or (decisive and problem.options.lazy):
            return True
        if size == problem.size or 8 * search.counts[0] < problem.size:
            break
    return problem.options.lazy and bool(search.ranking)


def _visit_other_zooms(search: Search) -> None:
    """Joint space weighs dst against src by a zoom. If the poses show another, or none showed, try again."""
    problem, default = search.problem, _default_zoom(search.problem)
    zoom = default
    for factor in _OTHER_ZOOMS:
        if not search.ranking and problem.size > 4 * problem.options.mrf.neighbours:
            zoom = default * factor
            search.visit(Reach(problem.size, zoom))
    if search.ranking and not problem.options.lazy and search.counts[0] > problem.options.mrf.neighbours:
        shown = search.zoom()
        used = zoom if zoom != default else search.field.zoom
        if not 1 / _SAME_ZOOM < shown / used < _SAME_ZOOM:
            search.visit(Reach(problem.size, shown))


def run(problem: Problem) -> Search:
    """Cluster the matches. Unless the search is lazy, its last field has a site for each of them."""
    search, pose_class, mrf = Search(problem), problem.pose_class, problem.options.mrf
    joint = mrf.metric == "joint" and mrf.scope is None and not problem.matches.binding
    if joint and pose_class.framing == SAME_SCALE and pose_class.src_dimension == 3 and _visit_agreeing(search):
        return search
    for size in _sizes(problem):
        search.visit(Reach(size))
        if _settled(search, size):
            break
    else:
        if mrf.metric == "joint" and pose_class.framing != SAME_SCALE:
            _visit_other_zooms(search)
    if pose_class.framing == EPIPOLAR and len(search.ranking) > 1:
        search.join_bodies()
    return search


def coherent(problem: Problem) -> Array:
    """For each input row, whether the field alone holds it to be an inlier."""
    field = solve_field(problem, Reach(problem.size))
    kept, shown = coherent_sites(problem, field)
    if not kept.any() and problem.size > 4 * problem.options.mrf.neighbours:
        shown = _default_zoom(problem) * _OTHER_ZOOMS[0]
    if shown and not 1 / _SAME_ZOOM < shown / field.zoom < _SAME_ZOOM:
        kept |= coherent_sites(problem, solve_field(problem, Reach(problem.size, shown)))[0]
    by_row = np.empty(len(problem.first), bool)
    by_row[problem.order] = kept
    return by_row.take(problem.first)
