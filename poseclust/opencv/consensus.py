"""The pose that the caller's threshold, or the median, vouches for, and every match within that distance of it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..bayes.minimal import matrices_through
from ..inputs.validation import check_coordinates
from ..kernels.records import Array
from ..models import lookup
from ..results import Pose
from .constants import LMEDS, RHO, USAC_PROSAC
from .task import Answer, Task

_SIGMAS = 4.0  # standard deviations of the noise in a threshold that suits it
_STRAYS = 0.1  # the share of a mask that the engine may have left out of its fit
_MOST_REFITS, _PROGRESS = 20, 0.99  # a refit must bring the median down to this share
_DEPENDENT = 1e-9  # an equation with less than this share outside the span of the others adds nothing
_MEDIANS, _LEAST_REACH = 2.5 * 1.4826, 1e-3  # how far LMEDS reaches in OpenCV
_LUCK = 0.01  # the chance, at most, of dropping some of a few true matches for a subset that happens to fit better
_ASTRAY = 0.25  # a median distance over this share of the points' spread shows that most matches are wrong


def trusted(task: Task) -> Answer | None:
    """The fit to every match."""
    check_coordinates(task.src, task.dst)
    rows = np.arange(len(task.src))
    pose = task.fit(rows)
    return None if pose is None else Answer(pose, rows)


def all_solutions(model: str, src: Array, dst: Array) -> Array:
    """The matrices of two views through a minimal set of matches; none if their equations leave more open."""
    if np.isfinite([src, dst]).all():
        before, after = (np.insert((side - side.mean(0)) / (side.std(0).max() or 1), 2, 1, 1) for side in (src, dst))
        if np.linalg.matrix_rank((after[:, :, None] * before[:, None]).reshape(-1, 9), rtol=_DEPENDENT) == len(src):
            return matrices_through(lookup(model, 2, 2), src, dst)
    return np.empty((0, 3, 3))


def _median(task: Task, pose: Pose) -> float:
    return np.partition(task.distances(pose), task.majority - 1)[task.majority - 1]


def _fits_to_the_nearest(task: Task) -> Iterator[Pose]:
    """The fit to every match; then, among many, to the majority that lies nearest to the last, while that helps."""
    pose, median = task.fit(np.arange(len(task.src))), math.inf
    for _ in range(_MOST_REFITS):
        if pose is None:
            return
        yield pose
        if task.few or not (nearer := _median(task, pose)) < _PROGRESS * median:
            return
        median, pose = nearer, task.fit(task.distances(pose).argpartition(task.majority - 1)[: task.majority])


def _needs_refit(task: Task, answer: Answer) -> bool:
    """The engine discounts its farthest matches and may pass over some, which is the better fit among many."""
    pose, rows = answer
    if pose.log_odds is None:
        return not np.array_equal(np.sort(pose.indices), rows)
    return len(rows) >= task.majority and (task.few or len(rows) - len(pose.indices) > _STRAYS * len(rows))


def _settled(task: Task, answer: Answer, judge: Callable[[Pose], Answer]) -> Answer:
    """Least squares on the rows that the caller calls inliers, as long as that loses none."""
    for _ in range(_MOST_REFITS):
        pose = task.fit(answer.rows) if _needs_refit(task, answer) else None
        if pose is None or task.misfit(pose, answer.rows) > task.misfit(answer.pose, answer.rows):
            break
        if len((refitted := judge(pose)).rows) < len(answer.rows):
            break
        answer = refitted
    return answer


def _held(answer: Answer | None) -> int:
    return 0 if answer is None else len(answer.rows)


def _better(task: Task, best: Answer | None, pose: Pose | None, threshold: float, fewest: int) -> Answer | None:
    """The pose with its rows if it holds `fewest`, and more than `best` does; else `best`."""
    answer = None if pose is None else task.within(pose, threshold)
    return answer if _held(answer) >= max(fewest, _held(best) + 1) else best


def _by_threshold(task: Task, threshold: float, **search: Any) -> Answer | None:
    """Of the engine's poses and the fits to a majority, the one that holds most; the earliest where they tie."""
    search["threshold"] = threshold
    first = task.find(**search)
    best = _better(task, None, first, threshold, task.minimal)
    enough = len(task.src) if task.few else task.majority
    loose = first is None or _SIGMAS * first.noise > 2 * threshold
    if _held(best) < len(task.src) and (task.few or loose):  # the threshold tells of the noise, which is evidence too
        second = task.find(noise=threshold / _SIGMAS, vouched=task.few, **search)
        best = _better(task, best, second and task.fit(second.indices), threshold, task.minimal)
        if _held(best) < enough:
            for pose in _fits_to_the_nearest(task):
                best = _better(task, best, pose, threshold, task.majority)
                if _held(best) >= len(pose.indices):
                    break
    return None if best is None else _settled(task, best, lambda pose: task.within(pose, threshold))


