"""The fields of `LoadOptions` as options of a command."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from ..pairs import pairs
from ..settings.load_options import Interface, LoadOption, LoadOptions

Command = Callable[..., None]


def with_load_options(interface: Interface) -> Callable[[Command], Command]:
    """Offer every load option in place of the command's parameter `options: LoadOptions`."""
    offered = LoadOptions.offered(interface)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {}
            for option in offered:
                value = arguments.pop(option.name)
                given[option.name] = pairs(value, option.flag) if option.is_mapping else value
            command(**arguments, options=LoadOptions.parse(**given))

        parameters: list[Parameter] = []
        for parameter in signature(command).parameters.values():
            if parameter.name == "options":
                parameters += map(_parameter, offered)
            else:
                parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
        # Typer reads both of these.
        run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(option: LoadOption) -> Parameter:
    kind, default = option.annotation, option.default
    if option.is_repeatable:
        kind, default = list[str] | None, None
    elif option.metavar:
        kind = str | None
    shown = typer.Option(
        option.flag, metavar=option.metavar or None, help=option.help, show_default=False
    )
    return Parameter(
        option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, shown]
    )
