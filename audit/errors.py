"""Errors that a user can act on. Each message gives the cause, then the cure."""

from collections.abc import Callable
from copy import copy
from typing import NamedTuple, Self


class CovauditError(Exception):
    """Base of every error that is shown without a traceback."""

    exit_code = 2
    source: str | None = None  # the file or table whose name the message starts with

    def about(self, source: str, joint: str = " ") -> Self:
        """The same error, with a source's name before its message."""
        named = copy(self)
        named.args, named.source = (f"{source}{joint}{self.args[0]}",), source
        return named


class InputError(CovauditError, ValueError):
    """Bad usage or refused input. Nothing was written."""


class Option(NamedTuple):
    """A load option in an error's cure. Its text is the command line's spelling."""

    name: str  # a field of `LoadOptions`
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


class OptionError(InputError):
    """Refused input that load options would cure. Each interface names those in its own way.

    `cure` has a {} for each of the `options`. The user's own text belongs in `cause`.
    """

    def __init__(self, cause: str, cure: str = "", *options: Option) -> None:
        super().__init__(cause)
        self.cure, self.options = cure, options

    def worded(self, spell: Callable[[Option], str]) -> str:
        return f"{self.args[0]} {self.cure.format(*map(spell, self.options))}".rstrip()

    def __str__(self) -> str:
        return self.worded(str)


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
