"""The formats, and how a file's format is told. A new format is one module and one line here."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import NamedTuple, Protocol

from ..matchset import MatchSet
from ..source import Pair, Source
from ..table import read_table
from . import bigwarp, qgis
from .colmap import ColmapDatabase
from .hloc import HlocMatches
from .hugin import HuginProject, remove_points
from .json_files import deactivate_json_landmarks, read_json
from .matlab import read_matlab
from .numpy_files import read_npy, read_npz

HEAD_BYTES = 16384  # reaches past the #CRS line of a QGIS file


class Collection(Protocol):
    """A file that holds many pairs."""

    source: Source

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs in a stable order, without loading their matches."""

    def read(self, pair: Pair) -> MatchSet | None:
        """Read one pair, or give None if the file does not hold it."""


class Format(NamedTuple):
    """How to recognise a format, read it and, for some, take outliers out of it."""

    suffixes: tuple[str, ...]
    signature: bytes | None  # a pattern that the start of the file matches
    open: Callable[[Source], MatchSet | Collection]
    drop_rows: Callable[[Source, Iterable[int]], bytes] | None = None
    many_pairs: bool = False  # whether `open` gives a Collection
    named_arrays: bool = False  # whether the arrays option can choose among them


FORMATS = {
    "npy": Format((".npy",), rb"\x93NUMPY", read_npy),
    "npz": Format((".npz",), rb"PK\x03\x04", read_npz, named_arrays=True),
    "matlab": Format((".mat",), rb"MATLAB \d\.\d MAT-file", read_matlab, named_arrays=True),
    "colmap": Format((".db",), rb"SQLite format 3\0", ColmapDatabase, many_pairs=True),
    "hloc": Format((".h5", ".hdf5"), rb"\x89HDF", HlocMatches, many_pairs=True),
    "json": Format(
        (".json",), rb'\s*(?:\{\s*["}]|\[\s*[\[{\]])', read_json, deactivate_json_landmarks, named_arrays=True
    ),
    "hugin": Format(
        (".pto",), rb"(?s)# hugin project|(?:.*\n)?c n\d+ N\d+ ", HuginProject, remove_points, many_pairs=True
    ),
    "qgis": Format((".points",), qgis.SIGNATURE, qgis.read_qgis, qgis.disable_points),
    "bigwarp": Format((), bigwarp.SIGNATURE, bigwarp.read_bigwarp, bigwarp.deactivate_landmarks),
    "table": Format((), None, read_table),
}


def detect_format(source: Source) -> str:
    """Tell the format by the file's suffix, else by its first bytes. Anything else is a table."""
    suffix = PurePath(source.name).suffix.lower()
    for name, format in FORMATS.items():
        if suffix in format.suffixes:
            return name
    with source.open() as stream:
        head = stream.read(HEAD_BYTES).removeprefix(b"\xef\xbb\xbf")
    for name, format in FORMATS.items():
        if format.signature and re.match(format.signature, head):
            return name
    return "table"
