"""The entry points for reading, the same for every format."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypedDict, Unpack

from .formats import FORMATS, detect_format
from .matchset import MatchSet
from .source import Pair, Source, StrPath, pair_place
from .table.columns import PRESETS

PAIRS_SHOWN = 5


class ReadOptions(TypedDict, total=False):
    """The keywords of `open_matches`."""

    format: str | None
    columns: str | Sequence[str] | None
    decimal: str | None
    arrays: str | Sequence[str] | None
    features: StrPath | Sequence[StrPath] | None


class MatchFile:
    """A file whose pairs can be listed cheaply and read one at a time. Get one from `open_matches`.

    It keeps nothing open, may be shared between threads, and pickles.

    Attributes
    ----------
    source : Source
        The file, with its ``name``, ``path`` and ``format``.
    """

    def __init__(self, source: Source) -> None:
        self._content = FORMATS[source.format].open(source)
        self.source = self._content.source

    def pairs(self) -> Iterator[Pair | None]:
        """Yield the argument of `read` for each pair, in a stable order.

        Yields
        ------
        tuple of two str, or None
            The images' names; a single None for a format that holds one pair.
        """
        return iter([None]) if isinstance(self._content, MatchSet) else self._content.pairs()

    def read(self, pair: Sequence[str | int] | None = None) -> MatchSet:
        """Read one pair. A fault in another pair does not affect it.

        Parameters
        ----------
        pair : two str, optional
            The images of src and dst, in either of the two orders. Needed if the file holds several pairs.

        Returns
        -------
        MatchSet
        """
        if isinstance(self._content, MatchSet):
            if pair is not None:
                raise self.source.error("this file holds one unnamed pair; leave out the pair option")
            return self._content
        if pair is None:
            first_two = list(islice(self._content.pairs(), 2))
            if not first_two:
                raise self.source.error("the file holds no pairs with point matches")
            if len(first_two) > 1:
                raise self.source.error(f"the file holds several pairs; {self._choices()}, or read them all")
            pair = first_two[0]
        if isinstance(pair, str) or len(pair) != 2:
            raise self.source.error(f"a pair is two image names, not {pair!r}; {self._choices()}")
        names = str(pair[0]), str(pair[1])
        matches = self._content.read(names)
        if matches is None:
            raise self.source.error(f"there is no {pair_place(names)}; {self._choices()}")
        return matches

    def _choices(self) -> str:
        pairs = [repr(pair) for pair in islice(self.pairs(), PAIRS_SHOWN + 1)]
        pairs[PAIRS_SHOWN:] = ["..."] * (len(pairs) > PAIRS_SHOWN)
        return f"set the pair option to one of {', '.join(pairs)}" if pairs else "the file holds none"


def open_matches(path: StrPath, **options: Unpack[ReadOptions]) -> MatchFile:
    """Open a file of matches, to list its pairs and read each on its own.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.
    format : str, optional
        A key of `FORMATS`. By default the suffix or the first bytes tell it.
    columns : str or sequence of str, optional
        For a table: ``"2d"``, ``"pnp"``, ``"3d"``, ``"homogeneous"``, or a name for every column, such as
        ``"_,x1,y1,x2,y2,score"``. The names take the place of a header.
    decimal : {".", ","}, optional
        The decimal mark of a text table, where its numbers leave that open.
    arrays : str or sequence of str, optional
        In a MATLAB, ``.npz`` or JSON file, the two arrays that are src and dst, such as ``"left,right"``, or the one
        that is a table.
    features : path-like or sequence of path-like, optional
        The file with the keypoints of hloc matches, or the query's and then the reference's. By default it is found
        by hloc's naming.

    Returns
    -------
    MatchFile

    Raises
    ------
    MatchFileError
        A `ValueError` that names the file, the place and the cause.
    ImportError
        If the format needs an extra that is not installed.
    """
    return MatchFile(locate_matches(path, **options))


def locate_matches(
    path: StrPath,
    *,
    format: str | None = None,
    columns: str | Sequence[str] | None = None,
    decimal: str | None = None,
    arrays: str | Sequence[str] | None = None,
    features: StrPath | Sequence[StrPath] | None = None,
) -> Source:
    """Find a file and tell its format, without parsing it. The arguments are those of `open_matches`."""
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}')
    if isinstance(columns, str):
        columns = PRESETS.get(columns.lower()) or [name.strip() for name in columns.split(",")]
    if isinstance(arrays, str):
        arrays = [name.strip() for name in arrays.split(",")]
    if arrays is not None and len(arrays) not in (1, 2):
        raise ValueError(f"arrays must name src and dst, or one table, not {list(arrays)}")
    if isinstance(features, str | os.PathLike):
        features = [features]
    source = Source.locate(path)
    format = format or detect_format(source)
    if arrays is not None and not FORMATS[format].named_arrays:
        raise source.error(f"{format} files hold no named arrays; leave out the arrays option")
    return replace(
        source,
        format=format,
        columns=None if columns is None else tuple(columns),
        decimal=decimal,
        arrays=None if arrays is None else tuple(arrays),
        features=tuple(Path(file).absolute() for file in features or ()),
    )


def read_matches(path: StrPath, *, pair: Sequence[str | int] | None = None, **options: Unpack[ReadOptions]) -> MatchSet:
    """Read the matches of one pair from a file of any supported format.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.
    pair : two str, optional
        The images of src and dst. Needed if the file holds several pairs.
    **options
        ``format``, ``columns``, ``decimal``, ``arrays`` and ``features``, as for `open_matches`.

    Returns
    -------
    MatchSet

    Raises
    ------
    MatchFileError
        A `ValueError` that names the file, the place and the cause.
    """
    return open_matches(path, **options).read(pair)


def iter_matches(path: StrPath, **options: Unpack[ReadOptions]) -> Iterator[MatchSet]:
    """Stream every pair of a file in a stable order. To go on past a damaged pair, use `open_matches`.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.
    **options
        ``format``, ``columns``, ``decimal``, ``arrays`` and ``features``, as for `open_matches`.

    Yields
    ------
    MatchSet
    """
    file = open_matches(path, **options)
    return map(file.read, file.pairs())
