"""`[corrections]`: when one is proposed, by which method, and who approves it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ..errors import InputError
from ..times import DAY, parse_duration
from .matching import Labels, Matcher, matches
from .policy import Duration

LONGEST_LIFE = 3660 * DAY


def lifetime(text: str) -> str:
    if not 0 < parse_duration(text) <= LONGEST_LIFE:
        raise InputError(f"A correction cannot last {text}. Give up to ten years, such as 30d.")
    return text


Lifetime = Annotated[str, AfterValidator(lifetime)]


class CorrectionRules(BaseModel):
    """The settings as they apply to one track."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    propose_on: tuple[Literal["alert", "slip"], ...] = ("alert",)
    auto_approve: bool = False
    method: (
        Literal["adaptive", "aci", "split", "normalized", "cqr", "weighted", "bootstrap"] | None
    ) = None
    set_method: Literal["lac", "aps", "raps"] = "lac"
    by: str | None = None
    lead: Duration | None = None
    minimum: float | None = None
    maximum: float | None = None
    proposals_last: Lifetime = "14d"
    approvals_last: Lifetime | None = None


class CorrectionOverride(CorrectionRules):
    match: Matcher = Field(min_length=1)


class Corrections(CorrectionRules):
    # Bounds the time that one check spends on proposals. The rest wait for the next check.
    rows_per_check: int = Field(default=1_000_000, ge=1)
    overrides: tuple[CorrectionOverride, ...] = ()

    def rules(self, labels: Labels) -> CorrectionRules:
        rules: CorrectionRules = self
        for override in (one for one in self.overrides if matches(one.match, labels)):
            rules = rules.model_copy(
                update=override.model_dump(exclude_unset=True, exclude={"match"})
            )
        return rules
