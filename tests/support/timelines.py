"""Logs with a known number of misses a day, and a store that lives through them."""

from pathlib import Path

import numpy as np
import pandas as pd
from logs import hourly_log

from covaudit.settings.file import read_settings

START = pd.Timestamp("2024-01-01", tz="UTC")
HEALTHY, BROKEN = 2, 12


def log_of(*stretches, **columns):
    """Each stretch is (days, misses a day). The misses move around the clock from day to day."""
    daily = [misses for days, misses in stretches for _ in range(days)]
    misses = [24 * day + (5 * day + 7 * k) % 24 for day, m in enumerate(daily) for k in range(m)]
    return hourly_log(len(daily), misses=misses, **columns)


def fleet_of(count, *stretches, **columns):
    return pd.concat([log_of(*stretches, series=f"site {n}", **columns) for n in range(count)])


def day_of(log):
    return np.asarray((log["target_time"] - START).dt.days)


def date(day):
    return str((START + pd.Timedelta(days=day)).date())


def live(audit, log, first, last):
    """Load the days from `first` up to `last`, and check on the morning after."""
    audit.ingest(log[(day_of(log) >= first) & (day_of(log) < last)])
    return check_on(audit, last)


def check_on(audit, day, time="06:00"):
    audit.clock.set(f"{date(day)}T{time}")
    return audit.check()


def configure(audit, text):
    Path("settings.toml").write_text(text)
    audit.settings = read_settings(Path("settings.toml"))


def coverage_alerts(audit):
    table = audit.alerts(where={"kind": "coverage"}, all=True)
    return table.sort_values(["name", "fired_on"]).reset_index(drop=True)
