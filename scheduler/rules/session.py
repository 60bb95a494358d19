"""A worker's session, and how much it can be given."""

from functools import lru_cache

import msgspec

from ...broker.messages import CLAIM_SECONDS, Report

PRESENT = ("live", "draining")
BYTES_ON_THE_WAY = 16 * 2**20  # of parameters, to one worker; more would wait in the broker until their starts are void


class Offer(msgspec.Struct):
    """What a session can run. It is fixed for the session's life."""

    labels: frozenset[str]
    jobs: dict[str, str]  # the digest of each job's spec


class Session(msgspec.Struct, gc=False):
    """The fields are in the order of the `sessions` table."""

    id: str
    host: str
    pid: int
    broker_user: str | None
    offer: str
    started_at: float
    machine: str | None = None  # equal for workers that can see each other's processes
    state: str = "live"  # or draining, left, lost
    seen_at: float = 0.0
    reported: int = -1
    bound: int = 0  # the latest binding
    received: int = 0  # the latest that is known to be no longer on its way
    void_through: int = 0
    claimed_at: float = 0.0
    processes: int = 0
    shared: int = 0
    ahead: int = 0
    short: str = "[]"
    instant: str = "[]"
    drained_by: str | None = None  # it is `draining` for as long as this is set, whatever it reports

    def reachable(self, now: float, lease: float) -> bool:
        """Whether firings can count on it. One that is out of reach is not yet lost: the broker may be down."""
        return self.state == "live" and now - self.seen_at <= lease

    def hear(self, report: Report, now: float) -> None:
        """Take the claim of a report that is newer than all before it."""
        self.reported, self.seen_at, self.claimed_at = report.number, now, min(report.at, now)
        self.bound = max(self.bound, report.received)  # a restored database is behind the worker
        self.received = max(report.received, self.void_through)
        on_the_way = self.bound - self.received
        claim = report.claim
        self.processes = max(0, claim.processes - on_the_way)
        self.shared = max(0, claim.shared - on_the_way)
        self.ahead = max(0, claim.ahead - on_the_way)
        self.short = msgspec.json.encode(claim.short).decode()
        self.instant = msgspec.json.encode(claim.instant).decode()

    def claims_at(self, instant: float) -> bool:
        # A claim from the future was made before the clock stepped back.
        return self.state == "live" and 0 <= instant - self.claimed_at <= CLAIM_SECONDS

    @property
    def has_room(self) -> bool:
        return bool(self.processes or self.shared or self.ahead)

    def slots(self, shared: bool) -> int:
        return self.shared if shared else self.processes

    def room_ahead(self, job: str) -> int:
        return self.ahead if job in _read_jobs(self.short) else 0

    def takes_allotments(self, job: str) -> bool:
        return job in _read_jobs(self.instant)

    def take(self, shared: bool, size: int) -> int:
        """Use up one place of the claim for a run with parameters of this size, and give the new binding."""
        if not self.slots(shared):
            self.ahead -= 1
        elif shared:
            self.shared -= 1
        else:
            self.processes -= 1
        self.bound += 1
        if (self.bound - self.received) * size > BYTES_ON_THE_WAY:
            self.processes = self.shared = self.ahead = 0
        return self.bound


@lru_cache(maxsize=256)
def _read_jobs(text: str) -> frozenset[str]:
    return msgspec.json.decode(text, type=frozenset[str])
