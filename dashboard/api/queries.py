"""Each route's query parameters: the options of its command."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from covaudit.legacy.selection import TRACK_KEYS

MOST_ROWS = 200_000

Flag = Annotated[bool, BeforeValidator(lambda value: True if value == "" else value)]


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _either_spelling(cls, given: dict[str, Any]) -> dict[str, Any]:
        """`as-of`, as the command has it, is `as_of`."""
        return {name.replace("-", "_"): value for name, value in given.items()}


class Selecting(Parameters):
    where: list[str] = []
    """KEY=VALUE, for a track's key or any group. Repeatable."""
    series: list[str] = []
    """Short for `where=series=...`, as are model, horizon and level."""
    model: list[str] = []
    horizon: list[str] = []
    level: list[str] = []

    def options(self) -> dict[str, Any]:
        """The keywords of the action that answers."""
        short = [f"{key}={value}" for key in TRACK_KEYS for value in getattr(self, key)]
        own = self.model_dump(exclude=set(Paged.model_fields), exclude_defaults=True)
        return own | {"where": [*self.where, *short]}


class Paged(Selecting):
    limit: int | None = Field(default=None, ge=1, le=MOST_ROWS)
    """Rows on a page. Without it, the answer is whole or an error, never cut short."""
    offset: int = Field(default=0, ge=0, le=10**12)
    snapshot: str | None = None
    """Set by the `Link` header, so that pages of different answers are never mixed."""
    format: Literal["json", "csv"] = "json"


class Status(Paged):
    day: str | None = None
    """As it stood at the end of this local day."""
    pooled: Flag = False
    """The pooled monitors in place of the tracks."""


class Dated(Paged):
    since: str | None = None
    """The first local day."""
    until: str | None = None
    """The last local day."""


class Rolling(Dated):
    window: str = "7d"


class Split(Dated):
    by: list[str] = []
    """Keys, joined by commas or repeated."""
    as_of: str | None = None
    """Use only what was known at this time."""


class Coverage(Split):
    raw: Flag = False
    """Score the raw bounds where served ones are logged."""
    ignore_exclusions: Flag = False


class Compare(Split):
    common: Flag = False
    """Keep only the targets that all models forecast."""


class Alerts(Paged):
    all: Flag = False
    """Resolved ones too."""


class Corrections(Paged):
    status: str | None = None


class Revision(Parameters):
    revision: int | None = None
    """By default the newest."""


class Loading(Parameters):
    map: list[str] = []
    """ROLE=COLUMN. Repeatable."""
    set: list[str] = []
    """ROLE=VALUE, for every row. Repeatable."""
    group: list[str] = []
    """A column to keep as a group. Repeatable."""
    timezone: str | None = None
    utc: Flag = False
    """Stamps without an offset are UTC, whatever the series' zone."""
    unit: str | None = None
    period: str | None = None
    stamps: Literal["start", "end"] | None = None
    nowcasts: Flag = False
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None
    strict: Flag = False
    """Refuse the whole body if any row is rejected."""
    dry_run: Flag = False
    """Write nothing, and look for likely mistakes."""
