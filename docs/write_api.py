"""Write api.md from the docstrings: python docs/write_api.py"""

import inspect
from functools import cached_property
from pathlib import Path

import poseclust

PAGE = Path(__file__).with_name("api.md")


def _signature(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(bare))


def _entry(level, name, item):
    call = f"`{name}{_signature(item)}`\n\n" if inspect.isfunction(item) else ""
    return f"{'#' * level} {name}\n\n{call}```text\n{inspect.getdoc(item)}\n```\n"


def _documented_members(kind):
    for name, member in vars(kind).items():
        is_code = inspect.isfunction(member) or isinstance(member, property | cached_property)
        if is_code and member.__doc__ and not name.startswith("_"):
            yield name, member


def page():
    parts = [
        "# API\n\nThe docstrings, as `docs/write_api.py` collects them. The [reference](reference.md) is shorter.\n"
    ]
    for name in sorted(poseclust.__all__, key=str.swapcase):
        item = getattr(poseclust, name)
        parts.append(_entry(2, name, item))
        if inspect.isclass(item):
            parts += [_entry(3, f"{name}.{each}", member) for each, member in _documented_members(item)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
