"""A camera and its lens: pixels to directions and back."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array
from .lenses import MODELS, SPHERE, angle, opencv_distortion, radius
from .sphere import from_disc, tangents, to_disc

_STEP = 1e-30  # for derivatives by complex step, which are exact to rounding
_USUAL_FOCAL = 1.2  # times the picture's longer side: COLMAP's guess for a camera of which nothing is known
_WIDEST_START = math.radians(80)  # off the axis: Newton's method must start inside any fold of a wide lens's law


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
    except TypeError, ValueError:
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
    src: Camera | None = None  # of the first view, where this is the second of two
    turn: Array | None = None  # while a pose is sought: the rotation of its directions, from `sphere.facing`

    @classmethod
    def checked(cls, camera: Any, distortion: Any, suffix: str = "") -> Camera:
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
    def _of_model(cls, name: str, model: Any, params: Any) -> Camera:
        if not isinstance(model, str) or model not in MODELS:
            raise ValueError(f"the model of {name} must be one of {', '.join(MODELS)}; got {model!r}")
        values, (focals, count, law) = _numbers(f"the params of {name}", params).ravel(), MODELS[model]
        count += focals and focals + 2
        if len(values) != count or not np.isfinite(values).all():
            raise ValueError(f"a {model} {name} has {count} finite params; got {values.tolist()}")
        if model == SPHERE:
            if values.min() < 1:
                raise ValueError(f"the params of a {model} {name} are its width and height; got {values.tolist()}")
            width, height = values
            scales = [[width / math.tau, 0, width / 2], [0, height / math.pi, height / 2], [0, 0, 1]]
            return cls(np.array(scales), values, model)
        matrix = [[values[0], 0, values[focals]], [0, values[focals - 1], values[focals + 1]], [0, 0, 1]]
        suffix, terms = name.removeprefix("camera"), values[focals + 2 :]
        if law is None:
            return cls.checked(matrix, np.append(terms, np.zeros(12))[:12], suffix)
        return cls.checked(matrix, None, suffix)._replace(distortion=terms, model=model)

    @property
    def focal_length(self) -> float:
        return math.sqrt(abs(self.matrix.item(0) * self.matrix.item(4)))

    @property
    def learns(self) -> bool:
        return self.guessed or self.radial

    @property
    def wide(self) -> bool:
        """Whether either view may look sideways or backwards, where the plane z = 1 has no rays."""
        return bool(self.model or (self.src and self.src.model))

    def varied(self, changes: Array) -> Camera:
        """With the log of the focal length changed, and then k1 if there is a second change, in both views."""
        factor, distortion = math.exp(changes[0]), self.distortion
        if len(changes) > 1:
            distortion = np.eye(12)[0] * changes[1] + (0.0 if distortion is None else distortion)
        return Camera(self.matrix * (factor, factor, 1), distortion, src=self.src and self.src.varied(changes))

    def unturned(self) -> Camera:
        return self._replace(turn=None, src=self.src and self.src.unturned())

    def swapped(self) -> Camera | None:
        """The two views in the other order; None if there is only this one."""
        return self.src and self.src._replace(src=self._replace(src=None))

    def _bent(self, points: Array) -> Array:
        """Rays, or their angles where there is a `model`, as the lens lays them before the camera matrix."""
        assert self.distortion is not None
        law = (self.model and MODELS[self.model].law) or opencv_distortion
        return np.column_stack(law(points[:, 0], points[:, 1], self.distortion))

    def pixels(self, directions: Array) -> Array:
        """Of (n, 3) directions of any length, or of rays (x, y) on the plane z = 1."""
        directions = directions if self.turn is None else directions @ self.turn
        x, y, z = directions.T if directions.shape[1] == 3 else (*directions.T, np.ones(len(directions)))
        if self.model == SPHERE:
            laid = np.column_stack([angle(x, z), angle(y, radius(x, z))])
        else:
            laid = directions[:, :2] * (angle(radius(x, y), z) / radius(x, y) if self.model else 1 / z)[:, None]
            laid = laid if self.distortion is None else self._bent(laid)
        return laid @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def slopes(self, directions: Array) -> Array:
        """(n, 2, 2 or 3) derivatives of `pixels`; (1, 2, 2) where they are the same for all."""
        if self.distortion is None and directions.shape[1] == 2:
            return self.matrix[None, :2, :2]
        steps = 1j * _STEP * np.eye(directions.shape[1])
        return np.stack([self.pixels(directions + step).imag / _STEP for step in steps], axis=2)

    def by_errors(self, directions: Array) -> Array:
        """(n or 1, 2, 2) derivatives of the pixels by a kernel's errors: along the plane z = 1, or the sphere."""
        if not self.wide:
            return self.slopes(directions[:, :2] / directions[:, 2:])
        points = to_disc(directions)
        return self.slopes(from_disc(points)) @ tangents(points)

    def _unbent(self, bent: Array) -> tuple[Array, Array]:
        """Undo `_bent` by Newton's method, and say where that worked."""
        points = bent / np.maximum(radius(*bent.T) / _WIDEST_START, 1)[:, None] if self.model else bent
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
        """Normalised coordinates, or angles where there is a `model`; and whether the lens reaches each pixel."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix.tolist()
        pinhole = np.empty((len(pixels), 2))
        x, y = pinhole.T  # NumPy is slow along an axis of two
        y[:] = (pixels[:, 1] - cy) / fy
        x[:] = (pixels[:, 0] - (cx + skew * y if skew else cx)) / fx
        if self.distortion is None:
            return pinhole, np.ones(len(pinhole), bool)
        with np.errstate(all="ignore"):
            if self.model == SPHERE:
                return pinhole, np.abs(pinhole[:, 1]) <= math.pi / 2 + 1 / self.matrix[1, 1]  # a pixel's leeway
            rays, reached = self._unbent(pinhole)
            reached &= radius(*rays.T) < (math.pi if self.model else math.inf)
        return np.where(reached[:, None], rays, pinhole), reached

    def directions(self, pixels: Array) -> tuple[Array, Array]:
        """The same in space: (x, y, 1), or unit bearings where there is a `model`."""
        rays, reached = self.rays(pixels)
        x, y = rays.T
        if self.model == SPHERE:
            directions = np.column_stack([np.cos(y) * np.sin(x), np.sin(y), np.cos(y) * np.cos(x)])
        elif self.model:
            theta = radius(x, y)
            directions = np.column_stack([rays * (np.sin(theta) / theta)[:, None], np.cos(theta)])
        else:
            directions = np.column_stack([rays, np.ones(len(rays))])
        return directions if self.turn is None else directions @ self.turn.T, reached

    def offsets(self, pixels: Array, origins: Array) -> Array:
        """From `origins` to `pixels`; on a sphere, the shorter way round."""
        offsets = pixels - origins
        if self.model == SPHERE:
            half = self.matrix[0, 2]
            offsets[:, 0] = (offsets[:, 0] + half) % (2 * half) - half
        return offsets

    def across(self, planes: Array, pixels: Array) -> Array:
        """How far each pixel lies, with its sign, from the tangent to the picture of a plane through the camera."""
        directions = self.directions(pixels)[0]
        axes = tangents(to_disc(directions)) if self.model else np.eye(3)[:, :2]
        with np.errstate(all="ignore"):
            (a, b), (c, d) = (self.slopes(directions) @ axes).transpose(1, 2, 0)
            x, y = (planes[:, None] @ axes)[:, 0].T
            gradient = np.hypot(x * d - y * c, y * a - x * b) / np.abs(a * d - b * c)
        return (planes * directions).sum(axis=1) / np.maximum(gradient, 1e-150)
