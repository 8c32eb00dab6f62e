"""From matches that are trusted, or that a cluster holds, to a `Pose`."""

import math
from dataclasses import replace

import numpy as np

from ..bayes import NearlyAffine, degeneracy
from ..bayes.fit import METHODS, BadCoordinate, Earlier, Fit, Fitter, fit_class
from ..bayes.relinearised import ASSUMED_NOISE
from ..inputs.validation import refuse_coordinates
from ..kernels.buffers import Matches
from ..kernels.constants import LEAST_ISOTROPY, LEAST_NOISE
from ..kernels.records import BLOCK
from ..models import PoseClass
from ..models.gaussian import Gaussian
from ..results import Pose
from .arguments import Request
from .views import concluded, left_open

CONTRADICTED = (
    "the matches clearly contradict the prior; if the pose may have changed, allow for that with Pose.drifted"
)
_SCOUTS = 3  # further starts for a class with several minima, each without another third of the matches
_CONTRADICTION = 20.0  # nats beyond what a true prior costs, which it passes about once in 10^7 times


class Undetermined(ValueError):
    """Under a flat prior, the matches do not fix the pose."""


def _undetermined(pose_class: PoseClass) -> Undetermined:
    return Undetermined(f"these matches cannot fix {pose_class.a_pose} under a flat prior: {pose_class.degeneracy}")


def with_twin(pose: Pose, request: Request, matches: Matches) -> Pose:
    found = degeneracy.twin_of(request.pose_class, matches, pose.gaussian, pose.noise / request.dst_unit)
    if found is None:
        return pose
    return replace(pose, twin=replace(pose, gaussian=found[0].gaussian), twin_probability=found[1])


