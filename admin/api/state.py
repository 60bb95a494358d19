"""What the requests to one app share."""

from aiohttp import web

from ...scheduler import Scheduler
from ...scheduler.telemetry import Metrics
from ...scheduler.tokens import People, RecentTokens
from .connections import Connections


class State:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.metrics = Metrics(scheduler)
        self.recent_tokens = RecentTokens(scheduler)
        self.people: People | None = None  # with single sign-on
        self.connections = Connections()
        self.closing = False  # ends long polls


STATE = web.AppKey("state", State)
