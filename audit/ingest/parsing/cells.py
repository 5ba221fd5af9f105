"""One batch's cells by role, typed, with a reason for each row that cannot be used."""

import json
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...arrays import Array, Bools, Floats, Ints, combine, number
from ...errors import InputError
from ...times import NO_TIME
from ..mapping.column_mapping import Plan
from ..mapping.roles import bound_column
from ..parsed import NO_OFFSET
from ..readers.batches import Batch, Column, cell_text, cell_texts, constant, distinct
from .numbers import read_numbers
from .timestamps import DateOrder, join_date_and_time, read_stamps, read_steps

Fields = dict[str, Any]  # column name -> array or categorical, one entry per row

MAX_NAME_CHARACTERS = 500
_COUNT = re.compile(r"\d{1,5}([.,]\d+)?")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,14})\.0|-?\d(\.0+)?[eE]\+00")


class Faults:
    """The first thing wrong with each row."""

    def __init__(self, rows: int) -> None:
        self.bad: Bools = np.zeros(rows, bool)
        self.reasons: dict[int, str] = {}

    def add(self, rows: Bools | None, reason: str, cells: Column = None) -> None:
        """`reason` is followed by the cell's own text, where `cells` are given."""
        if rows is None or not rows.any():
            return
        new = np.flatnonzero(rows & ~self.bad)
        self.bad[new] = True
        if cells is None:
            self.reasons.update(dict.fromkeys(new.tolist(), reason))
        else:
            texts = cell_texts(cells.take(new))
            self.reasons.update({int(new[i]): f"{reason}: {t[:60]!r}" for i, t in enumerate(texts)})


def categorical(codes: Array, texts: Sequence[str]) -> pd.Categorical:
    """Different codes may stand for the same text."""
    places: dict[str, int] = {}
    merged = [places.setdefault(text, len(places)) for text in texts]
    if len(places) < len(texts):
        codes = np.array(merged)[codes]
    kind = (_few_categories if len(places) <= 100 else _categories)(tuple(places))
    return pd.Categorical.from_codes(codes, dtype=kind, validate=False)


def _categories(texts: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(texts, dtype="str"))


# Making the type costs more than reading a small file's column, and a hub's files share names.
_few_categories = lru_cache(maxsize=256)(_categories)


def repeated(text: str, rows: int) -> pd.Categorical:
    return categorical(np.zeros(rows, np.int8), [text])


def identifier(text: str) -> str:
    """A table with blanks writes the identifier 1 as "1.0"."""
    return cell_text(float(text)) if _WHOLE.fullmatch(text) else text


def read_names(cells: Column, *, keep_point: bool = False) -> pd.Categorical:
    codes, values = distinct(cells)
    texts = cell_texts(values)
    return categorical(codes, texts if keep_point else [*map(identifier, texts)])


def combinations(parts: Sequence[pd.Categorical]) -> tuple[Ints, list[tuple[str, ...]]]:
    """Each row's code, and the distinct combinations of the parts' texts."""
    codes, firsts = number(combine([part.codes for part in parts]))
    return codes, list(zip(*(part[firsts].tolist() for part in parts), strict=True))


def is_blank(names: pd.Categorical) -> Bools:
    texts = names.categories.tolist()
    return names.codes == texts.index("") if "" in texts else np.zeros(len(names), bool)


def names_utc(column: str) -> bool:
    return bool(re.search(r"(?<![a-z])(utc|gmt)\W*$", column, re.I))


