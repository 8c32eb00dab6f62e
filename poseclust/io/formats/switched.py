"""Tables in which a column switches each match on or off, as QGIS and BigWarp write them."""

from collections.abc import Iterable

import numpy as np

from ..matchset import MatchSet, build_matches
from ..table import Table
from ..table.cells import replace_cell
from ..table.columns import gather

SWITCHES = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def read_switched(table: Table, switch: int | None, *, image_to_map: bool = False) -> MatchSet:
    """Read the rows that are on in column `switch`, or all of them where there is no such column.

    With `image_to_map`, the stored y of src is minus the pixel row.
    """
    columns, lines = table.numbers()
    on = np.ones(len(lines), bool)
    if switch is not None:
        for row, (line, cells) in enumerate(table.records()):
            state = SWITCHES.get(cells[switch].lower())
            if state is None:
                cause = f"{table.names[switch]!r} is {cells[switch][:40]!r}; expected 1, 0, true or false"
                raise table.source.error(cause, f"line {line}")
            on[row] = state
    if image_to_map:
        columns["y1"] = 0.0 - columns["y1"]  # unlike -y, leaves no negative zero
    arrays = gather({role: values[on] for role, values in columns.items()})
    return build_matches(table.source, arrays, lines[on], unit="line", mirrored=image_to_map)


def switch_off(table: Table, switch: int | None, lines: Iterable[int], off: bytes) -> bytes:
    """Give the file with these rows switched off, or removed where there is no switch."""
    text = table.data.splitlines(keepends=True)
    for line in lines:
        edited = b"" if switch is None else replace_cell(text[line - 1], table.layout.delimiter, switch, off)
        if edited is None:
            raise table.source.error("cannot switch off a row that spans several lines", f"line {line}")
        text[line - 1] = edited
    return b"".join(text)
