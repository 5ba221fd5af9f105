"""The days at risk, as a shade on a chart over time."""

import altair as alt
import pandas as pd

from .common import DAY_MS, TOP_EDGE, clock, time_axis, tips
from .palette import AMBER


def risk_marks(outlook: pd.DataFrame, first: pd.Timestamp, last: pd.Timestamp) -> list[alt.Chart]:
    """From `Audit.outlook`, between two local times."""
    start, end = clock([first, last])
    days = outlook.loc[outlook["at_risk"], ["day", "reason"]]
    days = days.assign(at=clock(days["day"]), end=clock(days["day"]) + DAY_MS)
    days = days[(days["end"] > start) & (days["at"] <= end)]
    if days.empty:
        return []
    days = days.assign(at=days["at"].clip(start), end=days["end"].clip(upper=end))
    base = alt.Chart(days).encode(time_axis(), tooltip=tips(day="At risk on", reason="Why"))
    flag = alt.Chart(days[-1:]).mark_text(color=AMBER, fontWeight=600, align="right", dy=10)
    return [
        base.mark_rect(color=AMBER, opacity=0.2).encode(x2=alt.X2("end:T")),
        flag.encode(time_axis("end"), y=TOP_EDGE, text=alt.TextValue("at risk")),
    ]
