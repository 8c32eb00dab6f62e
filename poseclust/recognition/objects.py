"""Find the objects in a scene: each template's poses, which then compete."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..api.arguments import resolve
from ..api.robust import cluster
from ..field.settings import MRF
from ..inputs.validation import as_floats, as_matches, check_coordinates, per_match, require, whole_number
from ..kernels.records import Array
from ..results import Clustering, Pose
from .competition import winners

_SKEW = np.sqrt([1.0, 2.0, 3.0])  # a direction along which no two points of a lattice coincide
_ROUND_THE_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def _template_ids(templates: Any, count: int) -> Array:
    ids = per_match("templates", templates, count)
    if ids is None:
        return np.zeros(count, np.int64)
    require("templates", ids, (ids >= 0) & (ids < 2**31) & (ids == np.floor(ids)), "whole numbers, 0 or more")
    return ids.astype(np.int64)


def _sizes(sizes: Any, ids: Array, dimension: int) -> Array | None:
    if sizes is None:
        return None
    checked, needed = np.atleast_2d(as_floats("sizes", sizes)), ids.max(initial=-1) + 1
    if checked.ndim != 2 or checked.shape[1] != dimension or len(checked) < needed:
        raise ValueError(
            f"sizes must have a row of {dimension} for each template, up to number {needed - 1}; "
            f"got shape {checked.shape}"
        )
    require("sizes", checked, np.isfinite(checked) & (checked > 0), "positive and finite")
    return checked


def _distinct(points: Array) -> Array:
    keys = points.dot(_SKEW[: points.shape[1]])
    order = keys.argsort()
    keys = keys.take(order)
    return points.take(np.append(order[0], order[1:][keys[1:] != keys[:-1]]), axis=0)


def _corners(src: Array, size: Array | None) -> Array:
    """Of the box from the origin to `size`; without that, of the box round the template's matched points."""
    low, high = (src.min(axis=0), src.max(axis=0)) if size is None else (0 * size, size)
    return low + (high - low) * (_ROUND_THE_SQUARE if len(low) == 2 else np.array(list(product((0, 1), repeat=3))))


def find_objects(
    src: ArrayLike,
    dst: ArrayLike,
    model: str = "homography",
    *,
    templates: ArrayLike | None = None,
    sizes: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    threshold: float | None = None,
    scores: ArrayLike | None = None,
    scales: ArrayLike | None = None,
    angles: ArrayLike | None = None,
    keep_partial: bool = False,
    reflection: bool = False,
    camera: ArrayLike | None = None,
    distortion: ArrayLike | None = None,
    max_poses: int | None = None,
    method: str = "icm",
    seed: int = 0,
    mrf: MRF | None = None,
) -> Clustering:
    """Find which templates are in a scene, how often, and where.

    A pose never mixes templates, and one physical object gives one pose: where poses claim the same place, the
    stronger wins. Each pose has its `template`, `outline`, `outline_covariance` and `log_odds`.

    Parameters
    ----------
    src, dst : (n, d) array_like
        Points in their template's own coordinates, and in the scene.
    templates : (n,) array_like of int, optional
        Each match's template. By default there is one.
    sizes : (templates, d) array_like, optional
        Each template's (width, height), or in 3D its box, from the origin. By default the box round its `src` points.
    keep_partial : bool
        Also keep poses that show only a small part of their template, although no other detection hides the rest.
        They are mostly other products that share a logo, but may be objects behind something unknown.
    model, noise, noise_covariance, threshold, scores, scales, angles, reflection, camera, distortion
        As for `find_poses`, with any class but "fundamental". Mirrors are not allowed by default.
    max_poses, method, seed, mrf
        As for `find_poses`.
    """
    matches = as_matches(src, dst, noise, noise_covariance, scores, scales, angles)
    check_coordinates(matches.src, matches.dst)
    request = resolve(matches, model, camera, distortion, reflection, None)
    if not request.pose_class.maps_points:
        raise ValueError(f"find_objects needs a model that maps points, which {model!r} does not")
    options, count = request.options(threshold, method, seed, mrf, lazy=False)._replace(whole=True), len(matches.src)
    most = None if max_poses is None else whole_number("max_poses", max_poses, 1)
    ids = _template_ids(templates, count)
    boxes = _sizes(sizes, ids, matches.src.shape[1])

    matched: dict[int, Array] = {}
    by_template = ids.argsort(kind="stable")
    candidates, snapshots, probabilities, reasons = list[Pose](), [], np.ones(count), []
    for rows in np.split(by_template, np.flatnonzero(np.diff(ids[by_template])) + 1):
        own = request._replace(
            matches=request.matches.take(rows), reached=None if request.reached is None else request.reached[rows]
        )
        result = cluster(own, options, None, explain=len(rows) == count)
        probabilities[rows] = result.probabilities
        reasons.append(result.reason)
        snapshots += [snapshot._replace(rows=rows) for snapshot in result.snapshots]
        if result.poses:
            template = int(ids[rows[0]])
            matched[template] = _distinct(own.matches.src)
            corners = _corners(own.matches.src, None if boxes is None else boxes[template])
            for pose in result.poses:
                pose.template, pose.indices, pose.corners = template, rows[pose.indices], corners
            candidates += result.poses

    poses = winners(candidates, matched, matches.src, matches.dst, keep_partial)[:most]
    labels = np.full(count, -1)
    for label, pose in enumerate(poses):
        labels[pose.indices] = label
    for pose in candidates:  # the matches of a beaten pose are outliers by that decision
        probabilities[pose.indices[labels[pose.indices] < 0]] = 1.0
    reason = (len(reasons) == 1 and reasons[0]) or "no template fits more of its matches than chance would"
    return Clustering(labels, tuple(poses), probabilities, None if poses else reason, tuple(snapshots))
