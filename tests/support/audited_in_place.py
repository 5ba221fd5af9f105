"""One table audited twice: in place, and by loading its rows."""

import json

import numpy as np
import pandas as pd

from covaudit.actions.audit import Audit

KEYS = ["series", "model", "horizon"]


def settings_text(url, **entry):
    def spelled(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{k} = {spelled(v)}" for k, v in value.items()) + "}"
        return json.dumps(value)

    entry = {"name": "lake", "url": url, "in_place": True} | entry
    entry = entry if "query" in entry else {"table": "log"} | entry
    return "[[sources]]\n" + "".join(f"{key} = {spelled(value)}\n" for key, value in entry.items())


class BothWays:
    """`audit` has the table as a source in place, and `loaded()` gives a store with its rows."""

    def __init__(self, folder, url, clock, *, store=None, **entry):
        self._folder, self._url, self._clock, self._loads = folder, url, clock, 0
        self._store = store or folder / "in-place.db"
        self.configure(**entry)

    def configure(self, **entry):
        self._entry = entry
        self.config = self._folder / "in-place.toml"
        self.config.write_text(settings_text(self._url, **entry))
        self.audit = Audit(self._store, config=self.config, clock=self._clock)

    def sync(self):
        (pulled,) = self.audit.pull()
        if pulled.error:
            raise pulled.error
        return pulled.result

    def loaded(self, **changes):
        """A new store with the table's present rows."""
        self._loads += 1
        audit = Audit(self._folder / f"loaded-{self._loads}.db", clock=self._clock)
        declared = {k: v for k, v in self._entry.items() if k not in ("watermark", "verify")}
        declared |= changes
        audit.ingest(
            self._url, **(declared if "query" in declared else {"table": "log"} | declared)
        )
        return audit

    def assert_alike(self, other=None, *, groups=(), series_in_any_order=False):
        """Figures from the engine's cells, and rows from the source, against a plain load's."""
        other = other or self.loaded()
        for by in (KEYS, [*KEYS, "day", "hour"], *(["series", group] for group in groups)):
            assert_same(self.audit.coverage(by), other.coverage(by))
        assert_same(self.audit.tracks(), other.tracks())
        rows = [self.audit.rows(), other.rows()]
        if series_in_any_order:  # series are listed as they were met, and Trino's workers race
            rows = [table.sort_values("series", kind="stable", ignore_index=True) for table in rows]
        assert_same(*rows)
        assert self.audit.check_store()["ok"].all()
        return self.audit.coverage(["model"])


def assert_same(ours, theirs):
    """Sums may differ in their last digits, and numbers are given out in another order."""
    numbers = ["id", "load", "track_id", "alert_id", "tag"]
    assert len(theirs)
    pd.testing.assert_frame_equal(
        *(table.drop(columns=numbers, errors="ignore") for table in (ours, theirs)), rtol=1e-9
    )


def awkward_log(start="2024-10-20", days=12, freq="15min", *, seed=0):
    """Two series and two models over a clock change, with every kind of outcome."""
    random = np.random.default_rng(seed)
    stamps = pd.date_range(
        start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz="UTC"
    )
    parts = []
    for series in ("north", "o'south %s :x"):
        actual = random.normal(100, 10, len(stamps)).round()
        actual[-30:] = np.nan
        for model in ("gbm", "naive"):
            part = pd.DataFrame({"series": series, "model": model, "horizon": "day-ahead"}, stamps)
            part = part.assign(level=0.9, actual=actual, issued_at=stamps - pd.Timedelta(days=1))
            part["lower"] = random.normal(85, 2, len(stamps)).round()
            part["upper"] = random.normal(115, 2, len(stamps)).round()
            part["weather"] = random.choice(["dry", "wet", None], len(stamps))
            kind = random.integers(0, 60, len(stamps))
            part.loc[kind == 0, ["lower", "upper"]] = 100.0
            part.loc[kind == 1, "lower"] = 130.0
            part.loc[kind == 2, "upper"] = np.inf
            part.loc[kind == 3, ["lower", "upper"]] = -np.inf, np.inf
            part.loc[kind == 4, "lower"] = np.inf
            part.loc[kind == 5, "actual"] = np.nan  # the other model's row may have it
            for late, minutes in ((6, 14), (7, 15), (8, 61), (9, 3000)):
                part.loc[kind == late, "issued_at"] += pd.Timedelta(days=1, minutes=minutes)
            part.loc[kind == 10, "issued_at"] = pd.NaT
            parts.append(part[kind != 11].rename_axis("target_time").reset_index())
    return pd.concat(parts, ignore_index=True)
