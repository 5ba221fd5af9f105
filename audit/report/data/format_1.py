"""What is still checked of a report of format 1: all that has kept its definition."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd

from ... import times, zones
from ..seal.json_files import differences
from .results import Results
from .rows import parsed_rows
from .schema import as_json
from .terms import Terms

FORMAT = "covaudit-report-1"
_PARTS = ("totals", "levels", "months", "reliability", "groups", "exclusions", "rows_sha256")
# Verdicts had another rule, which also chose the tracks that got a page.
_REDEFINED = {"verdict", "ground", "page", "smallest_shortfall", "likely_shortfall"}
_REDEFINED |= {"all_rows_low", "all_rows_high"}


def lasting_differences(stated: Any, results: Results) -> Iterator[str]:
    Results.model_validate(stated)  # or a figure could be left out unnoticed
    names = [name for name in stated["tracks"][0] if name not in _REDEFINED]

    def lasting(content: Any) -> dict[str, Any]:
        tracks = [
            {name: track[name] for name in names} for track in map(as_json, content["tracks"])
        ]
        return {part: content[part] for part in _PARTS} | {"tracks": tracks}

    return differences(lasting(stated), lasting(as_json(results)))


def with_offsets_of_rows(terms: Terms, path: Path) -> Terms:
    """It sealed no offsets, but each row shows its own. They count where today's rules differ."""
    zone_of, seen = pd.Series([track.zone for track in terms.tracks]), defaultdict(list)
    for rows in parsed_rows(path, terms, terms.catalog):
        east = (rows["local_time"] - rows["target_time"]).set_axis(pd.Index(rows["target_time"]))
        for zone, of_zone in east.groupby(zone_of[rows["track"]].to_numpy()):
            seen[str(zone)].append(of_zone[~of_zone.index.duplicated()])
        seen |= {z: [pd.concat(parts).groupby(level=0).first()] for z, parts in seen.items()}
    offsets = {
        zone: [*map(list, east[east != east.shift()].items())]
        for zone, (east,) in seen.items()
        if zone in zones.names() and (east != times.offsets(east.index.to_numpy(), zone)).any()
    }
    return terms.with_fields(offsets=offsets)


def with_offsets_of_machine(terms: Terms) -> Terms:
    """The machine's own rules, by which the report was counted unless they have changed since."""
    try:
        offsets = {
            zone: times.offset_changes(ZoneInfo(zone), *terms.clock_days)
            for zone in {track.zone for track in terms.tracks} & zones.names()
        }
    except ZoneInfoNotFoundError:
        return terms
    return terms.with_fields(offsets=offsets)
