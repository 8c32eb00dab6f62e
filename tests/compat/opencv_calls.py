"""Scenes for each of OpenCV's estimators, and one way to call and judge them all."""

import cv2
import numpy as np
import pytest

CAMERA = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])
RVEC, TVEC = np.array([0.1, 0.2, -0.1]), np.array([-120.0, 20, 30])
MAPS = {
    "findHomography": np.array([[1.1, 0.1, 20], [-0.1, 0.9, 10], [2e-4, 1e-4, 1]]),
    "estimateAffine2D": np.array([[1.1, 0.3, 20], [-0.1, 0.9, 10]]),
    "estimateAffinePartial2D": np.array([[1.1, -0.3, 20], [0.3, 1.1, 10]]),
    "estimateAffine3D": np.array([[1.1, 0.2, 0, 5], [-0.1, 0.9, 0.1, 6], [0, 0.2, 1.2, 7]]),
}
MINIMAL = dict(zip([*MAPS, "findFundamentalMat", "solvePnPRansac"], [4, 3, 2, 4, 7, 4], strict=True))
every_function = pytest.mark.parametrize("name", MINIMAL)


def project(points, rvec=RVEC, tvec=TVEC, distortion=None):
    return cv2.projectPoints(points, rvec, tvec, CAMERA, distortion)[0][:, 0]


def apply(matrix, points):
    mapped = points @ matrix[:, :-1].T + matrix[:, -1]
    return mapped[:, :-1] / mapped[:, -1:] if matrix.shape == (3, 3) else mapped


def scene(name, count=100, outliers=0, noise=0.3, seed=0):
    """The outliers come last."""
    rng = np.random.default_rng(seed)
    body = rng.uniform((-250, -200, 400), (250, 200, 800), (count, 3))
    src = body if name in ("estimateAffine3D", "solvePnPRansac") else project(body, np.zeros(3), np.zeros(3))
    dst = apply(MAPS[name], src) if name in MAPS else project(body)
    dst[count - outliers :] = rng.uniform(dst.min(axis=0), dst.max(axis=0), (outliers, dst.shape[1]))
    return src, dst + rng.normal(0, noise, dst.shape)


def call(library, name, src, dst, threshold=3.0, method=None):
    """An estimate, by default a robust one, with its arguments by position. `method` is a flag's name, or 0."""
    method = ("SOLVEPNP_ITERATIVE" if name == "solvePnPRansac" else "RANSAC") if method is None else method
    flag = method and getattr(library, method)
    rest = {
        "findHomography": (flag, threshold),
        "findFundamentalMat": (flag, threshold),
        "estimateAffine3D": (None, None, threshold),
        "solvePnPRansac": (CAMERA, None, None, None, False, 100, threshold, 0.99, None, flag),
    }.get(name, (None, flag, threshold))
    return getattr(library, name)(src, dst, *rest)


def found(result):
    return isinstance(result[0], np.ndarray) or bool(result[0])


def inlier_rows(name, result):
    return result[-1].ravel() if name == "solvePnPRansac" else np.flatnonzero(result[-1])


def epipolar_errors(matrix, src, dst):
    """The larger of the two images' distances, which is OpenCV's measure."""
    src, dst = (np.column_stack([points, np.ones(len(points))]) for points in (src, dst))
    lengths = np.minimum(np.hypot(*(src @ matrix.T)[:, :2].T), np.hypot(*(dst @ matrix)[:, :2].T))
    return np.abs(np.einsum("ni,ij,nj->n", dst, matrix, src)) / lengths


def sampson(matrix, src, dst):
    src, dst = (np.column_stack([points, np.ones(len(points))]) for points in (src, dst))
    return np.sqrt([cv2.sampsonDistance(*match, matrix) for match in zip(src, dst, strict=True)])


def errors(name, result, src, dst):
    if name == "findFundamentalMat":
        return epipolar_errors(result[0][:3], src, dst)
    mapped = project(src, *result[-3:-1]) if name == "solvePnPRansac" else apply(result[-2], src)
    return np.linalg.norm(mapped - dst, axis=1)


def form(result):
    return [
        (each.shape, each.dtype, each.flags.c_contiguous, each.flags.writeable)
        if isinstance(each, np.ndarray)
        else float
        if isinstance(each, float)
        else repr(bool(each) if isinstance(each, int) else each)  # OpenCV 4 has 1 for True in places
        for each in result
    ]
