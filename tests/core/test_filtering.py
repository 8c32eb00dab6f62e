"""The field without a pose class."""

import numpy as np
import pytest
from worlds import kind_of, world

from poseclust import filter_matches


def f1(kept, truth):
    return 2 * (kept & truth).sum() / (kept.sum() + truth.sum())


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("method", ["icm", "anneal"])
def test_a_bent_scene(size, method):
    rng = np.random.default_rng(0)
    src, dst = rng.uniform(0, 640, (2, 1500, size))
    dst[:600] = src[:600] + 30 * np.sin(src[:600, ::-1] / 90) + rng.normal(0, 0.7, (600, size))
    kept = filter_matches(src, dst, method=method)
    assert f1(kept, np.arange(1500) < 600) > 0.98
    assert (filter_matches(src * 1e-5, dst + 6e6, method=method) == kept).mean() > 0.995


def test_small_objects_in_a_wide_scene():
    scene = world(kind_of("affine"), poses=12, each=25, outliers=700)
    assert f1(filter_matches(scene.src, scene.dst), scene.labels >= 0) > 0.93


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("count", [0, 3, 30, 3000])
def test_random_matches_are_rejected(size, count):
    assert filter_matches(*np.random.default_rng(count).uniform(0, 640, (2, count, size))).sum() <= count / 300


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("copies", [3, 100])
def test_near_copies_do_not_vouch_for_each_other(size, copies):
    rng = np.random.default_rng(0)
    src, dst = rng.uniform(0, 500, (2, 120, size))
    dst[:60] = src[:60] + 30
    keep = filter_matches(*(rng.normal(side.repeat(copies, axis=0), 0.3) for side in (src, dst))).reshape(2, -1)
    assert keep[0].mean() > 0.95
    assert keep[1].mean() < 0.05


def test_a_few_clean_matches_are_kept_and_copies_agree():
    scene = world(kind_of("affine"), each=8).take(np.arange(16) % 8)
    assert filter_matches(scene.src, scene.dst).all()
