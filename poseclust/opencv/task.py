"""One call's matches: how OpenCV's function measures them, and the fit to any of them."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..api import fit_pose
from ..kernels.records import Array
from ..results import Pose

_FLAT = 1e-12  # a ratio of variances that float32's rounding alone can give to points on a line
_FAINT = 1e-6  # noise, as a share of the points' extent, under which a prior moves nothing that they fix
_SPARE = 5  # with more than this many over two minimal samples, a majority beats chance without help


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

    def misfit(self, pose: Pose | None, rows: Array) -> float:
        return math.inf if pose is None else float(np.linalg.norm(self.distances(pose)[rows]))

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
        src, dst = self.src[rows], self.dst[rows]
        exact = self.model == "homography" and len(rows) == self.minimal  # even where they fold over the horizon
        flat: dict[str, Any] = {"prior": "flat", "method": "dlt" if exact else "relinearised"}
        for options in (flat, {"noise": _FAINT * np.abs(dst - dst[0]).max()}):
            with suppress(ValueError):
                pose = fit_pose(src, dst, self.model, **options, **self.lens)
                pose.indices = rows
                return pose
        return None
