"""Periods, work that was not done, flows, pauses that hold runs back, renames, and locks that lost attempts keep."""

import re
import secrets
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

from jobfabric.scheduler.rules.causes import as_stored

revision = "0002"
down_revision = "0001"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_OF_RUNS = "('failed', 'timed_out', 'missed', 'lost', 'late', 'prerequisite', 'skips')"  # kinds of alert


def upgrade() -> None:
    _add_columns()
    _create_tables()
    op.execute(f"UPDATE fabric SET name = '{secrets.token_hex(12)}'")
    op.execute("INSERT INTO revisions SELECT name, number FROM tenants, revision")
    with op.batch_alter_table("revision") as revision_table:
        revision_table.drop_column("number")
    _spell_minutes_small()
    _let_turns_run_side_by_side()
    _turn_locks_into_gates()
    _pass_over_dead_rows()
    op.drop_index("live_behind")
    _partial("live_behind", "live", ["plan"], "hold >= 3")
    op.execute("""UPDATE live SET hold = 4 WHERE hold = 3 AND "trigger" = 'backfill'""")
    op.execute(
        f"""UPDATE live SET past_pause = {2**31 - 1}
            WHERE "trigger" = 'close' OR ("trigger" <> 'backfill' AND failures + losses > 0)"""
    )
    op.execute("""
        UPDATE live SET slow_at = ready_at + 300 WHERE "trigger" IN ('schedule', 'chain') AND attempts = 0
          AND plan NOT IN (SELECT key FROM plans WHERE state = 'paused' OR halted IS NOT NULL)
    """)
    op.execute("UPDATE live SET check_at = slow_at WHERE state = 'waiting' AND check_at IS NULL")
    # A stored policy left out a grace of five minutes, whether that was the default or not. Planning afresh tells.
    op.execute("INSERT INTO marks (revision, key, resume, stop_running) SELECT 0, key, false, false FROM schedules")
    op.execute("UPDATE runs SET troubled_at = finished_at WHERE trouble IS NOT NULL")
    _partial("runs_ended", "runs", ["tenant", "troubled_at"], "trouble IS NOT NULL")
    _prepare_search()
    _create_bulk_actions()
    _list_undone_work()
    _make_flows()
    op.execute("""
        UPDATE alerts SET unheard = true
        WHERE recovered_at IS NULL AND dismissed_at IS NULL AND recipient IS NULL AND NOT EXISTS (
          SELECT 1 FROM channels AS c JOIN tenants AS t ON t.name = c.tenant
          WHERE c.tenant = alerts.tenant AND coalesce(alerts.channels, t.notify) LIKE '%"' || c.name || '"%'
        )
    """)


def _prepare_search() -> None:
    """Troubled runs get their causes, by today's rule. The schedulers fill the search index by themselves."""
    op.add_column("runs", sa.Column("cause", Key))
    op.add_column("runs", sa.Column("error", Key))
    op.drop_index("runs_trouble")
    bind, after = op.get_bind(), -1
    page = "SELECT number, trouble, reason FROM runs WHERE number > :after AND trouble IS NOT NULL ORDER BY number"
    while rows := bind.execute(sa.text(f"{page} LIMIT 5000"), {"after": after}).all():
        found = [dict(zip(("number", "cause", "error"), (n, *as_stored(*why)), strict=True)) for n, *why in rows]
        bind.execute(sa.text("UPDATE runs SET cause = :cause, error = :error WHERE number = :number"), found)
        after = rows[-1].number
    covered = ["id", "job", "trigger", "firings", "troubled_at", "cause", "error"]
    _partial("runs_trouble", "runs", ["tenant", "trouble", "planned_at", "number", *covered], "trouble IS NOT NULL")
    op.create_table(
        "search_blocks",
        sa.Column("block", Number, primary_key=True, autoincrement=False),
        _required("version", sa.BigInteger()),
        _required("runs", sa.Integer()),
        _required("unfinished", sa.Integer()),
    )
    op.create_table(
        "search_terms",
        sa.Column("bucket", sa.SmallInteger(), primary_key=True),
        sa.Column("block", sa.BigInteger(), primary_key=True),
        _required("postings", sa.LargeBinary()),
    )
    op.create_table(
        "search_changes", sa.Column("number", Number, primary_key=True), _required("block", sa.BigInteger())
    )
    if bind.dialect.name == "postgresql":
        op.execute("ALTER TABLE search_terms ALTER postings SET STORAGE EXTERNAL")  # hashes hardly compress
        op.execute("ALTER TABLE search_changes SET (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false)")


