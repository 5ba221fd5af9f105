"""`[reports]`: how tracks are judged, who signs, and which reports `check` issues."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ..labels import Labels, matches
from ..levels import DIGITS, read_fraction
from ..paths import user_path
from .policy import SLIP_RATIO
from .section import Duration, Matcher, Section, overridden

_WIDEST_DEFAULT_TOLERANCE = 0.05


def _share(given: object) -> object:
    if isinstance(given, str) and given.strip().endswith("%"):
        try:
            return round(read_fraction(given), DIGITS)
        except ValueError:
            raise ValueError('Write it as a fraction, or as a percentage such as "3%"') from None
    if isinstance(given, int | float) and given > 1:
        raise ValueError(f'Write it as a fraction, or with its sign: "{given}%"')
    return given


Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]
Tolerance = Annotated[Share, Field(le=0.25)]


class ToleranceOverride(Section):
    match: Matcher = Field(min_length=1)
    tolerance: Tolerance


class ReportSchedule(Section):
    folder: str = Field(min_length=1)
    every: Literal["month", "quarter", "year"] = "month"
    wait: Duration = "2d"  # for the last days' actuals
    where: Matcher = Field(default_factory=dict)


class ReportPolicy(Section):
    organisation: str | None = Field(default=None, max_length=1000)
    key_file: str | None = None
    font_file: str | None = None
    tolerance: Tolerance | None = None
    overrides: tuple[ToleranceOverride, ...] = ()
    least_scored: Share = 0.8
    final_after: Duration = "30d"
    backtest_hour: int = Field(default=12, ge=0, le=23)
    track_pages: int = Field(default=20, ge=1, le=200)
    against: str | None = None
    schedules: tuple[ReportSchedule, ...] = ()

    def tolerance_for(self, labels: Labels, level: float) -> float:
        """By default a third of the promised miss rate, so that it suits a 99% band too."""
        overrides = [rules for rules in self.overrides if matches(rules.match, labels)]
        tolerance = overridden(self, overrides).tolerance
        default = round(min((SLIP_RATIO - 1) * (1 - level), _WIDEST_DEFAULT_TOLERANCE), DIGITS)
        return default if tolerance is None else tolerance

    def key_path(self, config: Path | None) -> Path | None:
        return None if self.key_file is None else beside_settings(config, self.key_file)

    def font_path(self, config: Path | None) -> Path | None:
        return None if self.font_file is None else beside_settings(config, self.font_file)

    @property
    def judging(self) -> dict[str, Any]:
        """The settings that a verdict or a figure depends on."""
        names = {"tolerance", "overrides", "least_scored", "final_after", "backtest_hour"}
        return self.model_dump(mode="json", include=names)


def beside_settings(config: Path | None, path: str) -> Path:
    """Relative to the settings file, since a scheduled job may run in any working folder."""
    return (config.parent if config else Path()) / user_path(path)
