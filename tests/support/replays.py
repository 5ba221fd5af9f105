"""Logs as plain arrays, for the correction methods' tests and benchmark. No store is involved."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from error_models import errors, half_width
from scipy.signal import lfilter

from covaudit.conformal.bands import Bands
from covaudit.conformal.feedback import Categories, Timeline
from covaudit.conformal.recipe import Recipe
from covaudit.conformal.replay import replay
from covaudit.conformal.sets import Sets
from covaudit.conformal.verdict import Judge, JudgedRows

HOUR, DAY = 3600, 86400


@dataclass
class Log:
    target: np.ndarray
    issued: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    actual: np.ndarray
    tails: tuple = (0.05, 0.05)
    step: int = HOUR
    offset: np.ndarray | int = 0
    point: np.ndarray | None = None
    scale: np.ndarray | None = None
    group: np.ndarray | None = None
    versions: tuple | None = None  # rows, known_at, values
    features: dict = field(default_factory=dict)

    def bands(self):
        wall = self.target + self.offset
        keys = {
            "hour": Categories(wall // HOUR % 24, [str(hour) for hour in range(24)]),
            "weekday": Categories((wall // DAY + 3) % 7, list("0123456")),
        }
        if self.group is not None:
            names, codes = np.unique(self.group, return_inverse=True)
            keys["group"] = Categories(codes, [str(name) for name in names])
        quantiles = self.tails[0], round(1 - self.tails[1], 9)
        return Bands(
            self.lower, self.upper, *quantiles, self.point, self.scale, keys, features=self.features
        )

    def timeline(self):
        row, known_at, actual = self.versions or (
            np.arange(len(self.target)),
            self.target,
            self.actual,
        )
        return Timeline.of(
            target_time=self.target,
            issued_at=self.issued,
            period_end=self.target + self.step,
            row=row,
            known_at=known_at,
            actual=actual,
        )

    def replay(self, method="adaptive", **options):
        return replay(
            self.timeline(), self.bands(), Recipe(method=method, **options), step=self.step
        )

    def hits(self, band):
        return (band.lower <= self.actual) & (self.actual <= band.upper)

    def scores(self, band):
        below = np.maximum(band.lower - self.actual, 0) / self.tails[0]
        return (
            band.upper
            - band.lower
            + below
            + np.maximum(self.actual - band.upper, 0) / self.tails[1]
        )

    def measure(self, band, skip_days=60):
        """Interval score over the raw band's, and coverage, on active rows after the first days."""
        kept = (self.lower != self.upper) & ~np.isnan(self.actual)
        kept &= self.target >= self.target[0] + skip_days * DAY
        return self.scores(band)[kept].mean() / self.scores(self)[kept].mean(), self.hits(band)[
            kept
        ].mean()

    def verdict(self, method="adaptive"):
        return self.verdicts(1, method=method)[0]

    def verdicts(self, *fleets, method="adaptive"):
        """As one track of a fleet of each of these sizes."""
        result, period = self.replay(method), max(self.step, DAY)
        record = JudgedRows(
            self.target // period,
            np.array([~self.hits(band) for band in (self, result)]),
            np.array([self.scores(band) for band in (self, result)]),
            result.corrected,
            self.bands().keys["hour"] if method == "adaptive" else None,
        )
        lead = int(np.ceil(((self.target - self.issued).mean() + self.step) / period))
        return [
            Judge(alpha=sum(self.tails), picked_from=n, lead=lead).verdict(record) for n in fleets
        ]

    def frame(self, **columns):
        """As a table to load, without issue times."""
        bounds = {"lower": self.lower, "upper": self.upper, "actual": self.actual}
        target = pd.to_datetime(self.target, unit="s", utc=True)
        return pd.DataFrame(
            {"target_time": target, "level": 1 - sum(self.tails), **bounds, **columns}
        )

    def heatwave(self, band):
        days = ((self.target + self.offset) // DAY).astype("datetime64[D]")
        week = (days >= np.datetime64("2014-01-13")) & (days <= np.datetime64("2014-01-19"))
        return self.hits(band)[week].mean()


def daily(actual, lower=-1.0, upper=1.0, **fields):
    """One row a day, each issued when the one before it is known."""
    actual = np.asarray(actual, float)
    target = np.arange(len(actual)) * DAY
    bounds = [np.full(len(actual), bound, float) for bound in (lower, upper)]
    return Log(target, target, *bounds, actual, step=DAY, **fields)


def hourly(noise):
    """A day-ahead 90% band that is right for standard normal errors."""
    target = np.arange(len(noise)) * HOUR + 18_000 * DAY
    mid = 1000 + 200 * np.sin(target / DAY * 2 * np.pi) + 50 * np.sin(target / DAY / 1.7)
    spread = mid / 20
    band = mid - 1.6449 * spread, mid + 1.6449 * spread
    return Log(target, (target // DAY - 1) * DAY, *band, mid + spread * noise)


def simulated(model, count, *, days, fallen_days=0):
    """Hourly logs that cover 90%, and 70% in their last `fallen_days`."""
    noise = errors(model, days=days, tracks=count, seed=days) * 1.6449 / half_width(model, 0.9)
    noise[days - fallen_days :] *= half_width(model, 0.9) / half_width(model, 0.7)
    return [hourly(noise[:, :, track].ravel()) for track in range(count)]


def walk(step, lead, rows, seed, *, memory=1.0, width=1.0):
    """The exact 90% band, times `width`, for a random walk or an AR(`memory`) `lead` steps on."""
    path = lfilter([1], [1, -memory], np.random.default_rng([seed, lead]).normal(size=rows + lead))
    mid, target = 1000 + path[:-lead] * memory**lead, np.arange(rows) * step + 18_000 * DAY
    half = width * 1.6449 * np.sqrt((memory ** (2 * np.arange(lead))).sum())
    issued = target - (lead - 1) * step
    return Log(target, issued, mid - half, mid + half, 1000 + path[lead:], step=step)


def cases(probabilities, labels, *, day=None, level=0.9):
    n, classes = probabilities.shape
    target = (np.arange(n) if day is None else day) * DAY
    timeline = Timeline.of(
        target_time=target,
        issued_at=target,
        period_end=target + DAY,
        row=np.arange(n),
        known_at=target,
        actual=np.asarray(labels, float),
    )
    keys = {"site": Categories(np.arange(n) % 2, ["east", "west"])}
    return timeline, Sets(
        list("abcdefghij"[:classes]), probabilities > 0.3, probabilities, level, keys
    )


def digits(size):
    """A fitted classifier, `size` calibration cases, 600 new ones, and both as a log."""
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression

    x, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    x, y = x[order] / 16, y[order]
    model = LogisticRegression(max_iter=500).fit(x[-300:], y[-300:])
    known, new = slice(size), slice(size, size + 600)
    labels, day = np.append(y[known], [np.nan] * 600), (np.arange(size + 600) >= size).astype(int)
    log = cases(model.predict_proba(x[: size + 600]), labels, day=day)
    return model, (x[known], y[known]), (x[new], y[new]), log


def _seconds(stamps):
    return pd.to_datetime(stamps, utc=True).dt.as_unit("s").astype("int64").to_numpy()


def victoria(folder, model, name="day_ahead"):
    rows = pd.read_csv(folder / f"victoria_load/{name}.csv").query("model == @model")
    values = (rows[column].to_numpy() for column in ("lower", "upper", "actual"))
    return Log(_seconds(rows.target_time), _seconds(rows.issued_at), *values, offset=10 * HOUR)


def ecmwf(folder):
    """The ensemble's 80% band, by the rule that the k-th of m members has quantile k/(m + 1)."""
    rows = pd.read_csv(folder / "ecmwf/magdeburg_24h.csv")
    members = rows.filter(regex=r"^m\d").to_numpy()
    band = np.quantile(members, [0.1, 0.9], axis=1, method="weibull")
    times = _seconds(rows.date), _seconds(rows.issued_at)
    log = Log(*times, *band, rows.observed.to_numpy(), (0.1, 0.1), DAY)
    return replace(log, point=members.mean(axis=1), scale=members.std(axis=1, ddof=1))


def french(folder, name="CP"):
    rows = pd.read_csv(folder / f"french_prices/{name}_RF_2019.csv")
    target = _seconds(rows.Date)
    values = (rows[column].to_numpy() for column in ("Y_inf", "Y_sup", "Spot"))
    return Log(target, (target // DAY - 1) * DAY, *values)


def elia(folder, horizon="dayahead", days_ahead=1):
    rows = pd.read_csv(folder / "elia/ods032_solar_belgium_2024.csv")[::-1]
    local = pd.to_datetime(rows.DateTime).dt.tz_convert("Europe/Brussels")
    wall = local.dt.tz_localize(None)
    issued = (wall.dt.normalize() - pd.Timedelta(days=days_ahead)).dt.tz_localize("Europe/Brussels")
    columns = f"{horizon}confidence10", f"{horizon}confidence90", "measured"
    log = Log(_seconds(local), _seconds(issued), *(rows[name].to_numpy(float) for name in columns))
    return replace(log, tails=(0.1, 0.1), step=900, offset=_seconds(wall) - log.target)


def irrelevant_features(rows, seed, memories=(0.9, 0.97, 0.99, 0.99, 0.998)):
    """Autocorrelated numbers of unit variance that say nothing about any log."""
    noise = np.random.default_rng([seed, rows]).normal(size=(len(memories), rows))
    return {
        f"x{number}": lfilter([np.sqrt(1 - memory**2)], [1, -memory], line)
        for number, (memory, line) in enumerate(zip(memories, noise, strict=True))
    }


def planted(kind, seed, days=365):
    """An hourly log with five features, of which `x1` makes its errors "wider" in its top tenth,
    so that the band covers 60% there, or "biased" in proportion."""
    features = irrelevant_features(24 * days, seed)
    noise = errors("AR(0.8)", days=days, tracks=1, seed=seed).ravel()
    noise, x = noise / noise.std(), features["x1"]
    noise = noise + 0.7 * x if kind == "biased" else noise * np.where(x > 1.28, 1.95, 1)
    return replace(hourly(noise), features=features)


def conditions(folder):
    """Victoria's `temperature` and `holiday`, and whether its `weather` is hot, row by row."""
    rows = pd.read_csv(folder / "victoria_load/day_ahead.csv").query("model == 'cqr'")
    return rows.merge(pd.read_csv(folder / "victoria_load/conditions.csv"), on="target_time")