def _create_bulk_actions() -> None:
    op.create_table(
        "bulk_actions",
        sa.Column("number", Number, primary_key=True),
        *(_required(name, Key) for name in ("tenant", "stage")),
        *(_required(name, sa.Text()) for name in ("actor", "action", "filter", "states", "left_out")),
        *(sa.Column(name, sa.Text()) for name in ("outcome", "note")),
        *(_required(name, sa.Integer()) for name in ("past_pause", "total", "shares", "moved")),
        *(_required(name, sa.Double()) for name in ("counted_at", "moved_at")),
        _required("approves", sa.Boolean()),
        sqlite_autoincrement=True,
    )
    _partial("bulk_actions_running", "bulk_actions", ["moved_at"], "stage = 'running'")
    op.create_table(
        "bulk_shares",
        sa.Column("action", sa.BigInteger(), primary_key=True),
        sa.Column("place", sa.Integer(), primary_key=True),
        _required("runs", sa.LargeBinary()),
    )


def _make_flows() -> None:
    """Runs that have yet to pass their prerequisites wait in their flows, and followers get their records."""
    op.execute("UPDATE plans SET followed = true WHERE key IN (SELECT prerequisite FROM needs)")
    op.execute("""
        UPDATE live SET hold = 6, slow_at = planned_at + 43200
        WHERE state = 'waiting' AND hold IN (2, 3) AND "trigger" = 'schedule' AND attempts = 0
          AND policy LIKE '%"after":[%'
    """)
    op.execute("""
        INSERT INTO wakes (plan, run)
        SELECT plan, number FROM live WHERE hold = 6 OR plan IN (SELECT prerequisite FROM needs)
    """)


def _spell_minutes_small() -> None:
    """`every 1M` was read as a minute, and is now refused as ambiguous. What is stored fires as before."""

    def respell(when: Any) -> Any:
        if isinstance(when, list):
            return [respell(each) for each in when]
        return when.lower() if re.match(r"\s*(?i:every)[\s,]+[0-9.]+ ?M(?![\w.])", when) else when

    for layer in ("base", "edit", "defaults"):
        table, bind = sa.table("schedules", sa.column("key"), sa.column(layer)), op.get_bind()
        for key, text in bind.execute(sa.select(table).where(table.c[layer].contains("M"))).all():
            keys = msgspec.json.decode(text)
            if "when" in keys and (when := respell(keys["when"])) != keys["when"]:
                respelled = msgspec.json.encode(keys | {"when": when}).decode()
                bind.execute(table.update().where(table.c.key == key).values({layer: respelled}))


def _let_turns_run_side_by_side() -> None:
    """A scheduler of the release before cannot take a turn without these columns, so none can work beside a new one."""
    op.execute("UPDATE publisher SET last_position = (SELECT last_position FROM fabric)")
    op.execute("UPDATE live SET size = length(params)")
    with op.batch_alter_table("fabric") as fabric:
        for name in ("last_position", "turns", "bound_until", "served"):
            fabric.drop_column(name)
    op.drop_index("sessions_present")
    with op.batch_alter_table("sessions") as sessions:
        sessions.drop_column("offered_at")
    _partial("sessions_present", "sessions", ["id"], "state IN ('live', 'draining')")
    op.drop_index("live_ready")
    _partial("live_ready", "live", ["lane", "ready_at", "number"], "state = 'waiting' AND hold = 0 AND NOT parked")
    _partial("live_lost", "live", ["session"], "state = 'waiting' AND binding IS NOT NULL")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE outbox ALTER batch SET STORAGE EXTERNAL")  # it arrives compressed
        for table in ("outbox", "follow_ups", "wakes", "publisher", "schedulers"):
            op.execute(f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false)")


