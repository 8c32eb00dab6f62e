"""Read matches from the files that users keep them in, and write labels and results back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .atomic import atomic_write
from .files import MatchFile, iter_matches, open_matches, read_matches
from .formats import FORMATS
from .matchset import MatchSet
from .source import MatchFileError
from .writing import write_inliers, write_table

if TYPE_CHECKING:
    from .documents import Outcome
    from .results import iter_results, load_result, save_result

__all__ = [
    "FORMATS",
    "MatchFile",
    "MatchFileError",
    "MatchSet",
    "Outcome",
    "atomic_write",
    "iter_matches",
    "iter_results",
    "load_result",
    "open_matches",
    "read_matches",
    "save_result",
    "write_inliers",
    "write_table",
]


def __getattr__(name: str) -> Any:
    """Results bring in Numba and msgspec, which reading matches does not need."""
    if name not in ("Outcome", "iter_results", "load_result", "save_result"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".results", __name__), name)
