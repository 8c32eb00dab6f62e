"""The state that the engine reached, kept as it is and converted to the user's units on request."""

from typing import NamedTuple

import numpy as np

from ..kernels.algebra import ZERO, Vec
from ..kernels.records import Array, Setup, SiteScratch
from .sites import AT_SRC, Sites, describe_edges


class Snapshot(NamedTuple):
    setup: bytes  # the SETUP record; its addresses are not used, so it can cross processes
    sites: Sites
    variance: float
    terms: Vec  # of U, as the sweeps left it
    changes: list[Vec]  # by each sweep
    cluster_energies: Array  # (moves + 1, 3)
    order: Array  # for each site, its row among `rows`
    first: Array  # for each of `rows`, its earliest copy among them
    rows: Array  # of the caller's input
    camera: Array | None = None

    @property
    def site_energies(self) -> Array:
        """(sweeps + 1, 3)."""
        return self.terms - np.array([ZERO, *reversed(self.changes)]).cumsum(axis=0)[::-1]

    @property
    def noise(self) -> float:
        """s, the field's unit, in dst units."""
        focal_length = 1.0 if self.camera is None else np.sqrt(abs(np.linalg.det(self.camera)))
        return float(np.sqrt(self.variance) * np.frombuffer(self.setup, Setup.dtype)["frames"][0, 1, 3] * focal_length)

    def matrices(self) -> Array:
        """Each row's pose as a homogeneous matrix."""
        setup = np.frombuffer(self.setup, Setup.dtype).view(np.recarray)[0]
        (src, dst), rows, columns = setup.frames, setup.dst_dimension, setup.src_dimension
        linear = self.sites.poses["pose"][:, :rows, :columns] * (dst[3] / src[3])
        anchors = self.sites.poses["pose"][:, :columns, AT_SRC] * src[3] + src[:columns]
        matrices = np.zeros((len(self.first), rows + 1, columns + 1))
        matrices[self.order, :-1, :-1], matrices[:, -1, -1] = linear, 1
        matrices[self.order, :-1, -1] = (
            self.sites.poses["pose"][:, :rows, 3] * dst[3] + dst[:rows] - np.einsum("nij,nj->ni", linear, anchors)
        )
        return matrices[self.first] if self.camera is None else self.camera @ matrices[self.first]

    def edges(self) -> tuple[Array, Array, Array, Array, Array]:
        """For each edge, once: its two rows, the squared pose difference, the potential, and whether it is cut."""
        degrees = np.diff(self.sites.starts[:-1])
        tails = np.repeat(np.arange(len(degrees)), degrees)
        heads, values = self.sites.adjacent[: len(tails)], np.empty((2, len(tails)))
        setups = np.frombuffer(bytearray(self.setup), Setup.dtype)
        describe_edges(setups, self.sites, self.variance, SiteScratch.scratch(), values)
        once, rows = tails < heads, self.rows[self.order]
        return (
            rows[tails[once]],
            rows[heads[once]],
            values[0, once],
            values[1, once],
            self.sites.bonds[: len(tails)][once] == 0,
        )
