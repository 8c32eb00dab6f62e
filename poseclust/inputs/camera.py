"""A camera and its lens: pixels to rays (x, y, 1) and back."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array
from .lenses import MODELS, opencv_distortion, radius

_STEP = 1e-30  # for derivatives by complex step, which are exact to rounding
_USUAL_FOCAL = 1.2  # times the picture's longer side: COLMAP's guess for a camera of which nothing is known
_WIDEST_RAY = math.radians(80)  # off the axis. There the plane z = 1 stretches a pixel 33 times, and at 90 it ends


class Cameras(NamedTuple):
    """The keywords that describe the views, as the caller gave them."""

    camera: Any = None
    distortion: Any = None
    camera2: Any = None
    distortion2: Any = None

    def refuse(self, names: tuple[str, ...], model: str, takers: str) -> None:
        if any(getattr(self, name) is not None for name in names):
            raise ValueError(f"{' and '.join(names)} apply to {takers} only, not to {model!r}")


def _numbers(name: str, value: Any) -> Array:
    try:
        return np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {value!r}") from None


def _named(camera: Any) -> tuple[Any, Any] | None:
    """The model and parameters of a camera in one of COLMAP's forms."""
    if isinstance(camera, Mapping):
        return camera.get("model"), camera.get("params")
    if hasattr(camera, "model") and hasattr(camera, "params"):
        return getattr(camera.model, "name", camera.model), camera.params
    is_pair = isinstance(camera, tuple | list) and len(camera) == 2 and isinstance(camera[0], str)
    return (camera[0], camera[1]) if is_pair else None


