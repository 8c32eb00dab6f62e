"""Text for the terminal. Names from users' files pass through here, and come out as text."""

import sys
from collections.abc import Iterable, Sequence

# The library's advice, as it reads on a command line.
_AS_FLAGS = {
    "pass reflection=True": "pass --reflection",
    "needs camera=, the 3x3 matrix [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]": "needs --camera fx,fy,cx,cy",
    "use fit_pose": "use poseclust fit",
    "a prior such as poseclust.bayes.Near": "a prior such as --near with --within",
    "prior NearlyAffine": "--prior nearly-affine",
    "prior Near ": "--near ",
} | {f"the {name} option": f"the --{name} option" for name in ("columns", "decimal", "features", "overwrite", "pair")}


def printable(text: str) -> str:
    """Spell out control characters, so that no name can start an escape sequence or a new line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Write a line to standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def explain(problem: BaseException | str) -> str:
    """Word an error, or the reason for an empty result, for a user of the command."""
    text = str(problem)
    if isinstance(problem, OSError) and problem.strerror:
        text = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    for phrase, flags in _AS_FLAGS.items():
        text = text.replace(phrase, flags)
    return text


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
