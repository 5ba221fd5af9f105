"""Applying the codes for no value that series have, to a new source and to stored entries."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from ... import frames
from ...series.stamps import as_written
from ...settings.load_options import NO_CODES
from ...store import features
from ...store.catalog import Catalog, Series, as_text
from ...store.engine import Store
from ..parsed import CodesOf
from ..parsing.codes import numeric_codes
from .entries import InSettings

_DETAILS = ("point", "scale", "served_lower", "served_upper")
_FEATURE = "feature "


def known_codes(store: Store, in_settings: InSettings) -> CodesOf:
    """For the parser, since only it sees an ensemble's members or a word."""
    catalog = Catalog()
    if store.exists():
        with store.read() as connection:
            catalog = Catalog.declaring(connection, "missing")
    stored = {series.name: series for series in catalog.series.values() if series.live}

    def codes_of(name: str, groups: Mapping[str, str]) -> tuple[str, ...]:
        name = catalog.current_name("series", name)
        series = stored.get(name) or Series(0, name, groups=as_text(groups) if groups else "{}")
        declared, settled = series.declarations.get("missing"), in_settings(series).get("missing")
        if settled == [] or (declared == [] and not settled):
            return (NO_CODES,)
        return tuple(sorted({*(declared or ()), *(settled or ())}))

    return codes_of


def holds_a_code(catalog: Catalog, rows: pd.DataFrame, *names: str) -> pd.Series:
    """In any of these columns."""
    coded = pd.Series(False, rows.index)
    for codes, of_series in _by_codes(catalog, rows):
        for name in names:
            coded |= of_series & pd.Index(as_written(rows, name)).isin(codes)
    return coded


def with_details_cleared(catalog: Catalog, rows: pd.DataFrame) -> pd.DataFrame:
    """Blank the codes in stored entries' points, scales, served bounds and features.

    Their values go into `cleared`, as JSON, so that they return if the code is taken back.
    """
    if "entry" not in rows or not ("cleared" in rows or any(_by_codes(catalog, rows))):
        return rows
    rows = frames.with_columns(rows, "cleared", "features")
    details = frames.only(rows, *_DETAILS)
    details = details.join(features.decode(rows["features"]).add_prefix(_FEATURE))
    details = details.combine_first(features.decode(rows["cleared"].replace("", None)))
    written = frames.assign(details, frames.arrays(rows, "series", "flags"))
    is_code = pd.DataFrame({n: holds_a_code(catalog, written, n) for n in details.columns})
    if not (is_code.any(axis=None) or (rows["cleared"] != "").any()):
        return rows.drop(columns="cleared")
    kept, cleared = details.mask(is_code), details.where(is_code)
    columns = frames.arrays(kept, *_DETAILS)
    names = {name.removeprefix(_FEATURE): name for name in kept.columns if name not in _DETAILS}
    texts = {"cleared": features.encode(frames.arrays(cleared, *cleared))}
    if names:
        texts["features"] = features.encode({n: kept[c].to_numpy() for n, c in names.items()})
    rows = frames.assign(
        rows, columns | {n: pd.Series(t, rows.index, "str") for n, t in texts.items()}
    )
    return rows.fillna({"cleared": ""})


def _by_codes(catalog: Catalog, rows: pd.DataFrame) -> Iterator[tuple[list[float], pd.Series]]:
    """Each list of codes, and the rows whose series has it."""
    ids, all_series = defaultdict(list), catalog.series_in(rows["series"])
    for series in (series for series in all_series if '"missing"' in series.declared):
        if codes := series.declarations.get("missing"):
            ids[tuple(codes)].append(series.id)
    for codes, of_series in ids.items():
        yield numeric_codes(codes), rows["series"].isin(of_series)
