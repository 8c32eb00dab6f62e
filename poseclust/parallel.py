"""Map a function over a long stream through joblib: in order, in bounded memory, with a progress bar."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

# joblib runs ahead of a slow consumer without limit, so it is given the stream a window at a time.
WINDOW = 64  # items a worker; more would hold more results in memory, and fewer would idle workers at its end
CHUNKS_A_WORKER = 8  # of what is left of the window


def ordered_map[Item, Value](
    function: Callable[[Item], Value], items: Iterable[Item], workers: int | None = None, client: Any = None
) -> Generator[Value]:
    """Yield ``function(item)`` for each item, which is taken from `items` in the caller's thread.

    Work runs on the Dask `client`, else on the backend of an enclosing ``joblib.parallel_config``, else on threads.
    """
    with nullcontext() if client is None else parallel_config("dask", client=client):
        pool = Parallel(workers or -1, prefer="threads", return_as="generator", batch_size=1, pre_dispatch="all")
        count = max(effective_n_jobs(workers or -1), 1)
    return _windows(pool, count, function, iter(items))


def _windows[Item, Value](
    pool: Parallel, workers: int, function: Callable[[Item], Value], items: Iterator[Item]
) -> Generator[Value]:
    with pool:
        while True:
            window, failure = _take(items, WINDOW * workers)
            if window:
                chunks = pool([delayed(_apply)(function, chunk) for chunk in _chunks(window, workers)])
                try:
                    for values in chunks:
                        yield from values
                except GeneratorExit:
                    # joblib warns a consumer who stops early. The module is named, as Python may be shutting down.
                    with warnings.catch_warnings(module=warnings, action="ignore"):
                        chunks.close()
                    raise
            if failure is not None:
                raise failure
            if len(window) < WINDOW * workers:
                return
            del window, chunks, values


def _take[Item](items: Iterator[Item], count: int) -> tuple[list[Item], Exception | None]:
    """The next items. If the stream itself fails, those before the failure are still worked on."""
    window: list[Item] = []
    try:
        window.extend(islice(items, count))
    except Exception as error:
        return window, error
    return window, None


def _chunks[Item](window: list[Item], workers: int) -> Iterator[list[Item]]:
    """Large chunks first, to spread the cost of dispatch, and single items last, so that workers end together."""
    start = 0
    while start < len(window):
        size = max((len(window) - start) // (CHUNKS_A_WORKER * workers), 1)
        yield window[start : start + size]
        start += size


def _apply[Item, Value](function: Callable[[Item], Value], chunk: list[Item]) -> list[Value]:
    return [function(item) for item in chunk]


def with_progress[Value](values: Iterable[Value], total: int | None, done: int = 0) -> Generator[Value]:
    """Pass the values on, under a progress bar on standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "Pairs", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True, markup=False, emoji=False, soft_wrap=True)
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total, completed=done)
        for value in values:
            yield value
            bar.advance(task)
