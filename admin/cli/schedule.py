"""`jobfabric schedule`."""

import sys
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, get_args

import click

from ...config import answers
from ..wording import counted
from .shared.base import connect, group, refuse_empty
from .shared.definition_output import print_keys, print_saved
from .shared.key_options import edited_keys, given_keys, schedule_options, unset_option
from .shared.options import (
    again_option,
    calendar_names,
    date_option,
    dry_run_option,
    job_names,
    json_option,
    keys_argument,
    limit_option,
    note_option,
    only_list_option,
    params_option,
    schedule_names,
    up_to,
    wait_option,
)
from .shared.output import Styled, print_done, print_fields, print_json, print_table, progress_bar, say, state
from .shared.run_output import SHOWN_RUNS, print_made, print_runs, report_start
from .shared.times import moment

if TYPE_CHECKING:
    from ..client.blocking import Client


name_argument = click.argument("name", shell_complete=schedule_names)
optional_name_argument = click.argument("name", required=False, shell_complete=schedule_names)
all_option = click.option("--all", "everything", is_flag=True, help="Every schedule of the tenant.")


@group(examples=["schedule list", "schedule why settle --at 18:30"])
def schedule() -> None:
    """List, change, pause and run schedules, and skip or move their firings."""


@schedule.command("list", examples=["schedule list", "schedule list --state paused --json"])
@click.option("--search", metavar="TEXT", help="Only those with this in their name or job.")
@click.option("--state", "wanted", type=click.Choice(get_args(answers.ScheduleState)), help="Only those in this state.")
@click.option("--job", metavar="JOB", shell_complete=job_names, help="Only those of this job.")
@click.option("--calendar", metavar="NAME", shell_complete=calendar_names, help="Only those on this calendar.")
@click.option("--limit", metavar="N", type=click.IntRange(min=1), help="At most this many. Default all.")
@json_option
def list_(wanted: str | None, limit: int | None, as_json: bool, **filters: Any) -> None:
    """List the schedules, with their states and next firings."""
    found = up_to(limit, partial(connect().schedules, state=wanted, **filters))
    if as_json:
        print_json(found)
        return
    rows = (
        [each["name"], state(each["state"]), moment(each["next_at"], each["zone"]), each["job"], _when(each)]
        for each in found
    )
    print_table(["name", "state", "next firing", "job", "when"], rows, empty="No schedules.", remarks=True)


def _when(found: answers.Schedule) -> str:
    when = "; ".join(found["when"]) if isinstance(found["when"], list) else found["when"]
    follows = {"after": found.get("after"), "after a failure of": found.get("after_failure")}
    when = when or "; ".join(f"{words} {', '.join(names)}" for words, names in follows.items() if names) or "by hand"
    return f"{when}, on {found['calendar']}" if found["calendar"] else when


def _one_off(found: answers.OneOff, zone: str) -> str:
    fate = f"moved to {moment(found['to'], zone)}" if found["to"] else "skipped"
    return f"{moment(found['at'], zone)} is {fate} by {found['by']}" + (f": {found['note']}" if found["note"] else "")


@schedule.command(examples=["schedule show settle"])
@name_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a schedule, and where each of its values came from."""
    found = connect().schedule(name)
    if as_json:
        print_json(found)
        return
    zone, pause = found["zone"], found["pause"]
    print_fields(
        {
            "schedule": Styled(found["name"], "strong"),
            "state": state(found["state"]),
            "reason": found["reason"],
            "paused": pause and f"by {pause['by']} on {moment(pause['at'], zone)}",
            "until": pause and moment(pause["until"], zone),
            "note": pause and pause["note"],
            "meaning": found["meaning"],
            "next firing": moment(found["next_at"], zone),
            "this once": "\n".join(_one_off(each, zone) for each in found["one_offs"]),
            "last run": next((f"{each['id']} ({each['state']})" for each in found["recent"]), None),
            "source": found["source"],
        }
    )
    say()
    print_keys(found, found)


@schedule.command(
    examples=['schedule create settle --job billing/settle --when "at 18:30" --zone Europe/Berlin -p dry_run=false'],
    more_options=schedule_options,
)
@click.argument("name")
@params_option
@json_option
def create(name: str, as_json: bool, **flags: Any) -> None:
    """Create a schedule. The flags are the keys of a definitions file."""
    print_saved(connect().create_schedule(name, given_keys(flags)), as_json)


@schedule.command(
    examples=['schedule edit settle --when "at 19:00" --max-runtime 30m', "schedule edit settle --no-enabled"],
    more_options=schedule_options,
)
@name_argument
@params_option
@unset_option
@again_option
@dry_run_option
@json_option
def edit(name: str, again: bool, dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Override single keys and parameters. The edit survives `apply` and redeploys."""
    keys = edited_keys(flags, again)
    print_saved(connect().edit_schedule(name, keys, again=again, dry_run=dry_run), as_json, dry_run=dry_run)


