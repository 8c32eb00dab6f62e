"""Results to the entries of `schema`, and back. Each part's two directions stand side by side."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from .. import models
from ..inputs.camera import Camera
from ..inputs.lenses import MODELS
from ..kernels.records import Array
from ..models.gaussian import Frame, Gaussian
from ..results import Clustering, Pose
from ..results.clustering import TERMS
from .schema import (
    SavedClustering,
    SavedEdges,
    SavedEnergy,
    SavedError,
    SavedField,
    SavedFrame,
    SavedPose,
    SavedPosterior,
    checked,
    document_of,
    head_of,
)
from .source import Pair

EDGE_TYPES = {"first": int, "second": int, "difference": float, "potential": float, "cut": bool}
NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # strict JSON has no such numbers

type Document = dict[str, Any]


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
        return document_of("pose", _save_pose(result))
    if not isinstance(result, Clustering):
        raise ValueError(f"result must be a Pose or a Clustering; got {type(result).__name__}")
    return document_of("clustering", _save_clustering(result, field))


def from_document(document: Any) -> Pose | Clustering:
    """Check what `to_document` gave, and build the result."""
    kind = head_of(document).kind
    _expect(kind != "error", "$.kind", "pose or clustering")
    if kind == "pose":
        return _load_pose(checked(document, SavedPose), "$")
    return _load_clustering(checked(document, SavedClustering))


def outcome_document(outcome: Outcome, *, field: bool) -> Document:
    """Give a line of a batch as plain dicts and lists."""
    if outcome.result is None:
        body = document_of("error", SavedError(outcome.error or ""))
    else:
        body = to_document(outcome.result, field=field)
    return {key: body[key] for key in ("format", "version")} | {"file": outcome.file, "pair": outcome.pair} | body


def outcome_from(document: Any) -> Outcome:
    """Check what `outcome_document` gave, and build the outcome."""
    head = head_of(document)
    _expect(head.kind != "pose", "$.kind", "clustering or error")
    if head.kind == "error":
        return Outcome(None, checked(document, SavedError).error, head.file, head.pair)
    return Outcome(_load_clustering(checked(document, SavedClustering)), None, head.file, head.pair)


def _save_pose(pose: Pose) -> SavedPose:
    gaussian = pose.gaussian
    src, dst = (SavedFrame(_listed(frame.centre), _listed(frame.scale)) for frame in (gaussian.src, gaussian.dst))
    first, second = (pose.lens.src, pose.lens) if pose.lens and pose.lens.src else (pose.lens, None)
    return SavedPose(
        model=pose.model,
        matrix=_listed(pose.matrix),
        std=_listed(pose.std),
        parameters={
            name: {"value": _listed(value), "std": _listed(std)} for name, (value, std) in pose.parameters.items()
        },
        noise=_listed(pose.noise),
        misfit=pose.misfit,
        src_share=pose.src_share,
        noise_source=cast(Any, pose.noise_source),
        log_odds=_listed(pose.log_odds),
        template=_listed(pose.template),
        corners=_listed(pose.corners),
        outline=_listed(pose.outline),
        camera=_listed(pose.camera),
        distortion=_listed(first and first.distortion),
        camera_model=first.model if first else None,
        camera2=_listed(pose.camera2),
        distortion2=_listed(second and second.distortion),
        camera_model2=second.model if second else None,
        layout=cast(Any, pose.layout),
        steps=int(pose.steps),
        converged=bool(pose.converged),
        twin_probability=_listed(pose.twin_probability),
        twin=None if pose.twin is None else _save_pose(pose.twin),
        indices=pose.indices.tolist(),
        covariance=_listed(pose.covariance),
        posterior=SavedPosterior(
            _listed(gaussian.mean),
            _listed(gaussian.root),
            src,
            dst,
            _listed(gaussian.misfit),
            _listed(gaussian.extras),
            _listed(gaussian.direction),
        ),
    )


def _load_camera(matrix: Any, distortion: list[float] | None, model: str | None) -> Camera:
    if model is None:
        return Camera.checked(matrix, distortion)
    (fx, _, cx), (_, fy, cy), _ = Camera.checked(matrix, None).matrix.tolist()
    focal_lengths = [fx, fy][: MODELS[model].focal_lengths if model in MODELS else 2]
    return Camera.checked((model, [*(focal_lengths and [*focal_lengths, cx, cy]), *(distortion or ())]), None)


def _load_pose(saved: SavedPose, at: str) -> Pose:
    posterior = saved.posterior
    src, dst = (Frame(tuple(frame.centre), frame.scale) for frame in (posterior.src, posterior.dst))
    rows, columns = len(dst.centre) + 1, len(src.centre) + 1
    with _entry(f"{at}.model"):
        pose_class = models.lookup(saved.model, len(src.centre), len(dst.centre))
    _expect(
        saved.camera is not None or not pose_class.needs_camera, f"{at}.camera", "a matrix, since the pose projects"
    )
    with _entry(f"{at}.camera"):
        lens = None if saved.camera is None else _load_camera(saved.camera, saved.distortion, saved.camera_model)
    if lens and not pose_class.projects:
        _expect(saved.camera2 is not None, f"{at}.camera2", "a matrix, since the pose is between two cameras")
        with _entry(f"{at}.camera2"):
            lens = _load_camera(saved.camera2, saved.distortion2, saved.camera_model2)._replace(src=lens)
    mean = _array(posterior.mean, f"{at}.posterior.mean", rows, columns)
    root = _array(posterior.root, f"{at}.posterior.root", None, rows, columns)
    size, misfit, extras, direction = pose_class.constraints, None, None, None
    if posterior.misfit is not None:
        misfit = _array(posterior.misfit, f"{at}.posterior.misfit", size, size)
        _expect(np.trace(misfit) >= 0, f"{at}.posterior.misfit", "a covariance")
    if posterior.extras is not None:
        _expect(
            lens and (pose_class.uncalibrated or pose_class.distorted),
            f"{at}.posterior.extras",
            "null, since the pose has no lens",
        )
        extras = _array(posterior.extras, f"{at}.posterior.extras", len(root) + 1, None)
        _expect(0 < extras.shape[1] <= 1 + bool(pose_class.distorted), f"{at}.posterior.extras", "those of a lens")
    if pose_class.turning:
        direction = _array(posterior.direction or [], f"{at}.posterior.direction", 3)
        across = abs(direction @ direction - 1) + abs(direction @ _array(saved.matrix, f"{at}.matrix", 3, 3)).max()
        _expect(across < 1e-6, f"{at}.posterior.direction", "the unit translation of the matrix")
    pose = Pose(
        pose_class=pose_class,
        gaussian=Gaussian(mean, root, src, dst, misfit, extras, direction),
        layout=saved.layout,
        src_share=saved.src_share,
        noise=saved.noise,
        noise_source=saved.noise_source,
        indices=np.array(saved.indices, int),
        log_odds=saved.log_odds,
        lens=lens,
        template=saved.template,
        corners=None if saved.corners is None else _array(saved.corners, f"{at}.corners", None, len(src.centre)),
        steps=saved.steps,
        converged=saved.converged,
        twin=None if saved.twin is None else _load_pose(saved.twin, f"{at}.twin"),
        twin_probability=saved.twin_probability,
    )
    # The matrix is there for readers. Were an edit to it ignored, the user would get a pose that they did not write.
    matrix = _array(saved.matrix, f"{at}.matrix", columns, columns)
    _expect(_agrees(matrix, pose), f"{at}.matrix", "the one that the posterior gives; one of the two has been edited")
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


def _save_clustering(result: Clustering, field: bool) -> SavedClustering:
    has_field = field and not any(isinstance(each, Stored) and each.graph is None for each in result.snapshots)
    return SavedClustering(
        reason=result.reason,
        poses=[_save_pose(pose) for pose in result.poses],
        labels=result.labels.tolist(),
        probabilities=_listed(result.probabilities),
        energy=SavedEnergy(*({term: _listed(values) for term, values in each.items()} for each in result.energy)),
        field=_save_field(result) if has_field else None,
    )


def _load_clustering(saved: SavedClustering) -> Clustering:
    poses = tuple(_load_pose(pose, f"$.poses[{index}]") for index, pose in enumerate(saved.poses))
    labels = np.array(saved.labels, int)
    _expect(((labels >= -1) & (labels < len(poses))).all(), "$.labels", f"from -1 to {len(poses) - 1}")
    for index, pose in enumerate(poses):
        held = np.array_equal(np.sort(pose.indices), np.flatnonzero(labels == index))
        _expect(held, f"$.poses[{index}].indices", f"the rows whose label is {index}")
    sites, clusters = (_load_history(terms, name) for name, terms in asdict(saved.energy).items())
    graph = None if saved.field is None else _load_field(saved.field, len(labels))
    stored: Any = Stored(np.arange(len(labels)), sites, clusters, graph)
    probabilities = _array(saved.probabilities, "$.probabilities", len(labels))
    return Clustering(labels, poses, probabilities, saved.reason, (stored,))


def _load_history(terms: dict[str, list[float]], name: str) -> Array:
    """An energy's values: a row a step and a column a term."""
    histories = [terms.get(term, []) for term in TERMS[name]]
    whole = all(histories) and len(set(map(len, histories))) == 1
    _expect(whole, f"$.energy.{name}", f"lists of one length for {', '.join(TERMS[name])}")
    return np.column_stack(histories)


