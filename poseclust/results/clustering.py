"""Every pose in a set of matches, with the labels and the field that led to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..field.snapshot import Snapshot
from ..kernels.records import Array
from . import display
from .pose import Pose
from .report import Report

TERMS = {"U": ("likelihood", "unary", "pair"), "E": ("likelihood", "pair", "clusters")}


class Energy(NamedTuple):
    """The two energies, in nats. Each maps its terms and "total" to an array whose last value is the state reached.

    U ("likelihood", "unary", "pair") has a value before the first sweep of site moves and after each.
    E ("likelihood", "pair", "clusters") has one before the first cluster move on that field and after each that was
    kept; it is 0 when every match is an outlier.
    """

    U: dict[str, Array]
    E: dict[str, Array]


def _by_term(histories: list[Array], names: tuple[str, ...]) -> dict[str, Array]:
    longest = max(map(len, histories), default=1)
    summed = sum(
        (np.pad(each, [(0, longest - len(each)), (0, 0)], "edge") for each in histories), np.zeros((longest, 3))
    )
    return dict(zip(names, summed.T, strict=True)) | {"total": summed.sum(axis=1)}


@dataclass(eq=False, repr=False)
class Clustering:
    """The result of `find_poses` and `find_objects`.

    Attributes
    ----------
    labels : (n,) ndarray
        For each input row, its index into `poses`, or -1 for an outlier.
    poses : tuple of Pose
        Highest `log_odds` first.
    probabilities : (n,) ndarray
        The probability of each row's label, given the poses and its neighbours' labels.
    reason : str or None
        Why nothing was found.
    """

    labels: Array
    poses: tuple[Pose, ...]
    probabilities: Array
    reason: str | None = None
    snapshots: tuple[Snapshot, ...] = ()  # the engine's state: one for each template that had matches enough

    @property
    def inliers(self) -> Array:
        return self.labels >= 0

    @cached_property
    def field(self) -> Array:
        """Each match's own pose as the site moves left it: an affine map, (n, 3, 3), (n, 4, 4) or for `pnp` (n, 3, 4).

        Rows are NaN where there were too few matches to build a field.
        """
        parts = [(snapshot.rows, snapshot.matrices()) for snapshot in self.snapshots]
        field = np.full((len(self.labels), *(parts[0][1].shape[1:] if parts else (3, 3))), np.nan)
        for rows, matrices in parts:
            field[rows] = matrices
        return field

    @cached_property
    def energy(self) -> Energy:
        return Energy(
            _by_term([snapshot.site_energies for snapshot in self.snapshots], TERMS["U"]),
            _by_term([snapshot.cluster_energies for snapshot in self.snapshots], TERMS["E"]),
        )

    def report(self, src: ArrayLike, dst: ArrayLike, *, noise: ArrayLike | None = None) -> Report:
        """`Pose.report` for each row under its own pose, and for an outlier under the pose that it is nearest to."""
        best = np.full((3, len(self.labels)), np.nan)
        for label, pose in enumerate(self.poses):
            report = pose.report(src, dst, noise=noise)
            takes = (self.labels == label) | ((self.labels < 0) & ~(best[0] <= report.residual))
            best[:, takes] = np.array(report)[:, takes]
        return Report(*best)

    def to_networkx(self) -> Any:
        """The field as a `networkx.Graph` with a node for each input row.

        Nodes have `pose`, `label` and `probability`. Edges have `difference` (squared, in noise units), `potential`
        (their share of U) and `cut`. Of repeated rows, only the first has edges.
        """
        import networkx

        graph = networkx.Graph()
        nodes = zip(self.field, self.labels.tolist(), self.probabilities.tolist(), strict=True)
        graph.add_nodes_from(
            (row, {"pose": pose, "label": label, "probability": p}) for row, (pose, label, p) in enumerate(nodes)
        )
        for snapshot in self.snapshots:
            edges = zip(*(values.tolist() for values in snapshot.edges()), strict=True)
            graph.add_edges_from((a, b, {"difference": d, "potential": p, "cut": cut}) for a, b, d, p, cut in edges)
        return graph

    def _heading(self) -> str:
        if not self.poses:
            return f"No pose in {len(self.labels):,} matches: {self.reason}"
        count, outliers = len(self.poses), int((self.labels < 0).sum())
        found = f"{count} pose{'s' * (count != 1)} and {outliers:,} outlier{'s' * (outliers != 1)}"
        return f"{found} in {len(self.labels):,} matches"

    def __repr__(self) -> str:
        return display.listing(self.poses, self._heading())

    def _repr_html_(self) -> str:
        return display.html_table(self.poses, self._heading())
