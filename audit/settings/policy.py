"""`[policy]`: what counts as a slip, an alert and overdue data."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationError

from ..errors import InputError
from ..labels import Labels, matches
from ..levels import parse_level
from ..times import HOUR, parse_duration
from .section import Duration, Matcher, Section, faults_in_words, overridden

SLIP_RATIO = 4 / 3
# Long enough for actuals that come once a day, the morning after.
USUAL_OVERDUE = 36 * HOUR


class Rules(Section):
    """The policy as it applies to one track."""

    floor: Annotated[float, BeforeValidator(parse_level)] | None = None
    window: int = Field(default=7, ge=1, le=90)
    false_alerts_per_year: float = Field(default=1, ge=0.01, le=12)
    overdue: Duration | None = None
    deadband: float | None = Field(default=None, ge=0)  # in the series' unit

    @property
    def signature(self) -> str:
        """Stored with a state, so that a change of the rules has its monitor looked at again."""
        return " ".join(str(getattr(self, name)) for name in Rules.model_fields)

    def floor_for(self, level: float) -> float:
        """A floor at or above a band's own level cannot be meant for that band."""
        if self.floor is not None and self.floor < level:
            return self.floor
        return max(0.0, 1 - SLIP_RATIO * (1 - level))

    def overdue_for(self, period: int) -> int:
        """Seconds from the end of a period of so many seconds until its data is overdue."""
        return parse_duration(self.overdue) if self.overdue else max(USUAL_OVERDUE, period)


class Override(Rules):
    match: Matcher = Field(min_length=1)


class Policy(Rules):
    fleet_false_alerts_per_year: float = Field(default=12, ge=0.01)
    remind: Duration = "1d"
    overrides: tuple[Override, ...] = ()

    @property
    def signature(self) -> str:
        return f"{super().signature} {self.fleet_false_alerts_per_year}"

    def changed(self, changes: Mapping[str, object]) -> "Policy":
        try:
            checked = Policy.model_validate(changes)
        except ValidationError as error:
            raise InputError(faults_in_words(error)) from None
        return overridden(self, [checked])

    def rules(self, labels: Labels) -> Rules:
        """The rules for a monitor with these labels. Later overrides win."""
        return overridden(self, [rules for rules in self.overrides if matches(rules.match, labels)])
