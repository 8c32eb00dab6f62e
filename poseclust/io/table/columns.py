"""What each column of a table means, from its name or from the number of columns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..source import Source

PRESETS = {
    "2d": ("x1", "y1", "x2", "y2"),
    "pnp": ("x1", "y1", "z1", "x2", "y2"),
    "3d": ("x1", "y1", "z1", "x2", "y2", "z2"),
    "homogeneous": ("x1", "y1", "w1", "x2", "y2", "w2"),
}
NAME_THEM = 'name every column with the columns option, such as "_,x1,y1,x2,y2,score" (_ skips one)'
# The numbers cannot settle these. Any three of a camera's five coordinates nearly fix the other two.
UNDECIDED = {
    5: 'five unnamed columns may be x y z u v or u v x y z: set the columns option to "pnp" or "u,v,x,y,z"',
    6: 'six unnamed columns may be 3D matches or homogeneous 2D ones: set the columns option to "3d" or "homogeneous"',
}

# The words that tell src from dst, before or after the axis: x1, src_x, xSource.
SIDES = (
    ("1", "2"),
    ("0", "1"),
    ("a", "b"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("source", "target"),
    ("source", "destination"),
    ("source", "map"),
    ("pixel", "map"),
    ("moving", "fixed"),
    ("from", "to"),
    ("left", "right"),
    ("query", "train"),
    ("model", "scene"),
    ("template", "scene"),
)
EXTRAS = {
    "scores": ("score", "scores", "confidence", "conf", "mconf", "matchconfidence", "matchingscores0"),
    "scales": ("scale", "scales"),
    "angles": ("angle", "angles"),
    "noise": ("noise", "sigma"),
    "templates": ("template", "templates"),
    "labels": ("label", "labels"),
}
EXTRA_ROLES = {name: role for role, names in EXTRAS.items() for name in names}

# Each naming maps column names to roles. A coordinate's role is its axis, then 1 for src or 2 for dst.
NAMINGS = [
    {
        name: role + side
        for word, side in zip(words, "12", strict=True)
        for axis, role in axes.items()
        for name in (word + axis, axis + word)
    }
    for words in SIDES
    for axes in ({axis: axis for axis in "xyzw"}, {"u": "x", "v": "y"})
] + [{"x": "x1", "y": "y1", "z": "z1", "u": "x2", "v": "y2"}]

# Ground control points, from an image to a map. These names count only where none of the above give a full set.
PIXEL_ROWS = (("col", "row"), ("column", "row"), ("pixel", "line"), ("sample", "line"))
IMAGE_AXES = (
    *PIXEL_ROWS,
    ("px", "py"),
    ("u", "v"),
    *((f"{word}x", f"{word}y") for word in ("", "pixel", "image", "img", "im")),
)
GEOGRAPHIC = (
    ("easting", "northing"),
    ("east", "north"),
    ("e", "n"),
    ("longitude", "latitude"),
    *((word, "lat") for word in ("lon", "long", "lng")),
    ("mapx", "mapy"),
    ("geox", "geoy"),
)
MAP_AXES = (*GEOGRAPHIC, ("worldx", "worldy"), ("x", "y"))
MAP_NAMINGS = [
    dict(zip(image + ground, PRESETS["2d"], strict=True))
    for image in IMAGE_AXES
    for ground in MAP_AXES
    if image != ground
]
COORDINATE_NAMES = frozenset().union(*NAMINGS, *MAP_NAMINGS)
UNIT = re.compile(r"[(\[][^()\[\]]*[)\]]\s*$")


def plain(name: str) -> str:
    """Drop the case, spaces and punctuation of a name."""
    return re.sub(r"[\W_]", "", name.casefold())


def coordinate_name(name: str) -> str:
    """Drop a coordinate's unit too, as in ``x1 (px)``. Other columns keep theirs: an angle's unit matters."""
    return plain(UNIT.sub("", name))


def namings_of(names: Sequence[str]) -> list[dict[str, str]]:
    """List the namings under which these columns hold x and y on both sides."""
    known = COORDINATE_NAMES.intersection(map(coordinate_name, names))
    if len(known) < len(PRESETS["2d"]):
        return []

    def full(namings: list[dict[str, str]]) -> list[dict[str, str]]:
        return [naming for naming in namings if {naming.get(name) for name in known}.issuperset(PRESETS["2d"])]

    return full(NAMINGS) or full(MAP_NAMINGS)


def is_image_to_map(names: Sequence[str], roles: Mapping[str, int]) -> bool:
    """Tell whether the names say that y points down in src and north in dst."""
    x1, y1, x2, y2 = (coordinate_name(names[roles[role]]) for role in PRESETS["2d"])
    return (x1, y1) in PIXEL_ROWS and (x2, y2) in GEOGRAPHIC


def column_names(source: Source, width: int, header: Sequence[str] | None = None, place: str = "") -> Sequence[str]:
    """Name the columns: by the caller's option, else by the header, else by their number."""
    if source.columns is not None:
        if len(source.columns) != width:
            raise source.error(f"there are {width} columns, but the columns option names {len(source.columns)}", place)
        return source.columns
    if header is not None:
        return header
    if width in UNDECIDED:
        raise source.error(f"{UNDECIDED[width]}, or {NAME_THEM}", place)
    if width != len(PRESETS["2d"]):
        raise source.error(f"expected 4 unnamed columns, one match a row, not {width}; {NAME_THEM}", place)
    return PRESETS["2d"]


def find_roles(source: Source, names: Sequence[str], place: str = "") -> dict[str, int]:
    """Map each role to the index of its column."""
    namings = namings_of(names)
    if len(namings) != 1:
        count = "more than one set" if namings else "no full set"
        raise source.error(
            f"the columns {list(names[:12])} hold {count} of coordinates like x1, y1, x2, y2; {NAME_THEM}", place
        )
    roles: dict[str, int] = {}
    for index, name in enumerate(names):
        role = namings[0].get(coordinate_name(name)) or EXTRA_ROLES.get(plain(name))
        if role in roles:
            raise source.error(f"the columns {names[roles[role]]!r} and {name!r} mean the same; {NAME_THEM}", place)
        if role:
            roles[role] = index
    if namings[0] in MAP_NAMINGS:
        depths = {f"{name[:-1]}z" for name in namings[0] if name.endswith("y")}
        if depths.intersection(map(coordinate_name, names)):
            raise source.error(f"a z column may make 3D points, or be a height to ignore; {NAME_THEM}", place)
    # Beside a z or a height h, w is a box's width and no homogeneous coordinate.
    heights = {name.replace("w", "h") for name, role in namings[0].items() if role[0] == "w"}
    if {"z1", "z2"} & roles.keys() or heights.intersection(map(coordinate_name, names)):
        roles.pop("w1", None)
        roles.pop("w2", None)
    return roles


def gather(columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Turn columns, keyed by role, into the arrays of a `MatchSet`."""
    arrays = {role: values for role, values in columns.items() if role in EXTRAS}
    for key, side in (("src", "1"), ("dst", "2")):
        arrays[key] = np.column_stack([columns[axis + side] for axis in "xyz" if axis + side in columns])
        if "w" + side in columns:
            with np.errstate(all="ignore"):  # a point at infinity is reported later, with its row
                arrays[key] = arrays[key].astype(np.float64) / columns["w" + side][:, None]
    return arrays
