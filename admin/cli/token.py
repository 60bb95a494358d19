"""`jobfabric token`."""

from typing import Any, get_args

import click

from ...config import answers
from ..wording import rights_beyond_role
from .shared.base import connect, group
from .shared.options import json_option, together
from .shared.output import print_done, print_json, print_table, print_warnings, say, state
from .shared.times import moment

NO_TOKENS = "No tokens in this tenant. Those that reach every tenant are listed with --tenant system."

name_argument = click.argument("name")


rights_options = together(
    click.option(
        "--role",
        type=click.Choice(get_args(answers.Role), case_sensitive=False),
        required=True,
        help="What its holder may do.",
    ),
    click.option(
        "--job", "jobs", metavar="PATTERN", multiple=True, help="Only these jobs, as in 'shop/*'. Repeatable."
    ),
    click.option("--schedule", "schedules", metavar="PATTERN", multiple=True, help="Only these schedules. Repeatable."),
    click.option(
        "--approve", "approves", is_flag=True, help="It may also approve and reject the runs that it can see."
    ),
)


@group(examples=["token create ci --role operator --expires 90d"])
def token() -> None:
    """List, create and revoke API tokens."""


@token.command("list", examples=["token list --tenant acme"])
@json_option
def list_(as_json: bool) -> None:
    """List the tenant's tokens."""
    found = connect().tokens()
    if as_json:
        print_json(found)
        return
    rows = (
        [
            each["name"],
            each["id"],
            each["tenant"],
            each["role"],
            state(each["state"]),
            moment(each["expires_at"]),
            rights_beyond_role(each),
        ]
        for each in found
    )
    print_table(["name", "id", "tenant", "role", "state", "expires", "rights"], rows, empty=NO_TOKENS)


@token.command(
    examples=[
        "token create dashboard --role viewer --tenant acme",
        "token create web --role enqueuer --job 'shop/*'",
        "token create portal --role admin --schedule 'customer-*' --job 'reports/*'",
        "token create controller --role viewer --approve",
    ]
)
@name_argument
@rights_options
@click.option("--expires", metavar="TIME", help="At this time, or after this duration, as in 90d. Default never.")
@json_option
def create(name: str, role: str, as_json: bool, **options: Any) -> None:
    """Create a token, and print it this once."""
    made = connect().create_token(name, role, **options)
    print_done(made, made["token"], as_json)
    if not as_json:
        say(f"It is for the tenant {made['tenant']}, and is not shown again. Use it as JOBFABRIC_TOKEN.", err=True)
        print_warnings(made["warnings"])


@token.command(examples=["token revoke dashboard"])
@name_argument
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke a token, by its name or id."""
    revoked = connect().revoke_token(name)
    print_done(revoked, f"Revoked {name}.", as_json)
    if not as_json:
        print_warnings(revoked["warnings"])
