"""An office that runs a flow."""

import tomllib
from datetime import date

from tests.scheduler.office import Office

BATCH = """
[schedules]
load = { when = "at 17:00" }
value = { after = "load" }
risk = { after = "load" }
pay = { after = ["value", "risk"] }
unwind = { after_failure = ["value", "risk"] }
"""
STEPS = ("load", "value", "risk", "pay", "unwind")
MONDAY, TUESDAY = date(2027, 3, 1), date(2027, 3, 2)


class Desk(Office):
    """Each attempt succeeds, unless `outcomes` has another for its step and date. With None it stays at work."""

    def __init__(self, fabric):
        super().__init__(fabric)
        self.outcomes = {}

    async def define(self, text=BATCH, **more):
        if not self.worker:
            await self.hire(context=True)
        definitions = tomllib.loads(text)
        for name, keys in more.items():
            definitions["schedules"][name] = definitions["schedules"].get(name, {}) | keys
        for keys in definitions["schedules"].values():
            keys["job"] = "g/j"
        await self.admin.apply(definitions, "batch")
        await self.work()

    async def edit_step(self, name, **keys):
        await self.admin.edit("schedule", name, keys)
        await self.work()

    async def work(self):
        for _ in range(1000):
            await self.fabric.settle()
            outcomes = {
                start.binding: self.outcomes.get(f"{start.schedule} {start.business_date[5:]}", "succeeded")
                for start in self.worker.held.values()
            }
            due = [
                start
                for start in self.worker.held.values()
                if outcomes[start.binding] and start.not_before <= self.fabric.now
            ]
            if not due:
                return
            for start in due:
                self.begun.append(start)
                await self.worker.end(start, outcomes[start.binding], f'"{start.run_id}"', retry=False)

    async def do(self, act):
        """Gives the answer, once all that it has set off is done. `done` then has just that."""
        self.begun.clear()
        answer = await act
        await self.work()
        return answer

    @property
    def done(self):
        return [f"{start.schedule} {start.business_date[5:]}" for start in self.begun]

    async def on(self, day, steps=STEPS):
        """The state of each step's latest run for the date."""
        found = [[run["state"] for run in await self.runs(step) if run["business_date"][5:] == day] for step in steps]
        return " ".join(states[-1] if states else "-" for states in found)


def of(step, day):
    return f"{step}@2027{day.replace('-', '')}T170000Z"
