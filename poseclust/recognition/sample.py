"""A scene with known answers, made from the two photographs that scikit-learn ships."""

from typing import NamedTuple

import numpy as np

from ..extras import require
from ..kernels.records import Array

CREDIT = "Photographs from Flickr: danielbuechele (temple) and vultilion (flower), CC BY 2.0; cropped and warped"

_SIZE = (960, 640)
_GRAIN = 3.0  # grey levels of sensor noise
# Back to front: each object's template, the light on it, and its corners in the scene.
_PLACEMENTS = (
    ("temple", 1.0, [(60, 70), (330, 120), (330, 440), (70, 350)]),
    ("flower", 0.9, [(330, 120), (570, 50), (560, 320), (330, 440)]),
    ("temple", 0.85, [(720, 50), (915, 125), (850, 335), (630, 265)]),
    ("flower", 1.0, [(660, 370), (890, 390), (915, 600), (640, 590)]),
    ("temple", 0.95, [(395, 600), (420, 430), (590, 440), (610, 610)]),
)


class Sample(NamedTuple):
    templates: dict[str, Array]  # RGB images by name
    scene: Array
    truth: list[tuple[str, Array]]  # each object's template and true (4, 2) outline


def paste(scene: Array, picture: Array, outline: Array) -> None:
    """Draw `picture` into the float image `scene`, with its corners at `outline`."""
    cv2 = require("cv2", "images")
    height, width = picture.shape[:2]
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    warp = cv2.getPerspectiveTransform(corners, np.asarray(outline, np.float32))
    layer, cover = (
        cv2.warpPerspective(image.astype(np.float32), warp, scene.shape[1::-1])
        for image in (picture, np.ones_like(picture))
    )
    scene *= 1 - cover
    scene += layer


def sample_scene() -> Sample:
    """Two faces of a box and three cards, all in perspective, before a background that matches neither template."""
    from sklearn.datasets import load_sample_images

    cv2 = require("cv2", "images")
    temple, flower = load_sample_images().images
    templates = {"temple": temple[30:350, 50:370], "flower": flower[70:380, 160:470]}
    scene = 0.4 * cv2.resize(temple[187:, :379:-1], _SIZE, interpolation=cv2.INTER_CUBIC).astype(np.float32) + 150
    truth = []
    for name, light, corners in _PLACEMENTS:
        truth.append((name, np.array(corners, float)))
        paste(scene, light * templates[name], truth[-1][1])
    scene = cv2.GaussianBlur(scene, (0, 0), 0.6) + np.random.default_rng(0).normal(0, _GRAIN, scene.shape)
    return Sample(templates, scene.clip(0, 255).astype(np.uint8), truth)
