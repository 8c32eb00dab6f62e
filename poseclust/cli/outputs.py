"""Where a command's results go, checked before any work is done."""

import errno
import os
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Outputs:
    """The output options. A path of "-" is standard output."""

    as_json: bool = False
    output: str | None = None
    table: str | None = None
    inliers: str | None = None
    field: bool = False
    overwrite: bool = False

    @property
    def paths(self) -> dict[str, str]:
        """Those that were asked for, by flag."""
        paths = {"--output": self.output, "--table": self.table, "--inliers": self.inliers}
        return {flag: path for flag, path in paths.items() if path is not None}

    @property
    def take_stdout(self) -> bool:
        """Whether a file goes to standard output, which then has no room for the readable table."""
        return "-" in self.paths.values()

    def check(self, inputs: Sequence[str | os.PathLike[str] | None]) -> None:
        """Refuse outputs that would collide, replace an input, or have nowhere to go."""
        from ..io.atomic import refuse_input

        claimed = {"-": "--json"} if self.as_json else {}
        for flag, path in self.paths.items():
            place = path if path == "-" else os.path.realpath(path)
            if claimed.setdefault(place, flag) != flag:
                where = "standard output" if path == "-" else path
                raise ValueError(f"{claimed[place]} and {flag} both write to {where}; give each its own file")
            if path == "-":
                continue
            if os.path.isdir(place) or not (os.path.exists(path) or os.path.isdir(os.path.dirname(place))):
                code = errno.EISDIR if os.path.isdir(place) else errno.ENOENT
                raise OSError(code, os.strerror(code), path)
            if not self.overwrite:
                refuse_input(path, inputs)
