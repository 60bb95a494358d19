"""Checks what is asked of an enqueue, so that a bad request fails where it is made and not in a scheduler. Pure."""

import re
from collections.abc import Awaitable, Callable, Generator, Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import msgspec

from ...broker.messages import JOB_NAME, MAX_PARAMS_BYTES, NO_PARAMS, enqueued_run_id
from ...config.enqueues import DURATIONS, OPTIONS, RunOptions
from ...timetable import nearest, parse_instant
from ..common.text import clean
from .durations import to_seconds
from .secrets import SecretsRead
from .values import to_json

NO_SECRETS = SecretsRead({})

_JOB_NAME = re.compile(JOB_NAME)


class Callee(Protocol):
    """A `Job`, as those see it who ask for a run of it."""

    name: str
    options: Mapping[str, Any]
    connection: Any
    tenant: str | None

    def check_params(self, encoded: bytes) -> None:
        """Raises ValueError."""

    def read_result(self, stored: Any) -> Any: ...


class RunId(str):
    """The id of an enqueued run. Awaiting it waits, if the job is far ahead of the store, and gives the plain id."""

    wait: Callable[[], Awaitable[object]] | None = None

    def __await__(self) -> Generator[Any, None, str]:
        if self.wait:
            yield from self.wait().__await__()
        return str(self)


class Call(NamedTuple):
    """One checked enqueue, on its way to a place."""

    job: str
    params: msgspec.Raw
    options: Mapping[str, Any]  # as `check_options` gives them
    tenant: str | None = None
    known: Callee | None = None  # the job itself, if this process has it

    def fields(self, now: float) -> dict[str, Any]:
        """What a message says of it, with a new id."""
        fields = dict(self.options)
        if "delay" in fields:
            fields["at"] = now + fields.pop("delay")
        elif "at" in fields:
            fields["at"] = fields["at"].timestamp()
        fields.update(
            id=enqueued_run_id(self.job, fields.get("key"), fields.get("replace", False)),
            job=self.job,
            params=self.params,
        )
        return fields


def job_name(job: object) -> str:
    name = job if isinstance(job, str) else getattr(job, "name", None)
    if not isinstance(name, str) or not _JOB_NAME.fullmatch(name):
        raise ValueError(f'cannot enqueue {job!r}; give a job, or its name as "group/job"')
    return name


def make_call(
    name: str,
    known: Callee | None,
    params: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    secrets: SecretsRead,
    tenant: str | None = None,
) -> Call:
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"the parameters for {name} are a dict, not a {type(params).__name__}")
    encoded = NO_PARAMS
    if params:
        what = f"the parameter set for {name}"
        encoded = to_json(
            params, what, MAX_PARAMS_BYTES, lambda text: _storable(text, secrets), secrets.reference, True
        )
    if known:
        try:
            known.check_params(bytes(encoded))
        except ValueError as error:
            raise ValueError(f"cannot enqueue {name}: {error}") from None
    if "key" in options:
        _storable(options["key"], secrets)
    return Call(name, encoded, options, tenant, known)


def check_options(given: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Lay options over earlier ones, which were checked. None takes one away, and durations become seconds."""
    for name in given.keys() - OPTIONS:
        hint = nearest(name, OPTIONS) or f"; the options are {', '.join(OPTIONS)}"
        raise TypeError(f"an enqueue has no option {name!r}{hint}")
    if given.get("delay") is not None and given.get("at") is not None:
        raise ValueError("give delay or at, not both")
    retimed = {"delay": None, "at": None} if given.keys() & {"delay", "at"} else {}
    options = {name: value for name, value in {**earlier, **retimed, **given}.items() if value is not None}
    for name in options.keys() & DURATIONS:
        options[name] = to_seconds(options[name])
    if isinstance(options.get("on"), str):
        options["on"] = [options["on"]]
    if "after" in options:
        after = [options["after"]] if isinstance(options["after"], str) else options["after"]
        options["after"] = [str(id_) if isinstance(id_ := getattr(each, "id", each), str) else id_ for each in after]
    if isinstance(options.get("at"), str):
        options["at"] = parse_instant(options["at"])
    at = options.get("at")
    if at is not None and not (isinstance(at, datetime) and at.utcoffset() is not None and 1970 < at.year < 9999):
        raise ValueError(f"at must be a datetime with a time zone, between the years 1971 and 9998, not {at!r}")
    if "key" in options and not (isinstance(options["key"], str) and options["key"]):
        raise ValueError("key must be text, and not empty")
    try:
        msgspec.convert({name: options[name] for name in options.keys() - {"delay", "at"}}, RunOptions)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        raise ValueError(f"{name.rstrip('`')}: {problem}" if name else problem) from None
    return options


def _storable(text: str, secrets: SecretsRead) -> str:
    """Refuse what would be cleaned or masked in a result: a run must get exactly what it was asked for."""
    if clean(text) != text:
        raise ValueError("parameters and keys cannot hold a NUL or a lone surrogate")
    if name := secrets.revealed_by(text):
        raise ValueError(
            f"parameters and keys are stored, so they cannot hold the value of the secret {name!r}; "
            "pass the SecretStr itself, to a parameter of that type"
        )
    return text
