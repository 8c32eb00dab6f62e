"""Priors as they are stated on a command line."""

import os
from typing import Any, NamedTuple

from .numbers import parse_matrix, parse_numbers


class PriorOptions(NamedTuple):
    """The options of ``poseclust fit`` that state a prior."""

    prior: str | None
    prior_pose: int | None
    drift: float | None
    perspective: float | None
    near: str | None
    within: float | None
    region: str | None
    row_covariance: str | None
    column_covariance: str | None

    def build(self, dimension: int) -> Any:
        """The library's prior for `src` points of this dimension, or None for the default."""
        from ..bayes import MatrixNormal, Near, NearlyAffine

        size = dimension + 1
        if self.prior == "flat":
            self._only("--prior flat", "prior")
            return "flat"
        if self.prior == "nearly-affine":
            self._only("--prior nearly-affine", "prior", "perspective")
            return NearlyAffine() if self.perspective is None else NearlyAffine(self.perspective)
        if self.prior is not None:
            self._only("an earlier result as the prior", "prior", "prior_pose", "drift")
            earlier = self._earlier(self.prior)
            return earlier if self.drift is None else earlier.drifted(self.drift)
        if self.near is None:
            self._only("the default prior")
            return None
        mean = parse_matrix("--near", self.near, size)
        if self.within is not None:
            self._only("--near and --within", "near", "within", "region")
            box = None if self.region is None else parse_numbers("--region", self.region, (2 * dimension,))
            return Near(mean, self.within, box and [box[:dimension], box[dimension:]])
        if self.row_covariance is None and self.column_covariance is None:
            raise ValueError("--near needs --within, or --row-covariance and --column-covariance")
        self._only("a matrix-normal prior", "near", "row_covariance", "column_covariance")
        rows = parse_matrix("--row-covariance", self.row_covariance or "1", size)
        return MatrixNormal(mean, rows, parse_matrix("--column-covariance", self.column_covariance or "1", size))

    def _only(self, chosen: str, *used: str) -> None:
        """An option that had no effect would mislead."""
        for name, value in self._asdict().items():
            if value is not None and name not in used:
                raise ValueError(f"--{name.replace('_', '-')} does not go with {chosen}")

    def _earlier(self, path: str) -> Any:
        from ..io import load_result
        from ..results import Pose

        if path != "-" and not os.path.exists(path):
            raise ValueError(f"--prior takes flat, nearly-affine or a saved result; there is no file {path!r}")
        result = load_result(path)
        poses = (result,) if isinstance(result, Pose) else result.poses
        if not poses:
            raise ValueError(f"{path} holds no pose")
        if (len(poses) > 1 and self.prior_pose is None) or (self.prior_pose or 0) >= len(poses):
            raise ValueError(f"{path} holds poses 0 to {len(poses) - 1}; choose one with --prior-pose")
        return poses[self.prior_pose or 0]
