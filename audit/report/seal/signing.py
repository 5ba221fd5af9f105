"""Ed25519 keys, kept as PEM files that OpenSSL reads too."""

import hashlib
import os
from contextlib import ExitStack
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ...errors import InputError
from ...paths import user_path

_LARGEST_KEY_FILE = 16_384


def generate(path: Path) -> str:
    """Write a private key and, with .pub added, its public key. Returns the fingerprint."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    public = public_key_file(as_hex(key.public_key()))
    with ExitStack() as undo:
        for target, content, mode in ((path, private, 0o600), (Path(f"{path}.pub"), public, 0o644)):
            try:
                handle = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
                with open(handle, "wb") as file:
                    undo.callback(target.unlink)
                    file.write(content)
            except FileExistsError:
                raise InputError(
                    f"{target} exists, and a key is never overwritten. Choose another name."
                ) from None
            except OSError as error:
                raise InputError(
                    f"{target} cannot be written: {error.strerror}. Choose another place."
                ) from None
        undo.pop_all()
    return fingerprint(as_hex(key.public_key()))


def read_key(path: Path) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            return file.read(_LARGEST_KEY_FILE)
    except OSError as error:
        raise InputError(
            f"The key at {path} cannot be read: {error.strerror}. "
            "Check the path, or make a pair with `covaudit keygen`."
        ) from None


def private_key(path: Path) -> Ed25519PrivateKey:
    content = read_key(path)
    try:
        key = pem.load_pem_private_key(content, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(
            f"{path} is not an unencrypted Ed25519 private key, so nothing was signed. "
            "Give the file that `covaudit keygen` wrote, not the one ending in .pub."
        )
    return key


def public_key(content: bytes) -> Ed25519PublicKey:
    try:
        key = pem.load_pem_public_key(content)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(
            "That is not an Ed25519 public key. Give the issuer's file ending in .pub."
        )
    return key


def public_key_file(key_hex: str) -> bytes:
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key_hex))
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)


def as_hex(key: Ed25519PublicKey) -> str:
    return key.public_bytes_raw().hex()


def fingerprint(key_hex: str) -> str:
    """Short enough to compare over the telephone."""
    return hashlib.sha256(bytes.fromhex(key_hex)).digest()[:16].hex("-", 2)


def signed_by(key_hex: str, signature: bytes, content: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key_hex)).verify(signature, content)
    except (InvalidSignature, ValueError):
        return False
    return True
