"""Spherical cameras and fisheyes that look backwards, against the truth and Monte Carlo."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from worlds import CAMERA

from poseclust import find_objects, find_pose, find_poses, fit_pose
from poseclust.bayes import Near
from poseclust.io import load_result, save_result

SPHERE, FISHEYE = ("EQUIRECTANGULAR", (2000, 1000)), ("SIMPLE_FISHEYE", (300, 640, 640))
MODELS = pytest.mark.parametrize("model", ["essential", "rotation", "pnp"])
BEHIND = (0, 0, -1)


class Scene(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    rotation: Rotation
    step: np.ndarray
    points: np.ndarray


def seen(points, camera=SPHERE):
    x, y, z = points.T
    if camera is SPHERE:
        return np.c_[np.arctan2(x, z) + np.pi, np.arctan2(y, np.hypot(x, z)) + np.pi / 2] * 1000 / np.pi
    return 640 + 300 * points[:, :2] * (np.arctan2(np.hypot(x, y), z) / np.hypot(x, y))[:, None]


def scene(model, seed=0, camera=SPHERE, count=120, wrong=0, noise=0.5, towards=None, flat=False):
    """Points all round (a fisheye's to 115 degrees), or `towards` one side. The last `wrong` rows are outliers."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(4 * (count + wrong), 3)) + (0 if towards is None else 5 * np.array(towards))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points *= 6 / (points @ towards)[:, None] if flat else rng.uniform(3, 10, (len(points), 1))
    anyhow = camera is SPHERE and towards is None
    rotation = Rotation.random(random_state=rng) if anyhow else Rotation.from_rotvec(rng.normal(0, 0.2, 3))
    step = Rotation.random(random_state=rng).apply((model != "rotation", 0, 0))
    sides = np.array([points, rotation.apply(points) + step])
    if camera is FISHEYE:
        sides = sides[:, (sides[:, :, 2] > -0.42 * np.linalg.norm(sides, axis=2)).all(axis=0)]
    points, moved = sides[0, : count + wrong], np.delete(sides[1], slice(count, count + wrong), 0)[: count + wrong]
    src, dst = (seen(side, camera) + rng.normal(0, noise, (len(side), 2)) for side in (points, moved))
    return Scene(points if model == "pnp" else src, dst, rotation, step, points)


def error(pose, truth):
    turn = (pose.rotation * truth.rotation.inv()).magnitude()
    return turn if pose.model == "rotation" else max(turn, np.linalg.norm(pose.translation - truth.step))


def inside(miss, covariance, rank):
    return miss @ np.linalg.pinv(covariance, 1e-9, hermitian=True) @ miss < chi2.ppf(0.95, rank)


@MODELS
@pytest.mark.parametrize("function", [find_pose, fit_pose])
@pytest.mark.parametrize("options", [{}, {"camera": FISHEYE}, {"towards": BEHIND}], ids=["sphere", "fisheye", "seam"])
def test_exact_matches_give_the_exact_pose(model, function, options):
    truth = scene(model, noise=0, **options)
    pose = function(truth.src, truth.dst, model, camera=options.get("camera", SPHERE))
    assert error(pose, truth) < 1e-6
    assert len(pose.indices) == 120
    assert pose.distances(truth.src, truth.dst).max() < 1e-4
    if model == "essential":
        assert np.allclose(pose.triangulate(truth.src, truth.dst), truth.points, atol=1e-4)
    else:
        assert np.allclose(pose.transform(truth.src), truth.dst)
    if model != "pnp":
        assert pose.inverse().distances(truth.dst, truth.src).max() < 1e-4


@MODELS
@pytest.mark.parametrize(("function", "wrong", "camera"), [(fit_pose, 0, FISHEYE), (find_pose, 40, SPHERE)])
def test_regions_cover(model, function, wrong, camera):
    hits = {}
    for seed in range(300):
        truth = scene(model, seed, camera, wrong=wrong)
        pose = function(truth.src, truth.dst, model, camera=camera)
        if model != "rotation":
            covariance, turn = pose.rigid_covariance(), (truth.rotation * pose.rotation.inv()).as_rotvec()
            hits.setdefault("rotation", []).append(inside(turn, covariance[3:, 3:], 3))
            rank = 2 + (model == "pnp")
            hits.setdefault("travel", []).append(inside(truth.step - pose.translation, covariance[:3, :3], rank))
        if model != "essential":
            exact = scene(model, seed, camera, wrong=wrong, noise=0)
            miss = pose.transform(exact.src[:1])[0] - exact.dst[0]
            hits.setdefault("point", []).append(inside(miss, pose.transform_covariance(exact.src[:1])[0], 2))
    shares = {name: float(np.mean(each)) for name, each in hits.items()}
    assert all(0.92 <= share <= 0.98 for share in shares.values()), shares


def test_wrong_matches_on_their_epipolar_circles_do_not_hold_the_direction():
    hits = []
    for seed in range(200):
        truth = scene("essential", seed, wrong=480)
        pose = find_pose(truth.src, truth.dst, "essential", camera=SPHERE)
        hits.append(inside(truth.step - pose.translation, pose.rigid_covariance()[:3, :3], 2))
    assert np.mean(hits) >= 0.88


@MODELS
@pytest.mark.parametrize("options", [{}, {"camera": FISHEYE}, {"towards": BEHIND}], ids=["sphere", "fisheye", "seam"])
def test_unrelated_matches_give_no_pose(model, options):
    for seed in range(2):
        unrelated = scene(model, seed, count=0, wrong=300, **options)
        assert "chance" in find_poses(*unrelated[:2], model, camera=options.get("camera", SPHERE)).reason


@MODELS
def test_two_motions_are_parted_and_come_back_from_a_file(model, tmp_path):
    truths = scene(model, 1, towards=BEHIND, wrong=30), scene(model, 2, count=80, towards=(0, 1, 0))
    src, dst = (np.vstack([each[side] for each in truths]) for side in range(2))
    result = find_poses(src, dst, model, camera=SPHERE)
    assert [error(pose, truth) < 0.05 for pose, truth in zip(result.poses, truths, strict=True)] == [True, True]
    save_result(tmp_path / "result.json", result)
    for copy in load_result(tmp_path / "result.json"), pickle.loads(pickle.dumps(result)):
        assert np.array_equal(copy.poses[1].distances(src, dst), result.poses[1].distances(src, dst))


@MODELS
def test_the_threshold_is_in_pixels_even_near_a_pole(model):
    truth = scene(model, count=300, noise=0.7)
    free, cut = (find_pose(*truth[:2], model, camera=SPHERE, threshold=limit) for limit in (None, 1.5))
    assert np.array_equal(cut.indices, free.indices[free.distances(*truth[:2])[free.indices] <= 1.5])
    assert 100 < len(cut.indices) < len(free.indices)


@MODELS
def test_an_earlier_pose_counts_as_its_matches_would(model):
    src, dst, *_ = scene(model, towards=BEHIND)
    first = fit_pose(src[:60], dst[:60], model, camera=SPHERE, noise=0.7)
    second = fit_pose(src[60:], dst[60:], model, camera=SPHERE, noise=0.7, prior=first)
    whole = fit_pose(src, dst, model, camera=SPHERE, noise=0.7)
    assert (np.abs(second.matrix - whole.matrix) <= 0.2 * whole.std).all()
    assert np.allclose(second.std, whole.std, rtol=0.1)


def test_an_object_behind_the_camera_is_tracked():
    truth = scene("pnp", towards=BEHIND, wrong=40)
    (first,) = find_objects(*truth[:2], "pnp", camera=SPHERE).poses
    (second,) = find_objects(*truth[:2], "pnp", camera=SPHERE, prior=[first.drifted(0.01)]).poses
    assert error(second, truth) < 0.02
    assert np.linalg.norm(second.std) < 0.8 * np.linalg.norm(first.std)


@pytest.mark.parametrize("function", [find_pose, fit_pose])
def test_a_plane_and_a_turn_are_named(function):
    for seed in range(5):
        plane, turn = scene("essential", seed, towards=BEHIND, flat=True), scene("rotation", seed)
        pose = function(*plane[:2], "essential", camera=SPHERE)
        assert pose.layout == "planar"
        assert min(error(each, plane) for each in (pose, pose.twin or pose)) < 0.2
        pose = function(*turn[:2], "essential", camera=SPHERE)
        assert pose.layout == "rotation"
        assert (pose.rotation * turn.rotation.inv()).magnitude() < 2e-3


@pytest.mark.parametrize("model", ["essential", "rotation"])
def test_a_pinhole_beside_a_sphere(model):
    truth = scene(model, towards=(0, 0, 1), noise=0)
    pixels = (truth.points @ CAMERA.T)[:, :2] / truth.points[:, 2:]
    assert error(find_pose(pixels, truth.dst, model, camera=CAMERA, camera2=SPHERE), truth) < 1e-6
    back = find_pose(truth.dst, pixels, model, camera=SPHERE, camera2=CAMERA)
    assert error(back.inverse(), truth) < 1e-6
    assert back.report(truth.dst, pixels).influence.sum() == pytest.approx(5 if model == "essential" else 1.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"camera": ("EQUIRECTANGULAR", (2000, 1000, 1))}, "2 finite params"),
        ({"camera": ("EQUIRECTANGULAR", (2000, 0))}, "width and height"),
        ({"camera": ("EQUIRECTANGULAR", (1000, 500))}, "row . lies"),
        ({"camera": SPHERE, "prior": Near(np.eye(3), 5)}, "perspective camera"),
    ],
)
def test_what_cannot_be_used_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_pose(*scene("rotation")[:2], "rotation", **options)
