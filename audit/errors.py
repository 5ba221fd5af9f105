"""Errors that a user can act on. Each message gives the cause, then the cure."""

from collections.abc import Callable
from copy import copy
from string import Formatter
from typing import Any, NamedTuple, Self


class Option(NamedTuple):
    """An option that a message names. Its text is the command line's spelling."""

    name: str  # the keyword of an action, or a field of `LoadOptions`
    role: str = ""  # for `map` and `set`
    value: str | None = None  # None leaves it to the user; "" maps a role to no column

    def __str__(self) -> str:
        value = self.value
        if self.role:
            blank = "COLUMN" if self.name == "map" else "VALUE"
            value = f"{self.role}={blank if value is None else value}"
        if value and not all(letter.isalnum() or letter in "=_-+.,/:%" for letter in value):
            value = f"'{value}'"
        return " ".join(filter(None, ("--" + self.name.replace("_", "-"), value)))


class Command(NamedTuple):
    """A command that a message names."""

    words: str
    quote: str = "`"

    def __str__(self) -> str:
        return f"{self.quote}covaudit {self.words}{self.quote}"


Spell = Callable[[Option | Command], str]


class Message(str):
    """Text that names options or commands, which each interface spells in its own way.

    As a string it is the command line's. In the `template`, `{since}` is short for that `Option`,
    and each `{}` takes one of the `parts`: an option, a command, a message, or a user's own text.
    """

    template: str
    parts: tuple[object, ...]

    def __new__(cls, template: str, *parts: object) -> Self:
        message = super().__new__(cls, _filled(template, parts, str))
        message.template, message.parts = template, parts
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.template, *self.parts


def worded(text: object, spell: Spell) -> Any:
    """A message, option or command in an interface's spelling. Anything else stays as it is."""
    if isinstance(text, Message):
        return _filled(text.template, text.parts, spell)
    return spell(text) if isinstance(text, Option | Command) else text


def _filled(template: str, parts: tuple[object, ...], spell: Spell) -> str:
    named = {name: spell(Option(name)) for _, name, _, _ in Formatter().parse(template) if name}
    return template.format(*(worded(part, spell) for part in parts), **named)


class CovauditError(Exception):
    """Base of every error that is shown without a traceback."""

    exit_code = 2
    source: str | None = None  # the file or table whose name the message starts with

    def about(self, source: str, joint: str = " ") -> Self:
        """The same error, with a source's name before its message."""
        named = copy(self)
        named.args, named.source = (Message("{}{}{}", source, joint, self.args[0]),), source
        return named


class InputError(CovauditError, ValueError):
    """Bad usage or refused input. Nothing was written."""


class OptionError(InputError):
    """Refused input that options would cure. `cure` is the template of a `Message`."""

    def __init__(self, cause: str, cure: str = "", *options: object) -> None:
        super().__init__(Message(f"{{}} {cure}".rstrip(), cause, *options))


class ChangedError(InputError):
    """What an action is about has changed since its author looked. Nothing was written."""


class ForbiddenError(CovauditError):
    """The actor's role does not allow the action."""


class NoStoreError(CovauditError):
    """A question was asked before anything was loaded."""

    exit_code = 3


class UnreachableError(CovauditError):
    """The store or a source could not be reached."""

    exit_code = 3
