"""Templates that compete for one scene."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from worlds import CAMERA, MAPS, over, world

from poseclust import find_objects

SIZE = np.array([200.0, 300.0])


class Shelf:
    """Builds matches between templates of one size and upright copies of them at half size."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.keypoints = self.rng.uniform(0, SIZE, (4, 150, 2))
        self.parts = [
            (template, self.keypoints[template][self.rng.integers(0, 150, 60)], self.rng.uniform(-50, 800, (60, 2)))
            for template in range(4)
        ]

    def add(self, template, place, seen=lambda points: np.ones(len(points), bool), looks_like=None):
        src = self.keypoints[template if looks_like is None else looks_like]
        src = src[seen(src)]
        self.parts.append((template, src, src / 2 + place + self.rng.normal(0, 0.2, src.shape)))
        return self

    def find(self, **options):
        self.ids = np.concatenate([np.full(len(src), template) for template, src, _ in self.parts])
        src, dst = (np.vstack([part[side] for part in self.parts]) for side in (1, 2))
        self.result = find_objects(src, dst, templates=self.ids, sizes=np.tile(SIZE, (4, 1)), **options)
        return sorted((pose.template, *np.round(pose.outline[0], -1).tolist()) for pose in self.result.poses)


def test_copies_and_templates_are_told_apart_and_the_absent_one_is_not_found():
    shelf = Shelf().add(0, (0, 0)).add(0, (100, 0)).add(2, (200, 0)).add(1, (0, 400))
    assert shelf.find() == [(0, 0, 0), (0, 100, 0), (1, 0, 400), (2, 200, 0)]
    for label, pose in enumerate(shelf.result.poses):
        assert set(shelf.ids[shelf.result.labels == label]) == {pose.template}
        assert np.allclose(pose.outline - pose.outline[0], [[0, 0], [100, 0], [100, 150], [0, 150]], atol=0.5)
        assert (np.linalg.eigvalsh(pose.outline_covariance) > 0).all()
    assert np.isfinite(shelf.result.field).all()


def test_the_look_alike_loses():
    shelf = Shelf().add(0, (100, 100)).add(1, (100, 100), lambda points: np.arange(150) % 3 > 0, looks_like=0)
    assert shelf.find() == [(0, 100, 100)]


def test_a_box_in_two_pieces_is_one_object():
    shelf = (
        Shelf()
        .add(0, (100, 100), lambda points: points[:, 1] < 170)
        .add(0, (103, 104), lambda points: points[:, 1] > 170)
    )
    assert shelf.find() == [(0, 100, 100)]


@pytest.mark.parametrize("front", [0, 1])
@pytest.mark.parametrize("every", [1, 4])
def test_an_object_half_hidden_by_another_is_found_beside_a_whole_copy(front, every):
    shelf = Shelf().add(0, (400, 400)).add(0, (100, 100), lambda points: points[:, 0] < 100)
    shelf.add(front, (150, 100), lambda points: np.arange(150) % every == 0)
    assert shelf.find() == sorted([(0, 100, 100), (0, 400, 400), (front, 150, 100)])


def test_a_shared_logo_is_no_object_unless_asked_for():
    shelf = Shelf().add(0, (400, 400)).add(0, (100, 100), lambda points: points[:, 1] < 80)
    assert shelf.find() == [(0, 400, 400)]
    assert shelf.find(keep_partial=True) == [(0, 100, 100), (0, 400, 400)]


def test_an_object_half_hidden_by_something_unknown_is_found_beside_a_whole_copy():
    shelf = Shelf().add(0, (400, 400)).add(0, (100, 100), lambda points: points[:, 0] < 100)
    assert shelf.find() == [(0, 100, 100), (0, 400, 400)]


def test_a_copy_with_few_matches_is_kept_beside_one_with_many():
    shelf = Shelf().add(0, (400, 400)).add(0, (100, 100), lambda points: np.arange(150) % 8 == 0)
    assert shelf.find() == [(0, 100, 100), (0, 400, 400)]


def test_nothing_there():
    shelf = Shelf()
    assert shelf.find() == []
    assert "chance" in shelf.result.reason
    assert find_objects([], []).reason


