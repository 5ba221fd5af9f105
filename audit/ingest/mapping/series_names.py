"""A source's series that the store has under a slightly different name.

Forecasts and actuals pass through different hands. A spreadsheet turns the location 06 into 6, and
a hub's target data leaves out the target that its forecasts name.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...errors import Option, OptionError
from ...store.catalog import Catalog, Series
from ..parsed import Reading
from .layouts import TARGET_GROUPS


class _Identity(NamedTuple):
    target: str | None
    place: tuple[str, ...]  # the rest of the name, without leading zeros
    place_groups: frozenset[str]  # the columns that the rest came from


def _identity(name: str, labels: Mapping[str, str]) -> _Identity:
    parts = name.split(" / ")
    target = next((labels[key] for key in TARGET_GROUPS if labels.get(key) in parts[:-1]), None)
    if target is not None:
        parts.remove(target)
    place = tuple(part.lstrip("0") or "0" if part.isdecimal() else part for part in parts)
    return _Identity(target, place, frozenset(labels).difference(TARGET_GROUPS))


def _fits(forecast: _Identity, actual: _Identity) -> bool:
    lacks_target = actual.target is None and actual.place_groups == forecast.place_groups
    return forecast.target == actual.target or lacks_target


def match_series(
    catalog: Catalog, names: Sequence[str], reading: Reading, *, has_forecasts: bool
) -> dict[str, Series]:
    """The stored series that each of a source's new names stands for, where there is just one.

    Two plain names are joined only if one has the forecasts and the other the actuals alone.
    The forecasts' name is the one to keep.
    """
    stored = {series.name: series for series in catalog.series.values() if series.live}
    current = {catalog.current_name("series", name): name for name in names}
    if not (new := [name for now, name in current.items() if now not in stored]):
        return {}
    forecast_ids = {track.series_id for track in catalog.tracks.values() if track.live}
    by_place: dict[tuple[str, ...], list[tuple[Series, _Identity]]] = defaultdict(list)
    for series in stored.values():
        if series.name not in current and not series.source:
            identity = _identity(series.name, series.labels)
            by_place[identity.place].append((series, identity))

    def is_same(incoming: _Identity, series: Series, known: _Identity) -> bool:
        if incoming.target is not None and incoming.target == known.target:
            return True
        if has_forecasts:
            return series.id not in forecast_ids and _fits(incoming, known)
        return (series.id in forecast_ids or known.target is not None) and _fits(known, incoming)

    claims: dict[int, list[str]] = defaultdict(list)
    for name in new if by_place else ():
        incoming = _identity(name, reading.series_groups.get(name, {}))
        candidates = [pair for pair in by_place.get(incoming.place, ()) if is_same(incoming, *pair)]
        targets = sorted({known.target for _, known in candidates if known.target})
        if len(targets) > 1:
            raise OptionError(
                f"names the series {name!r} without its target, and there are forecasts of "
                f"{', '.join(map(repr, targets))}.",
                "Say which these actuals are of, such as with {}.",
                Option("set", "target", targets[0]),
            )
        if len(candidates) == 1:
            claims[candidates[0][0].id].append(name)
    matches = {only[0]: catalog.series[id_] for id_, only in claims.items() if len(only) == 1}
    if matches:
        name, series = next(iter(matches.items()))
        more = f", and likewise {len(matches) - 1:,} more" if len(matches) > 1 else ""
        reading.notes.append(f"{name!r} is taken for the stored series {series.name!r}{more}.")
    return matches
