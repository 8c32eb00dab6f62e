"""The engine's state for one problem: a labelling, which each new field improves."""

import numpy as np

from ..field.layout import Reach
from ..field.problem import Problem
from ..field.snapshot import Snapshot
from ..field.solve import Field, solve_field
from ..kernels.buffers import new_fit
from ..kernels.records import Array, Cluster, Posterior
from .bodies import join_bodies
from .conclusion import conclude, label_probabilities
from .labelling import OUTLIER, Labelling, Tally
from .likelihood import Scratch
from .moves import move_clusters

MOST_POSES = 2000
_HISTORY = 4096


class Search:
    """`ranking` lists the clusters' slots, highest odds first; `counts` and `log_odds` go by slot."""

    field: Field

    def __init__(self, problem: Problem) -> None:
        size = problem.size
        slots = min(size // 2, MOST_POSES + 1) + 3
        self.problem, self.fits = problem, new_fit()
        self.state = Labelling(
            Tally.zeros(),
            np.zeros((2, size), np.uint32),
            np.zeros((2, size)),
            Cluster.empty((2, slots)),
            np.empty((min(size + 8, _HISTORY), 3)),
        )
        self.scratch = Scratch(
            np.empty(size), np.empty(size), np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32), np.empty(size)
        )
        self.ranking: list[int] = []
        self.warped = False  # the strongest cluster of a lazy search may straddle two poses

    def visit(self, reach: Reach) -> None:
        """Solve the field over these sites, then make cluster moves from its uncut edges."""
        self.move_on(solve_field(self.problem, reach, (self.state.labels, self.state.gains)))

    def move_on(self, field: Field) -> None:
        problem, state, self.field = self.problem, self.state, field
        # A motion through two bodies leaves no pattern in its residuals, so it is always suspect.
        suspect = self.warped or problem.pose_class.constraints == 1
        splitting = suspect if problem.options.lazy else not problem.options.whole
        slots = move_clusters(
            problem.setups, self.fits, problem.points, field.sites, field.variance, state, self.scratch, splitting
        )
        self._rank(slots)

    def forget(self) -> None:
        """Make every match an outlier again."""
        self.state.tally[:], self.state.labels[:], self.state.gains[:] = 0, OUTLIER, 0.0

    def join_bodies(self) -> None:
        problem, ranking = self.problem, np.array(self.ranking)
        join_bodies(problem.setups, self.fits, problem.points, self.field.sites, self.state, self.scratch, ranking)
        self._rank(len(self.clusters))

    def _rank(self, slots: int) -> None:
        self.clusters = self.state.clusters[0, :slots]
        self.counts, self.log_odds = self.clusters["count"].tolist(), self.clusters["log_odds"].tolist()
        self.ranking = [slot for slot in range(1, len(self.counts)) if self.counts[slot]]
        self.ranking.sort(key=self.log_odds.__getitem__, reverse=True)
        self.warped = bool(self.ranking) and self.problem.options.lazy and self.clusters["warped"].item(self.ranking[0])
        if len(self.ranking) > MOST_POSES:
            raise ValueError(
                f"these matches hold over {MOST_POSES:,} poses, the limit for a call; split them by region"
            )

    def held(self, slot: int, size: int) -> int:
        """How many of the first `size` matches a cluster holds."""
        return int(np.count_nonzero(self.state.labels[0, :size] == slot))

    def slots_of(self, rows: Array) -> list[int]:
        """The slots that hold any of the input rows in a mask."""
        return np.unique(self.state.labels[0][rows[self.problem.order]]).tolist()

    def zoom(self) -> float:
        """The median over the clusters of their spread in dst over that in src."""
        scales = self.clusters["frames"][:, :, 3].tolist()
        zooms = sorted(scales[slot][1] / scales[slot][0] for slot in self.ranking)
        return zooms[len(zooms) // 2]

    def conclude(self, slots: list[int]) -> tuple[Array, Array]:
        """The POSTERIOR records of the slots, and each input row's place among them."""
        problem, chosen = self.problem, np.array(slots, np.int64)
        posteriors, labels = Posterior.zeros(len(chosen)), np.empty(len(problem.first), np.int64)
        setups, points, order, first = problem.setups, problem.points, problem.order, problem.first
        conclude(setups, self.fits, points, self.state, chosen, order, first, self.scratch, posteriors, labels)
        return posteriors, labels

    def probabilities(self, slots: list[int]) -> Array:
        """Of each input row's label, among the slots and being an outlier."""
        problem, chosen = self.problem, np.array(slots, np.int64)
        own, total = np.ones((2, problem.size))
        label_probabilities(
            problem.setups, problem.points, self.field.sites, self.state, chosen, self.scratch, own, total
        )
        return problem.by_row(own / total)

    def snapshot(self, rows: Array, camera: Array | None) -> Snapshot:
        problem, field = self.problem, self.field
        still_to_come = np.array([(0.0, 0.0, 0.0), *reversed(field.changes)]).cumsum(axis=0)[::-1]
        moves = self.state.history[: self.state.tally["moves"][0]].copy()
        setup, sweeps = problem.setups.tobytes(), field.terms - still_to_come
        return Snapshot(setup, field.sites, field.variance, sweeps, moves, problem.order, problem.first, rows, camera)
