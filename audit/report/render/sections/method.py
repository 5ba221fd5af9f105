"""Section 9: the method and its limits."""

from collections.abc import Iterator

from ....metrics.definitions import METRICS
from ..content import ReportContent
from ..document import Block, heading, paragraph

_METHOD = {
    "Counting.": "A forecast is covered if lower ≤ actual ≤ upper, or if its set holds the true "
    "class. Crossed bounds are a miss. Where served bounds were logged, they are the ones judged. "
    "The newest version of each actual counts. Levels are never pooled.",
    "Zero width.": "A band of zero width, such as solar power at night, flatters coverage. So "
    "PICP counts every scored row, while verdicts and intervals use the rows whose band has a "
    "width. Where the zero-width rows are under the floor, all rows together must pass too.",
    "Intervals.": "Misses come in runs, so rows are discounted by a design effect, estimated from "
    "the daily counts of up to 365 periods by the equal-weighted cosine method. The interval is "
    "Wilson's, on the discounted rows, with Student's t. Counts from before the period inform "
    "only its width, and are in results.json. Hours and groups are called under target only after "
    "Bonferroni's allowance for their number.",
    "Verdicts.": "A failure is itself a long run of misses, and would widen such an interval until "
    "it showed nothing. So a verdict's interval takes its design effect from the year before the "
    "period, without the stretches in which the track was failing. Where that leaves under 60 "
    "periods, it rests on the period alone: each day counts as one observation, and ten blocks of "
    "the period are compared. Either way, a further miss never improves a verdict.",
    "Limits.": "The intervals are approximate, and are too narrow where coverage drifts over "
    "longer spans than the history shows. Each verdict stands alone: of tracks that sit exactly on "
    "their floor, about one in forty is found “not met” by chance, and as many “met”. Coverage on "
    "average says nothing of a single day, nor of the future. The report takes the logged "
    "forecasts, their issue times and the actuals as given.",
    "Verification.": "The command “covaudit verify FILE.zip --public-key FILE.pub” needs no "
    "database and no network. It checks the files and the signature, recomputes "
    "every figure from rows.csv, and lays out this document again to compare it. Names, times, "
    "alerts, corrections, explanations, the zones' offsets, the restatement, the choice of "
    "weak spots and the counts from before the period come from the "
    "issuer's store: they are sealed, but the rows cannot confirm them. Get the public key from "
    "the issuer by a route that you trust.",
    "No claim of compliance.": "This report measures coverage against the issuer's own policy. "
    "It claims compliance with no regulation or standard.",
}


def method(report: ReportContent) -> Iterator[Block]:
    yield heading("9. Method and limits")
    yield from (paragraph(text, lead=lead) for lead, text in _METHOD.items())
    tracks = report.results.tracks
    for name in tracks[0].later_metrics:
        if any(track.later_metrics[name] is not None for track in tracks):
            yield paragraph(METRICS[name].description, lead=f"{METRICS[name].label}.")
