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
_NO_SIZE, _NO_ANGLE = 0.0, -1.0


class Budget(NamedTuple):
    """An image is enlarged towards `fewest` pixels, or shrunk to `most`, before its features are found."""

    fewest: float
    most: float

    def zoom(self, pixels: int) -> float:
        return min(math.sqrt(np.clip(pixels, self.fewest, self.most) / pixels), _MOST_ENLARGEMENT)


# Templates get one size, so that the sharper picture of two look-alikes does not win by having more features.
TEMPLATE = Budget(1.3e5, 1.3e5)
SCENE = Budget(1.2e6, 6e6)  # it may hold many small objects


class Features(NamedTuple):
    name: str
    size: tuple[int, int]  # width and height of the image
    keypoints: Array  # (n, 4): x, y, diameter or 0, and angle in degrees or -1, as in `cv2.KeyPoint`
    descriptors: Array  # (n, k) floats, or packed bits as uint8

    @property
    def sized(self) -> bool:
        return bool((self.keypoints[:, 2] > 0).all())

    @property
    def oriented(self) -> bool:
        return bool((self.keypoints[:, 3] != _NO_ANGLE).all())

    @property
    def shortage(self) -> str | None:
        """Why nothing can be found with these features, if so."""
        if len(self.keypoints) >= FEWEST_FEATURES:
            return None
        return (
            f"{self.name} is featureless: it has {len(self.keypoints)} keypoints, and {FEWEST_FEATURES} are the least"
        )


def as_vectors(descriptors: Array) -> Array:
    """For comparing by Euclidean distance, whose square for packed bits is then Hamming's."""
    return (np.unpackbits(descriptors, axis=1) if descriptors.dtype == np.uint8 else descriptors).astype(np.float32)


def changes(src: Array, dst: Array) -> tuple[Array, Array]:
    """The size ratio, and the turn in radians, between paired keypoints."""
    scales = np.divide(dst[:, 2], src[:, 2], out=np.ones(len(src)), where=src[:, 2] > 0)
    return scales, np.radians((dst[:, 3] - src[:, 3] + 180) % 360 - 180)


def root_sift(grey: Array) -> tuple[Any, Array | None]:
    """SIFT, with descriptors whose Euclidean distance is the Hellinger distance of their histograms."""
    sift = require("cv2", "images").SIFT_create(enable_precise_upscale=True)
    keypoints, histograms = sift.detectAndCompute(grey, None)
    if histograms is None:
        return (), None
    roots = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    return keypoints, roots.astype(np.float16)  # the histograms have only 8 bits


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
        return Features(image.name, image.size, np.empty((0, 4)), np.empty((0, 0), np.float32))
    rows = [
        (*each.pt, each.size, each.angle) if hasattr(each, "pt") else (*each, _NO_SIZE, _NO_ANGLE) for each in keypoints
    ]
    frames, descriptors = np.array(rows, float), np.asarray(descriptors)
    if descriptors.ndim != 2 or frames.shape != (len(descriptors), 4) or not np.isfinite(descriptors).all():
        raise ValueError(
            f"the extractor must return n keypoints and (n, k) finite descriptors; for {image.name} it gave shapes "
            f"{frames[:, :-2].shape} and {descriptors.shape}"
        )
    stretch = np.divide(image.size, grey.shape[::-1])
    # Resizing keeps the image's edges in place, not its first pixel's centre.
    frames[:, :2] = (frames[:, :2] + 0.5) * stretch - 0.5
    frames[:, 2] *= stretch.mean()
    compact = descriptors.dtype in (np.uint8, np.float16)
    return Features(image.name, image.size, frames, descriptors.astype(descriptors.dtype if compact else np.float32))
