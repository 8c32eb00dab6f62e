"""One call's matches and settings, as the kernels take them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches, record_from, write_precisions
from ..kernels.records import PLAIN_ROWS, SETUP, WEIGHTED_ROWS, Array
from ..models import PoseClass
from .normalise import PER_CELL, distinct_rows, normalise
from .potentials import POTENTIALS
from .settings import MRF

NOTHING = np.empty(0)
TUNE = np.zeros(32)
for _k, _v in {
    0: 0.1,
    1: 0.5,
    2: 0.05,
    3: 0,
    4: 15,
    5: 2,
    6: 0,
    7: 0.5,
    8: 2,
    9: 2,
    10: 2,
    11: 0.01,
    12: 0.1,
    13: 12,
    14: 128,
    15: 0.5,
    16: 0.3,
    17: 20,
    18: 2,
    19: 1,
    20: 10,
    21: 0.5,
    22: 0.5,
    23: 3,
    24: 3,
    25: 0.5,
}.items():
    TUNE[_k] = _v


class Options(NamedTuple):
    mrf: MRF
    reflection: bool
    threshold: float = math.inf
    anneal: bool = False
    seed: int = 0
    lazy: bool = False  # only the strongest pose is wanted


@lru_cache(maxsize=256)
def setup_for(pose_class: PoseClass, options: Options) -> bytes:
    setups = np.zeros(1, SETUP)
    setup, mrf = setups[0], options.mrf
    pose_class.describe(setup)
    setup.reflection, setup.seed, setup.lazy, setup.limit = (
        options.reflection,
        options.seed,
        options.lazy,
        options.threshold**2,
    )
    setup.potential = POTENTIALS.index(mrf.potential)
    setup.pair_weight, setup.truncation = mrf.pair_weight, min(mrf.truncation, 1e100)
    setup.orthogonality, setup.determinant = mrf.orthogonality, mrf.determinant
    setup.tune = TUNE
    return setups.tobytes()


@dataclass(slots=True)
class Problem:
    pose_class: PoseClass
    matches: Matches
    options: Options
    setups: Array  # one SETUP record
    points: Array  # a column for each distinct match, the most trusted first
    order: Array  # the input row of each column
    first: Array  # the earliest copy of each input row

    @property
    def size(self) -> int:
        return len(self.order)


def prepare(pose_class: PoseClass, matches: Matches, options: Options) -> Problem | None:
    """Collapse repeated rows, order the rest and normalise them. None if a coordinate is not finite."""
    src, dst, rows = matches.src, matches.dst, len(matches.src)
    first, order = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    table = np.zeros(4 << rows.bit_length(), np.uint32)
    size = distinct_rows(src, dst, options.seed, table, first, order)
    if size < 0:
        return None
    order = order[:size]
    if matches.scores is not None:
        order = order.take((-matches.scores.take(order)).argsort())
    setups = record_from(setup_for(pose_class, options), SETUP)
    if matches.noise:
        setups["known_variance"] = matches.noise**2
    points = np.empty((PLAIN_ROWS if matches.precisions is None else WEIGHTED_ROWS, size))
    if size:
        normalise(setups, src, dst, order, points, table, np.empty(size // PER_CELL + 1))
    if matches.precisions is not None:
        write_precisions(points, matches.precisions[order])
    return Problem(pose_class, matches, options, setups, points, order, first)
