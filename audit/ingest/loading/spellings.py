"""From entries to stored rows and back, so that a row can be read again under other facts.

A row is stored under its instants, beside the number of a *spelling*: what its source said of it,
and how far its stamps as written lie from those instants. A log has few spellings.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
import sqlalchemy as sa

from ... import frames
from ...series.stamps import BandSpec
from ...store import bulk, schema
from ...store.catalog import Catalog
from ...times import NO_OFFSET, NO_TIME
from .encoding import Bands, map_distinct
from .upgraded_rows import spell_upgraded


class Spelling(NamedTuple):
    """Part of the store's format."""

    name: str  # a forecast's horizon as named, or the model that an actual came with
    flags: int
    shift: int  # from the stored target to the stamp as written
    stamp_offset: int
    moment_shift: int
    moment_offset: int
    cleared: str = ""  # its details that were codes for no value: see codes.py


class Spellings:
    """Number 0 is that of the rows from before 0.3."""

    def __init__(self, connection: sa.Connection) -> None:
        table = schema.spellings
        texts = connection.scalars(sa.select(table.c.spelling).order_by(table.c.id))
        known = [Spelling("", -1, 0, 0, 0, 0), *(Spelling(*json.loads(text)) for text in texts)]
        self._connection = connection
        self._numbers = {spelling: number for number, spelling in enumerate(known)}

    def numbers(self, bands: Sequence[BandSpec], rows: pd.DataFrame) -> pd.Index:
        """For entries that have their keys."""
        instant = "issued_at" if "track" in rows else "known_at"
        names = pd.Categorical([b.horizon if "track" in rows else b.model for b in bands])
        moments = frames.select(rows, "moment", "moment_offset", instant)
        is_blank = moments["moment"] == NO_TIME
        return map_distinct(
            self._number,
            names.take(rows["band"].to_numpy()),
            rows["flags"],
            rows["stamp"] - rows["target_time"],
            rows["stamp_offset"],
            (moments["moment"] - moments[instant]).mask(is_blank, 0),
            moments["moment_offset"].mask(is_blank, NO_OFFSET),
            *(pd.Categorical(texts) for texts in frames.arrays(rows, "cleared").values()),
        )

    def _number(self, *fields: Any) -> int:
        spelling = Spelling(*fields)
        if spelling not in self._numbers:
            self._numbers[spelling] = number = len(self._numbers)
            bulk.upsert(
                self._connection, schema.spellings, ["id"], [(number, json.dumps(spelling))]
            )
        return self._numbers[spelling]

    def entries(self, catalog: Catalog, bands: Bands, stored: pd.DataFrame) -> pd.DataFrame:
        """Stored rows with the columns of entries too."""
        number, are_forecasts = frames.values(stored, "spelling"), "track" in stored
        table = pd.DataFrame(list(self._numbers))
        spelled = frames.take(table.assign(name=pd.Categorical(table["name"])), number)
        if are_forecasts:
            stored = stored.assign(series=catalog.series_ids(stored["track"]))
        if (is_upgraded := number == 0).any():
            old = spell_upgraded(catalog, frames.keep(stored, is_upgraded))
            old.index = spelled.index[is_upgraded]
            spelled = pd.concat([spelled[~is_upgraded], old]).sort_index()

        def band(name: str, track_id: int = 0) -> int:
            if not track_id:
                return bands.code(BandSpec(catalog.current_name("model", name)))
            track = catalog.tracks[track_id]
            shape = track.kind, track.level, track.lower_quantile, track.upper_quantile
            return bands.code(BandSpec(catalog.current_name("model", track.model), name, *shape))

        keys = [spelled["name"], *([stored["track"]] if are_forecasts else [])]
        columns = {
            "band": map_distinct(band, *keys).astype("int32"),
            "flags": spelled["flags"],
            "stamp": stored["target_time"] + spelled["shift"],
            "stamp_offset": spelled["stamp_offset"],
            "line": frames.values(stored, "entry"),
        }
        if table["cleared"].any():
            columns["cleared"] = spelled["cleared"].fillna("")
        if (instant := "issued_at" if are_forecasts else "known_at") in stored:
            columns["moment"] = stored[instant] + spelled["moment_shift"]
            columns["moment_offset"] = spelled["moment_offset"]
        return frames.assign(stored, columns)
