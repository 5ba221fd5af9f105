"""Where a track fails: by hour, group, lead time and width, and the map of its misses."""

from collections.abc import Iterator

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from covaudit.actions.audit import Audit
from covaudit.explain import coverage_charts, row_charts
from covaudit.explain.cells import cells_words
from covaudit.explain.figures import percent

from .. import links, session, widgets, words
from ..widgets import Figure
from .track_range import Range

SET_GROUPS = ("class", "set_size")
_MOST_GROUPS_TRIED = 8
_MOST_LINES = 20


def render(shown: Range) -> None:
    track, places = shown.track, _halves()
    by_hour = shown.ask(Audit.judged_cells, "hour")
    if len(by_hour) > 1:
        with next(places):
            _cells(shown, by_hour, "hour", "hour of day", axis=f"Hour ({track.clock})")
    _groups(shown, places)
    same = [] if _lead_times(shown, places) else ["lead time"]
    if not track.sets and not track.one_sided and not _widths(shown, places):
        same.append("width")
    if same:
        words.say(f"There is only one {' and one '.join(same)} to split coverage by.", quiet=True)
    if len(by_hour) > 1:
        cells, title = shown.ask(Audit.coverage, ["day", "hour"]), "Misses by day and hour"
        widgets.section_with_download(
            title, f"Hours are {track.clock}.", cells, f"{track.name} map"
        )
        widgets.chart(row_charts.miss_map(cells, sets=track.sets), alt="Misses by day and hour")


def _halves() -> Iterator[DeltaGenerator]:
    while True:
        yield from st.columns(2, gap="large")


def _cells(shown: Range, cells: pd.DataFrame, key: str, title: str, *, axis: str = "") -> None:
    """Without a title for its `axis`, each value gets a line, and only the lowest are drawn."""
    if cells.empty:
        words.section(f"Coverage by {title}", detail="Nothing is scored in these days.")
        return
    detail, drawn = cells_words(cells, key), cells
    if not axis and len(cells) > _MOST_LINES:
        drawn = cells.sort_values(["picp_high", "value"]).head(_MOST_LINES)
        detail += f" The lowest {_MOST_LINES} of {len(cells):,} are drawn."
    widgets.section_with_download(
        f"Coverage by {title}", detail, cells, f"{shown.track.name} by {key}"
    )
    drawn = drawn.assign(value=drawn["value"].replace("", "(none)"))
    chart = coverage_charts.cells_chart(drawn, shown.track.level, title=axis)
    widgets.chart(chart, alt="Coverage with 95% intervals")


def _groups(shown: Range, places: Iterator[DeltaGenerator]) -> None:
    """Opens on the group whose worst value is most clearly low."""
    keys = session.ask(Audit.groups)
    keys = [key for key in keys if not (shown.track.sets and key in SET_GROUPS)]
    tried = {key: shown.ask(Audit.judged_cells, key) for key in keys[:_MOST_GROUPS_TRIED]}
    # A group with a value for every row, such as a hub's dates, splits nothing.
    varied = [key for key, cells in tried.items() if 1 < len(cells) < cells["n"].sum()]
    options = sorted(varied, key=lambda key: tried[key]["picp_high"].min())
    if not (options := options + keys[_MOST_GROUPS_TRIED:]):
        return
    with next(places), words.calmly():
        drawing, key = st.container(), options[0]
        if len(options) > 1:
            key = str(links.choice("Group", "by", options, default=key, width=220))
        with drawing:
            _cells(shown, shown.ask(Audit.judged_cells, key).sort_values("picp_active"), key, key)


def _lead_times(shown: Range, places: Iterator[DeltaGenerator]) -> bool:
    """The same series, model and level at its other horizons."""
    siblings = {key: value for key, value in shown.track.where.items() if key != "horizon"}
    cells = shown.ask(Audit.judged_cells, "horizon", where=siblings)
    if len(cells) > 1:
        with next(places):
            short = cells["value"].str.len().max() <= 4
            _cells(shown, cells, "horizon", "lead time", axis="Horizon" if short else "")
    return len(cells) > 1


def _widths(shown: Range, places: Iterator[DeltaGenerator]) -> bool:
    cells = shown.ask(Audit.judged_cells, "width_bin")
    # Rounding alone spreads a band of fixed width over several fifths.
    varied = bool(cells["mpiw"].max() > 1.02 * cells["mpiw"].min())
    if varied:
        with next(places):
            _cells(shown, cells, "width_bin", "width", axis="Fifth, narrowest to widest")
    return varied


def sets(shown: Range) -> None:
    """What takes the place of the band for prediction sets."""
    places = _halves()
    by_class, by_size = (shown.ask(Audit.judged_cells, key) for key in SET_GROUPS)
    if by_size.empty:
        return
    with next(places):
        _cells(shown, by_class, "class", "true class")
    with next(places):
        _cells(shown, by_size, "set_size", "set size", axis="Classes in the set")
    with next(places):
        words.section("Set sizes", detail="Small sets are useful ones.")
        widgets.chart(coverage_charts.sizes_chart(by_size), alt="The share of sets of each size")
    counts = by_size.set_index(by_size["value"].astype(int))["n"]
    classes = session.ask(Audit.class_count, shown.track.id)
    with next(places):
        words.section("Empty, single and full sets", detail=f"There are {classes:,} classes.")
        widgets.figures(
            *(
                Figure(
                    name,
                    percent(counts.get(size, 0) / counts.sum()),
                    f"{counts.get(size, 0):,} of {counts.sum():,}",
                )
                for name, size in (("Empty", 0), ("Single", 1), ("Full", classes))
            )
        )
        words.say("An empty set always misses; a full one always covers.", quiet=True)
