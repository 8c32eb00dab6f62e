"""Recognition: many templates that compete for one scene, from matches or from pictures."""

from .images import read_image
from .matching import match_images
from .recognizer import Detection, Detections, Recognizer

__all__ = ["Detection", "Detections", "Recognizer", "match_images", "read_image"]