def _best_minimum(fitter: Fitter, fit: Fit) -> Fit:
    """The fit, unless one is likelier that starts from the pose of some of the matches, or from its own twin."""
    pose_class, rows, fits = fitter.pose_class, np.arange(len(fitter.matches.src)), [fit]
    for turn in range(_SCOUTS):
        some = rows[rows % _SCOUTS != turn][:: 1 + len(rows) // BLOCK]
        if len(some) > pose_class.minimal:
            fits.append(fitter.run(fitter._replace(matches=fitter.matches.take(some)).run().gaussian))
    fit = fitter.likelier(fits)
    return fitter.likelier([fit, fitter.run(fit.gaussian, flip=True)]) if "twin" in pose_class.kernels else fit


def posterior(
    request: Request, pose_class: PoseClass, matches: Matches, method: str = METHODS[0], start: Gaussian | None = None
) -> Fit:
    """Fit one class, and widen whatever the layout of the matches leaves open."""
    prior, mirrors = request.prior, request.allows_mirrors(pose_class)

    def fit_to(given: Matches, start: Gaussian | None = None) -> Fit:
        return fit_class(pose_class, given, mirrors, prior, method, start, request.dst_unit)

    fit = fit_to(matches, start)
    has_spare = len(matches.src) * pose_class.constraints > pose_class.freedom
    collapsed = not (has_spare or matches.noise or abs(fit.isotropic) > LEAST_ISOTROPY)
    if fit.thin and (pressed := degeneracy.flattened(pose_class, matches, fit.gaussian, fit.noise)):
        fit = fit_to(pressed)
    elif collapsed and prior is None:  # only a degenerate map passes through them all, so they are not exact
        fit = fit_to(matches._replace(noise=ASSUMED_NOISE * fit.gaussian.dst.scale))
    elif start is None and prior is None and (pose_class.planar or (pose_class.tilts and pose_class.on_sphere)):
        fit = _best_minimum(Fitter(pose_class, matches, mirrors), fit)
    if prior == "flat" and (fit.unfixed or not abs(fit.isotropic) > (1e-9 if has_spare else 1e-3)):
        raise _undetermined(pose_class)
    return fit


def conflict(request: Request, pose_class: PoseClass, matches: Matches, start: Gaussian) -> float:
    """The nats by which the matches and the prior fit worse together than apart, beyond what is usual.

    Infinite where a belief about the pose's place is clearly wrong: a compromise would be far from both.
    """
    prior, mirrors = request.prior, request.allows_mirrors(pose_class)
    spare = len(matches.src) * pose_class.constraints - pose_class.freedom
    if prior is None or isinstance(prior, str) or spare < (0 if matches.noise else pose_class.freedom):
        return 0.0
    alone = fit_class(pose_class, matches, mirrors, "flat", start=start)
    if not matches.noise:
        matches = matches._replace(noise=max(alone.noise, LEAST_NOISE * alone.gaussian.dst.scale))
        alone = fit_class(pose_class, matches, mirrors, "flat", start=alone.gaussian)
    together = fit_class(pose_class, matches, mirrors, prior, start=start, dst_unit=request.dst_unit)
    excess = max(together.energy - alone.energy - pose_class.freedom, 0.0)
    return math.inf if excess > _CONTRADICTION and not isinstance(prior, NearlyAffine) else excess


def _refuse_mirror(request: Request, pose_class: PoseClass, fit: Fit) -> None:
    matches = request.matches
    if fit.energy > len(matches.src) * 10 or (not matches.noise and fit.noise > 0.2 * fit.gaussian.dst.scale):
        mirrored = fit_class(pose_class, matches._replace(noise=0.0), True)
        upright = fit_class(pose_class, matches._replace(noise=0.0), False)
        if mirrored.isotropic < 0 and mirrored.noise < 0.05 * upright.noise and len(matches.src) > pose_class.minimal:
            raise ValueError(
                f"no {pose_class.name} fits these matches, but its mirror image would: pass reflection=True"
            )


def fit_trusted(request: Request, method: str) -> Pose:
    pose_class, matches, prior = request.pose_class, request.matches, request.prior
    count = len(matches.src)
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    if method != METHODS[0] and (not pose_class.perspective or request.auto):
        raise ValueError(f"method {method!r} is for model 'homography' only")
    if method != METHODS[0] and pose_class.extras:
        raise ValueError(f"method {method!r} cannot learn a radial term")
    fewest = (
        pose_class.minimal if (prior is None or prior == "flat" or method != METHODS[0]) and not request.auto else 1
    )
    if count < fewest:
        example = "poseclust.bayes.Near" if pose_class.maps_points and not pose_class.on_sphere else "an earlier pose"
        advice = f", or a prior such as {example}" if fewest > 1 else ""
        raise ValueError(
            f"fitting {pose_class.a_pose} needs at least {fewest} match{'es' * (fewest > 1)}{advice}; got {count}"
        )
    if request.reached is not None and not request.reached.all():
        side = "src or dst" if request.lens and request.lens.src else "dst"
        raise ValueError(f"{side} row {request.reached.argmin()} lies where the lens distortion cannot be undone")
    try:
        if request.auto:
            pose_class = degeneracy.choose_class(matches, request.reflection)
        fit = posterior(request, pose_class, matches, method)
    except BadCoordinate:
        refuse_coordinates(matches)
    if pose_class.can_mirror and not request.allows_mirrors(pose_class):
        _refuse_mirror(request, pose_class, fit)
    if conflict(request, pose_class, matches, fit.gaussian) == math.inf:
        raise ValueError(CONTRADICTED)
    learnt = count * pose_class.constraints > pose_class.freedom or (isinstance(prior, Earlier) and prior.spare)
    source = "given" if matches.noise else "learnt" if learnt else "assumed"
    pose = Pose(
        pose_class, fit.gaussian, fit.pure_noise * request.dst_unit, source, np.arange(count), None, request.lens,
        steps=fit.steps, converged=fit.converged, src_share=fit.src_share,
    )  # fmt: skip
    flat_target = pose_class.tilts and prior is None and fit.thin
    pose = concluded(with_twin(pose, request, matches) if flat_target else pose, request, matches)
    if prior == "flat" and left_open(pose):
        raise _undetermined(pose_class)
    return pose
