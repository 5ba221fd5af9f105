"""The fields of `LoadOptions` as options of a command."""

from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

import typer

from ..pairs import pairs
from ..settings.load_options import Interface, LoadOption, LoadOptions
from .option_groups import Command, with_options


def with_load_options(interface: Interface) -> Callable[[Command], Command]:
    """Offer every load option in place of the command's parameter `options: LoadOptions`."""
    offered = LoadOptions.offered(interface)

    def collect(**given: Any) -> LoadOptions:
        mappings = {o.name: pairs(given[o.name], o.flag) for o in offered if o.is_mapping}
        return LoadOptions.parse(**given | mappings)

    return with_options([*map(_parameter, offered)], collect)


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
