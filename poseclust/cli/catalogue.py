"""``poseclust catalogue``: describe templates once, for any number of searches."""

import os
from typing import Annotated

from typer import Argument

from .pictures import named
from .terminal import counted, examples, printable, say

EXAMPLES = examples(
    "poseclust catalogue products.npz products/*.jpg",
    "poseclust detect shelf.jpg --catalogue products.npz",
)


def catalogue(
    file: Annotated[str, Argument(metavar="FILE", help="The catalogue to make, extend or list.")],
    templates: Annotated[
        list[str] | None, Argument(metavar="[TEMPLATE]...", help="A picture of each flat object to add.")
    ] = None,
) -> None:
    """Add templates to a catalogue for detect, or list those that it has."""
    from ..recognition import Recognizer

    recognizer = Recognizer() if templates and not os.path.exists(file) else Recognizer.load(file)
    if not templates:
        print(*map(printable, recognizer.names), sep="\n")
        return
    for name, path in named(templates).items():
        recognizer.add(path, name)
    recognizer.save(file)
    say(f"Saved {file} with {counted(len(recognizer.names), 'template')}")
