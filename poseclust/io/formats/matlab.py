"""MATLAB .mat files up to version 7, including those of AdelaideRMF."""

import io
import math

import numpy as np

from ..matchset import MatchSet, build_matches
from ..source import Source
from ..table.columns import PRESETS, gather
from .arrays import NamedArrays, read_named

CONTAINERS = ("cell", "struct", "object", "sparse", "function", "opaque", "unknown")


def read_matlab(source: Source) -> MatchSet:
    """Read named variables, leaving the others, such as images, packed."""
    from scipy.io import loadmat, whosmat

    data = source.read_bytes()
    if data.startswith(b"MATLAB 7.3"):
        raise source.error("version 7.3 files are not read; save it with save(..., '-v7')")
    with source.blame(Exception):  # SciPy has no one error for a damaged file
        variables = {name: (shape, kind) for name, shape, kind in whosmat(io.BytesIO(data))}

    def load(name: str) -> np.ndarray:
        shape, kind = variables[name]
        if kind in CONTAINERS:
            raise source.error(f"{name!r} is a {kind}; save the points as plain matrices")
        source.check_bytes(8 * math.prod(shape), f"the unpacked variable {name!r}")
        with source.blame(Exception, place=f"variable {name!r}"):
            return np.asarray(loadmat(io.BytesIO(data), variable_names=[name])[name])

    arrays = NamedArrays(source, variables, load)
    if "data" in variables and "label" in variables and variables["data"][0][:-1] == (6,):
        return _read_adelaide(arrays)
    if arrays.find("keypoints0") and arrays.find("matches", "matches0"):
        raise source.error("indices in a .mat file may count from 0 or 1; save the matched points as src and dst")
    return read_named(arrays)


def _read_adelaide(arrays: NamedArrays) -> MatchSet:
    """`data` has a column a match, in homogeneous coordinates, and label 0 is an outlier."""
    points = gather(dict(zip(PRESETS["homogeneous"], arrays.load("data"), strict=True)))
    return build_matches(arrays.source, points | {"labels": arrays.load_vector("label").astype(np.float64) - 1})
