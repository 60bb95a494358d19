"""Printing runs and their events."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ....config import answers
from ...client.errors import ApiError
from ...wording import counted, lock_sentence, tally
from .output import Styled, cell_text, print_json, print_table, say, state, warn
from .times import moment, span

if TYPE_CHECKING:
    from ...client.blocking import Client

SHOWN_RUNS = 20
MAX_DETAIL = 200


def print_runs(runs: list[answers.Run], as_json: bool, zone: str = "UTC") -> None:
    if as_json:
        print_json(runs)
        return
    rows = (
        [each["id"], state(each["state"]), moment(each["planned_at"], zone), span(each["duration"]), remark(each)]
        for each in runs
    )
    print_table(["run", "state", "planned", "took", "outcome"], rows, empty="No runs.", remarks=True)


def remark(found: answers.Run) -> str:
    text = found["reason"] or progress_text(found) or cell_text(found["result"])
    text = f"(trial) {text}" if found["trial"] else text
    return f"(attempt {found['attempts']}) {text}" if found["attempts"] > 1 else text


def print_made(answer: answers.Backfilled, dry_run: bool, as_json: bool) -> None:
    """The runs of a backfill, or of a date of a flow."""
    if as_json:
        print_json(answer)
        return
    runs = answer["runs"]
    shown = runs if dry_run else runs[:SHOWN_RUNS]
    for run_id in shown:
        say(run_id)
    if len(shown) < len(runs):
        say(f"... and {len(runs) - len(shown):,} more, which --json lists")
    left_out = tally(answer["left_out"])
    made = f"{'Would make' if dry_run else 'Made'} {counted(len(runs), 'run')}"
    say(f"{made}; left out {left_out}." if left_out else f"{made}.")
    if answer["left_out"].get("lost"):
        say("A lost run may have done its work. To repeat one, give its id with --lost.")


def lock_text(lock: answers.KeptLock | None) -> str:
    if lock is None:
        return ""
    until = f" It is free by {moment(lock['until'])}." if lock["until"] else ""
    return "\n".join([f"{lock_sentence(lock)}.{until}", *lock["waiting_runs"]])


def pause_text(pause: answers.JobPause) -> str:
    until = f", until {moment(pause['until'])}" if pause["until"] else ""
    text = f"{'in all tenants ' * pause['all_tenants']}by {pause['by']} on {moment(pause['at'])}{until}"
    return f"{text}: {pause['note']}" if pause["note"] else text


def progress_text(found: answers.Run) -> str:
    if not found["progress"] or found["finished_at"]:
        return ""
    fraction, note = found["progress"]["fraction"], found["progress"]["note"]
    return f"{'' if fraction is None else f'{fraction:.0%}'} {note or ''}".strip()


def report_start(client: "Client", run_id: str, wait: bool, as_json: bool) -> None:
    """Print the id of a run that was just asked for; with `wait`, also how it ended."""
    if not as_json:
        say(run_id)
    elif not wait:
        print_json(client.run(run_id))
    with suppress(ApiError):  # the run is made, whether or not it can be read
        if (found := client.run(run_id))["waiting_for"] == "pause":
            warn(f"the run waits: {found['reason']}")
    if wait:
        ended = client.wait(run_id)
        if as_json:
            print_json(ended)
        report_end(ended["state"], ended["result"], ended["reason"], quiet=as_json)


def report_end(outcome: str, result: object, reason: str | None, *, quiet: bool) -> None:
    """Anything but success is an error."""
    if outcome != "succeeded":
        raise ValueError(f"the run ended as {outcome}: {reason}" if reason else f"the run ended as {outcome}")
    if not quiet:
        say(state(outcome), "" if result is None else f": {cell_text(result)}")


def print_event(event: Mapping[str, Any], subject: str) -> None:
    detail = " ".join((event.get("reason") or cell_text(event.get("result"))).split())[:MAX_DETAIL]
    if event.get("attempt", 1) > 1:
        detail = f"(attempt {event['attempt']}) {detail}"
    at = Styled(f"{datetime.fromisoformat(event['at']):%H:%M:%S}", "faint")
    rest = f"{' ' * (9 - len(event['state']))}  {subject}  {detail}"
    say(at, "  ", state(event["state"]), rest.rstrip())
