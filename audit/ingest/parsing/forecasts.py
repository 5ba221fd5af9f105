"""The forecasts in a batch: bands, ensembles, normal forecasts, long form or prediction sets."""

import math
import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Array, Bools, Floats
from ...levels import DIGITS, central_quantiles, parse_level, read_fraction
from ...stats import ensembles
from ..mapping.bands import BandColumns
from .cells import CellReader, RowFaults, signed
from .codes import ask_about_members
from .labels import Fields, categorical, concat_rows, is_blank, repeated, to_frame
from .long_format import POINT, QUANTILE, SAMPLE, too_few_members
from .numbers import BLANKS
from .sets import read_probabilities, read_set

_NUMBERS = ("level", "lower_quantile", "upper_quantile", "lower", "upper")
_SERVED = ("served_lower", "served_upper")
_A_QUANTILE = "a quantile between 0 and 1"


@dataclass(frozen=True)
class _Candidates:
    """A forecast for each row of the batch. It is kept where it is `present` and has no fault."""

    kind: str
    fields: Fields
    present: Bools
    faults: RowFaults
    model_suffix: str = ""

    def table(self, shared: Fields, kept: Bools) -> pd.DataFrame:
        fields = shared | self.fields
        if self.model_suffix:
            fields["model"] = fields["model"].rename_categories(lambda m: m + self.model_suffix)
        return to_frame(fields, kept & self.present & ~self.faults.bad)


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
    elif mapping.members or mapping.has("distribution"):
        candidates = _ensemble(cells) if mapping.members else _normal(cells)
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
    return concat_rows([band.table(shared, ~faults.bad) for band in candidates]), reasons


def _shared_fields(cells: CellReader, faults: RowFaults) -> Fields:
    """What all the forecasts of a row have in common."""
    has = cells.mapping.has
    fields: Fields = {"model": repeated("default", cells.rows), "horizon": cells.horizons(faults)}
    for role in filter(has, ("model", "correction")):
        fields[role] = cells.names(cells.name_of(role), faults, keep_point=role == "model")
    faults.add(is_blank(fields["model"]), f"{cells.name_of('model')} is blank")
    for role in filter(has, ("point", "scale")):
        fields[role] = _finite(cells.numbers_of(role, faults))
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
    # A melted table keeps the names of its columns. Those that could mean two things are refused.
    text = re.sub(r"(?i)^q_?(?=0\.)", "", re.sub(r"(?i)^p(\d[05]|5|9\d)$", r"\1%", text))
    value = read_fraction(text)
    if not 0 <= value <= 1:
        raise ValueError(text)
    return round(value, DIGITS + 1)


def _level(text: str) -> float:
    return math.nan if text.lower() in BLANKS else parse_level(normalize("NFKC", text))


def _shares(cells: CellReader, role: str, faults: RowFaults) -> Floats:
    """Each row's level or quantile, NaN where it gives none."""
    codes, shares = _distinct_shares(cells, role, faults)
    return shares.take(codes)


def _distinct_shares(cells: CellReader, role: str, faults: RowFaults) -> tuple[Array, Floats]:
    if not cells.mapping.has(role):
        return np.zeros(cells.rows, np.int8), np.array([np.nan])
    if role == "level":
        codes, values = cells.parse_distinct(role, _level, "a level such as 0.9, 90 or 90%", faults)
    else:
        codes, values = cells.parse_distinct(role, _quantile, _A_QUANTILE, faults)
    shares = np.array(values, np.float64)
    is_alpha = role == "level" and cells.mapping.has("alpha")
    return codes, np.round(1 - shares, DIGITS) if is_alpha else shares


