"""`jobfabric forecast`."""

from datetime import UTC, datetime

import click

from ...config import answers
from ..wording import counted, expected_remark
from .shared.base import command, connect
from .shared.options import json_option, schedule_names
from .shared.output import Styled, print_json, print_table, say
from .shared.times import moment

MAX_BLACKOUTS = 10


@command(
    examples=[
        "forecast",
        "forecast --from 2027-12-20 --to 2028-01-03 --zone Europe/Berlin",
        "forecast payroll --to 365d --ical > payroll.ics",
    ]
)
@click.argument("schedules", metavar="[SCHEDULE]...", nargs=-1, shell_complete=schedule_names)
@click.option("--from", "first", metavar="TIME", help="A day, a time, or a duration from now. Default now.")
@click.option(
    "--to",
    "last",
    metavar="TIME",
    help="Likewise. A day means all of it, and a duration counts from --from. Default 1d.",
)
@click.option("--zone", metavar="ZONE", default="UTC", show_default=True, help="In which times are read and shown.")
@click.option("--search", metavar="TEXT", help="Only the schedules with this in their name or job.")
@click.option("--ical", is_flag=True, help="Print iCalendar, for a calendar program.")
@json_option
def forecast(
    schedules: tuple[str, ...],
    first: str | None,
    last: str | None,
    zone: str,
    search: str | None,
    ical: bool,
    as_json: bool,
) -> None:
    """List all that will run, with pauses, blackouts, skips, moves and flows applied.

    A schedule that fires often has one line a day.
    """
    if ical and as_json:
        raise click.UsageError("give either --ical or --json")
    client = connect()
    found = client.forecast(first, last, zone=zone, search=search, schedules=schedules)
    if as_json:
        print_json(found)
    elif ical:
        from ..ical import to_ical

        click.echo(to_ical(found, client.me()["tenant"], datetime.now(UTC)), nl=False)
    else:
        _print(found, zone)


def _print(found: answers.Forecast, zone: str) -> None:
    def rows(entries: list[answers.Expected]) -> list[list[object]]:
        return [
            [moment(each["at"], zone), each["schedule"], each["business_date"], _remark(each, zone)] for each in entries
        ]

    span = f"from {moment(found['from'], zone)} to {moment(found['to'], zone)}"
    print_table(["at", "schedule", "business date", ""], rows(found["runs"]), empty=f"Nothing will run {span}.")
    if found["runs"]:
        say(f"{counted(sum(each['firings'] for each in found['runs']), 'run')} {span}.")
    if found["skipped"]:
        say()
        print_table(["will not run", "schedule", "business date", ""], rows(found["skipped"]), empty="")
    if blackouts := found["blackouts"]:
        say()
        spans = [
            [
                each["name"],
                moment(each["from"], zone),
                moment(each["to"], zone),
                ", ".join(each["schedules"]) or "every schedule",
            ]
            for each in blackouts[:MAX_BLACKOUTS]
        ]
        print_table(["blackout", "from", "to", "holds"], spans, empty="", remarks=True)
        if more := len(blackouts[MAX_BLACKOUTS:]):
            say(f"... and {more:,} more, which --json lists")


def _remark(entry: answers.Expected, zone: str) -> Styled:
    several = f"{entry['firings']:,} firings, through {moment(entry['through'], zone)}" if entry["through"] else ""
    return Styled("; ".join(filter(None, (several, expected_remark(entry)))), "doubtful" if entry["note"] else "faint")
