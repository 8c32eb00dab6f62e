"""One call's matches and settings, as the kernels take them."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches, record_from, write_covariances
from ..kernels.constants import MATCHES_IN_A_CELL
from ..kernels.records import PLAIN_ROWS, WEIGHTED_ROWS, Array, Setup
from ..models import PoseClass
from .normalise import distinct_rows, normalise
from .potentials import POTENTIALS
from .rounding import EXAMINED
from .settings import MRF

NOTHING = np.empty(0)


class Options(NamedTuple):
    mrf: MRF
    reflection: bool
    threshold: float = math.inf
    anneal: bool = False
    seed: int = 0
    lazy: bool = False  # only the strongest pose is wanted
    vouched: bool = False  # the caller knows that one pose holds most of the matches


@lru_cache(maxsize=256)
def setup_for(pose_class: PoseClass, options: Options) -> bytes:
    setups = Setup.zeros()
    setup, mrf = setups.view(np.recarray)[0], options.mrf
    pose_class.describe(setup)
    setup.reflection, setup.seed = options.reflection, options.seed
    setup.potential = POTENTIALS.index(mrf.potential)
    setup.pair_weight, setup.truncation = mrf.pair_weight, min(mrf.truncation, 1e100)
    setup.dearest_dissent = 2 * MRF.neighbours * setup.pair_weight * setup.truncation
    setup.orthogonality, setup.determinant = mrf.orthogonality, mrf.determinant
    setup.scope = mrf.scope or math.inf
    return setups.tobytes()


class Problem(NamedTuple):
    pose_class: PoseClass
    matches: Matches
    options: Options
    setups: Array  # a `Setup` record for each class that a cluster may take
    points: Array  # a column for each distinct match, the most trusted first
    order: Array  # the input row of each column
    first: Array  # the earliest copy of each input row
    size: int  # of distinct matches
    zoom: float  # the first guess at normalised dst units for one of src

    @property
    def dst_scale(self) -> float:
        """The units of `matches.dst` in one normalised unit."""
        return self.setups["frames"].item(0, 1, 3)

    def with_classes(self, narrower: list[tuple[PoseClass, bool]]) -> Problem:
        """With further classes that a cluster may take, and whether each may mirror."""
        setups = self.setups.repeat(1 + len(narrower))
        for setup, (pose_class, reflection) in zip(setups[1:], narrower, strict=True):
            pose_class.describe(setup)
            setup["reflection"] = reflection
        return self._replace(setups=setups)

    def by_row(self, values: Array) -> Array:
        """A value for each column, as one for each input row."""
        firsts = np.empty(len(self.first), values.dtype)
        firsts.put(self.order, values)
        return firsts.take(self.first)


def _by_trust_and_chance(shuffled: Array, scores: Array) -> Array:
    """The best-scored match that is left and one at random, in turn. Scores speed a search but cannot mislead it."""
    both = np.empty((len(shuffled), 2), np.int64)
    both[:, 0], both[:, 1] = (-scores.take(shuffled)).argsort(kind="stable"), np.arange(len(shuffled))
    queue, turns, earliest = both.ravel(), np.arange(both.size), np.empty(len(shuffled), np.int64)
    earliest[queue[::-1]] = turns[::-1]
    return shuffled.take(queue.compress(earliest.take(queue) == turns))


def prepare(pose_class: PoseClass, matches: Matches, options: Options) -> Problem | None:
    """Collapse repeated rows, order the rest and normalise them. None if a coordinate is not finite."""
    src, dst, rows = matches.src, matches.dst, len(matches.src)
    first, order = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    table = np.zeros(4 << rows.bit_length(), np.uint32)
    size = distinct_rows(src, dst, options.seed, table, first, order)
    if size < 0:
        return None
    order = order[:size] if matches.scores is None else _by_trust_and_chance(order[:size], matches.scores)
    setups = record_from(setup_for(pose_class, options), Setup.dtype)
    if options.vouched:
        setups["majority"] = max(size // 2, pose_class.minimal) + 1
    if matches.noise:
        setups["known_variance"], setups["known_src_variance"] = matches.noise**2, matches.src_noise**2
    points = np.empty((PLAIN_ROWS if matches.precisions is None else WEIGHTED_ROWS, size))
    written = (dst if matches.pixels is None else matches.pixels).take(order[:EXAMINED], axis=0).T.copy()
    counts = np.empty(size // MATCHES_IN_A_CELL + 1)
    zoom = normalise(setups, src, dst, written, order, points, table, counts) if size else 1.0
    if matches.precisions is not None:
        write_covariances(points, matches.precisions[order])
    return Problem(pose_class, matches, options, setups, points, order, first, size, zoom)
