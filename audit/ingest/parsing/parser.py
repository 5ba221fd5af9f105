"""From a table's batches to the loader's chunks, with the checks that concern a whole source."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from tempfile import SpooledTemporaryFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from ...arrays import Bools, constant, number
from ...errors import InputError
from ...settings.load_options import LoadOptions
from ...times import DAY, NO_TIME
from ..mapping.column_mapping import plan_for
from ..mapping.summary import describe, lookalikes, series_units
from ..parsed import Chunk, Reading
from ..readers.batches import Batch, Column, Grid, Rejection, is_text
from ..readers.header import column_names
from .bad_rows import Tally, rejected_table
from .cells import Cells, Faults, Fields, categorical, is_blank, read_names, repeated
from .forecasts import Forecasts, finite, read_forecasts
from .long_format import Pairing
from .numbers import BLANKS, decimal_mark, read_numbers
from .timestamps import DateOrder, are_steps

_NUMBER_ROLES = (
    "value",
    "point",
    "scale",
    "served_lower",
    "served_upper",
    "actual",
    "level",
    "quantile",
)
_STAMP_ROLES = ("target_time", "issued_at", "known_at")
_QUANTILE_TYPES = ("quantile", "")
_REPEATS = "repeats a quantile that an earlier row of the same forecast gave"


class Reader:
    def __init__(self, grid: Grid, options: LoadOptions, reading: Reading, path: str = "") -> None:
        self.grid, self.reading = grid, reading
        self.plan = plan = plan_for(
            column_names(grid.header), options, path, among_others=reading.among_others
        )
        describe(plan, reading)
        reading.notes.extend(grid.notes)
        self._number_columns = [c for band in plan.bands for c in band.columns if c in plan.header]
        self._number_columns += [c for role in _NUMBER_ROLES for c in plan.columns.get(role, ())]
        stamps = [plan.columns[role][0] for role in _STAMP_ROLES if role in plan.columns]
        self._order = DateOrder(options.date_order, lambda: self._whole(stamps))
        self._decimal: str | None = options.decimal
        self._utc = options.utc
        self._labels = True if plan.has("label") or plan.has("prediction_set") else None

        self._names: dict[str, set[str]] = {"series": set(), "model": set(), "horizon": set()}
        may_count = plan.layout.counts_steps and "target_time" in plan.columns
        self._steps = None if may_count else False
        self._tally = Tally(grid, plan.columns.get("target_time", ()))
        self._rising = 0  # rows in which P10 is under P90, less those in which it is over

    def _whole(self, columns: Sequence[str]) -> Iterator[Column]:
        for batch in self.grid.batches():
            yield from (batch.columns[self.plan.header.index(name)] for name in columns)

    def chunks(self, batches: Iterator[Batch]) -> Iterator[Chunk]:
        self.reading.dates_only = True
        with SpooledTemporaryFile(1) as scratch:
            pairing, batch = Pairing(scratch), next(batches, None)
            while batch is not None:
                following = next(batches, None)
                yield from self._chunks_of(batch, pairing, last=following is None)
                batch = following
        self.reading.series_units |= series_units(self.plan, self.reading)
        for role, names in self._names.items():
            self.reading.notes += lookalikes(role, names)
        if self._rising < 0 and not self.reading.changes_only:
            low, high = self.plan.percentiles
            raise InputError(
                f"has {low} above {high} in most rows, as if they named chances of being exceeded. "
                f"If so, add --map lower={high} --map upper={low} and --set level=LEVEL."
            )

    @property
    def is_empty(self) -> bool:
        return not self._tally.rows and not self._tally.skipped

    def _chunks_of(self, batch: Batch, pairing: Pairing, *, last: bool) -> Iterator[Chunk]:
        batch, skipped = self._quantile_rows(batch)
        cells = self._cells(batch)
        faults = Faults(cells.rows)
        shared: Fields = {"line": batch.lines, **cells.stamps("target_time", faults)}
        timeless = shared["target_time"] == NO_TIME
        faults.add(timeless, f"{cells.name_of('target_time')} is blank")
        shared["series"] = cells.series(faults, self.reading.series_groups)
        if self.plan.has("case"):
            shared["case"] = cells.names(cells.name_of("case"), faults)
        groups = {"groups": cells.groups(faults)} if self.plan.groups else {}
        outcomes, has_outcome = self._outcomes(cells, faults)
        forecasts, partly = self._forecasts(cells, shared | groups, faults)
        actuals = shared | outcomes | ({} if self.plan.has_forecasts else groups)
        if self.reading.dates_only:
            stamps = shared["target_time"]
            self.reading.dates_only = not ((stamps // DAY * DAY != stamps) & ~faults.bad).any()

        rows, passed_over = self._tally.rows, self._tally.skipped
        self._tally.skipped += skipped
        rejected = self._tally.count(
            batch, partly | faults.reasons, unusable=faults.bad, timeless=timeless
        )
        # The few rows that changed in a live table say little about the whole of it.
        if not self.reading.changes_only:
            self._tally.check(last=last)
        for role, names in self._names.items():
            names.update(forecasts[role].categories.tolist())
        chunk = Chunk(
            rows=self._tally.rows - rows,
            forecasts=pd.DataFrame(forecasts, copy=False),
            actuals=pd.DataFrame(_kept(actuals, has_outcome & ~faults.bad), copy=False),
            rejected=rejected_table(rejected),
            skipped=self._tally.skipped - passed_over,
        )
        if not self.plan.has("value"):
            yield chunk
            return
        for paired, repeats in pairing.add(forecasts, last=last):
            rejected += [Rejection(line, _REPEATS, "") for line in repeats.tolist()]
            forecast_table = pd.DataFrame(paired, copy=False)
            yield replace(chunk, forecasts=forecast_table, rejected=rejected_table(rejected))
            chunk, rejected = replace(chunk, rows=0, skipped=0, actuals=chunk.actuals[:0]), []

    def _quantile_rows(self, batch: Batch) -> tuple[Batch, int]:
        if not self.plan.output_type:
            return batch, 0
        types = read_names(batch.columns[self.plan.header.index(self.plan.output_type)])
        wanted = (
            _QUANTILE_TYPES if self.plan.has_forecasts else (*_QUANTILE_TYPES, "mean", "median")
        )
        kept = np.flatnonzero(
            np.isin([name.lower() for name in types.categories], wanted)[types.codes]
        )
        return batch if len(kept) == len(types) else batch.take(kept), len(types) - len(kept)

    def _cells(self, batch: Batch) -> Cells:
        if self._decimal is None:
            self._decimal = decimal_mark(
                [batch.columns[self.plan.header.index(name)] for name in self._number_columns],
                lambda: self._whole(self._number_columns),
                semicolons=self.grid.separator == ";",
            )
        if self._steps is None and len(batch.lines):
            name = self.plan.columns["target_time"][0]
            self._steps = are_steps(batch.columns[self.plan.header.index(name)])
            if self._steps:
                self.reading.period = "1d"
                self.reading.notes.append(
                    f"{name} counts steps and gives no dates. Step 1 is shown as 1970-01-02, "
                    "and each step as one day."
                )
        cells = Cells(
            batch,
            self.plan,
            self._decimal or ".",
            self._order,
            steps=bool(self._steps),
            utc=self._utc,
        )
        kind = cells.column(cells.name_of("target_time")).type
        if pa.types.is_timestamp(kind) and "/" in (kind.tz or ""):
            self.reading.timezone = self.plan.layout.timezone or kind.tz
        if percentiles := self.plan.percentiles:
            low, high = (cells.numbers(column, Faults(cells.rows)) for column in percentiles)
            self._rising += int((low < high).sum()) - int((low > high).sum())
        return cells

    def _outcomes(self, cells: Cells, faults: Faults) -> tuple[Fields, Bools]:
        fields: Fields = {"actual": constant(np.nan, cells.rows)}
        role = "label" if self.plan.has("label") else "actual"
        if not self.plan.has(role):
            return fields, np.zeros(cells.rows, bool)
        name = cells.name_of(role)
        if self.plan.has("known_at"):
            fields |= cells.stamps("known_at", faults)
        if self._labels is None:
            self._labels = not self.plan.has_forecasts and _holds_words(cells.column(name))
            if self._labels:
                self.reading.notes.append(f"{name} holds words, which are taken as class labels.")
        if self._labels:
            fields["label"] = cells.names(name, faults)
            return fields, ~is_blank(fields["label"])
        fields["actual"] = cells.numbers(name, faults)
        faults.add(np.isinf(fields["actual"]), f"{name} is not finite", cells.column(name))
        return fields, ~np.isnan(fields["actual"])

    def _forecasts(
        self, cells: Cells, shared: Fields, faults: Faults
    ) -> tuple[Fields, dict[int, str]]:
        """The good forecasts, and the reasons of rows that have a bad one beside a good one."""
        found = list(read_forecasts(cells))
        present = np.logical_or.reduce([each.present for each in found]) if found else False
        about = Faults(cells.rows)
        shared = shared | self._about_forecasts(cells, about)
        if any("point" in each.fields for each in found):
            shared.setdefault("point", np.full(cells.rows, np.nan))
        reasons: dict[int, str] = {}
        good, failed = np.zeros(cells.rows, bool), about.bad & present
        for each in reversed(found):
            reasons |= {row: why for row, why in each.faults.reasons.items() if each.present[row]}
            failed |= each.present & each.faults.bad
            if _is_band(each):
                good |= each.present & ~each.faults.bad & ~about.bad
        reasons |= {row: why for row, why in about.reasons.items() if failed[row]}
        faults.bad |= failed & ~good
        parts = [
            _kept(shared | each.fields, each.present & ~each.faults.bad & ~faults.bad)
            for each in found
        ]
        return _stacked(parts) if parts else _no_forecasts(shared, cells.rows), reasons

    def _about_forecasts(self, cells: Cells, faults: Faults) -> Fields:
        fields: Fields = {
            "model": repeated("default", cells.rows),
            "horizon": repeated("", cells.rows),
        }
        for role in filter(self.plan.has, ("model", "horizon", "correction")):
            fields[role] = cells.names(cells.name_of(role), faults, keep_point=role == "model")
        faults.add(is_blank(fields["model"]), f"{cells.name_of('model')} is blank")
        for role in filter(self.plan.has, ("point", "scale")):
            fields[role] = finite(cells.numbers(cells.name_of(role), faults))
        if self.plan.has("issued_at"):
            fields |= cells.stamps("issued_at", faults)
        return fields


def _is_band(forecasts: Forecasts) -> bool:
    return bool(forecasts.fields["kind"].categories[0] != "quantile")


def _holds_words(cells: Column) -> bool | None:
    """Whether a column of actuals holds class labels. None while it is all blank."""
    if not is_text(cells) and not pa.types.is_dictionary(cells.type):
        return False if cells.null_count < len(cells) else None
    if np.isfinite(read_numbers(cells)[0]).any():
        return False
    texts = [text for text in read_names(cells).categories if text.lower() not in BLANKS]
    return all(text[0].isalpha() and text.lower() != "inf" for text in texts) if texts else None


def _kept(fields: Fields, kept: Bools) -> Fields:
    if not kept.all():
        rows = np.flatnonzero(kept)
        fields = {name: values[rows] for name, values in fields.items()}
    # A name that only rejected rows had must not come to exist.
    return {name: _used(v) if isinstance(v, pd.Categorical) else v for name, v in fields.items()}


def _stacked(parts: Sequence[Fields]) -> Fields:
    if len(parts) == 1:
        return parts[0]
    return {
        name: (union_categoricals if isinstance(first, pd.Categorical) else np.concatenate)(
            [part[name] for part in parts]
        )
        for name, first in parts[0].items()
    }


def _used(names: pd.Categorical) -> pd.Categorical:
    if len(names.categories) == 1 and len(names):
        return names
    codes, firsts = number(names.codes)
    if len(firsts) == len(names.categories):
        return names
    return categorical(codes, names.categories[names.codes[firsts]].tolist())


def _no_forecasts(shared: Fields, rows: int) -> Fields:
    numbers = dict.fromkeys(
        ("level", "lower_quantile", "upper_quantile", "lower", "upper"), np.zeros(0)
    )
    return _kept(shared | numbers | {"kind": repeated("interval", 0)}, np.zeros(rows, bool))
