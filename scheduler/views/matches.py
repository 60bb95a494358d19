"""Finds the runs that a filter means. No one index has them all, so they come in parts that each have one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf
from random import Random
from typing import NamedTuple

from sqlalchemy import ColumnElement, Table, Text, and_, case, cast, func, or_, select

from ...config import answers as a
from ..rules.run import run_id
from ..rules.search import EVERY_PLACE, Hits, only
from ..rules.states import Trigger
from ..store import search
from ..store.bulk import among_numbers
from ..store.tables import live, runs
from ..store.transaction import remembered
from .run_filter import Conditions, RunFilter, conditions, needs_search, terms
from .view import View

MOST_COUNTED = 10_000  # among successes; a greater total is estimated
FEW_HITS = 5000  # that are simply looked up, whatever else is asked of them
FIRST_BATCH, LARGEST_BATCH = 500, 16_000  # hits
SAMPLED_BLOCKS, SAMPLED_OF_EACH = 50, 20


class Part(NamedTuple):
    table: Table
    conditions: Conditions
    name: str = ""  # of those that the wanted schedule has had, the one that its ids begin with
    latest: float = inf  # none of its runs was planned after this


class Matches:
    def __init__(self, view: View, wanted: RunFilter) -> None:
        self.view, self.wanted = view, wanted
        self.searched = needs_search(view, wanted)

    def parts(self, *, by_id: bool = False, until: float = inf) -> Iterator[Part]:
        """They do not overlap. Those of a search come latest first, less those that are all after `until`."""
        if not self.searched:
            yield from self._ranges(by_id)
            return
        for batch in _batches(each for each in self._likely if each.earliest <= until):
            numbers = [number for each in batch if each.places != EVERY_PLACE for number in each.numbers()]
            whole = [each.block for each in batch if each.places == EVERY_PLACE]
            for table in self.wanted.tables:
                yield self._among(table, numbers, whole)._replace(latest=batch[0].latest)

    def total(self) -> a.Total:
        """Troubled and unfinished runs are counted to the last, unless a search has to look at each."""
        capped, total = self.wanted.has_successes or self.searched, 0
        if self.searched and sum(each.size for each in self._likely) > 2 * MOST_COUNTED:
            estimate, is_sure = self._estimate
            if is_sure and estimate > 2 * MOST_COUNTED:
                return {"total": estimate, "estimated": True}
        for table, own, *_ in self.parts(by_id=bool(self.wanted.schedule)):
            found = select(table.c.number).where(*own).limit(MOST_COUNTED + 1 - total if capped else None)
            total += self.view.tx.value(select(func.count()).select_from(found.subquery()))
            if capped and total > MOST_COUNTED:
                return {"total": max(total, self._estimate[0]), "estimated": True}
        return {"total": total, "estimated": False}

    def _ranges(self, by_id: bool) -> Iterator[Part]:
        """Each is a range of an index that is in the order of ids, or else of planned times."""
        view, wanted = self.view, self.wanted
        if not wanted.has_successes:
            ranges = [(runs, replace(wanted, states=[state])) for state in wanted.finished]
        elif by_id or wanted.trigger:
            ranges = [(runs, wanted)]
        else:
            ranges = [(runs, replace(wanted, trigger=trigger)) for trigger in Trigger]
        ranges += [(live, wanted)] * (live in wanted.tables)
        for table, each in ranges:
            if not wanted.schedule:
                yield Part(table, conditions(view, table, each))
            elif each.trigger != Trigger.ENQUEUE:
                for name in view.names_of(wanted.schedule):
                    span = self._span_of_ids(table, name) if by_id and wanted.has_successes else ()
                    yield Part(table, [*conditions(view, table, each, name), *span], name)

    def _span_of_ids(self, table: Table, name: str) -> Iterator[ColumnElement[bool]]:
        """The span of planned times, as one of ids."""
        if self.wanted.until is not None:
            yield table.c.id < run_id(name, int(self.wanted.until)) + "~"
        if self.wanted.since is not None:
            yield table.c.id >= run_id(name, int(self.wanted.since)).removesuffix("Z")

    @remembered
    def _hits(self) -> list[Hits]:
        since, until = self.wanted.since or -inf, inf if self.wanted.until is None else self.wanted.until
        found = search.find(self.view.tx, terms(self.view, self.wanted))
        within = (each for each in found if each.latest >= since and each.earliest <= until)
        return sorted(within, key=lambda each: (each.latest, each.block), reverse=True)

    @remembered
    def _likely(self) -> list[Hits]:
        """Of many hits, if no success is wanted, those that are unfinished or that the index of troubled runs has."""
        indexed = [each for each in self._hits if each.latest < inf]
        if self.wanted.has_successes or sum(each.size for each in indexed) <= FEW_HITS:
            return self._hits
        since, until = min(each.earliest for each in indexed), indexed[0].latest
        unsearched = replace(self.wanted, date=None, params=(), key=None, parent=None, schedule=None)
        numbers: list[int] = []
        for table in self.wanted.tables:
            listed = select(func.aggregate_strings(cast(table.c.number, Text), " "))  # a row for each would be slow
            own = *conditions(self.view, table, unsearched), table.c.planned_at.between(since, until)
            numbers += map(int, (self.view.tx.value(listed.where(*own)) or "").split())
        return self._hits[: -len(indexed)] + only(indexed, numbers)

    def _among(self, table: Table, numbers: list[int], blocks: Sequence[int] = ()) -> Part:
        number = table.c.number
        chosen = [among_numbers(number, numbers)] if numbers or not blocks else []
        chosen += [search.in_block(number, block) for block in blocks]
        # Within a CASE, the conditions cannot tempt the planner to any other index than that of the numbers.
        return Part(table, [or_(*chosen), case((and_(*conditions(self.view, table, self.wanted)), 1)) == 1])

    @remembered
    def _estimate(self) -> tuple[int, bool]:
        """The hits by the share of a sample that matches, to two digits, and whether that share is large."""
        hits, dice = self._likely, Random(0)
        sizes = [each.size for each in hits]
        sample = dice.choices(hits, sizes, k=SAMPLED_BLOCKS) if hits else []
        numbers = [number for each in sample for number in dice.choices(each.numbers(), k=SAMPLED_OF_EACH)]
        matching: set[int] = set()
        for table in self.wanted.tables:
            matching.update(self.view.tx.values(select(table.c.number).where(*self._among(table, numbers).conditions)))
        found = sum(number in matching for number in numbers)
        estimate = sum(sizes) * found // max(1, len(numbers))
        return round(estimate, 2 - len(str(estimate))), found > len(numbers) / 5


def _batches(hits: Iterable[Hits]) -> Iterator[list[Hits]]:
    """The first is small, since it mostly fills a page."""
    batch, size, most = [], 0, FIRST_BATCH
    for each in hits:
        batch.append(each)
        if (size := size + each.size) >= most:
            yield batch
            batch, size, most = [], 0, min(4 * most, LARGEST_BATCH)
    if batch:
        yield batch
