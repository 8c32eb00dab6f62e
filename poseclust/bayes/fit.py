"""Fit one class to trusted matches: starts, priors and methods around the relinearised update."""

import math
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from ..kernels.buffers import Matches, entries, padded, record_from, write_covariances
from ..kernels.records import EXTRA, PLAIN_ROWS, WEIGHTED_ROWS, Array, Posterior, Setup
from ..kernels.records import Fit as FitRecord
from ..models import PoseClass
from ..models.gaussian import Frame, Gaussian
from .closed_form import MOST_ALTERNATIONS, alternate, direct_linear_transform
from .priors import Constraints, MatrixNormal, Near, NearlyAffine, whitened
from .relinearised import Task, fit_matches
from .summary import read_posterior

METHODS = ("relinearised", "single-pass", "alternation", "alternation-from-dlt", "dlt")
_MOST_STEPS = 100
_SCOUTS = 24  # matches that are enough to rank a camera's starting poses
_CONVINCING, _CLOSE_FIT = 6, 0.02  # no wrong minimum fits so many matches to this share of their spread
_NO_ROWS, _NO_CENTRE = np.empty((0, 20)), np.empty(0)


class Earlier(NamedTuple):
    """A posterior that serves as a prior, with its noise and the residuals that this was learnt from."""

    gaussian: Gaussian
    noise: float
    spare: float


type Prior = str | NearlyAffine | Near | MatrixNormal | Earlier | None


class Fit(NamedTuple):
    gaussian: Gaussian
    noise: float  # with any misfit
    pure_noise: float
    src_share: float
    thin: bool  # src has an axis with little spread
    steps: int
    converged: bool
    unfixed: int  # directions that the matches leave open
    isotropic: float
    energy: float  # negative log posterior at the mean, less constants
    occam: float
    held: Array  # the rows that were not left out as blunders


class BadCoordinate(ValueError):
    """A kernel met a coordinate that is not finite; the caller knows how to name it."""


@cache
def setup_in_own_units(pose_class: PoseClass, reflection: bool) -> Array:
    setups = Setup.zeros()
    pose_class.describe(setups[0])
    setups["reflection"], setups["frames"][0, :, 3] = reflection, 1
    return setups


@cache
def _task(**fields: float) -> bytes:
    tasks = Task.zeros()
    for name, value in fields.items():
        tasks[name] = value
    return tasks.tobytes()


class Fitter(NamedTuple):
    """One fitting problem, which can be run from several starts."""

    pose_class: PoseClass
    matches: Matches
    reflection: bool
    prior_weight: float = 1.0  # of the default prior
    constraints: Constraints | None = None  # between the frames of the start
    earlier_noise: tuple[float, float] = (0.0, 0.0)  # and how many residuals it was learnt from
    most_blunders: int = 0

    def run(
        self,
        start: Gaussian | None = None,
        most_steps: int = _MOST_STEPS,
        flip: bool = False,
        fits: Array | None = None,
    ) -> Fit:
        matches, fits = self.matches, FitRecord.scratch() if fits is None else fits
        if start is not None:
            pose = fits["pose"][0]
            pose.flat = padded(start.mean)
            if start.extras is not None:
                pose[EXTRA, : start.extras.shape[1]] = start.extras[0]
            fits["frames"] = [(*(*frame.centre, 0.0)[:3], frame.scale) for frame in (start.src, start.dst)]
            fits["hand"] = -1 if self.reflection and np.linalg.det(start.mean[:-1, : len(start.mean) - 1]) < 0 else 1
        noise = (matches.noise, math.inf) if matches.noise else self.earlier_noise
        learns = self.prior_weight > 0 and not matches.noise and matches.precisions is None
        src_share = -1.0 if learns and self.pose_class.learns_src_share else self.pose_class.src_share
        tasks = record_from(
            _task(
                started=start is not None,
                flip=flip,
                prior_weight=self.prior_weight,
                most_steps=most_steps,
                src_share=src_share,
                reweights=learns,
                most_blunders=self.most_blunders,
            ),
            Task.dtype,
        )
        if noise[1]:
            tasks["noise"], tasks["noise_count"], tasks["src_noise"] = *noise, matches.src_noise
        count = len(matches.src)
        points = np.empty((PLAIN_ROWS if matches.precisions is None else WEIGHTED_ROWS, count))
        if matches.precisions is not None:
            write_covariances(points, matches.precisions)
        rows, centre = (_NO_ROWS, _NO_CENTRE) if self.constraints is None else map(padded, self.constraints)
        posteriors = Posterior.zeros()
        setups, members = setup_in_own_units(self.pose_class, self.reflection), np.empty(count, np.uint32)
        report = fit_matches(setups, fits, tasks, matches.src, matches.dst, points, members, rows, centre, posteriors)
        if report[0] < 0:
            raise BadCoordinate
        _, gaussian, learnt, src_share, thin = read_posterior(self.pose_class, posteriors, 0)
        return Fit(
            gaussian,
            learnt if matches.noise else math.hypot(learnt, gaussian.typical_misfit),
            learnt,
            src_share,
            thin,
            *report[:-1],
            members[: report[-1]],
        )

    def best_of(self, starts: list[Gaussian]) -> Fit:
        return self.likelier([self.run(start) for start in starts])

    def likelier(self, fits: list[Fit]) -> Fit:
        """The fit with the highest posterior. They are compared under one noise, the least that any of them shows."""
        if len(fits) == 1:
            return fits[0]
        judge = self.with_noise(min(fit.noise for fit in fits), fits[0].gaussian.dst)
        return min(
            fits, key=lambda fit: np.nan_to_num(judge.run(fit.gaussian, 0).energy, nan=math.inf) + _behind(self, fit)
        )

    def with_noise(self, learnt: float, dst: Frame) -> Fitter:
        return self._replace(matches=self.matches._replace(noise=self.matches.noise or max(learnt, 1e-9 * dst.scale)))


