"""The options and arguments that several commands take, and the completion of names in a shell."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ....config.problems import printable
from ...client.errors import ApiError
from .base import chosen_tenant
from .output import say

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., object])

if TYPE_CHECKING:
    from ...client.blocking import Client

ANSWER_SECONDS = 5.0  # a person is waiting at the prompt
MAX_SCHEDULES = 1000

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator for several options, which the help lists in this order."""
    return lambda command: reduce(lambda function, option: option(function), reversed(options), command)


def _as_params(ctx: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    """The values stay text. The job's schema decides whether `007` is a number."""
    params: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise click.BadParameter(f"expected KEY=VALUE, not {printable(pair, 80)!r}")
        if key in params:
            raise click.BadParameter(f"{key!r} is given twice; write a list as JSON, as in 'ids=[1, 2]'")
        params[key] = value
    return params


def up_to(limit: int | None, fetch: Callable[..., list[T]]) -> list[T]:
    """The first items of a list. If it has more, the command says so at its end."""
    found = fetch(limit=limit and limit + 1)
    if limit and len(found) > limit:
        note = f"Stopped after {limit:,}; raise --limit to see the rest."
        click.get_current_context().call_on_close(partial(say, note, err=True))
    return found[:limit]


def date_option(help_: str, required: bool = False) -> Callable[[F], F]:
    day = click.DateTime(["%Y-%m-%d"])
    return click.option("--date", "day", metavar="DAY", type=day, required=required, help=help_)


def key_values_option(help_: str) -> Callable[[F], F]:
    return click.option("-p", "--param", "params", metavar="KEY=VALUE", multiple=True, callback=_as_params, help=help_)


def _completer(fetch: Callable[["Client", str], Iterable[Mapping[str, Any]]]) -> Completer:
    def complete(ctx: click.Context, _: click.Parameter, begun: str) -> list[str]:
        from ...client.blocking import Client

        try:
            with Client(tenant=chosen_tenant(ctx), timeout=ANSWER_SECONDS) as client:
                return [each["name"] for each in fetch(client, begun) if each["name"].startswith(begun)]
        except ApiError:  # a message would land in the middle of the line that is being typed
            return []

    return complete


schedule_names = _completer(lambda client, begun: client.schedules(search=begun, limit=MAX_SCHEDULES))
calendar_names = _completer(lambda client, _: client.calendars())
job_names = _completer(lambda client, _: client.jobs())
blackout_names = _completer(lambda client, _: client.blackouts())

job_argument = click.argument("name", metavar="JOB", shell_complete=job_names)
keys_argument = click.argument("keys", metavar="[KEY]...", nargs=-1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
params_option = key_values_option("A parameter of the job; a list or table as JSON. Repeatable.")
note_option = click.option("--note", metavar="TEXT", help="Why, for those who come after.")
stop_running_option = click.option(
    "--stop-running", is_flag=True, help="Stop the runs under way of schedules whose calendar changes."
)
again_option = click.option(
    "--again",
    is_flag=True,
    help="Run a moved firing although its period has had a run. It may also be given afterwards, with no change.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
only_list_option = click.option("--dry-run", is_flag=True, help="List the runs, and make none.")
limit_option = click.option(
    "--limit", metavar="N", type=click.IntRange(min=1), default=50, help="At most this many. Default 50."
)
wait_option = click.option("--wait", is_flag=True, help="Wait for the run to finish, and exit 0 only on success.")
FILE = click.Path(readable=False)  # a file that cannot be read is a failure, not bad usage
