"""`[corrections]`: when one is proposed, by which method, and who approves it."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..conformal.methods import INTERVAL_METHODS, SET_METHODS
from ..errors import InputError
from ..labels import Labels, matches
from ..times import DAY, parse_duration
from .section import Duration, Matcher, Section, overridden

LONGEST_LIFE = 3660 * DAY


def lifetime(text: str) -> str:
    if not 0 < parse_duration(text) <= LONGEST_LIFE:
        raise InputError(f"A correction cannot last {text}. Give up to ten years, such as 30d.")
    return text


Lifetime = Annotated[str, AfterValidator(lifetime)]
if TYPE_CHECKING:
    IntervalMethodName = str
    SetMethodName = str
else:  # pydantic lists the choices of a Literal, which mypy cannot take from a variable
    IntervalMethodName, SetMethodName = Literal[INTERVAL_METHODS], Literal[SET_METHODS]


class CorrectionRules(Section):
    """The settings as they apply to one track."""

    propose_on: tuple[Literal["alert", "slip"], ...] = ("alert",)
    auto_approve: bool = False
    method: IntervalMethodName | None = None
    set_method: SetMethodName = SET_METHODS[0]
    by: str | None = None
    lead: Duration | None = None
    minimum: float | None = None
    maximum: float | None = None
    proposals_last: Lifetime = "14d"
    approvals_last: Lifetime | None = None

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.minimum is not None and self.maximum is not None and self.minimum >= self.maximum:
            raise InputError("The minimum is not under its maximum. Correct one of them.")
        return self


class CorrectionOverride(CorrectionRules):
    match: Matcher = Field(min_length=1)


class Corrections(CorrectionRules):
    # Bounds the time that one check spends on proposals. The rest wait for the next check.
    rows_per_check: int = Field(default=1_000_000, ge=1, lt=2**63)
    overrides: tuple[CorrectionOverride, ...] = ()

    def rules(self, labels: Labels) -> CorrectionRules:
        return overridden(self, [rules for rules in self.overrides if matches(rules.match, labels)])
