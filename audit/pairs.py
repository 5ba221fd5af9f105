"""NAME=VALUE options, as commands and HTTP routes take them."""

from collections.abc import Iterable

from .errors import InputError


def pairs(texts: Iterable[str] | None, option: str) -> dict[str, str]:
    """NAME=VALUE options as a mapping."""
    values: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, and {text!r} has no equals sign.")
        if values.setdefault(name.strip(), value) != value:
            raise InputError(f"{option} gives {name} twice. Keep one.")
    return values
