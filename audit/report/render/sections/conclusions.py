"""Section 2: the verdicts, the models, the weak spots, and then the tracks' pages."""

from collections import Counter
from collections.abc import Iterator

from ....text.numbers import counted, level_words
from ....text.outlook import condition_text
from ....text.states import slice_words
from ...data.results import PooledCoverage, SpotFigures
from ...data.verdicts import DELIVERED, FELL_SHORT, INCONCLUSIVE, MET, NOT_MET
from ..content import ReportContent
from ..document import Block, heading, note, paragraph, table
from ..track import ReportedTrack
from ..words import COVERAGE_HEADER, count, coverage_cells, coverage_interval
from .comparison import comparison
from .track_page import track_page

_MOST_FAILED, _MOST_OTHERS = 250, 20


def conclusions(report: ReportContent) -> Iterator[Block]:
    is_long = report.results.comparison or any(t.result.weak_spots for t in report.tracks)
    yield heading("2. Conclusions", new_page=bool(is_long))
    yield from _verdicts(report)
    yield from comparison(report)
    yield from _weak_spots(report)
    for track in report.paged_tracks:
        yield from track_page(track)


def _verdicts(report: ReportContent) -> Iterator[Block]:
    tracks, pages = report.tracks, len(report.paged_tracks)
    if pages < len(tracks):
        yield from _summary_by_level(report)
        tracks = [track for track in tracks if track.result.verdict != MET]
        if not tracks:
            yield paragraph("Every track met its target. Their figures are in results.json.")
            return
        yield heading("Tracks that have not met their target", level=2)
        yield paragraph(
            f"These {counted(len(tracks), 'track')} did not show that they met their target. The "
            f"first {pages:,} have a page each. Every track's figures are in results.json."
        )
    header = ["*Track, worst first", "Result", "Verdict", *COVERAGE_HEADER, ">Floor", ">Width"]
    most = min(report.results.deliveries[FELL_SHORT], _MOST_FAILED) + max(pages, _MOST_OTHERS)
    yield from table(header, tracks, _verdict_cells, most=most)
    yield note(
        "The floor is the promised level less the tolerance. Rows and coverage leave out bands of "
        "zero width. Width is the mean"
        + (", or the mean size of a set." if report.results.terms.sets else ".")
    )
    yield from table(
        ["*Track", "*Clearly under its target"],
        [track for track in report.paged_tracks if track.weak_slices],
        lambda track: [track.terms.title, slice_words(track.weak_slices)],
    )


def _weak_spots(report: ReportContent) -> Iterator[Block]:
    def cells(line: tuple[ReportedTrack, SpotFigures]) -> list[str]:
        track, spot = line
        condition = condition_text([sealed.term for sealed in spot.terms])
        coverage = count(spot.n), track.share(spot.picp), coverage_interval(spot, track.terms.level)
        return [track.terms.title, condition, *coverage, track.share(spot.picp_elsewhere)]

    lines = [(track, spot) for track in report.tracks for spot in track.result.weak_spots or ()]
    pages = report.results.terms.track_pages
    search = "The period and the year before were searched for conditions under which a band fails"
    search += f", in the {pages:,} tracks that missed most." if len(report.tracks) > pages else "."
    if not lines:
        yield note(f"{search} None was confirmed that did harm in this period.")
        return
    yield heading("Weak spots", level=2)
    yield from table(["*Track", "*Condition", *COVERAGE_HEADER, ">Elsewhere"], lines, cells)
    yield note(
        f"{search} Each was found on some weeks and confirmed on others. The figures are the "
        "period's alone."
    )


def _verdict_cells(track: ReportedTrack) -> list[str]:
    result = track.result
    coverage = count(result.n_active), track.share(result.picp_active), track.chance_interval
    verdicts, floor = (track.delivery, result.verdict), track.share(result.floor)
    return [track.terms.title, *verdicts, *coverage, floor, track.width(result.mpiw)]


def _summary_by_level(report: ReportContent) -> Iterator[Block]:
    verdicts = Counter(
        (t.terms.level, v) for t in report.tracks for v in (t.delivery, t.result.verdict)
    )
    kinds = (DELIVERED, FELL_SHORT, MET, NOT_MET, INCONCLUSIVE)

    def cells(pool: PooledCoverage) -> list[str]:
        level = pool.level
        counts = [count(verdicts[level, verdict]) for verdict in kinds]
        return [level_words(level), count(pool.tracks), *counts, *coverage_cells(pool, level)]

    header = ["*Level", ">Tracks", *(f">{kind.capitalize()}" for kind in kinds), *COVERAGE_HEADER]
    yield from table(header, report.results.levels, cells)
    yield note(
        "Coverage is of all the level's tracks together. Hours and groups are examined only for "
        "the tracks that have a page; a report on a narrower selection gives a page to each."
    )
