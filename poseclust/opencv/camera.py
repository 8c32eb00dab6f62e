"""A camera as OpenCV reads it."""

import math
from typing import Any

import numpy as np

from ..inputs.camera import Camera, Cameras
from ..inputs.validation import as_floats
from ..kernels.records import Array
from ..results import Pose
from .task import Task


def _tilt(about_x: float, about_y: float) -> Array:
    """The homography from an upright sensor to a tilted one, in normalised coordinates."""
    cos_x, sin_x, cos_y, sin_y = math.cos(about_x), math.sin(about_x), math.cos(about_y), math.sin(about_y)
    return np.array([[cos_x, 0, 0], [-sin_x * sin_y, cos_y, 0], [sin_y, -cos_y * sin_x, cos_y * cos_x]])


def _warped(homography: Array, points: Array) -> Array:
    with np.errstate(all="ignore"):  # rows that are not finite stay so
        mapped = points @ homography[:, :2].T + homography[:, 2]
        return mapped[:, :2] / mapped[:, 2:]


def _read(matrix: Any, distortion: Any, skewed: bool) -> tuple[Camera, Array | None]:
    """The camera with an upright sensor, and the homography to the pixels of its tilted one, if it has one."""
    if matrix is None:
        raise ValueError(
            "cameraMatrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]; only UsacParams in solvePnPRansac learn it"
        )
    matrix = as_floats("cameraMatrix", matrix)
    if matrix.shape != (3, 3):  # `Camera` would take two numbers for a picture's size
        raise ValueError(f"cameraMatrix must be a finite 3x3 matrix; got {matrix.tolist()}")
    if not skewed:
        matrix[0, 1], matrix[1, 0], matrix[2, 2] = 0, 0, 1
    distortion = np.zeros(4) if distortion is None else as_floats("distCoeffs", distortion).ravel()
    tilted = len(distortion) == 14 and np.isfinite(distortion).all() and distortion[12:].any()
    camera = Camera.checked(matrix, distortion[:12] if tilted else distortion)
    return camera, matrix @ _tilt(*distortion[12:]) @ np.linalg.inv(matrix) if tilted else None


def rays_of(matrix: Any, distortion: Any, pixels: Array) -> tuple[Array, float]:
    """Normalised coordinates, NaN where the lens reaches no such pixel, and the mean of the two focal lengths."""
    camera, tilt = _read(matrix, distortion, skewed=False)
    with np.errstate(invalid="ignore"):  # rows that are not finite stay so
        rays, reached = camera.rays(pixels if tilt is None else _warped(np.linalg.inv(tilt), pixels))
    return np.where(reached[:, None], rays, np.nan), float(np.abs(camera.matrix.diagonal()[:2]).mean())


def split_camera(pose: Pose) -> tuple[Array, Array]:
    """The camera matrix and the rigid motion, 4x4, of a pose of `resection`. A mirrored picture has a negative fy."""
    from scipy.linalg import rq

    camera, turn = rq(pose.matrix[:, :3])
    signs = np.sign(camera.diagonal())
    signs[1] *= np.sign(signs.prod() * np.linalg.det(turn))
    camera = camera * signs
    motion = np.vstack([np.linalg.solve(camera, pose.matrix), [0, 0, 0, 1]])
    camera[0, 1] = 0  # only rounding is left there
    return np.triu(camera / camera[2, 2]), motion


def seen_through(matrix: Any, distortion: Any, src: Array, dst: Array, usac: bool) -> Task:
    """The matches before this camera. Outside USAC, OpenCV reads only its focal lengths and its centre."""
    camera, tilt = _read(matrix, distortion, skewed=usac)
    cameras = Cameras(camera.matrix, camera.distortion)
    task = Task("pnp", 3 if usac else 4, src, dst, cameras=cameras)  # three matches allow up to four poses
    if tilt is None:
        return task

    def on_the_sensor(pose: Pose, points: Array, upright: Array) -> Array:
        return np.linalg.norm(_warped(tilt, pose.transform(points)) - _warped(tilt, upright), axis=1)

    return task._replace(dst=_warped(np.linalg.inv(tilt), dst), measure=on_the_sensor)
