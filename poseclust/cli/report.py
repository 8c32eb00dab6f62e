"""Print a result: as a readable table, or as JSON."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .running import Status
from .terminal import counted, explain, print_table, printable, say

if TYPE_CHECKING:
    from ..results import Clustering, Pose

FEWEST_DIGITS, ALL_DIGITS = 6, 17
FINEST_NOISE = 1e-7  # as a share of the points' spread; exact data would otherwise print its rounding errors


def summary(result: "Clustering") -> str:
    """One sentence on what was found."""
    total, inliers = counted(len(result.labels), "match"), int(result.inliers.sum())
    if not result.poses:
        return f"No pose in {total}: {explain(result.reason or 'none was found')}."
    outliers = counted(len(result.labels) - inliers, "outlier")
    return f"Found {counted(len(result.poses), 'pose')} in {total}: {counted(inliers, 'inlier')} and {outliers}."


def print_result(
    result: "Clustering",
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


def print_pose(pose: "Pose", src: Any, dst: Any) -> None:
    """Print the matrix and the readable parameters, with their error bars."""
    import numpy as np

    from ..results.display import estimate_text, matrix_text

    digits = _digits(src[pose.indices], dst[pose.indices], pose.noise)
    print(matrix_text(pose, digits))
    for name, estimate in pose.parameters.items():
        turns = name in ("angle", "rotation")
        values, stds = (np.atleast_1d(np.degrees(part) if turns else part) for part in estimate)
        text = ", ".join(estimate_text(value, std, digits) for value, std in zip(values, stds, strict=True))
        print(f"  {'rotation vector' if name == 'rotation' else name}: {text}{' degrees' * turns}")
    if pose.twin is not None:
        print(f"  The target is flat, and its other tilt is the true one with probability {pose.twin_probability:.2g}.")


def _facts(pose: "Pose", names: Sequence[str] | None) -> dict[str, str]:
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
