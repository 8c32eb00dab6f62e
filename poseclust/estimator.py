"""`find_poses` as a scikit-learn clusterer."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from .api import find_poses
from .field.settings import MRF
from .inputs.validation import check_length
from .kernels.records import Array
from .results import Pose

_SRC_COLUMNS = {4: 2, 5: 3, 6: 3}  # by the number of columns
_TAIL = 5.0  # degrees of freedom of the Student-t that new matches are judged by
_LEAST_NOISE = 1e-7  # as a share of the scene's size, so that exact data has a finite density


def _log_student(squares: Array, variance: Array | float, dimension: int) -> Array:
    constant = math.lgamma((_TAIL + dimension) / 2) - math.lgamma(_TAIL / 2)
    log_volume = dimension / 2 * np.log(_TAIL * math.pi * variance)
    return constant - log_volume - (_TAIL + dimension) / 2 * np.log1p(squares / (_TAIL * variance))


class PoseClustering(ClusterMixin, BaseEstimator):
    """Cluster matches by the pose that they follow. Outliers get the label -1.

    Each row of X is a match: (x, y, x', y') in 2D, (x, y, z, x', y', z') in 3D, or (x, y, z, u, v) for "pnp".

    Parameters
    ----------
    model, threshold, prior, reflection, camera, distortion, camera2, distortion2, max_poses, method, mrf
        As for `find_poses`.
    noise : float, optional
        Standard deviation of `dst` along one axis. It is learnt for each pose when absent.
    random_state : int, RandomState or None
        The seed. None draws one from NumPy's global generator.

    Attributes
    ----------
    labels_ : (n,) ndarray
        Each row's index into `poses_`, or -1.
    poses_ : tuple of Pose
        Strongest first.
    probabilities_ : (n,) ndarray
        The probability of each row's label.
    clustering_ : Clustering
        The whole result, with the field, the energies and the `reason` if nothing was found.
    weights_ : (len(poses_) + 1,) ndarray
        The share of matches expected from each pose, and last from outliers.
    extent_ : (d,) ndarray
        The sides of the box over which outliers' `dst` points are taken to be spread.
    n_features_in_, feature_names_in_
        As for any scikit-learn estimator.
    """

    def __init__(
        self,
        model: str = "homography",
        *,
        noise: float | None = None,
        threshold: float | None = None,
        prior: Any = None,
        reflection: bool | None = None,
        camera: Any = None,
        distortion: ArrayLike | str | None = None,
        camera2: Any = None,
        distortion2: ArrayLike | None = None,
        max_poses: int | None = None,
        method: str = "icm",
        mrf: MRF | None = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.noise = noise
        self.threshold = threshold
        self.prior = prior
        self.reflection = reflection
        self.camera = camera
        self.distortion = distortion
        self.camera2 = camera2
        self.distortion2 = distortion2
        self.max_poses = max_poses
        self.method = method
        self.mrf = mrf
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        *,
        scores: ArrayLike | None = None,
        scales: ArrayLike | None = None,
        angles: ArrayLike | None = None,
    ) -> Self:
        """Find the poses. `y` is ignored; `scores`, `scales` and `angles` are those of `find_poses`."""
        check_length("X", X)
        src, dst = self._split(validate_data(self, X, dtype=np.float64))
        state = self.random_state
        found = find_poses(
            src,
            dst,
            self.model,
            noise=self.noise,
            threshold=self.threshold,
            scores=scores,
            scales=scales,
            angles=angles,
            prior=self.prior,
            reflection=self.reflection,
            camera=self.camera,
            distortion=self.distortion,
            camera2=self.camera2,
            distortion2=self.distortion2,
            max_poses=self.max_poses,
            method=self.method,
            seed=int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31 - 1)),
            mrf=self.mrf,
        )
        self.clustering_, self.poses_ = found, found.poses
        self.labels_, self.probabilities_ = found.labels, found.probabilities
        # One more outlier than was seen, so that a clean training set does not rule them out.
        counts = np.array([*(len(pose.indices) for pose in found.poses), (found.labels < 0).sum() + 1])
        self.weights_ = counts / counts.sum()
        low, high = np.percentile(dst, [5, 95], axis=0)  # a few wild points must not stretch the box
        sides = (high - low) / 0.9
        self.extent_ = np.maximum(sides, 0.01 * sides.max() or 1.0)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each match's most probable pose, or -1.

        Matches are judged one by one, without the neighbours that `fit` consults, so on the training rows a few
        labels can differ from `labels_`.
        """
        best = self._log_joint(X).argmax(axis=1)
        return np.where(best == len(self.poses_), -1, best)

    def score_samples(self, X: ArrayLike) -> Array:
        """The log density of each `dst` point given its `src` point, under the poses and the outliers together."""
        return logsumexp(self._log_joint(X), axis=1)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean of `score_samples`. On held-out matches it compares models and settings without labels."""
        return float(self.score_samples(X).mean())

    def _split(self, X: Array) -> tuple[Array, Array]:
        if X.shape[1] not in _SRC_COLUMNS:
            raise ValueError(
                f"X has {X.shape[1]} feature(s), but a row must be a match: 4 columns in 2D, 6 in 3D, or 5 for 'pnp'"
            )
        middle = _SRC_COLUMNS[X.shape[1]]
        return X[:, :middle], X[:, middle:]

    def _log_joint(self, X: ArrayLike) -> Array:
        """Log of weight times density: a column for each pose, then one for outliers."""
        check_is_fitted(self)
        src, dst = self._split(validate_data(self, X, dtype=np.float64, reset=False))
        background = np.full(len(src), -np.log(self.extent_).sum())
        densities = [self._log_density(pose, src, dst) for pose in self.poses_]
        return np.column_stack([*densities, background]) + np.log(self.weights_)

    def _log_density(self, pose: Pose, src: Array, dst: Array) -> Array:
        size, dimension = float(self.extent_.max()), dst.shape[1]
        variance = max(pose.noise, _LEAST_NOISE * size) ** 2
        with np.errstate(all="ignore"):  # a point on a homography's horizon has no image
            distances = pose.distances(src, dst)
            if not pose.pose_class.maps_points:  # anywhere along the epipolar line
                density = _log_student(distances**2, variance, 1) - math.log(size)
            else:
                doubt = np.trace(pose.transform_covariance(src), axis1=1, axis2=2) / dimension
                density = _log_student(distances**2, variance + doubt, dimension)
        possible = np.isfinite(density) & (distances <= (math.inf if self.threshold is None else self.threshold))
        return np.where(possible, density, -np.inf)
