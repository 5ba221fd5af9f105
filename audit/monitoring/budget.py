"""The policy's budget of false alerts, shared among the store's tracks."""

from ..settings.policy import Policy
from ..stats.fleet_budget import FleetBudget
from ..store.catalog import Catalog, Track
from ..store.retirements import retired_on
from ..times import DAY

# A track keeps its share this long after its last period, so that an outage changes nothing.
_DAYS_KEPT = 90


def fleet_budget(catalog: Catalog, policy: Policy) -> FleetBudget:
    tracks = catalog.audited_tracks()
    return FleetBudget.share(
        policy.fleet_false_alerts_per_year,
        budgets=[policy.rules(catalog.labels(track)).false_alerts_per_year for track in tracks],
        first=[track.first_target // DAY - 1 for track in tracks],  # its local day may be earlier
        last=[_last_day(catalog, track) for track in tracks],
    )


def _last_day(catalog: Catalog, track: Track) -> int:
    kept = track.last_target // DAY + catalog.period_of(track).days + _DAYS_KEPT
    retired = retired_on(track)
    return kept if retired is None else max(min(kept, retired), track.first_target // DAY)
