"""The Recalibrate page's comparisons: the methods side by side, and one margin against many."""

from functools import partial

import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import corrections as charts
from covaudit.text.numbers import UNKNOWN, percent

from ... import links, widgets, words
from ...picker import ChosenTrack
from ...session import audit, cached, one_at_a_time
from .cards import Row

_COVERAGES = {"picp_active": "Coverage", "picp_recent": "Last 7", "picp_worst_hour": "Worst hour"}
_REFUSALS = {
    "needs fixing": "does not mend it",
    "thin": "too little data",
    "lead unknown": "lead unknown",
}


def methods(track: ChosenTrack, recipe: Row, extent: str) -> None:
    words.section("The methods side by side", detail=f"Each on the same rows: {extent}.")
    with st.spinner("Replaying each method"):
        replay = one_at_a_time(Audit.compare_methods)
        rows = cached(replay, where=track.where, **_without(recipe, "method"))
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


def _verdict(row: Row) -> object:
    """With its reason, since it may rest on one hour or group that the columns do not show."""
    word = _REFUSALS.get(row["verdict"], "no change")
    if row["recommended"]:
        word = "recommended, best" if row["best"] else "recommended"
        word += f" (only {row['only']})" if row["only"] else ""
    return words.tag("details", words.tag("summary", word), words.quiet(row["reason"]))


def groups(track: ChosenTrack, recipe: Row, keys: list[str]) -> None:
    title, box = st.columns([5, 1.3], vertical_alignment="bottom")
    with title:
        detail = "One margin for all can hide a group that fails. Mondrian gives each its own."
        words.section("Marginal against Mondrian", detail=detail)
    with box:
        default = recipe["by"] if recipe["by"] in keys else keys[0]
        key = links.lenient_select_box("Group", "group", keys, default)
    with st.spinner("Replaying by group"):
        replay = one_at_a_time(Audit.replay_by_group)
        tables = cached(replay, key, where=track.where, **_without(recipe, "by"))
    marginal = tables["Marginal"]
    if marginal.empty:
        words.say("No scored row has a value of this group.")
        return
    show = partial(widgets.chart, charts.group_chart, tables, key=key)
    left, right = st.columns(2, gap="large")
    with left:
        show(
            "picp_active",
            title="Coverage",
            level=track.level,
            alt="Coverage by group: raw, marginal and Mondrian",
        )
    with right:
        label = track.label(track.sharpness_metric)
        label += f" ({track.unit})" if track.unit and not track.sets else ""
        show(track.sharpness_metric, title=label, alt="Width by group")
    if marginal.attrs["cut"]:
        words.aside(f"The {len(marginal)} commonest values are drawn.")


def _without(recipe: Row, varied: str) -> Row:
    return {name: value for name, value in recipe.items() if name != varied}
