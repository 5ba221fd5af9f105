"""Weak spots and the outlook in words."""

from collections.abc import Sequence

import pandas as pd

from ..metrics.features import CYCLES, LEVEL
from ..stats.outlook import DayOutlook, NewExtreme
from ..stats.weak_spots import Term
from ..times import day_number
from .dates import day_words, hour_range
from .names import some_of
from .numbers import counted, level_words, percent

_NAMES = {LEVEL: "the forecast", "ramp": "the forecast's ramp", "width": "the band's width"}


def _run(term: Term) -> str:
    """Such as "Sat-Sun" or "Dec-May"."""
    labels = [CYCLES[term.feature][int(place)] for place in term.values]
    if term.feature == "day_type" or len(labels) == 1:
        return " or ".join(labels)
    return f"{labels[0].partition('-')[0]}-{labels[-1].rpartition('-')[2]}"


def condition_text(terms: Sequence[Term]) -> str:
    """Such as "temperature > 30 and hour in 12-18". A run includes both its ends."""
    return " and ".join(
        f"{t.feature} {t.relation} {_run(t) if t.relation == 'in' else f'{t.values[0]:.12g}'}"
        for t in terms
    )


def _term_words(term: Term) -> str:
    if term.relation != "in":
        side = "above" if term.relation == ">" else "at most"
        return f"where {_NAMES.get(term.feature, term.feature)} is {side} {term.values[0]:,.12g}"
    if term.feature == "hour":
        return f"at {hour_range(int(term.values[0]), int(term.values[-1] + 1) % 24)}"
    return {"season": "in", "day_type": "on a"}.get(term.feature, "on") + f" {_run(term)}"


def spot_words(terms: Sequence[Term], rows: int, picp: float, elsewhere: float) -> str:
    where = " and ".join(map(_term_words, terms))
    return (
        f"{where[0].upper()}{where[1:]}, this band covers {percent(picp)} (n = {rows:,}); "
        f"elsewhere {percent(elsewhere)}."
    )


def _record_words(record: NewExtreme) -> str:
    end, value, failed = record
    moves, most = ("reaches", "highest") if end.sign > 0 else ("falls to", "lowest")
    name = _NAMES.get(end.feature, end.feature)
    start = f"Outside the log's experience: {name} {moves} {value:,.6g}"
    if not len(failed):
        return f"{start}, and the {most} that this band was scored at is {end.extreme:,.6g}."
    return (
        f"{start}. Until lately the {most} was {end.extreme:,.6g}, and beyond that this band has "
        f"covered {percent(1 - failed.mean())} (n = {len(failed):,})."
    )


def reason_words(day: DayOutlook) -> str | None:
    """The weak spot, and one record: a logged feature's before the forecast's own."""
    records = sorted(day.records, key=lambda record: record.end.feature == LEVEL)
    parts = [f"A weak spot. {spot_words(*day.spot)}"] if day.spot else []
    return " ".join(parts + [_record_words(record) for record in records[:1]]) or None


def days_words(days: Sequence[str]) -> str:
    first, *others = sorted(set(days))
    return day_words(day_number(first)) + f" and {counted(len(others), 'later day')}" * bool(others)


def worst_first(days: pd.DataFrame) -> pd.DataFrame:
    """Those outside the log's experience, which have no figure, and then the lowest figures."""
    return days.sort_values("expected_coverage", na_position="first", kind="stable")


def at_risk_words(flagged: pd.DataFrame) -> str:
    """The headline for rows of `outlook` that are at risk."""
    series = some_of(flagged["series"])
    tracks = flagged["track_id"].nunique()
    count = f" ({tracks:,} tracks)" * (tracks > flagged["series"].nunique())
    return f"At risk on {days_words(flagged['day'].tolist())}: {series}{count}."


def expectation_words(expected: float, level: float, reason: str) -> str:
    """A day outside the log's experience has no figure."""
    if pd.isna(expected):
        return reason
    return f"Expect {percent(expected)}, against {level_words(level)}. {reason}"


def score_words(score: pd.DataFrame) -> str:
    """From the rows of one level in the outlook's score."""
    by_flag = {row["at_risk"]: row for row in score.to_dict("records")}
    if True not in by_flag:
        return "No past day was flagged."
    flagged, others = by_flag[True], by_flag.get(False)
    text = (
        f"The outlook flagged {counted(flagged['days'], 'past day')} of {score['days'].sum():,}, "
        f"which covered {percent(flagged['picp'])} (n = {flagged['n']:,})"
    )
    return f"{text}; the others, {percent(others['picp'])}." if others else f"{text}."
