"""A report on each match: how far it misses a pose, how surprising that is, and how much the pose leans on it."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..kernels.constants import LEAST_NOISE
from ..kernels.records import Array

if TYPE_CHECKING:
    from .pose import Pose

_STEP = 1e-6  # for derivatives, in spreads


class Report(NamedTuple):
    """Each has a value for each row.

    Attributes
    ----------
    residual : (n,) ndarray
        The distance from the pose, in `dst` units.
    sigmas : (n,) ndarray
        The distance from the pose that the other matches give, in standard deviations of that distance along one axis.
        Over 4 is suspect. NaN where the others cannot check it.
    influence : (n,) ndarray
        The share of the fit at this match that comes from the match itself, from 0 to 1. Near 1 it is hardly checked,
        and another match near it would help most. 0 for a row that the pose does not hold.
    """

    residual: Array
    sigmas: Array
    influence: Array


def signed_errors(pose: Pose, src: Array, dst: Array) -> Array:
    """(n, equations), with their signs."""
    lens = pose.lens
    if pose.pose_class.maps_points:
        return lens.offsets(dst, pose.transform(src)) if lens else dst - pose.transform(src)
    lines = pose.epipolar_lines(src)
    if lens:
        return lens.across(lines @ lens.matrix, dst)[:, None]
    return (lines[:, :2] * dst).sum(axis=1, keepdims=True) + lines[:, 2:]


def _freedom(pose: Pose) -> int:
    """With what was learnt of the lens."""
    extras = pose.gaussian.extras
    return pose.pose_class.freedom + (0 if extras is None else int(extras.any(axis=0).sum()))


def _directions(pose: Pose) -> list[Pose]:
    """Poses a small step away, along each direction of the posterior."""
    gaussian = pose.gaussian
    extras = np.zeros((len(gaussian.root) + 1, 0)) if gaussian.extras is None else gaussian.extras
    moves = np.hstack([gaussian.root.reshape(len(gaussian.root), -1), extras[1:]])
    stepped = []
    for move in _STEP * np.linalg.svd(moves, full_matrices=False)[2][: _freedom(pose)]:
        mean = gaussian.mean + move[: gaussian.mean.size].reshape(gaussian.mean.shape)
        lens = pose.lens.varied(move[mean.size :]) if pose.lens and extras.size else pose.lens
        stepped.append(replace(pose, gaussian=gaussian._replace(mean=mean), lens=lens))
    return stepped


def _whitener(pose: Pose, src: Array, dst: Array, errors: Array, held: Array) -> Array:
    """(n, equations, equations): undoes what the pose does to the noise in src, for a typical held match's noise."""
    unit = pose.lens.src.focal_length if pose.lens and pose.lens.src else 1.0
    steps = _STEP * unit * pose.gaussian.src.scale * np.eye(src.shape[1])
    slopes = np.stack([signed_errors(pose, src + step, dst) - errors for step in steps], axis=2)
    carried = slopes @ slopes.transpose(0, 2, 1)
    zoom = (
        (_STEP * pose.gaussian.dst.scale) ** 2
        if pose.lens is None
        else np.einsum("nii->", carried[held]) / errors[held].size
    )
    covariances = (1 - pose.src_share) * np.eye(errors.shape[1]) + pose.src_share * carried / (zoom or 1.0)
    typical = np.exp(np.linalg.slogdet(covariances[held])[1].mean() / errors.shape[1])
    return np.linalg.inv(np.linalg.cholesky(covariances / typical))


def report_on(pose: Pose, src: Array, dst: Array, held: Array, noise: Array | None) -> Report:
    """`held` lists the rows that the pose was fitted to, and `noise` each row's, if that differs."""
    errors, freedom = signed_errors(pose, src, dst), _freedom(pose)
    equations, residual = errors.shape[1], np.linalg.norm(errors, axis=1)
    with np.errstate(all="ignore"):  # a row may lie on the horizon
        slopes = np.stack([signed_errors(other, src, dst) - errors for other in _directions(pose)], axis=2)
        whitener = _whitener(pose, src, dst, errors, held) * (
            1.0 if noise is None else pose.noise / noise[:, None, None]
        )
    errors, slopes = whitener @ errors[:, :, None], whitener @ slopes
    design = slopes[held].reshape(-1, slopes.shape[2])
    hat = slopes @ np.linalg.pinv(design.T @ design, 1e-10, hermitian=True) @ slopes.transpose(0, 2, 1)
    own = np.isin(np.arange(len(src)), held)
    # Without its own pull a held match misses by inv(I - H) e, whose covariance is inv(I - H). Any other's is I + H.
    spreads, axes = np.linalg.eigh(np.nan_to_num(np.eye(equations) + np.where(own, -1, 1)[:, None, None] * hat))
    checked = spreads > 1e-6
    squares = ((axes.transpose(0, 2, 1) @ errors)[:, :, 0] ** 2 / np.where(checked, spreads, np.inf)).sum(axis=1)
    variance, spare = np.full(len(src), pose.noise**2), len(design) - freedom - equations * own
    if pose.noise_source == "learnt":  # nor may a blunder vouch for itself through the noise
        others = np.vdot(errors[held], errors[held]) - squares * own
        variance = np.where(spare > 0, others / np.maximum(spare, 1), np.nan)
    least = (LEAST_NOISE * dst[held].std(axis=0).max()) ** 2 or np.finfo(float).tiny
    sigmas = np.where(checked.any(axis=1), np.sqrt(squares / np.maximum(variance, least)), np.nan)
    return Report(residual, sigmas, np.where(own, np.einsum("nii->n", hat) / equations, 0.0).clip(0, 1))
