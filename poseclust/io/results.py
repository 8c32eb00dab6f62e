"""Results as versioned JSON that loads back whole. docs/formats.md describes the format."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import models
from ..bayes.gaussian import Frame, Gaussian
from ..camera import Camera
from ..results import Clustering, Pose
from .atomic import atomic_write
from .source import Pair, Source, StrPath

FORMAT, VERSION = "poseclust-result", 1
HEAD: dict[str, Any] = {"format": FORMAT, "version": VERSION}
TERMS = {"U": ("likelihood", "unary", "pair"), "E": ("likelihood", "pair", "clusters")}
EDGE_COLUMNS = {"first": int, "second": int, "difference": float, "potential": float, "cut": bool}
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # strict JSON has no such numbers

Array = NDArray[Any]
Document = dict[str, Any]


class Outcome(NamedTuple):
    """What came of one pair in a batch.

    Attributes
    ----------
    result : Clustering or None
        None if the pair was bad. Finding nothing is no error.
    error : str or None
        What was wrong with it.
    file : str or None
        The file that it came from, as that was named.
    pair : tuple of two str, or None
        Its images, in formats that hold many pairs.
    """

    result: Clustering | None
    error: str | None = None
    file: str | None = None
    pair: Pair | None = None


def save_result(
    path: StrPath,
    result: Pose | Clustering,
    *,
    field: bool = True,
    inputs: Iterable[StrPath | None] = (),
    overwrite: bool = False,
) -> None:
    """Write a result as one line of strict JSON, at full precision and atomically.

    Parameters
    ----------
    path : str or path-like
        The file to write, or ``"-"`` for standard output.
    result : Pose or Clustering
    field : bool
        Keep a clustering's `field` and graph, which are most of the file.
    inputs : iterable of path-like
        Files that must not be replaced, such as the one that the matches came from.
    overwrite : bool
        Allow `path` to be one of the `inputs`.
    """
    line = json_line(to_document(result, field=field))
    with atomic_write(path, inputs=inputs, overwrite=overwrite) as stream:
        stream.write(line)


def load_result(path: StrPath) -> Pose | Clustering:
    """Read what `save_result` or the command wrote.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.

    Returns
    -------
    Pose or Clustering

    Raises
    ------
    ValueError
        If the file is malformed or of a newer version. The message names the file and the entry.
    """
    source = Source.locate(path)
    with source.blame(ValueError, RecursionError):
        try:
            return from_document(json.loads(source.read_bytes()))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                raise ValueError(
                    f"more follows the first result, at line {error.lineno}; iter_results reads a batch"
                ) from None
            raise


def iter_results(path: StrPath) -> Iterator[Outcome]:
    """Stream the JSON Lines that ``poseclust find`` wrote for many pairs.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.

    Yields
    ------
    Outcome
    """
    source = Source.locate(path)
    with source.open() as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                with source.blame(ValueError, RecursionError, place=f"line {number}"):
                    outcome = _outcome(_versioned(json.loads(line)))
                yield outcome


def json_line(document: Document) -> bytes:
    """Give a document as a line of ASCII, in which names hold no control characters."""
    return json.dumps(document, allow_nan=False).encode() + b"\n"


def to_document(result: Pose | Clustering, *, field: bool = True) -> Document:
    """Give a result as plain dicts and lists."""
    if isinstance(result, Pose):
        return HEAD | {"kind": "pose"} | _pose_document(result)
    if not isinstance(result, Clustering):
        raise ValueError(f"result must be a Pose or a Clustering; got {type(result).__name__}")
    has_field = field and not any(isinstance(each, _Stored) and each.graph is None for each in result.snapshots)
    energies = result.energy._asdict()
    return HEAD | {
        "kind": "clustering",
        "reason": result.reason,
        "poses": [_pose_document(pose) for pose in result.poses],
        "labels": result.labels.tolist(),
        "probabilities": _listed(result.probabilities),
        "energy": {name: {term: _listed(values) for term, values in energies[name].items()} for name in TERMS},
        "field": _field_document(result) if has_field else None,
    }


def outcome_document(outcome: Outcome, *, field: bool) -> Document:
    """Give a line of a batch as plain dicts and lists."""
    origin = HEAD | {"file": outcome.file, "pair": outcome.pair and list(outcome.pair)}
    if outcome.result is None:
        return origin | {"kind": "error", "error": outcome.error}
    return origin | to_document(outcome.result, field=field)


def from_document(document: Any) -> Pose | Clustering:
    """Check what `to_document` gave, and build the result."""
    entries = _versioned(document)
    return _pose(entries) if entries.choice("kind", ("pose", "clustering")) == "pose" else _clustering(entries)


def _versioned(document: Any) -> "_Entries":
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'expected a saved result, whose "format" is "{FORMAT}"')
    entries = _Entries(document, "")
    version = entries.whole("version")
    if version != VERSION:
        advice = "; upgrade poseclust" if version > VERSION else ""
        raise ValueError(f"the result has format version {version}, and this poseclust reads {VERSION}{advice}")
    return entries


def _listed(values: ArrayLike | None) -> Any:
    """Numbers as nested lists, with the names of those that are not finite."""
    if values is None:
        return None
    array = np.asarray(values)
    odd = ~np.isfinite(array)
    if odd.any():
        array = array.astype(object)
        array[odd] = [NOT_FINITE[str(value)] for value in array[odd]]
    return array.tolist()


def _pose_document(pose: Pose) -> Document:
    gaussian = pose.gaussian
    frames = {"src": gaussian.src, "dst": gaussian.dst}
    return {
        "model": pose.model,
        "matrix": _listed(pose.matrix),
        "std": _listed(pose.std),
        "parameters": {
            name: {"value": _listed(value), "std": _listed(std)} for name, (value, std) in pose.parameters.items()
        },
        "noise": _listed(pose.noise),
        "noise_source": pose.noise_source,
        "log_odds": _listed(pose.log_odds),
        "template": _listed(pose.template),
        "corners": _listed(pose.corners),
        "outline": _listed(pose.outline),
        "camera": _listed(pose.camera),
        "distortion": _listed(pose.lens and pose.lens.distortion),
        "steps": int(pose.steps),
        "converged": bool(pose.converged),
        "twin_probability": _listed(pose.twin_probability),
        "twin": None if pose.twin is None else _pose_document(pose.twin),
        "indices": pose.indices.tolist(),
        "covariance": _listed(pose.covariance),
        "posterior": {"mean": _listed(gaussian.mean), "root": _listed(gaussian.root)}
        | {side: {"centre": _listed(frame.centre), "scale": _listed(frame.scale)} for side, frame in frames.items()},
    }


def _field_document(result: Clustering) -> Document:
    parts = [snapshot.edges() for snapshot in result.snapshots]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)] or [np.empty(0)] * len(EDGE_COLUMNS)
    return {"matrices": _listed(result.field), "edges": dict(zip(EDGE_COLUMNS, map(_listed, columns), strict=True))}


class _Entries:
    """A JSON object whose entries are checked as they are taken. Errors name the entry."""

    def __init__(self, document: Any, place: str) -> None:
        if not isinstance(document, dict):
            raise ValueError(f"{place.rstrip('.')} must be an object")
        self.document, self.place = document, place

    def expect(self, holds: Any, key: str, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{self.place}{key} must be {wanted}")

    def raw(self, key: str) -> Any:
        if key not in self.document:
            raise ValueError(f"{self.place}{key} is missing")
        return self.document[key]

    def has(self, key: str) -> bool:
        return self.raw(key) is not None

    def within(self, key: str) -> "_Entries":
        return _Entries(self.raw(key), f"{self.place}{key}.")

    def value(self, key: str, kind: type) -> Any:
        self.expect(type(self.raw(key)) is kind, key, f"of type {kind.__name__}")
        return self.raw(key)

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        self.expect(self.raw(key) in choices, key, f"one of {', '.join(choices)}")
        return self.raw(key)

    def array(self, key: str, *shape: int | None, kind: type = float, finite: bool = True) -> Array:
        """An array of this shape, where None is any length."""
        cells = np.array(self.raw(key), object)
        fits = cells.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, cells.shape, strict=True))
        wanted = f"of shape ({', '.join('n' if n is None else str(n) for n in shape)})" if shape else "a number"
        self.expect(fits, key, wanted)
        kinds = {bool} if kind is bool else {int, float}  # JSON has one kind of number, so 1.0 is whole
        odd = (cell for cell in cells.flat if type(cell) not in kinds)
        sound = all(kind is float and not finite and cell in NOT_FINITE.values() for cell in odd)
        self.expect(sound, key, f"made of finite values of type {kind.__name__}")
        try:
            values: Array = cells.astype(kind)
        except (OverflowError, ValueError):
            raise ValueError(f"{self.place}{key} holds a number that is out of range") from None
        self.expect(kind is not int or (values == cells).all(), key, "made of whole numbers")
        self.expect(not finite or np.isfinite(values).all(), key, "finite")
        return values

    def whole(self, key: str) -> int:
        return int(self.array(key, kind=int))

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = float(self.array(key, finite=False))
        self.expect(low <= value <= high, key, f"from {low} to {high}")
        return value


def _frame(entries: _Entries) -> Frame:
    scale = float(entries.array("scale"))
    entries.expect(scale > 0, "scale", "positive")
    return Frame(tuple(entries.array("centre", None).tolist()), scale)


def _pose(entries: _Entries) -> Pose:
    model, posterior = entries.choice("model", models.NAMES), entries.within("posterior")
    src, dst = _frame(posterior.within("src")), _frame(posterior.within("dst"))
    models.lookup(model, len(src.centre), len(dst.centre))  # refuses dimensions that the class does not have
    shape = len(dst.centre) + 1, len(src.centre) + 1
    lens = None
    if model == "pnp":
        distortion = entries.array("distortion", None) if entries.has("distortion") else None
        lens = Camera.checked(entries.array("camera", 3, 3), distortion)
    pose = Pose(
        model=model,
        gaussian=Gaussian(posterior.array("mean", *shape), posterior.array("root", None, *shape), src, dst),
        noise=entries.number("noise", 0),
        noise_source=entries.choice("noise_source", ("given", "learnt", "assumed")),
        indices=entries.array("indices", None, kind=int),
        log_odds=entries.number("log_odds") if entries.has("log_odds") else None,
        lens=lens,
        template=entries.whole("template") if entries.has("template") else None,
        corners=entries.array("corners", None, len(src.centre)) if entries.has("corners") else None,
        steps=entries.whole("steps"),
        converged=entries.value("converged", bool),
        twin=_pose(entries.within("twin")) if entries.has("twin") else None,
        twin_probability=entries.number("twin_probability", 0, 1),
    )
    # The matrix is there for readers. Were an edit to it ignored, the user would get a pose that they did not write.
    matrix = entries.array("matrix", shape[1], shape[1])
    entries.expect(_agrees(matrix, pose), "matrix", "the one that the posterior gives; one of the two has been edited")
    pose.matrix = matrix  # to the last bit
    return pose


def _agrees(matrix: Array, pose: Pose) -> bool:
    """To within another machine's rounding, which follows the size of the terms that cancel in each entry."""
    gaussian = pose.gaussian
    with np.errstate(all="ignore"):
        left, right = gaussian.carriers(
            pose.model, *(Frame.identity(len(f.centre)) for f in (gaussian.src, gaussian.dst))
        )
        own = pose.matrix[: len(left)]
        terms = abs(left) @ abs(gaussian.mean) @ abs(right) * abs(own).max() / abs(left @ gaussian.mean @ right).max()
        return bool((abs(matrix[: len(left)] - own) <= 1e-6 * abs(own) + 1e-12 * terms).all())


