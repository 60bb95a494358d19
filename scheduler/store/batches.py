"""A row of `history` holds the events of one turn and tenant, ready to publish."""

import zlib
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from ...broker.events import Event, RunEvent
from ..rules.run import UNFINISHED

EVENTS_PER_MESSAGE = 500

_ORDER = {state: place for place, state in enumerate(UNFINISHED)}
_messages = msgspec.msgpack.Decoder(list[tuple[str, bytes]])


def pack(events: Iterable[Event]) -> bytes:
    groups: defaultdict[object, list[Event]] = defaultdict(list)
    for event in events:
        groups[(event.job, event.state) if type(event) is RunEvent else event.key].append(event)
    # In the order of a run's life, so that `running` is published before `succeeded`.
    ordered = sorted(groups.values(), key=lambda group: _ORDER.get(group[0].state, len(_ORDER)))
    messages = [
        (group[0].key, msgspec.json.encode(group[first : first + EVENTS_PER_MESSAGE]))
        for group in ordered
        for first in range(0, len(group), EVENTS_PER_MESSAGE)
    ]
    return zlib.compress(msgspec.msgpack.encode(messages), 1)


def unpack(batch: bytes) -> list[tuple[str, bytes]]:
    """Each message's routing key, and its JSON array of events."""
    return _messages.decode(zlib.decompress(batch))
