"""From a table's batches to the loader's chunks, with the checks that concern a whole source."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ..arrays import Bools
from ..errors import InputError
from ..times import DAY, NO_TIME
from .batches import Batch, Column, Grid, Rejection, cell_texts, is_text
from .cells import Cells, Faults, categorical, is_blank, read_names, repeated
from .forecasts import Fields, Forecasts, finite, read_forecasts
from .header import column_names
from .layouts import bound_name
from .numerals import BLANKS, decimal_mark, read_numbers
from .pairing import Pairing, stack
from .parsed import Chunk, Options, Reading
from .plan import plan_for
from .stamps import DateOrder
from .summary import describe

_NUMBER_ROLES = ("value", "point", "scale", "served_lower", "served_upper", "actual", "level")
_STAMP_ROLES = ("target_time", "issued_at", "known_at")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|average|mean)\b|#", re.I)
_QUANTILE_TYPES = ("quantile", "")
_REPEATS = "repeats a quantile that an earlier row of the same forecast gave"
MAX_KEPT_CHARACTERS = 2000


def is_filler(cells: Sequence[str]) -> bool:
    """Whether a row that holds no target time is a total, a comment or a ruled line."""
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    return bool(_SUMMARY.match(first)) or not re.search(r"\w", "".join(cells))


class Reader:
    def __init__(self, grid: Grid, options: Options, reading: Reading, path: str = "") -> None:
        self.grid, self.reading = grid, reading
        self.plan = plan = plan_for(column_names(grid.header), options, path)
        describe(plan, reading)
        reading.notes.extend(grid.notes)
        self._number_columns = [c for band in plan.bands for c in band.columns if c in plan.header]
        self._number_columns += [c for role in _NUMBER_ROLES for c in plan.columns.get(role, ())]
        stamps = [plan.columns[role][0] for role in _STAMP_ROLES if role in plan.columns]
        self._order = DateOrder(options.date_order, lambda: self._whole(stamps))
        self._decimal: str | None = options.decimal
        self._labels = True if plan.has("label") or plan.has("prediction_set") else None
        self._pairing = Pairing()
        self._rows = self._unusable = self._skipped = self._rising = 0
        self._first_fault: Rejection | None = None

    def _whole(self, columns: Sequence[str]) -> Iterator[Column]:
        for batch in self.grid.batches():
            yield from (batch.columns[self.plan.header.index(name)] for name in columns)

    def chunks(self, batches: Iterator[Batch]) -> Iterator[Chunk]:
        self.reading.dates_only = True
        batch = next(batches, None)
        while batch is not None:
            following = next(batches, None)
            chunk = self._chunk(batch, last=following is None)
            if following is None or (self._unusable == self._rows and self._rows > 10_000):
                self._check_whole()
            yield chunk
            batch = following

    @property
    def is_empty(self) -> bool:
        return not self._rows and not self._skipped

    def _check_whole(self) -> None:
        if self._first_fault and 2 * self._unusable > self._rows:
            raise InputError(
                f"is mostly unreadable: {self._unusable:,} of {self._rows:,} rows, first line "
                f"{self._first_fault.line}, where {self._first_fault.reason}. Correct the values, "
                "or say how to read them with --map ROLE=COLUMN, --date-order or --decimal."
            )
        if self._rising < 0:
            low, high = self._percentiles()
            raise InputError(
                f"has {low} above {high} in most rows, as if they named chances of being exceeded. "
                f"If so, add --map lower={high} --map upper={low} and --set level=LEVEL."
            )

    def _percentiles(self) -> list[str]:
        """The lowest and highest of columns such as P10 and P90, which some read the other way."""
        named = [(bound_name(c), c) for band in self.plan.bands for c in band.columns]
        ordered = sorted((name.number, c) for name, c in named if name and name.letter_p)
        by_name = len(ordered) > 1 and not self.plan.has("lower") and not self.plan.has("upper")
        return [ordered[0][1], ordered[-1][1]] if by_name else []

    def _chunk(self, batch: Batch, *, last: bool) -> Chunk:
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
        self.reading.dates_only &= not (shared["target_time"][~faults.bad] % DAY).any()

        rejected, fillers, blanks = self._rejections(batch, partly | faults.reasons, timeless)
        rows = cells.rows + len(batch.broken) - fillers - blanks
        self._rows += rows
        self._skipped += skipped + fillers
        self._unusable += int(faults.bad.sum()) + len(batch.broken) - fillers - blanks
        self._first_fault = self._first_fault or min(rejected, default=None)
        if self.plan.has("value"):
            forecasts, repeats = self._pairing.add(forecasts, last=last)
            rejected += [Rejection(line, _REPEATS, "") for line in repeats.tolist()]
        table = pd.DataFrame(sorted(rejected), columns=list(Rejection._fields))
        table = table.astype({"line": np.int64, "reason": "str", "text": "str"})
        return Chunk(
            rows, forecasts, _frame(actuals, has_outcome & ~faults.bad), table, skipped + fillers
        )

    def _quantile_rows(self, batch: Batch) -> tuple[Batch, int]:
        if not self.plan.output_type:
            return batch, 0
        types = read_names(batch.columns[self.plan.header.index(self.plan.output_type)])
        wanted = (
            _QUANTILE_TYPES if self.plan.has_forecasts else (*_QUANTILE_TYPES, "mean", "median")
        )
        kept = np.flatnonzero(types.categories.str.lower().isin(wanted)[types.codes])
        return batch if len(kept) == len(types) else batch.take(kept), len(types) - len(kept)

    def _cells(self, batch: Batch) -> Cells:
        if self._decimal is None:
            self._decimal = decimal_mark(
                [batch.columns[self.plan.header.index(name)] for name in self._number_columns],
                lambda: self._whole(self._number_columns),
                semicolons=self.grid.separator == ";",
            )
        cells = Cells(batch, self.plan, self._decimal or ".", self._order)
        kind = cells.column(cells.name_of("target_time")).type
        if pa.types.is_timestamp(kind) and "/" in (kind.tz or ""):
            self.reading.timezone = self.plan.layout.timezone or kind.tz
        if percentiles := self._percentiles():
            low, high = (cells.numbers(column, Faults(cells.rows)) for column in percentiles)
            self._rising += int((low < high).sum()) - int((low > high).sum())
        return cells

    def _outcomes(self, cells: Cells, faults: Faults) -> tuple[Fields, Bools]:
        fields: Fields = {"actual": np.full(cells.rows, np.nan)}
        role = "label" if self.plan.has("label") else "actual"
        if not self.plan.has(role):
            return fields, np.zeros(cells.rows, bool)
        name = cells.name_of(role)
        if self.plan.has("known_at"):
            fields |= cells.stamps("known_at", faults)
        if self._labels is None:
            self._labels = not self.plan.has_forecasts and _holds_words(cells.column(name))
        if self._labels:
            fields["label"] = cells.names(name, faults)
            return fields, ~is_blank(fields["label"])
        fields["actual"] = cells.numbers(name, faults)
        faults.add(np.isinf(fields["actual"]), f"{name} is not finite", cells.column(name))
        return fields, ~np.isnan(fields["actual"])

    def _forecasts(
        self, cells: Cells, shared: Fields, faults: Faults
    ) -> tuple[pd.DataFrame, dict[int, str]]:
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
        frames = [
            _frame(shared | each.fields, each.present & ~each.faults.bad & ~faults.bad)
            for each in found
        ]
        return stack(frames) if frames else _no_forecasts(shared, cells.rows), reasons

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

    def _rejections(
        self, batch: Batch, reasons: dict[int, str], timeless: Bools
    ) -> tuple[list[Rejection], int, int]:
        """The rejected rows, and how many others were only filler or blank."""
        rejected, fillers, blanks = list(batch.broken), 0, 0
        if reasons:
            rows = np.fromiter(reasons, np.int64)
            texts = zip(*map(cell_texts, batch.take(rows).columns), strict=True)
            for (row, reason), cells in zip(reasons.items(), texts, strict=True):
                if timeless[row] and not any(cells):
                    blanks += 1
                elif timeless[row] and (is_filler(cells) or list(cells) == list(self.grid.header)):
                    fillers += 1
                else:
                    rejected.append(
                        Rejection(int(batch.lines[row]), reason, self.grid.separator.join(cells))
                    )
        kept = [
            r._replace(text=r.text[:MAX_KEPT_CHARACTERS].replace("\0", "\\0")) for r in rejected
        ]
        return kept, fillers, blanks


def _is_band(forecasts: Forecasts) -> bool:
    return bool(forecasts.fields["kind"].categories[0] != "quantile")


def _holds_words(cells: Column) -> bool | None:
    """Whether a column of actuals holds class labels. None while it is all blank."""
    if not is_text(cells) and not pa.types.is_dictionary(cells.type):
        return False if cells.null_count < len(cells) else None
    if np.isfinite(read_numbers(cells)[0]).any():
        return False
    texts = [text for text in read_names(cells).categories if text.lower() not in BLANKS]
    return not any(re.match(r"\W*(\d|inf$)", text, re.I) for text in texts) if texts else None


def _frame(fields: Fields, kept: Bools) -> pd.DataFrame:
    if not kept.all():
        rows = np.flatnonzero(kept)
        fields = {name: values[rows] for name, values in fields.items()}
    # A name that only rejected rows had must not come to exist.
    return pd.DataFrame(
        {name: _used(v) if isinstance(v, pd.Categorical) else v for name, v in fields.items()},
        copy=False,
    )


def _used(names: pd.Categorical) -> pd.Categorical:
    if len(names.categories) == 1 and len(names):
        return names
    used = np.zeros(len(names.categories), bool)
    used[names.codes] = True
    if used.all():
        return names
    return categorical((np.cumsum(used) - 1)[names.codes], names.categories[used].tolist())


def _no_forecasts(shared: Fields, rows: int) -> pd.DataFrame:
    numbers = dict.fromkeys(
        ("level", "lower_quantile", "upper_quantile", "lower", "upper"), np.zeros(0)
    )
    return _frame(shared | numbers | {"kind": repeated("interval", 0)}, np.zeros(rows, bool))
