"""The results, computed from rows.csv. Issuing, rebuilding and verifying all run this."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ... import frames, times
from ...labels import natural
from ...memory import release_memory
from ...metrics import aggregate, exceptions, scoring
from ...metrics.definitions import COUNTS
from ...stats import outcomes
from ...store.catalog import Catalog
from ..seal.bundle import sha256
from .comparison import compare_models
from .episodes import runs_by_track
from .figures import FigureMaker
from .history import ReadHistory
from .pools import Pools
from .results import ExclusionEffect, Results, Totals, TrackResult
from .rows import outcome_words, read_rows, score_columns, unsplit
from .terms import Terms
from .tracks import track_details, track_results
from .verdicts import DELIVERED, FELL_SHORT, MET, VERDICTS
from .weak_spots import spot_figures

# A whole track is held at once, and may have millions of rows.
_NARROW_TYPES = {"track": "int32", "group": "int32", "day": "int32", "hour": "int8"}
_BATCH_ROWS, _BATCH_TRACKS, _FAULTS_PER_PIECE = 400_000, 1500, 3


def compute(
    path: Path, terms: Terms, read_history: ReadHistory, later_metrics: Sequence[str]
) -> tuple[Results, list[str]]:
    """The results, and the faults of rows whose stated outcome is not what their values give.

    `later_metrics` names the metrics to give besides the declared ones. Tracks are read in
    batches, and rows are kept only of the worst so far, which may get a page.
    """
    catalog = terms.catalog
    figures = FigureMaker(terms, catalog, read_history, later_metrics)
    pools = Pools(terms, catalog)
    tracks: dict[int, TrackResult] = {}
    worst: dict[int, pd.DataFrame] = {}
    exclusions = {
        e.id: ExclusionEffect(id=e.id, first_outcome_at=None, rows=0, hits=0, misses=0)
        for e in terms.exclusions
    }
    faults: list[str] = []
    for rows in _whole_tracks(_checked_rows(path, terms, catalog, faults)):
        month = times.month_start(times.month_number(rows["day"]))
        monthly = aggregate.add_up(rows.assign(start=month), ["track", "start"])
        daily = figures.daily_with_history(rows)
        pools.add(rows, monthly, daily)
        effects = aggregate.design_effects(daily, ["track"])
        tracks |= (judged := track_results(figures, rows, monthly, effects))
        for n, spots in spot_figures(terms, catalog, rows).items():
            tracks[n] = replace(tracks[n], weak_spots=spots)
        _add_exclusion_effects(exclusions, terms, catalog, rows)
        ranked = sorted([*worst, *judged], key=lambda n: tracks[n].rank)[: terms.track_pages]
        worst = {
            n: worst[n] if n in worst else frames.keep(rows, rows["track"] == n) for n in ranked
        }
        del rows, daily
    if absent := [track.title for n, track in enumerate(terms.tracks) if n not in tracks]:
        raise ValueError(f"rows.csv has no row of {absent[0]}")
    _add_pages(tracks, worst, figures)
    verdicts = Counter(track.verdict for track in tracks.values())
    totals = {name: sum(getattr(t, name) for t in tracks.values()) for name in Totals.model_fields}
    delivered = Counter(track.delivered for track in tracks.values())
    figures.used_history.sort(key=lambda h: (h["track"], h["key"], natural(h["value"])))
    return Results(
        deliveries={DELIVERED: delivered[True], FELL_SHORT: delivered[False]},
        verdicts={verdict: verdicts[verdict] for verdict in VERDICTS},
        totals=Totals(**totals),
        tracks=list(tracks.values()),
        levels=pools.levels.whole_period(),
        months=pools.levels.months(),
        reliability=pools.curves.whole_period(),
        groups=pools.groups(),
        exclusions=list(exclusions.values()),
        comparison=compare_models(path, terms, [*tracks.values()]),
        rows_sha256=sha256(path),
        terms=terms,
        history=figures.used_history,
    ), faults


def _whole_tracks(pieces: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Batches of bounded size. Tracks count too, as each brings up to a year of history."""
    for rows in unsplit(pieces, ["track"], _BATCH_ROWS):
        release_memory()  # that of the pieces, which are now joined
        batch = (rows["track"] - rows["track"].iloc[0]) // _BATCH_TRACKS
        yield from (frames.keep(rows, batch == number) for number in batch.unique())
        del rows, batch  # or they are held while the next are read
        release_memory()


