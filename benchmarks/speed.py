"""Every pose class on synthetic scenes, beside the fastest peer that gets them right."""

from dataclasses import replace
from functools import cache

import numpy as np

import poseclust
from poseclust.models import CLASSES

from .measure import Table, draw, timed, timed_each
from .peers import PEERS, looped
from .scenes import World, agreement, inlier_f1, kind_of, sized

SIZES = (20, 100, 1000, 10_000, 100_000, 1_000_000)
RIGHT = 0.9  # the inlier F1, or share of labels, at which an answer counts
_THRESHOLD = 4.0  # for the peers, in standard deviations of the noise
_GIVE_UP = 1000.0  # milliseconds, after which a peer is not tried on larger inputs
_DRAWN = ("homography 2D", "fundamental 2D", "rigid 3D", "pnp 3D")


def name_of(kind):
    return f"{kind.name} {kind.src_dimension}D"


@cache
def _warm_up(kind):
    scene = sized(kind, 1000, 0.3, poses=2)
    scene.find_poses()
    for peer in PEERS[kind.name, kind.src_dimension].values():
        peer(scene.src[:50], scene.dst[:50], 2.0, scene.camera)


def _scenes(kind, matches, wrong, options, poses=1):
    """Several, where they are cheap."""
    _warm_up(kind)
    seeds = range(options.seed, options.seed + (5 if matches <= 1000 else 1))
    return [sized(kind, matches, wrong, poses, seed) for seed in seeds]


def _one_pose(find_rows, scenes):
    """Mean inlier F1, and milliseconds."""
    found, cost = timed_each(find_rows, scenes)
    return float(np.mean([inlier_f1(scene.labels, rows) for scene, rows in zip(scenes, found, strict=True)])), cost


def _all_poses(find_labels, scenes):
    """The mean share of right labels among the true matches, and milliseconds."""
    found, cost = timed_each(find_labels, scenes)
    pairs = zip(scenes, found, strict=True)
    return float(np.mean([agreement(s.labels[s.labels >= 0], labels[s.labels >= 0]) for s, labels in pairs])), cost


def _lazy_rows(scene):
    pose = scene.find_pose()
    return [] if pose is None else pose.indices


def _peer_runs(kind, scenes, slow=None):
    """{name: (F1, milliseconds)}. Peers that take too long are put in `slow`, and skipped while they are there."""
    runs, slow = {}, set() if slow is None else slow
    for name, peer in PEERS[kind.name, kind.src_dimension].items():
        if name not in slow:
            runs[name] = _one_pose(lambda s, peer=peer: peer(s.src, s.dst, _THRESHOLD * s.noise, s.camera)[1], scenes)
            if runs[name][1] > _GIVE_UP:
                slow.add(name)
    return runs


def _against(cost, runs):
    """The fastest peer that is right, its milliseconds, and ours over them."""
    right = {name: run[1] for name, run in runs.items() if run[0] >= RIGHT}
    if not right:
        return "all fail" if runs else "too slow", None, None
    name = min(right, key=right.get)
    return name, right[name], cost / right[name]


def _single_table(title, varied):
    columns = "find_pose F1", "find_pose ms", "find_poses ms", "fastest right peer", "its ms", "find_pose / peer"
    return Table(title, "class", varied, *columns)


def _add_single(table, kind, value, scenes, slow=None):
    f1, cost = _one_pose(_lazy_rows, scenes)
    every = timed_each(World.find_poses, scenes)[1]
    table.add(name_of(kind), value, f1, cost, every, *_against(cost, _peer_runs(kind, scenes, slow)))


def sizes(options):
    table = _single_table("One pose among 50% outliers", "matches")
    for kind in CLASSES:
        slow = set()
        for matches in (size for size in SIZES if size <= options.largest):
            _add_single(table, kind, matches, _scenes(kind, matches, 0.5, options), slow)
    if options.plots:
        lines = {"find_pose": 3, "find_poses": 4, "fastest peer for one pose": 6}
        panels = {
            name: {line: [(row[1], row[at]) for row in table.rows if row[0] == name] for line, at in lines.items()}
            for name in _DRAWN
        }
        draw(options.plots / "sizes.png", panels, "matches, half of them wrong", "milliseconds")


