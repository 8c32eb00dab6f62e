"""Saved results load back whole, and damaged ones are refused."""

import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from poseclust import Pose, find_objects, find_poses, fit_pose
from poseclust.io import iter_results, load_result, save_result
from poseclust.io.schema import VERSIONS

VERSION_1 = Path(__file__).with_name("result_v1.json")
RELEASED = Path(__file__).with_name("released")  # written by poseclust 0.1.0, with what it read back from them
READINGS = json.loads((RELEASED / "readings.json").read_text())


def reloaded(result, **options):
    save_result("r.json", result, **options)
    json.loads(Path("r.json").read_text(), parse_constant=pytest.fail)
    return load_result("r.json")


def assert_same_pose(loaded, pose):
    for name in [*(field.name for field in fields(Pose)), "matrix", "covariance", "outline_covariance"]:
        if isinstance(getattr(pose, name), Pose):
            assert_same_pose(getattr(loaded, name), getattr(pose, name))
        else:
            np.testing.assert_equal(getattr(loaded, name), getattr(pose, name), err_msg=name)


@pytest.mark.parametrize(
    ("model", "dimension"),
    [
        ("homography", 2),
        ("fundamental", 2),
        *((m, d) for m in ("translation", "rigid", "similarity", "affine") for d in (2, 3)),
    ],
)
def test_every_class_comes_back_to_the_last_bit_at_map_coordinates(model, dimension):
    random = np.random.default_rng(0)
    src = random.uniform(0, 100, (20, dimension)) + 6e6
    pose = fit_pose(src, src - 5e5 + random.normal(0, 0.1, src.shape), model)
    for each in (pose, pose.inverse()):
        assert_same_pose(reloaded(each), each)


def test_a_lens_and_a_twin_come_back():
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (12, 3)) * (1, 1, 0)
    pixels = 800 * points[:, :2] * (0.9, 1) / (40 + 0.43 * points[:, :1]) + random.normal(0, 0.3, (12, 2))
    pose = fit_pose(points, pixels, "pnp", camera=np.diag([800, 800, 1]), distortion=[0.1, 0, 0, 0])
    assert pose.twin is not None
    assert_same_pose(reloaded(pose), pose)


@pytest.mark.parametrize("count", [0, 2, 62, 70])
def test_a_clustering_comes_back_with_its_field_energy_and_graph(scene, count):
    src, dst = (points[:count] for points in scene((0, 0), (2000, 0)))
    result = find_objects(src, dst, "similarity", templates=np.arange(count) // 30)
    loaded = reloaded(reloaded(result))
    for name in ("labels", "probabilities", "reason", "field", "energy"):
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name), err_msg=name)
    assert len(loaded.poses) == (2 if count > 2 else 0)
    for each, pose in zip(loaded.poses, result.poses, strict=True):
        assert_same_pose(each, pose)
    assert list(loaded.to_networkx().edges(data=True)) == list(result.to_networkx().edges(data=True))


def test_without_the_field_the_rest_loads_and_saves_again(scene):
    result = find_poses(*scene((40, 0)))
    loaded = reloaded(reloaded(result, field=False))
    np.testing.assert_equal(loaded.energy, result.energy)
    for touch in (lambda: loaded.field, loaded.to_networkx):
        with pytest.raises(ValueError, match="without its field"):
            touch()


def test_another_machines_rounding_is_not_taken_for_an_edit(scene):
    src = scene((0, 0))[0] + 6e6
    reloaded(fit_pose(src, src, "affine"))
    document = json.loads(Path("r.json").read_text())
    document["matrix"][0][2] += np.spacing(6e6)
    Path("r.json").write_text(json.dumps(document))
    np.testing.assert_allclose(load_result("r.json").matrix, np.eye(3), atol=1e-6)


def test_infinite_odds_are_strict_json(scene):
    assert reloaded(replace(fit_pose(*scene((1, 1))), log_odds=np.inf)).log_odds == np.inf


def test_version_1_still_loads():
    """The file holds six matches shifted by (3, -2) under a stated noise of 0.1, and an outlier."""
    result = load_result(VERSION_1)
    assert result.labels.tolist() == [0] * 6 + [-1]
    np.testing.assert_allclose(result.poses[0].transform([[10, 10]]), [[13, 8]])
    np.testing.assert_allclose(result.poses[0].transform_covariance([[10, 10]])[0], np.eye(2) * 0.01 / 6, 0.5, 1e-12)
    np.testing.assert_allclose(result.field[0], result.poses[0].matrix, atol=1e-3)
    assert result.to_networkx().has_edge(0, 1)


@pytest.mark.parametrize("name", READINGS)
def test_a_released_file_loads_to_the_values_that_it_was_written_from(name):
    result = load_result(RELEASED / name)
    poses = (result,) if isinstance(result, Pose) else result.poses
    for key, expected in READINGS[name].items():
        index, _, what = key.rpartition(" ")
        if what == "transform_covariance":
            found = poses[int(index)].transform_covariance(np.ones((1, len(poses[0].matrix) - 1)))
        else:
            found = result.energy.U["total"] if what == "U" else getattr(poses[int(index)] if index else result, what)
        np.testing.assert_allclose(found, expected, 1e-9, 1e-14, err_msg=key)


