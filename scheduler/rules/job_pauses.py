"""A paused job's lanes have no takers. Its runs stay where they are, so a pause costs nothing for each of them."""

import math
from collections.abc import Iterable
from functools import lru_cache

import msgspec

ALL_TENANTS = "*"  # no tenant has this name
REMEMBERED_SECONDS = 86400.0  # for which turns know of a pause that has ended


class JobPause(msgspec.Struct):
    """The fields are in the order of the `job_pauses` table."""

    key: str  # tenant/group/job
    paused_by: str
    paused_at: float
    note: str | None
    until: float | None

    @property
    def tenant(self) -> str:
        return self.key.partition("/")[0]

    @property
    def job(self) -> str:
        return self.key.partition("/")[2]

    @property
    def ends_at(self) -> float:
        return math.inf if self.until is None else self.until


class Pauses:
    """What every turn knows of the pauses: when each ends."""

    def __init__(self, ends: dict[str, float | None]) -> None:
        self._ends = {key: math.inf if at is None else at for key, at in ends.items()}

    def end(self, tenant: str, job: str) -> float:
        """The job is paused before this time, and its runs count as waiting only from then."""
        ends = self._ends
        return max(ends.get(f"{tenant}/{job}", 0.0), ends.get(f"{ALL_TENANTS}/{job}", 0.0)) if ends else 0.0


def to_text(pauses: Iterable[JobPause], now: float) -> str | None:
    ends = {each.key: each.until for each in pauses if each.ends_at > now - REMEMBERED_SECONDS}
    return msgspec.json.encode(ends).decode() if ends else None


@lru_cache(maxsize=8)
def read_pauses(text: str | None) -> Pauses:
    return Pauses(msgspec.json.decode(text or "{}", type=dict[str, float | None]))