def row_levels(
    cells: CellReader, band: BandColumns, faults: RowFaults
) -> tuple[Floats, Floats, Floats]:
    """Each row's level, lower quantile and upper quantile.

    Any two give the third, as level = upper − lower. A level alone is that of a central interval.
    """
    given = [_distinct_shares(cells, role, faults) for role in _NUMBERS[:3]]
    kind, examples = frames.group_numbers([codes for codes, _ in given])
    level, low, high = (shares[codes[examples]] for codes, shares in given)
    if band.lower is None:
        low[:] = 0
    if band.upper is None:
        high[:] = 1
    level = np.where(np.isnan(level), np.round(high - low, DIGITS), level)
    low = np.where(np.isnan(low), np.where(np.isnan(high), (1 - level) / 2, high - level), low)
    high = np.where(np.isnan(high), low + level, high)
    low, high = np.round(low, DIGITS + 1) + 0.0, np.round(high, DIGITS + 1)  # + 0.0 undoes -0.0
    agree = (np.abs(high - low - level) < 10**-DIGITS) & (low >= 0) & (high <= 1)
    if not (is_sound := agree & (level > 0) & (level < 1)).all():
        faults.add(np.isnan(level)[kind], "the level is blank")
        faults.add(~is_sound[kind], "the level and the quantiles disagree")
    return level.take(kind), low.take(kind), high.take(kind)


def _band(cells: CellReader, band: BandColumns) -> _Candidates:
    faults, rows = RowFaults(cells.rows), cells.rows
    bounds = {column: cells.numbers(column, faults) for column in band.columns}
    present = faults.bad.copy()
    for column, values in bounds.items():
        if column in cells.mapping.header:  # a bound set to a constant makes no forecast by itself
            present |= ~np.isnan(values)
        if band.level in (0, 1):  # an endless range says nothing
            present &= ~np.isinf(values)
    if band.quantiles:
        level, low, high = (np.full(rows, share, float) for share in (band.level, *band.quantiles))
    else:
        level, low, high = row_levels(cells, band, faults)

    def with_open_sides(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        if band.is_quantile or not ((low == 0).any() or (high == 1).any()):
            return lower, upper
        return np.where(low == 0, -np.inf, lower), np.where(high == 1, np.inf, upper)

    blank = np.full(rows, np.nan)
    sides = (bounds.get(column or "", blank) for column in (band.lower, band.upper))
    lower, upper = with_open_sides(*map(signed, sides, band.negated))
    for role, name, values in (("lower", band.lower, lower), ("upper", band.upper, upper)):
        absent = np.isnan(values)
        cure = f" (if it has one, map {role} to no column)" if absent.all() else ""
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
            cells.numbers_of(role, faults)
            if cells.mapping.has(role) and not band.is_quantile
            else blank
            for role in _SERVED
        ]
        logged = ~(np.isnan(served[0]) & np.isnan(served[1]))
        for role, values in zip(_SERVED, with_open_sides(*served), strict=True):
            faults.add(logged & np.isnan(values), f"{role} is blank, but the band has two sides")
            fields[role] = np.where(logged, values, np.nan)
    return _Candidates(kind, fields, present, faults, band.model_suffix)


def _ensemble(cells: CellReader) -> list[_Candidates]:
    """A row's bands from those of its members that are not blank."""
    faults, levels = RowFaults(cells.rows), cells.mapping.levels
    members = np.column_stack(
        [cells.finite_numbers(name, faults) for name in cells.mapping.members]
    )
    given = np.isfinite(members)
    sizes = given.sum(axis=1)
    faults.add((sizes > 0) & ~ensembles.can_give(sizes, levels[0]), too_few_members(levels[0]))
    ask_about_members(members[given], sizes, cells.mapping.options.missing, cells.series_codes)
    return _central_bands(cells, ensembles.of_members(members[given], sizes, levels), faults)


def _normal(cells: CellReader) -> list[_Candidates]:
    faults = RowFaults(cells.rows)
    mean, deviation = (cells.numbers_of(role, faults) for role in ("point", "scale"))
    present = np.zeros(cells.rows, bool)
    for role, values in (("point", mean), ("scale", deviation)):
        if role in cells.mapping.columns:  # a constant makes no forecast by itself
            present |= ~np.isnan(values)
    for role, values in (("point", mean), ("scale", deviation)):
        faults.add(present & ~np.isfinite(values), f"{cells.name_of(role)} is blank or infinite")
    faults.add(deviation < 0, f"{cells.name_of('scale')} is negative", cells.cells_of("scale"))
    spread = ensembles.of_normal(_finite(mean), _finite(deviation), cells.mapping.levels)
    return _central_bands(cells, spread, faults)


