"""Find the objects in a scene: each template's poses, which then compete."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..api.arguments import resolve
from ..api.robust import cluster, informed
from ..field.settings import MRF
from ..inputs.camera import Cameras
from ..inputs.validation import (
    as_floats,
    as_matches,
    check_coordinates,
    per_match,
    positive_number,
    require,
    whole_number,
)
from ..kernels.records import Array
from ..results import Clustering, Pose
from .claims import Claim, Template, claims_of
from .clouds import as_cloud, check_one_each
from .competition import MIN_COVER, Refusal, compete
from .surfaces import MIN_SURFACE_COVER, Surfaces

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


def _min_cover(min_cover: Any, keep_partial: bool, default: float) -> float | None:
    if min_cover is None:
        return None if keep_partial else default
    if keep_partial:
        raise ValueError("keep_partial asks for no cover at all, so give either it or min_cover")
    if positive_number("min_cover", min_cover) > 1:
        raise ValueError(f"min_cover must be above 0 and at most 1; got {min_cover!r}")
    return float(min_cover)


def _corners(src: Array, size: Array | None) -> Array:
    """Of the box from the origin to `size`; without that, of the box round the template's points."""
    low, high = (src.min(axis=0), src.max(axis=0)) if size is None else (0 * size, size)
    return low + (high - low) * (_ROUND_THE_SQUARE if len(low) == 2 else np.array(list(product((0, 1), repeat=3))))


def _on_surfaces(
    poses: list[Pose], surfaces: Surfaces, src: Array, dst: Array, needed: float, reflection: bool, threshold: Any
) -> tuple[list[Pose], list[Refusal]]:
    """The refined poses that lay enough of their template on the scene, and those that do not."""
    kept, refused = [], []
    for rough in poses:
        sources, targets = src[rough.indices], dst[rough.indices]
        pose = surfaces.refined(rough, sources, targets, reflection)
        if threshold is not None:
            pose.indices = pose.indices[pose.distances(sources, targets) <= threshold]
        shown = surfaces.cover(pose, targets)
        if shown < needed:
            refused.append(Refusal(pose, shown, needed))
        elif len(pose.indices):
            kept.append(pose)
    return kept, refused


def _partial_reason(refused: list[Refusal], surfaces: Surfaces | None, names: Sequence[str] | None) -> str:
    pose, shown, needed = max(refused, key=lambda refusal: refusal.pose.log_odds or 0)
    fault = f"they cover only {shown:.0%} of it" if surfaces is None else f"only {shown:.0%} of it lies on the scene"
    one_view = "give viewpoint for a scan from one side, " if surfaces and surfaces.viewpoint is None else ""
    template = f"template {pose.template}" if names is None else repr(names[pose.template or 0])
    return (
        f"{template} fits {len(pose.indices):,} matches, but {fault} where {needed:.0%} is needed, as "
        f"with a look-alike or a partly hidden object; to keep it, {one_view}lower min_cover or pass keep_partial=True"
    )


