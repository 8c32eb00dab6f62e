"""Accuracy and time of recognition.

    python benchmarks/recognition.py          # time for 5, 50 and 500 synthetic templates
    python benchmarks/recognition.py FOLDER   # detection F1 and the time of each stage on your photographs

FOLDER holds models/NAME.jpg, scenes/SCENE.jpg (or .png and so on), and for each scene a SCENE.npz with `names` (the
templates to look for), `centres` (a row for each object: its index into `names`, x, y) and `width` (of a typical
object, in pixels). A detection is right if its centre is within a quarter of `width` of a true one of its template.
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

import poseclust
from poseclust.recognition.sample import paste

STAGES = ("features", "matching", "clustering")
SIDE, PRESENT = 120, 5  # of a synthetic template; how many of them the scene holds


@contextmanager
def timing(seconds, stage):
    start = time.perf_counter()
    yield
    seconds[stage] += time.perf_counter() - start


def timed_detect(recognizer, scene):
    seconds = Counter()
    with timing(seconds, "features"):
        features = recognizer.describe(scene)
    with timing(seconds, "matching"):
        matches = recognizer.match(features)
    with timing(seconds, "clustering"):
        found = recognizer.locate(matches)
    return found, seconds


def split(seconds):
    return ", ".join(f"{stage} {1e3 * seconds[stage]:.0f} ms" for stage in STAGES)


def count_right(found, centres, width):
    taken = set()
    for detection in found:
        near = np.linalg.norm(centres[:, 1:] - detection.centre, axis=1) < width / 4
        taken.update(np.flatnonzero(near & (centres[:, 0] == detection.pose.template))[:1])
    return len(taken)


def photographs(folder, truths):
    models, scenes = ({path.stem: path for path in (folder / kind).iterdir()} for kind in ("models", "scenes"))
    counts, total, recognizers = np.zeros(3, int), Counter(), {}
    for path in truths:
        with np.load(path) as truth:
            names, centres, width = tuple(truth["names"]), truth["centres"], truth["width"]
        if names not in recognizers:
            recognizers[names] = poseclust.Recognizer([models[name] for name in names])
        found, seconds = timed_detect(recognizers[names], scenes[path.stem])
        right = count_right(found, centres, width)
        counts += right, len(found), len(centres)
        total.update({stage: value / len(truths) for stage, value in seconds.items()})
        print(f"{path.stem}: {right} of {len(centres)} found, {len(found) - right} false; {split(seconds)}")
    right, detected, present = counts
    print(f"F1 {2 * right / (detected + present):.3f}: {right} of {present} found, {detected - right} false")
    print(f"mean time a scene: {split(total)}")


def synthetic_matches(count, rng):
    """100 wrong matches for every template, and 60 right ones for each that is present."""
    ids = np.r_[np.repeat(np.arange(PRESENT), 60), np.repeat(np.arange(count), 100)]
    src, dst = rng.uniform(0, SIDE, (len(ids), 2)), rng.uniform(0, 1000, (len(ids), 2))
    right = slice(60 * PRESENT)
    dst[right] = src[right] + 180 * ids[right, None] + rng.normal(0, 0.5, src[right].shape)
    return src, dst, ids


def synthetic_pictures(count, rng):
    templates = [
        cv2.resize(rng.integers(0, 256, (20, 20), np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        for _ in range(count)
    ]
    scene = np.full((480, 800), 128, np.float32)
    for index in range(PRESENT):
        outline = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * SIDE + rng.uniform(-8, 8, (4, 2))
        paste(scene, templates[index], outline + np.array([20 + 155 * index, 30 + 70 * index]))
    return templates, scene


def growth():
    for count in (5, 50, 500):
        rng, seconds = np.random.default_rng(0), Counter()
        src, dst, ids = synthetic_matches(count, rng)
        with timing(seconds, "objects"):
            result = poseclust.find_objects(src, dst, templates=ids)
        templates, scene = synthetic_pictures(count, rng)
        found, stages = timed_detect(poseclust.Recognizer(templates), scene)
        print(f"{count} templates, {PRESENT} of them present")
        print(f"  find_objects: {len(result.poses)} found in {len(src):,} matches, {1e3 * seconds['objects']:.1f} ms")
        print(f"  Recognizer:   {len(found)} found; {split(stages)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    truths = sorted(folder.glob("*.npz")) if folder else []
    if folder and not truths:
        parser.error(f"{folder} has no .npz file")
    src, dst, ids = synthetic_matches(PRESENT, np.random.default_rng(0))
    poseclust.find_objects(src, dst, templates=ids)  # loads the kernels, which is not timed
    if folder:
        photographs(folder, truths)
    else:
        growth()


if __name__ == "__main__":
    main()