def _within_reach(task: Task, pose: Pose) -> Answer:
    """OpenCV's rule. Its median is that of a minimal sample's pose; a fit leaves less, by its degrees of freedom."""
    fitted = len(pose.indices)
    shrinkage = math.sqrt(max(fitted - task.minimal, 1) / fitted)
    reach = _MEDIANS * (1 + 5 / (len(task.src) - task.minimal)) * _median(task, pose) / shrinkage
    return task.within(pose, max(reach, _LEAST_REACH))


def _far_tighter(task: Task, pose: Pose, fitted: Pose) -> bool:
    """Than the fit to all, and than the best of as many subsets would be by luck if every match were true."""
    held, pose_class = len(pose.indices), pose.pose_class
    spare = held * pose_class.constraints - pose_class.freedom
    return math.comb(len(task.src), held) * pose.noise**spare < _LUCK * fitted.noise**spare


def _among_few(task: Task, seed: int) -> Pose | None:
    """The nearest of a few matches always fit far better than all do, so medians cannot choose."""
    pose, fitted = task.find(seed, vouched=True), task.fit(np.arange(len(task.src)))
    return pose if pose and (fitted is None or _far_tighter(task, pose, fitted)) else fitted


def _among_many(task: Task, seed: int) -> Pose | None:
    """The engine's pose, unless a fit to a majority has a far smaller median, or that pose holds only a minority."""
    pose = task.find(seed)
    fitted = min(_fits_to_the_nearest(task), key=lambda each: _median(task, each), default=None)
    median = math.inf if fitted is None else _median(task, fitted)
    if pose is not None and len(pose.indices) < task.majority:
        return pose if median > _ASTRAY * task.dst.std(axis=0).max() else fitted
    return fitted if pose is None or median < _median(task, pose) / 2 else pose


def _by_median(task: Task, seed: int) -> Answer | None:
    pose = (_among_few if task.few else _among_many)(task, seed)
    if pose is None:
        return None
    if len(pose.indices) < task.majority:  # the median says nothing of a minority
        return Answer(pose, pose.indices)
    return _settled(task, _within_reach(task, pose), lambda each: _within_reach(task, each))


def robust(task: Task, method: int, threshold: float, seed: int = 0) -> Answer | None:
    """What a robust method returns. As in OpenCV, a minimal input is trusted, and NaN or infinity is an outlier."""
    if not math.isfinite(np.vdot(task.src, task.src) + np.vdot(task.dst, task.dst)):
        rows = np.flatnonzero(np.isfinite(np.hstack([task.src, task.dst])).all(axis=1))
        finite = task._replace(src=task.src[rows], dst=task.dst[rows])
        check_coordinates(finite.src, finite.dst)
        answer = robust(finite, method, threshold, seed) if len(rows) >= task.minimal else None
        return answer and Answer(answer.pose, rows[answer.rows])
    if len(task.src) <= task.minimal:
        return trusted(task)
    if method == LMEDS:
        return _by_median(task, seed)
    scores = np.arange(len(task.src), 0.0, -1) if method in (RHO, USAC_PROSAC) else None  # these expect the best first
    return _by_threshold(task, threshold, scores=scores, seed=seed)
