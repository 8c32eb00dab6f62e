"""What a pose class provides, and the slots through which the engine calls its kernels."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numba
import numpy as np

from ..inputs.camera import Camera, Cameras
from ..kernels import records
from ..kernels.buffers import Matches
from ..kernels.jit import Slot
from ..kernels.records import Array
from .gaussian import Frame, Gaussian
from .parameters import Estimate

_SETUP, _FIT, _BLOCK, _SCRATCH = (
    numba.from_dtype(each.dtype) for each in (records.Setup, records.Fit, records.Block, records.SiteScratch)
)
_POSE, _FRAMES = _FIT.typeof("pose"), _FIT.typeof("frames")
_MAT = numba.types.UniTuple(numba.types.UniTuple(numba.float64, 3), 3)
_RESTART = Slot(numba.void, _SETUP, _FIT)

SLOTS = {
    # (setup, scratch): propose a linear part in `scratch.maps` for each sample of neighbours in `scratch.samples`.
    "propose": Slot(numba.void, _SETUP, _SCRATCH),
    # (setup, linear): the field's unary term, and a bound on half its curvature.
    "unary": Slot(numba.types.UniTuple(numba.float64, 2), _SETUP, _MAT),
    # (setup, fit): put in `fit.solutions` the poses through the block's columns `fit.picks`; return their number.
    "solve": Slot(numba.int64, _SETUP, _FIT),
    # (setup, fit): turn the affine map in `fit.pose` into a first pose of the class, given the block's matches.
    "start": _RESTART,
    # (setup, fit): swap `fit.pose` for one that may lie in another minimum, given the block's matches.
    "twin": _RESTART,
    # (setup, fit): move `fit.pose` onto the class, fill `fit.basis` and `fit.stiffness`, return the pose's isotropy.
    "chart": Slot(numba.float64, _SETUP, _FIT),
    # (pose, frames, inwards, out): carry a pose into the frames, or out of them.
    "reframe": Slot(numba.void, _POSE, _FRAMES, numba.boolean, _POSE),
    # (pose, dst_noise, src_noise, block): fill the block's errors, under these shares of the noise variance.
    "residuals": Slot(numba.void, _POSE, numba.float64, numba.float64, _BLOCK),
    # (pose, src_noise, block): after `residuals`, fill the block's rows for the Wiener update.
    "linearise": Slot(numba.void, _POSE, numba.float64, _BLOCK),
    # (setup, pose, block): after `residuals`, fill `block.terms` with the shapes of smooth misfit; return their number.
    "misfit_terms": Slot(numba.int64, _SETUP, _POSE, _BLOCK),
}
FOCAL_AXES = np.diag([1.0, 1.0, 0.0])  # of a ray: those that grow with the focal length
_OPTIONAL = {"start", "twin"}
call_propose = SLOTS["propose"].call
call_unary = SLOTS["unary"].call
call_solve = SLOTS["solve"].call
call_restart = _RESTART.call
call_chart = SLOTS["chart"].call
call_reframe = SLOTS["reframe"].call
call_residuals = SLOTS["residuals"].call
call_linearise = SLOTS["linearise"].call
call_misfit_terms = SLOTS["misfit_terms"].call


class Prepared(NamedTuple):
    """Matches as a class's kernels take them."""

    matches: Matches
    lens: Camera | None = None
    stretch: float = 1.0  # the user's dst units in one of `matches.dst`; see `seen_by`
    reached: Array | None = None  # which pixels the lens model can undistort


