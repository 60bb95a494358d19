"""Takes in news for flows: the runs that were woken, and the signals that jobs give."""

from datetime import date

from ..flows import FlowRecords
from ..rules.flows import Firing
from ..rules.plan import signal_key
from ..rules.run import Run
from ..rules.states import Trigger
from ..store import audit, flows, follow_ups, runs
from ..store.alerts import Alert
from ..store.follow_ups import Wake
from ..store.set_aside import Step
from .batches import Batch
from .flows import Advance
from .turn import Turn

WAKES_PER_TURN = 500
STEPS_PER_TURN = 2000  # over all the firings of one turn


def advance_woken(turn: Turn, batch: Batch) -> None:
    wakes = follow_ups.take_woken(turn.tx, batch.limit(WAKES_PER_TURN), Step.FLOWS)
    batch.note(wake.run or 0 for wake in wakes)
    outlines = runs.ask_outlines(turn.tx, {wake.run for wake in wakes if wake.run})
    records = FlowRecords(turn.tx, turn.catalog, {wake.plan.partition("@")[0] for wake in wakes})
    for wake in {wake for wake in wakes if "@" in wake.plan}:
        _hear_signal(turn, records, wake, runs.by_number(outlines.get()).get(wake.run or 0))
    woken, firings, steps = [], set[tuple[str, Firing]](), 0
    for run in runs.by_number(outlines.get()).values():
        if run.plan is None or run.plan not in records.flows.plans or run.trigger == Trigger.CLOSE:
            continue
        together = records.flows.together(run.plan)
        if (firing := (together[0], records.flows.firing_of(run))) in firings or steps < STEPS_PER_TURN:
            steps += len(together) * (firing not in firings)
            firings.add(firing)
            woken.append(run)
        else:
            turn.wakes.add(Wake(run.plan, run.number))
    advance = Advance(turn, records)
    advance.look_at(woken)
    advance.save()


def take_signal(turn: Turn, giver: Run, name: str, day: date) -> None:
    """A signal from a job. A serial turn does the rest, as only that sees every run that has begun to wait for it."""
    key = signal_key(giver.tenant, name)
    flows.put_signals(turn.tx, [flows.Signal(key, day.isoformat(), turn.now, giver.id)])
    turn.wakes.add(Wake(f"{key}@{day}", giver.number))
    turn.audit.append(audit.Entry(giver.tenant, giver.id, "signal.give", name, None, audit.text({"date": str(day)})))


def _hear_signal(turn: Turn, records: FlowRecords, wake: Wake, giver: Run | None) -> None:
    """The job has gone on, so a signal that would have been refused raises an alert."""
    key, _, day = wake.plan.partition("@")
    flows.wake_for_signal(turn.tx, key, day)
    steps = (plan for plan in records.flows.plans.values() if key in plan.needs)
    if giver and not any(records.fires_on(plan.key, date.fromisoformat(day)) for plan in steps):
        name = key.partition(":")[2]
        why = f"Run {giver.id} gave the signal {name} for {day}, but no schedule waits for it on that date"
        turn.alerts.append(Alert(giver.tenant, "signal", name, why, giver.id, giver.rules.notify))
