"""``poseclust warmup``."""

from typing import TYPE_CHECKING, Any

from .terminal import say

if TYPE_CHECKING:
    from ..models import PoseClass

LARGE = 6000  # matches that are enough to bring in the kernels for large inputs
CAMERA = ((900, 0, 0), (0, 900, 0), (0, 0, 1))
FISHEYE = ("SIMPLE_FISHEYE", (900, 0, 0))


def warmup() -> None:
    """Compile every kernel now, so that no later call waits.

    Run it once after installing or upgrading, for example while building a container image.
    """
    from ..models import CLASSES

    for pose_class in CLASSES:
        say(f"Preparing {pose_class.name} in {pose_class.src_dimension}D")
        _exercise(pose_class)
    say("Ready.")


def _exercise(pose_class: PoseClass) -> None:
    """Call each entry point on two objects, and on matches that hold none."""
    import numpy as np

    from .. import filter_matches, find_pose, find_poses, fit_pose
    from ..bayes.fit import METHODS
    from ..bayes.minimal import matrices_through

    rng, model = np.random.default_rng(0), pose_class.name
    options: dict[str, Any] = {"camera": CAMERA} if pose_class.needs_camera else {}
    for count in (LARGE, 30):
        objects = [pose_class.example(rng, count, np.array([x, 0]), np.array(CAMERA)) for x in (-200, 200)]
        src, dst = np.vstack([each.src for each in objects]), np.vstack([each.dst for each in objects])
        dst += rng.normal(0, 0.3, dst.shape)
        find_poses(src, dst, model, **options)
    find_poses(src, dst, model, method="anneal", scores=src[:, 0], scales=np.ones(len(src)), **options).to_networkx()
    find_poses(src, dst[::-1], model, **options)
    find_pose(src, dst, model, **options)
    for method in METHODS if pose_class.perspective else METHODS[:1]:
        fit_pose(src[:count], dst[:count], model, method=method, **options)
    if not pose_class.maps_points:
        matrices_through(pose_class, src[: pose_class.minimal], dst[: pose_class.minimal])
    if pose_class.distorted:
        fit_pose(src[:count], dst[:count], model, camera=CAMERA, distortion="radial")
    if pose_class.spherical:
        fit_pose(src[:count], dst[:count], model, camera=FISHEYE)
    if src.shape == dst.shape:
        filter_matches(src, dst)
