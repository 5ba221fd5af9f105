"""The commands `coverage`, `rolling`, `compare`, `quantiles`, `reserve`, `review` and `rows`."""

from collections.abc import Iterable
from typing import Annotated

from ..errors import InputError
from .declaring import Group, argument, option
from .options import OpenAudit, SelectionOptions, Text, Texts, WhereOption, command
from .output import TRACK, OutputFormat, Table, say, show, show_pieces

app = Group()

ByOption = Annotated[Texts, option("--by KEY,...", "The keys to split by.")]
AsOfOption = Annotated[Text, option("--as-of TIME", "Use only what was known then.")]
RawOption = Annotated[bool, option("--raw", "Score the raw bounds where served ones are logged.")]
CommonOption = Annotated[
    bool, option("--common", "Keep only the targets and quantiles that all models gave.")
]

_RARE = (
    "zero_width",
    "crossed",
    "unbounded",
    "pending",
    "late",
    "excluded",
    "missing",
    "from_middle",
    "thin",
)
_DETAILS = ("wis_width", "wis_over", "wis_under", "wis_against", "days")


def _show(pieces: Iterable[Table], output: OutputFormat) -> None:
    if output is OutputFormat.TABLE:
        pieces = map(_rates_over_time, map(_active_beside_its_interval, pieces))
    show_pieces(pieces, output, shown=_informative)


def _informative(table: Table) -> list[str]:
    """For reading: without the counts that are zero throughout, or figures that repeat others."""
    left_out = {name for name in _RARE if name in table and not table[name].any()}
    if "n_active" in table and table["n_active"].equals(table["n"]):
        left_out |= {"n_active", "picp_active"}
    if "same_targets" in table and table["same_targets"].all():
        left_out.add("same_targets")
    return [name for name in table.columns if name not in left_out and table[name].notna().any()]


def _rates_over_time(table: Table) -> Table:
    """A sum of MW means little, so a reader gets MWh in its place."""
    if "energy_unit" not in table:
        return table
    sums = {
        name: table.pop(f"{name}_energy").fillna(table[name]) for name in ("shortfall", "surplus")
    }
    table.insert(list(table.columns).index("surplus") + 1, "summed_as", table.pop("energy_unit"))
    return table.assign(**sums)


def _active_beside_its_interval(table: Table) -> Table:
    names = list(table.columns)
    if "picp_active" in names and "picp_low" in names:
        names.remove("picp_active")
        names.insert(names.index("picp_low"), "picp_active")
    return table[names]


@command(app)
def coverage(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    by: ByOption = None,
    selection: SelectionOptions,
    as_of: AsOfOption = None,
    raw: RawOption = False,
    ignore_exclusions: Annotated[
        bool, option("--ignore-exclusions", "Count excluded rows too.")
    ] = False,
) -> None:
    """Coverage, width, cost and errors by track, hour, week, month, quarter, year or any group."""
    pieces = audit.coverage_pieces(
        by or None, **selection, as_of=as_of, raw=raw, ignore_exclusions=ignore_exclusions
    )
    _show(pieces, output)


@command(app)
def rolling(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    window: Annotated[str, option("--window DAYS", "The trailing window.")] = "7d",
    selection: SelectionOptions,
) -> None:
    """Each track's coverage and width over a trailing window, day by day."""
    _show(audit.rolling_pieces(window, **selection), output)


@command(app)
def compare(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    by: ByOption = None,
    against: Annotated[
        Text, option("--against MODEL", "Say whether each other model is better than this one.")
    ] = None,
    common: CommonOption = False,
    reliability: Annotated[
        bool, option("--reliability", "Print coverage at each level instead of WIS.")
    ] = False,
    selection: SelectionOptions,
    as_of: AsOfOption = None,
) -> None:
    """Models side by side: the weighted interval score and its parts. Lower is better."""
    from ..text.comparison import conclusions, ranking_hints

    if reliability and against is not None:
        raise InputError("--against judges WIS, which --reliability replaces. Give one of them.")
    if reliability:
        _show([audit.reliability(by or None, common=common, **selection, as_of=as_of)], output)
        return
    table = audit.compare(by or None, against=against, common=common, **selection, as_of=as_of)
    if against is None:
        _show([table], output)
        say(*ranking_hints(table, common=common))
    else:
        show(table, output, brief=[name for name in _informative(table) if name not in _DETAILS])
        say(*conclusions(table, against))


@command(app)
def quantiles(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    by: ByOption = None,
    common: CommonOption = False,
    selection: SelectionOptions,
    as_of: AsOfOption = None,
    raw: RawOption = False,
) -> None:
    """Each logged quantile against the share of actuals under it, and whether it is off."""
    _show([audit.quantiles(by or None, common=common, **selection, as_of=as_of, raw=raw)], output)


@command(app)
def reserve(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    reliability: Annotated[
        str, option("--reliability SHARE", "The share of actuals that each margin must hold.")
    ] = "0.99",
    by: ByOption = None,
    selection: SelectionOptions,
    as_of: AsOfOption = None,
    raw: RawOption = False,
) -> None:
    """The margins up and down from the point forecast that were needed, and that the band held."""
    from ..text.reviews import reserve_notes

    table = audit.reserve(reliability, by or None, **selection, as_of=as_of, raw=raw)
    _show([table], output)
    say(*reserve_notes(table))


@command(app)
def review(
    audit: OpenAudit,
    output: OutputFormat,
    period: Annotated[
        str, argument("[PERIOD]", "2024, 2024-Q1, 2024-01 or 2024-W05, or a length for the newest.")
    ] = "quarter",
    where: WhereOption = None,
) -> None:
    """A period beside the one before: which tracks delivered their floor, and what it cost."""
    from ..text.reviews import delivery_words, uneven_words

    table = audit.review(period, where=where)
    shown = ("delivered", "floor", "n_active", "picp_active", "picp_active_before")
    brief = [*TRACK, *shown, "cost", "cost_before", "currency"]
    show(table, output, brief=[name for name in brief if table[name].notna().any()] or None)
    if len(table):
        say("{}. {} {}".format(*delivery_words(table), uneven_words(table)).strip())


@command(app)
def rows(
    audit: OpenAudit, output: OutputFormat, selection: SelectionOptions, as_of: AsOfOption = None
) -> None:
    """The rows behind a figure: each forecast that was due, and what became of it."""
    show(audit.rows(**selection, as_of=as_of), output)
