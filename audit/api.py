"""The functions of the `covaudit` namespace."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from .actions.audit import Audit
from .actions.loads import parse_options
from .legacy.keys import Day, Selection, parse_keys
from .legacy.questions import DEFAULT_KEYS
from .legacy.selection import Conditions


def open(store: str | Path | None = None, *, config: str | Path | None = None) -> Audit:
    """Open a store by path or SQLAlchemy URL. It is created on the first write."""
    return Audit(store, config=config)


def coverage(
    frame: pd.DataFrame,
    by: str | Iterable[str] | None = None,
    *,
    where: Conditions = None,
    since: Day = None,
    until: Day = None,
    **declared: Any,
) -> pd.DataFrame:
    """Coverage of a DataFrame by any keys or columns, without a store.

    Takes the keywords of `Audit.ingest`, and counts as a load would. Rejected rows are warned of.
    """
    from .ingest.mapping.column_mapping import RESERVED_GROUPS
    from .legacy.frames import frame_coverage

    keys, selection = parse_keys(by, DEFAULT_KEYS), Selection.parse(where, since, until)
    options = parse_options(**declared)
    asked = (key for key in (*keys, *selection.row_keys) if key not in RESERVED_GROUPS)
    groups = [key for key in asked if key in frame.columns and key not in options.group]
    options = replace(options, group=(*options.group, *dict.fromkeys(groups)))
    return frame_coverage(frame, keys, selection, options)
