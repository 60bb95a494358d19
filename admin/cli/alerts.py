"""`jobfabric alert` and `jobfabric channel`."""

import sys

import click

from .declaring import chosen_tenant, connect, group, json_option, limit_option, listing_group
from .output import confirm, counted, print_json, print_table, state
from .times import moment

name_argument = click.argument("name")


@listing_group(examples=["alert", "alert --all --json", "alert dismiss 12"])
@click.option("--all", "closed", is_flag=True, help="Also those that have recovered or were dismissed.")
@limit_option
@json_option
def alert(closed: bool, limit: int, as_json: bool) -> None:
    """List the open alerts, newest first."""
    found = connect().alerts(closed=closed, limit=limit)
    if as_json:
        print_json(found)
        return
    rows = (
        [each["id"], state(each["state"]), moment(each["last_at"]), each["count"], each["message"]] for each in found
    )
    print_table(["id", "state", "last", "times", "message"], rows, empty="No alerts.")


@alert.command(examples=["alert dismiss 12 13", "alert dismiss --all"])
@click.argument("ids", metavar="[ID]...", type=int, nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every open alert.")
@json_option
def dismiss(ids: tuple[int, ...], everything: bool, as_json: bool) -> None:
    """Take alerts out of the inbox."""
    if bool(ids) == everything:
        raise click.UsageError("give either the ids of alerts or --all")
    client = connect()
    answers = [client.dismiss_alert(each) for each in ids] or [client.dismiss_all_alerts()]
    count = sum(answer["dismissed"] for answer in answers)
    confirm({"dismissed": count}, f"Dismissed {counted(count, 'alert')}.", as_json)


@group(examples=["channel set ops mailtos://user:password@example.com", "channel test ops"])
def channel() -> None:
    """Name the places to which alerts are sent.

    A schedule's `notify` chooses among them, and `tenant edit --notify` sets the default.
    """


@channel.command("list", examples=["channel list"])
@json_option
def list_(as_json: bool) -> None:
    """List the channels, with their secrets hidden."""
    found = connect().channels()
    if as_json:
        print_json(found)
    else:
        print_table(["name", "address"], ([each["name"], each["url"]] for each in found), empty="No channels.")


@channel.command("set", examples=["channel set ops slack://TOKEN/ops", "channel set ops - < address.txt"])
@name_argument
@click.argument("url")
@json_option
def set_(name: str, url: str, as_json: bool) -> None:
    """Create or change a channel. URL is one of Apprise's; give - to keep it out of the shell's history."""
    connect().set_channel(name, sys.stdin.readline().strip() if url == "-" else url)
    where = f" --tenant {tenant}" if (tenant := chosen_tenant()) else ""
    confirm({"name": name}, f"Saved. `jobfabric channel test {name}{where}` sends it a notice.", as_json)


@channel.command(examples=["channel delete ops"])
@name_argument
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a channel."""
    connect().delete_channel(name)
    confirm({"name": name}, f"Deleted the channel {name}.", as_json)


@channel.command(examples=["channel test ops"])
@name_argument
@json_option
def test(name: str, as_json: bool) -> None:
    """Send a channel a notice now."""
    connect().test_channel(name)
    confirm({"name": name}, f"Sent a notice to {name}.", as_json)
