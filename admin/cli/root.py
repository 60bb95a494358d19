"""The top command, which loads the others by name, and turns whatever they raise into an exit status."""

import io
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from .shared.base import Group
from .shared.output import complain, say

# By their headings in the help.
COMMANDS = {
    "Run the fabric": ["demo", "serve", "worker"],
    "Define what runs": ["apply", "export", "schedule", "calendar", "blackout", "job", "limit"],
    "See what happens": [
        "status",
        "queues",
        "forecast",
        "run",
        "flow",
        "signal",
        "watch",
        "alert",
        "workers",
        "console",
    ],
    "Administer": ["tenant", "token", "grant", "channel", "audit", "restore"],
    "Sign in": ["login", "logout"],
    "With no server": ["preview", "check", "schema", "import", "plugin", "completion"],
}
_NAMES = [name for names in COMMANDS.values() for name in names]


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:
            return None
        name = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = getattr(import_module(f".{name}", __package__), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _NAMES))
        for heading, names in COMMANDS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:{width}}", each.get_short_help_str(100)) for each in commands])


@click.group(
    cls=_Root,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    examples=["demo", 'preview "0 9 * * mon-fri" --zone Europe/Berlin', "serve --jobs jobs.py --apply schedules.toml"],
)
@click.version_option(package_name="jobfabric", message="%(prog)s %(version)s")
def jobfabric() -> None:
    """A job scheduler on a message broker: business calendars, typed plugins, and no run lost or doubled."""


def main() -> NoReturn:
    sys.exit(run(None, "jobfabric"))


def run(arguments: list[str] | None, name: str) -> int:
    """Gives 0 when done, 1 when refused or failed, and 2 for bad usage. With no arguments, it reads the program's."""
    try:
        status = jobfabric.main(arguments, prog_name=name, standalone_mode=False)
    except click.Abort:
        status = 128 + signal.SIGINT
    except click.ClickException as error:
        error.show(shown := io.StringIO())  # Click repeats some arguments as they were given
        say(shown.getvalue(), end="", err=True)
        status = error.exit_code
    except Exception as error:
        if os.environ.get("JOBFABRIC_LOG_LEVEL", "").lower() == "debug":
            raise
        complain(_explain(error))
        status = 1
    return status or 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ValueError | OSError) or type(error).__module__.startswith("jobfabric."):
        return str(error) or type(error).__name__
    return f"unexpected {type(error).__name__}: {error}; set JOBFABRIC_LOG_LEVEL=debug to see where it arose"
