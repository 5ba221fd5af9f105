"""Many tracks at a glance: the track-by-day heatmap and sparklines."""

import json
from collections.abc import Sequence

import altair as alt
import pandas as pd

from ..metrics.recent_days import SHOWN_PERIODS
from ..stats.rolling import trailing_share
from .common import DAY_MS, Chart, clock, name_axis, scale_of, time_axis, tips, top_legend
from .palette import AMBER, BLUE, GREY, VERMILION

# A healthy day is often a few points short, so only a large gap gets a strong colour.
_GAPS = {
    "Near or over target": f"{GREY}24",
    "5 to 15 points under": f"{AMBER}38",
    "15 to 30 under": f"{AMBER}b0",
    "More than 30 under": VERMILION,
}
_GAP_EDGES = [-1, 0.05, 0.15, 0.3, 1]
SPARK_WIDTH, SPARK_HEIGHT = 130, 34


def heatmap(daily: pd.DataFrame, tracks: pd.DataFrame, labels: Sequence[str]) -> Chart:
    """Each day's coverage against its track's level. `tracks` gives the order of the lines."""
    lines = tracks[["track_id", "name", "level"]].astype({"track_id": int})
    cells = daily.merge(lines.assign(line=range(len(lines))))
    at = pd.Series(clock(cells["day"]))
    end = at + cells["days"] * DAY_MS
    start = max(at.min(), end.max() - SHOWN_PERIODS * cells["days"].max() * DAY_MS)
    share = cells["covered"] / cells["n"]
    shown = cells[["line", "name", "n"]].assign(
        at=at,
        end=end,
        day=cells["day"].dt.strftime("%a %Y-%m-%d"),
        share=share,
        gap=pd.cut((cells["level"] - share).round(9), _GAP_EDGES, labels=list(_GAPS)).astype(str),
    )
    # Lines go by number, since two tracks may have one name.
    names = name_axis(labelExpr=f"{json.dumps(list(labels))}[datum.value]")
    order = alt.Scale(domain=list(range(len(lines))), paddingInner=0.12)
    base = alt.Chart(shown[at >= start], height=125 + 20 * len(lines))
    chart: alt.Chart = base.mark_rect(xOffset=1, x2Offset=-1, cornerRadius=2, aria=False)
    figures = tips(".1%", share="Coverage") + tips(",", n="Rows")
    return chart.encode(
        time_axis(),
        alt.X2("end:T"),
        alt.Y("line:O", title=None, axis=names, scale=order),
        alt.Color("gap:N", scale=scale_of(_GAPS), legend=top_legend()),
        tooltip=tips(name="Track", day="Day") + figures,
    )


def trailing_coverage(daily: pd.DataFrame, window: int) -> list[float]:
    """One track's coverage over the window that its state uses, wherever that window is whole."""
    shares = trailing_share(daily["covered"], daily["n"], window)
    return shares[window - 1 :] if len(shares) > 2 * window else shares


def sparkline(shares: Sequence[float], level: float, colour: str) -> str:
    """An SVG. Its scale spans at least 20 points, so that noise does not look like a collapse."""
    top = min(1.0, max(level + 0.1, *shares))
    bottom = min(top - 0.2, level - 0.02, *shares)
    *ys, target = (3 + (SPARK_HEIGHT - 6) * (top - y) / (top - bottom) for y in (*shares, level))
    step = (SPARK_WIDTH - 6) / max(len(ys) - 1, 1)
    xs = [SPARK_WIDTH - 4 - step * back for back in reversed(range(len(ys)))]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{SPARK_WIDTH}" height="{SPARK_HEIGHT}">'
        f'<path d="M0 {target:.1f}H{SPARK_WIDTH}" stroke="{GREY}" stroke-dasharray="3 3"/>'
        f'<polyline points="{points}" fill="none" stroke="{BLUE}" stroke-width="1.5"/>'
        f'<circle cx="{xs[-1]:.1f}" cy="{ys[-1]:.1f}" r="3" fill="{colour}"/></svg>'
    )
