"""Putting the simulated log into a store, by the ordinary ingest and check."""

from collections.abc import Callable
from datetime import UTC, datetime

import pandas as pd

from .. import times
from ..actions.audit import Audit
from ..errors import InputError
from ..ingest.sources import frame_source
from ..settings.load_options import LoadOptions
from . import SOURCE_PREFIX, forecasts, is_simulated

_LOGS = (
    ("demand", forecasts.demand_log, ("area", "weather"), "MW"),
    ("solar", forecasts.solar_log, ("area",), "MW"),
    ("congestion", forecasts.congestion_log, ("area",), None),
)


def fill(audit: Audit, *, tell: Callable[[str], None] = lambda line: None) -> None:
    """Load the year that ends today, in place of any earlier day's, and check it."""
    moment = datetime.fromtimestamp(audit.now(), UTC)
    # Wherever it is summer. Neither zone changes its clocks, which would shift the draws.
    zone = "America/Phoenix" if 4 <= moment.month <= 9 else "Australia/Brisbane"
    now = pd.Timestamp(moment.astimezone(times.zone(zone))).tz_localize(None)
    names = [f"{SOURCE_PREFIX}{name} to {now.date()}" for name, *_ in _LOGS]
    standing = _standing_loads(audit)
    if sorted(standing.values()) != sorted(names):
        tell(f"Simulating a utility's year up to {now.date()} into {audit.store.name}.")
        for load in standing:
            audit.undo(load, reason="replaced by a newer simulation")
        for name, (_, simulate, groups, unit) in zip(names, _LOGS, strict=True):
            log = simulate(now)
            kept = {"group": groups, "feature": log.columns.intersection(["temperature"])}
            options = LoadOptions.parse(timezone=zone, unit=unit, strict=True, **kept)
            audit.load([frame_source(log, options, name)], options)
    states = audit.check()["state"].value_counts(sort=False)
    tell(f"Simulated tracks: {', '.join(f'{count} {state}' for state, count in states.items())}.")


def _standing_loads(audit: Audit) -> dict[int, str]:
    if not audit.store.exists():
        return {}
    loads = audit.loads()
    if not all(map(is_simulated, loads["source"])):
        raise InputError(
            f"{audit.store.name} holds other data, so the demo leaves it alone. "
            "Give --store a new file, or open this one with `covaudit serve`."
        )
    standing = loads[loads["status"] == "standing"]
    return dict(zip(standing["id"], standing["source"], strict=True))
