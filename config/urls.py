"""Showing an address without its secrets."""

import re

_SECRET_OPTION = re.compile(r"(?i)((?:password|passwd|pwd|secret|token|key)\s*=\s*)('[^']*'|[^&\s]*)")


def redact_url(url: str) -> str:
    """The URL with its password, and any secret in its query, replaced by ***. Malformed URLs are covered too."""
    scheme = re.match(r"[\w+.-]+://", url)
    start = scheme.end() if scheme else 0
    # Not urlsplit: a pasted password may hold an unescaped /, ? or #, which would end the authority early.
    credentials, at, address = _SECRET_OPTION.sub(r"\1***", url[start:]).rpartition("@")
    if not at and "@" in url and ":" in url[start:].partition("=")[0]:
        # The password itself looked like an option, which took the @ with it.
        credentials, at, address = url[start:].partition(":")[0] + ":", "@", "***"
    user, colon, _ = credentials.partition(":")
    return f"{url[:start]}{user}{':***' if colon else ''}{at}{address}"
