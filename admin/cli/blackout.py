"""`jobfabric blackout`."""

from typing import Any

import click

from ...config import answers
from .shared.base import connect, group
from .shared.definition_output import print_keys, print_saved
from .shared.key_options import blackout_options, edited_keys, given_keys
from .shared.options import blackout_names, dry_run_option, json_option, keys_argument
from .shared.output import Styled, print_fields, print_json, print_table, say
from .shared.times import moment

name_argument = click.argument("name", shell_complete=blackout_names)


@group(examples=["blackout list", "blackout create release --from now --to 2h"])
def blackout() -> None:
    """List and change the spans of time in which schedules start nothing."""


def _state(found: answers.Blackout) -> Styled:
    return Styled(found["state"], "doubtful" if found["state"] == "active" else "faint")


def _holds(found: answers.Blackout) -> str:
    return ", ".join(found["schedules"]) or "every schedule"


@blackout.command("list", examples=["blackout list"])
@json_option
def list_(as_json: bool) -> None:
    """List the blackouts, each with the span that holds now or next."""
    found = connect().blackouts()
    if as_json:
        print_json(found)
        return
    rows = []
    for each in found:
        ends = (each["spans"][0]["from"], each["spans"][0]["to"]) if each["spans"] else (None, None)
        rows.append([each["name"], _state(each), *(moment(at, each["zone"]) for at in ends), _holds(each)])
    print_table(["name", "state", "from", "to", "holds"], rows, empty="No blackouts.", remarks=True)


@blackout.command(examples=["blackout show weekend"])
@name_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a blackout, its next spans, and where each of its values came from."""
    found = connect().blackout(name)
    if as_json:
        print_json(found)
        return
    spans = (f"{moment(span['from'], found['zone'])} to {moment(span['to'], found['zone'])}" for span in found["spans"])
    print_fields(
        {
            "blackout": Styled(name, "strong"),
            "state": _state(found),
            "meaning": found["meaning"],
            "holds": _holds(found),
            "spans": "\n".join(spans),
            "source": found["source"],
        }
    )
    say()
    print_keys(found, found)


@blackout.command(
    examples=[
        'blackout create weekend --from "friday 22:00" --to "sunday 06:00" --zone Europe/Berlin',
        "blackout create year-end --from 2027-12-20 --to 2028-01-02 --schedules deploy,migrate",
        "blackout create release --from now --to 2h",
    ],
    more_options=blackout_options,
)
@click.argument("name")
@json_option
def create(name: str, as_json: bool, **flags: Any) -> None:
    """Create a blackout. The flags are the keys of a definitions file, and --from may be `now`."""
    if flags["schedules"] == []:  # a script's unset variable would hold the whole tenant
        raise click.BadParameter("it is empty; leave it out to hold every schedule", param_hint="'--schedules'")
    client = connect()
    print_saved(client.create_blackout(name, given_keys(flags)), as_json)
    if not as_json:
        found = client.blackout(name)
        say(f"{found['meaning']} It holds {_holds(found)}.")


@blackout.command(
    examples=['blackout edit weekend --to "monday 06:00"', "blackout edit release --to now"],
    more_options=blackout_options,
)
@name_argument
@dry_run_option
@json_option
def edit(name: str, dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Override single keys. The edit survives `apply`."""
    print_saved(connect().edit_blackout(name, edited_keys(flags, False), dry_run=dry_run), as_json, dry_run=dry_run)


@blackout.command(examples=["blackout reset weekend"])
@name_argument
@keys_argument
@dry_run_option
@json_option
def reset(name: str, keys: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Drop the edits of these keys, or all of them."""
    print_saved(connect().reset_blackout(name, keys, dry_run=dry_run), as_json, dry_run=dry_run)


@blackout.command(examples=["blackout delete release"])
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a blackout. The runs that it holds go on at once."""
    print_saved(connect().delete_blackout(name), as_json)
