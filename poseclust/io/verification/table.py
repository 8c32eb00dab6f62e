"""COLMAP's table of two-view geometries: its rows, and writing them all or not at all."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..atomic import is_among
from ..formats.colmap import ColmapDatabase, has_log

COLUMNS = "pair_id, rows, cols, data, config, F, E, H, qvec, tvec"


class Configuration(IntEnum):
    """COLMAP's numbers for what relates two views."""

    DEGENERATE = 1
    CALIBRATED = 2
    UNCALIBRATED = 3
    PLANAR = 4
    PANORAMIC = 5
    PLANAR_OR_PANORAMIC = 6
    WATERMARK = 7


class Geometry(NamedTuple):
    """A row, in COLMAP's pixels, from the image of the smaller id to the other. Lists do for arrays."""

    pair_id: int
    config: int = Configuration.DEGENERATE
    inliers: Any = ()  # (m, 2) numbers of keypoints
    F: Any = None
    E: Any = None
    H: Any = None
    qvec: Any = None  # w, x, y, z
    tvec: Any = None

    def values(self) -> tuple[Any, ...]:
        """Those of `COLUMNS`. Matrices go row by row, and what is not known is NULL."""
        parts = self.F, self.E, self.H, self.qvec, self.tvec
        blobs = [None if part is None else np.asarray(part, "<f8").tobytes() for part in parts]
        return self.pair_id, len(self.inliers), 2, np.asarray(self.inliers, "<u4").tobytes(), int(self.config), *blobs


def draft_of(target: Path) -> Path:
    """Where a new database is put together. The name is fixed, so the next run clears what a kill has left."""
    return target.with_name(f"{target.name}.partial.db")


def check_writable(database: ColmapDatabase, target: Path) -> None:
    """Raise what would stop `write_geometries`, before any work is done."""
    with database.connect() as source:
        source.execute(f"SELECT {COLUMNS} FROM two_view_geometries LIMIT 0")
    if is_among(target, [database.path]):
        with _writing(target) as connection:
            connection.execute("DELETE FROM two_view_geometries WHERE 0")
    elif target.exists() and not target.is_file():
        raise ValueError(f"{target} is not a regular file, which a database must be")
    elif has_log(target):  # SQLite would apply it to the new database
        raise ValueError(f"{target} has a -wal or -journal file, so it is open or was not closed; write to another")


def write_geometries(database: ColmapDatabase, target: Path, geometries: Iterable[Geometry]) -> None:
    """Make `target` the database with these rows in place of their pairs'. It changes in one step."""
    if is_among(target, [database.path]):
        _insert(target, geometries)
        return
    draft = draft_of(target)
    _remove(draft)
    try:
        with database.connect() as source, _writing(draft) as copy:
            source.backup(copy)
        _insert(draft, geometries)
        check_writable(database, target)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        _remove(draft)


def _insert(path: Path, geometries: Iterable[Geometry]) -> None:
    statement = f"INSERT OR REPLACE INTO two_view_geometries ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    with _writing(path) as connection:
        connection.executemany(statement, map(Geometry.values, geometries))


@contextmanager
def _writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction."""
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            yield connection
    except sqlite3.Error as error:
        raise OSError(f"{path}: cannot be written: {error}") from error


def _remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ""):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
