"""Removing expired messages from behind a queue's head.

A client never sees an expired message: the broker drops or dead-letters it when it reaches the head. So a pass that
keeps every message does the work, and a policy that lasts for that pass says where the expired ones go.
"""

import re
import time

from ...workers import Context, Fail
from ..support.selector import Selector
from .brokers import own_name
from .management import Management, Record
from .queues import Connection
from .scanning import scan

_ARRIVAL_SECONDS = 5.0


def reason_to_leave(connection: Connection, management: Management, queue: Record) -> str | None:
    """Why a pass would do this queue more harm than good. The broker still expires its messages at the head."""
    if connection.depth(queue["name"]).consumers:
        return "it has consumers, which would get its messages out of order"
    if queue["type"] == "quorum" and _has_time_to_live(management, queue):
        return "a pass would restart the time to live that this quorum queue gives its messages"
    return None


def expire(ctx: Context, connection: Connection, queue: Record) -> int:
    return scan(ctx, connection, queue["name"], Selector("FALSE")).expired


def expire_into(
    ctx: Context, connection: Connection, management: Management, queue: Record, dead_letter_queue: str
) -> int:
    name = queue["name"]
    before = connection.depth(dead_letter_queue)  # the broker would drop what it cannot dead-letter
    if _has(management, queue, "dead-letter-exchange"):
        ctx.log.warning("%s has a dead-letter exchange of its own; its expired messages go there", name)
        return expire(ctx, connection, queue)
    route = {"dead-letter-exchange": "", "dead-letter-routing-key": dead_letter_queue}
    try:
        management.overlay(_policy_name(queue), "queues", name, management.policy_of(queue), route)
        expired = expire(ctx, connection, queue)
    finally:
        management.delete("policies", _policy_name(queue))
    # Dead-lettering is unconfirmed. Only the queue's length tells, and only while no one takes from it.
    after = connection.depth(dead_letter_queue)
    if not (before.consumers or after.consumers) and _rejects_when_full(management, dead_letter_queue):
        deadline = time.monotonic() + _ARRIVAL_SECONDS
        while (arrived := connection.depth(dead_letter_queue).messages - before.messages) < expired:
            if time.monotonic() > deadline:
                raise Fail(
                    f"{expired} messages expired, but {dead_letter_queue!r} grew by {max(0, arrived)}; "
                    "the broker drops what a full dead-letter queue rejects, so make room in it"
                )
            time.sleep(0.05)
    return expired


def remove_stale_policy(management: Management, queue: Record) -> Record:
    """A killed `expire_into` leaves its policy behind. Gives the queue as it is without that."""
    if queue.get("policy") != _policy_name(queue):
        return queue
    management.delete("policies", _policy_name(queue))
    return management.find("queues", queue["name"])


def _policy_name(queue: Record) -> str:
    return own_name("cleanup", queue["name"])


def _rejects_when_full(management: Management, name: str) -> bool:
    queue = management.find("queues", name)
    overflow = queue["arguments"].get("x-overflow") or management.policy_of(queue)["definition"].get("overflow")
    return overflow in ("reject-publish", "reject-publish-dlx")


def _has_time_to_live(management: Management, queue: Record) -> bool:
    # A queue's record shows its operator policy only seconds late, and never on a broker that keeps no statistics.
    return _has(management, queue, "message-ttl") or any(
        "message-ttl" in policy["definition"] and _may_govern_quorum_queue(policy, queue["name"])
        for policy in management.get("operator-policies") or ()
    )


def _may_govern_quorum_queue(policy: Record, name: str) -> bool:
    try:
        return policy["apply-to"] in ("all", "queues", "quorum_queues") and bool(re.search(policy["pattern"], name))
    except re.error:  # the broker's dialect of patterns is wider than Python's
        return True


def _has(management: Management, queue: Record, key: str) -> bool:
    return f"x-{key}" in queue["arguments"] or key in management.policy_of(queue)["definition"]
