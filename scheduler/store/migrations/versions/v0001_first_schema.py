"""The first schema."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Number = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_tables()
    op.execute("INSERT INTO revision VALUES (1, 0, '')")
    op.execute("INSERT INTO fabric VALUES (1, 0, 0, 0, 0, 0, 0, 0, 0, 0, '')")
    op.execute("INSERT INTO publisher VALUES (1, 0, '', 0)")
    for name, description in (("default", ""), ("system", "Jobs that exist once")):
        op.execute(f"INSERT INTO tenants VALUES ('{name}', '{description}', true, '[]', {time.time()})")
    if op.get_bind().dialect.name == "postgresql":
        _tune_postgresql()


def _tune_postgresql() -> None:
    # Room on the page lets a row be rewritten without touching its indexes.
    for table, fill in (("runs", 28), ("successes", 45), ("sessions", 20)):
        op.execute(f"ALTER TABLE {table} SET (fillfactor = {fill})")
    # Rows come and go quickly here. Giving empty pages back would take a lock that stops every turn.
    for table in ("live", "plans", "marks", "sessions", "fabric"):
        op.execute(f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false)")
    op.execute("ALTER TABLE history ALTER batch SET STORAGE EXTERNAL")  # it arrives compressed


def _create_tables() -> None:
    op.create_table(
        "alerts",
        sa.Column("number", Number, nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("kind", Key, nullable=False),
        sa.Column("subject", Key, nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text()),
        sa.Column("recipient", sa.Text()),
        sa.Column("channels", sa.Text()),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("first_at", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("recovered_at", sa.Double()),
        sa.Column("dismissed_at", sa.Double()),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index(
        "alerts_active",
        "alerts",
        ["key", "kind"],
        unique=True,
        postgresql_where=sa.text("recovered_at IS NULL"),
        sqlite_where=sa.text("recovered_at IS NULL"),
    )
    op.create_index("alerts_tenant", "alerts", ["tenant", "number"])
    op.create_table(
        "audit",
        sa.Column("number", Number, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", Key, nullable=False),
        sa.Column("subject", Key, nullable=False),
        sa.Column("before", sa.Text()),
        sa.Column("after", sa.Text()),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("audit_subject", "audit", ["tenant", "subject", "number"])
    op.create_index("audit_tenant", "audit", ["tenant", "number"])
    op.create_table(
        "calendars",
        sa.Column("key", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("base", sa.Text()),
        sa.Column("edit", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("stack", Key, nullable=False),
        sa.Column("valid_until", sa.Text()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "channels",
        sa.Column("key", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("send_at", sa.Double(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("waiting", sa.Text()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(
        "channels_waiting",
        "channels",
        ["send_at"],
        postgresql_where=sa.text("waiting IS NOT NULL"),
        sqlite_where=sa.text("waiting IS NOT NULL"),
    )
    op.create_table(
        "documents",
        sa.Column("digest", Key, nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "fabric",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("last_run", sa.BigInteger(), nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
        sa.Column("turns", sa.BigInteger(), nullable=False),
        sa.Column("turned_at", sa.Double(), nullable=False),
        sa.Column("down_from", sa.Double(), nullable=False),
        sa.Column("down_until", sa.Double(), nullable=False),
        sa.Column("probed_at", sa.Double(), nullable=False),
        sa.Column("probing_since", sa.Double(), nullable=False),
        sa.Column("bound_until", sa.Double(), nullable=False),
        sa.Column("served", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "history",
        sa.Column("position", Number, autoincrement=False, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("batch", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("position"),
    )
    op.create_index("history_tenant", "history", ["tenant", "position"])
    op.create_table(
        "job_groups",
        sa.Column("name", Key, nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("broker_user", sa.Text()),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "jobs",
        sa.Column("name", Key, nullable=False),
        sa.Column("spec", Key, nullable=False),
        sa.Column("registered_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "live",
        sa.Column("number", Number, autoincrement=False, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("schedule", Key),
        sa.Column("job", Key, nullable=False),
        sa.Column("trigger", Key, nullable=False),
        sa.Column("planned_at", sa.Double(), nullable=False),
        sa.Column("business_date", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text()),
        sa.Column("ends_at", sa.Double()),
        sa.Column("state", Key),
        sa.Column("reason", sa.Text()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("session", Key),
        sa.Column("binding", sa.BigInteger()),
        sa.Column("started_at", sa.Double()),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("story", sa.Text(), nullable=False),
        sa.Column("progress", sa.Text()),
        sa.Column("ready_at", sa.Double(), nullable=False),
        sa.Column("hold", sa.SmallInteger(), nullable=False),
        sa.Column("alarm_at", sa.Double()),
        sa.Column("stale_at", sa.Double()),
        sa.Column("check_at", sa.Double()),
        sa.Column("plan", Key),
        sa.Column("lane", Key, nullable=False),
        sa.Column("lock", Key),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index(
        "live_behind", "live", ["plan"], postgresql_where=sa.text("hold = 3"), sqlite_where=sa.text("hold = 3")
    )
    op.create_index(
        "live_bound",
        "live",
        ["session"],
        postgresql_where=sa.text("state <> 'waiting'"),
        sqlite_where=sa.text("state <> 'waiting'"),
    )
    op.create_index(
        "live_check",
        "live",
        ["check_at"],
        postgresql_where=sa.text("check_at IS NOT NULL"),
        sqlite_where=sa.text("check_at IS NOT NULL"),
    )
    op.create_index(
        "live_locked",
        "live",
        ["lock", "lane", "number"],
        postgresql_where=sa.text("hold = 1"),
        sqlite_where=sa.text("hold = 1"),
    )
    op.create_index(
        "live_plan",
        "live",
        ["plan", "hold", "planned_at", "number"],
        postgresql_where=sa.text("plan IS NOT NULL"),
        sqlite_where=sa.text("plan IS NOT NULL"),
    )
    op.create_index(
        "live_ready",
        "live",
        ["lane", "ready_at", "number"],
        postgresql_where=sa.text("state = 'waiting' AND hold = 0"),
        sqlite_where=sa.text("state = 'waiting' AND hold = 0"),
    )
    op.create_table(
        "logs",
        sa.Column("run", sa.BigInteger(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("part", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run", "attempt", "part"),
    )
    op.create_table(
        "marks",
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("key", Key, nullable=False),
        sa.Column("resume", sa.Boolean(), nullable=False),
        sa.Column("stop_running", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("revision", "key"),
    )
    op.create_table(
        "needs",
        sa.Column("prerequisite", Key, nullable=False),
        sa.Column("plan", Key, nullable=False),
        sa.PrimaryKeyConstraint("prerequisite", "plan"),
    )
    op.create_index("needs_plan", "needs", ["plan"])
    op.create_table(
        "notices",
        sa.Column("number", Number, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("channels", sa.Text()),
        sa.Column("tone", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "phases",
        sa.Column("key", Key, nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("state", Key, nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("timing", sa.Text()),
        sa.PrimaryKeyConstraint("key", "at"),
    )
    op.create_table(
        "plans",
        sa.Column("key", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("job", Key, nullable=False),
        sa.Column("state", Key, nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("timing", sa.Text()),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("jitter", sa.Double(), nullable=False),
        sa.Column("active_since", sa.Double()),
        sa.Column("stale_after", sa.Double()),
        sa.Column("halted", sa.Text()),
        sa.Column("pruned_through", sa.Double()),
        sa.Column("next_at", sa.Double()),
        sa.Column("due_at", sa.Double()),
        sa.Column("look_at", sa.Double()),
        sa.Column("fired_at", sa.Double(), nullable=False),
        sa.Column("prepared_at", sa.Double()),
        sa.Column("lag", sa.SmallInteger(), nullable=False),
        sa.Column("skips", sa.Integer(), nullable=False),
        sa.Column("stretch", sa.BigInteger()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(
        "plans_due",
        "plans",
        ["due_at"],
        postgresql_where=sa.text("look_at IS NOT NULL"),
        sqlite_where=sa.text("look_at IS NOT NULL"),
    )
    op.create_index(
        "plans_lagging", "plans", ["lag", "job"], postgresql_where=sa.text("lag <> 0"), sqlite_where=sa.text("lag <> 0")
    )
    op.create_index(
        "plans_look",
        "plans",
        ["look_at"],
        postgresql_where=sa.text("look_at IS NOT NULL"),
        sqlite_where=sa.text("look_at IS NOT NULL"),
    )
    op.create_index(
        "plans_stale",
        "plans",
        ["key"],
        postgresql_where=sa.text("stale_after IS NOT NULL"),
        sqlite_where=sa.text("stale_after IS NOT NULL"),
    )
    op.create_table(
        "publisher",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("held_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "remains",
        sa.Column("key", Key, nullable=False),
        sa.Column("pruned_through", sa.Double()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "revision",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("time_data", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "runs",
        sa.Column("number", Number, autoincrement=False, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("id", Key, nullable=False),
        sa.Column("schedule", Key),
        sa.Column("job", Key, nullable=False),
        sa.Column("trigger", Key, nullable=False),
        sa.Column("planned_at", sa.Double(), nullable=False),
        sa.Column("business_date", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text()),
        sa.Column("ends_at", sa.Double()),
        sa.Column("state", Key),
        sa.Column("reason", sa.Text()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("session", Key),
        sa.Column("binding", sa.BigInteger()),
        sa.Column("started_at", sa.Double()),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("story", sa.Text(), nullable=False),
        sa.Column("progress", sa.Text()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("result", sa.Text()),
        sa.Column("firings", sa.BigInteger(), nullable=False),
        sa.Column("through", sa.Double()),
        sa.Column("trouble", Key),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_index("runs_id", "runs", ["tenant", "id"], unique=True)
    op.create_index("runs_job", "runs", ["tenant", "job", "trigger", "planned_at", "number"])
    op.create_index("runs_time", "runs", ["tenant", "trigger", "planned_at", "number"])
    op.create_index(
        "runs_trouble",
        "runs",
        ["tenant", "trouble", "planned_at", "number"],
        postgresql_where=sa.text("trouble IS NOT NULL"),
        sqlite_where=sa.text("trouble IS NOT NULL"),
    )
    op.create_table(
        "schedules",
        sa.Column("key", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("base", sa.Text()),
        sa.Column("edit", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("defaults", sa.Text()),
        sa.Column("pause", sa.Text()),
        sa.Column("paused_until", sa.Double()),
        sa.Column("job", Key, nullable=False),
        sa.Column("calendar", Key),
        sa.Column("prerequisites", sa.Text()),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(
        "schedules_calendar",
        "schedules",
        ["tenant", "calendar"],
        postgresql_where=sa.text("calendar IS NOT NULL"),
        sqlite_where=sa.text("calendar IS NOT NULL"),
    )
    op.create_index("schedules_job", "schedules", ["job"])
    op.create_index(
        "schedules_paused_until",
        "schedules",
        ["paused_until"],
        postgresql_where=sa.text("paused_until IS NOT NULL"),
        sqlite_where=sa.text("paused_until IS NOT NULL"),
    )
    op.create_index(
        "schedules_prerequisites",
        "schedules",
        ["tenant"],
        postgresql_where=sa.text("prerequisites IS NOT NULL"),
        sqlite_where=sa.text("prerequisites IS NOT NULL"),
    )
    op.create_table(
        "sessions",
        sa.Column("id", Key, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.BigInteger(), nullable=False),
        sa.Column("broker_user", sa.Text()),
        sa.Column("offer", Key, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("state", Key, nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("reported", sa.BigInteger(), nullable=False),
        sa.Column("bound", sa.BigInteger(), nullable=False),
        sa.Column("void_through", sa.BigInteger(), nullable=False),
        sa.Column("offered_at", sa.Double(), nullable=False),
        sa.Column("claimed_at", sa.Double(), nullable=False),
        sa.Column("processes", sa.BigInteger(), nullable=False),
        sa.Column("shared", sa.BigInteger(), nullable=False),
        sa.Column("ahead", sa.BigInteger(), nullable=False),
        sa.Column("short", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "sessions_present",
        "sessions",
        ["id"],
        postgresql_where=sa.text("state IN ('live', 'draining')"),
        sqlite_where=sa.text("state IN ('live', 'draining')"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", Key, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("token", Key, nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_table(
        "successes",
        sa.Column("key", Key, nullable=False),
        sa.Column("furthest", sa.Double(), nullable=False),
        sa.Column("planned_at", sa.Double(), nullable=False),
        sa.Column("business_date", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "tenants",
        sa.Column("name", Key, nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("notify", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", Key, nullable=False),
        sa.Column("digest", Key, nullable=False),
        sa.Column("tenant", Key, nullable=False),
        sa.Column("name", Key, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("revoked_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("tokens_digest", "tokens", ["digest"], unique=True)
    op.create_index(
        "tokens_name",
        "tokens",
        ["tenant", "name"],
        unique=True,
        postgresql_where=sa.text("revoked_at IS NULL"),
        sqlite_where=sa.text("revoked_at IS NULL"),
    )
