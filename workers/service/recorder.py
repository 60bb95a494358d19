"""Puts what becomes of each attempt into the outbox: that it runs, its log, its progress and its outcome."""

from collections.abc import Iterable

from ...broker.messages import Update
from ..common.text import LogFilter
from .child_handle import Assignment
from .outbox import Outbox

ANNOUNCE_SECONDS = 0.01  # an attempt that ends sooner needs no `running`


class Recorder:
    def __init__(self, outbox: Outbox) -> None:
        self.unannounced: dict[int, Assignment] = {}  # by binding: to be reported as running once they have begun
        self._progressed: dict[int, Assignment] = {}
        self._outbox = outbox

    def watch(self, assignments: Iterable[Assignment]) -> None:
        """Have `announce` record that these are running."""
        self.unannounced.update({each.start.binding: each for each in assignments})

    def taken_back(self, assignment: Assignment) -> None:
        self.unannounced.pop(assignment.start.binding, None)

    def output(self, assignment: Assignment, text: str) -> None:
        if storable := _log_filter(assignment).feed(text):
            self._outbox.log(assignment.start.run, assignment.start.binding, storable)

    def secret_read(self, assignment: Assignment, secret: str) -> None:
        _log_filter(assignment).hide(secret)

    def progress(self, assignment: Assignment, update: Update) -> None:
        """Only the latest is kept, for the next `announce`."""
        assignment.progress = update
        self._progressed[update.binding] = assignment

    def outcome(self, assignment: Assignment, update: Update) -> None:
        if self.unannounced:
            self.unannounced.pop(update.binding, None)
        if assignment.log and (text := assignment.log.finish()):
            self._outbox.log(update.run, update.binding, text)
        if assignment.progress:
            self._progressed.pop(update.binding, None)
            _copy_progress(assignment.progress, update)
        self._outbox.update(update)

    def announce(self, now: float) -> bool:
        """Record the attempts that have begun or made progress. Tells whether any has begun."""
        begun = [each for each in self.unannounced.values() if 0 < each.began_at < now - ANNOUNCE_SECONDS / 2]
        for assignment in begun:
            del self.unannounced[assignment.start.binding]
            assignment.announced = True
        for assignment in (*begun, *self._progressed.values()):
            update = assignment.running()
            if assignment.progress:
                _copy_progress(assignment.progress, update)
            self._outbox.update(update)
        self._progressed.clear()
        return bool(begun)


def _copy_progress(source: Update, target: Update) -> None:
    target.progress, target.progress_note = source.progress, source.progress_note


def _log_filter(assignment: Assignment) -> LogFilter:
    assignment.log = assignment.log or LogFilter()
    return assignment.log
