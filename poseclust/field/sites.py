"""Site moves: each site takes a neighbour's pose, or solves its local quadratic, to lower U."""

import math
from typing import Annotated, NamedTuple

from ..kernels.algebra import (
    IDENTITY,
    ZERO,
    ZEROS,
    Mat,
    Vec,
    add,
    add_outer,
    apply,
    blend,
    cofactors,
    column,
    dot,
    inner,
    linear_part,
    minus,
    set_column,
    set_linear_part,
    times,
    times_transpose,
    trace,
    uniform,
)
from ..kernels.blocks import whole_vectors
from ..kernels.constants import DRIFT, MOST_ADOPTIONS, TIGHTEST
from ..kernels.jit import entry, inlined, kernel
from ..kernels.records import Array, Record, Setup
from ..models.contract import call_unary
from .potentials import pair_cost

# Rows of `scratch.edges`, which describes one site's edges.
_OFFSET = 0  # P_j - P_i
_THERE = 3  # f_j(P_j)
_HERE = 6  # f_j(P_i)
_INVERSE_UNIT = 9  # 1 / (2 unit^2)
_DIFFERENCE = 10  # |f_i - f_j|^2 when the visit began
_MISS = 11  # |f_j(P_i) - p_i|^2

# A site's 3x6 `pose` holds its linear part, its shift, and then its match, which edges read along with them.
AT_SRC, AT_DST = 4, 5


class Site(Record):
    pose: Annotated[Array, (3, 6)]


_NUDGE = 1e-7


class Sites(NamedTuple):
    """The field over the first matches. Site i neighbours adjacent[starts[i]:starts[i + 1]]."""

    visit: Array  # the sites, near ones together
    starts: Array
    adjacent: Array
    bonds: Array  # for each entry of `adjacent`: 0 if it is cut, and 1 more for each halving of the difference
    poses: Array  # of Site
    strengths: Array


@kernel
def _disagreement(edges: Array, edge: int, shift: Vec, linear: Mat) -> tuple[Vec, Vec, float]:
    """f_j - f_i at P_i and at P_j, and the squared difference of the two poses."""
    here = minus(column(edges, _HERE, edge), shift)
    there = minus(minus(column(edges, _THERE, edge), shift), apply(linear, column(edges, _OFFSET, edge)))
    return here, there, (dot(here, here) + dot(there, there)) * edges[_INVERSE_UNIT, edge]


@kernel
def _gather(sites: Sites, site: int, variance: float, edges: Array) -> int:
    """Describe the site's edges, and return their number."""
    pose, neighbours = sites.poses[site].pose, sites.adjacent[sites.starts[site] : sites.starts[site + 1]]
    shift, linear, src, dst = column(pose, 0, 3), linear_part(pose), column(pose, 0, AT_SRC), column(pose, 0, AT_DST)
    degree = len(neighbours)
    for edge in range(degree):
        theirs = sites.poses[neighbours[edge]].pose
        offset, gap = minus(column(theirs, 0, AT_SRC), src), minus(column(theirs, 0, AT_DST), dst)
        there = column(theirs, 0, 3)
        set_column(edges, _OFFSET, edge, offset)
        set_column(edges, _THERE, edge, there)
        set_column(edges, _HERE, edge, minus(there, apply(linear_part(theirs), offset)))
        edges[_INVERSE_UNIT, edge] = dot(gap, gap)
    for edge in range(whole_vectors(degree)):  # edges without weight fill the rows
        edges[_INVERSE_UNIT, edge] = 0.5 / (variance + DRIFT**2 * edges[_INVERSE_UNIT, edge]) if edge < degree else 0.0
        miss = minus(column(edges, _HERE, edge), dst)
        edges[_MISS, edge], edges[_DIFFERENCE, edge] = dot(miss, miss), _disagreement(edges, edge, shift, linear)[2]
    return degree


