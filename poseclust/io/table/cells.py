"""Split delimited text into records and cells, and read the numbers in them."""

import csv
import re
from collections.abc import Iterable, Iterator

from ..source import Source, open_text

SPACES = " "  # as a delimiter: any run of white space
DELIMITERS = ("\t", ";", ",", "|", SPACES)
SEPARATORS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
NUMBERS = {
    mark: re.compile(rf"[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
    for mark in ".,"
}
GROUPED = {  # with thousands separators, by decimal mark
    mark: re.compile(
        rf"[+\N{{MINUS SIGN}}-]?[1-9]\d{{0,2}}([{other}{SEPARATORS}])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?", re.A
    )
    for mark, other in (".,", ",.")
}
DOUBTFUL = re.compile(r"[+\N{MINUS SIGN}-]?[1-9]\d{0,2}[.,]\d{3}")  # its mark may set off decimals or thousands
DIGIT_GROUPS = re.compile(r"[+-]?\d[\d.,'\s]*")  # meant as a number, with whatever separators
SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')

type Record = tuple[int, list[str]]


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark. In ``1, 2`` the comma is none."""
    return not cell.endswith(",") and bool(decimal_marks(cell))


def decimal_marks(cell: str) -> list[str]:
    """List the decimal marks under which a cell is a number."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    return [mark for mark in ".," if NUMBERS[mark].fullmatch(text) or GROUPED[mark].fullmatch(text)]


def to_number(source: Source, cell: str, decimal: str, line: int, column: str) -> float:
    """Read one cell, more strictly than `float`, which takes ``1_000``."""
    text = cell.replace("\N{MINUS SIGN}", "-")
    if NUMBERS[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    cause = f"{column!r} is {cell[:40]!r}, not a number" if cell else f"{column!r} is empty"
    if DIGIT_GROUPS.fullmatch(text):
        cause += f" with the decimal mark {decimal!r}; remove thousands separators, or set the decimal option"
    raise source.error(cause, f"line {line}")


def split_line(line: str, delimiter: str) -> list[str]:
    """Split one line into cells, without their quotes and padding."""
    if delimiter == SPACES:
        return [bare or quoted.replace('""', '"') for quoted, bare in SPACED_CELL.findall(line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last that is not empty."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def lines_from(data: bytes, first_line: int) -> Iterable[str]:
    """Give the lines from `first_line` on, counting from 1."""
    stream = open_text(data)
    for _ in range(first_line - 1):
        stream.readline()
    return stream


def split_records(source: Source, data: bytes, first_line: int, delimiter: str) -> Iterator[Record]:
    """Yield the line number and cells of each record that is not blank. A quoted cell may span lines."""
    lines = enumerate(lines_from(data, first_line), first_line)
    for number, line in lines:
        with source.blame(csv.Error, place=f"line {number}"):
            if delimiter == SPACES or '"' not in line or line.lstrip().startswith("#"):
                cells = split_line(line, delimiter)
            else:
                cells = _split_quoted(line, lines, delimiter)
        if any(cells):
            yield number, cells


def _split_quoted(line: str, rest: Iterator[tuple[int, str]], delimiter: str) -> list[str]:
    def feed() -> Iterator[str]:
        yield line
        for _, following in rest:
            yield following
        raise csv.Error("a quote is never closed")

    return [cell.strip() for cell in next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True))]


def replace_cell(line: bytes, delimiter: str, index: int, value: bytes) -> bytes | None:
    """Replace the word in one cell and keep every other byte; None if the line does not hold that cell."""
    if delimiter == SPACES:
        before = rb'\s*(?:(?:"[^"]*"|\S+)\s+){%d}' % index
    else:
        mark = re.escape(delimiter.encode())
        before = rb'(?:(?> *(?:"[^"]*")+ *|(?! *")[^%b]*)%b){%d}' % (mark, mark, index)
    found = re.match(rb'(?:\xef\xbb\xbf)?+%b *"? *([\w.+-]+)' % before, line)
    return line[: found.start(1)] + value + line[found.end(1) :] if found else None
