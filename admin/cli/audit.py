"""`jobfabric audit`."""

from functools import partial
from typing import Any

import click

from ...config import answers
from ..wording import differences
from .shared.base import connect, listing_group
from .shared.options import json_option, limit_option, up_to
from .shared.output import cell_text, print_json, print_table
from .shared.times import moment


@listing_group(examples=["audit", "audit --subject settle --json", "audit --action 'token.*' --since 7d"])
@click.option("--subject", metavar="NAME", help="Only changes to this, or to the runs of this schedule.")
@click.option("--actor", metavar="NAME", help="Only changes by this token or process.")
@click.option("--action", metavar="ACTION", help="Only this kind, as in schedule.update.")
@click.option("--since", metavar="TIME", help="Only since this time, or this long ago, as in 2h.")
@click.option("--until", metavar="TIME", help="Only up to this time, or this long ago.")
@limit_option
@json_option
def audit(limit: int, as_json: bool, **filters: Any) -> None:
    """List who changed what, newest first. In a name, * stands for any text."""
    found = up_to(limit, partial(connect().audit, **filters))
    if as_json:
        print_json(found)
        return
    rows = ([moment(each["at"]), each["actor"], each["action"], each["subject"], _change(each)] for each in found)
    print_table(["at", "actor", "action", "subject", "change"], rows, empty="No changes.", remarks=True)


def _change(entry: answers.AuditEntry) -> str:
    if not (isinstance(entry["before"], dict) and isinstance(entry["after"], dict)):
        return cell_text(entry["after"])
    return "; ".join(f"{key}: {old} -> {new}" for key, old, new in differences(entry["before"], entry["after"]))
