"""Choosing a track. The choice lives in the address, so a link restores it."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.errors import InputError
from covaudit.legacy.selection import TRACK_KEYS
from covaudit.levels import parse_level
from covaudit.periods import Period
from covaudit.store.catalog import SET
from covaudit.text.numbers import level_words
from covaudit.text.states import subject_name

from . import fleet, links, long_lists
from .session import cached

# The other parameters of an address name things that only its own track may have.
_ACROSS_TRACKS = ("day", "last")


@dataclass(frozen=True)
class Picked:
    where: dict[str, str]  # selects it in any action, and names it in a link
    id: int
    level: float
    unit: str | None
    zone: str
    period: Period
    sets: bool
    one_sided: bool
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


def track_names(audit: Audit) -> pd.DataFrame:
    """`Audit.tracks` with its four keys as they are spelled in an address."""
    tracks = audit.tracks()
    return tracks.assign(**{key: tracks[key].fillna("").astype(str) for key in TRACK_KEYS})


def pick_several(tracks: pd.DataFrame, key: str) -> list[str]:
    """A form's box for any of a key's values among `track_names`."""
    return long_lists.several(key.title(), list(filter(None, tracks[key].unique().tolist())))


def newest_days(last: date, rows: int, *, of: int, span: tuple[date, date]) -> date:
    """The first of the days up to `last` that hold about `rows` of the `of` forecasts in `span`."""
    days = (span[1] - span[0]).days + 1
    first = last - timedelta(max(min(rows, of) * days // max(of, 1) - 1, 0))
    return span[0] if of <= rows else max(first, span[0])


def pick_track() -> Picked:
    """Draw the picker. A link to a track that is not here ends the page with a message."""
    tracks = cached(track_names)
    if tracks.empty:
        raise InputError("There are no forecasts yet. Load some on the Data page.")
    asked = {key: st.query_params[key] for key in TRACK_KEYS if key in st.query_params}
    found = _matching(tracks, asked or _unasked(tracks))
    row = None if found.empty else found.iloc[0]
    for column, key in zip(st.columns([3, 2, 2, 1.2]), TRACK_KEYS, strict=True):
        st.session_state[f"track.{key}"] = chosen = None if row is None else row[key]
        with column, st.container(horizontal=True, wrap=False):
            st.selectbox(
                *long_lists.narrowed(key.title(), tracks[key].unique().tolist(), chosen),
                index=None if row is None else 0,
                format_func=_level_words if key == "level" else _name_words,
                key=f"track.{key}",
                on_change=_choose,
                args=(tracks, key),
            )
        tracks = tracks if row is None else tracks[tracks[key] == row[key]]
    if row is None:
        named = ", ".join(f"{key} {value!r}" for key, value in asked.items())
        raise InputError(
            f"There is no track with {named}. Its load may have been undone. Choose one above."
        )
    picked = _picked(row)
    st.session_state["track"] = picked.where
    if asked != picked.where:
        st.query_params.update(picked.where)
    return picked


def _unasked(tracks: pd.DataFrame) -> dict[str, str]:
    """The track that was last looked at, or else the worst."""
    last: dict[str, str] = st.session_state.get("track", {})
    if last and not _matching(tracks, last).empty:
        return last
    return links.track_query(fleet.current().tracks.iloc[0])


def _matching(tracks: pd.DataFrame, asked: dict[str, str]) -> pd.DataFrame:
    for key, value in asked.items():
        try:
            tracks = tracks[tracks[key] == (str(parse_level(value)) if key == "level" else value)]
        except InputError:
            return tracks[:0]
    return tracks


def _choose(tracks: pd.DataFrame, changed: str) -> None:
    """Keep as much of the old choice as the new one allows."""
    for key in (changed, *TRACK_KEYS):
        kept = tracks[tracks[key] == st.session_state[f"track.{key}"]]
        tracks = tracks if kept.empty else kept
    view = {name: st.query_params[name] for name in _ACROSS_TRACKS if name in st.query_params}
    st.query_params.from_dict({key: tracks.iloc[0][key] for key in TRACK_KEYS} | view)


def _picked(row: Any) -> Picked:
    return Picked(
        where={key: row[key] for key in TRACK_KEYS},
        id=int(row["track_id"]),
        level=float(row["level"]),
        unit=None if pd.isna(row["unit"]) else row["unit"],
        zone=row["zone"],
        period=Period.parse(row["period"]),
        sets=row["kind"] == SET,
        one_sided=bool(row["lower_quantile"] == 0 or row["upper_quantile"] == 1),
        first_day=date.fromisoformat(row["first_day"]),
        last_day=date.fromisoformat(row["last_day"]),
        forecasts=int(row["forecasts"]),
    )


def _level_words(level: str) -> str:
    return level_words(float(level))


def _name_words(name: str) -> str:
    return name or "(none)"
