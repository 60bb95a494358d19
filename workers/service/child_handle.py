"""The worker's side of one child process, and of the attempts that it is given."""

import contextlib
import os
import socket
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from ...broker.messages import CalendarStack, Start, Update
from ..common.board import ACTIVE, PULSE, SLOTS, Board
from ..common.launch import ChildDescriptors, Role
from ..common.messages import FromChild, LineReader, Message, Orders, to_line
from ..common.outcomes import StopCause
from ..common.processes import PIPE_BYTES
from ..common.text import LogFilter, clean
from .channel import Channel
from .template_handle import TemplateHandle

BLOCKED_SECONDS = 0.7

Needs = Literal["solo", "fresh", "shared"]  # a child to itself, one that has run nothing, or a place on an event loop


class Assignment(msgspec.Struct, eq=False, gc=False):
    """An attempt as its worker keeps track of it, on the local clock. A struct, since one is made for every run."""

    start: Start
    needs: Needs
    window: bool
    due_at: float
    child: "ChildHandle | None" = None
    slot: int = 0  # on its child's board
    begin_by: float = 0.0
    offset: float = 0.0  # the fabric clock's, when it went to its child
    barred: bool = False  # it must not begin
    announced: bool = False  # as running
    output_unread: bool = False  # it has written output while its child was too stuck to read it
    stop: StopCause | None = None
    kill_at: float = 0.0
    calendar: CalendarStack | None = None
    log: LogFilter | None = None
    progress: Update | None = None

    @property
    def began_at(self) -> float:
        """When its code began in its child, or 0."""
        return self.child.board.began[self.slot] if self.child else 0

    def running(self) -> Update:
        """The update that tells of its beginning, on the fabric clock."""
        return Update(self.start.run, self.start.binding, "running", self.began_at + self.offset)


class ChildHandle:
    def __init__(
        self,
        number: int,
        role: Role,
        template: TemplateHandle,
        receive: Callable[["ChildHandle", list[FromChild]], None],
    ) -> None:
        self.number = number
        self.shared = role == "shared"
        self.ready = False
        self.used = False  # it has been given work
        self.retiring = False  # it gets no more work
        self.reserved_for: str | None = None  # a suspect job, which it keeps away from others
        self.idle_since = 0.0
        self.kill_at = 0.0  # once it has been told to exit
        self.killed = False
        self.work: dict[int, Assignment] = {}  # by binding
        self.withdrawn: dict[int, int] = {}  # binding to slot, until the child has passed over it
        self._free_slots = list(range(SLOTS))
        self._template = template
        self._receive = receive
        self._reader: LineReader[FromChild] = LineReader(FromChild)
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            board = Board.allocate()
            theirs.callback(os.close, board)
            self.board = Board(board)
            (orders, their_orders), (control, their_control) = _pair(ours, theirs), _pair(ours, theirs)
            self._output, writer = os.pipe()
            ours.callback(os.close, self._output)
            theirs.callback(os.close, writer)
            os.set_blocking(self._output, False)
            template.fork(number, role, ChildDescriptors(board, their_orders, their_control, self._output, writer))
            ours.pop_all()
            # On macOS, a descriptor that its sender has closed may be lost on the way. So they stay open for now.
            self._in_transit = theirs.pop_all()
        self._orders = Channel(orders)
        self._control = Channel(control, self._read)

    @property
    def room(self) -> int:
        return len(self._free_slots)

    @property
    def first(self) -> Assignment:
        """The attempt that a solo child with work is running, or will run next."""
        return next(iter(self.work.values()))

    def blocked(self, now: float) -> bool:
        """Its event loop, or for a solo child its interpreter, has been stuck for a while."""
        return now - self.board.header[PULSE] > BLOCKED_SECONDS

    def begun(self) -> list[Assignment]:
        return [each for each in self.work.values() if self.board.began[each.slot]]

    def active(self) -> Assignment | None:
        """The attempt whose code a shared child is in, or was in when it died."""
        slot = self.board.header[ACTIVE] - 1
        return next((each for each in self.work.values() if each.slot == slot), None)

    def mark_ready(self) -> None:
        self.ready = True
        self._in_transit.close()

    def give(self, batch: Sequence[Assignment], begin_by: float, offset: float) -> None:
        work, slots = self.work, self._free_slots[-len(batch) :]
        del self._free_slots[-len(batch) :]
        self.used = True
        for assignment, slot in zip(batch, slots, strict=True):
            assignment.child, assignment.slot, assignment.begin_by, assignment.offset = self, slot, begin_by, offset
            work[assignment.start.binding] = assignment
        calendars = {each.start.calendar or "": each.calendar for each in batch if each.calendar}
        self._orders.write(to_line(Orders([each.start for each in batch], slots, begin_by, offset, calendars)))

    def release(self, binding: int) -> Assignment | None:
        """The child has answered for a binding. Gives its assignment, unless that was withdrawn."""
        if binding in self.withdrawn:
            assignment, slot = None, self.withdrawn.pop(binding)
        else:
            assignment = self.work.pop(binding)
            assignment.child, slot = None, assignment.slot
        self.board.began[slot] = self.board.barred[slot] = 0
        self._free_slots.append(slot)
        return assignment

    def withdraw(self, assignment: Assignment) -> None:
        """Take back an attempt that can no longer begin there."""
        del self.work[assignment.start.binding]
        self.withdrawn[assignment.start.binding] = assignment.slot
        assignment.child = None

    def tell(self, message: Message) -> None:
        self._control.write(to_line(message))

    def read_now(self) -> None:
        """Take in what the child has sent so far."""
        self._control.read()

    def unread_output(self) -> str:
        """What lies in the output pipe, which the child reads for itself unless it is stuck or dead."""
        try:
            return clean(os.read(self._output, PIPE_BYTES).decode(errors="replace"))
        except BlockingIOError:
            return ""

    def ask_to_exit(self) -> None:
        self._orders.close()

    def read_to_end(self) -> None:
        """Take in all that a dead child wrote, including what it had yet to send."""
        while self._control.read():
            pass
        self._read(self.board.unsent(self._control.received))

    def close(self) -> None:
        self._orders.close()
        self._control.close()
        self._in_transit.close()
        os.close(self._output)
        self.work.clear()  # a cycle would keep the board and its descriptor, since assignments are never collected

    def _read(self, data: bytes) -> None:
        try:
            messages = self._reader.feed(data)
        except (msgspec.DecodeError, UnicodeError):  # a job has written to a descriptor that is not its own
            self.retiring = True
            self._template.kill(self.number)
        else:
            self._receive(self, messages)


def _pair(ours: contextlib.ExitStack, theirs: contextlib.ExitStack) -> tuple[socket.socket, int]:
    near, far = socket.socketpair()
    return ours.enter_context(near), theirs.enter_context(far).fileno()
