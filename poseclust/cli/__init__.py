"""The ``poseclust`` command. A command is one module here and one line in `app`.

These modules import NumPy, Numba and the library inside functions, so that ``--help`` answers at once.
"""

from .app import app, main

__all__ = ["app", "main"]
