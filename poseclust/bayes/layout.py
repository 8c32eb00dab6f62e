"""Whether two views show depth, one plane, or only a turn: the one with the greatest evidence."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches
from ..kernels.constants import BLUNDER
from ..kernels.records import THIN, Array
from ..models import PoseClass
from ..models.gaussian import Frame, Gaussian
from .fit import Fit, Fitter

GENERAL, PLANAR, ROTATION = "general", "planar", "rotation"
LINE = "line"  # reported as planar
_OPEN = 3.0  # one sigma along an open direction is this many times the mean, which is only what the noise picked
_SAMPLE = 256  # matches that are enough to tell
_EXACT = 1e-7  # in spreads: a smaller residual is rounding


class Layout(NamedTuple):
    name: str
    fit: Fit | None = None  # of the homography or the turn
    matches: Matches | None = None  # those that it holds


def whole_residual(gaussian: Gaussian, noise: float) -> float:
    """Noise and smooth misfit together, along one axis. Relief that a plane leaves over is often smooth."""
    return math.hypot(noise, gaussian.typical_misfit)


def _log_odds(narrow: PoseClass, left: float, wide: PoseClass, noise: float, count: int, spread: float) -> float:
    """Of the wider class, which leaves only `noise`, against the narrower, which leaves `left`.

    The wider has more unknowns: parameters, or a depth for each match. By Laplace's approximation each costs the log of
    its posterior's peak over its prior, which is even in the log of its size, from the noise to the spread.
    """
    narrow_spare, wide_spare = (each.constraints * count - each.freedom for each in (narrow, wide))
    unknowns, noise = narrow_spare - wide_spare, max(noise, _EXACT * spread)
    variance = noise**2 * max(wide_spare, 3) / max(wide_spare - 2, 1)  # its posterior mean, since the noise was learnt
    signal = max((narrow_spare * left**2 - wide_spare * noise**2) / (unknowns * variance), 1.0)  # of each, in sigmas^2
    density = 1 / (2 * math.sqrt(signal) * math.log(math.e + spread / noise))
    return unknowns * (signal / 2 + math.log(math.sqrt(math.tau) * density))


def layout_of(pose_class: PoseClass, matches: Matches, gaussian: Gaussian, noise: float, trusted: bool) -> Layout:
    """Of the matches that a motion holds, given its posterior and noise. A few may be wrong, unless `trusted`."""
    count, homography = len(matches.src), pose_class.planar
    assert homography is not None
    matches = matches._replace(noise=0.0, src_noise=0.0)
    matches = matches if count < _SAMPLE else matches.take(np.arange(0, count, 1 + count // _SAMPLE))
    count = len(matches.src)
    # A free epipole can be put through any two wrong matches, and a few more lie on their lines by chance.
    blunders = 3 + count // 30 if count > 20 and not trusted else 0
    plane = Fitter(homography, matches, True, 0.0, most_blunders=blunders).run()
    flat = plane.thin or not plane.isotropic**2 > 4 * THIN or pose_class.on_sphere
    if flat and _along_a_line(*pose_class.sides(matches), noise):
        return Layout(LINE)
    if count < 6:
        return Layout(GENERAL)
    spread = plane.gaussian.dst.scale

    def explains(narrow: PoseClass, fit: Fit, wide: PoseClass, noise: float) -> bool:
        return _log_odds(narrow, whole_residual(fit.gaussian, fit.noise), wide, noise, len(plane.held), spread) <= 0

    if not explains(homography, plane, pose_class, whole_residual(gaussian, noise)):
        return Layout(GENERAL)
    held = matches.take(plane.held)
    if pose_class.turning:
        turn = Fitter(pose_class.turning, held, False).run()
        if explains(pose_class.turning, turn, homography, whole_residual(plane.gaussian, plane.noise)):
            return Layout(ROTATION, turn, held)
    return Layout(PLANAR, plane, held)


def _along_a_line(src: Array, dst: Array, noise: float) -> bool:
    """Whether the points of either view lie on one line, or bearings on one great circle, to within their noise."""
    sides = [side - side.mean(axis=0) * (side.shape[1] == 2) for side in (src, dst)]
    variances = np.linalg.eigvalsh([side.T @ side / len(side) for side in sides])
    share, extent = (variances[:, 0] / (variances[:, -1] + 1e-300)).min(), variances[1, -1]
    return bool(share < THIN and share * extent <= (BLUNDER * noise) ** 2 + _EXACT * extent)


def left_free(pose_class: PoseClass, gaussian: Gaussian) -> Gaussian:
    """The posterior, wide in every direction. Between rays, that is about as many radians in each."""
    if pose_class.turning:
        rays = pose_class.between(gaussian, Frame.identity(2), Frame.identity(2))
        gaussian = gaussian._replace(mean=rays.mean, root=rays.root, src=rays.src, dst=rays.dst, misfit=None)
    axes = np.linalg.qr(gaussian.root.reshape(len(gaussian.root), -1).T).Q.T
    wide = axes.reshape(-1, 3, 3) * (_OPEN * np.linalg.norm(gaussian.mean))
    extras = None if gaussian.extras is None else np.pad(gaussian.extras, [(0, len(wide)), (0, 0)])
    return gaussian._replace(root=np.concatenate([gaussian.root, wide]), extras=extras)


def with_free_epipole(pose_class: PoseClass, gaussian: Gaussian, plane: Gaussian) -> Gaussian:
    """If one homography H explains a motion, every F = [e]x H does: the posterior, wide along those."""
    assert pose_class.planar is not None
    matrix = pose_class.planar.between(plane, gaussian.src, gaussian.dst).mean
    family = np.cross(np.eye(3)[:, :, None], matrix[None], axis=1) * (_OPEN / np.linalg.norm(matrix))
    span, root = np.linalg.qr(family.reshape(3, 9).T).Q, gaussian.root.reshape(-1, 9)
    across = (root - root @ span @ span.T).reshape(-1, 3, 3)  # what the fit says along them is arbitrary
    return pose_class.regauged(gaussian._replace(root=np.concatenate([across, family])))
