"""The sessions of people who have signed in. Signing out deletes them."""

from dataclasses import dataclass
from typing import Any

from .records import Records


@dataclass(frozen=True)
class Session:
    digest: str  # of the browser's cookie, which cannot be worked out from it
    subject: str
    claims: dict[str, Any]
    id_token: str  # the provider asks for it when the person signs out
    started_at: int


sessions = Records("sessions", Session)
