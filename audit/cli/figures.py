"""coverage, rolling, compare and rows."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from .common import (
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    open_audit,
    show,
    show_pieces,
    text_option,
)

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()

ByOption = Annotated[
    list[str] | None, text_option("--by", metavar="KEY,...", help="The keys to split by.")
]
AsOfOption = Annotated[
    str | None, text_option("--as-of", metavar="TIME", help="Use only what was known then.")
]

_RARE = ("zero_width", "crossed", "unbounded", "pending", "late", "excluded", "missing")


def _show(pieces: Iterable["pd.DataFrame"], output: Format) -> None:
    if output is Format.TABLE:
        pieces = map(_active_beside_its_interval, pieces)
    show_pieces(pieces, output, shown=_informative)


def _informative(table: "pd.DataFrame") -> list[str]:
    """For reading: without the counts that are zero throughout, or figures that repeat others."""
    left_out = {name for name in _RARE if name in table and not table[name].any()}
    if "n_active" in table and table["n_active"].equals(table["n"]):
        left_out |= {"n_active", "picp_active"}
    return [name for name in table.columns if name not in left_out and table[name].notna().any()]


def _active_beside_its_interval(table: "pd.DataFrame") -> "pd.DataFrame":
    names = list(table.columns)
    if "picp_active" in names and "picp_low" in names:
        names.remove("picp_active")
        names.insert(names.index("picp_low"), "picp_active")
    return table[names]


@app.command()
def coverage(
    by: ByOption = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_of: AsOfOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Score the raw bounds where served ones are logged.")
    ] = False,
    ignore_exclusions: Annotated[
        bool, typer.Option("--ignore-exclusions", help="Count excluded rows too.")
    ] = False,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Coverage and width by series, model, horizon, hour, weekday, day, month or any group."""
    options = {"raw": raw, "ignore_exclusions": ignore_exclusions}
    with open_audit(store, config) as audit:
        pieces = audit.coverage_pieces(
            by or None, where=where, since=since, until=until, as_of=as_of, **options
        )
        _show(pieces, output)


@app.command()
def rolling(
    window: Annotated[str, typer.Option(metavar="DAYS", help="The trailing window.")] = "7d",
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Each track's coverage and width over a trailing window, day by day."""
    with open_audit(store, config) as audit:
        _show(audit.rolling_pieces(window, where=where, since=since, until=until), output)


@app.command()
def compare(
    by: ByOption = None,
    common: Annotated[
        bool, typer.Option("--common", help="Keep only the targets that all models forecast.")
    ] = False,
    reliability: Annotated[
        bool, typer.Option("--reliability", help="Print coverage at each level instead of WIS.")
    ] = False,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_of: AsOfOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Models side by side: the weighted interval score and its parts. Lower is better."""
    with open_audit(store, config) as audit:
        question = audit.reliability if reliability else audit.compare
        table = question(
            by or None, common=common, where=where, since=since, until=until, as_of=as_of
        )
    _show([table], output)


@app.command()
def rows(
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    as_of: AsOfOption = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """The rows behind a figure: each forecast that was due, and what became of it."""
    with open_audit(store, config) as audit:
        show(audit.rows(where=where, since=since, until=until, as_of=as_of), output)
