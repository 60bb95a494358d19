"""`jobfabric run`."""

from typing import Any

import click

from ...config import answers
from ..wording import counted, tally
from .shared.base import connect, group
from .shared.bulk import act_on_all, bulk_options, is_for_all, print_bulk_action, print_bulk_actions, print_causes
from .shared.options import json_option, limit_option, up_to, wait_option
from .shared.output import Styled, print_done, print_fields, print_json, print_table, say, state
from .shared.run_filters import run_filters, undone_option, warn_of_unknown_names
from .shared.run_output import lock_text, print_runs, progress_text, report_start
from .shared.times import moment, span

id_argument = click.argument("run_id", metavar="RUN")
id_or_all_argument = click.argument("run_id", metavar="[RUN]", required=False)


@group(examples=["run list --state failed --since 1d", "run logs settle@20270930T163000Z --follow"])
def run() -> None:
    """List runs, read their logs, and stop or retry them."""


@run.command(
    "list",
    examples=[
        "run list --schedule settle",
        "run list --param customer=7",
        'run list --job shop/charge --error "timed out" --since 7d --json',
    ],
)
@run_filters
@undone_option
@click.option("--count", "only_total", is_flag=True, help="Print only the total. Above 10,000 it may be an estimate.")
@limit_option
@json_option
def list_(only_total: bool, limit: int, as_json: bool, **filters: Any) -> None:
    """List runs, newest first. Times are in UTC unless they have an offset."""
    client = connect()
    if only_total:
        total = client.count_runs(**filters)
        print_done(total, _total_text(total), as_json)
        if not total["total"]:
            warn_of_unknown_names(client, filters)
        return
    found = client.runs(limit=limit + 1, **filters)
    print_runs(found[:limit], as_json)
    if len(found) > limit:
        say(
            f"Stopped after {limit:,} of {_total_text(client.count_runs(**filters))}; raise --limit to see the rest.",
            err=True,
        )
    elif found and not as_json:
        say(f"{counted(len(found), 'run')}.", err=True)
    if not found:
        warn_of_unknown_names(client, filters)


def _total_text(total: answers.Total) -> str:
    return f"{'about ' * total['estimated']}{counted(total['total'], 'run')}"


@run.command(examples=["run causes", "run causes --job shop/charge --since 7d --settled"])
@run_filters
@click.option("--settled", is_flag=True, help="Also the failures that keep no alert open.")
@limit_option
@json_option
def causes(settled: bool, limit: int, as_json: bool, **filters: Any) -> None:
    """Group the runs whose work was not done by their cause.

    Reasons that differ only in numbers, ids and quoted values are one cause.
    """
    client, filters = connect(), filters | {"undone": not settled}
    found = client.causes(limit=limit, **filters)
    if as_json:
        print_json(found["items"])
    else:
        print_causes(found["items"], filters, "No failures." if settled else "No work is undone; --settled shows more.")
    if not found["items"]:
        warn_of_unknown_names(client, filters)
    if found["more"]:
        say(f"Stopped after {limit:,}; raise --limit to see the rest.", err=True)


@run.command(examples=["run show settle@20270930T163000Z"])
@id_argument
@json_option
def show(run_id: str, as_json: bool) -> None:
    """Show a run, its attempts and its stack trace."""
    found = connect().run(run_id)
    if as_json:
        print_json(found)
        return
    print_fields(
        {
            "run": Styled(found["id"], "strong"),
            "state": state(found["state"]),
            "reason": found["reason"],
            "not done": _not_done(found),
            "lock": lock_text(found["kept_lock"]),
            "progress": progress_text(found),
            "result": found["result"],
            "job": found["job"],
            "parameters": found["params"],
            "schedule": found["schedule"],
            "trigger": found["trigger"],
            "trial": "with other parameters, so it moves no last success and fires no follower" * found["trial"],
            "stands for": "\n".join(found["stands_for"]),
            "asked by": found["requested_by"] or found["parent"],
            "children": tally(found["children"]),
            "key": found["key"],
            "business date": found["business_date"],
            "planned": moment(found["planned_at"]),
            "firings": f"{found['firings']:,}, through {moment(found['through'])}" if found["firings"] > 1 else None,
            "started": moment(found["started_at"]),
            "finished": moment(found["finished_at"]),
            "took": span(found["duration"]),
            "next attempt": moment(found["next_attempt_at"]),
        }
    )
    say()
    rows = (
        [each["number"], state(each["state"]), moment(each["started_at"]), each["worker"], each["reason"]]
        for each in found["attempt_list"]
    )
    print_table(["attempt", "state", "started", "worker", "reason"], rows, empty="No attempts.")
    if found["stack"]:
        say("\n", found["stack"].rstrip())


def _not_done(found: answers.RunDetail) -> str:
    if found["alert"] is None:
        return ""
    again = "`schedule backfill`" if found["firings"] > 1 else "`run retry`"
    ways = f"; {again} does the work, and `run resolve` settles it" if found["finished_at"] else ""
    return f"it keeps alert {found['alert']} open{ways}"


