"""Time `read_matches` against `numpy.loadtxt` on a million-row CSV. The ratio should be at most 1.5."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from poseclust.io import read_matches

ROWS = 1_000_000
REPEATS = 5
PRECISIONS = {"every digit": "%.17g", "three decimals": "%.3f"}


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    table = np.random.default_rng(0).uniform(0, 4000, (ROWS, 4))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matches.csv")
        for name, precision in PRECISIONS.items():
            np.savetxt(path, table, fmt=precision, delimiter=",", header="x1,y1,x2,y2", comments="")
            readers = partial(read_matches, path), partial(np.loadtxt, path, delimiter=",", skiprows=1)
            # In turns, so that other load on the machine slows both alike.
            ours, numpys = np.min([[seconds(reader) for reader in readers] for _ in range(REPEATS)], axis=0)
            print(f"{name}: read_matches {ours:.2f} s, numpy.loadtxt {numpys:.2f} s, ratio {ours / numpys:.2f}")


if __name__ == "__main__":
    main()
