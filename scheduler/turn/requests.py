"""What all requests for a run of a schedule share."""

from typing import Any

import msgspec

from ...config import Problem
from ..catalog import best_version
from ..definitions.tenants import tenants
from ..errors import Conflict, Refused
from ..flows import FlowRecords
from ..periods import Periods
from ..rules.parameters import BadParameters, write_params
from ..rules.plan import Plan
from ..store import plans
from ..store.tables import key_of
from ..store.transaction import remembered
from .turn import Turn


class Requested:
    """A schedule that a person asks a run of. It takes one round trip to read, and is then locked."""

    def __init__(self, turn: Turn, tenant: str, name: str) -> None:
        self._turn = turn
        turn.ask_sessions()
        self._tenant = tenants.ask(turn.tx, [tenant])
        self.periods = Periods(turn.tx, turn.catalog, [key_of(tenant, name)])
        self.plan: Plan = plans.find_plan(turn.tx, tenant, name)

    @remembered
    def flow(self) -> FlowRecords:
        return FlowRecords(self._turn.tx, self._turn.catalog, [self.plan.key])

    def params(self, overrides: dict[str, Any]) -> str:
        """The parameters for its run, or a refusal if that could not run."""
        turn, plan = self._turn, self.plan
        versions = turn.catalog.versions(turn.tx, [plan.job], turn.sessions.values())[plan.job]
        if not self._tenant.get()[plan.tenant].active and not any(job.spec.regardless for job in versions):
            raise Conflict(f"the tenant {plan.tenant!r} is deactivated; activate it first")
        if plan.state == "error" and plan.reason != plan.halted:
            raise Conflict(f"the schedule {plan.name!r} cannot run: {plan.reason}")
        params = msgspec.json.decode(plan.params) | overrides
        job = best_version(versions, params)
        try:
            return write_params(job.parameters.fit(params) if job else params)
        except BadParameters as error:
            problems = [Problem(("params", name) if name else (), why) for name, why in error.problems.items()]
            raise Refused(f"{plan.job}: {error}", problems=problems) from None
