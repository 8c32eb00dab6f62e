"""Where matches come from: the file, how to read it, its limits and its errors."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

MAX_MATCHES = 5_000_000
MAX_BYTES = 2**31  # over 400 bytes a match; binds whatever is loaded whole, so not the size of a database
STANDARD_INPUT = "standard input"

StrPath = str | os.PathLike[str]
type Pair = tuple[str, str]


class MatchFileError(ValueError):
    """A file cannot be read as matches. The message names the file, the place and the cause."""


@dataclass(frozen=True)
class Source:
    """A file and the options that it is read with. It holds no open handle, so it pickles."""

    name: str
    path: Path | None
    format: str = ""
    columns: tuple[str, ...] | None = None
    decimal: str | None = None
    arrays: tuple[str, ...] | None = None
    features: tuple[Path, ...] = ()
    piped: bytes | None = field(default=None, repr=False)
    stamp: tuple[int, int] | None = None

    @classmethod
    def locate(cls, path: StrPath) -> Source:
        """Find a file, or take in a pipe, which can be read only once."""
        name = os.fspath(path)
        if name == "-":
            return cls(STANDARD_INPUT, None, piped=sys.stdin.buffer.read(MAX_BYTES + 1))
        with cls(name, None).blame(OSError):
            file = Path(name).absolute()
            if file.is_file():
                return cls(name, file, stamp=_stamp(file))
            with file.open("rb") as pipe:
                return cls(name, None, piped=pipe.read(MAX_BYTES + 1))

    @property
    def paths(self) -> list[StrPath]:
        """The files that it is read from, which no output may replace. Standard input is ``"-"``."""
        return [self.path or ("-" if self.name == STANDARD_INPUT else self.name), *self.features]

    def error(self, cause: str, place: str = "") -> MatchFileError:
        """Build the error for a fault at `place`, such as ``"line 3"``."""
        return MatchFileError(f"{self.name}, {place}: {cause}" if place else f"{self.name}: {cause}")

    @contextmanager
    def blame(self, *kinds: type[Exception], place: str = "") -> Iterator[None]:
        """Report a library's errors of these kinds as faults of this file."""
        try:
            yield
        except MatchFileError:
            raise
        except kinds as error:
            raise self.error(f"cannot be read: {getattr(error, 'strerror', None) or error}", place) from error

    def check_bytes(self, size: int, what: str = "the file") -> None:
        """Refuse to load more than the limit."""
        if size > MAX_BYTES:
            raise self.error(f"{what} is larger than the limit of {MAX_BYTES:,} bytes; split it")

    def check_count(self, count: int, place: str = "") -> None:
        """Refuse more matches in a pair than the limit."""
        if count > MAX_MATCHES:
            raise self.error(f"more rows than the limit of {MAX_MATCHES:,} a pair; split or thin them", place)

    def require_path(self) -> Path:
        """Give the path, for formats that are read in place."""
        if self.path is None:
            raise self.error(f"{self.format} data cannot be piped; give the file's path")
        return self.path

    def open(self) -> BinaryIO:
        """Open the bytes, which must be the ones that were located."""
        if self.path is None:
            return io.BytesIO(self.piped or b"")
        with self.blame(OSError):
            if _stamp(self.path) != self.stamp:
                raise self.error("the file has changed since it was opened; read it again")
            return self.path.open("rb")

    def read_bytes(self) -> bytes:
        """Load the whole file, within the limit."""
        self.check_bytes(self.stamp[0] if self.stamp else len(self.piped or b""))
        with self.open() as stream:
            return stream.read()

    def read_utf8(self) -> bytes:
        """Load the bytes of a text file."""
        data = self.read_bytes()
        if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) or b"\0" in data[:2]:
            raise self.error("it starts as UTF-16 text does; save it as UTF-8")
        return data


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def open_text(data: bytes) -> io.TextIOWrapper:
    """View bytes as lines of UTF-8. Other bytes, which can only be in names, survive a round trip."""
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="surrogateescape")


def pair_place(pair: Pair) -> str:
    """Name a pair in a message, with control characters escaped."""
    return f"pair {pair!r}"


def pair_name(file: str, pair: Pair | None) -> str:
    """Name a file, and the pair if there is one."""
    return f"{file}, {pair_place(pair)}" if pair else file
