"""Results as the plain dicts and lists of their JSON, which docs/formats.md describes."""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.records import Array
from ..results import Clustering, Pose
from ..results.clustering import TERMS
from .source import Pair

FORMAT, VERSION = "poseclust-result", 1
HEAD: dict[str, Any] = {"format": FORMAT, "version": VERSION}
EDGE_COLUMNS = {"first": int, "second": int, "difference": float, "potential": float, "cut": bool}
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # strict JSON has no such numbers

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


class Stored(NamedTuple):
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


def json_line(document: Document) -> bytes:
    """Give a document as a line of ASCII, in which names hold no control characters."""
    return json.dumps(document, allow_nan=False).encode() + b"\n"


def to_document(result: Pose | Clustering, *, field: bool = True) -> Document:
    """Give a result as plain dicts and lists."""
    if isinstance(result, Pose):
        return HEAD | {"kind": "pose"} | _pose_document(result)
    if not isinstance(result, Clustering):
        raise ValueError(f"result must be a Pose or a Clustering; got {type(result).__name__}")
    has_field = field and not any(isinstance(each, Stored) and each.graph is None for each in result.snapshots)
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
