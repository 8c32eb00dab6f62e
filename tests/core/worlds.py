"""The benchmarks' scenes, and markers that run a test over the pose classes."""

import pytest

from benchmarks.scenes import CAMERA, agreement, kind_of, project, world
from poseclust.models import CLASSES

__all__ = ["CAMERA", "CLASSES", "agreement", "kind_of", "project", "world"]

MAPS = [each for each in CLASSES if each.maps_points]
PLAIN_MAPS = [each for each in MAPS if not each.needs_camera]


def over(classes):
    return pytest.mark.parametrize("kind", classes, ids=lambda kind: f"{kind.name}{kind.src_dimension}")


every_class, every_map = over(CLASSES), over(MAPS)