def _add_pages(
    tracks: dict[int, TrackResult], worst: dict[int, pd.DataFrame], figures: FigureMaker
) -> None:
    """Where there are more tracks than pages, a track that met its target gets none."""
    paged = [n for n in worst if len(tracks) == len(worst) or tracks[n].verdict != MET]
    table = pd.DataFrame(
        [(n, tracks[n].due, tracks[n].design_effect, tracks[n].freedom) for n in paged],
        columns=["track", "due", "effect", "freedom"],
    )
    for batch in frames.batch_slices(table["due"], _BATCH_ROWS):
        rows = frames.concat(map(worst.pop, paged[batch]))
        runs = runs_by_track(figures.catalog, exceptions.exceptions(figures.catalog, rows))
        for n, details in track_details(figures, rows, table.drop(columns="due")).items():
            tracks[n] = replace(tracks[n], page=details, exceptions=runs[n])


def _checked_rows(
    path: Path, terms: Terms, catalog: Catalog, faults: list[str]
) -> Iterator[pd.DataFrame]:
    """The columns that the figures need. Rows that misstate their outcome are added to `faults`."""
    scores = [f"{bounds}{name}" for bounds in ("", "raw_") for name in score_columns()]
    for_spots = ["issued_at", "logged_lower", "logged_upper", *terms.feature_columns.values()]
    for_spots *= any(track.weak_spots for track in terms.tracks)
    for rows in read_rows(path, terms, catalog):
        words = rows[["line", "stated"]].assign(word=outcome_words(catalog, rows))
        wrong = words[words["stated"] != words["word"]].head(_FAULTS_PER_PIECE)
        faults += [
            f"Row {line:,} of rows.csv says {stated!r:.40}, but its values make it {word!r}."
            for line, stated, word in wrong.itertuples(index=False)
        ]
        rows = frames.assign(rows, {f"logged_{side}": rows[side] for side in ("lower", "upper")})
        rows = frames.with_columns(exceptions.with_distance(rows), "group")
        values = ("target_time", "lower", "upper", "actual", "outside")
        rows = frames.only(rows, *_NARROW_TYPES, *values, *scores, *for_spots)
        yield rows.astype(_NARROW_TYPES)


def _add_exclusion_effects(
    effects: dict[int, ExclusionEffect], terms: Terms, catalog: Catalog, rows: pd.DataFrame
) -> None:
    """Exclusions may overlap, so each is applied alone to the rows that any of them covers."""
    rows = frames.keep(rows, COUNTS["excluded"][rows["outcome"]])
    rows = rows.assign(outcome=outcomes.without(rows["outcome"], outcomes.EXCLUDED))
    for exclusion in terms.standing_exclusions() if len(rows) else ():
        flagged = scoring.with_day_and_exclusions(catalog, rows, [exclusion])
        if (covered := rows[COUNTS["excluded"][flagged["outcome"]]]).empty:
            continue
        so_far = effects[exclusion.id]
        ended = catalog.track_calendars(covered["track"]).period_end(covered["target_time"]).min()
        scored, hits = (int(COUNTS[name][covered["outcome"]].sum()) for name in ("n", "covered"))
        effects[exclusion.id] = replace(
            so_far,
            first_outcome_at=min(t for t in (int(ended), so_far.first_outcome_at) if t is not None),
            rows=so_far.rows + len(covered),
            hits=so_far.hits + hits,
            misses=so_far.misses + scored - hits,
        )