@inlined
def _site_terms(
    setup: Setup, edges: Array, degree: int, dst: Vec, variance: float, shift: Vec, linear: Mat, unmoved: bool
) -> Vec:
    """The likelihood, unary and pair terms that involve one site, were this its pose."""
    pair, potential, truncation = 0.0, setup.potential, setup.truncation
    for edge in range(whole_vectors(degree)):
        difference = edges[_DIFFERENCE, edge] if unmoved else _disagreement(edges, edge, shift, linear)[2]
        pair += pair_cost(potential, difference, truncation)[0]
    error = minus(shift, dst)
    return dot(error, error) / (2 * variance), call_unary(setup.unary, setup, linear)[0], setup.pair_weight * pair


@kernel
def _unary_model(setup: Setup, linear: Mat) -> tuple[Mat, float]:
    """The unary term's gradient, by differences, and a bound on half its curvature."""
    (cost, curvature), mean_square = call_unary(setup.unary, setup, linear), inner(linear, linear) / setup.dst_dimension
    if curvature == 0:
        return ZEROS, 0.0
    gradient, nudge = ZEROS, _NUDGE * math.sqrt(mean_square)
    for row in range(setup.dst_dimension):
        for col in range(setup.src_dimension):
            nudged = add_outer(linear, times(IDENTITY[row], nudge), IDENTITY[col])
            rise = call_unary(setup.unary, setup, nudged)[0] - cost
            gradient = add_outer(gradient, times(IDENTITY[row], rise / nudge), IDENTITY[col])
    return gradient, curvature


@kernel
def _solve(
    setup: Setup, edges: Array, degree: int, dst: Vec, variance: float, shift: Vec, linear: Mat, truncation: float
) -> tuple[Vec, Mat]:
    """The minimum of the quadratic that bounds the site's energy from above and touches it at this pose."""
    mass, pull = 0.5 / variance, times(minus(dst, shift), 0.5 / variance)
    moment, scatter, torque = ZERO, ZEROS, ZEROS
    potential = setup.potential
    for edge in range(whole_vectors(degree)):
        here, there, difference = _disagreement(edges, edge, shift, linear)
        weight = setup.pair_weight * pair_cost(potential, difference, truncation)[1] * edges[_INVERSE_UNIT, edge]
        offset = column(edges, _OFFSET, edge)
        lever = times(offset, weight)
        mass, pull = mass + 2 * weight, add(pull, add(here, there, 1.0), weight)
        moment, scatter = add(moment, lever, 1.0), add_outer(scatter, lever, offset)
        torque = add_outer(torque, there, lever)
    if setup.sample == 0:
        return add(shift, pull, 1 / mass), linear
    gradient, curvature = _unary_model(setup, linear)
    # Eliminate the shift. The small ridge holds the linear part still where no edge reaches.
    scatter = blend(
        add_outer(scatter, times(moment, -1 / mass), moment), IDENTITY, curvature + 1e-3 * trace(scatter) + 1e-30
    )
    torque = blend(add_outer(torque, times(pull, -1 / mass), moment), gradient, -0.5)
    adjugate = cofactors(scatter)
    change = blend(ZEROS, times_transpose(torque, adjugate), 1 / dot(scatter[0], adjugate[0]))
    return add(shift, minus(pull, apply(change, moment)), 1 / mass), blend(linear, change, 1.0)