def outliers(options):
    matches = min(2000, options.largest)
    table = _single_table(f"One pose in {matches:,} matches", "% outliers")
    for kind in CLASSES:
        for percent in (0, 50, 80, 95):
            _add_single(table, kind, percent, _scenes(kind, matches, percent / 100, options))


def poses(options):
    columns = "class", "poses", "share right", "find_poses ms", "peer", "its loop's share right", "its ms"
    table = Table("Many poses of 50 matches each, among as many outliers", *columns)
    for kind in CLASSES:
        name, peer = next(iter(PEERS[kind.name, kind.src_dimension].items()))
        quick = True
        for count in (count for count in (1, 5, 25, 200) if 100 * count <= options.largest):
            scenes = _scenes(kind, 100 * count, 0.5, options, count)
            theirs = (None, None)
            if quick:
                theirs = _all_poses(lambda s, p=peer: looped(p, s.src, s.dst, _THRESHOLD * s.noise, s.camera), scenes)
                quick = theirs[1] < _GIVE_UP / 5
            table.add(name_of(kind), count, *_all_poses(lambda s: s.find_poses().labels, scenes), name, *theirs)


def linear(options):
    names = ("OpenCV RANSAC", "OpenCV USAC_FAST", "scikit-image")
    title = "find_pose beside OpenCV and scikit-image, in ms; brackets mark a wrong answer"
    table = Table(title, "class", "matches", "% outliers", "find_pose", *names)
    for kind in map(kind_of, ("affine", "similarity", "rigid")):
        for matches in (size for size in (50, 1000, 20_000) if size <= options.largest):
            for percent in (10, 50, 90):
                scenes = _scenes(kind, matches, percent / 100, options)
                runs = [_one_pose(_lazy_rows, scenes), *map(_peer_runs(kind, scenes).get, names)]
                cells = [run and (run[1] if run[0] >= RIGHT else f"({run[1]:.3g})") for run in runs]
                table.add(kind.name, matches, percent, *cells)


def _awkward_scenes(scene, rng):
    count = len(scene.src)
    hubs = scene.dst[rng.integers(count, size=20)][rng.integers(20, size=count)]
    wrong = (scene.labels < 0)[:, None]
    clumps = rng.integers(count, size=50)[rng.integers(50, size=count)]
    return {
        "plain": scene,
        "no inliers": replace(scene, dst=rng.permutation(scene.dst)),
        "each row 100 times": scene.take(np.arange(count) % max(count // 100, 1)),
        "outliers sent to 20 points": replace(scene, dst=np.where(wrong, hubs, scene.dst)),
        "50 tight clumps": replace(
            scene,
            src=scene.src[clumps] + rng.normal(0, 0.01, scene.src.shape),
            dst=scene.dst[clumps] + rng.normal(0, 0.01, scene.dst.shape),
        ),
    }


def awkward(options):
    matches = min(20_000, options.largest)
    columns = "class", "input", "poses found", "find_pose", "find_poses", "filter_matches", "field", "to_networkx"
    table = Table(f"Awkward variants of {matches:,} matches with 3 poses and 50% outliers, in ms", *columns)
    for kind in (kind_of("homography"), kind_of("fundamental"), kind_of("rigid", 3), kind_of("pnp", 3)):
        plain = _scenes(kind, matches, 0.5, options, poses=3)[0]
        for name, scene in _awkward_scenes(plain, np.random.default_rng(options.seed)).items():
            result, cost = timed(scene.find_poses)
            filtering = None if scene.lens else timed(poseclust.filter_matches, scene.src, scene.dst)[1]
            fields = (None, None)
            if name == "plain":
                fields = timed(lambda result=result: replace(result).field)[1], timed(result.to_networkx)[1]
            table.add(name_of(kind), name, len(result.poses), timed(scene.find_pose)[1], cost, filtering, *fields)
