"""Matches from named arrays, as NumPy, MATLAB and JSON files hold them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..matchset import MatchSet, build_matches
from ..source import Pair, Source, pair_place
from ..table.columns import EXTRAS, column_names, find_roles, gather, namings_of, plain

POINT_NAMES = (
    ("src", "dst"),
    ("source", "target"),
    ("movingpoints", "fixedpoints"),
    ("mkpts0", "mkpts1"),
    ("points1", "points2"),
    ("pts1", "pts2"),
    ("matchedpoints1", "matchedpoints2"),
    ("keypoints0", "keypoints1"),
)
MATCH_NAMES = ("matches", "matches0")
SCORE_NAMES = {"matches": ("scores", "matchconfidence"), "matches0": ("matchingscores0",)}
NO_MATCH = -1


class NamedArrays:
    """A file's arrays, looked up in any letter case and loaded only when they are needed."""

    def __init__(self, source: Source, names: Iterable[str], load: Callable[[str], NDArray[Any]]) -> None:
        self.source, self.names, self._load = source, list(names), load

    def find(self, *wanted: str) -> str | None:
        """Give the stored name of the first of these plain names that is present."""
        for plain_name in wanted:
            found = [name for name in self.names if plain(name) == plain_name]
            if len(found) > 1:
                raise self.source.error(f"{found[0]!r} and {found[1]!r} mean the same; keep one")
            if found:
                return found[0]
        return None

    def load(self, name: str) -> NDArray[Any]:
        """Load an array of real numbers."""
        return numeric(self.source, self._load(name), repr(name))

    def load_vector(self, name: str) -> NDArray[Any]:
        """Load one value a match, be it stored as a row or as a column."""
        values = self.load(name)
        return values.ravel() if values.size == max(values.shape, default=1) else values

    def load_points(self, name: str) -> NDArray[Any]:
        """Load points, without the axis of length 1 that OpenCV or a batch of one adds."""
        points = self.load(name)
        if points.ndim == 3 and 1 in points.shape[:2]:
            return points.reshape(-1, points.shape[2])
        return points.reshape(0, 2) if points.shape == (0,) else points


def numeric(source: Source, values: NDArray[Any], what: str) -> NDArray[Any]:
    """Refuse text and complex numbers, which a cast to float would mangle."""
    if values.dtype.kind not in "biuf":
        raise source.error(f"{what} must hold real numbers, not {values.dtype}")
    return values


def read_matrix(source: Source, matrix: NDArray[Any]) -> MatchSet:
    """Read an array with one match a row."""
    if matrix.dtype.names:
        return read_named(NamedArrays(source, matrix.dtype.names, matrix.__getitem__))
    numeric(source, matrix, "the array")
    if matrix.ndim != 2:
        raise source.error(f"expected a table with one match a row, not an array of shape {matrix.shape}")
    roles = find_roles(source, column_names(source, matrix.shape[1]))
    return build_matches(source, gather({role: matrix[:, index] for role, index in roles.items()}))


def read_named(arrays: NamedArrays) -> MatchSet:
    """Read two arrays of points, keypoints with indices, one array a coordinate, or a lone table."""
    source = arrays.source
    for src_name, dst_name in POINT_NAMES:
        if (src := arrays.find(src_name)) and (dst := arrays.find(dst_name)):
            points = {"src": arrays.load_points(src), "dst": arrays.load_points(dst)}
            if src_name == "keypoints0":
                if arrays.find(*MATCH_NAMES):
                    return _read_indexed(arrays, points["src"], points["dst"])
                if not arrays.find("confidence", "mconf"):  # LoFTR's keypoints come matched, with a confidence
                    raise source.error("keypoints0 and keypoints1 need an array 'matches' that pairs them")
            return build_matches(source, points | _load_extras(arrays, len(points["src"])))
    if namings_of(arrays.names):
        roles = find_roles(source, arrays.names)
        columns = {role: arrays.load_vector(arrays.names[index]) for role, index in roles.items()}
        if len({values.shape for values in columns.values()}) > 1 or columns["x1"].ndim != 1:
            shapes = {arrays.names[roles[role]]: values.shape for role, values in columns.items()}
            raise source.error(f"expected columns of one length, not {shapes}")
        return build_matches(source, gather(columns))
    if len(arrays.names) == 1:
        return read_matrix(source, arrays.load(arrays.names[0]))
    raise source.error(
        "expected src and dst; keypoints0, keypoints1 and matches; movingPoints and fixedPoints; "
        f"or x1, y1, x2 and y2. Found {arrays.names[:12]}"
    )


def _load_extras(arrays: NamedArrays, count: int) -> dict[str, NDArray[Any]]:
    extras = {role: arrays.load_vector(name) for role, names in EXTRAS.items() if (name := arrays.find(*names))}
    if "noise" in extras and extras["noise"].size == 1:
        extras["noise"] = np.repeat(extras["noise"], count)
    return extras


def _read_indexed(arrays: NamedArrays, first: NDArray[Any], second: NDArray[Any]) -> MatchSet:
    key = next(key for key in MATCH_NAMES if arrays.find(key))
    matches = arrays.load(arrays.find(key) or key)
    if matches.shape[:1] == (1,) and matches.shape[1:] not in ((), (2,)):  # a batch of one
        matches = matches[0]
    if matches.shape == (0,) and len(first):
        matches = matches.reshape(0, 2)
    scores = arrays.find(*SCORE_NAMES[key], *EXTRAS["scores"])
    return pair_keypoints(arrays.source, first, second, matches, arrays.load_vector(scores) if scores else None)


def check_indices(source: Source, indices: NDArray[Any], counts: tuple[int, int], place: str = "") -> NDArray[np.intp]:
    """Check that (k, 2) indices point at keypoints, of which the two images have `counts`."""
    valid = (indices >= 0) & (indices < counts) & (indices == np.floor(indices))
    if not valid.all():
        wrong = indices[~valid.all(axis=1)][0].tolist()
        raise source.error(f"the match {wrong} is not among the {counts[0]} and {counts[1]} keypoints", place)
    return indices.astype(np.intp)


def pair_keypoints(
    source: Source,
    first: NDArray[Any],
    second: NDArray[Any],
    matches: NDArray[Any],
    scores: NDArray[Any] | None,
    *,
    pair: Pair | None = None,
    swap: bool = False,
) -> MatchSet:
    """Pair keypoints by (k, 2) indices, or by each first keypoint's partner. `swap` makes the second ones src."""
    place = pair_place(pair) if pair else ""
    if first.ndim != 2 or second.ndim != 2:
        raise source.error(f"expected one keypoint a row, not shapes {first.shape} and {second.shape}", place)
    if matches.shape == (len(first),):
        matches = np.column_stack([np.arange(len(first)), matches])
    elif matches.shape[1:] != (2,):
        raise source.error(f"matches must have shape ({len(first)},) or (k, 2), not {matches.shape}", place)
    if scores is not None and scores.shape != (len(matches),):
        raise source.error(f"scores must have shape ({len(matches)},), not {scores.shape}", place)
    rows = np.flatnonzero((matches != NO_MATCH).all(axis=1))
    indices = check_indices(source, matches[rows], (len(first), len(second)), place)
    src, dst = first[indices[:, 0]], second[indices[:, 1]]
    arrays = {"src": dst, "dst": src} if swap else {"src": src, "dst": dst}
    if scores is not None:
        arrays["scores"] = scores[rows]
    return build_matches(source, arrays, rows, pair=pair)
