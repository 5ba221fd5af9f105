"""recalibrate, and the options of a method, which `corrections propose` shares."""

from collections.abc import Sequence
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..conformal.methods import INTERVAL_METHODS, SET_METHODS
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    open_audit,
    say,
    show,
)
from .option_groups import with_options

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

TRACK = ("series", "model", "horizon", "level")
_MOST_EXPLAINED = 20


def _option(name: str, kind: type, metavar: str | None, help: str) -> Parameter:
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=help, show_default=False)
    annotation = Annotated[bool if kind is bool else kind | None, option]  # type: ignore[valid-type]
    default = False if kind is bool else None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _choices(names: Sequence[str]) -> str:
    return f"{', '.join([f'{names[0]} (the default)', *names[1:-1]])} or {names[-1]}"


_METHOD_HELP = (
    f"{_choices(INTERVAL_METHODS)}; for sets {_choices(SET_METHODS)}. `recalibrate` also takes all."
)
_LEAD_HELP = "For rows without an issue time: how long before their period they were issued."
_HALF_LIFE_HELP = "weighted: a score's weight halves in this many days, or periods if longer."
REPLAY_OPTIONS = (
    _option("method", str, "M", _METHOD_HELP),
    _option("by", str, "KEY", "Mondrian: hour, weekday, a group or class."),
    _option("gamma", float, "G", "ACI's step per issue."),
    _option("lead", str, "1h", _LEAD_HELP),
    _option("rows", str, "FILE", "Write every forecast to a CSV."),
    _option("aci", bool, None, "Steer a fixed-level method's level with ACI."),
    _option("uncapped", bool, None, "Let ACI's band become infinite."),
    _option("window", int, "N", "Use the newest N scores."),
    _option("half_life", float, "DAYS", _HALF_LIFE_HELP),
    _option("weight", str, "GROUP", "weighted: the group that holds each row's weight."),
    _option("minimum", float, "X", "No bound goes below this."),
    _option("maximum", float, "X", "No bound goes above this."),
    _option("rank_penalty", float, "X", "raps: the penalty per rank. Default: 0.01."),
    _option("free_ranks", int, "N", "raps: the ranks without penalty. Default: 2."),
)


def effect_columns(table: "pd.DataFrame") -> list[str]:
    """The figures to print, which lead with active coverage where zero-width rows flatter it."""
    from ..metrics.definitions import ROW_METRICS

    differs = not table.empty and not table["picp_after"].equals(table["picp_active_after"])
    figures = ("picp_active" if differs else "picp", *ROW_METRICS)
    names = [f"{figure}_{side}" for figure in figures for side in ("before", "after")]
    return [name for name in names if name in table and table[name].notna().any()]


@app.command()
@with_options(REPLAY_OPTIONS)
def recalibrate(
    options: dict[str, Any],
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Replay a correction on the log, and show its effect. Changes nothing."""
    from ..text.corrections import advice

    with open_audit(store, config) as audit:
        table = audit.recalibrate(where=where, since=since, until=until, **options)
    compared = ("picp_worst_hour_after", "capped_share") if "best" in table else ()
    figures = [*effect_columns(table), *compared]
    show(table, output, brief=[*TRACK, "method", "recommended", "n", *figures])
    if output is Format.TABLE and not table.empty:
        say(*advice(table, most=_MOST_EXPLAINED))