class Cells:
    def __init__(
        self, batch: Batch, plan: Plan, decimal: str, order: DateOrder, *, steps: bool, utc: bool
    ) -> None:
        self.batch, self.plan = batch, plan
        self.rows = len(batch.lines)
        self._decimal, self._order, self._steps, self._utc = decimal, order, steps, utc
        self._constants = {bound_column(role): text for role, text in plan.constants.items()}

    def column(self, name: str) -> Column:
        if name in self._constants:
            return constant(self._constants[name], self.rows)
        return self.batch.columns[self.plan.header.index(name)]

    def name_of(self, role: str) -> str:
        return self.plan.columns.get(role, (bound_column(role),))[0]

    def of(self, role: str) -> Column:
        names = self.plan.columns.get(role, ())
        if role == "target_time" and len(names) == 2:
            return join_date_and_time(*map(self.column, names))
        return self.column(self.name_of(role))

    def numbers(self, name: str, faults: Faults) -> Floats:
        cells = self.column(name)
        values, unreadable = read_numbers(cells, "." if name in self._constants else self._decimal)
        faults.add(unreadable, f"{name} is not a number", cells)
        return values

    def names(self, name: str, faults: Faults, *, keep_point: bool = False) -> pd.Categorical:
        names = read_names(self.column(name), keep_point=keep_point)
        texts = names.categories.tolist()
        unfit = np.array([len(text) > MAX_NAME_CHARACTERS or "\0" in text for text in texts], bool)
        if unfit.any():
            reason = f"{name} is over {MAX_NAME_CHARACTERS} characters long, or holds a zero byte"
            faults.add(unfit[names.codes], reason)
            names = categorical(names.codes, np.where(unfit, "?", np.array(texts, object)).tolist())
        return names

    def stamps(self, role: str, faults: Faults) -> dict[str, Array]:
        cells, name = self.of(role), self.name_of(role)
        read = read_steps(cells) if self._steps else read_stamps(cells, self._order)
        if read.unreadable.any():
            codes, values = distinct(cells)
            counts = np.array([bool(_COUNT.fullmatch(text)) for text in cell_texts(values)])
            reason = f"{name} holds a step or a spreadsheet's day number and must be saved as dates"
            faults.add(read.unreadable & counts[codes], reason, cells)
        reason = f"{name} is not a time between 1800 and 2200 such as 2024-01-31T17:00+01:00"
        faults.add(read.unreadable, reason, cells)
        offset = read.offset
        if self._utc or names_utc(name):
            offset = np.where((offset == NO_OFFSET) & (read.wall != NO_TIME), np.int32(0), offset)
        return {role: read.wall, f"{role}_offset": offset}

    def parsed(
        self, role: str, parse: Callable[[str], Any], otherwise: Any, faults: Faults
    ) -> tuple[Array, list[Any]]:
        """Each row's code, and `parse` of each distinct text."""
        cells = self.of(role)
        codes, values = distinct(cells)
        results = []
        for text in cell_texts(values):
            try:
                results.append(parse(text))
            except (ValueError, RecursionError):
                results.append(None)
        failed = np.array([result is None for result in results], bool)
        if failed.any():
            faults.add(failed[codes], f"{self.name_of(role)} is not {_EXPECTED[role]}", cells)
        return codes, [otherwise if result is None else result for result in results]

    def series(self, faults: Faults, known: dict[str, dict[str, str]]) -> pd.Categorical:
        """The series' names. What each is made of is added to `known`."""
        if not self.plan.has("series"):
            return repeated("default", self.rows)
        columns = self.plan.columns.get("series", (bound_column("series"),))
        parts = [self.names(column, faults) for column in columns]
        blank = np.logical_and.reduce([is_blank(part) for part in parts])
        faults.add(blank, f"{columns[0]} is blank")
        if len(parts) == 1 and not self.plan.series_groups:
            return parts[0]
        codes, found = combinations(parts)
        names = [" / ".join(texts) for texts in found]
        places = {group: columns.index(c) for group, c in self.plan.series_groups.items()}
        for row in np.unique(codes[~faults.bad]).tolist():
            groups = {group: found[row][place] for group, place in places.items()}
            if known.setdefault(names[row], groups) != groups:
                raise InputError(
                    f"has two series that would both be named {names[row]!r}. "
                    "Remove ' / ' from the values that make up the series."
                )
        return categorical(codes, names)

    def _group(self, column: str, faults: Faults) -> pd.Categorical:
        """A stamp that is also a group is spelled one way, however the file wrote it."""
        if (column,) not in (self.plan.columns.get(r) for r in ("target_time", "issued_at")):
            return self.names(column, faults)
        codes, walls = pd.factorize(read_stamps(self.column(column), self._order).wall)
        stamps = pa.array(walls, pa.timestamp("s"), mask=walls == NO_TIME)
        return categorical(codes, cell_texts(stamps))

    def groups(self, faults: Faults) -> pd.Categorical:
        names = sorted(self.plan.groups)
        codes, found = combinations([self._group(self.plan.groups[n], faults) for n in names])
        kept = (
            {name: text for name, text in zip(names, texts, strict=True) if text} for texts in found
        )
        return categorical(codes, [json.dumps(groups, ensure_ascii=False) for groups in kept])


_EXPECTED = {
    "level": "a level such as 0.9, 90 or 90%",
    **dict.fromkeys(("quantile", "lower_quantile", "upper_quantile"), "a quantile between 0 and 1"),
    "prediction_set": 'a set such as a|b or ["a", "b"] (only a list may hold , or ;)',
    "probabilities": 'a JSON object of probabilities such as {"a": 0.7, "b": 0.3}',
}
