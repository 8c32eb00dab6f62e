"""The JSON Lines of a batch, kept so that an interrupted run can resume."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self


class Journal:
    """Lines grow in ``<output>.partial``, which takes the output's place once the run is complete."""

    def __init__(self, output: str) -> None:
        self.target = Path(output).resolve()
        self.path = self.target.with_name(f"{self.target.name}.partial")

    def __enter__(self) -> Self:
        self._stream = self.path.open("a+b")
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._stream.close()
                raise ValueError(f"another run is writing {self.path}") from None
            except OSError:  # a network file system that has no locks
                pass
        return self

    def __exit__(self, *_: object) -> None:
        if not self._stream.closed:
            self._stream.close()
            if not self.path.stat().st_size:
                self.path.unlink()

    def lines(self) -> Iterator[bytes]:
        """Yield the whole lines so far. Once all are read, drop what a kill in mid-write left of the next."""
        end = self._stream.seek(0)
        for line in self._stream:
            if line.endswith(b"\n"):
                end += len(line)
                yield line
        self._stream.truncate(end)

    def clear(self) -> None:
        """Forget an earlier run."""
        self._stream.truncate(0)

    def append(self, line: bytes) -> None:
        """Add a line, and hand it to the system so that it outlives this process."""
        self._stream.write(line)
        self._stream.flush()

    def finish(self) -> None:
        """Put the lines in the output's place."""
        os.fsync(self._stream.fileno())
        self._stream.close()
        if self.target.exists():
            shutil.copymode(self.target, self.path)
        self.path.replace(self.target)
