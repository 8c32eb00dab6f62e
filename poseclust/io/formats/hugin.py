"""Control points of a Hugin project."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ..matchset import MatchSet, build_matches
from ..source import Pair, Source, open_text
from ..table.cells import to_number

IMAGE_NAME = re.compile(r'\sn"([^"]*)"')
WHOLE_NUMBER = re.compile(r"\d{1,9}", re.ASCII)


class HuginProject:
    """The ``c`` lines of type 0, by pair. Coordinates are parsed when their pair is read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.points: dict[tuple[int, int], list[tuple[int, str]]] = defaultdict(list)
        files = []
        for number, line in enumerate(open_text(source.read_utf8()), 1):
            kind = line.split(maxsplit=1)[:1]
            if kind == ["i"]:
                found = IMAGE_NAME.search(line)
                files.append(found[1] if found else "")
            elif kind == ["c"] and self._whole(number, line, "t", default="0") == 0:
                first, second = sorted(self._whole(number, line, key) for key in "nN")
                self.points[first, second].append((number, line))
        if not files and not self.points:
            raise source.error("found no image (i) or control point (c) lines; expected a Hugin project in UTF-8")
        # An image goes by its number where its file's name would not single it out.
        uses = Counter(files)
        self.names = {
            image: name for image, name in enumerate(files) if name and uses[name] == 1 and not name.isdigit()
        }
        self.images = {name: image for image, name in self.names.items()}

    def pairs(self) -> Iterator[Pair]:
        """Yield the pairs in the order of their images' numbers."""
        for first, second in sorted(self.points):
            yield self.names.get(first, str(first)), self.names.get(second, str(second))

    def read(self, pair: Pair) -> MatchSet | None:
        """Read a pair of names or image numbers, whichever way round each point is stored."""
        first, second = (self.images.get(name, int(name) if WHOLE_NUMBER.fullmatch(name) else -1) for name in pair)
        points = self.points.get((min(first, second), max(first, second)))
        if points is None:
            return None
        table = np.array(
            [
                [
                    to_number(self.source, self._value(number, line, key), ".", number, key)
                    for key in ("xyXY" if self._whole(number, line, "n") == first else "XYxy")
                ]
                for number, line in points
            ]
        )
        lines = np.array([number for number, _ in points])
        return build_matches(self.source, {"src": table[:, :2], "dst": table[:, 2:]}, lines, unit="line", pair=pair)

    def _value(self, number: int, line: str, key: str, default: str | None = None) -> str:
        values = [word[1:] for word in line.partition("#")[0].split()[1:] if word[0] == key]
        if not values and default is not None:
            return default
        if len(values) != 1:
            raise self.source.error(f"a control point needs one {key!r}, found {len(values)}", f"line {number}")
        return values[0]

    def _whole(self, number: int, line: str, key: str, default: str | None = None) -> int:
        value = self._value(number, line, key, default)
        if not WHOLE_NUMBER.fullmatch(value):
            raise self.source.error(f"{key!r} is {value[:40]!r}, not a whole number", f"line {number}")
        return int(value)


def remove_points(source: Source, lines: Iterable[int]) -> bytes:
    """Give the project without these lines: a control point cannot be disabled."""
    removed = set(lines)
    text = source.read_bytes().splitlines(keepends=True)
    return b"".join(line for number, line in enumerate(text, 1) if number not in removed)
