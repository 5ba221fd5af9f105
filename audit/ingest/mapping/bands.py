"""The bands of a wide table, from the columns whose names hold a level or a quantile."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ...errors import Option, OptionError
from ...levels import DIGITS, central_quantiles
from ...store.side_bounds import model_suffix
from ..readers.header import listing
from .bound_names import BoundName, parse_bound_name
from .layouts import name_key
from .members import members_option, numbered_run

MAP_BOUNDS = (Option("map", "lower"), Option("map", "upper"))
NO_BOUNDS = (Option("map", "lower", ""), Option("map", "upper", ""))
SET_LEVEL = Option("set", "level", "LEVEL")


@dataclass(frozen=True)
class BandColumns:
    """Columns that give each row one forecast. A lone quantile has the same column at both ends."""

    lower: str | None
    upper: str | None
    quantiles: tuple[float, float] | None = None  # None: the row's own level or quantiles
    model: str | None = None
    horizon: str | None = None
    point: str | None = None
    negated: tuple[bool, bool] = (False, False)  # the lower column, and the upper
    model_suffix: str = ""  # see `one_sided_quantiles`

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
        shape = "band" if self.lower and self.upper else "upper" if self.upper else "lower"
        what = f"quantile {self.level:g}" if self.is_quantile else f"{self.level * 100:g}% {shape}"
        return " ".join(filter(None, (self.model, self.horizon, what)))


def mirror(quantile: float) -> float:
    """The quantile at the other end of a central interval."""
    return round(1 - quantile, DIGITS + 1)


def one_sided_quantiles(logged: Collection[float]) -> dict[float, str]:
    """The unpaired quantiles, such as a 99% reserve, each with a suffix for its model's name.

    That is empty unless a band has its level, as the band from 5% to 95% has that of the 90%.
    """
    inner = {quantile for quantile in logged if 0 < quantile < 1}
    paired = {quantile for quantile in inner if mirror(quantile) in inner}
    taken = {round(abs(2 * quantile - 1), DIGITS) for quantile in paired}
    return {
        q: model_suffix(is_upper=q > 0.5) if round(max(q, 1 - q), DIGITS) in taken else ""
        for q in inner - paired
    }


def one_sided_note(name: str, suffix: str, *, is_upper: bool) -> str:
    note = f"{name} is taken as {'an upper' if is_upper else 'a lower'} bound alone (one-sided)."
    return note + f" A band has its level, so its model's name ends in{suffix}." * bool(suffix)


def named_bands(columns: Sequence[str]) -> list[BandColumns]:
    """The bands that names such as P10 and P90, or ARIMA-lo-80 and ARIMA-hi-80, make up.

    Columns pair within a family: one model, horizon and prefix.
    """
    run = numbered_run(columns)
    if run and max(run) not in (99, 100) and parse_bound_name(run[min(run)]):
        raise members_or_percentiles(list(run.values()))
    families: dict[tuple[str, str | None, str], dict[str, BoundName]] = {}
    for column in columns:
        if name := parse_bound_name(column):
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
        for band in _family_bands(column_at):
            prefixes[prefix] = band.columns[0]
            bands.append(replace(band, model=first.model, horizon=first.horizon, point=point))
    if len(prefixes) > 1:
        raise OptionError(
            f"has the quantiles of several things ({listing(list(prefixes.values()))}).",
            "Load one at a time, with {} {} {}.",
            *(*MAP_BOUNDS, SET_LEVEL),
        )
    return bands


def members_or_percentiles(columns: Sequence[str]) -> OptionError:
    return OptionError(
        f"has the columns {columns[0]} to {columns[-1]}, which are numbered like the members of "
        "an ensemble.",
        "If they are, add {}. If they are quantiles, name them as q0.1 and q0.9, or choose a "
        "band with {} {} {}.",
        *(members_option(columns), *MAP_BOUNDS, SET_LEVEL),
    )


def unclear_bounds(columns: Sequence[str], why: str) -> OptionError:
    return OptionError(
        f"has {listing(columns)}, {why}.",
        "Say which are bounds with {} {} {}, or add {} {} if none is.",
        *(*MAP_BOUNDS, SET_LEVEL, *NO_BOUNDS),
    )


def _family_bands(column_at: dict[float, str]) -> list[BandColumns]:
    bands, one_sided = [], one_sided_quantiles(column_at)
    for quantile, column in sorted(column_at.items()):
        if (suffix := one_sided.get(quantile)) is not None and quantile > 0.5:
            bands.append(BandColumns(None, column, (0.0, quantile), model_suffix=suffix))
        elif suffix is not None:
            bands.append(BandColumns(column, None, (quantile, 1.0), model_suffix=suffix))
        elif quantile in (0, 1) or mirror(quantile) not in column_at:
            bands.append(BandColumns(column, column, (quantile, quantile)))
        elif quantile <= 0.5:
            high = mirror(quantile)
            bands.append(BandColumns(column, column_at[high], (quantile, high)))
    return bands


def _columns_by_quantile(names: dict[str, BoundName]) -> dict[float, str]:
    if all(re.fullmatch("[0-4]", name.digits) and not name.side for name in names.values()):
        return {}  # Q1 may be a quarter or a quartile
    shares = _with_lost_halves(_shares(names), names)
    column_at: dict[float, str] = {}
    for column, share in shares.items():
        if side := names[column].side:
            share = central_quantiles(share)[side == "upper"]
        quantile = mirror(share) if names[column].exceeded else share
        if column_at.setdefault(quantile, column) != column:
            raise unclear_bounds([column_at[quantile], column], f"both the quantile {quantile:g}")
    inner = {quantile: column for quantile, column in column_at.items() if 0 < quantile < 1}
    unpaired = [column for quantile, column in inner.items() if mirror(quantile) not in inner]
    if halves := [column for column in unpaired if names[column].side]:
        raise unclear_bounds(halves[:1], "without the other end of its band")
    levels = [shares[column] for column in inner.values() if names[column].side]
    if levels and not (max(levels) >= 0.5 and _is_customary(max(levels))):
        raise unclear_bounds(list(names), "whose numbers are unlikely levels")
    has_band = any(quantile < 0.5 and mirror(quantile) in inner for quantile in inner)
    if not has_band and any(_is_doubtful(names[column], shares[column]) for column in unpaired):
        raise unclear_bounds(list(names), "which make no band and may be no percentiles")
    return column_at if inner and {0, 1} <= column_at.keys() else inner


def _is_customary(share: float) -> bool:
    return share >= 0.66 or round(share * 100, 4) % 5 == 0


def _is_doubtful(name: BoundName, share: float) -> bool:
    """Of a quantile in a family without a band: P7 may be a product, and q9 a decile."""
    if len(name.digits) > 2 and name.digits.isdigit():
        return 0.025 < share < 0.9
    return name.digits.isdigit() and share > 0.02 and not _is_customary(share)


def _shares(names: dict[str, BoundName]) -> dict[str, float]:
    """Each name's number as a share. Its siblings tell whether q050 is 5% or 50%."""
    whole = [name.digits for name in names.values() if name.digits.isdigit()]
    all_long = all(len(digits) > 2 for digits in whole)
    small = all(int(digits) <= 100 for digits in whole)
    sums_to_100 = any(100 - int(digits) in {*map(int, whole)} - {50} for digits in whole)
    is_padded = all_long and small and (sums_to_100 or any(name.side for name in names.values()))
    quantiles = [name.number for name in names.values() if not name.side]
    top = max(quantiles, default=0)
    in_fractions = top < 1 or (top == 1 and any(q == 0 or 0.5 < q < 1 for q in quantiles))

    def share(name: BoundName) -> float:
        is_long = name.digits.isdigit() and len(name.digits) > 2 and not is_padded
        if is_long and (name.digits != "100" or (all_long and not small)):
            return float(f"0.{name.digits}")
        is_fraction = name.number < 1 if name.side else in_fractions
        return name.number / (1 if is_fraction and not name.percent else 100)

    return {column: round(share(name), DIGITS + 1) for column, name in names.items()}


def _with_lost_halves(shares: dict[str, float], names: dict[str, BoundName]) -> dict[str, float]:
    """TimeGPT cuts the decimals off its percentages: q-2 and q-97 are 2.5% and 97.5%."""
    lone = {
        int(names[column].digits): column
        for column, share in shares.items()
        if mirror(share) not in shares.values() and names[column].digits.isdigit()
        if not names[column].side and len(names[column].digits) < 3
    }
    mended = dict(shares)
    for percent, column in lone.items():
        partner, is_cut = lone.get(99 - percent), names[column].truncated
        if is_cut and partner and (percent % 5 == 2 or percent in (0, 99)):
            mended[column] = round((percent + 0.5) / 100, DIGITS)
        elif (partner and 0 < percent < 99) or (is_cut and percent in (2, 97)):
            raise unclear_bounds([*filter(None, (column, partner))], "which may have lost decimals")
    return mended
