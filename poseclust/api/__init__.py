"""The public functions, from arguments to results."""

from .functions import filter_matches, find_pose, find_poses, fit_pose

__all__ = ["filter_matches", "find_pose", "find_poses", "fit_pose"]
