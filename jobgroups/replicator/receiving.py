"""The receiving side of the replicator. A message is acknowledged only when what it carried is on the disk."""

import errno
import hashlib
import os

from pydantic import BaseModel

from ...workers import Context, Fail
from ..broker_support.brokers import OWN_BROKER, QueueName
from ..broker_support.queues import BrokerError, Connection, Message
from ..broker_support.side_queues import ensure_queue, exists, fail_if_set_aside, set_aside
from ..support.fields import AbsolutePath
from ..support.folders import OWN_PREFIX, Draft, Folder
from .changes import EVERYTHING, Deletion, Piece, Request, from_properties, requests_queue, to_properties

_PREFETCH = 16
# These are about one path. Any other error, such as a full disk, would hit every message, and fails the run.
_PATH_ERRORS = {errno.EINVAL, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.EILSEQ}
_PATH_ERRORS |= {errno.EACCES, errno.EPERM, errno.ENOTEMPTY}


class Sink(BaseModel):
    folder: AbsolutePath
    exchange: QueueName
    broker: str = OWN_BROKER
    queue: QueueName | None = None
    delete: bool = True


class Receiver:
    def __init__(self, ctx: Context, sink: Sink, queue: str, folder: Folder, connection: Connection) -> None:
        self._ctx = ctx
        self._sink = sink
        self._queue = queue
        self._folder = folder
        self._connection = connection
        self._broken: set[str] = set()  # files that have been asked for again
        self._counts = {"written": 0, "deleted": 0, "failed": 0}

    def run(self) -> dict[str, int]:
        self._join()
        for message in self._connection.consume(self._queue, lambda: self._ctx.stopping, _PREFETCH):
            try:
                self._apply(message)
            except ValueError as error:
                self._set_aside(message, str(error))
            self._connection.ack(message)
        done = f"wrote {self._counts['written']} files"
        fail_if_set_aside(self._ctx, self._connection, f"{self._queue}.failed", self._counts["failed"], done)
        if self._broken:
            raise Fail(f"{done}, but {min(self._broken)!r} did not arrive whole; its source will send it again")
        return self._counts

    def _join(self) -> None:
        """Bind the queue. With a new queue or a new folder, ask the source for all that it has."""
        mark = f"{OWN_PREFIX}joined-{hashlib.sha256(self._queue.encode()).hexdigest()[:16]}"
        if not exists(self._connection, self._queue):
            self._folder.delete(mark)
            ensure_queue(self._connection, self._queue)
        if self._connection.depth(self._queue).consumers:
            raise BrokerError(f"another sink reads {self._queue!r}; give each sink a name or a `queue` of its own")
        self._connection.call("queue_bind", queue=self._queue, exchange=self._sink.exchange, routing_key="")
        if not self._folder.find(mark):
            self._request(EVERYTHING)
        self._folder.write(mark, b"")  # each time, so that a folder that cannot be written fails the run here

    def _apply(self, message: Message) -> None:
        """Raises ValueError for a message that can never be applied."""
        change = from_properties(message.properties)
        try:
            match change:
                case Piece():
                    self._write(change, message.body)
                case Deletion():
                    self._delete(change.path)
                case Request():
                    raise ValueError("it is a request, which is meant for a source")
        except OSError as error:
            if error.errno not in _PATH_ERRORS:
                raise
            raise ValueError(f"{change.path!r:.300}: {error.strerror}") from None

    def _write(self, piece: Piece, body: bytes) -> None:
        with self._folder.draft(piece.path, writer=self._queue) as draft:
            # A piece may come twice, and then lands where it already is. One beyond the end follows a lost one.
            follows = piece.offset <= draft.stream.seek(0, os.SEEK_END)
            if follows:
                draft.stream.seek(piece.offset)
                draft.stream.write(body)
                draft.stream.truncate()
            if piece.sha256 is None:
                draft.save()
                return
            try:
                if follows and self._digest(draft) == piece.sha256:
                    draft.commit(piece.mode, piece.modified_ns)
                    self._counts["written"] += 1
                    self._broken.discard(piece.path)
                    return
            except OSError as error:
                if error.errno in _PATH_ERRORS:
                    draft.discard()
                raise
            draft.discard()
        self._ctx.log.warning(f"{piece.path!r} did not arrive whole; its source is asked for it again")
        self._broken.add(piece.path)
        self._request(piece.path)

    def _digest(self, draft: Draft) -> str:
        digest = hashlib.sha256()
        draft.stream.seek(0)
        while block := draft.stream.read(2**20):
            digest.update(block)
            self._connection.keep_alive()
        return digest.hexdigest()

    def _delete(self, path: str) -> None:
        self._broken.discard(path)
        self._folder.delete_draft(path, writer=self._queue)
        if self._sink.delete and self._folder.find(path):
            self._folder.delete(path)
            self._counts["deleted"] += 1
        self._folder.delete_empty_parents(path)

    def _request(self, path: str) -> None:
        self._connection.publish("", requests_queue(self._sink.exchange), b"", to_properties(Request(path)))
        self._connection.confirm()

    def _set_aside(self, message: Message, reason: str) -> None:
        set_aside(self._connection, message, f"{self._queue}.failed", {"replicator_error": reason})
        self._counts["failed"] += 1
        self._ctx.log.warning(f"a message went to '{self._queue}.failed': {reason}")
