"""Refine a 3D pose on the template's and the scene's point clouds, and measure how much of the template is there."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..api import fit_pose
from ..inputs.validation import as_floats
from ..kernels.records import Array
from ..results import Pose
from .clouds import as_cloud, check_one_each, distinct, thinned

# Midway between the whole template and the three quarters that a wrong pose can lay on floors, walls and like shapes.
MIN_SURFACE_COVER = 7 / 8
_NEAR = 5  # a place on a surface lies farther from every sample than a sample's 5th neighbour once in e^5 times
_PATCH = 12  # samples that fix a normal: two rings of a regular scan
_MOST_POINTS = 2000  # of a template, which measure its cover to 1%
_MOST_STEPS = 30
_GATE = 3.0  # standard deviations
_MEDIAN_TO_STD = 1.4826  # for absolute Gaussian residuals
_SETTLED = 0.01  # of the scan's spacing: a step that moves no point farther is the last


def _cloud(name: str, points: Any) -> Array:
    if len(cloud := distinct(as_cloud(name, points, 3))[0]) < _PATCH:
        raise ValueError(f"{name} has {len(cloud)} distinct points, and a surface needs at least {_PATCH}")
    return cloud


def _spacing(tree: KDTree, places: Array) -> float:
    """How far a point of the sampled surface may lie from the nearest sample, around these places."""
    samples = tree.data[tree.query(thinned(places))[1]]
    return float(np.median(tree.query(samples, [_NEAR + 1])[0]))


def _behind(points: Array, surface: Array, viewpoint: Array, spacing: float) -> Array:
    """Which points a sampled surface hides from the viewpoint."""
    ranges, depths = (np.linalg.norm(each - viewpoint, axis=1) for each in (points, surface))
    rays = KDTree((surface - viewpoint) / depths[:, None])
    crossed = rays.query_ball_point((points - viewpoint) / ranges[:, None], spacing / ranges)
    return ranges > [depths[rows].min(initial=np.inf) for rows in crossed]


class Surfaces:
    """The clouds of one call of `find_objects`, checked."""

    def __init__(self, template_points: Any, scene_points: Any, viewpoint: Any, templates: int) -> None:
        if template_points is None or scene_points is None:
            raise ValueError("checking surfaces needs both template_points and scene_points")
        check_one_each("template_points", template_points, templates)
        clouds = [_cloud(f"template_points[{index}]", each) for index, each in enumerate(template_points)]
        self.bounds = [np.array([cloud.min(axis=0), cloud.max(axis=0)]) for cloud in clouds]
        self.templates = [np.random.default_rng(0).permutation(cloud)[:_MOST_POINTS] for cloud in clouds]
        self.scene = KDTree(_cloud("scene_points", scene_points))
        self.viewpoint = None if viewpoint is None else as_floats("viewpoint", viewpoint)
        if self.viewpoint is not None and (self.viewpoint.shape != (3,) or not np.isfinite(self.viewpoint).all()):
            raise ValueError(f"viewpoint must be three finite numbers; got {viewpoint!r}")

    def _planes(self, samples: Array) -> tuple[Array, Array]:
        """The normal of the scene at each sample, and the variance of its patch along that normal."""
        patches = self.scene.data[self.scene.query(samples, _PATCH)[1]]
        patches = patches - patches.mean(axis=1, keepdims=True)
        variances, directions = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches / (_PATCH - 3))
        return directions[:, :, 0], variances[:, 0].clip(0)

    def _pairs(self, pose: Pose, points: Array, reach: float, spacing: float) -> tuple[Array, Array, Array]:
        """Template points, their nearest scene points, and covariances that let each slide along the scene."""
        places = pose.transform(points)
        gaps, nearest = self.scene.query(places, distance_upper_bound=reach)
        closest_first = gaps.argsort()[: np.count_nonzero(np.isfinite(gaps))]
        rows = closest_first[np.unique(nearest[closest_first], return_index=True)[1]]  # a sample counts once
        if not len(rows):
            return np.empty((0, 3)), np.empty((0, 3)), np.empty((0, 3, 3))
        samples = self.scene.data[nearest[rows]]
        normals, roughness = self._planes(samples)
        heights = np.abs(((places[rows] - samples) * normals).sum(axis=1))
        # Edges and clutter have rough patches or large heights, and so count for little.
        variances = np.maximum(roughness, max(_MEDIAN_TO_STD * np.median(heights), _SETTLED * spacing) ** 2)
        variances = np.maximum(variances, (heights / _GATE) ** 4 / variances)
        across = normals[:, :, None] * normals[:, None, :]
        sliding = len(rows) * reach**2  # all the pairs together hold the pose no tighter than one reach
        return points[rows], samples, variances[:, None, None] * across + sliding * (np.eye(3) - across)

    def refined(self, pose: Pose, src: Array, dst: Array, reflection: bool) -> Pose:
        """Point-to-plane ICP, fitted jointly with the pose's matches, which fix what the shape leaves free."""
        points, spacing = self.templates[pose.template or 0], _spacing(self.scene, dst)
        noise = max(pose.noise, _SETTLED * spacing)
        own = src, dst, np.broadcast_to(noise**2 * np.eye(3), (len(src), 3, 3))
        for _ in range(_MOST_STEPS):
            pairs = self._pairs(pose, points, max(spacing, _GATE * noise), spacing)
            sources, targets, covariances = map(np.concatenate, zip(own, pairs, strict=True))
            fit = fit_pose(sources, targets, pose.model, noise_covariance=covariances, reflection=reflection)
            step = fit.distances(points, pose.transform(points)).max()
            pose = replace(pose, gaussian=fit.gaussian)
            if step < _SETTLED * spacing:
                break
        return pose

    def cover(self, pose: Pose, dst: Array) -> float:
        """The share of the template in view that lies on the scene, as finely as it is sampled at the matches `dst`."""
        places, spacing = pose.transform(self.templates[pose.template or 0]), _spacing(self.scene, dst)
        found = np.isfinite(self.scene.query(places, distance_upper_bound=spacing)[0])
        if self.viewpoint is None or found.all() or not found.any():
            return float(found.mean())
        hidden = _behind(places[~found], places[found], self.viewpoint, _spacing(KDTree(places), places))
        return float(found.sum() / (len(places) - hidden.sum()))
