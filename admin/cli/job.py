"""`jobfabric job`."""

import json
import signal
import sys
import threading
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any

import click

from ... import config
from ...config import answers
from ...timetable import parse_instant
from ..schemas import Schema, plain, properties, type_name
from ..wording import counted
from .shared.base import chosen_tenant, connect, group, refuse_empty
from .shared.key_options import enqueue_options
from .shared.options import job_argument, json_option, note_option, params_option, wait_option
from .shared.output import Styled, print_done, print_fields, print_json, print_table, print_warnings, say, state, warn
from .shared.run_output import pause_text, report_end, report_start
from .shared.times import moment, span

all_tenants_option = click.option("--all-tenants", is_flag=True, help="In every tenant. It needs a system admin.")


@group(examples=["job list", "job enqueue library/overdue-scan -p days=7 --wait"])
def job() -> None:
    """List the registered jobs, ask for runs of them, and pause them."""


@job.command("list", examples=["job list"])
@json_option
def list_(as_json: bool) -> None:
    """List the jobs that workers have registered."""
    found = connect().jobs()
    if as_json:
        print_json(found)
        return
    rows = (
        [each["name"], _presence(each), len(each["workers"]), each["description"].partition("\n")[0]] for each in found
    )
    print_table(["job", "state", "workers", "description"], rows, empty="No jobs. Start a worker.", remarks=True)


def _presence(found: answers.Job) -> Styled:
    return state("paused" if found["pause"] else "online" if found["online"] else "offline")


@job.command(examples=["job show library/overdue-scan"])
@job_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a job and its parameters."""
    found = connect().job(name)
    if as_json:
        print_json(found)
        return
    traits = {"idempotent": found["idempotent"], "a window": found["window"], "system": found["scope"] == "system"}
    print_fields(
        {
            "job": Styled(found["name"], "strong"),
            "description": found["description"],
            "state": _presence(found),
            "paused": found["pause"] and pause_text(found["pause"]),
            "workers": "\n".join(found["workers"]),
            "is": ", ".join(trait for trait, holds in traits.items() if holds),
            "max runtime": span(found["max_runtime"]),
            "retries": found["retries"] or None,
            "concurrency": found["concurrency"],
            "default schedule": found["default_schedule"],
            "registered": moment(found["registered_at"]),
        }
    )
    say()
    _print_parameters(found["parameters"])


def _print_parameters(schema: Schema) -> None:
    required = schema.get("required", ())
    rows = (
        [key, type_name(plain(field, schema)), _default(field, key in required), field.get("description")]
        for key, field in properties(schema).items()
    )
    print_table(["parameter", "type", "default", "description"], rows, empty="It has no parameters.")


def _default(field: Schema, required: bool) -> Styled:
    if required:
        return Styled("required", "doubtful")
    # A default that a factory makes is not in the schema.
    return Styled(json.dumps(field["default"], ensure_ascii=False) if "default" in field else "")


@job.command(
    examples=["job enqueue library/overdue-scan --wait", "job enqueue mail/remind -p id=7 --key remind-7 --delay 10m"],
    more_options=enqueue_options,
)
@job_argument
@params_option
@wait_option
@json_option
def enqueue(name: str, params: dict[str, str], wait: bool, as_json: bool, **options: Any) -> None:
    """Ask for one run of a job, and print its id."""
    if options["delay"] and options["at"]:
        raise click.UsageError("give either --delay or --at")
    client = connect()
    report_start(client, client.enqueue(name, params, **options), wait, as_json)


@job.command(examples=['job pause shop/charge --note "the bank is down"', "job pause shop/charge --until 2h"])
@job_argument
@note_option
@click.option(
    "--until", metavar="TIME", callback=refuse_empty, help="Resume at this time in UTC, or after this duration."
)
@all_tenants_option
@json_option
def pause(name: str, as_json: bool, **options: Any) -> None:
    """Have a job's runs wait, whoever asks for them. Those that have begun go on."""
    answer = connect().pause_job(name, **options)
    until = answer["pause"] and answer["pause"]["until"]
    done = f"Paused {name}" if answer["changed"] else f"{name} was already paused"
    done += " in all tenants" * options["all_tenants"] + (f" until {moment(until)}" if until else "")
    print_done(answer, f"{done}. Still under way: {counted(answer['running'], 'run')}.", as_json)


