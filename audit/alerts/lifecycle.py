"""When a coverage alert fires and when it resolves.

It fires when its monitor, or one of the monitor's slices, has enough evidence of too many misses:
`Alarms._fire` in stats/alarms.py. Later firings of the same fault join it (stats/episodes.py).

It resolves in one of six ways:

- recovered: all that fired has cleared, which takes a whole window without a firing, coverage back
  at the level, and strong evidence of health: `Alarms._clear` in stats/alarms.py;
- lapsed: it was on slices whose rows no longer occur, such as hot weather;
- overtaken: it was on some slices only, and long afterwards the whole monitor fired;
- withdrawn: the data no longer shows it (`withdraw`, below);
- retired: its tracks were (`retire`, below);
- by hand: `Responder.resolve` in responses.py.

Every check works the episodes out afresh from the signals, and `reconcile` brings the recorded
alerts into line with them. Alerts on overdue data are in staleness.py.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from ..stats.episodes import DISMISSED, Episode, Signal, to_episodes
from ..stats.slices import in_order
from ..store.alerts import LAPSED, OVERTAKEN, RECOVERED, RETIRED, WITHDRAWN, Alert

_SET_BY_PEOPLE = ("acknowledged_at", "acknowledged_by", "note", "dismissed_on", "dismissed_by")


def reconcile(
    recorded: Sequence[Alert],
    signals: Sequence[Signal],
    blank: Alert,
    ids: Iterator[int],
    *,
    same_fault_days: int,
    today: int,
) -> list[Alert]:
    """One monitor's alerts, as its signals now show them.

    An episode that late data has moved keeps its alert. A new one gets `blank`, with the next id.
    """
    dismissals = [Signal(a.dismissed_on, DISMISSED) for a in recorded if a.dismissed_on is not None]
    episodes = to_episodes([*signals, *dismissals], same_fault_days=same_fault_days)
    unpaired = {alert.id: alert for alert in recorded}
    by_start = {(alert.fired_on, alert.is_open): alert.id for alert in recorded}
    unmoved = [unpaired.pop(by_start.get((e.start, e.end is None), 0), None) for e in episodes]
    alerts = []
    for episode, same in zip(episodes, unmoved, strict=True):
        alert = same or _overlapping(episode, unpaired.values(), same_fault_days)
        alert = alert or replace(blank, id=next(ids))
        unpaired.pop(alert.id, None)
        alerts.append(_following(alert, episode))
    return alerts + [withdraw(alert, today) for alert in unpaired.values()]


def withdraw(alert: Alert, today: int) -> Alert:
    """The data no longer shows it: actuals were revised, rows excluded or a load undone."""
    if alert.dismissed_on is not None:
        return alert
    day = max(today, alert.fired_on) if alert.ended_on is None else alert.ended_on
    return replace(alert, ended_on=day, ending=WITHDRAWN)


def retire(alert: Alert, day: int | None) -> Alert:
    """End it if its monitor is retired, which it is after this day."""
    if day is None or not alert.is_open:
        return alert
    return replace(alert, ended_on=max(day, alert.fired_on), ending=RETIRED)


def keep_responses(alert: Alert, stored: Alert | None) -> Alert:
    """Keep what people did while the check read. A fault that spreads or returns needs a look."""
    if stored is None:
        return alert
    alert = replace(alert, **{name: getattr(stored, name) for name in _SET_BY_PEOPLE})
    if alert.is_open and (_has_spread(alert, stored) or not stored.is_open):
        return replace(alert, acknowledged_at=None, acknowledged_by=None, told_firings=0)
    return alert


def event_types(alert: Alert, before: Alert | None) -> Iterator[str]:
    """What the event log says of an alert's change."""
    was_open = before is None or before.is_open
    if before is None:
        yield "alert.fired"
    elif alert.is_open and not was_open:
        yield "alert.reopened"
    elif alert.firings > before.firings or _has_spread(alert, before):
        yield "alert.escalated"
    elif alert.fired_on != before.fired_on or (
        not was_open
        and (alert.resolved_on, alert.ending) != (before.resolved_on, before.ending)
        and alert.dismissed_on is None
    ):
        yield "alert.revised"
    if was_open and not alert.is_open:
        yield "alert.resolved"


def _has_spread(alert: Alert, before: Alert) -> bool:
    """From slices to the whole monitor, or for a data alert to more tracks."""
    return alert.whole > before.whole or len(alert.labels) > len(before.labels)


def _overlapping(episode: Episode, alerts: Iterable[Alert], same_fault_days: int) -> Alert | None:
    def overlaps(alert: Alert) -> bool:
        end = inf if alert.resolved_on is None else alert.resolved_on
        end += same_fault_days if alert.ending == WITHDRAWN else 0
        return episode.start <= end and alert.fired_on <= (episode.end or inf)

    # A fault that lasts keeps the alert that is open, and that people may have acknowledged.
    return min(
        filter(overlaps, alerts),
        key=lambda a: (episode.end is None and not a.is_open, abs(a.fired_on - episode.start)),
        default=None,
    )


def _following(alert: Alert, episode: Episode) -> Alert:
    ending = OVERTAKEN if episode.overtaken else LAPSED if episode.lapsed else RECOVERED
    return replace(
        alert,
        fired_on=episode.start,
        last_fired_on=episode.firings[-1],
        ended_on=episode.end,
        ending=None if episode.end is None else ending,
        whole=episode.whole,
        slices=in_order(episode.slices),
        firings=len(episode.firings),
    )
