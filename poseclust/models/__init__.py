"""The pose classes, by name and dimensions."""

from . import affine, fundamental, homography, pnp, rigid, similarity, translation
from .base import PoseClass

CLASSES = (
    translation.PLANE,
    rigid.PLANE,
    similarity.PLANE,
    affine.PLANE,
    homography.PLANE,
    fundamental.MOTION,
    translation.SPACE,
    rigid.SPACE,
    similarity.SPACE,
    affine.SPACE,
    pnp.CAMERA_POSE,
)
NAMES = tuple(dict.fromkeys(pose_class.name for pose_class in CLASSES))
NESTED = ("translation", "rigid", "similarity", "affine", "homography")  # each holds those before it
_BY_KEY = {(each.name, each.src_dimension, each.dst_dimension): each for each in CLASSES}


def lookup(name: str, src_dimension: int, dst_dimension: int) -> PoseClass:
    if not isinstance(name, str) or name not in NAMES:
        raise ValueError(f"model must be one of {', '.join(NAMES)} or auto; got {name!r}")
    if (name, src_dimension, dst_dimension) not in _BY_KEY:
        takes = " or ".join(f"{each.src_dimension}D to {each.dst_dimension}D" for each in CLASSES if each.name == name)
        suits = ", ".join(key[0] for key in _BY_KEY if key[1:] == (src_dimension, dst_dimension)) or "no model"
        raise ValueError(
            f"model {name!r} takes {takes} points, but src is {src_dimension}D and dst is {dst_dimension}D; "
            f"that suits {suits}"
        )
    return _BY_KEY[name, src_dimension, dst_dimension]


def nested(dimension: int) -> list[PoseClass]:
    """The classes that "auto" chooses among, simplest first."""
    return [_BY_KEY[key] for name in NESTED if (key := (name, dimension, dimension)) in _BY_KEY]
