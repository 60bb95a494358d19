"""`jobfabric export`."""

from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import click

from ... import config
from ...config import answers
from ...config.files import default_source
from ..client.errors import ApiError
from .shared.base import command, connect, refuse_empty
from .shared.options import json_option
from .shared.output import print_json, print_toml


@command(examples=["export > schedules.toml", "export --source billing"])
@click.option(
    "--source",
    metavar="NAME",
    callback=refuse_empty,
    help="Only what this source applied: its name, or the path of a file that was applied from here.",
)
@json_option
def export(source: str | None, as_json: bool) -> None:
    """Print the calendars, schedules and blackouts as a file that `apply` takes."""
    keys = _fetch(source)
    if as_json:
        print_json(keys)
    else:
        print_toml(config.to_toml(cast(dict[str, Any], keys)))


def _fetch(source: str | None) -> answers.Exported:
    client = connect()
    if source:
        with suppress(ApiError, OSError):  # then it is no file that was applied, but may be a source's name
            if Path(source).is_file():
                return client.export(source=default_source([source]))
    return client.export(source=source)
