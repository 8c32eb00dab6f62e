"""Families of awkward but ordinary scenes, over every pose class, and single cases with known answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from worlds import CAMERA, PLAIN_MAPS, agreement, every_class, every_map, kind_of, over, project, world

from poseclust import filter_matches, find_pose, find_poses, fit_pose

MARKS = np.array([(x, y) for y in (4, 8, 12, 16, 20) for x in (-1.75, 1.75)])
ROAD = np.array([[1200, 960, 0], [0, 540, 1800], [0, 1, 0.0]])
SEEDS = range(20)


def directions(rng, shape):
    steps = rng.normal(size=shape)
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


def through_lens(pixels, strength):
    offsets = pixels - CAMERA[:2, 2]
    return CAMERA[:2, 2] + offsets * (1 - strength * (offsets**2).sum(axis=1, keepdims=True) / CAMERA[0, 0] ** 2)


@every_class
def test_heavy_tails_keep_their_matches_and_their_accuracy(kind):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind, each=150, outliers=100, noise=0, seed=seed), np.random.default_rng(seed)
        scene.dst = scene.exact + 0.3 * rng.normal(size=scene.dst.shape) / np.sqrt(rng.chisquare(3, (250, 1)) / 3)
        pose = scene.find_pose()
        right += scene.error(pose) < 0.8 and np.count_nonzero(scene.labels[pose.indices] == 0) > 140
    assert right >= 18


@every_map
def test_near_misses_are_outliers_even_when_they_are_most(kind):
    right = 0
    for seed in SEEDS:
        scene, rng = world(kind, each=400, noise=0.1, seed=seed), np.random.default_rng(seed)
        scene.dst[100:] += directions(rng, scene.dst[100:].shape) * np.exp(rng.uniform(np.log(3), np.log(60), (300, 1)))
        result = scene.find_poses()
        right += len(result.poses) == 1 and np.mean(result.inliers == (np.arange(400) < 100)) > 0.99
    assert right >= 18


@every_map
@pytest.mark.parametrize("count", [12, 60, 1000])
@pytest.mark.parametrize("noise", [None, 0.5])
def test_one_blunder_is_an_outlier(kind, count, noise):
    right = 0
    for seed in SEEDS:
        scene = world(kind, each=count, seed=seed)
        scene.dst[0] += 10 * directions(np.random.default_rng(seed), scene.dst.shape)[0]
        right += np.array_equal(scene.find_pose(noise=noise).indices, np.arange(1, count))
    assert right >= 19


@every_map
def test_a_part_that_moves_a_little_is_not_blended_in(kind):
    right = 0
    for seed in SEEDS:
        scene = world(kind, each=300, noise=0.1, seed=seed)
        moving = scene.src[:, 0] > 40 + (scene.camera[0, 2] if kind.name == "rotation" else 0)
        scene.dst[moving] += 3 * directions(np.random.default_rng(seed), scene.dst.shape)[0]
        scores = moving + np.random.default_rng(seed).normal(0, 0.3, 300)
        one, every = scene.find_pose(scores=scores), scene.find_poses()
        right += np.array_equal(one.indices, np.flatnonzero(~moving)) and agreement(1 * moving, every.labels) == 1
    assert right >= 19


@every_map
@pytest.mark.parametrize("sigmas", [13, 20])
def test_a_second_pose_close_beside_the_first_all_over_it_is_not_blended_in(kind, sigmas):
    right = 0
    for seed in SEEDS:
        scene = world(kind, each=300, seed=seed)
        scene.dst[:100] += 0.5 * sigmas * directions(np.random.default_rng(seed), scene.dst.shape)[0]
        right += np.array_equal(scene.find_pose().indices, np.arange(100, 300))
    assert right >= 19


@every_map
def test_a_small_pose_beside_a_large_one(kind):
    scene = world(kind, each=3000, outliers=30)
    small = np.flatnonzero(scene.labels == 0)[:25]
    scene.dst[small, 0], scene.labels[small] = scene.dst[small, 0] + 60, 1
    assert np.array_equal(scene.find_poses().poses[1].indices, small)


@every_class
@pytest.mark.parametrize("layout", ["clumps", "lines", "lattice"])
def test_structured_points_paired_at_random_hold_no_pose(kind, layout):
    def side(rng, size):
        if layout == "lattice":
            return 50.0 * rng.integers(0, 8, (200, size)) + rng.normal(0, 0.2, (200, size))
        ends = rng.uniform(0, 400, (2, 5 if layout == "lines" else 12, size))
        ends, along = ends[:, rng.integers(0, ends.shape[1], 200)], rng.random((200, 1)) * (layout == "lines")
        return ends[0] + along * (ends[1] - ends[0]) + rng.normal(0, 1 if layout == "lines" else 5, (200, size))

    sides = ([side(rng, size) for size in kind.dimensions] for rng in map(np.random.default_rng, range(10)))
    assert sum(bool(replace(world(kind), src=src, dst=dst).find_poses().poses) for src, dst in sides) <= 1


@over([each for each in PLAIN_MAPS if each.shears])
def test_a_crease_parts_two_poses_and_a_bend_does_not(kind):
    for seed in range(5):
        scene = world(kind, each=500, outliers=200, noise=0.3, seed=seed)
        x = scene.src[:, :1] / 100
        creased, bent = (replace(scene, dst=scene.dst + 4 * shape).find_poses() for shape in (np.abs(x), x**2))
        assert agreement(np.where(scene.labels < 0, -1, x[:, 0] > 0), creased.labels) > 0.95
        assert agreement(scene.labels, bent.labels) > 0.99
        assert bent.poses[0].misfit > 0.5 > creased.poses[0].misfit


def test_few_true_matches_far_apart():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src, dst = rng.uniform(0, 600, (2, 70, 2))
        dst[:11] = project(np.array([[1.2, 0.5, 0], [0, 1.1, 0], [9e-4, 5e-4, 1]]), src[:11]) + rng.normal(
            0, 0.4, (11, 2)
        )
        pose = find_pose(src, dst)
        right += pose is not None and np.array_equal(pose.indices, np.arange(11))
    assert right >= 17


@pytest.mark.parametrize("backwards", [False, True])
def test_exact_lane_marks(backwards):
    src, dst = (MARKS, project(ROAD, MARKS))[:: -1 if backwards else 1]
    for pose in (find_pose(src, dst), find_poses(src, dst).poses[0], fit_pose(src, dst)):
        assert len(pose.indices) == 10
        assert pose.distances(src, dst).max() < 1e-7 * dst.std()


def test_noisy_lane_marks_from_pixels_to_metres():
    exact, errors, agreeing = project(ROAD, MARKS[:8]), [], []
    for seed in range(60):
        pixels = exact + np.random.default_rng(seed).normal(0, 4, exact.shape)
        ours, plain = (fit_pose(pixels, MARKS[:8], prior=prior) for prior in (None, "flat"))
        errors.append([np.sqrt(np.mean(pose.distances(exact, MARKS[:8]) ** 2)) for pose in (ours, plain)])
        back = fit_pose(MARKS[:8], pixels).inverse()
        gap = ours.transform(exact) - back.transform(exact)
        agreeing.append(np.einsum("ni,nij,nj->n", gap, np.linalg.inv(back.transform_covariance(exact)), gap).max() < 6)
        agreeing[-1] &= find_pose(pixels, MARKS[:8]) is not None
    assert np.mean(errors, axis=0)[0] < 1.05 * np.mean(errors, axis=0)[1]
    assert np.mean(agreeing) > 0.9


def test_marks_behind_the_camera_are_fitted_exactly():
    marks = np.vstack([MARKS, [(-1.75, -11), (1.75, -20)]])
    pose = fit_pose(marks, project(ROAD, marks), prior="flat")
    assert pose.converged
    assert pose.distances(marks, project(ROAD, marks)).max() < 1e-6


def test_a_threshold_near_the_noise_hides_no_pose():
    src = [(0, 0), (8, 0), (0, 5), (8, 5), (0, 10), (8, 10)]
    dst = [(301, 700), (898, 692), (360, 503), (844, 498), (408, 373), (799, 366)]
    pose = find_pose(src, dst, threshold=5)
    assert np.array_equal(pose.indices, np.flatnonzero(pose.distances(src, dst) <= 5))
    assert np.array_equal(pose.matrix, find_pose(src, dst).matrix)
    assert len(world(kind_of("pnp", 3), noise=0).find_pose(threshold=0.05).indices) == 40
    assert "threshold" in world(kind_of("affine"), noise=5).find_poses(threshold=0.5).reason


def test_points_at_many_depths_before_a_camera():
    src = np.array([(0, 0, 10), (2, -2, 3), (2, 2, 4), (-1, 2, 6), (-1, 2, 4), (0, 1, 8.0)])
    for call in (find_pose, fit_pose):
        pose = call(src, project(np.c_[CAMERA, np.zeros(3)], src), "pnp", camera=CAMERA)
        assert np.allclose(pose.matrix, np.eye(4), atol=1e-7)


@pytest.mark.parametrize("call", [find_poses, find_pose, fit_pose])
@over([*PLAIN_MAPS, kind_of("fundamental")])
def test_a_camera_that_the_class_cannot_use_is_refused(kind, call):
    with pytest.raises(ValueError, match="camera"):
        world(kind).call(call, camera=CAMERA)


def _seen_again(src, depths):
    solid = np.c_[src, np.ones(len(src))] @ np.linalg.inv(CAMERA).T * depths[:, None]
    return project(np.c_[CAMERA, np.zeros(3)], Rotation.from_rotvec([0.02, 0.1, 0]).apply(solid) + (0.7, 0.2, 0.3))


def _two_views(rng, count, depths):
    src = rng.uniform((100, 100), (1180, 860), (count, 2))
    return src, _seen_again(src, depths)


def test_a_few_points_off_a_wall_fix_the_epipole():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src, exact = _two_views(rng, 500, np.r_[rng.uniform(4, 8, 30), np.full(470, 10.0)])
        dst = np.vstack([exact[:400] + rng.normal(0, 0.4, (400, 2)), rng.permutation(exact[400:])])
        right += find_pose(src, dst, "fundamental").distances(src, exact).max() < 1.5
    assert right >= 19


def test_a_small_object_before_a_wall_is_kept_among_many_wrong_matches():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = np.r_[rng.normal((1150, 800), 15, (12, 2)), rng.uniform((100, 100), (900, 700), (300, 2))]
        exact = _seen_again(src, np.r_[np.full(12, 5.0), rng.uniform(9.97, 10.03, 300)])
        wrong = rng.uniform(0, (1280, 960), (2, 700, 2))
        pose = find_pose(np.r_[src, wrong[0]], np.r_[rng.normal(exact, 0.3), wrong[1]], "fundamental")
        right += np.count_nonzero(pose.indices < 12) >= 9
    assert right >= 17


def test_a_few_near_matches_before_a_distant_scene_are_kept_among_many_wrong_ones():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = np.r_[rng.uniform((0, 480), (1280, 960), (20, 2)), rng.uniform(0, (1280, 480), (400, 2))]
        exact = _seen_again(src, np.r_[rng.uniform(4, 10, 20), rng.uniform(300, 3000, 400)])
        wrong = rng.uniform(0, (1280, 960), (2, 400, 2))
        pose = find_pose(np.r_[src, wrong[0]], np.r_[rng.normal(exact, 0.5), wrong[1]], "fundamental")
        right += np.count_nonzero(pose.indices < 20) >= 16
    assert right >= 17


def test_two_cars_that_cross_a_street_are_two_motions():
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        street = rng.uniform((0, 300), (1280, 760), (400, 2))
        parts = [(street, rng.uniform(8, 60, 400), (0, 0, -1))]
        for left, across in ((200, 0.6), (900, -0.9)):
            parts += [(rng.uniform((left, 460), (left + 200, 580), (60, 2)), rng.uniform(9, 11, 60), (across, 0, -1))]
        src, dst = np.vstack([pixels for pixels, *_ in parts]), []
        for pixels, depths, step in parts:
            solid = np.c_[pixels, np.ones(len(pixels))] @ np.linalg.inv(CAMERA).T * depths[:, None]
            turned = Rotation.from_euler("y", rng.normal(0, 0.03)).apply(solid)
            dst += [project(np.c_[CAMERA, CAMERA @ step], turned)]
        labels = find_poses(src, rng.normal(np.vstack(dst), 0.3), "fundamental").labels
        right += np.median(labels[400:460]) != np.median(labels[460:]) and np.median(labels[400:]) > 0
    assert right >= 17


@pytest.mark.parametrize("model", ["fundamental", "essential"])
def test_a_fence_before_a_scene_is_no_second_motion(model):
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = rng.uniform((100, 100), (1180, 860), (600, 2))
        exact = _seen_again(src, np.r_[rng.uniform(3.9, 4, 200), 20 + 5 * np.sin(src[200:, 0] / 200)])
        result = find_poses(src, rng.normal(exact, 0.5), model, camera=CAMERA if model == "essential" else None)
        right += np.mean(result.labels == 0) > 0.95
    assert right >= 19


@pytest.mark.parametrize("model", ["affine", "homography"])
@pytest.mark.parametrize("spread", [(300, 0.5), (12, 12)], ids=["strip", "clump"])
def test_a_few_matches_far_from_the_rest_are_kept_and_fix_the_pose(model, spread):
    matrix, right = np.array([[1.3, 0.6, 40], [-0.2, 0.8, 10], [0, 4e-4 * (model == "homography"), 1]]), 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = np.r_[rng.uniform(0, 1000, (6, 2)), rng.normal(500, spread, (100, 2)), rng.uniform(0, 1000, (60, 2))]
        exact = project(matrix, src)
        pose = find_pose(src, np.r_[rng.normal(exact[:106], 0.5), rng.permutation(exact[106:])], model)
        right += pose.distances(src[:106], exact[:106]).max() < 3
    assert right >= 18


@pytest.mark.parametrize("count", [25, 250])
def test_two_rails_are_one_pose(count):
    matrix, right = np.array([[2.3, 0.9, 40], [-0.2, 0.8, 10], [0, 0, 1]]), 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = np.c_[rng.uniform(0, 1000, count), np.where(np.arange(count) % 5, 200, 700)]
        exact, wrong = project(matrix, src), rng.uniform(0, 1000, (2, 2 * count, 2))
        result = find_poses(np.r_[src, wrong[0]], np.r_[rng.normal(exact, 0.5), project(matrix, wrong[1])], "affine")
        right += len(result.poses) == 1 and result.poses[0].distances(src, exact).max() < 2
    assert right >= 19


@pytest.mark.parametrize("model", ["affine", "homography"])
@pytest.mark.parametrize("call", [find_pose, fit_pose])
@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_src_may_have_another_unit_on_each_axis(model, call, unit):
    scene = world(kind_of(model), each=100)
    src = scene.src * (unit, 1)
    assert call(src, scene.dst, model).distances(src, scene.exact).max() < 1


def test_a_still_scene_through_a_lens_is_one_motion():
    rng = np.random.default_rng(0)
    src, dst = (through_lens(side, 0.05) for side in _two_views(rng, 20_000, rng.uniform(5, 10, 20_000)))
    assert np.mean(find_poses(src, dst + rng.normal(0, 0.4, dst.shape), "fundamental").labels == 0) > 0.99


@pytest.mark.parametrize("count", [300, 5000])
def test_a_plane_through_a_lens_is_one_pose_that_shows_its_misfit(count):
    rng = np.random.default_rng(0)
    src, exact = (through_lens(side, 0.1) for side in _two_views(rng, count, np.full(count, 8.0)))
    (pose,) = find_poses(src, exact + rng.normal(0, 0.3, exact.shape)).poses
    errors = pose.transform(src) - exact
    assert len(pose.indices) > 0.99 * count
    assert pose.misfit == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.2)
    assert pose.noise == pytest.approx(0.3, rel=0.2)
    assert np.mean(np.einsum("ni,nij,nj->n", errors, np.linalg.inv(pose.transform_covariance(src)), errors) < 6) > 0.9


def test_the_filter_reaches_sparse_matches_and_keeps_no_small_chance_group():
    kept, false = [], 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src, dst = rng.uniform(0, 640, (2, 105, 2))
        false += filter_matches(src, dst).any()
        dst[:15] = src[:15] + 12 * np.sin(src[:15, ::-1] / 200) + rng.normal(0, 0.5, (15, 2))
        kept.append(filter_matches(src, dst))
    assert false == 0
    assert np.mean(np.array(kept)[:, :15]) > 0.9
    assert np.mean(np.array(kept)[:, 15:]) < 0.03


@pytest.mark.parametrize("model", ["affine", "homography"])
def test_a_zigzag_parts_into_its_four_walls(model):
    right = 0
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, 800, (600, 2))
        dst = src + np.c_[0.06 * np.abs(src[:, 0] % 400 - 200), np.zeros(600)] + rng.normal(0, 0.5, src.shape)
        right += agreement((src[:, 0] // 200).astype(int), find_poses(src, dst, model).labels) > 0.9
    assert right >= 18


def test_many_points_matched_to_one_are_no_pose():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        src, dst = rng.uniform(0, 640, (2, 300, 2))
        dst[:100] = dst[100:110].repeat(10, axis=0) + rng.normal(0, 0.2 * (seed % 2), (100, 2))
        assert not find_poses(src, dst).poses


def test_a_floor_laid_on_a_floor_does_not_beat_the_true_pose():
    right = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        src, dst = rng.uniform(0, 3, (2, 2000, 3))
        src[:500, 2], dst[:500, 2] = rng.normal(0, 0.02, (2, 500))
        dst[-100:] = Rotation.from_euler("x", 40, degrees=True).apply(src[-100:]) + rng.normal(0, 0.03, (100, 3))
        right += np.mean(find_pose(src, dst, "rigid").indices >= 1900) > 0.9
    assert right >= 9


@pytest.mark.parametrize(("model", "size", "count"), [("translation", 2, 40), ("rigid", 2, 15), ("rigid", 3, 30)])
def test_points_matched_all_to_all_find_their_partners(model, size, count):
    for seed in range(5):
        scene = world(kind_of(model, size), each=count, noise=0.1, seed=seed)
        i, j = np.indices((count, count)).reshape(2, -1)
        found = find_pose(scene.src[i], scene.dst[j], model).indices
        assert (i == j)[found].sum() == count >= 0.9 * len(found)  # two points may lie within the noise of each other


@pytest.mark.parametrize(("model", "size"), [("translation", 2), ("similarity", 2), ("translation", 3), ("rigid", 3)])
def test_a_pose_of_barely_enough_exact_matches_keeps_them_all(model, size):
    for seed in SEEDS:
        src, dst = np.random.default_rng(seed).uniform(0, 100, (2, size + 4, size))
        dst[: size + 1] = src[: size + 1] + 7
        np.testing.assert_array_equal(find_pose(src, dst, model).indices, np.arange(size + 1))
