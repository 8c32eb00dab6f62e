"""detect, match and demo, as a user runs them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from poseclust.cli import app
from poseclust.io import load_result
from poseclust.recognition.sample import paste, sample_scene

CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
COPIES = [(20, 30), (200, 50)]  # top left corners, at half size


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    templates, scene = sample_scene().templates, np.full((240, 380, 3), 150, np.float32)
    for corner in COPIES:
        paste(scene, templates["temple"], 160 * CORNERS + corner)
    for name, image in (templates | {"scene": scene.astype(np.uint8)}).items():
        Image.fromarray(image).save(f"{name}.png")


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def test_detect_prints_a_table_and_draws():
    Path("temple.png").rename("[red]$^$.png")
    done = run("detect", "scene.png", "flower.png", "[red]$^$.png", "--plot", "found.png")
    assert done.exit_code == 0
    centres = sorted(map(float, re.findall(r"\[red\]\$\^\$ +([\d.]+)", done.stdout)))
    assert centres == pytest.approx([100, 280], abs=0.5)
    with Image.open("found.png") as picture:
        assert picture.width > picture.height > 300


def test_detect_json_has_names_and_loads_back():
    done = run("detect", "scene.png", "flower.png", "temple.png", "--json")
    poses = json.loads(done.stdout)["poses"]
    assert [pose["name"] for pose in poses] == ["temple"] * 2
    np.testing.assert_allclose(sorted(pose["outline"][0] for pose in poses), COPIES, atol=1)
    Path("saved.json").write_text(done.stdout)
    np.testing.assert_allclose(load_result("saved.json").poses[0].outline_covariance, poses[0]["outline_covariance"])


@pytest.mark.parametrize(
    ("top", "flags", "count"),
    [(145, [], 2), (145, ["--min-cover", "0.8"], 1), (105, [], 1), (105, ["--keep-partial"], 2)],
)
def test_a_hidden_copy_is_reported_as_the_options_ask(top, flags, count):
    with Image.open("scene.png") as scene:
        scene.paste((150, 150, 150), (200, top, 380, 240))
        scene.save("hidden.png")
    assert len(json.loads(run("detect", "hidden.png", "temple.png", "--json", *flags).stdout)["poses"]) == count


def test_a_partial_object_is_explained_with_the_flags():
    with Image.open("temple.png") as temple:
        temple.crop((90, 140, 200, 250)).save("logo.png")
    done = run("detect", "logo.png", "temple.png")
    assert done.exit_code == 1
    assert done.stderr.startswith("No object in ")
    assert done.stderr.endswith("(on the command line: --min-cover, --keep-partial).\n")


def test_a_catalogue_is_made_extended_listed_and_searched():
    for picture in ("flower.png", "temple.png"):
        assert run("catalogue", "shop.npz", picture).exit_code == 0
    assert run("catalogue", "shop.npz").stdout.split() == ["flower", "temple"]
    direct = run("detect", "scene.png", "flower.png", "temple.png", "--json")
    assert run("detect", "scene.png", "--catalogue", "shop.npz", "--json").stdout == direct.stdout
    before = Path("shop.npz").read_bytes()
    for pictures, message in ((["scene.png", "absent.png"], "absent.png"), (["temple.png"], "already a template")):
        done = run("catalogue", "shop.npz", *pictures)
        assert (done.exit_code, Path("shop.npz").read_bytes()) == (2, before)
        assert message in done.stderr


def test_an_absent_object_gives_status_1():
    done = run("detect", "scene.png", "flower.png", "--plot", "none.svg")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "No object" in done.stderr
    assert "<svg" in Path("none.svg").read_text()


def test_match_finds_each_plane():
    done = run("match", "temple.png", "scene.png", "--model", "similarity", "--json", "--plot", "planes.png")
    matrices = np.array(sorted((pose["matrix"] for pose in json.loads(done.stdout)["poses"]), key=lambda m: m[0][2]))
    np.testing.assert_allclose(matrices[:, :2, 2], COPIES, atol=0.5)
    np.testing.assert_allclose(matrices[:, 0, 0], 0.5, atol=0.01)
    assert Path("planes.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["detect", "scene.png", "absent.png"], "absent.png: No such file"),
        (["match", "temple.png", "scene.png", "--plot", "out.txt"], "out.txt must end in"),
        (["detect", "scene.png", "temple.png", "--plot", "scene.png"], "scene.png is the input"),
        (["detect", "scene.png"], "or --catalogue"),
        (["detect", "scene.png", "--catalogue", "temple.png"], "not a poseclust catalogue"),
        (["catalogue", "scene.png", "temple.png"], "not a poseclust catalogue"),
    ],
)
def test_bad_input_gives_status_2_and_loses_nothing(arguments, message):
    before = Path("scene.png").read_bytes()
    done = run(*arguments)
    assert done.exit_code == 2
    assert message in done.stderr
    assert Path("scene.png").read_bytes() == before


def test_the_demo_finds_its_five_planes():
    done = run("demo")
    errors = [float(error) for error in re.findall(r"worst corner is (\S+) px", done.stdout)]
    assert (done.exit_code, len(errors)) == (0, 5)
    assert max(errors) < 2
    assert Path("demo.png").exists()
