"""Cameras, moving bodies and point clouds."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from worlds import CAMERA, kind_of, project, world

from poseclust import find_pose, find_poses, fit_pose

VIEW = np.c_[CAMERA, np.zeros(3)]


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.mark.parametrize(
    "distortion", [None, [-0.3, 0.1, 0.002, -0.001, 0.02], [0.2, 0.1, 0, 0, 0.01, 0.3, 0.05, 0.01]]
)
def test_a_camera_with_distortion_agrees_with_opencv(distortion, rng):
    camera, lens = CAMERA * [[1], [1.2], [1]], np.array(distortion or np.zeros(4))
    src, turn, shift = rng.uniform(-200, 200, (120, 3)), np.array([0.3, -0.5, 1.0]), np.array([30, -20, 650.0])
    exact = cv2.projectPoints(src, turn, shift, camera, lens)[0][:, 0]
    dst = exact + rng.normal(0, 0.4, exact.shape)
    fitted = fit_pose(src, dst, "pnp", camera=camera, distortion=distortion)
    _, peer_turn, peer_shift = cv2.solvePnP(src, dst, camera, lens)
    assert np.allclose(fitted.rotation.as_rotvec(), peer_turn.ravel(), atol=1e-5)
    assert np.allclose(fitted.translation, peer_shift.ravel(), atol=5e-3)
    dst[80:] = rng.uniform(0, 1280, (40, 2))
    found = find_pose(src, dst, "pnp", camera=camera, distortion=distortion, threshold=2)
    assert np.abs(found.transform(src) - exact).max() < 0.6
    assert found.distances(src[found.indices], dst[found.indices]).max() <= 2
    assert found.noise == pytest.approx(0.4, rel=0.25)


@pytest.mark.parametrize(
    ("camera", "message"),
    [(None, "needs camera="), (np.diag([0, 1, 1.0]), "singular"), (CAMERA.T, "transposed"), (np.eye(4), "3x3")],
)
def test_a_bad_camera_is_named(camera, message):
    with pytest.raises(ValueError, match=message):
        world(kind_of("pnp", 3)).find_poses(camera=camera)


@pytest.mark.parametrize("call", [fit_pose, find_pose])
def test_a_far_flat_target_reports_its_twin(call, rng):
    src, tilt = rng.uniform(-50, 50, (30, 3)) * [1, 1, 0], Rotation.from_euler("x", 40, degrees=True)

    def seen_at(depth):
        return call(
            src, project(VIEW, tilt.apply(src) + (0, 0, depth)) + rng.normal(0, 0.3, (30, 2)), "pnp", camera=CAMERA
        )

    far, near = seen_at(3000), seen_at(250)
    tilts = sorted(pose.rotation.as_euler("xyz", degrees=True)[0] for pose in (far, far.twin))
    assert tilts == pytest.approx([-40, 40], abs=3)
    assert 1e-3 < far.twin_probability < 0.6
    assert near.twin_probability < 1e-9


def test_depths_are_positive(rng):
    for seed in range(30):
        scene = world(kind_of("pnp", 3), each=4 + seed % 3, noise=1, seed=seed)
        pose = scene.fit_pose()
        assert project(pose.matrix, scene.src)[:, 2].min() > 0
        assert scene.error(pose) < 4


def _two_views(solid, rng, noise=0.3):
    moved = Rotation.from_rotvec([0.05, -0.1, 0.03]).apply(solid) + (0.8, 0.1, 0.3)
    return (project(VIEW, points) + rng.normal(0, noise, (len(solid), 2)) for points in (solid, moved))


def test_a_fundamental_matrix_follows_the_conventions(rng):
    src, dst = _two_views(rng.uniform([-3, -2, 5], [3, 2, 12], (80, 3)), rng, noise=0)
    pose, peer = find_pose(src, dst, "fundamental"), cv2.findFundamentalMat(src, dst, cv2.FM_8POINT)[0]
    assert np.linalg.norm(pose.matrix) == pytest.approx(1)
    assert np.linalg.svd(pose.matrix)[1][2] < 1e-12
    assert abs(np.vdot(pose.matrix, peer)) / np.linalg.norm(peer) == pytest.approx(1)
    for each, here, there in ((pose, src, dst), (pose.inverse(), dst, src)):
        assert np.abs((each.epipolar_lines(here) * np.c_[there, np.ones(80)]).sum(axis=1)).max() < 1e-6
    with pytest.raises(ValueError, match="epipolar_lines"):
        pose.transform(src)


@pytest.mark.parametrize("count", [100, 1000])
def test_a_still_room_is_one_motion(count, rng):
    walls = [
        ([-4, -3, 9], [0, 1.5, 9]),
        ([2, -3, 4], [2, 1.5, 12]),
        ([-3, 1.5, 4], [2, 1.5, 12]),
        ([-0.5, -0.4, 2.5], [0, 0, 3]),
    ]
    src, dst = _two_views(np.vstack([rng.uniform(low, high, (count, 3)) for low, high in walls]), rng)
    assert (find_poses(src, dst, "fundamental").labels == 0).mean() > 0.99


@pytest.mark.parametrize("body", ["plane", "still"])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_planar_or_still_body_is_segmented_and_its_epipole_left_open(body, noise, rng):
    src, dst = _two_views(rng.uniform([-3, -2, 8], [3, 2, 8], (150, 3)), rng, noise)
    if body == "still":
        dst = src + rng.normal(0, noise, src.shape)
    dst[100:] = rng.uniform(300, 900, (50, 2))
    result = find_poses(src, dst, "fundamental")
    assert (result.labels[:100] == 0).mean() > 0.97
    assert result.inliers[100:].sum() <= 4
    for pose in (result.poses[0], fit_pose(src[:100], dst[:100], "fundamental")):
        directions = [np.arctan2(*(matrix @ [640, 480, 1])[:2]) for matrix in pose.sample(200)]
        assert abs(np.exp(2j * np.array(directions)).mean()) < 0.8
    with pytest.raises(ValueError, match="planar"):
        fit_pose(src[:100], dst[:100], "fundamental", prior="flat")


@pytest.mark.parametrize("threshold", [None, 3.0])
def test_two_clouds_with_one_percent_of_true_matches(threshold):
    scene = world(kind_of("rigid", 3), each=40, noise=0.8)
    rng = np.random.default_rng(0)
    wrong = rng.uniform(-100, 100, (2, 3960, 3))
    src, dst = np.vstack([scene.src, wrong[0]]), np.vstack([scene.dst, project(scene.matrices[0], wrong[1])])
    assert scene.error(find_pose(src, dst, "rigid", threshold=threshold)) < 1.5


@pytest.mark.parametrize("outliers", [0, 45_000])
def test_fifty_thousand_matches_in_space(outliers, capfd):
    scene = world(kind_of("rigid", 3), each=50_000 - outliers, outliers=outliers)
    result = scene.find_poses()
    assert len(result.poses) == 1
    assert (result.labels == scene.labels).mean() > 0.999
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("model", ["fundamental", "essential"])
@pytest.mark.parametrize(("count", "wrong", "share"), [(1500, 1500, 0.93), (5000, 5000, 0.97), (700, 2800, 0.93)])
def test_a_dense_body_that_can_be_seen_through_stays_whole(model, count, wrong, share):
    for seed in range(6):
        scene = world(kind_of(model), each=count, outliers=wrong, seed=seed)
        for pose in (scene.find_pose(), scene.find_poses().poses[0]):
            assert np.count_nonzero(scene.labels[pose.indices] == 0) > share * count


@pytest.mark.parametrize("tilted", [False, True])
@pytest.mark.parametrize(("count", "wrong"), [(20, 2), (150, 30), (60, 600)])
def test_an_affine_map_is_found_on_a_plane_and_is_open_across_it(tilted, count, wrong):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        axes = Rotation.random(rng=rng).as_matrix() if tilted else np.eye(3)
        src = rng.uniform(0, 1000, (count + wrong, 2)) @ axes[:2]
        linear = Rotation.random(rng=rng).as_matrix() @ rng.normal(np.eye(3), 0.15)
        dst = rng.normal(src @ linear.T, 0.7)
        dst[count:] = rng.uniform(dst.min(axis=0), dst.max(axis=0), (wrong, 3))
        pose = find_pose(src, dst, "affine")
        assert np.array_equal(pose.indices, np.arange(count))
        above = src[:1] + 300 * axes[2]
        error = (pose.transform(above) - above @ linear.T)[0]
        assert error @ np.linalg.solve(pose.transform_covariance(above)[0], error) < 16


def _along_a_line(seed, thickness, apart):
    """A hundred matches along a line, after `apart` that lie off it; and eight more points, with their images."""
    rng = np.random.default_rng(seed)
    src = rng.uniform(-500, 500, (108 + apart, 3))
    src[apart:-8, 1:] = rng.normal(0, thickness, (100, 2))
    exact = Rotation.random(rng=rng).apply(src)
    return src[:-8], rng.normal(exact[:-8], 0.5), src[-8:], exact[-8:]


@pytest.mark.parametrize("model", ["rigid", "similarity"])
@pytest.mark.parametrize("thickness", [0, 0.3, 3])
def test_error_bars_follow_the_arc_of_a_turn_about_a_line(model, thickness):
    squares = []
    for seed in range(200):
        src, dst, points, truth = _along_a_line(seed, thickness, 0)
        pose = find_pose(src, dst, model)
        errors = (pose.transform(points) - truth)[:, :, None]
        squares += [*(errors * np.linalg.solve(pose.transform_covariance(points), errors)).sum(axis=(1, 2))]
    assert np.mean(np.array(squares) < 7.81) > 0.9  # the 95% region


def test_a_few_matches_off_a_line_fix_the_turn_about_it():
    for seed in range(60):
        src, dst, points, truth = _along_a_line(seed, 0, 4)
        assert np.abs(find_pose(src, dst, "similarity").transform(points) - truth).max() < 3
