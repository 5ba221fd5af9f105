"""Choosing a track. The choice lives in the address, so a link restores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.labels import TRACK_KEYS
from covaudit.levels import parse_level
from covaudit.metrics.definitions import METRICS, ROW_METRICS, Form
from covaudit.periods import Period
from covaudit.text.metrics import figure_text
from covaudit.text.numbers import level_words
from covaudit.text.states import subject_name

from . import fleet, links, long_lists
from .session import cached

# The other parameters of an address name things that only its own track may have.
_ACROSS_TRACKS = ("day", "last")


@dataclass(frozen=True)
class ChosenTrack:
    """What the pages need to know of a row of `Audit.tracks`."""

    where: dict[str, str]  # selects it in any action, and names it in a link
    id: int
    level: float
    unit: str | None
    zone: str
    period: Period
    form: Form
    first_day: date
    last_day: date
    forecasts: int

    @property
    def name(self) -> str:
        return subject_name(self.where)

    @property
    def clock(self) -> str:
        """The zone's name, with "UTC" before a bare offset."""
        return f"UTC{self.zone}" if self.zone[0] in "+-" else self.zone

    @property
    def sets(self) -> bool:
        return self.form is Form.SET

    @property
    def one_sided(self) -> bool:
        return self.form is Form.ONE_SIDED

    @property
    def sharpness_metric(self) -> str:
        """The mean width or set size. A one-sided bound has only its pinball loss."""
        return "interval_score" if self.one_sided else "mpiw"

    def label(self, metric: str) -> str:
        return METRICS[metric].label_for(self.form)

    def text(self, metric: str, value: float | None) -> str:
        return figure_text(metric, value, None if self.sets else self.unit)

    def replayed_labels(self, summary: Mapping[str, Any]) -> dict[str, str]:
        """The label of each row metric that a row of `recalibrate` gives before and after."""
        known = (name for name in ROW_METRICS if summary.get(f"{name}_before") is not None)
        return {name: self.label(name) for name in known}


def track_names(audit: Audit) -> pd.DataFrame:
    """`Audit.tracks` with its four keys as they are spelled in an address."""
    tracks = audit.tracks()
    return tracks.assign(**{key: tracks[key].fillna("").astype(str) for key in TRACK_KEYS})


def pick_several(tracks: pd.DataFrame, key: str) -> list[str]:
    """A form's box for any of a key's values among `track_names`."""
    return long_lists.multiselect(key.title(), list(filter(None, tracks[key].unique().tolist())))


def start_of_newest(last: date, rows: int, *, of: int, span: tuple[date, date]) -> date:
    """The first of the days up to `last` that hold about `rows` of the `of` forecasts in `span`."""
    days = (span[1] - span[0]).days + 1
    first = last - timedelta(max(min(rows, of) * days // max(of, 1) - 1, 0))
    return span[0] if of <= rows else max(first, span[0])


def pick_track() -> ChosenTrack:
    """Draw the picker. A link to a track that is not here ends the page with a message."""
    tracks = cached(track_names)
    if tracks.empty:
        raise InputError("There are no forecasts yet. Load some on the Data page.")
    requested = {key: st.query_params[key] for key in TRACK_KEYS if key in st.query_params}
    matches = _matching(tracks, requested or _default_track(tracks))
    row = None if matches.empty else matches.iloc[0]
    for column, key in zip(st.columns([3, 2, 2, 1.2]), TRACK_KEYS, strict=True):
        st.session_state[f"track.{key}"] = chosen = None if row is None else row[key]
        with column, st.container(horizontal=True, wrap=False):
            st.selectbox(
                *long_lists.searchable(key.title(), tracks[key].unique().tolist(), chosen),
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
    track = _chosen_track(row)
    st.session_state["track"] = track.where
    if requested != track.where:
        st.query_params.update(track.where)
    return track


def _default_track(tracks: pd.DataFrame) -> dict[str, str]:
    """The track that was last looked at, or else the worst."""
    last: dict[str, str] = st.session_state.get("track", {})
    if last and not _matching(tracks, last).empty:
        return last
    return links.track_query(fleet.current().tracks.iloc[0])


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
    view = {name: st.query_params[name] for name in _ACROSS_TRACKS if name in st.query_params}
    st.query_params.from_dict({key: tracks.iloc[0][key] for key in TRACK_KEYS} | view)


def _chosen_track(row: Any) -> ChosenTrack:
    one_sided = row["lower_quantile"] == 0 or row["upper_quantile"] == 1
    return ChosenTrack(
        where={key: row[key] for key in TRACK_KEYS},
        id=int(row["track_id"]),
        level=float(row["level"]),
        unit=None if pd.isna(row["unit"]) else row["unit"],
        zone=row["zone"],
        period=Period.parse(row["period"]),
        form=Form.SET if row["kind"] == "set" else Form.ONE_SIDED if one_sided else Form.TWO_SIDED,
        first_day=date.fromisoformat(row["first_day"]),
        last_day=date.fromisoformat(row["last_day"]),
        forecasts=int(row["forecasts"]),
    )


def label_words(key: str, value: str) -> str:
    """A value of one of a track's keys, as a select box offers it."""
    return level_words(float(value)) if key == "level" else value or "(none)"


def day_span(tracks: pd.DataFrame) -> tuple[date, date]:
    """The first and the last day of any of these tracks."""
    first, last = tracks["first_day"].min(), tracks["last_day"].max()
    return date.fromisoformat(first), date.fromisoformat(last)