class Example(NamedTuple):
    """Exact matches of one object about 200 units wide, for tests, benchmarks and warming up."""

    src: Array
    dst: Array
    matrix: Array | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PoseClass(ABC):
    """One family of poses between spaces of given dimensions. Its kind, a subclass, supplies the defaults."""

    name: str
    src_dimension: int
    dst_dimension: int
    freedom: int
    sample: int  # neighbours that, with the site, give one hypothesis
    kernels: Mapping[str, Callable[..., Any]]  # by slot, beside those of the kind
    span: int  # dimensions that the src points must span to fix a pose

    # How src and dst may be normalised without leaving the class.
    centres_src: bool = True
    centres_dst: bool = True
    scales_src: bool = True
    scales_dst: bool = True
    same_scale: bool = False  # its poses keep distances, so the two sides share one unit

    turns: bool = True
    shears: bool = False  # any linear part will do
    can_mirror: bool = True  # the caller may choose
    mirrors: bool = False  # allowed unless the caller says otherwise
    extras: int = 0  # parameters beside the matrix, up to 4; those that are learnt count in `freedom`
    learns_focal: bool = False  # the first of them is learnt, as the log of the focal length

    # Names of the next narrower and wider classes. Either class of a pair may name the other.
    holds: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    planar: PoseClass | None = None  # explains the matches of a plane, which leave this class's pose open
    turning: PoseClass | None = None  # explains the matches of a camera that did not travel
    uncalibrated: PoseClass | None = None  # the same class with the log of the focal length beside its matrix
    distorted: PoseClass | None = None  # and with a radial term after that
    spherical: PoseClass | None = None  # the same class on bearings all round the sphere
    readable: tuple[Callable[[Gaussian], dict[str, Estimate]], ...] = ()

    maps_points: ClassVar[bool]
    src_share: ClassVar[float] = 0.0  # of the noise variance, until another is learnt
    composes: ClassVar[bool] = True  # a pose followed by another is of the class
    follows: ClassVar[PoseClass | None] = None  # or else: the class whose poses may come before one
    needs_camera: ClassVar[bool] = False
    projects: ClassVar[bool] = False  # src is a solid before the camera
    tilts: ClassVar[bool] = False  # a flat src fits a second pose
    on_sphere: ClassVar[bool] = False  # its pictures are points of `inputs.sphere`'s disc
    perspective: ClassVar[bool] = False  # it is the general map of the plane
    fixed_last_row: ClassVar[bool] = True

    def __post_init__(self) -> None:
        given = {*self.default_kernels(), *self.kernels}
        if wrong := (given - SLOTS.keys()) | (SLOTS.keys() - given - _OPTIONAL):
            raise TypeError(f"the kernels of {self.name!r} lack a slot, or fill an unknown one: {sorted(wrong)}")
        if self.freedom > records.MOST_FREEDOM or self.sample > 3:
            raise TypeError(f"{self.name!r} may have {records.MOST_FREEDOM} parameters and draw on 3 neighbours")

    def __reduce__(self) -> tuple[Any, ...]:
        from . import lookup

        return lookup, (self.name, *self.dimensions)

    def __repr__(self) -> str:
        return f"<{self.src_dimension}D {self.name}>"

    def in_space(self, freedom: int, sample: int, **kernels: Callable[..., Any]) -> Self:
        """The 3D counterpart of a class of the plane."""
        span, merged = self.span + (self.span > 0), {**self.kernels, **kernels}
        return replace(
            self, src_dimension=3, dst_dimension=3, freedom=freedom, sample=sample, span=span, kernels=merged
        )

    @property
    def a_pose(self) -> str:
        """For messages."""
        return f"{'an' if self.name[0] in 'aeiou' else 'a'} {self.name} pose"

    @property
    def dimensions(self) -> tuple[int, int]:
        return self.src_dimension, self.dst_dimension

    @cached_property
    def minimal(self) -> int:
        """The fewest matches that fix a pose."""
        return max(-(-self.freedom // self.constraints), self.sample + 1)

    @cached_property
    def learns_src_share(self) -> bool:
        """Where every pose is a similarity, noise in src looks just like noise in dst."""
        return self.maps_points and (self.shears or self.src_dimension > self.dst_dimension)

    def hands(self, reflection: bool) -> list[int]:
        """The handedness to propose each sample with: 1, -1 for a mirror, or 0 for whichever it shows."""
        return ([0] if self.shears else [1, -1]) if reflection else [1]

    @cached_property
    def _addresses(self) -> dict[str, int]:
        kernels = {**self.default_kernels(), **self.kernels}
        return {slot: SLOTS[slot].address(function) for slot, function in kernels.items()}

    def describe(self, setup: Any) -> None:
        """Write the class into a `Setup` record. Its kernels are compiled or loaded here."""
        for slot in SLOTS:
            setup[slot] = self._addresses.get(slot, 0)
        for name in {*setup.dtype.names} & {*dir(self)}:
            setup[name] = getattr(self, name)

    def prepare(self, matches: Matches, cameras: Cameras) -> Prepared:
        cameras.refuse(
            ("camera", "distortion"),
            self.name,
            "models 'homography' (with distortion='radial'), 'essential', 'rotation' and 'pnp'",
        )
        cameras.refuse(("camera2", "distortion2"), self.name, "models 'essential' and 'rotation'")
        return Prepared(matches)

    def first_camera(self, cameras: Cameras) -> Camera:
        if cameras.camera is None:
            raise ValueError(
                f"model {self.name!r} needs camera=, the 3x3 matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], "
                "or the picture's width and height to learn the focal length"
            )
        lens = Camera.checked(cameras.camera, cameras.distortion)
        if lens.radial and not self.distorted:
            raise ValueError(
                f"distortion='radial' applies to 'homography', 'rotation' and 'pnp' only, not to {self.name!r}"
            )
        return lens

    def sides(self, matches: Matches) -> tuple[Array, Array]:
        """Prepared src and dst points, as the matrix takes them."""
        return matches.src, matches.dst

    def images(self, gaussian: Gaussian, src: Array) -> Array:
        """For a class that maps points: where a pose sends prepared src points, as prepared dst points."""
        return gaussian.mapped(src)

    def turned(self, gaussian: Gaussian, lens: Camera | None, back: bool = False) -> Gaussian:
        """From the cameras' own axes to those that their matches were prepared in, or `back`."""
        return gaussian

    def by_focal(self, matrix: Array) -> Array:
        """How a matrix on rays changes with the log of the focal length, while the pose itself stays."""
        raise NotImplementedError

    def on_own_rays(self, gaussian: Gaussian) -> Gaussian:
        """A fit that learnt of its lens, on the rays of the camera that it found. Its extras then vary that camera."""
        assert gaussian.extras is not None
        ratio, moves = math.exp(gaussian.extras[0, 0]), gaussian.extras[1:, 0]
        extras = np.vstack([np.zeros(self.extras), gaussian.extras[1:]])
        extras[1:, 1:] = ratio**2 * (extras[1:, 1:] + 2 * moves[:, None] * gaussian.extras[0, 1:])  # k1 = k ratio^2
        src, dst = (Frame(tuple(x / ratio for x in each.centre), each.scale / ratio) for each in gaussian[2:4])
        src, rays = gaussian.src if self.projects else src, Frame.identity(2)
        plain = self.between(gaussian._replace(src=src, dst=dst), src if self.projects else rays, rays)
        plain = plain._replace(root=plain.root - moves[:, None, None] * self.by_focal(plain.mean), extras=extras)
        return self.between(plain, src, rays if self.projects else dst)

    def oriented(self, gaussian: Gaussian, src: Array, dst: Array) -> Gaussian:
        """Where a matrix holds several motions, with the one chosen that puts these matches in front of the cameras."""
        return gaussian

    def motion(self, gaussian: Gaussian) -> Gaussian:
        """What `readable` reads, given the posterior of the user's matrix."""
        return gaussian

    def behind(self, gaussian: Gaussian, src: Array, dst: Array, noise: float) -> int:
        """For a class with `turning`: how many matches lie behind a camera by more than their noise can explain."""
        raise NotImplementedError

    def without_travel(self, turn: Gaussian, step: Array) -> Gaussian:
        """For a class with `turning`: the pose of a camera that only turned, with `step` for any direction."""
        raise NotImplementedError

    def triangulate(self, gaussian: Gaussian, src: Array, dst: Array) -> Array:
        raise ValueError(f"a {self.src_dimension}D {self.name} pose cannot triangulate; an essential pose can")

    def between(self, gaussian: Gaussian, src: Frame, dst: Frame) -> Gaussian:
        """The same distribution between other frames."""
        left, right = self.carriers(gaussian, src, dst)
        mean, root = left @ gaussian.mean @ right, left @ gaussian.root @ right
        misfit = None if gaussian.misfit is None else gaussian.misfit * (gaussian.dst.scale / dst.scale) ** 2
        return self.regauged(gaussian._replace(mean=mean, root=root, src=src, dst=dst, misfit=misfit))

    def regauged(self, gaussian: Gaussian) -> Gaussian:
        return gaussian.regauged(self.gauge(gaussian.mean))

    def conventional(self, matrix: Array) -> Array:
        """A matrix in the user's units, as the user gets it."""
        return matrix / np.vdot(self.gauge(matrix), matrix)

    def nearest(self, matrices: Array, mean: Array) -> Array:
        """The nearest members of the class, for matrices that a step along its tangent space at `mean` took off it."""
        return matrices

    def epipolar_lines(self, gaussian: Gaussian, points: Array) -> Array:
        raise ValueError(f"a {self.src_dimension}D {self.name} pose has no epipolar lines")

    @abstractmethod
    def default_kernels(self) -> dict[str, Any]: ...

    @cached_property
    @abstractmethod
    def constraints(self) -> int:
        """Equations that a match gives."""

    @property
    @abstractmethod
    def degeneracy(self) -> str:
        """Why matches may leave a pose open, in the user's words."""

    @abstractmethod
    def carriers(self, gaussian: Gaussian, src: Frame, dst: Frame) -> tuple[Array, Array]:
        """L and R such that L @ mean @ R is the pose between other frames, up to scale."""

    @abstractmethod
    def gauge(self, matrix: Array) -> Array:
        """G such that matrix / sum(G * matrix) follows the class's convention for scale."""

    @abstractmethod
    def distances(self, gaussian: Gaussian, lens: Camera | None, src: Array, dst: Array) -> Array:
        """By how much each match misses the pose, in dst units."""

    @abstractmethod
    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        """The class and posterior of the pose from dst to src, and its typical zoom."""

    @abstractmethod
    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        """An object that is moved by `place`, and seen by `camera` if the class has views."""
