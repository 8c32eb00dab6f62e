"""Result files: versioned JSON that loads back whole."""

import json
from collections.abc import Iterable, Iterator

from ..results import Clustering, Pose
from .atomic import atomic_write
from .documents import Outcome, from_document, json_line, outcome_from, to_document
from .source import Source, StrPath


def save_result(
    path: StrPath,
    result: Pose | Clustering,
    *,
    field: bool = True,
    inputs: Iterable[StrPath | None] = (),
    overwrite: bool = False,
) -> None:
    """Write a result as one line of strict JSON, at full precision and atomically.

    Parameters
    ----------
    path : str or path-like
        The file to write, or ``"-"`` for standard output.
    result : Pose or Clustering
    field : bool
        Keep a clustering's `field` and graph, which are most of the file.
    inputs : iterable of path-like
        Files that must not be replaced, such as the one that the matches came from.
    overwrite : bool
        Allow `path` to be one of the `inputs`.
    """
    line = json_line(to_document(result, field=field))
    with atomic_write(path, inputs=inputs, overwrite=overwrite) as stream:
        stream.write(line)


def load_result(path: StrPath) -> Pose | Clustering:
    """Read what `save_result` or the command wrote.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.

    Returns
    -------
    Pose or Clustering

    Raises
    ------
    ValueError
        If the file is malformed or of a newer version. The message names the file and the entry.
    """
    source = Source.locate(path)
    with source.blame(ValueError, RecursionError):
        try:
            return from_document(json.loads(source.read_bytes()))
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":
                raise ValueError(
                    f"more follows the first result, at line {error.lineno}; iter_results reads a batch"
                ) from None
            raise


def iter_results(path: StrPath) -> Iterator[Outcome]:
    """Stream the JSON Lines that ``poseclust find`` wrote for many pairs.

    Parameters
    ----------
    path : str or path-like
        The file, or ``"-"`` for standard input.

    Yields
    ------
    Outcome
    """
    source = Source.locate(path)
    with source.open() as stream:
        for number, line in enumerate(stream, 1):
            if line.strip():
                with source.blame(ValueError, RecursionError, place=f"line {number}"):
                    outcome = outcome_from(json.loads(line))
                yield outcome
