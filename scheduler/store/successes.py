"""Each schedule's latest success, for `last_success` and `stale_after`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..rules.run import Run
from . import hot
from .bulk import Insert
from .queries import Query, columns
from .runs import WORTH_SENDING_AHEAD
from .tables import successes
from .transaction import Later, Tx


class Success(NamedTuple):
    key: str
    furthest: float  # the highest planned time that has succeeded
    # Of the run that succeeded most recently, which a backfill makes an older one.
    planned_at: float
    business_date: str
    at: float


_OF_PLANS = Query(hot.by_ids(columns(successes, Success._fields), successes, None), Success)
_put = Insert(successes, Success._fields, existing="replace", highest=["furthest"])


def ask(tx: Tx, plans: Iterable[str]) -> Later[dict[str, Success]]:
    return tx.ask(_OF_PLANS, keys=list(plans)).then(lambda rows: {row.key: row for row in rows})


def note(tx: Tx, succeeded: Mapping[str, Run]) -> None:
    """`succeeded` has the run of each plan."""
    now, keys = tx.now, sorted(succeeded)  # all turns lock in the same order
    _put(tx, [(key, (run := succeeded[key]).planned_at, run.planned_at, run.business_date, now) for key in keys])
    if len(keys) > WORTH_SENDING_AHEAD:
        tx.send_ahead()
