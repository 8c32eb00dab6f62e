"""Scenes with known poses, and a way to run the command."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from poseclust.cli import app


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scene():
    """Thirty matches for each shift, in that order, then ten outliers."""

    def make(*shifts, seed=0):
        random = np.random.default_rng(seed)
        src = random.uniform(0, 500, (30 * len(shifts) + 10, 2))
        dst = random.uniform(0, 500, src.shape)
        dst[:-10] = src[:-10] + np.repeat(np.reshape(shifts, (-1, 2)), 30, axis=0)
        return src, dst + random.normal(0, 0.3, dst.shape)

    return make


@pytest.fixture
def csv():
    def write(name, *columns, header="x1,y1,x2,y2"):
        np.savetxt(name, np.column_stack(columns), "%.17g", ",", header=header, comments="")
        return name

    return write


@pytest.fixture
def colmap(scene):
    """A database whose pair k, of the images `a<k>` and `b<k>`, is shifted by (k, 7)."""

    def write(name, count):
        with closing(sqlite3.connect(name)) as database, database:
            database.execute("CREATE TABLE images (image_id INTEGER PRIMARY KEY, name TEXT UNIQUE)")
            database.execute("CREATE TABLE keypoints (image_id INTEGER PRIMARY KEY, rows, cols, data)")
            database.execute("CREATE TABLE matches (pair_id INTEGER PRIMARY KEY, rows, cols, data)")
            for k in range(count):
                for image, side, points in zip((2 * k + 1, 2 * k + 2), "ab", scene((k, 7), seed=k), strict=True):
                    database.execute("INSERT INTO images VALUES (?, ?)", (image, f"{side}{k}"))
                    database.execute(
                        "INSERT INTO keypoints VALUES (?, 40, 2, ?)", (image, points.astype("<f4").tobytes())
                    )
                indices = np.repeat(np.arange(40, dtype="<u4"), 2).tobytes()
                database.execute(
                    "INSERT INTO matches VALUES (?, 40, 2, ?)", (2147483647 * (2 * k + 1) + 2 * k + 2, indices)
                )
        return name

    return write


@pytest.fixture
def run():
    """Run the command in this process, and check its exit status."""

    def invoke(*arguments, status=0, input=None):
        result = CliRunner().invoke(app, [str(each) for each in arguments], input=input, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return invoke
