"""Accuracy and time of recognition."""

from collections import Counter

import cv2
import numpy as np

import poseclust
from poseclust.recognition.sample import paste

from .measure import Table, timed

STAGES = ("features, ms", "matching, ms", "clustering, ms")
SIDE, PRESENT = 120, 5  # of a synthetic template; how many of them the scene holds


def _timed_detect(recognizer, scene):
    """The detections, and the milliseconds of each stage."""
    costs = []
    for stage in (recognizer.describe, recognizer.match, recognizer.locate):
        scene, cost = timed(stage, scene, repeats=2)
        costs.append(cost)
    return scene, costs


def _count_right(found, centres, width):
    """A detection is right if its centre is within a quarter of `width` of a true one of its template."""
    taken = set()
    for detection in found:
        near = np.linalg.norm(centres[:, 1:] - detection.centre, axis=1) < width / 4
        taken.update(np.flatnonzero(near & (centres[:, 0] == detection.pose.template))[:1])
    return len(taken)


def photographs(options):
    folder = options.data / "shelves"
    if not (truths := sorted(folder.glob("*.npz"))):
        print(f"\n{folder} has no .npz file, so no photographs are measured")
        return
    models, scenes = ({path.stem: path for path in (folder / kind).iterdir()} for kind in ("models", "scenes"))
    counts, costs, recognizers = Counter(), [], {}
    for path in truths:
        with np.load(path) as truth:
            names, centres, width = tuple(truth["names"]), truth["centres"], truth["width"]
        if names not in recognizers:
            recognizers[names] = poseclust.Recognizer([models[name] for name in names])
        found, stages = _timed_detect(recognizers[names], scenes[path.stem])
        counts.update(present=len(centres), detected=len(found), right=_count_right(found, centres, width))
        costs.append(stages)
    table = Table(f"Recognizer on {len(truths)} photographs; times are for one", *counts, "F1", *STAGES)
    table.add(*counts.values(), 2 * counts["right"] / (counts["present"] + counts["detected"]), *np.mean(costs, axis=0))


def _synthetic_matches(count, rng):
    """100 wrong matches for every template, and 60 right ones for each that is present."""
    ids = np.r_[np.repeat(np.arange(PRESENT), 60), np.repeat(np.arange(count), 100)]
    src, dst = rng.uniform(0, SIDE, (len(ids), 2)), rng.uniform(0, 1000, (len(ids), 2))
    right = slice(60 * PRESENT)
    dst[right] = src[right] + 180 * ids[right, None] + rng.normal(0, 0.5, src[right].shape)
    return src, dst, ids


def _synthetic_pictures(count, rng):
    templates = [
        cv2.resize(rng.integers(0, 256, (20, 20), np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for _ in range(count)
    ]
    scene = np.full((480, 800), 128, np.float32)
    for index in range(PRESENT):
        outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * SIDE + rng.uniform(-8, 8, (4, 2))
        paste(scene, templates[index], outline + np.array([20 + 155 * index, 30 + 70 * index]))
    return templates, scene


def templates(options):
    columns = "find_objects found", "its ms", "Recognizer found", *STAGES
    table = Table(f"Many templates, of which {PRESENT} are present", "templates", *columns)
    for count in (count for count in (5, 50, 500) if count <= options.largest):
        rng = np.random.default_rng(options.seed)
        src, dst, ids = _synthetic_matches(count, rng)
        poseclust.find_objects(src, dst, templates=ids)
        result, cost = timed(poseclust.find_objects, src, dst, templates=ids)
        pictures, scene = _synthetic_pictures(count, rng)
        found, stages = _timed_detect(poseclust.Recognizer(pictures), scene)
        table.add(count, len(result.poses), cost, len(found), *stages)
