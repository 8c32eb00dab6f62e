"""The entries of a result file, which docs/formats.md describes. msgspec checks their types and ranges.

An entry that a later version adds has a default, so that earlier files still load.
"""

import sys
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from .source import Pair

FORMAT = "poseclust-result"
VERSIONS = (1, 2)  # all are read, and the last is written

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Matrix = list[list[Finite]]
History = Annotated[list[float], Meta(min_length=1)]


class Version(Struct):
    """Read before the rest, whose shape it decides."""

    version: Whole


class Head(Struct):
    """What a document holds, and for a line of a batch, where that came from."""

    kind: Literal["pose", "clustering", "error"]
    file: str | None = None
    pair: Pair | None = None


class SavedError(Struct):
    error: str


class SavedFrame(Struct):
    centre: list[Finite]
    scale: Annotated[float, Meta(gt=0, le=sys.float_info.max)]


class SavedPosterior(Struct):
    mean: Matrix
    root: list[Matrix]
    src: SavedFrame
    dst: SavedFrame
    misfit: Matrix | None = None
    extras: Matrix | None = None
    direction: list[Finite] | None = None


class SavedPose(Struct, kw_only=True):
    """Entries of type `Any` are for other programs. Loading derives them from the posterior."""

    model: str
    matrix: Matrix
    std: Any = None
    parameters: Any = None
    noise: Annotated[float, Meta(ge=0)]
    misfit: Any = None
    src_share: Probability = 0.0
    noise_source: Literal["given", "learnt", "assumed"]
    log_odds: float | None
    template: Whole | None
    corners: Matrix | None
    outline: Any = None
    camera: Matrix | None
    distortion: list[Finite] | None
    camera_model: str | None = None
    camera2: Matrix | None = None
    distortion2: list[Finite] | None = None
    camera_model2: str | None = None
    layout: Literal["general", "planar", "rotation"] | None = None
    steps: Whole
    converged: bool
    twin_probability: Probability
    twin: SavedPose | None
    indices: list[Whole]
    covariance: Any = None
    posterior: SavedPosterior


class SavedEnergy(Struct):
    """The history of each term."""

    U: dict[str, History]
    E: dict[str, History]


class SavedEdges(Struct):
    first: list[Whole]
    second: list[Whole]
    difference: list[float]
    potential: list[float]
    cut: list[bool]


class SavedField(Struct):
    matrices: list[list[list[float]]]
    edges: SavedEdges


class SavedClustering(Struct):
    reason: str | None
    poses: list[SavedPose]
    labels: list[Whole]
    probabilities: list[Finite]
    energy: SavedEnergy
    field: SavedField | None


def checked[Saved: Struct](document: Any, kind: type[Saved]) -> Saved:
    """Give parsed JSON as this structure, or raise a `ValueError` that names the entry."""
    try:
        return msgspec.convert(document, kind, strict=False)  # takes 1.0 for a whole number and "NaN" for a float
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def head_of(document: Any) -> Head:
    """Refuse JSON that is no result, or one of a version that is not read."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'expected a saved result, whose "format" is "{FORMAT}"')
    version, newest = checked(document, Version).version, VERSIONS[-1]
    if version not in VERSIONS:
        advice = "; upgrade poseclust" if version > newest else ""
        raise ValueError(f"the result has format version {version}, and this poseclust reads up to {newest}{advice}")
    return checked(document, Head)


def document_of(kind: str, saved: Struct) -> dict[str, Any]:
    """Give a structure as plain dicts and lists, under the head of the newest version."""
    return {"format": FORMAT, "version": VERSIONS[-1], "kind": kind} | msgspec.to_builtins(saved)
