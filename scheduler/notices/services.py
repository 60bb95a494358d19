"""Apprise, which knows the services. Everything here blocks, and no text that comes out of it holds a URL's secrets."""

import logging
import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Refused
from ..store.tables import SYSTEM_TENANT

if TYPE_CHECKING:
    from apprise import NotifyBase

MAX_URL = 8192
SEND_SECONDS = 30

# These act on the machine that sends: its desktop, its log or its USB ports.
_LOCAL_SERVICES = {"blink1", "dbus", "glib", "gnome", "macosx", "swiftdialog", "syslog", "windows"}


class Notice(NamedTuple):
    tone: str  # failure, success or info
    title: str
    body: str


class Undelivered(Exception):
    """The text says why."""


def conceal(url: str) -> str:
    """Only the scheme is sure to be no secret: services keep their tokens in the host, the path or the query."""
    return f"{url.partition('://')[0]}://***"


def check_url(tenant: str, url: str) -> None:
    if len(url) > MAX_URL:
        raise Refused(f"a channel's URL has at most {MAX_URL:,} characters, not {len(url):,}")
    if not re.match(r"[A-Za-z0-9]{1,32}://", url) or not url.isprintable():
        raise Refused("a channel's URL is one line that begins with a service, as in slack://, mailtos:// or jsons://")
    _service(tenant, url)


def send(tenant: str, url: str, notice: Notice) -> None:
    import apprise

    try:
        service = _service(tenant, url)
    except Refused as refusal:
        raise Undelivered(str(refusal)) from None
    with apprise.Apprise(service, asset=service.asset).notify(
        notice.body or notice.title, notice.title, notice.tone, apprise.NotifyFormat.TEXT, log_level=logging.WARNING
    ) as result:
        if not result:
            raise Undelivered(_cause(" ".join(entry.message for entry in result.logs())))


def _service(tenant: str, url: str) -> "NotifyBase":
    import apprise

    logging.getLogger("apprise").propagate = False  # its lines quote parts of URLs
    trusted = tenant == SYSTEM_TENANT
    # A URL can name a template or a key, as a file or as an address to fetch.
    barred = None if trusted else "*"
    # With a timeout of its own, Apprise would send on one small pool, where dead services hold up the others.
    asset = apprise.AppriseAsset(service_timeout=0, async_mode=False, reject_path=barred, reject_url=barred)
    asset.app_id = asset.app_desc = "jobfabric"
    try:
        service = apprise.Apprise.instantiate(url, asset)
    except ValueError:
        service = None
    if service is None:
        raise Refused(
            f"Apprise cannot use this URL ({conceal(url)}): the service is unknown or not installed, a part is wrong "
            "or missing, or it names a file, as only the system tenant may; see https://appriseit.com/services/"
        )
    if not trusted and type(service).__module__.split(".")[2] in _LOCAL_SERVICES:
        raise Refused(f"{conceal(url)} acts on the scheduler's own machine, so only the system tenant may use it")
    service.optional = False  # or a failure would pass for a delivery
    service.retry = 0
    service.socket_connect_timeout = min(service.socket_connect_timeout, SEND_SECONDS / 3)
    service.socket_read_timeout = min(service.socket_read_timeout, SEND_SECONDS / 2)
    return service


def _cause(logged: str) -> str:
    """Apprise's own words may quote a token, so they are sorted, not repeated."""
    if status := re.search(r"(?:error|status)[= ]+([1-5]\d\d)\b", logged):
        return f"the service answered with status {status[1]}"
    if "connection" in logged.lower():
        return "the service could not be reached, or did not answer"
    return "the service did not accept it"
