"""Reading one batch's cells by role, with a reason for each row that cannot be used."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...array_types import Array, Bools, Floats
from ...errors import InputError, Option
from ...store import features
from ...times import NO_OFFSET, NO_TIME
from ..mapping.column_mapping import ColumnMapping
from ..mapping.roles import constant_name
from ..readers.batches import Column, RawBatch, cell_text, cell_texts, distinct, is_text
from ..readers.header import look_up
from .codes import SeriesCodes, numeric_codes, without_codes
from .labels import categorical, combinations, is_blank, repeated
from .numbers import BLANKS, read_numbers
from .timestamps import DateOrder, join_date_and_time, read_stamps, read_steps

Value = TypeVar("Value")

MAX_NAME_CHARACTERS = 500
_TRUTHS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_STEP = re.compile(r"\d{1,5}(\.0)?")
_LEAD_IN_TARGET = re.compile(r"(-?\d+) (wk|day) ahead (.+)")
_WHOLE_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})\.0|-?\d(\.0+)?[eE]\+00")


class RowFaults:
    """The first thing wrong with each row of a batch."""

    def __init__(self, rows: int) -> None:
        self.bad: Bools = np.zeros(rows, bool)
        self.reasons: dict[int, str] = {}  # by position in the batch

    def add(self, rows: Bools | None, reason: str, cells: Column = None) -> None:
        """Mark the rows as bad. With `cells`, each row's reason ends with its cell's text."""
        if rows is None or not rows.any():
            return
        new = np.flatnonzero(rows & ~self.bad)
        self.bad[new] = True
        if cells is None:
            self.reasons.update(dict.fromkeys(new.tolist(), reason))
        else:
            for row, text in zip(new.tolist(), cell_texts(cells.take(new)), strict=True):
                self.reasons[row] = f"{reason}: {text[:60]!r}"


def identifier(text: str) -> str:
    """Undo the "1.0" that a table with blanks writes for the identifier 1."""
    return cell_text(float(text)) if _WHOLE_FLOAT.fullmatch(text) else text


def read_names(cells: Column, *, keep_point: bool = False) -> pd.Categorical:
    """Cells as labels. With `keep_point`, "1.0" stays as it is, as a model's version must."""
    codes, values = distinct(cells)
    texts = cell_texts(values)
    return categorical(codes, texts if keep_point else [*map(identifier, texts)])


def _split_target(text: str) -> tuple[str, str]:
    """The target "2 wk ahead inc case" is the horizon 2 of "wk inc case", as later hubs call it."""
    match = _LEAD_IN_TARGET.fullmatch(text)
    return (match[1], f"{match[2]} {match[3]}") if match else ("", text)


def signed(values: Floats, negated: bool) -> Floats:
    return 0.0 - values if negated else values  # -values would turn 0 into -0.0


def names_utc(column: str) -> bool:
    """Whether a column's name, such as time_utc, says that its stamps are in UTC."""
    return bool(re.search(r"(?<![a-z])(utc|gmt)\W*$", column, re.I))


