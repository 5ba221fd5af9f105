"""A track's worst episodes, and the rows behind its figures."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from covaudit import times
from covaudit.actions.audit import Audit
from covaudit.labels import TRACK_KEYS
from covaudit.text.numbers import amount, counted, size_text

from ... import links, session, widgets, words
from ...parts import part
from .date_range import DateRange

_MOST_LISTED = 2000
_DIGITS = 9
_MISSES = ("above", "below", "miss")
_OUTCOMES = ("misses", "above", "below", "hit", "pending", "missing", "late", "excluded")


def render(days: DateRange) -> None:
    _episodes(days)
    words.section("The rows behind the figures", detail=f"Every forecast due {days.words}.")
    _rows(days)


def _episodes(days: DateRange) -> None:
    track = days.track
    episodes = session.cached(Audit.episodes, track.id, since=days.first, until=days.last)
    if episodes.empty:
        return
    words.section("Worst episodes", detail="The longest and the largest runs of misses.")
    header = ["From", "To", "Targets", "Misses", "Above", "Farthest outside", "Outside in all"]
    header = header[:4] if track.sets else header
    time_length, lines = 16 if track.period.sub_daily else 10, []
    view = track.where | links.parameters("tab", "day", "zero")
    for episode in episodes.to_dict("records"):
        first, last = (episode[end][:time_length].replace("T", " ") for end in ("first", "last"))
        link = links.link(first, "track", view | {"since": first[:10], "until": last[:10]})
        counts = [f"{episode[name] or 0:,}" for name in ("targets", "misses", "above")]
        in_all = size_text(episode["size"], episode.get("energy"), track.unit)
        sizes = [amount(episode["largest"], track.unit), in_all]
        lines.append([link, last, *counts, *sizes][: len(header)])
    widgets.plain_table(header, lines, numbers=header[2:])


@part
def _rows(days: DateRange) -> None:
    track, rows = days.track, days.rows()
    keys = ["hour"] * track.period.sub_daily + ["weekday"] + ["width_bin"] * (not track.sets)
    keys += [key for key in session.cached(Audit.groups) if key in rows]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        outcomes = [name for name in _OUTCOMES if not (track.sets and name in ("above", "below"))]
        outcome = links.select_box("Outcome", "outcome", outcomes, placeholder="Any", width=170)
        key = links.select_box("Where", "key", keys, placeholder="Anywhere", width=170)
        if key:
            values = list(filter(None, replace(days, zero_width=True).cells(key)["value"]))
            if value := links.select_box("Is", f"is.{key}", values, placeholder="Any", width=170):
                rows = session.audit().rows(
                    where=track.where | {key: value}, since=days.first, until=days.last
                )
        if outcome:
            rows = rows[rows["outcome"].isin(_MISSES if outcome == "misses" else [outcome])]
        rows = rows.drop(columns=["lower", "upper", "actual"] * track.sets)
        widgets.download(rows, f"{track.name} rows")
    hits = int((rows["outcome"] == "hit").sum())
    misses = int(rows["outcome"].isin(_MISSES).sum())
    summary = f"{counted(len(rows), 'row')}: {hits:,} covered, {misses:,} missed."
    if len(rows) > _MOST_LISTED:
        summary += f" The newest {_MOST_LISTED:,} are listed; the download has all."
    words.aside(summary)
    listed = rows.tail(_MOST_LISTED)[::-1].drop(columns=[*TRACK_KEYS, "target_time"])
    listed["issued_at"] = listed["issued_at"].dt.tz_convert(times.zone(track.zone))
    widgets.table(_readable(listed.dropna(axis="columns", how="all")), exact=True)


def _readable(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the noise of 3042.1000000000004, unless a miss would then look like a hit."""
    numbers = rows.select_dtypes("float")
    short = numbers.map(lambda v: v if abs(v) >= 10**_DIGITS else float(f"{v:.{_DIGITS}g}"))
    if "actual" in short:
        bounds = short.filter(regex="^(served_)?(lower|upper)$")
        hidden = rows["outcome"].isin(_MISSES) & bounds.eq(short["actual"], axis=0).any(axis=1)
        short = short.mask(hidden, numbers, axis=0)
    return rows.assign(**{str(name): column for name, column in short.items()})
