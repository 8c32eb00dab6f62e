"""One pair's line in the journal of a run: how a worker makes it, and whether an earlier run's line still holds."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from ... import __version__
from ..formats.colmap import ColmapDatabase, StoredCamera, StoredPair
from ..source import MatchFileError, Pair, pair_place
from .table import Geometry
from .views import Settings, geometry_of


class Record(msgspec.Struct):
    """What became of a pair: a geometry or an error, and what it was made from."""

    options: dict[str, Any]
    pair: Pair
    digest: str | None
    geometry: Geometry | None = None
    error: str | None = None

    @classmethod
    def of(cls, line: bytes) -> Record:
        return msgspec.json.decode(line, type=cls)

    def line(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=lambda array: array.tolist()) + b"\n"


class Job(NamedTuple):
    """What is done to every pair. It pickles, for a cluster's workers."""

    database: ColmapDatabase
    settings: Settings

    @property
    def options(self) -> dict[str, Any]:
        return {"poseclust": __version__} | self.settings._asdict()

    def run(self, pair: Pair) -> Record:
        """Read and verify a pair. What is wrong with it costs no other."""
        record = Record(self.options, pair, None)
        try:
            stored, cameras, record.digest = self._read(pair)
            record.geometry = geometry_of(stored, cameras, self.settings)
        except MatchFileError as error:
            record.error = str(error)
        except Exception as error:
            cause = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
            record.error = str(self.database.source.error(cause, pair_place(pair)))
        return record

    def repeated(self, lines: Iterable[bytes], pairs: Iterator[Pair]) -> Iterator[Record]:
        """Yield an earlier run's records, taking a pair for each. Raise at the first that this run would not repeat."""
        for number, line in enumerate(lines, 1):
            try:
                record = Record.of(line)
            except ValueError:
                raise ValueError(f"line {number} is damaged") from None
            for name, now in self.options.items():
                if (then := record.options.get(name)) != now:
                    raise ValueError(f"it was made with {name.replace('_', '-')} {then}, and this run has {now}")
            if next(pairs, None) != record.pair:
                raise ValueError(f"line {number} is for {pair_place(record.pair)}, which is not pair {number} now")
            if self._digest(record.pair) != record.digest:
                raise ValueError(f"the matches or cameras of {pair_place(record.pair)} have changed")
            yield record

    def _read(self, pair: Pair) -> tuple[StoredPair, tuple[StoredCamera, StoredCamera], str]:
        """The pair, its cameras, and a digest of all that its geometry depends on."""
        stored = self.database.stored(pair)
        if stored is None:
            raise self.database.source.error("its id is not that of two images, the smaller first", pair_place(pair))
        cameras = self.database.camera(pair[0]), self.database.camera(pair[1])
        digest = hashlib.sha256(repr((stored.pair_id, cameras)).encode())
        for values in (stored.keypoints, stored.matches.src, stored.matches.dst, *stored.matches.hints.values()):
            digest.update(values.tobytes())
        return stored, cameras, digest.hexdigest()[:32]

    def _digest(self, pair: Pair) -> str | None:
        try:
            return self._read(pair)[2]
        except MatchFileError:
            return None
