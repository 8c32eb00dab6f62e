"""From a file or an array to 8-bit pixels, upright."""

import os
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..extras import require
from ..kernels.records import Array

MOST_PIXELS = 160_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM")
_BITS_PER_SAMPLE, _COMPRESSION, _ORIENTATION, _PLANAR_CONFIGURATION = 258, 259, 274, 284  # TIFF tags

ImageLike = str | os.PathLike[str] | ArrayLike


class Image(NamedTuple):
    name: str  # for messages: the file, or the role of the array
    pixels: Array  # uint8, (height, width) or (height, width, 3)
    alpha: Array | None  # uint8, (height, width)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


def _check_size(name: str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(f"{name} has {width:,} x {height:,} pixels; the limit is {MOST_PIXELS:,} an image")


def _interleaved(name: str) -> Array:
    cv2 = require("cv2", "images")
    deep = cv2.imdecode(np.fromfile(name, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None:
        raise ValueError("its 16-bit samples are unreadable")
    return deep[..., ::-1]


def _planes(name: str) -> Array:
    """A TIFF with a plane for each colour, which OpenCV misreads."""
    pillow, operations = require("PIL.Image", "images"), require("PIL.ImageOps", "images")
    with require("tifffile", "images").TiffFile(name) as file:
        page = file.pages.first
        planes = [pillow.fromarray(plane) for plane in page.asarray()[:3]]
        for plane in planes:
            plane.getexif()[_ORIENTATION] = int(page.tags.valueof(_ORIENTATION, 1))
    return np.dstack([operations.exif_transpose(plane) for plane in planes])


def _deep_reader(image: Any) -> Callable[[str], Array] | None:
    """What gives all 16 bits of a colour file, where Pillow gives 8. `image` is opened and not yet decoded."""
    if image.format != "TIFF":
        return _interleaved if image.format == "PNG" and any(tile[3].endswith(";16B") for tile in image.tile) else None
    if 16 not in image.tag_v2.get(_BITS_PER_SAMPLE, ()):
        return None
    if image.tag_v2.get(_PLANAR_CONFIGURATION, 1) == 1:
        return _interleaved
    decodable = image.tag_v2.get(_COMPRESSION, 1) in require("tifffile", "images").TIFF.DECOMPRESSORS
    return _planes if decodable and image.mode.startswith("RGB") else None


def _decode(name: str) -> Array:
    pillow, operations = require("PIL.Image", "images"), require("PIL.ImageOps", "images")
    with open(name, "rb") as stream, warnings.catch_warnings(action="ignore", category=pillow.DecompressionBombWarning):
        try:
            image = pillow.open(stream, formats=FORMATS)  # reads the header alone
            if image.width * image.height <= MOST_PIXELS:
                deep = _deep_reader(image)
                operations.exif_transpose(image, in_place=True)
                if image.mode.startswith(("I", "F")) or (image.mode == "L" and not image.has_transparency_data):
                    return np.asarray(image)
                colour = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
                return np.dstack([deep(name), colour[..., 3:]]) if deep else colour
        except pillow.DecompressionBombError:
            pass
        except pillow.UnidentifiedImageError:
            raise ValueError(f"{name} is not an image in one of the formats {', '.join(FORMATS)}") from None
        except (OSError, SyntaxError, ValueError) as error:
            raise ValueError(f"{name} cannot be decoded: {error}") from None
    raise ValueError(f"{name} has too many pixels; the limit is {MOST_PIXELS:,} an image")


def _as_bytes(values: Array, low: float, high: float) -> Array:
    if values.dtype == np.uint8:
        return values
    return np.rint((values.astype(np.float32) - low) * (255 / (high - low or 1))).astype(np.uint8)


def read_image(image: ImageLike | Image, role: str = "the image") -> Image:
    """Read a file, turned as its EXIF tag says, or check an array.

    Parameters
    ----------
    image : path-like or (height, width[, channels]) array_like
        Grey or colour, with or without alpha. Any type but uint8 is stretched to fill 0 to 255.
    role : str
        What messages call an array.

    Raises
    ------
    ValueError, OSError
        Naming the file, if it cannot be read or has more than `MOST_PIXELS` pixels.
    """
    if isinstance(image, Image):
        return image
    if isinstance(image, str | os.PathLike):
        name = os.fspath(image)
        values = _decode(name)
    else:
        name, values = role, np.asarray(image)
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3) or not values.size or values[0, 0].size > 4:
        got = "None" if image is None else f"{values.dtype} of shape {values.shape}"
        raise ValueError(f"{name} must be a path, or numbers of shape (height, width[, 1 to 4 channels]); got {got}")
    _check_size(name, values.shape[1], values.shape[0])
    values = np.atleast_3d(values)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError(f"{name} has pixels that are not finite")
    colour = values[..., :3] if values.shape[2] >= 3 else values[..., 0]
    alpha = _as_bytes(values[..., -1], 0, float(values[..., -1].max())) if values.shape[2] in (2, 4) else None
    return Image(name, _as_bytes(colour, float(colour.min()), float(colour.max())), alpha)
