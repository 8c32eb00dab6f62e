"""One call's matches and settings, as the kernels take them."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches, record_from, write_precisions
from ..kernels.records import (
    PLAIN_ROWS,
    SHARPNESS,
    WEIGHTED_ROWS,
    Array,
    Setup,
)
from ..models import PoseClass
from .background import PER_CELL
from .normalise import distinct_rows, normalise
from .potentials import POTENTIALS
from .settings import MRF

NOTHING = np.empty(0)


class Options(NamedTuple):
    mrf: MRF
    reflection: bool
    threshold: float = math.inf
    anneal: bool = False
    seed: int = 0
    lazy: bool = False  # only the strongest pose is wanted
    whole: bool = False  # a cluster is one object, so it is never split


@lru_cache(maxsize=256)
def setup_for(pose_class: PoseClass, options: Options) -> bytes:
    setups = Setup.zeros()
    setup, mrf = setups.view(np.recarray)[0], options.mrf
    pose_class.describe(setup)
    setup.reflection, setup.seed, setup.lazy = options.reflection, options.seed, options.lazy
    setup.limit = options.threshold**2
    setup.potential = POTENTIALS.index(mrf.potential)
    setup.pair_weight, setup.truncation = mrf.pair_weight, min(mrf.truncation, 1e100)
    setup.orthogonality, setup.determinant = mrf.orthogonality, mrf.determinant
    setup.scope = mrf.scope or math.inf
    return setups.tobytes()


class Problem(NamedTuple):
    pose_class: PoseClass
    matches: Matches
    options: Options
    setups: Array  # one SETUP record
    points: Array  # a column for each distinct match, the most trusted first
    order: Array  # the input row of each column
    first: Array  # the earliest copy of each input row
    size: int  # of distinct matches
    zoom: float  # the first guess at normalised dst units for one of src

    def by_row(self, values: Array) -> Array:
        """A value for each column, as one for each input row."""
        firsts = np.empty(len(self.first), values.dtype)
        firsts[self.order] = values
        return firsts.take(self.first)


def _is_ranked(scores: Array) -> bool:
    """Whether the rows come best first already, with few ties for a shuffle to break."""
    earlier, later = scores[:-1], scores[1:]
    return not np.count_nonzero(earlier < later) and 2 * int(np.count_nonzero(earlier > later)) > len(scores)


def prepare(pose_class: PoseClass, matches: Matches, options: Options) -> Problem | None:
    """Collapse repeated rows, order the rest and normalise them. None if a coordinate is not finite."""
    src, dst, rows = matches.src, matches.dst, len(matches.src)
    first, order = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    table = np.zeros(4 << rows.bit_length(), np.uint32)
    scores = matches.scores
    ranked = scores is not None and _is_ranked(scores)
    size = distinct_rows(src, dst, -1 if ranked else options.seed, table, first, order)
    if size < 0:
        return None
    order = order[:size]
    if scores is not None and not ranked:
        order = order.take((-scores.take(order)).argsort())
    setups = record_from(setup_for(pose_class, options), Setup.dtype)
    if matches.noise:
        setups["known_variance"] = matches.noise**2
    points = np.empty((PLAIN_ROWS if matches.precisions is None else WEIGHTED_ROWS, size))
    zoom = normalise(setups, src, dst, order, points, table, np.empty(size // PER_CELL + 1)) if size else 1.0
    if matches.precisions is not None:
        write_precisions(points, matches.precisions[order])
        points[SHARPNESS] = np.linalg.slogdet(matches.precisions)[1][order] / 2
    return Problem(pose_class, matches, options, setups, points, order, first, size, zoom)
