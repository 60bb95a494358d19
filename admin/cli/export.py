"""`jobfabric export`."""

from typing import Any, cast

from ... import config
from .shared.base import command, connect
from .shared.options import json_option
from .shared.output import print_json, print_toml


@command(examples=["export > schedules.toml"])
@json_option
def export(as_json: bool) -> None:
    """Print the calendars, schedules and blackouts as a file that `apply` takes."""
    keys = connect().export()
    if as_json:
        print_json(keys)
    else:
        print_toml(config.to_toml(cast(dict[str, Any], keys)))
