"""Read matches from the files that users keep them in, and write labels back."""

from .atomic import atomic_write
from .matchset import MatchSet
from .reading import MatchFile, iter_matches, open_matches, read_matches
from .registry import FORMATS
from .source import MatchFileError
from .writing import write_inliers, write_table

__all__ = [
    "FORMATS",
    "MatchFile",
    "MatchFileError",
    "MatchSet",
    "atomic_write",
    "iter_matches",
    "open_matches",
    "read_matches",
    "write_inliers",
    "write_table",
]
