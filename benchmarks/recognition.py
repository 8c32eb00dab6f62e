"""Accuracy and time of recognition."""

import multiprocessing
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

import poseclust
from poseclust.recognition.sample import paste

from . import objects
from .measure import Table, timed, timed_each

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


def _search(path, scenes, exhaustive):
    """Run in a process of its own: each scene's detections, the first and the mean matching time, and the peak GiB."""
    recognizer = poseclust.Recognizer.load(path, exhaustive=exhaustive)
    described = [recognizer.describe(scene) for scene in scenes]
    first = None if exhaustive else timed(recognizer.match, described[0], repeats=1)[1]
    matches, cost = timed_each(recognizer.match, described, repeats=1)
    found = {
        (index, each.name, *each.centre.round()) for index, m in enumerate(matches) for each in recognizer.locate(m)
    }
    status = Path("/proc/self/status")
    peak = int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**20 if status.exists() else None
    return found, first, cost, peak


def catalogue(options):
    present = [0, 0, 1, 2, 9, 17, 30, 30]  # copies, and look-alikes of one family
    columns = (
        "found",
        "lost",
        "matching, ms",
        "times that of 50",
        "first search, ms",
        "exhaustive, ms",
        "peak GiB",
        "file, MB",
    )
    table = Table(f"A catalogue, and two scenes of {len(present)} packages; times are for one", "templates", *columns)
    rng, recognizer = np.random.default_rng(options.seed), poseclust.Recognizer()
    scenes = [objects.shelf(present, rng) for _ in range(2)]
    workers = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    costs = {}
    with tempfile.TemporaryDirectory() as folder, workers:
        path = Path(folder, "catalogue.npz")
        for count in (count for count in (50, 1000) if count <= options.largest):
            for number in range(len(recognizer.names), count):
                recognizer.add(objects.package(number))
            recognizer.save(path)
            every, _, slow, _ = workers.submit(_search, path, scenes, True).result()
            found, first, cost, peak = workers.submit(_search, path, scenes, False).result()
            costs[count], size = cost, path.stat().st_size / 1e6
            table.add(count, len(found), len(every - found), cost, cost / costs[50], first, slow, peak, size)


def _corner_errors(poses, true):
    """For each pose, the mean distance of its corners from where `true` puts them."""
    return [pose.distances(pose.corners, pose.corners @ true[:3, :3].T + true[:3, 3]).mean() for pose in poses]


def scans(options):
    parts, count = (
        [objects.BRACKET, objects.LOOK_ALIKE, objects.BRACKET, objects.BRACKET],
        min(20, options.largest // 20),
    )
    columns = "brackets found", "look-alikes taken", "median corner error, mm", "ms"
    table = Table(f"{count} cluttered scans, each of three brackets and a look-alike", "scan", "given", *columns)
    for name, viewpoint in (("all round", None), ("from one side", np.array([200.0, 0, 800]))):
        rng = np.random.default_rng(options.seed)
        made = [objects.scan(parts, rng, viewpoint) for _ in range(count)]
        for given, calls in (("matches", [m for m, _, _ in made]), ("and clouds", [m | c for m, c, _ in made])):
            poseclust.find_objects(**calls[0])
            results, cost = timed_each(lambda call: poseclust.find_objects(**call), calls, repeats=1)
            errors = np.array(
                [
                    [min(_corner_errors(result.poses, true), default=np.inf) for true in truth]
                    for result, (_, _, truth) in zip(results, made, strict=True)
                ]
            )
            found, real = errors < 10, np.array([part is objects.BRACKET for part in parts])
            table.add(
                name, given, int(found[:, real].sum()), int(found[:, ~real].sum()), np.median(errors[:, real]), cost
            )