@run.command(examples=["run logs settle@20270930T163000Z --follow"])
@id_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the run has finished. With --json, a line a piece.")
@json_option
def logs(run_id: str, follow: bool, as_json: bool) -> None:
    """Print what a run's job printed and logged."""
    client = connect()
    parts = client.follow_logs(run_id) if follow else client.logs(run_id)["parts"]
    if as_json and not follow:
        print_json(parts)
        return
    attempt = 1
    for part in parts:
        if as_json:
            print_json(part, one_line=True)
            continue
        if part["attempt"] != attempt:
            attempt = part["attempt"]
            say(Styled(f"--- attempt {attempt} ---", "faint"))
        say(part["text"], end="")


@run.command(examples=["run stop settle@20270930T163000Z", "run stop --all --job shop/mail --state waiting"])
@id_or_all_argument
@click.option("--descendants", is_flag=True, help="Also the runs that it enqueued, and theirs.")
@bulk_options
@json_option
def stop(run_id: str, descendants: bool, as_json: bool, **bulk: Any) -> None:
    """Cancel a waiting run, or stop a running one."""
    if is_for_all(run_id is not None, bulk, descendants=descendants):
        act_on_all("stop", as_json, **bulk)
        return
    found = connect().stop(run_id, descendants=descendants)
    if as_json:
        print_json(found)
    else:
        say(found["id"], " is now ", state(found["state"]), ".")


@run.command(examples=["run retry settle@20270930T163000Z --wait", "run retry --all --undone --error refused --wait"])
@id_or_all_argument
@click.option("--descendants", is_flag=True, help="Retry what has failed or was stopped, of it and of its descendants.")
@bulk_options
@wait_option
@json_option
def retry(run_id: str, descendants: bool, wait: bool, as_json: bool, **bulk: Any) -> None:
    """Add an attempt to a finished run.

    Without --state or --cause, --all takes the runs that failed or timed out, or with --undone all but the lost ones.
    """
    if is_for_all(run_id is not None, bulk, descendants=descendants):
        act_on_all("retry", as_json, wait=wait, **bulk)
        return
    client = connect()
    retried = client.retry(run_id, descendants=descendants)
    if retried["advice"]:
        say(retried["advice"], err=True)
    report_start(client, retried["id"], wait, as_json)


@run.command(examples=['run approve pay@20270125T220000Z --note "totals checked"'])
@id_argument
@click.option("--note", metavar="TEXT", help="What you have checked.")
@json_option
def approve(run_id: str, note: str | None, as_json: bool) -> None:
    """Let a run that waits for approval go on."""
    print_done(connect().approve(run_id, note), f"{run_id} is approved.", as_json)


@run.command(examples=['run reject pay@20270125T220000Z --note "the totals differ"'])
@id_argument
@click.option("--note", metavar="TEXT", help="Why.")
@json_option
def reject(run_id: str, note: str | None, as_json: bool) -> None:
    """Refuse a run its approval. It is stopped, and the steps that follow it are skipped."""
    print_done(connect().reject(run_id, note), f"{run_id} is rejected.", as_json)


@run.command(
    examples=[
        'run resolve settle@20270930T163000Z succeeded --note "the bank confirms it"',
        "run resolve --all failed --undone --job shop/mail --until 7d",
    ]
)
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.argument("outcome", metavar="succeeded|failed", type=click.Choice(["succeeded", "failed"], case_sensitive=False))
@click.option("--note", metavar="TEXT", help="How you know.")
@bulk_options
@json_option
def resolve(run_ids: tuple[str, ...], outcome: str, note: str | None, as_json: bool, **bulk: Any) -> None:
    """Settle runs that ended without success.

    `succeeded` records that the work was done after all, and `failed` accepts that it was not. Either takes the run out
    of its alert, and frees the lock that a lost run keeps. --all takes the same states as for `run retry`.
    """
    if is_for_all(bool(run_ids), bulk):
        act_on_all("resolve", as_json, outcome=outcome, note=note, **bulk)
        return
    client = connect()
    for run_id in run_ids:
        found = client.resolve(run_id, outcome, note)
        if as_json:
            print_json(found)
        else:
            say(found["id"], " is settled, as ", state(found["state"]), ".")


@run.command("bulk", examples=["run bulk", "run bulk 12", "run bulk 12 --cancel"])
@click.argument("bulk_id", metavar="[ID]", type=click.IntRange(min=0), required=False)
@click.option("--cancel", is_flag=True, help="Leave the rest of its runs as they are.")
@limit_option
@json_option
def bulk_(bulk_id: int | None, cancel: bool, limit: int, as_json: bool) -> None:
    """List what was done with --all, or show or cancel one such bulk action."""
    client = connect()
    if bulk_id is not None:
        found = client.cancel_bulk(bulk_id) if cancel else client.bulk_action(bulk_id)
        print_bulk_action(found, client.bulk_states(bulk_id), as_json)
    elif cancel:
        raise click.UsageError("give the id of the bulk action to cancel")
    else:
        print_bulk_actions(up_to(limit, client.bulk_actions), as_json)
