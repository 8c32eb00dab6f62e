"""One pair's two-view geometry: the library finds the poses, and COLMAP's rules name the configuration."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...api import find_pose
from ...results import Pose
from ..formats.colmap import PIXEL_CENTRE, StoredCamera, StoredPair
from .cameras import Lens, lens_of
from .table import Configuration, Geometry

# COLMAP's defaults.
CALIBRATED_SHARE = 0.95  # of the fundamental matrix's inliers, which the essential one must reach
WATERMARK_SHARE = 0.7  # of the inliers, which lie in the border and move as one
BORDER = 0.1  # of the picture's diagonal

WITH_CAMERAS = {
    "general": Configuration.CALIBRATED,
    "planar": Configuration.PLANAR,
    "rotation": Configuration.PANORAMIC,
}
WITHOUT_CAMERAS = {"general": Configuration.UNCALIBRATED, "planar": Configuration.PLANAR_OR_PANORAMIC}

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

    first, second = map(lens_of, cameras)
    essential = fundamental = None
    if first and second:
        essential = among_all(
            "essential",
            camera=first.matrix,
            distortion=first.distortion,
            camera2=second.matrix,
            distortion2=second.distortion,
        )
    if _count(essential) < max(CALIBRATED_SHARE * len(src), settings.min_inliers):
        fundamental = among_all("fundamental")  # it holds more where a focal length is wrong

    if first and second and essential and _count(essential) >= _enough(fundamental, settings):
        rows, geometry = essential.indices, _calibrated(rejected, essential, first, second)
    elif fundamental and _count(fundamental) >= settings.min_inliers:
        rows = fundamental.indices
        geometry = rejected._replace(config=WITHOUT_CAMERAS[fundamental.layout], F=fundamental.matrix)
    else:
        return rejected

    among_inliers = partial(search, src[rows], dst[rows])
    if geometry.config not in (Configuration.CALIBRATED, Configuration.UNCALIBRATED):
        geometry = _with_homography(geometry, among_inliers("homography"))
    in_border = _in_border(src[rows], cameras[0]) & _in_border(dst[rows], cameras[1])
    if in_border.mean() >= WATERMARK_SHARE and _count(among_inliers("translation")) >= WATERMARK_SHARE * len(rows):
        geometry = geometry._replace(config=Configuration.WATERMARK, qvec=None, tvec=None)
    return geometry._replace(inliers=pair.keypoints[rows])


def _count(pose: Pose | None) -> int:
    return 0 if pose is None else len(pose.indices)


def _enough(fundamental: Pose | None, settings: Settings) -> float:
    return max(CALIBRATED_SHARE * _count(fundamental), settings.min_inliers)


def _calibrated(geometry: Geometry, pose: Pose, first: Lens, second: Lens) -> Geometry:
    config = WITH_CAMERAS[pose.layout]
    return geometry._replace(
        config=config,
        F=np.linalg.inv(second.matrix).T @ pose.matrix @ np.linalg.inv(first.matrix),
        E=pose.matrix,
        qvec=pose.rotation.as_quat(scalar_first=True),
        tvec=np.zeros(3) if config is Configuration.PANORAMIC else pose.translation,
    )


def _with_homography(geometry: Geometry, homography: Pose | None) -> Geometry:
    """COLMAP expects H of a plane or a turn. Where none fits the pixels, the epipolar geometry stands for the pair."""
    if homography is not None:
        return geometry._replace(H=homography.matrix)
    return geometry._replace(config=Configuration.UNCALIBRATED if geometry.E is None else Configuration.CALIBRATED)


def _in_border(points: Points, camera: StoredCamera) -> NDArray[np.bool_]:
    size = np.array([camera.width, camera.height])
    margin = BORDER * np.hypot(*size)
    return ((points < margin) | (points > size - margin)).any(axis=1)
