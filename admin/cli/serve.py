"""`jobfabric serve`."""

from typing import Any

import click

from ... import config
from .shared.base import chosen_tenant, command, refuse_empty
from .shared.options import FILE
from .shared.worker_options import worker_options


@command(examples=["serve", "serve --jobs billing.py --apply schedules.toml"])
@click.option("--jobs", "sources", metavar="MODULE", multiple=True, help="Run a worker too, with this. Repeatable.")
@click.option("--apply", "files", metavar="FILE", type=FILE, multiple=True, help="Apply this at start. Repeatable.")
@click.option("--source", metavar="NAME", callback=refuse_empty, help="The source of those files, as for `apply`.")
@worker_options(drain="30s")
def serve(sources: tuple[str, ...], files: tuple[str, ...], source: str | None, **options: Any) -> None:
    """Run the scheduler, the HTTP API and the console.

    With no settings it needs no services: it uses SQLite in the home folder and an in-process bus. Set
    JOBFABRIC_BROKER_URL and JOBFABRIC_DATABASE_URL for RabbitMQ and PostgreSQL, which any number of them may share.
    """
    if options["reload"] and not sources:
        raise click.UsageError("--reload loads the jobs again, so it needs --jobs")
    settings = config.load_settings()
    from ..processes import serve, startup, worker

    startup.set_up_logging(settings)
    jobs = worker.WorkerOptions(sources, **options) if sources else None
    tenant = chosen_tenant() or settings.tenant
    to_apply = serve.FilesToApply(files, source, tenant) if files else None
    startup.run_until_signalled(serve.serve(settings, jobs, to_apply, options["drain"]))
