"""Follows each attempt from its start to its outcome, whatever its child does."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter

from ...broker.messages import CalendarStack, Found, GroupSpec, JobSpec, Start, Update
from ..common.clock import local_now
from ..common.messages import (
    Answer,
    Committed,
    Enqueued,
    FromChild,
    Looking,
    Output,
    Ready,
    SecretRead,
    StopRequest,
    Updated,
)
from ..common.outcomes import StopCause, after_death, before_beginning
from .allotments import Allotments
from .child_handle import Assignment, ChildHandle, Needs
from .outbox import Outbox
from .pool import Capacity, Pool
from .recorder import ANNOUNCE_SECONDS, Recorder
from .session_state import FabricClock
from .timer import Timer

HAND_BACK_SECONDS = 1.5  # that an attempt may wait for a child
MARGIN = 0.02  # for an outcome to arrive before a kill
VISIBLE_SECONDS = 0.002  # for a mark on the board to be seen by the other process
BUSY_TICK = 0.1
IDLE_TICK = 1.0
BULK = ("enqueue", "backfill")  # the triggers whose runs give way to all others
MOST_SUSPECTS = 4  # a crash among more jobs than this casts suspicion on none


class Supervisor:
    """It calls `changed` when there may be more in the outbox, saying whether that is urgent."""

    def __init__(self, capacity: Capacity, clock: FabricClock, outbox: Outbox, changed: Callable[[bool], None]) -> None:
        self.pool = Pool(capacity, self._receive)
        self.assignments: dict[int, Assignment] = {}  # by binding, until they have an outcome
        self._jobs: dict[str, JobSpec] = {}
        self._allotments = Allotments()
        self._clock = clock
        self._outbox = outbox
        self._recorder = Recorder(outbox)
        self._changed = changed
        self._timer = Timer(self._tick)

    def open(self, groups: Iterable[GroupSpec]) -> None:
        self._jobs = {f"{group.name}/{job.name}": job for group in groups for job in group.jobs}
        self.pool.keep_warm(shared_too=any(job.shared for job in self._jobs.values()))
        self._tick()

    def close(self) -> None:
        self._timer.cancel()
        self.pool.close()

    def accept(self, starts: Sequence[Start], calendars: Mapping[str, CalendarStack]) -> None:
        now, offset, waiting = local_now(), self._clock.offset, self.pool.waiting
        backlog = bool(waiting["solo"])
        for start in starts:
            job = self._jobs.get(start.job)
            if job is None:
                self._outbox.update(Update(start.run, start.binding, "returned"))
                self._changed(True)
                continue
            shared = job.shared and start.max_runtime is None and start.ends_at is None and not start.closing
            needs: Needs = "shared" if shared else "fresh" if job.fresh_process else "solo"
            window = job.window and not start.closing
            due_at = start.not_before - offset
            assignment = Assignment(start, needs, window, due_at if due_at > now else now)
            if start.calendar:
                assignment.calendar = calendars.get(start.calendar)
            self.assignments[start.binding] = assignment
            if start.allotment is None or self._allotments.enter(assignment, start.allotment):
                waiting[needs].append(assignment)
        if backlog and any(start.trigger not in BULK for start in starts):
            waiting["solo"] = deque(sorted(waiting["solo"], key=lambda each: each.start.trigger in BULK))
        self._dispatch()

    def stop(self, assignments: Iterable[Assignment], cause: StopCause) -> None:
        """Ask attempts to stop, and kill those that have not after their grace period."""
        now, chosen = local_now(), [each for each in assignments if not each.stop]
        for assignment in chosen:
            assignment.stop, assignment.kill_at = cause, now + assignment.start.stop_grace + MARGIN
        self.bar(chosen)
        for assignment in chosen:
            if assignment.child:
                assignment.child.tell(StopRequest(assignment.start.binding, cause))

    def bar(self, assignments: list[Assignment]) -> None:
        """See that those which have not begun never do, and are handed back to the schedulers."""
        for assignment in assignments:
            assignment.barred = True
            if assignment.child:
                assignment.child.board.barred[assignment.slot] = 1
        if any(each.child is None for each in assignments):
            barred = attrgetter("barred")
            for assignment in self._allotments.remove_queued(barred) + self.pool.remove_waiting(barred):
                self._finish_unbegun(assignment)

    def announce_again(self) -> None:
        """Record once more that each attempt which has begun is running."""
        self._recorder.watch(each for each in self.assignments.values() if each.child)
        self._recorder.announce(local_now())

    def confirm(self, enqueues: Mapping[int, int]) -> None:
        """Tell attempts, by binding, how many more of their enqueues are committed."""
        for binding, count in enqueues.items():
            assignment = self.assignments.get(binding)
            if assignment and assignment.child:
                assignment.child.tell(Committed(binding, count))

    def answer(self, answers: Iterable[Found]) -> None:
        for found in answers:
            assignment = self.assignments.get(found.binding)
            if assignment and assignment.child:
                assignment.child.tell(Answer(found))

    def child_exited(self, number: int, code: int | None) -> None:
        """`code` is None if the template died, and took the child with it."""
        child = self.pool.children[number]
        child.retiring = True
        child.read_to_end()
        self._take_back(child, lambda _: True)
        self._take_unread_output(child)
        now, begun, culprit = local_now(), child.begun(), None
        if code is not None and not child.killed:  # it crashed
            culprit = begun[0] if len(begun) == 1 else child.active()
            jobs = {each.start.job for each in ([culprit] if culprit else begun)}
            if child.shared and len(jobs) <= MOST_SUSPECTS:
                self.pool.suspects.update(jobs)
        for assignment in begun:
            update = assignment.running()
            update.finished_at = now + assignment.offset
            update.state, update.reason = after_death(
                assignment.start, update, assignment.stop, assignment.window, assignment is culprit, code
            )
            self._finish(assignment, update)
        self.pool.remove(child)
        self._changed(True)
        self._dispatch()

    def _dispatch(self) -> None:
        self._outbox.unfinished = len(self.assignments)
        if given := self.pool.dispatch(self._clock.offset):
            brief = self.pool.timings.brief  # they are announced only if a tick finds them still at work
            self._recorder.watch([each for each in given if each.start.job not in brief])
        if self.assignments:
            self._timer.within(ANNOUNCE_SECONDS if self._recorder.unannounced else BUSY_TICK)

    def _receive(self, child: ChildHandle, messages: list[FromChild]) -> None:
        now, urgent, timings = local_now(), False, self.pool.timings
        unbegun = []
        for message in messages:
            if not isinstance(message, Updated) or message.update.state == "running":
                urgent |= isinstance(message, Enqueued | Looking)
                self._take_news(child, message)
            elif assignment := child.release(message.update.binding):
                update = message.update
                if update.started_at is None or update.finished_at is None:
                    unbegun.append(assignment)
                else:
                    urgent, job = True, assignment.start.job
                    if assignment.needs != "fresh":  # most of their cost is the process, which is not measured
                        timings.record(job, update.finished_at - update.started_at, child.shared)
                    if not child.shared and job not in timings.short:
                        self._outbox.pressing = True  # nothing was fetched ahead for its process
                    self._finish(assignment, update)
        self._requeue(unbegun)
        child.idle_since = now
        self.pool.dismiss_if_done(child, now)
        self._dispatch()
        if not child.shared and not child.work and self.assignments:
            self._recall(now)
        self._changed(urgent)

    def _recall(self, now: float) -> None:
        if self.pool.recall(now):
            self._timer.within(2 * VISIBLE_SECONDS)  # to take them back

    def _take_news(self, child: ChildHandle, message: FromChild) -> None:
        """Any message but an outcome."""
        if isinstance(message, Output):
            if assignment := child.work.get(message.binding):
                self._recorder.output(assignment, message.text)
        elif isinstance(message, Enqueued):
            self._outbox.record(message.enqueue)
            self._outbox.pressing = True  # its job may be waiting for the commit
        elif isinstance(message, Looking):
            self._outbox.ask(message.lookup)
        elif isinstance(message, Updated):
            if assignment := child.work.get(message.update.binding):
                self._recorder.progress(assignment, message.update)
        elif isinstance(message, SecretRead):
            if assignment := child.work.get(message.binding):
                self._recorder.secret_read(assignment, message.secret)
        elif isinstance(message, Ready):
            child.mark_ready()
        else:
            child.retiring = True

    def _take_unread_output(self, child: ChildHandle) -> None:
        if not child.shared and (begun := child.begun()) and (text := child.unread_output()):
            begun[-1].output_unread = True
            self._recorder.output(begun[-1], text)
            self._timer.within(0.001)  # there may be much more, and the job is waiting to write it

    def _finish(self, assignment: Assignment, update: Update) -> None:
        del self.assignments[update.binding]
        self._recorder.outcome(assignment, update)
        if (allotment := assignment.start.allotment) and (placed := self._allotments.leave(update.binding, allotment)):
            self.pool.waiting[placed.needs].append(placed)

    def _finish_unbegun(self, assignment: Assignment) -> None:
        state, reason = before_beginning(assignment.stop)
        update = Update(assignment.start.run, assignment.start.binding, state, reason=reason)
        update.finished_at = local_now() + self._clock.offset
        self._finish(assignment, update)
        self._changed(True)

    def _requeue(self, assignments: list[Assignment]) -> None:
        for assignment in reversed(assignments):
            self._recorder.taken_back(assignment)
            if assignment.barred:
                self._finish_unbegun(assignment)
            else:
                self.pool.waiting[assignment.needs].appendleft(assignment)

    def _take_back(self, child: ChildHandle, test: Callable[[Assignment], bool]) -> None:
        """Those that have not begun in this child, and no longer can, wait for another."""
        taken = [each for each in child.work.values() if test(each) and not each.began_at]
        for assignment in taken:
            child.withdraw(assignment)
        self._requeue(taken)

    def _tick(self) -> None:
        self._timer.within(IDLE_TICK)
        now, occupied = local_now(), set()
        for child in [child for child in self.pool.children.values() if child.work]:
            self._inspect(child, now)
            if lasting := [each for each in child.begun() if each.began_at < now - BUSY_TICK / 2]:
                occupied.add(child)
                self._recorder.watch([each for each in lasting if not each.announced])
        self._changed(self._recorder.announce(now))
        self._dispatch()
        self._recall(now)
        late = now - HAND_BACK_SECONDS
        stale = [each for each in chain(*self.pool.waiting.values(), self._allotments.queued) if each.due_at < late]
        self.bar(stale + self.pool.stranded(now))
        self.pool.resize(now, occupied)

    def _inspect(self, child: ChildHandle, now: float) -> None:
        """Deal with a child that is late or stuck."""
        child.read_now()
        self._take_back(child, lambda each: each.begin_by < now - VISIBLE_SECONDS)
        blocked, begun = child.blocked(now), child.begun()
        if blocked and child.shared and (active := child.active()):
            child.reserved_for = active.start.job
            self.pool.suspects.add(active.start.job)
        elif blocked or any(each.output_unread for each in begun):
            self._take_unread_output(child)
        # A child times the end of a window for itself. This follows a fabric clock that has since been stepped.
        fabric_now = now + self._clock.offset
        ended = [each for each in begun if each.window and each.start.ends_at and each.start.ends_at < fabric_now]
        self.stop(ended, StopCause.DEADLINE)
        if overdue := [each for each in begun if 0 < each.kill_at < now]:
            child.retiring = True
            if child.shared and not blocked:
                self.pool.suspects.update(each.start.job for each in overdue)
            if not child.shared or blocked or len(overdue) == len(child.work):
                self.pool.kill(child)
