"""The commands `weak-spots` and `outlook`."""

from typing import TYPE_CHECKING, Annotated

from .declaring import Group, option
from .options import OpenAudit, SelectionOptions, command
from .output import TRACK, OutputFormat, printable, say, show, write

if TYPE_CHECKING:
    import pandas as pd

app = Group()
_MOST_REASONS = 20


@command(app)
def weak_spots(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    selection: SelectionOptions,
    pooled: Annotated[
        bool, option("--pooled", "Of each model, horizon and level over all its series.")
    ] = False,
) -> None:
    """The conditions under which a band misses more than it promises, worst first."""
    table = audit.weak_spots(**selection, pooled=pooled)
    if table.empty and output is OutputFormat.TABLE:
        say("No weak spot was confirmed. The search takes 28 days with actuals, at the least.")
        return
    figures = ("condition", "n", "picp", "picp_low", "picp_high", "picp_elsewhere")
    late = ["known_at_issue"] * (not table["known_at_issue"].all())
    show(table, output, brief=[*TRACK[pooled:], *figures, *late])


@command(app)
def outlook(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    selection: SelectionOptions,
    replay: Annotated[
        bool, option("--replay", "Each past day as it looked at issue, and how it turned out.")
    ] = False,
    score: Annotated[
        bool, option("--score", "How the flagged days of the replay turned out, and the others.")
    ] = False,
) -> None:
    """The coverage to expect of forecasts that await their actuals, and the days at risk."""
    if score:
        show(audit.outlook_score(**selection), output)
        return
    table = audit.outlook(**selection, replay=replay)
    if output is not OutputFormat.TABLE:
        show(table, output)
    elif table.empty and not replay:
        say("No forecast awaits its actual. For past days, add --replay.")
    else:
        say(f"At risk: {table['at_risk'].sum():,} of {len(table):,} track-days.")
        show(table, output, brief=(*TRACK, "day", "expected_coverage", "at_risk", "n", "picp"))
        _tell_reasons(table[table["at_risk"]])


def _tell_reasons(flagged: "pd.DataFrame") -> None:
    """Under the table, since they are too long for a column."""
    from ..text.names import subject_name
    from ..text.outlook import worst_first

    for row in worst_first(flagged)[:_MOST_REASONS].fillna({"horizon": ""}).to_dict("records"):
        name = subject_name({key: str(row[key]) for key in TRACK})
        write(
            ["\n", printable(f"{name}, on {row['day']}:"), "\n  ", printable(row["reason"]), "\n"]
        )
