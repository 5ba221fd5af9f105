"""How to read a table, decided from its header and the user's declarations alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from ...settings.load_options import LoadOptions
from ..readers.header import listing, look_up, require
from .bands import Band
from .layouts import EVERYDAY, LAYOUTS, Layout, bound_name, key, split_unit
from .roles import Roles

RESERVED_GROUPS = frozenset(
    (
        *("series", "model", "horizon", "level", "hour", "weekday", "day", "month", "width_bin"),
        *("n", "covered", "below", "above", "picp", "picp_low", "picp_high", "picp_active", "mpiw"),
        *("interval_score", "zero_width", "crossed", "unbounded", "pending", "late", "excluded"),
        *("missing", "wis"),
    )
)


@dataclass(frozen=True)
class Plan:
    layout: Layout
    header: Sequence[str]
    columns: Mapping[str, tuple[str, ...]]  # by role; several only for series and target_time
    constants: Mapping[str, str]  # by role
    bands: Sequence[Band]  # none for long form, sets and actuals
    groups: Mapping[str, str]  # group -> column
    series_groups: Mapping[str, str]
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
        named = [(bound_name(c), c) for band in self.bands for c in band.columns]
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


def plan_for(
    header: Sequence[str], options: LoadOptions, path: str = "", *, among_others: bool = False
) -> Plan:
    """Raises InputError with a message that continues the source's name."""
    layout = next(
        layout
        for layout in LAYOUTS
        if any(re.fullmatch(layout.marker, key(column)) for column in (*header, ""))
    )
    roles = Roles(header, options, layout)
    bands = roles.find_forecasts()
    roles.find_the_rest(bands, path)
    # The groups that were asked of several files belong to those with forecasts.
    if among_others and not (bands or roles.has("value") or roles.has("prediction_set")):
        own = (g for g in options.group if look_up(g, header) or look_up(g.split("=")[-1], header))
        options = replace(options, group=tuple(own))
    groups, series_groups = _groups(header, options, layout, roles.columns.get("series", ()))
    output_type = look_up("output_type", header) if layout.model_in_path else None
    plan = Plan(
        layout, header, roles.columns, roles.constants, bands, groups, series_groups, output_type
    )
    if twice := [column for column in plan.used if header.count(column) > 1]:
        raise InputError(f"has two columns named {twice[0]!r}. Rename or remove one of them.")
    return plan


def _groups(
    header: Sequence[str], options: LoadOptions, layout: Layout, series: Sequence[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The groups that may vary by row, and those that make up the series."""
    own = [*layout.groups.split(), "group"]
    groups = {name: column for name in own if (column := look_up(name, header))}
    spelling = {} if "series" in options.map else {key(n): n for n in layout.series.split()}
    identifiers = ("series", *EVERYDAY["series"].split())
    for column in series:
        named = "series" in options.map or key(column) not in identifiers
        if named and column.lower() not in RESERVED_GROUPS:
            groups[spelling.get(key(column), column)] = column
    for wanted in options.group:
        name, _, column = wanted.partition("=") if wanted not in header else (wanted, "", "")
        groups[name.strip()] = require(column or name, header, "--group")
        if name.strip().lower() in RESERVED_GROUPS:
            raise InputError(
                f"cannot keep a group named {name!r}, as coverage has its own {name.lower()}. "
                f"Leave it out, or give it another name: --group my_{name}={column or name}."
            )
    return (
        {name: column for name, column in groups.items() if column not in series},
        {name: column for name, column in groups.items() if column in series},
    )
