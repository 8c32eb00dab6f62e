"""Options whose value is a list of numbers, typed in place or kept in a file."""

import os
import re
from pathlib import Path
from typing import Any

LONGEST_FILE = 65536  # characters; a matrix takes a few hundred


def parse_numbers(flag: str, value: str, counts: tuple[int, ...]) -> list[float]:
    """Read numbers split by commas, semicolons or spaces. Brackets and ``#`` comments are skipped."""
    text = value
    if os.path.isfile(value):
        with Path(value).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LONGEST_FILE + 1)
        if len(text) > LONGEST_FILE:
            raise ValueError(f"{flag}: {value} is too long to be a list of at most {max(counts)} numbers")
    groups = re.findall(r"[^\s;\[\]()]+", re.sub("#.*", "", text))
    if len(groups) > 2 and all(group.count(",") < 2 for group in groups) and re.search(r"\d,\d", " ".join(groups)):
        raise ValueError(f"{flag}: {value!r} seems to have decimal commas; write 0.5, not 0,5")
    try:
        numbers = [float(word) for group in groups for word in group.split(",") if word]
    except ValueError:
        raise ValueError(f"{flag}: {value!r} is neither a list of numbers nor a file of them") from None
    if len(numbers) not in counts:
        raise ValueError(f"{flag} takes {' or '.join(map(str, counts))} numbers; {value!r} has {len(numbers)}")
    return numbers


def parse_matrix(flag: str, value: str, size: int) -> list[list[float]]:
    """Read a square matrix row by row. One number is that multiple of the identity."""
    numbers = parse_numbers(flag, "1" if value == "identity" else value, (1, size * size))
    if len(numbers) == 1:
        return [[numbers[0] * (row == column) for column in range(size)] for row in range(size)]
    return [numbers[row * size : (row + 1) * size] for row in range(size)]


def parse_lens(camera: str | None, distortion: str | None, suffix: str = "") -> dict[str, Any]:
    """The library's keywords for ``--camera`` and ``--distortion``, or with a `suffix` for the second view's."""
    lens: dict[str, Any] = {}
    name = f"camera{suffix}"
    if camera is not None and (named := re.fullmatch(r"([A-Z_]{3,}):(.*)", camera)):
        lens[name] = [named[1], parse_numbers(f"--{name}", named[2], tuple(range(1, 17)))]
    elif camera is not None:
        numbers = parse_numbers(f"--{name}", camera, (2, 4, 9))
        if len(numbers) == 4:
            fx, fy, cx, cy = numbers
            numbers = [fx, 0, cx, 0, fy, cy, 0, 0, 1]
        lens[name] = numbers if len(numbers) == 2 else [numbers[:3], numbers[3:6], numbers[6:]]
    if distortion is not None:
        lens[f"distortion{suffix}"] = (
            distortion
            if distortion == "radial"
            else parse_numbers(f"--distortion{suffix}", distortion, (4, 5, 8, 12, 14))
        )
    return lens
