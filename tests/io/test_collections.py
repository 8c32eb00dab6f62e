import pickle
import shutil
import sqlite3
import sys
from contextlib import closing

import h5py
import numpy as np
import pycolmap
import pytest

from poseclust.io import MatchFileError, iter_matches, open_matches, read_matches
from poseclust.io.formats import colmap


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "scene #1?.db"
    frames = {
        "a.jpg": [(10.5, 20.5, 2, 0.25), (30.5, 40.5, 2, 0)],
        "b.jpg": [(1.5, 2.5, 1, 0), (3.5, 4.5, 6, 1)],
        "c.jpg": [(5.5, 6.5, 1, 0)],
    }
    with pycolmap.Database.open(path) as written:
        camera = written.write_camera(pycolmap.Camera(model="SIMPLE_PINHOLE", width=9, height=9, params=[9, 4, 4]))
        for name, keypoints in frames.items():
            image = written.write_image(pycolmap.Image(name=name, camera_id=camera))
            shapes = [
                (x, y, *(size * np.array([np.cos(turn), -np.sin(turn), np.sin(turn), np.cos(turn)])))
                for x, y, size, turn in keypoints
            ]
            written.write_keypoints(image, np.array(shapes, np.float32))
        written.write_matches(2, 1, np.array([[1, 0]], np.uint32))
        written.write_matches(1, 3, np.empty((0, 2), np.uint32))
        written.write_matches(2, 3, np.array([[0, 0]], np.uint32))
    return path


def test_colmap_database_written_by_pycolmap(database, monkeypatch):
    monkeypatch.setattr(colmap, "PAGE", 2)
    before = database.read_bytes()
    first, empty, last = iter_matches(database)
    assert [first.pair, empty.pair, last.pair] == [("a.jpg", "b.jpg"), ("a.jpg", "c.jpg"), ("b.jpg", "c.jpg")]
    assert (first.src.tolist(), first.dst.tolist()) == ([[10, 20]], [[3, 4]])
    np.testing.assert_allclose([first.scales, first.angles], [[3], [0.75]], rtol=1e-6)
    assert (empty.src.shape, last.hints) == ((0, 2), {})
    reverse = read_matches(database, pair=("b.jpg", "a.jpg"))
    assert (reverse.src.tolist(), reverse.dst.tolist()) == ([[3, 4]], [[10, 20]])
    assert database.read_bytes() == before


def test_reading_colmap_makes_no_file_beside_it(database):
    assert database.read_bytes()[18] == 2  # its header says that it keeps a write-ahead log
    folder = database.parent
    changed = folder.stat().st_mtime_ns
    folder.chmod(0o500)
    try:
        assert [len(matches) for matches in iter_matches(database)] == [1, 0, 1]
    finally:
        folder.chmod(0o700)
    assert (list(folder.iterdir()), folder.stat().st_mtime_ns) == ([database], changed)


def test_matches_that_a_running_colmap_has_only_logged_are_read(database, python):
    with pycolmap.Database.open(database) as writer:
        writer.delete_matches(1, 3)
        writer.write_matches(1, 3, np.array([[1, 0]], np.uint32))
        script = f"import poseclust; print(poseclust.read_matches({str(database)!r}, pair=('a.jpg', 'c.jpg')).src)"
        assert python("-c", script) == "[[30. 40.]]"


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_log_that_was_copied_with_its_database_is_read_and_nothing_changes(database, tmp_path_factory, checkpoint):
    folder = tmp_path_factory.mktemp("copy")
    with closing(sqlite3.connect(database, isolation_level=None)) as writer:
        writer.execute("DELETE FROM matches WHERE rows = 0")
        if checkpoint:
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for ending in ("", "-wal"):
            shutil.copy(f"{database}{ending}", folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}, folder.stat().st_mtime_ns
    assert [len(matches) for matches in iter_matches(folder / database.name)] == [1, 1]
    assert ({path: path.read_bytes() for path in folder.iterdir()}, folder.stat().st_mtime_ns) == before


@pytest.mark.parametrize(("blob", "message"), [(b"abc", "damaged matches"), (b"\xff" * 8, "not among")])
def test_a_damaged_colmap_pair_costs_no_other(database, blob, message):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE matches SET data = ? WHERE pair_id = 2147483647 + 2", (blob,))
    file = pickle.loads(pickle.dumps(open_matches(database)))
    damaged, _, whole = file.pairs()
    with pytest.raises(MatchFileError, match=rf"pair \('a.jpg', 'b.jpg'\).*{message}"):
        file.read(damaged)
    assert file.read(whole).dst.tolist() == [[5, 6]]


@pytest.fixture(params=["/", "_"])
def hloc_matches(tmp_path, request):
    with h5py.File(tmp_path / "feats.h5", "w") as features:
        features["db/a_1.jpg/keypoints"] = np.array([[1, 2], [3, 4], [5, 6]], np.float16)
        features["b.jpg/keypoints"] = np.array([[7, 8], [9, 10]], np.float16)
    path = tmp_path / "feats_superglue_pairs.h5"
    with h5py.File(path, "w") as matches:
        for second in ("b.jpg", "absent.jpg"):
            group = matches.create_group(f"db-a_1.jpg{request.param}{second}")
            group["matches0"] = np.array([1, -1, 0], np.int16)
            group["matching_scores0"] = np.array([0.5, 0, 0.25], np.float16)
    return path


def test_hloc_pairs_in_either_order_and_past_a_damaged_one(hloc_matches):
    file = pickle.loads(pickle.dumps(open_matches(hloc_matches)))
    damaged, whole = file.pairs()
    with pytest.raises(MatchFileError, match=r"absent\.jpg"):
        file.read(damaged)
    assert whole == ("db/a_1.jpg", "b.jpg")
    matches = file.read(whole)
    assert (matches.src.tolist(), matches.dst.tolist()) == ([[1, 2], [5, 6]], [[9, 10], [7, 8]])
    assert matches.scores.tolist() == [0.5, 0.25]
    assert file.read(whole[::-1]).src.tolist() == [[9, 10], [7, 8]]


def test_hloc_features_under_another_name(hloc_matches):
    features = hloc_matches.with_name("feats.h5").rename(hloc_matches.with_name("other.h5"))
    with pytest.raises(MatchFileError, match="features option"):
        open_matches(hloc_matches)
    assert len(read_matches(hloc_matches, pair=("b.jpg", "db/a_1.jpg"), features=features)) == 2


def test_hloc_query_and_reference_features_in_two_files(tmp_path):
    query, reference, path = (tmp_path / name for name in ("query.h5", "reference.h5", "matches.h5"))
    with h5py.File(query, "w") as first, h5py.File(reference, "w") as second, h5py.File(path, "w") as matches:
        first["night/0.jpg/keypoints"], first["same.jpg/keypoints"] = [[1, 2]], [[5, 6]]
        second["db/0.jpg/keypoints"], second["same.jpg/keypoints"] = [[3, 4]], [[7, 8]]
        matches["night-0.jpg/db-0.jpg/matches0"] = matches["same.jpg/same.jpg/matches0"] = [0]
    found = [(each.pair, *each.src[0], *each.dst[0]) for each in iter_matches(path, features=[query, reference])]
    assert found == [(("night/0.jpg", "db/0.jpg"), 1, 2, 3, 4), (("same.jpg", "same.jpg"), 5, 6, 7, 8)]
    with pytest.raises(MatchFileError, match=r"'db-0\.jpg'.* two files.* features option"):
        next(iter_matches(path, features=query))


def test_a_missing_extra_names_its_install_command(hloc_matches, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[hdf5\]"'):
        open_matches(hloc_matches)
