"""``poseclust find`` on one pair, and what every command shares."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import poseclust
from poseclust.io import load_result, read_matches
from poseclust.models import CLASSES


def printed_matrix(text):
    rows = text.split("deviation:\n")[1].splitlines()[:3]
    return np.array([re.sub(r" \+- \S+", "", row).split() for row in rows], float)


def only_pose(path):
    result = load_result(path)
    (pose,) = getattr(result, "poses", [result])
    return pose


def test_it_reports_each_pose(run, scene, csv):
    csv("m.csv", *scene((40, 0), (-60, 90)))
    assert "Found 2 poses in 70 matches: 60 inliers and 10 outliers." in run("find", "m.csv", "-m", "rigid").stdout
    result = run("find", "m.csv", "--model", "translation", "--json")
    shifts = sorted(pose["parameters"]["translation"]["value"] for pose in json.loads(result.stdout)["poses"])
    np.testing.assert_allclose(shifts, [(-60, 90), (40, 0)], atol=0.3)
    assert "Found 2 poses" in result.stderr


def test_options_reach_the_library(run, scene, csv):
    src, dst = scene((40, 0), (-60, 90))
    flags = ["--noise=0.4", "--threshold=0.5", "--max-poses=1", "--method=anneal", "--seed=3", "--field"]
    run("find", csv("m.csv", src, dst), "-m", "affine", *flags, "-o", "r.json")
    expected = poseclust.find_poses(src, dst, "affine", noise=0.4, threshold=0.5, max_poses=1, method="anneal", seed=3)
    saved = load_result("r.json")
    np.testing.assert_array_equal(saved.labels, expected.labels)
    np.testing.assert_array_equal(saved.field, expected.field)
    np.testing.assert_array_equal(saved.poses[0].covariance, expected.poses[0].covariance)


def test_standard_input_to_a_labelled_table_on_standard_output(run, scene, csv):
    text = Path(csv("m.csv", *scene((40, 0)))).read_text()
    lines = run("find", "-", "--table", "-", input=text).stdout.splitlines()
    assert [line.split(",")[-2] for line in lines] == ["label"] + ["0"] * 30 + ["-1"] * 10


def test_nothing_found_is_status_1_with_advice_in_flags(run, scene, csv):
    src, _ = scene((0, 0))
    csv("m.csv", src, src * (-2, 2))
    result = run("find", "m.csv", "-m", "similarity", status=1)
    assert (result.stdout, "(on the command line: --reflection)" in result.stderr) == ("", True)
    assert json.loads(run("find", "m.csv", "-m", "similarity", "--json", status=1).stdout)["poses"] == []
    run("find", "m.csv", "-m", "similarity", "--reflection")


def test_templates_go_to_find_objects(run, scene, csv):
    src, dst = scene((0, 0), (2000, 0))
    csv("m.csv", src, dst, np.repeat([3, 5], [30, 40]), header="x1,y1,x2,y2,template")
    poses = json.loads(run("find", "m.csv", "-m", "similarity", "--json").stdout)["poses"]
    assert {pose["template"]: round(pose["matrix"][0][2], -1) for pose in poses} == {3: 0, 5: 2000}


def test_a_camera_is_typed_or_read_from_a_file(run, csv):
    points = np.random.default_rng(0).uniform(-1, 1, (30, 3))
    rays = points[:, :2] / (points[:, 2:] + 4)
    csv(
        "m.csv",
        points,
        rays * (1 - 0.2 * (rays**2).sum(1, keepdims=True)) * (800, 700) + (320, 240),
        header="x,y,z,u,v",
    )
    np.savetxt("k.txt", [[800, 0, 320], [0, 700, 240], [0, 0, 1]], header="the camera")
    for camera in ("800,700,320,240", "k.txt", "[[800,0,320], [0,700,240], [0,0,1]]"):
        result = run("find", "m.csv", "-m", "pnp", "--camera", camera, "--distortion=-0.2,0,0,0", "--json")
        np.testing.assert_allclose(
            np.array(json.loads(result.stdout)["poses"][0]["matrix"])[:3, 3], (0, 0, 4), atol=1e-5
        )


@pytest.mark.parametrize("model", ["affine", "homography"])
@pytest.mark.parametrize("src_origin", [(0, 0), (400_000, 5_000_000)])
def test_a_printed_matrix_is_usable_at_map_coordinates(run, scene, csv, model, src_origin):
    src, dst = scene((40, 0))
    src, dst = src + src_origin, dst * 0.37 + (500_000, 6_000_000)
    matrix = printed_matrix(run("find", csv("m.csv", src, dst), "-m", model, "-o", "r.json").stdout)
    mapped = np.column_stack([src, np.ones(len(src))]) @ matrix.T
    np.testing.assert_allclose(mapped[:, :2] / mapped[:, 2:], load_result("r.json").poses[0].transform(src), 0, 0.003)


def test_qgis_outliers_are_disabled_and_the_input_is_replaced_only_if_asked(run, scene, csv):
    src, dst = scene((40, 0))
    csv("s.points", dst, src * (1, -1), np.ones(40), header="mapX,mapY,sourceX,sourceY,enable")
    before = Path("s.points").read_bytes()
    for flag in ("--inliers", "--table", "--output"):
        assert "--overwrite" in run("find", "s.points", flag, "./s.points", status=2).stderr
    assert Path("s.points").read_bytes() == before
    run("find", "s.points", "--output", "s.points", "--table", "t.csv", "--inliers", "clean.points", "--overwrite")
    np.testing.assert_array_equal(read_matches("clean.points").src, src[:30])
    assert len(pd.read_csv("t.csv")) == len(load_result("s.points").labels) == 40


def test_without_a_pose_no_control_point_is_disabled(run, scene, csv):
    csv("s.points", *scene(), np.ones(10), header="mapX,mapY,sourceX,sourceY,enable")
    before = Path("s.points").read_bytes()
    assert "Did not write" in run("find", "s.points", "--inliers", "s.points", "--overwrite", status=1).stderr
    assert Path("s.points").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.csv", "absent.csv: cannot be read"),
        ("bad.csv", "bad.csv, line 3"),
        ("six.csv", "--columns"),
        ("m.csv --model homograph", "model must be one of"),
        ("m.csv --threshold nan", "threshold must be"),
        ("m.csv --noise x", "--noise"),
        ("m.csv --format xls", "format must be"),
        ("m.csv --model pnp", "(on the command line: --camera)"),
        ("m.csv --model pnp --camera 1,1,0,0", "m.csv: the matches are 2D to 2D, so set the model option to one of"),
        ("m.csv --model pnp --camera 1,2,3", "4 or 9 numbers"),
        ("m.csv --model pnp --camera absent.txt", "nor a file"),
        ("m.csv --model pnp --camera 1,1,0,0 --distortion 0,1;0,2;0,0;0,0", "decimal commas"),
        ("m.csv -o r.json --table nowhere/t.csv", "nowhere/t.csv: No such file"),
        ("m.csv -o r.json --table ./r.json", "both write to"),
        ("m.csv -o r.json --inliers clean.csv", "write a table instead"),
        ("m.csv -o .", "Is a directory"),
        ("m.csv --json --table -", "standard output"),
        ("m.csv m.csv --table t.csv", "one file"),
    ],
)
def test_a_mistake_is_status_2_and_writes_nothing(run, scene, csv, arguments, words):
    csv("m.csv", *scene((40, 0)))
    csv("six.csv", np.ones((9, 6)), header="")
    Path("bad.csv").write_text("x1,y1,x2,y2\n1,2,3,4\n1,2,x,4\n")
    result = run("find", *arguments.split(), status=2)
    assert words in result.stderr
    assert (result.stdout, len(list(Path().iterdir()))) == ("", 3)


@pytest.mark.parametrize("command", ["find", "fit"])
def test_a_file_that_needs_an_option_names_it(run, scene, csv, command):
    points = np.random.default_rng(0).uniform(1, 2, (20, 3))
    message = run(command, csv("3d.csv", points, points + 5, header="x1,y1,z1,x2,y2,z2"), status=2).stderr
    assert ("--model" in message, "homography" in message) == (True, False)
    assert all(each.name in message for each in CLASSES if (each.src_dimension, each.dst_dimension) == (3, 3))

    five = [command, csv("five.csv", points[:, :2] / points[:, 2:], points, header=""), "-m", "pnp", "--camera=1,1,0,0"]
    assert "--columns" in run(*five, status=2).stderr
    run(*five, "--columns", "u,v,x,y,z", "-o", "r.json")
    np.testing.assert_allclose(only_pose("r.json").matrix, np.eye(4), atol=1e-6)

    savemat("m.mat", {"left": points[:, :2], "right": points[:, :2] + 5})
    assert "--arrays" in run(command, "m.mat", status=2).stderr
    run(command, "m.mat", "--arrays", "right,left", "-m", "translation", "-o", "r.json")
    np.testing.assert_allclose(only_pose("r.json").translation, -5)


@pytest.mark.parametrize("arguments", ["find - -o m.csv", "find - --table m.csv", "fit - -o m.csv"])
def test_the_file_on_standard_input_is_an_input(spawn, scene, csv, arguments):
    before = Path(csv("m.csv", *scene((40, 0)))).read_bytes()
    redirected = "import os, poseclust.cli; os.dup2(os.open('m.csv', os.O_RDONLY), 0); poseclust.cli.main()"
    process = spawn("-c", redirected, *arguments.split())
    assert b"m.csv is the input" in process.communicate()[1]
    assert (process.returncode, Path("m.csv").read_bytes()) == (2, before)


def test_a_missing_extra_names_its_install_command(run, monkeypatch):
    Path("m.h5").touch()
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "[hdf5]" in run("find", "m.h5", status=2).stderr


def test_a_bug_is_not_mistaken_for_finding_nothing(scene, csv, monkeypatch):
    from poseclust.cli import app

    monkeypatch.setattr("poseclust.batch.find_poses", lambda *_, **__: 1 / 0)
    with pytest.raises(SystemExit, match="70"):
        app(["find", csv("m.csv", *scene())])


def test_names_stay_text(run, scene, csv):
    name = "[bold]:smile:\x1b[31m\u202e.csv"
    csv(name, *scene((40, 0)))
    result = run("find", name, f"no{name}", status=2)
    for text in (result.stdout, result.stderr):
        assert r"[bold]:smile:\x1b[31m\u202e.csv" in text
        assert "\x1b" not in text


def test_a_message_keeps_a_name_that_reads_like_advice(run):
    assert "Error: the pair option.csv: cannot be read" in run("find", "the pair option.csv", status=2).stderr


def test_help_and_version_load_no_numerical_library(spawn, run):
    process = spawn("-X", "importtime", "-m", "poseclust", "find", "--help")
    text, imports = process.communicate()
    assert (process.returncode, b"Examples:" in text, b"typer" in imports) == (0, True, True)
    assert not re.search(rb"\| +(numba|numpy)\b", imports)
    assert run("--version").stdout == f"poseclust {poseclust.__version__}\n"


def test_compiling_is_announced_once(capsys):
    import numba

    from poseclust.cli.running import _run

    _run(lambda: None)
    assert capsys.readouterr().err == ""
    _run(lambda: numba.njit(lambda: 0)() + numba.njit(lambda: 0)())
    assert capsys.readouterr().err.count("Compiling") == 1


AFTER_WARMUP = """
import gc, numba
from poseclust.cli import app
app(["warmup"], standalone_mode=False)
kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
entries = [each for each in kernels if each.__module__.startswith("poseclust") and each.targetoptions.get("nogil")]
print(len(entries) > 20, [each.__name__ for each in entries if not each.signatures])
"""


def test_warmup_reaches_every_kernel_that_python_calls(spawn):
    assert spawn("-c", AFTER_WARMUP).communicate()[0].strip() == b"True []"
