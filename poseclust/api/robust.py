"""From a request to a `Clustering`: run the engine, give each cluster its posterior, and explain an empty result."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .. import models
from ..bayes import degeneracy
from ..bayes.summary import read_posterior
from ..clusters import schedule
from ..clusters.search import Search
from ..field.problem import Options, Problem, prepare
from ..inputs.validation import refuse_coordinates
from ..kernels.buffers import Matches
from ..kernels.constants import DECISIVE_ODDS, MOST_MISFIT
from ..kernels.records import Array
from ..results import Clustering, Pose
from .arguments import Request, as_prior
from .trusted import CONTRADICTED, Undetermined, conflict, posterior, with_twin
from .views import FieldInPixels, concluded, left_open

_MIRROR_SAMPLE = 1000  # matches that are enough to tell whether a mirror would fit


def prepared(request: Request, options: Options) -> Problem:
    return prepare(request.pose_class, request.matches, options) or refuse_coordinates(request.matches)


def _distances(pose: Pose, matches: Matches) -> Array:
    """In the units of `matches.dst`."""
    return replace(pose, lens=None).distances(matches.src, matches.dst)


def _members(pose: Pose, request: Request, problem: Problem) -> Matches:
    """The pose's distinct matches, without hints."""
    rows = pose.indices.compress(problem.first.take(pose.indices) == pose.indices)
    return request.matches.without_hints().take(rows)


def _revised(pose: Pose, thin: bool, request: Request, problem: Problem) -> Pose | None:
    """The pose with what the engine leaves out: a stated prior, and degenerate layouts."""
    pose_class = pose.pose_class
    if not (thin or request.prior is not None):
        return pose
    noise, members = pose.noise / request.dst_unit, _members(pose, request, problem)
    if request.prior is not None or degeneracy.flattened(pose_class, members, pose.gaussian, noise):
        try:
            fit = posterior(request, pose_class, members, start=pose.gaussian)
        except Undetermined:
            return None
        assert pose.log_odds is not None
        odds = pose.log_odds - conflict(request, pose_class, members, pose.gaussian)
        pose = replace(pose, gaussian=fit.gaussian, log_odds=odds)
        within = _distances(pose, request.matches.take(pose.indices)) <= problem.options.threshold
        pose.indices = pose.indices[within]
        return pose if pose.log_odds and pose.log_odds > 0 and within.sum() > pose_class.minimal else None
    return with_twin(pose, request, members) if pose_class.tilts else pose


def _seen(pose: Pose, request: Request, problem: Problem) -> Pose | None:
    """The pose with what its cameras and its layout add."""
    if not (pose.pose_class.planar or pose.pose_class.extras or pose.pose_class.on_sphere):
        return pose
    pose = concluded(pose, request, _members(pose, request, problem))
    if problem.options.threshold < math.inf and pose.lens and request.lens:  # another motion may have taken its place
        (src, dst), lens = request.pose_class.sides(request.matches.take(pose.indices)), request.lens
        distances = pose.distances(lens.src.pixels(src) if lens.src else src, lens.pixels(dst))
        pose.indices = pose.indices[distances <= problem.options.threshold * request.stretch]
    return None if request.prior == "flat" and left_open(pose) else pose


def _poses(request: Request, search: Search, most: int | None) -> tuple[list[Pose], list[int], bool]:
    """The posteriors of the strongest clusters, their slots, and whether the first lies along a line or plane."""
    problem, classes = search.problem, [request.pose_class, *request.narrower]
    # A threshold or a prior changes the odds, so the ranking is known only afterwards.
    chosen = search.ranking[: most if request.prior is None and problem.options.threshold == math.inf else None]
    untrimmed, posteriors = search.counts, search.conclude(chosen)
    labels, source = problem.by_row(search.labels), "given" if request.matches.noise else "learnt"
    if request.reached is not None:
        labels[~request.reached] = 0
    found = []
    for rank, slot in enumerate(chosen):
        pose_class, odds = classes[search.clusters["class_index"].item(slot)], search.log_odds[slot]
        matrix, gaussian, noise, src_share, thin = read_posterior(pose_class, posteriors, rank)
        pose = Pose(
            pose_class, gaussian, noise * request.dst_unit, source, (labels == slot).nonzero()[0], odds, request.lens
        )
        pose.matrix, pose.src_share = pose_class.conventional(matrix), src_share  # the engine has the matrix at hand
        stands = len(pose.indices) and (
            odds > 0 or search.counts[slot] >= min(untrimmed[slot] / 2, 4 * pose_class.minimal)
        )
        if (
            stands
            and (revised := _revised(pose, thin, request, problem))
            and (seen := _seen(revised, request, problem))
        ):
            found.append((seen, slot, thin))
    found.sort(key=lambda each: -(each[0].log_odds or 0))
    return [pose for pose, *_ in found[:most]], [slot for _, slot, _ in found[:most]], bool(found) and found[0][2]


def informed(pose: Pose, earlier: list[Pose], request: Request) -> None:
    """Join to a pose's posterior the earlier pose that lies nearest to it, unless its matches contradict that."""
    members = request.matches.without_hints().take(pose.indices)
    centre = members.src.mean(axis=0, keepdims=True)
    nearest = min(earlier, key=lambda each: each.distances(centre, pose.transform(centre))[0])
    pose_class = pose.pose_class if request.auto else request.pose_class
    request = request._replace(prior=as_prior(nearest, pose_class, request.lens))
    start = pose_class.turned(pose.gaussian, request.lens)
    if conflict(request, pose_class, members, start) < math.inf:
        joined = posterior(request, pose_class, members, start=start).gaussian
        pose.gaussian = pose_class.turned(joined, request.lens, back=True)
        vars(pose).pop("matrix", None)


