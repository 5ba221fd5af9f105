"""What people have done about a track: who is on its alerts, and what was excluded."""

from datetime import date
from typing import Any

import pandas as pd

from covaudit.actions.audit import Audit
from covaudit.text.numbers import counted, percent

from ... import links, session, words
from ...picker import ChosenTrack
from .date_range import DateRange

_MOST_EXCLUSIONS = 5


def alerts(track: ChosenTrack, status: Any, day: date | None) -> None:
    """The recorded alerts that are open, or were on that day."""
    recorded = session.cached(Audit.alerts, where=track.where, all=day is not None)
    if day:
        still_open = recorded["resolved_on"].fillna(str(date.max)) > str(day)
        recorded = recorded[(recorded["fired_on"] <= str(day)) & still_open]
    for alert in recorded.to_dict("records"):
        view = {"alert": alert["id"]} | (
            {"tab": "History"} if alert["status"] == "resolved" else {}
        )
        link = links.link(f"Alert {alert['id']}", "alerts", view)
        subject = "overdue data" if alert["kind"] == "data" else alert["kind"]
        words.say(link, f", on {subject}, fired on {alert['fired_on']}. {_response(alert)}")
    if status["state"] == "alert" and not day and "coverage" not in set(recorded["kind"]):
        words.aside("No alert is open for this yet, so nobody is on it.")


def _response(alert: dict[Any, Any]) -> str:
    if alert["status"] == "resolved":
        return f"It ended on {alert['resolved_on']}."
    muted = "It is silenced. " * (alert["status"] == "silenced")
    if pd.isna(alert["acknowledged_by"]):
        return f"{muted}Nobody is on it yet."
    note = f": {alert['note']}" if pd.notna(alert["note"]) else "."
    return f"{muted}{alert['acknowledged_by']} is on it{note}"


def exclusions(days: DateRange, total: Any) -> None:
    """`total` is the track's row of `coverage`."""
    unexcluded = days.cached(Audit.coverage, ignore_exclusions=True).iloc[0]
    misses = (unexcluded["n"] - unexcluded["covered"]) - (total["n"] - total["covered"])
    declared = session.cached(Audit.exclusions_on, days.track.id, days.first, days.last)
    lines = [
        links.link(f"Exclusion {item.id}", "data", {"tab": "Exclusions"})
        + f", {item.starts} to {item.ends}".replace("T", " ")
        + f", by {item.author}: {item.reason}"
        for item in declared[:_MOST_EXCLUSIONS]
    ]
    if len(declared) > len(lines):
        lines.append(words.quiet(f"And {len(declared) - len(lines):,} more."))
    words.notice(
        f"Excluded: {counted(total['excluded'], 'row')}, with {counted(misses, 'miss', 'misses')}. "
        f"Without exclusions, coverage in this range is {percent(unexcluded['picp_active'])} of "
        f"{unexcluded['n_active']:,}.",
        *lines,
    )
