"""Accuracy and time on public sets of real matches."""

from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from poseclust import filter_matches, find_pose, find_poses

from .measure import Table, timed_each
from .peers import PEERS, looped
from .scenes import agreement, inlier_f1, project
from .sets import files, hints, load

# By set: its class, and the threshold in pixels and the fewest inliers of the peer's loop.
LABELLED = {"adelaide_h": ("homography", 3.0, 15), "adelaide_f": ("fundamental", 2.0, 25)}
_PIXELS = np.array([1, 2, 3, 5, 10, 20])
_DEGREES, _THRESHOLDS = 15, 3  # bounds on the turn and the shift of a right registration


def _table(title, scenes, measure, score, methods):
    """A row for each method: the mean of `score(scene, answer)`, and the time."""
    if not scenes:
        return
    table = Table(f"{title}, {len(scenes)} scenes", "method", measure, "ms")
    for name, method in methods.items():
        for scene in (scenes[0], scenes[-1]):  # the last may have keypoint frames, which load another kernel
            method(scene)
        answers, cost = timed_each(method, scenes)
        table.add(name, np.mean([score(*pair) for pair in zip(scenes, answers, strict=True)]), cost)


def percent_misclassified(scene, labels):
    return 100 * (1 - agreement(scene["labels"], labels))


def _accuracy(scene, matrix):
    """The share of the pixel bounds that the root-mean-square error on the check points is within."""
    if matrix is None:
        return 0.0
    with np.errstate(all="ignore"):
        squares = ((project(np.asarray(matrix), scene["check_src"]) - scene["check_dst"]) ** 2).sum(axis=1)
    return (np.sqrt(squares.mean()) < _PIXELS).mean()


def _registered(scene, matrix):
    if matrix is None:
        return False
    found, truth = np.asarray(matrix), scene["poses"][0]
    turn = np.degrees(Rotation.from_matrix(found[:3, :3].T @ truth[:3, :3]).magnitude())
    return turn < _DEGREES and np.linalg.norm(found[:3, 3] - truth[:3, 3]) < _THRESHOLDS * scene["threshold"]


def _peer_matrix(peer, scene):
    return peer(scene["src"], scene["dst"], float(scene.get("threshold", 3.0)), None)[0]


def _segmentation(folder, name):
    model, threshold, least = LABELLED[name]
    peer = PEERS[model, 2]["OpenCV MAGSAC"]
    methods = {
        "find_poses": lambda s: find_poses(s["src"], s["dst"], model).labels,
        "a loop of OpenCV MAGSAC": lambda s: looped(peer, s["src"], s["dst"], threshold, least=least),
    }
    _table(f"Every {model} in {name}", load(folder, name), "% misclassified", percent_misclassified, methods)


def _one_homography(folder, rng):
    ranked, bare = load(folder, "homogr", "evd", "oxford"), []
    for scene in ranked:
        rows = rng.permutation(len(scene["src"]))
        bare.append({key: scene[key] for key in ("check_src", "check_dst")})
        bare[-1] |= {key: scene[key][rows] for key in ("src", "dst")}
    methods = {"find_pose": lambda s: find_pose(s["src"], s["dst"], **hints(s))}
    methods |= {name: partial(_peer_matrix, peer) for name, peer in PEERS["homography", 2].items()}
    _table("One homography, best matches first, with any hints", ranked, "mAA", _accuracy, methods)
    _table("One homography, shuffled points alone", bare, "mAA", _accuracy, methods)


def _clouds(folder):
    methods = {
        "find_pose": lambda s: find_pose(s["src"], s["dst"], "rigid"),
        "find_pose with the threshold": lambda s: find_pose(s["src"], s["dst"], "rigid", threshold=s["threshold"]),
    }
    if peer := PEERS["rigid", 3].get("Open3D"):
        methods["Open3D"] = partial(_peer_matrix, peer)
    _table("Point clouds", load(folder, "rigid3d"), "recall", _registered, methods)


def _unrelated(folder):
    methods = {
        f"find_poses, {model}": lambda s, model=model: bool(find_poses(s["src"], s["dst"], model, **hints(s)).poses)
        for model in ("homography", "fundamental")
    }
    peer = PEERS["homography", 2]["OpenCV MAGSAC"]
    methods["OpenCV MAGSAC, homography, 15 inliers"] = lambda s: len(peer(s["src"], s["dst"], 3.0, None)[1]) >= 15
    _table("Unrelated photographs", load(folder, "unrelated"), "share with a pose", lambda _, found: found, methods)


def public(options):
    folder = options.data
    if not files(folder, *LABELLED, "homogr", "evd", "oxford", "rigid3d", "unrelated"):
        raise SystemExit(f"{folder} holds none of the sets that docs/benchmarks.md lists")
    for name in LABELLED:
        _segmentation(folder, name)
    methods = {"filter_matches": lambda s: np.flatnonzero(filter_matches(s["src"], s["dst"]))}
    _table("Filtering", load(folder, *LABELLED), "inlier F1", lambda s, rows: inlier_f1(s["labels"], rows), methods)
    _one_homography(folder, np.random.default_rng(options.seed))
    _clouds(folder)
    _unrelated(folder)
