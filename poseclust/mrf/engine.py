"""The engine's plan: which fields to solve, from a few sites far apart to all of them, and when to stop."""

import math

import numpy as np

from ..kernels.records import SAME_SCALE, SEPARATE, Array
from .field import Reach, solve_field
from .problem import Problem
from .search import Search

P = dict(
    first=16, grow=4, enough=8, coarse=8, least=48, k=0, retry=1, tol=0.05, enough3=20, most3=1600, tolt=1.0, first3=100
)


def _zoom(search: Search) -> float:
    frames = search.clusters["frames"][search.ranking]
    return float(np.median(frames[:, 1, 3] / frames[:, 0, 3])) if search.ranking else 0.0


def run(problem: Problem) -> Search:
    search, size = Search(problem), problem.size
    pc = problem.pose_class
    rigid3 = pc.framing == SAME_SCALE and pc.src_dimension == 3
    if rigid3:
        setup = problem.setups[0]
        tol = P["tolt"] * math.sqrt(setup.limit) if setup.limit < math.inf else P["tol"] * setup.spreads[0]
        m = P["first3"]
        while True:
            m = min(m, size)
            search.visit(Reach(m, tolerance=tol))
            r = search.ranking
            if (
                problem.options.lazy
                and r
                and (search.counts[r[0]] * m / size >= P["enough3"] or m >= min(size, P["most3"]))
            ):
                return search
            if m >= min(size, P["most3"]):
                break
            m *= 4
    if problem.options.lazy:
        m = P["first"]
        while True:
            m = size if 1.5 * m > size else m
            search.visit(Reach(m, neighbours=P["k"] if m > P["first"] else 0))
            r = search.ranking
            if m == size or r and np.count_nonzero(search.state.labels[0, :m] == r[0]) >= P["enough"]:
                return search
            m *= P["grow"]
    sizes = [size]
    while sizes[0] // P["coarse"] >= P["least"]:
        sizes.insert(0, sizes[0] // P["coarse"])
    for m in sizes:
        search.visit(Reach(m))
    if pc.framing == SEPARATE and P["retry"]:
        z = _zoom(search)
        if z and not 0.5 < z < 2 and problem.matches.scales is None:
            search.visit(Reach(size, z))
    return search


def coherent(problem: Problem) -> Array:
    """For each input row, whether the field joins it to enough neighbours."""
    sites = solve_field(problem, Reach(problem.size)).sites
    joined = np.diff(np.r_[0, np.cumsum(sites.uncut[: sites.starts[-2]])][sites.starts[:-1]])
    by_row = np.empty(len(problem.first), bool)
    by_row[problem.order] = joined >= 4
    return by_row.take(problem.first)
