"""recalibrate, and the options of a method, which `corrections propose` shares."""

from typing import TYPE_CHECKING, Annotated

import typer

from .common import (
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    StoreOption,
    Text,
    UntilOption,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

Method = Annotated[
    Text,
    text_option(
        "--method",
        metavar="M",
        help="adaptive (the default), aci, split, normalized, cqr, weighted or bootstrap; for "
        "sets lac (the default), aps or raps. `recalibrate` also takes all.",
    ),
]
By = Annotated[
    Text, text_option("--by", metavar="KEY", help="Mondrian: hour, weekday, a group or class.")
]
Gamma = Annotated[float | None, text_option("--gamma", metavar="G", help="ACI's step per issue.")]
Lead = Annotated[
    Text,
    text_option(
        "--lead",
        metavar="1h",
        help="For rows without an issue time: how long before their period they were issued.",
    ),
]
Aci = Annotated[bool, typer.Option("--aci", help="Steer a fixed-level method's level with ACI.")]
Uncapped = Annotated[bool, typer.Option("--uncapped", help="Let ACI's band become infinite.")]
Window = Annotated[
    int | None, text_option("--window", metavar="N", help="Use the newest N scores.")
]
HalfLife = Annotated[
    float | None,
    text_option(
        "--half-life",
        metavar="DAYS",
        help="weighted: a score's weight halves in this many days, or periods if longer.",
    ),
]
Weight = Annotated[
    Text,
    text_option(
        "--weight", metavar="GROUP", help="weighted: the group that holds each row's weight."
    ),
]
Minimum = Annotated[
    float | None, text_option("--minimum", metavar="X", help="No bound goes below this.")
]
Maximum = Annotated[
    float | None, text_option("--maximum", metavar="X", help="No bound goes above this.")
]
RankPenalty = Annotated[
    float | None,
    text_option("--rank-penalty", metavar="X", help="raps: the penalty per rank. Default: 0.01."),
]
FreeRanks = Annotated[
    int | None,
    text_option("--free-ranks", metavar="N", help="raps: the ranks without penalty. Default: 2."),
]

TRACK = ("series", "model", "horizon", "level")
RECIPE = (
    *("by", "gamma", "lead", "aci", "uncapped", "window", "half_life", "weight"),
    *("minimum", "maximum", "rank_penalty", "free_ranks"),
)
_MOST_EXPLAINED = 20


def effects(table: "pd.DataFrame") -> list[str]:
    """The figures to print, which lead with active coverage where zero-width rows flatter it."""
    differs = not table.empty and not table["picp_after"].equals(table["picp_active_after"])
    figures = ("picp_active" if differs else "picp", "mpiw", "interval_score")
    names = [f"{figure}_{side}" for figure in figures for side in ("before", "after")]
    return [name for name in names if name in table and table[name].notna().any()]


@app.command()
def recalibrate(
    context: typer.Context,
    method: Method = None,
    by: By = None,
    gamma: Gamma = None,
    lead: Lead = None,
    rows: Annotated[
        Text, text_option(metavar="FILE", help="Write every forecast to a CSV.")
    ] = None,
    aci: Aci = False,
    uncapped: Uncapped = False,
    window: Window = None,
    half_life: HalfLife = None,
    weight: Weight = None,
    minimum: Minimum = None,
    maximum: Maximum = None,
    rank_penalty: RankPenalty = None,
    free_ranks: FreeRanks = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Replay a correction on the log, and show its effect. Changes nothing."""
    from ..text.corrections import advice

    options = {name: context.params[name] for name in RECIPE}
    with open_audit(store, config) as audit:
        table = audit.recalibrate(
            method, where=where, since=since, until=until, rows=rows, **options
        )
    compared = ("picp_worst_hour_after", "capped_share") if method == "all" else ()
    show(table, output, brief=[*TRACK, "method", "recommended", "n", *effects(table), *compared])
    if output is Format.TABLE and not table.empty:
        say(*advice(table, most=_MOST_EXPLAINED))
