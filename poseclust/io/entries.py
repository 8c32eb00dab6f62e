"""Checked access to a JSON object that anyone may have written."""

import math
from typing import Any

import numpy as np

from ..kernels.records import Array
from .documents import NOT_FINITE


class Entries:
    """A JSON object whose entries are checked as they are taken. Errors name the entry."""

    def __init__(self, document: Any, place: str) -> None:
        if not isinstance(document, dict):
            raise ValueError(f"{place.rstrip('.')} must be an object")
        self.document, self.place = document, place

    def expect(self, holds: Any, key: str, wanted: str) -> None:
        if not holds:
            raise ValueError(f"{self.place}{key} must be {wanted}")

    def raw(self, key: str) -> Any:
        if key not in self.document:
            raise ValueError(f"{self.place}{key} is missing")
        return self.document[key]

    def has(self, key: str) -> bool:
        return self.raw(key) is not None

    def within(self, key: str) -> "Entries":
        return Entries(self.raw(key), f"{self.place}{key}.")

    def value(self, key: str, kind: type) -> Any:
        self.expect(type(self.raw(key)) is kind, key, f"of type {kind.__name__}")
        return self.raw(key)

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        self.expect(self.raw(key) in choices, key, f"one of {', '.join(choices)}")
        return self.raw(key)

    def array(self, key: str, *shape: int | None, kind: type = float, finite: bool = True) -> Array:
        """An array of this shape, where None is any length."""
        cells = np.array(self.raw(key), object)
        fits = cells.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, cells.shape, strict=True))
        wanted = f"of shape ({', '.join('n' if n is None else str(n) for n in shape)})" if shape else "a number"
        self.expect(fits, key, wanted)
        kinds = {bool} if kind is bool else {int, float}  # JSON has one kind of number, so 1.0 is whole
        odd = (cell for cell in cells.flat if type(cell) not in kinds)
        sound = all(kind is float and not finite and cell in NOT_FINITE.values() for cell in odd)
        self.expect(sound, key, f"made of finite values of type {kind.__name__}")
        try:
            values: Array = cells.astype(kind)
        except (OverflowError, ValueError):
            raise ValueError(f"{self.place}{key} holds a number that is out of range") from None
        self.expect(kind is not int or (values == cells).all(), key, "made of whole numbers")
        self.expect(not finite or np.isfinite(values).all(), key, "finite")
        return values

    def whole(self, key: str) -> int:
        return int(self.array(key, kind=int))

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float:
        value = float(self.array(key, finite=False))
        self.expect(low <= value <= high, key, f"from {low} to {high}")
        return value
