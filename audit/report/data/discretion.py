"""A report on some of the store's tracks counts the others, and never names them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...labels import Where
from ...store.catalog import Catalog, Track


class Discretion:
    def __init__(self, catalog: Catalog, selected: Sequence[Track]) -> None:
        self.ids = {track.id for track in selected}
        self.others = {track.id for track in catalog.audited_tracks()} - self.ids
        self._labelled = [catalog.labels(track) for track in selected]

    def narrowed(self, conditions: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
        """The same for the selected tracks, without the names that only others have."""

        def is_selected(key: str, value: str) -> bool:
            return any(labels.get(key, value) == value for labels in self._labelled)

        return {
            key: [value for value in values if not self.others or is_selected(key, value)]
            for key, values in conditions.items()
        }

    def concerns(self, conditions: Mapping[str, Iterable[str]]) -> bool:
        where = Where({key: tuple(values) for key, values in conditions.items()})
        return not self.others or any(map(where.allows, self._labelled))

    def policy(self, policy: Mapping[str, Any]) -> dict[str, Any]:
        """With only the overrides that apply to a selected track."""
        overrides = [
            override | {"match": self.narrowed(override["match"])}
            for override in policy.get("overrides", ())
            if self.concerns(override["match"])
        ]
        return {name: overrides if name == "overrides" else value for name, value in policy.items()}
