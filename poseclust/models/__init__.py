"""The pose classes, by name and dimensions."""

from functools import cache

from . import affine, essential, fundamental, homography, pnp, rigid, rotation, similarity, translation, upright, zoom
from .contract import PoseClass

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
    upright.SPACE,
    *zoom.CLASSES,
    essential.MOTION,
    rotation.TURN,
)
NAMES = tuple(dict.fromkeys(pose_class.name for pose_class in CLASSES))
NESTED = ("translation", "rigid", "similarity", "affine", "homography")  # what "auto" chooses among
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


def dimensions(name: object) -> list[tuple[int, int]]:
    """Those of src and dst that classes of this name take."""
    return [key[1:] for key in _BY_KEY if isinstance(name, str) and key[0] == name]


@cache
def holds(wide: PoseClass, narrow: PoseClass) -> bool:
    """Whether every pose of `narrow` is one of `wide`."""
    peers = [each for each in CLASSES if each.dimensions == wide.dimensions]
    inner = [each for each in peers if each.name in wide.holds or wide.name in each.within]
    return wide is narrow or any(holds(each, narrow) for each in inner)


def composed(second: PoseClass, first: PoseClass) -> PoseClass | None:
    """The class of a pose of `first` followed by one of `second`, if there is one."""
    if second.follows:
        return second if second.dimensions[0] == first.dimensions[1] and holds(second.follows, first) else None
    both = [each for each in CLASSES if each.composes and holds(each, second) and holds(each, first)]
    return min(both, key=lambda each: each.freedom, default=None)
