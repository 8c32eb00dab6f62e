"""The fast path through Numba, which cuts the wait at the first call, speeds up calls and changes no result.

Only this package leans on Numba's internals. `jit` uses it only with the release that it was written against.
"""

from .pipeline import address, dispatcher, emit_call_at, resolved
from .references import by_reference

__all__ = ["address", "by_reference", "dispatcher", "emit_call_at", "resolved"]
