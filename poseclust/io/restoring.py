"""From the JSON of a result back to the result, checking every entry."""

from typing import Any

import numpy as np

from .. import models
from ..inputs.camera import Camera
from ..kernels.records import Array
from ..models.gaussian import Frame, Gaussian
from ..results import Clustering, Pose
from ..results.clustering import TERMS
from .documents import EDGE_COLUMNS, FORMAT, VERSION, Outcome, Stored
from .entries import Entries


def from_document(document: Any) -> Pose | Clustering:
    """Check what `to_document` gave, and build the result."""
    entries = _versioned(document)
    return _pose(entries) if entries.choice("kind", ("pose", "clustering")) == "pose" else _clustering(entries)


def _versioned(document: Any) -> Entries:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'expected a saved result, whose "format" is "{FORMAT}"')
    entries = Entries(document, "")
    version = entries.whole("version")
    if version != VERSION:
        advice = "; upgrade poseclust" if version > VERSION else ""
        raise ValueError(f"the result has format version {version}, and this poseclust reads {VERSION}{advice}")
    return entries


def _frame(entries: Entries) -> Frame:
    scale = float(entries.array("scale"))
    entries.expect(scale > 0, "scale", "positive")
    return Frame(tuple(entries.array("centre", None).tolist()), scale)


def _pose(entries: Entries) -> Pose:
    model, posterior = entries.choice("model", models.NAMES), entries.within("posterior")
    src, dst = _frame(posterior.within("src")), _frame(posterior.within("dst"))
    pose_class = models.lookup(
        model, len(src.centre), len(dst.centre)
    )  # refuses dimensions that the class does not have
    shape = len(dst.centre) + 1, len(src.centre) + 1
    lens = None
    if pose_class.needs_camera:
        distortion = entries.array("distortion", None) if entries.has("distortion") else None
        lens = Camera.checked(entries.array("camera", 3, 3), distortion)
    pose = Pose(
        pose_class=pose_class,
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
        left, right = pose.pose_class.carriers(
            gaussian, *(Frame.identity(len(f.centre)) for f in (gaussian.src, gaussian.dst))
        )
        own = pose.matrix[: len(left)]
        terms = abs(left) @ abs(gaussian.mean) @ abs(right) * abs(own).max() / abs(left @ gaussian.mean @ right).max()
        return bool((abs(matrix[: len(left)] - own) <= 1e-6 * abs(own) + 1e-12 * terms).all())


def _history(entries: Entries, terms: tuple[str, ...]) -> Array:
    steps = len(entries.array(terms[0], None, finite=False))
    entries.expect(steps, terms[0], "a list of one value or more")
    return np.column_stack([entries.array(term, steps, finite=False) for term in terms])


def _graph(entries: Entries, count: int) -> tuple[Array, tuple[Array, ...]]:
    matrices = entries.array("matrices", count, None, None, finite=False) if count else np.empty((0, 3, 3))
    edges = entries.within("edges")
    size = len(edges.value("first", list))
    columns = {name: edges.array(name, size, kind=kind, finite=False) for name, kind in EDGE_COLUMNS.items()}
    for end in ("first", "second"):
        edges.expect(((columns[end] >= 0) & (columns[end] < count)).all(), end, f"rows from 0 to {count - 1}")
    return matrices, tuple(columns.values())


def _clustering(entries: Entries) -> Clustering:
    poses = tuple(_pose(Entries(each, f"poses[{index}].")) for index, each in enumerate(entries.value("poses", list)))
    labels = entries.array("labels", None, kind=int)
    entries.expect(((labels >= -1) & (labels < len(poses))).all(), "labels", f"from -1 to {len(poses) - 1}")
    for index, pose in enumerate(poses):
        held = np.array_equal(np.sort(pose.indices), np.flatnonzero(labels == index))
        entries.expect(held, f"poses[{index}].indices", f"the rows whose label is {index}")
    sites, clusters = (_history(entries.within("energy").within(name), terms) for name, terms in TERMS.items())
    graph = _graph(entries.within("field"), len(labels)) if entries.has("field") else None
    stored: Any = Stored(np.arange(len(labels)), sites, clusters, graph)
    reason = entries.value("reason", str) if entries.has("reason") else None
    return Clustering(labels, poses, entries.array("probabilities", len(labels)), reason, (stored,))


def outcome_from(document: Any) -> Outcome:
    entries = _versioned(document)
    file, pair = entries.document.get("file"), entries.document.get("pair")
    entries.expect(isinstance(file, str | None), "file", "a name")
    entries.expect(
        pair is None or (isinstance(pair, list) and list(map(type, pair)) == [str, str]), "pair", "two names"
    )
    names = None if pair is None else (pair[0], pair[1])
    if entries.choice("kind", ("clustering", "error")) == "error":
        return Outcome(None, entries.value("error", str), file, names)
    return Outcome(_clustering(entries), None, file, names)
