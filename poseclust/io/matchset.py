"""The matches of one pair, and the checks that every reader's arrays go through."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .source import Pair, Source, pair_name, pair_place

HINTS = ("scores", "scales", "angles", "noise")
INDICES = ("templates", "labels")
LARGEST_INDEX = 2**53  # beyond it, float64 no longer holds every whole number


@dataclass(frozen=True, eq=False, repr=False)
class MatchSet:
    """The matches of one pair of images or point clouds. Its arrays are read-only.

    Attributes
    ----------
    src, dst : ndarray of float64, shape (n, 2) or (n, 3)
    rows : ndarray of int64, shape (n,)
        Where each match is in the file: its line, from 1, in tables, QGIS, Hugin and BigWarp files; otherwise
        its index, from 0, in the stored array of matches.
    source : Source
        The file, with its ``name``, ``path`` and ``format``.
    pair : tuple of two str, or None
        The images of `src` and `dst`, in formats that hold many pairs.
    scores, scales, angles, noise : ndarray of float64, shape (n,), or None
        The keywords of ``find_poses`` of the same names.
    templates : ndarray of int64, shape (n,), or None
        Each match's template index.
    labels : ndarray of int64, shape (n,), or None
        The labels that the file holds.
    mirrored : bool
        The file says that `src` is an image, with y down, and `dst` a map, with y up, so the pose is a mirror.
    """

    src: NDArray[np.float64]
    dst: NDArray[np.float64]
    rows: NDArray[np.int64]
    source: Source = field(kw_only=True)
    pair: Pair | None = None
    scores: NDArray[np.float64] | None = None
    scales: NDArray[np.float64] | None = None
    angles: NDArray[np.float64] | None = None
    noise: NDArray[np.float64] | None = None
    templates: NDArray[np.int64] | None = None
    labels: NDArray[np.int64] | None = None
    mirrored: bool = False
    unit: str = "index"  # what `rows` counts, for messages

    @property
    def name(self) -> str:
        """The file's name as it was given, and the pair if there is one."""
        return pair_name(self.source.name, self.pair)

    @property
    def hints(self) -> dict[str, NDArray[np.float64]]:
        """The keywords for ``find_poses`` that the file holds."""
        return {key: getattr(self, key) for key in HINTS if getattr(self, key) is not None}

    def __len__(self) -> int:
        return len(self.src)

    def __repr__(self) -> str:
        return f"<MatchSet {self.name!r}: {len(self)} matches, {self.src.shape[1]}D to {self.dst.shape[1]}D>"


def build_matches(
    source: Source,
    arrays: Mapping[str, NDArray[Any]],
    rows: NDArray[Any] | None = None,
    *,
    unit: str = "index",
    pair: Pair | None = None,
    mirrored: bool = False,
) -> MatchSet:
    """Check arrays, keyed by the fields of `MatchSet`, and freeze them. `unit` says what `rows` counts."""
    place = pair_place(pair) if pair else ""
    src, dst = arrays["src"], arrays["dst"]
    if src.ndim != 2 or dst.ndim != 2 or (src.shape[1], dst.shape[1]) not in {(2, 2), (3, 3), (3, 2)}:
        raise source.error(
            f"expected one point a row, 2D to 2D, 3D to 3D or 3D to 2D; src is {src.shape} and dst {dst.shape}", place
        )
    count = len(src)
    source.check_count(count, place)
    rows = np.arange(count) if rows is None else rows
    checked: dict[str, Any] = {"rows": np.asarray(rows, np.int64)}
    for key, stored in arrays.items():
        values = np.ascontiguousarray(stored, np.float64)
        expected = (count, *values.shape[1:]) if key in ("src", "dst") else (count,)
        if values.shape != expected:
            raise source.error(f"{key} has shape {values.shape}, but src has {count} points", place)
        whole = key in INDICES
        valid = (np.abs(values) <= LARGEST_INDEX) & (values == np.rint(values)) if whole else np.isfinite(values)
        if not valid.all():
            first = np.argwhere(~valid)[0][0]
            cause = f"{key} must be {'whole numbers' if whole else 'finite'}, not {values[first].tolist()}"
            raise source.error(cause, f"{place}, {unit} {rows[first]}".removeprefix(", "))
        checked[key] = values.astype(np.int64) if whole else values
    for values in checked.values():
        values.flags.writeable = False
    return MatchSet(source=source, pair=pair, mirrored=mirrored, unit=unit, **checked)
