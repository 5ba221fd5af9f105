"""A source's forecasts and actuals as SQL: a chain of steps, each selecting from the one before.

Roll-ups and fetched rows come through the same steps, so they agree. The steps that read a row
follow `ingest.parsing`, and the columns that they end with are named as in a load's frames.
"""

from collections.abc import Sequence

from ..ingest.mapping.bands import BandColumns
from ..ingest.parsing.cells import MAX_NAME_CHARACTERS
from ..store.features import member
from ..store.in_place import SyncState
from . import deduplicate
from .dialects import TEXT
from .instants import SqlClock, with_instants
from .rejections import BandFate
from .sql import (
    INFINITY,
    NO_NUMBER,
    any_of,
    case_when,
    double,
    finite,
    is_in,
    literal,
    with_columns,
)
from .table import InPlaceTable

# A load reads a name without the space around it, and the name 7.0 as 7.
_NAME_PATTERNS = (r"^[\s\u00A0]+()|[\s\u00A0]+$", r"^(0|-?[1-9]\d{0,14})\.0$")


class RowQueries:
    """Each `condition` is on the source's own columns, and must select whole series and days."""

    def __init__(self, table: InPlaceTable, state: SyncState, *, seconds_ahead: int = 0) -> None:
        """Stamps are read rightly up to `seconds_ahead` after the latest one that `state` knows."""
        self.table, self.source = table, state.name
        self.levels = table.levels(state.shares)  # a row's `level_code` is a position in these
        self.clock = SqlClock(table.zone, state.reach[0], state.reach[1] + seconds_ahead)

    def actuals(self, condition: str) -> str:
        """The source's rows, each with its own `usable_actual` and the `actual` that counts."""
        return deduplicate.with_actuals(self._checked_rows(condition), self.table)

    def forecasts(self, condition: str, *, with_actuals: bool) -> str:
        """One row for each band of each of the source's rows, with its `fate`."""
        if with_actuals:
            rows = self.actuals(condition)
        else:
            rows = with_columns(self._checked_rows(condition), disputed="FALSE")
        return deduplicate.with_fates(self._one_row_per_band(rows), self.table)

    def _checked_rows(self, condition: str) -> str:
        """A row with a bad band and no good one has a `fault`, and gives not even its actual."""
        bands = list(enumerate(self.table.mapping.bands))
        rows = with_instants(self._typed_rows(condition), self.table, self.clock)
        faults = [
            ("unreadable_stamp", BandFate.BAD_STAMP),
            (f"abs(row_actual) = {INFINITY}", BandFate.BAD_ACTUAL),
            ("long_name", BandFate.BAD_NAME),
        ]
        fates = {f"fate{place}": self._band_fate(place, band) for place, band in bands}
        rows = with_columns(rows, row_fault=case_when(faults, "clock_fault"), **fates)
        good = any_of(f"fate{i} = {BandFate.COUNTED}" for i, band in bands if not band.is_quantile)
        bad = [(f"{fate} > {BandFate.ABSENT}", fate) for fate in fates]
        fault = f"coalesce(row_fault, {case_when([(good, 'NULL'), *bad])})"
        usable_actual = case_when([(f"{fault} IS NULL", "row_actual")])
        return with_columns(rows, fault=fault, usable_actual=usable_actual)

    def _typed_rows(self, condition: str) -> str:
        table = self.table
        correction, no_text = table.column_of("correction"), table.dialect.text.format("''")
        names = [*table.key_columns, *table.columns_of("case", "correction")]
        columns = {
            **dict(zip(table.keys, map(table.label, table.key_columns), strict=True)),
            "level_code": self._level_code(),
            "case_key": self._case(case) if (case := table.column_of("case")) else no_text,
            "correction": table.label(correction) if correction else no_text,
            "stamp": table.start,
            "issued_stamp": table.seconds(table.column_of("issued_at")),
            "known_stamp": table.seconds(table.column_of("known_at")),
            "row_actual": table.number_of("actual"),
            "row_served_lower": table.number_of("served_lower"),
            "row_served_upper": table.number_of("served_upper"),
            "scale": finite(table.number_of("scale")),
            "features": self._features(),
            "lacks_horizon": self._lacks_horizon(),
            "lacks_model": any_of(map(self._is_blank, table.columns_of("model"))),
            "unreadable_stamp": any_of(
                f"({table.column(name)} IS NOT NULL AND {table.seconds(name)} IS NULL)"
                for name in table.columns_of("issued_at", "known_at")
            ),
            "long_name": any_of(
                f"length(trim({table.label(name)})) > {MAX_NAME_CHARACTERS}"
                for name in names
                if table.kinds[name] == TEXT
            ),
        }
        for place, band in enumerate(table.mapping.bands):
            point = table.value(band.point) if band.point else table.number_of("point")
            columns[f"lower{place}"] = table.value(band.lower, negated=band.negated[0])
            columns[f"upper{place}"] = table.value(band.upper, negated=band.negated[1])
            columns[f"point{place}"] = finite(point)
        selected = ", ".join(f"{expression} AS {name}" for name, expression in columns.items())
        return f"SELECT {selected} FROM {table.rows} WHERE {condition}"

    def _features(self) -> str:
        """As the store keeps them, except that a blank is written as null."""
        text, members = self.table.dialect.text.format, []
        for name, column in self.table.mapping.features.items():
            digits = f"CAST({finite(self.table.value(column))} AS VARCHAR)"
            members.append(f"{literal(member(name))} || coalesce({digits}, 'null')")
        inside = " || ',' || ".join(members)
        return text(f"'{{' || {inside} || '}}'" if members else "NULL")

    def _level_code(self) -> str:
        """-1 if a row's level cannot be used."""
        columns = [self.table.label(name) for name in self.table.level_columns]
        cases = (
            (" AND ".join(map(is_in, columns, ([value] for value in spelling))) or "TRUE", code)
            for code, spellings in enumerate(self.levels.values())
            for spelling in spellings
        )
        return case_when(cases, -1)

    def _is_blank(self, name: str) -> str:
        return f"coalesce(trim({self.table.dialect.text.format(self.table.column(name))}), '') = ''"

    def _lacks_horizon(self) -> str:
        """Whether a row's horizon follows from its issue time."""
        mapping = self.table.mapping
        if not mapping.has("issued_at") or all(band.horizon for band in mapping.bands):
            return "FALSE"
        name = self.table.column_of("horizon")
        return self._is_blank(name) if name else str(not mapping.constants.get("horizon"))

    def _case(self, name: str) -> str:
        """Spelled as a load spells it, since cases are too many to be read by the parser first."""
        case = self.table.label(name)
        if self.table.kinds[name] != TEXT:
            return case
        for pattern in _NAME_PATTERNS:
            case = self.table.dialect.keep_group.format(case, pattern)
        return f"coalesce({case}, '')"

    def _band(self, place: int, band: BandColumns) -> dict[str, str]:
        """The open side of a one-sided band is infinite, whatever is logged there."""
        mapping = self.table.mapping
        has_served = mapping.has("served_lower") or mapping.has("served_upper")
        is_served = "coalesce(row_served_lower, row_served_upper) IS NOT NULL"
        medians = (
            finite(f"lower{other}")
            for other, lone in enumerate(mapping.bands)
            if (lone.quantiles, lone.model, lone.horizon) == ((0.5, 0.5), band.model, band.horizon)
        )
        columns = {"point": f"point{place}", "median": next(medians, NO_NUMBER)}
        for end, (side, infinite) in enumerate((("lower", f"-{INFINITY}"), ("upper", INFINITY))):
            by_code = (
                (f"level_code = {code}", double(quantiles[end]))
                for code, (_, *quantiles) in enumerate(self.levels)
            )
            of_row = case_when(by_code, NO_NUMBER)
            quantile = double(band.quantiles[end]) if band.quantiles else of_row
            if_open = [("FALSE" if band.is_quantile else f"{quantile} = {end}", infinite)]
            columns[f"{side}_quantile"] = quantile
            columns[side] = case_when(if_open, f"{side}{place}")
            served = case_when([(is_served, case_when(if_open, f"row_served_{side}"))])
            columns[f"served_{side}"] = served if has_served and not band.is_quantile else NO_NUMBER
        return columns

    def _band_fate(self, place: int, band: BandColumns) -> str:
        sides = ((band.lower, f"lower{place}"), (band.upper, f"upper{place}"))
        header = self.table.mapping.header
        is_given = any_of(f"{column} IS NOT NULL" for name, column in sides if name in header)
        blank = {name: f"({value} IS NULL)" for name, value in self._band(place, band).items()}
        half_served = f"{blank['served_lower']} <> {blank['served_upper']}"
        faults = [
            (f"NOT {is_given}", BandFate.ABSENT),
            ("lacks_model", BandFate.NO_MODEL),
            ("FALSE" if band.quantiles else "level_code < 0", BandFate.NO_LEVEL),
            (any_of([blank["lower"], blank["upper"], half_served]), BandFate.BLANK_BOUND),
        ]
        return case_when(faults, BandFate.COUNTED)

    def _one_row_per_band(self, rows: str) -> str:
        """Adds `band`, that band's columns, and `row_fate`: its fate, duplicates aside."""
        bands = [
            self._band(place, band) | {"band_fate": f"fate{place}"}
            for place, band in enumerate(self.table.mapping.bands)
        ]
        if len(bands) == 1:  # a join would lose the order that the next window can use
            rows = with_columns(rows, band="0")
        else:
            places = ", ".join(f"({place})" for place in range(len(bands)))
            rows = f"SELECT r.*, band FROM ({rows}) r CROSS JOIN (VALUES {places}) bands (band)"
        rows = with_columns(rows, **{name: _by_band([b[name] for b in bands]) for name in bands[0]})
        is_absent = f"band_fate = {BandFate.ABSENT} AND row_fault IS NULL"
        fate = case_when([(is_absent, BandFate.ABSENT)], "coalesce(fault, band_fate)")
        return with_columns(rows, row_fate=fate)


def _by_band(values: Sequence[str]) -> str:
    cases = ((f"band = {place}", value) for place, value in enumerate(values[:-1]))
    return case_when(cases, values[-1])
