"""How to read a table, decided from its header and the user's declarations alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...errors import InputError, Option, OptionError
from ...metrics.keys import RESERVED_NAMES
from ...settings.load_options import LoadOptions
from ..readers.header import listing, look_up, require
from .bands import BandColumns
from .forecast_columns import find_forecasts
from .layouts import COMMON_NAMES, NAMED_COLUMNS, Layout, name_key, split_unit
from .members import DEFAULT_LEVELS, declared_levels
from .roles import RoleFinder, constant_name

# Beside bands and members, each of these roles makes a table one of forecasts.
_FORECAST_KINDS = ("value", "prediction_set", "distribution")


@dataclass(frozen=True)
class ColumnMapping:
    """Which column of a table is what."""

    layout: Layout
    options: LoadOptions
    header: Sequence[str]
    columns: Mapping[str, tuple[str, ...]]  # by role; several only for series and target_time
    constants: Mapping[str, str]  # by role
    negated: frozenset[str]  # roles
    bands: Sequence[BandColumns]  # none unless the bounds are in columns
    members: Sequence[str]  # an ensemble's columns
    groups: Mapping[str, str]  # group -> column
    series_groups: Mapping[str, str]  # the same, for the columns that make up the series
    features: Mapping[str, str]  # feature -> column
    output_type: str | None  # a hub's column: whether a row is a quantile, a sample and so on

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.constants

    @property
    def has_forecasts(self) -> bool:
        return bool(self.bands or self.members) or any(map(self.has, _FORECAST_KINDS))

    @property
    def levels(self) -> tuple[float, ...]:
        """Of the bands that are made from members, samples or a distribution."""
        return declared_levels(self.options) or DEFAULT_LEVELS

    @property
    def used(self) -> set[str]:
        return {
            *(column for columns in self.columns.values() for column in columns),
            *(column for band in self.bands for column in band.columns),
            *(band.point for band in self.bands if band.point),
            *self.members,
            *self.groups.values(),
            *self.features.values(),
            *filter(None, [self.output_type]),
        }

    @property
    def unit(self) -> str | None:
        """The unit in the names of the bounds and the actual, as in "upper (MW)"."""
        names = [*self.columns.get("actual", ()), *(c for b in self.bands for c in b.columns)]
        names += self.members
        units = {unit.casefold(): unit for name in names if (unit := split_unit(name)[1])}
        if len(units) > 1:
            raise InputError(
                f"has bounds and actuals in different units ({listing(list(units.values()))}). "
                "Convert them to one unit, or correct the header."
            )
        return next(iter(units.values()), self.layout.unit)


def map_columns(
    header: Sequence[str], options: LoadOptions, path: str = "", *, among_others: bool = False
) -> ColumnMapping:
    """Map a header by the options, then by the layout that it shows, then by common names.

    `path` may name the model. `among_others` says that the options serve other files too.
    Raises InputError with a message that continues the source's name.
    """
    roles = RoleFinder(header, options, among_others=among_others)
    bands = find_forecasts(roles)
    forecasts = bool(bands or roles.members) or any(map(roles.has, _FORECAST_KINDS))
    if forecasts and roles.layout.actuals_alone:
        roles.layout = NAMED_COLUMNS
    layout = roles.layout
    if options.levels and bands and not among_others:
        cause = "has bounds of its own, and bands are made only from members or a distribution."
        raise OptionError(cause, "Leave out {}.", Option("levels"))
    roles.find_other_roles(bands, path, forecasts=forecasts)
    if among_others and not forecasts:
        # The groups were asked of the files with forecasts. One of actuals need not have them.
        kept = (g for g in options.group if look_up(g, header) or look_up(g.split("=")[-1], header))
        options = replace(options, group=tuple(kept))
    groups, series_groups = _groups(header, options, layout, roles.columns.get("series", ()))
    output_type = look_up("output_type", header)
    if not output_type and all(look_up(name, header) for name in ("target", "quantile")):
        output_type = look_up("type", roles.free())  # as the first hubs called it
    mapping = ColumnMapping(
        layout=layout,
        options=options,
        header=header,
        columns=roles.columns,
        constants=roles.constants,
        negated=frozenset(roles.negated),
        bands=bands,
        members=roles.members,
        groups=groups,
        series_groups=series_groups,
        features=_features(roles, {*groups, *series_groups}),
        output_type=output_type if layout.is_hub else None,
    )
    if twice := [
        name for name, count in Counter(header).items() if count > 1 and name in mapping.used
    ]:
        raise InputError(f"has two columns named {twice[0]!r}. Rename or remove one of them.")
    return mapping


def _features(roles: RoleFinder, groups: set[str]) -> dict[str, str]:
    """Of several files, only some need have a feature."""
    features, header = {}, roles.header
    for wanted in roles.options.feature:
        name, _, column = wanted.partition("=") if wanted not in header else (wanted, "", "")
        name, column = name.strip(), column or name
        if roles.among_others and not look_up(column, header):
            continue
        features[name] = require(column, header, "a feature")
        if features[name] in (*roles.columns.get("actual", ()), *roles.columns.get("label", ())):
            cause = f"cannot keep {column!r} as a feature, as it holds the actuals."
            raise OptionError(cause, "Name the actuals with {}.", Option("map", "actual"))
        if name.lower() in RESERVED_NAMES or name in groups or not name or "," in name:
            raise OptionError(
                f"cannot keep a feature named {name!r}: that is no free name for a key.",
                "Leave it out, or give it another name: {}.",
                Option("feature", value=f"my_feature={column}"),
            )
    return features


def _groups(
    header: Sequence[str], options: LoadOptions, layout: Layout, series: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The groups that may vary by row, and those that make up the series."""
    automatic = [*layout.groups.split(), "group"]
    groups = {name: column for name in automatic if (column := look_up(name, header))}
    spelling = {} if "series" in options.map else {name_key(n): n for n in layout.series.split()}
    spelling[name_key(constant_name("target"))] = "target"
    identifiers = ("series", *COMMON_NAMES["series"].split())
    for column in series:
        named = "series" in options.map or name_key(column) not in identifiers
        if named and column.lower() not in RESERVED_NAMES:
            groups[spelling.get(name_key(column), column)] = column
    for wanted in options.group:
        name, _, column = wanted.partition("=") if wanted not in header else (wanted, "", "")
        groups[name.strip()] = require(column or name, header, "a group")
        if name.strip().lower() in RESERVED_NAMES:
            raise OptionError(
                f"cannot keep a group named {name!r}, as coverage has its own {name.lower()}.",
                "Leave it out, or give it another name: {}.",
                Option("group", value=f"my_{name}={column or name}"),
            )
    return (
        {name: column for name, column in groups.items() if column not in series},
        {name: column for name, column in groups.items() if column in series},
    )
