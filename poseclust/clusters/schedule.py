"""The engine's plan: which fields to solve, from a few sites far apart to all of them, and when to stop.

Matches are in order of trust, or at random, so a field over the first few has long edges. It finds the poses whose
matches are many or far apart, and sees past noise that is as large as the spacing of dense matches.
"""

import math

from ..field.filter import coherent_sites
from ..field.layout import COARSER, Reach
from ..field.problem import Problem
from ..field.solve import solve_field
from ..kernels.records import Array
from .search import Search

_FIRST_LAZY, _LAZY_GROWTH = 16, 3
_FIRST_FOR_MOTIONS = 100  # depth breaks local affine maps over long edges
_COARSEST = 512
# A lazy search stops once the best pose holds this many of the sites: a stronger one would have shown itself.
_ENOUGH_SITES = 8
_ENOUGH_FOR_MOTIONS = 20  # for each one found: a motion can pass through two bodies, and few sites do not part them
# Scores can mislead, so this many would also have to be among the sites by chance.
_ENOUGH_BY_CHANCE = 2

_DECISIVE = 50.0  # log odds below which a pose may be a fragment of another, and stops no search
_MOST_TO_SPLIT = 64  # sites that are enough to split a pose which straddles two

_AGREEMENT_SIZES = (100, 400, 1600)  # that neighbourhood's cost grows faster than its size
_AGREEMENT_TOLERANCE = 0.04  # in spreads, when no threshold is given

_OTHER_ZOOMS = (0.25, 4.0)  # small objects in a wide scene, and the reverse
_SAME_ZOOM = 2.0  # neighbourhoods change little within this factor


def _sites_needed(search: Search, size: int) -> float:
    """How many sites a lazy search must visit before it can trust its best pose, as judged from `size` of them."""
    if not (search.problem.options.lazy and search.ranking):
        return math.inf
    if search.warped and size < _MOST_TO_SPLIT:
        return _MOST_TO_SPLIT
    best = search.ranking[0]
    if search.log_odds[best] < _DECISIVE:
        return math.inf
    share = search.counts[best] / search.problem.size
    if search.problem.pose_class.constraints == 1:
        return _ENOUGH_FOR_MOTIONS * len(search.ranking) / share
    if share * size < _ENOUGH_SITES and search.held(best, size) >= _ENOUGH_SITES:
        return _ENOUGH_BY_CHANCE / share
    return _ENOUGH_SITES / share


def _visit_lazily(search: Search) -> bool:
    """Widen the field until the best pose can be trusted. False if that takes every match."""
    size, total = _FIRST_LAZY, search.problem.size
    if motions := search.problem.pose_class.constraints == 1:
        size = _FIRST_FOR_MOTIONS
    while 5 * size < 4 * total:
        search.visit(Reach(size))
        if (needed := _sites_needed(search, size)) <= size:
            return True
        if motions and len(search.ranking) > 1:  # few sites may have cut one body into parts that fit too well to join
            search.forget()
        size = int(min(max(1.1 * needed, 1.5 * size), _LAZY_GROWTH * size))
    splitting = search.warped
    search.visit(Reach(total))
    if search.warped and not splitting:
        search.move_on(search.field)
    return False


def _visit_all(search: Search) -> None:
    """Coarse fields first, which also show the zoom for the finer ones."""
    problem = search.problem
    learns_zoom = not problem.pose_class.same_scale and problem.matches.scales is None
    for level in range(int(math.log(max(problem.size / _COARSEST, 1), COARSER)), -1, -1):
        search.visit(Reach(problem.size // COARSER**level, search.zoom() if search.ranking and learns_zoom else 0.0))
    if not (search.ranking or problem.matches.binding):
        # Near neighbours have shown nothing, so try long edges, and then return to the whole field.
        whole, size = search.field, _FIRST_LAZY
        while 2 * size < min(problem.size, _COARSEST * COARSER):
            search.visit(Reach(size))
            size *= _LAZY_GROWTH
        search.move_on(whole)


def _visit_agreeing(search: Search) -> bool:
    """In space, true matches are often too rare to be near each other, but they keep their distances."""
    problem, setup = search.problem, search.problem.setups[0]
    tolerance = math.sqrt(setup["limit"]) if setup["limit"] < math.inf else _AGREEMENT_TOLERANCE * setup["spreads"][0]
    for size in _AGREEMENT_SIZES:
        size = min(size, problem.size)
        search.visit(Reach(size, tolerance=tolerance))
        decisive = size > _AGREEMENT_SIZES[0] and any(search.log_odds[slot] > _DECISIVE for slot in search.ranking)
        if _sites_needed(search, size) <= size or (decisive and problem.options.lazy):
            return True
        if size == problem.size or 8 * search.counts[0] < problem.size:
            break
    return problem.options.lazy and bool(search.ranking)


def _visit_other_zooms(search: Search) -> None:
    """Joint space weighs dst against src by a zoom. If the poses show another, or none showed, try again."""
    problem, neighbours = search.problem, search.problem.options.mrf.neighbours
    for factor in _OTHER_ZOOMS if problem.size > 4 * neighbours and problem.matches.scales is None else ():
        if not search.ranking:
            search.visit(Reach(problem.size, problem.zoom * factor))
    if search.ranking and not problem.options.lazy and search.counts[0] > neighbours:
        shown = search.zoom()
        if not 1 / _SAME_ZOOM < shown / search.field.zoom < _SAME_ZOOM:
            search.visit(Reach(problem.size, shown))


def run(problem: Problem) -> Search:
    """Cluster the matches. Unless the search is lazy, its last field has a site for each of them."""
    search, pose_class, mrf = Search(problem), problem.pose_class, problem.options.mrf
    keeps_distances = pose_class.same_scale
    if keeps_distances and pose_class.src_dimension == 3:
        free = mrf.metric == "joint" and mrf.scope is None and not problem.matches.binding
        if free and _visit_agreeing(search):
            return search
    settled = False
    if problem.options.lazy:
        settled = _visit_lazily(search)
    else:
        _visit_all(search)
    if not (settled or keeps_distances) and mrf.metric == "joint":
        _visit_other_zooms(search)
    if pose_class.constraints == 1 and len(search.ranking) > 1:
        search.join_bodies()
    return search


def coherent(problem: Problem) -> Array:
    """For each input row, whether the field alone holds it to be an inlier."""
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
        shown = problem.zoom * _OTHER_ZOOMS[0]
    if shown and not 1 / _SAME_ZOOM < shown / field.zoom < _SAME_ZOOM:
        kept |= coherent_sites(problem, solve_field(problem, Reach(problem.size, shown)))[0]
    return problem.by_row(kept)
