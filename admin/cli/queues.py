"""`jobfabric queues`."""

import click

from ...config import answers
from ..wording import amount, is_overdue, pace
from .shared.base import connect, listing_group
from .shared.options import job_argument, json_option
from .shared.output import Styled, print_done, print_fields, print_json, print_table
from .shared.run_output import pause_text
from .shared.times import span


@listing_group(examples=["queues", "queues show shop/send-receipt", "queues set shop/reindex --max-wait 6h"])
@json_option
def queues(as_json: bool) -> None:
    """Show for each job what waits, why and for how long, and how fast it goes."""
    found = connect().queues()
    if as_json:
        print_json(found)
        return
    rows = (
        [
            each["job"],
            amount(each["waiting"], each["estimated"]),
            _oldest(each),
            f"{each['running']:,}",
            amount(each["later"], each["later_estimated"]),
            pace(each),
            span(each["p50"]),
            span(each["p95"]),
            _why(each),
        ]
        for each in found
    )
    headings = ["job", "waiting", "oldest", "running", "later", "rate", "p50", "p95", "why"]
    print_table(headings, rows, empty="No worker offers a job whose queue you can see.", remarks=True)


def _oldest(found: answers.Queue) -> Styled:
    return Styled(span(found["oldest"]), "doubtful" if is_overdue(found) else None)


def _why(found: answers.Queue) -> Styled:
    why = found["why"]
    text = "; ".join(each["reason"] + f" ({amount(each['runs'], each['estimated'])})" * (len(why) > 1) for each in why)
    return Styled(text or "the job is paused", "doubtful") if found["pause"] else Styled(text)


@queues.command(examples=["queues show shop/send-receipt"])
@job_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show one job's queue."""
    found = connect().queue(name)
    if as_json:
        print_json(found)
        return
    print_fields(
        {
            "job": Styled(found["job"], "strong"),
            "paused": Styled(pause_text(found["pause"]), "doubtful") if found["pause"] else None,
            "waiting": amount(found["waiting"], found["estimated"]),
            "why": "\n".join(f"{amount(each['runs'], each['estimated'])}: {each['reason']}" for each in found["why"]),
            "oldest": _oldest(found) if found["waiting"] else None,
            "alert after": _max_wait(found),
            "running": f"{found['running']:,}",
            "due later": amount(found["later"], found["later_estimated"]),
            "rate": pace(found),
            "in the last hour": f"{found['last_hour']:,}",
            "p50": span(found["p50"]),
            "p95": span(found["p95"]),
        }
    )


def _max_wait(found: answers.Queue) -> str:
    return (span(found["max_wait"]) or "never") + ("" if found["max_wait_is_set"] else " (the default)")


@queues.command("set", examples=["queues set shop/reindex --max-wait 6h", "queues set shop/reindex --max-wait none"])
@job_argument
@click.option("--max-wait", metavar="DURATION", required=True, help="A duration, `none` for no alert, or `default`.")
@json_option
def set_(name: str, max_wait: str, as_json: bool) -> None:
    """Set how long a job's oldest run may wait without an alert."""
    found = connect().set_max_wait(name, max_wait)
    when = f"once a run has waited {_max_wait(found)}" if found["max_wait"] else None
    print_done(found, f"{name} raises an alert {when}." if when else f"{name} raises no alert for waiting.", as_json)
