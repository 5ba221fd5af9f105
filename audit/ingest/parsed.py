"""What the parser hands to the load pipeline: typed rows, with their times still as written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ..settings.load_options import Stamp

CodesOf = Callable[[str, Mapping[str, str]], tuple[str, ...]]  # of a series' name and groups


@dataclass(frozen=True)
class Chunk:
    """Some input rows. `line` ties each forecast and actual to the input row that it came from.

    A stamp is int64 seconds of the clock *as written*, beside `<name>_offset`, int32 seconds east
    of UTC or NO_OFFSET. A blank optional stamp is `covaudit.times.NO_TIME`. Text is categorical.
    Optional columns are left out when the source has none, in every chunk alike. A table without
    rows may lack any column.

    forecasts: line, series, model, horizon ("" if not given), kind ("interval", "quantile" or
        "set"), level, lower_quantile, upper_quantile, target_time, lower, upper.
        Optional: issued_at, point, scale, served_lower, served_upper, correction, case,
        prediction_set (a sorted JSON list), probabilities (a JSON object), groups (a JSON object
        of text, keys sorted), other_line (the second row of a pair in long form, else -1),
        features (see store/features.py).
        A one-sided interval has lower_quantile 0 and lower -inf, or upper_quantile 1 and upper
        inf. A quantile that is no bound, such as the median, has kind "quantile", its quantile as
        level and in both quantile columns, and its value in both bounds. A set has NaN bounds and
        quantiles. In long form, a forecast comes in a later chunk than its line's actual.
    actuals: line, series, target_time, actual (NaN for a label).
        Optional: known_at, case, label; groups and features (from sources without forecasts only).
    rejected: line, reason, text (the row as it was read). A row with several bands may be here
        and still supply its good bands and its actual; a row with no good band supplies nothing.
    followers: line, leader. A line that went into the forecasts of its leader, as an ensemble's
        later members do, and so shares what becomes of that line.
    """

    rows: int
    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    rejected: pd.DataFrame
    skipped: int = 0  # not rows of the log, so not in `rows`: totals, other output types
    followers: pd.DataFrame | None = None


@dataclass
class Reading:
    """How a source was read: the role of each column, and its layout's defaults.

    Complete once the source's chunks have been read.
    """

    layout: str = ""
    taken: dict[str, str] = field(default_factory=dict)  # role or band -> column or constant
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    series_groups: dict[str, dict[str, str]] = field(default_factory=dict)  # by series name
    timezone: str | None = None  # the layout's own
    unit: str | None = None
    series_units: dict[str, str] = field(default_factory=dict)  # where they differ by series
    period: str | None = None  # used only when the stamps do not show one
    stamps: Stamp = "start"
    dates_only: bool = False  # no target stamp has a time of day
    issued_is_cutoff: bool = False  # issued_at is the last period that the model saw
    among_others: bool = False  # it shares its options with other files
    is_live: bool = False  # a table, which says how things are now
    changes_only: bool = False  # the rows are what changed in a live table since its last pull
    # A sync's unchanged lines. They help to place the others, and are neither loaded nor counted.
    context: Sequence[int] = ()
    completing: Sequence[int] = ()  # a sync's lines whose ensembles have only ever gained samples
    # A sync's lines that may have taken a purged row's place, as autumn's second 02:00 does.
    replacing: Sequence[int] = ()
    withdraws: bool = False  # a blank actual takes back the one that this source gave
    nowcasts: bool = False
    negated: frozenset[str] = frozenset()  # the roles whose columns change sign
    codes_of: CodesOf | None = None  # the codes for no value that its series already have


@dataclass(frozen=True)
class Source:
    """A file, frame, table or query. `name` never holds a password."""

    name: str
    reading: Reading
    chunks: Iterator[Chunk]
    checksum: Callable[[], str]  # SHA-256 of the content; call after the last chunk
    progress: Callable[[], float | None]  # share read so far, where the size is known


@dataclass(frozen=True)
class Finding:
    """A likely mistake in what was loaded."""

    kind: str  # crossed, late, unmatched, finer, unit, shift, uncovered, outdated or sample
    message: str
    samples: Sequence[str] = ()
    grave: bool = False  # the figures are probably wrong until it is dealt with
