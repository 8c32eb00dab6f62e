"""A solid template before a calibrated camera: a point map whose dst is rays, and whose matrix is [R | t]."""

import numpy as np

from ...inputs.camera import Camera, Cameras
from ...inputs.validation import seen_by
from ...kernels.buffers import Matches
from ...kernels.records import Array
from .. import rigid
from ..contract import FOCAL_AXES, Example, PoseClass, Prepared
from ..gaussian import Gaussian
from .point_map import PointMap, mapped_by


class Projection(PointMap):
    needs_camera, projects, tilts, composes, follows = True, True, True, False, rigid.SPACE

    def hands(self, reflection: bool) -> list[int]:
        """A triangle's image fits two tilts."""
        return [1, -1]

    def prepare(self, matches: Matches, cameras: Cameras) -> Prepared:
        cameras.refuse(("camera2", "distortion2"), self.name, "models 'essential' and 'rotation'")
        return Prepared(*seen_by(self.first_camera(cameras), matches))

    def by_focal(self, matrix: Array) -> Array:
        return FOCAL_AXES @ matrix

    def gauge(self, matrix: Array) -> Array:
        """The 3x3 part is a rotation."""
        gauge = np.zeros(matrix.shape)
        gauge[:, :3] = matrix[:, :3] / np.sqrt(3 * np.vdot(matrix[:, :3], matrix[:, :3]))
        return gauge

    def conventional(self, matrix: Array) -> Array:
        """Square, as a rigid pose is."""
        square = np.eye(4)
        square[:3] = super().conventional(matrix)
        return square

    def nearest(self, matrices: Array, mean: Array) -> Array:
        return rigid.SPACE.nearest(matrices, mean)

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        """The rigid pose from the camera's frame to the template's."""
        assert lens is not None
        frame, mean = gaussian.src, np.vstack([gaussian.mean, [0, 0, 0, 1]])
        root = np.pad(gaussian.root, [(0, 0), (0, 1), (0, 0)])
        inverse = rigid.SPACE.inverse(Gaussian(mean, root, frame, frame._replace(centre=(0.0, 0.0, 0.0))), None)[1]
        return rigid.SPACE, inverse, mean[2, 3] * frame.scale / lens.focal_length

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        src, matrix = rng.uniform(-100, 100, (count, 3)), self.example_matrix(rng)
        matrix[:3, 3] = *place, camera[0, 0]
        return Example(src, mapped_by(camera @ matrix[:3], src), matrix)
