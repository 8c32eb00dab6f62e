"""Poses that differ by only ten to sixty times the noise, so that one's tail or near misses could swallow another."""

from dataclasses import replace

import numpy as np
import pytest
from worlds import PLAIN_MAPS, agreement, kind_of, over, world

from poseclust import find_poses

SEEDS = range(12)
NOISE = 0.06  # on an object 200 wide


def parted(scene, labels, shifts, rng):
    """The scene with each label's matches shifted by so many sigmas, and with keypoints of several scales."""
    true = scene.labels >= 0
    scales = 1.3 ** np.minimum(rng.geometric(0.4, (len(true), 1)), 8) / 1.5
    dst = scene.exact + NOISE * (shifts + scales * rng.normal(size=scene.dst.shape))
    return replace(scene, dst=dst, labels=np.where(true, labels, -1))


def all_are_found(scene):
    """By find_poses, while find_pose gives one of them and no blend."""
    result, first = scene.find_poses(), scene.labels[scene.find_pose().indices]
    whole = len(result.poses) == scene.labels.max() + 1 and agreement(scene.labels, result.labels) > 0.93
    return whole and np.bincount(first + 1).max() > 0.93 * len(first)


@over(PLAIN_MAPS)
def test_a_small_object_that_barely_moves_is_no_part_of_the_tail(kind):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind, each=1200, outliers=300, seed=seed), np.random.default_rng(seed)
        true = np.flatnonzero(scene.labels == 0)
        inside = np.zeros(1500, int)
        inside[true[np.linalg.norm(scene.src[true] - scene.src[true[0]], axis=1).argsort()[:60]]] = 1
        right += all_are_found(parted(scene, inside, 12 * inside[:, None] * np.eye(kind.dst_dimension)[0], rng))
    assert right >= 11


@over(PLAIN_MAPS)
@pytest.mark.parametrize("step", [18, 60])
def test_interleaved_poses_a_step_apart_are_all_found(kind, step):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind, each=500, outliers=500, seed=seed), np.random.default_rng(seed)
        labels = rng.choice(3, 1000, p=(0.65, 0.27, 0.08))
        right += all_are_found(parted(scene, labels, step * np.eye(3, kind.dst_dimension, -1)[labels], rng))
    assert right >= 11


@pytest.mark.parametrize("model", ["rigid", "similarity", "affine", "homography"])
def test_interleaved_poses_a_slight_turn_apart_are_both_found(model):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind_of(model), each=450, outliers=300, seed=seed), np.random.default_rng(seed)
        labels, arms = rng.choice(2, 750, p=(0.7, 0.3)), scene.exact - scene.exact[scene.labels == 0].mean(axis=0)
        sideways = arms[:, ::-1] * (-1, 1) / arms[scene.labels == 0].std()
        right += all_are_found(parted(scene, labels, 12 * labels[:, None] * sideways, rng))
    assert right >= 11


@pytest.mark.parametrize("model", ["translation", "rigid"])
def test_a_mosaic_of_slightly_shifted_tiles_is_no_loose_pose(model):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind_of(model), each=900, outliers=200, seed=seed), np.random.default_rng(seed)
        labels = ((scene.src + 100) * 3 / 200).astype(int) @ (3, 1)
        shifts = 12 * rng.permutation(np.indices((4, 4)).reshape(2, -1).T)
        right += all_are_found(parted(scene, labels, shifts[labels], rng))
    assert right >= 10


@pytest.mark.parametrize("model", ["translation", "similarity", "homography"])
def test_a_region_with_more_noise_is_no_second_pose(model):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, 1000, (1200, 2))
        dst = rng.normal(src + 40, np.where(src[:, :1] < 500, 0.3, 1.6))
        dst[900:] = rng.uniform(0, 1000, (300, 2))
        (pose,) = find_poses(src, dst, model).poses
        assert np.count_nonzero(pose.indices < 900) > 850


def test_the_tail_of_a_dense_set_is_no_second_pose():
    for seed in range(12):
        rng = np.random.default_rng(seed)
        src = rng.normal(rng.uniform(100, 1000, (3, 2)).repeat(2500, axis=0), 30)
        dst = src + 40 + 0.7 * rng.standard_t(4, src.shape)
        dst[::5] = rng.permutation(dst[::5])
        assert len(find_poses(src, dst, "translation").poses) == 1
