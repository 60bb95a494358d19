"""What people touch: the CLI, the HTTP API, the console and the Python client.

The client is loaded on first use, so that a command which needs no server does not pay for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .client import ApiError, AsyncClient, Client, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "Unreachable"]

if not TYPE_CHECKING:  # hidden from type checkers, which would otherwise accept any name

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".client", __name__), name)
