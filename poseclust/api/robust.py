"""From a request to a `Clustering`: run the engine, give each cluster its posterior, and explain an empty result."""

from dataclasses import replace

import numpy as np

from .. import models
from ..bayes import degeneracy
from ..bayes.fit import fit_class
from ..bayes.summary import read_posterior
from ..clusters import schedule
from ..clusters.likelihood import TAIL
from ..clusters.search import Search
from ..field.problem import Options, Problem, prepare
from ..inputs.validation import refuse_coordinates
from ..kernels.buffers import Matches
from ..kernels.records import Array
from ..results import Clustering, Pose
from .arguments import Request
from .trusted import Undetermined, posterior, with_twin

_MIRROR_SAMPLE = 1000  # matches that are enough to tell whether a mirror would fit


def prepared(request: Request, options: Options) -> Problem:
    return prepare(request.pose_class, request.matches, options) or refuse_coordinates(request.matches)


def _distances(pose: Pose, matches: Matches) -> Array:
    """In the units of `matches.dst`."""
    return replace(pose, lens=None).distances(matches.src, matches.dst)


def _members(pose: Pose, request: Request, problem: Problem) -> Matches:
    """The pose's distinct matches, without hints."""
    rows = pose.indices[problem.first[pose.indices] == pose.indices]
    return Matches(*request.matches[:4]).take(rows)


def _weighted_members(pose: Pose, request: Request, problem: Problem) -> Matches:
    """The pose's distinct matches, with the weights that its Student-t gives them."""
    matches = _members(pose, request, problem)
    dimension = matches.dst.shape[1]
    precisions = np.eye(dimension) if matches.precisions is None else matches.precisions
    noise = max(pose.noise / request.dst_unit, 1e-7 * pose.gaussian.dst.scale)
    squares = (_distances(pose, matches) / noise) ** 2 * np.linalg.det(precisions) ** (1 / dimension)
    # Only the far tail is held back: lighter weights on the rest would make the fit too sure of itself.
    weights = np.minimum(1.0, (TAIL + 3 * dimension) / np.maximum(squares, 1e-30))
    return matches._replace(precisions=weights[:, None, None] * precisions)


def _revised(pose: Pose, thin: bool, request: Request, problem: Problem) -> Pose | None:
    """The pose with what the engine leaves out: a stated prior, the choice of class, and degenerate layouts."""
    pose_class = request.pose_class
    if not (thin or request.auto or request.prior is not None or pose_class.planar):
        return pose
    noise = pose.noise / request.dst_unit
    if pose_class.planar and request.prior is None:
        wider = degeneracy.with_free_epipole(pose_class, _members(pose, request, problem), pose.gaussian, noise)
        return replace(pose, gaussian=wider) if wider else pose
    members = _weighted_members(pose, request, problem)
    if request.auto:
        pose_class = degeneracy.choose_class(members, request.reflection)
    stated = request.auto or request.prior is not None
    if stated or (thin and degeneracy.flattened(pose_class, members, pose.gaussian, noise)):
        try:
            fit = posterior(request, pose_class, members, start=None if request.auto else pose.gaussian)
        except Undetermined:
            return None
        assert pose.log_odds is not None
        conflict = 0.0
        if request.prior is not None:
            unaided = fit_class(pose_class, members, request.allows_mirrors(pose_class), "flat", start=pose.gaussian)
            conflict = max(fit.misfit - unaided.misfit - pose_class.freedom, 0.0)
        pose = replace(pose, pose_class=pose_class, gaussian=fit.gaussian, log_odds=pose.log_odds - conflict)
        within = _distances(pose, request.matches.take(pose.indices)) <= problem.options.threshold
        pose.indices = pose.indices[within]
        return pose if pose.log_odds and pose.log_odds > 0 and within.sum() > pose_class.minimal else None
    return with_twin(pose, request, members) if pose_class.needs_camera else pose


