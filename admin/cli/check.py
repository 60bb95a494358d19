"""`jobfabric check`."""

import click

from ... import config
from ...timetable.english import join
from ..wording import counted
from .shared.base import command
from .shared.options import FILE, json_option
from .shared.output import print_json, say, warn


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
    blackouts = {"blackouts": len(definitions.blackouts)} if definitions.blackouts else {}
    if as_json:
        print_json(
            {
                "calendars": calendars,
                "schedules": schedules,
                **blackouts,
                "warnings": [each._asdict() for each in warnings],
            }
        )
        return
    warn(config.locate(warnings, *files))
    counts = [counted(calendars, "calendar"), counted(schedules, "schedule")]
    say(f"No faults in {join(counts + [counted(n, 'blackout') for n in blackouts.values()])}.")
