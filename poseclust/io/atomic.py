"""Write a file whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .source import StrPath


def is_among(path: StrPath, files: Iterable[StrPath | None]) -> bool:
    """Tell whether `path` is one of the files, under whatever name or link. ``"-"`` is the one on standard input."""
    for file in filter(None, files) if os.path.isfile(path) else ():
        with suppress(OSError, ValueError):  # no such file
            if os.path.samestat(os.stat(path), os.stat(0 if file == "-" else file)):
                return True
    return False


def refuse_input(path: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Raise `ValueError` if writing `path` would replace one of the `inputs`."""
    if is_among(path, inputs):
        raise ValueError(f"{os.fspath(path)} is the input: write to another file, or set the overwrite option")


@contextmanager
def atomic_write(
    path: StrPath, *, inputs: Iterable[StrPath | None] = (), overwrite: bool = False
) -> Iterator[BinaryIO]:
    """Open a binary stream whose content replaces `path` once the block ends without an error.

    Parameters
    ----------
    path : str or path-like
        The file to write, or ``"-"`` for standard output. Pipes and devices are written directly.
    inputs : iterable of path-like or None
        Files that must not be replaced, under whatever name or link. ``"-"`` is the file on standard input.
    overwrite : bool
        Allow `path` to be one of the `inputs`. Other existing files are always replaced.

    Yields
    ------
    BinaryIO

    Raises
    ------
    ValueError
        If `path` is an input and `overwrite` is false.
    OSError
        If `path` cannot be written.
    """
    name = os.fspath(path)
    if name == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    exists = os.path.exists(name)
    if exists and not os.path.isfile(name):
        with open(name, "wb") as device:
            yield device
        return
    if not overwrite:
        refuse_input(name, inputs)
    target = Path(name).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        stream = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from error
    try:
        with stream:
            if exists:
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
