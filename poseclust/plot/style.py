"""What all the pictures share: the look of each pose, the Axes, and the legend."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..extras import require
from ..inputs.validation import as_points
from ..kernels.records import Array
from ..results import Clustering

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette. Seven colours and eight shapes share no factor, so 56 poses all differ.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
MARKERS = ("o", "s", "^", "D", "v", "P", "<", "p")
GREY = "#707070"
_MOST_IN_LEGEND = 10
_VEIL = 0.3  # how far a photograph is faded towards white, so that marks stand out


def style_of(label: int) -> dict[str, Any]:
    """The "color" and "marker" of a pose's index, or of the outliers for -1, as Matplotlib keywords."""
    if label < 0:
        return {"color": GREY, "marker": "x"}
    return {"color": COLOURS[label % len(COLOURS)], "marker": MARKERS[label % len(MARKERS)]}


def axes_for(ax: Axes | None, dimension: int = 2) -> Any:
    if ax is None:
        figure = require("matplotlib.pyplot", "plot").figure(layout="constrained")
        return figure.add_subplot(projection="3d" if dimension == 3 else None)
    if (ax.name == "3d") != (dimension == 3):
        raise ValueError(f"ax must be {dimension}D for this picture; make 3D Axes with projection='3d'")
    return ax


def points_of(result: Clustering, name: str, value: ArrayLike) -> Array:
    points = as_points(name, value)
    if len(points) != len(result.labels):
        raise ValueError(f"{name} must have a row for each of the {len(result.labels)} matches; got {len(points)}")
    return points


def names_for(names: Sequence[str] | None, count: int) -> Sequence[str]:
    if names is not None and len(names) != count:
        raise ValueError(f"names must have an entry for each of the {count} poses; got {len(names)}")
    return [f"pose {label}" for label in range(count)] if names is None else names


def show_image(ax: Any, image: ArrayLike, left: float = 0.0) -> None:
    height, width = np.shape(image)[:2]
    ax.imshow(image, cmap="gray", alpha=1 - _VEIL, extent=(left - 0.5, left + width - 0.5, height - 0.5, -0.5))


def scatter_by_label(ax: Any, points: Array, labels: Array, names: Sequence[str], legend: bool, ends: int = 1) -> None:
    """One collection for each pose and one for the outliers, labelled with their counts. A match has `ends` points."""
    area = float(np.clip(16000 / max(len(points), 1), 11, 24))
    flat = {"depthshade": False} if points.shape[1] == 3 else {}
    drawn = []
    for label, name in [*enumerate(names), (-1, "outliers")]:
        own = points[labels == label]
        look: dict[str, Any] = {"edgecolors": "black", "linewidths": 0.3, "zorder": 3, "s": area}
        if label < 0:
            look = {"linewidths": 0.7, "alpha": 0.7, "zorder": 2, "s": 0.7 * area}
            if ax.images:  # grey is lost on a photograph
                look |= {"color": "black", "s": area}
        if len(own):
            drawn.append(ax.scatter(*own.T, label=f"{name} ({len(own) // ends:,})", **(style_of(label) | look | flat)))
    if legend and drawn:
        shown = drawn if len(drawn) <= _MOST_IN_LEGEND else [*drawn[: _MOST_IN_LEGEND - 1], drawn[-1]]
        legend_below(ax, shown)


def legend_below(ax: Any, handles: list[Any]) -> None:
    """Under the Axes and its labels, where it hides no data."""
    transforms = require("matplotlib.transforms", "plot")
    drop = 40 if ax.name == "3d" else 34 if ax.get_xlabel() else 18 if ax.axison else 2
    anchor = transforms.offset_copy(ax.transAxes, ax.figure, y=-drop, units="points")
    inches = ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi
    longest = max(len(handle.get_label()) for handle in handles)
    columns = max(int(inches / (0.1 + 0.06 * longest)), 1)
    legend = ax.legend(
        handles, [handle.get_label() for handle in handles], loc="upper center", bbox_to_anchor=(0.5, 0),
        bbox_transform=anchor, ncols=columns, frameon=False, fontsize="small", markerscale=1.6,
        handletextpad=0.3, columnspacing=1.0,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set_parse_math(False)
