"""The application and its commands."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from .. import __version__
from . import catalogue, demo, detect, find, fit, match, verify, warmup
from .running import Status, guarded
from .terminal import examples

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples(
        "poseclust find matches.csv",
        "poseclust find database.db --model fundamental --output poses.jsonl",
        "poseclust fit control.points --model affine",
    ),
)


def register(command: Callable[..., Status | None], epilog: str | None = None) -> None:
    """Add a function as the command of its name. It returns its exit status, or None for success."""
    app.command(epilog=epilog)(guarded(command))


register(find.find, find.EXAMPLES)
register(fit.fit, fit.EXAMPLES)
register(detect.detect, detect.EXAMPLES)
register(catalogue.catalogue, catalogue.EXAMPLES)
register(match.match, match.EXAMPLES)
register(verify.verify, verify.EXAMPLES)
register(demo.demo)
register(warmup.warmup)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"poseclust {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Find every pose in point matches, reject the outliers, and say how sure each pose is.

    Data goes to standard output and messages to standard error. The exit status is 0 if a pose was found, 1 if none
    was, and 2 for bad input.
    """


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot spell is no failure
    app(prog_name="poseclust")