class Camera(NamedTuple):
    matrix: Array
    distortion: Array | None = None  # k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4; or the terms of `model`
    model: str | None = None  # COLMAP's name, for a lens that OpenCV's distortion cannot express
    guessed: bool = False  # only the picture's size was given, so the focal length is to be learnt
    radial: bool = False  # k1 is to be learnt
    src: "Camera | None" = None  # of the first view, where this is the second of two

    @classmethod
    def checked(cls, camera: Any, distortion: Any, suffix: str = "") -> "Camera":
        """From a matrix, a picture's size or one of COLMAP's models. `suffix` ends the keywords' names."""
        name = f"camera{suffix}"
        if named := _named(camera):
            if distortion is not None:
                raise ValueError(f"a {name} that is given by its model's name holds its own distortion{suffix}")
            return cls._of_model(name, *named)
        if isinstance(distortion, str) and distortion == "radial":
            return cls.checked(camera, None, suffix)._replace(radial=True)
        matrix = _numbers(name, camera)
        if matrix.shape == (2,):
            if not (np.isfinite(matrix).all() and matrix.min() >= 1):
                raise ValueError(f"{name} as a size must be (width, height) in pixels; got {matrix.tolist()}")
            if distortion is not None:
                raise ValueError(f"distortion{suffix} needs a {name} with a focal length, and not only a size")
            focal, (cx, cy) = _USUAL_FOCAL * matrix.max(), (matrix - 1) / 2
            return cls(np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]]), guessed=True)
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
            raise ValueError(
                f"{name} must be a finite 3x3 matrix, (width, height) or (COLMAP model, params); got {matrix.tolist()}"
            )
        (fx, skew, _), (lower, fy, _), last = matrix.tolist()
        if last != [0, 0, 1] or lower:
            raise ValueError(
                f"{name} must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]]; got {matrix.tolist()}. Is it transposed?"
            )
        if not min(abs(fx), abs(fy)) > 1e-9 * max(abs(fx), abs(fy), abs(skew)):
            raise ValueError(f"{name} is singular: its focal lengths are {fx} and {fy}")
        if distortion is None:
            return cls(matrix)
        given = _numbers(f"distortion{suffix}", distortion).ravel()
        if len(given) not in (0, 4, 5, 8, 12, 14) or not np.isfinite(given).all() or given[12:].any():
            raise ValueError(
                f"distortion{suffix} must be OpenCV's 4, 5, 8 or 12 finite coefficients (no sensor tilt); "
                f"got {given.tolist()}"
            )
        return cls(matrix, np.append(given, np.zeros(12))[:12] if given.any() else None)

    @classmethod
    def _of_model(cls, name: str, model: Any, params: Any) -> "Camera":
        if not isinstance(model, str) or model not in MODELS:
            raise ValueError(f"the model of {name} must be one of {', '.join(MODELS)}; got {model!r}")
        values, (focals, count, law) = _numbers(f"the params of {name}", params).ravel(), MODELS[model]
        if len(values) != focals + 2 + count or not np.isfinite(values).all():
            raise ValueError(f"a {model} {name} has {focals + 2 + count} finite params; got {values.tolist()}")
        matrix = [[values[0], 0, values[focals]], [0, values[focals - 1], values[focals + 1]], [0, 0, 1]]
        suffix, terms = name.removeprefix("camera"), values[focals + 2 :]
        if law is None:
            return cls.checked(matrix, np.append(terms, np.zeros(12))[:12], suffix)
        return cls.checked(matrix, None, suffix)._replace(distortion=terms, model=model)

    @property
    def focal_length(self) -> float:
        return math.sqrt(abs(self.matrix[0, 0] * self.matrix[1, 1]))

    @property
    def learns(self) -> bool:
        return self.guessed or self.radial

    def varied(self, changes: Array) -> "Camera":
        """With the log of the focal length changed, and then k1 if there is a second change, in both views."""
        factor, distortion = math.exp(changes[0]), self.distortion
        if len(changes) > 1:
            distortion = np.eye(12)[0] * changes[1] + (0.0 if distortion is None else distortion)
        return Camera(self.matrix * (factor, factor, 1), distortion, src=self.src and self.src.varied(changes))

    def swapped(self) -> "Camera | None":
        """The two views in the other order; None if there is only this one."""
        return self.src and self.src._replace(src=self._replace(src=None))

    def _bent(self, points: Array) -> Array:
        """Rays, or their angles where there is a `model`, as the lens lays them before the camera matrix."""
        assert self.distortion is not None
        law = (self.model and MODELS[self.model].law) or opencv_distortion
        return np.column_stack(law(points[:, 0], points[:, 1], self.distortion))

    def pixels(self, rays: Array) -> Array:
        if self.model:
            reach = radius(*rays.T)[:, None]
            rays = rays * (np.arctan(reach) / reach)
        return (rays if self.distortion is None else self._bent(rays)) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def slopes(self, rays: Array) -> Array:
        """(n, 2, 2) derivatives of the pixels by the rays; (1, 2, 2) where they are the same for all."""
        if self.distortion is None:
            return self.matrix[None, :2, :2]
        return np.stack([self.pixels(rays + 1j * _STEP * axis).imag / _STEP for axis in np.eye(2)], axis=2)

    def _unbent(self, bent: Array) -> tuple[Array, Array]:
        """Undo `_bent` by Newton's method, and say where that worked."""
        points = bent / np.maximum(radius(*bent.T) / _WIDEST_RAY, 1)[:, None] if self.model else bent
        for _ in range(20):
            miss = bent - self._bent(points)
            reached = np.abs(miss).max(axis=1) < 1e-11
            if reached.all():
                break
            (a, c), (b, d) = (self._bent(points + 1j * _STEP * axis).imag.T / _STEP for axis in np.eye(2))
            step = np.column_stack([d * miss[:, 0] - b * miss[:, 1], a * miss[:, 1] - c * miss[:, 0]])
            points = points + step / (a * d - b * c)[:, None]
        return points, reached

    def rays(self, pixels: Array) -> tuple[Array, Array]:
        """Normalised coordinates, and whether the lens model reaches each pixel at all."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix.tolist()
        pinhole = (pixels - (cx, cy)) @ np.array([[1 / fx, 0], [-skew / (fx * fy), 1 / fy]])
        if self.distortion is None:
            return pinhole, np.ones(len(pinhole), bool)
        with np.errstate(all="ignore"):
            rays, reached = self._unbent(pinhole)
            if self.model:
                theta = radius(*rays.T)
                rays, reached = rays * (np.tan(theta) / theta)[:, None], reached & (theta < _WIDEST_RAY)
        return np.where(reached[:, None], rays, pinhole), reached

    def undistorted(self, pixels: Array) -> Array:
        """Where a pinhole with the same matrix would show them."""
        return pixels if self.distortion is None else Camera(self.matrix).pixels(self.rays(pixels)[0])
