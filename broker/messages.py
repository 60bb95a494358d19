"""What workers and schedulers say to each other, as versioned JSON.

Instants are seconds since the Unix epoch on the *fabric clock*, which is the database's. Durations are seconds.
Any message may be lost, repeated or overtaken, so each is written to be harmless when that happens.
"""

import hashlib
import os
import time
from datetime import date
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw

from ..config.enqueues import RunOptions
from ..config.limits import MAX_LIMITS, Limit

VERSION = 1

MAX_PARAMS_BYTES = 256 * 1024
MAX_RESULT_BYTES = 256 * 1024
MAX_RESULTS_BYTES = 3 * 1024 * 1024  # of all the steps that one run follows
MAX_LOG_BYTES = 4 * 1024 * 1024  # for one attempt
MAX_ID_CHARS = 200
MAX_REASON_CHARS = 1000
MAX_STACK_CHARS = 32_000
MAX_MESSAGE_BYTES = 4 * 1024 * 1024  # RabbitMQ 4 refuses 16 MiB
CLAIM_SECONDS = 2.0
OUTBOX_SECONDS = 60.0  # for which a run may wait in an outbox without an alert

NO_PARAMS = Raw(b"{}")
NO_RESULT = Raw(b"null")

JOB_NAME = r"^[a-z0-9_-]{1,64}/[a-z0-9_-]{1,64}\Z"  # it becomes part of routing keys

