"""A series that is too long for one batch is read in several, with the same figures."""

import numpy as np
import pandas as pd
import pytest
from logs import hourly_log

from covaudit.store.spans import Spans


@pytest.mark.parametrize("by", ["series", "series,hour", "model"])
def test_figures_do_not_depend_on_the_batches(sqlite_audit, monkeypatch, by):
    days = {"long": 30, "short": 2, "other": 9}
    log = pd.concat(hourly_log(count, series=name) for name, count in days.items())
    sqlite_audit.ingest(log.assign(actual=np.random.default_rng(0).normal(100, 8, len(log))))

    def tables():
        return sqlite_audit.reserve(0.9, by), sqlite_audit.quantiles(by)

    at_once = tables()
    monkeypatch.setitem(Spans.in_batches.__kwdefaults__, "rows", 150)
    for in_batches, expected in zip(tables(), at_once, strict=True):
        assert expected["n"].min() > 0
        pd.testing.assert_frame_equal(in_batches, expected)
