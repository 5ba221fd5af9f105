"""The Compare page: models on the targets that they all forecast."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from covaudit.actions.audit import Audit
from covaudit.charts import comparison as comparison_charts
from covaudit.errors import InputError
from covaudit.labels import SIDE_SUFFIXES, natural
from covaudit.text.comparison import evidence_words, verdict_words
from covaudit.text.numbers import UNKNOWN, amount, counted, level_words, percent

from ... import links, picker, session, widgets, words
from .. import quantiles

_ALL_SERIES = "all series"
_MOST_ROWS_BY_DEFAULT = 200_000
_TARGETS = {"common": "Common to all models", "own": "Each model's own"}


def render() -> None:
    tracks = session.cached(picker.track_names)
    tracks = tracks[tracks["kind"] != "set"]
    if tracks.empty:
        raise InputError("Models are compared by their bands, and this store has only sets.")
    top = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        where, tracks = _selection(tracks)
        targets = links.select_box(
            "Targets", "targets", list(_TARGETS), default="common", format_func=_TARGETS.__getitem__
        )
        days = {"since": links.date_box("From", "since", width=140)}
        days["until"] = links.date_box("To", "until", width=140)
    models = _offered(tracks, "model")
    if len(models) > 2 or "model" in st.query_params:
        where["model"] = links.multiselect("Models", "model", models, placeholder="All") or models
        tracks = tracks[tracks["model"].isin(where["model"])]
    against = _baseline(tracks)
    if "series" in where and not days["since"]:
        days["since"] = _default_start(tracks, days["until"])
    common = targets == "common"
    options: dict[str, Any] = {"where": where, "common": common, **days}
    with st.spinner("Scoring…"):
        scores = session.cached(Audit.compare, ["model"], **options)
    scores = scores.assign(wis=scores["wis"].where(scores["unbounded"] == 0))
    scores = scores[scores["n"] > 0].sort_values("wis")
    units = tracks["unit"].unique()
    unit = units[0] if len(units) == 1 and pd.notna(units[0]) else None
    if len(units) > 1:  # even where each model keeps to one unit
        scores = scores.assign(wis=float("nan"))
    rivals = pd.DataFrame()
    if against and common and len(units) == 1:
        pairwise: dict[str, Any] = {"where": where, **days}
        paired = session.cached(Audit.compare, ["model"], against=against, **pairwise)
        rivals = paired[(paired["model"] != against) & (paired["n"] > 0)].sort_values(
            "skill", ascending=False
        )
    with top:
        if against and len(rivals) and rivals["difference"].notna().any():
            best = rivals.iloc[0].to_dict()
            words.headline(verdict_words(best, against), detail=evidence_words(best, against, unit))
            if scores["wis"].count() > 2:
                words.aside(f"On what all share, {_ranking(scores)}.")
        else:
            _headline(scores, unit, common=common)
        for model in scores[scores["unbounded"] > 0].to_dict("records"):
            words.notice(
                f"{model['model']} is not ranked: {model['unbounded']:,} of its "
                f"{counted(model['n'], 'forecast')} have an infinite band, so its WIS is infinite.",
                tone="warning",
            )
    if against and len(rivals):
        _differences(rivals, against, unit)
    if scores["wis"].notna().any():
        detail = "The weighted interval score charges for width, and for each miss by its distance."
        widgets.section_with_download("WIS and its parts", detail, scores, "wis")
        widgets.chart(
            comparison_charts.wis_chart,
            scores.dropna(subset="wis"),
            unit,
            alt="Each model's weighted interval score",
        )
    curves = session.cached(Audit.reliability, ["model"], **options)
    if len(units) > 1:
        curves = curves.assign(mpiw=float("nan"), interval_score=float("nan"))
    if curves["n_active"].any():
        _reliability(curves[curves["n_active"] > 0], unit)
    quantiles.render(session.cached(Audit.quantiles, ["model"], **options), "quantiles")


def _selection(tracks: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """One series unless a pool is asked for. It opens on the series with the most models."""
    model_counts = tracks.groupby("series", sort=False)["model"].nunique()
    pooled = "pool" in st.query_params
    first = str(model_counts.idxmax())
    series = links.select_box(
        "Series", "series", model_counts.index.tolist(), default=first, disabled=pooled
    )
    groups = session.cached(Audit.series_by_group)
    shared = sorted(name for name, members in groups.items() if len(members) > 1)
    pool = links.select_box("Or pooled over", "pool", [_ALL_SERIES, *shared], placeholder="No pool")
    where: dict[str, Any] = {}
    if pool is None:
        where["series"], tracks = series, tracks[tracks["series"] == series]
    elif pool != _ALL_SERIES:
        key, _, value = pool.partition("=")
        where[key], tracks = value, tracks[tracks["series"].isin(groups[pool])]
    horizons = _offered(tracks, "horizon")
    if horizon := links.select_box("Horizon", "horizon", horizons, placeholder="All"):
        where["horizon"], tracks = horizon, tracks[tracks["horizon"] == horizon]
    return where, tracks


def _baseline(tracks: pd.DataFrame) -> str | None:
    """By default the model that has run longest, which a new one has to beat."""
    oldest_first = tracks.sort_values(["first_day", "track_id"])["model"].unique().tolist()
    # A bound that is monitored under a name of its own is part of its model's forecast.
    models = [m for m in oldest_first if not m.endswith(SIDE_SUFFIXES)]
    if len(models) < 2:
        return None
    return links.lenient_select_box("Against", "against", sorted(models, key=natural), models[0])


def _differences(rivals: pd.DataFrame, against: str, unit: str | None) -> None:
    detail = (
        "Each on the targets and quantiles that it shares with the baseline. Below zero is better. "
        "The 95% interval allows for runs of days, and for series that move together."
    )
    widgets.section_with_download(f"Against {against}", detail, rivals, "against")
    header = ["Model", "Verdict", "Skill", "Difference in WIS", "95% interval", "Forecasts"]
    rows = []
    for row in rivals.to_dict("records"):
        ends = f"{amount(row['difference_low'])} to {amount(row['difference_high'], unit)}"
        interval = ends if pd.notna(row["difference_low"]) else UNKNOWN
        figures = percent(row["skill"]), amount(row["difference"], unit), interval
        rows.append([row["model"], row["verdict"], *figures, f"{row['n']:,}"])
    widgets.plain_table(header, rows, numbers=header[2:])


def _ranking(scores: pd.DataFrame) -> str:
    best, second = scores.dropna(subset="wis").to_dict("records")[:2]
    if lead := 1 - best["wis"] / second["wis"] if second["wis"] else 0:
        return f"{best['model']} scores best, {lead:.1%} ahead of {second['model']}"
    return f"{best['model']} and {second['model']} score the same"


def _default_start(tracks: pd.DataFrame, until: date | None) -> date | None:
    """None, unless the series is so long that the page should not open on all of it."""
    if tracks.empty:
        return None
    span = picker.day_span(tracks)
    # Back from the end of the model that stopped first, so that every model takes part.
    ended = date.fromisoformat(tracks.groupby("model")["last_day"].max().min())
    last = min(until or ended, ended)
    forecasts = int(tracks["forecasts"].sum())
    first = picker.start_of_newest(last, _MOST_ROWS_BY_DEFAULT, of=forecasts, span=span)
    if first == span[0]:
        return None
    words.say(f"Scored from {first}. This long log starts on {span[0]}: set From for more.")
    return first


def _offered(tracks: pd.DataFrame, key: str) -> list[str]:
    """These tracks' values, and any chosen for another series, so that it can be taken off."""
    known = session.cached(picker.track_names)[key].unique()
    chosen = set(st.query_params.get_all(key)) & set(known)
    return sorted({*tracks[key].unique(), *chosen} - {""}, key=natural)


