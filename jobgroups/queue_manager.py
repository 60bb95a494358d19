"""The `queue-manager` group: move, purge, clean up, count and publish messages."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from pika.spec import BasicProperties
from pydantic import Field

from ..timetable import parse_duration
from ..workers import Context, Fail, JobGroup
from .broker_support.bookmarks import open_bookmark
from .broker_support.brokers import OWN_BROKER, Broker, BrokerName, QueueName, ShortText, find_broker
from .broker_support.expiry import expire, expire_into, reason_to_leave, remove_stale_policy
from .broker_support.forwarding import Forwarder
from .broker_support.management import Management, Record
from .broker_support.queues import BrokerError, Connection, Refused, connect
from .broker_support.reading import kind_of
from .broker_support.scanning import scan
from .broker_support.side_queues import ROUTING_HEADERS
from .support.fields import DurationText
from .support.like import LikePattern
from .support.selector import Selector, SelectorText

queue_manager = JobGroup("queue-manager", "Move, purge, clean up, count and publish messages on RabbitMQ")

Pattern = Annotated[LikePattern, Field(description="Queue names, as in SQL LIKE: % is any text, _ any character")]
Selection = Annotated[SelectorText, Field(description="A JMS selector on headers and properties; blank selects all")]
Limit = Annotated[int | None, Field(ge=1, description="Take at most this many messages")]
DryRun = Annotated[bool, Field(description="Only report what would be done")]

_LISTED_QUEUES = 100
_MAX_PROPERTIES_BYTES = 128_000  # they travel in one frame, of 128 KiB


@queue_manager.job()
def move(
    ctx: Context,
    source: QueueName,
    target: QueueName,
    selector: Selection = "",
    target_broker: Annotated[str | None, Field(description="The target's broker, if it is not the source's")] = None,
    broker: BrokerName = OWN_BROKER,
    limit: Limit = None,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Move messages to another queue, in order. Each leaves the source only once the target has confirmed it."""
    here, there = find_broker(broker, ctx.tenant), find_broker(target_broker or broker, ctx.tenant)
    if source == target and here.url == there.url:
        raise Fail(f"{source!r} is both the source and the target; name another target, or a `target_broker`")
    with Connection(there, lambda: ctx.stopping) as publishing, Connection(here) as consuming:
        forwarder = Forwarder(publishing, target)
        tally = scan(ctx, consuming, source, Selector(selector), target=forwarder, limit=limit, dry_run=dry_run)
    return {"moved": tally.selected, "kept": tally.kept, "dry_run": dry_run}


