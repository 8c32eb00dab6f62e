"""One pair's line in a batch: how a worker makes it, and whether an earlier run's line still holds."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .. import __version__
from ..batch import attempt, describe
from ..io import MatchSet
from ..io.documents import Document, Outcome, json_line, outcome_document
from ..io.inputs import Unread
from ..io.matchset import HINTS
from ..io.source import Pair, pair_name


class Record(NamedTuple):
    """A line of JSON, and the few facts from it that the terminal shows."""

    line: bytes
    file: str
    pair: Pair | None
    error: str | None
    matches: int
    inliers: int
    poses: int

    @classmethod
    def of(cls, document: Document, line: bytes) -> Record:
        labels, pair = document.get("labels", []), document["pair"]
        counts = len(labels), len(labels) - labels.count(-1), len(document.get("poses", ()))
        return cls(line, document["file"], pair and tuple(pair), document.get("error"), *counts)


class Job(NamedTuple):
    """What is done to every pair. It pickles, for a cluster's workers."""

    model: str
    settings: dict[str, Any]
    field: bool
    wants_lines: bool  # the readable table needs none, and making them holds the GIL

    @property
    def options(self) -> Document:
        """Everything but the matches that a line depends on."""
        return {"poseclust": __version__, "model": self.model, "field": self.field} | self.settings

    def run(self, unread: Unread) -> Record:
        """Read and solve a pair."""
        read = _read(unread)
        if isinstance(read, str):
            outcome = Outcome(None, read, unread.file, unread.pair)
        else:
            outcome = attempt(read, self.model, self.settings)
        line, result = b"", outcome.result
        if self.wants_lines:
            origin = {"options": self.options, "digest": _digest(read)}
            line = json_line(outcome_document(outcome, field=self.field) | origin)
        counts = (0, 0, 0) if result is None else (len(result.labels), int(result.inliers.sum()), len(result.poses))
        return Record(line, unread.file, unread.pair, outcome.error, *counts)

    def verified(self, lines: Iterable[bytes], pairs: Iterator[Unread]) -> Iterator[Record]:
        """Yield an earlier run's records, taking a pair for each. Raise at the first that this run would not repeat."""
        for number, line in enumerate(lines, 1):
            try:
                document = json.loads(line)
                record, options, digest = Record.of(document, line), dict(document["options"]), document["digest"]
            except ValueError, KeyError, TypeError, AttributeError, RecursionError:
                raise ValueError(f"line {number} is damaged") from None
            for name in sorted(options | self.options):
                if (then := options.get(name)) != (now := self.options.get(name)):
                    raise ValueError(f"it was made with {name} {json.dumps(then)}, and this run has {json.dumps(now)}")
            unread, name = next(pairs, None), pair_name(record.file, record.pair)
            if unread is None or (unread.file, unread.pair) != (record.file, record.pair):
                raise ValueError(f"line {number} is for {name}, which is not pair {number} of this run")
            if _digest(_read(unread)) != digest:
                raise ValueError(f"the matches of {name} have changed")
            yield record


def _read(unread: Unread) -> MatchSet | str:
    """The matches, or what is wrong with them."""
    try:
        return unread.read()
    except Exception as error:
        return describe(error)


def _digest(read: MatchSet | str) -> str | None:
    """Of all that a result depends on. A file's date would change with a copy, and can miss an edit."""
    if isinstance(read, str):
        return None
    digest = hashlib.sha256()
    for name in ("src", "dst", "templates", *HINTS):
        if (values := getattr(read, name)) is not None:
            digest.update(f"{name}{values.shape}".encode() + values.tobytes())
    return digest.hexdigest()[:32]
