"""One pose whose matches lie in separate clumps is one pose."""

import numpy as np
from scipy.spatial.transform import Rotation
from worlds import project

from poseclust import find_poses


def two_clumps(rng, count):
    return rng.normal(np.where(rng.random((count, 1)) < rng.uniform(0.5, 0.8), (-350, -200), (350, 200)), 60)


def test_chance_clusters_do_not_keep_two_clumps_apart():
    split = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        matrix = np.eye(3) + rng.normal(0, 1, (3, 3)) * [[0.1, 0.1, 20], [0.1, 0.1, 20], [1e-4, 1e-4, 0]]
        src = two_clumps(rng, 160)
        dst = rng.normal(project(matrix, src), 1)
        dst[40:] = rng.permutation(project(matrix, two_clumps(rng, 120)))
        split += len(find_poses(src, dst).poses) != 1
    assert split <= 1


def test_two_clumps_on_a_plane_are_mostly_one_motion_through_a_fisheye():
    split, camera = 0, ("OPENCV_FISHEYE", [400, 400, 0, 0, 0, 0, 0, 0])
    for seed in range(100):
        rng = np.random.default_rng(seed)
        points = np.c_[two_clumps(rng, 150) / 400, np.ones(150)] * 6
        moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.5, 3)
        radii = [np.hypot(*side[:, :2].T)[:, None] for side in (points, moved)]
        src, dst = (
            rng.normal(400 * side[:, :2] / radius * np.arctan2(radius, side[:, 2:]), 0.5)
            for side, radius in zip((points, moved), radii, strict=True)
        )
        split += len(find_poses(src, dst, "essential", camera=camera).poses) != 1
    assert split <= 8
