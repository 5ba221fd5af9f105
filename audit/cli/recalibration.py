"""The command `recalibrate`, and the options of a method, which `corrections propose` shares."""

from collections.abc import Sequence
from inspect import Parameter
from typing import Annotated, Any

import typer

from ..conformal.methods import INTERVAL_METHODS, SET_METHODS
from .options import OpenAudit, OptionGroup, SelectionOptions, command, option, parameter
from .output import TRACK, Format, Table, say, show

app = typer.Typer()

_MOST_EXPLAINED = 20


def _option(usage: str, kind: Any, help: str) -> Parameter:
    name = usage.split()[0].removeprefix("--").replace("-", "_")
    return parameter(name, Annotated[kind, option(usage, help)], False if kind is bool else None)


def _choices(names: Sequence[str]) -> str:
    return f"{', '.join([f'{names[0]} (the default)', *names[1:-1]])} or {names[-1]}"


_METHOD_HELP = (
    f"{_choices(INTERVAL_METHODS)}; for sets {_choices(SET_METHODS)}. `recalibrate` also takes all."
)
_LEAD_HELP = "For rows without an issue time: how long before their period they were issued."
_HALF_LIFE_HELP = "weighted: a score's weight halves in this many days, or periods if longer."
_OPTIONS = (
    _option("--method M", str, _METHOD_HELP),
    _option("--by KEY", str, "Mondrian: hour, weekday, a group or class."),
    _option("--gamma G", float, "ACI's step per issue."),
    _option("--lead 1h", str, _LEAD_HELP),
    _option("--rows FILE", str, "Write every forecast to a CSV."),
    _option("--aci", bool, "Steer a fixed-level method's level with ACI."),
    _option("--uncapped", bool, "Let ACI's band become infinite."),
    _option("--window N", int, "Use the newest N scores."),
    _option("--half-life DAYS", float, _HALF_LIFE_HELP),
    _option("--weight GROUP", str, "weighted: the group that holds each row's weight."),
    _option("--minimum X", float, "No bound goes below this."),
    _option("--maximum X", float, "No bound goes above this."),
    _option("--rank-penalty X", float, "raps: the penalty per rank. Default: 0.01."),
    _option("--free-ranks N", int, "raps: the ranks without penalty. Default: 2."),
)
ReplayOptions = Annotated[dict[str, Any], OptionGroup(_OPTIONS)]
ProposalOptions = Annotated[dict[str, Any], OptionGroup([o for o in _OPTIONS if o.name != "rows"])]


def effect_columns(table: Table) -> list[str]:
    """The figures to print, which lead with active coverage where zero-width rows flatter it."""
    from ..metrics.definitions import ROW_METRICS

    differs = not table.empty and not table["picp_after"].equals(table["picp_active_after"])
    figures = ("picp_active" if differs else "picp", *ROW_METRICS)
    names = [f"{figure}_{side}" for figure in figures for side in ("before", "after")]
    return [name for name in names if name in table and table[name].notna().any()]


@command(app)
def recalibrate(
    audit: OpenAudit,
    output: Format,
    options: ReplayOptions,
    selection: SelectionOptions,
) -> None:
    """Replay a correction on the log, and show its effect. Changes nothing."""
    from ..text.corrections import advice

    table = audit.recalibrate(**selection, **options)
    compared = ("picp_worst_hour_after", "capped_share") if "best" in table else ()
    figures = [*effect_columns(table), *compared]
    show(table, output, brief=[*TRACK, "method", "recommended", "n", *figures])
    if output is Format.TABLE and not table.empty:
        say(*advice(table, most=_MOST_EXPLAINED))
