"""OpenCV's estimators on this library's engine, and its keypoints as our arrays. None of it imports OpenCV."""

from .keypoints import KeypointMatches, from_keypoints

__all__ = ["KeypointMatches", "from_keypoints"]
