"""How a function becomes a command: each annotated parameter is an option or an argument.

Typer does the same, but imports pydantic for it, which would add a third to the time of `status`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from inspect import Parameter, signature
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import click


class Group(click.Group):
    """Lists its commands in the order in which they were added, each with its first paragraph."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.short_help = (cmd.help or "").partition("\n\n")[0]  # Click would cut it to one line
        super().add_command(cmd, name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _Declared(NamedTuple):
    flags: list[str]  # an argument has none
    metavar: str | None
    help: str
    settings: dict[str, Any]


def option(usage: str, help: str, **settings: Any) -> Any:
    """An option as --help shows it, such as "--since DAY", "--note --reason TEXT" or "--all"."""
    flags = [word for word in usage.split() if word.startswith("--")]
    return _Declared(flags, " ".join(usage.split()[len(flags) :]) or None, help, settings)


def argument(metavar: str, help: str) -> Any:
    return _Declared([], metavar, help, {})


@dataclass(frozen=True)
class OptionGroup:
    """A parameter annotated with this stands for all these options, and gets `collect(values)`."""

    options: Sequence[click.Parameter]
    collect: Callable[[dict[str, Any]], object] = dict


def parameter(name: str, annotation: Any, default: Any = None) -> click.Parameter:
    """What `name: Annotated[kind, option(...)] = default` declares in a command's signature."""
    kind, (flags, metavar, help, settings) = get_args(annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if is_list := get_origin(kind) is list:
        (kind,) = get_args(kind)
        settings = {"callback": lambda _, __, values: list(values) or None, **settings}
    if isinstance(default, StrEnum):
        default = default.value  # --help would show its name
    required = default is Parameter.empty
    settings = {"type": _click_type(kind), "metavar": metavar, "help": help, **settings}
    settings |= {"required": True} if required else {"default": default, "required": False}
    if not flags:
        return click.Argument([name], nargs=-1 if is_list else 1, **settings)
    return click.Option(
        [name, *flags],
        multiple=is_list,
        is_flag=kind is bool or None,
        show_default=not required and default not in (None, "") and kind is not bool,
        **settings,
    )


def _click_type(kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    return click.Choice(kind, case_sensitive=False) if issubclass(kind, StrEnum) else kind


def plain_command(
    app: click.Group, name: str | None = None
) -> Callable[[Callable[..., None]], None]:
    """Adds a function to a group, under `name` or else its own. Its docstring is the help."""

    def register(function: Callable[..., None]) -> None:
        groups, parameters = {}, list[click.Parameter]()
        for key, given in signature(function).parameters.items():
            match get_args(given.annotation):
                case (_, OptionGroup() as group):
                    groups[key] = group
                    parameters += group.options
                case _:
                    parameters.append(parameter(key, given.annotation, given.default))

        def run(**values: Any) -> None:
            for key, group in groups.items():
                values[key] = group.collect({o.name: values.pop(o.name) for o in group.options})
            function(**values)

        spelled = name or function.__name__.replace("_", "-")
        app.command(spelled, params=parameters, help=function.__doc__)(run)

    return register
