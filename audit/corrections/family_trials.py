"""The trials of many forecasts' levels: nested, and in cohorts wherever tracks are alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from .backtest import Trial
from .cohorts import cohort, cohort_key
from .nested_trials import nested_trials
from .requests import ReplayRequest
from .track_log import FEWEST_JOINED, TrackLog

Family = Sequence[TrackLog]  # the levels of one series, model and horizon
Requests = Mapping[int, ReplayRequest]  # by track


def family_trials(
    families: Sequence[Family], requests: Requests, until: int | None
) -> Iterator[Trial]:
    """Every recipe on every track, where a cohort stands for all its members."""
    alike = defaultdict(list)
    for logs in families:
        for recipes in zip(*(requests[log.track.id].recipes for log in logs), strict=True):
            alike[recipes, tuple(map(cohort_key, logs, recipes))].append(logs)
    for (recipes, keys), together in alike.items():
        apart = []
        while all(keys) and len(together) >= FEWEST_JOINED:
            joined = map(TrackLog.joined, zip(*together, strict=True))
            levels = [
                cohort(log, recipe, until) for log, recipe in zip(joined, recipes, strict=True)
            ]
            # A recipe that is confined to some hours is no longer that of the others.
            confined = {
                n for level in levels for n, m in enumerate(level.members) if m.verdict.only
            }
            if not confined:
                yield from nested_trials(levels)
                together = []
            apart += [together[number] for number in confined]
            together = [logs for number, logs in enumerate(together) if number not in confined]
        for logs in (*apart, *together):
            each = zip(logs, recipes, strict=True)
            yield from nested_trials(
                [requests[log.track.id].trial(log, r, until) for log, r in each]
            )
