"""Where a track fails: by hour, group, lead time and width, and the map of its misses."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import coverage as coverage_charts
from covaudit.charts import rows as row_charts
from covaudit.text.conditional import cells_words, zero_width_words
from covaudit.text.numbers import counted, percent

from ... import links, session, widgets, words
from ...parts import part
from ...widgets import KeyFigure
from .date_range import DateRange

_SET_GROUPS = ("class", "set_size")
_MOST_GROUPS_TRIED = 8
_MOST_LINES = 20

Panel = Callable[[], None]


def render(days: DateRange, total: Any) -> None:
    """`total` is the track's row of `coverage`."""
    track = days.track
    if total["zero_width"]:
        label = f"Count the {counted(total['zero_width'], 'zero-width row')} in these splits"
        days = replace(days, zero_width=links.switch(label, "zero"))
    by_hour = days.cells("hour")
    hours = partial(_cells, days, by_hour, "hour", "hour of day", axis=f"Hour ({track.clock})")
    optional = {"lead time": _lead_times(days)}
    if not track.sets and not track.one_sided:
        optional["width"] = _widths(replace(days.for_rows, zero_width=None))
    panels = [hours if _has_hours(days, total) else None, _groups(days), *optional.values()]
    _in_pairs([panel for panel in panels if panel])
    constant = [name for name, panel in optional.items() if not panel]
    if constant and not by_hour.empty:
        is_cut = days.for_rows != days and "width" in constant
        lately = f" since {days.for_rows.first}" if is_cut else ""
        only = " and one ".join(constant)
        words.aside(f"There is only one {only}{lately} to split coverage by.")
    elif by_hour.empty and not any(panels):
        words.say(f"No row counts {days.words}.")


def _has_hours(days: DateRange, total: Any) -> bool:
    return len(days.cells("hour")) > 1 or bool(total["zero_width"] and days.track.period.sub_daily)


def render_miss_map(days: DateRange, total: Any) -> None:
    track = days.track
    if _has_hours(days, total):
        cells = days.for_rows.cached(Audit.coverage, ["day", "hour"])
        title, detail = "Misses by day and hour", f"Hours are {track.clock}."
        widgets.section_with_download(title, detail, cells, f"{track.name} by day and hour")
        widgets.chart(row_charts.miss_map, cells, sets=track.sets, alt=title)


def render_sets(days: DateRange) -> None:
    """What takes the place of the band for prediction sets."""
    by_class, by_size = (days.cells(key) for key in _SET_GROUPS)
    if not by_size.empty:
        classes = partial(_cells, days, by_class.sort_values("picp_active"), "class", "true class")
        sizes = partial(_cells, days, by_size, "set_size", "set size", axis="Classes in the set")
        _in_pairs([classes, sizes, partial(_sizes, days, by_size)])


def _in_pairs(panels: Sequence[Panel]) -> None:
    for start in range(0, len(panels), 2):
        pair = panels[start : start + 2]
        for column, panel in zip(st.columns(len(pair), gap="large"), pair, strict=True):
            with column, words.errors_shown():
                panel()


def _cells(days: DateRange, cells: pd.DataFrame, key: str, title: str, *, axis: str = "") -> None:
    """Without a title for its `axis`, each value gets a line, and only the lowest are drawn."""
    title = f"Coverage by {title}"
    if cells.empty:
        words.section(title, detail="No row counts in these days.")
        return
    detail, drawn = cells_words(cells, key), cells
    if days.zero_width is False and key not in ("horizon", "width_bin"):
        detail += zero_width_words(cells, replace(days, zero_width=True).cells(key), key)
    if not axis and len(cells) > _MOST_LINES:
        drawn = cells.sort_values(["picp_high", "value"]).head(_MOST_LINES)
        detail += f" The lowest {_MOST_LINES} of {len(cells):,} are drawn."
    widgets.section_with_download(title, detail, cells, f"{days.track.name} by {key}")
    drawn = drawn.assign(value=drawn["value"].replace("", "(none)"))
    widgets.chart(
        coverage_charts.cells_chart,
        drawn,
        days.track.level,
        title=axis,
        alt="Coverage with 95% intervals",
    )


def _groups(days: DateRange) -> Panel | None:
    """Opens on the group whose worst value is most clearly low."""
    keys = session.cached(Audit.groups)
    keys = [key for key in keys if not (days.track.sets and key in _SET_GROUPS)]
    cells_by_key = {key: days.cells(key) for key in keys[:_MOST_GROUPS_TRIED]}
    # A group with a value for every row, such as a hub's dates, splits nothing.
    varied = [key for key, cells in cells_by_key.items() if 1 < len(cells) < cells["n"].sum()]
    options = sorted(varied, key=lambda key: cells_by_key[key]["picp_high"].min())
    options += keys[_MOST_GROUPS_TRIED:]

    @part
    def panel() -> None:
        drawing, key = st.container(), options[0]
        if len(options) > 1:
            key = str(links.select_box("Group", "by", options, default=key, width=220))
        with drawing:
            _cells(days, days.cells(key).sort_values("picp_active"), key, key)

    return panel if options else None


def _lead_times(days: DateRange) -> Panel | None:
    """The same series, model and level at its other horizons."""
    other_horizons = {key: value for key, value in days.track.where.items() if key != "horizon"}
    cells = days.cells("horizon", where=other_horizons)
    if len(cells) < 2:
        return None
    short = cells["value"].str.len().max() <= 4
    return partial(_cells, days, cells, "horizon", "lead time", axis="Horizon" if short else "")


def _widths(days: DateRange) -> Panel | None:
    cells = days.cells("width_bin")
    cells = cells[cells["value"] != "0"]  # crossed bounds, which are counted above
    # Rounding alone spreads a band of fixed width over several fifths.
    if not cells["mpiw"].max() > 1.02 * cells["mpiw"].min():
        return None
    return partial(_cells, days, cells, "width_bin", "width", axis="Fifth, narrowest to widest")


def _sizes(days: DateRange, by_size: pd.DataFrame) -> None:
    counts = by_size.set_index(by_size["value"].astype(int))["n"]
    classes, total = session.cached(Audit.class_count, days.track.id), counts.sum()
    left, right = st.columns(2, gap="large")
    with left:
        words.section("Set sizes", detail="The smaller a set, the more it says.")
        widgets.chart(coverage_charts.sizes_chart, by_size, alt="The share of sets of each size")
    with right:
        detail = f"An empty set always misses. A full one holds all {classes:,} classes."
        words.section("Empty, single and full sets", detail=detail)
        figures = []
        for name, size in (("Empty", 0), ("Single", 1), ("Full", classes)):
            count = counts.get(size, 0)
            figures.append(KeyFigure(name, percent(count / total), f"{count:,} of {total:,}"))
        widgets.key_figures(*figures)