def assert_holds(document, part, path="$"):
    """Every entry of `part` is in `document`, to within rounding."""
    if isinstance(part, dict):
        for key in part.keys() - {"version"}:
            assert_holds(document[key], part[key], f"{path}.{key}")
    elif isinstance(part, list):
        for index, (ours, theirs) in enumerate(zip(document, part, strict=True)):
            assert_holds(ours, theirs, f"{path}[{index}]")
    else:
        assert document == (pytest.approx(part, 1e-9, 1e-12) if isinstance(part, float) else part), path


@pytest.mark.parametrize("name", READINGS)
def test_a_released_file_loses_no_entry_when_saved_again(name):
    reloaded(load_result(RELEASED / name))
    assert_holds(json.loads(Path("r.json").read_text()), json.loads((RELEASED / name).read_text()))


def test_a_released_batch_loads():
    path = RELEASED / "v1_batch.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    good, bad = iter_results(path)
    assert (good.file, good.error, good.result.labels.tolist()) == ("a.csv", None, lines[0]["labels"])
    assert [pose.matrix.tolist() for pose in good.result.poses] == [pose["matrix"] for pose in lines[0]["poses"]]
    assert bad == (None, lines[1]["error"], "b.csv", None)


def test_reading_matches_loads_neither_the_schema_nor_the_engine(python, csv, scene):
    job = f"import sys, poseclust; poseclust.read_matches({csv('m.csv', *scene())!r}); print(*sys.modules)"
    assert not {"msgspec", "numba"} & set(python("-c", job).split())


def test_a_result_that_another_program_wrote_again_loads():
    again = json.dumps(json.loads(VERSION_1.read_text(), parse_int=float), indent=2, sort_keys=True)
    Path("r.json").write_text(again, encoding="utf-8-sig", newline="\r\n")
    assert_same_pose(load_result("r.json").poses[0], load_result(VERSION_1).poses[0])


def places(node, path=()):
    """The path of every entry of objects, and of the first of lists."""
    children = node.items() if isinstance(node, dict) else enumerate(node[:1]) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def with_entry(path, value):
    node = document = json.loads(VERSION_1.read_text())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    Path("r.json").write_text(json.dumps(document))
    return "r.json"


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (["version"], VERSIONS[-1] + 1, f"version {VERSIONS[-1] + 1}.*upgrade"),
        (["format"], "other", "expected a saved result"),
        (["labels", 0], 5, "labels must be from -1 to 0"),
        (["labels", 0], 0.5, r"Expected `int`, got `float` - at `\$.labels\[0\]`"),
        (["labels", 0], -1, r"poses\[0\].indices"),
        (["poses", 0, "matrix", 0, 2], 3.5, "edited"),
        (["poses", 0, "posterior", "mean", 0], [1], r"poses\[0\].posterior.mean must be of shape \(3, 3\)"),
        (["poses", 0, "posterior", "src"], {}, r"missing required field `centre` - at `\$.poses\[0\].posterior.src`"),
        (["poses", 0, "posterior", "root", 0, 0, 0], "NaN", r"poses\[0\].posterior.root\[0\]\[0\]\[0\]"),
        (["poses", 0, "model"], "plane", r"model must be one of .*poses\[0\].model"),
        (["poses", 0, "camera"], [[1]], r"3x3 .*poses\[0\].camera"),
        (["energy", "U"], {"pair": [1]}, "energy.U must be lists of one length"),
        (["field", "edges", "first", 0], 7, "rows from 0 to 6"),
    ],
)
def test_damage_is_named(path, value, words):
    with pytest.raises(ValueError, match=f"r.json: .*{words}"):
        load_result(with_entry(path, value))


@pytest.mark.filterwarnings("error")
def test_no_wrong_entry_gives_anything_but_a_value_error():
    for path in places(json.loads(VERSION_1.read_text())):
        for value in (None, "x", [], [[1], 2], {}, True, 0, 10**400):
            try:
                repr(load_result(with_entry(path, value)))
            except ValueError as error:
                assert str(error).startswith("r.json: ")


@pytest.mark.parametrize("text", ["", "[", "[" * 100_000, "[1]", '{"format": "poseclust-result"}'], ids=len)
def test_other_files_are_refused(text):
    Path("r.json").write_text(text + "\n{")
    for load in (load_result, lambda path: list(iter_results(path))):
        with pytest.raises(ValueError, match=r"r\.json"):
            load("r.json")


def test_an_input_is_replaced_only_if_asked():
    Path("m.csv").write_text("mine")
    with pytest.raises(ValueError, match="is the input"):
        save_result("m.csv", load_result(VERSION_1), inputs=["m.csv"])
    with pytest.raises(ValueError, match="Pose or a Clustering"):
        save_result("m.csv", None)
    assert Path("m.csv").read_text() == "mine"
    save_result("m.csv", load_result(VERSION_1), inputs=["m.csv"], overwrite=True)
    assert len(load_result("m.csv").poses) == 1
