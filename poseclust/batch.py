"""Find the poses in many pairs at once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from . import models
from .api import find_poses
from .inputs.validation import whole_number
from .io import MatchFile, MatchSet
from .io.documents import Outcome
from .io.inputs import Input, Unread
from .io.solving import solve
from .parallel import ordered_map, with_progress
from .recognition.objects import find_objects
from .results import Clustering

Options = Mapping[str, Any]
_FILES = (str, os.PathLike, MatchFile)


def find_many(
    pairs: Any,
    model: str = "homography",
    *,
    workers: int | None = None,
    client: Any = None,
    progress: bool = False,
    **options: Any,
) -> Iterator[Outcome]:
    """Run `find_poses` on each of many pairs, in parallel, and stream the outcomes in order.

    Parameters
    ----------
    pairs : iterable, path-like or MatchFile
        Each item is ``(src, dst)``, ``(src, dst, keywords)`` with a dict for that pair alone, a `MatchSet`, or a file,
        as a path or a `MatchFile`, which stands for all its pairs. It may be a generator without end. A pair that has
        ``templates`` goes to `find_objects`.
    model : str
    workers : int, optional
        How many threads; by default one a core. The results do not depend on it.
    client : dask.distributed.Client, optional
        Run on this cluster instead. Its workers must see any files under the same paths.
    progress : bool
        Show a bar on standard error.
    **options
        Keywords of `find_poses` for every pair. They override a file's columns, and a pair's own dict overrides them.

    Yields
    ------
    Outcome
        ``result``, ``error``, ``file`` and ``pair``. A bad pair has an ``error`` and costs no other.

    Raises
    ------
    ValueError
        At once, for a model or an option that no pair could use.
    """
    check_options(model, options)
    if workers is not None:
        whole_number("workers", workers, 1)
    items: Any = [pairs] if isinstance(pairs, (*_FILES, MatchSet)) else pairs
    outcomes = ordered_map(partial(attempt, model=model, options=options), _each_pair(items), workers, client)
    if not progress:
        return outcomes
    return with_progress(outcomes, sum(1 for _ in _each_pair(items)) if isinstance(items, list | tuple) else None)


def check_options(model: str, options: Options) -> None:
    """Raise what would be wrong with every pair, by trying empty ones of each shape."""
    errors = []
    shapes = [(each.src_dimension, each.dst_dimension) for each in models.CLASSES if each.name == model]
    for src, dst in shapes or [(2, 2), (3, 3)]:
        try:
            _find(np.empty((0, src)), np.empty((0, dst)), model, **options)
            return
        except ValueError as error:
            errors.append(error)
    raise errors[0]


def find_in(matches: MatchSet, model: str, options: Options) -> Clustering:
    """Find the poses in matches from a file, with its hints and templates. An error names the file."""
    stated = {name: value for name, value in options.items() if value is not None}
    held: dict[str, Any] = matches.hints | ({} if matches.templates is None else {"templates": matches.templates})
    if "noise_covariance" in stated:
        held.pop("noise", None)
    return solve(_find, matches, model, held | stated)


def attempt(item: Any, model: str, options: Options) -> Outcome:
    """Read and solve one pair. Whatever goes wrong becomes its outcome."""
    file, pair = None, None
    try:
        if isinstance(item, Unread):
            file, pair = item.file, item.pair
            item = item.read()
        if isinstance(item, MatchSet):
            file, pair = item.source.name, item.pair
            return Outcome(find_in(item, model, options), None, file, pair)
        src, dst, own = _unpacked(item)
        return Outcome(_find(src, dst, model, **{**options, **own}))
    except Exception as error:
        return Outcome(None, describe(error), file, pair)


def describe(error: Exception) -> str:
    """Word a pair's error. It is kept as text, since an exception would keep the pair's arrays alive."""
    return str(error) if isinstance(error, ValueError | ImportError | OSError) else f"{type(error).__name__}: {error}"


def _find(src: Any, dst: Any, model: str, /, **options: Any) -> Clustering:
    if "templates" in options or "sizes" in options:
        return find_objects(src, dst, model, **options)
    return find_poses(src, dst, model, **options)


def _unpacked(item: Any) -> tuple[Any, Any, Options]:
    parts = tuple(item) if isinstance(item, Iterable) and not isinstance(item, Mapping) else ()
    if len(parts) == 2 or (len(parts) == 3 and isinstance(parts[2], Mapping)):
        return parts[0], parts[1], dict(*parts[2:])
    raise ValueError("each pair must be (src, dst), (src, dst, keywords), a MatchSet or a file")


def _each_pair(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, _FILES):
            yield from Input.open(item).pairs()
        else:
            yield item
