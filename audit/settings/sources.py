"""[sources]."""

from pydantic import BaseModel, ConfigDict


class SourceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
