"""The engine's state for one problem: a labelling, which each new field improves."""

import math

import numpy as np

from ..field.graph import Nearby
from ..field.layout import Reach
from ..field.problem import Problem
from ..field.snapshot import Snapshot
from ..field.solve import Field, nearest_in_src, solve_field
from ..kernels.constants import COARSER, FEW_DRAWS, NEARBY, SAMPLE
from ..kernels.records import Array, Cluster, Fit, Posterior, Prospects
from .conclusion import Reading
from .moves import Task
from .state import Labelling, Scratch, Tally
from .steps import CONCLUDE, MOVE, WEIGH_LABELS, take_step

MOST_POSES = 2000
_HISTORY = 4096
_NONE_NEARBY = Nearby(np.empty((0, NEARBY), np.uint32), np.empty((0, 2, NEARBY), np.float32))
_NO_ROWS, _NO_POSTERIORS, _NO_ODDS = np.empty(0, np.uint32), Posterior.empty(0), np.empty((3, 0))
_NO_READING = Reading(np.empty(0, np.int64), math.inf, _NO_POSTERIORS, _NO_ODDS)


class Search:
    """`ranking` lists the clusters' slots, highest odds first; `counts` and `log_odds` go by slot."""

    field: Field
    nearby: Nearby
    task: Task

    def __init__(self, problem: Problem) -> None:
        size = problem.size
        slots = min(size // 2, MOST_POSES + 1) + 4
        self.problem, self.fits = problem, Fit.scratch()
        self.state = Labelling(
            Tally.zeros(2),
            np.zeros((2, size), np.int32),
            np.zeros((2, size)),
            Cluster.empty((2, slots)),
            np.empty(size, np.uint8),
            np.empty((min(size + 8, _HISTORY), 3)),
        )
        (near, members, others, piece, sizes, seen), (squares, rarities, gains, miss_gains, cloud_squares, promise) = (
            np.empty((6, size + 1), np.uint32),
            np.empty((6, size + 1)),
        )
        self.scratch = Scratch(
            near, squares, rarities, gains, miss_gains, cloud_squares, members, others, promise, piece, sizes, seen,
            Prospects.empty(2),
        )  # fmt: skip
        self.ranking: list[int] = []
        self.active = 0  # matches that have labels

    @property
    def labels(self) -> Array:
        return self.state.labels[0, : self.active]

    def visit(self, reach: Reach, draws: int = FEW_DRAWS) -> None:
        """Solve the field over these sites, then make cluster moves from its uncut edges."""
        self.field = solve_field(self.problem, reach, (self.state.labels, self.state.gains))
        # A few sites are helped by matches beyond them; many are enough.
        active = max(min(COARSER * reach.size, SAMPLE // 2), SAMPLE // COARSER, reach.size, self.active)
        self.move(min(active, self.problem.size), draws=draws)

    def visit_outliers(self) -> None:
        """Start clusters from a field over the outliers alone, where no larger pose fills the neighbourhoods."""
        rows, problem = np.flatnonzero(self.labels <= 0).astype(np.uint32), self.problem
        rest = problem._replace(points=problem.points.take(rows, axis=1), order=problem.order[rows], size=len(rows))
        self.move(self.active, seeds=solve_field(rest, Reach(len(rows))), rows=rows)

    def move(
        self,
        active: int,
        seeding: bool = True,
        draws: int = FEW_DRAWS,
        seeds: Field | None = None,
        rows: Array = _NO_ROWS,
    ) -> None:
        """Make cluster moves on the first `active` matches and the present field."""
        if not (seeding or len(self.ranking) > 1 or not self.problem.pose_class.maps_points):
            self.nearby = _NONE_NEARBY  # one cluster has no borders
        elif active > self.active or self.nearby is _NONE_NEARBY:
            self.nearby = nearest_in_src(self.problem, active)
        problem, seeds, self.active = self.problem, seeds or self.field, active
        options, draws = problem.options, 0 if problem.matches.binding else draws
        self.task = Task(active, seeds.sites, rows, seeds.variance, seeding, draws, options.lazy)
        slots = self._take(MOVE, _NO_READING)
        self.clusters = self.state.clusters[0, :slots]
        self._rank()
        if len(self.ranking) > MOST_POSES:
            raise ValueError(
                f"these matches hold over {MOST_POSES:,} poses, the limit for a call; split them by region"
            )

    def _rank(self) -> None:
        self.counts, self.log_odds = self.clusters["count"].tolist(), self.clusters["log_odds"].tolist()
        self.ranking = [slot for slot in range(1, len(self.counts)) if self.counts[slot]]
        self.ranking.sort(key=self.log_odds.__getitem__, reverse=True)

    @property
    def outliers(self) -> int:
        return self.active - sum(self.counts[slot] for slot in self.ranking)

    @property
    def may_hide_crease(self) -> bool:
        """Whether the strongest cluster has smooth misfit, and was tested on too few matches to show a crease."""
        if not (self.ranking and self.clusters["noise"]["bent"].item(self.ranking[0])):
            return False
        return bool(COARSER * self.clusters["tested_at"].item(self.ranking[0]) < SAMPLE)

    def zoom(self) -> float:
        """The median over the clusters of their spread in dst over that in src."""
        scales, own = self.clusters["frames"][:, :, 3].tolist(), self.clusters["noise"]["zoom"].tolist()
        zooms = sorted(own[slot] * scales[slot][1] / scales[slot][0] for slot in self.ranking)
        return zooms[len(zooms) // 2]

    def _take(self, step: int, reading: Reading) -> int:
        problem, graphs = self.problem, (self.field.sites, self.nearby)
        return take_step(
            step, problem.setups, self.fits, problem.points, *graphs, self.state, self.scratch, self.task, reading
        )

    def _reading(self, slots: list[int], posteriors: Array = _NO_POSTERIORS, odds: Array = _NO_ODDS) -> Reading:
        limit = (self.problem.options.threshold / self.problem.dst_scale) ** 2
        return Reading(np.array(slots, np.int64), limit, posteriors, odds)

    def conclude(self, slots: list[int]) -> Array:
        """The `Posterior` records of the slots. A threshold trims their labels here, which changes their odds."""
        posteriors = Posterior.zeros(len(slots))
        self._take(CONCLUDE, self._reading(slots, posteriors))
        if self.problem.options.threshold < math.inf:
            self._rank()
        return posteriors

    def probabilities(self, slots: list[int]) -> Array:
        """Of each input row's label, among the slots and being an outlier."""
        own, wrong, total = odds = np.ones((3, self.problem.size))
        own[:] = 0
        self._take(WEIGH_LABELS, self._reading(slots, odds=odds))
        return self.problem.by_row(np.where(own > 0, own, wrong) / total)

    def snapshot(self, rows: Array, camera: Array | None) -> Snapshot:
        problem, field = self.problem, self.field
        moves = self.state.history[: self.state.tallies["moves"][0]].copy()
        setup = problem.setups[:1].tobytes()
        return Snapshot(
            setup,
            field.sites,
            field.variance,
            field.terms,
            field.changes,
            moves,
            problem.order,
            problem.first,
            rows,
            camera,
        )
