"""Checking definitions files with no server."""

import click

from ... import config
from .declaring import FILE, command, json_option
from .output import counted, print_json, say, warn


@command(examples=["check calendars.toml schedules.toml"])
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)
@json_option
def check(files: tuple[str, ...], as_json: bool) -> None:
    """Check definitions files.

    Together they must define every calendar that they name. Parameters are checked by `apply --dry-run`, since only
    a server knows the jobs.
    """
    definitions = config.load_definitions(*files)
    try:
        warnings = definitions.check()
    except config.DefinitionError as error:
        raise ValueError(config.locate(error.problems, *files)) from None
    calendars, schedules = len(definitions.calendars), len(definitions.schedules)
    if as_json:
        print_json({"calendars": calendars, "schedules": schedules, "warnings": [each._asdict() for each in warnings]})
        return
    warn(config.locate(warnings, *files))
    say(f"No faults in {counted(calendars, 'calendar')} and {counted(schedules, 'schedule')}.")


@command(examples=["schema > jobfabric.schema.json"])
@json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schema of a definitions file, for editors."""
    print_json(config.definitions_schema())
