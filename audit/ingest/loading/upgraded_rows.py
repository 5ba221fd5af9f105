"""How the rows from before 0.3 were written, as far as their series' facts of that time tell."""

import json

import numpy as np
import pandas as pd

from ... import frames, times
from ...series.horizon import horizon_name, leads
from ...series.stamps import Written
from ...store.catalog import Catalog
from ...times import DAY, NO_OFFSET, NO_TIME


def spell_upgraded(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """The fields of `Spelling` for stored rows that have their `series`."""
    how = catalog.per_series(
        rows["series"], lambda s: json.dumps(s.declarations["upgraded"]), object
    )
    parts = (_spell(catalog, part, **json.loads(str(text))) for text, part in rows.groupby(how))
    return pd.concat(parts).sort_index()


def _spell(
    catalog: Catalog,
    rows: pd.DataFrame,
    zone: str,
    bare: bool,
    by_last_day: bool,
    schemes: dict[str, str],
) -> pd.DataFrame:
    target = rows["target_time"].to_numpy()
    moment = frames.values(rows, "issued_at" if "track" in rows else "known_at")
    east, moment_east = (times.offsets(instants, zone) for instants in (target, moment))
    dated = Written.LAYOUT_ENDS | Written.DATES_ONLY if by_last_day else Written.STARTS
    flags = np.full(len(rows), int(Written.UPGRADED | Written.LOCAL | dated))
    first, second = (times.from_wall(target + east, zone, second_pass=p) for p in (False, True))
    passes = np.where(target == first, int(Written.FIRST_PASS), int(Written.SECOND_PASS))
    flags |= passes * (first != second)
    names = np.full(len(rows), "", object)
    if "track" in rows:
        track = rows["track"].to_numpy()
        flags |= catalog.per_track(track, lambda t: t.nowcasts) * int(Written.NOWCAST)
        names = catalog.per_track(track, lambda t: t.horizon, object)
        models = catalog.per_track(track, lambda t: t.model, object)
        for former, scheme in schemes.items():  # a horizon that its scheme gives was not named
            derived = (models == catalog.current_name("model", former)) & (moment != NO_TIME)
            lead = pd.Series(leads(scheme, zone, None, moment[derived], target[derived]))
            given = lead.map({each: horizon_name(scheme, each) for each in lead.unique().tolist()})
            names[derived] = np.where(given.to_numpy() == names[derived], "", names[derived])
    bare_offset = np.full(len(rows), NO_OFFSET)
    spelling = {
        "name": names,
        "flags": flags,
        "shift": east + by_last_day * 6 * DAY,
        "stamp_offset": bare_offset if bare or by_last_day else east,
        "moment_shift": np.where(moment == NO_TIME, 0, moment_east),
        "moment_offset": bare_offset if bare else moment_east,
    }
    return pd.DataFrame(spelling, rows.index)
