"""One pair's two-view geometry: the poses that the library finds, under the name of one of COLMAP's configurations."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...api import find_pose
from ...inputs.lenses import MODELS, SPHERE
from ...results import Pose
from ..formats.colmap import PIXEL_CENTRE, StoredCamera, StoredPair
from .table import Configuration, Geometry

# Of the matches near the fundamental matrix's lines, for the essential one to reach. COLMAP asks for 0.95, but repeated
# structure, such as a facade's, lets a wrong fundamental matrix hold half as many again as the true motion.
CALIBRATED_SHARE = 0.5
# COLMAP's defaults.
WATERMARK_SHARE = 0.7  # of the inliers, which lie in the border and move as one
BORDER = 0.1  # of the picture's diagonal

WITH_CAMERAS: dict[str | None, Configuration] = {
    "general": Configuration.CALIBRATED,
    "planar": Configuration.PLANAR,
    "rotation": Configuration.PANORAMIC,
}
WITHOUT_CAMERAS: dict[str | None, Configuration] = {
    "general": Configuration.UNCALIBRATED,
    "planar": Configuration.PLANAR_OR_PANORAMIC,
}

Points = NDArray[np.float64]


class Settings(NamedTuple):
    threshold: float
    min_inliers: int
    seed: int


def geometry_of(pair: StoredPair, cameras: tuple[StoredCamera, StoredCamera], settings: Settings) -> Geometry:
    """Verify a pair whose first image has the smaller id."""
    rejected = Geometry(pair.pair_id)
    if len(pair.matches) < settings.min_inliers:
        return rejected
    src, dst = pair.matches.src + PIXEL_CENTRE, pair.matches.dst + PIXEL_CENTRE
    search = partial(find_pose, threshold=settings.threshold, seed=settings.seed)
    among_all = partial(search, src, dst, **pair.matches.hints)

    first, second = map(_by_name, cameras)
    essential = fundamental = None
    on_sphere = SPHERE in (first[0], second[0])  # it has no focal length to doubt, and no fundamental matrix
    if on_sphere or (cameras[0].calibrated and cameras[1].calibrated):
        essential = among_all("essential", camera=first, camera2=second)
    held = _within(essential, src, dst, settings.threshold)
    if not on_sphere and (held < CALIBRATED_SHARE * len(src) or _count(essential) < settings.min_inliers):
        fundamental = among_all("fundamental")  # it holds far more where a camera is badly wrong

    borne_out = held >= CALIBRATED_SHARE * _within(fundamental, src, dst, settings.threshold)
    if essential and borne_out and _count(essential) >= settings.min_inliers:
        rows = essential.indices
        geometry = _calibrated(rejected, essential, src[rows], dst[rows], on_sphere)
    elif fundamental and _count(fundamental) >= settings.min_inliers:
        rows = fundamental.indices
        geometry = rejected._replace(config=WITHOUT_CAMERAS[fundamental.layout], F=fundamental.matrix)
    else:
        return rejected

    among_inliers = partial(search, src[rows], dst[rows])
    if geometry.config is Configuration.PLANAR_OR_PANORAMIC:
        geometry = _with_homography(geometry, among_inliers("homography"))
    in_border = _in_border(src[rows], cameras[0]) & _in_border(dst[rows], cameras[1])
    shift = among_inliers("translation") if in_border.mean() >= WATERMARK_SHARE else None
    if _count(shift) >= WATERMARK_SHARE * len(rows):
        geometry = geometry._replace(config=Configuration.WATERMARK, qvec=None, tvec=None)
    return geometry._replace(inliers=pair.keypoints[rows])


def _count(pose: Pose | None) -> int:
    return 0 if pose is None else len(pose.indices)


def _within(pose: Pose | None, src: Points, dst: Points, threshold: float) -> int:
    """Each pose cuts its inliers at its own noise, so two are compared at one distance."""
    return 0 if pose is None else int((pose.distances(src, dst) <= threshold).sum())


def _by_name(camera: StoredCamera) -> tuple[str, tuple[float, ...]]:
    if not 0 <= camera.model < len(MODELS):
        raise ValueError(f"COLMAP's camera model {camera.model} is not supported, only 0 to {len(MODELS) - 1}")
    return list(MODELS)[camera.model], camera.params


def _calibrated(geometry: Geometry, pose: Pose, src: Points, dst: Points, on_sphere: bool) -> Geometry:
    """COLMAP takes only the camera matrices out of F and H, so they are for undistorted pixels, or a sphere's rays."""
    assert pose.camera is not None and pose.camera2 is not None
    config, to_rays = WITH_CAMERAS[pose.layout], np.linalg.inv(pose.camera)
    travel = np.zeros(3) if config is Configuration.PANORAMIC else pose.translation
    if config is not Configuration.CALIBRATED:
        on_rays = pose.rotation.as_matrix() + np.outer(travel, _plane(pose, src, dst))
        geometry = geometry._replace(H=on_rays if on_sphere else pose.camera2 @ on_rays @ to_rays)
    return geometry._replace(
        config=config,
        F=None if on_sphere else np.linalg.inv(pose.camera2).T @ pose.matrix @ to_rays,
        E=pose.matrix,
        qvec=pose.rotation.as_quat(scalar_first=True),
        tvec=travel,
    )


def _plane(pose: Pose, src: Points, dst: Points) -> Points:
    """Least squares for the n with which R + t n' takes each ray to its match's."""
    assert pose.lens is not None and pose.lens.src is not None
    before, after = pose.lens.src.directions(src)[0], pose.lens.directions(dst)[0]
    levers, misses = np.cross(after, pose.translation), np.cross(pose.rotation.apply(before), after)
    return np.linalg.lstsq((levers[:, :, None] * before[:, None]).reshape(-1, 3), misses.ravel())[0]


def _with_homography(geometry: Geometry, homography: Pose | None) -> Geometry:
    """COLMAP expects H of a plane or a turn. Where none fits the pixels, the epipolar geometry stands for the pair."""
    if homography is not None:
        return geometry._replace(H=homography.matrix)
    return geometry._replace(config=Configuration.UNCALIBRATED)


def _in_border(points: Points, camera: StoredCamera) -> NDArray[np.bool_]:
    size = np.array([camera.width, camera.height])
    margin = BORDER * np.hypot(*size)
    return ((points < margin) | (points > size - margin)).any(axis=1)
