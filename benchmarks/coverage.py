"""Do the regions hold the truth as often as they say?"""

import numpy as np
from scipy.stats import chi2

from poseclust import find_pose

from .measure import Table, draw
from .scenes import kind_of, world
from .sets import load

_LEVELS = np.array([0.5, 0.68, 0.8, 0.9, 0.95, 0.99])
_FEWEST = 80  # inliers that are worth halving


def _covered(errors, covariances):
    squares = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)
    return (squares[:, None] < chi2.ppf(_LEVELS, errors.shape[1])).mean(axis=0)


def _ideal(seed):
    scene = world(kind_of("homography"), each=100, outliers=100, seed=seed)
    pose, true = scene.find_pose(), scene.take(scene.labels == 0)
    return _covered(pose.transform(true.src) - true.exact, pose.transform_covariance(true.src))


def _halves(scenes, model, cells):
    """The black and the white squares of a chequerboard over each scene's inliers, fitted apart."""
    for scene in scenes:
        whole = find_pose(scene["src"], scene["dst"], model)
        if whole is None or len(whole.indices) < _FEWEST:
            continue
        src, dst = (np.float64(scene[side][whole.indices]) for side in ("src", "dst"))
        black = ((src - src.min(axis=0)) / np.ptp(src, axis=0) * (cells - 1e-6)).astype(int).sum(axis=1) % 2 == 0
        a, b = (find_pose(src[half], dst[half], model) for half in (black, ~black))
        if a is None or b is None:
            yield np.zeros(len(_LEVELS))
        else:
            yield _covered(
                a.transform(src) - b.transform(src), a.transform_covariance(src) + b.transform_covariance(src)
            )


def coverage(options):
    lines = {"ideal noise": [_ideal(options.seed + seed) for seed in range(min(options.largest, 500))]}
    for name, folder, model, cells in (("photographs", "oxford", "homography", 4), ("scans", "rigid3d", "rigid", 3)):
        if options.data and (shares := list(_halves(load(options.data, folder), model, cells))):
            lines[f"halves of {name}"] = shares
    table = Table("Observed coverage, by stated coverage", "matches", "scenes", *map(float, _LEVELS))
    for name, shares in lines.items():
        table.add(name, len(shares), *map(float, np.mean(shares, axis=0)))
    if options.plots:
        curves = {name: list(zip(_LEVELS, np.mean(shares, axis=0), strict=True)) for name, shares in lines.items()}
        curves["as stated"] = list(zip(_LEVELS, _LEVELS, strict=True))
        draw(options.plots / "coverage.png", {"Coverage of the error regions": curves}, "stated", "observed", "")
