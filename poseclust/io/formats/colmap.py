"""The raw matches and the cameras of a COLMAP database."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..matchset import MatchSet, build_matches
from ..source import Pair, Source, StrPath, pair_place
from .arrays import check_indices

PAIR_BASE = 2147483647  # pair id = PAIR_BASE * smaller image id + larger
PIXEL_CENTRE = 0.5  # of COLMAP's first pixel; ours is at 0
PAGE = 1000  # pairs listed a query, so that no lock is held while the caller works
NO_LOCKS = "win32-none" if os.name == "nt" else "unix-none"  # SQLite's file layer; a read-only file cannot be locked

LIST_PAIRS = f"""
    SELECT pair_id, coalesce(first.name, pair_id / {PAIR_BASE}), coalesce(second.name, pair_id % {PAIR_BASE})
    FROM matches
    LEFT JOIN images AS first ON first.image_id = pair_id / {PAIR_BASE}
    LEFT JOIN images AS second ON second.image_id = pair_id % {PAIR_BASE}
    WHERE pair_id > ? ORDER BY pair_id LIMIT ?
"""
READ_CAMERA = """
    SELECT model, width, height, params, prior_focal_length FROM images JOIN cameras USING (camera_id) WHERE name = ?
"""


class StoredCamera(NamedTuple):
    """A row of the cameras table, in COLMAP's pixels."""

    model: int
    width: int
    height: int
    params: tuple[float, ...]
    calibrated: bool  # the focal length is known, and not COLMAP's guess from the picture's size


class StoredPair(NamedTuple):
    """A pair's matches, and what the database knows them by."""

    pair_id: int
    keypoints: NDArray[Any]  # (n, 2) numbers of the matched keypoints in their images
    matches: MatchSet


def has_log(path: StrPath) -> bool:
    """Whether a program has this database open, or died while writing it."""
    return any(os.path.exists(f"{path}-{log}") for log in ("wal", "journal"))


class ColmapDatabase:
    """Each call opens its own read-only connection, so threads and processes can share the object."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.require_path().resolve()

    @contextmanager
    def connect(self, place: str = "") -> Iterator[sqlite3.Connection]:
        """Open it to read. SQLite's errors become faults of the file, at `place`."""
        # COLMAP keeps a write-ahead log, so even a reader makes -wal and -shm files unless it is told that nothing
        # changes. That holds if there is no log: a writer, live or crashed, has one. A log without its -shm index has
        # no writer either, and SQLite indexes it in memory for a reader that has the database to itself.
        log = Path(f"{self.path}-wal")
        alone = log.exists() and not os.path.exists(f"{self.path}-shm")
        logged = log.stat().st_size > 0 if alone else has_log(self.path)
        access = f"vfs={NO_LOCKS}" if alone and logged else f"immutable={int(not logged)}"
        uri = f"{self.path.as_uri()}?mode=ro&{access}"
        with self.source.blame(sqlite3.Error, place=place), closing(sqlite3.connect(uri, uri=True)) as database:
            if alone:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")
            yield database

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs in the order of their ids, the empty ones too."""
        last = -1
        while True:
            with self.connect() as database:
                page = database.execute(LIST_PAIRS, (last, PAGE)).fetchall()
            if not page:
                return
            last = page[-1][0]
            yield from ((str(first), str(second)) for _, first, second in page)

    def read(self, pair: Pair) -> MatchSet | None:
        """Read a pair of image names, in either order."""
        stored = self.stored(pair)
        return None if stored is None else stored.matches

    def stored(self, pair: Pair) -> StoredPair | None:
        """Read a pair with its id and the numbers of its keypoints."""
        place = pair_place(pair)
        with self.connect(place) as database:
            found = [
                database.execute("SELECT image_id FROM images WHERE name = ?", (name,)).fetchone() for name in pair
            ]
            if None in found:
                return None
            images = [image for (image,) in found]
            pair_id = PAIR_BASE * min(images) + max(images)
            matches = self._matrix(database, "matches", pair_id, place)
            if matches is None:
                return None
            if not len(matches):
                empty = build_matches(self.source, {"src": np.empty((0, 2)), "dst": np.empty((0, 2))}, pair=pair)
                return StoredPair(pair_id, matches, empty)
            first, second = (self._matrix(database, "keypoints", image, place) for image in images)
        if first is None or second is None:
            raise self.source.error("an image has matches but no keypoints", place)
        ordered = matches if images[0] < images[1] else matches[:, ::-1]
        indices = check_indices(self.source, ordered, (len(first), len(second)), place)
        src, dst = first[indices[:, 0]].astype(np.float64), second[indices[:, 1]].astype(np.float64)
        points = {"src": src[:, :2] - PIXEL_CENTRE, "dst": dst[:, :2] - PIXEL_CENTRE}
        return StoredPair(pair_id, ordered, build_matches(self.source, points | _frame_hints(src, dst), pair=pair))

    def camera(self, image: str) -> StoredCamera:
        """Read the camera of the image of this name."""
        place = f"image {image!r}"
        with self.connect(place) as database:
            row = database.execute(READ_CAMERA, (image,)).fetchone()
        if row is None:
            raise self.source.error("it has no camera", place)
        model, width, height, params, calibrated = row
        whole = all(isinstance(each, int) for each in (model, width, height))
        if not whole or not isinstance(params, bytes) or len(params) % 8:
            raise self.source.error("its camera is damaged", place)
        return StoredCamera(model, width, height, tuple(np.frombuffer(params, "<f8").tolist()), bool(calibrated))

    def _matrix(self, database: sqlite3.Connection, table: str, key: int, place: str) -> NDArray[Any] | None:
        id_column, dtype, widths = ("pair_id", "<u4", (2,)) if table == "matches" else ("image_id", "<f4", (2, 4, 6))
        where = f"FROM {table} WHERE {id_column} = ?"
        sizes = database.execute(
            f"SELECT rows, cols, coalesce(length(data), 0), typeof(data) {where}", (key,)
        ).fetchone()
        if sizes is None:
            return None
        rows, cols, size, kind = sizes
        if rows == 0 == size:
            return np.empty((0, 2), dtype)
        if kind != "blob" or not isinstance(rows, int) or cols not in widths or size != 4 * rows * cols:
            raise self.source.error(f"damaged {table}: {size} bytes for {rows!r} rows of {cols!r} columns", place)
        self.source.check_count(rows, place)
        (data,) = database.execute(f"SELECT data {where}", (key,)).fetchone()
        return np.frombuffer(data, dtype).reshape(rows, cols)


def _frame(keypoints: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give the size and direction of keypoints: stored as such in 4 columns, or as an affine shape in 6."""
    if keypoints.shape[1] == 4:
        return keypoints[:, 2], keypoints[:, 3]
    a11, a12, a21, a22 = keypoints[:, 2:].T
    return (np.hypot(a11, a21) + np.hypot(a12, a22)) / 2, np.arctan2(a21, a11)


def _frame_hints(src: NDArray[np.float64], dst: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Give scales and angles, unless the keypoints have none or only COLMAP's placeholders, 1 and 0."""
    if src.shape[1] == 2 or dst.shape[1] == 2:
        return {}
    (src_size, src_angle), (dst_size, dst_angle) = _frame(src), _frame(dst)
    sizes = np.concatenate([src_size, dst_size])
    hints = {}
    if (sizes > 0).all() and (sizes != 1).any():
        hints["scales"] = dst_size / src_size
    if src_angle.any() or dst_angle.any():
        hints["angles"] = (dst_angle - src_angle + np.pi) % (2 * np.pi) - np.pi
    return hints
