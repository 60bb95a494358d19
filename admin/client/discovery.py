"""Where the server is, and how to get in."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote, urlsplit

from ...config.answers import SignInCode
from ...config.home import DEFAULT_LISTEN, LOGINS_FOLDER, TOKEN_FILE, default_home
from ...config.problems import DefinitionError
from .errors import ApiError

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def find_setting(name: str) -> str | None:
    return os.environ.get(f"JOBFABRIC_{name}") or None


def find_url(given: str | None) -> str:
    url = (given or find_setting("URL") or _local_url()).strip().rstrip("/")
    if not _is_usable(url):
        # The value is not shown, since it may hold a password.
        why = "the server's address must be like http://HOST:PORT; check JOBFABRIC_URL and JOBFABRIC_LISTEN"
        raise ApiError(why, code="bad_url")
    return url


def _is_usable(url: str) -> bool:
    """It may have a path, as behind a proxy, but no login, query or fragment."""
    if not (url.isascii() and url.isprintable()) or set(url) & set(" ?#"):
        return False
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")  # as a socket will, which fails on an empty or overlong label
        return parts.scheme in ("http", "https") and bool(host) and parts.port != 0 and "@" not in parts.netloc
    except ValueError:
        return False


def _local_url() -> str:
    host, _, port = (find_setting("LISTEN") or DEFAULT_LISTEN).strip().rpartition(":")
    return f"http://{_ANY_ADDRESS.get(host, host)}:{port}"


def find_token(given: str | None, url: str) -> str | None:
    token = (given or find_setting("TOKEN") or _kept_token(url)).strip()
    if not (token.isascii() and token.isprintable()):
        raise ApiError("the token has characters that no token has; copy it again", code="unauthorized")
    return token or None


def _kept_token(url: str) -> str:
    """From `jobfabric login`, or else the local server's. That is an admin's, so it never leaves this machine."""
    is_local = is_loopback(url) or url == _local_url()
    with suppress(OSError, RuntimeError, DefinitionError):  # pathlib's for `~someone` who has no account; no home
        if (file := login_file(url)).exists() or (is_local and (file := _home() / TOKEN_FILE)):
            return file.read_text(errors="replace")
    return ""


def _home() -> Path:
    return Path(find_setting("HOME") or default_home()).expanduser()


def login_file(url: str) -> Path:
    """Each server has its own, so a sign-in goes to no other."""
    return _home() / LOGINS_FOLDER / quote(url, safe="")


def sign_in_link(url: str, made: SignInCode) -> str:
    return f"{url}/sign-in?code={made['code']}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
