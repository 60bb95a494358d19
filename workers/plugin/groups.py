"""Jobs and their groups, as a plugin declares them, and the typed calls that ask for a run."""

import copy
import functools
import inspect
import re
import weakref
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Self, TypeVar, Unpack, overload

import msgspec
from pydantic import PydanticUserError, TypeAdapter

from ...broker.messages import MAX_PARAMS_BYTES, GroupSpec, JobSpec, encode
from ...config.enqueues import EnqueueOptions, interception
from ...config.limits import Limit as Limit
from ...config.names import check_name
from ...timetable import nearest
from .context import Context
from .durations import Duration, to_seconds
from .enqueues import NO_SECRETS, Call, check_options, make_call
from .errors import PluginError
from .parameters import Parameters, read_docstring
from .places import Outbox, Place, surroundings
from .runs import Run
from .values import to_json

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R", covariant=True)
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_declared: "weakref.WeakValueDictionary[str, JobGroup]" = weakref.WeakValueDictionary()


class Handler:
    """A function that a worker calls: a job, or its `on_close`."""

    def __init__(self, function: Callable[..., Any], owner: str) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise PluginError(f"{owner}: it is a generator, so calling it would run nothing; return instead of yield")
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.parameters = Parameters(function, owner)

    def read_result(self, stored: Any) -> Any:
        """A stored result as the type that the function is declared to return."""
        return self._result_type.validate_json(encode(stored)) if self._result_type else stored

    @functools.cached_property
    def _result_type(self) -> TypeAdapter[Any] | None:
        declared = inspect.signature(self.function, eval_str=True).return_annotation
        try:
            return None if declared is inspect.Signature.empty else TypeAdapter(declared)
        except PydanticUserError:  # a type that pydantic cannot build, such as a protocol
            return None


