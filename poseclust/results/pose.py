"""A pose with its posterior."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..inputs.camera import Camera
from ..inputs.validation import as_points, whole_number
from ..kernels.records import Array
from ..models import PoseClass, composed, parameters
from ..models.gaussian import Frame, Gaussian
from ..models.parameters import Estimate
from . import display

_NO_ROWS = np.empty(0, np.int64)


@dataclass(eq=False, repr=False)
class Pose:
    """A map from `src` to `dst`, and how sure it is. ``np.asarray(pose)`` is its matrix.

    Attributes
    ----------
    model : str
        The name of its class.
    noise : float
        Standard deviation of a typical match along one axis, in `dst` units.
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
    twin: "Pose | None" = None
    twin_probability: float = 0.0

    @property
    def model(self) -> str:
        return self.pose_class.name

    def _user_frames(self) -> tuple[Frame, Frame]:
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
        return Gaussian(self.matrix, root, frame, frame, extras=self.gaussian.extras)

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
        """The camera matrix of a `pnp` pose."""
        return None if self.lens is None else self.lens.matrix

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Those of "translation", "angle" (radians), "rotation" (a rotation vector) and "scale" that the class has."""
        return {name: found for read in self.pose_class.readable for name, found in read(self._plain).items()}

    @property
    def translation(self) -> Array:
        """Where the origin of `src` goes; for `pnp`, in the camera's frame."""
        self._needs(parameters.translation in self.pose_class.readable, "translation")
        return self.matrix[:-1, -1]

    @property
    def rotation(self) -> Any:
        """The rotation of a 3D rigid, similarity or `pnp` pose, as a `scipy.spatial.transform.Rotation`."""
        self._needs(parameters.rotation in self.pose_class.readable, "3D rotation")
        return parameters.rotation_of(self.matrix)

    def rigid_covariance(self, convention: str = "ros") -> Array:
        """The 6x6 covariance of a 3D rigid or `pnp` pose.

        "ros": (x, y, z, turn about x, y, z) along the fixed axes of `dst`, so t + dt and exp(dw) R.
        "gtsam": (turn about x, y, z, then x, y, z) along the body's own axes, so T exp(xi).
        """
        readable = self.pose_class.readable
        self._needs(parameters.rotation in readable and parameters.scale not in readable, "6x6 covariance")
        return parameters.rigid_covariance(self._plain, convention)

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

    def transform(self, points: ArrayLike) -> Array:
        """Where (m, d) `src` points go."""
        self._needs(self.pose_class.maps_points, "transform")
        mapped = self.gaussian.mapped(self._points("points", points, self.gaussian.src))
        return mapped if self.lens is None else self.lens.pixels(mapped)

    def transform_covariance(self, points: ArrayLike) -> Array:
        """(m, d, d) covariances of `transform`: the pose's uncertainty alone, without a new measurement's noise."""
        self._needs(self.pose_class.maps_points, "transform")
        mapped, slopes = self.gaussian.project(self._points("points", points, self.gaussian.src))
        if self.gaussian.misfit is not None:
            values, axes = np.linalg.eigh(self.gaussian.misfit)
            root = axes * np.sqrt(values.clip(0)) * self.gaussian.dst.scale
            slopes = np.concatenate([slopes, np.broadcast_to(root, (len(slopes), *root.shape))], axis=2)
        if self.lens is not None:
            slopes = self.lens.slopes(mapped) @ slopes
        return slopes @ slopes.transpose(0, 2, 1)

    def epipolar_lines(self, points: ArrayLike) -> Array:
        """(m, 3) lines a x + b y + c = 0 in `dst`, with a^2 + b^2 = 1. For lines in `src`, use ``inverse()``."""
        return self.pose_class.epipolar_lines(self.gaussian, self._points("points", points, self.gaussian.src))

    def distances(self, src: ArrayLike, dst: ArrayLike) -> Array:
        """How far each `dst` point is from where the pose puts it, or from its epipolar line, in `dst` units."""
        sides = self._points("src", src, self.gaussian.src), self._points("dst", dst, self.gaussian.dst)
        return self.pose_class.distances(self.gaussian, self.lens, *sides)

    def inverse(self) -> "Pose":
        """The pose from `dst` to `src`. For `pnp`, the rigid one from the camera's frame to the template's."""
        pose_class, gaussian, zoom = self.pose_class.inverse(self.gaussian, self.lens)
        return replace(
            self,
            pose_class=pose_class,
            gaussian=gaussian,
            noise=self.noise * zoom,
            lens=None,
            corners=None,
            twin=None,
            twin_probability=0.0,
        )

    def __matmul__(self, first: Any) -> "Pose":
        """``a @ b`` applies b, then a, as their matrices do. Their errors are taken to be independent."""
        if not isinstance(first, Pose):
            return NotImplemented
        pose_class = composed(self.pose_class, first.pose_class)
        if pose_class is None:
            raise ValueError(
                f"cannot apply a {self.model} pose {self.matrix.shape} after a {first.model} pose {first.matrix.shape}"
            )
        carried = 0.0 if self.lens else first.noise * self.gaussian.dst.scale / self.gaussian.src.scale
        gaussian = pose_class.regauged(self.gaussian.after(first.gaussian))
        return Pose(pose_class, gaussian, math.hypot(self.noise, carried), self.noise_source, lens=self.lens)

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
