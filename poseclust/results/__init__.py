"""What the library returns."""

from .clustering import Clustering, Energy
from .parameters import Estimate
from .pose import Pose

__all__ = ["Clustering", "Energy", "Estimate", "Pose"]
