"""Inputs that trouble other tools, each with its right answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation
from worlds import CAMERA, PLAIN_MAPS, agreement, kind_of, over, project, world

import poseclust
from poseclust import filter_matches, find_pose, find_poses, fit_pose

FLEXIBLE = ["similarity", "affine", "homography"]
PLANAR = ["translation", "rigid", *FLEXIBLE]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def turn(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2]


@pytest.mark.parametrize("model", PLANAR)
@pytest.mark.parametrize("jitter", [0, 0.4])
@pytest.mark.parametrize("seed", range(4))
def test_many_sources_sent_to_one_target_count_once(model, jitter, seed):
    rng = np.random.default_rng(seed)
    src, dst = rng.uniform(0, 640, (2, 105, 2))
    dst[:15] = src[:15] + (30, -20) + rng.normal(0, 0.5, (15, 2))
    dst[15:55] = (300, 200) + rng.normal(0, jitter, (40, 2))
    (pose,) = find_poses(src, dst, model).poses
    for each in (pose, find_pose(src, dst, model)):
        assert set(range(15)) <= set(each.indices)
        assert len(each.indices) <= 17


@pytest.mark.parametrize("model", PLANAR)
def test_copies_may_share_every_template_point(model, rng):
    template = rng.uniform(0, 100, (20, 2))
    dst = np.vstack([template + (150 * k, 40 * k) for k in range(5)]) + rng.normal(0, 0.3, (100, 2))
    assert agreement(np.repeat(np.arange(5), 20), find_poses(np.tile(template, (5, 1)), dst, model).labels) == 1


@pytest.mark.parametrize("seed", range(10))
def test_two_squares_of_four_matches(seed):
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    dst = np.vstack([square @ turn(30).T + (0.5, 0), 1.2 * square @ turn(-50).T + (3, 2)])
    result = find_poses(
        np.tile(square, (2, 1)), dst + np.random.default_rng(seed).normal(0, 0.01, (8, 2)), "similarity"
    )
    assert agreement(np.repeat([0, 1], 4), result.labels) == 1


def test_a_homography_whose_last_entry_is_zero(rng):
    truth, src = np.array([[0, 1, 2], [1, 0, 3], [1, 1, 0.0]]), rng.uniform(1, 5, (30, 2))
    for pose in (
        fit_pose(src, project(truth, src)),
        find_pose(src, project(truth, src)),
        fit_pose(src[:4], project(truth, src[:4])),
    ):
        assert np.allclose(pose.matrix, truth / np.linalg.norm(truth), atol=1e-7)
        assert np.isfinite(pose.covariance).all()


@pytest.mark.parametrize(
    ("model", "size", "span"), [("affine", 2, 1), ("homography", 2, 1), ("rigid", 3, 1), ("affine", 3, 2)]
)
@pytest.mark.parametrize(("src_noise", "dst_noise"), [(0, 0), (0, 0.5), (0.5, 0.5)])
def test_points_on_a_line_or_plane_never_give_a_confident_pose(model, size, span, src_noise, dst_noise, rng):
    axes = np.linalg.qr(rng.normal(size=(size, size)))[0]
    flat, off = rng.uniform(-200, 200, (80, span)) @ axes[:span], 150 * axes[-1:]
    src, dst = flat + rng.normal(0, src_noise, flat.shape), flat + 20 + rng.normal(0, dst_noise, flat.shape)
    result = find_poses(src, dst, model)
    assert result.poses or "line" in result.reason or "plane" in result.reason
    for pose in (*result.poses, fit_pose(src, dst, model)):
        assert pose.distances(flat, flat + 20).max() < 1.5
        assert np.trace(pose.transform_covariance(off)[0]) > 20**2
    with pytest.raises(ValueError, match="line"):
        fit_pose(src, dst, model, prior="flat")


@pytest.mark.parametrize("noise", [0, 0.5])
def test_three_of_four_on_a_line(noise, rng):
    src = np.array([[0, 0], [100, 0], [200, 0], [80, 150.0]])
    dst = src + 10 + rng.normal(0, noise, (4, 2))
    pose = fit_pose(src, dst)
    assert pose.distances([[200, 150]], [[210, 160]]) < 3 * np.sqrt(
        np.trace(pose.transform_covariance([[200, 150]])[0])
    )
    with pytest.raises(ValueError, match="line"):
        fit_pose(src, dst, prior="flat")


def test_random_matches_along_a_line_hold_no_pose(rng):
    src, dst = rng.uniform(0, 500, (2, 100, 1)) * [0.6, 0.8]
    for model in PLANAR:
        assert "line" in find_poses(src, dst, model).reason


@pytest.mark.parametrize("model", ["rigid", "pnp"])
@pytest.mark.parametrize("tilt", [90, 75, 40, -120])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_flat_targets_in_space(model, tilt, noise, rng):
    src, truth = rng.uniform(-100, 100, (50, 3)) * [1, 0, 1], np.eye(4)
    truth[:3, :3], truth[:3, 3] = Rotation.from_euler("x", tilt, degrees=True).as_matrix(), (0, 0, 500)
    options = {"camera": CAMERA} if model == "pnp" else {}
    dst = project(CAMERA @ truth[:3] if options else truth, src)
    dst += rng.normal(0, noise, dst.shape)
    for call in (fit_pose, find_pose):
        pose = call(src, dst, model, **options)
        assert np.allclose(pose.matrix[:3, :3], truth[:3, :3], atol=0.02)
        assert np.allclose(pose.translation, truth[:3, 3], atol=2)
        assert np.linalg.det(pose.matrix) == pytest.approx(1)
        assert np.isfinite(pose.std).all()


@pytest.mark.parametrize("seed", range(10))
def test_misfit_cannot_stand_in_for_a_mirror(seed):
    rng = np.random.default_rng(seed)
    src = rng.uniform(0, 500, (200, 2))
    assert find_pose(src, rng.normal(2 * src * (-1, 1), 1e-3), "similarity") is None


def test_a_flat_patch_whose_clumps_err_alike_is_not_taken_for_a_mirror():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        clumps = int(rng.integers(5, 12))
        src = (rng.uniform(-1, 1, (clumps, 3)) * (1, 0.6, 0)).repeat(8, 0)
        src += rng.normal(0, 0.05, src.shape) * (1, 1, 0.3)
        dst = Rotation.random(rng=rng).apply(src) + rng.normal(0, 0.04, (clumps, 3)).repeat(8, 0)
        assert "mirror" not in (find_poses(src, dst + rng.normal(0, 0.02, src.shape), "rigid").reason or "")


def test_mirrors(rng):
    src = rng.uniform(0, 500, (200, 2))
    dst, truth = 2 * src * (-1, 1) + (5, 3) + rng.normal(0, 1e-3, src.shape), [[-2, 0, 5], [0, 2, 3], [0, 0, 1]]
    for call in (find_pose, fit_pose):
        for model, options in (("affine", {}), ("homography", {}), ("similarity", {"reflection": True})):
            assert np.allclose(call(src, dst, model, **options).matrix, truth, atol=1e-2)
    assert "mirror" in find_poses(src, dst, "similarity").reason
    assert "mirror" in find_poses(src, dst, "affine", reflection=False).reason
    assert find_pose(src, dst, "similarity") is None
    with pytest.raises(ValueError, match="mirror"):
        fit_pose(src, dst, "similarity")


def _steep_plane():
    rotation = Rotation.from_euler("y", 75, degrees=True).as_matrix()
    return CAMERA @ np.column_stack([rotation[:, 0], rotation[:, 1], (0, 0, 450)])


@pytest.mark.parametrize(
    "truth", [np.diag([6, 6, 1.0]), np.diag([1 / 6, 1 / 6, 1]), np.diag([-1, -1, 1.0]), _steep_plane()]
)
def test_extreme_but_real_views_are_found(truth, rng):
    src = rng.uniform(-200, 200, (160, 2))
    dst = project(truth, src) + rng.normal(0, 0.3, src.shape)
    dst[80:] = rng.permutation(dst[80:])
    for pose in (find_pose(src, dst), *find_poses(src, dst).poses):
        assert pose.distances(src, project(truth, src)).max() < 2


def test_a_warp_never_folds_its_inliers_over_the_horizon(rng):
    src = rng.uniform(-1, 1, (300, 2))
    for pose in find_poses(src, project(np.array([[1, 0, 1], [0, 1, 0], [1, 0, 0.1]]), src)).poses:
        depths = src[pose.indices] @ pose.matrix[2, :2] + pose.matrix[2, 2]
        assert (depths > 0).all() or (depths < 0).all()


@pytest.mark.parametrize("model", PLANAR)
@pytest.mark.parametrize("degrees", [0, 0.02])
def test_whole_pixels_give_one_pose(model, degrees, rng):
    src = rng.integers(0, 640, (400, 2))
    result = find_poses(src, np.round(src @ turn(degrees).T + (0.4 if degrees else 0)).astype(int), model)
    assert (result.labels == 0).all()


def test_a_slight_turn_keeps_its_scale(rng):
    src = rng.uniform(0, 640, (50, 2))
    pose = find_pose(src, src @ turn(0.2).T + 0.5 + rng.normal(0, 0.1, src.shape), "rigid")
    assert np.linalg.det(pose.matrix) == pytest.approx(1, abs=1e-14)
    assert np.degrees(pose.parameters["angle"].value) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("model", PLANAR)
@pytest.mark.parametrize("side", [30, 120])
def test_dense_flow_with_noise_as_large_as_its_spacing(model, side, rng):
    src = np.indices((side, side)).reshape(2, -1).T
    labels = (src[:, 0] >= side // 2).astype(int)
    dst = src + np.array([[9, 4], [-7, 12]])[labels] + rng.normal(0, 1, src.shape)
    result = find_poses(src, dst, model)
    assert len(result.poses) == 2
    assert agreement(labels, result.labels) > 0.99
    assert result.poses[0].noise == pytest.approx(1, rel=0.1)
    assert filter_matches(src, dst).mean() > 0.9


def test_one_stray_coordinate_does_not_set_the_scale():
    scene = world(kind_of("homography"), poses=2, outliers=60)
    scene.dst[scene.labels.argmin()] = 1e12
    assert agreement(scene.labels, scene.find_poses().labels) > 0.97


class Tensor:
    """Offers its numbers as a CPU tensor does."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def _read_only(points):
    points.flags.writeable = False
    return points


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.float32, np.int32, np.asfortranarray, pd.DataFrame, Tensor, _read_only]
    + [lambda points: points[:, None], lambda points: np.repeat(points, 2, axis=0)[::2]],
)
def test_any_array_like_gives_the_same_result(convert):
    scene = world(kind_of("homography"), outliers=20)
    src, dst = scene.src.round(), scene.dst.round()
    given = convert(src.copy()), convert(dst.copy())
    assert np.array_equal(find_poses(*given).poses[0].matrix, find_poses(src, dst).poses[0].matrix)
    assert np.array_equal(fit_pose(*given).matrix, fit_pose(src, dst).matrix)
    assert np.array_equal(filter_matches(*given), filter_matches(src, dst))
    assert np.array_equal(np.asarray(given[0]).reshape(-1, 2), src)


