"""Catalogues: the file, and the index over many templates."""

import copy
import os
import pickle

import cv2
import numpy as np
import pytest

from benchmarks.objects import package, shelf
from poseclust import Recognizer

PRESENT = [0, 0, 1, 2, 9, 17, 22, 22]  # 0 to 3 share their upper half


@pytest.fixture(scope="module")
def many():
    return Recognizer({str(number): package(number) for number in range(52)})


@pytest.fixture(scope="module")
def scene(many):
    return many.describe(shelf(PRESENT, np.random.default_rng(0)))


@pytest.fixture
def path(tmp_path):
    Recognizer({"thé 茶": package(0)}).save(tmp_path / "shop.cat")
    return tmp_path / "shop.cat"


def found(recognizer, scene):
    return {(each.name, *each.outline.ravel()) for each in recognizer.locate(recognizer.match(scene))}


def rewrite(path, **changes):
    with np.load(path) as archive:
        arrays = dict(archive) | changes
    with open(path, "wb") as stream:
        np.savez(stream, **{key: value for key, value in arrays.items() if value is not None})


def test_the_index_loses_no_copy_or_look_alike(many, scene, capfd):
    every = copy.copy(many)
    every.exhaustive = True
    assert sorted(int(name) for name, *_ in found(many, scene)) == PRESENT
    assert found(many, scene) == found(every, scene) == found(pickle.loads(pickle.dumps(many)), scene)
    assert capfd.readouterr() == ("", "")


def test_the_index_passes_over_absent_templates_and_takes_in_new_ones(many):
    recognizer, blobs = copy.deepcopy(many), cv2.resize(np.random.default_rng(0).random((15, 15)), (200, 200))
    result = recognizer.detect(blobs)
    assert result.reason
    assert len(set(result.matches.templates)) < len(many.names) / 2
    recognizer.add(blobs, "new")
    assert [each.name for each in recognizer.detect(blobs)] == ["new"]


def positions_only(grey):
    keypoints, descriptors = cv2.SIFT_create().detectAndCompute(grey, None)
    return cv2.KeyPoint_convert(keypoints), descriptors


@pytest.mark.parametrize("extractor", [cv2.ORB_create(1000), positions_only])
def test_own_extractors_are_saved_and_searched(extractor, tmp_path):
    Recognizer({str(number): package(4 * number) for number in range(51)}, extractor=extractor).save(tmp_path / "own")
    result = Recognizer.load(tmp_path / "own", extractor=extractor).detect(package(28))
    assert [each.name for each in result] == ["7"]


def test_a_loaded_catalogue_gives_the_same_detections(many, scene, tmp_path):
    many.save(tmp_path / "many.npz")
    assert found(Recognizer.load(tmp_path / "many.npz"), scene) == found(many, scene)


def test_a_catalogue_can_be_extended(path):
    recognizer = Recognizer.load(path)
    recognizer.add(package(9), "soap")
    recognizer.save(path)
    result = Recognizer.load(path, model="affine").detect(np.hstack([package(0), package(9)]))
    assert {(each.name, each.pose.model) for each in result} == {("thé 茶", "affine"), ("soap", "affine")}


@pytest.mark.parametrize("extractor", [cv2.ORB_create(), cv2.SIFT_create(), lambda grey: ((), None)])
def test_another_extractor_is_refused(path, extractor):
    with pytest.raises(ValueError, match=r"shop\.cat was made with another extractor"):
        Recognizer.load(path, extractor=extractor)


def test_a_limit_on_the_features_makes_no_other_extractor(path):
    Recognizer([package(0)], extractor=cv2.SIFT_create(300)).save(path)
    assert Recognizer.load(path, extractor=cv2.SIFT_create()).names == ("template 0",)


def test_cut_or_changed_bytes_are_refused(path):
    whole = path.read_bytes()
    middle = len(whole) // 2
    for data in (b"", b"words", whole[:middle], whole[:-9], whole[:middle] + b"\1\2\3\4" + whole[middle + 4 :]):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"shop\.cat is damaged"):
            Recognizer.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2, "names": None}, "version 2.*upgrade"),
        ({"format": None}, "is not a poseclust catalogue"),
        ({"keypoints": None}, "damaged"),
        ({"counts": np.array([7])}, "do not fit together"),
        ({"sizes": np.array([[0, 5]])}, "do not fit together"),
        ({"probe_descriptors": np.ones((9, 3))}, "do not fit together"),
        ({"names": np.array(["tea"], object)}, "allow_pickle=False"),
    ],
)
def test_wrong_contents_are_refused(path, changes, message):
    rewrite(path, **changes)
    with pytest.raises(ValueError, match=message):
        Recognizer.load(path)


def test_a_failed_save_leaves_the_old_catalogue(path, many, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        many.save(path)
    with pytest.raises(ValueError, match="no template to save"):
        Recognizer().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
