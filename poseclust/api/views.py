"""What a fit leaves to be read from the cameras: their lens, the layout, and the motion with points ahead."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import models
from ..bayes.fit import Fitter
from ..bayes.layout import GENERAL, LINE, PLANAR, ROTATION, layout_of, left_free, with_free_epipole
from ..field.snapshot import Snapshot
from ..kernels.buffers import Matches
from ..kernels.records import Array
from ..models.gaussian import Gaussian
from ..models.rays import FOCAL_SIGMA
from ..results import Pose
from .arguments import Request

_BEHIND = 4.0  # nats for a match behind a camera: it must then be a wrong one that lies on its line by chance
_LUCK = 3.0  # nats for each root of a match. A plane's two motions see different halves of its noise
_RULED_OUT = 14.0  # nats: a second motion that is true less than once in a million is not offered
_SAME = 1e-3  # radians between two motions that are one


class FieldInPixels(NamedTuple):
    """The engine's state between two cameras, whose site poses start from rays."""

    state: Snapshot
    src_camera: Array

    @property
    def rows(self) -> Array:
        return self.state.rows

    @property
    def noise(self) -> float:
        return self.state.noise

    @property
    def site_energies(self) -> Array:
        return self.state.site_energies

    @property
    def cluster_energies(self) -> Array:
        return self.state.cluster_energies

    def matrices(self) -> Array:
        return self.state.matrices() @ np.linalg.inv(self.src_camera)

    def edges(self) -> tuple[Array, ...]:
        return self.state.edges()


def _focal_ratio(pose: Pose) -> float:
    """Of the focal length that a fit learnt to the one that its rays were made with."""
    return 1.0 if pose.gaussian.extras is None else math.exp(pose.gaussian.extras[0, 0])


def _calibrated(pose: Pose, members: Matches) -> Pose:
    """The pose on the rays of the camera that it was given or has learnt, with the points in front."""
    pose_class, gaussian, lens, ratio = pose.pose_class, pose.gaussian, pose.lens, _focal_ratio(pose)
    if gaussian.extras is not None and lens:
        learnt = gaussian.extras[0] * (1, ratio**2)[: pose_class.extras]  # the radial term was of the stated rays
        gaussian, lens = pose_class.on_own_rays(gaussian), lens.varied(learnt)
    src, dst = (side / ratio for side in pose_class.sides(members))
    gaussian = pose_class.oriented(gaussian, src, dst)
    if pose_class.on_sphere and lens:
        gaussian, lens = pose_class.turned(gaussian, lens, back=True), lens.unturned()
    if pose_class.extras or pose_class.on_sphere:
        pose_class = models.lookup(pose_class.name, *pose_class.dimensions)
    if gaussian is pose.gaussian and pose_class is pose.pose_class:
        return pose
    twin = pose.twin and _calibrated(pose.twin, members)
    return replace(pose, pose_class=pose_class, gaussian=gaussian, lens=lens, twin=twin)


def _with_second_motion(pose: Pose, members: Matches, noise: float, plane: Gaussian) -> Pose:
    """The likelier of the two motions that explain a plane, with the other as its twin.

    They are fitted to the plane's own images, which heed both equations of a match. One alone may blur the two.
    """
    assert pose.pose_class.planar is not None
    fitter = Fitter(pose.pose_class, members, False).with_noise(noise, pose.gaussian.dst)
    exact = fitter._replace(matches=fitter.matches._replace(dst=pose.pose_class.planar.images(plane, members.src)))
    first = exact.run(pose.gaussian).gaussian
    raw = replace(pose, gaussian=first), replace(pose, gaussian=exact.run(first, flip=True).gaussian)
    fits = [fitter.run(each.gaussian, 0) for each in raw]
    own, other = (_calibrated(each, members) for each in raw)
    direction, std = own.parameters["translation"]
    if not np.linalg.norm(direction - other.translation) > max(_SAME, 0.1 * float(np.linalg.norm(std))):
        return own
    handicap = fits[1].energy - fits[0].energy
    handicap = math.copysign(max(abs(handicap) - _LUCK * math.sqrt(len(members.src)), 0.0), handicap)
    for sign, each, ratio in zip((-1, 1), (own, other), map(_focal_ratio, raw), strict=True):
        gaussian = pose.pose_class.turned(each.gaussian, pose.lens)
        src, dst = (side / ratio for side in pose.pose_class.sides(members))
        handicap += sign * _BEHIND * each.pose_class.behind(gaussian, src, dst, fitter.matches.noise / ratio)
    if handicap < 0:
        own, other, handicap = other, own, -handicap
    return replace(own, twin=other, twin_probability=1 / (1 + math.exp(handicap))) if handicap < _RULED_OUT else own


def _with_free_focal(pose: Pose) -> Pose:
    """A plane's homography has a motion for every focal length, so what a fit says of that is only its noise."""
    gaussian = pose.gaussian
    assert gaussian.extras is not None
    moves = gaussian.extras[1:, 0]
    mixing = np.eye(len(moves)) + np.outer(moves, moves) / (moves @ moves) * (FOCAL_SIGMA / np.linalg.norm(moves) - 1)
    wider = gaussian._replace(root=np.tensordot(mixing, gaussian.root, 1), extras=np.append(0, mixing @ moves)[:, None])
    return replace(pose, gaussian=wider, twin=pose.twin and _with_free_focal(pose.twin))


def concluded(pose: Pose, request: Request, members: Matches) -> Pose:
    """A fit's pose as the caller gets it. A prior with a mean settles what the layout would leave open."""
    pose_class, noise = pose.pose_class, pose.noise / request.dst_unit
    if not pose_class.planar:
        return _calibrated(pose, members)
    unaided = request.prior is None or request.prior == "flat"
    layout, simpler, held = layout_of(pose_class, members, pose.gaussian, noise, trusted=pose.log_odds is None)
    pose.layout = PLANAR if layout == LINE else layout
    if layout == GENERAL or not unaided:
        return _calibrated(pose, members)
    if layout == LINE:
        pose = _calibrated(pose, members)
        return replace(pose, gaussian=left_free(pose.pose_class, pose.gaussian))
    assert simpler is not None
    assert held is not None
    if not pose_class.turning:
        return replace(pose, gaussian=with_free_epipole(pose_class, pose.gaussian, simpler.gaussian))
    if pose.layout == PLANAR:
        pose = _with_second_motion(pose, held, noise, simpler.gaussian)
        return _with_free_focal(pose) if pose_class.extras else pose
    own = _calibrated(pose, members)
    turn = _calibrated(replace(pose, pose_class=pose_class.turning, gaussian=simpler.gaussian), members)
    return replace(own, gaussian=own.pose_class.without_travel(turn.gaussian, own.translation), lens=turn.lens)


def left_open(pose: Pose) -> bool:
    """Whether its layout cannot fix the pose."""
    return pose.layout == (ROTATION if pose.pose_class.turning else PLANAR)