def _central_bands(
    cells: CellReader, spread: ensembles.Spread, faults: RowFaults
) -> list[_Candidates]:
    moments = {"point": spread.mean, "scale": spread.deviation}
    unlogged = {role: values for role, values in moments.items() if not cells.mapping.has(role)}
    bands = []
    for level, lower, upper in zip(cells.mapping.levels, spread.lower, spread.upper, strict=True):
        shares = (np.full(cells.rows, share) for share in (level, *central_quantiles(level)))
        fields = _fields("interval", *shares, lower, upper) | unlogged
        bands.append(_Candidates("interval", fields, faults.bad | ~np.isnan(lower), faults))
    return bands


def _long_form(cells: CellReader) -> _Candidates:
    """Each row's value by itself, for `long_format` to put together with rows that may be far off.

    `holds` says what the value is, and `sample` names a member.
    """
    faults, mapping = RowFaults(cells.rows), cells.mapping
    value, name = cells.numbers_of("value", faults), cells.name_of("value")
    holds = np.full(cells.rows, SAMPLE if mapping.has("sample") else QUANTILE, np.int8)
    if mapping.output_type:
        types = cells.output_types()
        holds[types == "sample"], holds[types == "point"] = SAMPLE, POINT
        # A sample that lost its type would pass for the quantile 0 or 1.
        is_known = types.isin(["quantile", "sample", "point"]) | (is_blank(types) & np.isnan(value))
        reason = f"{mapping.output_type} is not an output type such as quantile or sample"
        faults.add(~is_known, reason, cells.column(mapping.output_type))
    quantile, label_role = np.full(cells.rows, np.nan), "sample"
    if not mapping.has("sample"):
        # A hub keeps its samples' names in the column of the quantiles.
        quantile, label_role = _shares(cells, "quantile", RowFaults(cells.rows)), "quantile"
        reason = f"{cells.name_of('quantile')} is not {_A_QUANTILE}"
        unread = (holds == QUANTILE) & np.isnan(quantile) & ~np.isnan(value)
        faults.add(unread, reason, cells.cells_of("quantile"))
    present = faults.bad | ~np.isnan(value) | ((holds == QUANTILE) & ~np.isnan(quantile))
    present &= ~(np.isin(quantile, (0, 1)) & (holds == QUANTILE) & np.isinf(value))
    faults.add(np.isnan(value), f"{name} is blank")
    faults.add((holds != QUANTILE) & np.isinf(value), f"{name} is not finite")
    samples = repeated("", cells.rows)
    if (holds == SAMPLE).any():
        samples = cells.names(cells.name_of(label_role), faults)
        faults.add((holds == SAMPLE) & is_blank(samples), f"{cells.name_of(label_role)} is blank")
    fields = _fields("quantile", quantile, quantile, quantile, value, value)
    return _Candidates("quantile", fields | {"holds": holds, "sample": samples}, present, faults)


def _sets(cells: CellReader) -> _Candidates:
    faults = RowFaults(cells.rows)
    level, blank = _shares(cells, "level", faults), np.full(cells.rows, np.nan)
    faults.add(np.isnan(level), "the level is blank")
    fields = _fields("set", level, blank, blank, blank, blank)
    a_set = 'a set such as a|b or ["a", "b"] (only a list may hold , or ;)'
    an_object = 'a JSON object of probabilities such as {"a": 0.7, "b": 0.3}'
    parsers = {
        "prediction_set": (read_set, a_set),
        "probabilities": (read_probabilities, an_object),
    }
    for role in filter(cells.mapping.has, parsers):
        fields[role] = categorical(*cells.parse_distinct(role, *parsers[role], faults))
    return _Candidates("set", fields, np.ones(cells.rows, bool), faults)