def _turn_locks_into_gates() -> None:
    """An attempt that is under way goes on counting for its lock and for its job's concurrency."""
    op.execute("UPDATE live SET gates = coalesce('!' || lock || '\n', '') || '/' || job WHERE state <> 'waiting'")
    op.execute("UPDATE live SET lock = NULL WHERE state <> 'waiting' AND lock IS NOT NULL")
    op.drop_index("live_locked")
    op.execute("ALTER TABLE live RENAME COLUMN lock TO gate")
    _partial("live_locked", "live", ["gate", "lane", "ready_at", "number"], "hold = 1")


def _pass_over_dead_rows() -> None:
    op.add_column("fabric", sa.Column("floors_at", sa.Double(), nullable=False, server_default="0"))
    indexed = dict[str, Any](plans=sa.Double, live=sa.Double)
    indexed |= dict.fromkeys(("outbox", "follow_ups", "wakes"), sa.BigInteger)
    op.create_table(
        "floors",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        *(
            sa.Column(name + ending, type_, nullable=False, server_default="0")
            for name, type_ in indexed.items()
            for ending in ("", "_next")
        ),
    )
    op.execute("INSERT INTO floors (id) VALUES (1)")
    op.add_column("plans", sa.Column("unfinished_from", sa.Double(), nullable=False, server_default="0"))
    op.add_column("live", _flag("in_order"))
    unordered = "plan IS NOT NULL AND NOT in_order AND hold + 0 = 0"
    _partial("live_unordered", "live", ["plan", "planned_at", "number"], unordered)
    _partial("plans_late", "plans", ["due_at"], "look_at > due_at")
    _partial("live_gated", "live", ["number"], "state <> 'waiting' AND gates IS NOT NULL")
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE plans DROP CONSTRAINT plans_pkey, ADD PRIMARY KEY (key, fired_at)")


def _list_undone_work() -> None:
    """An open alert gets the runs of its subject that ended in its way while it was open, and are still so."""
    op.execute("""
        INSERT INTO undone
        SELECT r.number, a.key, a.kind, r.tenant, r.id, r.firings, r.planned_at, a.last_at,
          CASE WHEN r."trigger" IN ('schedule', 'chain') AND a.kind <> 'lost' AND r.policy NOT LIKE '%"catch_up"%'
          THEN 'several a day' END
        FROM alerts AS a JOIN runs AS r ON r.tenant = a.tenant AND r.trouble = a.kind AND r.trouble IS NOT NULL
        WHERE a.recovered_at IS NULL AND a.dismissed_at IS NULL AND a.kind IN ('failed', 'timed_out', 'missed', 'lost')
          AND a.subject = CASE WHEN a.kind = 'lost' THEN r.id ELSE coalesce(r.schedule, r.job) END
          AND (r.finished_at >= a.first_at - 60 OR r.id = a.run_id)
    """)
    op.execute("""
        UPDATE alerts SET run_id = (
          SELECT max(r.id) FROM runs AS r
          WHERE r.tenant = alerts.tenant AND r.trouble = 'skipped' AND r.schedule = alerts.subject AND r.attempts = 0
        ) WHERE kind = 'skips' AND recovered_at IS NULL AND run_id IS NULL
    """)
    # It also gets the run that it names, which may be unfinished or have ended in another way.
    op.execute(f"""
        INSERT INTO undone
        SELECT r.number, a.key, a.kind, r.tenant, r.id, r.firings, r.planned_at, a.last_at,
          CASE WHEN a.kind = 'skips' AND r.policy NOT LIKE '%"catch_up"%' THEN 'several a day' END
        FROM alerts AS a JOIN runs AS r ON r.tenant = a.tenant AND r.id = a.run_id
        WHERE a.recovered_at IS NULL AND a.dismissed_at IS NULL AND a.kind IN {_OF_RUNS}
          AND coalesce(r.state, '') <> 'succeeded' AND r.number NOT IN (SELECT run FROM undone)
        ON CONFLICT DO NOTHING
    """)
    # What is left without a run has succeeded since or is under another alert, and nothing would ever close it.
    op.execute(f"""
        UPDATE alerts SET recovered_at = last_at
        WHERE recovered_at IS NULL AND dismissed_at IS NULL AND kind IN {_OF_RUNS}
          AND NOT EXISTS (SELECT 1 FROM undone AS u WHERE u.key = alerts.key AND u.kind = alerts.kind)
          AND EXISTS (SELECT 1 FROM runs AS r WHERE r.tenant = alerts.tenant AND r.id = alerts.run_id)
    """)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), nullable=False, server_default="0")


