"""What becomes of each forecast in a source, and when too many are rejected to go on."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

import pandas as pd

from ..errors import InputError
from ..ingest.loading.rejections import too_many_clashes

MOST_EXAMPLES = 1000


class BandFate(IntEnum):
    """What becomes of one band of one row."""

    COUNTED = 0
    DISPUTED = 1  # counted, but as pending, since rows disagree on its actual
    ABSENT = 2  # the row gives no such band
    DUPLICATE = 3
    CLASHING = 4
    BLANK_BOUND = 5
    NO_LEVEL = 6
    NO_MODEL = 7
    BAD_ACTUAL = 8
    BAD_STAMP = 9
    SKIPPED_TIME = 10
    AMBIGUOUS_TIME = 11
    NO_TARGET = 12
    BAD_NAME = 13


REASONS = {
    BandFate.DISPUTED: "Rows give different actuals for this time, so its forecasts stay pending. "
    "If these are revisions, map known_at; if they are different series, map the column that says "
    "so.",
    BandFate.CLASHING: "Rows give this forecast different bounds or groups, and none is counted. "
    "Map the column that tells them apart: series, model, horizon, issued_at or case.",
    BandFate.BLANK_BOUND: "A bound is blank, but the band has two sides.",
    BandFate.NO_LEVEL: "The level is blank, is not a level, or disagrees with the quantiles.",
    BandFate.NO_MODEL: "The model is blank.",
    BandFate.BAD_ACTUAL: "The actual is not finite.",
    BandFate.BAD_STAMP: "The time that it was issued or known is not between 1800 and 2200.",
    BandFate.SKIPPED_TIME: "The clock skips this time in the source's zone. Check its timezone.",
    BandFate.AMBIGUOUS_TIME: "The clock shows this time twice, and nothing says which pass is "
    "meant. Keep the stamps with their zone.",
    BandFate.NO_TARGET: "The target time is blank, or not between 1800 and 2200.",
    BandFate.BAD_NAME: "The series is blank, or a name is too long.",
}


@dataclass
class FateCounts:
    """Forecasts by fate, and examples of the rejected ones: a reason, and where to look."""

    counts: Counter[int] = field(default_factory=Counter)
    examples: list[tuple[str, str]] = field(default_factory=list)

    @property
    def rejected(self) -> int:
        return sum(self.counts[fate] for fate in REASONS)

    def rejected_rows(self) -> pd.DataFrame:
        """The examples as a load lists its rejected rows."""
        rows = pd.DataFrame(self.examples, columns=["reason", "text"])
        return rows.assign(line=rows.index + 1)[["line", "reason", "text"]]

    def refuse_if_unfit(self, *, whole_table: bool, strict: bool) -> None:
        """The few days that changed say little about a table, so only `strict` refuses those."""
        if not self.rejected:
            return
        total = self.counts[BandFate.COUNTED] + self.counts[BandFate.DUPLICATE] + self.rejected
        clashes = self.counts[BandFate.CLASHING] + self.counts[BandFate.DISPUTED]
        unfit = too_many_clashes(clashes, total) or 2 * self.rejected > total
        if strict or (unfit and whole_table):
            rows = self.rejected_rows()
            reason = rows["reason"].mode()[0]
            example = rows["text"][rows["reason"] == reason].iloc[0]
            raise InputError(
                f"has {self.rejected:,} of {total:,} forecasts that cannot be scored, so nothing "
                f"was changed. One is {example}: {reason}"
            )
