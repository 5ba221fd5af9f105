"""[reports]."""

from pydantic import BaseModel, ConfigDict


class ReportPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
