"""Reviewers' signatures. Each covers the manifest's SHA-256, and what the reviewer said."""

import json
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import Field

from ... import times
from ...actors import Actor
from ..data.schema import JsonModel
from . import signing
from .json_files import read_json


class Countersignature(JsonModel):
    manifest_sha256: str
    reviewer: str
    signed_in: bool
    at: str
    note: str
    public_key: str = Field(pattern="^[0-9a-f]{64}$")
    signature: str = Field(default="", pattern="^([0-9a-f]{128})?$")

    @staticmethod
    def of(
        manifest_sha256: str, key: Ed25519PrivateKey, note: str, *, actor: Actor, now: int
    ) -> "Countersignature":
        unsigned = Countersignature(
            manifest_sha256=manifest_sha256,
            reviewer=actor.name,
            signed_in=actor.verified,
            at=times.instant_text(now),
            note=note,
            public_key=signing.as_hex(key.public_key()),
        )
        return unsigned.model_copy(update={"signature": key.sign(unsigned.statement).hex()})

    @property
    def statement(self) -> bytes:
        fields = self.model_dump(exclude={"signature"})
        return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()

    def fits(self, manifest_sha256: str) -> bool:
        signed = signing.signed_by(self.public_key, bytes.fromhex(self.signature), self.statement)
        return signed and self.manifest_sha256 == manifest_sha256

    def __str__(self) -> str:
        key = signing.fingerprint(self.public_key)
        note = self.note and f", noting {self.note!r:.300}"
        return f"{self.reviewer!r:.80} on {self.at:.10}, with the key {key}{note}."


def read(path: Path) -> list[Countersignature]:
    return [*map(Countersignature.model_validate, read_json(path))] if path.exists() else []