Name = Annotated[str, Meta(pattern=r"^[a-z0-9_-]{1,64}\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Instant = Annotated[float, Meta(ge=0, lt=253_402_214_400)]  # before the year 10000
Seconds = Annotated[float, Meta(ge=0, le=10**10)]
JobName = Annotated[str, Meta(pattern=JOB_NAME)]
RunId = Annotated[str, Meta(max_length=MAX_ID_CHARS)]


class MalformedMessage(ValueError):
    """A body that is not a message of this version."""


class Part(msgspec.Struct, omit_defaults=True, gc=False):
    """A piece of a message. Keys at their default are left out, and unknown keys are ignored."""


class JobSpec(Part):
    name: Name  # within its group
    description: str = ""
    parameters: dict[str, Any] = {}  # JSON Schema
    shared: bool = False  # takes a `shared` slot, unless the attempt has a max runtime or an end
    context: bool = False  # wants `last_success` and the calendar with each start
    max_runtime: Seconds | None = None
    stop_grace: Seconds | None = None
    retries: Count = 0
    retry_delay: Seconds | None = None
    concurrency: Annotated[int, Meta(ge=1)] | None = None
    idempotent: bool = False
    window: bool = False
    on_close: bool = False
    scope: Literal["tenant", "system"] = "tenant"
    regardless: bool = False  # fires for deactivated tenants too
    schedule: dict[str, Any] | None = None  # the default schedule, in the keys of a definitions file
    fresh_process: bool = False  # the worker gives each attempt a process that runs no other
    limits: Annotated[list[Limit], Meta(max_length=MAX_LIMITS)] = []
    outbox: bool = False  # the worker carries runs of it over from the application's database


class GroupSpec(Part):
    name: Name
    description: str = ""
    jobs: list[JobSpec] = []


class Register(Part, tag="register"):
    """Opens a session. Sent until a command arrives that does not ask for it again."""

    version: int
    session: Name
    host: str
    pid: Count
    groups: list[GroupSpec]
    labels: list[str] = []
    machine: Annotated[str, Meta(max_length=200)] | None = None  # equal for workers that can see each other's processes


class Claim(Part):
    """How many more attempts a worker can take, beyond the bindings up to its report's `received`."""

    processes: Count = 0  # attempts that need a process to themselves
    shared: Count = 0  # attempts that share an event loop
    ahead: Count = 0  # further attempts, of the `short` jobs only, that will wait a moment on the worker
    short: list[str] = []
    instant: list[str] = []  # those of them that may come with an `allotment`


Outcome = Literal[
    "succeeded",
    "failed",
    "timed_out",
    "stopped",
    "skipped",
    "lost",  # it may have begun, and the worker cannot tell how it ended
    "returned",  # it never began, and never will under this binding
    "interrupted",  # a window that the worker closed before its end, or with `retry_after` a job that snoozes
]


class Update(Part):
    """All that is known of one attempt so far, so a later update makes the earlier ones needless."""

    run: Count
    binding: Count
    state: Literal["running"] | Outcome
    started_at: Instant | None = None
    finished_at: Instant | None = None
    result: Raw = NO_RESULT
    reason: str | None = None
    stack: str | None = None
    retry: bool = True  # false after `Fail`
    halt: bool = False  # the schedule must not run again until someone resumes it
    progress: Annotated[float, Meta(ge=0, le=1)] | None = None
    progress_note: str | None = None
    retry_after: Seconds | None = None  # from `finished_at`, in place of the retry delay, if a retry is left


class LogPart(Part):
    run: Count
    binding: Count
    part: Count  # from 0, without gaps, within the attempt
    text: str


class Asked(RunOptions, kw_only=True, omit_defaults=True, forbid_unknown_fields=False, gc=False):
    """The options of an enqueue in a message. This version puts no bounds on the first three."""

    key: str | None = None
    retries: Count | None = None
    traceparent: str | None = None
    at: Instant | None = None


class Enqueue(Asked):
    """A run that a job asks for, in its own tenant. The id makes a repeat harmless: see `enqueued_run_id`."""

    run: Count  # the asking run
    binding: Count
    id: RunId
    job: JobName
    params: Raw = NO_PARAMS
    then: Literal["succeeded", "always"] | None = None  # it follows the asking run, and all that this enqueues
    signal_for: date | None = None  # makes it no run, but a signal for that business date; `job` is then signal/NAME


class Carried(Asked):
    """A run that an application committed to its outbox. This too is made harmless to repeat by its id."""

    id: RunId
    job: JobName
    params: Raw = NO_PARAMS
    tenant: Name | None = None
    token: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")] | None = None  # its SHA-256, whose tenant is the default
    waited: Seconds = 0  # since its commit, when the report was made
    problem: str | None = None  # its row could not be read, so the run can only fail


class Batch(Part):
    """Rows of an outbox, which are deleted only once a command lists `number` among its `batches`.

    `committed` would not do, since a scheduler that does not know this key commits the report without it.
    """

    group: Name  # one of those whose outbox it is
    number: Count = 0
    runs: list[Carried] = []
    trouble: str | None = None  # why the outbox has been out of reach for `OUTBOX_SECONDS`


class Lookup(Part):
    """A job asks what has become of a run of its own tenant."""

    run: Count  # the asking run
    binding: Count
    number: Count
    id: RunId
    children: Annotated[str, Meta(max_length=4000)] | None = None  # a cursor, or empty: it asks for a page of these


class Report(Part, tag="report"):
    """State events of a session. The worker keeps what is in it until a command lists `number` as committed.

    An attempt's outcome is sent only with, or after the commit of, all of its logs and enqueues.
    """

    version: int
    session: Name
    number: Count  # rises with each new report; only the highest one's claim counts
    at: Instant  # when it was made; the claim runs out `CLAIM_SECONDS` later
    received: Count = 0  # the highest binding received so far
    claim: Claim = msgspec.field(default_factory=Claim)
    updates: list[Update] = []
    logs: list[LogPart] = []
    enqueues: list[Enqueue] = []
    held: list[Count] | None = None  # makes it a heartbeat: each binding received whose outcome is not yet committed
    state: Literal["live", "draining", "left"] = "live"  # after `left`, bindings never received go back to waiting
    gone: list[Name] = []  # sessions from a command's `look_for` of which no process is left
    lookups: list[Lookup] = []  # an answer to these or to a batch may be lost; whoever misses one asks again
    batch: Batch | None = None


class Probe(Part, tag="probe"):
    """A scheduler's note to itself. Its arrival shows that a heartbeat could have arrived too."""

    version: int
    sent_at: Instant


class Start(Part):
    run: int  # the store's number for the run
    binding: int  # counts from 1, without gaps, within the session; a binding begins at most once
    run_id: str
    tenant: str
    job: str  # group/job
    trigger: str
    attempt: int
    planned_at: float
    not_before: float
    business_date: str  # 2027-09-30
    params: Raw = NO_PARAMS
    schedule: str | None = None
    max_runtime: float | None = None
    stop_grace: float = 10.0
    ends_at: float | None = None  # a window is stopped then, and that is success
    closing: bool = False  # run the job's `on_close` in place of the job
    last_success: float | None = None  # the planned time of the schedule's latest successful run
    follows: str | None = None  # the id of the run whose `then` it is
    results: dict[str, Raw] | None = {}  # of the steps in its `after`; null if they are too large to send
    calendar: str | None = None  # a key of the command's `calendars`
    traceparent: str | None = None
    allotment: tuple[int, int] | None = None  # its number, and how many of the starts that have it may run at once


class Stop(Part):
    """If its start has not arrived, the binding counts as received and ends `stopped` without beginning."""

    run: int
    binding: int


class CalendarStack(Part):
    """A calendar with all that it rests on, in the keys of a definitions file."""

    name: str
    calendars: dict[str, dict[str, Any]]


class Found(Part):
    binding: int
    number: int  # of the lookup
    run: Raw = NO_RESULT  # as the API shows it; null if the tenant has no such run


class Command(Part, tag="command"):
    version: int
    sent_at: float  # never later than the fabric clock was when this left
    lease: float
    committed: list[int] = []  # numbers of reports
    offer: bool = False  # answer with a report, for its claim
    starts: list[Start] = []  # a repeat is dropped; if its outcome is already forgotten, it is answered with `lost`
    stops: list[Stop] = []
    recalls: list[Stop] = []  # hand these back, unless they have begun
    calendars: dict[str, CalendarStack] = {}
    void_through: int = 0  # the session was drained, or given up for lost: bindings up to this one must not begin
    look_for: list[str] = []  # lost sessions of the same `machine` whose attempts may still be at work
    register: bool = False  # the session is unknown: register, then report again
    refusal: str | None = None  # the registration was refused, for this reason
    found: list[Found] = []  # answers to lookups
    batches: list[int] = []  # numbers of those whose runs are committed


ToScheduler = Register | Report | Probe

encode = msgspec.json.Encoder().encode
_to_scheduler: msgspec.json.Decoder[ToScheduler] = msgspec.json.Decoder(ToScheduler)
_to_worker = msgspec.json.Decoder(Command)


def decode_report(body: bytes) -> ToScheduler:
    """Read a message from the report queue."""
    message: ToScheduler = _decode(_to_scheduler, body)
    return message


def decode_command(body: bytes) -> Command:
    message: Command = _decode(_to_worker, body)
    return message


def _decode(decoder: msgspec.json.Decoder[Any], body: bytes) -> Any:
    try:
        message = decoder.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MalformedMessage(str(error)) from None
    if message.version != VERSION:
        raise MalformedMessage(f"it has version {message.version}, and this release speaks version {VERSION}")
    return message


def enqueued_run_id(job: str, key: str | None, replace: bool = False) -> str:
    """The id of an enqueued run. A key always gives the same one, so the store's unique id also keeps keys unique.

    A request to `replace` has an id of its own, by which its repeats are known, and which leads to its run.
    """
    if key is None or replace:
        # Led by the time, so that new ids land side by side in the index.
        suffix = f"{time.time_ns() // 1_000_000:011x}{os.urandom(6).hex()}"
    else:
        suffix = "key-" + hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]
    return enqueued_prefix(job) + suffix


def enqueued_prefix(job: str) -> str:
    """No schedule's name has a dot, so no scheduled run's id begins like this."""
    return f"{job.replace('/', '.')}@"
