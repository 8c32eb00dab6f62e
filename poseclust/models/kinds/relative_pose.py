"""Two calibrated views of a rigid body: an epipolar class on rays, whose matrix is E = [t]x R / sqrt(2).

E holds four motions. `Gaussian.direction` is the t that has the points in front, and with it E gives R.
"""

import math

import numpy as np

from ...inputs.camera import Camera, Cameras
from ...kernels.buffers import Matches
from ...kernels.records import Array
from ..contract import FOCAL_AXES, PoseClass, Prepared
from ..gaussian import Frame, Gaussian
from .epipolar import Epipolar
from .views import prepare_views

_RAYS, _SPACE = Frame.identity(2), Frame.identity(3)
_ANY_DIRECTION = 3.0  # radians: the standard deviation of a direction of travel that nothing fixes
_CLEAR = 3.0  # sigmas of parallax that noise seldom gives a point at infinity
_VOTERS = 256  # matches that are enough to choose among the four motions


def _skew(vector: Array) -> Array:
    x, y, z = vector.tolist()
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


_TURNS = np.array([_skew(axis) for axis in np.eye(3)])
# For each entry of a 3x3 matrix, where the four factors of its cofactor lie.
_MINORS = np.array([np.roll(np.arange(9).reshape(3, 3), steps, (0, 1)) for steps in ((2, 2), (1, 1), (2, 1), (1, 2))])


def _bearings(rays: Array) -> Array:
    points = _RAYS.homogeneous(rays)
    return points / np.sqrt(np.einsum("ni,ni->n", points, points))[:, None]


def _rotation(essential: Array, step: Array) -> Array:
    """-[t]x E is R without its part along t, which the cofactors of E hold."""
    across = -math.sqrt(2) * _skew(step) @ essential
    a, b, c, d = across.take(_MINORS)
    return across + a * b - c * d


def _ranges(turned: Array, seen: Array, step: Array) -> tuple[Array, Array, Array]:
    """Each point's distance from the two cameras, both times the third value: the squared sine of its parallax."""
    cosine, first, second = np.einsum("ni,ni->n", turned, seen), turned @ step, seen @ step
    return cosine * second - first, second - cosine * first, 1 - cosine * cosine


class RelativePose(Epipolar):
    needs_camera = True

    @property
    def degeneracy(self) -> str:
        return "the camera only turned, or the points are too far away to show which way it went"

    def prepare(self, matches: Matches, cameras: Cameras) -> Prepared:
        return prepare_views(self, matches, cameras)

    def by_focal(self, matrix: Array) -> Array:
        return -FOCAL_AXES @ matrix - matrix @ FOCAL_AXES

    def _on_rays(self, gaussian: Gaussian) -> Array:
        left, right = self.carriers(gaussian, _RAYS, _RAYS)
        return super().conventional(left @ gaussian.mean @ right)

    def oriented(self, gaussian: Gaussian, src: Array, dst: Array) -> Gaussian:
        essential, stride = self._on_rays(gaussian), 1 + len(src) // _VOTERS
        step, before, after = np.linalg.svd(essential)[0][:, 2], _bearings(src[::stride]), _bearings(dst[::stride])
        best = -math.inf, 1, 1
        for sign in (1, -1):
            turned = before @ _rotation(sign * essential, step).T
            first, second, _ = _ranges(turned, after, step)
            # Under the wrong rotation every point is before one camera and behind the other. Far ones cannot vote on t.
            agree = np.sign(first * second + 1e-12).sum()
            forward = 1 if np.cbrt(first + second).sum() >= 0 else -1
            best = max(best, (agree, sign * forward, forward))
        _, sign, forward = best
        return gaussian._replace(mean=sign * gaussian.mean, root=sign * gaussian.root, direction=forward * step)

    def motion(self, gaussian: Gaussian) -> Gaussian:
        gaussian, step = self.between(gaussian, _RAYS, _RAYS), gaussian.direction
        assert step is not None
        turn, cross = _rotation(gaussian.mean, step), _skew(step)
        # With A = sqrt(2) dE R' = [dt]x + [t]x [w]x for a small turn w: t'A = (t x dt)', and the rest gives w.
        moves = math.sqrt(2) * gaussian.root @ turn.T
        shifts = step @ moves @ cross
        rest = moves - np.tensordot(shifts, _TURNS, 1)
        along = -np.einsum("kii->k", rest) / 2
        turns = rest @ step + along[:, None] * step
        mean, root = np.eye(4), np.zeros((len(moves), 4, 4))
        mean[:3, :3], mean[:3, 3] = turn, step
        root[:, :3, :3], root[:, :3, 3] = np.tensordot(turns, _TURNS, 1) @ turn, shifts
        return Gaussian(mean, root, _SPACE, _SPACE)

    def behind(self, gaussian: Gaussian, src: Array, dst: Array, noise: float) -> int:
        assert gaussian.direction is not None
        turned = _bearings(src) @ _rotation(self._on_rays(gaussian), gaussian.direction).T
        first, second, parallax = _ranges(turned, _bearings(dst), gaussian.direction)
        return int(((np.minimum(first, second) < 0) & (parallax > (_CLEAR * noise) ** 2)).sum())

    def without_travel(self, turn: Gaussian, step: Array) -> Gaussian:
        assert self.turning is not None
        turn, cross = self.turning.between(turn, _RAYS, _RAYS), _skew(step) / math.sqrt(2)
        sideways = np.tensordot(np.linalg.svd(step[None])[2][1:], _TURNS, 1) * (_ANY_DIRECTION / math.sqrt(2))
        root = np.concatenate([cross @ turn.root, sideways @ turn.mean])
        extras = None if turn.extras is None else np.pad(turn.extras, [(0, 2), (0, 0)])
        return Gaussian(cross @ turn.mean, root, _RAYS, _RAYS, None, extras, step)

    def triangulate(self, gaussian: Gaussian, src: Array, dst: Array) -> Array:
        """Midway between the two rays where they pass closest."""
        step = gaussian.direction
        assert step is not None
        turn = _rotation(self._on_rays(gaussian), step)
        turned, seen = _bearings(src) @ turn.T, _bearings(dst)
        first, second, parallax = _ranges(turned, seen, step)
        parallax = np.where((np.minimum(first, second) > 0) & (parallax > 1e-14), parallax, np.nan)
        return ((turned * first[:, None] + seen * second[:, None]) / parallax[:, None] - step) / 2 @ turn

    def conventional(self, matrix: Array) -> Array:
        left, _, right = np.linalg.svd(matrix)
        return left[:, :2] @ right[:2] / math.sqrt(2)

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        assert lens is not None
        assert lens.src is not None
        assert gaussian.direction is not None
        back = -gaussian.direction @ _rotation(self._on_rays(gaussian), gaussian.direction)
        turned = super().inverse(gaussian, lens)[1]._replace(extras=gaussian.extras, direction=back)
        return self, turned, lens.src.focal_length / lens.focal_length
