"""Tokens, people with their grants, and the sign-ins that rest on either.

Only digests of our own secrets are stored. Each request reads its rights afresh, except for an enqueue, which uses
`RecentTokens`.
"""

from .first_token import ensure_first_token
from .grants import Grants, PersonsToken
from .managing import Tokens
from .people import People
from .provider_types import ProviderError
from .recent import RecentTokens
from .rights import covers
from .sign_ins import admit_terminal, close_sign_in, create_sign_in_code, find_sign_in, open_sign_in
from .token import BadToken, Token, token_of_secret

__all__ = [
    "BadToken",
    "Grants",
    "People",
    "PersonsToken",
    "ProviderError",
    "RecentTokens",
    "Token",
    "Tokens",
    "admit_terminal",
    "close_sign_in",
    "covers",
    "create_sign_in_code",
    "ensure_first_token",
    "find_sign_in",
    "open_sign_in",
    "token_of_secret",
]
