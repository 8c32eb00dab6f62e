"""``poseclust find``."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from . import options
from .numbers import parse_lens
from .outputs import Outputs
from .report import print_matches, print_result, summary
from .running import Status
from .terminal import examples, say

if TYPE_CHECKING:
    from ..io import MatchSet
    from ..results import Clustering

EXAMPLES = examples(
    "poseclust find matches.csv",
    "poseclust find matches.csv --model similarity --json",
    "poseclust find matches.csv --table labelled.csv --output result.json",
    "poseclust find points.csv --model pnp --camera 800,800,320,240",
    "poseclust find scan.points --model affine --inliers clean.points",
    "poseclust find database.db --model fundamental --output poses.jsonl",
    "poseclust find database.db --pair left.jpg right.jpg",
)


def find(
    matches: Annotated[
        list[str], Argument(metavar="MATCHES", help="Files of matches, or - for standard input.", show_default=False)
    ],
    model: options.Model = "homography",
    noise: options.Noise = None,
    src_noise: options.SrcNoise = None,
    threshold: options.Threshold = None,
    camera: options.Camera = None,
    distortion: options.Distortion = None,
    camera2: options.Camera2 = None,
    distortion2: options.Distortion2 = None,
    reflection: options.Reflection = None,
    max_poses: options.MaxPoses = None,
    method: options.Method = "icm",
    seed: options.Seed = 0,
    format: options.Format = None,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    arrays: options.Arrays = None,
    features: options.Features = None,
    pair: options.Pair = None,
    as_json: options.Json = False,
    output: options.Output = None,
    field: Annotated[
        bool, Option("--field", help="Keep the pose field and its graph, which are large, in JSON.")
    ] = False,
    table: Annotated[
        str | None, Option(metavar="FILE", help="Write the matches as CSV, with label and probability columns.")
    ] = None,
    inliers: Annotated[
        str | None, Option(metavar="FILE", help="Copy a QGIS, BigWarp or Hugin file with its outliers disabled.")
    ] = None,
    overwrite: options.Overwrite = False,
    workers: Annotated[
        int | None, Option("--workers", "-j", metavar="N", min=1, help="Threads for many pairs; by default one a core.")
    ] = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run many pairs on the Dask cluster with this scheduler.")
    ] = None,
    restart: Annotated[
        bool, Option("--restart", help="Discard what an interrupted run left, and start again.")
    ] = False,
) -> Status:
    """Find every pose in the matches, and the outliers.

    It reads CSV and other tables, NumPy, JSON, MATLAB, QGIS, BigWarp, Hugin, COLMAP and hloc files. With a template
    column, the templates compete for the scene.

    Several files, or a file of many pairs, give a line for each pair. With --output, the same command resumes an
    interrupted run.
    """
    from ..batch import check_options, find_in
    from ..io import FORMATS
    from ..io.inputs import Input, Unread
    from ..io.writing import without_rows
    from .many import find_all

    stated = {
        "noise": noise,
        "src_noise": src_noise,
        "threshold": threshold,
        "reflection": reflection,
        "max_poses": max_poses,
    }
    settings: dict[str, Any] = (
        {"method": method, "seed": seed} | parse_lens(camera, distortion) | parse_lens(camera2, distortion2, "2")
    )
    settings |= {name: value for name, value in stated.items() if value is not None}
    check_options(model, settings)
    if len(matches) > 1 and (pair or table or inliers):
        raise ValueError(f"--pair, --table and --inliers take one file of matches; got {len(matches)}")

    inputs = [
        Input.open(path, format=format, columns=columns, decimal=decimal, arrays=arrays, features=features)
        for path in matches
    ]
    outputs = Outputs(as_json, output, table, inliers, field, overwrite)
    outputs.check(
        [camera, distortion, camera2, distortion2, *(features or ()), *(path for each in inputs for path in each.paths)]
    )
    first = inputs[0]
    if inliers is not None:
        without_rows(first.source, ())  # refuses a file that cannot be edited, before the search
    if len(inputs) > 1 or (FORMATS[first.source.format].many_pairs and not pair):
        if table is not None:
            raise ValueError(f"--table takes one pair, and {first.name} can hold many; choose one with --pair")
        return find_all(inputs, model, settings, outputs, workers=workers, scheduler=dask, restart=restart)

    read = Unread(first.name, pair, first.opened).read()
    return _deliver(read, find_in(read, model, settings), outputs)


def _deliver(matches: MatchSet, result: Clustering, outputs: Outputs) -> Status:
    """Write the files, then print. `Outputs.check` has already guarded the inputs."""
    from ..io import save_result, write_inliers, write_table
    from ..io.atomic import is_among

    labels, overwrite = result.labels, outputs.overwrite
    writers: dict[str, Callable[[str], None]] = {
        "--output": lambda path: save_result(path, result, field=outputs.field),
        "--table": lambda path: write_table(
            path,
            matches,
            labels,
            result.probabilities,
            report=result.report(matches.src, matches.dst, noise=matches.noise),
            overwrite=overwrite,
        ),
        "--inliers": lambda path: write_inliers(path, [(matches, labels)], overwrite=overwrite),
    }
    # Writers read the input again, so the one that replaces it goes last.
    for flag, path in sorted(outputs.paths.items(), key=lambda item: is_among(item[1], matches.source.paths)):
        if flag == "--inliers" and not result.poses:
            say(f"Did not write {path}: without a pose, it would have no point left.")
        else:
            writers[flag](path)
    if outputs.take_stdout:
        say(summary(result))
        return Status.FOUND if result.poses else Status.NOTHING
    status = print_result(result, matches.src, matches.dst, as_json=outputs.as_json, field=outputs.field)
    if len(result.poses) == 1 and not outputs.as_json:
        print_matches(result.poses[0], matches)
    return status
