"""Write labels back: as columns of a table, or into the file that the matches came from."""

from __future__ import annotations

import codecs
import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, starmap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .atomic import atomic_write
from .formats import FORMATS
from .matchset import MatchSet
from .source import Source, StrPath
from .table import Table
from .table.cells import NUMBERS
from .table.columns import EXTRAS, plain

if TYPE_CHECKING:
    from ..results import Report

FORMULA_SIGNS = ("=", "+", "-", "@")

type Rows = tuple[list[str], Iterator[Sequence[Any]]]


def write_table(
    path: StrPath,
    matches: MatchSet,
    labels: ArrayLike,
    probabilities: ArrayLike,
    *,
    report: Report | None = None,
    overwrite: bool = False,
) -> None:
    """Write a CSV with one match a row, ending in the columns ``label`` and ``probability``.

    A text table keeps its own columns and digits. Other formats give the arrays of `matches` at full precision.

    Parameters
    ----------
    path : str or path-like
        The file to write, or ``"-"`` for standard output.
    matches : MatchSet
    labels : array_like of int, shape (n,)
        Each match's pose, or -1 for an outlier.
    probabilities : array_like of float, shape (n,)
    report : Report, optional
        Adds the columns ``residual``, ``sigmas`` and ``influence`` before those two.
    overwrite : bool
        Allow `path` to be the file that `matches` came from.
    """
    reported = {} if report is None else report._asdict()
    added = zip(
        *([None if math.isnan(value) else value for value in values.tolist()] for values in reported.values()),
        _check_labels(matches, labels).tolist(),
        _one_a_match(matches, np.asarray(probabilities, np.float64), "probabilities").tolist(),
        strict=True,
    )
    source = matches.source
    header, rows = _table_rows(Table(source)) if source.format == "table" else _array_rows(matches)
    with atomic_write(path, inputs=source.paths, overwrite=overwrite) as stream:
        writer = csv.writer(codecs.getwriter("utf-8")(stream, "surrogateescape"), lineterminator="\n")
        writer.writerow(
            [*map(as_text, header), *(_unused(name, header) for name in (*reported, "label", "probability"))]
        )
        writer.writerows((*row, *result) for row, result in zip(rows, added, strict=True))


def write_inliers(path: StrPath, labelled: Iterable[tuple[MatchSet, ArrayLike]], *, overwrite: bool = False) -> None:
    """Copy a QGIS, BigWarp or Hugin file with its outliers disabled or removed, and every other byte intact.

    BigWarp's JSON keeps every other value, but is laid out anew.

    Parameters
    ----------
    path : str or path-like
        The file to write, or ``"-"`` for standard output.
    labelled : iterable of (MatchSet, array_like of int)
        Pairs of one file, each with its labels, -1 for an outlier. Pairs that are left out keep all their points.
    overwrite : bool
        Allow `path` to be the file that the matches came from.
    """
    source, rows = None, []
    for matches, labels in labelled:
        source = source or matches.source
        if matches.source != source:
            raise ValueError(f"all matches must come from one file, not {source.name} and {matches.source.name}")
        rows += matches.rows[_check_labels(matches, labels) < 0].tolist()
    if source is None:
        raise ValueError("labelled holds no matches, so there is no file to copy")
    content = without_rows(source, rows)
    with atomic_write(path, inputs=source.paths, overwrite=overwrite) as stream:
        stream.write(content)


def without_rows(source: Source, rows: Iterable[int]) -> bytes:
    """Give the file with these of its `MatchSet.rows` taken out, or refuse a file that cannot be edited."""
    drop_rows = FORMATS[source.format].drop_rows
    if drop_rows is None:
        editable = ", ".join(name for name, format in FORMATS.items() if format.drop_rows)
        raise source.error(f"outliers can be taken out of {editable} files, not {source.format}; write a table instead")
    return drop_rows(source, rows)


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers stay numbers."""
    is_number = NUMBERS["."].fullmatch(cell) and not cell[-1].isalpha()
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_SIGNS) and not is_number else cell


def _one_a_match(matches: MatchSet, values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.shape != (len(matches),):
        raise ValueError(f"{name} must have shape ({len(matches)},), one for each match, not {values.shape}")
    return values


def _check_labels(matches: MatchSet, labels: ArrayLike) -> NDArray[Any]:
    values = _one_a_match(matches, np.asarray(labels), "labels")
    if values.size and values.dtype.kind not in "iu":
        raise ValueError(f"labels must be integers, with -1 for an outlier, not {values.dtype}")
    return values


def _unused(name: str, header: list[str]) -> str:
    taken = set(map(plain, header))
    return next(new for new in chain([name], (f"{name}_{copy}" for copy in count(2))) if plain(new) not in taken)


def _table_rows(table: Table) -> Rows:
    number, used = NUMBERS[table.decimal], set(table.roles.values())

    def convert(index: int, cell: str) -> str:
        digits = (table.ungrouped(cell) if index in used else cell).replace("\N{MINUS SIGN}", "-")
        return as_text(digits.replace(",", ".") if number.fullmatch(digits) else cell)

    rows = (list(starmap(convert, enumerate(cells))) for _, cells in table.records())
    return list(table.layout.header or table.names), rows


def _array_rows(matches: MatchSet) -> Rows:
    columns: dict[str, NDArray[Any]] = {"row": matches.rows}
    for side, points in (("1", matches.src), ("2", matches.dst)):
        columns |= {axis + side: values for axis, values in zip("xyz", points.T, strict=False)}
    for role, names in EXTRAS.items():
        if (values := getattr(matches, role)) is not None:
            columns["true_label" if role == "labels" else names[0]] = values
    return list(columns), zip(*(values.tolist() for values in columns.values()), strict=True)
