"""Synthetic scenes with known poses, for every registered pose class, and how answers to them are scored."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

import poseclust
from poseclust.models import CLASSES
from poseclust.models.kinds.point_map import mapped_by

CAMERA = np.array([[900.0, 0, 640], [0, 900, 480], [0, 0, 1]])


project = mapped_by


@dataclass
class World:
    model: str
    src: np.ndarray
    dst: np.ndarray
    labels: np.ndarray
    exact: np.ndarray  # dst without its noise
    matrices: list
    noise: float
    camera: np.ndarray

    @property
    def lens(self):
        """The keyword that a class with a camera needs."""
        return {"camera": self.camera} if any(each.needs_camera for each in CLASSES if each.name == self.model) else {}

    def call(self, function, **options):
        return function(self.src, self.dst, self.model, **(self.lens | options))

    def find_poses(self, **options):
        return self.call(poseclust.find_poses, **options)

    def find_pose(self, **options):
        return self.call(poseclust.find_pose, **options)

    def fit_pose(self, **options):
        return self.call(poseclust.fit_pose, **options)

    def take(self, rows):
        return replace(self, src=self.src[rows], dst=self.dst[rows], labels=self.labels[rows], exact=self.exact[rows])

    def error(self, pose, label=0):
        """The worst distance of a noiseless match from the pose."""
        return pose.distances(self.src[self.labels == label], self.exact[self.labels == label]).max()


def world(kind, poses=1, each=40, outliers=0, noise=0.5, seed=0):
    """Objects 200 units wide on a grid, with `each` true matches, and wrong matches anywhere among them."""
    rng, side = np.random.default_rng(seed), max(math.ceil(math.sqrt(poses)), 3)
    camera = CAMERA * [side / 3, side / 3, 1]  # stands back to see them all
    places = [(330 * (k % side - side // 2), 330 * (k // side) - 150) + rng.uniform(-20, 20, 2) for k in range(poses)]
    sources, targets, matrices = zip(*(kind.example(rng, each, place, camera) for place in places), strict=True)
    src, exact = np.vstack(sources), np.vstack(targets)
    src = np.vstack([src, rng.uniform(src.min(0), src.max(0), (outliers, src.shape[1]))])
    exact = np.vstack([exact, rng.uniform(exact.min(0) - 100, exact.max(0) + 100, (outliers, exact.shape[1]))])
    labels = np.r_[np.repeat(np.arange(poses), each), np.full(outliers, -1)]
    dst = exact + rng.normal(0, noise, exact.shape)
    return World(kind.name, src, dst, labels, exact, list(matrices), noise, camera).take(rng.permutation(len(src)))


def sized(kind, matches, wrong, poses=1, seed=0):
    """A world of so many matches, of which the share `wrong` are outliers. Denser matches are more precise."""
    each = max(round(matches * (1 - wrong) / poses), 1)
    return world(kind, poses, each, matches - poses * each, 0.5 / max(each / 1000, 1) ** 0.5, seed)


def inlier_f1(truth, rows):
    """Of the rows that were kept, against the labels."""
    return 2 * np.count_nonzero(truth[rows] >= 0) / (len(rows) + np.count_nonzero(truth >= 0))


def agreement(truth, found):
    """The share of labels that agree, under the best pairing of clusters."""
    counts = np.zeros((truth.max() + 2, found.max() + 2))
    np.add.at(counts, (truth + 1, found + 1), 1)
    return (counts[0, 0] + counts[1:, 1:][linear_sum_assignment(-counts[1:, 1:])].sum()) / len(truth)


def kind_of(name, dimension=2):
    return next(each for each in CLASSES if (each.name, each.src_dimension) == (name, dimension))
