"""Which commands there are, and where each is found."""

from importlib import import_module

import click

from .declaring import Group

# By heading of the help, then by name: the module and the attribute.
COMMANDS = {
    "Run the fabric": {
        "demo": "demonstrating.demo",
        "serve": "starting.serve",
        "worker": "starting.worker",
    },
    "Define what runs": {
        "apply": "applying.apply",
        "export": "applying.export",
        "schedule": "schedules.schedule",
        "calendar": "calendars.calendar",
        "job": "jobs.job",
    },
    "See what happens": {
        "status": "health.status",
        "run": "runs.run",
        "watch": "watching.watch",
        "alert": "alerts.alert",
        "workers": "health.workers",
        "console": "access.console",
    },
    "Administer": {
        "tenant": "access.tenant",
        "token": "access.token",
        "channel": "alerts.channel",
        "audit": "access.audit",
        "restore": "restoring.restore",
    },
    "With no server": {
        "preview": "previewing.preview",
        "check": "checking.check",
        "schema": "checking.schema",
        "import": "importing.import_",
        "plugin": "plugins.plugin",
        "completion": "completing.completion",
    },
}
_PLACES = {name: place for section in COMMANDS.values() for name, place in section.items()}


class _Root(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _PLACES:
            return None
        module, attribute = _PLACES[cmd_name].split(".")
        command: click.Command = getattr(import_module(f".{module}", __package__), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _PLACES))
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
