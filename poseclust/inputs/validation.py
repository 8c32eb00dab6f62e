"""Validation: from whatever the caller passed to arrays that the kernels can trust."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from ..kernels.buffers import Matches, padded
from ..kernels.records import LARGEST_COORDINATE, Array
from .camera import Camera
from .sphere import facing, from_disc, to_disc

MOST_MATCHES = 5_000_000
_ROW_SHAPES = ((2,), (3,))
_EXACT = 1e-9  # of their extent: the noise of dst points when only that of src is stated
_ROUND_PIXELS = 0.01  # pixels that are square to within this share need no weights
_MOST_STRETCH = (
    10.0  # of a pixel's angle, either way. At a sphere's poles it has no width, but no lens is sharper there
)


def as_floats(name: str, value: Any) -> Array:
    """A float64 copy."""
    if type(value) is not np.ndarray or value.dtype.kind not in "fiu":
        if np.ma.is_masked(value):
            raise ValueError(f"{name} has masked values; drop those rows first")
        try:
            value = np.asarray(value)
            if value.dtype.kind in "cmM":
                raise TypeError(f"its type is {value.dtype}")
            value = value.astype(float, copy=False)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    return value.astype(float, order="C")


def check_length(name: str, value: Any) -> None:
    """Refuse too many rows, before any copy is made."""
    shape = getattr(value, "shape", None) or [len(value) if isinstance(value, Sequence) else 0]
    if shape[0] > MOST_MATCHES:
        raise ValueError(f"{name} has {shape[0]:,} rows; the limit is {MOST_MATCHES:,} matches a call")


def as_points(name: str, value: Any) -> Array:
    """(n, 2) or (n, 3) points. Kernels check that they are finite, on their way through them."""
    if (
        type(value) is np.ndarray
        and value.shape[1:] in _ROW_SHAPES
        and value.dtype.kind == "f"
        and len(value) <= MOST_MATCHES
    ):
        return value.astype(float, order="C")  # the usual case, without delay
    check_length(name, value)
    points = as_floats(name, value)
    if points.ndim == 2 and 2 <= points.shape[1] <= 3:
        return points
    if points.ndim == 3 and 1 in points.shape[:2]:  # OpenCV's (n, 1, 2)
        return as_points(name, points.reshape(-1, points.shape[2]))
    if points.shape == (0,):
        return points.reshape(0, 2)
    advice = "; transpose it" if points.ndim == 2 and len(points) in (2, 3) else ""
    raise ValueError(f"{name} must have shape (n, 2) or (n, 3), a row for each point; got {points.shape}{advice}")


def require(name: str, values: Array, sound: Array, wanted: str) -> None:
    """Name the first row of `values` that is not `sound`."""
    if not sound.all():
        row = int(sound.reshape(len(sound), -1).all(axis=1).argmin())
        raise ValueError(f"{name} must be {wanted}; row {row} is {values[row].tolist()}")


def check_coordinates(src: Array, dst: Array) -> None:
    for name, points in (("src", src), ("dst", dst)):
        require(name, points, np.abs(points) < LARGEST_COORDINATE / 6, "finite (and less than 1e49 in size)")


def refuse_coordinates(matches: Matches) -> NoReturn:
    """Say which coordinate a kernel has refused."""
    check_coordinates(matches.src, matches.dst)
    raise AssertionError("a kernel refused coordinates that are sound")


def per_match(name: str, value: Any, count: int, positive: bool = False) -> Array | None:
    if value is None:
        return None
    values = as_floats(name, value)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(f"{name} must have shape ({count},), a value for each match; got {values.shape}")
    values = values.reshape(count)
    if count and not (math.isfinite(values.dot(values)) and (not positive or values[values.argmin()] > 0)):
        require(
            name,
            values,
            np.isfinite(values) & (values > 0 if positive else True),
            "positive and finite" if positive else "finite",
        )
    return values


def positive_number(name: str, value: Any) -> float:
    number = as_floats(name, value)
    if number.ndim or not 1e-100 < number < 1e100:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}")
    return float(number)


def whole_number(name: str, value: Any, least: int) -> int:
    if (type(value) is not int and not isinstance(value, Integral)) or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}")
    return int(value)


def cholesky(name: str, covariances: Array) -> Array:
    """The factor of one covariance or of a stack, with an error that names the first bad one."""
    stack = covariances.reshape(-1, *covariances.shape[-2:])
    sound = np.isfinite(stack).all(axis=(1, 2))
    if sound.all():
        sound = np.abs(stack - stack.transpose(0, 2, 1)).max(axis=(1, 2)) <= 1e-6 * np.abs(stack).max(axis=(1, 2))
        try:
            if sound.all():
                return np.linalg.cholesky(covariances)
        except np.linalg.LinAlgError:
            spectra = np.linalg.eigvalsh(stack)
            sound = spectra[:, 0] > 1e-14 * spectra[:, -1]
    where = f"row {sound.argmin()} of {name}" if covariances.ndim == 3 else name
    raise ValueError(f"{where} must be finite, symmetric and positive definite; got {stack[sound.argmin()].tolist()}")


def _noise(noise: Any, covariance: Any, count: int, dimension: int) -> tuple[float, Array | None]:
    """The noise of a typical match, and each match's precision relative to it unless all are alike and round."""
    if covariance is None:
        if np.ndim(noise) == 0:
            return positive_number("noise", noise), None
        sigmas = per_match("noise", noise, count, positive=True)
        assert sigmas is not None
        covariances = sigmas[:, None, None] ** 2 * np.eye(dimension)
    elif noise is not None:
        raise ValueError("give noise or noise_covariance, not both")
    else:
        covariances = as_floats("noise_covariance", covariance)
        if covariances.shape not in ((dimension, dimension), (count, dimension, dimension)):
            raise ValueError(
                f"noise_covariance must have shape ({dimension}, {dimension}) or ({count}, {dimension}, {dimension}); "
                f"got {covariances.shape}"
            )
    if not count:
        return 0.0, None
    roots = cholesky("noise_covariance" if noise is None else "noise", covariances)
    typical = float(np.exp(np.median(np.log(np.diagonal(roots, axis1=-2, axis2=-1)).mean(axis=-1))))
    return typical, np.broadcast_to(np.linalg.inv(covariances / typical**2), (count, dimension, dimension))


