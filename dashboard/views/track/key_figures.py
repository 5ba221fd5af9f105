"""The Track page's row of key figures, and the notes on what they leave out."""

from typing import Any

from covaudit.metrics.definitions import METRICS
from covaudit.text.numbers import counted, level_words, percent

from ... import widgets, words
from ...picker import ChosenTrack
from ...widgets import KeyFigure

_UNSCORED = ("pending", "missing", "late", "excluded")
# These have a place in the tiles and notes below. Any other metric gets a tile of its own.
_PLACED = {
    *("n", "covered", "above", "below", "picp", "n_active", "picp_active", "picp_low", "picp_high"),
    *("mpiw", "interval_score", "zero_width", "crossed", "unbounded", *_UNSCORED),
}


def render(track: ChosenTrack, status: Any, total: Any) -> None:
    """`status` is the track's row of `status`, and `total` its row of `coverage`."""
    interval = f"{percent(total['picp_low'])} to {percent(total['picp_high'])}"
    if track.sets:
        sides = f"of {counted(total['n'], 'set')}"
    else:
        sides = f"{total['above']:,} above, {total['below']:,} below"
    reasons = ", ".join(f"{total[name]:,} {name}" for name in _UNSCORED if total[name])
    unscored = sum(total[name] for name in _UNSCORED)
    widgets.key_figures(
        KeyFigure(
            "Recent coverage",
            percent(status["picp_recent"]),
            f"of {status['n_recent']:,} · target {level_words(track.level)}",
            "The newest week, or as many periods as hold 30 rows. The state goes by this.",
        ),
        KeyFigure(
            "Coverage in this range",
            percent(total["picp_active"]),
            f"of {total['n_active']:,} · {interval}" if total["n_active"] else "nothing scored",
            "PICP with its 95% interval, which allows for misses that come in runs.",
        ),
        KeyFigure("Misses", f"{total['n'] - total['covered']:,}", sides),
        _sharpness(track, total),
        *(
            KeyFigure(track.label(name), track.text(name, total[name]), help=metric.description)
            for name, metric in METRICS.items()
            if name not in _PLACED and track.form in metric.forms
        ),
        KeyFigure("Not scored", f"{unscored:,}", reasons or "nothing left out"),
    )
    if notes := _notes(total):
        words.say(" ".join(notes), quiet=True)


def _sharpness(track: ChosenTrack, total: Any) -> KeyFigure:
    name = track.sharpness_metric
    figure = KeyFigure(track.label(name), track.text(name, total[name]))
    if track.sets:
        return figure._replace(detail="classes")
    if track.one_sided:
        return figure._replace(detail="a one-sided bound has no width")
    return figure._replace(
        detail=f"interval score {track.text('interval_score', total['interval_score'])}",
        help="MPIW. The interval score adds a penalty for each miss; lower is better.",
    )


def _notes(total: Any) -> list[str]:
    notes = []
    if total["zero_width"]:
        notes.append(
            "Coverage, unlike the count of misses, leaves out "
            f"{counted(total['zero_width'], 'zero-width row')}; "
            f"with them it is {percent(total['picp'])} of {total['n']:,}."
        )
    if total["crossed"]:
        notes.append(f"Crossed bounds, which count as misses: {total['crossed']:,}.")
    if total["unbounded"]:
        notes.append(f"Infinite bands, which are left out of the width: {total['unbounded']:,}.")
    return notes