@job.command(examples=["job resume shop/charge"])
@job_argument
@all_tenants_option
@json_option
def resume(name: str, all_tenants: bool, as_json: bool) -> None:
    """Let a paused job's runs go on, in their order."""
    answer = connect().resume_job(name, all_tenants=all_tenants)
    print_done(answer, f"Resumed {name}." if answer["changed"] else "Nothing to change.", as_json)
    if answer["pause"]:
        warn(f"its runs still wait, since it is also paused {pause_text(answer['pause'])}")


@job.command("try", examples=["job try billing.py settle -p dry_run=true --at 2027-09-30"])
@click.argument("module")
@click.argument("name", metavar="JOB")
@params_option
@click.option("--at", metavar="TIME", help="The planned time, and with it the business date. Default now.")
@json_option
def try_(module: str, name: str, params: dict[str, str], at: str | None, as_json: bool) -> None:
    """Run a job once, here, with no server.

    Runs that it enqueues are listed and not run. Ctrl-C asks it to stop, and a second one ends it.
    """
    from ...jobgroups.formats import FORMATS
    from ...scheduler import DEFAULT_TENANT
    from ...scheduler.rules.parameters import Parameters
    from ...workers.testing import find_job, load_groups, run_job

    settings = config.load_settings()
    stream = sys.stderr if as_json else sys.stdout

    def show_log(text: str) -> None:
        with redirect_stdout(stream):
            say(text, end="")

    with redirect_stdout(sys.stderr):  # what a plugin prints on import is not our data
        found = find_job(load_groups([module]), name)
    run = run_job(
        found,
        Parameters(found.spec.parameters, FORMATS).fit(params),
        tenant=chosen_tenant() or settings.tenant or DEFAULT_TENANT,
        planned_at=parse_instant(at) if at else None,
        secrets_dir=settings.secrets_dir,
        stop_after=_event_set_by_ctrl_c(),
        on_log=show_log,
    )
    if as_json:
        print_json({"job": found.name, **asdict(run)})
    else:
        for asked in run.enqueues:
            say(Styled("would enqueue ", "faint"), asked.job, " ", json.dumps(asked.params, ensure_ascii=False))
        say(run.stack or "", end="", err=True)
    report_end(run.state, run.result, run.reason, quiet=as_json)


def _event_set_by_ctrl_c() -> threading.Event:
    asked = threading.Event()

    def ask(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, ask)
    return asked


@job.command(examples=["job remove billing/old-settle"])
@job_argument
@json_option
def remove(name: str, as_json: bool) -> None:
    """Remove a job that no worker offers any more, with its default schedule in every tenant."""
    removed = connect().remove_job(name)
    schedules = removed["schedules"]
    along = f", with its default schedule {schedules[0].partition('/')[2]}" if schedules else ""
    settled = f" That settles {counted(removed['settled'], 'missed firing')}." if removed["settled"] else ""
    print_done(removed, f"Removed {name}{along}.{settled}", as_json)
    print_warnings(removed["warnings"])


@job.command(examples=["job tie billing billing-worker", "job tie billing --anyone"])
@click.argument("name", metavar="GROUP")
@click.argument("broker_user", required=False)
@click.option("--anyone", is_flag=True, help="Undo the tie.")
@json_option
def tie(name: str, broker_user: str | None, anyone: bool, as_json: bool) -> None:
    """Let only one broker user register a job group."""
    if bool(broker_user) == anyone:
        raise click.UsageError("give either a broker user or --anyone")
    found = connect().tie_group(name, broker_user)
    who = "Any broker user" if anyone else f"Only the broker user {broker_user}"
    print_done(found, f"{who} may now register {name}.", as_json)
    if not found["jobs"]:
        warn(f"no worker has registered a job group {name!r} yet; check its spelling")
