"""Section 6: the classical backtests."""

from collections.abc import Iterator

from ....metrics.backtests import TESTS
from ....text.numbers import UNKNOWN, counted
from ...data.results import Backtests
from ...data.terms import TrackTerms
from ..content import ReportContent
from ..document import Block, heading, note, paragraph, table
from ..track import ReportedTrack
from ..words import count

_HEADER = (">Rows", ">Misses", ">Kupiec", ">Independence", ">Joint", "Zone")


def backtests(report: ReportContent) -> Iterator[Block]:
    yield heading("6. Classical backtests")
    yield paragraph(
        "Kupiec's test asks whether the miss rate is the promised one, and Christoffersen's "
        "whether a miss makes the next one likelier; the joint test asks both. The zone is "
        "green, yellow or red as the binomial probability of at most this many misses passes "
        "95% and 99.99%, in the manner of the Basel traffic light."
    )
    yield paragraph(
        "Forecast errors mostly come in runs, and these tests then reject a correct band far more "
        "often than their p-values say. They are given because validators expect them. No verdict "
        "rests on them.",
        lead="All of them assume independent rows.",
    )
    most, hour = max(25, len(report.paged_tracks)), report.results.terms.backtest_hour
    every_row = [(track.terms, track.result.backtests) for track in report.tracks]
    at_hour = [(t.terms, tests) for t in report.tracks if (tests := t.result.backtests_at_hour)]
    yield from table(["*Every row", *_HEADER], every_row, _cells, most=most)
    yield from table([f"*One row a day, at {hour:02}:00", *_HEADER], at_hour, _cells, most=most)
    yield note(
        "Each test gives its likelihood ratio and, in brackets, its p-value. No transition is "
        "counted across a gap, between tracks, or between rows that share a target."
    )


def backtest_summary(track: ReportedTrack) -> Iterator[str]:
    """For the first page, of a track such as a daily VaR."""
    if not (track.basel_zone and track.is_itemised):
        return
    tests = track.result.backtests
    if tests.kupiec_p is not None:
        yield f"Kupiec's test of the rate gives a p-value of {_p_words(tests.kupiec_p, 'under')}."
    if tests.independence_p is not None and tests.misses > 1:
        follows = counted(tests.n11, "exception") if tests.n11 else "No exception"
        p_value = _p_words(tests.independence_p, "under")
        yield f"{follows} directly followed another; Christoffersen's test gives {p_value}."


def _p_words(p_value: float, under: str = "<") -> str:
    return f"{under} 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _cells(row: tuple[TrackTerms, Backtests]) -> list[str]:
    track, tests = row
    ratios = [_test_words(tests, test) for test in TESTS]
    return [track.title, count(tests.n), count(tests.misses), *ratios, tests.zone or UNKNOWN]


def _test_words(tests: Backtests, test: str) -> str:
    ratio, p_value = getattr(tests, f"{test}_lr"), getattr(tests, f"{test}_p")
    if ratio is None or p_value is None:
        return UNKNOWN
    return f"{ratio:,.2f} ({_p_words(p_value)})"
