"""One call's matches: how OpenCV's function measures them, and the fit to any of them."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..api.arguments import Request, resolve
from ..api.robust import search_poses
from ..api.trusted import fit_trusted
from ..inputs.camera import Cameras
from ..inputs.validation import as_matches
from ..kernels.records import Array
from ..models import PoseClass
from ..results import Pose

_FLAT = 1e-12  # a ratio of variances that float32's rounding alone can give to points on a line
_WIDE = 1e-3  # total variance, in normalised coordinates, above which a pose may rest on its prior
_FAINT = 1e-6  # noise, as a share of the points' extent, under which a prior moves nothing that they fix
_SPARE = 5  # with more than this many over two minimal samples, a majority beats chance without help


class Answer(NamedTuple):
    pose: Pose
    rows: Array


class Task(NamedTuple):
    """One call's matches, and how OpenCV's function judges them."""

    model: str | PoseClass
    minimal: int  # matches that OpenCV trusts without a test
    src: Array
    dst: Array
    measure: Callable[[Pose, Array, Array], Array] = Pose.distances
    cameras: Cameras = Cameras()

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
        """Whether a side spans too little: a line, or a point where two matches would do. OpenCV fails then."""
        spans = self.model.span if isinstance(self.model, PoseClass) else 0, 0
        for side, span in zip((self.src, self.dst), spans, strict=True):
            offsets = side[rows] - side[rows[0]]
            variances = np.linalg.eigvalsh(offsets.T @ offsets)
            if not variances[-max(span, 2 if self.minimal > 2 else 1)] > _FLAT * variances[-1]:
                return True
        return False

    def _request(self, src: Array, dst: Array, noise: float | None, scores: Array | None, prior: str | None) -> Request:
        return resolve(as_matches(src, dst, noise, None, scores), self.model, self.cameras, None, prior)

    def find(
        self, seed: int, threshold: float | None = None, scores: Array | None = None, noise: float | None = None,
        vouched: bool = False,
    ) -> Pose | None:  # fmt: skip
        """As `find_pose`. If `vouched`, a pose that holds most of the matches need not beat chance."""
        request = self._request(self.src, self.dst, noise, scores, None)
        options = request.options(threshold, "icm", seed, None, lazy=True)._replace(vouched=vouched)
        for pose in search_poses(request, options, 1, explain=False)[0]:
            if not (np.vdot(pose.gaussian.root, pose.gaussian.root) > _WIDE and self.collapsed(pose.indices)):
                return pose
        return None

    def fit(self, rows: Array) -> Pose | None:
        """Least squares. What the matches leave open, such as the map off their plane, the default prior settles."""
        if self.collapsed(rows):
            return None
        src, dst = self.src[rows], self.dst[rows]
        exact = self.model == "homography" and len(rows) == self.minimal  # even where they fold over the horizon
        for prior, noise in (("flat", None), (None, _FAINT * np.abs(dst - dst[0]).max())):
            with suppress(ValueError):
                request = self._request(src, dst, noise, None, prior)
                pose = fit_trusted(request, "dlt" if exact and prior else "relinearised")
                pose.indices = rows
                return pose
        return None
