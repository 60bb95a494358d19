"""Reading and writing the tallies of jobs, by tenant/job."""

from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import select

from ..rules.tallies import Tally
from .bulk import Insert, among
from .queries import Query
from .tables import tallies
from .transaction import Tx

_c = tallies.c
_BY_KEY = Query(select(tallies).where(among(_c.key, "keys")).order_by(_c.key), lambda *row: row, "wait")
_begin, _put = Insert(tallies, existing="keep"), Insert(tallies, existing="replace")


def read(tx: Tx, keys: Collection[str]) -> dict[str, Tally]:
    return {key: msgspec.json.decode(body, type=Tally) for key, body in tx.read(_BY_KEY, keys=list(keys))}


def lock(tx: Tx, keys: Collection[str]) -> dict[str, Tally]:
    """Within a turn. Those that are new are empty."""
    _begin(tx, [(key, "{}") for key in sorted(keys)])
    return read(tx, keys)


def put(tx: Tx, changed: Mapping[str, Tally]) -> None:
    _put(tx, [(key, msgspec.json.encode(tally).decode()) for key, tally in changed.items()])
