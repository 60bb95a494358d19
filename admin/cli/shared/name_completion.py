"""Completing, in a shell, the names that only the server knows."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from ...client.errors import ApiError
from .base import chosen_tenant

if TYPE_CHECKING:
    from ...client.blocking import Client

ANSWER_SECONDS = 5.0  # a person is waiting at the prompt
MAX_SCHEDULES = 1000

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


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
