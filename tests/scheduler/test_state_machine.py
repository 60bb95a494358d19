"""A run's transitions under any order of events, beside a model of what its workers really did.

Every update that a worker has ever made may arrive at any time, any number of times, or never.
"""

from copy import copy
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from jobfabric.broker.messages import Update
from jobfabric.scheduler.rules import transitions
from jobfabric.scheduler.rules.policy import Policy
from jobfabric.scheduler.rules.run import EVERY_PAUSE, Run
from jobfabric.scheduler.rules.states import Hold

PLANNED = 1000.0
FAILURES = ("failed", "timed_out")
BOUND = ("starting", "running", "stopping")


@dataclass
class Attempt:
    """One binding, as its worker knows it."""

    session: str
    binding: int
    began_at: float | None = None
    outcome: str | None = None
    retry: bool = True
    given_up: bool = False  # the scheduler has called it lost
    heard: bool = False  # the scheduler has taken in its outcome


class RunMachine(RuleBasedStateMachine):
    @initialize(
        retries=st.integers(0, 2),
        kind=st.sampled_from([{}, {}, {"idempotent": True}, {"window": True}]),
        overlap=st.sampled_from(["allow", "queue"]),
    )
    def fire(self, retries, kind, overlap):
        self.policy = Policy(retries=retries, retry_delay=1, overlap=overlap, **kind)
        self.run = Run(1, "t", "s@1", "s", "g/j", "schedule", PLANNED, "", "{}", self.policy.to_text())
        self.run.ready_at = self.now = PLANNED
        self.attempts = []
        self.sent = []
        self.asked_again = False  # by a person, since the last attempt that may have begun
        self.called_off = False  # by a person, who has not asked for it since
        self.must_wait = False  # for the other runs of its schedule

    @rule(seconds=st.sampled_from([3, 60, -20]))
    def the_clock_moves(self, seconds):
        self.now += seconds

    @precondition(lambda self: self.run.state == "waiting")
    @rule(session=st.sampled_from("ab"), begins=st.booleans())
    def a_scheduler_binds_it(self, session, begins):
        assert not self.called_off
        assert self.run.ready_at >= PLANNED
        assert self.run.hold == (Hold.OVERLAP if self.must_wait else Hold.FREE)
        assert self.asked_again or self.policy_allows_another()
        transitions.free(self.run, self.now)
        self.now = max(self.now, self.run.ready_at)
        self.must_wait = False
        binding = 1 + sum(each.session == session for each in self.attempts)
        self.attempts.append(Attempt(session, binding))
        transitions.bind(self.run, session, binding, self.now)
        if begins:
            self.begin(self.attempts[-1])

    def policy_allows_another(self):
        # An attempt counts unless the scheduler has heard that it never began.
        counted = [each for each in self.attempts if not (each.heard and each.outcome == "returned")]
        if not counted:
            return True
        last = counted[-1]
        if last.heard and last.outcome in FAILURES:
            return (
                last.retry and sum(each.heard and each.outcome in FAILURES for each in counted) <= self.policy.retries
            )
        if last.heard:
            return last.outcome == "interrupted" or (last.outcome == "stopped" and self.policy.idempotent)
        losses = sum(each.given_up for each in counted)
        return last.given_up and (self.policy.window or (self.policy.idempotent and losses <= transitions.MAX_LOSSES))

    def under_way(self):
        return [each for each in self.attempts if each.outcome is None]

    def begin(self, attempt):
        attempt.began_at = self.now
        self.sent.append((attempt, Update(1, attempt.binding, "running", self.now)))

    @precondition(under_way)
    @rule(data=st.data(), retry=st.booleans(), arrives=st.booleans())
    def a_worker_ends_an_attempt(self, data, retry, arrives):
        attempt = data.draw(st.sampled_from(self.under_way()))
        outcomes = ["returned"]
        if attempt.began_at is not None:
            outcomes = [*FAILURES, "succeeded", "stopped", "skipped", "lost", *["interrupted"] * self.policy.window]
        attempt.outcome, attempt.retry = data.draw(st.sampled_from(outcomes)), retry
        update = Update(1, attempt.binding, attempt.outcome, attempt.began_at, self.now, retry=retry)
        self.sent.append((attempt, update))
        if arrives:
            self.deliver(attempt, update)

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def an_update_arrives(self, data):
        self.deliver(*data.draw(st.sampled_from(self.sent)))

    def deliver(self, attempt, update):
        run = self.run
        if not transitions.is_heeded(run, attempt.session, update.binding):
            assert attempt.heard or attempt is not self.attempts[-1]
            return
        assert attempt is self.attempts[-1] and not attempt.heard
        was_bound, was_finished = run.state in BOUND, run.finished
        transitions.report(run, update, self.now)
        attempt.given_up |= was_bound and update.state == "lost"
        attempt.heard = run.binding is None
        self.must_wait |= was_finished and not run.finished
        # One that has never begun lines up again, as a pause may have come meanwhile.
        self.must_wait |= update.state == "returned" and run.state == "waiting" and run.past_pause != EVERY_PAUSE
        if was_bound and update.state not in ("running", "returned", "lost"):
            self.asked_again = False
        if update.state == "succeeded":
            assert run.state == "succeeded"
        if run.binding is not None:
            once = copy(run)
            transitions.report(run, update, self.now + 1)
            assert run == once

    @precondition(lambda self: self.run.state in BOUND)
    @rule()
    def its_session_is_lost(self):
        self.attempts[-1].given_up = True
        transitions.lose(self.run, self.now, "silence")

    @precondition(lambda self: not self.run.finished)
    @rule()
    def someone_stops_it(self):
        transitions.stop(self.run, self.now, "stopped by ada")
        self.called_off = True

    @precondition(lambda self: self.run.state == "lost")
    @rule()
    def someone_resolves_it(self):
        self.run.move("failed", self.now, "resolved by ada")
        self.called_off = True

    @precondition(lambda self: self.run.finished)
    @rule()
    def someone_retries_it(self):
        transitions.reopen(self.run, self.now, "retried by ada", Policy())
        self.asked_again, self.called_off = True, False
        self.must_wait = True

    @invariant()
    def the_count_leaves_out_only_what_never_began(self):
        assert self.run.attempts == sum(not (each.heard and each.outcome == "returned") for each in self.attempts)

    @invariant()
    def a_bound_run_has_a_binding_that_a_worker_can_still_end(self):
        if self.run.state in BOUND:
            assert (self.run.session, self.run.binding) == (self.attempts[-1].session, self.attempts[-1].binding)

    @invariant()
    def a_run_that_was_called_off_never_waits_again(self):
        assert not (self.called_off and self.run.state == "waiting")

    @invariant()
    def its_story_ends_in_its_state(self):
        run = self.run
        assert (run.steps[-1].state if run.steps else "waiting") == run.state
        assert (run.finished_at is not None) == run.finished


TestRunMachine = RunMachine.TestCase
TestRunMachine.settings = settings(max_examples=300, stateful_step_count=25, derandomize=True, deadline=None)
