"""The steps that solve a field, behind one entry: a small field takes them in one call, a large one piece by piece."""

import math
from typing import NamedTuple

from ..kernels.algebra import ZERO, Vec
from ..kernels.jit import entry
from ..kernels.records import Array
from .graph import leaf_bounds, link, nearest_matches
from .hypotheses import field_variance, hypothesise
from .sites import Sites, cut_edges, sweep

NEIGHBOURS, HYPOTHESES, LINK, SWEEP, CUT = (1 << step for step in range(5))
EVERY_STEP = NEIGHBOURS | HYPOTHESES | LINK | SWEEP | CUT


class Plan(NamedTuple):
    """What a field is built from."""

    leaves: Array  # for each leaf of sites, the leaves in which it looks for neighbours
    zooms: Array
    hints: Array
    picks: Array
    nearest: Array  # (sites, neighbours)
    misfits: Array
    binding: bool
    noise: float
    tolerance: float


@entry
def take_steps(
    setups: Array, points: Array, sites: Sites, plan: Plan, scratches: Array, steps: int, first: int, last: int,
    variance: float, heat: float, clock: int,
) -> tuple[float, Vec, Vec]:  # fmt: skip
    """Take the chosen steps on leaves `first` to `last`; LINK is always on all of them.

    Returns the field's variance, which LINK learns; the sweep's change in U; and those sites' share of U.
    """
    setup, scratch, change, terms = setups[0], scratches[0], ZERO, ZERO
    visit = sites.visit[
        leaf_bounds(sites.visit, plan.leaves, first)[0] : leaf_bounds(sites.visit, plan.leaves, last)[0]
    ]
    if steps & NEIGHBOURS:
        for leaf in range(first, last):
            nearest_matches(points, sites.visit, plan.leaves, leaf, plan.zooms, setup.scope, scratch, plan.nearest)
    if steps & HYPOTHESES:
        loosest = plan.tolerance**2 if plan.tolerance else math.inf
        for site in visit:
            voters, pose = plan.nearest[site], sites.poses[site].pose
            sites.strengths[site], plan.misfits[site] = hypothesise(
                setup,
                scratch,
                points,
                int(site),
                voters,
                plan.picks,
                plan.hints,
                plan.binding,
                plan.noise,
                loosest,
                pose,
            )
    if steps & LINK:
        variance = field_variance(setup, sites.strengths, plan.misfits)
        link(plan.nearest, sites.visit, sites.starts, sites.adjacent, sites.bonds)
    if steps & SWEEP:
        change = sweep(setup, sites, visit, variance, heat, clock, scratch.edges)
    if steps & CUT:
        terms = cut_edges(setup, sites, visit, variance, scratch.edges)
    return variance, change, terms
