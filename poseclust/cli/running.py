"""What surrounds every command: exit statuses, errors without tracebacks, and the note about compiling."""

import os
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from enum import IntEnum
from functools import wraps
from threading import Lock
from typing import Any

import typer

from .terminal import explain, say


class Status(IntEnum):
    """Exit statuses. The last two are the ones that shells report for SIGINT and SIGPIPE."""

    FOUND = 0
    NOTHING = 1
    BAD_INPUT = 2
    BUG = 70
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def _compile_note() -> AbstractContextManager[Any]:
    """Say, once, why the command has gone quiet. Loading a cached kernel fires no event."""
    from numba.core import event

    unsaid = Lock()

    class Note(event.Listener):
        def on_start(self, _: Any) -> None:
            if unsaid.acquire(blocking=False):
                say("Compiling kernels for this machine. It can take a minute, and they are kept for later runs.")

        def on_end(self, _: Any) -> None:
            """Nothing to add."""

    return event.install_listener("numba:compile", Note())


def _run(command: Callable[[], Status | None]) -> Status:
    try:
        with _compile_note():
            status = command()
        sys.stdout.flush()
        return status or Status.FOUND
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        return Status.BROKEN_PIPE
    except KeyboardInterrupt:
        say("Interrupted.")
        return Status.INTERRUPTED
    except (ValueError, ImportError, OSError) as error:
        say(f"Error: {explain(error)}")
        return Status.BAD_INPUT
    except Exception as error:
        if hasattr(error, "exit_code"):  # Typer's own exits and usage errors
            raise
        traceback.print_exc()  # left to Python the status would be 1, which means that nothing was found
        return Status.BUG


def guarded(command: Callable[..., Status | None]) -> Callable[..., None]:
    """Turn a command's return value, or its error, into a message and an exit status."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        raise typer.Exit(int(_run(lambda: command(**arguments))))

    return run
