"""BigWarp landmarks: name, active, the moving point (src) and the target point (dst)."""

from collections.abc import Iterable

from ..matchset import MatchSet
from ..source import Source
from ..table import Table
from ..table.columns import PRESETS
from .switched import read_switched, switch_off

ACTIVE = 1
SIGNATURE = rb"""(?ix)
    (?> (?:[^,;\t\r\n]*+[,;\t]){0,2} [^,;\t\r\n]*+ [,;\t"]*+ [\r\n]+ )*  # titles, too narrow to be a header
    (?:"[^"]*" | [^,;\t\r\n]*) [,;\t] \s* "? (?:true|false) \b  # a name, then whether it is active
"""


def _open(source: Source) -> Table:
    return Table(source, {6: ("name", "active", *PRESETS["2d"]), 8: ("name", "active", *PRESETS["3d"])})


def read_bigwarp(source: Source) -> MatchSet:
    """Read the active landmarks. The others may hold Infinity for a point that is not yet placed."""
    return read_switched(_open(source), ACTIVE)


def deactivate_landmarks(source: Source, lines: Iterable[int]) -> bytes:
    """Give the file with the landmarks on these lines inactive."""
    return switch_off(_open(source), ACTIVE, lines, b"false")
