"""Give a file's matches to the library's functions, with all that the file says about them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .. import models
from ..results import Clustering, Pose
from .documents import Stored
from .matchset import MatchSet
from .source import MatchFileError

FLIP = np.array([1.0, -1.0, 1.0])  # negates y, in homogeneous coordinates


def solve[Result: (Pose, Clustering)](
    function: Callable[..., Result], matches: MatchSet, model: str, options: Mapping[str, Any], rows: Any = slice(None)
) -> Result:
    """Call ``function(src, dst, model, **options)`` on these rows. An error names the file.

    From an image to a map, a class that does not mirror is fitted with the image's y pointing up, as QGIS fits it.
    Allowing either handedness would not do: two points, or points along a road, fit both.
    """
    src, dst = matches.src[rows], matches.dst[rows]
    try:
        _check_dimensions(matches, model)
        if not matches.mirrored or options.get("reflection") is not None or _mirrors(model):
            return function(src, dst, model, **options)
        prior = options.get("prior")
        stated_in_src = any(options.get(name) is not None for name in ("angles", "hypotheses", "sizes", "templates"))
        if stated_in_src or not isinstance(prior, Pose | str | None):
            return function(src, dst, model, **{**options, "reflection": True})
        if isinstance(prior, Pose) and prior.matrix.shape == (3, 3):
            options = {**options, "prior": _flipped_pose(prior)}
        result = function(src * FLIP[:2], dst, model, **options)
    except ValueError as error:
        raise MatchFileError(f"{matches.name}: {error}") from error
    flipped: Any = _flipped_pose if isinstance(result, Pose) else _flipped_clustering
    return flipped(result)


def _check_dimensions(matches: MatchSet, model: str) -> None:
    """The model may be only the default, so name those that would do."""
    src, dst = matches.src.shape[1], matches.dst.shape[1]
    suited = [each.name for each in models.CLASSES if (each.src_dimension, each.dst_dimension) == (src, dst)]
    if len(matches) and model in models.NAMES and model not in suited:
        choices = ", ".join(suited + ["auto"] * (src == dst))
        raise ValueError(f"the matches are {src}D to {dst}D, so set the model option to one of: {choices}")


def _mirrors(model: str) -> bool:
    return any(each.mirrors for each in models.CLASSES if each.name == model)


def _flipped_pose(pose: Pose) -> Pose:
    """The same pose, of src points whose y is negated."""
    gaussian = pose.gaussian
    x, y = gaussian.src.centre
    frame = gaussian.src._replace(centre=(x, -y))
    return replace(pose, gaussian=gaussian._replace(mean=gaussian.mean * FLIP, root=gaussian.root * FLIP, src=frame))


def _flipped_clustering(result: Clustering) -> Clustering:
    snapshots: Any = tuple(
        Stored(each.rows, each.site_energies, each.cluster_energies, (each.matrices() * FLIP, each.edges()))
        for each in result.snapshots
    )
    return replace(result, poses=tuple(map(_flipped_pose, result.poses)), snapshots=snapshots)
