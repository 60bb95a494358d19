"""`jobfabric grant`."""

from typing import Any

import click

from ..wording import counted, rights_beyond_role
from .shared.base import connect, group
from .shared.options import json_option
from .shared.output import print_done, print_json, print_table, print_warnings
from .token import rights_options

NO_GRANTS = "No grants in this tenant. Those that reach every tenant are listed with --tenant system."


@group(examples=["grant create payroll-ops --role operator"])
def grant() -> None:
    """Give roles to the groups of your identity provider."""


@grant.command("list", examples=["grant list --tenant acme"])
@json_option
def list_(as_json: bool) -> None:
    """List the tenant's grants."""
    found = connect().grants()
    if as_json:
        print_json(found)
        return
    rows = ([each["group"], each["id"], each["tenant"], each["role"], rights_beyond_role(each)] for each in found)
    print_table(["group", "id", "tenant", "role", "rights"], rows, empty=NO_GRANTS)


@grant.command(
    examples=[
        "grant create platform --role admin --tenant system",
        "grant create finance --role viewer --approve --schedule 'pay-*'",
    ]
)
@click.argument("name", metavar="GROUP")
@rights_options
@json_option
def create(name: str, as_json: bool, **rights: Any) -> None:
    """Give the members of a group a role in the tenant, beside any that they have."""
    made = connect().create_grant(name, **rights)
    print_done(made, f"Members of {name} now have the role {made['role']} in the tenant {made['tenant']}.", as_json)
    if not as_json:
        print_warnings(made["warnings"])


@grant.command(examples=["grant revoke finance"])
@click.argument("name", metavar="GROUP")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke all grants of a group, or one by its id. That counts at once."""
    revoked = connect().revoke_grant(name)
    print_done(revoked, f"Revoked {counted(len(revoked), 'grant')} of {revoked[0]['group']}.", as_json)
