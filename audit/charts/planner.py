"""The planner's charts."""

from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ..array_types import Floats
from .common import Chart, share_axis, target_rule, top_legend
from .palette import AFTER, AMBER, BEFORE, BLUE, GREEN, GREY, INK

_SHARE = ".2%"
_BINS = 60


def _across(field: str, **scale: Any) -> alt.X:
    axis = alt.Axis(format="~%", tickCount=6)
    return alt.X(f"{field}:Q", title="Coverage", scale=alt.Scale(zero=False, **scale), axis=axis)


def _tolerated(level: float, tolerance: float, channel: str) -> alt.Chart:
    edges = pd.DataFrame({"edge": np.clip([level - tolerance, level + tolerance], 0, 1)})
    rules: alt.Chart = alt.Chart(edges).mark_rule(color=GREEN, strokeWidth=1.5)
    encoding: dict[str, Any] = {channel: "edge:Q"}
    return rules.encode(tooltip=_tip("edge", "Tolerated", "~%"), **encoding)


def _coloured(field: str, names: Iterable[str], colours: list[str]) -> alt.Color:
    scale = alt.Scale(domain=list(names), range=colours)
    return alt.Color(f"{field}:N", scale=scale, legend=top_legend())


def _tip(field: str, title: str, number_format: str) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title, format=number_format)


def size_chart(curve: pd.DataFrame) -> Chart:
    """The range of coverage against calibration size, and where it enters the tolerance."""
    level, tolerance, needed = curve[["level", "tolerance", "n_needed"]].iloc[0]
    scale, axis = alt.Scale(type="log", nice=False), alt.Axis(format=",d", grid=False)
    sizes = alt.X("n:Q", title="Calibration scores", scale=scale, axis=axis)
    tips = [
        _tip("n", "Scores", ","),
        _tip("coverage_low", "From", _SHARE),
        _tip("coverage_high", "To", _SHARE),
        _tip("chance_within", "Chance within tolerance", ".1%"),
    ]
    base = alt.Chart(curve).encode(x=sizes, tooltip=tips)
    mark = base.transform_filter(alt.datum.n == int(needed))
    area = base.mark_area(color=BLUE, opacity=0.25)
    layers = [
        area.encode(y=share_axis("coverage_low", nice=False), y2="coverage_high:Q"),
        base.mark_line(color=BLUE).encode(y="coverage_mean:Q"),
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


def splits_chart(coverages: Mapping[str, Floats], tested: int, level: float) -> Chart:
    """A histogram for each order of the scores, on bins that hold whole numbers of hits."""
    hits = {order: (shares * tested).round() for order, shares in coverages.items() if len(shares)}
    every = np.concatenate(list(hits.values()))
    step = np.ptp(every) // _BINS + 1
    edges = np.arange(every.min(), every.max() + step + 1, step) - 0.5
    bins = {"start": edges[:-1] / tested, "end": (edges[1:] / tested).clip(max=1), "floor": 0}
    bars = pd.concat(
        pd.DataFrame(bins).assign(order=order, share=np.histogram(counts, edges)[0] / len(counts))
        for order, counts in hits.items()
    )
    histogram = alt.Chart(bars).mark_rect(opacity=0.6)
    histogram = histogram.encode(
        x=_across("start", nice=False),
        x2="end:Q",
        y=share_axis("share", title="Share of splits"),
        y2="floor:Q",
        color=_coloured("order", ["shuffled", "time-ordered"], [BLUE, AMBER]),
        tooltip=[
            alt.Tooltip("order:N", title="Splits"),
            _tip("start", "Coverage from", _SHARE),
            _tip("share", "Share", ".1%"),
        ],
    )
    return alt.LayerChart(layer=[histogram, target_rule(level, channel="x")], height=280)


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
        tooltip=[
            alt.Tooltip("group:N", title="Group"),
            _tip("coverage", "Coverage", ".1%"),
            _tip("rows", "Rows", ","),
        ],
    )
    stems = base.mark_line(color=GREY, strokeWidth=1).encode(detail="group:N")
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
        x2="high:Q",
        y=rows,
        color=_coloured("kind", kinds.values(), [BLUE, GREY]),
        tooltip=[_tip("low", "From", ".1%"), _tip("high", "To", ".1%")],
    )
    seen = alt.Chart(windows).encode(x="coverage_observed:Q", y=rows)
    point = seen.mark_point(color=INK, shape="diamond", filled=True, size=160, opacity=1)
    label = seen.mark_text(color=INK, dy=-22).encode(alt.Text("coverage_observed:Q", format=".1%"))
    return alt.LayerChart(layer=[bars, target_rule(level, channel="x"), point, label], height=230)
