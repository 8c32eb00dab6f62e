"""Long kernel calls in pieces: between them Python can answer Ctrl-C, and independent pieces use several cores."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from numba import config


def in_chunks[Result](work: Callable[[int, int], Result], total: int, size: int) -> list[Result]:
    """work(first, last) over a range. The pieces must be independent, so that any number of threads agree.

    A caller on another thread than the main one is already working in parallel, and gets no more threads.
    """
    if total <= size:
        return [work(0, total)]
    firsts = range(0, total, size)
    threads = vars(config)["NUMBA_NUM_THREADS"] if threading.current_thread() is threading.main_thread() else 1
    with ThreadPoolExecutor(threads) as pool:  # an interrupt cancels the pieces that have not begun
        return list(pool.map(work, firsts, [*firsts[1:], total]))
