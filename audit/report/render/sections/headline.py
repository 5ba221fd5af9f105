"""The first page's answer: what was delivered, and then what the evidence says about chance."""

from collections.abc import Iterator

from ....text.numbers import UNKNOWN, counted
from ...data.verdicts import DELIVERED, FELL_SHORT, INCONCLUSIVE, MET, NOT_MET
from ..content import ReportContent
from ..document import Block, finding, note, paragraph, table
from ..track import ReportedTrack
from ..words import count
from .backtests import backtest_summary
from .comparison import comparison_summary
from .register import register_summary

_MOST_ROWS, _MOST_TOLD = 10, 3


def headline(report: ReportContent) -> Iterator[Block]:
    tracks, short = report.tracks, report.results.deliveries[FELL_SHORT]
    whole = report.results.deliveries[DELIVERED] == len(tracks) and not any(
        map(_is_qualified, tracks)
    )
    tone = NOT_MET if short else MET if whole else INCONCLUSIVE
    yield finding(tone, _title(report), " ".join([_chance(report), *_qualifications(report)]))
    yield from _table(report)
    for track in tracks[:_MOST_TOLD]:
        if len(tracks) <= _MOST_TOLD or track.result.delivered is False:
            yield from _account(report, track)
    yield from comparison_summary(report)
    yield note(
        "A track is one forecast of one series at one promised level, and its floor is that level "
        "less a tolerance. What it delivered is a count of the period's rows. The verdict adds "
        "whether chance could explain that: inconclusive means that it could."
    )


def _is_qualified(track: ReportedTrack) -> bool:
    return bool(track.weak_slices or track.result.weak_spots) or not track.is_complete


def _title(report: ReportContent) -> str:
    tracks = report.tracks
    delivered, short = report.results.deliveries[DELIVERED], report.results.deliveries[FELL_SHORT]
    if len(tracks) == 1:
        return f"{tracks[0].delivery.capitalize()}: {tracks[0].against_floor}."
    if len(tracks) in (delivered, short):
        every = "Both" if len(tracks) == 2 else f"All {len(tracks):,}"
        return f"{every} tracks {'fell short of' if short else 'delivered'} their floor."
    parts = [f"{short:,} fell short of the floor", f"{delivered:,} delivered it"]
    if unscored := len(tracks) - delivered - short:
        parts.append(f"{unscored:,} could not be judged")
    return f"Of {len(tracks):,} tracks, {', '.join(parts[:-1])} and {parts[-1]}."


def _chance(report: ReportContent) -> str:
    if len(report.tracks) == 1:
        (track,) = report.tracks
        return " ".join(filter(None, (track.basel_words, track.chance_words)))
    proven, sentences = report.results.verdicts, []
    if short := report.results.deliveries[FELL_SHORT]:
        worst = report.tracks[0]
        sentences.append(f"The worst, {worst.terms.title:.200}, {worst.against_floor}.")
        if not proven[NOT_MET]:
            sentences.append("Chance could explain the distance to the floor.")
        else:
            which = f"{proven[NOT_MET]:,} of the {short:,} shortfalls" if short > 1 else "that"
            sentences.append(f"Chance cannot explain {which}.")
    if (delivered := report.results.deliveries[DELIVERED]) == 1:
        margin = "did so beyond chance" if proven[MET] else "is inconclusive"
        sentences.append(f"The one that delivered {margin}.")
    elif delivered:
        sentences.append(
            f"Of the {delivered:,} that delivered, {proven[MET] or 'none'} did so beyond chance."
        )
    return " ".join(sentences)


def _qualifications(report: ReportContent) -> Iterator[str]:
    totals = report.results.totals
    yield f"The report scores {totals.n:,} of {counted(totals.due, 'forecast')} due."
    delivering = [track for track in report.tracks if track.result.delivered]
    if gappy := sum(not track.is_complete for track in delivering):
        yield f"{counted(gappy, 'track')} delivered on too few of those to be judged fully."
    if uneven := sum(bool(track.weak_slices) for track in delivering):
        yield f"{counted(uneven, 'track')} delivered overall, but not in some hours or groups."
    if spots := sum(len(track.result.weak_spots or ()) for track in report.tracks):
        yield f"Section 2 names {counted(spots, 'weak spot')}."
    if hindsight := _exclusions_in_hindsight(report):
        yield (
            f"The figures leave out {counted(totals.excluded, 'row')}, with "
            f"{counted(hindsight, 'exclusion')} made after the outcome was known: see section 4."
        )
    if report.record.alerts:
        yield f"Section 7 lists {counted(len(report.record.alerts), 'alert')}."


def _table(report: ReportContent) -> list[Block]:
    def cells(track: ReportedTrack) -> list[str]:
        result = track.result
        shares = track.share(track.covered), track.share(result.floor)
        figures = [track.delivery, *shares, count(result.n - result.covered), result.verdict]
        figures += [track.basel_zone or UNKNOWN] * zoned + [track.total("cost")] * priced
        return [track.terms.title, *figures]

    zoned = any(track.basel_zone for track in report.tracks[:_MOST_ROWS])
    priced = bool(report.results.terms.costs)
    header = ["*Track, worst first", "Result", ">Covered", ">Floor", ">Misses", "Verdict"]
    header += ["Basel zone"] * zoned + [">Cost"] * priced
    return table(header, report.tracks, cells, most=_MOST_ROWS, rest_in="section 2 or results.json")


def _account(report: ReportContent, track: ReportedTrack) -> Iterator[Block]:
    """What a track's misses came to."""
    sentences = [*track.target_words(), *backtest_summary(track), *track.miss_words()]
    if sentences := [*sentences, *track.spot_words(), *register_summary(report, track)]:
        yield paragraph(" ".join(sentences), lead=f"{track.terms.title}.")


def _exclusions_in_hindsight(report: ReportContent) -> int:
    """Excluding known misses is the easiest way to a good verdict, so the headline says so."""
    made_at = {exclusion.id: exclusion.created_at for exclusion in report.record.exclusions}
    return sum(
        effect.first_outcome_at is not None and made_at[effect.id] >= effect.first_outcome_at
        for effect in report.results.exclusions
    )
