"""Which modules hold the commands. Each is imported only when one of its commands may be wanted."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, cast

import click

from .declaring import Group

# In the order of --help. A module without a group's name puts its commands at the top level.
_GROUP_OF_MODULE = {
    "serve": None,
    "loads": None,
    "sources": None,
    "figures": None,
    "outlook": None,
    "exceptions": None,
    "checks": None,
    "alerts": "alerts",
    "recalibration": None,
    "corrections": "corrections",
    "plans": None,
    "reports": None,
    "series": "series",
    "tracks": "tracks",
    "exclusions": "exclusions",
    "access": "tokens",
    "upkeep": "store",
}
_POLLED = "checks"  # scripts run its commands most often, so it is looked in first


class CommandGroup(Group):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.commands = cast(Any, _Commands())  # Click only reads it

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit 1, which scripts take for a failing track
            ctx.exit(130)


class _Commands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        likely = [module for module, group in _GROUP_OF_MODULE.items() if group == name]
        for module in (*likely, _POLLED, *_GROUP_OF_MODULE):
            if name in _commands_of(module):
                return _commands_of(module)[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for module in _GROUP_OF_MODULE for name in _commands_of(module))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _commands_of(module: str) -> Mapping[str, click.Command]:
    app: click.Group = import_module(f".{module}", __package__).app
    return {name: app} if (name := _GROUP_OF_MODULE[module]) else app.commands
