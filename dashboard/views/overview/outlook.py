"""The days at risk, at the head of the Overview."""

from datetime import date

import pandas as pd

from covaudit.actions.audit import Audit
from covaudit.text.dates import MONTHS
from covaudit.text.numbers import counted
from covaudit.text.outlook import at_risk_words, expectation_words, worst_first

from ... import session, words
from ...words import tag
from . import tables

_MOST_LINES = 3


def render(tracks: pd.DataFrame) -> None:
    """Of the tracks on screen. Those that look healthy come first: nothing else warns of them."""
    shown = tracks[["track_id", "name", "pool", "state"]].dropna(subset="track_id")
    flagged = session.cached(Audit.days_at_risk).merge(shown, on="track_id")
    if flagged.empty:
        return
    flagged = flagged.assign(known=flagged["state"].isin(["alert", "slip"]))
    flagged = worst_first(flagged).sort_values("known", kind="stable")
    worst, lines = flagged.drop_duplicates("series"), []
    for row in worst[:_MOST_LINES].to_dict("records"):
        why = expectation_words(row["expected_coverage"], row["level"], row["reason"])
        day = date.fromisoformat(row["day"])  # the headline has the year
        cells = (
            tag("span", f"{day.day} {MONTHS[day.month - 1]}"),
            tables.track_link(row),
            tag("span", why),
        )
        lines.append(tag("span", *cells, kind="finding"))
    if more := len(worst) - len(lines):
        lines.append(words.quiet(f"And {counted(more, 'more series', 'more series')}."))
    words.notice(tag("b", at_risk_words(flagged)), *lines, tone="warning")
