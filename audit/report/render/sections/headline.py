"""The box at the top: how many tracks met their target, and what qualifies that."""

from collections.abc import Iterator

from ....text.numbers import counted
from ...data.verdicts import INCONCLUSIVE, MET, NOT_MET, VERDICTS
from ..content import ReportContent
from ..document import Block, finding


def headline(report: ReportContent) -> Iterator[Block]:
    verdicts, totals = report.results.verdicts, report.results.totals
    title = (
        f"Of {counted(len(report.tracks), 'track')}, {verdicts[MET]:,} met the coverage target, "
        f"{verdicts[NOT_MET]:,} did not, and {verdicts[INCONCLUSIVE]:,} "
        f"{'is' if verdicts[INCONCLUSIVE] == 1 else 'are'} inconclusive."
    )
    text = (
        "A track is one forecast of one series at one promised level. It has met its target only "
        "where the evidence shows coverage at or above its floor, which is that level less a "
        "tolerance. Inconclusive means that the data cannot tell. "
        f"The report scores {totals.n:,} of {counted(totals.due, 'forecast')} due."
    )
    if uneven := sum(bool(t.weak_slices) for t in report.paged_tracks if t.result.verdict == MET):
        text += f" Of those that met it, {uneven:,} fell short in some hours or groups."
    if hindsight := _exclusions_in_hindsight(report):
        text += (
            f" The verdicts leave out {counted(totals.excluded, 'row')}, with "
            f"{counted(hindsight, 'exclusion')} made after the outcome was known: see section 4."
        )
    if report.record.alerts:
        text += f" Section 7 lists {counted(len(report.record.alerts), 'alert')}."
    worst = next(verdict for verdict in VERDICTS if verdicts[verdict])
    yield finding(INCONCLUSIVE if worst == MET and uneven else worst, title, text)


def _exclusions_in_hindsight(report: ReportContent) -> int:
    """Excluding known misses is the easiest way to a good verdict, so the headline says so."""
    made_at = {exclusion.id: exclusion.created_at for exclusion in report.record.exclusions}
    return sum(
        effect.first_outcome_at is not None and made_at[effect.id] >= effect.first_outcome_at
        for effect in report.results.exclusions
    )
