"""Find the table in a text file: its delimiter, its header and the line where its rows begin."""

import csv
import re
from itertools import islice
from typing import NamedTuple

from ..source import Source, open_text
from .cells import DELIMITERS, DIGIT_GROUPS, SPACES, filled_width, is_number, split_line
from .columns import COORDINATE_NAMES, NAME_THEM, coordinate_name, namings_of

MAX_PREAMBLE = 1000  # lines of titles and comments above a table
MIN_COLUMNS = 4
COMMENT = re.compile(r"\s*(?:%|#(?!N/A|[A-Z/0]+[!?]))")
LEAD_IN = re.compile(r"^ *[#%][#% ]*(?:[\w ]+: +)?")  # as in "# columns: x1 y1 x2 y2"


class Layout(NamedTuple):
    """How a table is laid out. `line` is that of the header, or of the first row where there is none."""

    delimiter: str
    line: int
    header: list[str] | None
    width: int

    @property
    def first_line(self) -> int:
        """The first line that can hold a row."""
        return self.line if self.header is None else self.line + 1


def find_layout(source: Source, data: bytes) -> Layout:
    """Look for a header that names the coordinates, and else for the first row of numbers."""
    above: list[str] = []
    commented: Layout | None = None
    for number, line in enumerate(islice(open_text(data), MAX_PREAMBLE), 1):
        with source.blame(csv.Error, place=f"line {number}"):
            splits = {delimiter: _split_bare(line, delimiter) for delimiter in DELIMITERS}
        headers = [Layout(mark, number, cells, len(cells)) for mark, cells in splits.items() if namings_of(cells)]
        if is_comment(line):
            commented = headers[0] if headers else commented
        elif headers:
            return headers[0]
        else:
            delimiter = max(splits, key=lambda mark: (_count_numbers(splits[mark]), -filled_width(splits[mark])))
            if _count_numbers(splits[delimiter]) >= MIN_COLUMNS:
                first_row = Layout(delimiter, number, None, filled_width(splits[delimiter]))
                if commented:  # as numpy.savetxt writes a header; its delimiter may differ from that of the rows
                    return commented._replace(delimiter=delimiter)
                return _under_titles(source, first_row, above, line)
        above.append(line)
    if commented:
        return commented
    raise source.error(
        f"found neither a header like x1,y1,x2,y2 nor a row of {MIN_COLUMNS} plain numbers; "
        "expected UTF-8 text, with no empty cells"
        if data.strip()
        else "the file is empty"
    )


def is_comment(line: str) -> bool:
    """Tell whether a line starts with the comment sign of NumPy or MATLAB. A spreadsheet's #DIV/0! does not."""
    return COMMENT.match(line) is not None


def _count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _split_bare(line: str, delimiter: str) -> list[str]:
    """Split a line, leaving out the start of a comment."""
    return split_line(LEAD_IN.sub("", line), delimiter)


def _under_titles(source: Source, first_row: Layout, above: list[str], line: str) -> Layout:
    """Skip the titles over a row of numbers, but never a damaged row or a header with unknown names."""
    delimiter, _, _, width = first_row
    for number, title in enumerate(above, 1):
        cells = _split_bare(title, delimiter)
        numbers = sum(is_number(cell) or DIGIT_GROUPS.fullmatch(cell) is not None for cell in cells)
        if not is_comment(title) and 2 * numbers >= min(width, max(filled_width(cells), MIN_COLUMNS)):
            return first_row._replace(line=number)
    for number, title in reversed(list(enumerate(above, 1))):
        cells = _split_bare(title, delimiter)
        names_axes = len(COORDINATE_NAMES.intersection(map(coordinate_name, cells))) >= 2
        # A spaced title can have as many words as there are columns, so only the last line counts there.
        heads_rows = (delimiter != SPACES or number == len(above)) and not is_comment(title) and all(cells[1:width])
        if filled_width(cells) == width and (names_axes or heads_rows):
            return Layout(delimiter, number, cells[:width], width)
    if split_line(line, delimiter) == [str(column) for column in range(width)]:
        if source.columns is None:
            raise source.error(
                "this may be a match or the column numbers that pandas writes. If it is a match, write its 0 as 0.0; "
                f"if it is a header, {NAME_THEM}",
                f"line {first_row.line}",
            )
        return first_row._replace(header=list(source.columns))
    return first_row