POINTS = np.random.default_rng(0).uniform(0, 100, (10, 2))


def _spoilt(value, shape=(10, 2)):
    values = np.ones(shape)
    values[6] = value
    return values


@pytest.mark.parametrize("call", [find_poses, find_pose, fit_pose, filter_matches, poseclust.find_objects])
@pytest.mark.parametrize(
    ("src", "dst", "message"),
    [
        (_spoilt(np.nan), POINTS, "src must be finite.*row 6"),
        (POINTS, _spoilt(-np.inf), "dst must be finite.*row 6"),
        (POINTS, _spoilt(1e200), "dst must be finite.*row 6"),
        (POINTS, POINTS[:9], "src has 10 and dst has 9"),
        (POINTS.T, POINTS.T, r"src must have shape \(n, 2\).*transpose"),
        (POINTS, POINTS + 1j, "dst must be an array of real numbers"),
        ([[1, 2], [3]], POINTS, "src must be an array of real numbers"),
        (np.ma.masked_greater(POINTS, 50), POINTS, "src has masked values"),
        (np.broadcast_to(0.0, (10**9, 2)), POINTS, "limit is 5,000,000"),
    ],
)
def test_malformed_points_are_named(call, src, dst, message):
    with pytest.raises(ValueError, match=message):
        call(src, dst)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "projective"}, "one of translation, rigid, similarity, affine, homography"),
        ({"model": "pnp"}, "takes 3D to 2D"),
        ({"camera": CAMERA}, "'pnp' only"),
        ({"noise": 0}, "noise must be a positive"),
        ({"noise": _spoilt(-1, 10)}, "noise must be positive.*row 6"),
        ({"noise": 1, "noise_covariance": np.eye(2)}, "not both"),
        ({"noise_covariance": [[1, 2], [2, 1]]}, "positive definite"),
        ({"noise_covariance": _spoilt(0, (10, 2, 2)) * np.eye(2)}, "row 6 of noise_covariance"),
        ({"threshold": np.nan}, "threshold must be a positive"),
        ({"scores": _spoilt(np.nan, 10)}, "scores must be finite; row 6"),
        ({"scales": _spoilt(0, 10)}, "scales must be positive.*row 6"),
        ({"angles": [1, 2]}, r"angles must have shape \(10,\)"),
        ({"hypotheses": np.eye(3)}, r"hypotheses must have shape \(10, 3, 3\)"),
        ({"method": "ransac"}, "'icm' or 'anneal'"),
        ({"max_poses": 0}, "max_poses must be a whole number"),
        ({"seed": 0.5}, "seed must be a whole number"),
        ({"prior": np.eye(3)}, "prior must be"),
        ({"mrf": {}}, "poseclust.MRF"),
    ],
)
def test_malformed_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        find_poses(POINTS, POINTS, **options)


