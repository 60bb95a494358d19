"""`jobfabric calendar`."""

import re
from calendar import Calendar, monthrange
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, date, datetime
from itertools import zip_longest
from typing import Any

import click

from ... import config
from ...config import answers
from .shared.base import connect, group
from .shared.definition_output import print_keys, print_saved
from .shared.key_options import calendar_options, edited_keys, given_keys, unset_option
from .shared.options import (
    FILE,
    again_option,
    calendar_names,
    dry_run_option,
    json_option,
    keys_argument,
    stop_running_option,
)
from .shared.output import Styled, print_fields, print_json, print_table, say

MONTHS_ACROSS = 3
MONTH_WIDTH = 21
ROUTINE_DAYS = 4  # a reason that closes more days than this for each month drawn is told once, with no dates

name_argument = click.argument("name", shell_complete=calendar_names)


@group(examples=["calendar list", "calendar show business-days --from 2027-12"])
def calendar() -> None:
    """List, draw and change calendars."""


@calendar.command("list", examples=["calendar list"])
@json_option
def list_(as_json: bool) -> None:
    """List the calendars."""
    found = connect().calendars()
    if as_json:
        print_json(found)
        return
    columns = ["name", "type", "base", "schedule_count", "valid_until", "description"]
    rows = ([each.get(key) for key in columns] for each in found)
    headings = ["name", "type", "base", "schedules", "valid until", "description"]
    print_table(headings, rows, empty="No calendars.", remarks=True)


def _first_month(ctx: click.Context, option: click.Parameter, text: str | None) -> int:
    """Months are counted from the year 0."""
    found = re.fullmatch(r"([1-9]\d{3})(?:-(0?[1-9]|1[0-2])(?:-\d\d?)?)?", text or f"{datetime.now(UTC):%Y-%m}")
    if not found:
        raise click.BadParameter(f"expected a month such as 2027-12, or a year, not {text!r}")
    return int(found[1]) * 12 + int(found[2] or 1) - 1


@calendar.command(
    examples=["calendar show business-days --from 2027 --months 12", "calendar show business-days --file bank.toml"]
)
@name_argument
@click.option("--from", "first", metavar="MONTH", callback=_first_month, help="As in 2027-12. Default this month.")
@click.option("--months", metavar="N", type=click.IntRange(1, 60), default=3, help="How many to draw. Default 3.")
@click.option("--file", "files", metavar="FILE", type=FILE, multiple=True, help="Read it from here, with no server.")
@json_option
def show(name: str, first: int, months: int, files: tuple[str, ...], as_json: bool) -> None:
    """Draw a calendar's months, and say why each closed day is closed."""
    if first + months > 12 * (date.max.year + 1):
        raise click.UsageError(f"calendars end with the year {date.max.year}; give an earlier --from or fewer --months")
    starts = [date(number // 12, number % 12 + 1, 1) for number in range(first, first + months)]
    last = starts[-1].replace(day=monthrange(starts[-1].year, starts[-1].month)[1])
    if files:
        found, days = None, config.list_days(config.load_definitions(*files).calendar(name), starts[0], last)
    else:
        client = connect()
        found, days = client.calendar(name), client.calendar_days(name, starts[0], last)
    if as_json:
        print_json({**(found or {"name": name}), "days": days})
        return
    if found:
        print_fields({"calendar": Styled(name, "strong"), "used by": _users(found), "source": found["source"]})
        say()
        print_keys(found, found)
        say()
    closed = {date.fromisoformat(each["day"]): each["reason"] or "" for each in days if not each["open"]}
    for index in range(0, months, MONTHS_ACROSS):
        _draw([_month_lines(start, closed) for start in starts[index : index + MONTHS_ACROSS]])
    _print_reasons(closed, months)


def _users(found: answers.Calendar) -> str:
    named = ", ".join(found["used_by_calendars"] + found["used_by_schedules"])
    rest = found["schedule_count"] - len(found["used_by_schedules"])
    return f"{named} and {rest:,} more, which `schedule list --calendar` lists" if rest > 0 else named


def _month_lines(start: date, closed: Mapping[date, str]) -> list[list[Styled]]:
    """Lines of equal width. A closed day is a dot, which needs no colour to be seen."""

    def cell(day: int) -> Styled:
        if not day:  # of another month
            return Styled("   ")
        return Styled(" · ", "bad") if start.replace(day=day) in closed else Styled(f"{day:2} ")

    heading = [[Styled(f"{start:%B %Y}".center(MONTH_WIDTH), "strong")], [Styled("Mo Tu We Th Fr Sa Su ", "faint")]]
    return heading + [list(map(cell, week)) for week in Calendar().monthdayscalendar(start.year, start.month)]


def _draw(months: list[list[list[Styled]]]) -> None:
    for lines in zip_longest(*months, fillvalue=[Styled(" " * MONTH_WIDTH)]):
        say(*(piece for line in lines for piece in (*line, Styled("  "))))
    say()


def _print_reasons(closed: Mapping[date, str], months: int) -> None:
    by_reason = defaultdict(list)
    for day, reason in closed.items():
        by_reason[reason].append(day)
    routine = {reason: days for reason, days in by_reason.items() if len(days) >= ROUTINE_DAYS * months}
    rows = [[f"{day:%a %Y-%m-%d}", reason] for day, reason in closed.items() if reason not in routine]
    rows += [[f"{len(days)} other days", reason] for reason, days in routine.items()]
    print_table(["closed (·)", "because"], rows, empty="Every day is open.")


@calendar.command(
    examples=[
        "calendar create weekdays --type include --weekdays mon-fri",
        "calendar create business-days --base weekdays --type exclude --holidays DE-HE --annual-days 12-24,12-31",
    ],
    more_options=calendar_options,
)
@click.argument("name")
@json_option
def create(name: str, as_json: bool, **flags: Any) -> None:
    """Create a calendar. The flags are the keys of a definitions file."""
    print_saved(connect().create_calendar(name, given_keys(flags)), as_json)


@calendar.command(
    examples=["calendar edit business-days --date-ranges 2027-07-26..2027-08-13"], more_options=calendar_options
)
@name_argument
@unset_option
@stop_running_option
@again_option
@dry_run_option
@json_option
def edit(name: str, stop_running: bool, again: bool, dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Override single keys, and replan the schedules above it. A list replaces the whole list."""
    keys = edited_keys(flags, again)
    saved = connect().edit_calendar(name, keys, stop_running=stop_running, again=again, dry_run=dry_run)
    print_saved(saved, as_json, dry_run=dry_run)


@calendar.command(examples=["calendar reset business-days", "calendar reset business-days dates"])
@name_argument
@keys_argument
@again_option
@dry_run_option
@json_option
def reset(name: str, keys: tuple[str, ...], again: bool, dry_run: bool, as_json: bool) -> None:
    """Drop the edits of these keys, or all of them."""
    print_saved(connect().reset_calendar(name, keys, again=again, dry_run=dry_run), as_json, dry_run=dry_run)


@calendar.command(examples=["calendar delete business-days"])
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a calendar that nothing uses."""
    print_saved(connect().delete_calendar(name), as_json)
