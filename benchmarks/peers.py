"""What a user would run instead. Each peer is told a threshold that suits the noise, and is otherwise at its defaults.

A peer is a function of (src, dst, threshold, camera) that returns its matrix, or None, and its inlier rows.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import cv2
import numpy as np
from skimage import measure, transform

from poseclust.models import CLASSES, holds

cv2.setNumThreads(1)

_NO_ROWS = np.empty(0, int)
_LEAST_IN_A_LOOP = 15  # inliers, below which a loop stops


def _rows(mask):
    return _NO_ROWS if mask is None else np.flatnonzero(mask)


def _opencv(function, method, src, dst, threshold, camera):
    matrix, mask = function(src, dst, method=method, ransacReprojThreshold=threshold)
    return matrix, _rows(mask)


def _opencv_in_space(function, src, dst, threshold, camera):
    _, matrix, mask = function(src, dst, ransacThreshold=threshold)
    return matrix, _rows(mask)


def _opencv_essential(src, dst, threshold, camera):
    matrix, mask = cv2.findEssentialMat(src, dst, camera, cv2.USAC_MAGSAC, threshold=threshold)
    return matrix, _rows(mask)


def _opencv_pnp(src, dst, threshold, camera):
    _, _, shift, rows = cv2.solvePnPRansac(src, dst, camera, None, reprojectionError=threshold)
    return shift, _NO_ROWS if rows is None else rows.ravel()


def _scikit_image(kind, sample, src, dst, threshold, camera):
    with warnings.catch_warnings(action="ignore"):  # of finding nothing
        model, mask = measure.ransac((src, dst), kind, sample, threshold, max_trials=2000, stop_probability=0.99, rng=0)
    return model.params if model else None, _rows(mask)


def _poselib(model, src, dst, threshold, camera):
    import poselib

    options = {"max_reproj_error": threshold, "max_epipolar_error": threshold}
    if model == "pnp":
        lens = {"model": "PINHOLE", "width": 0, "height": 0, "params": camera[[0, 1, 0, 1], [0, 1, 2, 2]]}
        found, report = poselib.estimate_absolute_pose(dst, src, lens, options)
    else:
        found, report = getattr(poselib, f"estimate_{model}")(src, dst, options)
    return found, _rows(report["inliers"])


def _superansac(function, src, dst, threshold, camera):
    """With uniform sampling, as its default expects the best matches first."""
    import pysuperansac

    settings, corner = pysuperansac.RANSACSettings(), np.r_[src.max(axis=0), dst.max(axis=0)]
    settings.inlier_threshold, settings.sampler = threshold, pysuperansac.SamplerType.Uniform
    matrix, rows, *_ = getattr(pysuperansac, function)(np.c_[src, dst].astype(float), corner, config=settings)
    return matrix if rows else None, np.array(rows, int)


def _open3d(src, dst, threshold, camera):
    """With the checks and the 100,000 draws of Open3D's own tutorial."""
    import open3d

    tools, utility = open3d.pipelines.registration, open3d.utility
    clouds = [open3d.geometry.PointCloud(utility.Vector3dVector(points)) for points in (src, dst)]
    pairs = utility.Vector2iVector(np.arange(len(src), dtype=np.int32).repeat(2).reshape(-1, 2))
    checks = [tools.CorrespondenceCheckerBasedOnEdgeLength(0.9), tools.CorrespondenceCheckerBasedOnDistance(threshold)]
    utility.set_max_threads(1)
    utility.random.seed(0)
    found = tools.registration_ransac_based_on_correspondence(*clouds, pairs, threshold, checkers=checks)
    matrix = np.array(found.transformation)
    return matrix, _rows(np.linalg.norm(src @ matrix[:3, :3].T + matrix[:3, 3] - dst, axis=1) < threshold)


def _usac(function):
    return {
        "OpenCV MAGSAC": partial(_opencv, function, cv2.USAC_MAGSAC),
        "OpenCV USAC_FAST": partial(_opencv, function, cv2.USAC_FAST),
    }


PEERS = {
    ("translation", 2): {"OpenCV RANSAC": partial(_opencv, cv2.estimateTranslation2D, cv2.RANSAC)},
    ("rigid", 2): {"scikit-image": partial(_scikit_image, transform.EuclideanTransform, 2)},
    ("similarity", 2): {
        "OpenCV RANSAC": partial(_opencv, cv2.estimateAffinePartial2D, cv2.RANSAC),
        "scikit-image": partial(_scikit_image, transform.SimilarityTransform, 2),
    },
    ("affine", 2): {
        "OpenCV RANSAC": partial(_opencv, cv2.estimateAffine2D, cv2.RANSAC),
        "OpenCV USAC_FAST": partial(_opencv, cv2.estimateAffine2D, cv2.USAC_FAST),
        "scikit-image": partial(_scikit_image, transform.AffineTransform, 3),
    },
    ("homography", 2): _usac(cv2.findHomography),
    ("fundamental", 2): _usac(cv2.findFundamentalMat),
    ("essential", 2): {"OpenCV MAGSAC": _opencv_essential},
    ("rotation", 2): _usac(cv2.findHomography),
    ("translation", 3): {"OpenCV RANSAC": partial(_opencv_in_space, cv2.estimateTranslation3D)},
    ("rigid", 3): {"scikit-image": partial(_scikit_image, transform.EuclideanTransform, 3)},
    ("similarity", 3): {"scikit-image": partial(_scikit_image, transform.SimilarityTransform, 3)},
    ("affine", 3): {"OpenCV RANSAC": partial(_opencv_in_space, cv2.estimateAffine3D)},
    ("pnp", 3): {"OpenCV RANSAC": _opencv_pnp},
}
if find_spec("poselib"):
    for _key in (("homography", 2), ("fundamental", 2), ("pnp", 3)):
        PEERS[_key]["PoseLib"] = partial(_poselib, _key[0])
if find_spec("pysuperansac"):
    PEERS["homography", 2]["SupeRANSAC"] = partial(_superansac, "estimateHomography")
    PEERS["fundamental", 2]["SupeRANSAC"] = partial(_superansac, "estimateFundamentalMatrix")
if find_spec("open3d"):
    PEERS["rigid", 3]["Open3D"] = _open3d
for _kind in CLASSES:  # a class that no peer offers is timed against the narrowest one that holds it
    _wider = [each for each in CLASSES if holds(each, _kind) and (each.name, each.src_dimension) in PEERS]
    PEERS[_kind.name, _kind.src_dimension] = PEERS[min(_wider, key=lambda each: each.freedom).name, _kind.src_dimension]


def looped(peer, src, dst, threshold, camera=None, least=_LEAST_IN_A_LOOP):
    """Labels from the usual recipe for several poses: fit, remove the inliers, and repeat."""
    labels = np.full(len(src), -1)
    while len(left := np.flatnonzero(labels < 0)) >= least:
        rows = peer(src[left], dst[left], threshold, camera)[1]
        if len(rows) < least:
            break
        labels[left[rows]] = labels.max() + 1
    return labels
