"""Matches from named arrays, as NumPy, MATLAB and JSON files hold them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..matchset import MatchSet, build_matches
from ..source import MatchFileError, Pair, Source, pair_place
from ..table.columns import EXTRAS, column_names, find_roles, gather, is_image_to_map, namings_of, plain

POINT_NAMES = (
    ("src", "dst"),
    ("source", "target"),
    ("movingpoints", "fixedpoints"),
    ("mkpts0", "mkpts1"),
    ("mkpts0f", "mkpts1f"),
    ("points1", "points2"),
    ("pts1", "pts2"),
    ("matchedpoints1", "matchedpoints2"),
    ("keypoints0", "keypoints1"),
)
# Usual in a saved workspace, where an array called scale or sigma may be anything, so only the points are read.
WORKSPACE_NAMES = (
    ("inputpoints", "basepoints"),
    ("srcpoints", "dstpoints"),
    ("srcpts", "dstpts"),
    ("points0", "points1"),
    ("pts0", "pts1"),
    ("x1", "x2"),
    ("p1", "p2"),
)
NAMES_SHOWN = 40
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
                raise self.source.error(
                    f"{found[0]!r} and {found[1]!r} mean the same; keep one, or choose with the arrays option"
                )
            if found:
                return found[0]
        return None

    def find_points(self) -> tuple[str, str] | None:
        """Give the stored names of src and dst, if they are known ones."""
        for src_name, dst_name in POINT_NAMES + (() if namings_of(self.names) else WORKSPACE_NAMES):
            if (src := self.find(src_name)) and (dst := self.find(dst_name)):
                return src, dst
        return None

    def unknown(self, cause: str) -> MatchFileError:
        """Build an error that lists the arrays."""
        shown = self.names[:NAMES_SHOWN] + ["..."] * (len(self.names) > NAMES_SHOWN)
        return self.source.error(f"{cause}. Found {shown}; name src and dst among them with the arrays option")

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
    names = column_names(source, matrix.shape[1])
    roles = find_roles(source, names)
    columns = {role: matrix[:, index] for role, index in roles.items()}
    return build_matches(source, gather(columns), mirrored=is_image_to_map(names, roles))


def read_named(arrays: NamedArrays) -> MatchSet:
    """Read two arrays of points, keypoints with indices, one array a coordinate, or a lone table."""
    source = arrays.source
    if source.arrays is not None:
        return _read_chosen(arrays, source.arrays)
    if names := arrays.find_points():
        return _read_points(arrays, *names)
    if namings_of(arrays.names):
        roles = find_roles(source, arrays.names)
        columns = {role: arrays.load_vector(arrays.names[index]) for role, index in roles.items()}
        if len({values.shape for values in columns.values()}) > 1 or columns["x1"].ndim != 1:
            shapes = {arrays.names[roles[role]]: values.shape for role, values in columns.items()}
            raise source.error(f"expected columns of one length, not {shapes}")
        return build_matches(source, gather(columns), mirrored=is_image_to_map(arrays.names, roles))
    if len(arrays.names) == 1:
        return read_matrix(source, arrays.load(arrays.names[0]))
    raise arrays.unknown(
        "expected src and dst; keypoints0, keypoints1 and matches; movingPoints and fixedPoints; or x1, y1, x2 and y2"
    )


def _read_chosen(arrays: NamedArrays, names: tuple[str, ...]) -> MatchSet:
    for name in names:
        if name not in arrays.names:
            raise arrays.unknown(f"there is no array {name!r}")
    if len(names) == 1:
        return read_matrix(arrays.source, arrays.load(names[0]))
    return build_matches(arrays.source, _matched(*map(arrays.load_points, names)))


def _read_points(arrays: NamedArrays, src_name: str, dst_name: str) -> MatchSet:
    source, src, dst = arrays.source, arrays.load_points(src_name), arrays.load_points(dst_name)
    if plain(src_name) == "keypoints0":
        if arrays.find(*MATCH_NAMES):
            return _read_indexed(arrays, src, dst)
        if not arrays.find("confidence", "mconf"):  # LoFTR's keypoints come matched, with a confidence
            raise source.error("keypoints0 and keypoints1 need an array 'matches' that pairs them")
    if (batch := arrays.find("mbids", "batchindexes")) and len(np.unique(arrays.load(batch))) > 1:
        raise source.error(f"{batch!r} shows the matches of several pairs of images; save each pair on its own")
    points = _matched(src, dst)
    if (plain(src_name), plain(dst_name)) in WORKSPACE_NAMES:
        return build_matches(source, points)
    return build_matches(source, points | _load_extras(arrays, len(points["src"])))


def _matched(src: NDArray[Any], dst: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Give matched points one a row, without a homogeneous 1. They are stored in columns if rows make no sense."""
    if src.ndim != 2 or dst.ndim != 2:
        return {"src": src, "dst": dst}
    if src.shape[1] == dst.shape[1] > 3 and {len(src), len(dst)} <= {2, 3, 4} and not _ends_in_ones(src):
        src, dst = src.T, dst.T
    # Before 2D pixels, a src whose z is 1 throughout is a flat target.
    homogeneous = _ends_in_ones(dst)
    return {
        "src": src[:, :-1] if _ends_in_ones(src) and (homogeneous or src.shape[1] == 4) else src,
        "dst": dst[:, :-1] if homogeneous else dst,
    }


def _ends_in_ones(points: NDArray[Any]) -> bool:
    return len(points) > 1 and points.shape[1] in (3, 4) and bool((points[:, -1] == 1).all())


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
