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
from .encoding import BandSpecs, map_distinct
from .upgraded_rows import spell_upgraded


class Spelling(NamedTuple):
    """Part of the store's format."""

    name: str  # a forecast's horizon as named, or the model that an actual came with
    flags: int
    shift: int  # from the stored target to the stamp as written
    stamp_offset: int
    moment_shift: int = 0
    moment_offset: int = NO_OFFSET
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
        fields: dict[str, Any] = {
            "name": names.take(rows["band"].to_numpy()),
            "flags": rows["flags"],
            "shift": rows["stamp"] - rows["target_time"],
            "stamp_offset": rows["stamp_offset"],
        }
        if "moment" in rows:
            is_blank = rows["moment"] == NO_TIME
            fields["moment_shift"] = (rows["moment"] - rows[instant]).mask(is_blank, 0)
            fields["moment_offset"] = rows["moment_offset"].mask(is_blank, NO_OFFSET)
        if "cleared" in rows:
            fields["cleared"] = pd.Categorical(rows["cleared"])

        def number(*values: Any) -> int:
            return self._number(Spelling(**dict(zip(fields, values, strict=True))))

        return map_distinct(number, *fields.values())

    def _number(self, spelling: Spelling) -> int:
        if spelling not in self._numbers:
            self._numbers[spelling] = number = len(self._numbers)
            bulk.upsert(
                self._connection, schema.spellings, ["id"], [(number, json.dumps(spelling))]
            )
        return self._numbers[spelling]

    def entries(self, catalog: Catalog, bands: BandSpecs, stored: pd.DataFrame) -> pd.DataFrame:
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
