"""What a pose class provides, and the slots through which the engine calls it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba

from ..kernels import records
from ..kernels.jit import Slot

_FIT, _CLUSTER, _BENCH = map(numba.from_dtype, (records.FIT, records.CLUSTER, records.BENCH))
_POINTS, _VALUES, _INDICES = numba.float64[:, ::1], numba.float64[::1], numba.uint32[::1]
_RESTART = Slot(numba.void, _FIT)

SLOTS = {
    # (bench): propose a linear part in `bench.maps` for each sample of neighbours in `bench.samples`.
    "propose": Slot(numba.void, _BENCH),
    # (fit): turn the affine map in `fit.pose` into a first pose of the class.
    "start": _RESTART,
    # (fit): move `fit.pose` onto the class, fill `fit.basis` and `fit.stiffness`, return the pose's isotropy.
    "chart": Slot(numba.float64, _FIT),
    # (cluster, points, first, in_units, out): squared residuals from match `first` on, in dst units or by precision.
    "residuals": Slot(numba.void, _CLUSTER, _POINTS, numba.int64, numba.boolean, _VALUES),
    # (fit): fill the SQUARE, PULL and INFORMATION rows of `fit.block`.
    "linearise": Slot(numba.void, _FIT),
    # (fit): swap `fit.pose` for one that may lie in another minimum, given the matches in `fit.block`.
    "twin": _RESTART,
    # (cluster, points, members): learn `cluster.region`.
    "place": Slot(numba.void, _CLUSTER, _POINTS, _INDICES),
    # (cluster, points, rows, gains): add what lying in that region says about each row.
    "locate": Slot(numba.void, _CLUSTER, _POINTS, _INDICES, _VALUES),
}
call_propose = SLOTS["propose"].call
call_restart = _RESTART.call
call_chart = SLOTS["chart"].call
call_residuals = SLOTS["residuals"].call
call_linearise = SLOTS["linearise"].call
call_place = SLOTS["place"].call
call_locate = SLOTS["locate"].call


@dataclass(frozen=True, eq=False)
class PoseClass:
    """One family of poses between spaces of given dimensions."""

    name: str
    src_dimension: int
    dst_dimension: int
    freedom: int
    sample: int  # neighbours that, with the site, give one hypothesis
    unary: int
    framing: int
    kernels: dict[str, Callable[..., Any]]  # by slot; `start`, `twin`, `place` and `locate` are optional
    mirrors: bool = False  # allowed unless the caller says otherwise
    bend: float = 0.0

    @cached_property
    def constraints(self) -> int:
        return 1 if self.framing == records.EPIPOLAR else self.dst_dimension

    @cached_property
    def minimal(self) -> int:
        """The fewest matches that fix a pose."""
        return max(-(-self.freedom // self.constraints), self.sample + 1)

    def describe(self, setup: records.Record) -> None:
        """Write the class into a SETUP record. Its kernels are compiled or loaded here."""
        for slot, function in self.kernels.items():
            setup[slot] = SLOTS[slot].address(function)
        for name in ("src_dimension", "dst_dimension", "constraints", "freedom", "sample", "unary", "framing", "bend"):
            setup[name] = getattr(self, name)
