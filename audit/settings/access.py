"""[access]."""

from pydantic import BaseModel, ConfigDict


class Access(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
