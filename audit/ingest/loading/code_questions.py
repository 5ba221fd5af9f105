"""Refusing a load with a question where a value may be a code for "none", such as −9999."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from ... import frames
from ...key_codes import starts_run
from ...series.evidence import CODES, Evidence
from ...series.learning import looks_like_a_code
from ...series.stamp_sets import NO_STAMPS
from ...series.stamps import as_written
from ...store.catalog import Catalog
from ..parsing.codes import LARGE_CODE, code_question, is_far_out, is_large_code
from .entries import LogRows
from .resolve_keys import Fate

_FEWEST, _FEWEST_OTHERS = 3, 20  # rows that make a pattern, and that it stands out from
_FAR_OUT_OF_ANY = 100  # times the other values, for a number that is no usual code


class _Suspect(NamedTuple):
    series: int
    actual: float
    times: int


def ask_about_codes(catalog: Catalog, evidence: Evidence, rows: LogRows, source: str) -> None:
    """A value that recurs, far beyond the series' other actuals and its bands, may mean "none"."""
    _ask_about_coded_forecasts(catalog, rows.forecasts, source)
    if rows.actuals.empty:
        return
    actuals = frames.with_columns(frames.only(rows.actuals, "series", "actual"), "actual")
    actuals = frames.keep(actuals, (rows.actuals["fate"] == Fate.USED) & actuals["actual"].notna())
    if actuals.empty:
        return
    for suspect in chain(
        _usual_codes(evidence, actuals, rows),
        _other_codes(actuals, rows),
        _only_negatives(actuals, rows),
    ):
        if (series := catalog.series[suspect.series]).declarations.get("missing") != []:
            having = rows.actuals[rows.actuals["series"] == series.id]
            code = as_written(having[having["actual"] == suspect.actual], "actual")[0]
            raise code_question(
                f"With {source}, the actual of {series.name!r} is {code:.10g} at "
                f"{suspect.times:,} times",
                code,
            )


def _usual_codes(evidence: Evidence, actuals: pd.DataFrame, rows: LogRows) -> Iterator[_Suspect]:
    """The evidence counts a code in earlier loads too."""
    if not (coded := looks_like_a_code(actuals["actual"])).any():
        return
    suspects = frames.keep(actuals, coded).drop_duplicates()
    suspects["times"] = [
        evidence.sets[series].get(f"{CODES}{actual}", NO_STAMPS).size
        for series, actual in suspects.itertuples(index=False)
    ]
    if (suspects := suspects[suspects["times"] > 1]).empty:
        return
    ranges = _ranges(suspects["series"], actuals[~coded], rows.forecasts)
    lowest, highest = ranges["min"].fillna(0).to_numpy(), ranges["max"].fillna(0).to_numpy()
    code = suspects["actual"].to_numpy()
    is_far = is_far_out(code, lowest, highest) & ranges["min"].notna().to_numpy()
    # Net load or profit may come near −9999, but does not stop at that very number twice.
    is_far |= (code <= -LARGE_CODE) & (code < lowest)
    yield from map(_Suspect._make, suspects[is_far].itertuples(index=False))


def _other_codes(actuals: pd.DataFrame, rows: LogRows) -> Iterator[_Suspect]:
    """A series' actual of the largest size, if it recurs and dwarfs many others.

    The actuals are sorted by series.
    """
    series, value = actuals["series"].to_numpy(), actuals["actual"].to_numpy()
    starts, size = np.flatnonzero(starts_run(series)), abs(value)
    lengths, largest = np.diff(starts, append=len(size)), np.maximum.reduceat(size, starts)
    places = np.flatnonzero(size == largest.repeat(lengths))
    firsts = places.searchsorted(starts)
    size[places], repeats = np.nan, np.diff(firsts, append=len(places))
    is_lopsided = (repeats >= _FEWEST) & (lengths - repeats > _FEWEST_OTHERS)
    is_lopsided &= largest / _FAR_OUT_OF_ANY > np.fmax.reduceat(size, starts)
    if not is_lopsided.any():
        return
    suspects = actuals.take(places[firsts][is_lopsided]).assign(times=repeats[is_lopsided])
    others = _ranges(suspects["series"], actuals[~np.isnan(size)], rows.forecasts).abs().max(axis=1)
    is_far = (others > 0) & (_FAR_OUT_OF_ANY * others < largest[is_lopsided])
    yield from map(_Suspect._make, suspects[is_far.to_numpy()].itertuples(index=False))


def _only_negatives(actuals: pd.DataFrame, rows: LogRows) -> Iterator[_Suspect]:
    """A large negative value that recurs, where no other actual and no bound is below zero."""
    if not (is_low := actuals["actual"] <= -LARGE_CODE).any():
        return
    low = actuals[is_low].groupby("series", as_index=False)["actual"].agg(["min", "max", "size"])
    low = low[(low["min"] == low["max"]) & (low["size"] >= _FEWEST)].drop(columns="max")
    if len(low):
        is_far = _ranges(low["series"], actuals[~is_low], rows.forecasts)["min"] >= 0
        yield from map(_Suspect._make, low[is_far.to_numpy()].itertuples(index=False))


def _ranges(series: pd.Series, actuals: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
    """For each of the series, the `min` and `max` of these actuals and of its proper bands."""
    bands = frames.with_columns(
        frames.only(forecasts, "series", "lower", "upper"), "series", "lower", "upper"
    )
    bands = bands[bands["series"].isin(series) & (bands["lower"] != bands["upper"])]
    bounds = bands.melt("series", value_name="actual")
    is_proper = np.isfinite(bounds["actual"]) & ~looks_like_a_code(bounds["actual"])
    values = pd.concat([actuals[actuals["series"].isin(series)], bounds[is_proper]])
    return values.groupby("series")["actual"].agg(["min", "max"]).reindex(series)


def _ask_about_coded_forecasts(catalog: Catalog, forecasts: pd.DataFrame, source: str) -> None:
    """A model that failed may log a usual code as both bounds, or as its point."""
    if "lower" not in forecasts:
        return
    lower, upper, series = (forecasts[name].to_numpy() for name in ("lower", "upper", "series"))
    for name, values in frames.arrays(forecasts, "lower", "point").items():
        coded = np.flatnonzero(lower == upper) if name == "lower" else np.arange(len(values))
        if not len(coded := coded[is_large_code(values[coded])]):
            continue
        suspects = forecasts.take(coded)
        suspects = suspects[(suspects["fate"] == Fate.USED) & suspects["new"]]
        written = zip(suspects["series"], as_written(suspects, name), suspects[name], strict=True)
        for id_, code, value in sorted({*written}):
            bounds = np.append(lower[series == id_], upper[series == id_])
            others = bounds[np.isfinite(bounds) & (abs(bounds) != abs(code))]
            others = others if code == value else -others
            is_far = is_far_out(code, others.min(initial=0), others.max(initial=0))
            if is_far and catalog.series[id_].declarations.get("missing") != []:
                raise code_question(
                    f"In {source}, a forecast of {catalog.series[id_].name!r} is {code:.10g}", code
                )