def _poses(request: Request, search: Search, chosen: list[int]) -> tuple[list[Pose], bool]:
    """The posteriors of the chosen clusters, and whether the first of them lies along a line or plane."""
    posteriors, labels = search.conclude(chosen)
    pose_class, source = request.pose_class, "given" if request.matches.noise else "learnt"
    poses, thin_first = [], False
    if request.reached is not None:
        labels[~request.reached] = -1
    for rank, slot in enumerate(chosen):
        matrix, gaussian, noise, thin = read_posterior(pose_class, posteriors, rank)
        rows, thin_first = (labels == rank).nonzero()[0], thin_first if rank else thin
        pose = Pose(pose_class, gaussian, noise * request.dst_unit, source, rows, search.log_odds[slot], request.lens)
        pose.matrix = pose_class.conventional(matrix)  # the engine has it at hand
        if len(rows) > pose_class.minimal and (revised := _revised(pose, thin, request, search.problem)):
            poses.append(revised)
    if request.prior is not None:
        poses.sort(key=lambda pose: -(pose.log_odds or 0))
    return poses, thin_first


def _mirror_fits(request: Request, problem: Problem, held: int) -> bool:
    """Whether a mirrored pose holds far more than `held` matches, when mirrors are not allowed."""
    if problem.options.reflection or not request.pose_class.can_mirror or 2 * held > problem.size:
        return False
    sample = request.matches.take(problem.order[:_MIRROR_SAMPLE])
    mirrored = prepare(request.pose_class, sample, problem.options._replace(reflection=True, lazy=True))
    assert mirrored is not None
    search = schedule.run(mirrored)
    if not search.ranking or search.clusters["hand"][search.ranking[0]] > 0:
        return False
    return search.counts[search.ranking[0]] / mirrored.size > 2 * held / problem.size


def _chance_reason(request: Request, problem: Problem) -> str:
    name = request.pose_class.name
    if request.prior is not None:
        return f"no {name} that the prior allows fits more of the matches than chance would"
    for side, points in (("src", request.matches.src), ("dst", request.matches.dst)):
        variances = np.linalg.eigvalsh(np.cov(points[:4096].T))
        if variances[-2] <= 1e-4 * variances[-1]:
            return f"the {side} points coincide or lie on one line, and no {name} beats chance along it"
    return f"no {name} fits more of the {problem.size:,} distinct matches than chance would"


def search_poses(
    request: Request, options: Options, most: int | None, explain: bool = True
) -> tuple[list[Pose], Search | None, str | None]:
    """The poses, best first; the engine's state, if it ran; and the reason if there are none."""
    pose_class, problem = request.pose_class, prepared(request, options)
    search, poses, reason = None, list[Pose](), None
    if problem.size <= pose_class.minimal:
        reason = (
            f"{problem.size} distinct match{'es' * (problem.size != 1)} cannot confirm a {pose_class.name}, "
            f"which fits any {pose_class.minimal}; if the matches are trusted, use fit_pose"
        )
    else:
        search = schedule.run(problem)
        poses, thin = _poses(request, search, search.ranking[: most if request.prior is None else None])
        # Mirrored matches fit an upright pose along the mirror's axis, so a thin cluster is suspect too.
        if (thin or (explain and not poses)) and _mirror_fits(request, problem, len(poses[0].indices) if poses else 0):
            poses, reason = [], f"no upright {pose_class.name} fits, but a mirror would: pass reflection=True"
        elif explain and not poses:
            reason = _chance_reason(request, problem)
    if request.auto and not poses and pose_class.sample:  # a simpler class needs fewer matches
        classes = models.nested(pose_class.src_dimension)
        simpler = request._replace(pose_class=classes[classes.index(pose_class) - 1])
        mirrors = simpler.allows_mirrors(simpler.pose_class)
        return search_poses(simpler, options._replace(reflection=mirrors), most, explain)
    return poses[:most], search, reason


def cluster(request: Request, options: Options, most: int | None, explain: bool = True) -> Clustering:
    poses, search, reason = search_poses(request, options, most, explain)
    count = len(request.matches.src)
    labels = np.full(count, -1)
    for label, pose in enumerate(poses):
        labels[pose.indices] = label
    if search is None:
        return Clustering(labels, (), np.ones(count), reason)
    held = search.slots_of(labels >= 0) if len(poses) < len(search.ranking) else search.ranking
    snapshot = search.snapshot(np.arange(count), None if request.lens is None else request.lens.matrix)
    return Clustering(labels, tuple(poses), search.probabilities(held), reason, (snapshot,))
