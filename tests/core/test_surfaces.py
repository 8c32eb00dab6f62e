"""Objects in point clouds: poses are refined on the surfaces, and checked there."""

import numpy as np
import pytest

from benchmarks.objects import BRACKET, LOOK_ALIKE, scan
from poseclust import find_objects

ABOVE = np.array([200.0, 0, 800])


def made(parts, seed=0, viewpoint=None):
    return scan(parts, np.random.default_rng(seed), viewpoint)


def error(pose, true):
    return pose.distances(pose.corners, pose.corners @ true[:3, :3].T + true[:3, 3]).max()


@pytest.mark.parametrize("viewpoint", [None, ABOVE])
@pytest.mark.parametrize("seed", range(2))
def test_the_look_alike_is_refused_and_the_true_parts_are_refined(seed, viewpoint):
    matches, clouds, truth = made([BRACKET, LOOK_ALIKE, BRACKET, BRACKET], seed, viewpoint)
    rough, result = find_objects(**matches), find_objects(**matches, **clouds)
    assert (len(rough.poses), len(result.poses)) == (4, 3)
    for true in (truth[0], *truth[2:]):
        pose = min(result.poses, key=lambda pose: error(pose, true))
        assert error(pose, true) < min(0.4, min(error(each, true) for each in rough.poses) / 2)
        assert error(pose, true) < 4 * np.sqrt(np.trace(pose.outline_covariance, axis1=1, axis2=2).max())
        np.testing.assert_allclose(pose.matrix, true, atol=0.4)


def test_the_reason_names_the_surface_and_the_ways_round_it():
    matches, clouds, _ = made([LOOK_ALIKE])
    reason = find_objects(**matches, **clouds).reason
    assert all(words in reason for words in ("lies on the scene", "viewpoint", "min_cover", "keep_partial"))
    for option in ({"min_cover": 0.5}, {"keep_partial": True}):
        assert len(find_objects(**matches, **clouds, **option).poses) == 1


def test_a_scene_cloud_that_is_elsewhere_confirms_nothing():
    matches, clouds, _ = made([BRACKET], viewpoint=ABOVE)
    assert "only 0%" in find_objects(**matches, **clouds | {"scene_points": clouds["scene_points"] + 1e4}).reason


def test_the_threshold_holds_for_the_refined_pose():
    matches, clouds, _ = made([BRACKET])
    (pose,) = find_objects(**matches, **clouds, threshold=3).poses
    assert pose.distances(matches["src"], matches["dst"])[pose.indices].max() <= 3


def test_units_origin_and_repeated_points_do_not_matter():
    matches, clouds, _ = made([BRACKET, LOOK_ALIKE])
    (pose,), far = find_objects(**matches, **clouds).poses, np.array([500_000, 6_000_000, 0])
    (moved,) = find_objects(
        matches["src"] / 1000,
        matches["dst"] / 1000 + far,
        "rigid",
        template_points=[clouds["template_points"][0] / 1000],
        scene_points=np.tile(clouds["scene_points"], (6, 1)) / 1000 + far,
    ).poses
    np.testing.assert_allclose((moved.outline - far) * 1000, pose.outline, atol=0.05)


def test_a_plate_is_no_surer_along_itself_than_its_matches_are():
    rng = np.random.default_rng(0)
    plate, floor = rng.uniform(0, (50, 50, 0), (1000, 3)), rng.uniform((-50, -50, 0), (100, 100, 0), (9000, 3))
    src, dst = plate[:30], rng.normal(plate[:30], 1)
    before, after = (
        np.sqrt(np.diag(find_objects(src, dst, "rigid", **clouds).poses[0].rigid_covariance()))
        for clouds in ({}, {"template_points": [plate], "scene_points": floor})
    )
    assert (after[:2] > 0.7 * before[:2]).all()
    assert after[2] < 0.1 * before[2]


CLOUD = np.random.default_rng(0).random((20, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scene_points": None}, "needs both"),
        ({"template_points": CLOUD}, r"pass \[points\]"),
        ({"templates": np.arange(20) % 2}, "up to number 1"),
        ({"scene_points": CLOUD[:, :2]}, r"scene_points must have shape \(m, 3\)"),
        ({"scene_points": np.vstack([CLOUD, [0, np.nan, 0]])}, "scene_points row 20"),
        ({"template_points": [np.ones((50, 3))]}, r"template_points\[0\] has 1 distinct"),
        ({"scene_points": np.empty((0, 3))}, "scene_points has 0 distinct"),
        ({"viewpoint": (0, 0)}, "viewpoint must be"),
        ({"src": CLOUD[:, :2], "dst": CLOUD[:, :2]}, "from 3D to 3D"),
    ],
)
def test_bad_clouds_are_named(options, message):
    good = {"src": CLOUD, "dst": CLOUD, "model": "rigid", "template_points": [CLOUD], "scene_points": CLOUD}
    with pytest.raises(ValueError, match=message):
        find_objects(**good | options)
