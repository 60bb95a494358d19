"""A worker's children: starting them, handing them attempts, and retiring them."""

import itertools
import logging
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

from ...broker.messages import Claim
from ..common.board import LEASE_UNTIL
from ..common.clock import local_now
from ..common.messages import FromChild
from .child_handle import Assignment, ChildHandle, Needs
from .claims import SOON_SECONDS, Timings
from .placement import place_shared, place_solo
from .template_handle import TemplateHandle

log = logging.getLogger(__name__)

SOLO_PATIENCE = 0.25  # seconds after which an attempt that has not begun in its child is taken back
SHARED_PATIENCE = 0.5
RECALL_SECONDS = 0.01  # that an attempt runs before those behind it may move to an idle child
WARM_SOLO = 2  # solo children that are kept even when idle
IDLE_SECONDS = 120.0
EXIT_SECONDS = 10.0  # for lifespans to end
SPAWN_PAUSE = 1.0  # after a child could not be started

Placement = tuple[ChildHandle, list[Assignment]]


class Capacity(NamedTuple):
    processes: int  # children of each kind, solo and shared
    concurrency: int  # attempts in all the shared children together


class Pool:
    """`receive` is given what each child sends."""

    def __init__(self, capacity: Capacity, receive: Callable[[ChildHandle, list[FromChild]], None]) -> None:
        self.template: TemplateHandle | None = None
        self.children: dict[int, ChildHandle] = {}
        self.waiting: dict[Needs, deque[Assignment]] = {"solo": deque(), "fresh": deque(), "shared": deque()}
        self.suspects: set[str] = set()  # jobs that have crashed or blocked a shared child
        self.timings = Timings()
        self._processes, self._concurrency = capacity
        self._receive = receive
        self._warm = {False: 0, True: 0}  # by `shared`: children to keep when idle
        self._lease_until = -math.inf
        self._numbers = itertools.count(1)
        self._spawn_at = 0.0

    def keep_warm(self, shared_too: bool) -> None:
        self._warm = {False: WARM_SOLO, True: int(shared_too)}

    def keep_none_warm(self) -> None:
        self._warm.clear()

    def set_lease(self, until: float) -> None:
        """Nothing begins after this instant, and the children close their windows then."""
        self._lease_until = until
        for child in self.children.values():
            child.board.header[LEASE_UNTIL] = until

    def claim(self, now: float) -> Claim:
        self.timings.refresh(now)
        long = self._held_long(now)
        in_children = (child.work.values() for child in self.children.values() if not child.shared)
        solo = Counter(
            [each.start.job for each in itertools.chain(self.waiting["solo"], self.waiting["fresh"], *in_children)]
        )
        solo.subtract(long)
        return self.timings.claim(self._processes - len(long), solo, self._shared_room() - len(self.waiting["shared"]))

    def stranded(self, now: float) -> list[Assignment]:
        """The waiting attempts that would not begin in good time, because long ones hold the processes."""
        waiting = self.waiting["solo"]
        if not waiting or not (long := self._held_long(now)):
            return []
        return list(waiting)[self.timings.can_wait((each.start.job for each in waiting), self._processes - len(long)) :]

    def dispatch(self, clock_offset: float) -> list[Assignment]:
        """Hand waiting attempts to children, starting more as needed. Gives those that were handed over."""
        if not any(self.waiting.values()) or (now := local_now()) >= self._lease_until:
            return []
        given: list[Assignment] = []
        # Each batch is handed over before the next is placed, so that placing sees the children's true load.
        for child, batch in itertools.chain(self._place_solo(now), self._place_shared(now)):
            batch.sort(key=attrgetter("due_at"))
            patience = SHARED_PATIENCE if child.shared else SOLO_PATIENCE
            child.board.header[LEASE_UNTIL] = self._lease_until
            child.give(batch, min(max(now, batch[-1].due_at) + patience, self._lease_until), clock_offset)
            given += batch
        return given

    def recall(self, now: float) -> bool:
        """If a solo child is idle, bar what queues in the others behind a running attempt. Tells whether any did."""
        if self.waiting["solo"]:
            return False
        members, recalled = self._members(False), False
        if len(members) < self._processes or any(not child.work for child in members):
            for child in members:
                if len(child.work) > 1 and 0 < child.first.began_at < now - RECALL_SECONDS:
                    for assignment in child.work.values():
                        if not assignment.began_at and assignment.begin_by > now:
                            child.board.barred[assignment.slot], assignment.begin_by, recalled = 1, now, True
        return recalled

    def remove_waiting(self, test: Callable[[Assignment], bool]) -> list[Assignment]:
        removed: list[Assignment] = []
        for waiting in self.waiting.values():
            for _ in range(len(waiting)):
                assignment = waiting.popleft()
                (removed if test(assignment) else waiting).append(assignment)
        return removed

    def resize(self, now: float, occupied: set[ChildHandle]) -> None:
        """Keep a child ready beside those `occupied` for a while, and let go of those long idle or retiring."""
        for shared, warm in self._warm.items():
            members = self._members(shared)
            spare = [child for child in members if child not in occupied]
            if warm and (len(members) < warm or not spare):
                self._grow(shared, max(1, warm - len(members)))
            for child in spare[warm:]:
                child.retiring |= child.ready and not child.work and now - child.idle_since > IDLE_SECONDS
        for child in list(self.children.values()):
            self.dismiss_if_done(child, now)

    def dismiss_if_done(self, child: ChildHandle, now: float) -> None:
        if not child.retiring or child.work:
            return
        if not child.kill_at:
            child.kill_at = now + EXIT_SECONDS
            child.ask_to_exit()
        elif now > child.kill_at:
            self.kill(child)

    def kill(self, child: ChildHandle) -> None:
        if self.template and not child.killed:
            child.killed = child.retiring = True
            self.template.kill(child.number)

    def remove(self, child: ChildHandle) -> None:
        del self.children[child.number]
        child.close()
        if not child.ready and not child.kill_at:
            self._spawn_failed("it ended at once")

    def retire_all(self) -> None:
        for child in self.children.values():
            child.retiring = True
            self.dismiss_if_done(child, local_now())

    def close(self) -> None:
        self.template = None
        for child in self.children.values():
            child.close()
        self.children.clear()

    def _members(self, shared: bool) -> list[ChildHandle]:
        """The children that count towards the limit."""
        return [
            child
            for child in self.children.values()
            if child.shared == shared and (not child.retiring or (not shared and child.work))
        ]

    def _shared_room(self) -> int:
        return self._concurrency - sum(len(child.work) for child in self.children.values() if child.shared)

    def _held_long(self, now: float) -> list[str]:
        """The job of each solo child whose attempt is not expected to end soon."""
        firsts = [child.first for child in self.children.values() if child.work and not child.shared]
        begun = [(each.start.job, began_at) for each in firsts if (began_at := each.began_at)]
        return [job for job, began_at in begun if self.timings.is_long(job, now - began_at)]

    def _place_solo(self, now: float) -> Iterator[Placement]:
        waiting, fresh = self.waiting["solo"], self.waiting["fresh"]
        if not waiting and not fresh:
            return
        if fresh:
            yield from self._place_fresh(fresh)
        members = self._members(False)
        usable = [child for child in members if child.ready and not child.retiring and not child.withdrawn]
        takers = [child for child in usable if not child.work]
        if len(members) >= self._processes and len(waiting) > len(takers) and not fresh:
            # A child that already holds its next attempt does not have to wait for this process in between.
            takers += [child for child in usable if len(child.work) == 1 and self._ends_soon(child.first, now)]
        yield from place_solo(waiting, takers, self.timings.brief)
        if waiting or fresh:
            self._grow(False, len(waiting) + len(fresh) - sum(not child.ready for child in members))

    def _ends_soon(self, assignment: Assignment, now: float) -> bool:
        return assignment.start.job in self.timings.brief and not 0 < assignment.began_at < now - SOON_SECONDS

    def _place_fresh(self, fresh: deque[Assignment]) -> Iterator[Placement]:
        """Give out the children that have run nothing, and retire others to make room for more."""
        members = self._members(False)
        idle = [child for child in members if child.ready and not child.work]
        for child in idle:
            if fresh and not child.used:
                yield child, [fresh.popleft()]
                child.retiring = True
        lacking = len(fresh) - sum(not child.ready for child in members) - (self._processes - len(members))
        for child in [child for child in idle if not child.work][: max(0, lacking)]:
            child.retiring = True
            self.dismiss_if_done(child, local_now())

    def _place_shared(self, now: float) -> Iterator[Placement]:
        """Each suspect job has children reserved for it. All other jobs, under `None`, share the rest."""
        if waiting := self.waiting["shared"]:
            batches: dict[str | None, list[Assignment]] = {}
            taken = [waiting.popleft() for _ in range(min(len(waiting), self._shared_room()))]
            if self.suspects:
                for assignment in taken:
                    job = assignment.start.job
                    batches.setdefault(job if job in self.suspects else None, []).append(assignment)
            elif taken:
                batches[None] = taken
            for suspect, batch in batches.items():
                yield from self._place_together(suspect, batch, now)

    def _place_together(self, suspect: str | None, batch: list[Assignment], now: float) -> Iterator[Placement]:
        members = self._members(True)
        starting = sum(not child.ready for child in members)
        eligible = [child for child in members if child.ready and (child.reserved_for == suspect or not child.work)]
        usable = [child for child in eligible if not child.withdrawn and not child.blocked(now)]
        can_grow = bool(starting) or (len(members) < self._processes and now >= self._spawn_at)
        placed, left = place_shared(batch, usable, self.timings.brief, can_grow)
        for child, share in placed:
            child.reserved_for = suspect
            left += share[child.room :]
            if share := share[: child.room]:
                yield child, share
        self.waiting["shared"].extendleft(reversed(left))
        if not left:
            return
        if usable:
            self._grow(True, len(left) - starting)
        elif not starting and len(eligible) < self._processes:
            self._spawn(True)  # each suspect has the limit to itself, so that a bad job starves no other

    def _grow(self, shared: bool, count: int) -> None:
        for _ in range(min(count, self._processes - len(self._members(shared)))):
            self._spawn(shared)

    def _spawn(self, shared: bool) -> None:
        if self.template is None or local_now() < self._spawn_at:
            return
        try:
            child = ChildHandle(next(self._numbers), "shared" if shared else "solo", self.template, self._receive)
        except OSError as error:
            self._spawn_failed(str(error))
        else:
            self.children[child.number] = child

    def _spawn_failed(self, why: str) -> None:
        log.warning("could not start a child process: %s", why)
        self._spawn_at = local_now() + SPAWN_PAUSE