@pytest.mark.parametrize(
    "setting", [{"neighbours": 2}, {"pair_weight": -1}, {"potential": "huber"}, {"sweeps": 1.5}, {"scope": 0}]
)
def test_malformed_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        poseclust.MRF(**setting)


@over(PLAIN_MAPS)
def test_poor_hints_do_no_harm(kind, rng):
    scene = world(kind, poses=3, outliers=120)
    hints = {"scores": -1.0 * (scene.labels >= 0), "scales": np.exp(rng.normal(1, 1, 240))}
    if kind.src_dimension == 2:
        hints["angles"] = rng.uniform(-3, 3, 240)
    assert agreement(scene.labels, scene.find_poses(**hints).labels) > 0.96
    assert len(scene.find_pose(**hints).indices) >= 39


def test_the_best_scores_on_a_small_pose_do_not_hide_the_dominant_one():
    scene = world(kind_of("homography"), poses=2, each=500, outliers=300)
    scene = scene.take((scene.labels != 1) | (np.arange(1300) % 25 == 0))
    assert scene.error(scene.find_pose(scores=1.0 * (scene.labels == 1))) < 0.5


def test_max_poses_keeps_the_strongest():
    scene = world(kind_of("affine"), poses=4, outliers=50)
    every, two = scene.find_poses(), scene.find_poses(max_poses=2)
    assert np.array_equal(two.labels, np.where(every.labels < 2, every.labels, -1))