def _required(name: str, type_: Any) -> sa.Column[Any]:
    return sa.Column(name, type_, nullable=False)


def _partial(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


def _add_columns() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "alerts": [_flag("unheard")],
        "fabric": [sa.Column("name", sa.Text()), sa.Column("paused", sa.Text())],
        "live": [
            sa.Column("timetable", sa.BigInteger()),
            sa.Column("slow_at", sa.Double()),
            sa.Column("free_at", sa.Double()),
            sa.Column("gates", sa.Text()),
            _count("past_pause"),
            _count("size"),
            _flag("parked"),
            _flag("awaited"),
            sa.Column("lineage", Key),
        ],
        "marks": [_flag("again"), _flag("pruned"), sa.Column("halt", sa.Text())],
        "notices": [sa.Column("alert", sa.Text())],
        "plans": [
            _flag("held"),
            _count("pauses"),
            sa.Column("moves", sa.Text()),
            _flag("followed"),
            sa.Column("blackouts", sa.Text()),
            sa.Column("one_offs", sa.Text()),
        ],
        "publisher": [sa.Column("last_position", sa.BigInteger(), nullable=False, server_default="0")],
        "remains": [sa.Column("halted", sa.Text()), sa.Column("one_offs", sa.Text()), _count("pauses")],
        "runs": [
            sa.Column("lineage", Key),
            sa.Column("timetable", sa.BigInteger()),
            sa.Column("troubled_at", sa.Double()),
            sa.Column("gates", sa.Text()),
        ],
        "sessions": [
            sa.Column("received", sa.BigInteger(), nullable=False, server_default="0"),
            sa.Column("instant", sa.Text(), nullable=False, server_default="[]"),
            sa.Column("machine", sa.Text()),
            sa.Column("drained_by", sa.Text()),
        ],
        "tokens": [sa.Column("jobs", sa.Text()), sa.Column("schedules", sa.Text()), _flag("approves")],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)


