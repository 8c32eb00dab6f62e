"""NumPy's .npy and .npz, including the output of SuperGlue and LightGlue. Nothing is unpickled."""

import io
import zipfile

import numpy as np
from numpy.lib.npyio import NpzFile

from ..matchset import MatchSet
from ..source import Source
from .arrays import NamedArrays, read_matrix, read_named


def read_npy(source: Source) -> MatchSet:
    """Read one array with a match a row."""
    with source.blame(Exception):  # a damaged header raises anything from TokenError to MemoryError
        matrix = np.lib.format.read_array(io.BytesIO(source.read_bytes()), allow_pickle=False)
    return read_matrix(source, matrix)


def read_npz(source: Source) -> MatchSet:
    """Read an archive of named arrays."""
    stream = io.BytesIO(source.read_bytes())
    with source.blame(Exception):
        with zipfile.ZipFile(stream) as members:
            source.check_bytes(sum(member.file_size for member in members.infolist()), "the unpacked archive")
        archive = NpzFile(stream, allow_pickle=False)

    def load(name: str) -> np.ndarray:
        with source.blame(Exception, place=f"array {name!r}"):
            return np.asarray(archive[name])

    with archive:
        return read_named(NamedArrays(source, archive.files, load))
