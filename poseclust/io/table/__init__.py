"""Delimited text: its cells, the meaning of its columns, and where the table lies in a file."""

from .reader import Table, read_table

__all__ = ["Table", "read_table"]