def _hypotheses(value: Any, src: Array, dst: Array) -> Array:
    matrices, size = as_floats("hypotheses", value), src.shape[1] + 1
    if matrices.shape not in ((len(src), size, size), (len(src), dst.shape[1] + 1, size)):
        raise ValueError(
            f"hypotheses must have shape ({len(src)}, {size}, {size}), a matrix for each match; got {matrices.shape}"
        )
    matrices = matrices[:, : dst.shape[1] + 1]
    require("hypotheses", matrices, np.isfinite(matrices), "finite")
    depths = np.einsum("nj,nj->n", matrices[:, -1, :-1], src) + matrices[:, -1, -1]
    require("hypotheses", matrices, depths != 0, "maps that keep their own src point finite")
    return padded(matrices)[:, :16].reshape(-1, 4, 4)


def as_matches(
    src: Any, dst: Any, noise: Any = None, noise_covariance: Any = None, scores: Any = None, scales: Any = None,
    angles: Any = None, hypotheses: Any = None, src_noise: Any = None,
) -> Matches:  # fmt: skip
    src, dst = as_points("src", src), as_points("dst", dst)
    count = len(src)
    if len(dst) != count:
        raise ValueError(f"src and dst must have a row for each match; src has {count} and dst has {len(dst)}")
    typical, precisions = (
        (0.0, None)
        if noise is None and noise_covariance is None
        else _noise(noise, noise_covariance, count, dst.shape[1])
    )
    if src_noise is not None:
        src_noise = positive_number("src_noise", src_noise)
        typical = typical or (count and _EXACT * float(np.ptp(dst, axis=0).max())) or _EXACT
    if angles is not None and src.shape[1] == 3:
        raise ValueError("angles describe 2D keypoints, but src is 3D")
    return Matches(
        src,
        dst,
        typical,
        precisions,
        per_match("scores", scores, count),
        per_match("scales", scales, count, positive=True),
        per_match("angles", angles, count),
        None if hypotheses is None else _hypotheses(hypotheses, src, dst),
        hypotheses is not None,
        src_noise or 0.0,
    )


def positions(camera: Camera, pixels: Array, wide: bool) -> tuple[Camera, Array, Array]:
    """The pixels as rays, or as points of the sphere's disc if any camera is `wide`.

    Also the camera that these are of, first, and which of them are real, last.
    """
    if not wide:
        return camera, *camera.rays(pixels)
    directions, reached = camera.directions(pixels)
    turn = facing(directions)
    return camera._replace(turn=turn), to_disc(directions @ turn.T), reached


def seen_by(camera: Camera, matches: Matches) -> tuple[Matches, Camera, float, Array]:
    """The matches with dst at its `positions`; their camera; the pixels in a unit of their errors; which are real.

    That is the most pixels on the plane. On the sphere, where it varies far more, it is the fewest.
    """
    check_coordinates(matches.src, matches.dst)
    if camera.wide and matches.hypotheses is not None:
        raise ValueError("hypotheses need a perspective camera, and not a wide lens")
    camera, points, reached = positions(camera, matches.dst, camera.wide)
    with np.errstate(all="ignore"):
        slopes = camera.by_errors(from_disc(points)) if camera.wide else camera.slopes(points)
    slopes, precisions = slopes / camera.focal_length, matches.precisions
    if camera.wide or camera.distortion is not None:
        slopes[~(reached & np.isfinite(slopes).all(axis=(1, 2)))] = np.eye(2)
    if camera.wide:
        left, stretches, right = np.linalg.svd(slopes)
        stretches = stretches.clip(1 / _MOST_STRETCH, _MOST_STRETCH)
        slopes = left * stretches[:, None] @ right
    gram = slopes.transpose(0, 2, 1) @ slopes
    if precisions is not None:
        precisions = slopes.transpose(0, 2, 1) @ precisions @ slopes
    elif np.abs(gram - np.eye(2)).max(initial=0) > _ROUND_PIXELS:
        precisions = np.broadcast_to(gram, (len(points), 2, 2))
    stretch = stretches.min(initial=1) if camera.wide else math.sqrt(np.abs(gram).sum(axis=2).max(initial=1))
    unit = camera.focal_length
    pixels = matches.dst / unit if camera.wide or camera.distortion is not None else None
    matches = matches._replace(
        dst=points, noise=matches.noise / unit, precisions=precisions, scales=None, pixels=pixels
    )
    return matches, camera, stretch * unit, reached
