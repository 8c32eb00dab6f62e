"""What a linearised posterior hides: matches on a line or plane, a camera's twin pose, and the choice of class."""

import math

import numpy as np

from ..kernels.buffers import Matches
from ..kernels.constants import BLUNDER
from ..kernels.records import THIN
from ..models import PoseClass, nested
from ..models.gaussian import Gaussian
from .fit import Fit, Fitter, fit_class


def flattened(pose_class: PoseClass, matches: Matches, gaussian: Gaussian, noise: float) -> Matches | None:
    """The matches with src pressed onto its line or plane, if it departs from that by no more than the noise.

    A fit would take those departures for knowledge of the direction across, and be sure of a wrong answer.
    """
    src = matches.src
    if not pose_class.span or len(src) * pose_class.constraints < pose_class.freedom + 6:
        return None
    centre = np.einsum("ni->i", src) / len(src)  # faster than `mean`
    offsets = src - centre
    variances, axes = np.linalg.eigh(offsets.T @ offsets / len(src))
    if variances[-pose_class.span] >= THIN * variances[-1]:
        return None
    thin = (variances * matches.dst.var(axis=0).sum() <= 2 * noise**2 * variances.sum()) & (
        variances < THIN * variances[-1]
    )
    if len(thin) - thin.sum() >= pose_class.span:
        return None
    pressed = centre + offsets @ axes[:, ~thin] @ axes[:, ~thin].T
    shown = pose_class.images(gaussian, src) - pose_class.images(gaussian, pressed)
    # An axis in another unit is as thin, but dst follows it.
    return None if np.mean(shown**2) > (BLUNDER * noise) ** 2 else matches._replace(src=pressed)


def twin_of(pose_class: PoseClass, matches: Matches, gaussian: Gaussian, noise: float) -> tuple[Fit, float] | None:
    """The second minimum of a camera pose, if it has one, and its probability."""
    fitter = Fitter(pose_class, matches, False).with_noise(noise, gaussian.dst)
    own, twin = fitter.run(gaussian), fitter.run(gaussian, flip=True)
    apart = np.linalg.norm(own.gaussian.mean[:, :3] - twin.gaussian.mean[:, :3])
    if not (twin.converged and apart > max(0.1 * np.linalg.norm(own.gaussian.root[:, :, :3]), 1e-3)):
        return None
    handicap = twin.energy + twin.occam - own.energy - own.occam
    return twin, 1 / (1 + math.exp(min(handicap, 700)))


def choose_class(matches: Matches, reflection: bool | None) -> PoseClass:
    """The nested class with the greatest evidence (Laplace's approximation), all judged under one noise."""
    count, dimension = matches.src.shape
    classes = [each for each in nested(dimension) if each.minimal <= count]
    if not matches.noise:
        classes = [each for each in classes if each.freedom < count * dimension] or classes

    def fit(pose_class: PoseClass, given: Matches) -> Fit:
        return fit_class(pose_class, given, pose_class.mirrors if reflection is None else reflection)

    widest = fit(classes[-1], matches)
    judged = matches._replace(noise=max(widest.noise, 1e-9 * widest.gaussian.dst.scale))

    def cost(pose_class: PoseClass) -> float:
        each = fit(pose_class, judged)
        # The prior on the shift is the same in dst units, whatever frame the class is fitted in.
        return each.energy + each.occam - dimension * math.log(each.gaussian.dst.scale)

    return min(classes, key=cost)