def _headline(scores: pd.DataFrame, unit: str | None, *, common: bool) -> None:
    ranked = scores.dropna(subset="wis").to_dict("records")
    if scores.empty:
        fewer = "Choose fewer models, or each model's own targets."
        words.headline(
            "No scored targets to compare on", detail=fewer if common else "Widen the days."
        )
    elif not ranked:
        advice = "WIS cannot be added up across units or infinite bands. Choose one series."
        words.headline("These models compare by reliability only", detail=advice)
    elif len(ranked) == 1:
        (only,) = ranked
        words.headline(
            f"{only['model']} is the only model {'here' if len(scores) == 1 else 'with a WIS'}",
            detail=f"Its WIS is {amount(only['wis'], unit)} on {counted(only['n'], 'forecast')}.",
        )
    else:
        best = ranked[0]
        basis = "for targets that every model forecast" if common else "of its own"
        words.headline(
            _ranking(scores),
            detail=f"Its WIS is {amount(best['wis'], unit)}, on {counted(best['n'], 'forecast')} "
            f"{basis}. This is a ranking on these rows, not a test.",
        )
        if not common:
            words.notice("A model that forecast easier targets looks better here.", tone="warning")
        if scores["quantiles"].round(6).nunique() > 1:
            words.notice(
                "These models give different numbers of quantiles, so their WIS is not like for "
                "like. The interval scores below compare them level by level.",
                tone="warning",
            )


def _reliability(curves: pd.DataFrame, unit: str | None) -> None:
    detail = "Under the diagonal, a band covers less than it promises."
    detail += " Upright lines are 95% intervals."
    detail += f" Widths and scores are in {unit}." if unit else ""
    widgets.section_with_download("Reliability", detail, curves, "reliability")
    left, right = st.columns(2, gap="large")
    with left:
        widgets.chart(comparison_charts.reliability_chart, curves, alt="Reliability curves")
    header = ["Level", "Model", "Coverage", "Rows", "Mean width", "Interval score"]
    ordered = curves.sort_values(
        ["level", "unbounded", "interval_score"], ascending=[False, True, True]
    )
    rows = []
    for row in ordered.to_dict("records"):
        coverage = percent(row["picp_active"]), f"{row['n_active']:,}"
        sharpness = [
            "∞" if row["unbounded"] else amount(row[n]) for n in ("mpiw", "interval_score")
        ]
        rows.append([level_words(row["level"]), row["model"], *coverage, *sharpness])
    with right, st.container(height=400 if len(rows) > 9 else "content", border=False):
        widgets.plain_table(header, rows, numbers=header[2:])
