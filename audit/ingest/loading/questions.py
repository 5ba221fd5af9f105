"""Refusing a load with a question, where two readings of it would give different figures."""

from collections.abc import Collection, Sequence

import pandas as pd

from ... import frames, times
from ...errors import Option, OptionError
from ...series import evidence as shown
from ...series.evidence import Evidence
from ...series.stamps import BandSpec
from ...store.catalog import INTERVAL, SET, Catalog, Series
from ...times import NO_OFFSET, NO_TIME
from .deduplicate import NO_ROW
from .entries import LogRows
from .resolve_keys import Fate

_FEWEST = 3  # rows that make a pattern
_ROUNDING = 1e-6


def ask_about_zone(
    before: Sequence[Series], zone: str | None, evidence: Evidence, entries: LogRows, source: str
) -> None:
    """The same bare times under two declared zones are more likely two clocks than a correction."""
    for series in before if zone else ():
        if series.declarations.get("timezone", zone) == zone:
            continue
        evidence.fetch([series.id])
        sets = evidence.sets[series.id]
        ends = [
            sets[name].first[[0, -1]] for name in (shown.TARGETS, shown.ACTUALS) if name in sets
        ]
        for rows in entries if ends and not sets.labelled(shown.OFFSET_DAYS) else ():
            if len(rows):
                bare = rows["stamp"][
                    (rows["series"] == series.id) & (rows["stamp_offset"] == NO_OFFSET)
                ]
                if bare.between(min(map(min, ends)), max(map(max, ends))).any():
                    raise OptionError(
                        f"Earlier stamps of {series.name!r} had no offset and were declared to be "
                        f"in {series.zone}. {source} covers the same times, in {zone}.",
                        "If that earlier zone was wrong, change it with `covaudit series set`. If "
                        "only these stamps are UTC, give {} in place of {}.",
                        Option("utc"),
                        Option("timezone"),
                    )


def ask_about_words(catalog: Catalog, actuals: pd.DataFrame, source: str) -> None:
    """A few rows whose actuals all say "offline" look like class labels, but not for a band."""
    if actuals.empty or "label" not in actuals:
        return
    kinds = {(track.series_id, track.kind) for track in catalog.tracks.values() if track.live}
    words = actuals[actuals["label"] != ""].drop_duplicates("series")
    for id_, word in zip(words["series"], words["label"], strict=True):
        if (id_, INTERVAL) in kinds and (id_, SET) not in kinds:
            raise OptionError(
                f"{source} has {word!r} as an actual of {catalog.series[id_].name!r}, whose "
                "forecasts are bands, so nothing was loaded.",
                "If that stands for no value, add {}. If it is a class, add {}.",
                Option("missing", value=word),
                Option("map", "label"),
            )


def ask_about_revisions(
    catalog: Catalog,
    bands: Sequence[BandSpec],
    rows: LogRows,
    *,
    source: str,
    same_command: dict[int, str],
    same_source: Collection[int],
) -> None:
    """Other actuals in another model's file, or in one given with this, may be another series'.

    `same_command` names the earlier loads of this command, by id.
    """
    actuals = rows.actuals
    if actuals.empty:
        return
    again = actuals[
        actuals["new"] & (actuals["rival"] != NO_ROW) & (actuals["fate"] <= Fate.DUPLICATE)
    ]
    again = again[frames.values(again, "known_at") == NO_TIME]
    earlier = actuals.take(again["rival"]).set_axis(again.index)
    is_other = ~earlier["new"] & ~earlier["load"].isin(same_source) & earlier["actual"].notna()
    again, earlier = again[is_other], earlier[is_other]
    if again.empty:
        return
    differs = (again["actual"] - earlier["actual"]).abs() > _ROUNDING * earlier["actual"].abs()
    ways = Option("revise"), Option("set", "series", "NAME")

    def example(these: pd.Series) -> str:
        row, old = again[these].iloc[0], earlier["actual"][these].iloc[0]
        series = catalog.series[row["series"]]
        at = times.instant_text(row["target_time"], series.zone)
        return f"{series.name!r} at {at} is {row['actual']:.7g} here and {old:.7g} there"

    if (disputed := differs & earlier["load"].isin(same_command)).any():
        raise OptionError(
            f"{source} and {same_command[earlier['load'][disputed].iloc[0]]} give different "
            f"actuals at {disputed.sum():,} times, so nothing was loaded: {example(disputed)}.",
            "If each file revises those before it, add {}, or map known_at. If they are of "
            "different series, load each with {}.",
            *ways,
        )
    if rows.forecasts.empty:
        return
    # Lines that bring a model's first forecast of their target, beside another model's actual.
    first_forecasts = rows.forecasts["line"][
        rows.forecasts["new"] & (rows.forecasts["rival"] == NO_ROW)
    ]
    models = pd.Series([band.model for band in bands])
    is_strange = again["line"].isin(first_forecasts) & (
        again["band"].map(models) != earlier["band"].map(models)
    )
    own_models = {*again["band"].map(models)}
    counts = differs[is_strange].groupby(again["series"]).agg(["sum", "size"])
    for id_, count in counts[2 * counts["sum"] > counts["size"]]["sum"].items():
        stored = {t.model for t in catalog.tracks.values() if t.series_id == id_ and t.rows}
        is_first, rescores_others = not stored & own_models, bool(stored - own_models)
        # Any two: a lone model may revise a meter's readings, and a known one a few of another's.
        if is_first + rescores_others + (count >= _FEWEST) >= 2:
            raise OptionError(
                f"{source} brings another model's forecasts with other actuals than those stored, "
                f"at {count:,} times, so nothing was loaded: "
                f"{example(differs & is_strange & (again['series'] == id_))}.",
                "If they revise the stored ones, for every model, add {}. If they are of another "
                "series, add {}.",
                *ways,
            )
