"""The Markov random field: its poses, its edges and its energy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..extras import require
from ..kernels.records import Array
from ..results import Clustering
from .style import COLOURS, MARKERS, axes_for, legend_below, names_for, points_of, scatter_by_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {"angle": "turn (degrees)"} | {axis: f"{axis} of the src centre" for axis in "xyz"}
_MARGIN = 0.35  # of the view round the clusters, as a share of their extent


def _coordinates(field: Array, centre: Array) -> dict[str, Array]:
    """Readable numbers for each affine map of the field."""
    linear, moved = field[:, :-1, :-1], field @ np.append(centre, 1)
    found = dict(zip("xyz", (moved[:, :-1] / moved[:, -1:]).T, strict=False))
    if linear.shape[1] == linear.shape[2]:
        trace = np.trace(linear, axis1=1, axis2=2)
        found["scale"] = np.abs(np.linalg.det(linear)) ** (1 / len(centre))
        if len(centre) == 2:
            found["angle"] = np.degrees(np.arctan2(linear[:, 1, 0] - linear[:, 0, 1], trace))
        else:
            twice_sine = np.linalg.norm(linear - linear.transpose(0, 2, 1), axis=(1, 2)) / np.sqrt(2)
            found["angle"] = np.degrees(np.arctan2(twice_sine, trace - found["scale"]))
    return found


def pose_space(
    result: Clustering,
    src: ArrayLike,
    coordinates: Sequence[str] = ("x", "y"),
    *,
    names: Sequence[str] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each match's own pose as a point: the matches of one object gather, and outliers lie scattered.

    The view is fitted to the clusters, so the wildest outliers lie outside it.

    Parameters
    ----------
    src : (n, d) array_like
        The `src` that gave the result.
    coordinates : two or three of {"x", "y", "z", "angle", "scale"}
        Where the pose puts the centre of `src`, its turn in degrees, and its zoom. "pnp" has only "x" and "y".
    result, names, legend, ax
        As for `matches`.
    """
    points, names = points_of(result, "src", src), names_for(names, len(result.poses))
    known = np.isfinite(result.field).all(axis=(1, 2))
    if known.any():
        offered = _coordinates(result.field[known], points.mean(axis=0))
    else:
        offered = dict.fromkeys([*_TITLES, "scale"], np.empty(0))
    if len(coordinates) not in (2, 3) or not set(coordinates) <= set(offered):
        raise ValueError(f"coordinates must be two or three of {', '.join(offered)}; got {coordinates!r}")
    at, labels = np.column_stack([offered[name] for name in coordinates]), result.labels[known]
    axes = axes_for(ax, len(coordinates))
    axes.set(**{f"{axis}label": _TITLES.get(name, name) for axis, name in zip("xyz", coordinates, strict=False)})
    if (labels >= 0).any():
        # The bulk of each cluster, and the middle half of everything: a lone cluster must not fill the view.
        groups = [np.percentile(at[labels == label], [10, 90], axis=0) for label in np.unique(labels[labels >= 0])]
        bounds = np.vstack([*groups, np.percentile(at, [25, 75], axis=0)])
        margin = _MARGIN * np.ptp(bounds, axis=0)
        low, high = bounds.min(axis=0) - margin, bounds.max(axis=0) + margin
        axes.set(**{f"{axis}lim": (a, b) for axis, a, b in zip("xyz", low, high, strict=False) if a < b})
        if len(coordinates) == 3:  # 3D Axes do not clip
            at[((at < low) | (at > high)).any(axis=1)] = np.nan
    scatter_by_label(axes, at, labels, names, legend)
    return axes


def edges(result: Clustering, points: ArrayLike, *, legend: bool = True, ax: Axes | None = None) -> Axes:
    """Draw the field's graph: dark lines join neighbours whose poses agree, and pale dotted ones are cut.

    The arguments are those of `matches`.
    """
    at = points_of(result, "points", points)
    table = np.array(list(result.to_networkx().edges(data="cut")), np.int64).reshape(-1, 3)
    axes, cut, solid = axes_for(ax, at.shape[1]), table[:, 2] > 0, at.shape[1] == 3
    scatter_by_label(axes, at, result.labels, names_for(None, len(result.poses)), legend=False)
    looks = (
        ("kept", ~cut, {"color": "black", "linewidth": 0.6, "zorder": 2.5}),
        ("cut", cut, {"color": "#D9A66B", "linewidth": 0.5, "linestyle": ":", "zorder": 1}),
    )
    if solid:
        lines = require("mpl_toolkits.mplot3d.art3d", "plot").Line3DCollection
    else:
        lines = require("matplotlib.collections", "plot").LineCollection
    drawn = [
        axes.add_collection(lines(at[table[rows, :2]], label=f"{name} edges ({rows.sum():,})", **look), autolim=False)
        for name, rows, look in looks
        if rows.any()
    ]
    if legend and drawn:
        legend_below(axes, drawn)
    axes.set_aspect("equal")
    return axes


def energy(result: Clustering, which: str = "U", *, ax: Axes | None = None) -> Axes:
    """Draw an energy and its terms as the engine lowered it.

    Parameters
    ----------
    result : Clustering
    which : {"U", "E"}
        The field's energy by sweep of site moves, or the labelling's by cluster move.
    ax : Axes, optional
    """
    if which not in ("U", "E"):
        raise ValueError(f"which must be 'U' or 'E'; got {which!r}")
    terms, axes = dict(getattr(result.energy, which)), axes_for(ax)
    total = terms.pop("total")
    every = max(len(total) // 12, 1)
    drawn = axes.plot(total, color="black", linewidth=2.2, marker=".", markevery=every, label="total")
    for (name, values), colour, marker in zip(terms.items(), COLOURS, MARKERS, strict=False):
        drawn += axes.plot(values, "--", color=colour, marker=marker, markersize=4, markevery=every, label=name)
    axes.set(xlabel="sweep" if which == "U" else "cluster move", ylabel=f"{which} (nats)")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    legend_below(axes, drawn)
    return axes
