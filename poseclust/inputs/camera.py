"""A pinhole camera with OpenCV's lens distortion: pixels to normalised coordinates and back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.records import Array

_STEP = 1e-30  # for derivatives by complex step, which are exact to rounding


class Camera(NamedTuple):
    matrix: Array
    distortion: Array | None = None  # k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4

    @classmethod
    def checked(cls, camera: ArrayLike | None, distortion: ArrayLike | None) -> "Camera":
        if camera is None:
            raise ValueError("model 'pnp' needs camera=, the 3x3 matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        matrix = np.array(camera, dtype=float)
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
            raise ValueError(f"camera must be a finite 3x3 matrix; got {matrix.tolist()}")
        (fx, skew, _), (lower, fy, _), last = matrix.tolist()
        if last != [0, 0, 1] or lower:
            raise ValueError(
                f"camera must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]]; got {matrix.tolist()}. Is it transposed?"
            )
        if not min(abs(fx), abs(fy)) > 1e-9 * max(abs(fx), abs(fy), abs(skew)):
            raise ValueError(f"camera is singular: its focal lengths are {fx} and {fy}")
        given = np.zeros(4) if distortion is None else np.array(distortion, dtype=float).ravel()
        if len(given) not in (0, 4, 5, 8, 12, 14) or not np.isfinite(given).all() or given[12:].any():
            raise ValueError(
                f"distortion must be OpenCV's 4, 5, 8 or 12 finite coefficients (no sensor tilt); got {given.tolist()}"
            )
        return cls(matrix, np.append(given, np.zeros(12))[:12] if given.any() else None)

    @property
    def focal_length(self) -> float:
        return float(np.sqrt(abs(self.matrix[0, 0] * self.matrix[1, 1])))

    def pixels(self, rays: Array) -> Array:
        x, y = rays.T
        if self.distortion is not None:
            k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self.distortion
            r2 = x * x + y * y
            radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
            x, y = (
                x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2),
                y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + r2 * (s3 + s4 * r2),
            )
        return np.column_stack([x, y]) @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def slopes(self, rays: Array) -> Array:
        """(n, 2, 2) derivatives of the pixels by the rays; (1, 2, 2) where they are the same for all."""
        if self.distortion is None:
            return self.matrix[None, :2, :2]
        return np.stack([self.pixels(rays + 1j * _STEP * axis).imag / _STEP for axis in np.eye(2)], axis=2)

    def rays(self, pixels: Array) -> tuple[Array, Array]:
        """Normalised coordinates, and whether the lens model reaches each pixel at all."""
        (fx, skew, cx), (_, fy, cy), _ = self.matrix.tolist()
        pinhole = rays = (pixels - (cx, cy)) @ np.array([[1 / fx, 0], [-skew / (fx * fy), 1 / fy]])
        reached = np.ones(len(rays), bool)
        if self.distortion is not None:
            with np.errstate(all="ignore"):
                for _ in range(20):  # Newton's method
                    miss = pixels - self.pixels(rays)
                    reached = np.abs(miss).max(axis=1) < 1e-11 * self.focal_length
                    if reached.all():
                        break
                    (a, b), (c, d) = self.slopes(rays).transpose(1, 2, 0)
                    rays = (
                        rays
                        + np.column_stack([d * miss[:, 0] - b * miss[:, 1], a * miss[:, 1] - c * miss[:, 0]])
                        / (a * d - b * c)[:, None]
                    )
        return np.where(reached[:, None], rays, pinhole), reached
