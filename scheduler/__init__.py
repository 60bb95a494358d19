"""The scheduler service: it fires schedules, dispatches runs, and keeps their history."""

from .errors import Conflict, Forbidden, Gone, NotFound, Refused, StoreError
from .operating import Operator
from .service import Scheduler
from .store.database import Database
from .store.sealing import Keyring
from .store.tables import DEFAULT_TENANT, SYSTEM_TENANT
from .turn.enqueues import Request
from .views import Reader

__all__ = [
    "DEFAULT_TENANT",
    "SYSTEM_TENANT",
    "Conflict",
    "Database",
    "Forbidden",
    "Gone",
    "Keyring",
    "NotFound",
    "Operator",
    "Reader",
    "Refused",
    "Request",
    "Scheduler",
    "StoreError",
]
