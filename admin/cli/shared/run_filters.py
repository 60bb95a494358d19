"""The options that say which runs are meant."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

import click

from ....config import answers
from ...client.errors import ApiError
from .base import refuse_empty
from .options import job_names, key_values_option, schedule_names, together
from .output import warn

if TYPE_CHECKING:
    from ...client.blocking import Client

_STATE: "click.Choice[str]" = click.Choice(get_args(answers.RunState), case_sensitive=False)
_TRIGGER: "click.Choice[str]" = click.Choice(get_args(answers.Trigger), case_sensitive=False)


def _split_states(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    return [_STATE.convert(state.strip(), option, ctx) for text in given for state in text.split(",")]


def _only_one(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Click would take the last, and so leave out runs that were asked for."""
    if len(set(given)) > 1:
        raise click.BadParameter("it is given twice, and takes only one value")
    return refuse_empty(ctx, option, given[0] if given else None)


def _text(name: str, metavar: str | None, help_: str, **more: Any) -> Any:
    return click.option(name, metavar=metavar, multiple=True, callback=_only_one, help=help_, **more)


run_filters = together(
    _text("--schedule", "NAME", "Only those of this schedule.", shell_complete=schedule_names),
    _text("--job", "JOB", "Only those of this job.", shell_complete=job_names),
    click.option(
        "--state",
        metavar="STATE",
        multiple=True,
        callback=_split_states,
        shell_complete=_STATE.shell_complete,
        help=f"Any of {', '.join(_STATE.choices)}. Repeat the flag, or put commas between them.",
    ),
    _text("--trigger", None, "Only those that began in this way.", type=_TRIGGER),
    _text("--since", "TIME", "Planned since this time, or this long ago, as in 2h."),
    _text("--until", "TIME", "Planned up to this time, or this long ago."),
    _text("--ended-since", "TIME", "Ended since this time, or this long ago, whenever planned."),
    _text("--date", "DAY", "For this business date."),
    key_values_option("With this parameter, as in customer=7 or order.id=7. Repeatable."),
    _text("--key", "KEY", "Enqueued with this key."),
    _text("--parent", "RUN", "Enqueued by this run."),
    _text("--error", "WORDS", "With all of these words in the reason why they did not succeed, in any case."),
    _text("--cause", "ID", "With this cause, as `run causes` lists it."),
)
undone_option = click.option("--undone", is_flag=True, help="Only those that keep an alert open.")


def warn_of_unknown_names(client: "Client", filters: Mapping[str, Any]) -> None:
    """For filters that found nothing. A name that is unknown today is no error, since history may have it."""
    for name, look_up in ("schedule", client.schedule), ("job", client.job), ("parent", client.run):
        try:
            if filters[name]:
                look_up(filters[name])
        except ApiError as error:  # it names the nearest one
            if error.status == 404:
                warn(str(error))


def as_flags(filters: Mapping[str, Any]) -> str:
    """A filter of the command line or of the API, as one would type it."""
    words: list[str] = []
    for name, given in filters.items():
        flag = "--param" if name == "params" else "--" + name.replace("_", "-")
        values = [f"{key}={value}" for key, value in given.items()] if isinstance(given, dict) else given
        for value in values if isinstance(values, list) else filter(None, [values]):
            words += [flag] if value is True else [flag, value]
    return shlex.join(words)
