"""How one definition of a call serves both clients.

A call is a generator that does no I/O. It yields a `Send` and is given the answer, and a client drives it.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload

if TYPE_CHECKING:
    from .clients import AsyncClient, Client

P = ParamSpec("P")
T = TypeVar("T")


class Send(NamedTuple):
    method: str
    path: str  # beneath /api/v1/
    query: Mapping[str, Any] = {}
    body: Any = None
    patient: bool = False  # wait out a server that is away


class Emit(NamedTuple, Generic[T]):
    """An item of a stream."""

    item: T


Steps = Generator[Send, Any, T]
StreamSteps = Generator[Send | Emit[T], Any, None]


class call(Generic[P, T]):
    """A plain method of `Client`, and a coroutine of `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._steps = steps

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bind(self._steps, client, "_finish")


class stream(Generic[P, T]):
    """A method that gives an iterator on `Client`, and an async iterator on `AsyncClient`."""

    def __init__(self, steps: Callable[Concatenate[Any, P], StreamSteps[T]]) -> None:
        self._steps = steps

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: "AsyncClient", owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return _bind(self._steps, client, "_stream")


def _bind(steps: Callable[..., Any], client: Any, driver: str) -> Any:
    if client is None:  # looked up on the class, as by help()
        return steps
    bound, drive = steps.__get__(client), getattr(client, driver)
    return wraps(bound)(lambda *args, **kwargs: drive(bound(*args, **kwargs)))
