"""`[[costs]]`: what a miss costs, and what holding the band does."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ..errors import InputError
from ..labels import Labels, matches
from .section import Matcher, Section


def _price(given: object) -> object:
    if isinstance(given, int | float) and abs(given) < 1e100 and math.isfinite(given):
        return float(given)
    if isinstance(given, str) and any(map(str.isalpha, given)):
        return given
    raise InputError('Give a number without quotes, or the name of a feature, such as "price".')


Price = Annotated[float | str, BeforeValidator(_price)]


class Cost(Section):
    """Prices per unit, or for a rate such as MW per unit and hour."""

    match: Matcher = Field(default_factory=dict)
    currency: str = Field(default="", max_length=20)
    above: Price = 0.0
    below: Price = 0.0
    width: Price = 0.0

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if not self.model_fields_set & self.prices.keys():
            raise InputError("It has no price. Give above, below or width.")
        return self

    @property
    def prices(self) -> dict[str, float | str]:
        return {"above": self.above, "below": self.below, "width": self.width}

    @property
    def features(self) -> list[str]:
        """Those that it takes a price from."""
        return [price for price in self.prices.values() if isinstance(price, str)]


def cost_for(costs: Sequence[Cost], labels: Labels) -> Cost | None:
    """The last entry that matches a track's labels."""
    return next((cost for cost in reversed(costs) if matches(cost.match, labels)), None)
