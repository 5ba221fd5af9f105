"""Which kind of forecast a table holds, and in which columns."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from ...errors import InputError, Option, OptionError
from ...levels import parse_level
from ...settings.load_options import ROLES
from ..readers.header import listing, look_up
from .bands import MAP_BOUNDS, NO_BOUNDS, BandColumns, named_bands, unclear_bounds
from .bound_names import side_pairs
from .layouts import COMMON_NAMES, name_key
from .members import match_members
from .roles import BOUNDS, SPREAD_NAMES, RoleFinder, constant_name

LEVEL_ROLES = ("level", "lower_quantile", "upper_quantile")
_SERVED_ROLES = ("served_lower", "served_upper", "correction")
# What X is, where X_lower and X_upper are sure to be a forecast's bounds.
_FORECAST_STEMS = {
    *("fc", "pi", "interval", "predinterval", "predictioninterval", "actual"),
    *f"{COMMON_NAMES['point']} {COMMON_NAMES['actual']}".split(),
} - {"mean"}


def find_forecasts(roles: RoleFinder) -> list[BandColumns]:
    """Find members, a distribution, sets, bounds or long-form values. Only bounds give bands."""
    has_bounds = roles.has("lower") or roles.has("upper")
    is_long = roles.has("value") or roles.has("sample")
    derived = [bool(roles.options.members), roles.has("distribution")]
    if sum([has_bounds, is_long, roles.has("prediction_set"), *derived]) > 1:
        raise InputError(
            "can hold bounds, values, members, a distribution or prediction sets. "
            "Declare only one kind."
        )
    if _find_members(roles) or _find_normal(roles):
        _refuse_row_levels(roles)
        return []
    if not has_bounds and not is_long and roles.find("prediction_set"):
        roles.find("probabilities")
        roles.find("correction")
        _require_level(roles, ("level",))
        return []
    if not is_long and (bands := _find_bands(roles, declared=has_bounds)):
        return _with_median(roles, bands)
    _find_long_form(roles)
    return []


def _find_members(roles: RoleFinder) -> bool:
    if patterns := roles.options.members:
        roles.members = match_members(patterns, roles.free())
        if not roles.members and not roles.among_others:
            raise InputError(
                f"has no member columns that match {listing(patterns)}. Write the pattern as m* "
                f"or m[0-9]*, in their letter case. Its columns are: {listing(roles.header)}."
            )
    return bool(roles.members)


def _find_normal(roles: RoleFinder) -> bool:
    if not roles.has("distribution"):
        return False
    if (name := roles.constants["distribution"]).strip().lower() not in ("normal", "gaussian"):
        raise InputError(
            f"cannot be read with the distribution {name!r}: only normal is known. "
            "For another, log its quantiles or samples."
        )
    moments = roles.find("point", also="mu loc"), roles.find("scale", also=SPREAD_NAMES)
    if not all(moments) and (any(moments) or not roles.among_others):
        problem = "needs a mean and a standard deviation for its normal forecasts"
        raise roles.refusal(problem, "{} {}", Option("map", "point"), Option("map", "scale"))
    if not all(moments):
        del roles.constants["distribution"]
    return all(moments)


def _refuse_row_levels(roles: RoleFinder) -> None:
    """A constant level stands for the levels of the bands to make."""
    if "level" in roles.columns or any(map(roles.has, LEVEL_ROLES[1:])):
        cause = "gives central bands at the same levels in every row."
        raise OptionError(cause, "Name them with {} alone.", Option("levels"))


def _find_long_form(roles: RoleFinder) -> None:
    is_declared = roles.has("value") or roles.has("sample")
    if not roles.find("value"):
        if is_declared:
            raise roles.refusal("has samples without their values", "{}", Option("map", "value"))
    elif not roles.has("sample") and roles.find("quantile"):
        if roles.has("level"):
            raise InputError("has quantiles, which give their own levels. Leave the level out.")
    elif roles.find("sample"):
        _refuse_row_levels(roles)
    elif is_declared:
        either = Option("map", "quantile"), Option("map", "sample")
        raise roles.refusal("has values without their quantile or sample", "{} or {}", *either)
    else:
        del roles.columns["value"]


def _find_bands(roles: RoleFinder, *, declared: bool) -> list[BandColumns]:
    sides = [roles.find(role, by_layout=not declared) for role in BOUNDS]
    exact = all(name_key(roles.columns.get(role, [""])[0]) == role for role in BOUNDS)
    if not (declared or exact or roles.declared.issuperset(BOUNDS)):
        bands = named_bands(roles.free())
        if bands and not (all(sides) and _find_level(roles, "level")):
            for role in BOUNDS:  # such as a day's low and high beside the bands
                roles.columns.pop(role, None)
            return _apply_declarations(roles, bands)
        if "lower" not in roles.layout.names and not roles.declared.intersection(BOUNDS):
            _find_side_pair(roles)
    return [_single_band(roles)] if any(map(roles.has, BOUNDS)) else []


def _find_side_pair(roles: RoleFinder) -> None:
    """Take pred_lower and pred_upper, or statsmodels' `lower y` and `upper y`, unless rivalled."""
    stems = {*_FORECAST_STEMS, *map(name_key, roles.columns.get("actual", ()))}
    pairs = [
        pair
        for stem, pair in side_pairs(roles.free()).items()
        if stem in stems or pair[0].startswith("lower ")
    ]
    rivals = [column for role in BOUNDS for column in roles.columns.get(role, ())]
    if len(pairs) + bool(rivals) > 1:
        columns = [*rivals, *(column for pair in pairs for column in pair)]
        raise unclear_bounds(columns, "any of which may be the bounds")
    if pairs:
        roles.columns["lower"], roles.columns["upper"] = ((column,) for column in pairs[0])


