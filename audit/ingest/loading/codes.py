"""The codes for no value that series already have, for the parser of a later source.

Only the parser sees a negated column, an ensemble's members or a word as they were written.
"""

from collections.abc import Mapping

from ...store.catalog import Catalog, Series, as_text
from ...store.engine import Store
from ..parsed import CodesOf
from .entries import InSettings


def known_codes(store: Store, in_settings: InSettings) -> CodesOf:
    catalog = Catalog()
    if store.exists():
        with store.read() as connection:
            catalog = Catalog.declaring(connection, "missing")
    stored = {series.name: series for series in catalog.series.values() if series.live}

    def codes_of(name: str, groups: Mapping[str, str]) -> tuple[str, ...]:
        name = catalog.current_name("series", name)
        series = stored.get(name) or Series(0, name, groups=as_text(groups) if groups else "{}")
        declared, settled = series.declarations.get("missing"), in_settings(series).get("missing")
        return () if settled == [] else tuple(sorted({*(declared or ()), *(settled or ())}))

    return codes_of
