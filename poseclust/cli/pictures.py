"""What the commands on photographs share: their options, and drawing and saving a picture."""

import textwrap
from collections.abc import Iterable
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..extras import require
from .terminal import printable, say

if TYPE_CHECKING:
    from ..recognition import Detections
    from ..recognition.images import Image

Plot = Annotated[str | None, Option("--plot", metavar="FILE", help="Save a picture: .png, .jpg, .svg or .pdf.")]
Ratio = Annotated[
    float,
    Option("--ratio", metavar="SHARE", help="Keep a match if its descriptor distance is under this share of the next."),
]
Model = Annotated[
    str, Option("--model", "-m", metavar="CLASS", help="homography, affine, similarity, rigid, translation or auto.")
]

DPI = 110
_LONGEST_SIDE = 11.0  # inches
_LETTERS_ACROSS = 150  # of an outline's name that would span the picture
_ELLIPSE_SHARE = 0.03  # of an outline's extent: the standard deviation that a typical corner is enlarged towards


class Picture:
    """A figure and the file that it is for. Make it before the work, so that a bad request fails at once."""

    def __init__(self, path: str, inputs: Iterable[str] = ()) -> None:
        self.figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
        self.path, self.inputs, self.format = path, list(inputs), PurePath(path).suffix[1:].lower()
        if self.format not in self.figure.canvas.get_supported_filetypes():
            raise ValueError(f"{path} must end in .png, .jpg, .svg or .pdf")

    def axes(self, width: float, height: float) -> Any:
        """Axes that fill a figure shaped for this many pixels."""
        inches = _LONGEST_SIDE / max(width, height)
        self.figure.set_size_inches(max(width * inches, 4), max(height * inches, 1) + 0.7)
        return self.figure.add_subplot()

    def save(self, overwrite: bool = False) -> None:
        from ..io import atomic_write

        with atomic_write(self.path, inputs=self.inputs, overwrite=overwrite) as stream:
            self.figure.savefig(stream, format=self.format, dpi=DPI, bbox_inches="tight")
        say(f"Saved {self.path}")


def named(paths: list[str]) -> dict[str, str]:
    """Each template by its file's stem, or by its whole path if the stems do not tell them apart."""
    by_stem = {PurePath(path).stem: path for path in paths}
    return by_stem if len(by_stem) == len(set(paths)) else {path: path for path in paths}


def shown(image: Image) -> Any:
    """The pixels to draw, with their transparency."""
    import numpy as np

    if image.alpha is None:
        return image.pixels
    return np.dstack([np.broadcast_to(np.atleast_3d(image.pixels), (*image.alpha.shape, 3)), image.alpha])


def _magnification(found: Detections) -> float:
    """A round factor that makes a typical error ellipse visible."""
    import numpy as np

    shares = [each.corner_std.max() / np.ptp(each.outline, axis=0).max() for each in found]
    typical = np.median(shares) if shares else np.inf
    return max(factor for factor in (1, 2, 5, 10, 20, 50, 100) if factor == 1 or factor * typical <= _ELLIPSE_SHARE)


def _wrapped(name: str, letters: int) -> str:
    """In lines about as wide as its outline, broken at spaces and after underscores."""
    return textwrap.fill(name.replace("_", "_ "), max(letters, 10)).replace("_ ", "_")


def draw_detections(ax: Any, found: Detections, pixels: Any, legend: bool = False) -> None:
    import numpy as np

    from .. import plot

    names = [f"{index} {printable(each.name)}" for index, each in enumerate(found)]
    plot.matches(found.clustering, found.matches.dst, image=pixels, names=names, legend=legend, ax=ax)
    room = [int(_LETTERS_ACROSS * np.ptp(each.outline[:, 0]) / max(pixels.shape[:2])) for each in found]
    wrapped = list(map(_wrapped, names, room, strict=True))
    plot.outlines(found.clustering, names=wrapped, magnify=_magnification(found), ax=ax)
