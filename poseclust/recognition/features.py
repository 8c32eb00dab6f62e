"""Keypoints and descriptors of an image, found at a working size and given in the image's own pixels."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from ..kernels.records import Array
from .images import Image

FEWEST_FEATURES = 5  # one more than any homography fits
_MOST_ENLARGEMENT = 2.0  # beyond this, interpolation brings out no new keypoints
_MID_GREY = 128


class Budget(NamedTuple):
    """An image is enlarged towards `fewest` pixels, or shrunk to `most`, before its features are found."""

    fewest: float
    most: float

    def zoom(self, pixels: int) -> float:
        return min(math.sqrt(np.clip(pixels, self.fewest, self.most) / pixels), _MOST_ENLARGEMENT)


# Templates get one size, so that the sharper picture of two look-alikes does not win by having more features.
TEMPLATE = Budget(1.3e5, 1.3e5)
SCENE = Budget(1.2e6, 6e6)  # it may hold many small objects


class Keypoint(NamedTuple):
    """What matching reads of a `cv2.KeyPoint`, which cannot itself be sent to another process."""

    pt: tuple[float, float]
    size: float = 0.0
    angle: float = -1.0


class Features(NamedTuple):
    name: str
    size: tuple[int, int]  # width and height of the image
    keypoints: list[Keypoint]
    descriptors: Array  # (n, k) float32, compared by Euclidean distance

    @property
    def shortage(self) -> str | None:
        """Why nothing can be found with these features, if so."""
        if len(self.keypoints) >= FEWEST_FEATURES:
            return None
        return (
            f"{self.name} is featureless: it has {len(self.keypoints)} keypoints, and {FEWEST_FEATURES} are the least"
        )


def root_sift(grey: Array) -> tuple[Any, Array | None]:
    """SIFT, with descriptors whose Euclidean distance is the Hellinger distance of their histograms."""
    sift = require("cv2", "images").SIFT_create(enable_precise_upscale=True)
    keypoints, histograms = sift.detectAndCompute(grey, None)
    if histograms is None:
        return (), None
    return keypoints, np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))


def _working_copy(image: Image, zoom: float) -> Array:
    cv2 = require("cv2", "images")
    grey = image.pixels
    if grey.ndim == 3:  # red and blue weigh the same, so RGB and BGR give one result
        grey = cv2.transform(np.ascontiguousarray(grey), np.array([[0.25, 0.5, 0.25]]))
    if image.alpha is not None:
        opacity = image.alpha / np.float32(255)
        grey = np.rint(grey * opacity + _MID_GREY * (1 - opacity)).astype(np.uint8)
    size = [max(round(side * zoom), 1) for side in image.size]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def extract(image: Image, budget: Budget, extractor: Any = None) -> Features:
    """Run `extractor`, which `Recognizer` describes, on the image."""
    grey = _working_copy(image, budget.zoom(math.prod(image.size)))
    if hasattr(extractor, "detectAndCompute"):
        keypoints, descriptors = extractor.detectAndCompute(grey, None)
    else:
        keypoints, descriptors = (root_sift if extractor is None else extractor)(grey)
    if descriptors is None or not len(keypoints):
        return Features(image.name, image.size, [], np.empty((0, 0), np.float32))
    keypoints = [each if hasattr(each, "pt") else Keypoint(each) for each in keypoints]
    points, descriptors = np.array([each.pt for each in keypoints], float), np.asarray(descriptors)
    if descriptors.ndim != 2 or points.shape != (len(descriptors), 2) or not np.isfinite(descriptors).all():
        raise ValueError(
            f"the extractor must return n keypoints and (n, k) finite descriptors; for {image.name} it gave shapes "
            f"{points.shape} and {descriptors.shape}"
        )
    if descriptors.dtype == np.uint8:  # packed bits, whose squared distance is then Hamming's
        descriptors = np.unpackbits(descriptors, axis=1)
    stretch = np.divide(image.size, grey.shape[::-1])
    points = (points + 0.5) * stretch - 0.5  # resizing keeps the image's edges in place, not its first pixel's centre
    zoom = float(stretch.mean())
    own = [
        Keypoint((x, y), each.size * zoom, each.angle) for (x, y), each in zip(points.tolist(), keypoints, strict=True)
    ]
    return Features(image.name, image.size, own, descriptors.astype(np.float32))
