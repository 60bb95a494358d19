"""Reading and writing the search index, which `rules/search.py` describes.

A turn that stores runs notes their blocks as changed, and that is all it does for the index. A block that has changed,
or has no index yet, is searched run by run, so an answer never depends on how far indexing has come.
"""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, func, literal_column, select

from ..rules.search import BLOCK, ENDINGS, Hits, Searchable, Terms, buckets_of, hits_in, make_buckets
from .bulk import Insert, among, first_value
from .queries import columns
from .tables import live, runs, search_blocks, search_changes, search_terms
from .transaction import Tx

RUNS_AT_ONCE = 256  # that are in memory with their parameters


class Built(NamedTuple):
    """The index of one block, as a snapshot gave it."""

    block: int
    replaces: int | None  # the version that the snapshot had
    changes: Sequence[int]  # the notes that it takes care of
    runs: int
    unfinished: int
    buckets: dict[int, bytes]


_b, _t, _changed = search_blocks.c, search_terms.c, search_changes.c
_size: ColumnElement[int] = literal_column(str(BLOCK))
_block_of = runs.c.number.op("/")(_size)
# One probe of the primary key for each block, however many runs it has.
_found = select(first_value(runs.c.number).with_only_columns(_block_of).scalar_subquery().label("block")).cte(
    "found", recursive=True
)
_next = first_value(runs.c.number).with_only_columns(_block_of).where(runs.c.number >= (_found.c.block + 1) * _size)
_found = _found.union_all(select(_next.scalar_subquery()).where(_found.c.block.is_not(None)))
_UNINDEXED = (
    select(_found.c.block)
    .where(_found.c.block.is_not(None), _found.c.block.not_in(select(_b.block)))
    .union(select(_changed.block).distinct())
)
_VERSION = select(_b.version).where(_b.block == bindparam("block"))
_BUCKETS = select(_t.block, _t.postings).where(_t.bucket == bindparam("bucket"))
_note, _put_terms = Insert(search_changes, ("block",)), Insert(search_terms)
_put_block = Insert(search_blocks)


def in_block(number: ColumnElement[int], block: int | ColumnElement[int]) -> ColumnElement[bool]:
    return number.between(block * BLOCK, block * BLOCK + (BLOCK - 1))


def note_changes(tx: Tx, numbers: Iterable[int]) -> None:
    """These runs are new, or change after their end. Notes are only ever added, so no turn waits for another."""
    _note(tx, [(block,) for block in {number // BLOCK for number in numbers}])


def unindexed(tx: Tx) -> list[int]:
    """The blocks that have changed or have no index, oldest first."""
    return sorted(tx.values(_UNINDEXED))


def find(tx: Tx, wanted: Sequence[Terms]) -> list[Hits]:
    """The runs that may have a term out of each of these."""
    common = _with_any(tx, wanted[0])
    for terms in wanted[1:]:
        own = _with_any(tx, terms) if common else {}
        common = {block: hits.intersection(own[block]) for block, hits in common.items() if block in own}
    common |= {block: Hits(block) for block in unindexed(tx)}
    return [hits for hits in common.values() if hits.places]


def _with_any(tx: Tx, terms: Terms) -> dict[int, Hits]:
    found: dict[int, Hits] = {}
    for bucket in buckets_of(terms):
        for block, postings in tx.rows(_BUCKETS, bucket=bucket):
            for hits in hits_in(block, postings, terms):
                found[block] = hits.union(found.get(block, hits))
    return found


def thinned(tx: Tx, first: int, count: int) -> tuple[list[int], int]:
    """Of some blocks from `first` on, those that have lost over half their runs, or half their unfinished ones.

    Also gives where to go on.
    """
    kept, open_ = (
        select(func.count()).where(in_block(each.c.number, _b.block)).scalar_subquery() for each in (runs, live)
    )
    is_thin = (2 * kept < _b.runs) | (2 * open_ < _b.unfinished)
    rows = tx.rows(select(_b.block, is_thin).where(_b.block >= first).order_by(_b.block).limit(count))
    return [block for block, thin in rows if thin], rows[-1].block + 1 if len(rows) == count else 0


def build(tx: Tx, block: int) -> Built:
    query = columns(runs, Searchable._fields).where(in_block(runs.c.number, block))
    count = unfinished = 0

    def read() -> Iterator[Searchable]:
        nonlocal count, unfinished
        with tx.execute(query.execution_options(yield_per=RUNS_AT_ONCE)) as result:
            for rows in result.partitions():
                count += len(rows)
                found = list(map(Searchable._make, rows))
                unfinished += sum(run.finished_at is None for run in found)
                yield from found

    changes, buckets = tx.values(select(_changed.number).where(_changed.block == block)), make_buckets(read())
    return Built(block, tx.value(_VERSION, block=block), changes, count, unfinished, buckets)


def save(tx: Tx, built: Built) -> None:
    """It takes a serial turn. A scheduler that has indexed the block meanwhile may have had a later snapshot."""
    if tx.value(_VERSION, block=built.block) != built.replaces:
        return
    tx.execute(delete(search_changes).where(among(_changed.number, "numbers")), numbers=list(built.changes))
    if built.replaces is not None:
        tx.execute(delete(search_blocks).where(_b.block == built.block))
        tx.execute(delete(search_terms).where(_t.bucket.in_(range(ENDINGS + 1)), _t.block == built.block))
    if built.runs:
        _put_block(tx, [(built.block, secrets.randbits(62), built.runs, built.unfinished)])
        _put_terms(tx, [(bucket, built.block, postings) for bucket, postings in built.buckets.items()])


def forget(tx: Tx) -> None:
    """Have all runs indexed afresh."""
    for table in (search_blocks, search_terms):
        tx.execute(delete(table))
