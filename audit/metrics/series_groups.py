"""The groups that whole series belong to, such as an area, for pooling them."""

from collections import defaultdict

from ..store.catalog import Catalog


def series_by_group(catalog: Catalog) -> dict[str, list[str]]:
    """For each "key=value" that is part of some series' names, those series."""
    members = defaultdict(list)
    for series in catalog.series.values():
        for key, value in series.labels.items() if series.live else ():
            members[f"{key}={value}"].append(series.name)
    return dict(members)
