"""One call's arguments, checked and resolved."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import models
from ..bayes import MatrixNormal, Near, NearlyAffine
from ..bayes.fit import Earlier, Prior
from ..field.problem import Options
from ..field.settings import MRF
from ..inputs.camera import Camera, Cameras
from ..inputs.validation import positive_number, whole_number
from ..kernels.buffers import Matches, padded
from ..kernels.records import Array
from ..models import PoseClass
from ..models.gaussian import Frame
from ..results import Pose

DEFAULT_MRF = MRF()


class Request(NamedTuple):
    pose_class: PoseClass  # for "auto", the widest of the nested classes
    matches: Matches  # for a camera, dst holds rays
    auto: bool
    reflection: bool | None
    prior: Prior
    lens: Camera | None = None
    stretch: float = 1.0  # the user's dst units in one of `matches.dst`; see `seen_by`
    reached: Array | None = None  # which pixels the lens model can undistort

    @property
    def dst_unit(self) -> float:
        return 1.0 if self.lens is None else self.lens.focal_length

    @property
    def narrower(self) -> list[PoseClass]:
        """The other classes that "auto" may give a pose, widest first."""
        if not self.auto:
            return []
        classes = models.nested(self.pose_class.src_dimension)
        return classes[: classes.index(self.pose_class)][::-1]

    def allows_mirrors(self, pose_class: PoseClass) -> bool:
        return pose_class.mirrors if self.reflection is None or not pose_class.can_mirror else self.reflection

    def options(self, threshold: Any, method: str, seed: Any, mrf: MRF | None, lazy: bool) -> Options:
        if method not in ("icm", "anneal"):
            raise ValueError(f"method must be 'icm' or 'anneal'; got {method!r}")
        if not (mrf is None or isinstance(mrf, MRF)):
            raise ValueError(f"mrf must be a poseclust.MRF; got {mrf!r}")
        limit = math.inf if threshold is None else positive_number("threshold", threshold) / self.stretch * (1 - 1e-9)
        mirrors = self.allows_mirrors(self.pose_class)
        return Options(
            mrf or DEFAULT_MRF, mirrors, limit, method == "anneal", whole_number("seed", seed, 0) % 2**31, lazy
        )


def as_prior(prior: Any, pose_class: PoseClass, lens: Camera | None) -> Prior:
    if isinstance(prior, Pose):
        wanted = f"{pose_class.src_dimension}D {pose_class.name}"
        if (given := f"{len(prior.gaussian.src.centre)}D {prior.model}") != wanted:
            raise ValueError(f"prior must be a {wanted} pose; got a {given}")
        if prior.lens and not pose_class.needs_camera:
            raise ValueError(f"prior must be a {wanted} pose without a learnt radial term")
        spare = max(len(prior.indices) * pose_class.constraints - pose_class.freedom, 4)
        unit = 1.0 if prior.lens is None else prior.lens.focal_length
        gaussian = pose_class.turned(prior.gaussian, lens)
        return Earlier(gaussian, prior.noise / unit, 0 if prior.noise_source == "assumed" else spare)
    if isinstance(prior, Near | MatrixNormal) and pose_class.on_sphere:
        raise ValueError(f"prior {type(prior).__name__} needs a perspective camera; for a wide lens, give a Pose")
    if isinstance(prior, NearlyAffine | Near | MatrixNormal) or (isinstance(prior, str) and prior == "flat"):
        return prior
    raise ValueError(
        f"prior must be 'flat', a Pose, or poseclust.bayes.NearlyAffine, Near or MatrixNormal; got {prior!r}"
    )


def resolve(matches: Matches, model: str | PoseClass, cameras: Cameras, reflection: bool | None, prior: Any) -> Request:
    if not len(matches.src) and (shapes := models.dimensions(model)):  # an empty list has no columns to go by
        given = matches.src.shape[1], matches.dst.shape[1]
        src, dst = (np.empty((0, size)) for size in (given if given in shapes else shapes[0]))
        matches = matches._replace(src=src, dst=dst)
    src_dimension, dst_dimension = matches.src.shape[1], matches.dst.shape[1]
    auto = isinstance(model, str) and model == "auto"
    if auto and (src_dimension != dst_dimension or prior is not None):
        raise ValueError(
            "model 'auto' chooses among maps within 2D or within 3D, under the default prior; name the model"
        )
    if auto:
        cameras.refuse(Cameras._fields, "auto", "a model that is named")
    if isinstance(model, PoseClass):
        pose_class = model
    else:
        pose_class = models.nested(src_dimension)[-1] if auto else models.lookup(model, src_dimension, dst_dimension)
    if reflection not in (None, True, False):
        raise ValueError(f"reflection must be True, False or None; got {reflection!r}")
    seen = pose_class.prepare(matches, cameras)
    pose_class = (seen.lens and seen.lens.wide and pose_class.spherical) or pose_class
    belief = None if prior is None else as_prior(prior, pose_class, seen.lens)
    if seen.lens and seen.lens.learns:
        if not (belief is None or belief == "flat"):
            raise ValueError(
                "a prior with a mean needs a camera with a focal length and known distortion, as an earlier pose has"
            )
        pose_class = (seen.lens.guessed and pose_class.uncalibrated) or pose_class
        pose_class = (seen.lens.radial and pose_class.distorted) or pose_class
    if seen.lens and seen.lens.src and isinstance(belief, Near) and belief.region is not None:
        belief = replace(belief, region=seen.lens.src.rays(belief.corners(Frame.identity(2)))[0])
    return Request(pose_class, seen.matches, auto, reflection, belief, seen.lens, seen.stretch, seen.reached)


def suggest_prior(request: Request, prior: Any) -> Request:
    """Let the prior's mean stand for election at every site."""
    mean = prior.mean if isinstance(prior, MatrixNormal) else getattr(prior, "matrix", None)
    matches, pose_class = request.matches, request.pose_class
    if (
        mean is None
        or matches.hypotheses is not None
        or not pose_class.maps_points
        or len(mean) != pose_class.src_dimension + 1
    ):
        return request
    matrix = padded(mean[: pose_class.dst_dimension + 1])[:16].reshape(4, 4)
    return request._replace(matches=matches._replace(hypotheses=np.broadcast_to(matrix, (len(matches.src), 4, 4))))
