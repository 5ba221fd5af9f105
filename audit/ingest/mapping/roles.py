"""Which column has which role: by declaration, else by the layout, else by common names."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from ...errors import InputError, Option, OptionError
from ...levels import parse_level
from ...settings.load_options import (
    CONSTANT_ROLES,
    FORECAST_ROLES,
    MOST_COLUMNS,
    NUMBER_ROLES,
    ROLES,
    LoadOptions,
)
from ..readers.header import exact_column, listing, look_up, no_such_column
from .bands import MAP_BOUNDS, NO_BOUNDS, BandColumns, unclear_bounds
from .bound_names import like_bounds
from .layouts import CALENDAR_UNIT, COMMON_NAMES, PERIOD_END, PERIOD_START, layout_of, name_key
from .members import members_option, numbered_run

BOUNDS = ("lower", "upper")
SPREAD_NAMES = "sd std stdev stddev sigma standarddeviation"


def constant_name(role: str) -> str:
    """What stands for a column's name where a role was set to a constant."""
    return f"--set {role}"


class RoleFinder:
    """The roles found so far. A column has one role at most, unless the user maps it twice."""

    def __init__(self, header: Sequence[str], options: LoadOptions, *, among_others: bool) -> None:
        self.header, self.options, self.layout = header, options, layout_of(header)
        self.among_others = among_others  # the options serve other files too
        _check_roles(options)
        self.declared = {*options.map, *options.set}
        self.constants = {role: str(value) for role, value in options.set.items()}
        self.negated: set[str] = set()
        self.columns = {role: self._mapped(role, to) for role, to in options.map.items() if to}
        self.members: list[str] = []
        self.features = {look_up(name.rpartition("=")[2], header) for name in options.feature}
        self.grouped = {look_up(name.rpartition("=")[2], header) for name in options.group}
        if "alpha" in self.columns:  # read as the level, from the other end
            self.columns["level"] = self.columns["alpha"]
            self.declared.add("level")
        elif "alpha" in self.constants:
            self.constants["level"] = f"{1 - _share(self.constants.pop('alpha'), 'alpha'):g}"
            self.declared.add("level")
        elif "level" in self.constants:
            _share(self.constants["level"], "level")

    def _mapped(self, role: str, names: str) -> tuple[str, ...]:
        if column := exact_column(names, self.header):
            return (column,)
        if role in NUMBER_ROLES and names.strip().startswith("-"):
            self.negated.add(role)
            names = names.strip()[1:]
        most = MOST_COLUMNS.get(role, 1) or len(self.header)
        columns = []
        for part in names.split(",", most - 1):
            if not (column := exact_column(part, self.header)):
                raise no_such_column(part, self.header, role)
            columns.append(column)
        return tuple(columns)

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.constants

    def unused(self) -> list[str]:
        taken = {*self.members, *(name for names in self.columns.values() for name in names)}
        decoys = self.layout.decoys.split()
        return [name for name in self.header if name not in taken and name_key(name) not in decoys]

    def free(self) -> list[str]:
        """The unused columns that are no group or feature either."""
        return [column for column in self.unused() if column not in self.grouped | self.features]

    def find(self, role: str, *, by_layout: bool = True, also: str = "") -> bool:
        """Give a role the unused column of its own name, else the layout's, else a common one.

        Returns whether the role now has a column or a constant.
        """
        if role in self.declared or self.has(role):
            return self.has(role)
        layout_names = self.layout.names.get(role, "").split() if by_layout else []
        unused = self.unused()
        common_names = [*COMMON_NAMES.get(role, "").split(), *also.split()]
        for names in ([name_key(role)], *([name] for name in layout_names), common_names):
            if matching := [column for column in unused if name_key(column) in names]:
                self._take(role, [role] if role in matching else list(dict.fromkeys(matching)))
                return True
        return False

    def _take(self, role: str, matching: Sequence[str]) -> None:
        if role == "target_time" and sorted(map(name_key, matching)) == ["date", "time"]:
            self.columns[role] = tuple(sorted(matching, key=name_key))
        elif len(matching) == 1 or (role == "point" and not self.has("distribution")):
            self.columns[role] = (matching[0],)
        else:
            raise OptionError(
                f"has several columns that could be {role}: {listing(matching)}.",
                "Choose with {}.",
                Option("map", role),
            )

    def refusal(self, problem: str, cure: str, *options: Option) -> OptionError:
        cause = f"{problem}. Its columns are: {listing(self.header)}."
        return OptionError(cause, f"Add {cure}.", *options)

    def find_series(self) -> None:
        if "series" not in self.declared and not self.find("series"):
            parts = [look_up(name, self.unused()) for name in self.layout.series.split()]
            if any(parts):
                self.columns["series"] = tuple(filter(None, parts))
        named_by = self.columns.get("series", ())
        if self.has("target") and named_by and "target" not in map(name_key, named_by):
            self.columns["series"] = (constant_name("target"), *named_by)

    def find_other_roles(self, bands: Sequence[BandColumns], path: str, *, forecasts: bool) -> None:
        """Find the series, the times, the actual and what describes the forecasts."""
        self.find_series()
        self.find("case")
        takes_label = self.has("prediction_set") and not self.has("actual")
        actuals = self.has("label") or self.find("actual") or (takes_label and self.find("label"))
        if not forecasts:
            self._check_actuals_alone(actuals)
        if not self.find("target_time"):
            self._take("target_time", self._other_time_columns(bands))
        # Beside forecasts, "as of" could as well be the time of issue.
        if actuals and (not forecasts or look_up("known_at", self.header)):
            self.find("known_at")
        if not forecasts:
            return
        # An ensemble's point and scale are its own mean and spread.
        measured = () if self.members or self.has("sample") else ("point", "scale")
        for role in ("model", "horizon", *measured, "issued_at"):
            if not bands or not all(getattr(band, role, None) for band in bands):
                self.find(role)
        if self.layout.is_hub and not self.has("model") and (model := _hub_model(path)):
            self.constants["model"] = model

    def _other_time_columns(self, bands: Sequence[BandColumns]) -> list[str]:
        """Where no column has a common name for the time. It may be R's or pandas' index."""
        bounds = {column for band in bands for column in band.columns}
        unused = [column for column in self.unused() if column not in bounds]
        first = self.header[0] if self.layout.time_comes_first else None
        starts, ends, units = (
            [column for column in unused if name.fullmatch(name_key(column))]
            for name in (PERIOD_START, PERIOD_END, CALENDAR_UNIT)
        )
        index = [name for name in unused if name == first or re.fullmatch(r"column \d+", name)]
        if found := starts or ends or index[:1] or units:
            return found
        raise self.refusal("has no target time", "{}", Option("map", "target_time"))

    def _check_actuals_alone(self, actuals: bool) -> None:
        """A table of forecasts whose bounds were not recognised must not load as actuals."""
        if not (actuals and self.declared.issuperset(BOUNDS)):
            self._refuse_unread_forecasts(actuals)
        for role in FORECAST_ROLES:
            self.columns.pop(role, None)
            self.constants.pop(role, None)
        self.constants.pop("distribution", None)

    def _refuse_unread_forecasts(self, actuals: bool) -> None:
        free = self.free()
        otherwise, others = "{} {} to load its actuals alone", list(NO_BOUNDS)
        if not actuals:
            otherwise, others = "{} for actuals", [Option("map", "actual")]
        if not actuals and any(self.features) and not like_bounds(free):
            raise InputError(
                "has features, but neither forecasts nor actuals to keep them with. Join its "
                "columns to the forecasts on the target time, and load those."
            )
        if run := list(numbered_run(free).values()):
            raise OptionError(
                f"has the columns {run[0]} to {run[-1]}, which may be the members of an ensemble.",
                f"If they are, add {{}}; else add {otherwise}.",
                *(members_option(run), *others),
            )
        if actuals and (suspects := like_bounds(free)):
            raise unclear_bounds(suspects, "which may be bounds")
        if self.among_others:
            self.constants.pop("level", None)  # it is meant for the files with forecasts
        signs = [self.find(role, by_layout=False) for role in ("point", "issued_at")]
        if actuals and not any(signs) and not self.find("level", by_layout=False):
            return
        problem = "seems to hold forecasts, but has no columns known as bounds"
        cure, options = "{} {} for forecasts", list(MAP_BOUNDS)
        if signs[0] and any(name_key(c) in ("scale", *SPREAD_NAMES.split()) for c in free):
            cure, options = "{} for normal forecasts", [Option("set", "distribution", "normal")]
        raise self.refusal(
            problem if actuals else "has no columns known as bounds or actuals",
            f"{cure}, or {otherwise}",
            *(*options, *others),
        )