def _save_field(result: Clustering) -> SavedField:
    parts = [snapshot.edges() for snapshot in result.snapshots]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)] or [np.empty(0)] * len(EDGE_TYPES)
    return SavedField(_listed(result.field), SavedEdges(*map(_listed, columns)))


def _load_field(saved: SavedField, count: int) -> tuple[Array, tuple[Array, ...]]:
    matrices = _array(saved.matrices, "$.field.matrices", count, None, None) if count else np.empty((0, 3, 3))
    edges = {
        name: _array(values, f"$.field.edges.{name}", len(saved.edges.first), kind=EDGE_TYPES[name])
        for name, values in asdict(saved.edges).items()
    }
    for end in ("first", "second"):
        _expect(((edges[end] >= 0) & (edges[end] < count)).all(), f"$.field.edges.{end}", f"rows from 0 to {count - 1}")
    return matrices, tuple(edges.values())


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


def _array(values: list[Any], entry: str, *shape: int | None, kind: type = float) -> Array:
    """Nested lists as an array of this shape, where None is any length."""
    cells = np.array(values, object)  # rows of unequal length give fewer axes
    fits = cells.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, cells.shape, strict=True))
    _expect(fits, entry, f"of shape ({', '.join('n' if n is None else str(n) for n in shape)})")
    return cells.astype(kind)


def _expect(holds: Any, entry: str, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{entry} must be {wanted}")


@contextmanager
def _entry(entry: str) -> Iterator[None]:
    """Name the entry in an error of the library's own checks."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{error} - at `{entry}`") from None
