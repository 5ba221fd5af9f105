"""One track's result, as the sections speak of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from ... import times
from ...metrics import exceptions
from ...metrics.costs import currency_of
from ...periods import Period
from ...stats.slices import EMPTY_SETS
from ...store.catalog import SET, Catalog, Track
from ...text.dates import clock_time
from ...text.exceptions import basel_words
from ...text.metrics import total_text
from ...text.numbers import UNKNOWN, amount, level_words, percent, size_text
from ...text.outlook import spot_words
from ..data.results import MissRun, TrackResult
from ..data.terms import Terms, TrackTerms
from ..data.verdicts import DELIVERED, FELL_SHORT, MET, NOT_MET, lead_periods
from .words import share


@dataclass(frozen=True)
class ReportedTrack:
    number: int
    terms: TrackTerms
    result: TrackResult
    report_terms: Terms
    catalog: Catalog

    @property
    def stored(self) -> Track:
        return self.catalog.tracks[self.number]

    @property
    def delivery(self) -> str:
        return {True: DELIVERED, False: FELL_SHORT, None: "not judged"}[self.result.delivered]

    @property
    def covered(self) -> float | None:
        """The share that decides its delivery: with the zero-width rows only if they fail it."""
        result = self.result
        by_all_rows = result.delivered is False and (result.picp or 0) < (result.picp_active or 1)
        return result.picp if by_all_rows else result.picp_active

    @property
    def against_floor(self) -> str:
        covered, floor = self.covered, self.result.floor
        if covered is None:
            return "no forecast with a band of some width was scored"
        shares = self.share(covered), self.share(floor)
        if shares[0] == shares[1] and not self.result.delivered:
            shares = f"{covered:.4%}", f"{floor:.4%}"
        return "covered {} against a floor of {}".format(*shares)

    @property
    def is_complete(self) -> bool:
        return (self.result.scored_share or 0) >= self.report_terms.least_scored

    @property
    def chance_interval(self) -> str:
        low, high = self.result.chance_low, self.result.chance_high
        return UNKNOWN if low is None else f"{self.share(low)} to {self.share(high)}"

    @property
    def chance_words(self) -> str:
        verdict = self.result.verdict
        if verdict == NOT_MET:
            return "Chance cannot explain the shortfall, so the target was not met."
        if verdict == MET:
            return "The margin is more than chance could explain, so the target was met."
        if self.result.delivered is None or self.result.ground == "incomplete":
            scored = percent(self.result.scored_share or 0)
            return f"Only {scored} of the forecasts due were scored."
        what = "margin" if self.result.delivered else "shortfall"
        return f"Chance could explain a {what} of that size, so the evidence is inconclusive."

    def target_words(self) -> Iterator[str]:
        high, level = self.result.chance_high, self.terms.level
        if self.result.ground != "under" and high is not None and high < level:
            yield f"Coverage was clearly under the target itself, {level_words(level)}."

    @property
    def basel_zone(self) -> str | None:
        """Only where its assumption of independent rows is usual: for daily one-step bounds."""
        daily = self.terms.period == "1d" and not (self.is_set or self.report_terms.cases)
        one_step = daily and lead_periods(self.catalog, self.stored) == 1
        return self.result.backtests.zone if one_step else None

    @property
    def basel_words(self) -> str:
        tests, zone = self.result.backtests, self.basel_zone
        return basel_words(zone, tests.misses, tests.n, self.terms.level) if zone else ""

    @property
    def is_itemised(self) -> bool:
        return exceptions.is_itemised(self.catalog, self.stored)

    def miss_words(self) -> Iterator[str]:
        """What its misses came to, and the worst of them."""
        figures = self.result.later_metrics
        sides = {"shortfall": "above", "surplus": "below"}
        if outside := [f"{self.total(n)} {side}" for n, side in sides.items() if figures.get(n)]:
            yield f"In all, actuals lay {' and '.join(outside)} the band."
        if figures.get("cost") is not None:
            yield f"At the prices of section 3, its cost was {self.total('cost')}."
        if not self.is_set and (runs := self.result.exceptions):
            worst = max(runs, key=lambda run: run.energy or run.size or 0)
            which = "miss" if worst.misses == 1 else f"run, of {worst.misses:,} misses,"
            yield f"The largest {which} was {self.dates(worst)}, with {self.size(worst)}."

    def spot_words(self) -> Iterator[str]:
        """Of its first weak spot."""
        for spot in (self.result.weak_spots or [])[:1]:
            terms = [sealed.term for sealed in spot.terms]
            yield spot_words(terms, spot.n, spot.picp, spot.picp_elsewhere)

    def when(self, instant: int) -> str:
        zone = self.report_terms.sealed_zone(self.terms.zone)
        return self._clock(times.instant_text(instant, zone))

    def dates(self, run: MissRun) -> str:
        first, last = self._clock(run.first), self._clock(run.last)
        return first if first == last else f"{first} to {last.removeprefix(first[:11])}"

    def _clock(self, iso: str) -> str:
        return clock_time(iso) if Period.parse(self.terms.period).sub_daily else iso[:10]

    def total(self, name: str) -> str:
        """One of `TOTALS`."""
        currency = currency_of(self.catalog, self.report_terms.costs, self.stored)
        return total_text(name, self.result.later_metrics | {"currency": currency}, self.terms.unit)

    def size(self, run: MissRun) -> str:
        return size_text(run.size, run.energy, self.terms.unit)

    @property
    def is_set(self) -> bool:
        return self.terms.kind == SET

    @property
    def weak_slices(self) -> list[str]:
        """Its hours and groups that are clearly under target, unless the whole track is."""
        page = self.result.page
        if not page or self.result.verdict == NOT_MET:
            return []
        by_key = {"hour": page.hours or [], **page.groups}
        names = (f"{key}={s.value}" for key, slices in by_key.items() for s in slices if s.under)
        return [name for name in names if name != EMPTY_SETS]

    def share(self, value: float | None) -> str:
        return share(value, self.terms.level)

    def width(self, value: float | None) -> str:
        is_size = self.is_set and value is not None
        return f"{value:.2f}" if is_size else amount(value, self.terms.unit)
