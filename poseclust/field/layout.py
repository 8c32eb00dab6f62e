"""How one field is laid out: which matches are sites, where each looks for neighbours, and what is suggested to it."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.constants import COARSER
from ..kernels.records import KEY_LANES, SRC, Array
from .graph import agreeing_matches
from .hypotheses import keypoint_frames
from .problem import NOTHING, Problem

_MOST_WITNESSES = 6144
_NO_HINTS = np.empty((0, 3, 4))


class Reach(NamedTuple):
    size: int  # the sites are the first this many matches
    zoom: float = 0.0  # dst over src units in joint space; 0 takes it from the keypoints or the spreads
    tolerance: float = 0.0  # if set, neighbours are matches whose distances agree to within this
    noise: float = 0.0  # a squared error that a coarser field has shown, and that votes forgive
    thorough: bool = False  # each site draws many more hypotheses


def renumber(problem: Problem, visit: Array, carried: tuple[Array, ...]) -> None:
    """Store the matches in the order of the visit, but for the first, which coarser fields take as a sample."""
    problem.setups["unsorted"] = first = problem.size // COARSER
    moved = visit >= first
    sources = visit[moved]
    for array in (problem.points, problem.order, *carried):
        for row in np.atleast_2d(array):
            row[first:] = row.take(sources)
    visit[moved] = np.arange(first, problem.size)


def find_agreeing(problem: Problem, tolerance: float, nearest: Array) -> None:
    size = len(nearest)
    count = min(problem.size, max(4 * size, 512), _MOST_WITNESSES)
    width = -(-count // 512) * 16  # whole vectors of 32-bit words
    witnesses = np.full((6, 32 * width), np.nan, np.float32)
    witnesses[:, :count] = problem.points[:6, :count].clip(-1e9, 1e9)
    words, (keys, rows) = np.zeros((size, width), np.uint32), np.empty((2, size + 2 * KEY_LANES), np.uint32)
    agreeing_matches(witnesses.reshape(6, 32, width), tolerance, words, keys[None], rows, nearest)


def _given_hypotheses(problem: Problem, matrices: Array, size: int) -> Array:
    """The caller's poses as local affine maps in normalised units."""
    frames, src = problem.setups["frames"][0], np.ones((size, 4))
    src[:, :3] = problem.points[SRC : SRC + 3, :size].T * frames[0, 3] + frames[0, :3]
    image = np.einsum("nij,nj->ni", matrices, src)
    depth = np.where(image[:, 3:, None] == 0, 1e-30, image[:, 3:, None])
    image = image[:, :3, None] / depth
    linear = (matrices[:, :3, :3] - image * matrices[:, 3:, :3]) / depth
    return np.divide(np.dstack([linear * frames[0, 3], image - frames[1, :3, None]]), frames[1, 3], order="C")


def hints_for(problem: Problem, reach: Reach) -> tuple[Array, Array]:
    """Each site's zoom in joint space (or one for all), and its suggested pose if there are any."""
    matches, pose_class, size = problem.matches, problem.pose_class, reach.size
    zoom, by_model = reach.zoom or problem.zoom, problem.options.mrf.metric == "model"
    one_zoom = np.array((math.inf if by_model else zoom,))
    if matches.hypotheses is not None:
        return one_zoom, _given_hypotheses(problem, matches.hypotheses[problem.order[:size]], size)
    scales = NOTHING if matches.scales is None or pose_class.same_scale else matches.scales
    angles = NOTHING if matches.angles is None or not pose_class.turns else matches.angles
    if scales is NOTHING and angles is NOTHING:
        return one_zoom, _NO_HINTS
    zooms, hints = np.empty(size), np.zeros((size if len(angles) else 0, 3, 4))
    keypoint_frames(problem.setups, problem.order, scales, angles, zoom, zooms, hints)
    return one_zoom if reach.zoom or by_model else zooms, hints
