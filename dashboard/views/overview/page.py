"""The Overview page: is the data fresh, and what needs attention, worst first."""

from datetime import date
from functools import partial
from itertools import islice

import pandas as pd
import streamlit as st
from markupsafe import Markup

from covaudit import times
from covaudit.actions.audit import Audit
from covaudit.actions.views import Fleet
from covaudit.charts.palette import STATE_LOOKS
from covaudit.errors import ChangedError
from covaudit.text.dates import day_words
from covaudit.text.incidents import by_incident, followers_words
from covaudit.text.numbers import counted

from ... import forms, links, picker, session, widgets, words
from ...words import badge, draw, shape, tag
from ..data.tracks import suggest
from . import outlook, tables

_BANNER_LINES = 3


def render() -> None:
    top = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        filters = st.container(horizontal=True, width="stretch")
        day = links.past_day_box()
    status = session.fleet(day)
    with filters:
        tracks, pools = _filtered(status)
    with top:
        risks = st.container()
        _headline(tracks, pools, status, day)
        if not day and (status.tracks["stale"].any() or not status.retired.empty):
            suggest()
        _state_tiles(tracks, pools)
    if group := st.query_params.get("group"):
        _group_notice(group, status)
    state = st.query_params.get("state")
    # Where no track has enough rows of its own, as in a weekly hub, the pools carry the state.
    all_thin = (tracks["state"] == "thin").all()
    if state:
        tracks, pools = (table[_in_state(table, state)] for table in (tracks, pools))
    if pools_first := not pools.empty and (all_thin or tracks.empty):
        tables.pools(pools)
    if not tracks.empty:
        tables.tracks(tracks)
        widgets.download(lambda: tracks.drop(columns="groups"), "status")
    elif not status.tracks.empty and not pools_first:
        words.notice(Markup("No track matches. ") + links.link("Show all", links.HOME))
    if not pools.empty and not pools_first:
        tables.pools(pools)
    if not day:  # last, since without a recent check it has models to fit
        with risks, words.errors_shown():
            outlook.render(tracks)
    session.keep_fresh()


def _filtered(status: Fleet) -> tuple[pd.DataFrame, pd.DataFrame]:
    tracks, pools = status.tracks, status.pools
    hint = "Series, model or horizon"
    search = links.text_box("Search", "search", placeholder=hint, type="search")
    for word in search.casefold().split():
        tracks, pools = (
            table[table["name"].str.casefold().str.contains(word, regex=False)]
            for table in (tracks, pools)
        )
    groups = sorted(frozenset[str]().union(*set(status.tracks["groups"])))
    most = status.most_group_values
    hint = f"The values that are monitored: up to {most} of each group on each track."
    if group := links.select_box("Group", "group", groups, placeholder="All", help=hint):
        tracks, pools = (t.loc[[group in names for names in t["groups"]]] for t in (tracks, pools))
    for key in ("model", "horizon", "level"):
        values = status.tracks[key].dropna().drop_duplicates().sort_values().astype(str).tolist()
        text = partial(picker.label_words, key)
        if value := links.select_box(key.title(), key, values, format_func=text, placeholder="All"):
            tracks, pools = (table[table[key].astype(str) == value] for table in (tracks, pools))
    return tracks, pools


def _group_notice(group: str, status: Fleet) -> None:
    notes = [
        f"These tracks have rows with {group}. Their states and figures are those of the whole "
        "track: open one for its coverage by group."
    ]
    if (status.tracks["groups"].map(len) >= status.most_group_values).any():
        notes.append(
            f"Only the first {status.most_group_values} values of a group are monitored on each "
            "track, so other tracks may have such rows too."
        )
    words.notice(" ".join(notes))


def _in_state(tracks: pd.DataFrame, state: str) -> "pd.Series[bool]":
    """A stale track counts as stale, and keeps its other state unless that is ok."""
    if state == "stale":
        return tracks["stale"]
    return (tracks["state"] == state) & ~(tracks["stale"] & (state == "ok"))


def _headline(tracks: pd.DataFrame, pools: pd.DataFrame, status: Fleet, day: date | None) -> None:
    answer = _summary(tracks, pools)
    if day:
        answer = f"On {day_words(times.day_number(day))}: {answer[0].lower()}{answer[1:]}"
    chosen = ""
    if len(tracks) < len(status.tracks):
        chosen = f"Filtered from {counted(len(status.tracks), 'track')}. "
    detail = words.quiet(chosen, _freshness(tracks, status, day))
    words.headline(answer, detail=detail)
    alerting = pd.concat([table[table["state"] == "alert"] for table in (pools, tracks)])
    if not alerting.empty:
        words.notice(*_banner(alerting), tone="bad")
    elif not (slipping := tracks[tracks["state"] == "slip"]).empty:
        few = len(slipping) <= _BANNER_LINES
        words.notice(
            *_banner(slipping if few else slipping.drop_duplicates("series")), tone="warning"
        )
    if not day and (faults := _load_faults()):
        words.notice(*faults, tone="warning")
    if status.unchecked and not day:
        _offer_check(status)


