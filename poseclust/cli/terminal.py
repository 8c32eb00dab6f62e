"""Text for the terminal. Names from users' files pass through here, and come out as text."""

import re
import sys
from collections.abc import Iterable, Sequence

# What stands on a command line for the library's public names. A keyword, as in ``camera=`` or "the pair option", has
# a flag of the same name.
KEYWORD = re.compile(r"\b(reflection|camera|distortion)=|\bthe (\w+) option\b|\b(keep_partial|min_cover)\b")
NAMES = {
    "fit_pose": "poseclust fit",
    "Near": "--near with --within",
    "NearlyAffine": "--prior nearly-affine",
    "drifted": "--drift",
}


def printable(text: str) -> str:
    """Spell out control characters, so that no name can start an escape sequence or a new line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Write a line to standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def explain(problem: BaseException | str) -> str:
    """Give an error, or the reason for an empty result, with the flags for the library's names in it."""
    if isinstance(problem, OSError) and problem.strerror:
        return f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    text = str(problem)
    flags = [f"--{''.join(found).replace('_', '-')}" for found in KEYWORD.findall(text)]
    flags += [flag for name, flag in NAMES.items() if re.search(rf"\b{name}\b", text)]
    return f"{text} (on the command line: {', '.join(dict.fromkeys(flags))})" if flags else text


def counted(count: int, noun: str) -> str:
    """Such as "1 pose" or "1,200 matches"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print right-aligned columns to standard output. No cell is read as markup, wrapped or cut short."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(name, justify="right", no_wrap=True) for name in header), box=None)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=10_000)
    with console.capture() as captured:  # Rich would answer a closed pipe with status 1
        console.print(table)
    print(captured.get(), end="")


def examples(*commands: str) -> str:
    """The closing lines of a help page. The backspace keeps them from being wrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)
