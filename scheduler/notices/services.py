"""Checks URLs and sends notices, through Apprise. No text that comes out of here holds a URL's secrets."""

import asyncio
import logging
import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import Refused
from ..store.tables import SYSTEM_TENANT
from .threads import start_in_thread

if TYPE_CHECKING:
    from apprise import NotifyBase

MAX_URL = 8192
SEND_SECONDS = 30

# These act on the machine that sends: its desktop, its log, its printers or its USB ports.
_LOCAL_SERVICES = {"blink1", "cups", "dbus", "glib", "gnome", "macosx", "swiftdialog", "syslog", "windows"}

_unfinished: set[str] = set()  # URLs whose call has outlasted SEND_SECONDS and still runs


class Notice(NamedTuple):
    tone: str  # failure, success or info
    title: str
    body: str


class Undelivered(Exception):
    """The text says why."""


def conceal(url: str) -> str:
    """Only the scheme is sure to be no secret: services keep their tokens in the host, the path or the query."""
    return f"{url.partition(':')[0]}://***"


async def check_url(tenant: str, url: str) -> None:
    if len(url) > MAX_URL:
        raise Refused(f"a channel's URL has at most {MAX_URL:,} characters, not {len(url):,}")
    if not re.match(r"[A-Za-z0-9]{1,32}://", url) or not url.isprintable():
        raise Refused("a channel's URL is one line that begins with a service, as in slack://, mailtos:// or jsons://")
    try:
        await asyncio.to_thread(_service, tenant, url)
    except Refused:
        scheme = url.partition("://")[0].lower()
        if scheme not in ("http", "https"):
            raise
        # Apprise knows the web addresses of some services, such as Slack's and Discord's.
        json = scheme.replace("http", "json")
        raise Refused(
            f"for a webhook, write {json}:// in place of {scheme}://; notices are then posted as JSON"
        ) from None


async def send(tenant: str, url: str, notice: Notice) -> None:
    """Raises `Undelivered`. A thread cannot be stopped, so a URL that still holds one is given no other."""
    if url in _unfinished:
        raise Undelivered("the service has still not finished an earlier answer")
    call = start_in_thread(lambda: _notify(tenant, url, notice))
    try:
        await asyncio.wait_for(asyncio.wrap_future(call), SEND_SECONDS)
    except TimeoutError:
        _unfinished.add(url)
        call.add_done_callback(lambda _: _unfinished.discard(url))
        raise Undelivered(f"the service did not answer within {SEND_SECONDS} s") from None


def _notify(tenant: str, url: str, notice: Notice) -> None:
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
    # By default Apprise sends text of any length. A service that refused it would get no later notice either.
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM and "overflow=" not in url:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    service.socket_connect_timeout = min(service.socket_connect_timeout, SEND_SECONDS / 3)
    # Apprise waits only four seconds for an answer. A slower service would get each notice again and again.
    wanted = service.socket_read_timeout if "rto=" in url else SEND_SECONDS
    service.socket_read_timeout = min(wanted, SEND_SECONDS * 2 / 3)
    return service


def _cause(logged: str) -> str:
    """Apprise's own words may quote a token, so only their kind is told."""
    if status := re.search(r"(?:error|status)[= ]+([1-5]\d\d)\b", logged):
        return f"the service answered with status {status[1]}"
    if "connection" in logged.lower():  # also Apprise's word for a mail server that refuses the login
        return "the service could not be reached, did not answer, or refused the login"
    return "the service did not accept it"
