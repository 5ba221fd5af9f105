"""Long form: a forecast's rows make its bands, however far apart they lie.

The quantiles q and 1 − q make an interval, and samples make the bands of an ensemble.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ... import frames
from ...array_types import Array, Bools, Floats, Ints
from ...frames import group_numbers
from ...levels import DIGITS, central_quantiles
from ...stats import ensembles
from ...times import DAY
from ..loading.spill import Spill, spill_file
from ..mapping.bands import one_sided_note, one_sided_quantiles
from ..mapping.column_mapping import ColumnMapping
from ..mapping.members import check_size
from ..parsed import Chunk, Reading
from ..readers.batches import BATCH_ROWS, BadLine, cell_text
from .bad_rows import rejected_table
from .codes import ask_about_members, series_codes
from .labels import Fields, categorical, concat_rows, repeated, to_frame

# What a row `holds`.
QUANTILE, SAMPLE, POINT = range(3)

_KEY = (
    *("series", "model", "horizon", "case", "groups"),
    *("target_time", "target_time_offset", "issued_at", "issued_at_offset"),
)
_PARTS = ["holds", "sample"]  # what tells a forecast's rows apart, and is not kept
_OWNER = ["series", "model"]
_PARTITIONS = 16
TOO_FEW_MEMBERS = "the ensemble lacks"
_OTHER_VALUE = "an earlier row has this sample of the forecast, with another value"


def too_few_members(level: float) -> str:
    needed = ensembles.members_needed(level)
    return f"{TOO_FEW_MEMBERS} the {needed} members that a {level * 100:g}% band takes"


def assembled(chunks: Iterator[Chunk], mapping: ColumnMapping, reading: Reading) -> Iterator[Chunk]:
    """The chunks without their long-form rows, and then chunks with the forecasts of those."""
    with spill_file() as spill:
        form = _LongForm(spill, mapping, reading)
        for chunk in chunks:
            form.hold(rows := chunk.forecasts)
            emptied = replace(chunk, rows=chunk.rows - len(rows), forecasts=frames.empty())
            yield emptied
        for rows in form.partitions():
            yield form.assemble(rows, emptied.actuals[:0])
        if form.largest_ensemble and not reading.changes_only:
            reading.notes += check_size(form.largest_ensemble, mapping.levels, mapping.options)


class _LongForm:
    """Holds a source's rows until its end, those of a large one in partitions of a spill."""

    def __init__(self, spill: Spill, mapping: ColumnMapping, reading: Reading) -> None:
        self._spill, self._mapping, self._reading = spill, mapping, reading
        self._waiting: list[pd.DataFrame] = []
        self._spilled: dict[int, list[Callable[[], pd.DataFrame]]] = {}
        self._columns: set[str] = set()  # that samples and points add to every forecast
        self.largest_ensemble = 0

    def hold(self, rows: pd.DataFrame) -> None:
        if sum(map(len, self._waiting)) > BATCH_ROWS:
            self._spill_waiting()
        self._waiting += [rows] * bool(len(rows))
        if holds := set(pd.unique(rows["holds"])) - {QUANTILE}:
            self._columns |= {"point", "scale"} if SAMPLE in holds else {"point"}

    def _spill_waiting(self) -> None:
        """A forecast's rows share a series and day, and so a partition."""
        rows, self._waiting = concat_rows(self._waiting), []
        key = pd.DataFrame({"series": rows["series"], "day": rows["target_time"] // DAY})
        partition = pd.util.hash_pandas_object(key, index=False).to_numpy() % _PARTITIONS
        for number, part in rows.groupby(partition):
            self._spilled.setdefault(hash(number), []).append(self._spill.keep(part))

    def partitions(self) -> Iterator[pd.DataFrame]:
        if self._waiting and self._spilled:
            self._spill_waiting()
        if self._waiting:
            yield concat_rows(self._waiting)
        for parts in self._spilled.values():
            yield concat_rows([read() for read in parts]).reset_index(drop=True)

    def assemble(self, rows: pd.DataFrame, no_actuals: pd.DataFrame) -> Chunk:
        blanks = {name: np.full(len(rows), np.nan) for name in sorted(self._columns)}
        fields = blanks | _fields(rows)
        forecast, _ = group_numbers([fields[name] for name in _KEY if name in fields])
        holds, line = rows["holds"].to_numpy(), fields["line"]
        first_quantile = _first_where(holds == QUANTILE, forecast)
        # Where a forecast has both, as some hubs ask, its own quantiles count.
        samples = np.flatnonzero((holds == SAMPLE) & (first_quantile < 0))
        leader = np.where(holds == POINT, first_quantile, -1)
        if (point := _first_where(holds == POINT, forecast)).max() >= 0:
            fields["point"] = np.where(point >= 0, fields["lower"][point], fields["point"])

        tables = [self._quantiles(fields, forecast, np.flatnonzero(holds == QUANTILE))]
        rejected: list[BadLine] = []
        if len(samples):
            members = _Members(fields, forecast, pd.Categorical(rows["sample"]), samples)
            tables += members.bands(self._mapping, self._reading)
            leader[members.rows] = members.leaders
            rejected = members.rejected(self._mapping.levels[0])
            self.largest_ensemble = max(self.largest_ensemble, int(members.sizes.max()))
        follows = (leader >= 0) & (leader != np.arange(len(rows)))
        unused = (holds != QUANTILE) & (leader < 0)
        unused[samples] = False
        # A row that is of no use to a forecast may still have given an actual.
        skipped = 0 if self._mapping.has("actual") else int(unused.sum())
        return Chunk(
            rows=len(rows) - skipped,
            forecasts=concat_rows(tables),
            actuals=no_actuals,
            rejected=rejected_table(rejected),
            skipped=skipped,
            followers=pd.DataFrame({"line": line[follows], "leader": line[leader[follows]]}),
        )

    def _quantiles(self, fields: Fields, forecast: Array, rows: Ints) -> pd.DataFrame:
        pairs = _pair(forecast[rows], fields["level"][rows])
        lows, highs, singles, unpaired = (rows[places] for places in pairs)
        low, high = (np.concatenate([ends, singles, unpaired]) for ends in (lows, highs))
        quantile, is_pair = fields["level"], low != high
        model, is_bound = fields["model"][low], np.zeros(len(low), bool)
        if len(unpaired):
            lone = to_frame({name: fields[name] for name in (*_OWNER, "level")}, unpaired)
            names = lone.merge(self._one_sided, how="left")["track_model"]
            is_bound[-len(unpaired) :] = names.notna()
            model = model.add_categories(sorted({*names.dropna()} - {*model.categories}))
            model[is_bound] = names.dropna().to_numpy()
        open_below, open_above = is_bound & (quantile[low] > 0.5), is_bound & (quantile[low] < 0.5)
        lower_quantile = np.where(open_below, 0, quantile[low])
        upper_quantile = np.where(open_above, 1, quantile[high])
        is_band = is_pair | is_bound
        level = np.where(is_band, np.round(upper_quantile - lower_quantile, DIGITS), quantile[low])
        bands = {name: values[low] for name, values in fields.items()} | {
            "kind": categorical(is_band.astype(np.int8), ["quantile", "interval"]),
            "model": model,
            "level": level,
            "lower_quantile": lower_quantile,
            "upper_quantile": upper_quantile,
            "lower": np.where(open_below, -np.inf, fields["lower"][low]),
            "upper": np.where(open_above, np.inf, fields["upper"][high]),
            "other_line": np.where(is_pair, fields["line"][high], -1),
        }
        return to_frame(bands, np.ones(len(low), bool))

    @cached_property
    def _one_sided(self) -> pd.DataFrame:
        """Each series, model and quantile that is a bound in its own right, with its `track_model`.

        It goes by all that the model logs for the series, so a lost row starts no track.
        """
        logged = pd.concat(
            rows.loc[rows["holds"] == QUANTILE, [*_OWNER, "level"]].drop_duplicates()
            for rows in self.partitions()
        )
        by_owner: dict[Any, Any] = logged.groupby(_OWNER)["level"].agg(frozenset).to_dict()
        bounds = {quantiles: one_sided_quantiles(quantiles) for quantiles in set(by_owner.values())}
        self._reading.notes += [
            one_sided_note(f"The unpaired quantile {quantile:g}", suffix, is_upper=quantile > 0.5)
            for quantile, suffix in sorted({b for sides in bounds.values() for b in sides.items()})
        ]
        rows = [
            (series, model, quantile, model + suffix)
            for (series, model), quantiles in by_owner.items()
            for quantile, suffix in bounds[quantiles].items()
        ]
        return pd.DataFrame(rows, columns=[*_OWNER, "level", "track_model"])


class _Members:
    """Samples, sorted into ensembles. `rows` are those in one, each ensemble's together.

    A forecast has a second ensemble if all its samples come again, as in the hour that a clock
    change repeats. The loader tells that from a duplicate or a conflict.
    """

    def __init__(self, fields: Fields, forecast: Array, names: pd.Categorical, rows: Ints) -> None:
        self._fields, forecast, values = fields, forecast[rows], fields["lower"][rows]
        member, _ = group_numbers([forecast, names[rows]])
        turn = _turns(member)
        ensemble, _ = group_numbers([forecast, turn])
        is_whole = np.bincount(ensemble)[ensemble] == np.bincount(forecast, turn == 0)[forecast]
        first_values = values[_first_where(turn == 0, member)]
        self._contradicting = rows[~is_whole & (values != first_values)]
        self.rows = rows[is_whole][np.argsort(ensemble[is_whole], kind="stable")]
        self.sizes = np.unique(ensemble[is_whole], return_counts=True)[1]
        self._firsts = self.rows[np.cumsum(self.sizes) - self.sizes]
        self.leaders = np.repeat(self._firsts, self.sizes)

    def bands(self, mapping: ColumnMapping, reading: Reading) -> Iterator[pd.DataFrame]:
        members = self._fields["lower"][self.rows]
        codes = series_codes(reading, self._fields["series"][self._firsts])
        ask_about_members(members, self.sizes, mapping.options.missing, codes)
        spread = ensembles.of_members(members, self.sizes, mapping.levels)
        fields, count = {n: v[self._firsts] for n, v in self._fields.items()}, len(self.sizes)
        for role, of_members in (("point", spread.mean), ("scale", spread.deviation)):
            fields[role] = fields[role] if role in mapping.options.map else of_members
        fields |= {"kind": repeated("interval", count), "other_line": np.full(count, -1)}
        for level, lower, upper in zip(mapping.levels, spread.lower, spread.upper, strict=True):
            low, high = central_quantiles(level)
            shares = {"level": level, "lower_quantile": low, "upper_quantile": high}
            band = {name: np.full(count, share) for name, share in shares.items()}
            yield to_frame(fields | band | {"lower": lower, "upper": upper}, ~np.isnan(lower))

    def rejected(self, lowest_level: float) -> list[BadLine]:
        too_small = self._firsts[~ensembles.can_give(self.sizes, lowest_level)]
        reasons = ((too_small, too_few_members(lowest_level)), (self._contradicting, _OTHER_VALUE))
        line, value = self._fields["line"], self._fields["lower"]
        return [
            BadLine(int(line[row]), reason, f"value {cell_text(float(value[row]))}")
            for rows, reason in reasons
            for row in rows
        ]


def _fields(rows: pd.DataFrame) -> Fields:
    """The columns that a forecast keeps."""
    return {str(name): cells.values for name, cells in rows.items() if name not in _PARTS}


def _turns(group: Ints) -> Array:
    """For each row, how many of its group come before it."""
    return pd.Series(group).groupby(group, sort=False).cumcount().to_numpy()


def _first_where(chosen: Bools, group: Array) -> Ints:
    """For each row, the position of the first chosen row of its group, or -1."""
    first = np.full(group.max() + 1, -1)
    groups, places = np.unique(group[chosen], return_index=True)
    first[groups] = np.flatnonzero(chosen)[places]
    return first[group]


def _pair(forecast: Array, quantile: Floats) -> tuple[Ints, Ints, Ints, Ints]:
    """Positions of the intervals' low and high rows, of 0, 0.5 and 1, and of the unpaired.

    The k-th low row of a forecast goes with its k-th high row, as in the hour that a clock change
    repeats. Surplus rows go with the last partner, and so show as duplicates or conflicts.
    """
    is_high, is_single = quantile > 0.5, np.isin(quantile, (0, 0.5, 1))
    tail = np.round(np.minimum(quantile, 1 - quantile), DIGITS + 1)
    # A band's low rows make one side and its high rows another, numbered 2n and 2n + 1.
    side = 2 * group_numbers([forecast, tail])[0] + is_high
    other_side, sides = np.where(is_high, side - 1, side + 1), 2 * len(side)
    rank = _turns(side)
    partners = np.bincount(side, minlength=sides)[other_side]
    wanted = np.minimum(rank, partners - 1) * sides + other_side
    partner = pd.Index(rank * sides + side).get_indexer(pd.Index(wanted))

    # Each pair once: from its low row, or from a surplus high row.
    paired = np.flatnonzero((partner >= 0) & ~is_single & (~is_high | (rank >= partners)))
    lows = np.where(is_high[paired], partner[paired], paired)
    highs = np.where(is_high[paired], paired, partner[paired])
    in_order = np.lexsort((highs, lows))
    unpaired = np.flatnonzero((partner < 0) & ~is_single)
    return lows[in_order], highs[in_order], np.flatnonzero(is_single), unpaired
