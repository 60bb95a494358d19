"""From an IMAP mailbox to a queue. A mail is marked as read only after the broker has confirmed it."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ...workers import Context, Fail
from ..broker_support.brokers import OWN_BROKER, QueueName
from ..broker_support.queues import Connection
from ..broker_support.windows import idle
from ..support.fields import Duration
from .conversion import message_properties
from .servers import MailServer, Port, open_imap

if TYPE_CHECKING:
    from imapclient import IMAPClient

_SEEN = rb"\Seen"
_DELETED = rb"\Deleted"


class Inbound(MailServer):
    port: Port = 993
    user: str
    mailbox: str = "INBOX"
    queue: QueueName
    broker: str = OWN_BROKER
    delete: bool = False
    interval: Annotated[Duration, Field(le=timedelta(minutes=25))] = timedelta(seconds=10)  # servers hang up at 30
    max_bytes: Annotated[int, Field(ge=1)] = 15 * 2**20  # RabbitMQ 4 takes 16 MiB


class _CannotCarry(Exception):
    """This mail cannot be carried, though others can."""


def receive_until_stopped(ctx: Context, bridge: Inbound, connection: Connection) -> dict[str, int]:
    connection.depth(bridge.queue)
    received, undeleted, left = 0, 0, set[int]()
    while not ctx.stopping:
        with open_imap(ctx, bridge) as imap:
            _select(imap, bridge)
            # A server ends a session when its access token expires, so one is left before that.
            while not ctx.stopping:
                imap.noop()  # a server need not show new mail until it is asked for news
                unread = set(imap.search(["UNSEEN", "UNDELETED"]))
                left &= unread
                for uid in sorted(unread - left):
                    try:
                        _carry(imap, uid, bridge, connection)
                        received += 1
                        undeleted += bridge.delete and not _remove(imap, uid)
                    except _CannotCarry as reason:
                        left.add(uid)
                        ctx.log.warning(f"mail {uid} stays unread in {bridge.mailbox!r}: {reason}")
                    if ctx.stopping or bridge.login_is_expiring:
                        break
                else:
                    idle(ctx, connection, bridge.interval)
                if bridge.login_is_expiring:
                    break
    if left:
        raise Fail(
            f"received {received} mails, but {len(left)} stay unread in {bridge.mailbox!r}, and the run's log says "
            "why; move them, or mark them as read"
        )
    if undeleted:
        raise Fail(
            f"received {received} mails, but {bridge} kept {undeleted} of them in {bridge.mailbox!r}, marked as read; "
            "give the login the rights to delete and expunge there, or set `delete = false`"
        )
    return {"received": received, "left": 0}


def _carry(imap: "IMAPClient", uid: int, bridge: Inbound, connection: Connection) -> None:
    content = _fetch(imap, uid, bridge.max_bytes)
    connection.publish("", bridge.queue, content, message_properties(content))
    connection.confirm()
    imap.add_flags([uid], [_SEEN, _DELETED] if bridge.delete else [_SEEN], silent=True)


def _remove(imap: "IMAPClient", uid: int) -> bool:
    """Tell whether the mail is deleted. To a login without the right, Dovecot says OK and does nothing."""
    # Without UIDPLUS, expunging would also destroy what other clients have marked as deleted.
    if not imap.has_capability("UIDPLUS"):
        return not imap.search(["UID", uid, "UNDELETED"])
    imap.uid_expunge([uid])
    return not imap.search(["UID", uid])


def _select(imap: "IMAPClient", bridge: Inbound) -> None:
    try:
        # A server that lists no permanent flags keeps them all (RFC 3501, 6.3.1).
        kept = imap.select_folder(bridge.mailbox).get(b"PERMANENTFLAGS", [_SEEN])
    except imap.Error as error:
        if type(error) is imap.AbortError:  # the connection broke; its subclass means a read-only mailbox
            raise
        raise Fail(f"cannot open {bridge.mailbox!r} for writing on {bridge}: {error}; correct `mailbox`") from None
    # The server may silently ignore any other flag, and each mail would then be carried at every look.
    if _SEEN.lower() not in map(bytes.lower, kept):
        raise Fail(f"{bridge} cannot mark mail in {bridge.mailbox!r} as read; correct `mailbox`, or the login's rights")


def _fetch(imap: "IMAPClient", uid: int, max_bytes: int) -> bytes:
    try:
        _check_size(imap.fetch([uid], ["RFC822.SIZE"]).get(uid, {}).get(b"RFC822.SIZE", 0), max_bytes)
        content = imap.fetch([uid], ["BODY.PEEK[]"]).get(uid, {}).get(b"BODY[]")
    except imap.AbortError:
        raise
    except imap.Error as error:
        raise _CannotCarry(error) from None
    if not isinstance(content, bytes):
        raise _CannotCarry("the server did not hand it over")
    _check_size(len(content), max_bytes)  # some servers only estimate RFC822.SIZE
    return content


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise _CannotCarry(f"it has {size:,} bytes, and `max_bytes` is {max_bytes:,}")
