"""How far the share of actuals under each logged quantile is from what it promises."""

import altair as alt
import pandas as pd

from ..text.numbers import level_words
from .common import Chart, scale_of, tips, top_legend
from .palette import BLUE, CATEGORIES, INK

_UNCLEAR = "Not clearly off"
_VERDICTS = {_UNCLEAR: "circle", "Too high": "triangle-up", "Too low": "triangle-down"}


def quantile_chart(table: pd.DataFrame) -> Chart:
    """From `quantiles` by model. With ties, a quantile is as far off as the nearer share is."""
    promised = table["quantile"]
    gap = promised.clip(table["under"], table["at_most"]) - promised
    shown = table[["model", "n", "under", "at_most"]].assign(
        label=promised.map(level_words),
        gap=gap,
        low=table["under_low"] - promised,
        high=table["at_most_high"] - promised,
        verdict=gap.gt(0).map({True: "Too high", False: "Too low"}).where(table["off"], _UNCLEAR),
    )
    models = shown["model"].unique().tolist()
    labels = [level_words(quantile) for quantile in sorted(promised.unique())]
    names = alt.Axis(labelAngle=0, labelOverlap="greedy", labelSeparation=6)
    apart = alt.Scale(type="band", paddingInner=0.55, paddingOuter=0.2)  # groups the models
    x = alt.X("label:O", title="Quantile", sort=labels, axis=names, scale=apart)
    base = alt.Chart(shown).encode(x)
    if len(models) > 1:
        colours = alt.Scale(domain=models, range=list(CATEGORIES))
        base = base.encode(
            alt.Color("model:N", scale=colours, legend=top_legend(symbolOpacity=1)),
            alt.XOffset("model:N", sort=models),
        )
    title, axis = "Share under it, less the promise", alt.Axis(format="+~%", tickCount=6)
    shapes = alt.Shape("verdict:N", scale=scale_of(_VERDICTS), legend=None)
    points = base.mark_point(filled=True, opacity=1, color=BLUE).encode(
        alt.Y("gap:Q", title=title, axis=axis),
        shapes,
        size=alt.when(alt.datum.verdict == _UNCLEAR).then(alt.value(50)).otherwise(alt.value(170)),
        tooltip=tips(model="Model", label="Quantile", verdict="Verdict")
        + tips(".1%", under="Under it", at_most="At or under it")
        + tips(",", n="Rows"),
    )
    zero = alt.Chart(pd.DataFrame({"gap": [0]})).mark_rule(color=INK, strokeDash=[5, 4])
    spans = base.mark_rule(opacity=0.45, color=BLUE).encode(
        alt.Y("low:Q", title=title), y2=alt.Y2("high:Q")
    )
    return alt.LayerChart(
        layer=[zero.encode(alt.Y("gap:Q", title=title)), spans, points], height=300
    )
