"""COLMAP's camera models against pycolmap."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poseclust import find_pose, fit_pose
from poseclust.inputs.camera import Camera
from poseclust.inputs.lenses import MODELS

pycolmap = pytest.importorskip("pycolmap")


def colmap_camera(name):
    focals, count, _ = MODELS[name]
    if not focals:
        return pycolmap.Camera(model=name, width=1280, height=960, params=[1280, 960])
    terms = {"FOV": [0.9], "EUCM": [0.6, 1.1]}.get(name, [-0.03 / (k + 1) ** 2 * (-1) ** k for k in range(count)])
    return pycolmap.Camera(model=name, width=1280, height=960, params=[*(400, 410)[:focals], 640, 480, *terms])


@pytest.mark.parametrize("name", MODELS)
def test_each_model_projects_as_colmap_does(name):
    peer, rays = colmap_camera(name), np.r_[[[0, 0]], np.random.default_rng(0).uniform(-0.9, 0.9, (50, 2))]
    camera, pixels = Camera.checked(peer, None), peer.img_from_cam(np.c_[rays, np.ones(len(rays))])
    assert int(peer.model) == list(MODELS).index(name)
    assert np.allclose(camera.pixels(rays), pixels, rtol=0, atol=1e-7)
    directions = camera.directions(pixels)[0]
    assert np.allclose(directions[:, :2] / directions[:, 2:], rays, rtol=0, atol=1e-9)
    steps = [peer.img_from_cam(np.c_[rays + 1e-6 * axis, np.ones(len(rays))]) - pixels for axis in np.eye(2)]
    assert np.allclose(camera.slopes(rays), np.stack(steps, axis=2) / 1e-6, atol=0.01)


@pytest.mark.parametrize("name", ["EQUIRECTANGULAR", "DIVISION"])
def test_the_models_that_colmap_lets_look_backwards_agree_there(name):
    peer, bearings = colmap_camera(name), Rotation.random(200, random_state=0).apply((0, 0, 1))
    camera, bearings = Camera.checked(peer, None), bearings[bearings[:, 2] > -0.5]
    assert np.allclose(camera.pixels(bearings), peer.img_from_cam(bearings))
    assert np.allclose(camera.directions(peer.img_from_cam(bearings))[0], bearings)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.law])
def test_each_wide_lens_is_undone_beyond_a_right_angle(name):
    camera, bearings = Camera.checked(colmap_camera(name), None), Rotation.random(200, random_state=0).apply((0, 0, 1))
    bearings = bearings[bearings[:, 2] > -0.1]
    assert np.allclose(camera.directions(camera.pixels(bearings))[0], bearings)


def test_every_form_of_a_named_camera_is_the_same():
    peer = colmap_camera("RADIAL_FISHEYE")
    forms = peer, ("RADIAL_FISHEYE", peer.params), {"model": "RADIAL_FISHEYE", "params": list(peer.params)}
    assert len({repr(Camera.checked(form, None)) for form in forms}) == 1


@pytest.mark.parametrize("model", ["essential", "rotation", "pnp"])
def test_a_fisheye_of_150_degrees(model):
    rng, camera, turn = np.random.default_rng(0), colmap_camera("OPENCV_FISHEYE"), Rotation.from_rotvec([0.05, 0.2, 0])
    points, step = rng.normal(size=(900, 3)), np.array([0.6, 0, 0.8]) * (model != "rotation")
    points *= rng.uniform(4, 12, (900, 1)) / np.linalg.norm(points, axis=1, keepdims=True)
    sides = np.array([points, turn.apply(points) + step])
    points, moved = sides[:, (sides[:, :, 2] > np.cos(np.radians(75)) * np.linalg.norm(sides, axis=2)).all(axis=0)]
    src, dst = (camera.img_from_cam(side) + rng.normal(0, 0.3, (len(side), 2)) for side in (points, moved))
    dst[:60] = rng.permutation(dst[:60])
    pose = find_pose(points if model == "pnp" else src, dst, model, camera=camera)
    assert np.degrees((pose.rotation * turn.inv()).magnitude()) < 0.05
    assert model == "rotation" or np.allclose(pose.translation, step, atol=0.01)
    assert np.isin(np.arange(60, len(dst)), pose.indices).mean() > 0.97


def test_a_pixel_that_no_ray_reaches_is_named():
    pixels = np.random.default_rng(0).uniform(400, 700, (10, 2))
    pixels[3] = 640 + 400 * 3.2, 480
    with pytest.raises(ValueError, match="row 3 lies"):
        fit_pose(pixels, pixels, "rotation", camera=("SIMPLE_FISHEYE", [400, 640, 480]))
