"""The speed-up of `find_many` on two workers, and its peak memory as the number of pairs grows.

Run on an idle machine: python benchmarks/batch.py [matches a pair]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context

import numpy as np

from poseclust import find_many

REPEATS = 3


def make_pair(seed: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Two planes that hold 30% of the matches each, and outliers."""
    random = np.random.default_rng(seed)
    src, dst = random.uniform(0, 1000, (2, size, 2))
    for rows in np.array_split(np.arange(int(0.6 * size)), 2):
        warp = np.eye(3) + random.normal(size=(3, 3)) * [[0.1, 0.1, 80], [0.1, 0.1, 80], [1e-4, 1e-4, 0]]
        mapped = np.column_stack([src[rows], np.ones(len(rows))]) @ warp.T
        dst[rows] = mapped[:, :2] / mapped[:, 2:] + random.normal(0, 0.5, (len(rows), 2))
    return src, dst


def seconds(count: int, size: int, workers: int) -> float:
    pairs = [make_pair(seed, size) for seed in range(50)]
    copies = ((src.copy(), dst.copy()) for src, dst in islice(cycle(pairs), count))  # so that hoarding them would show
    started = time.perf_counter()
    solved = sum(outcome.error is None for outcome in find_many(copies, workers=workers))
    assert solved == count
    return time.perf_counter() - started


def peak_megabytes(count: int, size: int) -> float:
    seconds(count, size, workers=2)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    # Each run has a fresh process. They come first, as a child's peak starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(seconds, 10, size, 1).result()  # compiles
        for count in (1000, 4000):
            print(f"{count:,} pairs: peak memory {pool.submit(peak_megabytes, count, size).result():.0f} MB")
    seconds(10, size, workers=1)
    one, two = np.min([[seconds(1000, size, workers) for workers in (1, 2)] for _ in range(REPEATS)], axis=0)
    print(
        f"1,000 pairs of {size:,} matches: {one:.2f} s on one worker, {two:.2f} s on two, {one / two:.2f} times as fast"
    )


if __name__ == "__main__":
    main()
