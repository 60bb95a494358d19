"""The commands that start a service."""

from collections.abc import Callable
from typing import Any

import click

from ... import config
from ...timetable import TimetableError, parse_duration
from .applying import default_source
from .declaring import FILE, chosen_tenant, command

_POSITIVE = click.IntRange(min=1)


def _seconds(ctx: click.Context, option: click.Parameter, text: str) -> float:
    try:
        return parse_duration(f"{text}s" if text.replace(".", "").isdigit() else text)
    except TimetableError as error:
        raise click.BadParameter(str(error)) from None


def _worker_options(function: Callable[..., None]) -> Callable[..., None]:
    """They are named as the fields of `WorkerOptions`."""
    options = [
        click.option(
            "--processes",
            metavar="N",
            type=_POSITIVE,
            help="How many jobs may each have a process at once. Default two for each core, and 8 at least.",
        ),
        click.option(
            "--concurrency", metavar="N", type=_POSITIVE, help="How many async jobs may run at once. Default 1,000."
        ),
        click.option(
            "--label", "labels", metavar="LABEL", multiple=True, help="For schedules to ask for with `on`. Repeatable."
        ),
        click.option(
            "--drain",
            metavar="DURATION",
            default="30s",
            callback=_seconds,
            help="How long running jobs may go on after SIGTERM. Default 30s.",
        ),
        click.option(
            "--memory-limit",
            metavar="MIB",
            type=_POSITIVE,
            callback=lambda ctx, option, mebibytes: mebibytes and mebibytes * 2**20,
            help="Retire a process between jobs once it has grown by this much. Default 1024.",
        ),
    ]
    for option in reversed(options):
        function = option(function)
    return function


@command(examples=["serve", "serve --jobs billing.py --apply schedules.toml"])
@click.option("--jobs", "sources", metavar="MODULE", multiple=True, help="Run a worker too, with this. Repeatable.")
@click.option("--apply", "files", metavar="FILE", type=FILE, multiple=True, help="Apply this at start. Repeatable.")
@click.option("--source", metavar="NAME", help="The source of those files, as for `apply`.")
@_worker_options
def serve(sources: tuple[str, ...], files: tuple[str, ...], source: str | None, **worker_options: Any) -> None:
    """Run the scheduler, the HTTP API and the console.

    With no settings it needs no services: it uses SQLite in the home folder and an in-process bus. Set
    JOBFABRIC_BROKER_URL and JOBFABRIC_DATABASE_URL for RabbitMQ and PostgreSQL, which any number of them may share.
    """
    settings = config.load_settings()
    from ..processes import life, logs, serve, worker

    logs.set_up_logging(settings)
    jobs = worker.WorkerOptions(sources, **worker_options) if sources else None
    tenant = chosen_tenant() or settings.tenant
    to_apply = serve.FilesToApply(files, source or default_source(files), tenant) if files else None
    life.run_until_signalled(serve.serve(settings, jobs, to_apply))


@command(examples=["worker billing.py --processes 4 --label gpu", "worker applications queue-manager"])
@click.argument("sources", metavar="MODULE...", nargs=-1, required=True)
@_worker_options
def worker(**options: Any) -> None:
    """Run jobs for the schedulers on a broker.

    Each MODULE is a .py file, a module, or the name of an installed job group. A worker needs JOBFABRIC_BROKER_URL and
    no database. SIGTERM or Ctrl-C drains it, and a second signal hurries.
    """
    settings = config.load_settings()
    from ..processes import life, logs, worker

    logs.set_up_logging(settings)
    life.run_until_signalled(worker.work(settings, worker.WorkerOptions(**options)))
