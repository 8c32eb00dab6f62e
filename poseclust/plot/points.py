"""Matches, by the pose that holds them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..extras import require
from ..results import Clustering
from .style import axes_for, names_for, points_of, scatter_by_label, show_image, style_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAP = 0.04  # between the two sides of a pair, as a share of the first one's width


def matches(
    result: Clustering,
    points: ArrayLike,
    *,
    image: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Mark one end of each match with the colour and shape of its pose.

    Parameters
    ----------
    result : Clustering
    points : (n, 2) or (n, 3) array_like
        The `dst` that gave the result, or its `src`.
    image : array_like, optional
        A grey or RGB picture to draw under 2D points.
    names : sequence of str, optional
        For each pose, its name in the legend.
    legend : bool
    ax : Axes, optional
        3D for 3D points.
    """
    at, names = points_of(result, "points", points), names_for(names, len(result.poses))
    if image is not None and at.shape[1] == 3:
        raise ValueError("an image goes under 2D points, but these are 3D")
    axes = axes_for(ax, at.shape[1])
    if image is not None:
        show_image(axes, image)
        axes.set_axis_off()
        axes.autoscale(False)
    scatter_by_label(axes, at, result.labels, names, legend)
    axes.set_aspect("equal")
    return axes


def pairs(
    result: Clustering,
    src: ArrayLike,
    dst: ArrayLike,
    *,
    images: tuple[ArrayLike, ArrayLike] | None = None,
    lines: int = 12,
    names: Sequence[str] | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw two views side by side, y downwards, with the matches marked in both and some of them joined.

    Parameters
    ----------
    src, dst : (n, 2) array_like
    images : pair of array_like, optional
        The pictures that `src` and `dst` lie in.
    lines : int
        The most matches of each pose to join.
    result, names, legend, ax
        As for `matches`.
    """
    left, right = points_of(result, "src", src), points_of(result, "dst", dst)
    if left.shape[1] != 2 or right.shape[1] != 2:
        raise ValueError("pairs draws 2D points; draw each side of 3D matches with matches")
    names, axes = names_for(names, len(result.poses)), axes_for(ax)
    if images is not None:
        shift = np.shape(images[0])[1] * (1 + _GAP)
        show_image(axes, images[0])
        show_image(axes, images[1], shift)
        axes.set(xlim=(-0.5, shift + np.shape(images[1])[1]), ylim=(max(np.shape(each)[0] for each in images), -0.5))
        right[:, 0] += shift
    elif len(left):
        right += [left[:, 0].max() + 3 * _GAP * np.ptp(left[:, 0]), left[:, 1].min()] - right.min(axis=0)
        axes.yaxis.set_inverted(True)
    axes.set_axis_off()
    for label, pose in enumerate(result.poses):
        rows = np.random.default_rng(0).permutation(pose.indices)[:lines]
        segments, colour = np.stack([left[rows], right[rows]], axis=1), style_of(label)["color"]
        axes.add_collection(require("matplotlib.collections", "plot").LineCollection(segments, color=colour, lw=0.7))
    scatter_by_label(axes, np.vstack([left, right]), np.tile(result.labels, 2), names, legend, ends=2)
    axes.set_aspect("equal")
    return axes
