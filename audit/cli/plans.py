"""The `plan` command."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from .common import (
    ConfigOption,
    Format,
    FormatOption,
    SinceOption,
    StoreOption,
    UntilOption,
    WhereOption,
    open_audit,
    say,
    show,
    text_option,
)

if TYPE_CHECKING:
    import pandas as pd

    from ..planner.sample_size import Promise
    from ..planner.simulation import TrackPlan

app = typer.Typer()


class PlanTable(StrEnum):
    SIZE = "size"
    CURVE = "curve"
    SPLITS = "splits"
    GROUPS = "groups"
    NORMAL = "normal"
    DROPS = "drops"


_OF_A_TRACK = (PlanTable.SPLITS, PlanTable.GROUPS, PlanTable.NORMAL, PlanTable.DROPS)
_SAID_IN_WORDS = ("level", "tolerance", "confidence", "n_needed", "n_needed_floor", "n_minimum")


@app.command()
def plan(
    level: Annotated[
        str | None, text_option("--level", metavar="LEVEL", help="The promised coverage.")
    ] = None,
    tolerance: Annotated[
        str | None,
        text_option(
            "--tolerance",
            metavar="SHARE",
            help="How far coverage may be off. Default: a tenth of the miss rate.",
        ),
    ] = None,
    confidence: Annotated[
        str, typer.Option(metavar="SHARE", help="How sure the promise and every range must be.")
    ] = "90%",
    size: Annotated[
        list[int] | None,
        text_option("--size", metavar="N", help="A calibration size to judge. Repeatable."),
    ] = None,
    where: WhereOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    by: Annotated[
        str | None, text_option("--by", metavar="KEY", help="A track's groups to compare.")
    ] = None,
    observed: Annotated[
        str | None,
        text_option("--observed", metavar="SHARE", help="Is this coverage unusual for a track?"),
    ] = None,
    drop: Annotated[
        list[str] | None,
        text_option("--drop-to", metavar="SHARE", help="How long until it shows? Repeatable."),
    ] = None,
    only: Annotated[PlanTable | None, typer.Option("--show", help="Print only this table.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the simulations.")] = 0,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """How much calibration data a promise needs, and for one track (--where) what is normal."""
    options = {PlanTable.GROUPS: by, PlanTable.NORMAL: observed, PlanTable.DROPS: drop}
    asked = [only] if only else [name for name, option in options.items() if option]
    track = None
    with open_audit(store, config) as audit:
        if where or since or until or any(name in _OF_A_TRACK for name in asked):
            conditions = [*(where or ()), *([f"level={level}"] if level else ())]
            track = audit.plan_track(
                conditions,
                tolerance=tolerance,
                confidence=confidence,
                since=since,
                until=until,
                seed=seed,
            )
            promise = track.promise
        elif level:
            promise = audit.promise(level, tolerance, confidence=confidence)
        else:
            raise InputError("Give the promise, as in --level 0.9, or a track with --where.")
    if output is not Format.TABLE and len(asked) > 1:
        raise InputError(f"--format {output} holds one table. Choose it with --show.")

    def answer(name: PlanTable) -> tuple["pd.DataFrame", list[str]]:
        if track is None or name not in _OF_A_TRACK:
            return _exact(promise, name, size or [])
        return _simulated(track, name, size or [], by, observed, drop or [])

    if track:
        say(f"{track.name}: {track.score_count:,} scores.")
    everything = [PlanTable.SIZE, *(_OF_A_TRACK if track and output is Format.TABLE else ())]
    for name in asked or everything:
        try:
            table, words = answer(name)
        except InputError as error:
            if asked or name is PlanTable.SIZE:
                raise
            say("", f"No {name} table. {error}")
            continue
        say(*[""] * bool(track), *words)
        show(
            table,
            output,
            brief=[column for column in table.columns if column not in _SAID_IN_WORDS],
        )
    if track is None:
        from ..text.planner import INDEPENDENCE_NOTE

        say(INDEPENDENCE_NOTE)


def _exact(
    promise: "Promise", name: PlanTable, sizes: list[int]
) -> tuple["pd.DataFrame", list[str]]:
    from ..text.planner import size_words

    table = promise.curve() if name is PlanTable.CURVE else promise.table(sizes)
    return table, size_words(table)[: 1 if name is PlanTable.CURVE else None]


def _simulated(
    track: "TrackPlan",
    name: PlanTable,
    sizes: list[int],
    by: str | None,
    observed: str | None,
    drops: list[str],
) -> tuple["pd.DataFrame", list[str]]:
    import pandas as pd

    from ..text import planner as words

    level = track.promise.level
    if name is PlanTable.NORMAL:
        table = track.normal(observed)
        return table, words.normal_words(table, level, track.span)
    if name is PlanTable.DROPS:
        table = track.drops(drops)
        return table, words.drop_words(table, track.span, track.patience)
    each: list[int | None] = [*sizes] or [None]
    if name is PlanTable.SPLITS:
        tables = [track.splits(size) for size in each]
        return pd.concat(tables), [words.split_words(table, level) for table in tables]
    tables = [track.groups(by, size) for size in each]
    return pd.concat(tables), [words.group_words(table) for table in tables]
