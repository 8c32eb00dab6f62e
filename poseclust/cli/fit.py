"""``poseclust fit``."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import options
from .numbers import parse_lens
from .outputs import Outputs
from .priors import PriorOptions
from .report import print_matches, print_pose
from .terminal import counted, examples, say

if TYPE_CHECKING:
    from ..io import MatchSet
    from ..results import Pose

EXAMPLES = examples(
    "poseclust fit control.csv --model similarity",
    "poseclust fit corners.csv --noise 2 --prior nearly-affine",
    "poseclust fit two.csv --noise 1 --near identity --within 20",
    "poseclust fit monday.csv --output monday.json",
    "poseclust fit tuesday.csv --prior monday.json",
)
MIRROR_SHARE = 0.5  # of a pose's misses; points near a line fit both handednesses, and then the two are alike
EXACT = 1e-9  # misses below this share of the points' spread are rounding
NOISE_SOURCES = {
    "given": "as given",
    "learnt": "as learnt from the matches",
    "assumed": "assumed because the matches are too few to show it; state it with --noise",
}


def fit(
    matches: Annotated[
        str, Argument(metavar="MATCHES", help="A file of matches, or - for standard input.", show_default=False)
    ],
    model: options.Model = "homography",
    noise: options.Noise = None,
    src_noise: options.SrcNoise = None,
    camera: options.Camera = None,
    distortion: options.Distortion = None,
    camera2: options.Camera2 = None,
    distortion2: options.Distortion2 = None,
    reflection: options.Reflection = None,
    method: Annotated[
        str,
        Option(metavar="NAME", help="For a homography, also single-pass, alternation, alternation-from-dlt or dlt."),
    ] = "relinearised",
    prior: Annotated[
        str | None, Option(metavar="NAME|FILE", help="flat, nearly-affine, or the JSON of an earlier result.")
    ] = None,
    prior_pose: Annotated[
        int | None, Option(metavar="N", min=0, help="Which pose of an earlier result that holds several.")
    ] = None,
    drift: Annotated[
        float | None, Option(metavar="DISTANCE", help="How far the earlier result may have moved since, in dst units.")
    ] = None,
    perspective: Annotated[
        float | None, Option(metavar="SHARE", help="For nearly-affine: the change in depth across the points.")
    ] = None,
    near: Annotated[
        str | None, Option(metavar="MATRIX", help="The prior's mean: identity, its entries row by row, or their file.")
    ] = None,
    within: Annotated[
        float | None, Option(metavar="DISTANCE", help="How far from --near the pose may move points, in dst units.")
    ] = None,
    region: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="The src box that --within is about; by default the matches'.")
    ] = None,
    row_covariance: Annotated[
        str | None, Option(metavar="MATRIX", help="Of a matrix-normal prior about --near; a number or a matrix.")
    ] = None,
    column_covariance: Annotated[str | None, Option(metavar="MATRIX", help="Likewise, between columns.")] = None,
    format: options.Format = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    arrays: options.Arrays = None,
    features: options.Features = None,
    pair: options.Pair = None,
    label: Annotated[
        int | None, Option(metavar="N", help="Use only the rows with this label, as in a table that find wrote.")
    ] = None,
    as_json: options.Json = False,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fit one pose, with error bars, to trusted matches.

    Every row counts. If some may be wrong, use find.
    """
    from .. import fit_pose
    from ..io import read_matches, save_result
    from ..io.solving import solve

    lens, outputs = (
        parse_lens(camera, distortion) | parse_lens(camera2, distortion2, "2"),
        Outputs(as_json, output, overwrite=overwrite),
    )
    read = read_matches(
        matches, pair=pair, format=format, columns=columns, decimal=decimal, arrays=arrays, features=features
    )
    stated = PriorOptions(
        prior, prior_pose, drift, perspective, near, within, region, row_covariance, column_covariance
    )
    files = (camera, distortion, camera2, distortion2, prior, near, region, row_covariance, column_covariance)
    outputs.check([*read.source.paths, *files])
    belief, rows = stated.build(read.src.shape[1]), _rows(read, label)
    sigma = noise if noise is not None or read.noise is None else read.noise[rows]
    settings = {
        "noise": sigma,
        "src_noise": src_noise,
        "prior": belief,
        "reflection": reflection,
        "method": method,
    } | lens
    pose = solve(fit_pose, read, model, settings, rows)
    pose.indices = rows

    if reflection is None and _mirror_fits(pose, read, model, settings):
        say("Warning: the mirror image of this pose fits far better; pass --reflection.")
    if not pose.converged:
        say(f"Warning: the fit had not converged after {counted(pose.steps, 'step')}.")
    for path in (output, "-" if as_json else None):
        if path is not None:
            save_result(path, pose)
    if as_json or outputs.take_stdout:
        say(_summary(pose))
    else:
        print(f"{_summary(pose)}\n\nThe pose, with one standard deviation:")
        print_pose(pose, read.src, read.dst)
        print(f"\n{_accuracy(pose, read)}")
        print_matches(pose, read)


def _rows(matches: MatchSet, label: int | None) -> Any:
    import numpy as np

    if label is None:
        for column, values in (("label", matches.labels), ("template", matches.templates)):
            if values is not None and len(np.unique(values)) > 1:
                say(f"Warning: the rows differ in their {column}, but all are fitted as one pose; see --label.")
        return np.arange(len(matches))
    if matches.labels is None:
        raise ValueError(f"{matches.name} has no label column for --label to choose by")
    return np.flatnonzero(matches.labels == label)


def _mirror_fits(pose: Pose, matches: MatchSet, model: str, settings: dict[str, Any]) -> bool:
    """Whether the matches miss the pose of the other handedness by far less."""
    import numpy as np

    from .. import fit_pose

    src, dst = matches.src[pose.indices], matches.dst[pose.indices]
    settings = settings | {"reflection": True}
    try:
        other = fit_pose(src, dst, model, **settings)
    except ValueError:  # the class has no mirror image
        return False
    own, mirrored = (np.linalg.norm(each.distances(src, dst)) for each in (pose, other))
    differs = np.linalg.det(pose.matrix[:-1, :-1]) * np.linalg.det(other.matrix[:-1, :-1]) < 0
    return bool(differs and mirrored < MIRROR_SHARE * own and own > EXACT * dst.std(axis=0).max())


def _summary(pose: Pose) -> str:
    article = "an" if pose.model[0] in "aeiou" else "a"
    return (
        f"Fitted {article} {pose.model} pose to {counted(len(pose.indices), 'match')}. "
        f"The noise is {pose.noise:.3g}, {NOISE_SOURCES[pose.noise_source]}."
    )


def _accuracy(pose: Pose, matches: MatchSet) -> str:
    """How well the matches fit, which one fits worst, and how far the pose can be trusted among them."""
    import numpy as np

    src = matches.src[pose.indices]
    misses = pose.distances(src, matches.dst[pose.indices])
    text = (
        f"The matches miss it by {np.sqrt(np.mean(misses**2)):.3g} (root mean square), "
        f"and at most by {misses.max():.3g}, at {matches.unit} {matches.rows[pose.indices[misses.argmax()]]}."
    )
    try:
        doubt = np.sqrt(np.trace(pose.transform_covariance(src), axis1=1, axis2=2).max())
    except ValueError:  # the class sends points to lines
        return text
    return f"{text}\nWhere it sends their src points is uncertain by up to {doubt:.3g}."
