"""The `plan` command."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from click import IntRange

from ..errors import InputError
from .declaring import Group, option
from .options import OpenAudit, SelectionOptions, Text, Texts, command
from .output import OutputFormat, Table, say, show

if TYPE_CHECKING:
    from ..planner.simulation import TrackPlan

app = Group()


class PlanTable(StrEnum):
    SIZE = "size"
    CURVE = "curve"
    SPLITS = "splits"
    GROUPS = "groups"
    NORMAL = "normal"
    DROPS = "drops"


_OF_A_TRACK = (PlanTable.SPLITS, PlanTable.GROUPS, PlanTable.NORMAL, PlanTable.DROPS)
_TOLERANCE_HELP = "How far coverage may be off. Default: a tenth of the miss rate."
_SAID_IN_WORDS = ["level", "tolerance", "confidence", "n_needed", "n_needed_floor", "n_minimum"]


@command(app)
def plan(
    audit: OpenAudit,
    output: OutputFormat,
    *,
    level: Annotated[Text, option("--level LEVEL", "The promised coverage.")] = None,
    tolerance: Annotated[Text, option("--tolerance SHARE", _TOLERANCE_HELP)] = None,
    confidence: Annotated[
        str, option("--confidence SHARE", "How sure the promise and every range must be.")
    ] = "90%",
    size: Annotated[
        list[int] | None, option("--size N", "A calibration size to judge. Repeatable.")
    ] = None,
    selection: SelectionOptions,
    by: Annotated[Text, option("--by KEY", "A track's groups to compare.")] = None,
    observed: Annotated[
        Text, option("--observed SHARE", "Is this coverage unusual for a track?")
    ] = None,
    drop: Annotated[
        Texts, option("--drop-to SHARE", "How long until it shows? Repeatable.")
    ] = None,
    only: Annotated[PlanTable | None, option("--show", "Print only this table.")] = None,
    seed: Annotated[int, option("--seed N", "Seeds the simulations.", type=IntRange(0))] = 0,
) -> None:
    """How much calibration data a promise needs, and for one track (--where) what is normal."""
    from ..text.planner import INDEPENDENCE_NOTE, size_words

    implied = {PlanTable.GROUPS: by, PlanTable.NORMAL: observed, PlanTable.DROPS: drop}
    asked = [only] if only else [name for name, given in implied.items() if given]
    if any(selection.values()) or any(name in _OF_A_TRACK for name in asked):
        if level:
            selection["where"] = [*(selection["where"] or ()), f"level={level}"]
        track = audit.plan_track(**selection, tolerance=tolerance, confidence=confidence, seed=seed)
        promise = track.promise
    elif level:
        track, promise = None, audit.promise(level, tolerance, confidence=confidence)
    else:
        raise InputError("Give the promise, as in --level 0.9, or a track with --where.")
    if output is not OutputFormat.TABLE and len(asked) > 1:
        raise InputError(f"--format {output} holds one table. Choose it with --show.")

    def answer(name: PlanTable) -> tuple[Table, list[str]]:
        if track and name in _OF_A_TRACK:
            return _simulated(track, name, size or [], by, observed, drop)
        if name is PlanTable.CURVE:
            curve = promise.curve()
            return curve, size_words(curve)[:1]
        table = promise.table(size or [])
        return table, size_words(table)

    if track:
        say(f"{track.name}: {track.score_count:,} scores.")
    everything = [PlanTable.SIZE, *(_OF_A_TRACK if track and output is OutputFormat.TABLE else ())]
    for name in asked or everything:
        try:
            table, words = answer(name)
        except InputError as error:
            if asked or name is PlanTable.SIZE:
                raise
            say("", f"No {name} table. {error}")
            continue
        if track:
            say("")
        say(*words)
        show(table, output, brief=table.columns.drop(_SAID_IN_WORDS, errors="ignore"))
    if track is None:
        say(INDEPENDENCE_NOTE)


def _simulated(
    track: "TrackPlan", name: PlanTable, sizes: list[int], by: Text, observed: Text, drop: Texts
) -> tuple[Table, list[str]]:
    import pandas as pd

    from ..text import planner as words

    level = track.promise.level
    if name is PlanTable.NORMAL:
        table = track.normal(observed)
        return table, words.normal_words(table, level, track.span)
    if name is PlanTable.DROPS:
        table = track.drops(drop or [])
        return table, words.drop_words(table, track.span, track.patience)
    calibration_sizes: list[int | None] = [*sizes] or [None]
    if name is PlanTable.SPLITS:
        tables = [track.splits(size) for size in calibration_sizes]
        return pd.concat(tables), [words.split_words(table, level) for table in tables]
    tables = [track.groups(by, size) for size in calibration_sizes]
    return pd.concat(tables), [words.group_words(table) for table in tables]
