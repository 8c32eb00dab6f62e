"""MATLAB .mat files up to version 7, including cpselect's sessions and the files of AdelaideRMF."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchset import MatchSet, build_matches
from ..source import Source
from ..table.columns import PRESETS, gather, namings_of
from .arrays import NamedArrays, check_indices, read_named

HEADER = 128  # bytes, of which the last two show the byte order
COMPRESSED = 15  # the type of an element that zlib has packed
CELL, STRUCT, MATRIX, OBJECT = 1, 2, 6, 17  # classes
MOST_ELEMENTS = 16  # of a cell or struct array whose parts are listed
CPSTRUCT = ("inputPoints", "basePoints", "inputBasePairs")


class Variable(NamedTuple):
    """One variable, still packed."""

    file: bytes  # a .mat file that holds it
    size: int  # in bytes, once unpacked
    kind: int  # MATLAB's class


def read_matlab(source: Source) -> MatchSet:
    """Read known variables, or else the one struct that has known fields. Others, such as images, stay packed."""
    from scipy.io import loadmat

    variables = _variables(source)

    @cache
    def load(name: str) -> NDArray[Any]:
        source.check_bytes(variables[name].size, f"the unpacked variable {name!r}")
        with source.blame(Exception, place=f"variable {name!r}"):
            return np.asarray(loadmat(io.BytesIO(variables[name].file), variable_names=[name])[name])

    containers = [name for name, each in variables.items() if each.kind in (CELL, STRUCT)]
    matrices = NamedArrays(source, [name for name in variables if name not in containers], load)
    chosen = source.arrays
    if set(chosen) <= set(matrices.names) if chosen else _is_known(matrices):
        return _read(matrices)

    parts = {path: part for name in containers for path, part in _parts(name, load(name))}
    structs: dict[str, dict[str, NDArray[Any]]] = {}
    for path, part in parts.items():
        owner, _, field = path.rpartition(".")
        structs.setdefault(owner, {})[field] = part
    scopes = (NamedArrays(source, fields, fields.__getitem__) for owner, fields in structs.items() if owner)
    if not chosen and len(known := list(filter(_is_known, scopes))) == 1:
        return _read(known[0])
    names = [*matrices.names, *parts]
    return read_named(NamedArrays(source, names, lambda name: parts[name] if name in parts else load(name)))


def _variables(source: Source) -> dict[str, Variable]:
    """List the variables. Objects, which only MATLAB can read, are left out; `whosmat` fails on them."""
    from scipy.io.matlab import matfile_version, varmats_from_mat, whosmat

    data = source.read_bytes()
    if data.startswith(b"MATLAB 7.3"):
        raise source.error("version 7.3 files are not read; save it with save(..., '-v7')")
    with source.blame(Exception):  # SciPy has no one error for a damaged file
        if matfile_version(io.BytesIO(data))[0] == 0:  # version 4 has only matrices, and packs none
            return {name: Variable(data, len(data), MATRIX) for name, *_ in whosmat(io.BytesIO(data))}
        variables = {name: _variable(file.getvalue()) for name, file in varmats_from_mat(io.BytesIO(data))}
    return {name: each for name, each in variables.items() if name and each.kind != OBJECT}


def _variable(file: bytes) -> Variable:
    """Its element starts with five words: its type and size, the type and size of its flags, and those flags."""
    words = struct.Struct("<5I" if file[HEADER - 2 : HEADER] == b"IM" else ">5I")
    start = file[HEADER : HEADER + words.size]
    if words.unpack(start)[0] == COMPRESSED:
        start = zlib.decompressobj().decompress(memoryview(file)[HEADER + 8 :], words.size)
    _, size, _, _, flags = words.unpack(start)
    return Variable(file, size, flags & 0xFF)


def _parts(path: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """Yield the arrays in a struct or a cell, each under the expression that gives it in MATLAB."""
    if type(value) is not np.ndarray:  # an object or a sparse matrix
        return
    if value.dtype.kind not in "OV":
        yield path, value
    elif value.size <= MOST_ELEMENTS:
        for number, element in enumerate(value.ravel("F"), 1):
            if value.dtype.names is None:
                yield from _parts(f"{path}{{{number}}}", element)
            for field in value.dtype.names or ():
                yield from _parts(f"{path}.{field}" if value.size == 1 else f"{path}({number}).{field}", element[field])


def _is_known(arrays: NamedArrays) -> bool:
    return bool(arrays.find_points() or namings_of(arrays.names)) or _is_adelaide(arrays)


def _is_adelaide(arrays: NamedArrays) -> bool:
    return {"data", "label"} <= set(arrays.names) and arrays.load("data").shape[:-1] == (6,)


def _read(arrays: NamedArrays) -> MatchSet:
    if arrays.source.arrays is None:
        if _is_adelaide(arrays):
            return _read_adelaide(arrays)
        if set(CPSTRUCT) <= set(arrays.names):
            return _read_cpstruct(arrays)
        if arrays.find("keypoints0") and arrays.find("matches", "matches0"):
            raise arrays.source.error(
                "indices in a .mat file may count from 0 or 1; save the matched points as src and dst"
            )
    return read_named(arrays)


def _read_adelaide(arrays: NamedArrays) -> MatchSet:
    """`data` has a column a match, in homogeneous coordinates, and label 0 is an outlier."""
    points = gather(dict(zip(PRESETS["homogeneous"], arrays.load("data"), strict=True)))
    return build_matches(arrays.source, points | {"labels": arrays.load_vector("label").astype(np.float64) - 1})


def _read_cpstruct(arrays: NamedArrays) -> MatchSet:
    """Pair the points by their indices, from 1. As in cpstruct2pairs, a pair with a predicted point is left out."""
    source = arrays.source
    moving, fixed, pairs = (np.empty((0, 2)) if not each.size else each for each in map(arrays.load, CPSTRUCT))
    if any(each.shape[1:] != (2,) for each in (moving, fixed, pairs)):
        raise source.error(f"expected two columns in each of {', '.join(CPSTRUCT)}")
    indices = check_indices(source, pairs.astype(np.float64) - 1, (len(moving), len(fixed)))
    placed = np.ones(len(indices), bool)
    for name, points, own in zip(("isInputPredicted", "isBasePredicted"), (moving, fixed), indices.T, strict=True):
        predicted = arrays.load(name).ravel() if name in arrays.names else np.zeros(len(points))
        if len(predicted) != len(points):
            raise source.error(f"{name} has {len(predicted)} values for {len(points)} points")
        placed &= predicted[own] == 0
    return build_matches(
        source, {"src": moving[indices[placed, 0]], "dst": fixed[indices[placed, 1]]}, np.flatnonzero(placed)
    )
