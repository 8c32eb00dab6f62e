"""``poseclust fit`` and its priors."""

import json
import re

import numpy as np
import pytest

from poseclust import fit_pose
from poseclust.bayes import MatrixNormal, Near, NearlyAffine
from poseclust.io import load_result


def test_error_bars_are_those_of_a_mean(run, scene, csv):
    src, dst = (points[:25] for points in scene((40, -7)))
    text = run("fit", csv("m.csv", src, dst), "-m", "translation", "--noise", 2).stdout
    x, x_std, y, y_std = map(float, re.search(r"translation: (\S+) \+- (\S+), (\S+) \+- (\S+)", text).groups())
    np.testing.assert_allclose([x, y, x_std, y_std], [*(dst - src).mean(axis=0), 0.4, 0.4], rtol=1e-5)


def test_the_angle_is_in_degrees_and_the_worst_line_is_named(run, scene, csv):
    src, _ = scene((0, 0))
    dst = src @ [[0, 1], [-1, 0]]
    dst[5] += 1
    text = run("fit", csv("m.csv", src, dst), "-m", "rigid").stdout
    assert float(re.search(r"angle: (\S+) \+- \S+ degrees", text)[1]) == pytest.approx(90, abs=0.05)
    assert "at line 7" in text


@pytest.mark.parametrize(
    ("flags", "prior"),
    [
        ("", None),
        ("--prior flat", "flat"),
        ("--prior nearly-affine --perspective 0.001", NearlyAffine(0.001)),
        ("--near identity --within 3", Near(np.eye(3), 3)),
        (
            "--near 1,0,9;0,1,2;0,0,1 --within 3 --region 0,1,50,60",
            Near([[1, 0, 9], [0, 1, 2], [0, 0, 1]], 3, [[0, 1], [50, 60]]),
        ),
        (
            "--near identity --row-covariance 2 --column-covariance 1,0,0,0,1,0,0,0,9",
            MatrixNormal(np.eye(3), 2, np.diag([1, 1, 9])),
        ),
    ],
)
def test_a_stated_prior_is_the_librarys(run, scene, csv, flags, prior):
    src, dst = (points[:6] for points in scene((4, 1)))
    saved = json.loads(run("fit", csv("m.csv", src, dst), "--noise", 1, "--json", *flags.split()).stdout)
    np.testing.assert_allclose(saved["covariance"], fit_pose(src, dst, noise=1, prior=prior).covariance, rtol=1e-9)


def test_two_fits_in_sequence_equal_one_of_all_the_matches(run, scene, csv):
    src, dst = (points[:30] for points in scene((4, 1)))
    common = ["-m", "translation", "--noise", 0.3]
    run("fit", csv("a.csv", src[:20], dst[:20]), *common, "-o", "r.json")
    second = ["fit", csv("b.csv", src[20:], dst[20:]), *common, "--prior", "r.json", "-o", "r.json"]
    assert "is the input" in run(*second, status=2).stderr
    run(*second, "--overwrite")
    value, std = load_result("r.json").parameters["translation"]
    np.testing.assert_allclose([*value, *std], [*(dst - src).mean(axis=0), *[0.3 / 30**0.5] * 2], rtol=1e-6)


@pytest.mark.parametrize("height", [500, 30])
def test_a_mirror_is_pointed_out_as_find_does(run, csv, height):
    random = np.random.default_rng(0)
    src = random.uniform(0, (500, height), (12, 2))
    dst = src * (2, -2) + random.normal(0, height / 20, src.shape)
    assert "--reflection" in run("fit", csv("m.csv", src, dst), "-m", "similarity").stderr
    assert not run("fit", "m.csv", "-m", "similarity", "--reflection").stderr
    assert not run("fit", csv("m.csv", src, dst * (1, -1)), "-m", "similarity").stderr


def test_what_find_wrote_feeds_fit(run, scene, csv):
    run("find", csv("m.csv", *scene((40, 0), (-60, 90))), "-m", "rigid", "--table", "t.csv", "-o", "r.json")
    assert "--label" in run("fit", "t.csv").stderr
    assert "--prior-pose" in run("fit", "t.csv", "-m", "rigid", "--prior", "r.json", status=2).stderr
    run("fit", "t.csv", "-m", "rigid", "--label", 1, "--prior", "r.json", "--prior-pose", 1, "-o", "p.json")
    found, fitted = load_result("r.json").poses[1], load_result("p.json")
    np.testing.assert_array_equal(fitted.indices, found.indices)
    np.testing.assert_allclose(fitted.matrix, found.matrix, atol=0.2)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--near with --within"),
        ("--near identity", "needs --within"),
        ("--within 3", "--within does not go with"),
        ("--prior flat --near identity", "--near does not go with"),
        ("--prior flatt", "no file 'flatt'"),
        ("--prior m.csv", "m.csv: cannot be read"),
        ("--near 1,2,3 --within 1", "1 or 9 numbers"),
        ("--label 0", "no label column"),
    ],
)
def test_mistakes_with_priors(run, scene, csv, flags, words):
    csv("m.csv", *(points[:2] for points in scene((4, 1))))
    assert words in run("fit", "m.csv", *flags.split(), status=2).stderr
