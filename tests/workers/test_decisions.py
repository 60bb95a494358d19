"""The worker's pure decisions."""

import itertools
import pickle
import random
from collections import deque
from types import SimpleNamespace

import pytest

from jobfabric.broker.messages import MAX_MESSAGE_BYTES, VERSION, Claim, Enqueue, Report, Update, decode_report
from jobfabric.workers.common.text import LogFilter
from jobfabric.workers.plugin.secrets import variable_name
from jobfabric.workers.service.claims import Timings
from jobfabric.workers.service.outbox import MAX_IN_FLIGHT, Outbox
from jobfabric.workers.service.placement import place_shared, place_solo
from jobfabric.workers.service.session_state import FabricClock, Lease, RepeatFilter


def test_the_repeat_filter_agrees_with_a_set():
    chance, repeats, seen = random.Random(1), RepeatFilter(), set()
    for step in range(5000):
        binding = max(1, step // 4 + chance.randint(-20, 20))
        assert repeats.admit(binding) == (binding not in seen)
        seen.add(binding)
        assert repeats.highest == max(seen)


def test_a_binding_that_never_comes_does_not_make_the_repeat_filter_grow():
    repeats = RepeatFilter()
    assert all(map(repeats.admit, range(2, 10_000)))
    assert len(pickle.dumps(repeats)) < 200


def test_the_clock_takes_the_quickest_command_and_follows_steps():
    clock = FabricClock(0)
    for sent_at, now, offset in [
        (1000, 10.5, 989.5),
        (1001, 11.25, 989.75),  # quicker
        (1002, 14, 989.75),  # slower
        (5000, 15, 4985),  # a step forward
        (100, 16, 4985),
        (107, 23, 84),  # a step back, once the older samples have run out
        (108, 5000, -4892),  # the latest always counts
    ]:
        clock.observe(sent_at, now)
        assert clock.offset == offset


def test_the_lease_runs_from_the_first_sending_of_a_committed_report():
    lease = Lease(30)
    lease.open(0)
    lease.sent(1, 5)
    lease.sent(2, 10)
    assert lease.expires_at == 30
    lease.committed([2])
    lease.committed([1, 99])
    assert lease.expires_at == 40


def measured(answer, **jobs):
    """Timings of `def` jobs, each given as its seconds and its number of runs."""
    timings = Timings()
    timings.answered(answer)
    for job, (seconds, runs) in jobs.items():
        for _ in range(runs):
            timings.record(job, seconds, shared=False)
    timings.refresh(0)
    return timings


@pytest.mark.parametrize("answer", [0.005, 0.01, 0.05])
@pytest.mark.parametrize("seconds", [0.001, 0.02, 0.1, 0.5])
def test_a_claim_covers_two_answers_and_less_than_a_second_of_work(answer, seconds):
    claim = measured(answer, nap=(seconds, 50)).claim(16, {"nap": 16}, 0)
    assert (claim.short, claim.processes) == (["nap"], 0)
    assert max(16, 2 * answer * 16 / seconds) <= claim.ahead <= 16 / seconds


def test_nothing_is_fetched_ahead_where_it_would_gain_nothing_or_be_stranded():
    assert measured(0.05, slow=(2, 9)).claim(8, {}, 100) == Claim(8, 100)
    assert measured(0.001, slow=(0.5, 9)).claim(8, {}, 100) == Claim(8, 100)
    timings = measured(0.01, tiny=(0, 1000), rare=(0.5, 3))
    assert timings.claim(8, {}, 100) == Claim(8, 100, 5000, ["tiny"], ["tiny"])
    assert timings.claim(8, {"window": 8}, 100) == Claim(0, 100)
    assert timings.claim(0, {"tiny": 30}, 100) == Claim(0, 100)  # its own attempts have turned out long


def test_a_backlog_of_short_attempts_leaves_processes_for_other_jobs():
    timings = measured(0.01, brief=(0.02, 50))
    claim = timings.claim(8, {"brief": 20, "slow": 3}, 0)
    assert (claim.processes, claim.ahead) == (5, 12)
    assert timings.claim(8, {"brief": 20, "slow": 8}, 0).processes == 0
    assert timings.claim(8, {"brief": 500}, 0) == Claim(short=["brief"])


def test_only_what_can_begin_within_a_second_stays_on_the_worker():
    timings = measured(0.01, nap=(0.3, 50))
    assert [timings.can_wait(["nap"] * 20, processes) for processes in (0, 1, 4)] == [0, 4, 14]
    assert timings.can_wait(["slow", "nap"], 1) == 1
    assert [timings.is_long("nap", seconds) for seconds in (0.4, 0.7)] == [False, True]


@pytest.mark.parametrize("seed", range(10))
def test_the_outbox_loses_nothing_and_sends_outcomes_last(seed):
    chance, outbox, numbers = random.Random(seed), Outbox(), itertools.count(1)
    records = dict.fromkeys(range(1, 30), 0)  # characters of log, and enqueues
    live, stored, outcomes, wire, confirmed = list(records), {}, set(), [], 0
    outbox.held.update(live)
    for now in range(100_000):
        if live:
            binding, act = chance.choice(live), chance.random()
            if act < 0.1:
                outbox.update(Update(binding, binding, "succeeded"))
                live.remove(binding)
            elif act < 0.5:
                size = chance.choice([1, 1, 60_000])
                outbox.log(binding, binding, "\1" * size)
                records[binding] += size
            else:
                outbox.record(Enqueue(binding, binding, f"id-{now}", "g/j"))
                records[binding] += 1
        elif outbox.settled:
            break
        if outbox.sendable and chance.random() < 0.3:
            wire.append(outbox.pack(Report(VERSION, "s", next(numbers), 0), now))
        wire += outbox.overdue(now)
        assert len(outbox.in_flight) <= MAX_IN_FLIGHT
        if not wire or chance.random() < 0.5:
            continue
        body = wire.pop(chance.randrange(len(wire)))
        assert len(body) < MAX_MESSAGE_BYTES
        if chance.random() < 0.3:
            continue
        report = decode_report(body)
        stored.update({(part.binding, part.part): len(part.text) for part in report.logs})
        stored.update({(enqueue.binding, enqueue.id): 1 for enqueue in report.enqueues})
        for update in report.updates:
            assert sum(size for key, size in stored.items() if key[0] == update.binding) == records[update.binding]
            outcomes.add(update.binding)
        confirmed += outbox.commit([report.number]).total()
    assert (outcomes, outbox.held) == (set(records), set())
    assert confirmed == sum(isinstance(name, str) for _, name in stored)


def test_an_hours_outage_does_not_flood_the_queue():
    outbox = Outbox()
    outbox.update(Update(1, 1, "succeeded"))
    outbox.pack(Report(VERSION, "s", 1, 0), 0)
    assert sum(len(outbox.overdue(now)) for now in range(3600)) < 70
    assert len(outbox.overdue(3602, overtaken_by=2)) == 1


def attempts(jobs):
    return [SimpleNamespace(start=SimpleNamespace(job=job)) for job in jobs]


def child(jobs=""):
    return SimpleNamespace(work=dict(enumerate(attempts(jobs))))


def spelled(placed):
    return ["".join(each.start.job for each in batch) for _, batch in placed]


def test_only_brief_attempts_queue_inside_a_child():
    waiting = deque(attempts("ssLLL"))
    assert spelled(place_solo(waiting, [child(), child(), child("s")], {"s": 0.001})) == ["ss", "L"]
    assert len(waiting) == 2
    assert spelled(place_solo(deque(attempts("sss")), [child("s"), child()], {"s": 0.03})) == ["s", "s"]
    assert spelled(place_solo(deque(attempts("ssss")), [child(), child()], {"s": 0.00002})) == ["ssss"]


def test_async_jobs_share_a_child_only_when_they_must():
    placed, left = place_shared(attempts("LLs"), [child("L"), child()], {"s": 0.001}, can_grow=True)
    assert (sorted("".join(spelled(placed))), len(left)) == (["L", "s"], 1)
    placed, left = place_shared(attempts("LLL"), [child("L"), child()], {}, can_grow=False)
    assert (sorted(spelled(placed)), left) == (["L", "LL"], [])


def test_no_two_tenants_and_groups_share_a_variable():
    names = ["".join(letters) for size in (1, 2, 3) for letters in itertools.product("uh-_", repeat=size)]
    owners = {}
    for pair in itertools.product(names, repeat=2):
        for secret in ("u", "_u", "u__u", "-"):
            assert owners.setdefault(variable_name(*pair, secret), pair) == pair
    assert variable_name("default", "queue-manager", "api-key") == "JOBFABRIC_SECRET_DEFAULT__QUEUE_MANAGER__API_KEY"


def test_a_secret_is_masked_wherever_the_stream_is_cut():
    text = "x abab abac ab"
    for cuts in itertools.combinations(range(len(text)), 2):
        log = LogFilter()
        log.hide("abac")
        pieces = [log.feed(text[low:high]) for low, high in itertools.pairwise([0, *cuts, len(text)])]
        assert "".join(pieces) + log.finish() == "x abab ******** ab"