@dataclass(frozen=True)
class CellReader:
    """Types the columns of one batch. Each method notes what it cannot read in `faults`.

    A role that was set to a constant is read like a column, under `constant_name(role)`.
    """

    batch: RawBatch
    mapping: ColumnMapping
    decimal: str
    date_order: DateOrder
    steps: bool  # times are step numbers, not dates
    utc: bool
    series_codes: SeriesCodes = ()

    @property
    def rows(self) -> int:
        return len(self.batch.lines)

    def _constant(self, name: str) -> str | None:
        constants = self.mapping.constants
        return next((constants[role] for role in constants if constant_name(role) == name), None)

    def column(self, name: str) -> Column:
        if (text := self._constant(name)) is not None:
            return pa.DictionaryArray.from_arrays(np.zeros(self.rows, np.int8), pa.array([text]))
        return self.batch.columns[self.mapping.header.index(name)]

    def name_of(self, role: str) -> str:
        return self.mapping.columns.get(role, (constant_name(role),))[0]

    def cells_of(self, role: str) -> Column:
        names = self.mapping.columns.get(role, ())
        if role == "target_time" and len(names) == 2:
            return join_date_and_time(*map(self.column, names))
        return self.column(self.name_of(role))

    def uncoded(self, name: str) -> Column:
        """The column, with a blank for each word that is a code for no value."""
        cells = without_codes(self.column(name), self.mapping.options.missing)
        for codes, rows in self.series_codes:
            words = [code for code in codes if not numeric_codes([code])]
            if words and is_text(blanked := without_codes(cells, words)):
                cells = pc.if_else(pa.array(rows), blanked, cells.cast(blanked.type))
        return cells

    def numbers(self, name: str, faults: RowFaults) -> Floats:
        cells = self.column(name)
        decimal = self.decimal if self._constant(name) is None else "."
        values, unreadable = read_numbers(self.uncoded(name), decimal)
        for code in self._numeric_codes:  # -9999 may be written as -9999.00
            values = np.where(values == code, np.nan, values)
        # A stored actual keeps its series' code, and so counts again if that is taken back.
        if name != self.name_of("actual"):
            for codes, rows in self.series_codes:
                values = np.where(rows & np.isin(values, numeric_codes(codes)), np.nan, values)
        faults.add(unreadable, f"{name} is not a number", cells)
        return values

    @cached_property
    def _numeric_codes(self) -> list[float]:
        return numeric_codes(self.mapping.options.missing)

    def finite_numbers(self, name: str, faults: RowFaults) -> Floats:
        values = self.numbers(name, faults)
        faults.add(np.isinf(values), f"{name} is not finite", self.column(name))
        return values

    def numbers_of(self, role: str, faults: RowFaults) -> Floats:
        return signed(self.numbers(self.name_of(role), faults), role in self.mapping.negated)

    def output_types(self) -> pd.Categorical:
        """Of a hub's rows, in small letters."""
        types = read_names(self.column(self.mapping.output_type or ""))
        return categorical(types.codes, [name.lower() for name in types.categories])

    def horizons(self, faults: RowFaults) -> pd.Categorical:
        """Blank where the source names none. The first hubs kept it in the target."""
        if self.mapping.has("horizon"):
            return self.names(self.name_of("horizon"), faults)
        if not (column := self._target_with_lead):
            return repeated("", self.rows)
        targets = read_names(self.column(column))
        return categorical(targets.codes, [_split_target(text)[0] for text in targets.categories])

    @cached_property
    def _target_with_lead(self) -> str | None:
        return look_up("target", self.mapping.header) if self.mapping.layout.is_hub else None

    def _series_part(self, column: str, faults: RowFaults) -> pd.Categorical:
        names = self.names(column, faults)
        if column != self._target_with_lead:
            return names
        return categorical(names.codes, [_split_target(text)[1] for text in names.categories])

    def names(self, name: str, faults: RowFaults, *, keep_point: bool = False) -> pd.Categorical:
        names = read_names(self.column(name), keep_point=keep_point)
        texts = names.categories.tolist()
        unfit = np.array([len(text) > MAX_NAME_CHARACTERS or "\0" in text for text in texts], bool)
        if unfit.any():
            reason = f"{name} is over {MAX_NAME_CHARACTERS} characters long, or holds a zero byte"
            faults.add(unfit[names.codes], reason)
            names = categorical(names.codes, np.where(unfit, "?", np.array(texts, object)).tolist())
        return names

    def stamps(self, role: str, faults: RowFaults) -> dict[str, Array]:
        """The columns `<role>` and `<role>_offset` of a chunk."""
        cells, name = self.cells_of(role), self.name_of(role)
        stamps = read_steps(cells) if self.steps else read_stamps(cells, self.date_order)
        if stamps.unreadable.any():
            codes, values = distinct(cells)
            numbered = np.array([bool(_STEP.fullmatch(text)) for text in cell_texts(values)])
            reason = (
                f"{name} is no date (if it counts steps, add {Option('map', 'target_time', name)})"
            )
            faults.add(stamps.unreadable & numbered[codes], reason, cells)
            reason = f"{name} is not a time between 1800 and 2200 such as 2024-01-31T17:00+01:00"
            faults.add(stamps.unreadable, reason, cells)
        offset = stamps.offset
        if self.utc or names_utc(name):
            offset = np.where((offset == NO_OFFSET) & (stamps.wall != NO_TIME), np.int32(0), offset)
        return {role: stamps.wall, f"{role}_offset": offset}

    def parse_distinct(
        self, role: str, parse: Callable[[str], Value], expected: str, faults: RowFaults
    ) -> tuple[Array, list[Value]]:
        """Each row's code, and `parse` of each distinct text.

        Where `parse` raises ValueError, the row is said not to be `expected`, and reads as blank.
        """
        cells = self.cells_of(role)
        codes, values = distinct(cells)
        results, failed = [], np.zeros(len(values), bool)
        for code, text in enumerate(cell_texts(values)):
            try:
                results.append(parse(text))
            except (ValueError, RecursionError):
                results.append(parse(""))
                failed[code] = True
        if failed.any():
            faults.add(failed[codes], f"{self.name_of(role)} is not {expected}", cells)
        return codes, results

    def series(self, faults: RowFaults, series_groups: dict[str, dict[str, str]]) -> pd.Categorical:
        """The series' names. The groups that make up each name are added to `series_groups`."""
        if not self.mapping.has("series"):
            return repeated("default", self.rows)
        columns = self.mapping.columns.get("series", (constant_name("series"),))
        parts = [self._series_part(column, faults) for column in columns]
        faults.add(np.logical_and.reduce([*map(is_blank, parts)]), f"{columns[0]} is blank")
        if len(parts) == 1 and not self.mapping.series_groups:
            return parts[0]
        codes, labels = combinations(parts)
        names = [" / ".join(texts) for texts in labels]
        positions = {group: columns.index(c) for group, c in self.mapping.series_groups.items()}
        for code in sorted(pd.unique(codes[~faults.bad])):
            groups = {group: labels[code][position] for group, position in positions.items()}
            if series_groups.setdefault(names[code], groups) != groups:
                raise InputError(
                    f"has two series that would both be named {names[code]!r}. "
                    "Remove ' / ' from the values that make up the series."
                )
        return categorical(codes, names)

    def groups(self, faults: RowFaults) -> pd.Categorical:
        """Each row's groups as a JSON object, without the blank ones."""
        names = sorted(self.mapping.groups)
        codes, labels = combinations([self._group(self.mapping.groups[n], faults) for n in names])
        groups = (
            {name: text for name, text in zip(names, texts, strict=True) if text}
            for texts in labels
        )
        return categorical(codes, [json.dumps(group, ensure_ascii=False) for group in groups])

    def features(self, faults: RowFaults) -> pd.Categorical:
        """Each row's features, as they are stored."""
        columns = self.mapping.features
        return features.encode({name: self._feature(columns[name], faults) for name in columns})

    def _feature(self, column: str, faults: RowFaults) -> Floats:
        """A flag, such as one for holidays, is read as 0 or 1."""
        cells = self.column(column)
        if not pa.types.is_floating(cells.type) and not pa.types.is_integer(cells.type):
            codes, values = distinct(cells)
            texts = [text.lower() for text in cell_texts(values)] if len(values) < 10 else ["?"]
            if {*texts} <= {*_TRUTHS, *BLANKS}:
                return np.array([_TRUTHS.get(text, np.nan) for text in texts])[codes]
        return self.finite_numbers(column, faults)

    def _group(self, column: str, faults: RowFaults) -> pd.Categorical:
        """A stamp that is also a group is spelled one way, however the file wrote it."""
        if (column,) not in map(self.mapping.columns.get, ("target_time", "issued_at")):
            return self.names(column, faults)
        codes, walls = pd.factorize(read_stamps(self.column(column), self.date_order).wall)
        stamps = pa.array(walls, pa.timestamp("s"), mask=walls == NO_TIME)
        return categorical(codes, cell_texts(stamps))
