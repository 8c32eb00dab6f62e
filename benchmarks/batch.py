"""The speed-up of `find_many` on two workers, and its peak memory as the number of pairs grows."""

import tracemalloc
from itertools import cycle, islice

import numpy as np

from poseclust import find_many

from .measure import Table, timed
from .scenes import kind_of, sized

_REPEATS = 3


def _solve(scenes, count, workers):
    copies = ((s.src.copy(), s.dst.copy()) for s in islice(cycle(scenes), count))  # so that hoarding them would show
    assert sum(outcome.error is None for outcome in find_many(copies, workers=workers)) == count


def _peak_megabytes(scenes, count):
    tracemalloc.start()  # sees all that kernels use, since NumPy allocates it
    _solve(scenes, count, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def batch(options):
    pairs = min(1000, options.largest)
    columns = "one worker, ms", "two workers, ms", "speed-up", "peak MB", "with 4 times the pairs"
    table = Table(f"{pairs:,} pairs, each with two planes and 40% outliers", "matches a pair", *columns)
    for matches in (size for size in (20, 100, 300, 1000, 3000) if size <= options.largest):
        scenes = [sized(kind_of("homography"), matches, 0.4, 2, options.seed + seed) for seed in range(50)]
        _solve(scenes, 10, 1)
        costs = [[timed(_solve, scenes, pairs, workers)[1] for workers in (1, 2)] for _ in range(_REPEATS)]
        one, two = np.min(costs, axis=0)
        table.add(matches, one, two, one / two, *(_peak_megabytes(scenes, count) for count in (pairs, 4 * pairs)))
