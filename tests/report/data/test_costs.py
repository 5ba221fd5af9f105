"""What the misses came to, in a report."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bundles import issue

from covaudit.actions.audit import Audit
from covaudit.report.verification import verify

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.mark.parametrize("above", ["300"])
def test_energy_cost_and_errors_equal_pandas_across_a_clock_change(clock, above):
    stamps = pd.date_range("2024-03-29", "2024-04-02", freq="15min", tz="Europe/Brussels")
    random = np.random.default_rng(0)
    log = pd.DataFrame({"target_time": stamps, "lower": 90.0, "point": 101.0, "upper": 110.0})
    log = log.assign(actual=random.normal(100, 9, len(log)), price=random.uniform(0, 99, len(log)))
    over, under = (log["actual"] - 110).clip(lower=0) / 4, (90 - log["actual"]).clip(lower=0) / 4
    cost = (over * (300 if above == "300" else log["price"]) + under * 40 + 20 * 2 / 4).sum()
    prices = f'[[costs]]\ncurrency = "EUR"\nabove = {above}\nbelow = 40\nwidth = 2'
    Path("covaudit.toml").write_text(f"{prices}\nmatch = {{level = 0.9}}")
    with Audit("store.db", clock=clock) as audit:
        audit.ingest(log.assign(level=0.9), unit="MW", timezone="Europe/Brussels")
        made = issue(audit)
        assert audit.exceptions()["energy"].sum() == pytest.approx((over + under).sum())
    figures = [made.track[name] for name in ("shortfall_energy", "cost", "bias")]
    assert figures == pytest.approx([over.sum(), cost, 101 - log["actual"].mean()])
    assert f"{over.sum():.3g} MWh above and {under.sum():.3g} MWh below" in made.text
    assert f"its cost was {cost:,.0f} EUR" in made.text
    assert verify("report.zip").sound
    Path("covaudit.toml").write_text("[[costs]]\nabove = 1")
    with Audit("store.db") as audit:
        assert audit.report_zip(1) == Path("report.zip").read_bytes()
