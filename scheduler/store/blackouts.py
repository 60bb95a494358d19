"""Queries on blackouts. `records.blackouts` reads them by key."""

from collections.abc import Iterable

from sqlalchemy import Double, bindparam, insert, select

from ..rules.layers import StoredBlackout
from ..rules.states import Hold
from . import records
from .bulk import among, first_value
from .queries import Query, change
from .set_aside import Step, is_open
from .tables import blackouts, live, wakes
from .transaction import Later, Tx

_c, _rows = blackouts.c, records.blackouts.select
_OF_TENANTS = Query(_rows.where(among(_c.tenant, "tenants")).order_by(_c.tenant), StoredBlackout)
_is_open = is_open(Step.BLACKOUTS, _c.key)
NEXT_TURN = first_value(_c.turns_at).where(_is_open)
_turning = _rows.where(_c.turns_at <= bindparam("now", type_=Double), _is_open)
_TURNING = Query(_turning.order_by(_c.turns_at).limit(bindparam("n")), StoredBlackout, "wait")
_ANY = Query(first_value(_c.key), str)
_waiting = select(live.c.plan).where(live.c.state == "waiting", live.c.hold <= Hold.PAUSE).distinct()
_WAKE_TENANT = change(
    insert(wakes).from_select(["plan"], _waiting.where(live.c.plan > bindparam("low"), live.c.plan < bindparam("high")))
)

save_turns = records.Columns(blackouts, "turns_at", "key")


def ask_of_tenants(tx: Tx, tenants: Iterable[str]) -> Later[list[StoredBlackout]]:
    return tx.ask(_OF_TENANTS, tenants=list(set(tenants)))


def ask_any(tx: Tx) -> Later[bool]:
    return tx.ask(_ANY).then(bool)


def turning(tx: Tx, count: int) -> list[StoredBlackout]:
    """Those that have begun or ended since they were last looked at."""
    return tx.read(_TURNING, now=tx.now, n=count)


def wake_waiting(tx: Tx, tenant: str) -> None:
    """Have the holds of the tenant's waiting runs looked at."""
    tx.write(_WAKE_TENANT, low=f"{tenant}/", high=f"{tenant}/~")
