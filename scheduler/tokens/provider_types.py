"""What passes to and from the identity provider. It stands apart because `provider.py` is slow to load."""

from typing import Any

import msgspec


class ProviderError(Exception):
    """The provider is out of reach, or is not what the settings say. The text is for the log alone."""


class Pending(msgspec.Struct):
    """A sign-in that is under way. The browser keeps it, sealed."""

    state: str
    nonce: str
    code_verifier: str
    redirect_uri: str
    next: str
    began_at: float


class Session(msgspec.Struct):
    """What it takes to ask the provider about a person again."""

    access_token: str
    refresh_token: str | None
    claims: dict[str, Any]
    scope: str | None = None  # as it was granted, if the provider said
    has_user_info: bool = True