def _create_tables() -> None:
    op.create_table(
        "blackouts",
        sa.Column("key", Key, primary_key=True),
        _required("tenant", Key),
        _required("name", Key),
        sa.Column("base", sa.Text()),
        sa.Column("edit", sa.Text()),
        sa.Column("source", sa.Text()),
        _required("version", sa.Integer()),
        _required("changed_at", sa.Double()),
        sa.Column("turns_at", sa.Double()),
    )
    op.create_index("blackouts_tenant", "blackouts", ["tenant"])
    op.create_index("blackouts_turning", "blackouts", ["turns_at"])
    op.create_table("aliases", sa.Column("key", Key, primary_key=True), _required("run", sa.BigInteger()))
    op.create_table(
        "job_pauses",
        sa.Column("key", Key, primary_key=True),
        _required("paused_by", sa.Text()),
        _required("paused_at", sa.Double()),
        sa.Column("note", sa.Text()),
        sa.Column("until", sa.Double()),
    )
    op.create_table("max_waits", sa.Column("key", Key, primary_key=True), sa.Column("seconds", sa.Double()))
    op.create_table("tallies", sa.Column("key", Key, primary_key=True), _required("body", sa.Text()))
    op.create_table(
        "grants",
        sa.Column("id", Key, primary_key=True),
        _required("tenant", Key),
        _required("name", Key),
        _required("created_at", sa.Double()),
        _required("created_by", sa.Text()),
        _required("role", sa.Text()),
        sa.Column("jobs", sa.Text()),
        sa.Column("schedules", sa.Text()),
        _flag("approves"),
    )
    op.create_table(
        "logins",
        sa.Column("id", Key, primary_key=True),
        _required("name", sa.Text()),
        _required("groups", sa.Text()),
        _required("session", sa.Text()),
        _required("checked_at", sa.Double()),
        _required("held_until", sa.Double()),
        _required("expires_at", sa.Double()),
        _flag("ended"),
    )
    op.create_table(
        "limits",
        sa.Column("name", Key, primary_key=True),
        sa.Column("rate", sa.Text()),
        sa.Column("burst", sa.Integer()),
        sa.Column("concurrency", sa.Integer()),
        _required("changed_by", sa.Text()),
        _required("changed_at", sa.Double()),
    )
    op.create_table(
        "rates", sa.Column("gate", Key, primary_key=True), _required("at", sa.Double()), _required("until", sa.Double())
    )
    op.create_table(
        "kept_locks",
        sa.Column("run", Number, primary_key=True, autoincrement=False),
        sa.Column("lock", Key, primary_key=True),
        _required("session", Key),
        _required("binding", sa.BigInteger()),
        sa.Column("until", sa.Double()),
    )
    op.create_table(
        "kept_pauses",
        sa.Column("key", Key, primary_key=True),
        _required("pause", sa.Text()),
        sa.Column("until", sa.Double()),
    )
    op.create_table(
        "renames",
        sa.Column("key", Key, primary_key=True),
        sa.Column("at", sa.Double(), primary_key=True),
        _required("tenant", Key),
        _required("name", Key),
    )
    op.create_index("renames_name", "renames", ["tenant", "name"])
    op.create_table("revisions", sa.Column("tenant", Key, primary_key=True), _required("number", sa.BigInteger()))
    op.create_table(
        "schedulers",
        sa.Column("id", Key, primary_key=True),
        _required("host", sa.Text()),
        _required("place", sa.Text()),
        _required("seen_at", sa.Double()),
        _required("beats", sa.BigInteger()),
        sa.Column("behind", sa.Text()),
    )
    op.create_table(
        "sources",
        sa.Column("tenant", Key, primary_key=True),
        sa.Column("name", Key, primary_key=True),
        _required("batch", Key),
    )
    op.create_table(
        "undone",
        sa.Column("run", Number, primary_key=True, autoincrement=False),
        _required("key", Key),
        _required("kind", Key),
        _required("tenant", Key),
        _required("run_id", Key),
        _required("firings", sa.BigInteger()),
        _required("planned_at", sa.Double()),
        _required("at", sa.Double()),
        sa.Column("lapses", sa.Text()),
    )
    op.create_index("undone_alert", "undone", ["key", "kind", "run"])
    op.create_index("undone_id", "undone", ["tenant", "run_id"])
    _partial("undone_lapsing", "undone", ["key"], "lapses IS NOT NULL")
    op.create_table(
        "wakes",
        sa.Column("number", Number, primary_key=True),
        _required("plan", Key),
        sa.Column("run", sa.BigInteger()),
    )
    op.create_table(
        "signals",
        sa.Column("key", Key, primary_key=True),
        sa.Column("day", Key, primary_key=True),
        _required("at", sa.Double()),
        _required("actor", sa.Text()),
    )
    op.create_table(
        "awaits",
        sa.Column("awaited", sa.BigInteger(), primary_key=True),
        sa.Column("run", sa.BigInteger(), primary_key=True),
    )
    _partial("runs_family", "runs", ["lineage", "number"], "lineage IS NOT NULL")
    _partial("runs_family_trouble", "runs", ["lineage"], "lineage IS NOT NULL AND trouble IS NOT NULL")
    _partial("live_family", "live", ["lineage"], "lineage IS NOT NULL")
    op.create_table(
        "inputs",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("name", Key, primary_key=True),
        sa.Column("result", sa.Text()),
    )
    op.create_table(
        "follow_ups",
        sa.Column("number", Number, primary_key=True),
        _required("run", sa.BigInteger()),
        _required("key", Key),
        _required("ended", sa.Boolean()),
        sa.Column("kind", sa.Text()),
        sa.Column("message", sa.Text()),
    )
    op.create_index("follow_ups_key", "follow_ups", ["key"])
    op.create_table(
        "set_aside",
        sa.Column("step", Key, primary_key=True),
        sa.Column("key", Key, primary_key=True),
        _required("at", sa.Double()),
    )
    op.create_table(
        "outbox",
        sa.Column("number", Number, primary_key=True),
        _required("tenant", Key),
        _required("at", sa.Double()),
        _required("batch", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
