"""Each schedule's latest success, for `last_success`, prerequisites and `stale_after`."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import select

from ..rules.run import Run
from .bulk import Insert, among
from .tables import successes
from .transaction import Tx

_FURTHEST = select(successes.c.key, successes.c.furthest).where(among(successes.c.key, "keys"))
_LATEST = select(successes).where(among(successes.c.key, "keys"))
_put = Insert(successes, existing="replace")


def furthest(tx: Tx, plans: Iterable[str]) -> dict[str, float]:
    """The highest planned time at which each plan has succeeded, if it ever has."""
    keys = list(plans)
    return dict(tx.rows(_FURTHEST, keys=keys)) if keys else {}


def latest(tx: Tx, plans: Iterable[str]) -> dict[str, Any]:
    return {row.key: row for row in tx.rows(_LATEST, keys=list(plans))}


def note(tx: Tx, succeeded: dict[str, Run]) -> None:
    """`succeeded` has the run of each plan."""
    before = furthest(tx, succeeded)
    rows = [
        (key, max(run.planned_at, before.get(key, 0.0)), run.planned_at, run.business_date, tx.now)
        for key, run in succeeded.items()
    ]
    _put(tx, rows)
