"""CSV, TSV and spaced text."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..matchset import MatchSet, build_matches
from ..source import Source, open_text
from .cells import (
    DOUBTFUL,
    GROUPED,
    SPACES,
    Record,
    decimal_marks,
    filled_width,
    is_number,
    lines_from,
    split_records,
    to_number,
)
from .columns import EXTRAS, column_names, find_roles, gather, is_image_to_map, plain
from .layout import find_layout, is_comment

SUMMARY = re.compile(rb"\b(?:totals?|sum|mean|average)\b", re.I)
UNIT = re.compile(
    r"(?i)px|pix|pixels?|[cmnuk\N{MICRO SIGN}]?m|(?:centi|milli|micro|nano|kilo)?met(?:re|er)s?|microns?|voxels?"
    r"|ft|feet|in|inch(?:es)?|deg|degrees?|\N{DEGREE SIGN}|units?|-+"
)
QUOTED_COMMA = re.compile(rb'"[^",\r\n]*\d,\d[\d.,]*"')
TAIL_BYTES = 4096  # holds the last row of a table

type Columns = dict[str, NDArray[Any]]


class Table:
    """A delimited text file with the role of each column. `names` stand in for a missing header."""

    def __init__(self, source: Source, names: dict[int, Sequence[str]] | None = None) -> None:
        self.source = source
        self.data = source.read_utf8()
        self.layout = find_layout(source, self.data)
        header, width = self.layout.header, self.layout.width
        place = f"line {self.layout.line}"
        self.names = column_names(source, width, header or (names or {}).get(width), place)
        self.roles = find_roles(source, self.names, place)
        if header:
            self._skip_units()
        self._first_record = first = next(self.records(), None)
        for role in EXTRAS.keys() & self.roles.keys():
            if first and not any(cells[self.roles[role]] for _, cells in self.records()):
                del self.roles[role]
        if first and "labels" in self.roles and not is_number(first[1][self.roles["labels"]]):
            del self.roles["labels"]  # the points' names, not their clusters

    def _skip_units(self) -> None:
        """Step over a row of units under the header, and ignore the columns whose unit is not the library's."""
        records = split_records(self.source, self.data, self.layout.first_line, self.layout.delimiter)
        line, cells = next(records, (0, []))
        units = {role: "".join(cells[index : index + 1]).strip("()[] ") for role, index in self.roles.items()}
        if all(UNIT.fullmatch(unit) for role, unit in units.items() if role not in EXTRAS):
            self.layout = self.layout._replace(line=line)
            for role, usable in (("angles", ("rad", "radians")), ("noise", (plain(units["x2"]),))):
                if units.get(role, "").strip("-") and plain(units[role]) not in usable:
                    del self.roles[role]

    def records(self) -> Iterator[Record]:
        """Yield each row's line number and its cells, one a column."""
        width = self.layout.width
        required = filled_width(list(self.names))
        hashes_are_names = None
        for line, cells in split_records(self.source, self.data, self.layout.first_line, self.layout.delimiter):
            fits = required <= len(cells) and filled_width(cells) <= width
            marked = is_comment(cells[0])
            if marked and not (fits and self._may_be_named_row(cells)):
                continue
            if not fits:
                raise self.source.error(f"expected {width} columns, found {len(cells)}", f"line {line}")
            hashes_are_names = marked if hashes_are_names is None else hashes_are_names
            if marked != hashes_are_names:
                raise self.source.error(
                    "some rows start with a comment sign, and may be comments or matches: delete the rows or the signs",
                    f"line {line}",
                )
            yield line, cells[:width] + [""] * (width - len(cells))

    def _may_be_named_row(self, cells: list[str]) -> bool:
        """Tell whether a leading comment sign may be part of a name, as in ``#12``."""
        coordinates = [index for role, index in self.roles.items() if role not in EXTRAS]
        return 0 not in coordinates and any(is_number(cells[index]) for index in coordinates)

    @cached_property
    def decimal(self) -> str:
        """The decimal mark, from the first number that shows it."""
        delimiter = self.layout.delimiter
        has_commas = QUOTED_COMMA.search(self.data) if delimiter == "," else b"," in self.data
        has_points = delimiter == ";" and b"." in self.data  # elsewhere, a point alone marks decimals
        if self.source.decimal or not (has_commas or has_points):
            return self.source.decimal or "."
        doubtful, has_whole_numbers = None, False
        for line, cell in self._used_cells():
            if DOUBTFUL.fullmatch(cell):
                doubtful = doubtful or (line, cell, cell[-4])
            elif len(marks := decimal_marks(cell)) == 1:
                return marks[0]
            else:
                has_whole_numbers = True
        if doubtful is None:
            return "."
        line, cell, mark = doubtful
        # Between semicolons, three digits after every mark are a fixed precision, unless some numbers have no mark.
        if has_whole_numbers if delimiter == ";" else mark == ",":
            raise self.source.error(
                f"the {mark!r} in {cell!r} may mark decimals or thousands: set the decimal option to the mark "
                'of decimals, "." or ","',
                f"line {line}",
            )
        return mark

    def _used_cells(self) -> Iterator[tuple[int, str]]:
        return ((line, cells[index]) for line, cells in self.records() for index in self.roles.values())

    def ungrouped(self, cell: str) -> str:
        """Drop a number's thousands separators."""
        found = GROUPED[self.decimal].fullmatch(cell)
        return cell.replace(found[1], "") if found and (self._groups_digits or not DOUBTFUL.fullmatch(cell)) else cell

    @cached_property
    def _groups_digits(self) -> bool:
        """Whether the other mark is known to set off thousands, and not decimals typed by another hand."""
        return self.source.decimal is not None or any(
            GROUPED[self.decimal].fullmatch(cell) and not DOUBTFUL.fullmatch(cell) for _, cell in self._used_cells()
        )

    def numbers(self) -> tuple[Columns, NDArray[np.int64]]:
        """Read the columns that have a role, and the line of each row."""
        self.source.check_count(self._line_count - self.layout.first_line + 1)
        columns, lines = (self._first_record and self._load_regular()) or self._load_by_cell()
        if len(lines):
            self._refuse_summary(columns, int(lines[-1]))
        return columns, lines

    def _load_regular(self) -> tuple[Columns, NDArray[np.int64]] | None:
        """Read at NumPy's speed; None for a table that needs a closer look, be it only to name a fault."""
        delimiter, width, first_line = self.layout.delimiter, self.layout.width, self.layout.first_line
        text: Path | Iterable[str]
        if self.decimal == ",":
            if delimiter == ",":
                return None
            text = open_text(self.data.translate(bytes.maketrans(b",.", b".,")))
        else:
            text = self.source.path or open_text(self.data)  # NumPy reads a path in blocks, a stream only by line
        # Every column is loaded, the unused as one letter, so that NumPy checks the length of each row.
        fields = [(str(index), "f8" if index in self.roles.values() else "U1") for index in range(width)]
        try:
            rows = np.loadtxt(
                text,
                encoding="utf-8-sig",
                skiprows=first_line - 1,
                dtype=fields,
                delimiter=None if delimiter == SPACES else delimiter,
                comments=None,
                quotechar='"',
                ndmin=1,
            )
        except OSError, ValueError:
            return None
        if rows["0"].dtype.kind == "U" and np.isin(rows["0"], ["#", "%", " "]).any():  # perhaps comments
            return None
        lines = np.arange(first_line, first_line + len(rows))
        if lines[-1] != self._line_count:
            filled = [
                number for number, line in enumerate(lines_from(self.data, first_line), first_line) if line.strip()
            ]
            if len(filled) != len(rows):
                return None
            lines = np.array(filled)
        return {role: rows[str(index)] for role, index in self.roles.items()}, lines

    @cached_property
    def _line_count(self) -> int:
        codes = np.frombuffer(self.data, np.uint8)
        ends = np.count_nonzero(codes == ord("\n"))
        if b"\r" in self.data:
            returns = np.flatnonzero(codes[:-1] == ord("\r"))
            ends += np.count_nonzero(codes[returns + 1] != ord("\n"))
        return int(ends) + (not self.data.endswith(b"\n"))

    def _load_by_cell(self) -> tuple[Columns, NDArray[np.int64]]:
        values, lines = array("d"), array("q")
        for line, cells in self.records():
            values.extend(
                to_number(self.source, self.ungrouped(cells[index]), self.decimal, line, self.names[index])
                for index in self.roles.values()
            )
            lines.append(line)
        return dict(zip(self.roles, np.reshape(values, (-1, len(self.roles))).T, strict=True)), np.array(lines)

    def _refuse_summary(self, columns: Columns, line: int) -> None:
        """A spreadsheet's row of totals would pass for a match."""
        last_row = self.data[-TAIL_BYTES:].rstrip(b" \t\r\n,;").splitlines()[-1:]
        if not last_row or not SUMMARY.search(last_row[0]) or len(columns["x1"]) < 2:
            return
        *above, last = columns["x1"]
        if np.isclose(last, [np.sum(above), np.mean(above)], rtol=1e-2).any():
            raise self.source.error("this row sums up the others and is no match; delete it", f"line {line}")


def read_table(source: Source) -> MatchSet:
    """Read a table with one match a row."""
    table = Table(source)
    columns, lines = table.numbers()
    return build_matches(
        source, gather(columns), lines, unit="line", mirrored=is_image_to_map(table.names, table.roles)
    )
