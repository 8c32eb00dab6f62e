"""From OpenCV's keypoints and matches to arrays."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array

_NO_ANGLE = -1  # what a detector that finds no orientation writes


class KeypointMatches(NamedTuple):
    """Matched keypoints, a row for each match.

    Attributes
    ----------
    src, dst : (n, 2) ndarray
    scores : (n,) ndarray
        Higher is more trusted: one minus Lowe's ratio where there are runners-up, else minus the descriptor distance.
    scales, angles : (n,) ndarray or None
        Size ratio dst / src, and turn in radians from +x towards +y. None if the detector gives no size or no angle.
    matches : tuple of cv2.DMatch
        The match behind each row, as `cv2.drawMatches` takes them.
    """

    src: Array
    dst: Array
    scores: Array
    scales: Array | None
    angles: Array | None
    matches: tuple[Any, ...]

    @property
    def hints(self) -> dict[str, Any]:
        """The keywords for ``find_pose(src, dst, **hints)``, `find_poses`, `find_objects` and `filter_matches`."""
        return {"scores": self.scores, "scales": self.scales, "angles": self.angles}


def _ranked(matches: Iterable[Any]) -> list[Sequence[Any]]:
    """Each query's candidates, nearest first."""
    groups = [[each] if hasattr(each, "queryIdx") else each for each in matches]
    try:
        return [sorted(group, key=lambda match: match.distance) for group in groups if len(group)]
    except TypeError, AttributeError:
        raise ValueError("matches must hold cv2.DMatch objects, or lists of them as knnMatch returns") from None


def _frames(name: str, keypoints: Sequence[Any], indices: list[int]) -> Array:
    """Rows of x, y, size and angle in degrees."""
    for row, index in enumerate(indices):
        if not 0 <= index < len(keypoints):
            raise ValueError(
                f"match {row} points to keypoint {index}, but {name} has {len(keypoints)}; "
                "keypoints_src belongs to the matcher's first (query) argument"
            )
    try:
        frames = [(*each.pt, each.size, each.angle) for each in map(keypoints.__getitem__, indices)]
    except AttributeError:
        raise ValueError(f"{name} must hold cv2.KeyPoint objects") from None
    return np.array(frames, float).reshape(-1, 4)


def from_keypoints(
    keypoints_src: Sequence[Any], keypoints_dst: Sequence[Any], matches: Iterable[Any], *, ratio: float | None = None
) -> KeypointMatches:
    """Turn OpenCV's keypoints and matches into points, with the hints that speed the search.

    Parameters
    ----------
    keypoints_src, keypoints_dst : sequence of cv2.KeyPoint
        Those of the matcher's first (query) and second (train) argument.
    matches : sequence of cv2.DMatch, or of sequences of them
        From `match`, `knnMatch` or `radiusMatch`. Of each query's candidates the nearest is used.
    ratio : float, optional
        Lowe's test: keep a match only if its distance is under this share of the runner-up's. A match with no
        runner-up cannot pass. It needs ``knnMatch(..., k=2)``.

    Returns
    -------
    KeypointMatches

    Raises
    ------
    ValueError
        If a match points to no keypoint, or `ratio` is out of range or has no runners-up to test.
    """
    groups = _ranked(matches)
    nearest = np.array([group[0].distance for group in groups], float)
    runner_up = np.array([group[1].distance if len(group) > 1 else 0.0 for group in groups], float)
    has_runners_up = any(len(group) > 1 for group in groups)
    ratios = np.divide(nearest, runner_up, out=np.ones(len(groups)), where=runner_up > 0)
    scores = 1 - ratios if has_runners_up else -nearest
    if ratio is not None:
        if not 0 < ratio <= 1:
            raise ValueError(f"ratio must be above 0 and at most 1; got {ratio!r}")
        if groups and not has_runners_up and len({group[0].trainIdx for group in groups}) > 1:
            raise ValueError("ratio needs each match's runner-up: use knnMatch(..., k=2)")
        passed = np.flatnonzero(ratios < ratio)
        groups, scores = [groups[row] for row in passed], scores[passed]

    best = tuple(group[0] for group in groups)
    src = _frames("keypoints_src", keypoints_src, [match.queryIdx for match in best])
    dst = _frames("keypoints_dst", keypoints_dst, [match.trainIdx for match in best])
    sized = (src[:, 2] > 0).all() and (dst[:, 2] > 0).all()
    oriented = (src[:, 3] != _NO_ANGLE).all() and (dst[:, 3] != _NO_ANGLE).all()
    scales = dst[:, 2] / src[:, 2] if sized else None
    angles = np.radians((dst[:, 3] - src[:, 3] + 180) % 360 - 180) if oriented else None
    return KeypointMatches(src[:, :2].copy(), dst[:, :2].copy(), scores, scales, angles, best)
