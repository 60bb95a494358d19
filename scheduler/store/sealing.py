"""Secrets that the database holds only encrypted, under a key that it never sees."""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

NONCE_BYTES = 12


class Keyring:
    """The first key seals, and any of them opens. A key is random text, so a slow derivation would add nothing.

    What is sealed reads `MARK:DATA`, where the mark tells the key. It opens only for the `place` that it was sealed
    for, so that a copy in another row is of no use.
    """

    def __init__(self, *keys: str) -> None:
        self._keys = keys

    def __bool__(self) -> bool:
        return bool(self._keys)

    @property
    def marks(self) -> list[str]:
        return list(self._ciphers) if self else []

    @cached_property
    def _ciphers(self) -> "dict[str, AESGCM]":
        # 6 MB, which a fabric without a key is spared.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        secrets = (key.encode(errors="replace") for key in self._keys)
        derived = (HKDF(SHA256(), 36, None, b"jobfabric key").derive(secret) for secret in secrets)
        return {each[32:].hex(): AESGCM(each[:32]) for each in derived}

    def seal(self, text: str, place: str) -> str:
        mark, nonce = self.marks[0], os.urandom(NONCE_BYTES)
        data = nonce + self._ciphers[mark].encrypt(nonce, text.encode(), place.encode())
        return f"{mark}:{urlsafe_b64encode(data).decode().rstrip('=')}"

    def open(self, sealed: str, place: str) -> str | None:
        """None if it was sealed with another key, or has been changed."""
        from cryptography.exceptions import InvalidTag

        mark, _, encoded = sealed.partition(":")
        with suppress(KeyError, ValueError, InvalidTag):
            data = urlsafe_b64decode(encoded + "==")
            return self._ciphers[mark].decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], place.encode()).decode()
        return None