def _is_loose(pose: Pose, request: Request) -> bool:
    return math.hypot(pose.noise, pose.misfit) > MOST_MISFIT * pose.gaussian.dst.scale * request.dst_unit


def _shown_hand(matches: Matches, rows: Array) -> int:
    """1 if these matches are plainly upright, -1 if mirrored, and 0 if they are too flat to tell."""
    rows, size = rows[:: 1 + len(rows) // _MIRROR_SAMPLE], matches.dst.shape[1]
    scatter = np.cov(matches.src[rows].T, matches.dst[rows].T)
    across, src, dst = np.linalg.det([scatter[size:, :size], scatter[:size, :size], scatter[size:, size:]])
    return int(np.sign(across)) if 4 * across**2 > abs(src * dst) else 0  # the canonical correlations' product


def _mirror_fits(request: Request, problem: Problem, poses: list[Pose]) -> bool:
    """Whether mirrors are not allowed, but one has far more matches and evidence than the first of these poses.

    A loose pose holds matches that it does not explain, so only its evidence counts.
    """
    held = len(poses[0].indices) if poses and not _is_loose(poses[0], request) else 0
    odds = (poses[0].log_odds or 0) if poses else 0
    if problem.options.reflection or not request.pose_class.can_mirror or 3 * held > 2 * problem.size:
        return False
    if odds > DECISIVE_ODDS and _shown_hand(request.matches, poses[0].indices) > 0:
        return False
    sample = request.matches.take(problem.order[:_MIRROR_SAMPLE])
    mirrored = prepare(request.pose_class, sample, problem.options._replace(reflection=True, lazy=True))
    assert mirrored is not None
    search = schedule.run(mirrored)
    if not search.ranking or search.clusters["hand"][search.ranking[0]] > 0:
        return False
    best, share = search.ranking[0], 1.5 * search.active / problem.size
    better = search.counts[best] > share * held and search.log_odds[best] > share * odds
    return better and _shown_hand(sample, mirrored.order[: search.active][search.labels == best]) < 0


def _chance_reason(request: Request, problem: Problem) -> str:
    name = request.pose_class.name
    for side, points in (("src", request.matches.src), ("dst", request.matches.dst)):
        variances = np.linalg.eigvalsh(np.cov(points[:4096].T))
        if variances[-2] <= 1e-4 * variances[-1]:
            return f"the {side} points coincide or lie on one line, and no {name} beats chance along it"
    return f"no {name} fits more of the {problem.size:,} distinct matches than chance would"


def search_poses(
    request: Request, options: Options, most: int | None, explain: bool = True
) -> tuple[list[Pose], list[int], Search | None, str | None]:
    """The poses, best first; their slots; the engine's state, if it ran; and the reason if there are none."""
    pose_class, problem = request.pose_class, prepared(request, options)
    search, poses, slots, reason = None, list[Pose](), list[int](), None
    if problem.size <= pose_class.minimal:
        reason = (
            f"{problem.size} distinct match{'es' * (problem.size != 1)} cannot confirm {pose_class.a_pose}, "
            f"which fits any {pose_class.minimal}; if the matches are trusted, use fit_pose"
        )
    else:
        narrower = [(each, request.allows_mirrors(each)) for each in request.narrower]
        search = schedule.run(problem.with_classes(narrower) if narrower else problem)
        clustered = bool(search.ranking)
        poses, slots, thin = _poses(request, search, most)
        # Mirrored matches fit an upright pose along the mirror's axis, so a thin or weak cluster is suspect too.
        weak = bool(poses) and (_is_loose(poses[0], request) or (poses[0].log_odds or 0) < DECISIVE_ODDS)
        if (thin or weak or (explain and not poses)) and _mirror_fits(request, problem, poses):
            poses, slots, reason = (
                [],
                [],
                f"no upright {pose_class.name} fits, but a mirror would: pass reflection=True",
            )
        elif explain and not poses and clustered and request.prior is not None:
            reason = CONTRADICTED
        elif explain and not poses and clustered and options.threshold < math.inf:
            reason = f"{pose_class.a_pose} fits, but few of its matches lie within the threshold; raise or omit that"
        elif explain and not poses:
            reason = _chance_reason(request, problem)
    if request.auto and not poses and pose_class.sample:  # a simpler class needs fewer matches
        classes = models.nested(pose_class.src_dimension)
        simpler = request._replace(pose_class=classes[classes.index(pose_class) - 1])
        mirrors = simpler.allows_mirrors(simpler.pose_class)
        return search_poses(simpler, options._replace(reflection=mirrors), most, explain)
    return poses, slots, search, reason


def cluster(request: Request, options: Options, most: int | None, explain: bool = True) -> Clustering:
    poses, slots, search, reason = search_poses(request, options, most, explain)
    count = len(request.matches.src)
    labels = np.full(count, -1)
    for label, pose in enumerate(poses):
        labels[pose.indices] = label
    if search is None:
        return Clustering(labels, (), np.ones(count), reason)
    snapshot: Any = search.snapshot(np.arange(count), None if request.lens is None else request.lens.matrix)
    if request.lens and request.lens.src:
        snapshot = FieldInPixels(snapshot, request.lens.src.matrix)
    return Clustering(labels, tuple(poses), search.probabilities(slots), reason, (snapshot,))
