"""The bands of a wide table, from the columns whose names hold a level or a quantile."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from ...levels import DIGITS, central_quantiles
from .layouts import BoundName, name_key, parse_bound_name


@dataclass(frozen=True)
class BandColumns:
    """Columns that give each row one forecast. A lone quantile has the same column at both ends."""

    lower: str | None
    upper: str | None
    quantiles: tuple[float, float] | None = None  # None: the row's own level or quantiles
    model: str | None = None
    horizon: str | None = None
    point: str | None = None

    @property
    def is_quantile(self) -> bool:
        return self.quantiles is not None and self.quantiles[0] == self.quantiles[1]

    @property
    def level(self) -> float | None:
        if self.quantiles is None:
            return None
        low, high = self.quantiles
        return low if self.is_quantile else round(high - low, DIGITS)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.lower, self.upper))))

    def label(self) -> str:
        if self.level is None:
            return "band"
        what = f"quantile {self.level:g}" if self.is_quantile else f"{self.level * 100:g}% band"
        return " ".join(filter(None, (self.model, self.horizon, what)))


def mirror(quantile: float) -> float:
    """The quantile at the other end of a central interval."""
    return round(1 - quantile, DIGITS + 1)


def named_bands(columns: Sequence[str]) -> list[BandColumns]:
    """The bands that names such as P10 and P90, or ARIMA-lo-80 and ARIMA-hi-80, make up.

    Columns pair within a family: one model, horizon and prefix. The rest are lone quantiles.
    """
    families: dict[tuple[str, str | None, str], dict[str, BoundName]] = {}
    for column in columns:
        if (name := parse_bound_name(column)) and 0 < name.number < 100:
            family = ((name.model or "").casefold(), name.horizon, name.prefix.casefold())
            families.setdefault(family, {})[column] = name
    by_key = {name_key(column): column for column in columns}
    bands, prefixes = [], {}
    for (_, _, prefix), names in families.items():
        first = next(iter(names.values()))
        point = next((by_key[key] for key in first.point_keys if key in by_key), None)
        column_at = _columns_by_quantile(names)
        if first.model and (median := by_key.get(name_key(first.model) + "median")):
            column_at.setdefault(0.5, median)
        for quantile, column in sorted(column_at.items()):
            prefixes[prefix] = column
            if quantile <= 0.5 or mirror(quantile) not in column_at:
                high = mirror(quantile) if mirror(quantile) in column_at else quantile
                band = BandColumns(column, column_at[high], (quantile, high))
                bands.append(replace(band, model=first.model, horizon=first.horizon, point=point))
    if len(prefixes) > 1:
        raise InputError(
            f"has the quantiles of several things ({', '.join(prefixes.values())}). Load one at "
            "a time, with --map lower=COLUMN --map upper=COLUMN --set level=0.8."
        )
    return [_one_sided(band) for band in bands] if all(b.is_quantile for b in bands) else bands


def _columns_by_quantile(names: dict[str, BoundName]) -> dict[float, str]:
    in_percent = any(name.number >= 1 and not name.side for name in names.values())
    column_at: dict[float, str] = {}
    for column, name in names.items():
        percent = name.percent or name.number >= 1 or (in_percent and not name.side)
        number = round(name.number / (100 if percent else 1), DIGITS + 1)
        if name.side:
            number = central_quantiles(number)[name.side == "upper"]
        quantile = mirror(number) if name.exceeded else number
        if column_at.setdefault(quantile, column) != column:
            raise InputError(
                f"has two columns for the quantile {quantile:g}: {column_at[quantile]} and "
                f"{column}. Choose the bounds with --map lower=COLUMN --map upper=COLUMN."
            )
    for quantile, column in list(column_at.items()):
        name = names[column]
        if mirror(quantile) in column_at and 0 < quantile < 1:
            continue
        if name.side:
            raise InputError(
                f"has {column} without the other end of its band. Add that column, or choose "
                "the bounds with --map lower=COLUMN --map upper=COLUMN --set level=0.9."
            )
        if name.number in (1, 2, 3, 4) or not 0 < quantile < 1:  # Q1 may be a quarter or quartile
            del column_at[quantile]
    return column_at


def _one_sided(band: BandColumns) -> BandColumns:
    """Where nothing pairs, a quantile is a bound in its own right, such as a 99% reserve."""
    quantile = band.level or 0.5
    if quantile > 0.5:
        return replace(band, lower=None, quantiles=(0.0, quantile))
    return band if quantile == 0.5 else replace(band, upper=None, quantiles=(quantile, 1.0))