@queue_manager.job()
def purge(
    ctx: Context,
    queue: QueueName,
    selector: Selection = "",
    broker: BrokerName = OWN_BROKER,
    limit: Limit = None,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Delete a queue's messages, or those that a selector picks."""
    with connect(broker, ctx.tenant) as connection:
        return {"purged": _purge(ctx, connection, queue, Selector(selector), limit, dry_run), "dry_run": dry_run}


@queue_manager.job()
def purge_many(
    ctx: Context, pattern: Pattern, selector: Selection = "", broker: BrokerName = OWN_BROKER, dry_run: DryRun = False
) -> dict[str, Any]:
    """Purge every queue whose name matches a pattern."""
    where, selection = find_broker(broker, ctx.tenant), Selector(selector)
    with Management(where) as management:
        queues = management.matching(pattern)
    counts = _for_each(
        ctx, where, queues, lambda connection, queue: _purge(ctx, connection, queue["name"], selection, None, dry_run)
    )
    result = {"purged": sum(counts.values()), **_listing(counts), "dry_run": dry_run}
    if streams := [queue["name"] for queue in queues if queue["type"] == "stream"]:
        ctx.log.warning("streams cannot be purged, and are left alone: %s", ", ".join(streams))
        result["left_alone"] = streams[:_LISTED_QUEUES]
    return result


@queue_manager.job()
def cleanup(ctx: Context, pattern: Pattern, broker: BrokerName = OWN_BROKER, dry_run: DryRun = False) -> dict[str, Any]:
    """Remove expired messages from every matching queue, also those behind a head that has not expired."""
    return _clean(ctx, pattern, None, broker, dry_run)


@queue_manager.job(concurrency=1)  # two runs would remove each other's policies
def cleanup_dlq(
    ctx: Context,
    pattern: Pattern,
    dead_letter_queue: QueueName,
    broker: BrokerName = OWN_BROKER,
    dry_run: DryRun = False,
) -> dict[str, Any]:
    """Move expired messages from every matching queue to a dead-letter queue."""
    return _clean(ctx, pattern, dead_letter_queue, broker, dry_run)


@queue_manager.job()
def count(ctx: Context, pattern: Pattern, broker: BrokerName = OWN_BROKER) -> dict[str, Any]:
    """Report the messages in and out of every matching queue since this schedule's last count."""
    where = find_broker(broker, ctx.tenant)
    with Management(where) as management:
        queues = management.matching(pattern, statistics=True)
        if not management.keeps_statistics():
            raise Fail(
                f"{where} counts no messages; in its rabbitmq.conf, set management_agent.disable_metrics_collector and "
                "management.disable_stats to false, and management.rates_mode to basic"
            )
    with open_bookmark(where, ctx.tenant, "count", ctx.schedule or "", pattern) as bookmark:
        before = bookmark.load() or {"at": None, "counters": {}}
        counters = {queue["name"]: _counters(queue) for queue in queues}
        flows = {name: _flow(before["counters"].get(name), now) for name, now in counters.items()}
        for name, flow in flows.items():
            ctx.log.info("%s: %d in, %d out", name, flow["in"], flow["out"])
        bookmark.save({"at": datetime.now(UTC).isoformat(), "counters": counters})
    totals = {side: sum(flow[side] for flow in flows.values()) for side in ("in", "out")}
    return {**totals, "since": before["at"], **_listing(flows)}


@queue_manager.job()
def publish(
    ctx: Context,
    body: str = "",
    queue: Annotated[QueueName | None, Field(description="Give either this or an exchange")] = None,
    exchange: QueueName | None = None,
    routing_key: ShortText = "",
    headers: dict[ShortText, str | bool | Annotated[int, Field(ge=-(2**63), lt=2**63)] | float] | None = None,
    content_type: ShortText = "text/plain",
    type: ShortText | None = None,
    correlation_id: ShortText | None = None,
    reply_to: ShortText | None = None,
    priority: Annotated[int | None, Field(ge=0, le=255)] = None,
    time_to_live: Annotated[DurationText | None, Field(description="A duration, such as 10m")] = None,
    persistent: bool = True,
    broker: BrokerName = OWN_BROKER,
) -> dict[str, Any]:
    """Publish one message, with the run's id as its id. The run fails if no queue takes it."""
    if (queue is None) == (exchange is None) or (queue and routing_key):
        raise Fail("give either `queue`, or `exchange` with its `routing_key`")
    if headers and not headers.keys().isdisjoint(ROUTING_HEADERS):
        raise Fail("RabbitMQ reads the headers CC and BCC as more routing keys; publish to an exchange instead")
    expiration = str(int(parse_duration(time_to_live) * 1000)) if time_to_live else None
    properties = BasicProperties(
        content_type=content_type,
        headers=headers,
        delivery_mode=2 if persistent else 1,
        priority=priority,
        correlation_id=correlation_id,
        reply_to=reply_to,
        expiration=expiration,
        message_id=ctx.run_id,
        timestamp=int(ctx.planned_at.timestamp()),
        type=type,
        app_id="jobfabric",
    )
    if (size := sum(map(len, properties.encode()))) > _MAX_PROPERTIES_BYTES:
        raise Fail(f"the headers take {size:,} bytes, over the limit of {_MAX_PROPERTIES_BYTES:,}; use the body")
    with connect(broker, ctx.tenant, lambda: ctx.stopping) as connection:
        connection.publish(exchange or "", queue or routing_key, body.encode(), properties)
        connection.confirm()
    return {"published": 1, "message_id": ctx.run_id}


def _purge(
    ctx: Context, connection: Connection, queue: str, selector: Selector, limit: int | None, dry_run: bool
) -> int:
    if selector.selects_all and not limit and not dry_run and kind_of(connection, queue) != "stream":
        return int(connection.call("queue_purge", queue=queue).message_count)
    return scan(ctx, connection, queue, selector, limit=limit, dry_run=dry_run).selected


def _clean(ctx: Context, pattern: str, dead_letter_queue: str | None, broker: str, dry_run: bool) -> dict[str, Any]:
    where = find_broker(broker, ctx.tenant)
    left_alone: list[str] = []

    def clean(connection: Connection, queue: Record) -> int:
        if dead_letter_queue and not dry_run:
            queue = remove_stale_policy(management, queue)
        if reason := reason_to_leave(connection, management, queue):
            ctx.log.warning("%s is left alone: %s", queue["name"], reason)
            left_alone.append(queue["name"])
            return 0
        depth = connection.depth(queue["name"]).messages
        if dry_run or (not depth and queue["type"] != "quorum"):  # whose 0 may be false; a pass finds out
            return depth
        if dead_letter_queue:
            return expire_into(ctx, connection, management, queue, dead_letter_queue)
        return expire(ctx, connection, queue)

    if dead_letter_queue:
        with Connection(where) as connection:
            connection.depth(dead_letter_queue)
    with Management(where) as management:
        queues = [queue for queue in management.matching(pattern) if queue["name"] != dead_letter_queue]
        counts = _for_each(ctx, where, queues, clean)
    # Looking at an expired message removes it, so a dry run can only say how many it would look at.
    total = {"would_check" if dry_run else "expired": sum(counts.values())}
    return {**total, **_listing(counts), "left_alone": left_alone[:_LISTED_QUEUES], "dry_run": dry_run}


def _for_each(
    ctx: Context, broker: Broker, queues: list[Record], work: Callable[[Connection, Record], int]
) -> dict[str, int]:
    """One queue's failure does not hold up the others, since each has its own connection. It does fail the run."""
    counts: dict[str, int] = {}
    errors: dict[str, Exception] = {}
    for queue in queues:
        name = queue["name"]
        if ctx.stopping or queue["type"] == "stream":
            continue
        with Connection(broker) as connection:
            try:
                counts[name] = work(connection, queue)
                ctx.log.info("%s: %d", name, counts[name])
            except (BrokerError, Fail) as error:
                deleted_since = isinstance(error, Refused) and f"no queue '{name}'" in str(error)
                if not deleted_since:
                    ctx.log.error("%s: %s", name, error)
                    errors[name] = error
    if errors:
        name, first = next(iter(errors.items()))
        kind = BrokerError if isinstance(first, BrokerError) else Fail
        raise kind(f"{len(errors)} of {len(queues)} queues failed, the first being {name!r}: {first}")
    return counts


def _listing(by_queue: Mapping[str, object]) -> dict[str, Any]:
    """A result has a size limit, so it lists the first queues only. The log has them all."""
    return {"matched": len(by_queue), "queues": dict(list(by_queue.items())[:_LISTED_QUEUES])}


def _counters(queue: Record) -> dict[str, int]:
    statistics = queue.get("message_stats", {})
    out = sum(statistics.get(key, 0) for key in ("ack", "deliver_no_ack", "get_no_ack"))
    return {"in": statistics.get("publish", 0), "out": out}


def _flow(before: dict[str, int] | None, now: dict[str, int]) -> dict[str, int]:
    """The broker's counters start again from zero when it restarts, or when the queue is made anew."""
    if before is None or any(now[side] < before[side] for side in now):
        return now
    return {side: now[side] - before[side] for side in now}
