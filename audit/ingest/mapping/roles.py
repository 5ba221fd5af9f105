"""Which column has which role: by declaration, else by the layout, else by common names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import PurePath

from ...errors import InputError
from ...levels import parse_level
from ...settings.load_options import FORECAST_ROLES, MOST_COLUMNS, ROLES, LoadOptions
from ..readers.header import listing, look_up, require
from .bands import BandColumns, named_bands
from .layouts import COMMON_NAMES, Layout, name_key

_BOUNDS = ("lower", "upper")
_LEVEL_ROLES = ("level", "lower_quantile", "upper_quantile")
_SERVED_ROLES = ("served_lower", "served_upper", "correction")


def constant_name(role: str) -> str:
    """What stands for a column's name where a role was set to a constant."""
    return f"--set {role}"


class RoleFinder:
    """The roles found so far. A column has one role at most, unless the user maps it twice."""

    def __init__(self, header: Sequence[str], options: LoadOptions, layout: Layout) -> None:
        self.header, self.layout = header, layout
        for role in (*options.map, *options.set):
            if role not in ROLES:
                raise InputError(
                    f"cannot be read with the role {role!r}. Roles: {', '.join(ROLES)}."
                )
            if role in options.map and role in options.set:
                raise InputError(f"cannot take {role} from both --map and --set. Give one of them.")
        self.declared = {*options.map, *options.set}
        self.constants = {role: str(value) for role, value in options.set.items()}
        self.columns = {role: self._mapped(role, to) for role, to in options.map.items() if to}
        self.grouped = {look_up(name.rpartition("=")[2], header) for name in options.group}
        if "level" in self.constants:
            try:
                parse_level(self.constants["level"])
            except InputError as error:
                raise InputError(f"cannot be read with --set level: {error}") from None

    def _mapped(self, role: str, names: str) -> tuple[str, ...]:
        most = MOST_COLUMNS.get(role, 1) or len(self.header)
        parts = [names] if names.strip() in self.header else names.split(",", most - 1)
        return tuple(require(part, self.header, f"--map {role}") for part in parts)

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.constants

    def unused(self) -> list[str]:
        taken = {column for columns in self.columns.values() for column in columns}
        return [column for column in self.header if column not in taken]

    def find(self, role: str, *, by_layout: bool = True) -> bool:
        """Give a role the unused column of its own name, else the layout's, else a common one.

        Returns whether the role now has a column or a constant.
        """
        if role in self.declared or self.has(role):
            return self.has(role)
        layout_names = self.layout.names.get(role, "").split() if by_layout else []
        unused = self.unused()
        common_names = COMMON_NAMES.get(role, "").split()
        for names in ([name_key(role)], *([name] for name in layout_names), common_names):
            matching = [column for column in unused if name_key(column) in names]
            matching = [role] if role in matching else list(dict.fromkeys(matching))
            if not matching:
                continue
            if role == "target_time" and sorted(map(name_key, matching)) == ["date", "time"]:
                self.columns[role] = tuple(sorted(matching, key=name_key))
            elif len(matching) == 1 or role == "point":
                self.columns[role] = (matching[0],)
            else:
                raise InputError(
                    f"has several columns that could be {role}: {listing(matching)}. "
                    f"Choose with --map {role}=COLUMN."
                )
            return True
        return False

    def _refusal(self, problem: str, cure: str) -> InputError:
        return InputError(f"{problem}. Add {cure}. Its columns are: {listing(self.header)}.")

    def find_forecasts(self) -> list[BandColumns]:
        """Find prediction sets, else bounds, else long-form values. Only bounds give bands."""
        declared = self.has("lower") or self.has("upper")
        if declared + self.has("value") + self.has("prediction_set") > 1:
            raise InputError("can hold bounds, values or prediction sets. Declare only one kind.")
        if not declared and not self.has("value") and self.find("prediction_set"):
            self.find("probabilities")
            self.find("correction")
            self._require_level(("level",))
            return []
        if not self.has("value"):
            sides = [self.find(role, by_layout=not declared) for role in _BOUNDS]
            exact = all(name_key(self.columns.get(r, [""])[0]) == r for r in _BOUNDS)
            by_name = not (declared or exact or self.declared.issuperset(_BOUNDS))
            free = [column for column in self.unused() if column not in self.grouped]
            bands = named_bands(free) if by_name else []
            if bands and not (all(sides) and self.find("level")):
                for role in _BOUNDS:  # such as a day's low and high beside the bands
                    self.columns.pop(role, None)
                return self._with_median(self._apply_declarations(bands))
            if any(sides):
                return self._with_median([self._single_band()])
        if self.find("value") and not self.find("quantile"):
            if "value" in self.declared:
                raise self._refusal("has values without their quantile", "--map quantile=COLUMN")
            del self.columns["value"]
        if self.has("value") and self.has("level"):
            raise InputError("has quantiles, which give their own levels. Leave the level out.")
        return []

    def _single_band(self) -> BandColumns:
        """The band of the roles lower and upper, with its level from their names or the rows."""
        lower, upper = (self._bound(role) for role in _BOUNDS)
        if lower == upper:
            raise self._refusal("has no two bounds", "--map lower=COLUMN --map upper=COLUMN")
        for role in _BOUNDS:
            if not self.has(role) and role not in self.declared:
                self._check_one_sided(role, lower or upper or "")
        for role in (*_LEVEL_ROLES, *_SERVED_ROLES):
            self.find(role)
        band = BandColumns(lower, upper)
        try:
            named = named_bands(self.header) if lower and upper else []
        except InputError:
            named = []  # the mapping is the cure for whatever was unclear
        band = next((b for b in named if (b.lower, b.upper) == (lower, upper)), band)
        if any(map(self.has, _LEVEL_ROLES)) or not band.quantiles:
            self._require_level(_LEVEL_ROLES)
            band = replace(band, quantiles=None)
        return self._apply_declarations([band])[0]

    def _bound(self, role: str) -> str | None:
        """A bound's column, or None for an open side."""
        if role in self.constants:
            is_open = self.constants[role].strip("+- ").lower() in ("inf", "infinity")
            return None if is_open else constant_name(role)
        return self.columns.get(role, (None,))[0]

    def _check_one_sided(self, absent: str, present: str) -> None:
        """A misspelt bound must not turn a band into a one-sided one."""
        near = get_close_matches(absent, [name_key(column) for column in self.unused()], 3, 0.6)
        near = [name for name in near if name not in map(name_key, ROLES) and name != "power"]
        if near or absent in self.layout.names:
            raise self._refusal(
                f"has {present} but no column known as the {absent} bound",
                f"--map {absent}=COLUMN, or --map {absent}= if the bound is one-sided",
            )

    def _require_level(self, roles: Sequence[str]) -> None:
        if not any(map(self.find, roles)):
            raise InputError(f"has no level. Add {self.layout.level_hint}, or --map level=COLUMN.")

    def _apply_declarations(self, bands: list[BandColumns]) -> list[BandColumns]:
        """Let a declared model, horizon or level win over those in the columns' names."""
        for role in self.declared & {"model", "horizon", "point"}:
            if role != "point" and len(names := {getattr(band, role) for band in bands}) > 1:
                raise InputError(
                    f"has bands of {len(names)} {role}s, which one declared {role} would merge. "
                    "Leave it out, or choose one band with --map lower=COLUMN --map upper=COLUMN."
                )
            bands = [replace(band, **{role: None}) for band in bands]
        if not any(self.has(role) and role in self.declared for role in _LEVEL_ROLES):
            return bands
        levels = sorted({band.level or 0 for band in bands if not band.is_quantile})
        if len(levels) == 1:
            return [band if band.is_quantile else replace(band, quantiles=None) for band in bands]
        if "level" in self.constants and (level := parse_level(self.constants["level"])) in levels:
            return [band for band in bands if band.level == level or band.quantiles == (0.5, 0.5)]
        raise InputError(
            f"names its own levels ({', '.join(f'{level:g}' for level in levels)}), which one "
            "declared level would merge. Leave it out, or choose one band with "
            "--map lower=COLUMN --map upper=COLUMN."
        )

    def _with_median(self, bands: list[BandColumns]) -> list[BandColumns]:
        first = bands[0]
        alike = all((band.model, band.horizon) == (first.model, first.horizon) for band in bands)
        has_median = any(band.quantiles == (0.5, 0.5) for band in bands)
        if alike and not has_median and self.find("median") and "median" in self.columns:
            column = self.columns.pop("median")[0]
            return [*bands, replace(first, lower=column, upper=column, quantiles=(0.5, 0.5))]
        return bands

    def find_other_roles(self, bands: Sequence[BandColumns], path: str, *, forecasts: bool) -> None:
        """Find the series, the times, the actual and what describes the forecasts."""
        if "series" not in self.declared and not self.find("series"):
            parts = [look_up(name, self.unused()) for name in self.layout.series.split()]
            if any(parts):
                self.columns["series"] = tuple(filter(None, parts))
        self.find("case")
        takes_label = self.has("prediction_set") and not self.has("actual")
        actuals = self.has("label") or self.find("actual") or (takes_label and self.find("label"))
        if not forecasts:
            self._check_actuals_alone(actuals)
        if not self.find("target_time"):
            self.columns["target_time"] = (self._index_column(bands),)
        # Beside forecasts, "as of" could as well be the time of issue.
        if actuals and (not forecasts or look_up("known_at", self.header)):
            self.find("known_at")
        if forecasts:
            for role in ("model", "horizon", "point"):
                if not bands or not all(getattr(band, role) for band in bands):
                    self.find(role)
            for role in ("issued_at", "scale"):
                self.find(role)
            if self.layout.model_in_path and not self.has("model") and (model := _hub_model(path)):
                self.constants["model"] = model

    def _index_column(self, bands: Sequence[BandColumns]) -> str:
        """R's row names and pandas' index, which hold the time where no column does."""
        for column in self.unused():
            first = self.layout.time_comes_first and column == self.header[0]
            is_bound = any(column in band.columns for band in bands)
            if (first and not is_bound) or re.fullmatch(r"column \d+", column):
                return column
        raise self._refusal("has no target time", "--map target_time=COLUMN")

    def _check_actuals_alone(self, actuals: bool) -> None:
        """A table of forecasts whose bounds were not recognised must not load as actuals."""
        cure = "--map lower=COLUMN --map upper=COLUMN for forecasts"
        if not actuals:
            problem = "has no columns known as bounds or actuals"
            raise self._refusal(problem, f"{cure}, or --map actual=COLUMN for actuals")
        signs = (self.find(role, by_layout=False) for role in ("level", "point", "issued_at"))
        if not self.declared.issuperset(_BOUNDS) and any(signs):
            raise self._refusal(
                "seems to hold forecasts, but has no columns known as bounds",
                f"{cure}, or --map lower= --map upper= to load its actuals alone",
            )
        for role in FORECAST_ROLES:
            self.columns.pop(role, None)
            self.constants.pop(role, None)


def _hub_model(path: str) -> str | None:
    """A hub keeps each submission as model-output/MODEL/DATE-MODEL.csv."""
    file = PurePath(path)
    if file.parent.parent.name == "model-output":
        return file.parent.name
    match = re.fullmatch(r"\d{4}-\d\d-\d\d-(.+?)(\.gz)?\.[a-z]+(\.gz)?", file.name, re.I)
    return match[1] if match else None