@kernel
def _move(
    setup: Setup,
    sites: Sites,
    site: int,
    edges: Array,
    degree: int,
    dst: Vec,
    variance: float,
    heat: float,
    clock: int,
) -> Vec:
    """Visit one site, and return the change in U by term. With `heat`, a worse pose may win (Gibbs sampling)."""
    shift, linear = column(sites.poses[site].pose, 0, 3), linear_part(sites.poses[site].pose)
    before = terms = _site_terms(setup, edges, degree, dst, variance, shift, linear, True)
    energy = terms[0] + terms[1] + terms[2]
    bar = energy + (heat * math.log(-math.log(uniform(clock))) if heat else 0.0)
    tried = joined = 0
    for turn in range(degree + 2):
        other = site
        if turn < degree:  # take the pose of a neighbour across a cut edge
            edge = (turn + clock) % degree if heat else turn
            if edges[_DIFFERENCE, edge] < setup.truncation:
                joined += 1
                continue
            new_shift = column(edges, _HERE, edge)
            if edges[_MISS, edge] > 2 * variance * (energy + 4 * heat):
                # Too far to take whole; its linear part, pinned to this match, may still join the edge.
                if setup.sample == 0 or edges[_MISS, edge] * edges[_INVERSE_UNIT, edge] > setup.truncation / 2:
                    continue
                new_shift = dst
            if tried == MOST_ADOPTIONS:
                continue
            tried += 1
            other = int(sites.adjacent[sites.starts[site] + edge])
            new_linear = linear_part(sites.poses[other].pose)
        elif turn == degree:  # return to the match itself
            if not (heat or terms[0] > setup.pair_weight * setup.truncation):
                continue
            new_shift, new_linear = dst, linear
        else:
            if not (heat or joined or tried or terms[0] + terms[1] > 1e-6 or setup.potential):
                continue
            # Heat also mends cut edges at random, which lets two groups of sites draw together.
            truncation = setup.truncation - (
                4 * heat / setup.pair_weight * math.log(uniform(clock - 1)) if heat else 0.0
            )
            new_shift, new_linear = _solve(setup, edges, degree, dst, variance, shift, linear, truncation)
            bar = energy - (heat * math.log(uniform(clock - 2)) if heat else 0.0)
            heat = 0.0
        new_terms = _site_terms(setup, edges, degree, dst, variance, new_shift, new_linear, False)
        new_energy = new_terms[0] + new_terms[1] + new_terms[2]
        score = new_energy + (heat * math.log(-math.log(uniform(clock + turn + 1))) if heat else 0.0)
        if score < bar:
            shift, linear, terms, energy, bar = new_shift, new_linear, new_terms, new_energy, score
    set_linear_part(sites.poses[site].pose, linear)
    set_column(sites.poses[site].pose, 0, 3, shift)
    return minus(terms, before)


@kernel
def sweep(setup: Setup, sites: Sites, visit: Array, variance: float, heat: float, clock: int, edges: Array) -> Vec:
    """Visit these sites, and return the change in U by term."""
    change = ZERO
    for site in visit:
        degree, dst = _gather(sites, int(site), variance, edges), column(sites.poses[site].pose, 0, AT_DST)
        change = add(
            change, _move(setup, sites, int(site), edges, degree, dst, variance, heat, clock + (site << 8)), 1.0
        )
    return change


@kernel
def cut_edges(setup: Setup, sites: Sites, visit: Array, variance: float, edges: Array) -> Vec:
    """Grade the bonds of these sites' edges, and return their share of U by term."""
    total = ZERO
    for site in visit:
        degree = _gather(sites, int(site), variance, edges)
        pose, bonds = sites.poses[site].pose, sites.bonds[sites.starts[site] :]
        for edge in range(degree):
            slack = edges[_DIFFERENCE, edge] / setup.truncation
            grade = 0
            for halvings in range(TIGHTEST):
                grade += slack * (1 << 2 * halvings) < 1
            bonds[edge] = grade
        dst, shift, linear = column(pose, 0, AT_DST), column(pose, 0, 3), linear_part(pose)
        likelihood, unary, pair = _site_terms(setup, edges, degree, dst, variance, shift, linear, True)
        total = add(total, (likelihood, unary, pair / 2), 1.0)  # each edge is seen from both ends
    return total


@entry
def describe_edges(setups: Array, sites: Sites, variance: float, scratches: Array, out: Array) -> None:
    """Fill the rows of `out` with the squared pose difference and the potential of each entry of `sites.adjacent`."""
    setup, edges = setups[0], scratches[0].edges
    for site in range(len(sites.visit)):
        for edge in range(_gather(sites, site, variance, edges)):
            difference = out[0, sites.starts[site] + edge] = edges[_DIFFERENCE, edge]
            out[1, sites.starts[site] + edge] = (
                setup.pair_weight * pair_cost(setup.potential, difference, setup.truncation)[0]
            )
