"""Match each feature of a scene to its nearest in each template."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array
from ..matches import positive_number
from .features import SCENE, Features, extract
from .images import Image, ImageLike, read_image

RATIO = 0.8
_BLOCK = 1 << 20  # distances held at once


class ImageMatches(NamedTuple):
    """Matches in the images' own pixels. The fields are the arguments of `find_objects` with the same names."""

    src: Array
    dst: Array
    templates: Array
    scores: Array
    scales: Array | None
    angles: Array | None

    @property
    def hints(self) -> dict[str, Any]:
        """The keywords that `find_poses` takes."""
        return {"scores": self.scores, "scales": self.scales, "angles": self.angles}


def checked_ratio(ratio: float) -> float:
    if positive_number("ratio", ratio) > 1:
        raise ValueError(f"ratio must be above 0 and at most 1; got {ratio!r}")
    return float(ratio)


def _nearest(queries: Array, targets: Array) -> tuple[Array, Array]:
    """Each query's nearest target, and the ratio of that distance to the second nearest's."""
    nearest, closeness = np.empty(len(queries), np.int64), np.empty((2, len(queries)), np.float32)
    half_norms, step = np.einsum("ij,ij->i", targets, targets) / 2, max(_BLOCK // len(targets), 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        table = queries[block] @ targets.T
        table -= half_norms
        rows, nearest[block] = np.arange(len(table)), table.argmax(axis=1)
        closeness[0, block] = table[rows, nearest[block]]
        table[rows, nearest[block]] = -np.inf
        closeness[1, block] = table.max(axis=1)
    first, second = np.sqrt(np.maximum(np.einsum("ij,ij->i", queries, queries) - 2 * closeness, 0))
    return nearest, np.divide(first, second, out=np.ones(len(first)), where=second > 0)


def _match_one(index: int, template: Features, scene: Features, ratio: float) -> ImageMatches:
    nearest, ratios = _nearest(scene.descriptors, template.descriptors)
    there = np.flatnonzero(ratios < ratio)
    here, scales, angles = nearest[there], None, None
    if scene.diameters is not None and template.diameters is not None:
        scales = scene.diameters[there] / template.diameters[here]
    if scene.angles is not None and template.angles is not None:
        angles = (scene.angles[there] - template.angles[here] + np.pi) % (2 * np.pi) - np.pi
    return ImageMatches(
        template.points[here], scene.points[there], np.full(len(here), index), 1 - ratios[there], scales, angles
    )


def match_features(templates: Sequence[Features], scene: Features, ratio: float) -> ImageMatches:
    """The matches that pass Lowe's ratio test within their template.

    The search goes from scene to template. The other way, the copies of an object would fail each other's test.
    """
    parts = [_match_one(index, template, scene, ratio) for index, template in enumerate(templates)]
    columns: list[Any] = [
        None if any(part is None for part in column) else np.concatenate(column) for column in zip(*parts, strict=True)
    ]
    return ImageMatches(*columns)


def match_images(
    first: ImageLike | Image, second: ImageLike | Image, *, extractor: Any = None, ratio: float = RATIO
) -> ImageMatches:
    """Match two photographs, for `find_poses` or `find_pose`.

    Parameters
    ----------
    first, second : path-like or array_like
        `src` lies in the first and `dst` in the second.
    extractor, ratio
        As for `Recognizer`.

    Raises
    ------
    ValueError, OSError
        Naming an image that is unreadable, too large or featureless.
    """
    ratio = checked_ratio(ratio)
    images = read_image(first, "the first image"), read_image(second, "the second image")
    source, target = (extract(image, SCENE, extractor) for image in images)
    if shortage := source.shortage or target.shortage:
        raise ValueError(shortage)
    return match_features([source], target, ratio)
