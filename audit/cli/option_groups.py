"""Options that several commands share, declared once."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, signature
from typing import Any

Command = Callable[..., None]


def with_options(
    group: Sequence[Parameter], collect: Callable[..., object] = dict
) -> Callable[[Command], Command]:
    """Offer `group` in place of the command's `options`, which gets `collect(**values)`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            values = {option.name: arguments.pop(option.name) for option in group}
            command(**arguments, options=collect(**values))

        parameters = [
            parameter.replace(kind=Parameter.KEYWORD_ONLY)
            for declared in signature(command).parameters.values()
            for parameter in (group if declared.name == "options" else [declared])
        ]
        # Typer reads both of these.
        run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
