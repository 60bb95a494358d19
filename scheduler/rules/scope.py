"""The part of a tenant that a token reaches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from ...config import DefinitionError
from .run import Run
from .states import Trigger

MAX_PATTERNS = 100

_PATTERN = {"job": re.compile(r"[a-z0-9_*-]+(/[a-z0-9_*-]+)?"), "schedule": re.compile(r"[a-z0-9_*-]+")}
_EXAMPLE = {"job": "shop/*", "schedule": "customer-*"}


@dataclass(frozen=True, slots=True)
class Scope:
    """With no patterns of a kind, every name of that kind fits. `store/scoping.py` says the same in SQL."""

    jobs: tuple[str, ...] = ()
    schedules: tuple[str, ...] = ()
    maker: str | None = None  # it has only the runs that this actor has enqueued

    @property
    def narrowed(self) -> bool:
        return bool(self.jobs or self.schedules or self.maker)

    def has_job(self, job: str) -> bool:
        return _fits(job, self.jobs)

    def has_name(self, schedule: str) -> bool:
        return self.maker is None and _fits(schedule, self.schedules)

    def has_schedule(self, name: str, job: str) -> bool:
        return self.has_name(name) and self.has_job(job)

    def has_queue(self, job: str) -> bool:
        """Whether it has the job's runs that are of no schedule. Naming only schedules gives it none of those."""
        return self.has_job(job) if self.jobs else not self.schedules

    def has_work(self, schedule: str | None, job: str) -> bool:
        """Whether it has every run of this schedule and job, whoever made it."""
        return self.has_schedule(schedule, job) if schedule else self.maker is None and self.has_queue(job)

    def has_run(self, run: Run) -> bool:
        if self.maker is None:
            return self.has_work(run.schedule, run.job)
        return run.trigger == Trigger.ENQUEUE and run.came_from.actor == self.maker and self.has_queue(run.job)

    def __str__(self) -> str:
        kinds = {"jobs": self.jobs, "schedules": self.schedules}
        parts = [f"the {kind} {', '.join(patterns)}" for kind, patterns in kinds.items() if patterns]
        return " and ".join(parts) or "the runs that it has enqueued"


WHOLE = Scope()


@lru_cache(maxsize=1024)
def scope_of(role: str, jobs: str | None, schedules: str | None, actor: str) -> Scope:
    """From a token as it is stored, with a space between patterns."""
    return Scope(tuple((jobs or "").split()), tuple((schedules or "").split()), actor if role == "enqueuer" else None)


def _fits(name: str, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def check_patterns(kind: str, patterns: Sequence[str]) -> tuple[str, ...]:
    """Of the kind "job" or "schedule". Only `*` is special in them."""
    if len(patterns) > MAX_PATTERNS:
        raise DefinitionError.at((f"{kind}s",), f"a token has at most {MAX_PATTERNS} {kind} patterns; join them with *")
    for pattern in patterns:
        if not _PATTERN[kind].fullmatch(pattern) or (kind == "job" and not {"/", "*"} & set(pattern)):
            how = f"write a name in which * stands for any characters, as in {_EXAMPLE[kind]}"
            raise DefinitionError.at((f"{kind}s",), f"{pattern!r} can fit no {kind}; {how}")
    return tuple(dict.fromkeys(patterns))
