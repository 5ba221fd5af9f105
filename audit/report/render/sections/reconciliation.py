"""Section 4: what became of every forecast that was due, rejected input, and the exclusions."""

from collections.abc import Iterator

from ....text.numbers import UNKNOWN, counted
from ...data.record import ExclusionEntry, LoadEntry
from ...data.results import AlternativeFigures, Totals, TrackResult
from ..content import ReportContent
from ..document import MOST_ROWS, Block, heading, note, paragraph, table
from ..track import ReportedTrack
from ..words import count


def reconciliation(report: ReportContent) -> Iterator[Block]:
    yield heading("4. Reconciliation")
    yield paragraph(
        "{due:,} due = {n:,} scored + {pending:,} pending + {missing:,} missing + {late:,} late + "
        "{excluded:,} excluded. Each is one row of rows.csv.".format(**dict(report.results.totals))
    )
    tracks = sorted(report.tracks, key=lambda track: track.result.n / track.result.due)
    if len(tracks) > MOST_ROWS:
        tracks = [track for track in tracks if track.result.n < track.result.due]
    parts = (">Due", ">Scored", ">Pending", ">Missing", ">Late", ">Excluded")
    yield from table(
        ["*Track, least complete first", *parts],
        tracks,
        lambda t: [t.terms.title, *(count(getattr(t.result, n)) for n in Totals.model_fields)],
    )
    yield note(
        "Pending: forecast, but no actual has come. Missing: the track's own schedule called for a "
        "forecast and none was logged, also after its last one. Late: issued after its period had "
        "ended, or after its gate. Excluded: inside a declared exclusion."
    )
    yield from _rejected_input(report)
    yield from _exclusion_register(report)


def _rejected_input(report: ReportContent) -> Iterator[Block]:
    def cells(load: LoadEntry) -> list[str]:
        number, at = f"{load.id}{' (undone)' * load.undone}", report.when(load.loaded_at)
        rows = count(load.loaded), count(load.rejected)
        return [number, load.source, at, *rows, load.first_reason or UNKNOWN]

    counts = report.record.input_rows
    yield heading("Rejected input", level=2)
    yield paragraph(
        f"The store's {counted(counts['loads'], 'standing load')} brought "
        f"{counted(counts['loaded'], 'row')}; {counts['duplicate']:,} more were duplicates and "
        f"{counts['rejected']:,} were rejected. A rejected row may have no readable series or "
        "time, so these counts are for the whole store."
    )
    header = ["Load", "*Source", "Loaded at", ">Loaded", ">Rejected", "*First reason"]
    yield from table(header, report.record.loads, cells, most=15, rest_in="manifest.json")


def _exclusion_register(report: ReportContent) -> Iterator[Block]:
    effects = {effect.id: effect for effect in report.results.exclusions}

    def cells(exclusion: ExclusionEntry) -> list[str]:
        effect = effects.get(exclusion.id)  # a revoked exclusion has none
        made = f"{exclusion.author}, {report.when(exclusion.created_at)}"
        if effect and effect.first_outcome_at is not None:
            in_hindsight = exclusion.created_at >= effect.first_outcome_at
            made += f", {'AFTER' if in_hindsight else 'before'} the outcome was known"
        counts = (effect.rows, effect.hits, effect.misses) if effect else (None, None, None)
        number = f"{exclusion.id}{' (revoked)' * exclusion.revoked}"
        covers = f"{exclusion.scope or 'Every track'}, {exclusion.starts} to {exclusion.ends}"
        return [number, covers, exclusion.reason, made, *map(count, counts)]

    yield heading("Exclusion register", level=2)
    if not report.record.exclusions:
        yield paragraph("No exclusion bears on these tracks in this period.")
        return
    header = ["No.", "*Covers", "*Reason", "*Made by", ">Rows", ">Hits", ">Misses"]
    yield from table(header, report.record.exclusions, cells, rest_in="manifest.json")
    yield note("An outcome counts as known once its period has ended. Exclusions may overlap.")
    rows = [
        [track.terms.title, *_coverage(track, track.result), *_coverage(track, whole)]
        for track in report.tracks
        if (whole := track.result.without_exclusions)
    ]
    header = ["*Track", ">Rows, as reported", ">Coverage", ">Rows, with the excluded", ">Coverage"]
    yield from table(header, rows, list)


def _coverage(track: ReportedTrack, figures: TrackResult | AlternativeFigures) -> list[str]:
    return [count(figures.n_active), track.share(figures.picp_active)]
