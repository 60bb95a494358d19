"""The sending side of the replicator: compares a folder with its record of what was sent, and sends the difference."""

import hashlib
import os
from datetime import timedelta

from pydantic import BaseModel

from ...workers import Context, Fail
from ..broker_support.brokers import OWN_BROKER, QueueName
from ..broker_support.queues import Connection, Message, NotConfirmed
from ..broker_support.windows import idle
from ..support.fields import AbsolutePath, Duration
from ..support.folders import File, Folder
from .changes import (
    EVERYTHING,
    PIECE_BYTES,
    Change,
    Deletion,
    Piece,
    from_properties,
    requests_queue,
    to_properties,
)
from .record import Record, load_record, record_name, save_record, version_of

_UNCONFIRMED_BYTES = 8 * PIECE_BYTES
_UNCONFIRMED_MESSAGES = 200
_REQUESTS_AT_ONCE = 1000


class Source(BaseModel):
    folder: AbsolutePath
    exchange: QueueName
    broker: str = OWN_BROKER
    interval: Duration = timedelta(seconds=5)
    record_folder: AbsolutePath | None = None


class Sender:
    def __init__(self, ctx: Context, source: Source, connection: Connection) -> None:
        self._ctx = ctx
        self._source = source
        self._connection = connection
        self._channel = connection.open_channel()
        self._record_name = record_name(source.broker, source.exchange)
        self._record: Record = {}
        self._unconfirmed: list[tuple[str, File | None]] = []
        self._unconfirmed_messages = self._unconfirmed_bytes = 0
        self._unreadable: dict[str, str | None] = {}
        # What waited as the window opened, and still does. Later changes may simply have come too late for it.
        self._overdue: set[str] | None = None
        self._counts = {"sent": 0, "deleted": 0, "bytes": 0}

    def run(self) -> dict[str, int]:
        problems: set[str] = set()
        while not self._ctx.stopping:
            earlier, problems = problems, self._send_changes()
            for problem in sorted(problems - earlier):
                self._ctx.log.warning(problem)
            if self._ctx.stopping:
                problems |= earlier  # a look that was cut short has cleared nothing up
            idle(self._ctx, self._connection, self._source.interval)
        if self._overdue is None:
            raise Fail("the window closed before the folder had been looked through; make it longer")
        if self._overdue and not problems:
            problems = {f"{min(self._overdue)!r} keeps changing, or the window is too short"}
        if problems:
            raise Fail(f"some changes were not sent, and wait for the next window: {min(problems)}")
        return self._counts

    def _send_changes(self) -> set[str]:
        """Send what has changed, and tell what could not be sent."""
        # Opened and read anew each time: a disk that is no longer mounted then has no record, and so no deletions.
        with Folder(self._source.folder) as folder, Folder(self._source.record_folder or folder.path) as record_folder:
            self._record, self._unreadable = load_record(record_folder, self._record_name), {}
            requests = self._take_requests()
            self._mark_requested(requests)
            changed, gone = self._compare(folder)
            # Recorded before they are sent, so a file that is deleted after a crash is still deleted in the sinks.
            self._record |= dict.fromkeys([*gone, *(file.path for file in changed)])
            if changed or gone or requests:
                save_record(record_folder, self._record_name, self._record)
            for request in requests:
                self._connection.ack(request)
            problems = self._send_all(folder, record_folder, changed, gone) if changed or gone else set()
        return problems | {f"cannot read {path!r}: {reason}" for path, reason in self._unreadable.items()}

    def _take_requests(self) -> list[Message]:
        """Fetched, not consumed: one that waited here through a long send would run into the consumer timeout."""
        queue = requests_queue(self._source.exchange)
        requests: list[Message] = []
        while len(requests) < _REQUESTS_AT_ONCE and (request := self._connection.get(self._channel, queue)):
            requests.append(request)
        return requests

    def _mark_requested(self, requests: list[Message]) -> None:
        for request in requests:
            try:
                path = from_properties(request.properties).path
            except ValueError as error:
                self._ctx.log.warning(f"a request from a sink was not understood, so all is sent again: {error}")
                path = EVERYTHING
            if path == EVERYTHING:
                self._record = dict.fromkeys(self._record)
            elif path in self._record:
                self._record[path] = None

    def _compare(self, folder: Folder) -> tuple[list[File], list[str]]:
        changed, missing = [], set(self._record)
        for number, file in enumerate(folder.walk(self._note_unreadable)):
            if self._ctx.stopping:
                return [], []
            if number % 10_000 == 0:
                self._connection.keep_alive()
            missing.discard(file.path)
            if file.is_content and self._record.get(file.path) != version_of(file):
                changed.append(file)
        unseen = tuple(self._unreadable)  # what lies in a folder that cannot be read is not gone
        gone = [path for path in missing if not path.startswith(unseen)]
        waiting = {*gone, *(file.path for file in changed)}
        self._overdue = waiting if self._overdue is None else self._overdue & waiting
        return changed, gone

    def _send_all(self, folder: Folder, record_folder: Folder, changed: list[File], gone: list[str]) -> set[str]:
        try:
            # Deletions go first, to make way for a folder that has taken a file's name, or the reverse.
            for path in gone:
                if not self._ctx.stopping:
                    self._publish(Deletion(path))
                    self._unconfirmed.append((path, None))
            for file in changed:
                if not self._ctx.stopping:
                    self._send_file(folder, file)
            self._confirm()
        except NotConfirmed as error:
            return {f"{error} (a sink binds its queue when its window first opens)"}
        finally:
            save_record(record_folder, self._record_name, self._record)
        return set()

    def _send_file(self, folder: Folder, file: File) -> None:
        """Without its last piece a file is never put in place, so one that changes meanwhile can just be left."""
        digest, offset = hashlib.sha256(), 0
        try:
            with folder.read(file.path) as stream:
                while not self._ctx.stopping:
                    body = stream.read(PIECE_BYTES)
                    if File.of(file.path, os.fstat(stream.fileno())) != file:
                        return
                    digest.update(body)
                    if len(body) < PIECE_BYTES:
                        self._publish(Piece(file.path, offset, digest.hexdigest(), file.mode, file.modified_ns), body)
                        self._unconfirmed.append((file.path, file))
                        return
                    self._publish(Piece(file.path, offset), body)
                    offset += len(body)
        except FileNotFoundError:
            pass  # the next look finds it gone
        except OSError as error:
            self._note_unreadable(file.path, error)

    def _publish(self, change: Change, body: bytes = b"") -> None:
        if self._unconfirmed_bytes >= _UNCONFIRMED_BYTES or self._unconfirmed_messages >= _UNCONFIRMED_MESSAGES:
            self._confirm()
        self._connection.publish(self._source.exchange, "", body, to_properties(change))
        self._unconfirmed_messages += 1
        self._unconfirmed_bytes += len(body)

    def _confirm(self) -> None:
        finished, self._unconfirmed = self._unconfirmed, []
        self._unconfirmed_messages = self._unconfirmed_bytes = 0
        self._connection.confirm()
        for path, file in finished:
            if self._overdue:
                self._overdue.discard(path)
            if file:
                self._record[path] = version_of(file)
                self._counts["sent"] += 1
                self._counts["bytes"] += file.size
            else:
                del self._record[path]
                self._counts["deleted"] += 1

    def _note_unreadable(self, path: str, error: OSError) -> None:
        self._unreadable[path] = error.strerror
