"""What the classes share whose two sides are both pixels of cameras."""

import numpy as np

from ...inputs.camera import Camera, Cameras
from ...inputs.validation import check_coordinates, positions, seen_by
from ...kernels.buffers import Matches, entries, padded
from ..contract import PoseClass, Prepared


def prepare_views(pose_class: PoseClass, matches: Matches, cameras: Cameras) -> Prepared:
    """Both sides as rays. A second view that is not described is like the first."""
    first = second = pose_class.first_camera(cameras)
    if cameras.camera2 is not None:
        shared = cameras.distortion2 is None and np.shape(cameras.distortion) != ()
        second = Camera.checked(cameras.camera2, cameras.distortion if shared else cameras.distortion2, "2")
    elif cameras.distortion2 is not None:
        second = Camera.checked(cameras.camera, cameras.distortion2, "2")
    if (first.learns or second.learns) and not (
        first[2:] == second[2:] and np.array_equal(first.matrix, second.matrix)
    ):
        raise ValueError(
            "a focal length or a radial term is learnt only for one camera in both views: "
            "give no camera2 or distortion2, or use model 'fundamental' or 'homography'"
        )
    check_coordinates(matches.src, matches.dst)
    first, src, src_reached = positions(first, matches.src, first.wide or second.wide)
    rays, lens, stretch, reached = seen_by(second._replace(src=first), matches)
    hypotheses = matches.hypotheses
    if hypotheses is not None:
        planar = np.linalg.inv(second.matrix) @ hypotheses.reshape(-1, 16)[:, entries(2, 2)] @ first.matrix
        hypotheses = padded(planar)[:, :16].reshape(-1, 4, 4)
    rays = rays._replace(
        src=src,
        src_noise=matches.src_noise / first.focal_length,
        scales=None if matches.scales is None else matches.scales * (first.focal_length / second.focal_length),
        hypotheses=hypotheses,
    )
    return Prepared(rays, lens, stretch, reached & src_reached)
