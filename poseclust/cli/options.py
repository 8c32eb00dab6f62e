"""Options that several commands share. Annotate a parameter of the same name with one."""

from typing import Annotated, Any

from typer import Option


def _option(flag: str, metavar: str, help: str, **settings: Any) -> Any:
    return Option(flag, metavar=metavar, help=help, **settings)


Model = Annotated[
    str,
    Option(
        "--model",
        "-m",
        metavar="CLASS",
        help="The pose class, such as rigid, similarity, affine, homography, fundamental or pnp; or auto, the simplest "
        "map that fits. An unknown name lists them all.",
    ),
]
SrcNoise = Annotated[
    float | None,
    _option("--src-noise", "SIGMA", "Standard deviation of src along one axis. Alone, it makes dst exact."),
]
Noise = Annotated[
    float | None, _option("--noise", "SIGMA", "Standard deviation of dst along one axis. Learnt when absent.")
]
Threshold = Annotated[
    float | None, _option("--threshold", "DISTANCE", "No inlier lies farther than this from its pose, in dst units.")
]
Camera = Annotated[
    str | None,
    _option(
        "--camera",
        "NUMBERS",
        "fx,fy,cx,cy, the 9 entries of the matrix, or their file; width,height to learn the focal length; "
        "or one of COLMAP's as MODEL:params.",
    ),
]
Camera2 = Annotated[str | None, _option("--camera2", "NUMBERS", "The second view's camera, if it differs.")]
Distortion2 = Annotated[str | None, _option("--distortion2", "NUMBERS", "The second view's distortion, if it differs.")]
Distortion = Annotated[
    str | None, _option("--distortion", "NUMBERS", "OpenCV's k1,k2,p1,p2 and so on, or their file; radial to learn k1.")
]
Reflection = Annotated[
    bool | None,
    Option(
        "--reflection/--no-reflection",
        help="Whether a pose may mirror. By default affine maps and homographies may, but not those of templates.",
        show_default=False,
    ),
]
MaxPoses = Annotated[int | None, _option("--max-poses", "N", "Keep only this many of the strongest.", min=1)]
Method = Annotated[str, _option("--method", "NAME", "icm, or anneal, which is slower and searches more widely.")]
Seed = Annotated[int, _option("--seed", "N", "The same input and seed give the same result.", min=0)]

Format = Annotated[
    str | None,
    _option(
        "--format",
        "NAME",
        "table, npy, npz, json, matlab, qgis, bigwarp, hugin, colmap or hloc. By default the file tells.",
    ),
]
Columns = Annotated[
    str | None,
    _option("--columns", "NAMES", "A table's columns: 2d, 3d, pnp, homogeneous, or names like _,x1,y1,x2,y2,score."),
]
Decimal = Annotated[str | None, _option("--decimal", "MARK", "A table's decimal mark, where that is left open.")]
Arrays = Annotated[str | None, _option("--arrays", "SRC,DST", "The arrays to read from a MATLAB, .npz or JSON file.")]
Features = Annotated[
    list[str] | None, _option("--features", "FILE", "The keypoints of hloc matches. Twice for query, then reference.")
]
Pair = Annotated[
    tuple[str, str] | None, _option("--pair", "SRC DST", "Read only these two images from a file of many pairs.")
]

Json = Annotated[bool, Option("--json", help="Print JSON in place of the readable table.")]
Output = Annotated[str | None, Option("--output", "-o", metavar="FILE", help="Save the result as JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Let an output replace an input.")]
