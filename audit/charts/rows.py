"""One track's rows: the band with its actuals, and the map of its misses."""

import math

import altair as alt
import pandas as pd

from ..stats.scores import distance_outside
from .common import DAY_MS, Chart, clock, scale_of, time_axis, tips, title_text, top_legend
from .coverage import alert_marks
from .outlook import risk_marks
from .palette import ABOVE, BELOW, GREY, INK, PURPLE, SKY

MOST_ROWS = 4000
_STRETCHES = 800
_ABOVE_LABEL, _BELOW_LABEL = "Above the band", "Below the band"
_SIDES = {"above": _ABOVE_LABEL, "below": _BELOW_LABEL}
_COLOURS = {_ABOVE_LABEL: ABOVE, _BELOW_LABEL: BELOW}
_SHAPES = {_ABOVE_LABEL: "triangle-up", _BELOW_LABEL: "triangle-down"}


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
    at = pd.Series(clock(rows["local_time"]))
    stretch = (at - at.min()) * _STRETCHES // (at.max() - at.min() + 1)
    if missed.sum() > MOST_ROWS:
        outside = distance_outside(rows["lower"], rows["upper"], rows["actual"])
        same_side = outside[missed].groupby([stretch, rows["outcome"]])
        rows["misses"] = 0
        rows.loc[same_side.idxmax(), "misses"] = same_side.size().array
    values = rows["actual"].fillna(rows["upper"]).dropna().groupby(stretch)
    gaps = stretch[rows["outcome"] == "missing"].drop_duplicates()
    kept = rows.index.isin([*values.idxmin(), *values.idxmax(), *gaps.index])
    return rows[kept | (rows["misses"] > 0)]


def band_chart(
    rows: pd.DataFrame, unit: str | None, alerts: pd.DataFrame, outlook: pd.DataFrame | None = None
) -> Chart:
    """From `Audit.rows`. An infinite bound runs to the edge of the chart."""
    for side in ("lower", "upper"):
        if f"served_{side}" in rows:  # where served bounds were logged, they are what was judged
            rows = rows.assign(**{side: rows[f"served_{side}"].fillna(rows[side])})
    rows = thinned(rows)
    values = pd.concat(rows[name] for name in ("lower", "upper", "actual"))
    finite = values[values.abs() < math.inf]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 1)
    margin = 0.04 * (high - low) or 1
    low, high = low - margin, high + margin
    shown = rows[["actual", "outcome", "misses"]].assign(
        at=clock(rows["local_time"]),
        time=rows["local_time"].dt.strftime("%a %Y-%m-%d %H:%M").str.removesuffix(" 00:00"),
        bottom=rows["lower"].clip(low, high),
        top=rows["upper"].clip(low, high),
        band=list(map("{:,.6g} to {:,.6g}".format, rows["lower"], rows["upper"])),
        side=rows["outcome"].map(_SIDES),
    )
    tooltip = tips(time="Local time") + tips(",.6~r", actual="Actual")
    tooltip += tips(band="Band", outcome="Outcome")
    if shown["misses"].max() > 1:
        tooltip.append(alt.Tooltip("misses:Q", title="Misses here"))
    scale, axis = alt.Scale(domain=[low, high], nice=False), alt.Axis(tickCount=6)
    actual = alt.Y("actual:Q", title=title_text(unit), scale=scale, axis=axis)
    base = alt.Chart(shown).encode(time_axis())
    band = base.mark_area(color=SKY, opacity=0.38)
    if len(shown) < 3:  # too few for an area
        band = base.mark_rule(color=SKY, opacity=0.5, strokeWidth=14)
    are_few = len(shown) < 100  # else the dots are there only for their tooltips
    actuals = base.mark_circle(color=INK, size=30, opacity=int(are_few), aria=are_few)
    colour = alt.Color("side:N", scale=scale_of(_COLOURS), legend=top_legend(padding=6))
    shape = alt.Shape("side:N", scale=scale_of(_SHAPES), legend=top_legend(padding=6))
    misses = alt.Chart(shown[shown["misses"] > 0]).mark_point(
        filled=True, opacity=1, size=45 if len(shown) > 100 else 110
    )
    ends = rows["local_time"].min(), rows["local_time"].max()
    layers = [
        *([] if outlook is None else risk_marks(outlook, *ends)),
        *alert_marks(alerts, *ends),
        band.encode(
            alt.Y("bottom:Q", title=title_text(unit), scale=scale, axis=axis), y2=alt.Y2("top:Q")
        ),
        base.mark_line(color=INK, strokeWidth=1.2).encode(actual),
        actuals.encode(actual, tooltip=tooltip),
        misses.encode(time_axis(), actual, colour, shape, tooltip=tooltip),
    ]
    return alt.LayerChart(layer=layers, height=340)


def miss_map(cells: pd.DataFrame, *, sets: bool) -> Chart:
    """From `coverage` by day and hour. Where an hour holds several rows, more misses are darker."""
    misses = cells["n"] - cells["covered"]
    colours, side = {"Missed": ABOVE}, pd.Series("Missed", cells.index)
    if not sets:
        above, below = cells["above"] > 0, cells["below"] > 0
        side = above.map({True: _ABOVE_LABEL, False: _BELOW_LABEL}).mask(above & below, "Both")
        colours = _COLOURS | ({"Both": PURPLE} if (above & below).any() else {})
    legend = top_legend(values=list(colours))
    shown = cells[["day", "hour", "n"]].assign(
        at=clock(cells["day"]),
        end=clock(cells["day"]) + DAY_MS,
        next=cells["hour"] + 1,
        side=side.where(misses > 0, "Covered"),
        misses=misses,
        strength=0.14 + 0.86 * misses / cells["n"].clip(lower=1),
    )[cells["n"] > 0]
    if len(shown) > MOST_ROWS:
        shown = shown[shown["misses"] > 0]
    else:
        colours["Covered"] = GREY
    hours = alt.Axis(values=[0, 6, 12, 18, 24], labelExpr="format(datum.value, '02') + ':00'")
    inset = 0.5 if cells["day"].nunique() < 100 else 0
    chart: alt.Chart = alt.Chart(shown, height=290).mark_rect(
        xOffset=inset, x2Offset=-inset, aria=False
    )
    return chart.encode(
        time_axis(),
        alt.X2("end:T"),
        alt.Y("hour:Q", title=None, axis=hours, scale=alt.Scale(domain=[24, 0], nice=False)),
        alt.Y2("next:Q"),
        alt.Color("side:N", scale=scale_of(colours), legend=legend),
        alt.Opacity("strength:Q", scale=None),
        tooltip=tips(day="Day", hour="Hour") + tips(",", misses="Misses", n="Rows"),
    )
