"""Match each feature of a scene to its nearest in each template."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from ..inputs.validation import positive_number
from ..kernels.records import Array
from ..opencv import KeypointMatches, from_keypoints
from .features import SCENE, Features, extract
from .images import Image, ImageLike, read_image

RATIO = 0.8
_BLOCK = 1 << 20  # distances held at once


class SceneMatches(NamedTuple):
    """Matches in the images' own pixels. The fields are the arguments of `find_objects` with the same names."""

    src: Array
    dst: Array
    templates: Array
    scores: Array
    scales: Array | None
    angles: Array | None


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


def _match_pair(template: Features, scene: Features, ratio: float) -> KeypointMatches:
    nearest, ratios = _nearest(scene.descriptors, template.descriptors)
    link = require("cv2", "images").DMatch
    # With the ratio as each match's distance, the most distinctive ones score highest.
    links = [link(int(nearest[row]), row, float(ratios[row])) for row in np.flatnonzero(ratios < ratio).tolist()]
    return from_keypoints(template.keypoints, scene.keypoints, links)


def _joined(parts: list[KeypointMatches], column: str) -> Any:
    values = [getattr(part, column) for part in parts]
    return None if any(each is None for each in values) else np.concatenate(values)


def match_features(templates: Sequence[Features], scene: Features, ratio: float) -> SceneMatches:
    """The matches that pass Lowe's ratio test within their template.

    The search goes from scene to template. The other way, the copies of an object would fail each other's test.
    """
    parts = [_match_pair(template, scene, ratio) for template in templates]
    ids = np.repeat(np.arange(len(parts)), [len(part.src) for part in parts])
    return SceneMatches(
        templates=ids, **{name: _joined(parts, name) for name in SceneMatches._fields if name != "templates"}
    )


def match_images(
    first: ImageLike | Image, second: ImageLike | Image, *, extractor: Any = None, ratio: float = RATIO
) -> KeypointMatches:
    """Match two photographs, for ``find_poses(pair.src, pair.dst, **pair.hints)``.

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
    return _match_pair(source, target, ratio)
