"""Whether two views show depth, one plane, or only a turn: the simplest that leaves no more than their noise."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches
from ..models import PoseClass
from ..models.gaussian import Gaussian
from .fit import Fit, Fitter

GENERAL, PLANAR, ROTATION = "general", "planar", "rotation"
_PLANAR = 2.0  # a homography that leaves less than this times a motion's noise explains it as well
_SAMPLE = 256  # matches that are enough to tell
_EXACT = 1e-7  # in spreads: a smaller residual is rounding


class Layout(NamedTuple):
    name: str
    fit: Fit | None = None  # of the homography or the turn
    matches: Matches | None = None  # those that it holds


def whole_residual(gaussian: Gaussian, noise: float) -> float:
    """Noise and smooth misfit together, along one axis. Relief that a plane leaves over is often smooth."""
    misfit = 0.0 if gaussian.misfit is None else np.trace(gaussian.misfit) / len(gaussian.misfit)
    return math.sqrt(noise**2 + misfit * gaussian.dst.scale**2)


def layout_of(pose_class: PoseClass, matches: Matches, gaussian: Gaussian, noise: float) -> Layout:
    """Of the matches that a motion holds, given its posterior and noise."""
    count, homography = len(matches.src), pose_class.planar
    if homography is None or count < 6:
        return Layout(GENERAL)
    noise, exact = whole_residual(gaussian, noise), _EXACT * gaussian.dst.scale
    matches = matches._replace(noise=0.0, src_noise=0.0).take(np.arange(0, count, 1 + count // _SAMPLE))
    count, held, plane = len(matches.src), matches, Fitter(homography, matches, True, 0.0).run()
    # A free epipole can be put through any two wrong matches, and a few more lie on their lines by chance.
    for _ in range(2 if count > 20 else 0):
        misses = ((plane.gaussian.mapped(matches.src) - matches.dst) ** 2).sum(axis=1)
        held = matches.take(misses.argsort()[: count - 3 - count // 30])
        plane = Fitter(homography, held, True, 0.0).run()
        if plane.noise > 10 * _PLANAR * noise + 1e-3 * gaussian.dst.scale:
            break
    flat = max(whole_residual(plane.gaussian, plane.noise), exact)
    if not flat <= max(_PLANAR * noise, exact):
        return Layout(GENERAL)
    if pose_class.turning:
        # Schwarz's approximation of the evidence: each parameter must explain the log of the equations' number.
        turn, equations = Fitter(pose_class.turning, held, False).run(), 2 * len(held.src)
        spare, more = equations - homography.freedom, homography.freedom - pose_class.turning.freedom
        ratio = (whole_residual(turn.gaussian, turn.noise) / flat) ** 2 * (spare + more) / spare
        if ratio <= equations ** (more / spare):
            return Layout(ROTATION, turn, held)
    return Layout(PLANAR, plane, held)


def with_free_epipole(pose_class: PoseClass, gaussian: Gaussian, plane: Gaussian) -> Gaussian:
    """If one homography H explains a motion, every F = [e]x H does: the posterior, wide along those."""
    assert pose_class.planar is not None
    matrix = pose_class.planar.between(plane, gaussian.src, gaussian.dst).mean
    # One sigma along these outweighs the mean, whose epipole is only what the noise picked.
    family = np.cross(np.eye(3)[:, :, None], matrix[None], axis=1) * (3 / np.linalg.norm(matrix))
    span, root = np.linalg.qr(family.reshape(3, 9).T).Q, gaussian.root.reshape(-1, 9)
    across = (root - root @ span @ span.T).reshape(-1, 3, 3)  # what the fit says along them is arbitrary
    return pose_class.regauged(gaussian._replace(root=np.concatenate([across, family])))
