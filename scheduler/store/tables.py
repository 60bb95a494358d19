"""The schema. Instants are seconds since the Unix epoch, and JSON is kept as text, which any value fits.

A `key` is `tenant/name`, so that a batch of rows can be named by one array.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    TextClause,
    false,
    text,
)

from . import indexed

metadata = MetaData()

DEFAULT_TENANT = "default"
SYSTEM_TENANT = "system"

# Byte order: quicker than a locale's, the same on both databases, and it makes a prefix a range.
Key = Text().with_variant(Text(collation="C"), "postgresql")
# SQLite makes a key the row id, and counts it up, only if it is spelled INTEGER.
Number = BigInteger().with_variant(Integer, "sqlite")


def key_of(tenant: str, name: str) -> str:
    return f"{tenant}/{name}"


def _required(name: str, type_: Any) -> Column[Any]:
    return Column(name, type_, nullable=False)


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default="0")


def _partial(name: str, *columns: str, where: str | TextClause, unique: bool = False) -> Index:
    condition = text(str(where))
    return Index(name, *columns, unique=unique, postgresql_where=condition, sqlite_where=condition)


def _single_row() -> Column[int]:
    return Column("id", Integer, primary_key=True, autoincrement=False)


def _named() -> list[Column[Any]]:
    return [Column("key", Key, primary_key=True), _required("tenant", Key), _required("name", Key)]


def _layers() -> list[Column[Any]]:
    return [
        Column("base", Text),  # the keys that a file or `create` gave
        Column("edit", Text),  # the keys that an edit overrides
        Column("source", Text),  # who applied `base`
        _required("version", Integer),
        _required("changed_at", Double),
    ]


# Definitions, written through a draft.

# The versions of the zone and holiday data that the plans were made with.
revision = Table("revision", metadata, _single_row(), _required("time_data", Text))

# How often each tenant's definitions have changed.
revisions = Table("revisions", metadata, Column("tenant", Key, primary_key=True), _required("number", BigInteger))

# Files that were applied together share a batch, so that an `apply` can tell when one of them is left out.
sources = Table(
    "sources",
    metadata,
    Column("tenant", Key, primary_key=True),
    Column("name", Key, primary_key=True),
    _required("batch", Key),
)

tenants = Table(
    "tenants",
    metadata,
    Column("name", Key, primary_key=True),
    _required("description", Text),
    _required("active", Boolean),
    _required("notify", Text),  # the channels of schedules that name none
    _required("created_at", Double),
)

# Job specs, workers' offers and calendar stacks, by the hash of their text. They never change, so caches stay true.
documents = Table("documents", metadata, Column("digest", Key, primary_key=True), _required("body", Text))

groups = Table(
    "job_groups",
    metadata,
    Column("name", Key, primary_key=True),
    _required("description", Text),
    Column("broker_user", Text),  # the only user that may register it
)

jobs = Table(
    "jobs",
    metadata,
    Column("name", Key, primary_key=True),
    _required("spec", Key),
    _required("registered_at", Double),
)

calendars = Table("calendars", metadata, *_named(), *_layers(), _required("stack", Key), Column("valid_until", Text))

# `turns_at` is when each next begins or ends.
blackouts = Table(
    "blackouts",
    metadata,
    *_named(),
    *_layers(),
    Column("turns_at", Double),
    Index("blackouts_tenant", "tenant"),
    Index("blackouts_turning", "turns_at"),
)

schedules = Table(
    "schedules",
    metadata,
    *_named(),
    *_layers(),
    Column("defaults", Text),  # the keys that the job's own `when=` gave
    Column("pause", Text),
    Column("paused_until", Double),
    # Copied out of the layers, to search by.
    _required("job", Key),
    Column("calendar", Key),
    Column("prerequisites", Text),
    Index("schedules_job", "job"),
    _partial("schedules_calendar", "tenant", "calendar", where="calendar IS NOT NULL"),
    _partial("schedules_prerequisites", "tenant", where="prerequisites IS NOT NULL"),
    _partial("schedules_paused_until", "paused_until", where="paused_until IS NOT NULL"),
)

# Schedules whose plan is older than their definition.
marks = Table(
    "marks",
    metadata,
    Column("revision", BigInteger, primary_key=True),
    Column("key", Key, primary_key=True),
    _required("resume", Boolean),
    _required("stop_running", Boolean),
    _flag("again"),
    _flag("pruned"),
    Column("halt", Text),
)

audit = Table(
    "audit",
    metadata,
    Column("number", Number, primary_key=True),
    _required("at", Double),
    _required("tenant", Key),
    _required("actor", Text),
    _required("action", Key),  # such as schedule.pause
    _required("subject", Key),
    Column("before", Text),
    Column("after", Text),
    Index("audit_tenant", "tenant", "number"),
    Index("audit_subject", "tenant", "subject", "number"),
)

# What turns keep.

fabric = Table(
    "fabric",
    metadata,
    _single_row(),
    _required("last_run", BigInteger),
    _required("turned_at", Double),
    _required("down_from", Double),
    _required("down_until", Double),
    _required("probed_at", Double),
    _required("probing_since", Double),
    Column("name", Text),  # tells it from another fabric on the same broker
    Column("paused", Text),  # when each of the recent `job_pauses` ends, so that no turn needs a statement for those
    Column("floors_at", Double, nullable=False, server_default="0"),
)

_FLOORED = {"plans": Double, "live": Double, "outbox": BigInteger, "follow_ups": BigInteger, "wakes": BigInteger}
# For each table, the floor of its index, and the highest that this may rise to next. See `floors.py`.
floors = Table(
    "floors",
    metadata,
    _single_row(),
    *(
        Column(name + ending, type_, nullable=False, server_default="0")
        for name, type_ in _FLOORED.items()
        for ending in ("", "_next")
    ),
)

# The scheduler processes, each of which notes now and then that it is live.
schedulers = Table(
    "schedulers",
    metadata,
    Column("id", Key, primary_key=True),
    _required("host", Text),
    _required("place", Text),
    _required("seen_at", Double),
    _required("beats", BigInteger),
    Column("behind", Text),
)

# On PostgreSQL the primary key is (key, fired_at), or each firing would be checked against all versions of its plan.
# The key alone is unique all the same, since only serial turns add or rename plans, and they look first.
plans = Table(
    "plans",
    metadata,
    *_named(),
    _required("job", Key),
    _required("state", Key),
    Column("reason", Text),
    Column("timing", Text),
    _required("policy", Text),
    _required("params", Text),
    _required("jitter", Double),
    Column("active_since", Double),
    Column("stale_after", Double),
    Column("halted", Text),
    Column("pruned_through", Double),
    _flag("held"),
    _count("pauses"),
    Column("moves", Text),
    Column("next_at", Double),
    Column("due_at", Double),
    Column("look_at", Double),
    _required("fired_at", Double),
    Column("prepared_at", Double),
    _required("lag", SmallInteger),
    _required("skips", Integer),
    Column("stretch", BigInteger),
    _flag("followed"),
    Column("blackouts", Text),
    Column("one_offs", Text),
    Column("unfinished_from", Double, nullable=False, server_default="0"),
    _partial("plans_look", "look_at", where="look_at IS NOT NULL"),
    _partial("plans_due", "due_at", where="look_at IS NOT NULL"),
    _partial("plans_late", "due_at", where=indexed.LATE),
    _partial("plans_lagging", "lag", "job", where=indexed.LAGGING),
    _partial("plans_stale", "key", where="stale_after IS NOT NULL"),
)

# What each schedule was from a time on: a row for each change of its state or its timetable.
phases = Table(
    "phases",
    metadata,
    Column("key", Key, primary_key=True),
    Column("at", Double, primary_key=True),
    _required("state", Key),
    Column("reason", Text),
    Column("timing", Text),
)

# What outlives a deleted schedule's plan. A new schedule of the same name takes it over.
remains = Table(
    "remains",
    metadata,
    Column("key", Key, primary_key=True),
    Column("pruned_through", Double),
    Column("halted", Text),  # of one that was pruned
    Column("one_offs", Text),  # likewise
    _count("pauses"),
)

# The pauses of schedules that were pruned, which they get back when they are applied again.
kept_pauses = Table(
    "kept_pauses", metadata, Column("key", Key, primary_key=True), _required("pause", Text), Column("until", Double)
)

# Runs keep their ids and, once finished, their schedule's name. Those that finished by `at` now belong to `name`.
renames = Table(
    "renames",
    metadata,
    Column("key", Key, primary_key=True),  # of the former name
    Column("at", Double, primary_key=True),
    _required("tenant", Key),
    _required("name", Key),
    Index("renames_name", "tenant", "name"),
)

# What turns leave to later ones.
wakes = Table(
    "wakes", metadata, Column("number", Number, primary_key=True), _required("plan", Key), Column("run", BigInteger)
)

follow_ups = Table(
    "follow_ups",
    metadata,
    Column("number", Number, primary_key=True),
    _required("run", BigInteger),
    _required("key", Key),
    _required("ended", Boolean),
    Column("kind", Text),
    Column("message", Text),
    Index("follow_ups_key", "key"),
)

# The rows that a step has failed on, by the key of their schedule or blackout, or the number of their run or action.
set_aside = Table(
    "set_aside",
    metadata,
    Column("step", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    _required("at", Double),
)

# Which plan waits for which other, or for which signal.
needs = Table(
    "needs",
    metadata,
    Column("prerequisite", Key, primary_key=True),
    Column("plan", Key, primary_key=True),
    Index("needs_plan", "plan"),
)

signals = Table(
    "signals",
    metadata,
    Column("key", Key, primary_key=True),  # as in `needs`
    Column("day", Key, primary_key=True),
    _required("at", Double),
    _required("actor", Text),
)

# The results of the steps that a run has waited for, as they were when it went on.
inputs = Table(
    "inputs",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("name", Key, primary_key=True),
    Column("result", Text),
)

# Which enqueued run has waited for which other.
awaits = Table(
    "awaits",
    metadata,
    Column("awaited", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
)

successes = Table(
    "successes",
    metadata,
    Column("key", Key, primary_key=True),
    _required("furthest", Double),  # the highest planned time that has succeeded
    # The run that succeeded most recently, which a backfill makes an older one.
    _required("planned_at", Double),
    _required("business_date", Text),
    _required("at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Key, primary_key=True),
    _required("host", Text),
    _required("pid", BigInteger),
    Column("broker_user", Text),
    _required("offer", Key),
    _required("started_at", Double),
    _required("state", Key),
    _required("seen_at", Double),
    _required("reported", BigInteger),
    _required("bound", BigInteger),
    Column("received", BigInteger, nullable=False, server_default="0"),
    _required("void_through", BigInteger),
    _required("claimed_at", Double),
    _required("processes", BigInteger),
    _required("shared", BigInteger),
    _required("ahead", BigInteger),
    _required("short", Text),
    Column("instant", Text, nullable=False, server_default="[]"),
    Column("machine", Text),
    Column("drained_by", Text),
    _partial("sessions_present", "id", where=indexed.PRESENT),
)


def _run_columns() -> list[Column[Any]]:
    return [
        Column("number", Number, primary_key=True, autoincrement=False),
        _required("tenant", Key),
        _required("id", Key),
        Column("schedule", Key),
        _required("job", Key),
        _required("trigger", Key),
        _required("planned_at", Double),
        _required("business_date", Text),
        _required("params", Text),
        _required("policy", Text),
        Column("origin", Text),
        Column("ends_at", Double),
        Column("timetable", BigInteger),
        Column("lineage", Key),
        Column("state", Key),
        Column("reason", Text),
        _required("attempts", Integer),
        _required("failures", Integer),
        _required("losses", Integer),
        Column("session", Key),
        Column("binding", BigInteger),
        Column("started_at", Double),
        _required("sequence", Integer),
        _required("story", Text),
        Column("progress", Text),
        Column("gates", Text),
    ]


# Every run. While it is unfinished, its state here is null and its row in `live` has the truth. So this large table
# is written twice for each run, and the second write of a success changes no indexed column.
runs = Table(
    "runs",
    metadata,
    *_run_columns(),
    Column("finished_at", Double),
    Column("result", Text),
    _required("firings", BigInteger),
    Column("through", Double),
    Column("trouble", Key),  # the state of a finished run that did not succeed
    Column("troubled_at", Double),  # and when it finished
    Column("cause", Key),  # see `rules/causes.py`
    Column("error", Key),  # its reason, as it is searched
    # A scheduled run's id is its schedule and planned time: this is what keeps a firing from running twice.
    Index("runs_id", "tenant", "id", unique=True),
    Index("runs_time", "tenant", "trigger", "planned_at", "number"),
    Index("runs_job", "tenant", "job", "trigger", "planned_at", "number"),
    # With the columns after the number, troubled runs are searched, counted and grouped without reading the table.
    _partial(
        "runs_trouble",
        *("tenant", "trouble", "planned_at", "number"),
        *("id", "job", "trigger", "firings", "troubled_at", "cause", "error"),
        where="trouble IS NOT NULL",
    ),
    _partial("runs_family", "lineage", "number", where="lineage IS NOT NULL"),
    _partial("runs_family_trouble", "lineage", where="lineage IS NOT NULL AND trouble IS NOT NULL"),
    _partial("runs_ended", "tenant", "troubled_at", where="trouble IS NOT NULL"),
)

live = Table(
    "live",
    metadata,
    *_run_columns(),
    _required("ready_at", Double),
    _required("hold", SmallInteger),
    Column("alarm_at", Double),
    Column("stale_at", Double),
    Column("slow_at", Double),
    Column("free_at", Double),
    _count("past_pause"),
    _count("size"),
    _flag("parked"),
    _flag("awaited"),
    Column("check_at", Double),
    Column("plan", Key),
    _required("lane", Key),
    Column("gate", Key),
    _flag("in_order"),  # firing made it, and it has been here since; see `Plan.unfinished_from`
    _partial("live_ready", "lane", "ready_at", "number", where=indexed.READY),
    _partial("live_bound", "session", where=indexed.BOUND),
    _partial("live_gated", "number", where=indexed.THROUGH_GATES),
    _partial("live_lost", "session", where=indexed.LOST_AND_WAITING),
    _partial("live_plan", "plan", "hold", "planned_at", "number", where="plan IS NOT NULL"),
    _partial("live_unordered", "plan", "planned_at", "number", where=indexed.OUT_OF_ORDER),
    _partial("live_locked", "gate", "lane", "ready_at", "number", where=indexed.HELD_FOR_LOCK),
    _partial("live_behind", "plan", where=indexed.LINED_UP),
    _partial("live_family", "lineage", where="lineage IS NOT NULL"),
    _partial("live_check", "check_at", where="check_at IS NOT NULL"),
)

# The search index; see `rules/search.py`. All of it can be made again from the runs.
search_blocks = Table(
    "search_blocks",
    metadata,
    Column("block", Number, primary_key=True, autoincrement=False),
    _required("version", BigInteger),
    _required("runs", Integer),
    _required("unfinished", Integer),
)

search_terms = Table(
    "search_terms",
    metadata,
    Column("bucket", SmallInteger, primary_key=True),
    Column("block", BigInteger, primary_key=True),
    _required("postings", LargeBinary),
)

search_changes = Table(
    "search_changes", metadata, Column("number", Number, primary_key=True), _required("block", BigInteger)
)

bulk_actions = Table(
    "bulk_actions",
    metadata,
    Column("number", Number, primary_key=True),
    _required("tenant", Key),
    _required("actor", Text),
    _required("action", Text),
    _required("filter", Text),
    _required("states", Text),
    Column("outcome", Text),
    Column("note", Text),
    _required("approves", Boolean),
    _required("past_pause", Integer),
    _required("total", Integer),
    _required("counted_at", Double),
    _required("moved_at", Double),
    _required("stage", Key),
    _required("shares", Integer),
    _required("moved", Integer),
    _required("left_out", Text),
    _partial("bulk_actions_running", "moved_at", where=indexed.RUNNING_IN_BULK),
    sqlite_autoincrement=True,
)

# The runs that were counted for a bulk action.
bulk_shares = Table(
    "bulk_shares",
    metadata,
    Column("action", BigInteger, primary_key=True),
    Column("place", Integer, primary_key=True),
    _required("runs", LargeBinary),
)

# The locks of lost attempts, which may still be at work.
kept_locks = Table(
    "kept_locks",
    metadata,
    Column("run", Number, primary_key=True, autoincrement=False),
    Column("lock", Key, primary_key=True),
    _required("session", Key),
    _required("binding", BigInteger),
    Column("until", Double),
)

# What admins have put in place of the limits that jobs declare.
limits = Table(
    "limits",
    metadata,
    Column("name", Key, primary_key=True),
    Column("rate", Text),
    Column("burst", Integer),
    Column("concurrency", Integer),
    _required("changed_by", Text),
    _required("changed_at", Double),
)

# The latest pause of each job, in one tenant or in all. It stays when it has ended, since waiting counts from then.
job_pauses = Table(
    "job_pauses",
    metadata,
    Column("key", Key, primary_key=True),
    _required("paused_by", Text),
    _required("paused_at", Double),
    Column("note", Text),
    Column("until", Double),
)

# How long a job's runs may wait without an alert, where someone has said so. Null is for ever.
max_waits = Table("max_waits", metadata, Column("key", Key, primary_key=True), Column("seconds", Double))

# What each job has done lately. A row has a bounded size, so showing it costs the same however long history is.
tallies = Table("tallies", metadata, Column("key", Key, primary_key=True), _required("body", Text))

# The latest start through each gate that has a rate. From `until` on, it makes no difference.
rates = Table(
    "rates", metadata, Column("gate", Key, primary_key=True), _required("at", Double), _required("until", Double)
)

# Further ids of runs, as tenant/id: those of the requests that replaced one, and that of a key for its latest.
aliases = Table("aliases", metadata, Column("key", Key, primary_key=True), _required("run", BigInteger))

STACK_PART = -1  # the `part` under which an attempt's stack trace is kept

logs = Table(
    "logs",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("part", BigInteger, primary_key=True),
    _required("text", Text),
)

# Events, one row for each turn and tenant, until they have their position in history.
outbox = Table(
    "outbox",
    metadata,
    Column("number", Number, primary_key=True),
    _required("tenant", Key),
    _required("at", Double),
    _required("batch", LargeBinary),
    sqlite_autoincrement=True,
)

# What is published, and stays on as the event feed.
history = Table(
    "history",
    metadata,
    Column("position", Number, primary_key=True, autoincrement=False),
    _required("tenant", Key),
    _required("at", Double),
    _required("batch", LargeBinary),
    Index("history_tenant", "tenant", "position"),
)

publisher = Table(
    "publisher",
    metadata,
    _single_row(),
    _required("position", BigInteger),  # all history up to here has reached the bus
    _required("holder", Text),
    _required("held_until", Double),
    Column("last_position", BigInteger, nullable=False, server_default="0"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("number", Number, primary_key=True),
    _required("key", Key),  # tenant/subject
    _required("tenant", Key),
    _required("kind", Key),
    _required("subject", Key),
    _required("message", Text),
    Column("run_id", Text),
    Column("recipient", Text),  # set if it is meant for one person
    Column("channels", Text),  # null: the tenant's default
    _required("count", BigInteger),
    _required("first_at", Double),
    _required("last_at", Double),
    Column("recovered_at", Double),
    Column("dismissed_at", Double),
    _flag("unheard"),  # its notice found no channel
    _partial("alerts_active", "key", "kind", where="recovered_at IS NULL", unique=True),
    Index("alerts_tenant", "tenant", "number"),
)

# The runs whose work was not done. An alert with runs here stays open until the last of them is gone.
undone = Table(
    "undone",
    metadata,
    Column("run", Number, primary_key=True, autoincrement=False),
    _required("key", Key),
    _required("kind", Key),
    _required("tenant", Key),
    _required("run_id", Key),
    _required("firings", BigInteger),
    _required("planned_at", Double),
    _required("at", Double),
    Column("lapses", Text),
    Index("undone_alert", "key", "kind", "run"),
    Index("undone_id", "tenant", "run_id"),
    _partial("undone_lapsing", "key", where="lapses IS NOT NULL"),
)

# What turns have announced, until it is handed to the channels.
notices = Table(
    "notices",
    metadata,
    Column("number", Number, primary_key=True),
    _required("tenant", Key),
    Column("channels", Text),  # null: the tenant's default
    _required("tone", Text),  # failure or success
    _required("title", Text),
    _required("body", Text),
    _required("at", Double),
    Column("alert", Text),  # the key and kind of the alert that it raises, with a space between
)

channels = Table(
    "channels",
    metadata,
    *_named(),
    _required("url", Text),
    _required("send_at", Double),  # nothing goes out sooner: it is being sent to, or has just been, or is failing
    _required("tries", Integer),  # that have failed in a row
    Column("waiting", Text),  # the notices that it has yet to get
    _partial("channels_waiting", "send_at", where="waiting IS NOT NULL"),
)

# Access. Secrets are kept only as their digests.

tokens = Table(
    "tokens",
    metadata,
    Column("id", Key, primary_key=True),
    _required("digest", Key),
    _required("tenant", Key),
    _required("name", Key),
    _required("role", Text),
    _required("created_at", Double),
    _required("created_by", Text),
    Column("expires_at", Double),
    Column("revoked_at", Double),
    Column("jobs", Text),  # patterns, with a space between
    Column("schedules", Text),
    _flag("approves"),
    Index("tokens_digest", "digest", unique=True),
    _partial("tokens_name", "tenant", "name", where="revoked_at IS NULL", unique=True),
)

# What the members of a group of the identity provider may do.
grants = Table(
    "grants",
    metadata,
    Column("id", Key, primary_key=True),
    _required("tenant", Key),
    _required("name", Key),
    _required("created_at", Double),
    _required("created_by", Text),
    _required("role", Text),
    Column("jobs", Text),
    Column("schedules", Text),
    _flag("approves"),
)

# Each time that the identity provider has vouched for a person.
logins = Table(
    "logins",
    metadata,
    Column("id", Key, primary_key=True),
    _required("name", Text),
    _required("groups", Text),
    _required("session", Text),  # sealed
    _required("checked_at", Double),
    _required("held_until", Double),  # a scheduler is asking the provider again
    _required("expires_at", Double),
    _flag("ended"),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Key, primary_key=True),
    _required("kind", Text),  # a one-time code, a browser's cookie, or a terminal's secret
    _required("token", Key),  # or login
    _required("expires_at", Double),
)
