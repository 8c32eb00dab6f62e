"""Control points from an image, whose y points down, to a map, whose y points north."""

from pathlib import Path

import numpy as np
import pytest

from poseclust import find_many, find_poses, read_matches
from poseclust.io import load_result

TO_MAP = np.array([[1.6, 1.2, 500_000], [1.2, -1.6, 6_000_000], [0, 0, 1]])
CORNERS = np.array([[0.0, 0], [1000, 0], [1000, 1000], [0, 1000]])


def on_map(pixels):
    return pixels @ TO_MAP[:2, :2].T + TO_MAP[:2, 2]


@pytest.fixture(params=["qgis", "table"])
def control(request, csv):
    def write(pixels, ground):
        if request.param == "table":
            return csv("m.csv", pixels, ground, header="col,row,easting,northing")
        return csv(
            "m.points", ground, pixels * (1, -1), np.ones(len(pixels)), header="mapX,mapY,sourceX,sourceY,enable"
        )

    return write


@pytest.fixture
def road():
    """Nine points along one line, which a turned map fits too, then three off it and an outlier."""
    pixels = np.vstack([np.linspace((100, 200), (900, 500), 9), [[200, 800], [700, 50], [850, 900], [400, 600]]])
    ground = on_map(pixels) + np.random.default_rng(0).normal(0, 0.3, pixels.shape)
    ground[-1] += 400
    return pixels, ground


@pytest.mark.parametrize("model", ["similarity", "affine", "auto"])
def test_find_keeps_the_maps_handedness(run, control, road, model):
    path = control(*road)
    run("find", path, "-m", model, "-o", "r.json")
    for result in (load_result("r.json"), next(find_many(path, model)).result):
        assert result.labels.tolist() == [0] * 12 + [-1]
        np.testing.assert_allclose(result.poses[0].transform(CORNERS), on_map(CORNERS), 0, 2)


def test_the_result_is_that_of_a_search_which_allows_mirrors(control):
    random = np.random.default_rng(0)
    pixels = random.uniform(0, 1000, (40, 2))
    ground = on_map(pixels) + random.normal(0, 0.3, pixels.shape)
    result = next(find_many(control(pixels, ground), "similarity", noise=0.3)).result
    expected = find_poses(pixels, ground, "similarity", noise=0.3, reflection=True).poses[0]
    np.testing.assert_allclose(result.poses[0].transform(CORNERS), expected.transform(CORNERS), 0, 0.01)
    np.testing.assert_allclose(result.poses[0].covariance, expected.covariance, 0.02, 1e-12)
    np.testing.assert_allclose(np.median(result.field, axis=0), TO_MAP, 0.02)


def test_only_the_outlier_is_disabled(run, csv, road):
    pixels, ground = road
    csv("m.points", ground, pixels * (1, -1), np.ones(13), header="mapX,mapY,sourceX,sourceY,enable")
    run("find", "m.points", "-m", "similarity", "--inliers", "clean.points")
    np.testing.assert_array_equal(read_matches("clean.points").src, pixels[:12])


def test_two_points_fix_the_map_and_can_be_added_to(run, control):
    common = ["-m", "similarity", "--noise", 1]
    run("fit", control(CORNERS[:2], on_map(CORNERS[:2])), *common, "-o", "two.json")
    np.testing.assert_allclose(load_result("two.json").transform(CORNERS), on_map(CORNERS), 0, 0.1)
    one = control(CORNERS[2:3], on_map(CORNERS[2:3]))
    near = ",".join(map(str, TO_MAP.ravel()))
    for prior in (["--prior", "two.json"], ["--near", near, "--within", 5, "--region", "0,0,1000,1000"]):
        Path("r.json").write_text(run("fit", one, *common, *prior, "--json").stdout)
        np.testing.assert_allclose(load_result("r.json").transform(CORNERS), on_map(CORNERS), 0, 0.1)


def test_a_stated_handedness_wins(run, control):
    pixels = np.random.default_rng(0).uniform(0, 1000, (20, 2))
    path = control(pixels, 2 * pixels)
    assert "--reflection" in run("find", path, "-m", "similarity", status=1).stderr
    for flag in ("--reflection", "--no-reflection"):
        run("find", path, "-m", "similarity", flag, "-o", "r.json")
        np.testing.assert_allclose(load_result("r.json").poses[0].matrix, np.diag([2, 2, 1]), atol=1e-6)
