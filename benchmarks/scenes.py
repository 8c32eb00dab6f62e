"""Synthetic scenes with known poses, for every registered pose class, and how answers to them are scored."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.stats import special_ortho_group

import poseclust
from poseclust.models import CLASSES

CAMERA = np.array([[900.0, 0, 640], [0, 900, 480], [0, 0, 1]])


def project(matrix, points):
    image = points @ matrix[:, :-1].T + matrix[:, -1]
    return image[:, :-1] / image[:, -1:]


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
        """The keyword that `pnp` needs."""
        return {"camera": self.camera} if self.model == "pnp" else {}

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


def _body(kind, rng, place, count, camera):
    """src, exact dst and the matrix of one object."""
    size, depth = kind.src_dimension, camera[0, 0]
    src = rng.uniform(-100, 100, (count, size))
    if kind.name == "fundamental":
        solid, centre = rng.uniform(-100, 100, (count, 3)), np.array([*place, depth])
        turn, shift = Rotation.from_rotvec(0.35 * special_ortho_group.rvs(3, random_state=rng)[0]), rng.normal(0, 40, 3)
        view = np.c_[camera, np.zeros(3)]
        return project(view, solid + centre), project(view, turn.apply(solid) + centre + shift), None
    matrix = np.eye(size + 1)
    if kind.name != "translation":
        matrix[:size, :size] = special_ortho_group.rvs(size, random_state=rng)
    if kind.name in ("similarity", "affine", "homography"):
        matrix[:size, :size] *= rng.uniform(0.7, 1.2)
    if kind.name in ("affine", "homography"):
        matrix[:size, :size] += rng.uniform(-0.15, 0.15, (size, size))
    if kind.name == "homography":
        matrix[2, :2] = rng.choice([-1, 1], 2) * rng.uniform(4e-4, 9e-4, 2)
    move = np.eye(size + 1)
    move[:2, -1] = place
    if kind.name == "pnp":
        move[2, 3] = depth
    matrix = move @ matrix
    return src, project(camera @ matrix[:3] if kind.name == "pnp" else matrix, src), matrix


def world(kind, poses=1, each=40, outliers=0, noise=0.5, seed=0):
    """Objects 200 units wide on a grid, with `each` true matches, and wrong matches anywhere among them."""
    rng, side = np.random.default_rng(seed), max(math.ceil(math.sqrt(poses)), 3)
    camera = CAMERA * [side / 3, side / 3, 1]  # stands back to see them all
    places = [(330 * (k % side - side // 2), 330 * (k // side) - 150) + rng.uniform(-20, 20, 2) for k in range(poses)]
    sources, targets, matrices = zip(*(_body(kind, rng, place, each, camera) for place in places), strict=True)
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
