"""Print a result: as a readable table, or as JSON."""

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

from .running import Status
from .terminal import counted, explain, print_table, printable, say

if TYPE_CHECKING:
    from ..io import MatchSet
    from ..results import Clustering, Pose

FEWEST_DIGITS, ALL_DIGITS = 6, 17
MOST_REPORTED = 50  # matches that are listed one by one
TURNS = ("angle", "rotation")  # parameters that are printed in degrees
LABELS = {"rotation": "rotation vector", "focal_length": "focal length"}
SUSPECT = 4.0  # sigmas
FINEST_NOISE = 1e-7  # as a share of the points' spread; exact data would otherwise print its rounding errors


def summary(result: Clustering, noun: str = "pose") -> str:
    """One sentence on what was found. `noun` is what a pose stands for."""
    total, inliers = counted(len(result.labels), "match"), int(result.inliers.sum())
    if not result.poses:
        return f"No {noun} in {total}: {explain(result.reason or 'none was found')}."
    outliers = counted(len(result.labels) - inliers, "outlier")
    return f"Found {counted(len(result.poses), noun)} in {total}: {counted(inliers, 'inlier')} and {outliers}."


def print_result(
    result: Clustering,
    src: Any,
    dst: Any,
    *,
    as_json: bool = False,
    field: bool = False,
    names: Sequence[str] | None = None,
) -> Status:
    """Print what was found in the matches `src` and `dst`, and give the exit status. `names` are the templates'."""
    if as_json:
        from ..io import save_result

        save_result("-", result, field=field)
    if as_json or not result.poses:
        say(summary(result))
    else:
        print(summary(result), end="\n\n")
        facts = [{"pose": str(index)} | _facts(pose, names) for index, pose in enumerate(result.poses)]
        print_table(list(facts[0]), (list(row.values()) for row in facts))
        for index, pose in enumerate(result.poses):
            print(f"\nPose {index}, with one standard deviation:")
            print_pose(pose, src, dst)
    return Status.FOUND if result.poses else Status.NOTHING


def print_pose(pose: Pose, src: Any, dst: Any) -> None:
    """Print the matrix and the readable parameters, with their error bars."""
    import numpy as np

    from ..results.display import direction_unknown, estimate_text, matrix_text

    digits = _digits(src[pose.indices], dst[pose.indices], pose.noise)
    print(matrix_text(pose, digits))
    for name, estimate in pose.parameters.items():
        turns = name in TURNS
        values, stds = (np.atleast_1d(np.degrees(part) if turns else part) for part in estimate)
        text = ", ".join(estimate_text(value, std, digits) for value, std in zip(values, stds, strict=True))
        print(f"  {LABELS.get(name, name)}: {text}{' degrees' * turns}")
    if pose.misfit:
        share = pose.misfit**2 / (pose.misfit**2 + pose.noise**2)
        print(
            f"  {share:.0%} of the squared residual is smooth misfit ({pose.misfit:.3g}) and not noise: "
            f"a {pose.model} pose is too narrow for these matches, or a lens distorts them."
        )
    if pose.layout is not None:
        print(f"  layout: {pose.layout}")
    if direction_unknown(pose):
        print(f"  The direction of travel is unknown: {pose.pose_class.degeneracy}.")
    if pose.twin is not None:
        other = "The scene is flat, and its other motion" if pose.layout else "The target is flat, and its other tilt"
        print(f"  {other} is the true one with probability {pose.twin_probability:.2g}.")


def print_matches(pose: Pose, matches: MatchSet) -> None:
    """For a few control points: which is bad, and where another would help most."""
    import numpy as np

    if len(matches) > MOST_REPORTED or len(pose.indices) < pose.pose_class.minimal:
        return
    report, rows = pose.report(matches.src, matches.dst, noise=matches.noise), []
    for index, (residual, sigmas, influence) in enumerate(zip(*report, strict=True)):
        note = (
            "left out"
            if index not in pose.indices
            else "suspect" * bool(sigmas > SUSPECT and sigmas == np.nanmax(report.sigmas[pose.indices]))
        )
        cells = f"{residual:.3g}", "unchecked" if math.isnan(sigmas) else f"{sigmas:.1f}", f"{influence:.2f}"
        rows.append([str(matches.rows[index]), *cells, note])
    print("\nEach match, with its distance in sigmas from the pose that the others give:")
    print_table([matches.unit, "residual", "sigmas", "influence", ""], rows)
    if pose.pose_class.maps_points:
        corners = np.array(list(product(*zip(matches.src.min(axis=0), matches.src.max(axis=0), strict=True))))
        weakest = corners[np.einsum("nii->n", pose.transform_covariance(corners)).argmax()]
        print(f"Another match would help most near src ({', '.join(f'{value:.10g}' for value in weakest)}).")


def _facts(pose: Pose, names: Sequence[str] | None) -> dict[str, str]:
    facts = (
        {} if pose.template is None else {"template": printable(names[pose.template]) if names else str(pose.template)}
    )
    return facts | {
        "model": pose.model,
        "matches": f"{len(pose.indices):,}",
        "noise": f"{pose.noise:.3g}",
        "log odds": f"{pose.log_odds:.1f}",
    }


def _digits(src: Any, dst: Any, noise: float) -> int:
    """Enough that rounding the matrix moves no match by more than about a hundredth of the noise.

    Digits cancel when points lie far from the origin for their spread, as on a map, and both sides add to the loss.
    """
    spreads = [float(points.std(axis=0).max()) if len(points) else 0.0 for points in (src, dst)]
    if not min(spreads) > 0:
        return ALL_DIGITS
    lost = sum(math.log10(abs(points).max() / spread) for points, spread in zip((src, dst), spreads, strict=True))
    wanted = 3 - math.log10(max(noise / spreads[1], FINEST_NOISE))
    return min(max(math.ceil(lost + wanted), FEWEST_DIGITS), ALL_DIGITS)