@over([each for each in MAPS if each.name != "rotation"])
def test_every_class_that_maps_points(kind):
    scene = world(kind, poses=4, outliers=80)
    ids = np.where(scene.labels >= 0, scene.labels % 2, np.arange(240) % 2)
    result = find_objects(scene.src, scene.dst, kind.name, templates=ids, camera=CAMERA if kind.name == "pnp" else None)
    assert sorted(pose.template for pose in result.poses) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"templates": [0, -1, 0]}, "row 1"),
        ({"templates": [0, 2, 0], "sizes": [[1, 1]]}, "up to number 2"),
        ({"templates": [0, 1, 0], "names": ["tea"]}, "names must have .* up to number 1"),
        ({"model": "fundamental"}, "maps points"),
        ({"min_cover": 50}, "min_cover must be"),
        ({"min_cover": 0.5, "keep_partial": True}, "either"),
        ({"templates": [0, 1, 0], "keypoints": [[[0, 0]]]}, "keypoints must have .* up to number 1"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        find_objects(np.zeros((3, 2)), np.zeros((3, 2)), **options)


def in_a_row(size, places, seed, rate=0.3, seen=None):
    """Matches to copies of one template, in a scene that is turned; `seen` picks each copy's keypoints in unit axes."""
    rng, size = np.random.default_rng(seed), np.array(size, float)
    keypoints = rng.uniform(0, size, (300, len(size)))
    masks = [True if picks is None else picks(keypoints / size) for picks in seen or [None] * len(places)]
    parts = [keypoints[mask & (rng.random(300) < rate)] for mask in masks]
    dst = np.vstack([part + place for part, place in zip(parts, places, strict=True)])
    dst = np.vstack([rng.normal(dst, 0.3), rng.uniform(-500, 900, keypoints.shape)])
    turn = Rotation.from_rotvec(rng.normal(size=3) * ((0, 0, 1) if len(size) == 2 else 1)).as_matrix()
    return np.vstack([*parts, keypoints]), dst @ turn[: len(size), : len(size)].T


def logo(points):
    return (points < 0.4).all(axis=1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("model", "size", "step", "copies"),
    [("homography", (40, 400), (40, 0), 6), ("rigid", (20, 20, 200), (30, 0, 0), 5), ("affine", (600, 15), (0, 15), 4)],
)
def test_slim_copies_side_by_side_are_all_found(model, size, step, copies, seed):
    src, dst = in_a_row(size, np.outer(range(copies), step), seed)
    assert len(find_objects(src, dst, model, sizes=[size]).poses) == copies


@pytest.mark.parametrize("size", [(200, 300), (40, 400)])
def test_a_logo_on_a_side_panel_is_no_second_object(size):
    src, dst = in_a_row(size, [(0, 0), (size[0], 0)], 0, 0.8, [None, logo])
    assert [len(find_objects(src, dst, sizes=[size], keep_partial=keep).poses) for keep in (False, True)] == [1, 2]


def test_the_reason_says_that_a_strong_pose_was_partial():
    src, dst = in_a_row(SIZE, [(0, 0)], 0, 0.9, [logo])
    result = find_objects(src, dst, sizes=[SIZE])
    assert not result.poses
    assert re.search(r"template 0 fits \d\d matches, but they cover only 1\d% .* 33% .*keep_partial", result.reason)
    assert len(find_objects(src, dst, sizes=[SIZE], keep_partial=True).poses) == 1


def test_known_keypoints_expose_a_logo_where_no_wrong_match_does():
    src, dst = in_a_row(SIZE, [(0, 0)], 0, 0.9, [logo])
    assert len(find_objects(src[:-300], dst[:-300]).poses) == 1
    assert "keep_partial" in find_objects(src[:-300], dst[:-300], keypoints=[src[-300:]]).reason


def test_min_cover_trades_recall_for_certainty():
    src, dst = in_a_row(SIZE, [(0, 0), (300, 0), (0, 400)], 0, 0.8, [None, lambda points: points[:, 0] < 0.5, logo])
    assert [len(find_objects(src, dst, min_cover=share).poses) for share in (0.1, None, 0.8)] == [3, 2, 1]


def test_fanned_cards_excuse_each_other():
    src, dst = in_a_row(SIZE, np.outer(range(4), (-58, 0)), 0, 0.9, [None] + [lambda points: points[:, 0] < 0.29] * 3)
    assert len(find_objects(src, dst, "similarity", sizes=[SIZE]).poses) == 4


def test_a_small_object_in_front_of_a_large_one_keeps_its_place():
    shelf = Shelf().add(0, (100, 100), lambda points: (abs(points - SIZE / 2) > SIZE / 8).any(axis=1))
    small = shelf.keypoints[1][:60]
    shelf.parts.append((1, small, shelf.rng.normal(small / 8 + (137.5, 156.25), 0.1)))
    assert shelf.find() == [(0, 100, 100), (1, 140, 160)]


def test_a_half_that_two_templates_share_is_neither_of_them():
    def upper(points):
        return points[:, 1] < 120

    assert Shelf().add(0, (100, 100), upper).find() == [(0, 100, 100)]
    shelf = Shelf()
    shelf.parts += [(template, shelf.keypoints[0], shelf.rng.uniform(-50, 800, (150, 2))) for template in (0, 1)]
    assert shelf.add(0, (100, 100), upper).add(1, (100, 100), upper, looks_like=0).find() == []


@pytest.mark.parametrize(("scale", "shift"), [(1e-5, 0), (1e4, 0), (1, (500_000, 6_000_000))])
def test_units_and_origin_do_not_matter(scale, shift):
    src, dst = in_a_row((40, 400), [(0, 0), (40, 0), (80, 0)], 0, 0.8, [None, None, logo])
    for moved in ((src * scale + shift, dst), (src, dst * scale + shift)):
        assert len(find_objects(*moved).poses) == 2


def test_flat_templates_in_space_and_exact_matches():
    src = np.random.default_rng(0).uniform(0, (50, 80, 0), (40, 3))
    result = find_objects(np.vstack([src, src]), np.vstack([src, src + (0, 0, 5)]), "rigid")
    assert sorted(pose.translation[2] for pose in result.poses) == pytest.approx([0, 5], abs=1e-6)
