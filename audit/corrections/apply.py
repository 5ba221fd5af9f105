"""Applying corrections to a file or frame of new forecasts. Nothing is stored."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import order_by
from ..columns import Columns
from ..conformal.rule import BandRule
from ..conformal.sets import BY_CLASS, SetRule
from ..errors import InputError
from ..ingest.loading.rejections import Ledger
from ..ingest.loading.resolve_keys import Placer
from ..ingest.loading.spill import scratch_file
from ..ingest.loading.staging import Staged
from ..ingest.parsed import Options, Source
from ..legacy.listing import track_keys
from ..legacy.scoring import class_labels
from ..legacy.selection import group_codes, row_group_keys
from ..store.catalog import QUANTILE, SET, Catalog, Track
from ..store.corrections import Revision
from ..times import DAY, HOUR, to_wall
from .before_after import local_times
from .track_log import CLOCK_KEYS, TrackLog, bands_of, set_texts, sets_of


def _groups_needed(rule: Mapping[str, Any]) -> set[str]:
    """The group that a rule looks up, if any."""
    built_in = (None, *CLOCK_KEYS, BY_CLASS if rule["kind"] == "set" else None)
    key = rule["threshold_by" if rule["kind"] == "set" else "margin_by"]
    return set() if key in built_in else {key}


def serve(
    catalog: Catalog, source: Source, options: Options, rules: Mapping[int, Revision]
) -> pd.DataFrame:
    """The source's forecasts in its own order, each with the band or set to serve.

    Rows find their tracks as they would in a load, so `catalog` is changed and must not be saved.
    `rules` is by track; any other track is served raw.
    """
    with scratch_file() as scratch:
        staged = Staged(source, scratch, lambda what, share: None)
        ledger = Ledger(catalog, staged.rejected)
        placer = Placer(catalog, staged.name, staged.names, staged.reading, options, ledger)
        placed = [placer.place(batch) for batch, _ in staged.batches()]
    rows = Columns.concat([Columns(), *(batch.forecasts for batch in placed)])
    if (rejected := ledger.rejected()).size:
        raise InputError(
            f"{source.name} has rows that cannot be read, so nothing was corrected. "
            f"Line {rejected['line'][0]}: {rejected['reason'][0]}"
        )
    parts = []
    if rows.size:
        rows = rows.take(order_by([rows["track"]]))
        edges = np.append(np.unique(rows["track"], return_index=True)[1], rows.size)
        for start, stop in pairwise(edges):
            track = catalog.tracks[int(rows["track"][start])]
            if track.kind != QUANTILE:
                own = rows.take(slice(start, stop))
                parts.append(_serve_track(catalog, track, own, rules.get(track.id), source.name))
    if not parts:
        raise InputError(f"{source.name} holds no bands or sets. Give a file of forecasts.")
    table = pd.concat(parts).sort_values("line", kind="stable").reset_index(drop=True)
    if (actuals := Columns.concat(batch.actuals for batch in placed)).size:
        values = class_labels(actuals) if "label" in actuals else actuals["actual"]
        of_line = pd.Series(values, actuals["line"]).groupby(level=0).first()
        table.insert(len(table.columns) - 1, "actual", table["line"].map(of_line))
    return table


def _serve_track(
    catalog: Catalog, track: Track, rows: Columns, revision: Revision | None, source: str
) -> pd.DataFrame:
    zone = catalog.owner(track).zone
    wall = to_wall(rows["target_time"], zone)
    rows = Columns(rows, day=wall // DAY, hour=wall // HOUR % 24, group=rows.optional("group"))
    needed = _groups_needed(revision.rule) if revision else set()
    keys = TrackLog(catalog, track, rows, Columns()).keys(*needed)
    for name in needed:
        if not keys[name].names:
            raise InputError(
                f"The correction goes by {name}, which {source} does not give. "
                f"Add that column, and --group {name}."
            )
    columns: dict[str, Any] = {
        **track_keys(catalog, track),
        **{n: local_times(rows[n], zone) for n in ("target_time", "issued_at") if n in rows},
        **rows.only("case"),
    }
    if track.kind == SET:
        columns |= rows.only("prediction_set", "probabilities")
        if revision:
            if "probabilities" not in rows:
                raise InputError(f"Sets are corrected from `probabilities`. Add them to {source}.")
            sets = sets_of(rows, track.level, keys=keys)
            columns["prediction_set"] = set_texts(
                sets.classes, SetRule(**revision.rule).apply(sets)
            )
    else:
        served = rows["lower"], rows["upper"]
        if revision:
            bands = bands_of(rows, track, keys)
            served = BandRule.from_json(revision.rule).apply(bands, rows["target_time"])
        if abs((track.lower_quantile or 0) + (track.upper_quantile or 0) - 1) > 1e-9:
            columns |= {
                "lower_quantile": track.lower_quantile,
                "upper_quantile": track.upper_quantile,
            }
        columns |= rows.only("lower", "upper", "point", "scale")
        columns |= {"served_lower": served[0], "served_upper": served[1]}
    columns["correction"] = revision.tag if revision else None
    for name in sorted(row_group_keys(catalog) - {"set_size", *columns}):
        codes, labels = group_codes(catalog, rows, name)
        if codes.any():
            columns[name] = np.array(labels, object)[codes]
    return pd.DataFrame(columns | {"line": rows["line"]})
