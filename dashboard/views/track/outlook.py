"""A track's days at risk, its weak spots, and its coverage against a feature."""

from datetime import date

import pandas as pd

from covaudit.actions.audit import Audit
from covaudit.charts import coverage as coverage_charts
from covaudit.text.outlook import days_words, expectation_words, score_words, worst_first

from ... import links, session, widgets, words
from ...parts import part
from ...picker import ChosenTrack
from .date_range import DateRange


def warn(track: ChosenTrack, day: date | None) -> None:
    if day or (flagged := session.cached(Audit.outlook, where=track.where).query("at_risk")).empty:
        return
    worst = worst_first(flagged).iloc[0]
    words.notice(
        words.tag("b", f"At risk on {days_words(flagged['day'].tolist())}."),
        expectation_words(worst["expected_coverage"], track.level, worst["reason"]),
        words.quiet(_score(track, day)),
        tone="warning",
    )


def days(shown: DateRange, day: date | None) -> pd.DataFrame:
    """Each day as it looked at issue: past ones, and those that await their actuals."""
    track, past = shown.track, shown.cached(Audit.outlook, replay=True)
    return past if day else pd.concat([past, session.cached(Audit.outlook, where=track.where)])


def _score(track: ChosenTrack, day: date | None) -> str:
    return score_words(session.cached(Audit.outlook_score, where=track.where, until=day))


def render(track: ChosenTrack, day: date | None) -> None:
    """Over the whole log, since a rare condition seldom shows in the days on screen."""
    spots = session.cached(Audit.weak_spots, where=track.where, until=day)
    if spots.empty:
        words.section("Weak spots", detail="None was confirmed in the whole log.")
    else:
        detail = (
            "Over the whole log, and confirmed on days that were not searched. The outlook's own "
            f"fit is up to two months older, so its thresholds may differ. {_score(track, day)}"
        )
        widgets.section_with_download("Weak spots", detail, spots, f"{track.name} weak spots")
    for spot in spots.to_dict("records"):
        late = " This came with the actuals, so it warns of nothing." * (not spot["known_at_issue"])
        words.say(spot["summary"], words.quiet(late))
    logged = session.cached(Audit.features, where=track.where)
    if not (options := list(dict.fromkeys([*spots["feature"], *logged]))):
        return
    _against_feature(track, day, options)


@part
def _against_feature(track: ChosenTrack, day: date | None, options: list[str]) -> None:
    key = options[0]
    if len(options) > 1:
        key = str(links.select_box("Coverage against", "feature", options, default=key, width=220))
    cells = session.cached(Audit.judged_cells, key, where=track.where, until=day)
    if len(cells := cells[cells["value"] != ""]):
        widgets.chart(
            coverage_charts.cells_chart,
            cells,
            track.level,
            title=key,
            alt=f"Coverage against {key}",
        )
