"""The planner's tables in plain words."""

import math

import pandas as pd

from .dates import period_words
from .export import records
from .numbers import level_words


def share_text(share: float, *, resolution: float = 0.01) -> str:
    """A percentage with one decimal, or more if it must show differences as small as that."""
    return f"{share:.{max(1, math.ceil(-math.log10(resolution) - 1.001))}%}"


def chance_text(chance: float) -> str:
    return "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"


def size_words(table: pd.DataFrame) -> list[str]:
    """The size that is needed, then what each row's size gives."""
    rows = records(table)
    level, tolerance, sure = (rows[0][name] for name in ("level", "tolerance", "confidence"))

    def text(share: float) -> str:
        return share_text(min(max(share, 0), 1), resolution=min(tolerance, 1 - level))

    lines = [
        f"For coverage between {text(level - tolerance)} and {text(level + tolerance)} with "
        f"{level_words(sure)} confidence, calibrate on {rows[0]['n_needed']:,} scores or more. "
        f"If only a shortfall matters, {rows[0]['n_needed_floor']:,} will do."
    ]
    for row in rows:
        if row["rank"] > row["n"]:
            lines.append(
                f"{row['n']:,} scores are too few: the band must be infinite, or the set full. "
                f"It takes {row['n_minimum']:,} to get any other."
            )
        else:
            lines.append(
                f"With {row['n']:,} scores, coverage averages {text(row['coverage_mean'])} and "
                f"lies between {text(row['coverage_low'])} and {text(row['coverage_high'])} "
                f"for {level_words(sure)} of calibration sets."
            )
    return lines


INDEPENDENCE_NOTE = (
    "These sizes count independent scores. Where misses come in runs, as in hourly logs, it takes "
    "many more rows: choose a track to see its own figures."
)


def split_words(table: pd.DataFrame, level: float) -> str:
    rows = {row["order"]: row for row in records(table)}

    def outcome(order: str) -> str:
        mean, low, high = (
            share_text(rows[order][f"coverage_{part}"], resolution=(1 - level) / 10)
            for part in ("mean", "low", "high")
        )
        return f"{mean} on average ({low} to {high})"

    text = (
        f"Calibrated on {rows['exact']['n']:,} scores and tested on {rows['exact']['n_tested']:,}, "
        f"theory gives {outcome('exact')}, and shuffled splits give {outcome('shuffled')}. "
    )
    if "time-ordered" not in rows:
        return text + "The history is too short to split in time order."
    return text + (
        f"In time order, as in use, they give {outcome('time-ordered')}. "
        "Any difference is the price of drift and of runs of misses."
    )


def group_words(table: pd.DataFrame) -> str:
    rows = records(table.dropna(subset="coverage_marginal"))
    worst = min(rows, key=lambda row: row["coverage_marginal"])
    name = "(none)" if worst["group"] is None else worst["group"]
    text = (
        f"With one threshold for all, {worst['by']}={name}"
        f" is covered least: {worst['coverage_marginal']:.1%} ({worst['rows']:,} rows). "
        f"With a threshold for each {worst['by']} it gets {worst['coverage_mondrian']:.1%}."
    )
    if small := sum(row["chance_too_small"] > 0.5 for row in rows):
        text += f" At this size, {small} of {len(rows)} mostly have too few scores for their own."
    return text


def window_names(table: pd.DataFrame, span: int) -> list[str]:
    return [period_words(periods, span) for periods in table["periods"]]


def normal_sentences(table: pd.DataFrame, level: float, span: int) -> list[tuple[str, str]]:
    """For the week and the month: the verdict, without a full stop, and what it rests on."""

    def text(share: float) -> str:
        return share_text(share, resolution=(1 - level) / 10)

    return [
        (
            f"{text(row['coverage_observed'])} over {period_words(row['periods'], span)} is "
            f"{'unusually low' if row['unusual'] else 'not unusually low'} here",
            f"If the band held {level_words(level)} exactly, {text(row['coverage_low'])} to "
            f"{text(row['coverage_high'])} would be normal for about {row['rows']:,} rows, and it "
            f"would do this badly {chance_text(row['chance_as_low'])} of the time.",
        )
        for row in records(table)
    ]


def normal_words(table: pd.DataFrame, level: float, span: int) -> list[str]:
    return [". ".join(sentences) for sentences in normal_sentences(table, level, span)]


def drop_words(table: pd.DataFrame, span: int, patience: int) -> list[str]:
    def wait(periods: int | None) -> str:
        return period_words(periods, span) if periods else f"over {period_words(patience, span)}"

    return [
        f"A lasting drop to {level_words(row['coverage'])} typically takes "
        f"{wait(row['periods_median'])} to raise an alert, and one time in ten "
        f"{wait(row['periods_90'])}{' or longer' if row['periods_90'] else ''}."
        for row in records(table)
    ]
