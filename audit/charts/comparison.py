"""Models side by side: the parts of their WIS, and their reliability curves."""

import altair as alt
import pandas as pd

from ..text.numbers import amount
from .common import Chart, name_axis, tips, title_text, top_legend
from .palette import ABOVE, BELOW, CATEGORIES, GREY, INK

_WIS_PARTS = {"wis_width": "Width", "wis_under": "Actual above", "wis_over": "Actual below"}
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "triangle-left")


def wis_chart(scores: pd.DataFrame, unit: str | None) -> Chart:
    """From `compare` by model, in its order."""
    parts = scores.melt("model", list(_WIS_PARTS), "part", "score")
    parts = parts.assign(place=parts.index, part=parts["part"].map(_WIS_PARTS))
    names = name_axis(240)
    models = alt.Y("model:N", title=None, sort=scores["model"].tolist(), axis=names)
    title = f"WIS ({title_text(unit)}), lower is better" if unit else "WIS, lower is better"
    scale = alt.Scale(domain=[0, 1.08 * scores["wis"].max()])
    colours = alt.Scale(domain=list(_WIS_PARTS.values()), range=[GREY, ABOVE, BELOW])
    bars = alt.Chart(parts).mark_bar(height={"band": 0.65})
    bars = bars.encode(
        models,
        alt.X("score:Q", title=title, scale=scale, axis=alt.Axis(tickCount=6)),
        alt.Color("part:N", scale=colours, legend=top_legend()),
        alt.Order("place:Q"),
        tooltip=tips(model="Model", part="Part") + tips(",.4~r", score="Score"),
    )
    totals = scores[["model", "wis"]].assign(text=scores["wis"].map(amount))
    labels = alt.Chart(totals).mark_text(color=INK, align="left", dx=6)
    labels = labels.encode(models, alt.X("wis:Q", title=title), text=alt.Text("text:N"))
    return alt.LayerChart(layer=[bars, labels], height=140 + 34 * len(scores))


def reliability_chart(curves: pd.DataFrame) -> Chart:
    """From `reliability` by model. On the diagonal, a band covers what it promises."""
    shown = curves[["model", "level", "picp_active", "picp_low", "picp_high", "n_active"]].dropna()
    models = shown["model"].unique().tolist()
    low = max(0.0, min(shown["level"].min(), shown["picp_low"].min()) - 0.05)
    scale, axis = alt.Scale(domain=[low, 1], nice=False), alt.Axis(format="~%", tickCount=6)
    promised = alt.X("level:Q", title="Promised", scale=scale, axis=axis)
    covered = alt.Y("picp_active:Q", title="Covered", scale=scale, axis=axis)
    legend = top_legend(columns=2, symbolOpacity=1)
    colours = alt.Scale(domain=models, range=list(CATEGORIES))
    base = alt.Chart(shown).encode(promised, alt.Color("model:N", scale=colours, legend=legend))
    shares = tips(".1%", level="Promised", picp_active="Covered", picp_low="From", picp_high="To")
    points = base.mark_point(filled=True, size=80, opacity=1).encode(
        covered,
        alt.Shape("model:N", scale=alt.Scale(domain=models, range=list(_SHAPES)), legend=legend),
        tooltip=tips(model="Model") + shares + tips(",", n_active="Rows"),
    )
    diagonal = alt.Chart(pd.DataFrame({"level": [low, 1], "picp_active": [low, 1]}))
    layers = [
        diagonal.mark_line(color=INK, strokeDash=[5, 4], strokeWidth=1).encode(promised, covered),
        base.mark_rule(opacity=0.4).encode(
            alt.Y("picp_low:Q", title="Covered"), y2=alt.Y2("picp_high:Q")
        ),
        base.mark_line(strokeWidth=1.5).encode(covered),
        points,
    ]
    return alt.LayerChart(layer=layers, height=400 + 12 * len(models))
