"""The command `recalibrate`, and the options of a method, which `corrections propose` shares."""

from dataclasses import fields
from typing import Annotated, Any

from click import Parameter

from ..conformal.recipe import Recipe
from .declaring import Group, OptionGroup, option, parameter
from .options import OpenAudit, SelectionOptions, command
from .output import TRACK, OutputFormat, Table, say, show

app = Group()

_MOST_EXPLAINED = 20


def _option(usage: str, kind: Any, help: str) -> Parameter:
    name = usage.split()[0].removeprefix("--").replace("-", "_")
    return parameter(name, Annotated[kind, option(usage, help)], False if kind is bool else None)


_LEAD_HELP = "For rows without an issue time: how long before their period they were issued."
_OF_RECIPE = {field.name: _option(kind=field.type, **field.metadata) for field in fields(Recipe)}
_OPTIONS = (
    *map(_OF_RECIPE.pop, ("method", "by", "gamma")),  # the most used come first
    _option("--lead 1h", str, _LEAD_HELP),
    _option("--rows FILE", str, "Write every forecast to a CSV."),
    *_OF_RECIPE.values(),
)
ReplayOptions = Annotated[dict[str, Any], OptionGroup(_OPTIONS)]
ProposalOptions = Annotated[dict[str, Any], OptionGroup([o for o in _OPTIONS if o.name != "rows"])]


def effect_columns(table: Table) -> list[str]:
    """The figures to print, which lead with active coverage where zero-width rows flatter it."""
    from ..text.metrics import BAND_MEANS

    differs = not table.empty and not table["picp_after"].equals(table["picp_active_after"])
    figures = ("picp_active" if differs else "picp", *BAND_MEANS, "cost")
    names = [f"{figure}_{side}" for figure in figures for side in ("before", "after")]
    return [name for name in names if name in table and table[name].notna().any()]


@command(app)
def recalibrate(
    audit: OpenAudit,
    output: OutputFormat,
    options: ReplayOptions,
    selection: SelectionOptions,
) -> None:
    """Replay a correction on the log, and show its effect. Changes nothing."""
    from ..text.corrections import advice

    table = audit.recalibrate(**selection, **options)
    compared = ("picp_worst_hour_after", "capped_share") if "best" in table else ()
    figures = [*effect_columns(table), *compared]
    show(table, output, brief=[*TRACK, "method", "recommended", "n", *figures])
    if output is OutputFormat.TABLE and not table.empty:
        say(*advice(table, most=_MOST_EXPLAINED))
