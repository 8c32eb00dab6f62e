"""The manual's code, the examples and the benchmarks run, and the manual's links lead somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.io import savemat

import poseclust
from benchmarks.__main__ import NEED_DATA, SUITES
from benchmarks.scenes import kind_of, world

matplotlib.use("agg")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPTS = sorted(path for path in ROOT.glob("examples/*.py") if path.name != "gallery.py")


def _blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if _blocks(page)], ids=lambda page: page.name)
def test_the_code_on_a_page_runs_in_order(page, capsys, tmp_path):
    names = {}
    for block in _blocks(page):
        exec(compile(block, page.name, "exec"), names)
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_an_example_runs(script, capsys, tmp_path):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in _anchors(target)


def test_the_api_page_has_the_present_docstrings():
    writer = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run python docs/write_api.py"


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    members = [name for kind in (poseclust.Pose, poseclust.Clustering, poseclust.MRF) for name in dir(kind)]
    names = {name for name in [*poseclust.__all__, *members] if not name.startswith("_")}
    assert {name for name in names if not re.search(rf"`{name}\b", reference)} == {"corners", "lens", "snapshots"}


@pytest.mark.parametrize("suite", [name for name in SUITES if name not in NEED_DATA])
def test_a_benchmark_runs(python, suite, tmp_path):
    printed = python("-m", "benchmarks", suite, "--largest", "20", "--plots", str(tmp_path), PYTHONPATH=str(ROOT))
    assert "| --- |" in printed


def test_the_benchmark_reads_a_folder_of_public_sets(python, tmp_path):
    planes, clouds = world(kind_of("homography"), poses=2, outliers=30), world(kind_of("rigid", 3), outliers=30)
    for name in ("adelaide_h", "evd", "rigid3d"):
        (tmp_path / name).mkdir()
    ones = np.ones(len(planes.src))
    columns = {"data": np.vstack([planes.src.T, ones, planes.dst.T, ones]), "label": planes.labels + 1}
    savemat(tmp_path / "adelaide_h" / "scene.mat", columns)
    one = planes.take(planes.labels < 1)
    checks = one.take(one.labels == 0)
    np.savez(tmp_path / "evd" / "scene", src=one.src, dst=one.dst, check_src=checks.src, check_dst=checks.exact)
    np.savez(tmp_path / "rigid3d" / "scene", src=clouds.src, dst=clouds.dst, poses=clouds.matrices, threshold=2.0)
    printed = python("-m", "benchmarks", "public", "--data", str(tmp_path), PYTHONPATH=str(ROOT))
    assert "| find_poses | 0 |" in printed
    assert printed.count("| find_pose | 1 |") == 3
