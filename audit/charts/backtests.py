"""A backtest: the exceptions as they mounted up, against the Basel zones."""

import altair as alt
import pandas as pd

from .common import Chart, clock, scale_of, time_axis, tips, top_legend
from .palette import AMBER, GREEN, INK, VERMILION
from .rows import MOST_ROWS, band_chart

_ZONES = {"Green": GREEN, "Yellow": AMBER, "Red": VERMILION}


def zones_chart(rows: pd.DataFrame) -> Chart:
    """From `Audit.backtest_rows`. The zones are those of the observations so far."""
    rows = rows[::-1][:: 1 + len(rows) // MOST_ROWS][::-1]
    top = 1.15 * max(rows["exceptions"].max(), rows["red_from"].max())
    # A count lies inside its zone, and not on the edge between two.
    edges: list[pd.Series | float] = [0, rows["yellow_from"] - 0.5, rows["red_from"] - 0.5, top]
    shown = rows[["exceptions"]].assign(
        at=clock(rows["local_time"]),
        time=rows["local_time"].dt.strftime("%Y-%m-%d %H:%M").str.removesuffix(" 00:00"),
    )
    bands = pd.concat(
        shown[["at"]].assign(zone=zone, bottom=edges[place], top=edges[place + 1])
        for place, zone in enumerate(_ZONES)
    )
    scale, axis = alt.Scale(domain=[0, top], nice=False), alt.Axis(tickMinStep=1, format="d")
    y = alt.Y("bottom:Q", title="Exceptions so far", scale=scale, axis=axis)
    colour = alt.Color("zone:N", scale=scale_of(_ZONES), legend=top_legend())
    zones = alt.Chart(bands).mark_area(opacity=0.22, interpolate="step-after")
    line = alt.Chart(shown).mark_line(color=INK, strokeWidth=2.5, interpolate="step-after")
    tooltip = tips(time="Local time") + tips("d", exceptions="Exceptions")
    return alt.LayerChart(
        layer=[
            zones.encode(time_axis(), y, y2=alt.Y2("top:Q"), color=colour),
            line.encode(time_axis(), y=alt.Y("exceptions:Q"), tooltip=tooltip),
        ],
        height=240,
    )


def backtest_page(rows: pd.DataFrame) -> Chart:
    """For a file: the bounds with the actuals, above `zones_chart`."""
    no_alerts = pd.DataFrame(columns=["fired_on", "resolved_on", "slice"], dtype="str")
    bands = [band_chart(rows, None, no_alerts)] if rows["upper"].notna().any() else []
    parts = [chart.properties(width=760) for chart in (*bands, zones_chart(rows))]
    page: Chart = alt.vconcat(*parts).resolve_scale(color="independent", shape="independent")
    return page
