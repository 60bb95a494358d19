"""`jobfabric worker`."""

from typing import Any

import click

from ... import config
from .shared.base import command
from .shared.worker_options import worker_options


@command(examples=["worker billing.py --processes 4 --label gpu", "worker applications queue-manager"])
@click.argument("sources", metavar="MODULE...", nargs=-1, required=True)
@worker_options(drain=None)
@click.option("--probes", is_flag=True, help="Answer GET /healthz and /readyz at JOBFABRIC_LISTEN, for a supervisor.")
def worker(probes: bool, **options: Any) -> None:
    """Run jobs for the schedulers on a broker.

    Each MODULE is a .py file, a module, or the name of an installed job group. A worker needs JOBFABRIC_BROKER_URL and
    no database. SIGTERM or Ctrl-C drains it, and a second signal hurries.
    """
    settings = config.load_settings()
    from ..processes import startup, worker

    startup.set_up_logging(settings)
    startup.run_until_signalled(worker.work(settings, worker.WorkerOptions(**options), answer_probes=probes))
