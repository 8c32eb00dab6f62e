"""How much of a template a pose's matches show."""

import math

import numpy as np
from scipy.spatial import KDTree

from ..kernels.records import Array
from .clouds import thinned, within_hull


def _share_in_patches(keypoints: Array, matched: Array) -> float:
    """The share of the keypoints that lie in matched patches, however sparsely those are matched.

    If matches are drawn at some rate from a part of the keypoints, that rate shows among each match's neighbours, and
    the part is the rate over the whole template divided by it.
    """
    neighbours = math.isqrt(len(keypoints))  # the usual balance of a neighbour estimate's bias and variance
    nearest = KDTree(keypoints).query(thinned(keypoints[matched]), neighbours + 1)[1][:, 1:]
    overall = (np.count_nonzero(matched) - 1) / (len(keypoints) - 1)
    return overall / max(matched[nearest].mean(), overall)


def cover(keypoints: Array, matched: Array) -> float:
    """The share of a template that the `matched` ones among its `keypoints` show.

    Their hull counts every gap between them as seen, and their patches count none. A gap may be glare or another
    print, so it counts half.
    """
    if np.count_nonzero(matched) < 2:
        return float(matched.mean())
    spanned = within_hull(keypoints, keypoints[matched]).mean()
    return float(spanned + _share_in_patches(keypoints, matched)) / 2
