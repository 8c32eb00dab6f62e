"""Measure poseclust beside its peers. Run it on an idle machine; results are Markdown tables on standard output."""

import argparse
import os
from importlib import import_module
from pathlib import Path

# Each suite is the function of that name in a module.
SUITES = {
    "sizes": "speed",
    "outliers": "speed",
    "poses": "speed",
    "linear": "speed",
    "awkward": "speed",
    "interfaces": "interfaces",
    "study": "posterior",
    "fitting": "posterior",
    "coverage": "coverage",
    "ablation": "ablation",
    "reading": "reading",
    "batch": "batch",
    "templates": "recognition",
    "catalogue": "recognition",
    "scans": "recognition",
    "public": "public",
    "photographs": "recognition",
}
NEED_DATA = ("public", "photographs")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all that can run")
    parser.add_argument("--data", type=Path, help="a folder of public sets, laid out as docs/benchmarks.md says")
    parser.add_argument("--largest", type=int, default=1_000_000, help="skip inputs with more matches than this")
    parser.add_argument("--seed", type=int, default=0, help="for the synthetic scenes")
    parser.add_argument("--plots", type=Path, help="a folder to draw in")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    if options.data is None and set(options.suites) & set(NEED_DATA):
        parser.error(f"the suites {' and '.join(NEED_DATA)} need --data")
    for folder in (options.data, options.plots):
        if folder is not None and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    # One thread inside each call, for us and the peers alike. NumPy and Numba read these when they are imported.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    for name in options.suites or [name for name in SUITES if options.data or name not in NEED_DATA]:
        getattr(import_module(f"benchmarks.{SUITES[name]}"), name)(options)


if __name__ == "__main__":
    main()
