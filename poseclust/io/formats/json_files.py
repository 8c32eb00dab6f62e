"""JSON: an object of arrays, a list of rows, a list of objects, or BigWarp's landmarks."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..matchset import MatchSet, build_matches
from ..source import Source, open_text
from ..table.columns import plain
from .arrays import NamedArrays, read_matrix, read_named

WRAPPERS = ("matches", "correspondences", "data")
LANDMARKS = ("movingPoints", "fixedPoints", "active")


def read_json(source: Source) -> MatchSet:
    """Read matches from any of the three shapes, which may be wrapped in an object."""
    content = _parse(source)
    if source.arrays is None and (landmarks := _find_landmarks(content)):
        return _read_landmarks(source, landmarks)
    content = _unwrap(content, source.arrays or ())
    if isinstance(content, list) and content and isinstance(content[0], dict):
        return _read_objects(source, content)
    if isinstance(content, list):
        if source.arrays is not None:
            raise source.error("a list of rows holds no named arrays; leave out the arrays option")
        return read_matrix(source, _to_array(source, content, "the list") if content else np.empty((0, 4)))
    if isinstance(content, dict):
        return read_named(NamedArrays(source, content, lambda key: _to_array(source, content[key], repr(key))))
    raise source.error("expected an object with src and dst, or a list of matches")


def deactivate_json_landmarks(source: Source, rows: Iterable[int]) -> bytes:
    """Give BigWarp's landmarks or project with these landmarks inactive."""
    content = _parse(source, whole=int)
    if source.arrays is not None or not (landmarks := _find_landmarks(content)):
        raise source.error("outliers can be taken out of JSON only if it is BigWarp's; write a table instead")
    off = set(rows)
    landmarks["active"] = [row not in off and state for row, state in enumerate(_landmark_lists(source, landmarks)[-1])]
    return f"{json.dumps(content, indent=2)}\n".encode()


def _parse(source: Source, whole: type = float) -> Any:
    def unique(items: list[tuple[str, Any]]) -> dict[str, Any]:
        content = dict(items)
        if len(content) < len(items):
            raise source.error(
                f"an object holds the key {Counter(key for key, _ in items).most_common(1)[0][0]!r} twice"
            )
        return content

    with source.blame(RecursionError):
        try:
            return json.load(open_text(source.read_utf8()), object_pairs_hook=unique, parse_int=whole)
        except json.JSONDecodeError as error:
            raise source.error(
                f"not valid JSON: {error.msg} at column {error.colno}", f"line {error.lineno}"
            ) from error


def _find_landmarks(content: Any) -> dict[str, Any] | None:
    """BigWarp keeps them in ``landmarks``, which a project keeps in ``Transform``."""
    for key in ("Transform", "landmarks"):
        content = content.get(key, content) if isinstance(content, dict) else content
    return content if isinstance(content, dict) and content.keys() >= set(LANDMARKS) else None


def _landmark_lists(source: Source, landmarks: dict[str, Any]) -> list[list[Any]]:
    lists = [landmarks[key] for key in LANDMARKS]
    if not all(isinstance(each, list) for each in lists) or len(set(map(len, lists))) > 1:
        raise source.error(f"expected {', '.join(LANDMARKS)} to be lists of one length")
    return lists


def _read_landmarks(source: Source, landmarks: dict[str, Any]) -> MatchSet:
    """Read the active landmarks. The others may hold anything for a point that is not yet placed."""
    *sides, active = _landmark_lists(source, landmarks)
    for index, state in enumerate(active):
        if state not in (True, False):
            raise source.error(f"'active' is {json.dumps(state)[:40]}; expected true or false", f"index {index}")
    rows = np.flatnonzero(active)
    src, dst = (
        _to_array(source, [points[row] for row in rows], repr(key), rows) if len(rows) else np.empty((0, 2))
        for key, points in zip(LANDMARKS, sides, strict=False)
    )
    return build_matches(source, {"src": src, "dst": dst}, rows)


def _unwrap(content: Any, chosen: tuple[str, ...]) -> Any:
    """Step into ``{"matches": ...}``, unless the points are beside it and it holds indices."""
    if not isinstance(content, dict) or {"keypoints0", "src"} & set(map(plain, content)) or content.keys() & chosen:
        return content
    inner = [value for key, value in content.items() if plain(key) in WRAPPERS]
    if len(inner) != 1:
        return content
    if "columns" in content and isinstance(inner[0], list):  # pandas' "split" layout, whose order we must not guess
        return content
    return inner[0]


def _read_objects(source: Source, matches: list[Any]) -> MatchSet:
    for index, match in enumerate(matches):
        if not isinstance(match, dict):
            raise source.error("expected an object, like the first match", f"index {index}")
    keys = dict.fromkeys(key for match in matches for key in match)
    names = [key for key in keys if not (plain(key) == "label" and isinstance(matches[0].get(key), str))]
    return read_named(
        NamedArrays(source, names, lambda key: _to_array(source, [match.get(key) for match in matches], repr(key)))
    )


def _to_array(source: Source, values: Any, what: str, indices: Iterable[int] | None = None) -> np.ndarray:
    """Convert a number, a list of them or a list of rows. NumPy alone would take true and null for numbers."""
    items = values if isinstance(values, list) else [values]
    source.check_count(len(items))
    for index, item in enumerate(items) if indices is None else zip(indices, items, strict=True):
        if not all(isinstance(number, float) for number in (item if isinstance(item, list) else [item])):
            found = "nothing" if item is None else json.dumps(item)[:60]
            raise source.error(f"{what} must hold numbers, found {found}", f"index {index}")
        if type(item) is not type(items[0]) or (isinstance(item, list) and len(item) != len(items[0])):
            raise source.error(f"the rows of {what} differ in length", f"index {index}")
    return np.array(items, np.float64)
