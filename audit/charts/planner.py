"""The planner's charts."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt
import pandas as pd

from .common import POSITIONS, Chart, histogram, share_axis, target_rule, tips, top_legend
from .palette import AFTER, AMBER, BEFORE, BLUE, GREEN, GREY, INK

_SHARE = ".2%"
_BINS = 60


def _across(field: str, **scale: Any) -> alt.X:
    axis = alt.Axis(format="~%", tickCount=6)
    return alt.X(f"{field}:Q", title="Coverage", scale=alt.Scale(zero=False, **scale), axis=axis)


def _tolerated(level: float, tolerance: float, channel: str) -> alt.Chart:
    edges = pd.DataFrame({"edge": [level - tolerance, level + tolerance]}).clip(0, 1)
    rules: alt.Chart = alt.Chart(edges).mark_rule(color=GREEN, strokeWidth=1.5)
    return rules.encode(POSITIONS[channel]("edge:Q"), tooltip=tips("~%", edge="Tolerated"))


def _coloured(field: str, names: Iterable[str], colours: list[str]) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=colours)
    return alt.Color(f"{field}:N", scale=scale, legend=top_legend())


def size_chart(curve: pd.DataFrame) -> Chart:
    """The range of coverage against calibration size, and where it enters the tolerance."""
    level, tolerance, needed = curve[["level", "tolerance", "n_needed"]].iloc[0]
    scale, axis = alt.Scale(type="log", nice=False), alt.Axis(format=",d", grid=False)
    sizes = alt.X("n:Q", title="Calibration scores", scale=scale, axis=axis)
    tooltip = tips(",", n="Scores") + tips(_SHARE, coverage_low="From", coverage_high="To")
    tooltip += tips(".1%", chance_within="Chance within tolerance")
    base = alt.Chart(curve).encode(x=sizes, tooltip=tooltip)
    mark = base.transform_filter(alt.datum.n == int(needed))
    area = base.mark_area(color=BLUE, opacity=0.25)
    layers = [
        area.encode(y=share_axis("coverage_low", nice=False), y2=alt.Y2("coverage_high:Q")),
        base.mark_line(color=BLUE).encode(y=alt.Y("coverage_mean:Q")),
        target_rule(level),
        _tolerated(level, tolerance, "y"),
        mark.mark_rule(color=INK, opacity=0.6),
        mark.mark_text(color=INK, align="left", dx=6, y=12).encode(alt.Text("n:Q", format=",")),
    ]
    return alt.LayerChart(layer=layers, height=300)


def distribution_chart(distribution: pd.DataFrame, level: float, tolerance: float) -> Chart:
    area = alt.Chart(distribution).mark_area(color=BLUE, opacity=0.4)
    area = area.encode(x=_across("coverage", nice=False), y=alt.Y("density:Q", axis=None))
    rules = [target_rule(level, channel="x"), _tolerated(level, tolerance, "x")]
    return alt.LayerChart(layer=[area, *rules], height=300)


def splits_chart(coverages: Mapping[str, Iterable[float]], tested: int, level: float) -> Chart:
    """A histogram for each order of the scores, on bins that hold whole numbers of hits."""
    hits = {order: (pd.Series(shares) * tested).round() for order, shares in coverages.items()}
    fewest, most = pd.concat(hits).agg(["min", "max"])
    step = (most - fewest) // _BINS + 1
    bars = pd.concat(
        histogram(counts, fewest - 0.5, step, int((most - fewest) // step) + 1).assign(
            order=order, share=pd.col("n") / len(counts), floor=0
        )
        for order, counts in hits.items()
        if len(counts)
    )
    bars = bars.assign(start=bars["start"] / tested, end=(bars["end"] / tested).clip(upper=1))
    drawn = alt.Chart(bars).mark_rect(opacity=0.6)
    drawn = drawn.encode(
        x=_across("start", nice=False),
        x2=alt.X2("end:Q"),
        y=share_axis("share", title="Share of splits"),
        y2=alt.Y2("floor:Q"),
        color=_coloured("order", ["shuffled", "time-ordered"], [BLUE, AMBER]),
        tooltip=tips(order="Splits")
        + tips(_SHARE, start="Coverage from")
        + tips(".1%", share="Share"),
    )
    return alt.LayerChart(layer=[drawn, target_rule(level, channel="x")], height=280)


def groups_chart(groups: pd.DataFrame, level: float) -> Chart:
    """Each group under one threshold and under its own."""
    names = {"coverage_marginal": "one threshold for all", "coverage_mondrian": "one for each"}
    points = (
        groups.assign(group=["(none)" if pd.isna(name) else str(name) for name in groups["group"]])
        .rename(columns=names)
        .melt(["group", "rows"], list(names.values()), "threshold", "coverage")
    )
    base = alt.Chart(points).encode(
        x=alt.X("group:N", sort=None, title=None, axis=alt.Axis(labelAngle=0, labelOverlap=True)),
        y=share_axis("coverage"),
    )
    dots = base.mark_point(filled=True, size=90, opacity=1).encode(
        color=_coloured("threshold", names.values(), [BEFORE, AFTER]),
        shape=alt.Shape("threshold:N", scale=alt.Scale(domain=list(names.values()))),
        tooltip=tips(group="Group") + tips(".1%", coverage="Coverage") + tips(",", rows="Rows"),
    )
    stems = base.mark_line(color=GREY, strokeWidth=1).encode(detail=alt.Detail("group:N"))
    return alt.LayerChart(layer=[target_rule(level), stems, dots], height=280)


def normal_chart(normal: pd.DataFrame, names: list[str], level: float) -> Chart:
    """Each window's normal range, the range that independent rows would have, and the figure."""
    kinds = {"coverage": "normal for this track", "independent": "if rows were independent"}
    windows = normal.assign(window=names)
    ranges = pd.concat(
        windows.assign(kind=kind, low=normal[f"{prefix}_low"], high=normal[f"{prefix}_high"])
        for prefix, kind in kinds.items()
    )
    rows = alt.Y("window:N", sort=None, title=None)
    bars = alt.Chart(ranges).mark_bar(opacity=0.5, height=26)
    bars = bars.encode(
        x=_across("low"),
        x2=alt.X2("high:Q"),
        y=rows,
        color=_coloured("kind", kinds.values(), [BLUE, GREY]),
        tooltip=tips(".1%", low="From", high="To"),
    )
    seen = alt.Chart(windows).encode(x=alt.X("coverage_observed:Q"), y=rows)
    point = seen.mark_point(color=INK, shape="diamond", filled=True, size=160, opacity=1)
    label = seen.mark_text(color=INK, dy=-22).encode(alt.Text("coverage_observed:Q", format=".1%"))
    return alt.LayerChart(layer=[bars, target_rule(level, channel="x"), point, label], height=230)
