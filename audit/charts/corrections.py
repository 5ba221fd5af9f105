"""Charts of a replay: before in grey, after in blue, and told apart by dash or shape as well."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import pandas as pd

from .common import (
    Chart,
    clock,
    histogram,
    share_axis,
    target_rule,
    time_axis,
    tips,
    title_text,
    top_legend,
)
from .palette import AFTER, AMBER, BEFORE, INK, VERMILION

_HEIGHT = 260
_MOST_POINTS = 1000
_BINS = 40
_WINDOW = 7
_ROWS = tips(",", n="Rows")


def _legend(names: Sequence[str], styles: Sequence[Any]) -> dict[str, Any]:
    """The scale and legend of a channel that gives each name a colour, a dash or a shape."""
    scale = alt.Scale(domain=list(names), range=list(styles[: len(names)]))
    return {"scale": scale, "legend": top_legend()}


def _colours(names: Sequence[str]) -> alt.Color:
    return alt.Color("band:N", **_legend(names, [BEFORE, AFTER, AMBER]))


def _by_day(table: pd.DataFrame) -> pd.DataFrame:
    """Days ready for drawing. A very long log keeps every n-th, counted from its newest."""
    table = table.iloc[:: -(1 + len(table) // _MOST_POINTS)]
    return table.assign(at=clock(table["day"]), day=table["day"].dt.strftime("%Y-%m-%d"))


def coverage_chart(daily: pd.DataFrame, level: float, *, after: str = "Corrected") -> Chart:
    """Coverage over the trailing periods, from hits per day."""
    sums = daily[["n", "before", "after"]].rolling(_WINDOW, min_periods=1).sum()
    names = {"before": "Raw", "after": after}
    lines = pd.concat(
        _by_day(daily[["day"]].assign(band=name, n=sums["n"], share=sums[side] / sums["n"]))
        for side, name in names.items()
    ).dropna()
    drawn = alt.Chart(lines).mark_line(point=len(daily) < 15, strokeWidth=2)
    drawn = drawn.encode(
        time_axis(),
        share_axis("share"),
        _colours(["Raw", after]),
        alt.StrokeDash("band:N", **_legend(["Raw", after], [[4, 2], [1, 0]])),
        tooltip=tips(day="Up to", band="Band") + tips(".1%", share="Coverage") + _ROWS,
    )
    return alt.LayerChart(layer=[drawn, target_rule(level)], height=_HEIGHT)


def band_chart(rows: pd.DataFrame, unit: str | None) -> Chart:
    """Both bands and the actuals, marking each miss by whether the correction mends it."""
    rows = rows.replace([math.inf, -math.inf], math.nan)
    at, y = clock(rows["target_time"]), rows["actual"]
    when = rows["target_time"].dt.strftime("%Y-%m-%d %H:%M")
    sides = {"Raw": ("lower", "upper"), "Corrected": ("corrected_lower", "corrected_upper")}
    bands = pd.concat(
        pd.DataFrame({"at": at, "band": name, "low": rows[low], "high": rows[high]})
        for name, (low, high) in sides.items()
    )
    missed, still = ((y < rows[low]) | (y > rows[high]) for low, high in sides.values())
    kinds = ["Missed by the raw band only", "Missed by the corrected band"]
    actuals = rows[["actual", *sides["Raw"], *sides["Corrected"]]].assign(
        at=at, time=when, kind=still.map({False: kinds[0], True: kinds[1]})
    )

    def value(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=title_text(unit), scale=alt.Scale(zero=False))

    base = alt.Chart(bands).encode(time_axis(), _colours(list(sides)))
    line = alt.Chart(actuals).mark_line(color=INK, strokeWidth=1.2)
    points = alt.Chart(actuals[(missed | still) & rows["scored"]]).mark_point(filled=True, size=40)
    layers = [
        base.mark_area(opacity=0.22).encode(value("low"), alt.Y2("high:Q")),
        *(base.mark_line(strokeWidth=1).encode(value(side)) for side in ("low", "high")),
        line.encode(time_axis(), value("actual")),
        points.encode(
            time_axis(),
            value("actual"),
            alt.Fill("kind:N", **_legend(kinds, [AFTER, VERMILION])),
            alt.Shape("kind:N", **_legend(kinds, ["circle", "cross"])),
            tooltip=tips(time="Local time")
            + tips(",.6~r", **{name: name for name in actuals.columns[:5]}),
        ),
    ]
    return alt.LayerChart(layer=layers, height=_HEIGHT + 60)


def alpha_chart(daily: pd.DataFrame, level: float) -> Chart:
    """The miss rate that the method aimed at. Under the dashed line it is making up for misses."""
    line = alt.Chart(_by_day(daily[["day", "alpha"]].dropna())).mark_line(color=AFTER)
    line = line.encode(
        time_axis(),
        share_axis("alpha", title="α"),
        tooltip=tips(day="Day") + tips(".1%", alpha="α"),
    )
    return alt.LayerChart(layer=[line, target_rule(round(1 - level, 9))], height=_HEIGHT)


def score_chart(scores: "pd.Series[float]", thresholds: Sequence[float], *, title: str) -> Chart:
    """A histogram with each margin q marked. The outer bars hold all that lies beyond them."""
    low, high = scores.quantile([0.002, 0.998])
    low, high = min([low, *thresholds]), max([high, *thresholds])
    if low == high:
        low, high = low - 0.5, high + 0.5
    bins = histogram(scores, low, (high - low) / _BINS, _BINS)
    bars = alt.Chart(bins).mark_bar(color=BEFORE, opacity=0.8)
    bars = bars.encode(
        alt.X("start:Q", bin="binned", title=title_text(title), axis=alt.Axis(tickCount=6)),
        alt.X2("end:Q"),
        alt.Y("n:Q", title="Rows"),
        tooltip=tips(".3~r", start="From", end="To") + _ROWS,
    )
    marks = pd.DataFrame({"q": list(thresholds), "label": [f"q = {q:,.4g}" for q in thresholds]})
    marked = alt.Chart(marks).encode(alt.X("q:Q"))
    label = marked.mark_text(color=INK, align="right", dx=-5, y=8).encode(alt.Text("label:N"))
    rule = marked.mark_rule(color=AFTER, strokeWidth=2)
    return alt.LayerChart(layer=[bars, rule, label], height=_HEIGHT)


def group_chart(
    tables: Mapping[str, pd.DataFrame],
    figure: str,
    *,
    key: str,
    title: str,
    level: float | None = None,
) -> Chart:
    """One figure for each value of a key: raw, and after each of the named corrections."""

    def side(name: str, table: pd.DataFrame, which: str) -> pd.DataFrame:
        values = table[f"{figure}_{which}"].astype(float)
        return pd.DataFrame({"value": table["value"], "band": name, "y": values, "n": table["n"]})

    first = next(iter(tables.values()))
    points = pd.concat(
        [side("Raw", first, "before"), *(side(*pair, "after") for pair in tables.items())]
    )
    names = ["Raw", *tables]
    y_title, labels = title_text(title), alt.Axis(labelAngle=0, labelOverlap=True)
    figure_tip = alt.Tooltip("y:Q", title=y_title, format=".1%" if level else ",.4~r")
    drawn = alt.Chart(points).mark_point(filled=True, size=60, opacity=1)
    drawn = drawn.encode(
        alt.X("value:N", title=title_text(key), sort=first["value"].tolist(), axis=labels),
        share_axis("y", title=y_title) if level else alt.Y("y:Q", title=y_title),
        alt.XOffset("band:N", scale=alt.Scale(domain=names, padding=1)),
        _colours(names),
        alt.Shape("band:N", **_legend(names, ["square", "circle", "triangle-up"])),
        tooltip=[*tips(value="For", band="Band"), figure_tip, *_ROWS],
    )
    return alt.LayerChart(layer=[drawn, *([target_rule(level)] if level else [])], height=_HEIGHT)
