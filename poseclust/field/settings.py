"""The field's public settings."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from ..kernels.records import MOST_NEIGHBOURS
from .potentials import POTENTIALS

METRICS = ("joint", "model")


@dataclass(frozen=True)
class MRF:
    """Settings of the Markov random field. The defaults need no tuning and assume no unit.

    Parameters
    ----------
    neighbours : int
        Nearest matches that each match is joined to, from 3 to 64.
    scope : float, optional
        Matches whose `src` points lie farther apart than this, in `src` units, are never neighbours.
    pair_weight : float
        w, the weight of the pair term. A cut edge costs w times `truncation` nats. At 0, labels are independent.
    truncation : float
        alpha: the squared pose difference, in noise units, at which an edge is cut. May be infinite.
    potential : {"truncated", "geman-mcclure", "tukey"}
        The shape of the bounded pair potential.
    orthogonality, determinant : float
        a and b, the weights of the unary terms.
    sweeps : int, optional
        Passes of site moves. By default 1 for ICM and 30 for annealing.
    metric : {"joint", "model"}
        Find neighbours by distance in (src, dst) together, or in `src` alone.
    """

    neighbours: int = 16
    scope: float | None = None
    pair_weight: float = 0.02
    truncation: float = 9.0
    potential: str = "truncated"
    orthogonality: float = 10.0
    determinant: float = 10.0
    sweeps: int | None = None
    metric: str = "joint"

    def __hash__(self) -> int:
        return hash((self.neighbours, self.pair_weight))  # equal settings agree in these, and every call hashes them

    def __post_init__(self) -> None:
        def expect(name: str, holds: bool, wanted: str) -> None:
            if not holds:
                raise ValueError(f"MRF {name} must be {wanted}; got {getattr(self, name)!r}")

        count, sweeps, scope = self.neighbours, self.sweeps, self.scope
        expect(
            "neighbours", isinstance(count, Integral) and 3 <= count <= MOST_NEIGHBOURS, f"from 3 to {MOST_NEIGHBOURS}"
        )
        expect("sweeps", sweeps is None or (isinstance(sweeps, Integral) and sweeps >= 0), "a whole number, 0 or more")
        expect("scope", scope is None or (isinstance(scope, Real) and scope > 0), "a positive distance")
        expect("truncation", isinstance(self.truncation, Real) and self.truncation > 0, "positive")
        expect("potential", self.potential in POTENTIALS, f"one of {', '.join(POTENTIALS)}")
        expect("metric", self.metric in METRICS, f"one of {', '.join(METRICS)}")
        for name in ("pair_weight", "orthogonality", "determinant"):
            weight = getattr(self, name)
            expect(
                name,
                isinstance(weight, int | float | Real) and 0 <= float(weight) < math.inf,
                "finite and not negative",
            )
