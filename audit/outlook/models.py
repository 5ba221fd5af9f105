"""Each track's risk model as it stood when a forecast was issued.

Models are fitted on set days, on what was known by then. So the outlook, its replay and the models
that `check` saves all agree, and a daily check fits only a few of a fleet's.
"""

from bisect import bisect
from collections.abc import Container
from zlib import crc32

import sqlalchemy as sa

from ..metrics.features import LEVEL
from ..stats import outlook
from ..stats.outlook import RiskModel
from ..store import events, rollups
from ..store.catalog import Catalog, Track
from ..store.outlook import SavedModel, models
from ..store.spans import LAST_DAY
from ..times import DAY
from .logs import OutcomeLog, cycles_among, given

_METHOD = 5  # raise it when fits change, so that saved ones are dropped
# The newest days are left out of a fit, or actuals that are still coming in would void it.
SETTLING_DAYS = 3
_HISTORY_DAYS, _HISTORY_PERIODS = 730, 365
_INTERVALS = (7, 14, 28, 56)  # days between fits


class Models:
    def __init__(self, connection: sa.Connection, catalog: Catalog) -> None:
        self._catalog, self._seq = catalog, events.head(connection)[0]
        self._saved = {model.key: model for model in models.read(connection)}
        oldest = min((model.seq for model in self._saved.values()), default=self._seq)
        changed = rollups.changed_since(connection, oldest)
        self._valid = {
            key: model
            for key, model in self._saved.items()
            if changed.get(model.track_id, LAST_DAY) > model.fitted_on - SETTLING_DAYS
        }
        self._used: dict[str, RiskModel] = {}
        self._checksums: dict[int, int] = {}  # by track, of what its fits rest on besides its rows

    def day_of_fit(self, track: Track, issued: int) -> int:
        """Before a log has grown by a quarter, within `_INTERVALS`. Series take turns."""
        day = issued // DAY
        interval = _INTERVALS[bisect(_INTERVALS[1:], (day - track.first_target // DAY) / 4)]
        return day - (day - crc32(self._catalog.owner(track).name.encode())) % interval

    def first_day(self, track: Track, fitted_on: int) -> int:
        period = self._catalog.period_of(track)
        return fitted_on - max(_HISTORY_DAYS, _HISTORY_PERIODS * period.days)

    def known(self, track: Track, fitted_on: int) -> RiskModel | None:
        key = self._key(track, fitted_on)
        if key not in self._used and key in self._valid:
            self._used[key] = RiskModel.from_json(self._valid[key].content)
        return self._used.get(key)

    def of(self, log: OutcomeLog, fitted_on: int) -> RiskModel:
        """Unless it is `known`, the log must reach back to its `first_day`."""
        if (model := self.known(log.track, fitted_on)) is None:
            key, model = self._key(log.track, fitted_on), self._fit(log, fitted_on)
            self._used[key] = model
            self._valid[key] = SavedModel(key, log.track.id, fitted_on, self._seq, [*model])
        return model

    def forget(self, *, but: Container[int]) -> None:
        """Drop the models that were used, but for those of some tracks. None is saved after."""
        for key in [key for key in self._used if self._valid[key].track_id not in but]:
            del self._used[key], self._valid[key]

    def save(self, connection: sa.Connection) -> None:
        """Keep those that were used, and those of tracks that await no actual just now."""
        busy = {self._valid[key].track_id for key in self._used}
        kept = {k: m for k, m in self._valid.items() if k in self._used or m.track_id not in busy}
        models.delete(connection, [key for key in self._saved if key not in kept])
        models.save(connection, [m for key, m in kept.items() if m is not self._saved.get(key)])
        connection.execute(models.table.update().values(seq=self._seq))

    def _key(self, track: Track, fitted_on: int) -> str:
        if track.id not in self._checksums:
            series = self._catalog.owner(track)
            basis = _METHOD, series.zone, series.period, series.holidays, track.step
            self._checksums[track.id] = crc32(repr(basis).encode())
        return f"{track.id} {fitted_on} {self._checksums[track.id]}"

    def _fit(self, log: OutcomeLog, fitted_on: int) -> RiskModel:
        first, last = self.first_day(log.track, fitted_on), fitted_on - SETTLING_DAYS
        rows = log.known_since(first, fitted_on * DAY)
        rows = rows[log.day[rows] <= last]
        built_in, logged = given(log.built_in, rows), given(log.logged, rows)
        features = built_in | logged
        ranged = [name for name in features if name in logged or name == LEVEL]
        forecast, cycles = built_in.get(LEVEL), cycles_among(logged)
        return outlook.fit(
            features, cycles, ranged, forecast, log.day[rows], log.missed[rows], log.alpha
        )
