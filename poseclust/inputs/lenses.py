"""COLMAP's camera models by name, and the lens laws among them that OpenCV's distortion cannot express.

A law takes a ray's angles, theta (cos phi, sin phi) for a ray at theta from the axis, to the picture before the camera
matrix. Newton's method is stable in those out to the rim of a fisheye. Laws must accept complex numbers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.records import Array

type Law = Callable[[Array, Array, Array], tuple[Array, Array]]


def radius(x: Array, y: Array) -> Array:
    """Never 0, so that a ratio to it is smooth on the axis."""
    return np.sqrt(x * x + y * y + 1e-24)


def angle(y: Array, x: Array) -> Array:
    """arctan2, which also carries a complex step."""
    found = np.arctan2(y.real, x.real)
    return found + 1j * (x.real * y.imag - y.real * x.imag) / (x.real**2 + y.real**2) if np.iscomplexobj(y) else found


def _series(r2: Array, coefficients: Any) -> Array:
    return np.polyval([*coefficients[::-1], 1.0], r2)


def _tangential(x: Array, y: Array, p1: float, p2: float) -> tuple[Array, Array]:
    r2 = x * x + y * y
    return 2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)


def opencv_distortion(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    """Of rays (x, y, 1), unlike the laws below."""
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = terms
    r2, (dx, dy) = x * x + y * y, _tangential(x, y, p1, p2)
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    return x * radial + dx + r2 * (s1 + s2 * r2), y * radial + dy + r2 * (s3 + s4 * r2)


def _fisheye(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    radial = _series(x * x + y * y, terms)
    return x * radial, y * radial


def _thin_prism(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    k1, k2, p1, p2, k3, k4, sx, sy = terms
    r2, (dx, dy) = x * x + y * y, _tangential(x, y, p1, p2)
    radial = _series(r2, (k1, k2, k3, k4))
    return x * radial + dx + sx * r2, y * radial + dy + sy * r2


def _radial_then_prism(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    x, y = _fisheye(x, y, terms[:6])
    return opencv_distortion(x, y, np.array([0, 0, terms[7], terms[6], 0, 0, 0, 0, *terms[8:]]))


def _field_of_view(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    theta, omega = radius(x, y), terms[0] or 1e-9
    factor = angle(2 * np.sin(theta) * np.tan(omega / 2), np.cos(theta)) / (omega * theta)
    return x * factor, y * factor


def _division(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    theta = radius(x, y)
    sine, cosine = np.sin(theta), np.cos(theta)
    factor = 2 * sine / (theta * (cosine + np.sqrt(cosine * cosine - 4 * terms[0] * sine * sine)))
    return x * factor, y * factor


def _unified(x: Array, y: Array, terms: Array) -> tuple[Array, Array]:
    theta, (alpha, beta) = radius(x, y), terms
    sine, cosine = np.sin(theta), np.cos(theta)
    factor = sine / (theta * (alpha * np.sqrt(beta * sine * sine + cosine * cosine) + (1 - alpha) * cosine))
    return x * factor, y * factor


class Model(NamedTuple):
    """Its parameters are its focal lengths, the principal point, and then its terms. A sphere has only terms."""

    focal_lengths: int
    terms: int
    law: Law | None = None  # or else the terms are the first of OpenCV's, or a sphere's width and height


SPHERE = "EQUIRECTANGULAR"
MODELS = {
    "SIMPLE_PINHOLE": Model(1, 0),
    "PINHOLE": Model(2, 0),
    "SIMPLE_RADIAL": Model(1, 1),
    "RADIAL": Model(1, 2),
    "OPENCV": Model(2, 4),
    "OPENCV_FISHEYE": Model(2, 4, _fisheye),
    "FULL_OPENCV": Model(2, 8),
    "FOV": Model(2, 1, _field_of_view),
    "SIMPLE_RADIAL_FISHEYE": Model(1, 1, _fisheye),
    "RADIAL_FISHEYE": Model(1, 2, _fisheye),
    "THIN_PRISM_FISHEYE": Model(2, 8, _thin_prism),
    "RAD_TAN_THIN_PRISM_FISHEYE": Model(2, 12, _radial_then_prism),
    "SIMPLE_DIVISION": Model(1, 1, _division),
    "DIVISION": Model(2, 1, _division),
    "SIMPLE_FISHEYE": Model(1, 0, _fisheye),
    "FISHEYE": Model(2, 0, _fisheye),
    "EUCM": Model(2, 2, _unified),
    SPHERE: Model(0, 2),
}  # in the order of COLMAP's model ids
