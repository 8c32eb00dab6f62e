"""`find_many`: order, workers, bad pairs, streaming and Dask."""

import threading
from itertools import count, islice, repeat
from pathlib import Path

import joblib
import numpy as np
import pytest

from poseclust import find_many, find_poses, read_matches
from poseclust.io import open_matches
from poseclust.parallel import WINDOW, ordered_map


def shift(outcome):
    return round(outcome.result.poses[0].translation[0])


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_any_number_of_workers_gives_what_a_loop_does(scene, workers):
    pairs = [scene((k, 7), seed=k) for k in range(100)]
    for outcome, pair in zip(find_many(iter(pairs), "rigid", workers=workers, seed=4), pairs, strict=True):
        expected = find_poses(*pair, "rigid", seed=4)
        np.testing.assert_array_equal(outcome.result.probabilities, expected.probabilities)
        np.testing.assert_array_equal(outcome.result.poses[0].matrix, expected.poses[0].matrix)


def test_every_kind_of_item_and_bad_ones_among_them(scene, csv, colmap, capsys):
    src, dst = scene((50, 0))
    Path("broken.db").write_text("no database")
    good = [(src, dst), Path(csv("m.csv", src, dst)), read_matches("m.csv"), open_matches(colmap("c.db", 2)), "c.db"]
    bad = [(src, dst[1:]), None, (src, dst, src), "absent.csv", "broken.db", (src, dst, {"nois": 1})]
    outcomes = list(find_many([*bad, *good, (src, dst, {"noise": 0.5})], "rigid", noise=0.3, progress=True))
    words = ["a row for each match", "each pair must", "each pair must", "absent.csv", "broken.db", "nois"]
    assert all(word in each.error and each.result is None for word, each in zip(words, outcomes, strict=False))
    assert [shift(each) for each in outcomes[6:]] == [50, 50, 50, 0, 1, 0, 1, 50]
    assert [each.result.poses[0].noise for each in outcomes[-2:]] == pytest.approx([0.3, 0.5])
    assert (outcomes[10].file, outcomes[10].pair) == ("c.db", ("a1", "b1"))
    printed = capsys.readouterr()
    assert (printed.out, "14/14" in printed.err) == ("", True)


@pytest.mark.parametrize("options", [{"model": "plane"}, {"threshold": -1}, {"workers": 0}, {"model": "pnp"}])
def test_an_option_that_no_pair_could_use_raises_at_once(options):
    with pytest.raises(ValueError):
        find_many([], **options)


@pytest.mark.filterwarnings("error")
def test_an_endless_stream_is_read_a_bounded_way_ahead_and_can_be_left(scene):
    taken = count()
    for consumed, value in enumerate(islice(ordered_map(lambda item: item, taken, workers=2), 3000)):
        assert value == consumed
    assert next(taken) <= 3000 + 2 * WINDOW
    assert shift(next(find_many(repeat(scene((9, 0))), "rigid"))) == 9


def test_workers_run_at_the_same_time():
    both = threading.Barrier(2, timeout=30)
    assert sorted(ordered_map(lambda _: both.wait(), range(2), workers=2)) == [0, 1]


def test_pairs_before_a_failure_of_the_stream_are_delivered(scene):
    def pairs():
        yield scene((9, 0))
        raise OSError("the disk is gone")

    outcomes = find_many(pairs(), "rigid")
    assert shift(next(outcomes)) == 9
    with pytest.raises(OSError, match="the disk is gone"):
        next(outcomes)


def test_a_dask_cluster_gives_the_same_results(run, colmap):
    from distributed import Client, LocalCluster, get_worker

    local = list(find_many(colmap("c.db", 40), "rigid", workers=1))
    settings = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    no_web_server = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**settings, scheduler_kwargs=no_web_server) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        assert list(ordered_map(lambda _: get_worker().address, [0], client=client)) == list(client.nthreads())
        with joblib.parallel_config("dask", client=client):
            assert list(ordered_map(lambda _: get_worker().address, [0])) == list(client.nthreads())
        for remote, own in zip(find_many("c.db", "rigid", client=client), local, strict=True):
            np.testing.assert_array_equal(remote.result.poses[0].covariance, own.result.poses[0].covariance)
            np.testing.assert_array_equal(remote.result.field, own.result.field)
        assert (
            run("find", "c.db", "--json", "--dask", cluster.scheduler_address).stdout
            == run("find", "c.db", "--json").stdout
        )


def test_a_stream_that_is_still_open_at_exit_prints_nothing(spawn):
    script = "import itertools, poseclust.parallel as p; s = p.ordered_map(abs, itertools.count(), 2); print(next(s))"
    assert spawn("-c", script).communicate() == (b"0\n", b"")
