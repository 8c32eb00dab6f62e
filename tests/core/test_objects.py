"""Templates that compete for one scene."""

import numpy as np
import pytest
from worlds import CAMERA, every_map, world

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


@every_map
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
        ({"model": "fundamental"}, "maps points"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        find_objects(np.zeros((3, 2)), np.zeros((3, 2)), **options)
