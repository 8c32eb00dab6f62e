"""``poseclust match``: the planes or motions between two photographs."""

from typing import Annotated

from typer import Argument, Option

from . import options, pictures
from .report import print_result
from .running import Status
from .terminal import examples

EXAMPLES = examples(
    "poseclust match left.jpg right.jpg --plot planes.png",
    "poseclust match before.jpg after.jpg --model fundamental --json",
)

Model = Annotated[
    str,
    Option(
        "--model",
        "-m",
        metavar="CLASS",
        help="homography for planes, fundamental for moving bodies; or affine, similarity, rigid, translation, auto.",
    ),
]


def match(
    first: Annotated[str, Argument(metavar="A", help="The photograph that poses map from.")],
    second: Annotated[str, Argument(metavar="B", help="The photograph that they map to.")],
    model: Model = "homography",
    ratio: pictures.Ratio = 0.8,
    threshold: options.Threshold = None,
    max_poses: options.MaxPoses = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    plot: pictures.Plot = None,
    overwrite: options.Overwrite = False,
) -> Status:
    """Find the planes or motions between two photographs."""
    from ..api import find_poses
    from ..plot import pairs
    from ..recognition import match_images, read_image

    picture = None if plot is None else pictures.Picture(plot, [first, second])
    left, right = read_image(first), read_image(second)
    pair = match_images(left, right, ratio=ratio)
    result = find_poses(pair.src, pair.dst, model, threshold=threshold, max_poses=max_poses, seed=seed, **pair.hints)
    if picture:
        axes = picture.axes(left.size[0] + right.size[0], max(left.size[1], right.size[1]))
        pairs(result, pair.src, pair.dst, images=(pictures.shown(left), pictures.shown(right)), ax=axes)
        picture.save(overwrite)
    return print_result(result, pair.src, pair.dst, as_json=json)
