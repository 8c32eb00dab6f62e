"""The engine's plan: which fields to solve, from a few sites far apart to all of them, and when to stop.

Matches are in order of trust, or at random, so a field over the first few has long edges. It finds the poses whose
matches are many or far apart, and sees past noise that is as large as the spacing of dense matches.
"""

import math

import numpy as np

from ..field.layout import Reach
from ..field.problem import Problem
from ..kernels.constants import (
    AGREEMENT,
    AGREEMENT_SIZES,
    CERTAINTY,
    COARSER,
    DECISIVE_ODDS,
    ENOUGH_SITES,
    FIRST_SITES,
    MOST_DRAWS,
    OTHER_ZOOMS,
    SAME_ZOOM,
    SAMPLE,
)
from .search import Search


def _sites_needed(search: Search) -> float:
    """How many sites a lazy search must visit before a stronger pose than its best would have shown itself."""
    problem = search.problem
    if not (problem.options.lazy and search.ranking) or search.log_odds[search.ranking[0]] < DECISIVE_ODDS:
        return math.inf
    best, scored = search.ranking[0], problem.matches.scores is not None
    # With scores, every second match is one at random from the rest, and only the latest are like those still unseen.
    fair = search.labels[search.active // 2 | 1 :: 2] if scored else search.labels
    unseen = (problem.size - search.active) * np.count_nonzero(fair == best) / len(fair)
    share, rest = (search.counts[best] + unseen) / problem.size, search.outliers / search.active
    return 0 if 2 * rest < share else ENOUGH_SITES * (1 + scored) / share  # 0: no rival is left among the outliers


def _visit_lazily(search: Search) -> bool:
    """Widen the field until the best pose can be trusted. False if that takes every match."""
    problem = search.problem
    size = FIRST_SITES if problem.pose_class.maps_points else SAMPLE // 2  # depth breaks local maps over long edges
    while 5 * size < 4 * problem.size:
        search.visit(Reach(size))
        if (needed := _sites_needed(search)) <= size:
            return True
        size = int(max(needed, 1.5 * size)) if needed < math.inf else 3 * size
    search.visit(Reach(problem.size))
    return False


def _visit_all(search: Search) -> None:
    """Coarse fields first, which also show the zoom for the finer ones."""
    problem = search.problem
    learns_zoom = not problem.pose_class.same_scale and problem.matches.scales is None
    sizes = [problem.size]
    while sizes[-1] > SAMPLE:
        sizes.append(max(sizes[-1] // COARSER, SAMPLE // 2))
    for size in reversed(sizes):
        search.visit(Reach(size, search.zoom() if search.ranking and learns_zoom else 0.0))


def _visit_long_edges(search: Search) -> None:
    """For when near neighbours have shown nothing. The search then returns to the whole field."""
    problem, whole, size = search.problem, search.field, FIRST_SITES
    while 2 * size < min(problem.size, 2 * SAMPLE):
        search.visit(Reach(size), draws=0)
        size *= 3
    search.field = whole
    search.move(problem.size, seeding=bool(search.ranking))


def _visit_agreeing(search: Search) -> bool:
    """In space, true matches are often too rare to be near each other, but they keep their distances."""
    problem = search.problem
    tolerance = AGREEMENT * problem.setups["spreads"][0, 0]
    for size in AGREEMENT_SIZES:
        size = min(size, problem.size)
        search.visit(Reach(size, tolerance=tolerance))
        best, second = (*(search.log_odds[slot] for slot in search.ranking), 0, 0)[:2]
        unrivalled = best > max(DECISIVE_ODDS, 2 * second)  # surfaces that are laid on each other give many like poses
        if unrivalled and (_sites_needed(search) <= size or (size > AGREEMENT_SIZES[0] and problem.options.lazy)):
            return True
        if size == problem.size or COARSER * search.outliers < search.active:
            break
    return problem.options.lazy and bool(search.ranking)


def _visit_other_zooms(search: Search) -> None:
    """Joint space weighs dst against src by a zoom. If the poses show another, or none showed, try again and harder."""
    problem, neighbours = search.problem, search.problem.options.mrf.neighbours
    for factor in (1.0, *OTHER_ZOOMS) if problem.size > 4 * neighbours and problem.matches.scales is None else ():
        if not search.ranking:
            search.visit(Reach(problem.size, problem.zoom * factor, thorough=True))
    if search.ranking and not problem.options.lazy and search.outliers > neighbours:
        shown = search.zoom()
        if not 1 / SAME_ZOOM < shown / search.field.zoom < SAME_ZOOM:
            search.visit(Reach(problem.size, shown))


def _visit_fields(search: Search) -> bool:
    """True if a lazy search could stop early."""
    problem = search.problem
    pose_class, mrf = problem.pose_class, problem.options.mrf
    free = mrf.metric == "joint" and mrf.scope is None and not problem.matches.binding
    if pose_class.same_scale and pose_class.src_dimension == 3 and free and _visit_agreeing(search):
        return True
    if not problem.options.lazy:
        _visit_all(search)
    elif _visit_lazily(search):
        return True
    began_with_long_edges = problem.options.lazy and pose_class.maps_points
    if not (search.ranking or began_with_long_edges or problem.matches.binding):
        _visit_long_edges(search)
    if not pose_class.same_scale and mrf.metric == "joint":
        _visit_other_zooms(search)
    return False


def _may_be_in_parts(search: Search) -> bool:
    """Whether a field of few sites has a border between clusters, or too few to show one. It charges too little."""
    sites = len(search.field.sites.visit)
    if len(search.ranking) < 2 or sites >= min(search.problem.size, SAMPLE // 2):
        return False
    return sites <= FIRST_SITES or search.state.tallies["borders"].item(0) > 0


def _may_be_too_sparse(problem: Problem) -> bool:
    """Whether draws could find a pose that is too small for the field. One that fills a neighbourhood is not."""
    pose_class = problem.pose_class
    within_reach = math.comb(problem.size, pose_class.minimal) * CERTAINTY < MOST_DRAWS * math.comb(
        FIRST_SITES, pose_class.minimal
    )
    return COARSER * problem.size <= SAMPLE and (within_reach or not pose_class.maps_points)


def run(problem: Problem) -> Search:
    """Cluster the matches. Unless the search is lazy, its last field has a site for each of them."""
    search = Search(problem)
    if not _visit_fields(search):
        decisive = sum(search.log_odds[slot] for slot in search.ranking) > DECISIVE_ODDS
        if not decisive and _may_be_too_sparse(problem):
            search.move(problem.size, draws=MOST_DRAWS)
        elif not problem.options.lazy and 4 * FIRST_SITES < search.outliers < problem.size // COARSER:
            search.visit_outliers()
    if _may_be_in_parts(search):
        search.visit(Reach(min(problem.size, SAMPLE // 2)))
    if search.active < min(problem.size, SAMPLE):
        search.move(min(problem.size, SAMPLE), seeding=False)
        if search.may_hide_crease:
            search.move(search.active)
    if search.active < problem.size:
        search.move(problem.size, seeding=False)
    return search
