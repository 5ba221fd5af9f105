"""How to read a table, decided from its header and the user's declarations alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from ...metrics.keys import RESERVED_NAMES
from ...settings.load_options import LoadOptions
from ..readers.header import listing, look_up, require
from .bands import BandColumns
from .layouts import COMMON_NAMES, LAYOUTS, Layout, name_key, parse_bound_name, split_unit
from .roles import RoleFinder


@dataclass(frozen=True)
class ColumnMapping:
    """Which column of a table is what."""

    layout: Layout
    header: Sequence[str]
    columns: Mapping[str, tuple[str, ...]]  # by role; several only for series and target_time
    constants: Mapping[str, str]  # by role
    bands: Sequence[BandColumns]  # none for long form, sets and actuals
    groups: Mapping[str, str]  # group -> column
    series_groups: Mapping[str, str]  # the same, for the columns that make up the series
    output_type: str | None  # a hub's column: rows other than quantiles are passed over

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.constants

    @property
    def has_forecasts(self) -> bool:
        return bool(self.bands) or self.has("value") or self.has("prediction_set")

    @property
    def used(self) -> set[str]:
        return {
            *(column for columns in self.columns.values() for column in columns),
            *(column for band in self.bands for column in band.columns),
            *(band.point for band in self.bands if band.point),
            *self.groups.values(),
            *filter(None, [self.output_type]),
        }

    @property
    def percentiles(self) -> list[str]:
        """The lowest and highest of columns such as P10 and P90, which some read the other way."""
        named = [(parse_bound_name(c), c) for band in self.bands for c in band.columns]
        ordered = sorted((name.number, c) for name, c in named if name and name.letter_p)
        by_name = len(ordered) > 1 and not self.has("lower") and not self.has("upper")
        return [ordered[0][1], ordered[-1][1]] if by_name else []

    @property
    def unit(self) -> str | None:
        """The unit in the names of the bounds and the actual, as in "upper (MW)"."""
        names = [*self.columns.get("actual", ()), *(c for b in self.bands for c in b.columns)]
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
    keys = [*map(name_key, header), ""]
    layout = next(tool for tool in LAYOUTS if any(re.fullmatch(tool.marker, key) for key in keys))
    roles = RoleFinder(header, options, layout)
    bands = roles.find_forecasts()
    forecasts = bool(bands) or roles.has("value") or roles.has("prediction_set")
    roles.find_other_roles(bands, path, forecasts=forecasts)
    if among_others and not forecasts:
        # The groups were asked of the files with forecasts. One of actuals need not have them.
        kept = (g for g in options.group if look_up(g, header) or look_up(g.split("=")[-1], header))
        options = replace(options, group=tuple(kept))
    groups, series_groups = _groups(header, options, layout, roles.columns.get("series", ()))
    output_type = look_up("output_type", header) if layout.model_in_path else None
    mapping = ColumnMapping(
        layout, header, roles.columns, roles.constants, bands, groups, series_groups, output_type
    )
    if twice := [column for column in mapping.used if header.count(column) > 1]:
        raise InputError(f"has two columns named {twice[0]!r}. Rename or remove one of them.")
    return mapping


def _groups(
    header: Sequence[str], options: LoadOptions, layout: Layout, series: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The groups that may vary by row, and those that make up the series."""
    automatic = [*layout.groups.split(), "group"]
    groups = {name: column for name in automatic if (column := look_up(name, header))}
    spelling = {} if "series" in options.map else {name_key(n): n for n in layout.series.split()}
    identifiers = ("series", *COMMON_NAMES["series"].split())
    for column in series:
        named = "series" in options.map or name_key(column) not in identifiers
        if named and column.lower() not in RESERVED_NAMES:
            groups[spelling.get(name_key(column), column)] = column
    for wanted in options.group:
        name, _, column = wanted.partition("=") if wanted not in header else (wanted, "", "")
        groups[name.strip()] = require(column or name, header, "--group")
        if name.strip().lower() in RESERVED_NAMES:
            raise InputError(
                f"cannot keep a group named {name!r}, as coverage has its own {name.lower()}. "
                f"Leave it out, or give it another name: --group my_{name}={column or name}."
            )
    return (
        {name: column for name, column in groups.items() if column not in series},
        {name: column for name, column in groups.items() if column in series},
    )
