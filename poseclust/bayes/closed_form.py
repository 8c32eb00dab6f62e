"""The closed form for homogeneous observations, and the two ways to bring pixel noise to it without relinearising."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.validation import cholesky
from ..kernels.algebra import apply, linear_part, row_of, set_column
from ..kernels.jit import entry
from ..kernels.records import BLOCK, Array, Fit
from .priors import MatrixNormal
from .update import add_block, clear

_NINE = (4 * np.arange(3)[:, None] + np.arange(3)).ravel()
MOST_ALTERNATIONS = 20_000
_STILL = 1e-6  # the relative change of R at which the alternation stops


class HomogeneousPosterior(NamedTuple):
    mean: Array  # (3, 3)
    covariance: Array  # (9, 9), of mean.ravel()


@entry
def _sum_observations(fits: Array, sources: Array, targets: Array, precisions: Array) -> None:
    fit: Fit = fits[0]
    block = fit.block
    clear(fit)
    for first in range(0, len(sources), BLOCK):
        block.count = min(BLOCK, len(sources) - first)
        for i in range(block.count):
            precision = linear_part(precisions[first + i])
            block.weight[i] = 1
            set_column(block.src, 0, i, row_of(sources, first + i))
            set_column(block.pull, 0, i, apply(precision, row_of(targets, first + i)))
            for row in range(3):
                set_column(block.information, 4 * row, i, precision[row])
        add_block(fit, 3, 0)


def _sums(sources: Array, targets: Array, precisions: Array) -> tuple[Array, Array]:
    """sum inv(N) (x) s s' and sum inv(N) d (x) s."""
    fits = Fit.scratch()
    _sum_observations(fits, sources, targets, precisions)
    return fits["normal"][0][np.ix_(_NINE, _NINE)], fits["gradient"][0, _NINE]


def _inverse(precision: Array) -> Array:
    scale = np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    if not scale.all() or np.linalg.eigvalsh(precision / scale)[0] < 1e-13:
        raise ValueError("the points in s do not span three dimensions, so they cannot fix R; add points or a prior")
    return np.linalg.inv(precision / scale) / scale


def _homogeneous_points(name: str, value: ArrayLike) -> Array:
    points = np.array(value, dtype=float, order="C")
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"{name} must be homogeneous points of shape (n, 3); got shape {points.shape}")
    if not (finite := np.isfinite(points).all(axis=1)).all():
        raise ValueError(f"{name} must be finite; row {finite.argmin()} is {points[finite.argmin()].tolist()}")
    return points


def homogeneous_posterior(
    s: ArrayLike, d: ArrayLike, noise_covariance: ArrayLike = 1.0, prior: MatrixNormal | None = None
) -> HomogeneousPosterior:
    """The exact Gaussian posterior of R, given d_i = R s_i + n_i (Beuter and Dorn, 2026).

    Parameters
    ----------
    s, d : (n, 3) array_like
        Homogeneous points, whose scale matters.
    noise_covariance : float, (n,), (3, 3) or (n, 3, 3) array_like
        Of n_i. A number stands for that variance on each axis.
    prior : MatrixNormal, optional
        With none, and equal noise, the mean is (sum d s') inv(sum s s').

    Returns
    -------
    mean : (3, 3) ndarray
    covariance : (9, 9) ndarray
        Of ``mean.ravel()``.
    """
    sources, targets = _homogeneous_points("s", s), _homogeneous_points("d", d)
    count, noise = len(sources), np.array(noise_covariance, dtype=float)
    if len(targets) != count:
        raise ValueError(f"s and d must have a row for each point; got {count} and {len(targets)}")
    if noise.shape not in ((), (count,), (3, 3), (count, 3, 3)):
        raise ValueError(
            f"noise_covariance must be a number or have shape (n,), (3, 3) or (n, 3, 3); got {noise.shape}"
        )
    if prior is not None and not (isinstance(prior, MatrixNormal) and prior.mean.shape == (3, 3)):
        raise ValueError("prior must be a 3x3 MatrixNormal, or None")
    white = noise.ndim < 2
    covariances = noise[..., None, None] * np.eye(3) if white else noise
    cholesky("noise_covariance", covariances)
    precision, pull = _sums(sources, targets, np.broadcast_to(np.linalg.inv(covariances), (count, 3, 3)).copy())
    if prior is not None:
        prior_precision = np.kron(np.linalg.inv(prior.rows), np.linalg.inv(prior.columns))
        precision, pull = precision + prior_precision, pull + prior_precision @ prior.mean.ravel()
    # With white noise and alike rows, each row of R is the same 3x3 problem.
    separable = white and (prior is None or np.array_equal(prior.rows, prior.rows[0, 0] * np.eye(3)))
    covariance = np.kron(np.eye(3), _inverse(precision[:3, :3])) if separable else _inverse(precision)
    return HomogeneousPosterior((covariance @ pull).reshape(3, 3), covariance)


def direct_linear_transform(sources: Array, targets: Array) -> Array:
    """The unit-norm R with least sum |d x R s|^2 over its first two components, for normalised points (x, y, 1)."""
    across = np.concatenate([np.broadcast_to(np.eye(2), (len(targets), 2, 2)), -targets[:, :2, None]], axis=2)
    normal = _sums(sources, targets, across.transpose(0, 2, 1) @ across)[0]
    return np.linalg.eigh(normal)[1][:, 0].reshape(3, 3)


def alternate(
    sources: Array, targets: Array, precisions: Array, prior: tuple[Array, Array], start: Array | None, most_steps: int
) -> tuple[Array, int, bool]:
    """Alternate the closed form for R with least squares for each point's 1 / w. Returns R, steps and convergence.

    Without `start` every w begins as 1, so one step is the single pass. `prior` is a precision and a pull.
    """
    matrix, factors = start, np.ones(len(sources))
    for step in range(1, most_steps + 1):
        if matrix is not None:
            images = sources @ matrix.T
            weighted = np.einsum("nab,nb->na", precisions, images)
            factors = (weighted * targets).sum(axis=1) / (weighted * images).sum(axis=1)
        precision, pull = _sums(sources * factors[:, None], targets, precisions)
        previous, matrix = matrix, np.linalg.lstsq(precision + prior[0], pull + prior[1])[0].reshape(3, 3)
        matrix /= matrix[2, 2]
        if previous is not None and np.linalg.norm(matrix - previous) < _STILL * np.linalg.norm(matrix):
            return matrix, step, True
    assert matrix is not None
    return matrix, most_steps, False
