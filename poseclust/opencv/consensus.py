"""The pose that the caller's threshold, or the median, vouches for, and every match within that distance of it."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..api import find_pose, find_poses, fit_pose
from ..inputs.validation import check_coordinates
from ..kernels.records import Array
from ..results import Pose
from .constants import LMEDS, RHO, USAC_PROSAC

_FLAT = 1e-12  # a ratio of variances that float32's rounding alone can give to points on a line
_WIDE = 1e-3  # total variance, in normalised coordinates, above which a pose may rest on its prior
_TIGHT = 3.0  # a threshold under this many standard deviations cuts into the true matches
_STRAYS = 0.1  # the share of a mask that the engine may have left out of its fit
_SPARE = 5  # with more than this many over two minimal samples, a majority beats chance without help
_MOST_REFITS = 4
_MEDIANS, _LEAST_REACH = 2.5 * 1.4826, 1e-3  # how far LMEDS reaches in OpenCV
_ASTRAY = 0.25  # a median distance over this share of the points' spread shows that most matches are wrong


class Answer(NamedTuple):
    pose: Pose
    rows: Array


class Task(NamedTuple):
    """One call's matches, and how OpenCV's function judges them."""

    model: str
    minimal: int  # matches that OpenCV trusts without a test
    src: Array
    dst: Array
    measure: Callable[[Pose, Array, Array], Array] = Pose.distances
    lens: Mapping[str, Any] = MappingProxyType({})

    @property
    def majority(self) -> int:
        return max(len(self.src) // 2 + 1, self.minimal)

    @property
    def few(self) -> bool:
        return len(self.src) <= 2 * self.minimal + _SPARE

    def distances(self, pose: Pose) -> Array:
        return self.measure(pose, self.src, self.dst)

    def within(self, pose: Pose, threshold: float) -> Answer:
        return Answer(pose, (self.distances(pose) <= threshold).nonzero()[0])

    def collapsed(self, rows: Array) -> bool:
        """Whether a side lies on one line, or at one point where two matches would do. OpenCV fails then."""
        axis = -2 if self.minimal > 2 else -1
        offsets = (side[rows] - side[rows[0]] for side in (self.src, self.dst))
        return any(not each[axis] > _FLAT * each[-1] for each in (np.linalg.eigvalsh(x.T @ x) for x in offsets))

    def fit(self, rows: Array) -> Pose | None:
        """Least squares. What the matches leave open, such as the map off their plane, the default prior settles."""
        if self.collapsed(rows):
            return None
        for prior in ("flat", None):
            try:
                return fit_pose(self.src[rows], self.dst[rows], self.model, prior=prior, **self.lens)
            except ValueError:
                continue
        return None


def trusted(task: Task) -> Answer | None:
    """The fit to every match."""
    check_coordinates(task.src, task.dst)
    rows = np.arange(len(task.src))
    pose = task.fit(rows)
    return None if pose is None else Answer(pose, rows)


def _without_worst(task: Task, rows: Array) -> tuple[Pose | None, Array]:
    """The fit that gains most by losing one row. Among few, a wrong match pulls the fit, and need not be farthest."""
    fits = [(task.fit(rest), rest) for rest in (np.delete(rows, index) for index in range(len(rows)))]
    misfits = [math.inf if pose is None else np.linalg.norm(task.distances(pose)[rest]) for pose, rest in fits]
    return fits[np.argsort(misfits)[0]]


def _vouched_for(task: Task, threshold: float, fewest: int) -> Answer | None:
    """The fit to every match, less those that the threshold disowns, as long as `fewest` remain."""
    rows = np.arange(len(task.src))
    pose = task.fit(rows)
    while True:
        held = rows[:0] if pose is None else task.within(pose, threshold).rows
        if pose is not None and np.isin(rows, held).all():
            return Answer(pose, held)
        if task.few and len(rows) > fewest:
            pose, rows = _without_worst(task, rows)
        else:
            return Answer(pose, held) if pose is not None and len(held) >= fewest else None


def _settled(task: Task, answer: Answer, judge: Callable[[Pose], Answer]) -> Answer:
    """Fit again where a majority has many rows that the pose was not fitted to: the caller has called them inliers."""
    for _ in range(_MOST_REFITS):
        count = len(answer.rows)
        if count < task.majority or count - len(answer.pose.indices) <= _STRAYS * count:
            break
        pose = task.fit(answer.rows)
        if pose is None or len((refitted := judge(pose)).rows) < task.majority:
            break
        answer = refitted
    return answer


def _sound(task: Task, pose: Pose | None) -> Pose | None:
    wide = pose is not None and np.vdot(pose.gaussian.root, pose.gaussian.root) > _WIDE
    return None if pose is None or (wide and task.collapsed(pose.indices)) else pose


def _by_threshold(task: Task, threshold: float, **search: Any) -> Answer | None:
    arguments, search = (task.src, task.dst, task.model), {"threshold": threshold, **search, **task.lens}
    poses = [find_pose(*arguments, **search)]
    if poses[0] is not None and _TIGHT * poses[0].noise > threshold:  # a tighter pose may hold more
        poses += find_poses(*arguments, **search).poses
    answers = [task.within(pose, threshold) for pose in poses if pose is not None and _sound(task, pose)]
    best = max(answers, key=lambda each: len(each.rows), default=None)
    fewest = task.majority if best is None else max(task.majority, len(best.rows) + 1)
    if (best is None or task.few) and fewest <= len(task.src):
        best = _vouched_for(task, threshold, fewest) or best
    if best is None or len(best.rows) < task.minimal:
        return None
    return _settled(task, best, lambda pose: task.within(pose, threshold))


def _median(task: Task, pose: Pose) -> float:
    return np.partition(task.distances(pose), task.majority - 1)[task.majority - 1]


def _within_reach(task: Task, pose: Pose) -> Answer:
    """OpenCV's rule. Its median is that of a minimal sample's pose; a fit leaves less, by its degrees of freedom."""
    fitted = len(pose.indices)
    shrinkage = math.sqrt(max(fitted - task.minimal, 1) / fitted)
    reach = _MEDIANS * (1 + 5 / (len(task.src) - task.minimal)) * _median(task, pose) / shrinkage
    return task.within(pose, max(reach, _LEAST_REACH))


def _by_median(task: Task, **search: Any) -> Answer | None:
    pose = _sound(task, find_pose(task.src, task.dst, task.model, **search, **task.lens))
    if pose is None:
        rows = np.arange(len(task.src))
        pose = task.fit(rows)
        # Any pose holds a minimal sample, so the median says something only of a larger majority.
        while task.few and len(rows) > task.majority > task.minimal:
            pose, rows = _without_worst(task, rows)
    elif len(pose.indices) < task.majority and _median(task, pose) > _ASTRAY * task.dst.std(axis=0).max():
        return Answer(pose, pose.indices)
    return None if pose is None else _settled(task, _within_reach(task, pose), lambda each: _within_reach(task, each))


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
        return _by_median(task, seed=seed)
    scores = np.arange(len(task.src), 0.0, -1) if method in (RHO, USAC_PROSAC) else None  # these expect the best first
    return _by_threshold(task, threshold, scores=scores, seed=seed)
