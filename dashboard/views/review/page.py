"""The Review page: a period beside the one before, for whoever answers for the forecasts."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts.palette import GREEN, VERMILION
from covaudit.labels import TRACK_KEYS, natural
from covaudit.named_periods import LENGTHS
from covaudit.text.dates import clock_time
from covaudit.text.metrics import TOTALS, total_text
from covaudit.text.names import subject_name
from covaudit.text.numbers import UNKNOWN, amount, percent
from covaudit.text.reviews import delivery_words, uneven_words

from ... import links, picker, session, widgets, words
from ...parts import part
from . import reserve

Row = Mapping[Any, Any]
_PAGE_SIZE = 20


def render() -> None:
    tracks, top = session.cached(picker.track_names), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        when = st.container(horizontal=True, width="content")
        where = {}
        for key in TRACK_KEYS:
            values = sorted({*tracks[key]} - {""}, key=natural)
            if len(values) > 1 or key in st.query_params:
                spelled = {value: picker.label_words(key, value) for value in values}
                if chosen := links.select_box(
                    key.title(), key, values, placeholder="All", format_func=spelled.__getitem__
                ):
                    where[key] = chosen
        with when:
            length = links.select_box(
                "Length", "length", [*LENGTHS], "quarter", format_func=str.title, width=130
            )
            known, usual = session.cached(Audit.review_periods, str(length), where=where)
            period = links.lenient_select_box(
                "Period", "period", known, links.pinned(repr((length, where)), usual), width=150
            )
    with st.spinner("Adding up…"):
        table = session.cached(Audit.review, period, where=where)
    with top:
        if table.empty:
            words.headline(f"Nothing was scored in {period}", detail="Choose another period.")
            return
        answer, detail = delivery_words(table)
        words.headline(answer, detail=detail)
        if uneven := uneven_words(table):
            words.notice(uneven)
    _delivered(table)
    with words.errors_shown():
        reserve.render(tracks[tracks["track_id"].isin(table["track_id"][table["n"] > 0])], table)
    with words.errors_shown():
        _episodes(session.cached(_largest_episodes, period, where))
    with words.errors_shown():
        _savings(session.cached(Audit.savings, period, where=where))


def _largest_episodes(audit: Audit, period: str, where: dict[str, str]) -> pd.DataFrame:
    reviewed = session.cached(Audit.review, period, where=where)
    return audit.largest_episodes(period, where=where, reviewed=reviewed)


def _track_link(row: Row, **view: str) -> object:
    query = links.track_query(row)
    return (
        links.link(subject_name(query), "track", query | view)
        if query["series"]
        else subject_name(query)
    )


def _beside(now: str, before: str, *, word: str = "was") -> object:
    return words.tag("span", now, " ", words.quiet(f"{word} {before}") if before != UNKNOWN else "")


def _totals(table: pd.DataFrame) -> dict[str, str]:
    """The heading of each total that some row has."""
    known = [name for name in TOTALS if table.filter(regex=f"^{name}").notna().any(axis=None)]
    return {name: name.capitalize() for name in known}


@part
def _delivered(table: pd.DataFrame) -> None:
    period, before = table.iloc[0][["period", "period_before"]]
    detail = (
        f"Worst first, each beside {before}. The floor is the one that reports use. Shortfall is "
        "how far actuals lay above the band in all, and surplus how far below."
    )
    widgets.section_with_download("What was delivered", detail, table, f"review {period}")
    totals, lines = _totals(table), []
    for row in links.paged(table, _PAGE_SIZE, "page").to_dict("records"):
        word, tone = ("● delivered", GREEN) if row["delivered"] else ("▼ fell short", VERMILION)
        state = (
            UNKNOWN
            if pd.isna(row["delivered"])
            else words.tag("span", word, kind="badge", tone=tone)
        )
        coverage = _beside(*(percent(row[f"picp_active{end}"]) for end in ("", "_before")))
        sums = (
            _beside(*(total_text(name, row, row["unit"], end) for end in ("", "_before")))
            for name in totals
        )
        counted = percent(row["floor"]), f"{row['n_active']:,}"
        lines.append([_track_link(row), state, coverage, *counted, *sums])
    header = ["Track", "Result", "Coverage", "Floor", "Rows", *totals.values()]
    widgets.plain_table(header, lines, numbers=header[2:])
    if "cost" not in totals:
        words.aside("For costs, give prices under [[costs]] in the settings file.")


def _episodes(episodes: pd.DataFrame) -> None:
    if episodes.empty:
        return
    detail = "Runs of misses. A cost here is that of the misses alone."
    widgets.section_with_download("The largest episodes", detail, episodes, "episodes")
    columns: dict[str, list[object]] = {}
    for row in episodes.to_dict("records"):
        first, last = (clock_time(row[end]) for end in ("first", "last"))
        explanation = row["explanation"] if pd.notna(row["explanation"]) else UNKNOWN
        explanation += " (It covers only a part of this run.)" * (
            row["status"] == "partly explained"
        )
        cells = {
            "Track": _track_link(row, since=first[:10], until=last[:10]),
            "From": first,
            "To": last,
            "Misses": f"{row['misses']:,}",
            "Above": f"{row['above']:,}",
            "Outside in all": amount(row["size"], row["unit"] if pd.notna(row["unit"]) else None),
            "Cost": total_text("cost", row, None),
            "Explanation": explanation,
        }
        for name, cell in cells.items():
            columns.setdefault(name, []).append(cell)
    columns = {name: cells for name, cells in columns.items() if {*cells} != {UNKNOWN}}
    numbers = ["Misses", "Above", "Outside in all", "Cost"]
    widgets.plain_table([*columns], [*zip(*columns.values(), strict=True)], numbers=numbers)


@part
def _savings(savings: pd.DataFrame) -> None:
    title = "What corrections saved"
    if savings.empty:
        words.section(title, detail="No correction changed a band in this period.")
        return
    detail = "The corrected band beside the raw one, on the same rows."
    if (savings["basis"] == "replayed").any():
        detail += " Replayed means that the log holds no served bounds: it would have saved this."
    widgets.section_with_download(title, detail, savings, "savings")
    totals, lines = _totals(savings), []
    for row in links.paged(savings, _PAGE_SIZE, "pools").to_dict("records"):
        sides = ("_after", "_before")
        cells = [_beside(*(percent(row[f"picp_active{side}"]) for side in sides), word="raw")]
        for name in totals:
            cells.append(
                _beside(*(total_text(name, row, row["unit"], s) for s in sides), word="raw")
            )
        if "cost" in totals:
            cells.append(total_text("cost", row, None, "_saved"))
        lines.append([_track_link(row), row["basis"], f"{row['n']:,}", *cells])
    header = [
        "Track",
        "Basis",
        "Rows",
        "Coverage",
        *totals.values(),
        *["Saved"] * ("cost" in totals),
    ]
    widgets.plain_table(header, lines, numbers=header[2:])
