"""The report's charts as SVG, from Vega-Lite specifications.

A verifier draws them again and compares bytes. So nothing in them may depend on the machine:
their layout is fixed rather than measured from its fonts, and they hold no user's text or time.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import vl_convert

from ...charts import palette
from ..data.results import Observation, PooledCoverage, SliceFigures
from ..data.schema import as_json

FONT = "Libertinus Serif, Georgia, serif"
_HEIGHT, _MOST_LABELS = 150, 12
# Digits beyond these cannot be seen.
_DIGITS = 4
_GUIDE = {"color": "#444", "strokeWidth": 0.8}
_INTERVAL = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.55}
_LOW_TO_HIGH = {"y": {"field": "low", "type": "quantitative"}, "y2": {"field": "high"}}

Spec = dict[str, Any]


def coverage_chart(
    slices: Sequence[SliceFigures | None],
    labels: Sequence[str],
    level: float,
    floor: float,
    *,
    width: int,
) -> str:
    """Each slice's coverage with its interval, the target as a solid line and the floor dashed."""
    points = [
        {"at": place, "under": part.picp_high < floor if part.under is None else part.under}
        | _coverage(part)
        for place, part in enumerate(slices)
        if part and part.picp_high is not None
    ]
    every = math.ceil(len(labels) / _MOST_LABELS)
    axis: Spec = {"values": list(range(0, len(labels), every)), "grid": False, "format": "d"}
    axis["labelExpr"] = f"{list(labels)}[datum.value]"
    scale = {"domain": [-0.6, len(labels) - 0.4], "nice": False, "zero": False}
    x = {"field": "at", "type": "quantitative", "scale": scale, "axis": axis}
    lowest = min([floor - (1 - level) / 2, *(point["low"] for point in points)])
    y = _share_axis("active", max(round(lowest, _DIGITS), 0))
    colour = _by_finding(palette.BLUE, palette.VERMILION)
    marker = {"type": "point", "filled": True, "size": 34, "opacity": 1}
    shape = _by_finding("circle", "triangle-down")
    return _svg(
        width,
        _layer([{"active": level}], _GUIDE | {"type": "rule"}, y=y),
        _layer([{"active": floor}], _GUIDE | {"type": "rule", "strokeDash": [4, 3]}, y=y),
        _layer(points, _INTERVAL, color=colour, x=x, **_LOW_TO_HIGH),
        _layer(points, marker, color=colour, shape=shape, x=x, y=y),
    )


def bounds_chart(rows: Sequence[Observation], labels: Sequence[str], *, width: int) -> str:
    """A backtest: the bounds as lines, the actuals as dots, and the misses as triangles."""
    points = [as_json(row) | {"at": place} for place, row in enumerate(rows)]
    firsts = [labels.index(label) for label in dict.fromkeys(labels)]
    ticks = {place: labels[place] for place in firsts[1 :: math.ceil(len(firsts) / 8)] or firsts}
    axis: Spec = {"values": [*ticks], "grid": False, "labelExpr": f"{ticks}[datum.value]"}
    x = {"field": "at", "type": "quantitative", "scale": {"nice": False}, "axis": axis}

    def y(field: str) -> Spec:
        axis = {"format": ".3~s", "tickCount": 5}
        return {"field": field, "type": "quantitative", "scale": {"zero": False}, "axis": axis}

    dot = {"type": "point", "filled": True}
    hits, misses = (
        [point for point in points if point["missed"] == side] for side in (False, True)
    )
    triangle = {"shape": "triangle-up", "size": 55, "opacity": 1, "color": palette.VERMILION}
    return _svg(
        width,
        *(_layer(points, _GUIDE | {"type": "line"}, x=x, y=y(side)) for side in ("lower", "upper")),
        _layer(hits, dot | {"size": 7, "color": palette.BLUE}, x=x, y=y("actual")),
        _layer(misses, dot | triangle, x=x, y=y("actual")),
    )


def reliability_chart(curve: Sequence[PooledCoverage], *, width: int) -> str:
    """Coverage against the promised level. On the diagonal, the promise is kept."""
    points = [{"level": pool.level} | _coverage(pool) for pool in curve]
    lowest = int(10 * min(min(point["level"], point["low"]) for point in points) - 0.5) / 10
    x, y = _share_axis("level", lowest, nice=False, ticks=4), _share_axis("active", lowest)
    diagonal = [{"level": end, "active": end} for end in (lowest, 1)]
    blue = {"color": palette.BLUE}
    return _svg(
        width,
        _layer(diagonal, _GUIDE | {"type": "line"}, x=x, y=y),
        _layer(points, _INTERVAL | blue, x=x, **_LOW_TO_HIGH),
        _layer(points, {"type": "line", "strokeWidth": 1, "point": blue, **blue}, x=x, y=y),
    )


def _coverage(figures: SliceFigures | PooledCoverage) -> dict[str, Any]:
    return {n: round(getattr(figures, f"picp_{n}"), _DIGITS) for n in ("active", "low", "high")}


def _share_axis(field: str, lowest: float, *, nice: bool = True, ticks: int = 5) -> Spec:
    scale, axis = {"domain": [lowest, 1], "nice": nice}, {"format": "~%", "tickCount": ticks}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def _by_finding(normal: str, under: str) -> Spec:
    scale = {"domain": [False, True], "range": [normal, under]}
    return {"field": "under", "type": "nominal", "scale": scale, "legend": None}


def _layer(points: list[Spec], mark: Spec, **encoding: Spec) -> Spec:
    return {"data": {"values": points}, "mark": mark, "encoding": encoding}


def _svg(width: int, *layers: Spec) -> str:
    axis: dict[str, object] = {"title": None, "labelFontSize": 11, "labelLimit": 0}
    axis |= {"labelOverlap": False, "labelFlush": False}
    axis |= {"gridColor": "#e6e6e6", "domainColor": "#999", "tickColor": "#999"}
    spec = {
        "layer": list(layers),
        "width": width - 55,
        "height": _HEIGHT - 30,
        "autosize": "none",
        "padding": {"left": 40, "right": 15, "top": 8, "bottom": 22},
        "config": {"font": FONT, "axis": axis, "view": {"stroke": None}, "aria": False},
    }
    svg = vl_convert.vegalite_to_svg(spec)
    return re.sub(r"(\d\.\d\d)\d+(?![^<]*</text>)", r"\1", svg)
