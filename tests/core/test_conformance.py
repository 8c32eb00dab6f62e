"""What every pose class must do. A class that joins the registry is tested here without further ado."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import PLAIN_MAPS, agreement, every_class, every_map, over, world

import poseclust
from poseclust.models import NESTED

seeded = settings(max_examples=8, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10**6)


@every_class
@seeded
@given(seed=seeds)
def test_finds_each_pose_among_outliers(kind, seed):
    scene = world(kind, poses=3, outliers=100, seed=seed)
    result = scene.find_poses()
    assert len(result.poses) == 3
    assert agreement(scene.labels, result.labels) > 0.95
    odds = [pose.log_odds for pose in result.poses]
    assert odds == sorted(odds, reverse=True)
    for label, pose in enumerate(result.poses):
        assert np.array_equal(pose.indices, np.flatnonzero(result.labels == label))
        assert scene.error(pose, np.bincount(scene.labels[pose.indices] + 1).argmax() - 1) < 2.5
        assert 0.25 < pose.noise < 0.9


@every_class
@seeded
@given(seed=seeds)
def test_find_pose_returns_the_dominant_one(kind, seed):
    scene = world(kind, poses=2, each=120, outliers=100, seed=seed)
    scene = scene.take((scene.labels != 1) | (np.arange(len(scene.src)) % 4 == 0))
    pose = scene.find_pose()
    assert scene.error(pose) < 1.5
    assert (scene.labels[pose.indices] == 0).sum() >= 116


@every_class
@pytest.mark.parametrize(("poses", "each"), [(5, 25), (9, 60)])
def test_find_pose_takes_one_of_many_equal_poses(kind, poses, each):
    scenes = [world(kind, poses, each, outliers=100, seed=seed) for seed in range(10)]
    held = [np.bincount(scene.labels[scene.find_pose().indices] + 1) for scene in scenes]
    right = sum(counts[1:].max() >= 0.8 * max(counts.sum(), each) for counts in held)
    assert right >= 9


@every_class
def test_annealing_finds_the_same_poses(kind):
    scene = world(kind, poses=2, outliers=60)
    assert agreement(scene.labels, scene.find_poses(method="anneal").labels) > 0.96


@every_class
@pytest.mark.parametrize("count", [12, 60, 900])
def test_random_matches_hold_no_pose(kind, count):
    scene = world(kind, each=count, seed=count)
    scene.dst = np.random.default_rng(1).uniform(0, 640, scene.dst.shape)
    result = scene.find_poses()
    assert result.poses == ()
    assert "chance" in result.reason
    assert not result.inliers.any()
    assert scene.find_pose() is None


@every_class
@pytest.mark.parametrize("copies", [3, 10, 100])
def test_near_copies_of_wrong_matches_hold_no_pose(kind, copies):
    false = 0
    for seed in range(10):
        rng, scene = np.random.default_rng(seed), world(kind, each=30, seed=seed)
        scene = replace(scene, dst=np.roll(scene.dst, 1, axis=0)).take(np.arange(30).repeat(copies))
        src, dst = (side + rng.normal(0, 0.2, side.shape) for side in (scene.src, scene.dst))
        false += bool(replace(scene, src=src, dst=dst).find_poses().poses)
    assert false <= 1


@every_class
@pytest.mark.parametrize("copies", [3, 6, 12])
def test_near_copies_do_not_hide_a_small_pose(kind, copies):
    right = 0
    for seed in range(5):
        rng, scene = (
            np.random.default_rng(seed),
            world(kind, each=20 if kind.maps_points else 40, outliers=60, seed=seed),
        )
        scene = scene.take(np.arange(len(scene.src)).repeat(copies))
        src, dst = (side + rng.normal(0, 0.2, side.shape) for side in (scene.src, scene.dst))
        right += agreement(scene.labels, replace(scene, src=src, dst=dst).find_poses().labels) > 0.95
    assert right >= 4


@every_class
@pytest.mark.parametrize("count", [50, 500])
def test_unrelated_matches_between_crowded_places_hold_no_pose(kind, count):
    for seed in range(3):
        scene = world(kind, poses=3, each=count, outliers=count, seed=seed)
        assert not replace(scene, dst=np.roll(scene.dst, 1, axis=0)).find_poses().poses


@every_class
@pytest.mark.parametrize("placeholder", [1e10, 3.4e38])
@pytest.mark.parametrize("count", [1, 15])
def test_placeholders_for_missing_points_are_outliers(kind, placeholder, count):
    scene = world(kind, poses=2, outliers=40)
    scene.dst[:count], scene.labels[:count] = placeholder, -1
    result = scene.find_poses()
    assert not result.inliers[:count].any()
    assert agreement(scene.labels, result.labels) > 0.97


@every_class
def test_exact_data_comes_back_exact(kind):
    scene = world(kind, noise=0)
    result = scene.find_poses()
    assert (result.labels == 0).all()
    for pose in (result.poses[0], scene.find_pose(), scene.fit_pose(), scene.take(slice(kind.minimal + 1)).fit_pose()):
        assert scene.error(pose) < 1e-6
        assert np.isfinite(pose.covariance).all()


@every_map
def test_matrix_follows_the_conventions(kind):
    scene = world(kind, noise=0)
    truth = scene.matrices[0]
    assert np.allclose(scene.fit_pose(), truth if kind.needs_camera else truth / truth[-1, -1], atol=1e-7)


@every_class
def test_repeated_rows_change_nothing(kind):
    scene = world(kind, poses=2, outliers=40)
    rows = np.r_[np.arange(120), np.random.default_rng(0).integers(0, 120, 300)]
    plain, repeated = scene.find_poses(), scene.take(rows).find_poses()
    assert np.array_equal(repeated.labels, plain.labels[rows])
    assert np.array_equal(repeated.field, plain.field[rows])
    for a, b in zip(plain.poses, repeated.poses, strict=True):
        assert np.array_equal(a.matrix, b.matrix)
        assert np.array_equal(a.covariance, b.covariance)


@every_class
@pytest.mark.parametrize(("side", "factor", "offset"), [(0, 1, 1), (1, 1, 1), (0, 1e-5, 0), (1, 1e4, 0)])
def test_the_answer_moves_in_step_with_the_units(kind, side, factor, offset):
    scene = world(kind, poses=2, outliers=60)
    factors = [factor if side == each or kind.same_scale else 1 for each in (0, 1)]
    shifts = [offset * (side == each) * np.array([5e5, 6e6, 3e3]) for each in (0, 1)]
    src_shift, dst_shift = shifts[0][: kind.src_dimension], shifts[1][: kind.dst_dimension]
    moved = replace(scene, src=scene.src * factors[0] + src_shift, dst=scene.dst * factors[1] + dst_shift)
    options = {}
    if kind.needs_camera:
        cameras = [
            np.array([[unit, 0, shift[0]], [0, unit, shift[1]], [0, 0, 1]]) @ scene.camera
            for unit, shift in zip(factors, shifts, strict=True)
        ]
        options = {"camera": cameras[1]} if kind.projects else {"camera": cameras[0], "camera2": cameras[1]}
    before, after = scene.find_poses(), moved.find_poses(**options)
    assert np.array_equal(before.labels, after.labels)
    for a, b in zip(before.poses, after.poses, strict=True):
        rows = a.indices
        distances = b.distances(moved.src[rows], moved.dst[rows]) / factors[1]
        assert np.allclose(distances, a.distances(scene.src[rows], scene.dst[rows]), atol=0.02)
        if kind.maps_points:
            covariance = b.transform_covariance(moved.src[rows]) / factors[1] ** 2
            assert np.allclose(covariance, a.transform_covariance(scene.src[rows]), rtol=0.03, atol=1e-4)


@every_class
@seeded
@given(seed=seeds)
def test_the_order_of_rows_hardly_matters(kind, seed):
    scene = world(kind, poses=2, outliers=50)
    order = np.random.default_rng(seed).permutation(len(scene.src))
    before, after = scene.find_poses(), scene.take(order).find_poses()
    assert agreement(before.labels[order], after.labels) > 0.97


@every_class
def test_threads_agree_exactly(kind):
    scene = world(kind, poses=2, outliers=200)
    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(lambda _: scene.find_poses(), range(8))
    for other in others:
        assert np.array_equal(first.labels, other.labels)
        assert np.array_equal(first.field, other.field)
        assert all(np.array_equal(a.matrix, b.matrix) for a, b in zip(first.poses, other.poses, strict=True))


@every_class
@pytest.mark.parametrize("threshold", [0.8, 2.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_no_inlier_lies_beyond_the_threshold(kind, threshold, weighted):
    scene = world(kind, each=150, outliers=60)
    options = {"noise_covariance": np.diag([0.2, 0.6, 0.3][: kind.dst_dimension])} if weighted else {}
    for pose in (
        scene.find_poses(threshold=threshold, **options).poses[0],
        scene.find_pose(threshold=threshold, **options),
    ):
        distances = pose.distances(scene.src[pose.indices], scene.dst[pose.indices])
        assert threshold / 2 < distances.max() <= threshold


@every_class
def test_too_few_matches_point_to_fit_pose(kind):
    for count in (0, 1, kind.minimal):
        scene = world(kind, noise=0).take(slice(count))
        result = scene.find_poses()
        assert result.poses == ()
        assert "fit_pose" in result.reason
        assert len(result.labels) == len(result.probabilities) == len(result.field) == count
        assert scene.find_pose() is None


@every_class
def test_a_minimal_sample_is_fitted_and_its_error_bars_admit_ignorance(kind):
    scene = world(kind, seed=3).take(slice(kind.minimal))
    pose = scene.fit_pose()
    assert pose.distances(scene.src, scene.dst).max() < 2
    assert pose.noise_source == ("assumed" if kind.minimal * kind.constraints == kind.freedom else "learnt")
    assert np.isfinite(pose.std).all()
    if kind.minimal > 1:
        with pytest.raises(ValueError, match=f"at least {kind.minimal} matches"):
            scene.take(slice(kind.minimal - 1)).fit_pose()


@every_class
def test_a_noisy_match_is_weighted_by_its_own_noise(kind):
    scene = world(kind, each=60, outliers=30, noise=0)
    noise = np.where(np.arange(90) % 2, 0.05, 3.0)
    scene.dst = scene.dst + noise[:, None] * np.random.default_rng(0).standard_normal(scene.dst.shape)
    pose = scene.find_poses(noise=noise).poses[0]
    assert scene.error(pose) < 0.2
    assert (scene.labels[pose.indices] == 0).sum() >= 54


@every_class
def test_results_pickle_whole(kind):
    result = world(kind, outliers=10).find_poses()
    copy = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copy.field, result.field)
    assert np.array_equal(copy.poses[0].covariance, result.poses[0].covariance)
    assert copy.to_networkx().number_of_edges() == result.to_networkx().number_of_edges() > 0
    assert repr(copy) == repr(result)


@over([each for each in PLAIN_MAPS if each.name in NESTED])
def test_auto_reports_the_true_class(kind):
    scene = replace(world(kind, each=60, outliers=30), model="auto")
    assert scene.find_pose().model == kind.name
    assert [pose.model for pose in scene.find_poses().poses] == [kind.name]
    assert scene.take(scene.labels == 0).fit_pose().model == kind.name
    assert replace(world(kind, noise=0), model="auto").fit_pose().model == kind.name


def _awkward(rng, count, size):
    """Points that repeat, collapse, sit on a lattice or lie very far apart."""
    points = rng.uniform(0, 100, (count, size))
    for trouble in rng.choice(7, 2):
        if trouble == 0:
            points[:, rng.integers(size)] = 7.0
        elif trouble == 1:
            points = points[rng.integers(0, 1 + rng.integers(count), count)]
        elif trouble == 2:
            points = np.round(points / 30)
        elif trouble == 3:
            points[rng.integers(count)] *= 1e9
        elif trouble == 4:
            points = points * 10.0 ** rng.integers(-12, 12)
        elif trouble == 5:
            points = points[:, :1] * rng.normal(size=size)
    return points


@every_class
@settings(seeded, max_examples=60)
@given(seed=seeds, count=st.sampled_from([1, 2, 3, 4, 5, 8, 9, 17, 40, 130, 800]))
def test_no_input_crashes_or_gives_nan_as_a_success(kind, seed, count):
    rng = np.random.default_rng(seed)
    scene = replace(world(kind, each=2), src=_awkward(rng, count, kind.src_dimension))
    scene.dst = (
        scene.src[:, : kind.dst_dimension] + 1 if rng.random() < 0.4 else _awkward(rng, count, kind.dst_dimension)
    )
    result = scene.find_poses()
    assert bool(result.poses) != bool(result.reason)
    assert ((result.probabilities >= 0) & (result.probabilities <= 1)).all()
    poses = [*result.poses, scene.find_pose(), scene.fit_pose() if count >= kind.minimal else None]
    for pose in filter(None, poses):
        assert np.isfinite(pose.matrix).all()
        assert np.isfinite(pose.std).all()
        assert np.isfinite(pose.noise)
    if kind.name == "affine":
        assert poseclust.filter_matches(scene.src, scene.dst).shape == (count,)
