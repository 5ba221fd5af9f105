"""The report's charts as SVG.

A verifier draws them again and compares bytes. So nothing in them may depend on the machine:
their layout is fixed rather than measured from its fonts, and they hold no user's text or time.
"""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, cast

import altair as alt
import vl_convert

from ...charts import palette
from ..data.results import PooledCoverage, SliceFigures

FONT = "Libertinus Serif, Georgia, serif"
_HEIGHT, _MOST_LABELS = 170, 12
# Digits beyond these cannot be seen.
_DIGITS = 4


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
    axis = {"values": list(range(0, len(labels), every)), "grid": False, "format": "d"}
    x = alt.X(
        "at:Q",
        scale={"domain": [-0.6, len(labels) - 0.4], "nice": False, "zero": False},
        axis=axis | {"labelExpr": f"{list(labels)}[datum.value]"},
    )
    lowest = min([floor - (1 - level) / 2, *(point["low"] for point in points)])
    y = _share_axis(max(round(lowest, _DIGITS), 0))
    base = alt.Chart({"values": points}).encode(
        x=x,
        color=alt.Color(
            "under:N",
            scale={"domain": [False, True], "range": [palette.BLUE, palette.VERMILION]},
            legend=None,
        ),
    )
    shape = alt.Shape(
        "under:N",
        scale={"domain": [False, True], "range": ["circle", "triangle-down"]},
        legend=None,
    )
    return _svg(
        width,
        _line([{"active": level}], "rule").encode(y=y),
        _line([{"active": floor}], "rule", strokeDash=[4, 3]).encode(y=y),
        base.mark_rule(strokeWidth=1.5, opacity=0.55).encode(y="low:Q", y2="high:Q"),
        base.mark_point(filled=True, size=34, opacity=1).encode(y=y, shape=shape),
    )


def reliability_chart(curve: Sequence[PooledCoverage], *, width: int) -> str:
    """Coverage against the promised level. On the diagonal, the promise is kept."""
    points = [{"level": pool.level} | _coverage(pool) for pool in curve]
    lowest = int(10 * min(min(point["level"], point["low"]) for point in points) - 0.5) / 10
    x = alt.X(
        "level:Q",
        scale={"domain": [lowest, 1], "nice": False},
        axis={"format": "~%", "tickCount": 4},
    )
    y = _share_axis(lowest)
    base = alt.Chart({"values": points}).encode(x=x)
    return _svg(
        width,
        _line([{"level": end, "active": end} for end in (lowest, 1)], "line").encode(x=x, y=y),
        base.mark_rule(color=palette.BLUE, strokeWidth=1.5, opacity=0.55).encode(
            y="low:Q", y2="high:Q"
        ),
        base.mark_line(color=palette.BLUE, strokeWidth=1, point={"color": palette.BLUE}).encode(
            y=y
        ),
    )


def _coverage(figures: SliceFigures | PooledCoverage) -> dict[str, Any]:
    return {n: round(getattr(figures, f"picp_{n}"), _DIGITS) for n in ("active", "low", "high")}


def _share_axis(lowest: float) -> alt.Y:
    return alt.Y(
        "active:Q",
        scale={"domain": [lowest, 1], "nice": True},
        axis={"format": "~%", "tickCount": 5},
    )


def _line(values: list[dict[str, float]], mark: Literal["rule", "line"], **style: Any) -> Any:
    look = alt.MarkDef(type=mark, color="#444", strokeWidth=0.8, **style)
    return alt.Chart({"values": values}, mark=cast(alt.AnyMark, look))


def _svg(width: int, *layers: Any) -> str:
    axis: dict[str, object] = {"title": None, "labelFontSize": 11, "labelLimit": 0}
    axis |= {"labelOverlap": False, "labelFlush": False}
    axis |= {"gridColor": "#e6e6e6", "domainColor": "#999", "tickColor": "#999"}
    spec = alt.layer(*layers).to_dict(validate=False) | {
        "width": width - 55,
        "height": _HEIGHT - 30,
        "autosize": "none",
        "padding": {"left": 40, "right": 15, "top": 8, "bottom": 22},
        "config": {"font": FONT, "axis": axis, "view": {"stroke": None}, "aria": False},
    }
    svg = vl_convert.vegalite_to_svg(spec)
    return re.sub(r"(\d\.\d\d)\d+(?![^<]*</text>)", r"\1", svg)