def _summary(tracks: pd.DataFrame, pools: pd.DataFrame) -> str:
    if tracks.empty:
        return "No track to show"
    count = {state: int(_in_state(tracks, state).sum()) for state in STATE_LOOKS}
    whole = counted(len(tracks), "track")
    phrases = {
        "alert": "coverage has dropped on {}",
        "slip": "{} slipped under the floor",
        "narrow": "coverage is lastingly low on {}",
        "stale": "data is overdue on {}",
    }
    parts = [
        phrases[state].format(f"{count[state]:,}" if index else f"{count[state]:,} of {whole}")
        for index, state in enumerate(state for state in phrases if count[state])
    ]
    if not count["alert"] and (pooled := int((pools["state"] == "alert").sum())):
        parts.insert(0, f"coverage has dropped on {counted(pooled, 'pooled monitor')}")
    if not parts and count["thin"] == len(tracks):
        return f"Too little data to judge {whole}" + " one by one" * (len(tracks) > 1)
    if not parts:
        return f"No sign of a drop on {counted(len(tracks) - count['thin'], 'track')}"
    return "; ".join(parts[:2] if len(parts) < 3 else [parts[0], parts[-1]]).capitalize()


def _freshness(tracks: pd.DataFrame, status: Fleet, day: date | None) -> str:
    if day:
        return "From today's log, so actuals that came later count."
    parts = []
    if len(stamps := tracks["newest_actual"].dropna().unique()):
        newest = max(stamps, key=pd.Timestamp)
        parts.append(f"Newest actual: {newest[:16].replace('T', ' ')} local time.")
    if stale := tracks["series"][tracks["stale"]].nunique():
        parts.append(f"Data is overdue for {counted(stale, 'series', 'series')}.")
    if retired := len(status.retired):
        parts.append(f"Not shown: {counted(retired, 'retired track')}.")
    if status.checked_at is None:
        return " ".join([*parts, "Check has never run."])
    return " ".join([*parts, f"Check last ran {_ago(session.audit().now() - status.checked_at)}."])


def _ago(seconds: int) -> str:
    for size, unit in ((times.DAY, "day"), (times.HOUR, "hour"), (times.MINUTE, "minute")):
        if seconds >= 2 * size:
            return f"{counted(seconds // size, unit)} ago"
    return "just now"


def _banner(flagged: pd.DataFrame) -> list[Markup]:
    """The worst few incidents, or tracks that are in none."""
    lines = []
    for incident in islice(by_incident(flagged, "alert_id"), _BANNER_LINES):
        row = incident[:1].to_dict("records")[0]
        state, reason = tag("span", badge(row["state"])), tag("span", row["reason"])
        if len(incident) > 1:
            reason = tag(
                "span", row["reason"], " ", words.quiet(followers_words(incident["series"][1:]))
            )
        lines.append(tag("span", state, tables.track_link(row), reason, kind="finding"))
        if pd.notna(row["pool"]):  # what to do is on the page of its worst track
            for track in incident[incident["pool"].isna()][:1].to_dict("records"):
                cells = words.quiet("Worst"), tables.track_link(track), tag("span", track["reason"])
                lines.append(tag("span", *cells, kind="finding"))
    return lines


def _load_faults() -> list[Markup]:
    """Rows that did not load show in no track's state."""
    alerts = session.cached(Audit.alerts, where={"kind": "data"}).dropna(subset="feed")
    return [
        links.link(alert["feed"], "alerts", {"alert": str(alert["id"])}) + f": {alert['summary']}"
        for alert in alerts[:_BANNER_LINES].to_dict("records")
    ]


def _offer_check(status: Fleet) -> None:
    since = "yet" if status.checked_at is None else "since the data last changed"
    with st.container(horizontal=True, vertical_alignment="center"):
        words.notice(
            f"Check has not run {since}. These states are up to date, but no new alert has been "
            "recorded or sent. Schedule the check command, or run it here."
        )
        with st.container(width="content"), forms.form("check") as form:
            form.button("Run check and notify", partial(_check, status.checked_at))


def _check(last_seen: int | None, audit: Audit) -> forms.Outcome:
    if (last := audit.last_check()) and last.started_at != last_seen:
        raise ChangedError("A check has run since you looked, so nothing was done. Look again.")
    problems = [*map(str, audit.run_check())]
    return forms.Outcome(" ".join(["Check has run.", *problems]), "warning" if problems else "good")


def _state_tiles(tracks: pd.DataFrame, pools: pd.DataFrame) -> None:
    """Each count is a link that lists its tracks, and a second click lists all again."""
    others = links.parameters(
        *(k for k in st.query_params if k not in ("state", *links.PAGE_NUMBERS))
    )
    tiles = []
    for state, style in STATE_LOOKS.items():
        count, meaning = int(_in_state(tracks, state).sum()), style.meaning
        if state == "alert" and not count and (count := int((pools["state"] == state).sum())):
            meaning = "Pooled monitors; no track by itself"  # as the headline counts
        chosen = st.query_params.get("state") == state
        tile = tag(
            "a",
            tag("b", f"{count:,} ", tag("small", shape(state), " ", state)),
            words.quiet(meaning),
            kind="tile" if count else "tile none",
            tone=style.colour,
            href=links.address(links.HOME, others if chosen else others | {"state": state}),
            aria_current="true" if chosen else None,
        )
        tiles.append(tile)
    draw(tag("div", *tiles, kind="tiles"))
