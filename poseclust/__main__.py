"""``python -m poseclust``."""

from .cli import main

main()
