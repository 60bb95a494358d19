"""The options that `serve` and `worker` both take."""

import re
from collections.abc import Callable

import click

from ....timetable import TimetableError, parse_duration
from .options import together

_POSITIVE = click.IntRange(min=1)


def _seconds(ctx: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if re.fullmatch(r"\d+(\.\d+)?", text) else text)
    except TimetableError as error:
        raise click.BadParameter(str(error)) from None


def worker_options(drain: str | None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the options, which are named as the fields of `WorkerOptions`. `drain` is the default of `--drain`."""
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
            default=drain,
            callback=_seconds,
            help=f"How long running jobs may go on after SIGTERM. Default {drain or 'no limit'}.",
        ),
        click.option(
            "--memory-limit",
            metavar="MIB",
            type=_POSITIVE,
            callback=lambda ctx, option, mebibytes: mebibytes and mebibytes * 2**20,
            help="Retire a process between jobs once it has grown by this much. Default 1024.",
        ),
        click.option(
            "--reload", is_flag=True, help="Load the jobs again whenever a .py file changes. For development."
        ),
    ]
    return together(*options)
