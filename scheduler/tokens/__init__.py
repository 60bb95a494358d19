"""Tokens, and the browser sign-ins that rest on them.

Only digests are stored. Each request reads its token afresh, except for an enqueue, which uses `RecentTokens`.
"""

from .first_token import ensure_first_token
from .managing import Tokens, read_rights
from .recent import RecentTokens
from .sign_ins import COOKIE_SECONDS, close_sign_in, create_sign_in_code, open_sign_in, token_of_cookie
from .token import BadToken, Rights, Token, token_of_secret

__all__ = [
    "COOKIE_SECONDS",
    "BadToken",
    "RecentTokens",
    "Rights",
    "Token",
    "Tokens",
    "close_sign_in",
    "create_sign_in_code",
    "ensure_first_token",
    "open_sign_in",
    "read_rights",
    "token_of_cookie",
    "token_of_secret",
]