def _behind(fitter: Fitter, fit: Fit) -> float:
    """A prohibitive cost if a camera pose has points behind it."""
    depths = fit.gaussian.src.homogeneous(fitter.matches.src) @ fit.gaussian.mean[-1]
    return 1e100 if fitter.pose_class.projects and not depths.min() > 0 else 0.0


@cache
def _cube_rotations() -> list[Array]:
    signed = (
        np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)
    )
    return [rotation for rotation in signed if np.linalg.det(rotation) > 0]


def _camera_starts(fitter: Fitter, frames: Gaussian) -> list[Gaussian]:
    """A pose and its twin, from a few of the matches.

    A camera's misfit has several minima. Unless the affine view leads to a close fit, 24 rotations are tried.
    """
    matches, count = fitter.matches, len(fitter.matches.src)
    few = matches if count <= _SCOUTS else matches.take(np.arange(_SCOUTS) * count // _SCOUTS)
    scouts, spread = Fitter(fitter.pose_class, few._replace(noise=0.0), False), math.sqrt(few.dst.var(axis=0).mean())
    if count >= _CONVINCING and (first := scouts.run()).converged:
        twin = scouts.run(first.gaussian, flip=True)
        if min(first.noise + _behind(fitter, first), twin.noise + _behind(fitter, twin)) < _CLOSE_FIT * spread:
            return [first.gaussian, twin.gaussian]
    depth = max(1 / max(spread, 1e-6), 3.0)
    shift = depth * np.append(matches.dst.mean(axis=0), 1)
    best = scouts.best_of([frames._replace(mean=np.column_stack([turn, shift])) for turn in _cube_rotations()]).gaussian
    return [best, scouts.run(best, flip=True).gaussian]


def _prior_frames(pose_class: PoseClass, prior: Prior, own: Gaussian, matches: Matches) -> tuple[Frame, Frame]:
    """The frames to fit in. An earlier posterior keeps its own, which makes a sequential update exact."""
    src, dst = own.src, own.dst
    if isinstance(prior, Earlier):
        src, dst = prior.gaussian.src, prior.gaussian.dst
    elif isinstance(prior, Near) and prior.region is not None:
        corners = prior.corners(src)
        src = Frame(tuple(corners.mean(axis=0)), math.sqrt(corners.var(axis=0).mean() / 3) or src.scale)
    elif isinstance(prior, Near) and pose_class.sample and not np.ptp(matches.src, axis=0).any():
        raise ValueError("prior Near needs a region when the src points have no extent: give the image's corners")
    return src, dst._replace(scale=src.scale) if pose_class.scales_dst and (
        pose_class.same_scale or own.dst.scale == own.src.scale
    ) else dst


def _by_closed_form(fitter: Fitter, start: Gaussian, method: str) -> Fit:
    """A homography by DLT, a single pass or the alternation. The error bars are the default's, at this matrix."""
    matches, fits = fitter.matches, FitRecord.scratch()
    sources, targets = start.src.homogeneous(matches.src), start.dst.homogeneous(matches.dst)
    matrix, steps, converged = _by_dlt(matches, start).mean, 1, True
    matrix /= matrix[2, 2]
    if method != "dlt":
        noise = fitter.run(start, 0, fits=fits).noise if matches.noise or len(sources) > 4 else 0.0
        variance = (noise / start.dst.scale) ** 2
        precisions = np.tile(np.eye(3), (len(sources), 1, 1))
        if matches.precisions is not None:
            precisions[:, :2, :2], precisions[:, 2, 2] = matches.precisions, np.linalg.det(matches.precisions) ** 0.5
        rows = (fits["basis"][0].reshape(-1, 20) * np.sqrt(fitter.prior_weight * fits["stiffness"][0])[:, None])[
            :, entries(2, 2).ravel()
        ]
        precision, pull = rows.T @ rows, np.zeros(9)
        if fitter.constraints is not None:
            rows = fitter.constraints.rows.reshape(-1, 9)
            precision, pull = precision + rows.T @ rows, rows.T @ rows @ fitter.constraints.centre.ravel()
        first = matrix if method == "alternation-from-dlt" else None
        most = 1 if method == "single-pass" else MOST_ALTERNATIONS
        matrix, steps, converged = alternate(
            sources, targets, precisions, (variance * precision, variance * pull), first, most
        )
    if method == "dlt":
        fitter = fitter._replace(prior_weight=0.0, constraints=None)
    return fitter.run(start._replace(mean=matrix), 0)._replace(
        steps=steps, converged=converged or method == "single-pass"
    )


def _is_close(fit: Fit) -> bool:
    return fit.converged and fit.noise < _CLOSE_FIT * fit.gaussian.dst.scale


def _by_dlt(matches: Matches, frames: Gaussian) -> Gaussian:
    sources, targets = frames.src.homogeneous(matches.src), frames.dst.homogeneous(matches.dst)
    return frames._replace(mean=direct_linear_transform(sources, targets))


def _better_of(fitter: Fitter, fit: Fit, start: Gaussian) -> Fit:
    """The fit, unless that from another start has a higher posterior."""
    if not abs(start.mean[-1, -1]) > 1e-9:
        return fit
    other = fitter.run(start)
    judge = fitter.with_noise(min(fit.noise, other.noise), fit.gaussian.dst)
    return other if judge.run(other.gaussian, 0).energy < judge.run(fit.gaussian, 0).energy - 1 else fit


def fit_class(
    pose_class: PoseClass, matches: Matches, reflection: bool, prior: Prior = None, method: str = METHODS[0],
    start: Gaussian | None = None, dst_unit: float = 1.0,
) -> Fit:  # fmt: skip
    """The posterior of one class. `dst_unit` is how many of the user's dst units one of `matches.dst` is."""
    fitter = Fitter(pose_class, matches, reflection, 1.0 if prior is None else 0.0)
    plain = prior is None or isinstance(prior, str)
    if plain and method == METHODS[0] and start is None and not pose_class.projects:
        fit = fitter.run()
        if pose_class.perspective and len(matches.src) > pose_class.minimal and not _is_close(fit):
            fit = _better_of(fitter, fit, _by_dlt(matches, fit.gaussian))  # an affine start may be too far off
        # Few noisy matches can look mirrored by chance, and mirrors are rare.
        if (
            (fit.isotropic > 0 and fit.converged)
            or not (pose_class.shears and pose_class.maps_points)
            or prior is not None
        ):
            return fit
        upright = fitter._replace(reflection=False)
        other = upright.run(fit.gaussian._replace(mean=np.eye(len(fit.gaussian.mean))))
        return other if other.energy < fit.energy + 5 and other.noise <= fit.noise * 1.001 else fit

    own = start or fitter.run(most_steps=0 if pose_class.projects else _MOST_STEPS).gaussian
    enough = len(matches.src) >= pose_class.minimal
    starts = _camera_starts(fitter, own) if pose_class.projects and start is None and enough else [own]
    if not (prior is None or isinstance(prior, str)):
        src, dst = _prior_frames(pose_class, prior, own, matches)
        if isinstance(prior, Earlier):
            constraints = whitened(pose_class.between(prior.gaussian, src, dst))
            fitter = fitter._replace(earlier_noise=(prior.noise, prior.spare))
        else:
            constraints = prior.constraints(pose_class, src, dst, dst_unit)
        fitter = fitter._replace(constraints=constraints)
        starts = [pose_class.between(each, src, dst) for each in starts if enough]
        starts.append(Gaussian(constraints.centre, own.root[:0], src, dst))
    fit = fitter.best_of(starts)
    return fit if method == METHODS[0] else _by_closed_form(fitter, fit.gaussian, method)
