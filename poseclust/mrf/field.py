"""The field over the first so many matches: neighbourhood, hypotheses, then site moves by ICM or annealing."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.records import BALLOT, FIXED, SAME_SCALE, SRC, Array
from .hypotheses import field_variance, hypothesise, keypoint_frames, picks_for
from .neighbourhood import CANDIDATES, LEAF, WINDOW, agreeing_matches, link, nearest_leaves, nearest_matches
from .problem import NOTHING, Problem
from .sites import EDGE_ROWS, Sites, cut_edges, sweep

_ICM_SWEEPS, _ANNEAL_SWEEPS = 2, 40
_CHUNK = 1 << 16  # sites in one kernel call, between which Python can answer Ctrl-C
_MOST_WITNESSES = 6144
_NO_HINTS = np.empty((0, 3, 4))
_ONE_LEAF = np.zeros((1, 1), np.uint32)


class Reach(NamedTuple):
    """How a field is laid out."""

    size: int  # its sites are the first this many matches
    zoom: float = 0.0  # dst over src units in joint space; 0 takes it from the keypoints or the spreads
    tolerance: float = 0.0  # if set, neighbours are matches whose distances agree to within this


class Field(NamedTuple):
    sites: Sites
    variance: float  # s^2
    zoom: float  # that joint space used at the strongest site
    terms: tuple[float, float, float]  # U now: likelihood, unary, pair
    changes: list[tuple[float, float, float]]  # by each sweep


def _chunks(total: int, size: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + size, total)) for first in range(0, total, size))


def _leaves(points: Array, size: int, zoom: float) -> tuple[Array, Array, Array]:
    """Sites in k-d tree order, the bounds of equal leaves in that order, and each leaf's nearest leaves."""
    from scipy.spatial import cKDTree

    joint = points[:6, :size].T * np.repeat([1, 1 / zoom], 3)
    count = 1 << math.ceil(math.log2(size / LEAF))
    visit = cKDTree(joint, leafsize=-(-size // count), compact_nodes=False).indices
    bounds = np.arange(count + 1) * size // count
    joint, lengths = joint.take(visit, axis=0), np.diff(bounds)[:, None]
    centres = np.add.reduceat(joint, bounds[:-1]) / lengths
    squares = np.add.reduceat(np.einsum("ij,ij->i", joint, joint), bounds[:-1]) / lengths[:, 0]
    radii = np.sqrt(np.abs(squares - np.einsum("ij,ij->i", centres, centres))) + 1e-12
    leaves = np.empty((count, CANDIDATES // int(lengths.max())), np.uint32)
    nearest_leaves(np.vstack([centres.T, radii]).copy(), 0, count, np.empty(WINDOW, np.uint32), leaves)
    return visit.astype(np.uint32), bounds, leaves


def _joint_neighbours(problem: Problem, size: int, zooms: Array, nearest: Array) -> Array:
    """Fill `nearest`, and return an order of the sites that keeps near ones together."""
    points, mrf = problem.points, problem.options.mrf
    if mrf.metric == "model":
        zooms = np.array([math.inf])
    if size <= CANDIDATES:
        visit, bounds, leaves = np.arange(size, dtype=np.uint32), np.array([0, size]), _ONE_LEAF
    else:
        visit, bounds, leaves = _leaves(points, size, float(np.median(zooms[:256])))
    scope = math.inf if mrf.scope is None else mrf.scope / problem.setups["frames"][0, 0, 3]
    candidates, rows, keys = (
        np.zeros((6, CANDIDATES), np.float32),
        np.empty(CANDIDATES, np.uint32),
        np.empty(CANDIDATES, np.uint32),
    )
    for first, last in _chunks(len(leaves), _CHUNK // LEAF):
        nearest_matches(points, visit, bounds, leaves, first, last, zooms, scope, candidates, rows, keys, nearest)
    return visit


def _agreeing_neighbours(problem: Problem, size: int, tolerance: float, nearest: Array) -> Array:
    count = min(problem.size, max(4 * size, 512), _MOST_WITNESSES)
    width = -(-count // 512) * 16
    witnesses = np.full((6, 32 * width), np.nan, np.float32)
    witnesses[:, :count] = problem.points[:6, :count]
    words, keys, rows = (
        np.zeros((size, width), np.uint32),
        np.empty(size + 64, np.uint32),
        np.empty(size + 1, np.uint32),
    )
    agreeing_matches(witnesses.reshape(6, 32, width), tolerance, words, keys, rows, nearest)
    return np.arange(size, dtype=np.uint32)


def _given_hypotheses(problem: Problem, matrices: Array, size: int) -> Array:
    """The caller's poses as local affine maps in normalised units."""
    frames, src = problem.setups["frames"][0], np.zeros((size, 4))
    src[:, :3], src[:, 3] = problem.points[SRC : SRC + 3, :size].T * frames[0, 3] + frames[0, :3], 1
    image = np.einsum("nij,nj->ni", matrices, src)
    image, depth = image[:, :3, None] / image[:, 3:, None], image[:, 3:, None]
    linear = (matrices[:, :3, :3] - image * matrices[:, 3:, :3]) / depth
    return np.concatenate([linear * frames[0, 3], image - frames[1, :3, None]], axis=2) / frames[1, 3]


def _hints(problem: Problem, reach: Reach) -> tuple[Array, Array]:
    """Each site's zoom in joint space (or one for all), and its suggested pose if there are any."""
    matches, pose_class, size = problem.matches, problem.pose_class, reach.size
    same_scale = pose_class.framing == SAME_SCALE
    spreads = problem.setups["spreads"][0]
    zoom = reach.zoom or (1.0 if same_scale else spreads[1] / spreads[0])
    if matches.hypotheses is not None:
        return np.array([zoom]), _given_hypotheses(problem, matches.hypotheses[problem.order[:size]], size)
    scales = NOTHING if matches.scales is None or same_scale else matches.scales
    angles = NOTHING if matches.angles is None or pose_class.unary == FIXED else matches.angles
    if scales is NOTHING and angles is NOTHING:
        return np.array([zoom]), _NO_HINTS
    frames = problem.setups["frames"][0]
    zooms, hints = np.empty(size), np.zeros((size if len(angles) else 0, 3, 4))
    keypoint_frames(problem.order, scales, angles, frames[0, 3] / frames[1, 3] if len(scales) else zoom, zooms, hints)
    return np.array([zoom]) if reach.zoom else zooms, hints


def _heats(problem: Problem, degree: float) -> list[float]:
    """The temperature of each sweep. Annealing cools from where a site leaves its cluster freely, and ends as ICM."""
    mrf = problem.options.mrf
    if not problem.options.anneal:
        return [0.0] * (_ICM_SWEEPS if mrf.sweeps is None else mrf.sweeps)
    sweeps = _ANNEAL_SWEEPS if mrf.sweeps is None else mrf.sweeps
    hottest = 0.25 * degree * mrf.pair_weight * min(mrf.truncation, 1e3)
    warm = 3 * sweeps // 4
    return [*(hottest * np.geomspace(1, 0.02, warm)), *[0.0] * (sweeps - warm)]


def solve_field(problem: Problem, reach: Reach) -> Field:
    setups, points, options, size = problem.setups, problem.points, problem.options, reach.size
    count = max(min(options.mrf.neighbours, size - 1), 1)
    zooms, hints = _hints(problem, reach)
    nearest = np.empty((size, count), np.uint32)
    if reach.tolerance:
        visit = _agreeing_neighbours(problem, size, reach.tolerance, nearest)
    else:
        visit = _joint_neighbours(problem, size, zooms, nearest)

    poses, strengths, misfits = np.empty((size, 3, 4)), np.empty(size), np.empty(size)
    picks, ballots = picks_for(problem.pose_class, count, options.reflection), np.empty(1, BALLOT)
    binding, loosest = problem.matches.binding, reach.tolerance**2 or math.inf
    for first, last in _chunks(size, _CHUNK):
        hypothesise(
            setups,
            points,
            visit[first:last],
            nearest,
            picks,
            hints,
            binding,
            loosest,
            ballots,
            poses,
            strengths,
            misfits,
        )
    variance = field_variance(setups, strengths, misfits)

    starts, adjacent = np.zeros(size + 2, np.int64), np.empty(2 * nearest.size, np.uint32)
    edges = np.empty((EDGE_ROWS, link(nearest, visit, starts, adjacent, np.empty(size, np.uint64))))
    sites = Sites(visit, starts, adjacent, np.empty(len(adjacent), np.bool_), poses, strengths)
    changes = []
    for turn, heat in enumerate(_heats(problem, starts[size] / size)):
        clock = (options.seed << 48) + (turn << 32) & (1 << 62) - 1
        parts = [
            sweep(setups, points, sites, visit[first:last], variance, heat, clock, edges)
            for first, last in _chunks(size, _CHUNK)
        ]
        changes.append(parts[0] if len(parts) == 1 else tuple(np.sum(parts, axis=0)))
    return Field(
        sites,
        variance,
        zooms[strengths.argmax() if len(zooms) > 1 else 0],
        cut_edges(setups, points, sites, variance, edges),
        changes,
    )