class _Stored(NamedTuple):
    """Stands in for the engine's state in a loaded `Clustering`."""

    rows: Array
    site_energies: Array
    cluster_energies: Array
    graph: tuple[Array, tuple[Array, ...]] | None  # the field's matrices and the columns of its edges

    def matrices(self) -> Array:
        return self._graph()[0]

    def edges(self) -> tuple[Array, ...]:
        return self._graph()[1]

    def _graph(self) -> tuple[Array, tuple[Array, ...]]:
        if self.graph is None:
            raise ValueError("this result was saved without its field; save it with field=True, or with --field")
        return self.graph


def _history(entries: _Entries, terms: tuple[str, ...]) -> Array:
    steps = len(entries.array(terms[0], None, finite=False))
    entries.expect(steps, terms[0], "a list of one value or more")
    return np.column_stack([entries.array(term, steps, finite=False) for term in terms])


def _graph(entries: _Entries, count: int) -> tuple[Array, tuple[Array, ...]]:
    matrices = entries.array("matrices", count, None, None, finite=False) if count else np.empty((0, 3, 3))
    edges = entries.within("edges")
    size = len(edges.value("first", list))
    columns = {name: edges.array(name, size, kind=kind, finite=False) for name, kind in EDGE_COLUMNS.items()}
    for end in ("first", "second"):
        edges.expect(((columns[end] >= 0) & (columns[end] < count)).all(), end, f"rows from 0 to {count - 1}")
    return matrices, tuple(columns.values())


