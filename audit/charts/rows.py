"""One track's rows: the band with its actuals, and the map of its misses."""

import altair as alt
import numpy as np
import pandas as pd

from ..stats.scores import distance_outside
from .common import DAY_MS, Chart, clock, time_axis, title_text, top_legend
from .coverage import alert_marks
from .palette import ABOVE, BELOW, GREY, INK, PURPLE, SKY

MOST_ROWS = 4000
_STRETCHES = 800
_SIDES = {"above": "Above the band", "below": "Below the band"}


def thinned(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows to draw, in order of time. A mark on a miss stands for `misses` of them.

    Each stretch of about one pixel keeps its extremes, a gap if it has one, and its misses. Where
    even the misses are too many, it keeps the farthest on each side. Only real rows are kept, so
    no band is drawn wider than it was.
    """
    rows = rows.reset_index(drop=True)
    missed = rows["outcome"].isin(_SIDES)
    rows = rows.assign(misses=missed.astype(int))
    if len(rows) <= MOST_ROWS:
        return rows
    at = clock(rows["local_time"])
    stretch = pd.Series((at - at.min()) * _STRETCHES // (at.max() - at.min() + 1))
    if missed.sum() > MOST_ROWS:
        outside = distance_outside(rows["lower"], rows["upper"], rows["actual"])
        same_side = outside[missed].groupby([stretch, rows["outcome"]])
        rows["misses"] = 0
        rows.loc[same_side.idxmax().to_numpy(), "misses"] = same_side.size().to_numpy()
    values = rows["actual"].fillna(rows["upper"]).dropna().groupby(stretch)
    gaps = stretch[rows["outcome"] == "missing"].drop_duplicates()
    kept = rows.index.isin([*values.idxmin(), *values.idxmax(), *gaps.index])
    return rows[kept | (rows["misses"] > 0)]


def _with_served_bounds(rows: pd.DataFrame) -> pd.DataFrame:
    """Where served bounds were logged, they are what was judged."""
    served = {side: rows.get(f"served_{side}") for side in ("lower", "upper")}
    return rows.assign(**{s: v.fillna(rows[s]) for s, v in served.items() if v is not None})


def band_chart(rows: pd.DataFrame, unit: str | None, alerts: pd.DataFrame) -> Chart:
    """From `Audit.rows`. An infinite bound runs to the edge of the chart."""
    rows = thinned(_with_served_bounds(rows))
    values = rows[["lower", "upper", "actual"]].to_numpy(float)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    margin = 0.04 * (high - low) or 1
    low, high = low - margin, high + margin
    shown = pd.DataFrame(
        {
            "at": clock(rows["local_time"]),
            "time": rows["local_time"].dt.strftime("%a %Y-%m-%d %H:%M").str.removesuffix(" 00:00"),
            "bottom": rows["lower"].clip(low, high),
            "top": rows["upper"].clip(low, high),
            "band": [f"{a:,.6g} to {b:,.6g}" for a, b, _ in values],
            "side": rows["outcome"].map(_SIDES),
            **{name: rows[name] for name in ("actual", "outcome", "misses")},
        }
    )
    tips = [
        alt.Tooltip("time:N", title="Local time"),
        alt.Tooltip("actual:Q", title="Actual", format=",.6~r"),
        alt.Tooltip("band:N", title="Band"),
        alt.Tooltip("outcome:N", title="Outcome"),
        *[alt.Tooltip("misses:Q", title="Misses here")] * bool(shown["misses"].max() > 1),
    ]
    scale, axis = alt.Scale(domain=[low, high], nice=False), alt.Axis(tickCount=6)
    actual = alt.Y("actual:Q", title=title_text(unit), scale=scale, axis=axis)
    base = alt.Chart(shown).encode(time_axis())
    band = base.mark_area(color=SKY, opacity=0.38)
    if len(shown) < 3:  # too few for an area
        band = base.mark_rule(color=SKY, opacity=0.5, strokeWidth=14)
    sides = list(_SIDES.values())
    misses = alt.Chart(shown[shown["misses"] > 0]).mark_point(
        filled=True, opacity=1, size=45 if len(shown) > 100 else 110
    )
    layers = [
        *alert_marks(alerts, rows["local_time"].min(), rows["local_time"].max()),
        band.encode(alt.Y("bottom:Q", title=title_text(unit), scale=scale, axis=axis), y2="top:Q"),
        base.mark_line(color=INK, strokeWidth=1.2).encode(actual),
        base.mark_circle(color=INK, size=30, opacity=int(len(shown) < 100)).encode(
            actual, tooltip=tips
        ),
        misses.encode(
            time_axis(),
            actual,
            alt.Color("side:N", scale=alt.Scale(domain=sides, range=[ABOVE, BELOW])).legend(
                top_legend(padding=6)
            ),
            alt.Shape(
                "side:N", scale=alt.Scale(domain=sides, range=["triangle-up", "triangle-down"])
            ).legend(top_legend(padding=6)),
            tooltip=tips,
        ),
    ]
    return alt.LayerChart(layer=layers, height=340)


def miss_map(cells: pd.DataFrame, *, sets: bool) -> Chart:
    """From `coverage` by day and hour. Where an hour holds several rows, more misses are darker."""
    misses = cells["n"] - cells["covered"]
    colours, side = {"Missed": ABOVE}, pd.Series("Missed", cells.index)
    if not sets:
        above, below = cells["above"] > 0, cells["below"] > 0
        side = above.map({True: _SIDES["above"], False: _SIDES["below"]})
        side = side.mask(above & below, "Both")
        colours = {_SIDES["above"]: ABOVE, _SIDES["below"]: BELOW}
        if (above & below).any():
            colours["Both"] = PURPLE
    colours["Covered"] = GREY
    shown = pd.DataFrame(
        {
            "at": clock(cells["day"]),
            "end": clock(cells["day"]) + DAY_MS,
            "next": cells["hour"] + 1,
            "side": side.where(misses > 0, "Covered"),
            "misses": misses,
            "strength": 0.14 + 0.86 * misses / cells["n"].clip(lower=1),
            **{name: cells[name] for name in ("day", "hour", "n")},
        }
    )[cells["n"] > 0]
    if len(shown) > MOST_ROWS:
        shown = shown[shown["misses"] > 0]
        del colours["Covered"]
    hours = alt.Axis(values=[0, 6, 12, 18, 24], labelExpr="format(datum.value, '02') + ':00'")
    inset = 0.5 if cells["day"].nunique() < 100 else 0
    chart: alt.Chart = alt.Chart(shown, height=290).mark_rect(xOffset=inset, x2Offset=-inset)
    return chart.encode(
        time_axis(),
        alt.X2("end:T"),
        alt.Y("hour:Q", title=None, axis=hours, scale=alt.Scale(domain=[24, 0], nice=False)),
        alt.Y2("next:Q"),
        alt.Color(
            "side:N",
            scale=alt.Scale(domain=list(colours), range=list(colours.values())),
            legend=top_legend(values=[name for name in colours if name != "Covered"]),
        ),
        alt.Opacity("strength:Q", scale=None),
        tooltip=["day:N", "hour:Q", "misses:Q", alt.Tooltip("n:Q", title="rows")],
    )
