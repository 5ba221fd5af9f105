"""When each monitor was in alert."""

import altair as alt
import pandas as pd

from .common import Chart, clock, name_axis, scale_of, time_axis, tips, top_legend
from .palette import AMBER, STATE_LOOKS

_SCOPES = {
    "whole track or pool": STATE_LOOKS["alert"].colour,
    "some hours or groups": AMBER,
    "overdue or faulty data": STATE_LOOKS["stale"].colour,
}


def alert_timeline(alerts: pd.DataFrame, *, today: str, monitors: int) -> Chart:
    """One bar for each alert of the first few monitors. An open one runs to `today`."""
    names = list(alerts["name"].unique()[:monitors])
    shown = alerts[alerts["name"].isin(names)]
    whole, sliced, overdue = _SCOPES
    scope = shown["slice"].isna().map({True: whole, False: sliced})
    last = shown["resolved_on"].fillna(max(today, shown["fired_on"].max()))
    data = shown[["id", "name", "fired_on"]].assign(
        at=clock(shown["fired_on"]),
        until=clock(pd.to_datetime(last) + pd.Timedelta(days=1)),
        scope=scope.mask(shown["kind"] == "data", overdue),
        resolved=shown["resolved_on"].fillna("still open"),
    )
    bars: alt.Chart = alt.Chart(data, height=alt.Step(24)).mark_bar(height=14, cornerRadius=2)
    return bars.encode(
        x=time_axis(),
        x2=alt.X2("until:T"),
        y=alt.Y("name:N", title=None, sort=names, axis=name_axis()),
        color=alt.Color("scope:N", scale=scale_of(_SCOPES), legend=top_legend()),
        tooltip=tips(id="Alert", scope="On", fired_on="Fired", resolved="Resolved"),
    )
