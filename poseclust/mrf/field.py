"""The field over the first so many matches: neighbourhood, hypotheses, then site moves by ICM or annealing."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.records import BALLOT, FIXED, SAME_SCALE, SRC, Array
from .chunks import CHUNK, in_chunks
from .hypotheses import field_variance, hypothesise, keypoint_frames, picks_for
from .neighbourhood import CANDIDATES, LEAF, WINDOW, agreeing_matches, link, nearest_leaves, nearest_matches
from .problem import NOTHING, Problem
from .relaxation import relax
from .sites import EDGES, SITE, Sites, cut_edges

_MOST_WITNESSES = 6144
_NO_HINTS = np.empty((0, 3, 4))
_ONE_LEAF = np.zeros((1, 1), np.uint32)


class Reach(NamedTuple):
    """How a field is laid out."""

    size: int  # its sites are the first this many matches
    zoom: float = 0.0  # dst over src units in joint space; 0 takes it from the keypoints or the spreads
    tolerance: float = 0.0  # if set, neighbours are matches whose distances agree to within this
    noise: float = 0.0  # a squared error that a coarser field has shown, and that votes forgive


class Field(NamedTuple):
    sites: Sites
    variance: float  # s^2
    zoom: float  # that joint space used at the strongest site
    terms: tuple[float, float, float]  # U now: likelihood, unary, pair
    changes: list[tuple[float, float, float]]  # by each sweep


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

    def search(first: int, last: int) -> None:
        candidates, indices = np.empty((6, CANDIDATES), np.float32), np.empty((2, CANDIDATES), np.uint32)
        nearest_matches(points, visit, bounds, leaves, first, last, zooms, scope, candidates, indices, nearest)

    in_chunks(search, len(leaves), CHUNK // LEAF)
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
    zoom = reach.zoom or problem.zoom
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


def solve_field(problem: Problem, reach: Reach) -> Field:
    setups, points, options, size = problem.setups, problem.points, problem.options, reach.size
    count = min(options.mrf.neighbours, size - 1)
    zooms, hints = _hints(problem, reach)
    nearest = np.empty((size, count), np.uint32)
    if reach.tolerance:
        visit = _agreeing_neighbours(problem, size, reach.tolerance, nearest)
    else:
        visit = _joint_neighbours(problem, size, zooms, nearest)

    poses, strengths, misfits = np.empty(size, SITE), np.empty(size), np.empty(size)
    picks = picks_for(problem.pose_class, count, options.reflection)
    binding, loosest = problem.matches.binding, reach.tolerance**2 or math.inf

    def vote(first: int, last: int) -> None:
        ballots = np.zeros(1, BALLOT)
        hypothesise(
            setups,
            points,
            visit[first:last],
            nearest,
            picks,
            hints,
            binding,
            reach.noise,
            loosest,
            ballots,
            poses,
            strengths,
            misfits,
        )

    in_chunks(vote, size, CHUNK)
    variance = field_variance(setups, strengths, misfits)

    starts, adjacent = np.zeros(size + 2, np.int64), np.empty(2 * nearest.size, np.uint32)
    link(nearest, visit, starts, adjacent, np.empty(size, np.uint64))
    sites = Sites(visit, starts, adjacent, np.empty(len(adjacent), np.bool_), poses, strengths, np.zeros(1, EDGES))
    changes = relax(problem, sites, variance)
    zoom = zooms.item(strengths.argmax() if len(zooms) > 1 else 0)
    return Field(sites, variance, zoom, cut_edges(setups, sites, variance), changes)
