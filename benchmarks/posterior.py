"""The accuracy, steps and time of `fit_pose`."""

import cv2
import numpy as np

from poseclust import fit_pose

from .measure import Table, draw, timed
from .scenes import kind_of, project, world

METHODS = ("dlt", "single-pass", "alternation", "alternation-from-dlt", "relinearised")
NOISES = np.linspace(0.01, 0.10, 10)
_TRIALS = 100
_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 2), axis=-1).reshape(-1, 2)


def _trial(count, noise, rng):
    """Each method's error over the unit square, steps and milliseconds, for one random homography and set of points."""
    truth = np.eye(3) + rng.normal(0, 1, (3, 3)) * [[0.2, 0.2, 0.2], [0.2, 0.2, 0.2], [0.15, 0.15, 0]]
    src = rng.uniform(0, 1, (count, 2))
    dst = project(truth, src) + rng.normal(0, noise, src.shape)
    for method in METHODS:
        pose, cost = timed(fit_pose, src, dst, noise=noise, method=method, repeats=1)
        yield np.sqrt((pose.distances(_GRID, project(truth, _GRID)) ** 2).mean()), pose.steps, cost


def study(options):
    """After the synthetic study of Beuter and Dorn, on scenes of our own."""
    rng, panels, trials = np.random.default_rng(options.seed), {}, min(_TRIALS, options.largest // 10)
    list(_trial(10, 0.01, rng))  # warms up
    errors = ("error at 0.01", "error at 0.05", "error at 0.10")
    title = f"Homographies of the unit square: medians of {trials} trials a noise level"
    table = Table(title, "matches", "method", *errors, "steps", "95th percentile", "ms")
    for count in (4, 10):
        runs = np.array([[list(_trial(count, noise, rng)) for _ in range(trials)] for noise in NOISES])
        lines = panels[f"{count} matches"] = {}
        for method, (misses, steps, costs) in zip(METHODS, runs.transpose(2, 3, 0, 1), strict=True):
            medians = np.median(misses, axis=1)
            lines[method] = list(zip(NOISES, medians, strict=True))
            table.add(count, method, *medians[[0, 4, 9]], *np.percentile(steps, [50, 95]), np.median(costs))
    if options.plots:
        draw(options.plots / "study.png", panels, "noise", "median error over the square", logarithmic="y")


def fitting(options):
    table = Table("A trusted homography, in ms", "matches", "fit_pose", "findHomography, method 0", "ratio")
    for count in (size for size in (4, 20, 100, 1000, 100_000) if size <= options.largest):
        scene = world(kind_of("homography"), each=count, seed=options.seed)
        scene.fit_pose()
        ours = timed(lambda scene=scene: fit_pose(scene.src, scene.dst).matrix)[1]
        theirs = timed(cv2.findHomography, scene.src, scene.dst, 0)[1]
        table.add(count, ours, theirs, ours / theirs)
