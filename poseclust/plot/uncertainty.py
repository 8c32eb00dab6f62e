"""Outlines, and the regions in which their corners probably lie."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from ..extras import require
from ..inputs.validation import as_floats, as_points, positive_number
from ..kernels.records import Array
from ..results import Clustering, Pose
from .style import COLOURS, axes_for, names_for, style_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TURN = np.linspace(0, 2 * np.pi, 65)
_CIRCLE = np.array([np.cos(_TURN), np.sin(_TURN)])
# Corners of a box that differ in one bit of their index share an edge.
_BOX_EDGES = [(a, b) for a, b in combinations(range(8), 2) if a ^ b in (1, 2, 4)]


def _halo(width: float) -> list[Any]:
    return [require("matplotlib.patheffects", "plot").withStroke(linewidth=width, foreground="white")]


def ellipses(
    centres: ArrayLike,
    covariances: ArrayLike,
    *,
    probability: float = 0.95,
    magnify: float = 1.0,
    color: Any = COLOURS[0],
    ax: Axes | None = None,
) -> Axes:
    """Draw the region that holds each Gaussian point with the given probability: in 3D, its three principal rings.

    Parameters
    ----------
    centres : (m, d) array_like
    covariances : (m, d, d) array_like
        As from `Pose.transform_covariance`.
    probability : float
    magnify : float
        Enlarge the regions this many times; they are often smaller than a pixel.
    color : Matplotlib colour
    ax : Axes, optional
    """
    at, spreads = as_points("centres", centres), as_floats("covariances", covariances)
    count, dimension = at.shape
    if spreads.shape != (count, dimension, dimension) or not np.isfinite(spreads).all():
        raise ValueError(f"covariances must be finite, of shape {(count, dimension, dimension)}; got {spreads.shape}")
    if not 0 < probability < 1:
        raise ValueError(f"probability must lie between 0 and 1; got {probability!r}")
    radius = positive_number("magnify", magnify) * np.sqrt(chdtri(dimension, 1 - probability))
    variances, directions = np.linalg.eigh(spreads)
    axes = axes_for(ax, dimension)
    for centre, semi_axes in zip(at, radius * directions * np.sqrt(variances.clip(0))[:, None], strict=True):
        for plane in combinations(range(dimension), 2):
            ring = centre[:, None] + semi_axes[:, plane] @ _CIRCLE
            if dimension == 2:
                axes.fill(*ring, facecolor=(color, 0.45), edgecolor="black", linewidth=0.8, zorder=5)
            else:
                axes.plot(*ring, color=color, linewidth=0.8, zorder=5)
    return axes


def _path(outline: Array, box: bool) -> Array:
    """The points of one line that draws the outline, with NaN where the pen lifts."""
    if not box:
        return np.vstack([outline, outline[:1]])
    return np.vstack([[outline[a], outline[b], np.full_like(outline[0], np.nan)] for a, b in _BOX_EDGES])


def _name_place(outline: Array, box: bool, y_down: bool) -> Array:
    """The middle of a polygon's top edge, or a point clear above a box."""
    up = -1 if y_down else 1
    if box:
        heights = up * outline[:, -1]
        return np.append(outline[:, :-1].mean(axis=0), up * (heights.max() + 0.1 * np.ptp(heights)))
    middles = (outline + np.roll(outline, 1, axis=0)) / 2
    return middles[np.argmax(up * middles[:, -1])]


def outlines(
    poses: Clustering | Pose | Sequence[Pose],
    corners: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    probability: float = 0.95,
    magnify: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw where each pose puts a shape, with an error ellipse at each corner.

    Parameters
    ----------
    poses : Clustering, Pose or sequence of Pose
    corners : (m, d) array_like, optional
        A polygon in `src`; eight 3D points are a box, in the order of ``itertools.product``. By default each pose's own
        template, which the poses of `find_objects` have.
    names : sequence of str, optional
        Written on top of each outline.
    probability, magnify, ax
        As for `ellipses`. A note on the Axes states a magnification.
    """
    listed = poses.poses if isinstance(poses, Clustering) else [poses] if isinstance(poses, Pose) else poses
    if corners is None and any(pose.corners is None for pose in listed):
        raise ValueError("corners is needed: only the poses of find_objects know their template's")
    titles = names_for(names, len(listed))
    axes: Any = ax
    for label, pose in enumerate(listed):
        shape = as_points("corners", pose.corners if corners is None else corners)
        outline, colour = pose.transform(shape), style_of(label)["color"]
        axes, box = axes_for(axes, outline.shape[1]), shape.shape == (8, 3)
        axes.plot(*_path(outline, box).T, color=colour, lw=1.6, zorder=4, path_effects=_halo(2.8))
        ellipses(
            outline, pose.transform_covariance(shape), probability=probability, magnify=magnify, color=colour, ax=axes
        )
        if names is not None:
            plate = {"facecolor": "white", "edgecolor": colour, "boxstyle": "round,pad=0.2", "alpha": 0.9}
            top = _name_place(outline, box, axes.yaxis_inverted())
            look = {"ha": "center", "va": "bottom", "size": "small", "zorder": 6, "in_layout": False}
            axes.text(*top, titles[label], bbox=plate, parse_math=False, **look)
    axes = axes_for(None) if axes is None else axes
    if listed and magnify != 1:
        note = f"{100 * probability:g}% regions, enlarged {magnify:g} times"
        plate = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 2}
        write, height = (axes.text2D, 0.95) if axes.name == "3d" else (axes.text, 0.02)
        write(0.015, height, note, transform=axes.transAxes, size="small", bbox=plate, zorder=6)
    axes.set_aspect("equal")
    return axes