@schedule.command(examples=["schedule reset settle", "schedule reset settle when params.dry_run"])
@name_argument
@keys_argument
@again_option
@dry_run_option
@json_option
def reset(name: str, keys: tuple[str, ...], again: bool, dry_run: bool, as_json: bool) -> None:
    """Drop the edits of these keys, or all of them."""
    print_saved(connect().reset_schedule(name, keys, again=again, dry_run=dry_run), as_json, dry_run=dry_run)


@schedule.command(examples=["schedule rename settle settle-eur"])
@name_argument
@click.argument("new_name")
@again_option
@dry_run_option
@json_option
def rename(name: str, new_name: str, again: bool, dry_run: bool, as_json: bool) -> None:
    """Rename a schedule. It keeps its history, pause, edits and unfinished runs, and its followers follow."""
    print_saved(connect().rename_schedule(name, new_name, again=again, dry_run=dry_run), as_json, dry_run=dry_run)


@schedule.command(examples=["schedule delete settle"])
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a schedule."""
    print_saved(connect().delete_schedule(name), as_json)


@schedule.command(examples=['schedule pause settle --note "ledger migration" --until 2h', "schedule pause --all"])
@optional_name_argument
@all_option
@note_option
@click.option(
    "--until",
    metavar="TIME",
    callback=refuse_empty,
    help="Resume at this time in the schedule's zone, or after this duration.",
)
@json_option
def pause(name: str | None, everything: bool, note: str | None, until: str | None, as_json: bool) -> None:
    """Stop a schedule from firing. Runs under way go on, and those that have not begun wait."""
    _check_one_or_all(name, everything)
    client = connect()
    answer = client.pause(name, note=note, until=until) if name else client.pause_all(note=note, until=until)
    _print_changed(answer, "Paused", as_json)


@schedule.command(examples=["schedule resume settle", "schedule resume --all"])
@optional_name_argument
@all_option
@json_option
def resume(name: str | None, everything: bool, as_json: bool) -> None:
    """Let a paused schedule fire again. Nothing is made up."""
    _check_one_or_all(name, everything)
    _print_changed(connect().resume(name) if name else connect().resume_all(), "Resumed", as_json)


def _check_one_or_all(name: str | None, everything: bool) -> None:
    if bool(name) == everything:
        raise click.UsageError("give either a schedule's name or --all")


def _print_changed(answer: answers.Changed, verb: str, as_json: bool) -> None:
    names = answer["changed"]
    which = names[0] if len(names) == 1 else counted(len(names), "schedule")
    print_done(answer, f"{verb} {which}." if names else "Nothing to change.", as_json)


at_option = click.option(
    "--at",
    metavar="TIME",
    required=True,
    callback=refuse_empty,
    help="The firing's time in the schedule's zone, or its day if it has one that day, or `next`.",
)
undo_option = click.option("--undo", is_flag=True, help="Let it run at its own time again.")


@schedule.command(
    examples=[
        'schedule skip settle --at "2027-12-24 18:30" --note "bank is closed"',
        "schedule skip settle --at 2027-12-24 --undo",
    ]
)
@name_argument
@at_option
@note_option
@undo_option
@json_option
def skip(name: str, at: str, note: str | None, undo: bool, as_json: bool) -> None:
    """Skip one firing that is still to come, and the steps that follow it. That raises no alert."""
    done = connect().undo(name, at) if undo else connect().skip(name, at, note=note)
    print_done(done, done["sentence"], as_json)


@schedule.command(
    examples=['schedule move payroll --at 2027-12-23 --to "2027-12-22 14:00"', "schedule move settle --at next --to 2h"]
)
@name_argument
@at_option
@click.option(
    "--to",
    metavar="TIME",
    callback=refuse_empty,
    help="Its new day, time of day or both; or a duration, as in 2h or -2h.",
)
@note_option
@undo_option
@json_option
def move(name: str, at: str, to: str | None, note: str | None, undo: bool, as_json: bool) -> None:
    """Run one firing that is still to come earlier or later. Its run keeps its id and business date."""
    if bool(to) == undo:
        raise click.UsageError("give either --to or --undo")
    done = connect().move(name, at, to, note=note) if to else connect().undo(name, at)
    print_done(done, done["sentence"], as_json)


@schedule.command(examples=["schedule run settle -p dry_run=true --wait", "schedule run payroll --date 2027-01-25"])
@name_argument
@params_option
@date_option("Make it the run for this business date, so that the clock makes no other.")
@click.option("--force", is_flag=True, help="Even while another of its runs is unfinished, or in a blackout.")
@wait_option
@json_option
def run(name: str, params: dict[str, str], day: datetime | None, force: bool, wait: bool, as_json: bool) -> None:
    """Run a schedule now, even a paused or disabled one.

    With other parameters than the schedule's it is a trial, which moves no last success and fires no follower.
    """
    client = connect()
    started = client.run_now(name, params, force=force, date=day.date() if day else None)
    if started["trial"]:
        undated = f" It does not count as the run for {day.date()}." if day else ""
        say(
            f"With other parameters this is a trial: it moves no last success and fires no follower.{undated}", err=True
        )
    report_start(client, started["id"], wait, as_json)


@schedule.command(
    examples=[
        "schedule backfill settle --from 2027-01-01 --to 2027-01-31 --dry-run",
        "schedule backfill settle --cancel",
    ]
)
@name_argument
@click.option("--from", "first", metavar="TIME", help="The first day or time, in the schedule's zone.")
@click.option("--to", "last", metavar="TIME", help="The last one. A day means all of it.")
@click.option("--again", is_flag=True, help="Also the firings that have succeeded.")
@click.option(
    "--lost", metavar="RUN_ID", multiple=True, help="Also this lost run, which may have done its work. Repeatable."
)
@only_list_option
@click.option("--cancel", is_flag=True, help="Stop all the runs that its backfills have left unfinished.")
@click.option(
    "--wait/--no-wait",
    default=None,
    help="Follow the runs with a progress bar, and exit 0 only if all succeed. The default on a terminal.",
)
@json_option
def backfill(
    name: str,
    first: str | None,
    last: str | None,
    cancel: bool,
    dry_run: bool,
    wait: bool | None,
    as_json: bool,
    **also: Any,
) -> None:
    """Run past firings, oldest first and one at a time. They go on if this command is interrupted."""
    if cancel:
        if first or last or dry_run or any(also.values()):
            raise click.UsageError("--cancel stops the whole backfill, and takes only the schedule's name")
        done = connect().cancel_backfill(name)
        count = done["cancelled"]
        print_done(done, f"Cancelled {counted(count, 'run')}." if count else "No backfill is under way.", as_json)
        return
    if first is None or last is None:
        raise click.UsageError("give --from and --to, or --cancel")
    client = connect()
    with progress_bar("Finding the firings"):
        answer = client.backfill(name, first, last, dry_run=dry_run, **also)
    print_made(answer, dry_run, as_json)
    if not dry_run and (sys.stdout.isatty() if wait is None else wait):
        _follow(client, answer["runs"])


def _follow(client: "Client", runs: list[str]) -> None:
    bad = []
    with progress_bar("Backfilling") as tell:
        for done, run_id in enumerate(runs):
            tell(done, len(runs))
            if (ended := client.wait(run_id)["state"]) != "succeeded":
                bad.append(f"{run_id} ({ended})")
    if bad:
        raise ValueError(f"{len(bad):,} of {counted(len(runs), 'run')} did not succeed: {', '.join(bad[:SHOWN_RUNS])}")


@schedule.command(examples=["schedule history settle --limit 10", "schedule history settle --changes"])
@name_argument
@click.option("--changes", is_flag=True, help="List the schedule's own changes of state in place of its runs.")
@limit_option
@json_option
def history(name: str, changes: bool, limit: int, as_json: bool) -> None:
    """List a schedule's runs, newest first."""
    client = connect()
    zone = client.schedule(name)["zone"]
    if not changes:
        print_runs(up_to(limit, partial(client.runs, schedule=name)), as_json, zone)
        return
    found = up_to(limit, partial(client.state_changes, name))
    if as_json:
        print_json(found)
    else:
        rows = ([moment(each["at"], zone), state(each["state"]), each["reason"]] for each in found)
        print_table(["at", "state", "reason"], rows, empty="No changes.")


@schedule.command(examples=["schedule why settle --at 18:30", 'schedule why settle --at "2027-01-04 18:30"'])
@name_argument
@click.option("--at", metavar="TIME", help="In the schedule's zone; a bare time is its latest occurrence.")
@json_option
def why(name: str, at: str | None, as_json: bool) -> None:
    """Say why a schedule did or did not run."""
    answer = connect().why(name, at)
    print_done(answer, answer["sentence"], as_json)
