"""The same scenes through each way of calling."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import poseclust
from poseclust import opencv
from poseclust.models import CLASSES

from .measure import Table, timed
from .scenes import sized
from .speed import name_of

_PAIRS = 20  # in a batch of small scenes


def _by_opencv_name(scene):
    return {
        ("similarity", 2): opencv.estimateAffinePartial2D,
        ("affine", 2): opencv.estimateAffine2D,
        ("homography", 2): partial(opencv.findHomography, method=opencv.RANSAC),
        ("fundamental", 2): opencv.findFundamentalMat,
        ("affine", 3): opencv.estimateAffine3D,
        ("pnp", 3): partial(opencv.solvePnPRansac, cameraMatrix=scene.camera, distCoeffs=None),
    }.get((scene.model, scene.src.shape[1]))


def _batch(scene):
    pairs = [(scene.src, scene.dst)] * (_PAIRS if len(scene.src) <= 1000 else 1)
    return timed(lambda: list(poseclust.find_many(pairs, scene.model, workers=1, **scene.lens)))[1] / len(pairs)


def _command(scene):
    names = [f"{axis}{side}" for side, points in ((1, scene.src), (2, scene.dst)) for axis in "xyz"[: points.shape[1]]]
    camera = ["--camera", ",".join(map(str, scene.camera.flat))] if scene.lens else []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matches.csv")
        np.savetxt(path, np.hstack([scene.src, scene.dst]), "%.6f", ",", header=",".join(names), comments="")
        command = [sys.executable, "-m", "poseclust", "find", path, "--model", scene.model, *camera]
        done, cost = timed(subprocess.run, command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return cost


def _costs(scene):
    drop_in, estimator = _by_opencv_name(scene), poseclust.PoseClustering(scene.model, **scene.lens)
    return (
        timed(scene.take(scene.labels >= 0).fit_pose)[1],
        timed(scene.find_pose)[1],
        drop_in and timed(drop_in, scene.src, scene.dst)[1],
        timed(scene.find_poses)[1],
        timed(scene.find_poses, method="anneal")[1],
        timed(estimator.fit, np.hstack([scene.src, scene.dst]))[1],
        _batch(scene),
    )


def interfaces(options):
    columns = "fit_pose", "find_pose", "OpenCV name", "find_poses", "annealed", "estimator", "find_many", "command"
    table = Table("One pose among 50% outliers, in ms; fit_pose gets the inliers", "class", "matches", *columns)
    for kind in CLASSES:
        _costs(sized(kind, 1000, 0.5))  # warms up
        for matches in (size for size in (20, 1000, 100_000) if size <= options.largest):
            scene = sized(kind, matches, 0.5, seed=options.seed)
            table.add(name_of(kind), matches, *_costs(scene), _command(scene))
