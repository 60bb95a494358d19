"""A plan is what firing needs to know of a schedule, and how far it has come."""

from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

import msgspec

from ...timetable import Blackouts, Timetable, get_zone, next_wall_time
from .blackouts import read_blackouts
from .moves import Course, Move, Moves, read_moves
from .one_offs import with_one_offs
from .policy import Policy, read_policy
from .run import Run, run_id
from .states import Hold, Trigger

# Why a plan's next firing lies in the past. The numbers are stored.
ON_TIME, OUTAGE, BACKLOG = range(3)

PREPARE_SECONDS = 10.0  # a run is made up to this long before it is due, so that a burst finds its rows written
SLOT_PATIENCE = 300.0  # a firing that waits this long for a slot raises an alert
FLOW_PATIENCE = 12 * 3600.0  # and a run that waits this long for a step, a signal or an approval


class Plan(msgspec.Struct, gc=False):
    """The fields are in the order of the `plans` table."""

    key: str
    tenant: str
    name: str
    job: str
    state: str = "scheduled"  # or paused, disabled, expired, error
    reason: str | None = None
    timing: str | None = None  # see `Catalog.timetable`
    policy: str = "{}"
    params: str = "{}"
    jitter: float = 0.0
    active_since: float | None = None  # None while it does not fire
    stale_after: float | None = None
    halted: str | None = None  # what the job said when it asked for no more runs
    pruned_through: float | None = None  # runs up to this planned time may have been deleted
    held: bool = False  # by a pause or a halt, so its runs that have not begun wait
    pauses: int = 0  # how often it has been held
    moves: str | None = None
    next_at: float | None = None  # the first firing that has no record yet
    due_at: float | None = None
    look_at: float | None = None
    fired_at: float = 0.0  # no firing up to here may be planned again, even if the clock goes back
    prepared_at: float | None = None  # the firing whose run was made ahead of time, and can still be taken back
    lag: int = ON_TIME
    skips: int = 0  # in a row
    stretch: int | None = None  # the record of missed firings that is still growing
    followed: bool = False  # by another plan
    blackouts: str | None = None
    one_offs: str | None = None
    # No unfinished run that firing has made was planned before this. Retries and the like are looked for apart.
    unfinished_from: float = 0.0

    @property
    def rules(self) -> Policy:
        return read_policy(self.policy)

    @property
    def moved(self) -> Moves:
        return read_moves(self.moves)

    @property
    def irregular(self) -> tuple[Move, ...]:
        """Its moves, and what people have skipped or moved."""
        return with_one_offs(self.moves, self.one_offs) if self.one_offs else self.moved.coming

    def course(self, timetable: Timetable, done: Mapping[int, str] | None = None) -> Course:
        return Course(timetable, self.irregular, done) if self.moves or self.one_offs else Course(timetable)

    @property
    def blacked_out(self) -> Blackouts:
        return read_blackouts(self.blackouts)

    @property
    def failures(self) -> list[str]:
        """The keys of the plans that it names in `after_failure`."""
        return [f"{self.tenant}/{name}" for name in self.rules.after_failure]

    @property
    def inputs(self) -> list[str]:
        """The keys of all the plans that it follows."""
        return [f"{self.tenant}/{name}" for name in self.rules.after] + self.failures

    @property
    def needs(self) -> list[str]:
        """Those, and the keys of its signals."""
        return self.inputs + [signal_key(self.tenant, name) for name in self.rules.signals]

    @property
    def accounted_through(self) -> float:
        return max(self.fired_at, self.prepared_at or 0.0)

    def past_pause(self, asked_for: bool) -> int:
        """For a new run. What a person asks for during a pause is not held back by it."""
        return self.pauses - (self.held and not asked_for)

    def upcoming(self, now: float) -> float | None:
        """The next firing as a person sees it, whether or not its run is already made."""
        return self.prepared_at if self.prepared_at and self.prepared_at + self.jitter > now else self.next_at

    def aim_at(self, firing: float | None, previous: float | None = None) -> None:
        """Make `firing` the next one. After a `previous` one, its run is given half the gap to finish first."""
        self.next_at = firing
        if firing is None:
            self.due_at = self.look_at = None
            self.lag = ON_TIME
        else:
            lead = PREPARE_SECONDS if previous is None else min(PREPARE_SECONDS, (firing - previous) / 2)
            self.due_at = firing + self.jitter
            self.look_at = self.due_at - lead

    def new_run(self, trigger: Trigger, planned_at: float, business_date: str, ready_at: float | None = None) -> Run:
        """The turn gives it its number."""
        rules = self.rules
        run = Run(
            0,
            self.tenant,
            run_id(self.name, planned_at),
            self.name,
            self.job,
            trigger,
            planned_at,
            business_date,
            self.params,
            self.policy,
            ends_at=window_end(rules, ready_at or planned_at),
            ready_at=ready_at or planned_at,
            leads=self.followed,
        )
        if trigger not in (Trigger.SCHEDULE, Trigger.CHAIN):
            run.policy, run.past_pause = _by_hand(self.policy), self.pauses
        else:
            run.past_pause = self.past_pause(asked_for=False)
            run.slow_at = run.ready_at + self.jitter + SLOT_PATIENCE
            if rules.finish_within is not None:
                run.alarm_at = planned_at + rules.finish_within
        if rules.waits:
            hold_for_flow(run)
        return run


def hold_for_flow(run: Run) -> None:
    """Have a run wait for what its policy names, if anything."""
    rules = run.rules
    run.hold = Hold.FLOW if rules.waits else Hold.FREE
    run.slow_at = max(run.ready_at, run.planned_at) + FLOW_PATIENCE if rules.waits else None


def signal_key(tenant: str, name: str) -> str:
    """No schedule has such a key."""
    return f"{tenant}/signal:{name}"


@lru_cache(maxsize=64)
def _by_hand(policy: str) -> str:
    return read_policy(policy).by_hand().to_text()


def window_end(rules: Policy, opens_at: float) -> float | None:
    if not rules.window:
        return None
    ends: list[float] = [next_wall_time(rules.until, rules.zone, opens_at)] if rules.until else []
    if rules.max_runtime is not None:
        ends.append(opens_at + rules.max_runtime)
    return min(ends, default=None)


def local_date(instant: float, zone: str) -> str:
    return datetime.fromtimestamp(instant, get_zone(zone)).date().isoformat()
