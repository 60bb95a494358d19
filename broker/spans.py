"""What the spans on both sides of the bus say of an attempt."""

from .messages import Start


def describe(start: Start, operation: str) -> dict[str, str | int]:
    """`operation` is send or process, as in OpenTelemetry's conventions for messaging."""
    return {
        "messaging.system": "jobfabric",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": start.job,
        "jobfabric.tenant": start.tenant,
        "jobfabric.run.id": start.run_id,
        "jobfabric.run.trigger": start.trigger,
        "jobfabric.run.attempt": start.attempt,
        **({"jobfabric.schedule": start.schedule} if start.schedule else {}),
    }
