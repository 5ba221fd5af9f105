"""Retiring, reinstating and renaming."""

from dataclasses import dataclass

import pandas as pd
import sqlalchemy as sa

from .. import times
from ..actors import Role
from ..errors import InputError
from ..labels import TRACK_KEYS, Conditions, Where
from ..metrics import rollups, rows
from ..metrics.groups import series_group_keys
from ..metrics.selection import Day, Selection
from ..series.schedule import newest_target
from ..store import corrections, events, retirements
from ..store.catalog import Catalog, Track
from ..store.spans import FIRST_DAY, LAST_DAY, Spans
from ..text.numbers import counted
from .base import Actions

_LONGEST_TEXT = 500


@dataclass(frozen=True)
class Renamed:
    old: str
    new: str
    tracks: int
    settings: list[str]  # the parts of the settings file that select the old name, such as "routes"

    @property
    def words(self) -> str:
        done = f"{self.old} is now called {self.new}, on {counted(self.tracks, 'track')}."
        if not self.settings:
            return done
        parts = ", ".join(self.settings)
        return f"{done} The settings still select {self.old}: change that under {parts}."


class TrackActions(Actions):
    def retire(self, *, where: Conditions, on: Day = None, reason: str = "") -> pd.DataFrame:
        """Declare that tracks have ended, and return them as `tracks` does.

        They owe nothing after that day, are never stale and leave the overview. Their alerts and
        corrections end, and their history stays.

        Args:
            where: Conditions, such as {"model": "gbm-v1"}.
            on: The last local day that they owe. By default, that of each one's last forecast, or
                today if that is earlier.
            reason: Why. Reports show it.
        """
        from ..corrections.lifecycle import Lifecycle
        from ..monitoring.succession import mark_retired

        self._require(Role.OPERATOR, "retire a track")
        scope, day, now = Where.parse(where), _checked_day(on), self.now()
        with self._changing() as (connection, catalog):
            tracks = _chosen(catalog, scope, "retire")
            if day is None:
                tracks = [track for track in tracks if retirements.retired_on(track) is None]
            ends = pd.Series(min(newest_target(catalog, track, now), now) for track in tracks)
            calendars = catalog.track_calendars(pd.Series(track.id for track in tracks))
            last_days = calendars.local_day(ends).tolist()
            changes = {
                track: retirements.with_retirement(track, last if day is None else day)
                for track, last in zip(tracks, last_days, strict=True)
            }
            if not any(track.retirements != text for track, text in changes.items()):
                raise InputError(f"Every track with {scope} is retired already.")
            self._change(connection, catalog, "retired", changes, scope, day, reason)
            retired = retirements.retired_tracks(catalog, now)
            mark_retired(connection, retired)
            lifecycle = Lifecycle(connection, catalog, self.settings.corrections, self.actor, now)
            for correction in corrections.read(connection, statuses=corrections.STANDING):
                if retired.keys() >= {*correction.track_ids}:
                    lifecycle.close(correction, corrections.EXPIRED, "Its track was retired.")
            return rows.list_tracks(catalog, [catalog.tracks[track.id] for track in tracks])

    def reinstate(self, *, where: Conditions, on: Day = None, reason: str = "") -> pd.DataFrame:
        """Make retired tracks due again, and return them as `tracks` does.

        Args:
            where: Conditions, such as {"series": "north"}.
            on: The first local day that they owe again. By default they owe every day, as if they
                had never been retired.
            reason: Why. Reports show it.
        """
        self._require(Role.OPERATOR, "reinstate a track")
        scope, day = Where.parse(where), _checked_day(on)
        with self._changing() as (connection, catalog):
            changes = {
                track: retirements.with_reinstatement(track, day)
                for track in _chosen(catalog, scope, "reinstate")
                if retirements.retired_on(track) is not None
            }
            if not changes:
                raise InputError(f"No track with {scope} is retired.")
            self._change(connection, catalog, "reinstated", changes, scope, day, reason)
            return rows.list_tracks(catalog, [catalog.tracks[track.id] for track in changes])

    def track_suggestions(self) -> pd.DataFrame:
        """Models that have stopped while another carries on, and retired ones that go on."""
        from ..monitoring.succession import suggestions

        with self._reading() as (_, catalog):
            return suggestions(catalog, self.now())

    def rename(self, old: str, new: str, *, model: bool = False) -> Renamed:
        """Rename a series, or a `model`. Rows that come under the old name go to the new one."""
        from ..monitoring.renaming import rename

        key = "model" if model else "series"
        self._require(Role.OPERATOR, f"rename a {key}")
        if not (new := _checked_text(new, "A name")):
            raise InputError(f"Give the {key} a new name.")
        with self._changing() as (connection, catalog):
            policy, now = self.settings.policy, self.now()
            count = rename(connection, catalog, policy, key, old, new, actor=self.actor, now=now)
            if model:
                renamed = {track.id for track in catalog.tracks.values() if track.model == new}
                corrections.rename_pools(connection, renamed, old, new)
        parts = self.settings.model_dump(mode="json", exclude_unset=True)
        return Renamed(old, new, count, [n for n in parts if _selects(parts[n], key, old)])

    def _change(
        self,
        connection: sa.Connection,
        catalog: Catalog,
        step: str,
        changes: dict[Track, str],
        scope: Where,
        day: int | None,
        reason: str,
    ) -> None:
        """Log the tracks' new retirements, and count again what is missing where they differ."""
        facts = {
            "tracks": [track.id for track in changes],
            "scope": str(scope),
            "on": None if day is None else times.date_of(day).isoformat(),
            "reason": _checked_text(reason, "A reason"),
        }
        seq = events.append(connection, f"track.{step}", facts, actor=self.actor, now=self.now())
        changed = [catalog.update(track, retirements=text) for track, text in changes.items()]
        catalog.save(connection)
        breaks = Spans.union(*map(retirements.retired_days, ([*changes], changed)))
        rollups.recount_skipped(connection, catalog, breaks, seq)


