"""The forecasts in a batch: bands, long-form quantiles or prediction sets."""

import ast
import json
import math
import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from ...array_types import Bools, Floats
from ...levels import DIGITS, parse_level, read_fraction
from ..mapping.bands import BandColumns
from ..readers.batches import cell_text
from .cells import CellReader, RowFaults, identifier
from .labels import Fields, categorical, concat_rows, is_blank, repeated, to_frame
from .numbers import BLANKS

_NUMBERS = ("level", "lower_quantile", "upper_quantile", "lower", "upper")
_SERVED = ("served_lower", "served_upper")
_A_QUANTILE = "a quantile between 0 and 1"
_PYTHON_DICT = re.compile(r"\{['\d]")  # as pandas writes one to a CSV file
# A class as Python and numpy print one: in single quotes, or a number.
_PRINTED_CLASS = re.compile(r"(?<![^\s,])(?:'([^'\\]*)'|(-?\d+(?:\.\d+)?)\.?)(?![^\s,])")


@dataclass(frozen=True)
class _Candidates:
    """A forecast for each row of the batch. It is kept where it is `present` and has no fault."""

    kind: str
    fields: Fields
    present: Bools
    faults: RowFaults


def read_forecasts(
    cells: CellReader, keys: Fields, faults: RowFaults
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The batch's good forecasts, and by row the reason of a bad one.

    `keys` are the columns that a row's forecasts share with its actual. A row of a wide table has
    several forecasts, and is marked in `faults` only if one is bad and none of its bands is good.
    """
    mapping = cells.mapping
    candidates = [_band(cells, band) for band in mapping.bands]
    if mapping.has("prediction_set"):
        candidates = [_sets(cells)]
    elif mapping.has("value"):
        candidates = [_long_form(cells)]
    shared_faults = RowFaults(cells.rows)
    shared = keys | _shared_fields(cells, shared_faults)
    any_good, any_bad = np.zeros(cells.rows, bool), np.zeros(cells.rows, bool)
    if not candidates:
        nothing = _fields("interval", *[np.zeros(cells.rows)] * len(_NUMBERS))
        return to_frame(shared | nothing, any_good), {}
    if any("point" in band.fields for band in candidates):
        shared.setdefault("point", np.full(cells.rows, np.nan))

    reasons: dict[int, str] = {}
    for band in reversed(candidates):  # so that the first band's reason is the one kept
        bad = band.faults.bad | shared_faults.bad
        any_bad |= band.present & bad
        if band.kind != "quantile":
            any_good |= band.present & ~bad
        reasons |= {row: why for row, why in band.faults.reasons.items() if band.present[row]}
    reasons |= {row: why for row, why in shared_faults.reasons.items() if any_bad[row]}
    faults.bad |= any_bad & ~any_good
    tables = [
        to_frame(shared | band.fields, band.present & ~band.faults.bad & ~faults.bad)
        for band in candidates
    ]
    return concat_rows(tables), reasons


def _shared_fields(cells: CellReader, faults: RowFaults) -> Fields:
    """What all the forecasts of a row have in common."""
    has = cells.mapping.has
    fields: Fields = {"model": repeated("default", cells.rows), "horizon": repeated("", cells.rows)}
    for role in filter(has, ("model", "horizon", "correction")):
        fields[role] = cells.names(cells.name_of(role), faults, keep_point=role == "model")
    faults.add(is_blank(fields["model"]), f"{cells.name_of('model')} is blank")
    for role in filter(has, ("point", "scale")):
        fields[role] = _finite(cells.numbers(cells.name_of(role), faults))
    if has("issued_at"):
        fields |= cells.stamps("issued_at", faults)
    return fields


def _fields(kind: str, *numbers: Floats) -> Fields:
    """The columns that every forecast has, with `numbers` in the order of `_NUMBERS`."""
    return {"kind": repeated(kind, len(numbers[0])), **dict(zip(_NUMBERS, numbers, strict=True))}


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def _quantile(text: str) -> float:
    if text.lower() in BLANKS:
        return math.nan
    value = read_fraction(text)
    if not 0 <= value <= 1:
        raise ValueError(text)
    return round(value, DIGITS + 1)


def _level(text: str) -> float:
    return math.nan if text.lower() in BLANKS else parse_level(normalize("NFKC", text))


def _shares(cells: CellReader, role: str, faults: RowFaults) -> Floats:
    """Each row's level or quantile, NaN where it gives none."""
    if not cells.mapping.has(role):
        return np.full(cells.rows, np.nan)
    if role == "level":
        codes, values = cells.parse_distinct(role, _level, "a level such as 0.9, 90 or 90%", faults)
    else:
        codes, values = cells.parse_distinct(role, _quantile, _A_QUANTILE, faults)
    return np.array(values, np.float64)[codes]


def row_levels(
    cells: CellReader, band: BandColumns, faults: RowFaults
) -> tuple[Floats, Floats, Floats]:
    """Each row's level, lower quantile and upper quantile.

    Any two give the third, as level = upper − lower. A level alone is that of a central interval.
    """
    level, low, high = (_shares(cells, role, faults) for role in _NUMBERS[:3])
    if band.lower is None:
        low[:] = 0
    if band.upper is None:
        high[:] = 1
    level = np.where(np.isnan(level), np.round(high - low, DIGITS), level)
    low = np.where(np.isnan(low), np.where(np.isnan(high), (1 - level) / 2, high - level), low)
    high = np.where(np.isnan(high), low + level, high)
    low, high = np.round(low, DIGITS + 1) + 0.0, np.round(high, DIGITS + 1)  # + 0.0 undoes -0.0
    faults.add(np.isnan(level), "the level is blank")
    agree = (np.abs(high - low - level) < 10**-DIGITS) & (low >= 0) & (high <= 1)
    faults.add(~(agree & (level > 0) & (level < 1)), "the level and the quantiles disagree")
    return level, low, high


def _band(cells: CellReader, band: BandColumns) -> _Candidates:
    faults, rows = RowFaults(cells.rows), cells.rows
    bounds = {column: cells.numbers(column, faults) for column in band.columns}
    present = faults.bad.copy()
    for column, values in bounds.items():
        if column in cells.mapping.header:  # a bound set to a constant makes no forecast by itself
            present |= ~np.isnan(values)
    if band.quantiles:
        level, low, high = (np.full(rows, share, float) for share in (band.level, *band.quantiles))
    else:
        level, low, high = row_levels(cells, band, faults)

    def with_open_sides(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        return np.where(low == 0, -np.inf, lower), np.where(high == 1, np.inf, upper)

    blank = np.full(rows, np.nan)
    lower, upper = with_open_sides(*(bounds.get(c or "", blank) for c in (band.lower, band.upper)))
    for role, name, values in (("lower", band.lower, lower), ("upper", band.upper, upper)):
        absent = np.isnan(values)
        cure = f" (if it has one, add --map {role}=)" if absent.all() else ""
        faults.add(absent, f"{name} is blank, but the band has two sides{cure}")
    kind = "quantile" if band.is_quantile else "interval"
    fields = _fields(kind, level, low, high, lower, upper)
    for role, text in (("model", band.model), ("horizon", band.horizon)):
        if text:
            fields[role] = repeated(text, rows)
    if band.point:
        fields["point"] = _finite(cells.numbers(band.point, faults))
    if any(map(cells.mapping.has, _SERVED)):
        served = [
            cells.numbers(cells.name_of(role), faults)
            if cells.mapping.has(role) and not band.is_quantile
            else blank
            for role in _SERVED
        ]
        logged = ~(np.isnan(served[0]) & np.isnan(served[1]))
        for role, values in zip(_SERVED, with_open_sides(*served), strict=True):
            faults.add(logged & np.isnan(values), f"{role} is blank, but the band has two sides")
            fields[role] = np.where(logged, values, np.nan)
    return _Candidates(kind, fields, present, faults)


def _long_form(cells: CellReader) -> _Candidates:
    """Each row as a lone quantile. `long_format` pairs them, since a partner may be far away."""
    faults = RowFaults(cells.rows)
    value = cells.numbers(cells.name_of("value"), faults)
    quantile = _shares(cells, "quantile", faults)
    present = faults.bad | ~np.isnan(value) | ~np.isnan(quantile)
    faults.add(np.isnan(value), f"{cells.name_of('value')} is blank")
    reason = f"{cells.name_of('quantile')} is not {_A_QUANTILE}"
    faults.add(~((quantile > 0) & (quantile < 1)), reason, cells.cells_of("quantile"))
    fields = _fields("quantile", quantile, quantile, quantile, value, value)
    return _Candidates("quantile", fields, present, faults)


def _sets(cells: CellReader) -> _Candidates:
    faults = RowFaults(cells.rows)
    level, blank = _shares(cells, "level", faults), np.full(cells.rows, np.nan)
    faults.add(np.isnan(level), "the level is blank")
    fields = _fields("set", level, blank, blank, blank, blank)
    a_set = 'a set such as a|b or ["a", "b"] (only a list may hold , or ;)'
    an_object = 'a JSON object of probabilities such as {"a": 0.7, "b": 0.3}'
    parsers = {"prediction_set": (_set, a_set), "probabilities": (_probabilities, an_object)}
    for role in filter(cells.mapping.has, parsers):
        fields[role] = categorical(*cells.parse_distinct(role, *parsers[role], faults))
    return _Candidates("set", fields, np.ones(cells.rows, bool), faults)


def _set(text: str) -> str:
    """A sorted JSON list. A blank is the empty set, as a|b|c spells it: dropping it flatters."""
    if text in ("set()", "{}"):
        return "[]"
    if text.startswith(("[", "{")):
        members = _list_members(text)
    elif "|" not in text and re.search("[,;]", text):  # one class, or several?
        raise ValueError(text)
    else:
        members = [*text.split("|")]
    return _to_json(sorted({identifier(cell_text(member)) for member in members} - {""}))


def _list_members(text: str) -> list[object]:
    """Of a JSON list, or of a list, set or array as pandas writes one to a CSV file."""
    try:
        members = json.loads(text)
    except ValueError:
        inner = text[1:-1]
        if text[0] + text[-1] not in ("[]", "{}") or _PRINTED_CLASS.sub("", inner).strip(", \n"):
            raise
        return [quoted or number for quoted, number in _PRINTED_CLASS.findall(inner)]
    if not isinstance(members, list) or any(isinstance(item, list | dict) for item in members):
        raise ValueError(text)
    return members


def _probabilities(text: str) -> str:
    """A JSON object of probabilities by class, or "" for a blank."""
    if text.lower() in BLANKS:
        return ""
    try:
        given = dict((ast.literal_eval if _PYTHON_DICT.match(text) else json.loads)(text))
        by_class = {identifier(cell_text(k)): float(p) for k, p in given.items() if p is not None}
    except (TypeError, OverflowError, SyntaxError, MemoryError):
        raise ValueError(text) from None
    if not by_class or not all(0 <= probability <= 1 for probability in by_class.values()):
        raise ValueError(text)
    return _to_json(by_class)


def _to_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True)
    return text.encode().decode()  # refuses the lone surrogates that JSON escapes allow
