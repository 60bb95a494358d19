"""`jobfabric flow`."""

import time
from datetime import date, datetime

import click

from ...config import answers
from .shared.base import connect, group
from .shared.options import date_option, json_option, only_list_option, schedule_names
from .shared.output import Styled, print_fields, print_json, print_table, say, state
from .shared.run_output import print_made, remark
from .shared.times import moment, span

LOOK_SECONDS = 0.5

step_argument = click.argument("step", shell_complete=schedule_names)
wait_option = click.option("--wait", is_flag=True, help="Wait until the flow has succeeded, or exit 1 once it cannot.")


@group(examples=["flow show load --date 2027-01-25", "flow rerun value --date 2027-01-25 --dry-run"])
def flow() -> None:
    """See and steer schedules that follow each other. A flow is known by any of its steps."""


@flow.command("list", examples=["flow list"])
@json_option
def list_(as_json: bool) -> None:
    """List the flows, each with its latest firing."""
    found = connect().flows()
    if as_json:
        print_json(found)
        return
    rows = (
        [each["name"], each["date"], each["state"] and state(each["state"]), ", ".join(each["steps"])] for each in found
    )
    print_table(["flow", "latest", "state", "steps"], rows, empty="No flows; `after` makes one.", remarks=True)


@flow.command(examples=["flow show load", "flow show pay --date 2027-01-25"])
@step_argument
@date_option("The business date. Default that of the latest firing.")
@json_option
def show(step: str, day: datetime | None, as_json: bool) -> None:
    """Show each step of a flow for one date, and when it will finish."""
    client = connect()
    found = client.flow(step, day and day.date())
    if as_json:
        print_json(found)
        return
    zone = client.schedule(found["name"])["zone"]
    signals = (
        f"{each['name']}: "
        + (f"given by {each['given_by']}, {moment(each['given_at'], zone)}" if each["given_at"] else "not given")
        for each in found["signals"]
    )
    print_fields(
        {
            "flow": Styled(found["name"], "strong"),
            "date": found["date"],
            "state": state(found["state"]) if found["state"] else "nothing is on record for that date",
            "signals": "\n".join(signals),
            "finishes": found["finishes_at"] and f"{moment(found['finishes_at'], zone)} at the earliest",
            "critical path": " -> ".join(found["critical_path"]),
        }
    )
    say()
    print_table(
        ["step", "state", "run", "took", "outcome"],
        (_row(each, zone) for each in found["steps"]),
        empty="",
        remarks=True,
    )


def _row(step: answers.FlowStep, zone: str) -> list[object]:
    if run := step["run"]:
        return [step["name"], state(run["state"]), run["id"], span(run["duration"]), remark(run)]
    return [step["name"], None, None, None, step["due_at"] and f"it is due at {moment(step['due_at'], zone)}"]


@flow.command(examples=["flow run load --date 2027-01-25"])
@step_argument
@date_option("The business date.", required=True)
@only_list_option
@wait_option
@json_option
def run(step: str, day: datetime, dry_run: bool, wait: bool, as_json: bool) -> None:
    """Run the steps that have not succeeded for a date. The clock then makes no other runs for it."""
    print_made(connect().run_flow(step, day.date(), dry_run=dry_run), dry_run, as_json)
    if wait and not dry_run:
        _wait(step, day.date(), as_json)


@flow.command(examples=["flow rerun value --date 2027-01-25 --dry-run"])
@step_argument
@date_option("The business date.", required=True)
@only_list_option
@wait_option
@json_option
def rerun(step: str, day: datetime, dry_run: bool, wait: bool, as_json: bool) -> None:
    """Run a step again for a date, and all that follow it, as after a corrected input."""
    print_made(connect().rerun_flow(step, day.date(), dry_run=dry_run), dry_run, as_json)
    if wait and not dry_run:
        _wait(step, day.date(), as_json)


def _wait(step: str, day: date, as_json: bool) -> None:
    """A failure ends the wait, since the steps that follow it would wait until someone has mended it."""
    client = connect()
    while (found := client.flow(step, day))["state"] in ("waiting", "running"):
        time.sleep(LOOK_SECONDS)
    if found["state"] != "succeeded":
        ended = [run for each in found["steps"] if (run := each["run"]) and run["finished_at"]]
        bad = ", ".join(f"{run['id']} ({run['state']})" for run in ended if run["state"] != "succeeded")
        raise ValueError(f"the flow did not succeed for {day}: {bad or 'it has no run for that date'}")
    if not as_json:
        say(state("succeeded"))
