"""`manage.py jobfabric`: the `jobfabric` command, with the project's settings and jobs."""

import argparse
import os
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from .....admin.cli.root import run
from ... import settings

PLUGIN = "jobfabric.integrations.django.worker"


class Command(BaseCommand):
    help = "Runs a jobfabric command with this project's settings. `worker` and `serve` load the project's jobs."
    requires_system_checks = ()

    def run_from_argv(self, argv: list[str]) -> None:
        """All options are jobfabric's, but for the two that Django has already acted on."""
        djangos = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        djangos.add_argument("--settings")
        djangos.add_argument("--pythonpath")
        raise SystemExit(_run(djangos.parse_known_args(argv[2:])[1]))

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("arguments", nargs=argparse.REMAINDER)

    def handle(self, *_: Any, **options: Any) -> None:
        """For `call_command`."""
        if status := _run(options["arguments"]):
            raise CommandError(f"jobfabric ended with the status {status}", returncode=status)


def _run(arguments: list[str]) -> int:
    settings.export()
    match arguments:
        case ["worker", *rest]:
            arguments = ["worker", PLUGIN, *rest]
        case ["serve", *rest] if not os.environ.get("JOBFABRIC_BROKER_URL"):  # no other process could run them
            arguments = ["serve", "--jobs", PLUGIN, *rest]
    return run(arguments, "manage.py jobfabric")
