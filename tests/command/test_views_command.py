"""``poseclust find`` and ``fit`` on two views."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

POINTS = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 12), (80, 3))
TURNED = Rotation.from_rotvec([0.05, -0.15, 0.02]).apply(POINTS)


def seen(points, focal=800):
    return focal * points[:, :2] / points[:, 2:] + (320, 240)


@pytest.mark.parametrize("command", ["find", "fit"])
def test_two_cameras_give_the_direction_of_travel(run, csv, command):
    csv("m.csv", seen(POINTS), seen(TURNED + (0.6, 0, 0.8), 500))
    cameras = "--camera", "800,800,320,240", "--camera2", "SIMPLE_PINHOLE:500,320,240"
    document = json.loads(run(command, "m.csv", "-m", "essential", *cameras, "--json").stdout)
    (pose,) = document.get("poses", [document])
    assert pose["layout"] == "general"
    assert np.allclose(pose["parameters"]["translation"]["value"], (0.6, 0, 0.8), atol=1e-4)


@pytest.mark.parametrize("command", ["find", "fit"])
def test_a_spherical_camera_sees_what_is_behind_it(run, csv, command):
    x, y, z = -(TURNED + (0.6, 0, 0.8)).T * [[1], [-1], [1]]  # after half a turn about y
    csv(
        "m.csv", seen(POINTS), np.c_[np.arctan2(x, z) + np.pi, np.arctan2(y, np.hypot(x, z)) + np.pi / 2] * 1000 / np.pi
    )
    cameras = "--camera", "800,800,320,240", "--camera2", "EQUIRECTANGULAR:2000,1000"
    document = json.loads(run(command, "m.csv", "-m", "essential", *cameras, "--json").stdout)
    (pose,) = document.get("poses", [document])
    assert np.allclose(pose["parameters"]["translation"]["value"], (-0.6, 0, -0.8), atol=1e-4)


def test_it_says_when_the_direction_is_unknown(run, csv):
    csv("m.csv", seen(POINTS), seen(TURNED))
    printed = run("find", "m.csv", "-m", "essential", "--camera", "800,800,320,240").stdout
    assert "layout: rotation" in printed
    assert "The direction of travel is unknown" in printed


def test_it_prints_what_it_learnt_of_the_lens(run, csv):
    csv("m.csv", seen(POINTS), seen(TURNED))
    printed = run("find", "m.csv", "-m", "rotation", "--camera", "641,481", "--distortion", "radial").stdout
    assert float(printed.split("focal length: ")[1].split()[0]) == pytest.approx(800, abs=0.1)
    assert float(printed.split("radial: ")[1].split()[0]) == pytest.approx(0, abs=1e-3)
