"""``poseclust find`` on many pairs, and resuming it."""

import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest

from poseclust.cli.journal import Journal
from poseclust.cli.records import Job
from poseclust.io import iter_matches, iter_results, load_result

OUTPUT, PARTIAL = Path("o.jsonl"), Path("o.jsonl.partial")


def test_a_damaged_pair_costs_no_other(run, colmap):
    with closing(sqlite3.connect(colmap("c.db", 5))) as database, database:
        database.execute("UPDATE keypoints SET data = x'00' WHERE image_id = 5")
    result = run("find", "c.db", "-m", "translation", "-o", OUTPUT, status=2)
    assert "pair ('a2', 'b2'): damaged keypoints" in result.stderr
    assert "4 of 5 pairs; 1 had an error" in result.stderr
    outcomes = list(iter_results(OUTPUT))
    assert [each.pair for each in outcomes] == [(f"a{k}", f"b{k}") for k in range(5)]
    assert [each.result and round(each.result.poses[0].translation[0]) for each in outcomes] == [0, 1, None, 3, 4]
    with pytest.raises(ValueError, match="iter_results"):
        load_result(OUTPUT)


def test_lines_are_the_same_for_any_worker_count_and_each_is_a_result(run, colmap):
    colmap("c.db", 70)
    lines = {run("find", "c.db", "--json", "-j", workers).stdout for workers in (1, 3)} | {
        run("find", "c.db", "-o", "-").stdout
    }
    assert len(lines) == 1
    Path("line.json").write_text(lines.pop().splitlines()[9])
    run("find", "c.db", "--pair", "a9", "b9", "-o", "one.json")
    np.testing.assert_array_equal(load_result("line.json").poses[0].matrix, load_result("one.json").poses[0].matrix)


def test_the_table_and_the_statuses_of_many_files(run, scene, csv):
    csv("good.csv", *scene((5, 5)))
    csv("none.csv", *scene())
    rows = [line.split() for line in run("find", "none.csv", "good.csv").stdout.splitlines()]
    assert rows[1:] == [["0", "0", "10", "none.csv"], ["1", "30", "40", "good.csv"]]
    run("find", "none.csv", "none.csv", status=1)


def test_an_hloc_collection_whose_features_are_an_input_too(run, scene):
    with h5py.File("feats.h5", "w") as features, h5py.File("feats_nn.h5", "w") as matches:
        features["a/keypoints"], features["b/keypoints"] = scene((12, 0))
        matches["a/b/matches0"] = np.arange(40)
    assert "is the input" in run("find", "feats_nn.h5", "-o", "feats.h5", status=2).stderr
    run("find", "feats_nn.h5", "-m", "rigid", "-o", OUTPUT)
    assert [round(each.result.poses[0].translation[0]) for each in iter_results(OUTPUT)] == [12]


def test_both_of_hlocs_feature_files_are_read_and_guarded(run, scene):
    with h5py.File("q.h5", "w") as query, h5py.File("r.h5", "w") as reference, h5py.File("m.h5", "w") as matches:
        query["a/keypoints"], reference["b/keypoints"] = scene((12, 0))
        matches["a/b/matches0"] = np.arange(40)
    command = ["find", "m.h5", "-m", "rigid", "--features", "q.h5", "--features", "r.h5", "-o"]
    assert "is the input" in run(*command, "r.h5", status=2).stderr
    run(*command, OUTPUT)
    assert [round(each.result.poses[0].translation[0]) for each in iter_results(OUTPUT)] == [12]


def test_hugin_pairs_lose_their_outliers_but_those_without_a_pose_stay(run, scene):
    lines = ["# hugin project file", *(f'i n"{name}.jpg"' for name in "abc")]
    for image, points in ((1, np.hstack(scene((30, 0)))), (2, np.hstack(scene((5, 5)))[:3])):
        lines += [f"c n0 N{image} x{x} y{y} X{u} Y{v} t0" for x, y, u, v in points.tolist()]
    Path("p.pto").write_text("\n".join(lines))
    run("find", "p.pto", "--inliers", "clean.pto")
    assert Path("clean.pto").read_text().splitlines() == lines[:34] + lines[44:]
    assert [len(matches) for matches in iter_matches("clean.pto")] == [30, 3]


@pytest.fixture
def unbroken(run, scene, csv):
    """The files of a batch and its output, of which two lines and a half are left as if by a kill."""
    files = [csv(f"{k}.csv", *scene((k, 0), seed=k)) for k in range(4)]
    run("find", *files, "-o", OUTPUT)
    whole = OUTPUT.read_bytes()
    lines = whole.splitlines(keepends=True)
    PARTIAL.write_bytes(lines[0] + lines[1] + lines[2][:900])
    OUTPUT.write_text("older")
    return files, whole


def test_resuming_solves_only_the_rest(run, unbroken, monkeypatch):
    (files, whole), solved, solve = unbroken, [], Job.run
    monkeypatch.setattr(Job, "run", lambda job, unread: solved.append(unread.file) or solve(job, unread))
    Path("0.csv").touch()
    result = run("find", *files, "-o", OUTPUT, "--json", "-j", 1)
    assert "Resuming after 2 of 4 pairs" in result.stderr
    assert solved == files[2:]
    assert OUTPUT.read_bytes() == result.stdout_bytes == whole
    assert not PARTIAL.exists()


@pytest.mark.parametrize("change", ["threshold", "model", "have changed", "not pair 1", "damaged"])
def test_results_of_another_run_are_never_mixed_in(run, unbroken, scene, csv, change):
    files, _ = unbroken
    arguments = {"threshold": [*files, "--threshold=3"], "model": [*files, "-m", "rigid"], "not pair 1": files[::-1]}
    if change == "have changed":
        csv("1.csv", *scene((99, 0)))
    if change == "damaged":
        PARTIAL.write_text("my notes\n")
    command, before = ["find", *arguments.get(change, files), "-o", OUTPUT], PARTIAL.read_bytes()
    message = run(*command, status=2).stderr
    assert change in message and "--restart" in message
    assert (PARTIAL.read_bytes(), OUTPUT.read_text()) == (before, "older")
    assert run(*command, "--restart", "--json").stdout_bytes == OUTPUT.read_bytes()
    assert len(list(iter_results(OUTPUT))) == 4


def test_two_runs_cannot_share_an_output(run, unbroken):
    with Journal(str(OUTPUT)):
        assert "another run" in run("find", *unbroken[0], "-o", OUTPUT, status=2).stderr


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), (None, 141)])
def test_a_real_interruption_is_quiet_and_resumes(run, spawn, colmap, stop, status):
    """The command cannot finish first: its lines fill the pipe, which is not drained until it has been stopped."""
    arguments = ["find", colmap("c.db", 100), "--json"]
    whole = run(*arguments).stdout_bytes
    process = spawn("-m", "poseclust", *arguments, "-o", str(OUTPUT))
    process.stdout.readline()
    if stop:
        process.send_signal(stop)
        process.stdout.read()
    process.stdout.close()
    messages = process.stderr.read().decode()
    assert process.wait() == status
    assert "Traceback" not in messages
    if stop != signal.SIGKILL:  # after which Python itself reports the semaphores that it clears away
        assert "Interrupted." in messages if stop else not messages
    assert not OUTPUT.exists()
    assert "Resuming" in run(*arguments, "-o", OUTPUT).stderr
    assert OUTPUT.read_bytes() == whole