def _chosen(catalog: Catalog, scope: Where, verb: str) -> list[Track]:
    if not scope.values:
        raise InputError(f"Say which tracks to {verb}, as in --where model=gbm-v1.")
    tracks = Selection(scope).tracks(catalog)
    if others := scope.values.keys() - {*TRACK_KEYS, *series_group_keys(catalog)}:
        raise InputError(
            f"{min(others)} selects rows, and not whole tracks. Choose by series, model, horizon "
            "or level."
        )
    # A series that lacks a group is not among those that have one of its values.
    tracks = [track for track in tracks if scope.values.keys() <= catalog.labels(track).keys()]
    if not tracks:
        raise InputError(f"No track has {scope}. `covaudit tracks list` shows them.")
    return tracks


def _checked_day(day: Day) -> int | None:
    if day is not None and not FIRST_DAY < times.day_number(day) < LAST_DAY - 1:
        raise InputError(f"No track can reach {day}. Check the year.")
    return None if day is None else times.day_number(day)


def _checked_text(text: str, what: str) -> str:
    if len(text := text.strip()) > _LONGEST_TEXT or not text.replace("\xa0", " ").isprintable():
        raise InputError(f"{what} is one line of at most {_LONGEST_TEXT} characters.")
    return text


def _selects(part: object, key: str, name: str) -> bool:
    """Whether some of the settings hold a condition on that series or model."""
    if isinstance(part, list):
        return any(_selects(item, key, name) for item in part)
    if not isinstance(part, dict):
        return False
    conditions = [part[at] for at in ("match", "where") if isinstance(part.get(at), dict)]
    named = (name in Where.parse(c).values.get(key, ()) for c in conditions)
    return any(named) or _selects([*part.values()], key, name)
