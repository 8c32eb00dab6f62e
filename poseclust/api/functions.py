"""The library's functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..clusters.filtering import coherent
from ..field.filter import near_copies
from ..field.settings import MRF
from ..inputs.camera import Cameras
from ..inputs.validation import as_matches, whole_number
from ..kernels.records import Array
from ..results import Clustering, Pose
from .arguments import resolve, suggest_prior
from .robust import cluster, prepared, search_poses
from .trusted import fit_trusted


def find_poses(
    src: ArrayLike,
    dst: ArrayLike,
    model: str = "homography",
    *,
    noise: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    src_noise: float | None = None,
    threshold: float | None = None,
    scores: ArrayLike | None = None,
    scales: ArrayLike | None = None,
    angles: ArrayLike | None = None,
    prior: Any = None,
    reflection: bool | None = None,
    camera: Any = None,
    distortion: ArrayLike | str | None = None,
    camera2: Any = None,
    distortion2: ArrayLike | None = None,
    hypotheses: ArrayLike | None = None,
    max_poses: int | None = None,
    method: str = "icm",
    seed: int = 0,
    mrf: MRF | None = None,
) -> Clustering:
    """Find every pose in the matches, and the outliers.

    Parameters
    ----------
    src, dst : (n, 2) or (n, 3) array_like
        Row i of `src` is matched to row i of `dst`. Any units.
    model : str
        A pose class, such as "similarity", "homography", "fundamental" or "pnp"; docs/conventions.md lists them. Or
        "auto", which gives each pose the one of translation, rigid, similarity, affine and homography that fits best.
    noise : float or (n,) array_like, optional
        Standard deviation of `dst` along one axis. It is learnt for each pose when absent.
    noise_covariance : (d, d) or (n, d, d) array_like, optional
        In place of `noise`.
    src_noise : float, optional
        Standard deviation of `src` along one axis, in its own units. Given alone, it says that `dst` is exact.
    threshold : float, optional
        No inlier lies farther than this from its pose, in `dst` units.
    scores : (n,) array_like, optional
        Higher is more trusted. Only their order matters.
    scales, angles : (n,) array_like, optional
        Keypoint size ratio dst / src, and turn in radians from +x towards +y. Either may be poor.
    prior : Pose, "flat" or a prior from `poseclust.bayes`, optional
        Joins each posterior; a pose that it contradicts is dropped. See `Pose.drifted` for tracking.
    reflection : bool, optional
        Whether a pose may mirror. By default affine maps and homographies may, and the rest may not.
    camera, distortion : (3, 3) and (4, 5, 8 or 12,) array_like, optional
        For "essential", "rotation" and "pnp", which need a camera: its matrix and OpenCV's distortion coefficients.
        `camera` may also be one of COLMAP's, as (model, params), or (width, height) to learn the focal length.
        Fisheye and spherical cameras may see all round. For "rotation", "pnp" and "homography",
        ``distortion="radial"`` learns k1.
    camera2, distortion2 : optional
        The same for the second of two views; by default, the first's.
    hypotheses : (n, 3, 3) or (n, 4, 4) array_like, optional
        A starting pose for each match, in place of the one that its neighbours vote for.
    max_poses : int, optional
        Keep only this many of the strongest.
    method : {"icm", "anneal"}
        How the site moves lower the field's energy.
    seed : int
        The same input and seed give the same result.
    mrf : MRF, optional
        The field's settings.

    Returns
    -------
    Clustering
        Finding nothing is no error: `poses` is empty and `reason` says why.

    Raises
    ------
    ValueError
        For malformed input, naming the argument and the row.
    """
    matches = as_matches(src, dst, noise, noise_covariance, scores, scales, angles, hypotheses, src_noise)
    cameras = Cameras(camera, distortion, camera2, distortion2)
    request = suggest_prior(resolve(matches, model, cameras, reflection, prior), prior)
    most = None if max_poses is None else whole_number("max_poses", max_poses, 1)
    return cluster(request, request.options(threshold, method, seed, mrf, lazy=False), most)


def find_pose(
    src: ArrayLike,
    dst: ArrayLike,
    model: str = "homography",
    *,
    noise: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    src_noise: float | None = None,
    threshold: float | None = None,
    scores: ArrayLike | None = None,
    scales: ArrayLike | None = None,
    angles: ArrayLike | None = None,
    prior: Any = None,
    reflection: bool | None = None,
    camera: Any = None,
    distortion: ArrayLike | str | None = None,
    camera2: Any = None,
    distortion2: ArrayLike | None = None,
    hypotheses: ArrayLike | None = None,
    method: str = "icm",
    seed: int = 0,
    mrf: MRF | None = None,
) -> Pose | None:
    """Find the dominant pose, or None if chance explains the matches.

    This is `find_poses`, whose arguments it takes, visiting the best-scored matches first and stopping once the rest
    are unlikely to hold a stronger pose. The inliers are `Pose.indices`.
    """
    matches = as_matches(src, dst, noise, noise_covariance, scores, scales, angles, hypotheses, src_noise)
    cameras = Cameras(camera, distortion, camera2, distortion2)
    request = suggest_prior(resolve(matches, model, cameras, reflection, prior), prior)
    # Under a prior the strongest cluster may not be the best one, so all are needed.
    options = request.options(threshold, method, seed, mrf, lazy=prior is None)
    poses = search_poses(request, options, 1, explain=False)[0]
    return poses[0] if poses else None


def fit_pose(
    src: ArrayLike,
    dst: ArrayLike,
    model: str = "homography",
    *,
    noise: ArrayLike | None = None,
    noise_covariance: ArrayLike | None = None,
    src_noise: float | None = None,
    prior: Any = None,
    reflection: bool | None = None,
    camera: Any = None,
    distortion: ArrayLike | str | None = None,
    camera2: Any = None,
    distortion2: ArrayLike | None = None,
    method: str = "relinearised",
) -> Pose:
    """The posterior of a pose, given matches that are all trusted.

    Parameters
    ----------
    src, dst, model, noise, noise_covariance, src_noise, reflection, camera, distortion, camera2, distortion2
        As for `find_poses`. Every row counts, repeated or not.
    prior : Pose, "flat" or a prior from `poseclust.bayes`, optional
        The default expects little shear or perspective over the spread of the points. With a prior that has a mean,
        fewer matches than the class's minimum will do.
    method : {"relinearised", "single-pass", "alternation", "alternation-from-dlt", "dlt"}
        The others are for homographies: baselines and the methods of Beuter and Dorn.

    Raises
    ------
    ValueError
        For malformed input, too few matches, matches that cannot fix the pose under a flat prior, or matches that
        clearly contradict the prior.
    """
    return fit_trusted(
        resolve(
            as_matches(src, dst, noise, noise_covariance, src_noise=src_noise),
            model,
            Cameras(camera, distortion, camera2, distortion2),
            reflection,
            prior,
        ),
        method,
    )


def filter_matches(
    src: ArrayLike,
    dst: ArrayLike,
    *,
    scores: ArrayLike | None = None,
    scales: ArrayLike | None = None,
    angles: ArrayLike | None = None,
    method: str = "icm",
    seed: int = 0,
    mrf: MRF | None = None,
) -> Array:
    """Which matches move with their neighbours: (n,) bool.

    It needs no pose class, so it serves any later estimator, and bent or non-rigid scenes. Points are 2D or 3D; the
    other arguments are those of `find_poses`.
    """
    matches = as_matches(src, dst, None, None, scores, scales, angles)
    if matches.src.shape != matches.dst.shape:
        raise ValueError(
            f"src and dst must both be 2D or both be 3D; got shapes {matches.src.shape} and {matches.dst.shape}"
        )
    request = resolve(matches, "affine", Cameras(), None, None)
    options = request.options(None, method, seed, mrf, lazy=False)
    problem = prepared(request, options)
    if problem.size > request.pose_class.minimal and (stand_ins := near_copies(problem)) is not None:
        problem = prepared(request._replace(matches=matches.take(stand_ins)), options)
    return coherent(problem) if problem.size > request.pose_class.minimal else np.zeros(len(matches.src), bool)
