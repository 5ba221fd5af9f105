"""What every chart shares: local time on the axis, shares in percent, and the target's rule.

Fields have fixed names. A name from a user's log goes into the data, never into a field's name.
Channels are given as objects: Altair searches all its classes for each that is given as text.
"""

from collections.abc import Mapping
from typing import Any

import altair as alt
import pandas as pd

from .palette import INK

Chart = alt.Chart | alt.LayerChart | alt.VConcatChart | alt.HConcatChart | alt.FacetChart

POSITIONS: dict[str, Any] = {"x": alt.X, "y": alt.Y}
TOP_EDGE = alt.YValue(0)  # type: ignore[no-untyped-call]
RIGHT_EDGE = alt.XValue("width")  # type: ignore[no-untyped-call]
DAY_MS = 86_400_000  # a day, in the numbers of `clock`
_TICKS = {
    **dict.fromkeys(("milliseconds", "seconds", "minutes", "hours"), "%H:%M"),
    **dict.fromkeys(("day", "date", "week"), "%-d %b"),
    **dict.fromkeys(("month", "quarter"), "%b"),
    "year": "%b %Y",
}


def title_text(name: str | None) -> str | None:
    """A user's name or unit as a title. Vega-Lite pastes titles into expressions, and does not
    escape their backslashes or line breaks."""
    return name and " ".join(name.replace("\\", "\N{SET MINUS}").split())


def clock(stamps: Any) -> "pd.Index[float]":
    """Local times or days as numbers for `time_axis`, which no browser's zone can shift."""
    local = pd.DatetimeIndex(stamps).tz_localize(None)
    return (local - pd.Timestamp(0)) / pd.Timedelta(milliseconds=1)


def histogram(values: "pd.Series[float]", low: float, width: float, bins: int) -> pd.DataFrame:
    """The `start`, `end` and count `n` of equal bins. The outer ones hold all that lies beyond."""
    places = ((values - low) / width).clip(0, bins - 1).astype(int)
    counts = places.value_counts().reindex(range(bins), fill_value=0)
    start = low + width * pd.Series(range(bins))
    return pd.DataFrame({"start": start, "end": start + width, "n": counts})


def time_axis(field: str = "at") -> alt.X:
    """For a column made by `clock`. Give tooltips their times as text."""
    axis: dict[str, Any] = {"format": _TICKS, "tickCount": 8, "grid": False, "labelOverlap": True}
    return alt.X(f"{field}:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def share_axis(field: str, *, title: str | None = "Coverage", **scale: Any) -> alt.Y:
    axis = alt.Axis(format="~%", tickCount=5)
    return alt.Y(f"{field}:Q", title=title, scale=alt.Scale(zero=False, **scale), axis=axis)


def target_rule(level: float, *, channel: str = "y") -> alt.Chart:
    """A dashed line at the promised level."""
    rule: alt.Chart = alt.Chart(pd.DataFrame({"target": [level]})).mark_rule(
        color=INK, strokeDash=[5, 4]
    )
    return rule.encode(POSITIONS[channel]("target:Q"), tooltip=tips("~%", target="Target"))


def top_legend(columns: int = 5, **options: Any) -> alt.Legend:
    """On a phone its entries are stacked, since a line of them would be cut off."""
    layout = {"columns": _on_phones(1, columns), "labelLimit": _on_phones(180, 260)}
    return alt.Legend(orient="top", title=None, offset=8, **layout, **options)


def name_axis(longest: int = 320, on_phones: int = 130, **options: Any) -> alt.Axis:
    """An axis of names, which are cut at so many pixels, and sooner on a phone."""
    return alt.Axis(labelLimit=_on_phones(on_phones, longest), labelOverlap=False, **options)


def _on_phones(narrow: int, wide: int) -> Any:
    return alt.ExprRef(f"windowSize()[0] < 700 ? {narrow} : {wide}")


def scale_of(styles: Mapping[str, str]) -> alt.Scale:
    """Gives each value its colour or shape."""
    return alt.Scale(domain=list(styles), range=list(styles.values()))


def tips(number_format: str | None = None, /, **titles: str) -> list[alt.Tooltip]:
    """A tooltip line for each field=title. The fields are text, unless a format is given."""
    style: dict[str, Any] = {"type": "nominal"}
    if number_format:
        style = {"type": "quantitative", "format": number_format}
    return [alt.Tooltip(field=field, title=title, **style) for field, title in titles.items()]
