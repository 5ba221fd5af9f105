"""The margins that a reliability needed, against those that the band held."""

import altair as alt
import pandas as pd

from .common import Chart, scale_of, tips, title_text, top_legend
from .palette import BLUE, VERMILION

_HELD, _NEEDED = "Held by the band", "Needed"


def reserve_chart(table: pd.DataFrame, key: str, unit: str | None) -> Chart:
    """From one track's `reserve` by a key. Up lies above zero, and down below it."""
    sides = []
    for side, sign in (("up", 1), ("down", -1)):
        margins = {name: sign * table[f"{side}_{name}"] for name in ("held", "needed")}
        sides.append(pd.DataFrame({"value": table[key], "side": side, "n": table["n"], **margins}))
    base = alt.Chart(pd.concat(sides)).encode(
        alt.X(
            "value:O",
            title=key.capitalize(),
            sort=None,
            axis=alt.Axis(labelAngle=0, labelOverlap=True),
        ),
        tooltip=tips(value=key.capitalize(), side="Side")
        + tips(",.4~r", needed=_NEEDED, held=_HELD)
        + tips(",", n="Rows"),
    )
    title = f"From the forecast ({title_text(unit)})" if unit else "From the forecast"
    colour = alt.Color(
        "kind:N", scale=scale_of({_HELD: BLUE, _NEEDED: VERMILION}), legend=top_legend()
    )
    held = base.transform_calculate(kind=repr(_HELD)).mark_bar(opacity=0.45)
    needed = base.transform_calculate(kind=repr(_NEEDED)).mark_tick(
        thickness=3, orient="horizontal"
    )
    layers = [
        held.encode(alt.Y("held:Q", title=title), colour),
        needed.encode(alt.Y("needed:Q", title=title), colour),
    ]
    return alt.LayerChart(layer=layers, height=340)
