"""Match each feature of a scene to its nearest in each template."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from ..inputs.validation import positive_number
from ..kernels.records import Array
from ..opencv import KeypointMatches
from .features import SCENE, Features, as_vectors, changes, extract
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


def nearest(queries: Array, targets: Array) -> tuple[Array, Array]:
    """Each query's nearest target, and the ratio of that distance to the second nearest's."""
    best, closeness = np.empty(len(queries), np.int64), np.empty((2, len(queries)), np.float32)
    half_norms, step = np.einsum("ij,ij->i", targets, targets) / 2, max(_BLOCK // len(targets), 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        table = queries[block] @ targets.T
        table -= half_norms
        rows, best[block] = np.arange(len(table)), table.argmax(axis=1)
        closeness[0, block] = table[rows, best[block]]
        table[rows, best[block]] = -np.inf
        closeness[1, block] = table.max(axis=1)
    first, second = np.sqrt(np.maximum(np.einsum("ij,ij->i", queries, queries) - 2 * closeness, 0))
    return best, np.divide(first, second, out=np.ones(len(first)), where=second > 0)


def _links(template: Features, queries: Array, ratio: float) -> tuple[Array, Array, Array]:
    """The template's and the scene's rows that pass the ratio test, and their ratios."""
    best, ratios = nearest(queries, as_vectors(template.descriptors))
    passed = np.flatnonzero(ratios < ratio)
    return best[passed], passed, ratios[passed]


def _as_matches(
    templates: Mapping[int, Features], scene: Features, links: list[tuple[Array, Array, Array]]
) -> SceneMatches:
    if not links:
        return SceneMatches(np.empty((0, 2)), np.empty((0, 2)), np.empty(0, np.int64), np.empty(0), None, None)
    own, seen, ratios = zip(*links, strict=True)
    src = np.concatenate([each.keypoints[rows] for each, rows in zip(templates.values(), own, strict=True)])
    dst, images = scene.keypoints[np.concatenate(seen)], [scene, *templates.values()]
    scales, angles = changes(src, dst)
    return SceneMatches(
        src[:, :2].copy(),
        dst[:, :2].copy(),
        np.repeat(list(templates), list(map(len, own))),
        -np.concatenate(ratios),  # the most distinctive score highest
        scales if all(each.sized for each in images) else None,
        angles if all(each.oriented for each in images) else None,
    )


def match_features(templates: Mapping[int, Features], scene: Features, ratio: float) -> SceneMatches:
    """The matches that pass Lowe's ratio test within their template; `templates` are keyed by their numbers.

    The search goes from scene to template. The other way, the copies of an object would fail each other's test.
    """
    queries = as_vectors(scene.descriptors)
    return _as_matches(templates, scene, [_links(template, queries, ratio) for template in templates.values()])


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
    links = _links(source, as_vectors(target.descriptors), ratio)
    src, dst, _, scores, scales, angles = _as_matches({0: source}, target, [links])
    pairs = tuple(map(require("cv2", "images").DMatch, *(column.tolist() for column in links), strict=True))
    return KeypointMatches(src, dst, scores, scales, angles, pairs)
