"""``poseclust detect``: which templates are in a photograph, how often, and where."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import options, pictures
from .report import summary
from .running import Status
from .terminal import examples, print_table, say

if TYPE_CHECKING:
    from ..recognition import Detections

EXAMPLES = examples(
    "poseclust detect shelf.jpg products/*.jpg --plot found.png",
    "poseclust detect shelf.jpg --catalogue products.npz",
    "poseclust detect page.png logo.png --model similarity --json",
)


def print_detections(found: Detections) -> None:
    print(summary(found.clustering, "object"), end="\n\n")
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


def _print_json(found: Detections, names: tuple[str, ...]) -> None:
    """A saved result that `load_result` reads, with what only a detection has."""
    from ..io.documents import json_line, to_document

    document = to_document(found.clustering, field=False)
    for pose, each in zip(document["poses"], found, strict=True):
        pose.update(name=each.name, centre=each.centre.tolist(), outline_covariance=each.outline_covariance.tolist())
    sys.stdout.buffer.write(json_line(document | {"templates": names}))


def detect(
    scene: Annotated[str, Argument(metavar="SCENE", help="The photograph to search.")],
    templates: Annotated[
        list[str] | None, Argument(metavar="[TEMPLATE]...", help="A picture of each flat object.")
    ] = None,
    catalogue: Annotated[
        str | None, Option("--catalogue", metavar="FILE", help="Templates saved by poseclust catalogue.")
    ] = None,
    model: pictures.Model = "homography",
    ratio: pictures.Ratio = 0.8,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Match every template, where an index would pick among many.")
    ] = False,
    min_cover: Annotated[
        float | None,
        Option("--min-cover", metavar="SHARE", help="How much of a template must match: by default a third."),
    ] = None,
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

    if not (templates or catalogue):
        raise ValueError("there is no template to look for; give pictures of them, or --catalogue")
    if keep_partial and min_cover is not None:
        raise ValueError("give either --keep-partial or --min-cover")
    paths = templates or []
    picture = None if plot is None else pictures.Picture(plot, filter(None, [scene, catalogue, *paths]))
    image = read_image(scene)
    settings: dict[str, Any] = {"model": model, "ratio": ratio, "exhaustive": exhaustive}
    recognizer = Recognizer.load(catalogue, **settings) if catalogue else Recognizer(**settings)
    for name, path in pictures.named(paths).items():
        recognizer.add(path, name)
    found = recognizer.detect(
        image, min_cover=min_cover, keep_partial=keep_partial, threshold=threshold, max_poses=max_poses, seed=seed
    )
    if picture:
        pictures.draw_detections(picture.axes(*image.size), found, pictures.shown(image))
        picture.save(overwrite)
    if json:
        _print_json(found, recognizer.names)
    if json or not found:
        say(summary(found.clustering, "object"))
    else:
        print_detections(found)
    return Status.FOUND if found else Status.NOTHING