class Job(Generic[P, R]):
    """A registered function. Calling it calls the function here and now; `enqueue` asks for a run."""

    def __init__(self, group: "JobGroup", function: Callable[P, R], handler: Handler, spec: JobSpec) -> None:
        functools.update_wrapper(self, function)
        self.group = group
        self.name = f"{group.name}/{spec.name}"
        self.function = function
        self.handler = handler
        self.closer: Handler | None = None
        self.spec = spec
        self.options: Mapping[str, Any] = {}  # these three are set by `using`
        self.connection: Any = None
        self.tenant: str | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Job {self.name}>"

    def check_params(self, encoded: bytes) -> None:
        self.handler.parameters.parse(encoded)

    def read_result(self, stored: Any) -> Any:
        return self.handler.read_result(stored)

    def on_close(self, function: F) -> F:
        """Run a function after each window, on any worker, until it succeeds. It takes any of the job's parameters."""
        owner = f"on_close of job {self.name}"
        if not self.spec.window:
            raise PluginError(f"{owner}: only a window is closed; declare the job with window=True")
        if self.closer:
            raise PluginError(f"{owner}: the job already has one")
        closer = Handler(function, owner)
        for name in closer.parameters.names:
            if name not in self.handler.parameters.names:
                raise PluginError(f"{owner}: the job has no parameter {name!r} to pass on to it")
        self.closer = closer
        self.spec.on_close = True
        self.spec.context |= closer.parameters.context_name is not None
        return function

    def using(self, *, connection: Any = None, tenant: str | None = None, **options: Unpack[EnqueueOptions]) -> Self:
        """The same job, to be enqueued with these options. With a `connection`, that is done in its transaction."""
        job = copy.copy(self)
        job.options = check_options(options, self.options)
        job.connection = self.connection if connection is None else connection
        job.tenant = self.tenant if tenant is None else check_name("tenant", tenant)
        return job

    # The overloads leave out the context, and give what an `async def` job returns in place of its coroutine.

    @overload
    def enqueue(
        self: "Job[Concatenate[Context, Q], Coroutine[Any, Any, T]]", /, *args: Q.args, **kwargs: Q.kwargs
    ) -> Run[T]: ...
    @overload
    def enqueue(self: "Job[Concatenate[Context, Q], T]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    @overload
    def enqueue(self: "Job[Q, Coroutine[Any, Any, T]]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    @overload
    def enqueue(self: "Job[Q, T]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    def enqueue(self, /, *args: Any, **kwargs: Any) -> Run[Any]:
        """Ask for a run with these arguments, which are checked here. The context is not one of them."""
        call, connection = self._call(args, kwargs), self.connection
        if connection is None and surroundings.framework:
            connection = surroundings.framework.transaction()
        place = self._place(connection)
        return Run(place.enqueue(call), self, place)

    @overload
    async def aenqueue(
        self: "Job[Concatenate[Context, Q], Coroutine[Any, Any, T]]", /, *args: Q.args, **kwargs: Q.kwargs
    ) -> Run[T]: ...
    @overload
    async def aenqueue(self: "Job[Concatenate[Context, Q], T]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    @overload
    async def aenqueue(self: "Job[Q, Coroutine[Any, Any, T]]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    @overload
    async def aenqueue(self: "Job[Q, T]", /, *args: Q.args, **kwargs: Q.kwargs) -> Run[T]: ...
    async def aenqueue(self, /, *args: Any, **kwargs: Any) -> Run[Any]:
        call, connection = self._call(args, kwargs), self.connection
        if connection is None and surroundings.framework:
            connection = await surroundings.framework.atransaction()
        place = self._place(connection)
        return Run(await place.aenqueue(call), self, place)

    @overload
    def get_run(self: "Job[..., Coroutine[Any, Any, T]]", run_id: str) -> Run[T]: ...
    @overload
    def get_run(self: "Job[..., T]", run_id: str) -> Run[T]: ...
    def get_run(self, run_id: str) -> Run[Any]:
        """The run that an enqueue gave this id. Nothing is asked of the fabric until the run is used."""
        place = self._place(None)
        for outbox in () if interception.catcher else self.group.outboxes:
            place = outbox.before(place)
        return Run(run_id, self, place)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
        attempt = surroundings.attempt()
        params = self.handler.parameters.by_name(args, kwargs) if args else kwargs
        if attempt is None:
            return make_call(self.name, self, params, self.options, NO_SECRETS, self.tenant)
        return make_call(self.name, self, params, self.options, attempt.secrets, attempt.start.tenant)

    def _place(self, connection: Any) -> Place:
        attempt = surroundings.attempt()
        if self.tenant and attempt and attempt.start.tenant != self.tenant:
            raise ValueError(f"a job acts in its own tenant, {attempt.start.tenant!r}; leave out tenant=")
        if catcher := interception.catcher:
            caught: Place = catcher.place(connection, attempt.start.tenant if attempt else self.tenant)
            return caught
        if connection is None:
            return surroundings.place(self.tenant)
        outbox = (surroundings.framework and surroundings.framework.outbox_of(connection)) or self.group.outbox
        if outbox is None:
            raise ValueError(
                f"cannot enqueue {self.name} in a transaction, since no worker would know where to look for it; "
                f'name the database, as in JobGroup("{self.group.name}", database=DATABASE_URL)'
            )
        return outbox.within(connection, functools.partial(surroundings.place, self.tenant))


def declared_groups() -> list["JobGroup"]:
    """The latest of each name in this process, but for those that are built in."""
    return [group for group in list(_declared.values()) if not group.module.startswith("jobfabric.jobgroups.")]


class JobGroup:
    """The jobs that one plugin registers.

    `lifespan` is a context manager, sync or async, or a function that gives one. Each child process enters it before
    its first job of this group, and jobs find its value at `ctx.state`.

    `database` is the application's own, as a URL or a SQLAlchemy engine. It lets jobs be enqueued in its transactions.
    """

    def __init__(self, name: str, description: str = "", lifespan: Any = None, *, database: Any = None) -> None:
        self.name = _checked_name(name, "job group")
        if not isinstance(description, str):
            raise PluginError(f"job group {name}: its description must be text, not {description!r}")
        self.description = description
        frame = inspect.currentframe()
        self.module: str = frame.f_back.f_globals.get("__name__", "") if frame and frame.f_back else ""  # its maker
        _declared[name] = self
        self.jobs: dict[str, Job[..., Any]] = {}
        self.open_lifespan: Callable[[], Any] | None = None
        self.arounds: list[Callable[[Context], Any]] = []  # each gives a context manager, the outermost first
        self.outbox: Outbox | None = None
        if database is not None:
            from ...integrations.outbox import open_outbox

            try:
                self.outbox = open_outbox(database)
            except ValueError as error:
                raise PluginError(f"job group {name}: {error}") from None
        if lifespan is not None:
            self.lifespan(lifespan)

    def __repr__(self) -> str:
        return f"<JobGroup {self.name}>"

    @property
    def spec(self) -> GroupSpec:
        jobs = [msgspec.structs.replace(job.spec, outbox=bool(self.outboxes)) for job in self.jobs.values()]
        return GroupSpec(self.name, self.description, jobs)

    @property
    def outboxes(self) -> list[Outbox]:
        """All in which runs of its jobs may be waiting."""
        framework = surroundings.framework
        return [*([self.outbox] if self.outbox else ()), *(framework.outboxes if framework else ())]

    def lifespan(self, source: F) -> F:
        """Set the lifespan. A generator function that yields once needs no `@contextmanager`."""
        if self.open_lifespan:
            raise PluginError(f"job group {self.name}: it already has a lifespan")
        is_manager = hasattr(type(source), "__enter__") or hasattr(type(source), "__aenter__")
        self.open_lifespan = (lambda: source) if is_manager else _manager_opener(source)
        if not self.open_lifespan:
            raise PluginError(f"job group {self.name}: a lifespan is a context manager, or a function that yields once")
        return source

    def around(self, function: F) -> F:
        """Wrap each run of the group's jobs in a function that yields once, or that gives a context manager.

        It may be sync or async, and may take the run's context. The first one declared is the outermost.
        """
        opener = _manager_opener(function)
        takes = len(inspect.signature(opener).parameters) if opener else None
        if opener is None or takes not in (0, 1):
            raise PluginError(
                f"job group {self.name}: `around` takes a function that yields once, where the job runs, "
                "and whose only parameter, if any, is the context"
            )
        self.arounds.append(opener if takes else lambda ctx: opener())
        return function

    @overload
    def job(self, function: Callable[P, T], /) -> Job[P, T]: ...

    @overload
    def job(
        self,
        *,
        name: str | None = None,
        max_runtime: Duration | None = None,
        stop_grace: Duration | None = None,
        retries: int = 0,
        retry_delay: Duration | None = None,
        concurrency: int | None = None,
        limits: Sequence[Limit] = (),
        idempotent: bool = False,
        window: bool = False,
        fresh_process: bool = False,
        scope: Literal["tenant", "system"] = "tenant",
        regardless: bool = False,
        when: str | Sequence[str] | None = None,
        zone: str | None = None,
        calendar: str | None = None,
        params: Mapping[str, Any] | None = None,
        until: str | None = None,
        **schedule: Any,
    ) -> Callable[[Callable[P, T]], Job[P, T]]: ...

    def job(self, *functions: Any, **options: Any) -> Any:
        """Register a function as a job. `when`, and any other key of a schedule, make its default schedule."""
        if not functions:
            return functools.partial(self.job, **options)
        (function,) = functions
        if not callable(function):
            raise PluginError(f"job group {self.name}: options go by name, as in @group.job(name={function!r})")
        options = {key: value for key, value in options.items() if value is not None}
        name = options.pop("name", None) or getattr(function, "__name__", "").strip("_").replace("_", "-").lower()
        owner = f"job {self.name}/{_checked_name(name, 'job')}"
        if name in self.jobs:
            raise PluginError(f"{owner}: it is declared twice; give one of them another name=")
        handler = Handler(function, owner)
        policies = {key: options.pop(key) for key in _DURATIONS + _POLICIES if key in options}
        try:
            spec = _job_spec(name, handler, policies)
            if options:
                spec.schedule = _default_schedule(self.name, spec, handler, options)
        except ValueError as error:
            raise PluginError(f"{owner}: {error}") from None
        self.jobs[name] = Job(self, function, handler, spec)
        return self.jobs[name]


_DURATIONS = ("max_runtime", "stop_grace", "retry_delay")
_POLICIES = ("retries", "concurrency", "limits", "idempotent", "window", "fresh_process", "scope", "regardless")


def _manager_opener(function: Any) -> Callable[..., Any] | None:
    """A function that gives a context manager, made from one that does so already or that yields once."""
    if inspect.isgeneratorfunction(function):
        return contextmanager(function)
    if inspect.isasyncgenfunction(function):
        return asynccontextmanager(function)
    return function if callable(function) and not inspect.iscoroutinefunction(function) else None


def _checked_name(name: str, kind: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9_-]{1,64}", name):
        raise PluginError(f"{name!r} cannot name a {kind}; use up to 64 lower-case letters, digits, - and _")
    return name


def _job_spec(name: str, handler: Handler, policies: dict[str, Any]) -> JobSpec:
    for key in policies.keys() & _DURATIONS:
        try:
            policies[key] = to_seconds(policies[key])
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
    if policies.get("max_runtime") == 0:
        raise ValueError("max_runtime: it must be longer than zero; leave it out for no limit")
    limits = policies.get("limits", ())
    if not isinstance(limits, list | tuple) or not all(isinstance(each, Limit) for each in limits):
        raise ValueError('limits: expected a list such as [Limit(rate="5/s")]')
    for per in {each.per for each in limits if each.per} - set(handler.parameters.names):
        raise ValueError(f"limits: per={per!r} is none of its parameters{nearest(per, handler.parameters.names)}")
    try:
        spec = msgspec.convert({"name": name, **policies}, JobSpec)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("`$.", "`")) from None
    spec.description = read_docstring(handler.function)[0]
    spec.parameters = handler.parameters.schema
    spec.shared = handler.is_async and not spec.window and not spec.fresh_process
    spec.context = handler.parameters.context_name is not None
    return spec


def _default_schedule(group: str, spec: JobSpec, handler: Handler, options: dict[str, Any]) -> dict[str, Any]:
    from ...config import ScheduleDefinition

    keys = {key.removesuffix("_"): value for key, value in options.items()}  # `from` is a keyword
    if "when" not in keys and "after" not in keys:
        raise ValueError(
            f"{', '.join(keys)}: a job takes {', '.join(('name', *_DURATIONS, *_POLICIES))}; "
            "anything else is a key of its default schedule, which needs when="
        )
    if spec.window and spec.max_runtime is None and "until" not in keys:
        raise ValueError('a window needs an end; give it max_runtime= or until="06:00"')
    params = bytes(to_json(keys.get("params", {}), "params", MAX_PARAMS_BYTES))
    handler.parameters.parse(params)
    if "params" in keys:
        keys["params"] = msgspec.json.decode(params)
    schedule = ScheduleDefinition.from_keys(f"{group}-{spec.name}", {**keys, "job": f"{group}/{spec.name}"})
    timetable = schedule.timetable(None)  # calendars belong to tenants, so a plugin cannot know them
    if timetable and timetable.never_fires:
        raise ValueError(f"when: {schedule.when!r} can never fire; name a day that exists")
    return schedule.to_keys()
