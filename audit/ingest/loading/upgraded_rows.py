"""How the rows from before 0.3 were written, as far as their series' facts of that time tell."""

import json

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
    flags = pd.Series(int(Written.UPGRADED | Written.LOCAL | dated), rows.index)
    first, second = (times.from_wall(target + east, zone, second_pass=p) for p in (False, True))
    flags[(first != second) & (target == first)] |= int(Written.FIRST_PASS)
    flags[(first != second) & (target != first)] |= int(Written.SECOND_PASS)
    names = pd.Series("", rows.index)
    if "track" in rows:
        track = rows["track"]
        flags |= catalog.per_track(track, lambda t: t.nowcasts) * int(Written.NOWCAST)
        names[:] = catalog.per_track(track, lambda t: t.horizon, object)
        models = catalog.per_track(track, lambda t: t.model, object)
        for former, scheme in schemes.items():  # a horizon that its scheme gives was not named
            derived = (models == catalog.current_name("model", former)) & (moment != NO_TIME)
            lead = pd.Series(leads(scheme, zone, None, moment[derived], target[derived]))
            given = lead.map({each: horizon_name(scheme, each) for each in lead.unique().tolist()})
            names[derived] = names[derived].mask(names[derived] == given.to_numpy(object), "")
    spelling = {
        "name": names,
        "flags": flags,
        "shift": east + by_last_day * 6 * DAY,
        "stamp_offset": NO_OFFSET if bare or by_last_day else east,
        "moment_shift": moment_east * (moment != NO_TIME),
        "moment_offset": NO_OFFSET if bare else moment_east,
    }
    return pd.DataFrame(spelling, rows.index)
