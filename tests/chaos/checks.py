"""The guarantees. Each check takes the evidence of a trial, and yields a sentence for every breach."""

import math
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from tests.chaos.evidence import SPARED
from tests.chaos.jobs import CHILDREN, MAX_RUNTIME, STOP_GRACE

MOST_ATTEMPTS = {"flaky": 2, "sync": 4, "window": math.inf, "close": math.inf}  # any other job has one


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def multiples(period, after, through):
    return range((int(after // period) + 1) * period, int(through) + 1, period)


def period_of(keys):
    return int(keys["when"].removeprefix("every ").removesuffix("s"))


def spans(evidence, name, state):
    """When a schedule was surely in a state, `start`ed or `stop`ped, whatever its clock did."""
    clock = evidence.clock
    changes = [change for change in evidence.changes[name] if change.what in ("start", "stop")]
    for change, following in pairwise(changes):
        if change.what == state:
            yield clock.highest(change.acknowledged), clock.lowest(following.asked)


def expected_firings(evidence, name):
    keys = evidence.schedules[name]
    jitter = int(keys.get("jitter", "0s")[:-1])  # a firing that it still delays when the schedule stops is not due
    return [
        firing
        for since, until in spans(evidence, name, "start")
        for firing in multiples(period_of(keys), since, until - jitter)
    ]


def g1_every_firing_is_accounted_for_once(evidence):
    began = {note.run_id for note in evidence.notes.of("began")}
    fired = grouped((run for run in evidence.runs if run["trigger"] == "schedule"), lambda run: run["schedule"])
    for name, keys in evidence.schedules.items():
        accounts = Counter()
        for run in fired[name]:
            covered = multiples(
                period_of(keys), instant(run["planned_at"]) - 0.5, instant(run["through"] or run["planned_at"])
            )
            accounts.update(covered)
            if len(covered) != run["firings"]:
                yield f"{run['id']} claims {run['firings']} firings, and spans {len(covered)}"
            if keys.get("catch_up") == "all" and run["state"] in ("skipped", "missed"):
                yield f"{run['id']} was {run['state']}, though it catches up on all"
        yield from (f"{name} has {n} records of {firing}" for firing, n in accounts.items() if n > 1)
        yield from (f"{name} has no record of {at}" for at in expected_firings(evidence, name) if at not in accounts)
    for run in evidence.runs:
        if not run["finished_at"]:
            yield f"{run['id']} is stuck: {run['state']}, {run['waiting_for']}"
        elif run["state"] in ("skipped", "missed") and (run["id"] in began or not run["reason"]):
            yield f"{run['id']} is {run['state']} for the reason {run['reason']!r}; it began: {run['id'] in began}"
    ids = Counter(run["id"] for run in evidence.runs)
    yield from (f"{id_} has {count} records" for id_, count in ids.items() if count > 1)
    yield from (f"{id_} began, and has no record" for id_ in began - ids.keys())


def g2_no_attempt_begins_twice_or_early(evidence):
    ended = {(note.run_id, note.attempt) for note in evidence.notes.of("ended")}
    for id_, begun in grouped(evidence.notes.of("began"), lambda note: note.run_id).items():
        job = begun[0].job
        if len({note.attempt for note in begun}) < len(begun) or len(begun) > MOST_ATTEMPTS.get(job, 1):
            yield f"{id_} began as the attempts {[note.attempt for note in begun]}"
        for note in begun:
            if (early := note.planned_at - evidence.clock.highest(note.at)) > 0:
                yield f"{id_} began {early:.3f} s early"
        for note in sorted(begun, key=lambda note: note.attempt)[:-1]:
            if job == "flaky" and (id_, note.attempt) not in ended and note.pid not in evidence.killed:
                yield f"{id_} was tried again, though attempt {note.attempt} had not failed"
            if job == "sync" and note.worker == SPARED:
                yield f"{id_} was tried again, though attempt {note.attempt} came to no harm"


def g3_nothing_acknowledged_is_lost(evidence):
    runs = {run["id"]: run for run in evidence.runs}
    for key, id_ in evidence.acknowledged.items():
        if id_ not in runs:
            yield f"{key} was acknowledged as {id_}, which has no record"
    yield from _results_are_kept(evidence, runs)
    yield from _changes_hold(evidence)
    children = Counter(run["parent"] for run in evidence.runs)
    for run in evidence.runs:
        if run["job"] == "chaos/scan" and run["state"] == "succeeded" and children[run["id"]] != CHILDREN:
            yield f"{run['id']} succeeded, and has {children[run['id']]} of its {CHILDREN} runs"


def _results_are_kept(evidence, runs):
    ends = {(note.run_id, note.attempt): note for note in evidence.notes.of("ended")}
    for run in runs.values():
        end = ends.get((run["id"], run["attempts"]))
        if run["state"] == "succeeded" and run["job"] != "chaos/window" and run["result"] != (end and end.tag):
            yield f"{run['id']} has the result {run['result']!r}, and its job noted {end}"
        if end and run["state"] == "lost" and evidence.killed.isdisjoint((end.worker, end.pid)):
            yield f"{run['id']} is lost, though it ended on {end.worker}, which lived on"


def _changes_hold(evidence):
    clock, fired = evidence.clock, grouped(evidence.runs, lambda run: run["schedule"])
    for since, until in spans(evidence, "paused", "stop"):
        yield from (
            f"{run['id']} fired in a pause" for run in fired["paused"] if since < instant(run["planned_at"]) < until
        )
    edits = [(clock.highest(each.acknowledged), int(each.what)) for each in evidence.changes["edited"][1:-1]]
    for run in fired["edited"]:
        planned_at = instant(run["planned_at"])
        if int(run["params"]["tag"]) < max((tag for at, tag in edits if at < planned_at), default=0):
            yield f"{run['id']} has the parameters from before an acknowledged edit"


def overruns(evidence):
    """For each job that overran, how long its descendant outlived the max runtime and the grace period."""
    pulses = {
        note: evidence.folder / "pulses" / note.run_id for note in evidence.notes.of("began") if note.job == "tree"
    }
    return {
        note: pulse.stat().st_mtime - note.at - MAX_RUNTIME - STOP_GRACE
        for note, pulse in pulses.items()
        if pulse.exists()
    }


def g4_max_runtime_holds(evidence):
    """The black-out fault has already waited for a tree to die with no broker and no scheduler."""
    runs = {run["id"]: run for run in evidence.runs}
    trees = overruns(evidence)
    if not trees:
        yield "no job overran"
    if not evidence.notes.of("asked"):
        yield "no job was asked to stop before it was killed"
    for note in trees:
        if note.run_id in evidence.survivors:
            yield f"a process of {note.run_id} outlived it"
        if note.worker == SPARED and runs[note.run_id]["state"] != "timed_out":
            yield f"{note.run_id} overran, and is {runs[note.run_id]['state']}"


def _was_lost(event):
    return event["state"] == "lost" or " was lost: " in (event.get("reason") or "")


def g5_outages_lose_no_running_job(evidence):
    """One worker suffers only what happens to the broker, the database and the schedulers."""
    for event in evidence.feed:
        if event.get("worker") == evidence.spared_session and _was_lost(event):
            yield f"{event.get('run_id', 'the spared worker')} was lost at {event['at']}"
    vigil = [note.what for note in evidence.notes.read() if note.job == "vigil"]
    states = [run["state"] for run in evidence.runs if run["job"] == "chaos/vigil"]
    if (vigil, states) != (["began", "ended"], ["succeeded"]):
        yield f"the job that ran through every fault noted {vigil}, and is {states}"


def g6_observers_get_every_event(evidence):
    yield from (f"the observer never got {event['key']} at {event['position']}" for event in evidence.unobserved())
    yield from (f"{n} events have the id {id_}" for id_, n in Counter(e["id"] for e in evidence.feed).items() if n > 1)
    stories = grouped((event for event in evidence.feed if event["kind"] == "run"), lambda event: event["run_id"])
    for run in evidence.runs:
        story = stories[run["id"]]
        told = sorted((event["sequence"], event["state"]) for event in story)
        if [number for number, _ in told] != list(range(1, len(told) + 1)) or told[-1:] != [(len(told), run["state"])]:
            yield f"{run['id']} is {run['state']}, and its events are {told}"
        for event in story:
            if (seen := evidence.observed.get(event["id"])) and (seen.sequence, seen.state) not in told:
                yield f"the observer got {seen}, which history does not have"


def runs_keep_out_of_each_others_way(evidence):
    """Overlap, locks and concurrency. An attempt that was given up for lost may still be at work beside the next."""
    lost = {event["run_id"] for event in evidence.feed if event["kind"] == "run" and _was_lost(event)}
    ends = {(note.run_id, note.attempt): note.at for note in evidence.notes.of("ended")}
    begun = [note for note in evidence.notes.of("began") if note.run_id not in lost]
    for prefix in ("skip@", "queue@", "replace@", "all@", "lock-", "single-"):
        for earlier, later in pairwise(note for note in begun if note.run_id.startswith(prefix)):
            if later.at < ends.get((earlier.run_id, earlier.attempt), 0):
                yield f"{later.run_id} began before {earlier.run_id} had ended"
            if prefix in ("queue@", "all@") and later.planned_at < earlier.planned_at:
                yield f"{later.run_id} began after {earlier.run_id}"


def no_process_logs_a_traceback(evidence):
    for log in evidence.folder.glob("*.log"):
        if "Traceback" in log.read_text(errors="replace"):
            yield f"{log} has one"


CHECKS = (
    g1_every_firing_is_accounted_for_once,
    g2_no_attempt_begins_twice_or_early,
    g3_nothing_acknowledged_is_lost,
    g4_max_runtime_holds,
    g5_outages_lose_no_running_job,
    g6_observers_get_every_event,
    runs_keep_out_of_each_others_way,
    no_process_logs_a_traceback,
)
