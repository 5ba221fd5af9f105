"""A logged quantile whose level a band of the same model has, such as p90 beside p5 and p95.

A track is known by its level, so such a bound is monitored under a model name of its own.
"""

from collections.abc import Container

from ..labels import SIDE_SUFFIXES
from .catalog import Catalog, Track


def model_suffix(*, is_upper: bool) -> str:
    return SIDE_SUFFIXES[is_upper]


def _suffix(bound: Track) -> str:
    return model_suffix(is_upper=bound.lower_quantile == 0)


def with_logged_models(catalog: Catalog, keep: Container[str] = ()) -> Catalog:
    """The catalog with each such bound under its logged model, for figures across quantiles.

    `keep` names the bounds' models that were asked for by that name. Never save the result.
    """
    aside = [
        track
        for track in catalog.tracks.values()
        if track.one_sided and track.model.endswith(_suffix(track)) and track.model not in keep
    ]
    catalog = catalog.copy() if aside else catalog
    for track in aside:
        model = track.model.removesuffix(_suffix(track))
        catalog.update(track, model=catalog.current_name("model", model))
    return catalog
