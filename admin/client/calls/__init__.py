"""The methods that both clients have, by subject. `steps` says how they are written."""

from .administration import AdministrationCalls
from .bulk import BulkCalls
from .definitions import DefinitionCalls
from .flows import FlowCalls
from .forecast import ForecastCalls
from .queues import QueueCalls
from .runs import RunCalls
from .schedules import ScheduleCalls


class Calls(
    RunCalls, BulkCalls, ScheduleCalls, FlowCalls, QueueCalls, ForecastCalls, DefinitionCalls, AdministrationCalls
):
    pass
