"""The Recalibrate page's extra replays: every method, and marginal against Mondrian."""

import streamlit as st

from covaudit.charts import corrections as charts
from covaudit.text.numbers import UNKNOWN, percent

from ... import links, replays, widgets, words
from ...picker import ChosenTrack
from ...session import audit, cached
from .lifecycle import Row

_COVERAGES = {"picp_active": "Coverage", "picp_recent": "Last 7", "picp_worst_hour": "Worst hour"}
_REFUSALS = {"needs fixing": "does not mend it", "thin": "too little data"}


def methods(track: ChosenTrack, recipe: Row, extent: str) -> None:
    words.section("The methods side by side", detail=f"Each on the same rows: {extent}.")
    with st.spinner("Replaying each method"):
        rows = cached(replays.every_method, where=track.where, by=recipe["by"], aci=recipe["aci"])
    labels = {n: label for n, label in _COVERAGES.items() if rows[0][f"{n}_before"] is not None}
    labels |= track.replayed_labels(rows[0])

    def cells(row: Row, side: str) -> list[str]:
        return [track.text(name, row[f"{name}_{side}"]) for name in labels]

    lines: list[list[object]] = [["raw", *cells(rows[0], "before"), UNKNOWN, ""]]
    for row in rows:
        query = track.where | {"by": recipe["by"], "method": row["method"]}
        link = links.link(row["method"], "recalibrate", query)
        lines.append([link, *cells(row, "after"), percent(row["capped_share"]), _verdict(row)])
    numbers = [*labels.values(), "Capped"]
    widgets.plain_table(["Method", *numbers, "Verdict"], lines, numbers=numbers)
    known = audit().correction_methods(track.sets)
    with st.expander("What each method does, guarantees and assumes"):
        widgets.plain_table(
            ["Method", "Does", "Guarantees", "Assumes"],
            [[r["method"], known[r["method"]].does, r["guarantees"], r["assumes"]] for r in rows],
        )


def _verdict(row: Row) -> str:
    if row["recommended"]:
        return "recommended, best" if row["best"] else "recommended"
    return _REFUSALS.get(row["verdict"], "no change")


def groups(track: ChosenTrack, recipe: Row, keys: list[str]) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        words.section(
            "Marginal against Mondrian",
            detail="One margin for all can hide a group that fails. Mondrian gives each its own.",
        )
    with box:
        default = recipe["by"] if recipe["by"] in keys else keys[0]
        key = links.lenient_select_box("Group", "group", keys, default)
    with st.spinner("Replaying by group"):
        tables = cached(
            replays.by_group, key, where=track.where, method=recipe["method"], aci=recipe["aci"]
        )
    marginal = tables["Marginal"]
    if marginal.empty:
        words.say("No scored row has a value of this group.")
        return
    left, right = st.columns(2, gap="large")
    with left:
        chart = charts.group_chart(
            tables, "picp_active", key=key, title="Coverage", level=track.level
        )
        widgets.chart(chart, alt="Coverage by group: raw, marginal and Mondrian")
    with right:
        label = track.label(track.sharpness_metric)
        label += f" ({track.unit})" if track.unit and not track.sets else ""
        chart = charts.group_chart(tables, track.sharpness_metric, key=key, title=label)
        widgets.chart(chart, alt="Width by group")
    if marginal.attrs["cut"]:
        words.say(f"The {len(marginal)} commonest values are drawn.", quiet=True)