def _single_band(roles: RoleFinder) -> BandColumns:
    """The band of the roles lower and upper, with its level from their names or the rows."""
    lower, upper = (_bound(roles, role) for role in BOUNDS)
    negated = "lower" in roles.negated, "upper" in roles.negated
    if lower == upper and negated[0] == negated[1]:
        raise roles.refusal("has no two bounds", "{} {}", *MAP_BOUNDS)
    for role in BOUNDS:
        if not roles.has(role) and role not in roles.declared:
            _check_one_sided(roles, role, lower or upper or "")
    for role in (*LEVEL_ROLES, *_SERVED_ROLES):
        _find_level(roles, role)
    band = BandColumns(lower, upper, negated=negated)
    try:
        named = named_bands(roles.header) if lower and upper and not any(negated) else []
    except InputError:
        named = []  # the mapping is the cure for whatever was unclear
    band = next((b for b in named if (b.lower, b.upper) == (lower, upper)), band)
    if any(map(roles.has, LEVEL_ROLES)) or not band.quantiles:
        _require_level(roles, LEVEL_ROLES)
        band = replace(band, quantiles=None)
    return _apply_declarations(roles, [band])[0]


def _bound(roles: RoleFinder, role: str) -> str | None:
    """A bound's column, or None for an open side."""
    if role in roles.constants:
        is_open = roles.constants[role].strip("+- ").lower() in ("inf", "infinity")
        return None if is_open else constant_name(role)
    return roles.columns.get(role, (None,))[0]


def _check_one_sided(roles: RoleFinder, absent: str, present: str) -> None:
    """A misspelt bound must not turn a band into a one-sided one."""
    near = get_close_matches(absent, [name_key(column) for column in roles.unused()], 3, 0.6)
    near = [name for name in near if name not in map(name_key, ROLES) and name != "power"]
    if near or absent in roles.layout.names:
        raise roles.refusal(
            f"has {present} but no column known as the {absent} bound",
            "{}, or {} if the bound is one-sided",
            *(Option("map", absent), Option("map", absent, "")),
        )


def _find_level(roles: RoleFinder, role: str) -> bool:
    """As `find`, unless the layout keeps its series under that name."""
    return roles.has(role) if role in roles.layout.series.split() else roles.find(role)


def _require_level(roles: RoleFinder, wanted: Sequence[str]) -> None:
    if any(_find_level(roles, role) for role in wanted):
        return
    layout, alpha = roles.layout, look_up("alpha", roles.unused())
    cure = f"Add {{}} if {layout.level_hint}, or {{}}."
    options = [
        Option("set", "level", layout.usual_level),
        Option("map", "alpha", alpha) if alpha else Option("map", "level"),
    ]
    if name_key(roles.columns.get("lower", ("",))[0]) == "low" and "lower" not in roles.declared:
        cure += " If low and high are no forecast, add {} {}."
        options += NO_BOUNDS
    raise OptionError("has no level.", cure, *options)


def _apply_declarations(roles: RoleFinder, bands: list[BandColumns]) -> list[BandColumns]:
    """Let a declared model, horizon or level win over those in the columns' names."""
    one_band = "Leave it out, or choose one band with {} {}."
    for role in roles.declared & {"model", "horizon", "point"}:
        if role != "point" and len(names := {getattr(band, role) for band in bands}) > 1:
            cause = f"has bands of {len(names)} {role}s, which one declared {role} would merge."
            raise OptionError(cause, one_band, *MAP_BOUNDS)
        cleared: dict[str, Any] = {role: None}
        bands = [replace(band, **cleared) for band in bands]
    if not any(roles.has(role) and role in roles.declared for role in LEVEL_ROLES):
        return bands
    audited = [band for band in bands if not band.is_quantile]
    leading = [band for band in audited if band.lower and band.upper] or audited
    levels = sorted({band.level or 0 for band in leading})
    level = parse_level(roles.constants["level"]) if "level" in roles.constants else None
    if level and levels != [level] and any(band.level == level for band in audited):
        return [band for band in bands if band.level == level or band.quantiles == (0.5, 0.5)]
    if len(levels) == 1:
        return [replace(band, quantiles=None) if band in leading else band for band in bands]
    named = ", ".join(f"{level:g}" for level in levels)
    cause = f"names its own levels ({named}), which one declared level would merge."
    raise OptionError(cause, one_band, *MAP_BOUNDS)


def _with_median(roles: RoleFinder, bands: list[BandColumns]) -> list[BandColumns]:
    first = bands[0]
    alike = all((band.model, band.horizon) == (first.model, first.horizon) for band in bands)
    has_median = any(band.quantiles == (0.5, 0.5) for band in bands)
    if alike and not has_median and roles.find("median") and "median" in roles.columns:
        column, negated = roles.columns.pop("median")[0], "median" in roles.negated
        median = replace(first, lower=column, upper=column, quantiles=(0.5, 0.5))
        return [*bands, replace(median, negated=(negated, negated))]
    return bands
