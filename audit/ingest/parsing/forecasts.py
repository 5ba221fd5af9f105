"""The forecasts in a batch: bands, long-form quantiles or prediction sets."""

import ast
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from ...arrays import Bools, Floats, Runs, constant, long_runs, pick
from ...levels import DIGITS, parse_level
from ..mapping.bands import Band
from ..readers.batches import cell_text
from .cells import Cells, Faults, Fields, categorical, identifier, repeated
from .numbers import BLANKS

_PYTHON_DICT = re.compile(r"\{['\d]")  # as pandas writes one to a CSV file
# A class as Python and numpy print one: in single quotes, or a number.
_PRINTED = re.compile(r"(?<![^\s,])(?:'([^'\\]*)'|(-?\d+(?:\.\d+)?)\.?)(?![^\s,])")


@dataclass(frozen=True)
class Forecasts:
    """One forecast for each row where it is `present` and has no fault."""

    fields: Fields
    present: Bools
    faults: Faults


def read_forecasts(cells: Cells) -> Iterator[Forecasts]:
    if cells.plan.has("prediction_set"):
        yield _sets(cells)
    elif cells.plan.has("value"):
        yield _long_form(cells)
    for band in cells.plan.bands:
        yield _band(cells, band)


def _shape(kind: str, level: Floats, quantiles: tuple[Floats, Floats], *bounds: Floats) -> Fields:
    return {
        "kind": repeated(kind, len(level)),
        "level": level,
        "lower_quantile": quantiles[0],
        "upper_quantile": quantiles[1],
        "lower": bounds[0],
        "upper": bounds[1],
    }


def _quantile(text: str) -> float:
    if text.lower() in BLANKS:
        return math.nan
    value = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    if not 0 <= value <= 1:
        raise ValueError(text)
    return round(value, DIGITS + 1)


def _level(text: str) -> float:
    return math.nan if text.lower() in BLANKS else parse_level(normalize("NFKC", text))


def _shares(cells: Cells, role: str, faults: Faults) -> Floats:
    if not cells.plan.has(role):
        return constant(np.nan, cells.rows)
    codes, values = cells.parsed(role, _level if role == "level" else _quantile, math.nan, faults)
    return pick(np.array(values, np.float64), codes)


def row_levels(cells: Cells, band: Band, faults: Faults) -> tuple[Floats, Floats, Floats]:
    """Any two of level, lower and upper quantile give the third. A level alone is central."""
    given = [_shares(cells, role, faults) for role in ("level", "lower_quantile", "upper_quantile")]
    runs = long_runs(*given) or Runs.of(np.ones(cells.rows, bool))
    level, low, high = (column[runs.heads] for column in given)
    if band.lower is None:
        low[:] = 0
    if band.upper is None:
        high[:] = 1
    level = np.where(np.isnan(level), np.round(high - low, DIGITS), level)
    low = np.where(np.isnan(low), np.where(np.isnan(high), (1 - level) / 2, high - level), low)
    high = np.where(np.isnan(high), low + level, high)
    low, high = np.round(low, DIGITS + 1) + 0.0, np.round(high, DIGITS + 1)
    faults.add(runs.spread(np.isnan(level)), "the level is blank")
    fits = (np.abs(high - low - level) < 10**-DIGITS) & (low >= 0) & (high <= 1)
    fits &= (level > 0) & (level < 1)
    faults.add(runs.spread(~fits), "the level and the quantiles disagree")
    return runs.spread(level), runs.spread(low), runs.spread(high)


