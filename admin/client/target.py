"""Which server a client talks to, and with which token."""

import os
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from ...config.home import DEFAULT_LISTEN, TOKEN_FILE, default_home
from .errors import ApiError

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def find_setting(name: str) -> str | None:
    return os.environ.get(f"JOBFABRIC_{name}") or None


def find_url(given: str | None) -> str:
    url = (given or find_setting("URL") or _local_url()).strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        usable = False
    if not (usable and url.isascii() and url.isprintable() and " " not in url):
        # The value is not shown, since it may hold a password.
        why = "the server's address must be like http://HOST:PORT; check JOBFABRIC_URL and JOBFABRIC_LISTEN"
        raise ApiError(why, code="bad_url")
    return url


def _local_url() -> str:
    host, _, port = (find_setting("LISTEN") or DEFAULT_LISTEN).strip().rpartition(":")
    return f"http://{_ANY_ADDRESS.get(host, host)}:{port}"


def find_token(given: str | None, url: str) -> str | None:
    token = (given or find_setting("TOKEN") or _local_token(url)).strip()
    if not (token.isascii() and token.isprintable()):
        raise ApiError("the token has characters that no token has; copy it again", code="unauthorized")
    return token or None


def _local_token(url: str) -> str:
    """The token in the home folder is an admin's, so it never leaves this machine."""
    if not (is_loopback(url) or url == _local_url()):
        return ""
    home = Path(find_setting("HOME") or default_home()).expanduser()
    try:
        return (home / TOKEN_FILE).read_text(errors="replace")
    except OSError:
        return ""


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
