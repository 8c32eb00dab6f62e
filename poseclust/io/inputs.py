"""The pairs of many files, listed before they are read, so that workers can do the reading."""

from collections.abc import Iterator
from typing import NamedTuple, Unpack

from .files import MatchFile, ReadOptions, locate_matches
from .formats import FORMATS
from .matchset import MatchSet
from .source import MatchFileError, Pair, Source, StrPath

Opened = MatchFile | Source | Exception  # a file of many pairs, an unread file of one, or why it cannot be opened


class Unread(NamedTuple):
    """One pair of a file. It pickles."""

    file: str
    pair: Pair | None
    opened: Opened

    def read(self) -> MatchSet:
        """Read the pair, or raise what is wrong with it or its file."""
        if isinstance(self.opened, Exception):
            raise self.opened
        return (MatchFile(self.opened) if isinstance(self.opened, Source) else self.opened).read(self.pair)


class Input(NamedTuple):
    """A file in a batch. One that cannot be opened counts as one bad pair."""

    name: str
    opened: Opened

    @classmethod
    def open(cls, file: StrPath | MatchFile, **options: Unpack[ReadOptions]) -> Input:
        """Take a path, with the options of `open_matches`, or what that function gave."""
        if isinstance(file, MatchFile):
            return cls(file.source.name, file)
        try:
            source = locate_matches(file, **options)
            return cls(source.name, MatchFile(source) if FORMATS[source.format].many_pairs else source)
        except (MatchFileError, ImportError) as error:
            return cls(str(file), error)

    @property
    def source(self) -> Source:
        """The located file. Raises why it cannot be opened."""
        if isinstance(self.opened, Exception):
            raise self.opened
        return self.opened if isinstance(self.opened, Source) else self.opened.source

    @property
    def paths(self) -> list[StrPath]:
        """The files that it is read from."""
        return [self.name] if isinstance(self.opened, Exception) else self.source.paths

    def pairs(self) -> Iterator[Unread]:
        """Yield the pairs in a stable order. Damage that ends the listing counts as one more, a bad one."""
        try:
            for pair in self.opened.pairs() if isinstance(self.opened, MatchFile) else [None]:
                yield Unread(self.name, pair, self.opened)
        except MatchFileError as error:
            yield Unread(self.name, None, error)
