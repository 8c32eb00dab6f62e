"""``poseclust detect``: which templates are in a photograph, how often, and where."""

import sys
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options, pictures
from .report import summary
from .running import Status
from .terminal import counted, examples, explain, print_table, say

if TYPE_CHECKING:
    from ..recognition import Detections

EXAMPLES = examples(
    "poseclust detect shelf.jpg products/*.jpg --plot found.png",
    "poseclust detect page.png logo.png --model similarity --json",
)


def _named(paths: list[str]) -> dict[str, str]:
    """Each template by its file's stem, or by its whole path if the stems do not tell them apart."""
    by_stem = {PurePath(path).stem: path for path in paths}
    return by_stem if len(by_stem) == len(set(paths)) else {path: path for path in paths}


def _summary(found: "Detections") -> str:
    if not found:
        return f"No object: {explain(found.reason or 'none was found')}."
    return summary(found.clustering).replace(counted(len(found), "pose"), counted(len(found), "object"), 1)


def print_detections(found: "Detections") -> None:
    print(_summary(found), end="\n\n")
    rows = (
        [
            str(index),
            each.name,
            *(f"{value:.1f}" for value in each.centre),
            f"{each.corner_std.max():.2g}",
            f"{len(each.pose.indices):,}",
            f"{each.log_odds:.1f}",
        ]
        for index, each in enumerate(found)
    )
    print_table(["object", "template", "x", "y", "worst corner +- px", "matches", "log odds"], rows)


def _print_json(found: "Detections", names: tuple[str, ...]) -> None:
    """A saved result that `load_result` reads, with what only a detection has."""
    from ..io.documents import json_line, to_document

    document = to_document(found.clustering, field=False)
    for pose, each in zip(document["poses"], found, strict=True):
        pose.update(name=each.name, centre=each.centre.tolist(), outline_covariance=each.outline_covariance.tolist())
    sys.stdout.buffer.write(json_line(document | {"templates": names}))


def detect(
    scene: Annotated[str, Argument(metavar="SCENE", help="The photograph to search.")],
    templates: Annotated[list[str], Argument(metavar="TEMPLATE...", help="A picture of each flat object.")],
    model: pictures.Model = "homography",
    ratio: pictures.Ratio = 0.8,
    keep_partial: Annotated[
        bool, Option("--keep-partial", help="Also report objects of which only a part matches the template.")
    ] = False,
    threshold: options.Threshold = None,
    max_poses: options.MaxPoses = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    plot: pictures.Plot = None,
    overwrite: options.Overwrite = False,
) -> Status:
    """Find every copy of the templates in a photograph."""
    from ..recognition import Recognizer, read_image

    picture = None if plot is None else pictures.Picture(plot, [scene, *templates])
    image = read_image(scene)
    recognizer = Recognizer(_named(templates), model=model, ratio=ratio)
    found = recognizer.detect(image, keep_partial=keep_partial, threshold=threshold, max_poses=max_poses, seed=seed)
    if picture:
        pictures.draw_detections(picture.axes(*image.size), found, pictures.shown(image))
        picture.save(overwrite)
    if json:
        _print_json(found, recognizer.names)
    if json or not found:
        say(_summary(found))
    else:
        print_detections(found)
    return Status.FOUND if found else Status.NOTHING
