"""The filter of runs, as a query string has it. Lists, causes, bulk actions and the console all take this one."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from ...config import DefinitionError
from ...config import answers as a
from ...config.problems import printable
from ...scheduler.views import RunFilter
from .instants import read_day, read_instant, read_period

MOST_PARAMS = 10

_PAIR = re.compile(r'([^\x00-\x1f"\\=]{1,200})=(.{0,2000})', re.DOTALL)


def _text(description: str, longest: int = 500) -> object:
    return Field(max_length=longest, description=description)


class RunQuery(BaseModel):
    schedule: Annotated[str | None, _text("Its name today.")] = None
    job: Annotated[str | None, _text("As group/job.")] = None
    state: Annotated[list[a.RunState] | None, Field(description="Repeat it for any of several.")] = None
    trigger: a.Trigger | None = None
    since: Annotated[str | None, _text("Planned from this instant on, or this long ago.")] = None
    until: Annotated[str | None, _text("Planned up to this instant, or this long ago.")] = None
    ended_since: Annotated[str | None, _text("Ended from this instant on, or this long ago.")] = None
    date: Annotated[str | None, _text("The business date, as in 2027-09-30.")] = None
    param: Annotated[list[str] | None, Field(description="As in customer=7 or order.id=7. Repeat it for more.")] = None
    key: Annotated[str | None, _text("The key that they were enqueued with.", 2000)] = None
    parent: Annotated[str | None, _text("The id of the run that enqueued them.")] = None
    error: Annotated[str | None, _text("Words that are all in the reason why they did not succeed, in any case.")] = (
        None
    )
    cause: Annotated[str | None, _text("The id of a cause.")] = None
    undone: Annotated[bool, Field(description="Only those that keep an alert open.")] = False

    @property
    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)

    def refuse_blanks(self) -> None:
        """For a change, which a script's unset variable would otherwise widen to all runs."""
        for name, value in self.given.items():
            if isinstance(value, str) and not value.strip():
                raise DefinitionError.at((name,), "it is empty; give a value, or leave it out")

    def read(self, now: float) -> RunFilter:
        if len(self.param or ()) > MOST_PARAMS:
            raise DefinitionError.at(("param",), f"a filter has at most {MOST_PARAMS} parameters")
        since, until = read_period(self.since, self.until, now)
        return RunFilter(
            schedule=self.schedule or None,
            job=self.job or None,
            states=self.state or (),
            trigger=self.trigger,
            since=since,
            until=until,
            ended_since=read_instant("ended_since", self.ended_since, now) if self.ended_since else None,
            date=read_day("date", self.date, now).isoformat() if self.date else None,
            params=[_pair(each) for each in self.param or ()],
            key=self.key or None,
            parent=self.parent or None,
            error=(self.error or "").strip() or None,
            cause=self.cause or None,
            undone=self.undone,
        )


def _pair(text: str) -> tuple[str, str]:
    if (found := _PAIR.fullmatch(text)) and all(found[1].split(".")):
        return found[1], found[2]
    why = f"{printable(text, 80)!r} is no parameter with its value; write it as in customer=7"
    raise DefinitionError.at(("param",), why)
