"""`jobfabric demo`."""

import sys

from .shared.base import command
from .shared.output import Styled, say


@command(examples=["demo"])
def demo() -> None:
    """See it work: example jobs, live history and the console.

    It needs no services, and keeps nothing. With no terminal it ends by itself, with a summary.
    """
    say(Styled("jobfabric demo", "strong"), ": a lending library, on SQLite and the in-process bus")
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from ...config import load_settings
    from ..processes import startup
    from .demo_tour import demo_settings, give_tour

    with TemporaryDirectory(prefix="jobfabric-demo-") as home:
        settings = demo_settings(load_settings(), Path(home))
        startup.set_up_logging(settings)
        startup.run_until_signalled(give_tour(settings, stay=sys.stdout.isatty()))
