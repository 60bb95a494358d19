"""What a worker has to report, kept until a scheduler has committed it. Pure."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from ...broker.messages import Enqueue, LogPart, Lookup, Report, Update, encode

MAX_IN_FLIGHT = 4  # reports
REPORT_SIZE = 512 * 1024  # in characters, each of which JSON may spell in six bytes
BULKY_ITEMS = 1000  # updates or records that are worth a report, whatever else is in flight
MANY_ATTEMPTS = 50  # a batch, whose first outcome waits for more, and whose last goes out at once
ITEM_SIZE = 128  # for the keys and numbers of an update or record
LOG_PART_SIZE = 8 * 1024
BACKLOG_SIZE = 32 * 1024 * 1024  # beyond which the worker claims nothing
RESEND_SECONDS = 1.5
MAX_RESEND_SECONDS = 60.0


@dataclass(slots=True)
class _Sent:
    number: int
    body: bytes
    sent_at: float
    ended: list[int]  # bindings whose outcome it carries
    records: Counter[int]  # by binding
    enqueues: Counter[int]
    patience: float = RESEND_SECONDS
    committed: bool = False


class Outbox:
    """A *record* is a log part or an enqueue. An outcome waits for the records of its attempt."""

    def __init__(self) -> None:
        self.held: set[int] = set()  # bindings whose outcome is not yet committed
        self.pressing = False  # something waits for the commit of what is here, so it should not be gathered
        self.unfinished = 0  # attempts whose outcomes are yet to come
        self.in_flight: deque[_Sent] = deque()
        self._updates: dict[int, Update] = {}  # ready to send; these dicts are all by binding
        self._deferred: dict[int, Update] = {}  # outcomes that wait for their records
        self._records: deque[LogPart | Enqueue] = deque()
        self._records_size = 0
        self._lookups: dict[tuple[int, int], Lookup] = {}  # sent once, since their jobs ask again
        self._uncommitted: dict[int, int] = {}  # how many records
        self._open_parts: dict[int, LogPart] = {}  # not yet sent, so more text can be added
        self._next_part: dict[int, int] = {}

    @property
    def sendable(self) -> bool:
        return bool(self._updates or self._records or self._lookups) and len(self.in_flight) < MAX_IN_FLIGHT

    @property
    def bulky(self) -> bool:
        enough = BULKY_ITEMS if self.unfinished else MANY_ATTEMPTS  # with none to come, waiting would gain nothing
        return len(self._updates) >= enough or self._records_size >= BULKY_ITEMS * ITEM_SIZE

    @property
    def awaits_answer(self) -> bool:
        """The latest report carried outcomes, and is not yet committed."""
        return bool(self.in_flight and self.in_flight[-1].ended and not self.in_flight[-1].committed)

    @property
    def settled(self) -> bool:
        return not (self._updates or self._records or self.in_flight)

    @property
    def congested(self) -> bool:
        return self._records_size > BACKLOG_SIZE

    def update(self, update: Update) -> None:
        """Replaces any earlier update of the attempt that has not been sent."""
        binding = update.binding
        if binding in self._uncommitted and update.state != "running":
            self._updates.pop(binding, None)
            self._deferred[binding] = update
        else:
            self._updates[binding] = update

    def log(self, run: int, binding: int, text: str) -> None:
        part = self._open_parts.get(binding)
        if part and len(part.text) < LOG_PART_SIZE:
            part.text += text
            self._records_size += len(text)
        else:
            number = self._next_part.get(binding, 0)
            self._next_part[binding] = number + 1
            part = self._open_parts[binding] = LogPart(run, binding, number, text)
            self.record(part)

    def record(self, record: LogPart | Enqueue) -> None:
        self._records.append(record)
        self._records_size += _record_size(record)
        self._uncommitted[record.binding] = self._uncommitted.get(record.binding, 0) + 1

    def ask(self, lookup: Lookup) -> None:
        self._lookups[lookup.binding, lookup.number] = lookup
        self.pressing = True

    def pack(self, report: Report, now: float) -> bytes:
        """Fill a report with what may be sent now, and encode it."""
        if report.batch or not self.sendable:  # a batch travels alone, since it is not sent again from here
            return encode(report)
        self.pressing = False
        report.updates, report.logs, report.enqueues = [], [], []
        records: Counter[int] = Counter()
        room = self._take_records(report, records, self._take_updates(report, REPORT_SIZE))
        for binding, count in records.items():
            deferred = self._deferred.get(binding)
            if deferred and count == self._uncommitted[binding] and (room := room - _update_size(deferred)) > 0:
                report.updates.append(self._deferred.pop(binding))
        report.lookups, self._lookups = list(self._lookups.values()), {}
        body = encode(report)
        ended = [update.binding for update in report.updates if update.state != "running"]
        enqueues = Counter(enqueue.binding for enqueue in report.enqueues)
        self.in_flight.append(_Sent(report.number, body, now, ended, records, enqueues))
        return body

    def commit(self, numbers: Iterable[int]) -> Counter[int]:
        """Forget what is committed. Gives, by binding, how many more enqueues are committed without a gap."""
        numbers = set(numbers)
        for sent in self.in_flight:
            sent.committed |= sent.number in numbers
        enqueues: Counter[int] = Counter()
        while self.in_flight and self.in_flight[0].committed:
            sent = self.in_flight.popleft()
            enqueues.update(sent.enqueues)
            self.held.difference_update(sent.ended)
            for binding in self._next_part.keys() & sent.ended:
                del self._next_part[binding]
            for binding, count in sent.records.items():
                self._uncommitted[binding] -= count
                if not self._uncommitted[binding]:
                    del self._uncommitted[binding]
                    if binding in self._deferred:
                        self._updates[binding] = self._deferred.pop(binding)
        return enqueues

    def overdue(self, now: float, overtaken_by: int = 0) -> list[bytes]:
        """Reports to send again. The wait doubles each time, so that an outage does not fill the queue.

        A report is not kept waiting once the later one numbered `overtaken_by` has got through.
        """
        bodies = []
        for sent in self.in_flight:
            patience = RESEND_SECONDS if sent.number < overtaken_by else sent.patience
            if not sent.committed and now - sent.sent_at >= patience:
                sent.sent_at, sent.patience = now, min(2 * patience, MAX_RESEND_SECONDS)
                bodies.append(sent.body)
        return bodies

    def uncommitted(self, now: float) -> list[bytes]:
        """Every report to send again, after a break in which any of them may have been lost."""
        for sent in self.in_flight:
            sent.sent_at, sent.patience = now, RESEND_SECONDS
        return [sent.body for sent in self.in_flight if not sent.committed]

    def _take_updates(self, report: Report, room: int) -> int:
        for update in self._updates.values():
            if room <= 0:
                break
            room -= _update_size(update)
            report.updates.append(update)
        self._updates = dict(islice(self._updates.items(), len(report.updates), None))
        return room

    def _take_records(self, report: Report, taken: Counter[int], room: int) -> int:
        self._open_parts.clear()
        while self._records and room > 0:
            record = self._records.popleft()
            size = _record_size(record)
            room -= size
            self._records_size -= size
            taken[record.binding] += 1
            if isinstance(record, LogPart):
                report.logs.append(record)
            else:
                report.enqueues.append(record)
        return room


def _update_size(update: Update) -> int:
    return (
        ITEM_SIZE
        + len(update.result)
        + len(update.reason or "")
        + len(update.stack or "")
        + len(update.progress_note or "")
    )


def _record_size(record: LogPart | Enqueue) -> int:
    return ITEM_SIZE + (len(record.text) if isinstance(record, LogPart) else len(record.params) + len(record.key or ""))
