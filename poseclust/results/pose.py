"""A pose with its posterior."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..bayes.layout import ROTATION
from ..bayes.noise import ALL_IN_SRC
from ..inputs.camera import Camera
from ..inputs.validation import as_points, per_match, positive_number, whole_number
from ..kernels.records import Array
from ..models import PoseClass, composed, parameters
from ..models.gaussian import Frame, Gaussian
from ..models.parameters import Estimate
from . import display
from .report import Report, report_on, signed_errors

_NO_ROWS = np.empty(0, np.int64)
_STEP = 1e-5  # for derivatives by a lens's parameters, which are all of order 1


@dataclass(eq=False, repr=False)
class Pose:
    """A map from `src` to `dst`, and how sure it is. ``np.asarray(pose)`` is its matrix.

    Attributes
    ----------
    model : str
        The name of its class.
    noise : float
        Standard deviation of a typical match along one axis, in `dst` units.
    misfit : float
        The same for the part of the residuals that is smooth, and so no noise: the class is too narrow for the scene,
        or a lens distorts it. 0 if none shows. The error bars allow for it.
    src_share : float
        The share of the noise variance that lies in `src`.
    noise_source : {"given", "learnt", "assumed"}
        "assumed": the matches were too few to show their noise, so the error bars take a tenth of their spread.
    indices : (m,) ndarray
        The rows of the input that it holds.
    log_odds : float or None
        Evidence against chance, in nats. None where the matches were trusted, as by `fit_pose`.
    template : int or None
        Which template `find_objects` found.
    steps, converged : int, bool
        How the iteration of `fit_pose` went.
    twin, twin_probability : Pose or None, float
        For `pnp` on a flat target, the other tilt that fits, and the probability that it is the true one.
        For `essential` on a plane, the other motion.
    layout : {"general", "planar", "rotation"} or None
        For `essential` and `fundamental`: whether the matches show depth, one plane, or a camera that only turned.
        Without cameras the last two are both "planar".
    outline : (4, 2) or (8, d) ndarray or None
        The template's corners in the scene; `outline_covariance` has their uncertainty.
    """

    pose_class: PoseClass
    gaussian: Gaussian  # between normalised frames
    noise: float
    noise_source: str = "learnt"
    indices: Array = field(default_factory=lambda: _NO_ROWS)
    log_odds: float | None = None
    lens: Camera | None = None
    template: int | None = None
    corners: Array | None = None  # of the template, in its own coordinates
    steps: int = 0
    converged: bool = True
    twin: Pose | None = None
    twin_probability: float = 0.0
    src_share: float = 0.0
    layout: str | None = None

    @property
    def model(self) -> str:
        return self.pose_class.name

    @property
    def misfit(self) -> float:
        return self.gaussian.typical_misfit * (1.0 if self.lens is None else self.lens.focal_length)

    def _user_frames(self) -> tuple[Frame, Frame]:
        """Those that `matrix` acts between. A class that has a camera only for its lens keeps pixels."""
        if self.lens and not self.pose_class.needs_camera:
            focal, _, cx, _, _, cy = self.lens.matrix.flat[:6]
            return (Frame((-cx / focal, -cy / focal), 1 / focal),) * 2
        return Frame.identity(len(self.gaussian.src.centre)), Frame.identity(len(self.gaussian.dst.centre))

    def _as_matrix(self, local: Array) -> Array:
        left, right = self.pose_class.carriers(self.gaussian, *self._user_frames())
        return self.pose_class.conventional(left @ local @ right)

    @cached_property
    def _plain(self) -> Gaussian:
        """The posterior of `matrix` itself."""
        root = self.pose_class.between(self.gaussian, *self._user_frames()).root
        root = np.pad(root, [(0, 0), (0, len(self.matrix) - root.shape[1]), (0, 0)])
        frame = Frame.identity(len(self.matrix) - 1)
        return Gaussian(self.matrix, root, frame, frame, extras=self.gaussian.extras, direction=self.gaussian.direction)

    @property
    def _motion(self) -> Array:
        """The matrix that holds the rotation and the translation."""
        return self.matrix if self.gaussian.direction is None else self.pose_class.motion(self.gaussian).mean

    @cached_property
    def matrix(self) -> Array:
        """The most probable matrix, 3x3 or 4x4."""
        return self._as_matrix(self.gaussian.mean)

    @property
    def covariance(self) -> Array:
        """Of ``matrix.ravel()``. To carry it to points use `transform_covariance`, which keeps more digits."""
        moves = self._plain.root.reshape(-1, self.matrix.size)
        return moves.T @ moves

    @property
    def std(self) -> Array:
        """One standard deviation for each entry of `matrix`."""
        return np.sqrt((self._plain.root**2).sum(axis=0))

    @property
    def camera(self) -> Array | None:
        """The camera matrix, as given or as learnt; of two views, the first's."""
        return None if self.lens is None else (self.lens.src or self.lens).matrix

    @property
    def distortion(self) -> Array | None:
        """OpenCV's coefficients for `camera`, as given or as learnt. None for no distortion, or for a fisheye's."""
        lens = self.lens and (self.lens.src or self.lens)
        return lens.distortion if lens and not lens.model else None

    @property
    def camera2(self) -> Array | None:
        """The camera matrix of the second of two views."""
        return self.lens.matrix if self.lens and self.lens.src else None

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Those of "translation", "angle" (radians), "rotation" (a rotation vector) and "scale" that the class has.

        A focal length that was learnt is "focal_length", in pixels, and a radial term "radial".
        """
        motion, extras = self.pose_class.motion(self._plain), self.gaussian.extras
        found = {name: each for read in self.pose_class.readable for name, each in read(motion).items()}
        if self.lens and extras is not None:
            focal, stds = self.lens.focal_length, np.linalg.norm(extras[1:], axis=0).tolist()
            if stds[0]:
                found["focal_length"] = Estimate(focal, focal * stds[0])
            if len(stds) > 1 and self.distortion is not None:
                found["radial"] = Estimate(float(self.distortion[0]), stds[1])
        return found

    @property
    def translation(self) -> Array:
        """Where the origin of `src` goes; for `pnp`, in the camera's frame, and for `essential`, of unit length."""
        self._needs(parameters.translation in self.pose_class.readable, "translation")
        return self._motion[:-1, -1]

    @property
    def rotation(self) -> Any:
        """The rotation of a 3D rigid or similarity pose, or of a camera, as a `scipy.spatial.transform.Rotation`."""
        self._needs(parameters.rotation in self.pose_class.readable, "3D rotation")
        return parameters.rotation_of(self._motion)

    def rigid_covariance(self, convention: str = "ros") -> Array:
        """The 6x6 covariance of a 3D rigid, `pnp` or `essential` pose. The last has none along its unit translation.

        "ros": (x, y, z, turn about x, y, z) along the fixed axes of `dst`, so t + dt and exp(dw) R.
        "gtsam": (turn about x, y, z, then x, y, z) along the body's own axes, so T exp(xi).
        """
        readable = self.pose_class.readable
        self._needs({*readable} == {parameters.rotation, parameters.translation}, "6x6 covariance")
        return parameters.rigid_covariance(self.pose_class.motion(self._plain), convention)

    @property
    def outline(self) -> Array | None:
        return None if self.corners is None else self.transform(self.corners)

    @property
    def outline_covariance(self) -> Array | None:
        return None if self.corners is None else self.transform_covariance(self.corners)

    def _needs(self, holds: bool, what: str) -> None:
        if not holds:
            advice = "; see epipolar_lines and distances" if not self.pose_class.maps_points else ""
            raise ValueError(f"a {len(self.gaussian.src.centre)}D {self.model} pose has no {what}{advice}")

    @staticmethod
    def _points(name: str, points: ArrayLike, frame: Frame) -> Array:
        checked = as_points(name, points)
        if checked.shape[1] != len(frame.centre) and len(checked):
            raise ValueError(f"{name} must have shape (m, {len(frame.centre)}) for this pose; got {checked.shape}")
        return checked.reshape(-1, len(frame.centre))

    def _sources(self, name: str, points: ArrayLike) -> Array:
        """`src` points as the matrix takes them: the first of two cameras' as directions."""
        checked = self._points(name, points, self.gaussian.src)
        return self.lens.src.directions(checked)[0] if self.lens and self.lens.src else checked

    def transform(self, points: ArrayLike) -> Array:
        """Where (m, d) `src` points go."""
        self._needs(self.pose_class.maps_points, "transform")
        sources = self._sources("points", points)
        return self.gaussian.mapped(sources) if self.lens is None else self.lens.pixels(self.gaussian.image(sources)[0])

    def _slopes(self, sources: Array) -> Array:
        """(m, d, k) derivatives of `transform` along the posterior's directions, for a fixed lens."""
        if self.lens is None:
            return self.gaussian.project(sources)[1]
        image, moves = self.gaussian.image(sources)
        return self.lens.slopes(image) @ moves

    def transform_covariance(self, points: ArrayLike) -> Array:
        """(m, d, d) covariances of `transform`: how far off the true point may be, with misfit but no noise."""
        self._needs(self.pose_class.maps_points, "transform")
        sources, extras = self._sources("points", points), self.gaussian.extras
        turns = self.pose_class.src_dimension == 3 and not self.pose_class.shears
        slopes = (replace(self, gaussian=self.gaussian.with_arc()) if turns else self)._slopes(sources)
        if self.gaussian.misfit is not None:
            values, axes = np.linalg.eigh(self.gaussian.misfit)
            root = axes * np.sqrt(values.clip(0)) * self.gaussian.dst.scale
            root = root if self.lens is None else self.lens.by_errors(self.gaussian.image(sources)[0]) @ root
            slopes = np.concatenate([slopes, np.broadcast_to(root, (len(slopes), *root.shape[-2:]))], axis=2)
        if self.lens and extras is not None:  # what was learnt of the lens moves the pixels too
            for change in np.eye(extras.shape[1]):
                more, less = (replace(self, lens=self.lens.varied(step * change)) for step in (_STEP, -_STEP))
                by_lens = (more.transform(points) - less.transform(points)) / (2 * _STEP)
                slopes[:, :, : len(extras) - 1] += by_lens[:, :, None] * (extras[1:] @ change)
        return slopes @ slopes.transpose(0, 2, 1)

    def epipolar_lines(self, points: ArrayLike) -> Array:
        """(m, 3) lines a x + b y + c = 0 in `dst`, with a^2 + b^2 = 1. For lines in `src`, use ``inverse()``.

        Where a lens distorts `dst`, they are lines in the picture of a pinhole with the same camera matrix.
        """
        lines = self.pose_class.epipolar_lines(self.gaussian, self._sources("points", points))
        if self.lens is None:
            return lines
        lines = lines @ np.linalg.inv(self.lens.matrix)
        return lines / np.maximum(np.hypot(lines[:, :1], lines[:, 1:2]), 1e-150)

    def triangulate(self, src: ArrayLike, dst: ArrayLike) -> Array:
        """(m, 3) points of an `essential` pose, in the first camera's frame and in units of the distance travelled.

        A row is NaN where the rays do not meet in front of both cameras, and all are if the camera only turned.
        """
        sources, targets = self._sources("src", src), self._points("dst", dst, self.gaussian.dst)
        if len(sources) != len(targets):
            raise ValueError(f"src and dst must have a row for each match; they have {len(sources)} and {len(targets)}")
        points = self.pose_class.triangulate(
            self.gaussian, sources, self.lens.directions(targets)[0] if self.lens else targets
        )
        return np.full_like(points, np.nan) if self.layout == ROTATION else points

    def distances(self, src: ArrayLike, dst: ArrayLike) -> Array:
        """How far each `dst` point is from where the pose puts it, or from its epipolar line, in `dst` units."""
        src, dst = self._points("src", src, self.gaussian.src), self._points("dst", dst, self.gaussian.dst)
        if self.lens is None:
            return self.pose_class.distances(self.gaussian, None, src, dst)
        return np.linalg.norm(signed_errors(self, src, dst), axis=1)

    def report(self, src: ArrayLike, dst: ArrayLike, *, noise: ArrayLike | None = None) -> Report:
        """The residual, leave-one-out residual and influence of each of the matches that the pose was found in.

        `noise` is each row's, if that was given.
        """
        src, dst = self._points("src", src, self.gaussian.src), self._points("dst", dst, self.gaussian.dst)
        if len(src) != len(dst) or not len(self.indices) or self.indices.max() >= len(src):
            raise ValueError("src and dst must be all the matches that this pose was found in, or fitted to")
        return report_on(self, src, dst, self.indices, per_match("noise", noise, len(src), positive=True))

    def drifted(self, by: float) -> Pose:
        """This pose, less sure: as a prior for a later frame, in which its points may have moved `by` so far.

        `by` is one standard deviation along one axis, in `dst` units, at the corners of the region of its matches.
        """
        self._needs(self.pose_class.maps_points, "drift in dst units")
        gaussian, frame = self.gaussian, self.gaussian.src
        corners = np.array(
            list(product(*np.add.outer(frame.centre, [-math.sqrt(3) * frame.scale, math.sqrt(3) * frame.scale])))
        )
        slopes = self._slopes(corners).reshape(-1, len(gaussian.root))
        _, reach, axes = np.linalg.svd(slopes, full_matrices=False)
        reach, axes = reach[: self.pose_class.freedom], axes[: self.pose_class.freedom]
        factors = np.sqrt(1 + positive_number("by", by) ** 2 * len(slopes) / len(reach) / reach**2)
        mixing = axes * factors[:, None]
        extras = None if gaussian.extras is None else np.vstack([gaussian.extras[:1], mixing @ gaussian.extras[1:]])
        return replace(self, gaussian=gaussian._replace(root=np.tensordot(mixing, gaussian.root, 1), extras=extras))

    def inverse(self) -> Pose:
        """The pose from `dst` to `src`. For `pnp`, the rigid one from the camera's frame to the template's."""
        pose_class, gaussian, zoom = self.pose_class.inverse(self.gaussian, self.lens)
        return replace(
            self,
            pose_class=pose_class,
            gaussian=gaussian,
            noise=self.noise * zoom,
            lens=self.lens and self.lens.swapped(),
            corners=None,
            twin=None,
            src_share=min(1 - self.src_share, ALL_IN_SRC),
            twin_probability=0.0,
        )

    def __matmul__(self, first: Any) -> Pose:
        """``a @ b`` applies b, then a, as their matrices do. Their errors are taken to be independent."""
        if not isinstance(first, Pose):
            return NotImplemented
        pose_class = composed(self.pose_class, first.pose_class)
        if pose_class is None:
            raise ValueError(
                f"cannot apply a {self.model} pose {self.matrix.shape} after a {first.model} pose {first.matrix.shape}"
            )
        if not self.pose_class.projects and (self.lens is None) != (first.lens is None):
            raise ValueError("a pose with a learnt radial term composes only with another")
        carried = 0.0 if self.pose_class.projects else first.noise * self.gaussian.dst.scale / self.gaussian.src.scale
        gaussian = pose_class.regauged(self.gaussian.after(first.gaussian))
        lens = self.lens._replace(src=first.lens.src) if self.lens and first.lens else self.lens
        return Pose(pose_class, gaussian, math.hypot(self.noise, carried), self.noise_source, lens=lens)

    def sample(self, n: int, seed: int | None = 0) -> Array:
        """`n` matrices of the class, drawn from the posterior."""
        gaussian = self.gaussian
        draws = np.random.default_rng(seed).standard_normal((whole_number("n", n, 0), len(gaussian.root)))
        local = self.pose_class.nearest(gaussian.mean + np.tensordot(draws, gaussian.root, 1), gaussian.mean)
        return np.array([self._as_matrix(matrix) for matrix in local]).reshape(n, *self.matrix.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return display.pose_text(self)

    def _repr_html_(self) -> str:
        return display.html_table([self], "Pose")
