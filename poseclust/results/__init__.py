"""What the library returns."""

from ..models.parameters import Estimate
from .clustering import Clustering, Energy
from .pose import Pose
from .report import Report

__all__ = ["Clustering", "Energy", "Estimate", "Pose", "Report"]
