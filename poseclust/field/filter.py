"""Inliers by the field alone: the sites that uncut edges connect to a site which chance cannot explain."""

import math

import numpy as np

from ..kernels.algebra import inner, linear_part
from ..kernels.constants import ANCHOR, COPY_CELL, LEAST_EDGES, SMALL_ANCHOR
from ..kernels.jit import entry, kernel
from ..kernels.records import DST, SRC, Array
from .normalise import distinct_rows
from .problem import Problem
from .sites import Sites
from .solve import Field

_GRID_SHIFTS = (0.0, 0.5, 0.25, 0.75)  # a border of one grid lies inside a cell of the next


def near_copies(problem: Problem) -> Array | None:
    """For each input row, the row that stands for it and its near copies, which would otherwise vote for each other.

    None if there are none.
    """
    size, dimension = problem.size, problem.pose_class.dst_dimension
    cell = min(COPY_CELL, math.sqrt(3) / size ** (1 / dimension))  # dense matches are no copies
    sides = [problem.points[row : row + dimension].T / cell for row in (SRC, DST)]
    leaders = np.arange(size)
    for shift in _GRID_SHIFTS:
        src, dst = (np.floor(side.take(leaders, axis=0) + shift) for side in sides)
        first, order = np.empty((2, size), np.uint32)
        count = distinct_rows(src, dst, -1, np.zeros(4 << size.bit_length(), np.uint32), first, order)
        leaders = leaders.take(first) if count > 0 else leaders
    return None if count == size else problem.by_row(problem.order.take(leaders))


@kernel
def _joined(sites: Sites, site: int) -> int:
    count = 0
    for edge in range(sites.starts[site], sites.starts[site + 1]):
        count += sites.bonds[edge] > 0
    return count


@entry
def _spread(sites: Sites, anchor: float, dimension: int, queue: Array, kept: Array) -> float:
    """Mark the anchors and all that they reach. Returns the anchors' typical zoom, or 0 if there are none."""
    count, logs = 0, 0.0
    for site in range(len(kept)):
        if min(sites.strengths[site], _joined(sites, site)) > anchor:
            linear = linear_part(sites.poses[site].pose)
            logs += math.log(inner(linear, linear) / dimension) / 2
            kept[site], queue[count] = True, site
            count += 1
    zoom, head = math.exp(logs / count) if count else 0.0, 0
    while head < count:
        for edge in range(sites.starts[queue[head]], sites.starts[queue[head] + 1]):
            other = int(sites.adjacent[edge])
            if sites.bonds[edge] and not kept[other] and _joined(sites, other) >= LEAST_EDGES:
                kept[other], queue[count] = True, other
                count += 1
        head += 1
    return zoom


def coherent_sites(problem: Problem, field: Field) -> tuple[Array, float]:
    """Which sites are kept, and the zoom that they show."""
    possible = min(problem.options.mrf.neighbours, problem.size - 1) - problem.pose_class.sample
    kept, anchor = np.zeros(len(field.sites.visit), bool), min(ANCHOR, max(SMALL_ANCHOR * possible, 1.5))
    return kept, _spread(field.sites, anchor, problem.pose_class.dst_dimension, np.empty(problem.size, np.uint32), kept)
