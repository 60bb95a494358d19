"""The Python client of the HTTP API, blocking and async. It loads no server code."""

from .calls import EnqueueRequest
from .clients import AsyncClient, Client
from .errors import ApiError, Unreachable

__all__ = ["ApiError", "AsyncClient", "Client", "EnqueueRequest", "Unreachable"]
