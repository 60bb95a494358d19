"""Live history."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import click

from .declaring import command, connect, json_option
from .output import Styled, as_text, print_json, say, state

MAX_DETAIL = 200


def print_event(event: Mapping[str, Any], subject: str) -> None:
    detail = " ".join((event.get("reason") or as_text(event.get("result"))).split())[:MAX_DETAIL]
    if event.get("attempt", 1) > 1:
        detail = f"(attempt {event['attempt']}) {detail}"
    at = Styled(f"{datetime.fromisoformat(event['at']):%H:%M:%S}", "faint")
    rest = f"{' ' * (9 - len(event['state']))}  {subject}  {detail}"
    say(at, "  ", state(event["state"]), rest.rstrip())


@command(examples=["watch", "watch 'run.*.billing.#'", "watch '#.failed' --json"])
@click.argument("pattern", default="#")
@click.option("--after", metavar="POSITION", type=click.IntRange(min=0), help="Go on from an event's `position`.")
@json_option
def watch(pattern: str, after: int | None, as_json: bool) -> None:
    """Print history as it happens, a line for each event.

    PATTERN is matched against run.TENANT.GROUP.JOB.STATE, schedule.TENANT.NAME.STATE and worker.ID.STATE, where *
    stands for one word and # for any number. Times are in UTC.
    """
    client = connect()
    position = client.event_page(pattern)["position"] if after is None else after
    say(Styled("Watching. Ctrl-C stops.", "faint"), err=True)
    for event in client.events(pattern, after=position):
        if as_json:
            print_json(event, one_line=True)
        else:
            kind = event["kind"]
            print_event(event, event["run_id"] if kind == "run" else f"{kind} {event[kind]}")
