"""Two calibrated views, panoramas and learnt focal lengths, against the truth, OpenCV and Monte Carlo."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2
from worlds import CAMERA, project

from poseclust import PoseClustering, find_objects, find_pose, find_poses, fit_pose
from poseclust.inputs.camera import Camera
from poseclust.io import load_result, save_result

SIZE = (1281, 961)  # whose centre is CAMERA's principal point
OTHER = np.array([[620.0, 0, 500], [0, 640, 380], [0, 0, 1]])
BARREL, PINCUSHION = np.array([-0.2, 0.05, 0.001, -0.002]), np.array([0.1, 0, 0, 0])


class Views(NamedTuple):
    src: np.ndarray
    dst: np.ndarray
    rotation: Rotation
    step: np.ndarray
    points: np.ndarray


def seen(points, camera=CAMERA, distortion=None):
    return cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera, distortion)[0][:, 0]


def views(layout="general", seed=0, count=120, wrong=0, noise=0.5, step=None, turn=0.1):
    """Points 4 to 12 steps away, or on a plane, with noise in both pictures. The last `wrong` rows are outliers."""
    rng = np.random.default_rng(seed)
    rays = np.c_[rng.uniform(-0.6, 0.6, (count + wrong, 2)) * (1, 0.75), np.ones(count + wrong)]
    depths = 8 / (rays @ (*rng.normal(0, 0.2, 2), 1)) if layout == "planar" else rng.uniform(4, 12, len(rays))
    step = rng.normal(size=3) if step is None else np.array(step, float)
    points, rotation = rays * depths[:, None], Rotation.from_rotvec(rng.normal(0, turn, 3))
    step /= np.linalg.norm(step)
    src, dst = seen(points), seen(rotation.apply(points) + step * (layout != "rotation"))
    src, dst = (side + rng.normal(0, noise / np.sqrt(2), side.shape) for side in (src, dst))
    dst[count:] = rng.uniform(0, SIZE, (wrong, 2))
    return Views(src, dst, rotation, step, points)


def errors(pose, scene):
    """In rotation and in direction, in degrees."""
    turn = (pose.rotation * scene.rotation.inv()).magnitude()
    return np.degrees([turn, np.arccos(min(pose.translation @ scene.step, 1))])


def essential(scene, function=find_pose, **options):
    return function(scene.src, scene.dst, "essential", **({"camera": CAMERA} | options))


def test_the_matrix_and_the_motion_are_opencvs():
    scene = views(noise=0)
    pose, (peer, _) = essential(scene), cv2.findEssentialMat(scene.src, scene.dst, CAMERA, threshold=1e-3)
    assert np.allclose(pose.matrix, peer * np.sign(np.vdot(peer, pose.matrix)), atol=1e-6)
    _, rotation, step, _ = cv2.recoverPose(pose.matrix, scene.src, scene.dst, CAMERA)
    assert np.allclose(pose.rotation.as_matrix(), rotation)
    assert np.allclose(pose.translation, step.ravel())
    assert np.allclose(np.cross(scene.step, scene.rotation.as_matrix().T).T, np.sqrt(2) * pose.matrix)
    assert np.allclose(pose.triangulate(scene.src, scene.dst), scene.points)
    lines = pose.epipolar_lines(scene.src)
    assert np.allclose((lines[:, :2] * (scene.dst + 3 * lines[:, :2])).sum(axis=1) + lines[:, 2], 3)


def test_two_cameras_with_their_own_lenses():
    scene = views(noise=0, turn=0.03)
    src, dst = (
        seen(scene.points, CAMERA, BARREL),
        seen(scene.rotation.apply(scene.points) + scene.step, OTHER, PINCUSHION),
    )
    cameras = {"camera": CAMERA, "distortion": BARREL, "camera2": OTHER, "distortion2": PINCUSHION}
    pose = find_pose(src, dst, "essential", **cameras)
    assert errors(pose, scene).max() < 1e-4
    assert np.array_equal(pose.camera, CAMERA)
    assert np.array_equal(pose.camera2, OTHER)
    assert np.allclose(pose.triangulate(src, dst), scene.points)
    # A step of one pixel in any direction is at most one from the curve, and the two axes share it.
    steps = [pose.distances(src, dst + 0.01 * axis) / 0.01 for axis in np.eye(2)]
    assert np.allclose(np.hypot(*steps), 1, atol=1e-3)
    back = pose.inverse()
    assert np.allclose(back.translation, -scene.rotation.inv().apply(scene.step))
    assert back.distances(dst, src).max() < 1e-6
    estimator = PoseClustering("essential", **cameras).fit(np.c_[src, dst])
    assert (estimator.predict(np.c_[src, dst]) == 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_points_are_in_front_after_a_wide_turn(seed):
    rng = np.random.default_rng(seed)
    points, rotation = rng.uniform(-1, 1, (80, 3)) + (0, 0, 4), Rotation.random(random_state=rng)
    step = (0, 0, 4) - rotation.apply((0, 0, 4))
    scene = Views(seen(points), seen(rotation.apply(points) + step), rotation, step / np.linalg.norm(step), points)
    assert errors(essential(scene, fit_pose), scene).max() < 1e-4


@pytest.mark.parametrize("model", ["essential", "fundamental"])
@pytest.mark.parametrize("layout", ["general", "planar", "rotation"])
def test_the_layout_is_named(model, layout):
    options = {"camera": CAMERA} if model == "essential" else {}
    expected = "planar" if (model, layout) == ("fundamental", "rotation") else layout
    named = [find_pose(*views(layout, seed, wrong=60)[:2], model, **options).layout for seed in range(25)]
    assert named.count(expected) >= 24
    assert fit_pose(*views(layout)[:2], model, **options).layout == expected


@pytest.mark.parametrize("function", [find_pose, fit_pose])
@pytest.mark.parametrize(("turn", "noise"), [(0.1, 0.5), (0.1, 0), (0, 0.5), (0, 0)])
def test_a_pure_turn_or_no_motion_gives_the_rotation_and_no_direction(function, turn, noise):
    scene = views("rotation", turn=turn, noise=noise)
    pose = essential(scene, function)
    assert pose.layout == "rotation"
    assert errors(pose, scene)[0] < 0.03
    assert np.linalg.norm(pose.parameters["translation"].std) > 3
    assert "direction of travel unknown" in repr(pose)
    assert np.isnan(pose.triangulate(scene.src, scene.dst)).all()
    with pytest.raises(ValueError, match="only turned"):
        essential(scene, fit_pose, prior="flat")


@pytest.mark.parametrize("function", [find_pose, fit_pose])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_points_on_a_line_give_a_wide_motion(function, noise):
    for seed in range(5):
        rng, scene = np.random.default_rng(seed), views(seed=seed)
        points = (0, 0, 8) + rng.uniform(-1, 1, (60, 1)) * (3, 1, 2)
        src, dst = (rng.normal(seen(each), noise) for each in (points, scene.rotation.apply(points) + scene.step))
        pose = function(src, dst, "essential", camera=CAMERA)
        assert pose is None or pose.parameters["rotation"].std.min() > 1
        assert pose is None or "direction of travel unknown" in repr(pose)
        pose = function(src, dst, "fundamental")
        assert pose is None or np.linalg.norm(pose.gaussian.root) > 3 * np.linalg.norm(pose.gaussian.mean)


@pytest.mark.parametrize("function", [find_pose, fit_pose])
def test_a_plane_gives_the_true_motion_or_holds_it_as_the_twin(function):
    twins = 0
    for seed in range(30):
        scene = views("planar", seed)
        pose = essential(scene, function)
        offered = [pose, pose.twin] if pose.twin_probability > 0.01 else [pose]
        assert min(errors(each, scene).max() for each in offered) < 3
        twins += len(offered) - 1
    assert 5 < twins < 25  # points in front rule the other out when the camera moves across the plane


def test_the_twin_is_the_other_decomposition_of_the_homography():
    scene = views("planar", noise=0, step=(0.3, 0.1, 1))
    pose, homography = essential(scene), cv2.findHomography(scene.src, scene.dst)[0]
    peers = Rotation.from_matrix(np.array(cv2.decomposeHomographyMat(homography, CAMERA)[1]))
    assert pose.twin_probability == pytest.approx(0.5)
    assert (pose.rotation * pose.twin.rotation.inv()).magnitude() > 0.01
    assert max((peers * each.rotation.inv()).magnitude().min() for each in (pose, pose.twin)) < 1e-4


@pytest.mark.parametrize("step", [(0, 0, 1), (0, 0, -1), (1, 0, 0)])
@pytest.mark.parametrize("far", [0, 90])
def test_motion_along_an_axis_with_points_at_infinity(step, far):
    scene = views(step=step, wrong=40, turn=0.02)
    scene.dst[:far] = views("rotation", step=step, wrong=40, turn=0.02).dst[:far]
    pose = essential(scene)
    assert pose.layout == "general"
    assert errors(pose, scene).max() < 1
    assert np.isin(np.arange(120), pose.indices).mean() > 0.95


def test_five_matches_give_a_reason_or_a_plainly_wide_pose():
    scene = views(count=5)
    assert "fit_pose" in essential(scene, find_poses).reason
    pose = essential(scene, fit_pose)
    assert pose.distances(scene.src, scene.dst).max() < 1e-6
    assert "(assumed)" in repr(pose)
    assert "direction of travel unknown" in repr(pose)


def test_a_wrong_camera_shows_as_misfit():
    scene, wrong = views(count=300, turn=0.2, seed=1), CAMERA * (0.6, 0.6, 1)
    right, pose = essential(scene), essential(scene, camera=wrong)
    assert right.misfit == 0
    assert pose.misfit > pose.noise
    assert np.linalg.norm(pose.parameters["rotation"].std) > 3 * np.linalg.norm(right.parameters["rotation"].std)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("essential", {}, "needs camera="),
        ("rotation", {"camera2": CAMERA}, "needs camera="),
        ("essential", {"camera": CAMERA, "camera2": CAMERA.T}, "camera2 must be .* transposed"),
        ("essential", {"camera": CAMERA, "distortion2": [1, 2]}, "distortion2 must be"),
        ("essential", {"camera": SIZE, "camera2": CAMERA}, "one camera in both views"),
        ("essential", {"camera": (0, 480)}, "width, height"),
        ("rotation", {"camera": SIZE, "distortion": BARREL}, "not only a size"),
        ("rotation", {"camera": ("PINHOLE", [1, 2, 3])}, "4 finite params"),
        ("rotation", {"camera": ("BROWN", [1, 2, 3])}, "must be one of SIMPLE_PINHOLE"),
        ("rotation", {"camera": ("PINHOLE", [9, 9, 0, 0]), "distortion": BARREL}, "its own distortion"),
        ("essential", {"camera": CAMERA, "distortion": "radial"}, "'rotation' and 'pnp' only"),
        ("rotation", {"camera": CAMERA, "distortion2": "radial"}, "one camera in both views"),
        ("homography", {"distortion": "radial"}, "needs camera="),
        ("homography", {"camera": CAMERA}, "with distortion='radial'"),
        ("homography", {"camera": OTHER, "distortion": "radial"}, "one positive focal length"),
        ("auto", {"camera": CAMERA, "distortion": "radial"}, "a model that is named"),
        ("fundamental", {"camera2": CAMERA}, "camera2 and distortion2 apply"),
    ],
)
def test_cameras_that_cannot_be_used_are_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        find_pose(*views()[:2], model, **options)


def test_what_a_pose_of_two_views_cannot_do_is_refused():
    scene = views("rotation")
    turn = find_pose(scene.src, scene.dst, "rotation", camera=CAMERA)
    with pytest.raises(ValueError, match="cannot triangulate"):
        turn.triangulate(scene.src, scene.dst)
    with pytest.raises(ValueError, match="needs a camera with a focal length"):
        find_pose(scene.src, scene.dst, "rotation", camera=SIZE, prior=turn)
    with pytest.raises(ValueError, match="template's own coordinates"):
        find_objects(scene.src, scene.dst, "rotation", camera=CAMERA)


@pytest.mark.parametrize(("function", "wrong"), [(fit_pose, 0), (find_pose, 40)])
def test_the_rotation_of_a_camera_that_only_turned_is_covered(function, wrong):
    inside = []
    for seed in range(300):
        scene = views("rotation", seed, wrong=wrong)
        pose = essential(scene, function)
        inside.append(_inside((scene.rotation * pose.rotation.inv()).as_rotvec(), pose.rigid_covariance()[3:, 3:], 3))
    assert 0.92 <= np.mean(inside) <= 0.98


def _inside(error, covariance, rank):
    return error @ np.linalg.pinv(covariance, 1e-9, hermitian=True) @ error < chi2.ppf(0.95, rank)


@pytest.mark.parametrize("camera", [CAMERA, SIZE], ids=["given", "learnt"])
@pytest.mark.parametrize(("function", "wrong"), [(fit_pose, 0), (find_pose, 40)])
@pytest.mark.parametrize("model", ["essential", "rotation", "pnp"])
def test_regions_of_rotation_direction_and_focal_length_cover(model, function, wrong, camera):
    inside = {}
    # Wrong matches that lie on their epipolar lines bring a motion to 93%, which 400 scenes cannot tell from 92%.
    for seed in range(1200 if model == "essential" and wrong else 400):
        scene = views("rotation" if model == "rotation" else "general", seed, wrong=wrong, turn=0.15)
        pose = function(scene.points if model == "pnp" else scene.src, scene.dst, model, camera=camera)
        turn, found = (scene.rotation * pose.rotation.inv()).as_rotvec(), pose.parameters
        if model == "rotation":
            hits = {"rotation": np.abs(turn) < 1.96 * found["rotation"].std}
        else:
            covariance = pose.rigid_covariance()
            hits = {"rotation": _inside(turn, covariance[3:, 3:], 3)}
            hits["direction"] = _inside(scene.step - pose.translation, covariance[:3, :3], 2 + (model == "pnp"))
        if camera is SIZE:
            focal, std = found["focal_length"]
            hits["focal length"] = abs(np.log(CAMERA[0, 0] / focal)) < 1.96 * std / focal
        for name, hit in hits.items():
            inside.setdefault(name, []).append(hit)
    shares = {name: float(np.mean(hits)) for name, hits in inside.items()}
    assert all(0.92 <= share <= 0.98 for share in shares.values()), shares


@pytest.mark.parametrize("model", ["rotation", "pnp"])
def test_a_learnt_focal_length_is_in_the_error_bars_of_points(model):
    scene, rng = views("rotation", count=30, noise=0), np.random.default_rng(0)
    src = scene.points if model == "pnp" else scene.src
    stated = fit_pose(src, scene.dst, model, camera=SIZE, noise=0.3)
    assert stated.camera == pytest.approx(CAMERA, rel=1e-3)
    noisy = (scene.dst + rng.normal(0, 0.3, scene.dst.shape) for _ in range(400))
    images = [fit_pose(src, dst, model, camera=SIZE, noise=0.3).transform(src[:4]) for dst in noisy]
    assert np.allclose(np.einsum("nii->ni", stated.transform_covariance(src[:4])), np.var(images, axis=0), rtol=0.25)
    assert stated.report(src, scene.dst).influence.sum() == pytest.approx((stated.pose_class.freedom + 1) / 2)


@pytest.mark.parametrize(
    ("model", "scene"),
    [("essential", views("planar")), ("essential", views(turn=0)), ("rotation", views("rotation", turn=0))],
    ids=["plane", "no turn", "no motion"],
)
def test_a_focal_length_that_the_views_hide_is_plainly_wide(model, scene):
    focal, std = find_pose(scene.src, scene.dst, model, camera=SIZE).parameters["focal_length"]
    assert std > 0.2 * focal


def _through_a_barrel(model, seed, wrong=0, noise=0.5):
    scene, rng, lens = (
        views("rotation", seed, noise=0, wrong=wrong),
        np.random.default_rng(seed),
        np.array([-0.12, 0, 0, 0]),
    )
    dst = seen(scene.rotation.apply(scene.points), CAMERA, lens) + rng.normal(0, noise, scene.dst.shape)
    dst[120:] = scene.dst[120:]
    return scene.points if model == "pnp" else seen(scene.points, CAMERA, lens), dst


@pytest.mark.parametrize("camera", [CAMERA, SIZE], ids=["given", "learnt"])
@pytest.mark.parametrize("model", ["rotation", "pnp"])
def test_a_radial_term_is_learnt_with_its_error_bar(model, camera):
    src, dst = _through_a_barrel(model, 0, noise=0)
    exact = fit_pose(src, dst, model, camera=camera, distortion="radial")
    assert np.allclose(exact.camera, CAMERA)
    assert np.allclose(exact.distortion, np.eye(12)[0] * -0.12)
    assert exact.distances(src, dst).max() < 1e-5
    assert ("focal_length" in exact.parameters) == (camera is SIZE)
    terms, points, held = [], [], []
    for seed in range(300):
        (src, dst), truth = _through_a_barrel(model, seed, 40), _through_a_barrel(model, seed, 40, 0)[1]
        pose = find_pose(src, dst, model, camera=camera, distortion="radial")
        value, std = pose.parameters["radial"]
        terms.append(abs(value + 0.12) < 1.96 * std)
        points.append(_inside(pose.transform(src[:1])[0] - truth[0], pose.transform_covariance(src[:1])[0], 2))
        held.append(np.mean(np.isin(np.arange(120), pose.indices)))
    assert 0.92 <= np.mean(terms) <= 0.98
    assert 0.92 <= np.mean(points) <= 0.98
    assert np.mean(held) > 0.98


def _a_plane_through_a_barrel(seed, wrong=0, noise=0.5):
    """The matches, and the same without noise or a lens."""
    scene, rng = views("planar", seed, noise=0, wrong=wrong), np.random.default_rng(seed)
    sides = scene.points, scene.rotation.apply(scene.points) + scene.step
    src, dst = (seen(side, CAMERA, -1.2 * PINCUSHION) + rng.normal(0, noise, scene.src.shape) for side in sides)
    dst[120:] = scene.dst[120:]
    return src, dst, scene


@pytest.mark.parametrize("camera", [CAMERA, SIZE], ids=["matrix", "size"])
def test_a_homography_learns_a_radial_term_and_maps_undistorted_pixels(camera):
    src, dst, scene = _a_plane_through_a_barrel(0, noise=0)
    pose = fit_pose(src, dst, "homography", camera=camera, distortion="radial")
    assert np.allclose(pose.matrix, cv2.findHomography(scene.src, scene.dst)[0], rtol=1e-4)
    rays = np.c_[scene.dst, np.ones(120)] @ np.linalg.inv(pose.camera).T
    assert np.allclose(seen(rays, pose.camera, pose.distortion), dst)
    assert np.allclose(pose.transform(src), dst)
    assert np.allclose(pose.inverse().transform(dst), src)
    assert np.allclose((pose.inverse() @ pose).transform(src), src)
    assert "focal_length" not in pose.parameters
    with pytest.raises(ValueError, match="composes only"):
        pose @ fit_pose(src, dst, "affine")
    with pytest.raises(ValueError, match="without a learnt radial term"):
        fit_pose(src, dst, "homography", prior=pose)
    with pytest.raises(ValueError, match="cannot learn"):
        fit_pose(src, dst, "homography", camera=camera, distortion="radial", method="dlt")


def test_the_radial_term_of_a_homography_is_covered():
    inside = []
    for seed in range(300):
        src, dst, _ = _a_plane_through_a_barrel(seed, 40)
        value, std = find_pose(src, dst, "homography", camera=CAMERA, distortion="radial").parameters["radial"]
        inside.append(abs(value + 0.12) < 1.96 * std)
    assert 0.92 <= np.mean(inside) <= 0.98


def test_no_match_behind_a_camera_is_held():
    scene = views(noise=0.2, step=(1, 0, 0))
    scene.dst[:20] = seen(scene.rotation.apply(scene.points[:20]) - scene.step)  # on their lines, beyond infinity
    assert np.array_equal(essential(scene).indices, np.arange(20, 120))


def test_turns_compose_and_invert_between_their_cameras():
    scene = views("rotation", noise=0)
    onward = Rotation.from_rotvec([0.02, -0.1, 0.3])
    third = seen((onward * scene.rotation).apply(scene.points), OTHER, BARREL)
    first = fit_pose(scene.src, scene.dst, "rotation", camera=CAMERA)
    second = fit_pose(scene.dst, third, "rotation", camera=CAMERA, camera2=OTHER, distortion2=BARREL)
    assert np.allclose(first.matrix, scene.rotation.as_matrix())
    assert np.allclose((second @ first).transform(scene.src), third)
    assert np.allclose((second @ first).inverse().transform(third), scene.src)


@pytest.mark.parametrize(
    ("model", "layout", "cameras"),
    [
        ("essential", "general", {"camera": CAMERA, "camera2": ("OPENCV_FISHEYE", [900, 900, 640, 480, 0.3, 0, 0, 0])}),
        ("essential", "planar", {"camera": CAMERA}),
        ("essential", "rotation", {"camera": SIZE}),
        ("rotation", "rotation", {"camera": SIZE}),
        ("rotation", "rotation", {"camera": SIZE, "distortion": "radial"}),
        ("homography", "planar", {"camera": SIZE, "distortion": "radial"}),
        ("fundamental", "planar", {}),
    ],
)
def test_a_saved_pose_comes_back_whole(model, layout, cameras, tmp_path):
    scene = views(layout, step=(0.3, 0.1, 1))
    result = find_poses(scene.src, scene.dst, model, **cameras)
    save_result(tmp_path / "result.json", result)
    loaded = load_result(tmp_path / "result.json")
    before, after = result.poses[0], loaded.poses[0]
    assert repr(after) == repr(before)
    assert repr(after.parameters) == repr(before.parameters)
    assert repr(after.twin) == repr(before.twin)
    assert np.array_equal(after.distances(scene.src, scene.dst), before.distances(scene.src, scene.dst))
    assert np.array_equal(loaded.field, result.field)


@pytest.mark.parametrize("model", ["rotation", "essential"])
@pytest.mark.parametrize(
    "camera", [("OPENCV", [900, 900, 640, 480, -0.1, 0.02, 0, 0]), ("OPENCV_FISHEYE", [500, 500, 640, 480, 0, 0, 0, 0])]
)
def test_whole_pixels_of_a_still_camera_keep_their_noise_through_a_lens(model, camera):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        src = rng.uniform(0, (1280, 960), (260, 2)).round()
        dst = rng.normal(src, 0.4).round()
        dst[200:] = rng.permutation(dst[200:])
        pose = find_pose(src, dst, model, camera=camera)
        assert np.count_nonzero(pose.indices < 200) > 190
        assert pose.noise > 0.3


def test_a_trusted_fit_of_two_views_reaches_the_minimum_whatever_the_focal_length():
    errors = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        rays, focal = rng.uniform(-1, 1, (80, 2)) * (640, 480), rng.uniform(600, 2000)
        points = np.c_[rays / focal, np.ones(80)] * np.exp(rng.uniform(1, 4, (80, 1)))
        moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.5, 3)
        src, dst = rays + (639.5, 479.5), focal * moved[:, :2] / moved[:, 2:] + (639.5, 479.5)
        pose = fit_pose(rng.normal(src, 0.5), rng.normal(dst, 0.5), "essential", camera=(1280, 960))
        errors.append(np.sqrt(np.mean(pose.distances(src, dst) ** 2)))
    assert max(errors) < 0.5


def _plane_seen_twice(seed):
    rng = np.random.default_rng(seed)
    rays = np.c_[rng.uniform(-0.5, 0.5, (400, 2)), np.ones(400)]
    points = 8 * rays / (rays @ (*rng.normal(0, 0.4, 2), 1))[:, None]
    moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.5, 3)
    return [rng.normal((side @ CAMERA.T)[:, :2] / side[:, 2:], 0.5) for side in (points, moved)]


def test_no_part_of_a_plane_is_lost_behind_a_camera():
    held = [len(find_pose(*_plane_seen_twice(seed), "essential", camera=CAMERA).indices) for seed in range(150)]
    assert min(held) >= 360


@pytest.mark.parametrize("model", ["essential", "fundamental"])
def test_three_trusted_matches_off_a_plane_show_depth(model):
    rng = np.random.default_rng(0)
    points = np.c_[rng.uniform(-3, 3, (40, 2)), np.r_[4, 5, 6, np.full(37, 8)]]
    src, dst = (project(CAMERA @ np.eye(3, 4), side) for side in (points, points + (1, 0.2, 0)))
    lens = {"camera": CAMERA} if model == "essential" else {}
    pose = fit_pose(rng.normal(src, 0.3), rng.normal(dst, 0.3), model, **lens)
    assert pose.layout == "general"
    assert pose.distances(src, dst).max() < 4 * 0.3 * np.sqrt(2)  # the nearest is fitted with all of its noise


def test_a_trusted_fit_of_few_uncalibrated_matches_reaches_the_least_minimum():
    worst = 0
    for seed in range(400):
        rng = np.random.default_rng(seed)
        points = np.c_[rng.uniform(-3, 3, (14, 2)), rng.uniform(7, 9, 14)]
        moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.5, 3)
        exact = [project(CAMERA @ np.eye(3, 4), side) for side in (points, moved)]
        src, dst = rng.normal(exact, 0.5)
        worst = max(worst, np.sqrt(np.mean(fit_pose(src, dst, "fundamental").distances(src, dst) ** 2)))
    assert worst < 1.2  # the true matrix leaves about 0.7


@pytest.mark.parametrize(
    "camera", [("OPENCV", [900, 900, 640, 480, -0.1, 0.02, 0, 0]), ("OPENCV_FISHEYE", [500, 500, 640, 480, 0, 0, 0, 0])]
)
def test_a_trusted_fit_converges_through_a_lens(camera):
    lens = Camera.checked(camera, None)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        points = np.c_[rng.uniform(-5, 5, (30, 2)), rng.uniform(7, 9, 30)]
        moved = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).apply(points) + rng.normal(0, 0.3, 3)
        src, dst = rng.normal([lens.pixels(points), lens.pixels(moved)], 1)
        assert fit_pose(src, dst, "essential", camera=camera).converged
