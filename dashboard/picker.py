"""Choosing a track. The choice lives in the address, so a link restores it."""

from collections.abc import Mapping
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.labels import TRACK_KEYS
from covaudit.levels import parse_level
from covaudit.metrics.definitions import METRICS, Form
from covaudit.periods import Period
from covaudit.text.metrics import BAND_MEANS, figure_text
from covaudit.text.names import subject_name
from covaudit.text.numbers import level_words

from . import links, session

# The other parameters of an address name things that only its own track may have.
_ACROSS_TRACKS = (
    *("day", "last", "since", "until", "tab", "zero", "method"),
    *("tolerance", "confidence", "size", "observed", "drop"),
)


class ChosenTrack:
    """What the pages need to know of a row of `track_names`."""

    def __init__(self, row: Any) -> None:
        # `where` selects the track in any action, and names it in a link.
        self.where: dict[str, str] = {key: row[key] for key in TRACK_KEYS}
        self.name = subject_name(self.where)
        self.id = int(row["track_id"])
        self.level = float(row["level"])
        self.unit: str | None = None if pd.isna(row["unit"]) else row["unit"]
        self.zone: str = row["zone"]
        self.clock = f"UTC{self.zone}" if self.zone[0] in "+-" else self.zone
        self.period = Period.parse(row["period"])
        self.first_day = date.fromisoformat(row["first_day"])
        self.last_day = date.fromisoformat(row["last_day"])
        self.forecasts = int(row["forecasts"])
        self.sets = bool(row["kind"] == "set")
        open_ended = bool(row["lower_quantile"] == 0 or row["upper_quantile"] == 1)
        self.one_sided = open_ended and not self.sets
        self.form = Form.SET if self.sets else Form.ONE_SIDED if open_ended else Form.TWO_SIDED
        # The mean width or set size. A one-sided bound has only its pinball loss.
        self.sharpness_metric = "interval_score" if self.one_sided else "mpiw"

    def label(self, metric: str) -> str:
        return METRICS[metric].label_for(self.form)

    def text(self, metric: str, value: float | None) -> str:
        return figure_text(metric, value, None if self.sets else self.unit)

    def replayed_labels(self, summary: Mapping[str, Any]) -> dict[str, str]:
        """The label of each mean that a row of `recalibrate` gives before and after."""
        known = (name for name in BAND_MEANS if summary.get(f"{name}_before") is not None)
        return {name: self.label(name) for name in known}


def track_names(audit: Audit) -> pd.DataFrame:
    """`Audit.tracks` with its four keys as they are spelled in an address."""
    tracks = audit.tracks()
    return tracks.assign(**{key: tracks[key].fillna("").astype(str) for key in TRACK_KEYS})


def pick_several(tracks: pd.DataFrame, column: str, *, key: str, empty: str = "All") -> None:
    """A form's box for any of a track key's values. The action refuses a name that is unknown."""
    label, options = column.title(), list(filter(None, tracks[column].unique()))
    if len(options) > links.MOST_OFFERED:  # a search box cannot act inside a form
        label += f" (first {links.MOST_OFFERED:,} of {len(options):,}; type any other)"
    # A choice stays even if it has left the store, since an emptied box would mean all.
    offered = dict.fromkeys([*options[: links.MOST_OFFERED], *st.session_state.get(key, ())])
    st.multiselect(label, list(offered), key=key, placeholder=empty, accept_new_options=True)


def selection_words(where: Mapping[str, list[str]]) -> str:
    """What the boxes of `pick_several` chose."""
    parts = [f"{key} {', '.join(names)}" for key, names in where.items()]
    return "; ".join(parts if "series" in where else ["every series", *parts])


def start_of_newest(last: date, rows: int, *, of: int, span: tuple[date, date]) -> date:
    """The first of the days up to `last` that hold about `rows` of the `of` forecasts in `span`."""
    days = (span[1] - span[0]).days + 1
    first = last - timedelta(max(min(rows, of) * days // max(of, 1) - 1, 0))
    return span[0] if of <= rows else max(first, span[0])


def pick_track() -> ChosenTrack:
    """Draw the picker. A link to a track that is not here ends the page with a message."""
    tracks = session.cached(track_names)
    if tracks.empty:
        raise InputError("There are no forecasts yet. Load some on the Data page.")
    requested = links.parameters(*TRACK_KEYS)
    matches = _matching(tracks, requested or default_track(tracks))
    row = None if matches.empty else matches.iloc[0]
    for column, key in zip(st.columns([3, 2, 2, 1.2]), TRACK_KEYS, strict=True):
        st.session_state[f"track.{key}"] = chosen = None if row is None else row[key]
        with column, st.container(horizontal=True, wrap=False):
            st.selectbox(
                *links.searchable(key.title(), tracks[key].unique().tolist(), chosen),
                index=None if row is None else 0,
                format_func=partial(label_words, key),
                key=f"track.{key}",
                on_change=_on_change,
                args=(tracks, key),
            )
        tracks = tracks if row is None else tracks[tracks[key] == row[key]]
    if row is None:
        named = ", ".join(f"{key} {value!r}" for key, value in requested.items())
        raise InputError(
            f"There is no track with {named}. Its load may have been undone. Choose one above."
        )
    track = ChosenTrack(row)
    st.session_state["track"] = track.where
    if requested != track.where:
        st.query_params.update(track.where)
    return track


def default_track(tracks: pd.DataFrame) -> dict[str, str]:
    """The track that was last looked at, or else the worst."""
    last: dict[str, str] = st.session_state.get("track", {})
    if last and not _matching(tracks, last).empty:
        return last
    monitored = session.fleet().tracks  # none, if every track is retired
    return links.track_query((tracks if monitored.empty else monitored).iloc[0])


def _matching(tracks: pd.DataFrame, requested: dict[str, str]) -> pd.DataFrame:
    for key, value in requested.items():
        try:
            tracks = tracks[tracks[key] == (str(parse_level(value)) if key == "level" else value)]
        except InputError:
            return tracks[:0]
    return tracks


def _on_change(tracks: pd.DataFrame, changed: str) -> None:
    """Keep as much of the old choice as the new one allows."""
    for key in (changed, *TRACK_KEYS):
        narrowed = tracks[tracks[key] == st.session_state[f"track.{key}"]]
        tracks = tracks if narrowed.empty else narrowed
    view = links.parameters(*_ACROSS_TRACKS)
    st.query_params.from_dict({key: tracks.iloc[0][key] for key in TRACK_KEYS} | view)


def label_words(key: str, value: str) -> str:
    """A value of one of a track's keys, as a select box offers it."""
    return level_words(float(value)) if key == "level" else value or "(none)"


def day_span(tracks: pd.DataFrame) -> tuple[date, date]:
    """The first and the last day of any of these tracks."""
    first, last = tracks["first_day"].min(), tracks["last_day"].max()
    return date.fromisoformat(first), date.fromisoformat(last)