def _check_roles(options: LoadOptions) -> None:
    for role in (*options.map, *options.set):
        if role not in ROLES and (role in options.map or role not in CONSTANT_ROLES):
            raise InputError(
                f"cannot be read with the role {role!r}. Roles: {', '.join(ROLES)}; and as "
                f"constants only, {' and '.join(CONSTANT_ROLES)}."
            )
        if role in options.map and role in options.set:
            both = Option("map", role), Option("set", role)
            raise OptionError(f"cannot take {role} in two ways.", "Give {} or {}.", *both)
    if {"alpha", "level"} <= {*options.set, *(role for role, to in options.map.items() if to)}:
        raise InputError("cannot take both a level and an alpha. Give one of them.")


def _share(text: str, role: str) -> float:
    try:
        return parse_level(text)
    except InputError as error:
        raise InputError(f"cannot be read with this {role}: {error}") from None


def _hub_model(path: str) -> str | None:
    """A hub keeps each submission as model-output/MODEL/DATE-MODEL.csv."""
    file = PurePath(path)
    if file.parent.parent.name == "model-output":
        return file.parent.name
    match = re.fullmatch(r"\d{4}-\d\d-\d\d-(.+?)(\.gz)?\.[a-z]+(\.gz)?", file.name, re.I)
    return match[1] if match else None