def _clustering(entries: _Entries) -> Clustering:
    poses = tuple(_pose(_Entries(each, f"poses[{index}].")) for index, each in enumerate(entries.value("poses", list)))
    labels = entries.array("labels", None, kind=int)
    entries.expect(((labels >= -1) & (labels < len(poses))).all(), "labels", f"from -1 to {len(poses) - 1}")
    for index, pose in enumerate(poses):
        held = np.array_equal(np.sort(pose.indices), np.flatnonzero(labels == index))
        entries.expect(held, f"poses[{index}].indices", f"the rows whose label is {index}")
    sites, clusters = (_history(entries.within("energy").within(name), terms) for name, terms in TERMS.items())
    graph = _graph(entries.within("field"), len(labels)) if entries.has("field") else None
    stored: Any = _Stored(np.arange(len(labels)), sites, clusters, graph)
    reason = entries.value("reason", str) if entries.has("reason") else None
    return Clustering(labels, poses, entries.array("probabilities", len(labels)), reason, (stored,))


def _outcome(entries: _Entries) -> Outcome:
    file, pair = entries.document.get("file"), entries.document.get("pair")
    entries.expect(isinstance(file, str | None), "file", "a name")
    entries.expect(
        pair is None or (isinstance(pair, list) and list(map(type, pair)) == [str, str]), "pair", "two names"
    )
    names = None if pair is None else (pair[0], pair[1])
    if entries.choice("kind", ("clustering", "error")) == "error":
        return Outcome(None, entries.value("error", str), file, names)
    return Outcome(_clustering(entries), None, file, names)
