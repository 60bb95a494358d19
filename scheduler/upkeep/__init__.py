"""Looking after the store from outside a scheduler: backups, restoring, retention and shrinking. It all blocks."""

from .backups import NoRoom, back_up, back_up_before_upgrade, back_up_unasked
from .blocking_database import BlockingDatabase
from .restoring import restore
from .retention import Limits, prune
from .vacuum import shrink, size

__all__ = [
    "BlockingDatabase",
    "Limits",
    "NoRoom",
    "back_up",
    "back_up_before_upgrade",
    "back_up_unasked",
    "prune",
    "restore",
    "shrink",
    "size",
]