def find_objects(
    src: ArrayLike,
    dst: ArrayLike,
    model: str = "homography",
    *,
    templates: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    sizes: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    src_noise: float | None = None,
    prior: Sequence[Pose] = (),
    threshold: float | None = None,
    scores: ArrayLike | None = None,
    scales: ArrayLike | None = None,
    angles: ArrayLike | None = None,
    keypoints: Sequence[ArrayLike] | None = None,
    min_cover: float | None = None,
    keep_partial: bool = False,
    template_points: Sequence[ArrayLike] | None = None,
    scene_points: ArrayLike | None = None,
    viewpoint: ArrayLike | None = None,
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
    names : sequence of str, optional
        What `reason` calls each template. By default its number.
    sizes : (templates, d) array_like, optional
        Each template's (width, height), or in 3D its box, from the origin. By default the box round its `src` points.
    keypoints : sequence of (m, d) array_like, optional
        All the keypoints of each template, against which cover is measured. By default its `src` points.
    min_cover : float, optional
        The share of what should be visible of a template that its matches must cover: by default 1/3. With point
        clouds, the share that must lie on the scene: by default 7/8. Raise it for certainty, and lower it for recall.
    keep_partial : bool
        Keep poses whatever their cover. The extra ones are mostly other products that share a logo, but may be
        objects behind something unknown.
    template_points, scene_points : sequence of (m, 3) array_like, and (m, 3) array_like, optional
        A point cloud of each template, and the scene's. Each pose is then refined on the surfaces and checked there.
    viewpoint : (3,) array_like, optional
        Where the scanner stood in the scene, if it saw one side only. A template's far side is then not looked for.
    prior : sequence of Pose, optional
        The objects of an earlier frame, each `drifted`. One that agrees with a pose found now sharpens it.
    model, noise, noise_covariance, src_noise, threshold, scores, scales, angles, reflection, camera, distortion
        As for `find_poses`, with any class that is not of two views. Mirrors are not allowed by default.
    max_poses, method, seed, mrf
        As for `find_poses`.
    """
    matches = as_matches(src, dst, noise, noise_covariance, scores, scales, angles, src_noise=src_noise)
    if not isinstance(prior, Sequence) or not all(isinstance(each, Pose) for each in prior):
        raise ValueError(f"prior must be a sequence of earlier poses, such as a result's poses; got {prior!r}")
    check_coordinates(matches.src, matches.dst)
    request = resolve(matches, model, Cameras(camera, distortion), reflection, None)
    if not request.pose_class.maps_points:
        raise ValueError(f"find_objects needs a model that maps points, which {model!r} does not")
    if request.lens and (request.lens.src or request.lens.learns):
        raise ValueError("find_objects needs src in a template's own coordinates, and any camera fully described")
    options, count = request.options(threshold, method, seed, mrf, lazy=False), len(matches.src)
    most = None if max_poses is None else whole_number("max_poses", max_poses, 1)
    ids = _template_ids(templates, count)
    boxes = _sizes(sizes, ids, matches.src.shape[1])
    wanted = int(ids.max(initial=0)) + 1
    if names is not None and (isinstance(names, str) or len(names) < wanted):
        raise ValueError(f"names must have a name for each template, up to number {wanted - 1}")
    if keypoints is not None:
        check_one_each("keypoints", keypoints, wanted)
    surfaces = None
    if not (template_points is None and scene_points is None and viewpoint is None):
        if count and not matches.src.shape[1] == matches.dst.shape[1] == 3:
            raise ValueError("template_points, scene_points and viewpoint need matches from 3D to 3D")
        surfaces = Surfaces(template_points, scene_points, viewpoint, wanted)
    needed = _min_cover(min_cover, keep_partial, MIN_COVER if surfaces is None else MIN_SURFACE_COVER)

    by_template = ids.argsort(kind="stable")
    claims, refused, snapshots, reasons = list[Claim](), list[Refusal](), [], []
    probabilities, clustered = np.ones(count), np.zeros(count, bool)
    for rows in np.split(by_template, np.flatnonzero(np.diff(ids[by_template])) + 1):
        own = request._replace(
            matches=request.matches.take(rows), reached=None if request.reached is None else request.reached[rows]
        )
        result = cluster(own, options, None, explain=len(rows) == count)
        probabilities[rows], clustered[rows] = result.probabilities, result.inliers
        reasons.append(result.reason)
        snapshots += [snapshot._replace(rows=rows) for snapshot in result.snapshots]
        if not (found := list(result.poses)):
            continue
        template = int(ids[rows[0]])
        shape = own.matches.src if surfaces is None else surfaces.bounds[template]
        corners = _corners(shape, None if boxes is None else boxes[template])
        earlier = [each for each in prior if (each.template or 0) == template]
        for pose in found:
            if earlier:
                informed(pose, earlier, own)
            pose.template, pose.indices, pose.corners = template, rows[pose.indices], corners
        if surfaces:
            found, off = _on_surfaces(found, surfaces, matches.src, matches.dst, needed or 0, reflection, threshold)
            refused += off
        known = None if keypoints is None else as_cloud(f"keypoints[{template}]", keypoints[template], shape.shape[1])
        claims += claims_of(found, Template.of(matches.src, rows, known), matches.src, matches.dst)

    poses, partial = compete(claims, None if surfaces else needed)
    labels = np.full(count, -1)
    for label, pose in enumerate(poses := poses[:most]):
        labels[pose.indices] = label
    probabilities[clustered & (labels < 0)] = 1.0  # the matches of a beaten pose are outliers by that decision
    if poses:
        reason = None
    elif refused or partial:
        reason = _partial_reason(refused + partial, surfaces, names)
    else:
        reason = (len(reasons) == 1 and reasons[0]) or "no template fits more of its matches than chance would"
    return Clustering(labels, tuple(poses), probabilities, reason, tuple(snapshots))
