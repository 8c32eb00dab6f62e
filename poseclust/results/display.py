"""How results print in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .pose import Pose

_MOST_LISTED = 20
_LOST = 0.5  # radians: a direction with a wider standard deviation may lie anywhere in its hemisphere


def direction_unknown(pose: Pose) -> bool:
    """Whether the matches of two calibrated views leave the direction of travel open."""
    std = 0.0 if pose.gaussian.direction is None else pose.parameters["translation"].std
    return bool(np.linalg.norm(std) > _LOST)


def _facts(pose: Pose) -> dict[str, str]:
    facts = {"model": pose.model, "matches": str(len(pose.indices)), "noise": f"{pose.noise:.3g}"}
    if pose.noise_source == "assumed":
        facts["noise"] += " (assumed)"
    if pose.misfit:
        facts["misfit"] = f"{pose.misfit:.3g}"
    if pose.log_odds is not None:
        facts["log odds"] = f"{pose.log_odds:.1f}"
    if pose.template is not None:
        facts["template"] = str(pose.template)
    if pose.layout is not None:
        facts["layout"] = pose.layout
    if direction_unknown(pose):
        facts["direction of travel"] = "unknown"
    if pose.twin is not None:
        facts["twin probability"] = f"{pose.twin_probability:.2g}"
    return facts


def _summary(pose: Pose) -> str:
    return ", ".join(f"{name} {value}" if name != "model" else value for name, value in _facts(pose).items())


def estimate_text(value: float, std: float, digits: int) -> str:
    """A value with its standard deviation, unless that is only rounding."""
    return f"{value + 0.0:.{digits}g}" + (f" +- {std:.2g}" if std > 1e-14 * abs(value) else "")


def matrix_text(pose: Pose, digits: int = 8) -> str:
    """Each entry with its standard deviation, in aligned columns."""
    cells = [
        [estimate_text(value, std, digits) for value, std in zip(*row, strict=True)]
        for row in zip(pose.matrix, pose.std, strict=True)
    ]
    widths = np.char.str_len(cells).max(axis=0)
    return "\n".join("  " + "   ".join(map(str.rjust, row, widths, strict=True)) for row in cells)


def pose_text(pose: Pose) -> str:
    return f"Pose({_summary(pose)})\n{matrix_text(pose)}"


def listing(poses: Sequence[Pose], heading: str) -> str:
    lines = [heading, *(f"  {index}: {_summary(pose)}" for index, pose in enumerate(poses[:_MOST_LISTED]))]
    return "\n".join([*lines, f"  and {len(poses) - _MOST_LISTED} more"] if len(poses) > _MOST_LISTED else lines)


def html_table(poses: Sequence[Pose], heading: str) -> str:
    rows = "".join(
        f"<tr><th>{index}</th><td>{escape(_summary(pose))}</td><td><pre>{escape(matrix_text(pose))}</pre></td></tr>"
        for index, pose in enumerate(poses[:_MOST_LISTED])
    )
    return f"<table><caption>{escape(heading)}</caption>{rows}</table>"
