"""Wrong matches that lie close to the truth, as from a tracker's window, a search along rows, or a repeated pattern."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial.transform import Rotation
from worlds import every_map, kind_of, project, world

from poseclust import find_pose, find_poses
from poseclust.clusters import skirt
from poseclust.kernels.jit import entry
from poseclust.kernels.records import Block, Skirt

SEEDS = range(20)


def holds(pose, count, true):
    """Whether it has nearly all of the first `true` matches, and few of the rest."""
    own = np.count_nonzero(pose.indices < true)
    return own > 0.9 * true and len(pose.indices) - own < 0.2 * (count - true)


@every_map
def test_a_search_window_off_centre_is_no_loose_pose(kind):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind, each=400, noise=0.2, seed=seed), np.random.default_rng(seed)
        scene.dst[100:] += rng.uniform(-15, 15, scene.dst[100:].shape) + rng.uniform(-8, 8, kind.dst_dimension)
        right += holds(scene.find_pose(), 400, 100) and holds(scene.find_poses().poses[0], 400, 100)
    assert right >= 19


def test_two_views_find_their_core_within_a_search_window():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, 1000, (400, 2))
        nearness = 0.6 + 0.4 * np.sin(src[:, :1] / 200) * np.cos(src[:, 1:] / 300)
        exact = src + nearness * (src - (1500, 400)) / 12
        dst = exact + np.r_[rng.normal(0, 0.3, (160, 2)), rng.uniform(-40, 40, (240, 2))]
        right += holds(find_pose(src, dst, "fundamental"), 400, 160)
    assert right >= 18


@pytest.mark.parametrize("model", ["affine", "homography"])
@pytest.mark.parametrize("steps", [(2, 2), (3, 0)], ids=["tiles", "fence"])
def test_repeats_a_few_steps_off_leave_the_true_pose_first(model, steps):
    matrix, right = np.array([[1.1, 0.2, 40], [-0.1, 0.9, 10], [0, 1e-4 * (model == "homography"), 1]]), 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, 1000, (400, 2))
        shifts = 20 * rng.integers(np.negative(steps), np.add(steps, 1), src.shape) * (np.arange(400) >= 100)[:, None]
        dst = rng.normal(project(matrix, src + shifts), 0.5)
        poses = find_pose(src, dst, model), find_poses(src, dst, model).poses[0]
        right += max(pose.distances(src, project(matrix, src)).max() for pose in poses) < 1
    assert right >= 19


def test_a_plane_is_found_among_wrong_matches_along_the_rows():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, 1000, (400, 2))
        exact = src - np.c_[30 + src @ (0.02, 0.03), np.zeros(400)]
        dst = rng.normal(exact, 0.3)
        dst[140:, 0] = src[140:, 0] - rng.uniform(0, 128, 260)
        right += find_pose(src, dst, "affine").distances(src, exact).max() < 1
    assert right >= 19


def test_stereo_points_whose_noise_grows_with_depth_have_a_pose_though_some_are_swapped():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        points = np.c_[rng.uniform(-0.6, 0.6, (70, 2)), np.ones(70)] * np.exp(rng.uniform(1, 4, (70, 1)))
        moved = Rotation.from_rotvec(rng.normal(0, 0.04, 3)).apply(points) + rng.normal(0, 0.3, 3)
        src, dst = (
            side / rng.normal(1, side[:, 2:] / 1500) + rng.normal(0, 0.002, (70, 3)) for side in (points, moved)
        )
        dst[:28] = rng.permutation(dst[:28])
        near = points[:, 2] < 10
        assert np.median(find_pose(src, dst, "rigid").distances(points[near], moved[near])) < 0.05


def _cloud_densities(skirts, blocks, constraints, squares):
    """Learn a cloud, and replace each square along the first axis by the log density there."""
    skirt.set_reach(skirts[0], constraints, 1.0, 12.0)
    skirt.learn_cloud(skirts[0], constraints, blocks[0], 128, 128)
    for i in range(len(squares)):
        squares[i] = skirt.cloud_density(skirts[0], constraints, squares[i] * skirts[0].precision[0, 0])


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("sigma", [8, 50])
def test_a_round_cloud_is_a_density_over_the_skirt(size, sigma):
    axes, rng = np.r_[np.eye(3)[:size], -np.eye(3)[:size]], np.random.default_rng(0)
    lengths = sigma * np.linalg.norm(rng.normal(size=(1000, size)), axis=1)
    lengths = lengths[lengths > 6][: 128 // len(axes) + 1]
    skirts, blocks, densities = Skirt.zeros(), Block.zeros(), entry(_cloud_densities)
    blocks["error"][0] = (lengths[:, None, None] * axes).reshape(-1, 3)[:128].T

    def shell(radius):
        densities(skirts, blocks, size, squares := np.array([radius**2]))
        return np.exp(squares[0]) * [0, 2, 2 * np.pi * radius, 4 * np.pi * radius**2][size]

    assert quad(shell, 6, 20 * sigma)[0] == pytest.approx(0.95, abs=0.04)
    assert skirts["width"][0] == pytest.approx(np.mean(lengths**2), rel=0.2)


def test_a_copy_close_beside_a_pose_is_a_pose_and_no_cloud():
    for seed in SEEDS:
        scene = world(kind_of("similarity"), each=200, noise=0.2, seed=seed)
        scene.dst[120:] += (6, 3)
        assert [len(pose.indices) for pose in scene.find_poses().poses] == [120, 80]
