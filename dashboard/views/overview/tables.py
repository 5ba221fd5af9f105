"""The overview's heatmap and tables, a page of tracks at a time."""

import base64
from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st
from markupsafe import Markup

from covaudit.actions.audit import Audit
from covaudit.charts import fleet as fleet_charts
from covaudit.charts.palette import STATE_LOOKS
from covaudit.text.names import pool_name
from covaudit.text.numbers import UNKNOWN, percent

from ... import links, session, widgets, words
from ...parts import part
from ...words import badge, tag

_TRACKS_PER_PAGE = 20
_POOLS_PER_PAGE = 8

Row = Mapping[Any, Any]


@part
def tracks(table: pd.DataFrame) -> None:
    body = st.container()
    shown = links.paged(table, _TRACKS_PER_PAGE, "page")
    scored = shown.dropna(subset="as_of")
    last_days = dict(zip(scored["track_id"].tolist(), scored["as_of"].tolist(), strict=True))
    daily = session.cached(Audit.trails, last_days)
    rows = shown.to_dict("records")
    change = "Since yesterday" if (daily["days"] == 1).all() else "Since last period"
    with body:
        if not daily.empty:
            words.section("Coverage by day ", words.quiet("for the tracks below"))
            labels = [f"{STATE_LOOKS[_shown_state(row)].shape} {row['name']}" for row in rows]
            widgets.chart(
                fleet_charts.heatmap, daily, shown, labels, alt="Coverage by track and day"
            )
        count = f"{len(shown):,} of {len(table):,} tracks"
        words.section("Worst first ", words.quiet(count))
        for row in rows:
            row["trend"] = _trend(row, daily[daily["track_id"] == row["track_id"]])
        header = ["State", "Track", "Recent coverage", change, "Trend", "Why"]
        lines = [
            [_state(row), track_link(row), _coverage(row), _change(row), row["trend"], _reason(row)]
            for row in rows
        ]
        widgets.plain_table(header, lines, numbers=["Recent coverage", change])


@part
def pools(table: pd.DataFrame) -> None:
    detail = "Series counted together show a small, shared drop sooner than any one of them."
    words.section("Pooled monitors", detail=detail)
    body, lines = st.container(), []
    for row in links.paged(table, _POOLS_PER_PAGE, "pools").to_dict("records"):
        figures = f"{row['tracks']:,}", _coverage(row), _change(row)
        lines.append([_state(row), track_link(row), *figures, _reason(row)])
    numbers = ["Tracks", "Recent coverage", "Latest change"]
    with body:
        widgets.plain_table(["State", "Pool", *numbers, "Why"], lines, numbers=numbers)


def track_link(row: Row) -> Markup:
    """A track opens its own page, and a pool the overview of its tracks."""
    query = links.track_query(row)
    dated = links.parameters("day")
    first: str = row["series"] if pd.notna(row["series"]) else pool_name(row["pool"])
    name = first + Markup(" ") + words.quiet(row["name"].removeprefix(f"{first}, "))
    if pd.isna(row["pool"]):
        return links.link(name, "track", query | dated)
    chosen = {key: value for key, value in query.items() if value}
    if row["pool"] == "group":
        chosen["group"] = min(row["groups"])
    return links.link(name, links.HOME, chosen | dated)


def _shown_state(row: Row) -> str:
    """Stale outranks a state that finds no fault."""
    return "stale" if row["stale"] and row["state"] in ("ok", "thin") else str(row["state"])


def _state(row: Row) -> Markup:
    return badge(row["state"], stale=row["stale"])


def _reason(row: Row) -> Markup:
    return tag("span", row["reason"], kind="quiet brief", title=row["reason"])


def _coverage(row: Row) -> Markup:
    rows = tag("div", f"of {row['n_recent']:,}", kind="quiet")
    return tag("b", percent(row["picp_recent"])) + rows


def _change(row: Row) -> Markup:
    if pd.isna(row["change"]) or row["stale"]:
        return Markup(UNKNOWN)
    points = round(100 * row["change"], 1)
    text = tag("span", f"{points:+.1f} pts".replace("-", "−") if points else "no change")
    moved = pd.notna(row["previous_state"]) and row["previous_state"] != row["state"]
    return text + tag("div", f"was {row['previous_state']}", kind="quiet") if moved else text


def _trend(row: Row, daily: pd.DataFrame) -> Markup:
    if daily.empty:
        return Markup(UNKNOWN)
    shares = fleet_charts.trailing_coverage(daily, session.audit().settings.policy.window)
    picture = fleet_charts.sparkline(shares, row["level"], STATE_LOOKS[_shown_state(row)].colour)
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.encode()).decode()}"
    return tag("img", src=source, alt=f"From {percent(shares[0])} to {percent(shares[-1])}")
