"""Ground control points of the QGIS Georeferencer: src is the image, with y down, and dst the map."""

from collections.abc import Iterable

from ..matchset import MatchSet
from ..source import Source
from ..table import Table
from ..table.columns import plain
from .switched import read_switched, switch_off

COLUMNS = ("mapX", "mapY", "sourceX", "sourceY", "enable", "dX", "dY", "residual")
SIGNATURE = rb"(?is).*?\bmapX\W+mapY\W+(?:source|pixel)X\W+(?:source|pixel)Y\W+enable"


def _open(source: Source) -> tuple[Table, int | None]:
    table = Table(source, {width: COLUMNS[:width] for width in (4, 5, 8)})
    names = [plain(name) for name in table.names]
    return table, names.index("enable") if "enable" in names else None


def read_qgis(source: Source) -> MatchSet:
    """Read the enabled points. QGIS stores minus the pixel row."""
    return read_switched(*_open(source), image_to_map=True)


def disable_points(source: Source, lines: Iterable[int]) -> bytes:
    """Give the file with ``enable`` set to 0 on these lines."""
    return switch_off(*_open(source), lines, b"0")
