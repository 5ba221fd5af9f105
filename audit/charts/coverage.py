"""Coverage and width over time and by any key."""

from typing import Any

import altair as alt
import pandas as pd

from ..metrics.conditional import CONSISTENT, LOW, OVER, UNDER
from ..text.numbers import percent
from .common import (
    RIGHT_EDGE,
    TOP_EDGE,
    Chart,
    clock,
    name_axis,
    share_axis,
    target_rule,
    time_axis,
    tips,
    title_text,
    top_legend,
)
from .palette import AMBER, BLUE, GREY, INK, VERMILION

HEIGHT = 270
_FEW_POINTS = 40
_MOST_POINTS = 1200
_COVERAGE_TIPS = (
    tips(".1%", picp_active="Coverage") + tips(interval="95% interval") + tips(",", n_active="Rows")
)
_VERDICTS = {
    UNDER: (VERMILION, "diamond"),
    LOW: (AMBER, "triangle-down"),
    CONSISTENT: (GREY, "circle"),
    OVER: (BLUE, "square"),
}


def _with_interval(table: pd.DataFrame, *kept: str) -> pd.DataFrame:
    ends = table["picp_low"].map(percent).astype(str), table["picp_high"].map(percent).astype(str)
    shown = table[[*kept, "picp_active", "picp_low", "picp_high", "n_active"]]
    return shown.assign(interval=ends[0] + " to " + ends[1])


def _lowest_days(rolling: pd.DataFrame) -> pd.DataFrame:
    """A very long log keeps the worst day of each stretch, so that no dip is lost."""
    rolling = rolling.reset_index(drop=True)
    stretch = rolling.index // (1 + len(rolling) // _MOST_POINTS)
    return rolling.loc[rolling["picp_active"].fillna(2).groupby(stretch).idxmin()]


def _hover(base: alt.Chart, lines: list[alt.Tooltip]) -> alt.Chart:
    """A tooltip anywhere above a day, since a thin line is hard to hit."""
    rule: alt.Chart = base.mark_rule(strokeWidth=6, opacity=0, aria=False)
    return rule.encode(tooltip=tips(day="Up to") + lines)


def alert_marks(alerts: pd.DataFrame, first: Any, last: Any) -> list[alt.Chart]:
    """The stretches between two local times in which an alert was open, each with a flag."""
    start, end = clock([first, last])
    marks = alerts[["fired_on"]].assign(
        at=clock(alerts["fired_on"]),
        end=clock(alerts["resolved_on"].fillna(str(last)).map(pd.Timestamp)),
        resolved=alerts["resolved_on"].fillna("still open"),
        flag=alerts["slice"].isna().map({True: "alert", False: "slice alert"}),
        scope=alerts["slice"].fillna("the whole track"),
    )
    marks = marks[(marks["end"] >= start) & (marks["at"] <= end)]
    if marks.empty:
        return []
    marks = marks.assign(at=marks["at"].clip(start), end=marks["end"].clip(upper=end))
    tooltip = tips(fired_on="Alert fired", resolved="Resolved", scope="For")
    base = alt.Chart(marks).encode(time_axis(), tooltip=tooltip)
    shade = base.mark_rect(color=VERMILION, opacity=0.07).encode(x2=alt.X2("end:T"))
    flags = base.mark_text(color=VERMILION, fontWeight=600, align="left", dy=-8)
    return [
        shade.transform_filter("datum.flag == 'alert'"),
        base.mark_rule(color=VERMILION, strokeWidth=3).encode(x2=alt.X2("end:T"), y=TOP_EDGE),
        flags.encode(y=TOP_EDGE, text=alt.Text("flag:N")),
    ]


def rolling_chart(
    rolling: pd.DataFrame, level: float, *, floor: float, alerts: pd.DataFrame
) -> Chart:
    """One track's `rolling` table: coverage with its interval, against target and floor."""
    days = _with_interval(_lowest_days(rolling), "day")
    base = alt.Chart(days.assign(at=clock(days["day"]))).encode(time_axis())
    floors = alt.Chart(pd.DataFrame({"floor": [floor]}))
    layers = [
        *alert_marks(alerts, days["day"].iloc[0], days["day"].iloc[-1]),
        base.mark_area(color=BLUE, opacity=0.16).encode(
            share_axis("picp_low"), y2=alt.Y2("picp_high:Q")
        ),
        target_rule(level),
        floors.mark_rule(color=AMBER, strokeDash=[2, 3], strokeWidth=1.5).encode(
            y=alt.Y("floor:Q")
        ),
        base.mark_line(color=BLUE, point=_points(days)).encode(share_axis("picp_active")),
        _hover(base, _COVERAGE_TIPS),
    ]
    return alt.LayerChart(layer=layers, height=HEIGHT)


