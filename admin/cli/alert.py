"""`jobfabric alert`."""

import sys
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

import click

from ...config import answers
from ..wording import counted, lock_sentence
from .shared.base import chosen_tenant, connect, listing_group
from .shared.options import json_option, limit_option, up_to
from .shared.output import Styled, print_fields, print_json, print_table, say, state, warn
from .shared.run_filters import as_flags
from .shared.run_output import lock_text, print_runs
from .shared.times import moment

if TYPE_CHECKING:
    from ..client.blocking import Client


@listing_group(examples=["alert", "alert --all --json", "alert show 12", "alert dismiss 12"])
@click.option("--all", "closed", is_flag=True, help="Also those that have recovered or were dismissed.")
@limit_option
@json_option
def alert(closed: bool, limit: int, as_json: bool) -> None:
    """List the open alerts, newest first."""
    client = connect()
    found = up_to(limit, partial(client.alerts, closed=closed))
    if as_json:
        print_json(found)
        return
    _print_alerts(found, client.tenant)


def _print_alerts(found: list[answers.Alert], tenant: str | None) -> None:
    rows = (
        [each["id"], _state(each), moment(each["last_at"]), each["count"], _message(each, tenant)] for each in found
    )
    print_table(["id", "state", "last", "times", "message"], rows, empty="No alerts.")


def _state(found: answers.Alert) -> Styled:
    """That a run of one's own has ended is no trouble."""
    return state("notice" if found["recipient"] and found["state"] == "open" else found["state"])


def _message(found: answers.Alert, tenant: str | None) -> str:
    """Not every message names its subject. A system admin also sees the alerts of the tenant `system`."""
    subject = "" if found["subject"] in found["message"] else f"{found['subject']}: "
    where = "[--tenant system] " if found["tenant"] == "system" != tenant else ""
    lock = f". {lock_sentence(found['kept_lock'])}" if found["kept_lock"] else ""
    return where + subject + found["message"] + lock


@alert.command(examples=["alert show 12"])
@click.argument("alert_id", metavar="ID", type=click.IntRange(min=0))
@limit_option
@json_option
def show(alert_id: int, limit: int, as_json: bool) -> None:
    """Show an alert, and the runs that keep it open."""
    client = connect()
    found = client.alert(alert_id)
    runs = up_to(limit, partial(client.alert_runs, alert_id))
    if as_json:
        print_json({**found, "run_list": runs})
        return
    print_fields(
        {
            "alert": Styled(found["title"], "strong"),
            "state": _state(found),
            "message": found["message"],
            "lock": lock_text(found["kept_lock"]),
            "not done" if runs else "times": f"{found['count']:,}",
            "first": moment(found["first_at"]),
            "last": moment(found["last_at"]),
        }
    )
    if runs:
        say()
        print_runs(runs, as_json=False)
        say("\nIt closes once each has succeeded (`run retry`, `schedule backfill`) or is settled (`run resolve`).")
        if found["runs"] > 1:
            own = {"job" if "/" in found["subject"] else "schedule": found["subject"], "tenant": chosen_tenant()}
            say(f"To see why, and retry them: jobfabric run causes {as_flags(own)}")
        if not found["kept_lock"]:
            say(f"To settle them all: jobfabric alert dismiss {alert_id} --seen {found['last_at']}")


@alert.command(examples=["alert dismiss 12 13", "alert dismiss --all"])
@click.argument("ids", metavar="[ID]...", type=click.IntRange(min=0), nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every open alert.")
@click.option("--seen", metavar="TIME", help="When you looked. Runs that joined later are not settled.")
@json_option
def dismiss(ids: tuple[int, ...], everything: bool, seen: str | None, as_json: bool) -> None:
    """Close alerts, and settle their runs without doing the work.

    On a terminal, and without --seen, it first shows what it would settle, and asks.
    """
    if bool(ids) == everything:
        raise click.UsageError("give either the ids of alerts or --all")
    client = connect()
    if seen is None and not as_json and sys.stdin.isatty() and sys.stdout.isatty():
        seen = _confirm(client, [client.alert(each) for each in ids] or client.alerts(limit=None))
    done = client.dismiss_alert(*ids, seen=seen) if ids else client.dismiss_all_alerts(seen=seen)
    if as_json:
        print_json(done)
        return
    settled = f", and settled {counted(done['settled'], 'run')} whose work was not done:" if done["settled"] else "."
    say(f"Dismissed {counted(done['dismissed'], 'alert')}{settled}")
    for run_id in done["runs"]:
        say(f"  {run_id}")
    for each in done["left_open"]:
        warn(f"alert {each['id']} stays open: {each['reason']}")


def _confirm(client: "Client", found: list[answers.Alert]) -> str | None:
    """Ask before work is given up, and give the time up to which the person has seen it."""
    with_runs = [each for each in found if each["runs"] and not each["kept_lock"]]
    if with_runs:
        _print_alerts(with_runs, client.tenant)
        total = counted(sum(each["count"] for each in with_runs), "run")
        click.confirm(f"This settles {total} whose work was not done. Go on?", abort=True)
    return max((each["last_at"] for each in found), key=datetime.fromisoformat, default=client.status()["now"])
