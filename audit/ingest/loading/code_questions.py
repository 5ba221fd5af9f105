"""Refusing a load with a question where a value may be a code for "none", such as −9999."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import pandas as pd

from ... import frames
from ...key_codes import starts_run
from ...series.evidence import CODES, Evidence
from ...series.learning import looks_like_a_code
from ...series.stamp_sets import NO_STAMPS
from ...series.stamps import as_written
from ...stats.misfit import peaks
from ...store.catalog import Catalog
from ..parsing.codes import LARGE_CODE, code_question, is_far_out
from .entries import LogRows
from .resolve_keys import Fate

_FEWEST, _FEWEST_OTHERS = 3, 20  # rows that make a pattern, and that it stands out from
_PLAIN_CODE = -9999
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
    actuals = frames.select(rows.actuals, "series", "actual")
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
            when = f"at {suspect.times:,} times" if suspect.times > 1 else "once"
            raise code_question(
                f"With {source}, the actual of {series.name!r} is {code:.10g} {when}", code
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
    # Once may be enough for a large negative one, where a lone 999 may well be a day's sales.
    if (suspects := suspects[(suspects["times"] > 1) | (suspects["actual"] <= -LARGE_CODE)]).empty:
        return
    ranges = _ranges(suspects["series"], actuals[~coded], rows.forecasts)
    code = suspects["actual"]
    # Net load or profit may come near −9999, but does not stop at that very number twice.
    is_lowest = (code <= -LARGE_CODE) & (code < ranges["min"].fillna(0)) & (suspects["times"] > 1)
    others = suspects["series"].map(actuals["series"][~coded].value_counts()).fillna(0)
    is_telling = (suspects["times"] > 1) | _is_telling(code, others)
    is_far = is_far_out(code, ranges["min"], ranges["max"])
    is_far |= ranges["min"].isna() & (code <= _PLAIN_CODE)
    yield from _listed(suspects[is_lowest | is_far & is_telling])


def _is_telling(code: pd.Series, others: pd.Series) -> pd.Series:
    """Whether a code that comes once says much. A day's few other values may all be smaller."""
    return (others > _FEWEST_OTHERS) | (code <= _PLAIN_CODE)


def _other_codes(actuals: pd.DataFrame, rows: LogRows) -> Iterator[_Suspect]:
    """A series' actual of the largest size, if it recurs and dwarfs many others.

    The actuals are sorted by series.
    """
    series, values = frames.arrays(actuals, "series", "actual").values()
    peak = peaks(starts_run(series), values)
    is_lopsided = (peak.repeats >= _FEWEST) & (peak.others > _FEWEST_OTHERS)
    if not (is_lopsided := is_lopsided & (peak.largest / _FAR_OUT_OF_ANY > peak.runner_up)).any():
        return
    suspects = actuals.take(peak.first).assign(times=peak.repeats)[is_lopsided]
    size = suspects["actual"].abs()
    smaller = actuals["actual"].abs() < actuals["series"].map(size.set_axis(suspects["series"]))
    others = _ranges(suspects["series"], actuals[smaller], rows.forecasts).abs().max(axis=1)
    yield from _listed(suspects[(others > 0) & (_FAR_OUT_OF_ANY * others < size)])


def _only_negatives(actuals: pd.DataFrame, rows: LogRows) -> Iterator[_Suspect]:
    """A large negative value that recurs, where no other actual and no bound is below zero."""
    if not (is_low := actuals["actual"] <= -LARGE_CODE).any():
        return
    low = actuals[is_low].groupby("series", as_index=False)["actual"].agg(["min", "max", "size"])
    low = low[(low["min"] == low["max"]) & (low["size"] >= _FEWEST)].drop(columns="max")
    if len(low):
        lowest = _ranges(low["series"], actuals[~is_low], rows.forecasts)["min"]
        yield from _listed(low[lowest >= 0])


def _listed(suspects: pd.DataFrame) -> Iterator[_Suspect]:
    return map(_Suspect._make, suspects.itertuples(index=False))


def _ranges(series: pd.Series, actuals: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
    """For each of the series, the `min` and `max` of these actuals and of its proper bands."""
    bands = frames.select(forecasts, "series", "lower", "upper")
    bands = bands[bands["series"].isin(series) & (bands["lower"] != bands["upper"])]
    bounds = bands.melt("series", value_name="actual")
    is_proper = (bounds["actual"].abs() < math.inf) & ~looks_like_a_code(bounds["actual"])
    values = pd.concat([actuals[actuals["series"].isin(series)], bounds[is_proper]])
    ranges = values.groupby("series")["actual"].agg(["min", "max"])
    return ranges.reindex(series).set_axis(series.index)


def _ask_about_coded_forecasts(catalog: Catalog, forecasts: pd.DataFrame, source: str) -> None:
    """A model that failed may log a usual code as a bound, or as its point."""
    if "lower" not in forecasts:
        return
    for name in filter(forecasts.__contains__, ("lower", "upper", "point")):
        if not (is_coded := looks_like_a_code(values := forecasts[name])).any():
            continue
        # One large code is enough to ask about, where a 99 may well be a count.
        if (coded := values[is_coded].loc[lambda code: code.abs() >= LARGE_CODE]).empty:
            continue
        suspects = forecasts.loc[coded.index]
        suspects = suspects[(suspects["fate"] == Fate.USED) & suspects["new"]]
        if name != "point":  # close to its other bound it is not far out, which is quick to see
            ratio = suspects["lower"] / suspects["upper"]
            suspects = suspects[~ratio.between(0.5, 2) | (ratio == 1)]
        if suspects.empty:
            continue
        ids, code = suspects["series"], pd.Series(as_written(suspects, name), suspects.index)
        bands = forecasts.loc[forecasts["series"].isin(ids), ["series", "lower", "upper"]]
        bounds = bands.melt("series").set_index("series")["value"]
        bounds = bounds[(bounds.abs() < math.inf) & ~bounds.abs().isin(code.abs())]
        others = bounds.groupby("series").agg(["min", "max", "size"]).reindex(ids, fill_value=0)
        others, sign = others.set_axis(ids.index), code / suspects[name]
        ends = others[["min", "max"]].mul(sign, axis=0).assign(zero=0)
        is_far = is_far_out(code, ends.min(axis=1), ends.max(axis=1))
        if name != "point":  # one band may well end at 999, and few others say little
            is_far &= _is_telling(code, others["size"]) | (suspects["lower"] == suspects["upper"])
        for id_, found in sorted({*zip(ids[is_far], code[is_far], strict=True)}):
            if (series := catalog.series[id_]).declarations.get("missing") != []:
                raise code_question(
                    f"In {source}, a forecast of {series.name!r} is {found:.10g}", found
                )
