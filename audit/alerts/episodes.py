"""Bringing a unit's recorded alerts into line with the episodes that its data now shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..monitoring.monitors import Unit
from ..stats.episodes import DISMISSED, Episode, Signal, episodes
from ..store.alerts import COVERAGE, OVERTAKEN, RECOVERED, WITHDRAWN, Alert

_OPEN = 10**9


def unit_episodes(unit: Unit, signals: Sequence[Signal], alerts: Sequence[Alert]) -> list[Episode]:
    dismissals = [Signal(a.dismissed_on, DISMISSED) for a in alerts if a.dismissed_on is not None]
    return episodes([*signals, *dismissals], young=_near(unit))


def reconcile(
    unit: Unit,
    found: Sequence[Episode],
    recorded: Sequence[Alert],
    *,
    today: int,
    ids: Iterator[int],
    now: int,
) -> list[Alert]:
    """The unit's alerts after the change. An episode that late data has moved keeps its alert."""
    spare = {alert.id: alert for alert in recorded}
    by_start = {(alert.fired_on, alert.is_open): alert.id for alert in recorded}
    paired = {
        place: spare.pop(number)
        for place, episode in enumerate(found)
        if (number := by_start.get((episode.start, episode.end is None))) in spare
    }
    for place, episode in enumerate(found):
        if place not in paired and (near := _overlapping(episode, [*spare.values()], _near(unit))):
            paired[place] = spare.pop(near.id)
    alerts = [
        _updated(paired.get(place) or _new(unit, episode, next(ids), now), episode)
        for place, episode in enumerate(found)
    ]
    return alerts + [withdrawn(alert, today) for alert in spare.values()]


def withdrawn(alert: Alert, today: int) -> Alert:
    """The data no longer shows it: actuals were revised, rows excluded or a load undone."""
    if alert.dismissed_on is not None:
        return alert
    day = max(today, alert.fired_on) if alert.ended_on is None else alert.ended_on
    return replace(alert, ended_on=day, ending=WITHDRAWN)


def _near(unit: Unit) -> int:
    return 2 * unit.rules.window * unit.span


def _overlapping(episode: Episode, alerts: Sequence[Alert], near: int) -> Alert | None:
    def overlaps(alert: Alert) -> bool:
        end = _OPEN if alert.resolved_on is None else alert.resolved_on
        end += near if alert.ending == WITHDRAWN else 0
        return episode.start <= end and alert.fired_on <= (episode.end or _OPEN)

    # A fault that lasts keeps the alert that is open, and that people may have acknowledged.
    return min(
        filter(overlaps, alerts),
        key=lambda a: (episode.end is None and not a.is_open, abs(a.fired_on - episode.start)),
        default=None,
    )


def _new(unit: Unit, episode: Episode, number: int, now: int) -> Alert:
    days = (episode.start, episode.firings[-1])
    return Alert(number, COVERAGE, unit.key, unit.name, [unit.labels], *days, now, **unit.subject)


def _updated(alert: Alert, episode: Episode) -> Alert:
    ending = OVERTAKEN if episode.overtaken else RECOVERED
    return replace(
        alert,
        fired_on=episode.start,
        last_fired_on=episode.firings[-1],
        ended_on=episode.end,
        ending=None if episode.end is None else ending,
        whole=episode.whole,
        slices=sorted(episode.slices, key=lambda name: (name.partition("=")[0], len(name), name)),
        firings=len(episode.firings),
    )
