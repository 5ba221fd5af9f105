"""From a table's raw batches to the loader's chunks, with the checks that span a whole source."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise

import pandas as pd
import pyarrow as pa

from ... import frames
from ...array_types import Floats
from ...settings.load_options import LoadOptions
from ...times import DAY, NO_TIME
from ..mapping.column_mapping import map_columns
from ..mapping.layouts import name_key
from ..mapping.summary import describe, lookalikes, names_period_end, series_units
from ..parsed import Chunk, Reading
from ..readers.batches import Column, RawBatch, RawTable, cell_texts, is_text
from ..readers.header import column_names, look_up
from .bad_rows import RowCounter, rejected_table
from .cells import CellReader, RowFaults, read_names, signed
from .codes import series_codes
from .doubts import Doubts
from .forecasts import read_forecasts
from .labels import Fields, is_blank, to_frame
from .long_format import assembled
from .numbered_dates import numbering_note
from .numbers import BLANKS, decimal_mark, read_numbers
from .timestamps import DateOrder, are_steps

_NUMBER_ROLES = (
    *("value", "point", "scale", "served_lower", "served_upper"),
    *("actual", "level", "quantile"),
)
_STAMP_ROLES = ("target_time", "issued_at", "known_at")
_MEMBERS_EXAMINED = 10  # for their decimal mark
_STEP_NAME = re.compile(r"(time)?(step|idx)")
_ISO_DURATION = re.compile(r"P([1-9]\d?[DW])|PT([1-9]\d{0,2}[HM])")


class Parser:
    """Parses one source, and fills in its `reading` on the way.

    How a source writes things (its decimal mark, dates or steps, numbers or class labels) is None
    until a batch shows it, and then holds for all later ones.
    """

    def __init__(
        self, table: RawTable, options: LoadOptions, reading: Reading, path: str = ""
    ) -> None:
        self._table, self._reading, self._utc = table, reading, options.utc
        self._mapping = mapping = map_columns(
            column_names(table.header), options, path, among_others=reading.among_others
        )
        describe(mapping, reading)
        reading.notes.extend(table.notes)
        stamps = [mapping.columns[role][0] for role in _STAMP_ROLES if role in mapping.columns]
        self._date_order = DateOrder(options.date_order, lambda: self._read_again(stamps))
        self._decimal: str | None = options.decimal
        self._has_labels = True if mapping.has("label") or mapping.has("prediction_set") else None
        may_count_steps = mapping.layout.counts_steps or "target_time" in options.map
        is_one_column = len(mapping.columns.get("target_time", ())) == 1
        self._has_steps = None if may_count_steps and is_one_column else False
        self._counter = RowCounter(table, mapping.columns.get("target_time", ()))
        self._names: dict[str, set[str]] = {"series": set(), "model": set(), "horizon": set()}
        self._doubts = Doubts(mapping)
        self.took_any = False  # forecast or actual

    @property
    def is_empty(self) -> bool:
        return not self._counter.rows and not self._counter.skipped

    def chunks(self, batches: Iterator[RawBatch]) -> Iterator[Chunk]:
        self._reading.dates_only = True
        marked = ((batch, after is None) for batch, after in pairwise(chain(batches, [None])))
        chunks: Iterator[Chunk] = (self._parse(batch, last=last) for batch, last in marked if batch)
        if self._mapping.has("value"):
            chunks = assembled(chunks, self._mapping, self._reading)
        for chunk in chunks:
            self.took_any |= bool(len(chunk.forecasts) or len(chunk.actuals))
            yield chunk
        self._reading.series_units |= series_units(self._mapping, self._reading)
        for role, names in self._names.items():
            self._reading.notes += lookalikes(role, names)
        if not self._reading.changes_only:
            self._doubts.ask(self._reading)

    def _parse(self, batch: RawBatch, *, last: bool) -> Chunk:
        mapping, reading, counter = self._mapping, self._reading, self._counter
        rows_before, skipped_before = counter.rows, counter.skipped
        cells = self._cell_reader(self._without_other_outputs(batch))
        faults = RowFaults(cells.rows)

        keys: Fields = {"line": cells.batch.lines.to_numpy(), **cells.stamps("target_time", faults)}
        timeless = keys["target_time"] == NO_TIME
        faults.add(timeless, f"{cells.name_of('target_time')} is blank")
        keys["series"] = cells.series(faults, reading.series_groups)
        cells = replace(cells, series_codes=series_codes(reading, keys["series"]))
        if mapping.has("case"):
            keys["case"] = cells.names(cells.name_of("case"), faults)
        context = {"groups": cells.groups(faults)} if mapping.groups else {}
        if mapping.features:
            context["features"] = cells.features(faults)
        actuals: Fields = (
            keys | self._actuals(cells, faults) | ({} if mapping.has_forecasts else context)
        )
        forecasts, forecast_reasons = read_forecasts(cells, keys | context, faults)
        if "actual" not in actuals:
            actuals["actual"] = pd.Series(math.nan, range(cells.rows)).to_numpy()
        actual: Floats = actuals["actual"]
        no_actual = is_blank(actuals["label"]) if "label" in actuals else pd.isna(actual)

        reasons = forecast_reasons | faults.reasons
        rejected = counter.count(cells.batch, reasons, unusable=faults.bad, timeless=timeless)
        if reading.withdraws and (mapping.has("actual") or mapping.has("label")):
            no_actual[:] = False
        if (is_void := no_actual & ~faults.bad).any():
            # A meter that is down may send nothing but its code for no value.
            self.took_any |= bool(mapping.options.missing or cells.series_codes)
            counter.skip(int((~cells.batch.lines[is_void].isin(forecasts["line"])).sum()))
        self._doubts.observe(cells, forecasts, actual)
        # The few rows that changed in a live table say little about the whole of it.
        if not reading.changes_only:
            counter.refuse_if_mostly_bad(last=last)
        if reading.dates_only:
            reading.dates_only = not (keys["target_time"] % DAY).any(where=~faults.bad)
        for role, names in self._names.items():
            names.update(forecasts[role].cat.categories.tolist())
        return Chunk(
            rows=counter.rows - rows_before,
            forecasts=forecasts,
            actuals=to_frame(actuals, ~no_actual & ~faults.bad),
            rejected=rejected_table(rejected),
            skipped=counter.skipped - skipped_before,
        )

    def _columns(self, batch: RawBatch, names: Sequence[str]) -> list[Column]:
        return [batch.columns[self._mapping.header.index(name)] for name in names]

    def _read_again(self, names: Sequence[str]) -> Iterator[Column]:
        """Some columns of the whole source, for what one batch leaves in doubt."""
        for batch in self._table.batches():
            yield from self._columns(batch, names)

    def _without_other_outputs(self, batch: RawBatch) -> RawBatch:
        """A hub's files also hold probabilities, means and medians, which are skipped."""
        if not self._mapping.output_type:
            return batch
        types = read_names(*self._columns(batch, [self._mapping.output_type]))
        others = ["pmf", "cdf", *(["mean", "median"] if self._mapping.has_forecasts else [])]
        is_other = types.isin([name for name in types.categories if name.lower() in others])
        self._counter.skipped += int(is_other.sum())
        return batch.filter(~is_other) if is_other.any() else batch

    def _cell_reader(self, batch: RawBatch) -> CellReader:
        """Learns from the batch how the source writes numbers and times."""
        mapping, reading = self._mapping, self._reading
        if self._decimal is None:
            names = [c for band in mapping.bands for c in band.columns if c in mapping.header]
            names += [c for role in _NUMBER_ROLES for c in mapping.columns.get(role, ())]
            names += [*mapping.members[:_MEMBERS_EXAMINED], *mapping.features.values()]
            self._decimal = decimal_mark(
                self._columns(batch, names),
                lambda: self._read_again(names),
                semicolons=self._table.separator == ";",
            )
        if len(batch.lines) and not self._counter.rows and "target_time" in mapping.columns:
            self._learn_times(batch)
        decimal, steps = self._decimal or ".", bool(self._has_steps)
        cells = CellReader(batch, mapping, decimal, self._date_order, steps=steps, utc=self._utc)
        stamp_type = cells.column(cells.name_of("target_time")).type
        if pa.types.is_timestamp(stamp_type) and "/" in (stamp_type.tz or ""):
            reading.timezone = mapping.layout.timezone or stamp_type.tz
        return cells

    def _learn_times(self, batch: RawBatch) -> None:
        """From the first rows: whether times are steps, and a period that a column states."""
        mapping, reading = self._mapping, self._reading
        name = mapping.columns["target_time"][0]
        (cells,) = self._columns(batch, [name])
        if self._has_steps is None:
            self._has_steps = are_steps(cells, named_so=bool(_STEP_NAME.fullmatch(name_key(name))))
        if self._has_steps:
            reading.period, reading.stamps = "1d", "start"
            reading.notes.append(
                f"{name} counts steps and gives no dates. Step 1 is shown as 1970-01-02, "
                "and each step as one day."
            )
        elif note := numbering_note(cell_texts(cells[:20])):
            reading.notes.append(f"{name} {note}")
        if names_period_end(mapping) and (column := look_up("period", mapping.header)):
            stated = _ISO_DURATION.fullmatch(cell_texts(self._columns(batch, [column])[0][:1])[0])
            reading.period = (stated[1] or stated[2]).lower() if stated else reading.period

    def _actuals(self, cells: CellReader, faults: RowFaults) -> Fields:
        mapping = self._mapping
        fields: Fields = {}
        role = "label" if mapping.has("label") else "actual"
        if not mapping.has(role):
            return fields
        name = cells.name_of(role)
        if mapping.has("known_at"):
            fields |= cells.stamps("known_at", faults)
        if self._has_labels is None:
            self._has_labels = not mapping.has_forecasts and _holds_words(cells.uncoded(name))
            if self._has_labels:
                self._reading.notes.append(f"{name} holds words, which are taken as class labels.")
        if self._has_labels:
            return fields | {"label": cells.names(name, faults)}
        return fields | {
            "actual": signed(cells.finite_numbers(name, faults), role in mapping.negated)
        }


def _holds_words(cells: Column) -> bool | None:
    """Whether a column of actuals holds class labels. None while it is all blank."""
    if not is_text(cells) and not pa.types.is_dictionary(cells.type):
        return False if cells.null_count < len(cells) else None
    if frames.finite(read_numbers(cells)[0]).notna().any():
        return False
    texts = [text for text in read_names(cells).categories if text.lower() not in BLANKS]
    return all(text[0].isalpha() and text.lower() != "inf" for text in texts) if texts else None
