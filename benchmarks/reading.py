"""`read_matches` beside `numpy.loadtxt`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from poseclust import read_matches

from .measure import Table, timed

_REPEATS = 5
_PRECISIONS = {"every digit": "%.17g", "three decimals": "%.3f"}


def reading(options):
    rows = np.random.default_rng(options.seed).uniform(0, 4000, (min(1_000_000, options.largest), 4))
    table = Table(f"A CSV of {len(rows):,} rows, in ms", "numbers", "read_matches", "numpy.loadtxt", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matches.csv")
        for name, precision in _PRECISIONS.items():
            np.savetxt(path, rows, fmt=precision, delimiter=",", header="x1,y1,x2,y2", comments="")
            readers = partial(read_matches, path), partial(np.loadtxt, path, delimiter=",", skiprows=1)
            # In turns, so that other load on the machine slows both alike.
            ours, numpys = np.min([[timed(reader)[1] for reader in readers] for _ in range(_REPEATS)], axis=0)
            table.add(name, ours, numpys, ours / numpys)
