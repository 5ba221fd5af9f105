"""Whether one track's band was a large enough reserve in the period."""

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.reserve import reserve_chart
from covaudit.named_periods import days_of
from covaudit.text.numbers import amount
from covaudit.text.reviews import reserve_notes

from ... import links, session, widgets, words
from ...parts import part
from ...picker import ChosenTrack

_RELIABILITIES = ("90%", "95%", "99%", "99.9%")


@part
def render(tracks: pd.DataFrame, review: pd.DataFrame) -> None:
    """It opens on the worst track of the `review`."""
    worst_first = review[["track_id"]].merge(tracks[tracks["kind"] != "set"])
    if worst_first.empty:
        return
    top, rows = st.container(), worst_first.head(links.MOST_OFFERED).to_dict("records")
    offered = {track.name: track for track in map(ChosenTrack, rows)}
    with st.container(horizontal=True):
        track = offered[
            links.lenient_select_box("Track", "reserve", [*offered], next(iter(offered)))
        ]
        reliability = links.lenient_select_box("Reliability", "reliability", _RELIABILITIES, "99%")
    first, last = days_of(review["period"].iloc[0])
    key = "hour" if track.period.sub_daily else "weekday"
    whole, table = (
        session.cached(Audit.reserve, reliability, by, where=track.where, since=first, until=last)
        for by in (None, key)
    )
    up, down, up_held, down_held = (
        amount(whole[name].iloc[0], track.unit)
        for name in ("up_needed", "down_needed", "up_held", "down_held")
    )
    with top:
        detail = (
            f"A reliability of {reliability} on each side needed {up} up and {down} down. "
            f"The band held {up_held} and {down_held} on average."
        )
        widgets.section_with_download("Reserve", detail, table, "reserve")
    if track.period.days == 1 and table["n"].any():
        widgets.chart(
            reserve_chart, table, key, track.unit, alt=f"Margins needed and held by {key}"
        )
    if notes := reserve_notes(table if track.period.days == 1 else whole):
        words.aside(" ".join(notes))