def _band(cells: Cells, band: Band) -> Forecasts:
    faults, rows = Faults(cells.rows), cells.rows
    read = {column: cells.numbers(column, faults) for column in band.columns}
    present = faults.bad.copy()
    for column, values in read.items():
        if column in cells.plan.header:  # a bound set to a constant makes no forecast by itself
            present |= ~np.isnan(values)
    if band.quantiles:
        level, low, high = (constant(value, rows, float) for value in (band.level, *band.quantiles))
    else:
        level, low, high = row_levels(cells, band, faults)

    def close(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return _unless(low == 0, -np.inf, lower), _unless(high == 1, np.inf, upper)

    blank = constant(np.nan, rows)
    lower, upper = close(read.get(band.lower or "", blank), read.get(band.upper or "", blank))
    for role, name, values in (("lower", band.lower, lower), ("upper", band.upper, upper)):
        absent = np.isnan(values)
        cure = f" (if it has one, add --map {role}=)" if absent.all() else ""
        faults.add(absent, f"{name} is blank, but the band has two sides{cure}")
    kind = "quantile" if band.is_quantile else "interval"
    fields = _shape(kind, level, (low, high), lower, upper)
    for role, text in (("model", band.model), ("horizon", band.horizon)):
        if text:
            fields[role] = repeated(text, rows)
    if band.point:
        fields["point"] = finite(cells.numbers(band.point, faults))
    if cells.plan.has("served_lower") or cells.plan.has("served_upper"):
        served = [
            cells.numbers(cells.name_of(role), faults)
            if cells.plan.has(role) and not band.is_quantile
            else blank
            for role in ("served_lower", "served_upper")
        ]
        logged = ~(np.isnan(served[0]) & np.isnan(served[1]))
        for role, values in zip(("served_lower", "served_upper"), close(*served), strict=True):
            faults.add(logged & np.isnan(values), f"{role} is blank, but the band has two sides")
            fields[role] = np.where(logged, values, np.nan)
    return Forecasts(fields, present, faults)


def finite(values: Floats) -> Floats:
    return _unless(np.isinf(values), np.nan, values)


def _unless(rows: Bools, stand_in: float, values: Floats) -> Floats:
    return np.where(rows, stand_in, values) if rows.any() else values


def _long_form(cells: Cells) -> Forecasts:
    """Each row as a lone quantile. They are paired later, since a partner may be far away."""
    faults = Faults(cells.rows)
    value = cells.numbers(cells.name_of("value"), faults)
    quantile = _shares(cells, "quantile", faults)
    present = faults.bad | ~np.isnan(value) | ~np.isnan(quantile)
    faults.add(np.isnan(value), f"{cells.name_of('value')} is blank")
    reason = f"{cells.name_of('quantile')} is not a quantile between 0 and 1"
    faults.add(~((quantile > 0) & (quantile < 1)), reason, cells.of("quantile"))
    return Forecasts(
        _shape("quantile", quantile, (quantile, quantile), value, value), present, faults
    )


def _members(text: str) -> str:
    if text in ("set()", "{}"):
        return "[]"
    if text.startswith(("[", "{")):
        members = _listed(text)
    elif "|" not in text and re.search("[,;]", text):  # one class, or several?
        raise ValueError(text)
    else:
        members = [*text.split("|")]
    return _storable(sorted({identifier(cell_text(member)) for member in members} - {""}))


def _listed(text: str) -> list[object]:
    """A JSON list, or a list, set or array as pandas writes one to a CSV file."""
    try:
        members = json.loads(text)
    except ValueError:
        inner = text[1:-1]
        if text[0] + text[-1] not in ("[]", "{}") or _PRINTED.sub("", inner).strip(", \n"):
            raise
        return [quoted or number for quoted, number in _PRINTED.findall(inner)]
    if not isinstance(members, list) or any(isinstance(item, list | dict) for item in members):
        raise ValueError(text)
    return members


def _probabilities(text: str) -> str:
    if text.lower() in BLANKS:
        return ""
    try:
        found = (ast.literal_eval if _PYTHON_DICT.match(text) else json.loads)(text)
        shares = {
            identifier(cell_text(k)): float(p) for k, p in dict(found).items() if p is not None
        }
    except (TypeError, OverflowError, SyntaxError, MemoryError):
        raise ValueError(text) from None
    if not shares or not all(0 <= share <= 1 for share in shares.values()):
        raise ValueError(text)
    return _storable(shares)


def _storable(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text.encode().decode()  # refuses the half characters that JSON escapes allow


def _sets(cells: Cells) -> Forecasts:
    """A blank cell is the empty set, which is how a|b|c spells it. Dropping it would flatter."""
    faults = Faults(cells.rows)
    level, blank = _shares(cells, "level", faults), np.full(cells.rows, np.nan)
    faults.add(np.isnan(level), "the level is blank")
    fields = _shape("set", level, (blank, blank), blank, blank)
    for role, parse in (("prediction_set", _members), ("probabilities", _probabilities)):
        if cells.plan.has(role):
            fields[role] = categorical(*cells.parsed(role, parse, "", faults))
    return Forecasts(fields, np.ones(cells.rows, bool), faults)