def rolling_figure_chart(rolling: pd.DataFrame, column: str, title: str) -> Chart:
    """Another column of `rolling`, such as the mean width."""
    days = _lowest_days(rolling)
    figures = pd.DataFrame({"day": days["day"], "at": clock(days["day"]), "figure": days[column]})
    base = alt.Chart(figures).encode(time_axis())
    scale = alt.Scale(domain=[0, 1.1 * figures["figure"].fillna(0).max() or 1])
    axis = alt.Y("figure:Q", title=title_text(title), scale=scale, axis=alt.Axis(tickCount=5))
    line = base.mark_line(color=BLUE, point=_points(days)).encode(axis)
    return alt.LayerChart(layer=[line, _hover(base, tips(",.4~r", figure="Mean"))], height=HEIGHT)


def _points(days: pd.DataFrame) -> Any:
    return {"color": BLUE} if len(days) < _FEW_POINTS else False


def cells_chart(cells: pd.DataFrame, level: float, *, title: str) -> Chart:
    """Judged cells with their 95% intervals, each with a bar back to the target.

    Without a `title` for their axis, the cells get a line each, which suits long names.
    """
    horizontal, order = not title, cells["value"].tolist()
    shown = _with_interval(cells, "value", "verdict").assign(
        target=level,
        text=cells["picp_active"].map(percent) + cells["n_active"].map(" of {:,}".format),
    )
    verdicts = [name for name in _VERDICTS if name in set(cells["verdict"])]
    colours, shapes = zip(*(_VERDICTS[name] for name in verdicts), strict=True)
    label_channel = alt.Y if horizontal else alt.X
    share_channel, ends = (alt.X, alt.X2) if horizontal else (alt.Y, alt.Y2)
    scale, axis = alt.Scale(zero=False, padding=10, nice=False), alt.Axis(format="~%", tickCount=5)
    coverage = share_channel("picp_active:Q", title="Coverage", scale=scale, axis=axis)
    upright = alt.Axis(labelAngle=0, labelOverlap=True, labelBaseline="middle")
    labels = name_axis(170, on_phones=80) if horizontal else upright
    plain = alt.Chart(shown).encode(
        label_channel("value:N", sort=order, title=title_text(title) or None, axis=labels),
        tooltip=[*tips(value="For"), *_COVERAGE_TIPS, alt.Tooltip("verdict:N")],
    )
    legend = top_legend(symbolOpacity=1)
    colour = alt.Color("verdict:N", scale=alt.Scale(domain=verdicts, range=colours), legend=legend)
    shape = alt.Shape("verdict:N", scale=alt.Scale(domain=verdicts, range=shapes), legend=legend)
    base = plain.encode(colour)
    bars = base.mark_bar(opacity=0.35, size=14 if horizontal else 9)
    intervals = base.mark_rule(strokeWidth=1.2)
    points = base.mark_point(filled=True, opacity=1, size=110 if horizontal else 70)
    layers = [
        target_rule(level, channel="x" if horizontal else "y"),
        bars.encode(coverage, ends("target:Q")),
        intervals.encode(share_channel("picp_low:Q", title="Coverage"), ends("picp_high:Q")),
        points.encode(coverage, shape),
    ]
    if horizontal:
        figures = plain.mark_text(color=INK, align="left", dx=8)
        layers.append(figures.encode(x=RIGHT_EDGE, text=alt.Text("text:N")))
    return alt.LayerChart(layer=layers, height=max(HEIGHT, 110 + 22 * len(order) * horizontal))


def sizes_chart(sizes: pd.DataFrame) -> Chart:
    """How many scored sets had each size, from cells by `set_size`."""
    shown = sizes[["value", "n"]].assign(share=sizes["n"] / sizes["n"].sum())
    base = alt.Chart(shown).encode(
        alt.X("value:N", sort=None, title="Classes in the set", axis=alt.Axis(labelAngle=0)),
        alt.Y("share:Q", title="Share of sets", axis=alt.Axis(format="~%", tickCount=5)),
        tooltip=tips(value="Size") + tips(",", n="Sets"),
    )
    labels = base.mark_text(color=INK, dy=-8).encode(alt.Text("share:Q", format=".1%"))
    bars = base.mark_bar(color=BLUE, width={"band": 0.6})
    return alt.LayerChart(layer=[bars, labels], height=HEIGHT)
