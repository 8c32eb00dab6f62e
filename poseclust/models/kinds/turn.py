"""Two views from one place: a point map from rays to rays, whose matrix is a rotation."""

import numpy as np

from ...inputs.camera import Camera, Cameras
from ...kernels.buffers import Matches
from ...kernels.records import Array
from ..contract import FOCAL_AXES, Example, PoseClass, Prepared
from ..gaussian import Gaussian
from .point_map import PointMap, mapped_by
from .views import prepare_views


class Turn(PointMap):
    needs_camera, fixed_last_row = True, False

    @property
    def degeneracy(self) -> str:
        return "the points coincide" + ", or the camera only rolls, which hides its focal length" * self.learns_focal

    def prepare(self, matches: Matches, cameras: Cameras) -> Prepared:
        return prepare_views(self, matches, cameras)

    def gauge(self, matrix: Array) -> Array:
        """The norm is a rotation's."""
        return matrix / np.sqrt(3 * np.vdot(matrix, matrix))

    def conventional(self, matrix: Array) -> Array:
        left, _, right = np.linalg.svd(matrix)
        return left @ right

    def by_focal(self, matrix: Array) -> Array:
        return FOCAL_AXES @ matrix - matrix @ FOCAL_AXES

    def inverse(self, gaussian: Gaussian, lens: Camera | None) -> tuple[PoseClass, Gaussian, float]:
        assert lens is not None
        assert lens.src is not None
        turned = super().inverse(gaussian, lens)[1]._replace(extras=gaussian.extras)
        return self, turned, lens.src.focal_length / lens.focal_length

    def example(self, rng: np.random.Generator, count: int, place: Array, camera: Array) -> Example:
        """A patch round the principal point, which the turn carries to `place`."""
        from scipy.spatial.transform import Rotation

        src = rng.uniform(-100, 100, (count, 2)) + camera[:2, 2]
        pan = Rotation.from_rotvec(np.array([-place[1], place[0], 0]) / camera[0, 0])
        matrix = (pan * Rotation.from_rotvec([0, 0, rng.uniform(-np.pi, np.pi)])).as_matrix()
        return Example(src, mapped_by(camera @ matrix @ np.linalg.inv(camera), src), matrix)
