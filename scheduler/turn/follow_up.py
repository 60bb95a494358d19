"""What follows when runs have ended or are in trouble: alerts and notices, and the runs that waited for them."""

from collections.abc import Mapping, Sequence

from ..rules.run import Run
from ..rules.states import State, Trigger
from ..rules.undone import WHILE_UNFINISHED, Undone, lapses, makes_up_for, sentence, subject_of
from ..store import alerts, families, follow_ups, plans, runs, undone, unfinished
from ..store.alerts import Alert, Notice
from ..store.follow_ups import FollowUp
from .batches import Batch
from .turn import Turn

RUNS_PER_TURN = 2000


def follow_up(turn: Turn, batch: Batch) -> None:
    tx = turn.tx
    rows = follow_ups.take(tx, batch.limit(RUNS_PER_TURN))
    batch.note(row.run for row in rows)
    numbers = {row.run for row in rows}
    outlines, listed = runs.ask_outlines(tx, numbers), undone.ask_of_runs(tx, numbers)
    found = runs.by_number(outlines.get())
    ended = list({row.run: run for row in rows if row.ended and (run := found.get(row.run)) and run.finished}.values())
    troubles = {
        row.run: _trouble(row, found[row.run], turn.now) for row in rows if _still_holds(row, found.get(row.run))
    }
    raised = [alert for _, alert in troubles.values()]
    personal = {run.number: _tell_requester(run) for run in ended if run.trigger == Trigger.MANUAL}
    # A job that skips its work has said that there is none to do.
    done = [run for run in ended if run.state == State.SUCCEEDED or (run.state == State.SKIPPED and run.started_at)]
    keys = {run.plan for run in ended if run.plan}
    latest = {run.plan: run for run in sorted(done, key=lambda run: run.planned_at) if run.plan and lapses(run)}

    active = alerts.ask_active(tx, {alert.identity[0] for alert in (*raised, *personal.values())})
    stood_for = [
        undone.ask_by_id(tx, tenant, (id_ for run in done if run.tenant == tenant for id_ in run.came_from.stands_for))
        for tenant in {run.tenant for run in done if run.schedule and run.origin}
    ]
    lapsing, in_flows = undone.ask_lapsing(tx, latest), plans.ask_in_flows(tx, latest)
    lined_up, followers = unfinished.ask_lined_up(tx, keys), plans.ask_followers(tx, keys)

    entries = {entry.run: entry for asked in (listed, lapsing) for entry in asked.get()}
    replaced = [entries[number] for number in troubles if number in entries]
    entries |= {number: entry for number, (entry, _) in troubles.items()}
    settled = [entries.get(entry.run, entry) for asked in stood_for for entry in asked.get()]
    settled += _settled_by(done, found, entries, latest, in_flows.get())
    under_alert = entries.keys() - {entry.run for entry in settled}  # their requesters see that alert already
    raised += [alert for number, alert in personal.items() if number not in under_alert]
    undone.put(tx, [entry for entry, _ in troubles.values()])
    alerts.raise_all(tx, raised, active.get())
    undone.settle(tx, settled, replaced)
    alerts.announce(
        tx, [_success_notice(run) for run in done if run.state == State.SUCCEEDED and run.rules.notify_on_success]
    )

    plans.wake_in_backlog(tx, keys)
    families.wake_waiting_for(tx, (run.number for run in ended))
    turn.wake(lined_up.get())
    followed = {need.prerequisite for need in followers.get()}
    turn.wake_flows(run for run in ended if run.plan in followed)


def _still_holds(row: FollowUp, run: Run | None) -> bool:
    """Whether the row calls for an alert, and nothing has overtaken it."""
    if row.kind is None or run is None or run.state == State.SUCCEEDED:
        return False
    return not run.finished if row.kind in WHILE_UNFINISHED else row.kind != "lost" or run.state == State.LOST


def _trouble(row: FollowUp, run: Run, now: float) -> tuple[Undone, Alert]:
    assert row.kind is not None and row.message is not None
    # Each lost run waits for a person, so none is gathered with another.
    subject = run.id if row.kind == "lost" else subject_of(run)
    alert = Alert(run.tenant, row.kind, subject, row.message, run.id, run.rules.notify, firings=run.firings)
    cadence = lapses(run) if run.finished else None
    return Undone(run.number, *alert.identity, run.tenant, run.id, run.firings, run.planned_at, now, cadence), alert


def _settled_by(
    done: Sequence[Run],
    found: Mapping[int, Run],
    entries: Mapping[int, Undone],
    latest: Mapping[str, Run],
    in_flows: set[str],
) -> list[Undone]:
    """`latest` has each plan's latest firing among the runs that are `done`."""
    own = {run.number for run in done}
    return [
        entry
        for number, entry in entries.items()
        if number in own
        or (entry.kind in WHILE_UNFINISHED and number in found and found[number].is_called_off)
        or (entry.kind == "lost" and number in found and found[number].state in (State.RUNNING, State.STOPPING))
        or (entry.key in latest and makes_up_for(latest[entry.key], entry, entry.key in in_flows))
    ]


def _tell_requester(run: Run) -> Alert:
    return Alert(run.tenant, "ended", run.id, sentence(run), run.id, recipient=run.came_from.actor)


def _success_notice(run: Run) -> Notice:
    return Notice(run.tenant, run.rules.notify, "success", f"{subject_of(run)} succeeded", f"Run {run.id}")
