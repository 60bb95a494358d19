SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.alerts (
    number bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    message text NOT NULL,
    run_id text,
    recipient text,
    channels text,
    count bigint NOT NULL,
    first_at double precision NOT NULL,
    last_at double precision NOT NULL,
    recovered_at double precision,
    dismissed_at double precision,
    unheard boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.alerts_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.alerts_number_seq OWNED BY public.alerts.number;
CREATE TABLE public.aliases (
    key text NOT NULL COLLATE pg_catalog."C",
    run bigint NOT NULL
);
CREATE TABLE public.audit (
    number bigint NOT NULL,
    at double precision NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    action text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    before text,
    after text
);
CREATE SEQUENCE public.audit_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_number_seq OWNED BY public.audit.number;
CREATE TABLE public.awaits (
    awaited bigint NOT NULL,
    run bigint NOT NULL
);
CREATE TABLE public.blackouts (
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    base text,
    edit text,
    source text,
    version integer NOT NULL,
    changed_at double precision NOT NULL,
    turns_at double precision
);
CREATE TABLE public.bulk_actions (
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    stage text NOT NULL COLLATE pg_catalog."C",
    actor text NOT NULL,
    action text NOT NULL,
    filter text NOT NULL,
    states text NOT NULL,
    left_out text NOT NULL,
    outcome text,
    note text,
    past_pause integer NOT NULL,
    total integer NOT NULL,
    shares integer NOT NULL,
    moved integer NOT NULL,
    counted_at double precision NOT NULL,
    moved_at double precision NOT NULL,
    approves boolean NOT NULL
);
CREATE SEQUENCE public.bulk_actions_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.bulk_actions_number_seq OWNED BY public.bulk_actions.number;
CREATE TABLE public.bulk_shares (
    action bigint NOT NULL,
    place integer NOT NULL,
    runs bytea NOT NULL
);
CREATE TABLE public.calendars (
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    base text,
    edit text,
    source text,
    version integer NOT NULL,
    changed_at double precision NOT NULL,
    stack text NOT NULL COLLATE pg_catalog."C",
    valid_until text
);
CREATE TABLE public.channels (
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    url text NOT NULL,
    send_at double precision NOT NULL,
    tries integer NOT NULL,
    waiting text
);
CREATE TABLE public.documents (
    digest text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL
);
CREATE TABLE public.fabric (
    id integer NOT NULL,
    last_run bigint NOT NULL,
    turned_at double precision NOT NULL,
    down_from double precision NOT NULL,
    down_until double precision NOT NULL,
    probed_at double precision NOT NULL,
    probing_since double precision NOT NULL,
    name text,
    paused text,
    floors_at double precision DEFAULT '0'::double precision NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.floors (
    id integer NOT NULL,
    plans double precision DEFAULT '0'::double precision NOT NULL,
    plans_next double precision DEFAULT '0'::double precision NOT NULL,
    live double precision DEFAULT '0'::double precision NOT NULL,
    live_next double precision DEFAULT '0'::double precision NOT NULL,
    outbox bigint DEFAULT '0'::bigint NOT NULL,
    outbox_next bigint DEFAULT '0'::bigint NOT NULL,
    follow_ups bigint DEFAULT '0'::bigint NOT NULL,
    follow_ups_next bigint DEFAULT '0'::bigint NOT NULL,
    wakes bigint DEFAULT '0'::bigint NOT NULL,
    wakes_next bigint DEFAULT '0'::bigint NOT NULL
);
CREATE TABLE public.follow_ups (
    number bigint NOT NULL,
    run bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    ended boolean NOT NULL,
    kind text,
    message text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE SEQUENCE public.follow_ups_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.follow_ups_number_seq OWNED BY public.follow_ups.number;
CREATE TABLE public.grants (
    id text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    created_by text NOT NULL,
    role text NOT NULL,
    jobs text,
    schedules text,
    approves boolean DEFAULT false NOT NULL
);
CREATE TABLE public.history (
    "position" bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    batch bytea NOT NULL
);
ALTER TABLE ONLY public.history ALTER COLUMN batch SET STORAGE EXTERNAL;
CREATE TABLE public.inputs (
    run bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    result text
);
CREATE TABLE public.job_groups (
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    broker_user text
);
CREATE TABLE public.job_pauses (
    key text NOT NULL COLLATE pg_catalog."C",
    paused_by text NOT NULL,
    paused_at double precision NOT NULL,
    note text,
    until double precision
);
CREATE TABLE public.jobfabric_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C",
    registered_at double precision NOT NULL
);
CREATE TABLE public.kept_locks (
    run bigint NOT NULL,
    lock text NOT NULL COLLATE pg_catalog."C",
    session text NOT NULL COLLATE pg_catalog."C",
    binding bigint NOT NULL,
    until double precision
);
CREATE TABLE public.kept_pauses (
    key text NOT NULL COLLATE pg_catalog."C",
    pause text NOT NULL,
    until double precision
);
CREATE TABLE public.limits (
    name text NOT NULL COLLATE pg_catalog."C",
    rate text,
    burst integer,
    concurrency integer,
    changed_by text NOT NULL,
    changed_at double precision NOT NULL
);
CREATE TABLE public.live (
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    schedule text COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    trigger text NOT NULL COLLATE pg_catalog."C",
    planned_at double precision NOT NULL,
    business_date text NOT NULL,
    params text NOT NULL,
    policy text NOT NULL,
    origin text,
    ends_at double precision,
    state text COLLATE pg_catalog."C",
    reason text,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL,
    session text COLLATE pg_catalog."C",
    binding bigint,
    started_at double precision,
    sequence integer NOT NULL,
    story text NOT NULL,
    progress text,
    ready_at double precision NOT NULL,
    hold smallint NOT NULL,
    alarm_at double precision,
    stale_at double precision,
    check_at double precision,
    plan text COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    gate text COLLATE pg_catalog."C",
    timetable bigint,
    slow_at double precision,
    free_at double precision,
    gates text,
    past_pause integer DEFAULT 0 NOT NULL,
    size integer DEFAULT 0 NOT NULL,
    parked boolean DEFAULT false NOT NULL,
    awaited boolean DEFAULT false NOT NULL,
    lineage text COLLATE pg_catalog."C",
    in_order boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.logins (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    groups text NOT NULL,
    session text NOT NULL,
    checked_at double precision NOT NULL,
    held_until double precision NOT NULL,
    expires_at double precision NOT NULL,
    ended boolean DEFAULT false NOT NULL
);
CREATE TABLE public.logs (
    run bigint NOT NULL,
    attempt integer NOT NULL,
    part bigint NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.marks (
    revision bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    resume boolean NOT NULL,
    stop_running boolean NOT NULL,
    again boolean DEFAULT false NOT NULL,
    pruned boolean DEFAULT false NOT NULL,
    halt text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.max_waits (
    key text NOT NULL COLLATE pg_catalog."C",
    seconds double precision
);
CREATE TABLE public.needs (
    prerequisite text NOT NULL COLLATE pg_catalog."C",
    plan text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.notices (
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    channels text,
    tone text NOT NULL,
    title text NOT NULL,
    body text NOT NULL,
    at double precision NOT NULL,
    alert text
);
CREATE SEQUENCE public.notices_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notices_number_seq OWNED BY public.notices.number;
CREATE TABLE public.outbox (
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    batch bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
ALTER TABLE ONLY public.outbox ALTER COLUMN batch SET STORAGE EXTERNAL;
CREATE SEQUENCE public.outbox_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_number_seq OWNED BY public.outbox.number;
CREATE TABLE public.phases (
    key text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    reason text,
    timing text
);
CREATE TABLE public.plans (
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    reason text,
    timing text,
    policy text NOT NULL,
    params text NOT NULL,
    jitter double precision NOT NULL,
    active_since double precision,
    stale_after double precision,
    halted text,
    pruned_through double precision,
    next_at double precision,
    due_at double precision,
    look_at double precision,
    fired_at double precision NOT NULL,
    prepared_at double precision,
    lag smallint NOT NULL,
    skips integer NOT NULL,
    stretch bigint,
    held boolean DEFAULT false NOT NULL,
    pauses integer DEFAULT 0 NOT NULL,
    moves text,
    followed boolean DEFAULT false NOT NULL,
    blackouts text,
    one_offs text,
    unfinished_from double precision DEFAULT '0'::double precision NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.publisher (
    id integer NOT NULL,
    "position" bigint NOT NULL,
    holder text NOT NULL,
    held_until double precision NOT NULL,
    last_position bigint DEFAULT '0'::bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.rates (
    gate text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    until double precision NOT NULL
);
CREATE TABLE public.remains (
    key text NOT NULL COLLATE pg_catalog."C",
    pruned_through double precision,
    halted text,
    one_offs text,
    pauses integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.renames (
    key text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.revision (
    id integer NOT NULL,
    time_data text NOT NULL
);
CREATE TABLE public.revisions (
    tenant text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL
);
CREATE TABLE public.runs (
    number bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    schedule text COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    trigger text NOT NULL COLLATE pg_catalog."C",
    planned_at double precision NOT NULL,
    business_date text NOT NULL,
    params text NOT NULL,
    policy text NOT NULL,
    origin text,
    ends_at double precision,
    state text COLLATE pg_catalog."C",
    reason text,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL,
    session text COLLATE pg_catalog."C",
    binding bigint,
    started_at double precision,
    sequence integer NOT NULL,
    story text NOT NULL,
    progress text,
    finished_at double precision,
    result text,
    firings bigint NOT NULL,
    through double precision,
    trouble text COLLATE pg_catalog."C",
    lineage text COLLATE pg_catalog."C",
    timetable bigint,
    troubled_at double precision,
    gates text,
    cause text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C"
)
WITH (fillfactor='28');
CREATE TABLE public.schedulers (
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    place text NOT NULL,
    seen_at double precision NOT NULL,
    beats bigint NOT NULL,
    behind text
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.schedules (
    key text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    base text,
    edit text,
    source text,
    version integer NOT NULL,
    changed_at double precision NOT NULL,
    defaults text,
    pause text,
    paused_until double precision,
    job text NOT NULL COLLATE pg_catalog."C",
    calendar text COLLATE pg_catalog."C",
    prerequisites text
);
CREATE TABLE public.search_blocks (
    block bigint NOT NULL,
    version bigint NOT NULL,
    runs integer NOT NULL,
    unfinished integer NOT NULL
);
CREATE TABLE public.search_changes (
    number bigint NOT NULL,
    block bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE SEQUENCE public.search_changes_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.search_changes_number_seq OWNED BY public.search_changes.number;
CREATE TABLE public.search_terms (
    bucket smallint NOT NULL,
    block bigint NOT NULL,
    postings bytea NOT NULL
);
ALTER TABLE ONLY public.search_terms ALTER COLUMN postings SET STORAGE EXTERNAL;
CREATE TABLE public.sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL,
    pid bigint NOT NULL,
    broker_user text,
    offer text NOT NULL COLLATE pg_catalog."C",
    started_at double precision NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    seen_at double precision NOT NULL,
    reported bigint NOT NULL,
    bound bigint NOT NULL,
    void_through bigint NOT NULL,
    claimed_at double precision NOT NULL,
    processes bigint NOT NULL,
    shared bigint NOT NULL,
    ahead bigint NOT NULL,
    short text NOT NULL,
    received bigint DEFAULT '0'::bigint NOT NULL,
    instant text DEFAULT '[]'::text NOT NULL,
    machine text,
    drained_by text
)
WITH (fillfactor='20', autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.set_aside (
    step text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL
);
CREATE TABLE public.sign_ins (
    digest text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    token text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL
);
CREATE TABLE public.signals (
    key text NOT NULL COLLATE pg_catalog."C",
    day text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    actor text NOT NULL
);
CREATE TABLE public.sources (
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    batch text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.successes (
    key text NOT NULL COLLATE pg_catalog."C",
    furthest double precision NOT NULL,
    planned_at double precision NOT NULL,
    business_date text NOT NULL,
    at double precision NOT NULL
)
WITH (fillfactor='45');
CREATE TABLE public.tallies (
    key text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL
);
CREATE TABLE public.tenants (
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    active boolean NOT NULL,
    notify text NOT NULL,
    created_at double precision NOT NULL
);
CREATE TABLE public.tokens (
    id text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    created_at double precision NOT NULL,
    created_by text NOT NULL,
    expires_at double precision,
    revoked_at double precision,
    jobs text,
    schedules text,
    approves boolean DEFAULT false NOT NULL
);
CREATE TABLE public.undone (
    run bigint NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    tenant text NOT NULL COLLATE pg_catalog."C",
    run_id text NOT NULL COLLATE pg_catalog."C",
    firings bigint NOT NULL,
    planned_at double precision NOT NULL,
    at double precision NOT NULL,
    lapses text
);
CREATE TABLE public.wakes (
    number bigint NOT NULL,
    plan text NOT NULL COLLATE pg_catalog."C",
    run bigint
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE SEQUENCE public.wakes_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.wakes_number_seq OWNED BY public.wakes.number;
ALTER TABLE ONLY public.alerts ALTER COLUMN number SET DEFAULT nextval('public.alerts_number_seq'::regclass);
ALTER TABLE ONLY public.audit ALTER COLUMN number SET DEFAULT nextval('public.audit_number_seq'::regclass);
ALTER TABLE ONLY public.bulk_actions ALTER COLUMN number SET DEFAULT nextval('public.bulk_actions_number_seq'::regclass);
ALTER TABLE ONLY public.follow_ups ALTER COLUMN number SET DEFAULT nextval('public.follow_ups_number_seq'::regclass);
ALTER TABLE ONLY public.notices ALTER COLUMN number SET DEFAULT nextval('public.notices_number_seq'::regclass);
ALTER TABLE ONLY public.outbox ALTER COLUMN number SET DEFAULT nextval('public.outbox_number_seq'::regclass);
ALTER TABLE ONLY public.search_changes ALTER COLUMN number SET DEFAULT nextval('public.search_changes_number_seq'::regclass);
ALTER TABLE ONLY public.wakes ALTER COLUMN number SET DEFAULT nextval('public.wakes_number_seq'::regclass);
INSERT INTO public.alerts VALUES (1, 'default/orphan', 'default', 'missed', 'orphan', 'Run orphan@20270301T100000Z was missed: no live worker offered gone/job', 'orphan@20270301T100000Z', NULL, NULL, 1, 1803895201.7, 1803895201.7, NULL, NULL, false);
INSERT INTO public.alerts VALUES (2, 'default/g/j', 'default', 'failed', 'g/j', 'Run g.j@key-5d28a90f4498a81461efbaf6f628a19d failed: it is failed', 'g.j@key-5d28a90f4498a81461efbaf6f628a19d', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL, false);
INSERT INTO public.alerts VALUES (3, 'default/g/j', 'default', 'timed_out', 'g/j', 'Run g.j@key-3dff4c9c20193a08850ee75b4773798d timed out: it is timed_out', 'g.j@key-3dff4c9c20193a08850ee75b4773798d', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL, false);
INSERT INTO public.alerts VALUES (4, 'default/g/j', 'default', 'stopped', 'g/j', 'Run g.j@key-8322e87d24582952e5c996da182de0ec was stopped: it is stopped', 'g.j@key-8322e87d24582952e5c996da182de0ec', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL, false);
INSERT INTO public.alerts VALUES (5, 'default/g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 'default', 'lost', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 'Run g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost: it is lost. It may have done its work: check, then retry or resolve it', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL, false);
INSERT INTO public.audit VALUES (1, 1803895190, 'system', 'scheduler', 'token.create', 'admin', NULL, '{"id":"d026c58f088f","role":"admin","expires_at":null}');
INSERT INTO public.audit VALUES (2, 1803895190, 'system', 'worker w0', 'job.register', 'g/j', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (3, 1803895190, 'system', 'worker w0', 'job.register', 'g/nightly', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (4, 1803895190, 'default', 'worker w0', 'schedule.create', 'g-nightly', NULL, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}');
INSERT INTO public.audit VALUES (5, 1803895190, 'acme', 'system/admin', 'tenant.create', 'acme', NULL, '{"description":"Acme Ltd"}');
INSERT INTO public.audit VALUES (6, 1803895190, 'acme', 'system/admin', 'schedule.create', 'g-nightly', NULL, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}');
INSERT INTO public.audit VALUES (7, 1803895190, 'default', 'system/admin', 'token.create', 'board', NULL, '{"id":"8c55452ea89d","role":"viewer","expires_at":null}');
INSERT INTO public.audit VALUES (8, 1803895190, 'default', 'system/admin', 'calendar.create', 'weekdays', NULL, '{"type":"include","weekdays":["mon-fri"]}');
INSERT INTO public.audit VALUES (9, 1803895190, 'default', 'system/admin', 'calendar.create', 'bank-days', NULL, '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude"}');
INSERT INTO public.audit VALUES (10, 1803895190, 'default', 'system/admin', 'schedule.create', 'settle', NULL, '{"calendar":"bank-days","catch_up":"all","job":"g/j","params":{"limit":5},"when":"at 10:00"}');
INSERT INTO public.audit VALUES (11, 1803895190, 'default', 'system/admin', 'schedule.create', 'report', NULL, '{"after":["settle"],"job":"g/j"}');
INSERT INTO public.audit VALUES (12, 1803895190, 'default', 'system/admin', 'schedule.create', 'paused', NULL, '{"job":"g/j","when":"at 10:00"}');
INSERT INTO public.audit VALUES (13, 1803895190, 'default', 'system/admin', 'schedule.create', 'orphan', NULL, '{"grace":"1s","job":"gone/job","when":"once 2027-03-01 10:00"}');
INSERT INTO public.audit VALUES (14, 1803895190, 'default', 'system/admin', 'schedule.update', 'g-nightly', '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid","max_runtime":"none","origins":{"when":"job","max_runtime":"default"}}', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"5m","origins":{"when":"definition","max_runtime":"definition"}}');
INSERT INTO public.audit VALUES (15, 1803895190, 'default', 'system/admin', 'schedule.update', 'g-nightly', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"5m","origins":{"max_runtime":"definition"}}', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"7m","origins":{"max_runtime":"edit"}}');
INSERT INTO public.audit VALUES (16, 1803895190, 'default', 'system/admin', 'calendar.update', 'bank-days', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude","origins":{"description":"default"}}', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude","description":"Días hábiles","origins":{"description":"edit"}}');
INSERT INTO public.audit VALUES (17, 1803895190, 'default', 'system/admin', 'schedule.pause', 'paused', NULL, '{"note":"ledger migration","until":null}');
INSERT INTO public.audit VALUES (18, 1803895201.7, 'default', 'scheduler', 'schedule.expired', 'orphan', NULL, '"it has no firing left"');
INSERT INTO public.calendars VALUES ('default/weekdays', 'default', 'weekdays', '{"type":"include","weekdays":["mon-fri"]}', NULL, 'fixture', 2, 1803895190, 'a577fb6817e45dd5ee563fed', NULL);
INSERT INTO public.calendars VALUES ('default/bank-days', 'default', 'bank-days', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude"}', '{"description":"Días hábiles"}', 'fixture', 4, 1803895190, '4ea5d50f2ba667b94be7d9a7', '2100-12-31');
INSERT INTO public.documents VALUES ('86e7e1a8e831a8600e2c143f', '{"name":"j","parameters":{"type":"object","properties":{"limit":{"type":"integer"}}}}');
INSERT INTO public.documents VALUES ('ef93d800631909a63bbfeccb', '{"name":"nightly","schedule":{"job":"g/nightly","when":"at 02:00","zone":"Europe/Madrid","priority":1}}');
INSERT INTO public.documents VALUES ('offer/2027-03-01/72378dd84067275fa1739451', '{"labels":[],"jobs":{"g/j":"86e7e1a8e831a8600e2c143f","g/nightly":"ef93d800631909a63bbfeccb"}}');
INSERT INTO public.documents VALUES ('a577fb6817e45dd5ee563fed', '{"name":"weekdays","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]}}}');
INSERT INTO public.documents VALUES ('deea7d5b1b39f21afbdc1fd1', '{"name":"bank-days","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]},"bank-days":{"base":"weekdays","type":"exclude","dates":["2027-03-02"],"holidays":["DE-HE"]}}}');
INSERT INTO public.documents VALUES ('4ea5d50f2ba667b94be7d9a7', '{"name":"bank-days","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]},"bank-days":{"description":"Días hábiles","base":"weekdays","type":"exclude","dates":["2027-03-02"],"holidays":["DE-HE"]}}}');
INSERT INTO public.fabric VALUES (1, 2000, 1803895205.0000618, 0, 1803895190, 1803895205, 1803895190, 'e0a7a659b27a21af0e2587b3', NULL, 1803895200.8);
INSERT INTO public.floors VALUES (1, 1803895190, 1803895200, 1803895190, 1803895200.8, 0, 5, 0, 0, 0, 1);
INSERT INTO public.history VALUES (1, 'default', 1803895190, '\x785e4dcc410ac2301085e1bb3c5c4e625a29d29cc395e2229ab18d86149a6421e22174e77dbc84b7914a4b5dce3f8feff1fc2ce2b1659b3d4bcb27937d928d0cae6993bfcae965dfafdd0d17172c34a60882fbdd0508898309091a23029a771a8d184510cedd6128cbb9c46412ffc116043358a52ad742ad842a36aad655ad2bb505a16713bb001db2f7f7fd17791040e3');
INSERT INTO public.history VALUES (2, 'system', 1803895190, '\x785e9b38695d797e51766a915eb9815e4e6659ea9194e86aa5ecccbc14252b25888c928e52269867a4a40313b2522a3750d251cac82f2e51b282503a4ac5258925a94a564a2063947494124152460646e6ba06c6ba068621069656a69656a606514ab5b1007ffd24bf');
INSERT INTO public.history VALUES (3, 'acme', 1803895190, '\x785e4dcc410ac2301484e1b338eb24c696227de770a5b888cda38dc6149a7421e22174e189bc84b79188a52ee763f8ef8ff722361ddbd1b332cd9955ab826bbbe42f6a72fb7aeeae38b96041981002eebb4b08240e2624107201623e115af9cb41e0d81fb22c6789c924feab5a08981c2a74b196ba947ab5d1355535557a0b81814dec03288cdedff61f91643e41');
INSERT INTO public.history VALUES (4, 'default', 1803895190, '\x785ebdd24d6ec2301005607195c7d618131a507c0e56a02c0c9e02c1b2a3d859a15e2252afc11158d143f436c88828dd942c40ecc63f7afaf4344df33bf49b1de9da10d7f4a96a13f8d659e2855bf3f6455fbe57471cf65643a2bd04c3fe76fe004320ab6c80c43d03acfb27e1aa72a72c180ab78644cc1fc791c10715e84fa806838a398948e623311d89c9426432cd642a9660a8487967216d6dcc57de9c5b4c67e745c7fe199c1eb8d35e77a96a7f23dddde3e25932fbbfc6592fa7a2d255b1da7770e6bd1c4f2198b8062fe3e4578ee5cf5d');
INSERT INTO public.history VALUES (5, 'default', 1803895190, '\x785e4d8c4b0e82301445b742eeb8d48a2186aec391c6c1c33e6b118aa165408c8bd0ad3874eac20cfe8737e79c7bbedcc266c7a6af591ade525f476965250fd40736f7ebea88bdf3061a1f0d02eeb90b0844f6e42334de2dc4cfd3789d40a06a4b68d84935f24891ff218d7da6b279aa66a99a2e54a1f342e76a09818e29b4fe6b27e5908421446e26641ae77552b3b1dc258db31d45d77a9cd60fcd3245e4');
INSERT INTO public.history VALUES (6, 'default', 1803895200.8, '\x785e5d8d4d0ac2301085af52de4e48635a174acee14a9192da694d2d194953bb100fa11772e325bc8d44fc018759cc8337df77b93e26fd7647d5d091aca836431764c38e64cba51c8d0dd63545cdbe68b9bcdfd627ecadaba0f17982807de54c412090332e40e38d82f81535d81f76c641a0e5121a51338da7401f4c2068fc092160222d57f93c55b35465cb4c6915572e549c15043c999e1d341c279d3d5232b2df934fb8aec9f7c95773de3c01d6864f36');
INSERT INTO public.history VALUES (7, 'default', 1803895200.8, '\x785e758f314e03311045c555be281d632705c81587a002a1c8c90e66376636d863a5401c229c860b702f3466a1c39ac2f27ff3fff7f9e3b334b6033dc596c5263bd92ab1c8c8e9ebe2f2e10d8791070494c63018f5eabdf53010e2c88280651746a16d472a8964ba5dbbf5b5db387fe79d9e7b18d4fd330d2d13c202c1609a7708485793ea12a58b4b097da2d746bc27046f1035517d576eb3eacec1e9d89bbf88638ecc346cff43b5869431252adae2b7907a0bbd1ca5e7148a7566046e391b9ce672e8f4c9e937a9b62c3fdafbe337f6c0621b');
INSERT INTO public.history VALUES (8, 'default', 1803895200.8, '\x785e758f414e04211045e34d3a7fcd20ddb3d0b0f202ee5c69cc04e99a1e7a105a28320be321f4329ec07b996a276e8c840545fd7affd7fbc76769498fb4772db29ef4ac4f2e7048d3d7c5edc32b8e218db0282d4121c8b31f740f05a6e412c3e23c0a25a2dd2a29b4e4c2378319aeccd6f477bd91730f85ea0f34b648825c455098f3132ca6cb59faec589ae70cf2432f8d9227d85ec189a1603766bb59c1d6c8d5d7bf0e4b7429d1b8fb4f2a29b88469a2020b7f70413673ccf4bc30ac5128e46a4eb008dc498edaed73e92a3147fab353c7b9abcd7ba2110aa75c8ec24d2d4601d516f9a77a7bfc06e2436e50');
INSERT INTO public.history VALUES (9, 'default', 1803895200.8, '\x785ebd91414ec3301045d57bb0fa123bd7759205c8ab1e825511aa4c3c84a466521c5b5d202e91cb200ed07ba109a1124865079617d6fcef3fe3e7717c8b99b5a7079743d28dee74cccc2d37c7c5c5ed0b762d7b58c4cc5068e55814ba844222769c60315f8512d376b20c9452a07569ca2b5399e2a630b2365018ea47f23910ec6c8242d7dfc3a25975a22797449c67900a3d67e29a604b05270d257669aae5146c8d6c89de07c74c7efb9b27c5b669284af7af412434d1d33ec1160a91dcd0332ce710140e7ddc4dee8391e7d19043fad45eefc6f79fdc865cd7449efc7171798e5cf5e7e44e537c63579d67a7af4fbff3cf083f009f0cc1ea');
INSERT INTO public.history VALUES (10, 'default', 1803895200.8, '\x785e758f4d4ec4300c85c55178eb4c48330b50561c8215088d426b32e904b7a48e66813804739ab900f7422e3f3b2c2f2cbfcfcff6c7e95c1bdb819e632b62931ded22b14ae6f47971f9f08643e60101b5310cb2969db71e06421c5910f0330ba3d06e452acd53955beffcb5dbbaeeae731af73058fa3d0dad905aae100cc6e90901e96a545da2a8f87b84b6e8b511f784e00da26e54df8ddb6e56e7e034edcddf8ab944661a76ffa17a86d49c125504f4fb98f5b528422fb320740695e2323102b7520c8e533dace8d1e98fb4b422dfdafbe317d1d660e7');
INSERT INTO public.history VALUES (11, 'default', 1803895200.8, '\x785ecd50416ac33010243f29735654d90eb4e89447f49452826a6d1d3beada91257228fd843f53fa80fcabac53022de458a8d883d8999d9d9d69fa8899b5a7179743d28dee74cccc2d37a7c5cde31bf62d7b58c4cc5068e55b94ba824222769c60f13d0a25a4ed4c8934f431ad4b53de99ca140f8591b781c258efc8e740223993a0d0f5cfb0686e3bc1934b3378f6201d3a64e29a602b05270b457669aae52c6c8d94bebf6c18826326bfbd46151729b64d431116f5ceb572994b895e87045b28447263cfb09c435038f6713f538f464ea4318774c6de9fa6cfdfd98db9ae893cf9d302d7d25bfd797a17173ff25bfdbbfcbe00b82fc0df');
INSERT INTO public.history VALUES (12, 'default', 1803895201.7, '\x785e8d904d4e03310c85c54d82d7e990b44895b262c1115881aa2a6d3cd3b4a933e40790502fd1837001b670086e83329d4e910041564ef2d9eff9edf7af215365b0d6d9a5aaf184d5da2faaad8d11cdfbd9f5dd336c2c1950103201075b4a39a9247048489a1228e8db811768de213eb42b4d5763319e8a8990375294730b1ce27285263b04d543c061ed17a0a0a85f9492434c3a15e2e0a33ce07d465a2228c94117d1327a2426a36eb8124209594d0795d6692234f35fd0ce490ab66930803a792ab3136edb044a7008a8a32750409e39fb80ecd1870d06e6eb1a031af6c5f0e1071465e74a63cc2e1d6ebbd9fee3fcb8f4f7a4f1a9b501cddbcb29e9237c8c3bcacb9fd31ec0ff44d90b752bfe19dfb0b94d6ca52323cf6a1b2c35cc619d6037fb0484f7b3e0');
INSERT INTO public.history VALUES (13, 'default', 1803895203, '\x785ebd924d4ec3301085c555de0a2427d84993b65e7108562054b9f1109218a7756c450871895c062ec0bd9049bb2852d9c16e7edecc3c7d9a697a77c1a69a1e55303eadd3361d55e31b5b7f5e5cdebfa26bac86840b160c4d0c45910a3078b2ca7a481c46c1a268f32da9d3f6a6a397a4d01529aa685bea955aac755e9645b15e2c055715952b0d86a17a221d0c41da600c43db6f21515fb7b1e79527481c0cc50aed03d98a2005838ad7339e2d139e275cdc0a2e39973cbf03c3ce286b496f7ed378d7d435394890dd070a84b8d3d3f3ce437206476ae8edd1d8d8bb2e8a679b8e8660fc9cbd3d4c1f3f190e5eb919e2d53988d9ff423c3a3aa198fd3145718e22461e1fe684e2175445c9de');
INSERT INTO public.history VALUES (14, 'default', 1803895203, '\x785e7d8f414ec3301045c555fe8a8563eca6495baf7a88ae40a872e3c1243193d6b15521c421e0329c807b21b7b065379aff66feff1f9f5f31b374f4647348d2cb41c6ccdcb3ffbeb97d78c3d8b38341cc0c81be8cba91350412b1e50483df538802ed2f8897c376a4d7aa711d59eae8d0bab55d6e5cddb64db359aeb4b21db56b0781b97b269703c1700e4160980e30f07743d1924d74352f81ca864e99b823985ac016f7855aac2a55574aefb4324a1955df43e0182c33b9fd7f4c8abdf71461407cca9409e567a2976382d10291ec3cf15fb0f314c70b7c56a52acd39a4abf6fef80322c86475');
INSERT INTO public.history VALUES (15, 'default', 1803895203, '\x785e7d8f4d4ec3301484c55566ed18a7f969eb1587600542956b0f218971dac45685aa1e026ec301b81772052cd98dde7cefbd99f78fcf3905e9f86c928fb293835c92b5a4a3fbba518f678c7d70d0985380409f65d9c81a0291c184088d9f65880cedae482787bb916f45e32c0d2df7addb987aebaab66d9a6dbd2e95b16c370e028b7da14b9ed021792f304c7b6874b743f6a28984c65fa43ce331315842d70226ff5fa9d5ba5055a1cafb5269a5b4aa1e2070f02604badd7f4c9cfbaee30c0d86636222f2cdc8d743842e05669a650abfd14ed33c5ee193ca65b9241fa1cf38985cbaba5c9ebe013d446755');
INSERT INTO public.history VALUES (16, 'default', 1803895203, '\x785ebd924d4ec3301085c555de0a24c7d86e0989571c821508556e3309f9c1691d5b11425c2297810b702f64d22e8a547665373f6f669e3ecd347db8607941a5099de7156ff8686a5fdbeaebe2f2f10d6d6d0b68b860c150c750a65c82c19335d643633f0a1645ab1f49c59bbb965e939b42652617e57299672693cb5452b936655aa62a33322fc0306c9ea9081d41dbd0750c4dbf864675ddc49e379ea0b137142bb40b6437042d194cbcae84ba4dc42211f25e0a2d84168b07306c3b632d15abbf34ded555450e1a6477810221eef4f4b2f5d082c191197a7b3036f6ae8de2d9a6a321747ecede9fa6cfdf0c076fdc0cf1ea1444f5bf100f8e8e28aa335394a7286214f1618e287e0398d6c8c4');
INSERT INTO public.history VALUES (17, 'default', 1803895203, '\x785e7d8f414ec3301045c555fe8a8563ec2484c42b0ec10a842ab79ea449cca4756c55087108b80c27e05ec82d6cd98de6bf99ffffc7e757482c1df536f9280739c99098471ebeafae9fde308fec6010124360cca36e640581486c39c2e0f71422439b3332c8e97ea6d7e2d695aded545fd75d6b5b5d379afaaded9bbe295bab3b078175b727973cc170f25e605ab630186ea6ac451be9629e03e50d1d13f18e602a019bdd4b55de15aa2a947ed0ca286554f5088183b7cce436ff31318cc3400106c4c74489907f467a3944182d10c8ae0bff053b2d613ec32795abd29a7cbc68efcf3f9f1e63e8');
INSERT INTO public.history VALUES (18, 'default', 1803895203, '\x785e7d8f414ec3301045c54daabf768c9d869078c52158b542955b8f8313e3b48ead0a210e0187e106dc0bb9452cd98d66de9f79f3f1f91573e086acce3ef1818fdc6ae7c97cdfc8ed1b26170c14620e6070a5942d6fc09028e890a0f09b042bd0ee820c7c7c98e8b5ba3375a77b619ba6ef74279b5692dd6bdbdab6eeb4ec0d1896c33399ec092a64ef19c6790f85e1762cb3a41341e1ea531a74ca140e04d530e872bc16f57d25d695908f52282194586fc070f43a0432bbff9814dd305084028553a64c283b13bd1c13946488a4973940c1a5955b567f12e7394e97d859949f69c93e5deddf9f7e002dc965a1');
INSERT INTO public.history VALUES (19, 'default', 1803895203, '\x785ebd924d4ec3301085c555de0a2427d849ab245e7108562054b9f124e407a7756c450871895c062ec0bd9049bb2852d9d1ddfcbc9979fa34f3fc61bd893555caf72eaee3369e54e31a537f5d5d3fbea16b8c8684f5060c4d0845160b303832ca38481c46c18268f323a9e3f6aea3d728d555b52a8b32e1a24815cff33527cad6db5596a559916b308ce53369df13a4f17dcfd00e5b48d4b76de839e508120743a1427b4fa62448c1a0c2f5842759c4d3888b7bc125e792a70f60d8f5ca18d29bbf34ce36754d161264f69e3c21ec74f4b273909cc1921a077334360db60be2c5a6a5d1f76ec9de9fe6cfdf0c47a7ec02f1e61cc4e4b2108f8e4e2826ff4c519ca38889878739a1f80d9cdec80e');
INSERT INTO public.history VALUES (20, 'default', 1803895203, '\x785edd98dd8e12311886b389265e06e9a903f677dace9117e191866c4afb1507660b0e9d6c8cf12638f1d87b3051cfe5becc2cb0ebae2cd664765938e3a7c09b27fd9ebee5cbf27bdd8481036f9a2a0ec683c9e0d294b10ce3d58b97ef3ea169191c2a50dd0494a1b27d48d480a00c4508264454a0cd4751d62e3abf5a321e4c5e4fe1635f314a414947b950540b0ac26a9d3b43147580c1a20c2dec7b704d05a8084d556568321ba1028d5f4ddaf7a289800ab409d4be021f1a081650413264da5fa798ca3e667d4cde105c605c60f61665685e9910c09def5b13eb723c861a1508c287061a40ed7746b8984754e00cd56016b3b00d7639aba7ede275cc1a164d15d7cf3e673b31e9644c4c69a185e1dc59ed2c4807904be62967a0b0a0fc9431519c8c49e65e0ac809d51e18264c8c1ce74e613392d6f2dc9f3426928cc9616b082144780b0ab4172c57c0b9008f31912371e298da694971d30362e20fec2672e3a6adb07aa4e74d59812b7a61d6abc0b562cbaea5852e71ebe77f4a8bd2e46d467227b524cc1b2c789e2ba1813a453c7340add2879016b9f1ffc3ba9db2644c164b62bdf0025cee95e2d64a4c8418e51e0b2fc5a94ce370f9e36e8d5844535ff588675fefeb113471563bea11db44b78a047dbc615d57876d91489d49a293397554248e9313c5c99c3a6a1247ca892473eae88c7cf29c867f5f82ea2684f612f4fcd76e79c9014b941773de73ab2dc5443383951218408a11979249ad5c621fdb04bae52ef6e4dda5923175e4f8e3c4a4933175a4f8a3c4447132a68e0c7f9c984832a68e04ffd4310d973fefb6d3585e803b9f35717526ef337cea55b223c35f47bae5f8c7bc4c96b1572e7a7fe6d85356771c9a8b389bcfc1adced86ea42a196947a7c126d08181dea4f84f9cd3722f4e9d8cb3a3536313e8d038d758f6ffbd315c7ebb3bf2d56c115767fd9d5b93e264961d1d2d6d9a0383dc44d8b7297f0325394657');
INSERT INTO public.history VALUES (21, 'default', 1803895203, '\x785e7d8f414ec3301045c555fe0ec9314e829bca2b0ec10a842ad7999824eea4756c55087108380d17e05ec805b6ac6634ffcdfc3fef1f9f31b3ec69b03924e9e524d764631ad97f5d5d3fbe621eb98741cc0c81b1b44d2b1b082462cb0906bfbb1005da5d102fa7bb995e2aa7bada0d7ad0d46f86edf6d6b94ed55aef3783d243a7350456f74c7d0e04c339048169d9c3c0df4c454b36114ca997446544a74cec08a611b0c5be514d57a9b652f57dad8c5246b50f103806cb4cfdee3f26c5d17b8a30203e65ca847233d1e198606a8148765df82fd97989f3053eabf22bad39a41fedede91ba61364bb');
INSERT INTO public.history VALUES (22, 'default', 1803895203, '\x785e7d8f414ec3301045c555fe8a85639c043795571c82150855a9333649cca4756c55087108b80c27e05ec82d6cd98de6bf99ffffc7e757cc2c07727d0e497a39c9989947f6df57d78f6f98471e60103343602c63d3ca160289b8e70483df538802edce8897d3dd4caf95555d6d9d769a868ddb6e6faded54adf57ee394769dd61058ed330d39100ce71004a6650f037f33152df5892ee62550d9d031135b826905fae2dea8a6ab545ba9fabe564629a3da07081c42cf4cc3ee3f26c5d17b8a30203e66ca84f233d1cb21c1d40291fa75e1bf60a725ce67f8a44a555a734817edfde907a56663e5');
INSERT INTO public.inputs VALUES (12, 'settle', NULL);
INSERT INTO public.job_groups VALUES ('g', '', NULL);
INSERT INTO public.jobfabric_version VALUES ('0002');
INSERT INTO public.jobs VALUES ('g/j', '86e7e1a8e831a8600e2c143f', 1803895190);
INSERT INTO public.jobs VALUES ('g/nightly', 'ef93d800631909a63bbfeccb', 1803895190);
INSERT INTO public.live VALUES (21, 'default', 'g.j@key-d0ca11115fce8e9f5368e445ef0017b5', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{"retries":1}', '{"actor":"system/admin","key":"retried"}', NULL, 'waiting', 'attempt 1 failed: no ledger', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["waiting",1803895203.0,1,"w0","attempt 1 failed: no ledger","failed",null]
', NULL, 1803895214.5135934, 0, NULL, NULL, NULL, NULL, '["default","g/j",0,[],false]', NULL, NULL, NULL, NULL, NULL, 2147483647, 11, false, false, NULL, false);
INSERT INTO public.live VALUES (22, 'default', 'g.j@key-16d79713fa05466859e2d81f3de2c894', NULL, 'g/j', 'enqueue', 1803898803, '2027-03-01', '{}', '{}', '{"actor":"system/admin","key":"delayed"}', NULL, 'waiting', NULL, 0, 0, 0, NULL, NULL, NULL, 1, '["waiting",1803895203.0,0,null,null,null,null]
', NULL, 1803898803, 0, NULL, NULL, 1803898749, NULL, '["default","g/j",0,[],false]', NULL, NULL, NULL, NULL, NULL, 0, 2, true, false, NULL, false);
INSERT INTO public.live VALUES (23, 'default', 'g.j@key-c071cf5f5ed6f884cc70155b6f05f755', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"running"}', NULL, 'running', NULL, 1, 0, 0, 'w0', 10, 1803895203, 3, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
', NULL, 1803895203, 0, NULL, NULL, NULL, NULL, '["default","g/j",0,[],false]', NULL, NULL, NULL, NULL, NULL, 0, 11, false, false, NULL, false);
INSERT INTO public.logs VALUES (15, 1, 0, 'work on succeeded: 5 €
');
INSERT INTO public.logs VALUES (16, 1, 0, 'work on failed: 5 €
');
INSERT INTO public.logs VALUES (17, 1, 0, 'work on timed_out: 5 €
');
INSERT INTO public.logs VALUES (18, 1, 0, 'work on stopped: 5 €
');
INSERT INTO public.logs VALUES (19, 1, 0, 'work on skipped: 5 €
');
INSERT INTO public.logs VALUES (20, 1, 0, 'work on lost: 5 €
');
INSERT INTO public.logs VALUES (21, 1, 0, 'work on retried: 5 €
');
INSERT INTO public.logs VALUES (21, 1, -1, 'Traceback');
INSERT INTO public.logs VALUES (23, 1, 0, 'work on running: 5 €
');
INSERT INTO public.needs VALUES ('default/settle', 'default/report');
INSERT INTO public.notices VALUES (1, 'default', NULL, 'failure', 'orphan was missed', 'Run orphan@20270301T100000Z was missed: no live worker offered gone/job', 1803895201.7, 'default/orphan missed');
INSERT INTO public.notices VALUES (2, 'default', NULL, 'failure', 'g/j failed', 'Run g.j@key-5d28a90f4498a81461efbaf6f628a19d failed: it is failed', 1803895203, 'default/g/j failed');
INSERT INTO public.notices VALUES (3, 'default', NULL, 'failure', 'g/j timed out', 'Run g.j@key-3dff4c9c20193a08850ee75b4773798d timed out: it is timed_out', 1803895203, 'default/g/j timed_out');
INSERT INTO public.notices VALUES (4, 'default', NULL, 'failure', 'g/j was cut short', 'Run g.j@key-8322e87d24582952e5c996da182de0ec was stopped: it is stopped', 1803895203, 'default/g/j stopped');
INSERT INTO public.notices VALUES (5, 'default', NULL, 'failure', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost', 'Run g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost: it is lost. It may have done its work: check, then retry or resolve it', 1803895203, 'default/g.j@key-76f75e6129fe30135bd44d80ab7cc46f lost');
INSERT INTO public.phases VALUES ('acme/g-nightly', 1803895190, 'scheduled', NULL, '["at 02:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/g-nightly', 1803895190, 'scheduled', NULL, '["at 03:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/orphan', 1803895190, 'scheduled', NULL, '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/report', 1803895190, 'scheduled', NULL, NULL);
INSERT INTO public.phases VALUES ('default/settle', 1803895190, 'scheduled', NULL, '["at 10:00","UTC","tzdata 2026f, holidays 0.111","4ea5d50f2ba667b94be7d9a7","skip",null,null]');
INSERT INTO public.phases VALUES ('default/paused', 1803895190, 'paused', 'paused by system/admin: ledger migration', '["at 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/orphan', 1803895201.7, 'expired', 'it has no firing left', '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.plans VALUES ('acme/g-nightly', 'acme', 'g-nightly', 'g/nightly', 'scheduled', NULL, '["at 02:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"priority":1,"zone":"Europe/Madrid","cadence":"daily"}', '{}', 0, 1803895190, NULL, NULL, NULL, 1803949200, 1803949200, 1803949190, 0, NULL, 0, 0, NULL, false, 0, NULL, false, NULL, NULL, 0);
INSERT INTO public.plans VALUES ('default/report', 'default', 'report', 'g/j', 'scheduled', NULL, NULL, '{"overlap":"queue","after":["settle"]}', '{}', 0, 1803895190, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 0, 0, NULL, false, 0, NULL, false, NULL, NULL, 0);
INSERT INTO public.plans VALUES ('default/g-nightly', 'default', 'g-nightly', 'g/nightly', 'scheduled', NULL, '["at 03:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"max_runtime":420.0,"priority":1,"zone":"Europe/Madrid","cadence":"daily"}', '{}', 0, 1803895190, NULL, NULL, NULL, 1803952800, 1803952800, 1803952790, 0, NULL, 0, 0, NULL, false, 0, NULL, false, NULL, NULL, 0);
INSERT INTO public.plans VALUES ('default/paused', 'default', 'paused', 'g/j', 'paused', 'paused by system/admin: ledger migration', '["at 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"cadence":"daily"}', '{}', 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 0, 0, NULL, true, 1, NULL, false, NULL, NULL, 0);
INSERT INTO public.plans VALUES ('default/settle', 'default', 'settle', 'g/j', 'scheduled', NULL, '["at 10:00","UTC","tzdata 2026f, holidays 0.111","4ea5d50f2ba667b94be7d9a7","skip",null,null]', '{"overlap":"queue","catch_up":"all","grace":null,"stack":"4ea5d50f2ba667b94be7d9a7","cadence":"daily"}', '{"limit":5}', 0, 1803895190, NULL, NULL, NULL, 1804068000, 1804068000, 1804067990, 1803895200, NULL, 0, 0, NULL, false, 0, NULL, true, NULL, NULL, 0);
INSERT INTO public.plans VALUES ('default/orphan', 'default', 'orphan', 'gone/job', 'expired', 'it has no firing left', '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"grace":1.0,"cadence":"once","unset":["max_runtime","stop_grace","retries","retry_delay","idempotent","window","on_close"]}', '{}', 0, 1803895190, NULL, NULL, NULL, NULL, NULL, NULL, 1803895200, NULL, 0, 0, NULL, false, 0, NULL, false, NULL, NULL, 0);
INSERT INTO public.publisher VALUES (1, 22, '2bc8e5b1af7b7267', 0, 22);
INSERT INTO public.revision VALUES (1, 'tzdata 2026f, holidays 0.111');
INSERT INTO public.revisions VALUES ('system', 3);
INSERT INTO public.revisions VALUES ('acme', 1);
INSERT INTO public.revisions VALUES ('default', 5);
INSERT INTO public.runs VALUES (11, 'default', 'settle@20270301T100000Z', 'settle', 'g/j', 'schedule', 1803895200, '2027-03-01', '{"limit":5}', '{"overlap":"queue","catch_up":"all","grace":null,"stack":"4ea5d50f2ba667b94be7d9a7","cadence":"daily"}', NULL, NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895200, 3, '["starting",1803895200.8,1,"w0",null,null,null]
["running",1803895200.0,1,"w0",null,null,null]
["succeeded",1803895200.8,1,"w0",null,"succeeded",null]
', NULL, 1803895200.8, NULL, 1, NULL, NULL, NULL, 1133553447, NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (12, 'default', 'report@20270301T100000Z', 'report', 'g/j', 'chain', 1803895200, '2027-03-01', '{}', '{"overlap":"queue","after":["settle"],"stack":"4ea5d50f2ba667b94be7d9a7","cadence":"daily"}', NULL, NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895200.8, 4, '["waiting",1803895200.8,0,null,"it waits for settle@20270301T100000Z to succeed",null,{"blocker":"settle@20270301T100000Z"}]
["starting",1803895200.8,1,"w0",null,null,null]
["running",1803895200.8,1,"w0",null,null,null]
["succeeded",1803895200.8,1,"w0",null,"succeeded",null]
', NULL, 1803895200.8, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (13, 'default', 'orphan@20270301T100000Z', 'orphan', 'gone/job', 'schedule', 1803895200, '2027-03-01', '{}', '{"grace":1.0,"cadence":"once","unset":["max_runtime","stop_grace","retries","retry_delay","idempotent","window","on_close"]}', NULL, NULL, 'missed', 'no live worker offered gone/job', 0, 0, 0, NULL, NULL, NULL, 1, '["missed",1803895201.7,0,null,"no live worker offered gone/job",null,null]
', NULL, 1803895201.7, NULL, 1, 1803895200, 'missed', NULL, 2049925609, 1803895201.7, NULL, '99575726cf', 'no live worker offered gone/job');
INSERT INTO public.runs VALUES (15, 'default', 'g.j@key-5dceaeceb6d8a49d3665594710ace68d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"succeeded"}', NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["succeeded",1803895203.0,1,"w0",null,"succeeded",null]
', NULL, 1803895203, '{"paid":3}', 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (16, 'default', 'g.j@key-5d28a90f4498a81461efbaf6f628a19d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"failed"}', NULL, 'failed', 'it is failed', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["failed",1803895203.0,1,"w0","it is failed","failed",null]
', NULL, 1803895203, NULL, 1, NULL, 'failed', NULL, NULL, 1803895203, NULL, '53e115c5c6', 'it is failed');
INSERT INTO public.runs VALUES (17, 'default', 'g.j@key-3dff4c9c20193a08850ee75b4773798d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"timed_out"}', NULL, 'timed_out', 'it is timed_out', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["timed_out",1803895203.0,1,"w0","it is timed_out","timed_out",null]
', NULL, 1803895203, NULL, 1, NULL, 'timed_out', NULL, NULL, 1803895203, NULL, 'cbd1ffabb2', 'it is timed_out');
INSERT INTO public.runs VALUES (18, 'default', 'g.j@key-8322e87d24582952e5c996da182de0ec', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"stopped"}', NULL, 'stopped', 'it is stopped', 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["stopped",1803895203.0,1,"w0","it is stopped","stopped",null]
', NULL, 1803895203, NULL, 1, NULL, 'stopped', NULL, NULL, 1803895203, NULL, '4d30a1ce98', 'it is stopped');
INSERT INTO public.runs VALUES (19, 'default', 'g.j@key-389595a44dc9dce7dee673f243e80524', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"skipped"}', NULL, 'skipped', 'it is skipped', 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["skipped",1803895203.0,1,"w0","it is skipped","skipped",null]
', NULL, 1803895203, NULL, 1, NULL, 'skipped', NULL, NULL, 1803895203, NULL, '16eea5a9e9', 'it is skipped');
INSERT INTO public.runs VALUES (20, 'default', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"lost"}', NULL, 'lost', 'it is lost', 1, 0, 1, 'w0', 8, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
["running",1803895203.0,1,"w0",null,null,null]
["lost",1803895203.0,1,"w0","it is lost","lost",null]
', NULL, 1803895203, NULL, 1, NULL, 'lost', NULL, NULL, 1803895203, NULL, '60a610bf3b', 'it is lost');
INSERT INTO public.runs VALUES (21, 'default', 'g.j@key-d0ca11115fce8e9f5368e445ef0017b5', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{"retries":1}', '{"actor":"system/admin","key":"retried"}', NULL, NULL, NULL, 1, 0, 0, NULL, NULL, NULL, 2, '["waiting",1803895203.0,0,null,null,null,null]
["starting",1803895203.0,1,"w0",null,null,null]
', NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (22, 'default', 'g.j@key-16d79713fa05466859e2d81f3de2c894', NULL, 'g/j', 'enqueue', 1803898803, '2027-03-01', '{}', '{}', '{"actor":"system/admin","key":"delayed"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 1, '["waiting",1803895203.0,0,null,null,null,null]
', NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runs VALUES (23, 'default', 'g.j@key-c071cf5f5ed6f884cc70155b6f05f755', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"running"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 1, '["waiting",1803895203.0,0,null,null,null,null]
', NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.schedules VALUES ('acme/g-nightly', 'acme', 'g-nightly', NULL, NULL, NULL, 1, 1803895190, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}', NULL, NULL, 'g/nightly', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/settle', 'default', 'settle', '{"calendar":"bank-days","catch_up":"all","job":"g/j","params":{"limit":5},"when":"at 10:00"}', NULL, 'fixture', 2, 1803895190, NULL, NULL, NULL, 'g/j', 'bank-days', NULL);
INSERT INTO public.schedules VALUES ('default/report', 'default', 'report', '{"after":["settle"],"job":"g/j"}', NULL, 'fixture', 2, 1803895190, NULL, NULL, NULL, 'g/j', NULL, '["settle"]');
INSERT INTO public.schedules VALUES ('default/orphan', 'default', 'orphan', '{"grace":"1s","job":"gone/job","when":"once 2027-03-01 10:00"}', NULL, 'fixture', 2, 1803895190, NULL, NULL, NULL, 'gone/job', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/g-nightly', 'default', 'g-nightly', '{"max_runtime":"5m","when":"at 03:00"}', '{"max_runtime":"7m"}', 'fixture', 3, 1803895190, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}', NULL, NULL, 'g/nightly', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/paused', 'default', 'paused', '{"job":"g/j","when":"at 10:00"}', NULL, 'fixture', 2, 1803895190, NULL, '{"by":"system/admin","at":1803895190.0,"note":"ledger migration"}', NULL, 'g/j', NULL, NULL);
INSERT INTO public.search_changes VALUES (1, 0);
INSERT INTO public.search_changes VALUES (2, 0);
INSERT INTO public.search_changes VALUES (3, 0);
INSERT INTO public.search_changes VALUES (4, 0);
INSERT INTO public.search_changes VALUES (5, 0);
INSERT INTO public.search_changes VALUES (6, 0);
INSERT INTO public.search_changes VALUES (7, 0);
INSERT INTO public.search_changes VALUES (8, 0);
INSERT INTO public.search_changes VALUES (9, 0);
INSERT INTO public.search_changes VALUES (10, 0);
INSERT INTO public.search_changes VALUES (11, 0);
INSERT INTO public.search_changes VALUES (12, 0);
INSERT INTO public.search_changes VALUES (13, 0);
INSERT INTO public.sessions VALUES ('w0', 'host', 1, NULL, 'offer/2027-03-01/72378dd84067275fa1739451', 1803895190, 'live', 1803895205, 80, 10, 0, 1803895205, 9, 0, 0, '[]', 10, '[]', NULL, NULL);
INSERT INTO public.successes VALUES ('default/settle', 1803895200, 1803895200, '2027-03-01', 1803895200.8);
INSERT INTO public.successes VALUES ('default/report', 1803895200, 1803895200, '2027-03-01', 1803895200.8);
INSERT INTO public.tallies VALUES ('default/g/j', '{"ended":{"30064920":9},"waiting":{},"p50":0.0001,"p95":0.831803,"durations":{"30064920":{"0":8,"185":1}}}');
INSERT INTO public.tenants VALUES ('default', '', true, '[]', 1798947555.1249268);
INSERT INTO public.tenants VALUES ('system', 'Jobs that exist once', true, '[]', 1798947555.1251855);
INSERT INTO public.tenants VALUES ('acme', 'Acme Ltd', true, '[]', 1803895190);
INSERT INTO public.tokens VALUES ('d026c58f088f', '8269c9789c1d8448e344f8fe0be9f14f68b59d03099a1500a5bb88e2030b4de5', 'system', 'admin', 'admin', 1803895190, 'scheduler', NULL, NULL, NULL, NULL, false);
INSERT INTO public.tokens VALUES ('8c55452ea89d', 'e0ca567b58a00bde0e0db117e395c93c96e0d0fe32439525d90809983c61a125', 'default', 'board', 'viewer', 1803895190, 'system/admin', NULL, NULL, NULL, NULL, false);
INSERT INTO public.undone VALUES (13, 'default/orphan', 'missed', 'default', 'orphan@20270301T100000Z', 1, 1803895200, 1803895201.7, NULL);
INSERT INTO public.undone VALUES (16, 'default/g/j', 'failed', 'default', 'g.j@key-5d28a90f4498a81461efbaf6f628a19d', 1, 1803895203, 1803895203, NULL);
INSERT INTO public.undone VALUES (17, 'default/g/j', 'timed_out', 'default', 'g.j@key-3dff4c9c20193a08850ee75b4773798d', 1, 1803895203, 1803895203, NULL);
INSERT INTO public.undone VALUES (18, 'default/g/j', 'stopped', 'default', 'g.j@key-8322e87d24582952e5c996da182de0ec', 1, 1803895203, 1803895203, NULL);
INSERT INTO public.undone VALUES (20, 'default/g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 'lost', 'default', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 1, 1803895203, 1803895203, NULL);
SELECT pg_catalog.setval('public.alerts_number_seq', 5, true);
SELECT pg_catalog.setval('public.audit_number_seq', 18, true);
SELECT pg_catalog.setval('public.bulk_actions_number_seq', 1, false);
SELECT pg_catalog.setval('public.follow_ups_number_seq', 12, true);
SELECT pg_catalog.setval('public.notices_number_seq', 5, true);
SELECT pg_catalog.setval('public.outbox_number_seq', 37, true);
SELECT pg_catalog.setval('public.search_changes_number_seq', 13, true);
SELECT pg_catalog.setval('public.wakes_number_seq', 3, true);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.aliases
    ADD CONSTRAINT aliases_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.awaits
    ADD CONSTRAINT awaits_pkey PRIMARY KEY (awaited, run);
ALTER TABLE ONLY public.blackouts
    ADD CONSTRAINT blackouts_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.bulk_actions
    ADD CONSTRAINT bulk_actions_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.bulk_shares
    ADD CONSTRAINT bulk_shares_pkey PRIMARY KEY (action, place);
ALTER TABLE ONLY public.calendars
    ADD CONSTRAINT calendars_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.fabric
    ADD CONSTRAINT fabric_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.floors
    ADD CONSTRAINT floors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.follow_ups
    ADD CONSTRAINT follow_ups_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.inputs
    ADD CONSTRAINT inputs_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY public.job_groups
    ADD CONSTRAINT job_groups_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.job_pauses
    ADD CONSTRAINT job_pauses_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.jobfabric_version
    ADD CONSTRAINT jobfabric_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.kept_locks
    ADD CONSTRAINT kept_locks_pkey PRIMARY KEY (run, lock);
ALTER TABLE ONLY public.kept_pauses
    ADD CONSTRAINT kept_pauses_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.limits
    ADD CONSTRAINT limits_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.live
    ADD CONSTRAINT live_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.logins
    ADD CONSTRAINT logins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (run, attempt, part);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (revision, key);
ALTER TABLE ONLY public.max_waits
    ADD CONSTRAINT max_waits_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.needs
    ADD CONSTRAINT needs_pkey PRIMARY KEY (prerequisite, plan);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.phases
    ADD CONSTRAINT phases_pkey PRIMARY KEY (key, at);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (key, fired_at);
ALTER TABLE ONLY public.publisher
    ADD CONSTRAINT publisher_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rates
    ADD CONSTRAINT rates_pkey PRIMARY KEY (gate);
ALTER TABLE ONLY public.remains
    ADD CONSTRAINT remains_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.renames
    ADD CONSTRAINT renames_pkey PRIMARY KEY (key, at);
ALTER TABLE ONLY public.revision
    ADD CONSTRAINT revision_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.schedulers
    ADD CONSTRAINT schedulers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.search_blocks
    ADD CONSTRAINT search_blocks_pkey PRIMARY KEY (block);
ALTER TABLE ONLY public.search_changes
    ADD CONSTRAINT search_changes_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.search_terms
    ADD CONSTRAINT search_terms_pkey PRIMARY KEY (bucket, block);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.set_aside
    ADD CONSTRAINT set_aside_pkey PRIMARY KEY (step, key);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (key, day);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY public.successes
    ADD CONSTRAINT successes_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.undone
    ADD CONSTRAINT undone_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.wakes
    ADD CONSTRAINT wakes_pkey PRIMARY KEY (number);
CREATE UNIQUE INDEX alerts_active ON public.alerts USING btree (key, kind) WHERE (recovered_at IS NULL);
CREATE INDEX alerts_tenant ON public.alerts USING btree (tenant, number);
CREATE INDEX audit_subject ON public.audit USING btree (tenant, subject, number);
CREATE INDEX audit_tenant ON public.audit USING btree (tenant, number);
CREATE INDEX blackouts_tenant ON public.blackouts USING btree (tenant);
CREATE INDEX blackouts_turning ON public.blackouts USING btree (turns_at);
CREATE INDEX bulk_actions_running ON public.bulk_actions USING btree (moved_at) WHERE (stage = 'running'::text);
CREATE INDEX channels_waiting ON public.channels USING btree (send_at) WHERE (waiting IS NOT NULL);
CREATE INDEX follow_ups_key ON public.follow_ups USING btree (key);
CREATE INDEX history_tenant ON public.history USING btree (tenant, "position");
CREATE INDEX live_behind ON public.live USING btree (plan) WHERE (hold >= 3);
CREATE INDEX live_bound ON public.live USING btree (session) WHERE (state <> 'waiting'::text);
CREATE INDEX live_check ON public.live USING btree (check_at) WHERE (check_at IS NOT NULL);
CREATE INDEX live_family ON public.live USING btree (lineage) WHERE (lineage IS NOT NULL);
CREATE INDEX live_gated ON public.live USING btree (number) WHERE ((state <> 'waiting'::text) AND (gates IS NOT NULL));
CREATE INDEX live_locked ON public.live USING btree (gate, lane, ready_at, number) WHERE (hold = 1);
CREATE INDEX live_lost ON public.live USING btree (session) WHERE ((state = 'waiting'::text) AND (binding IS NOT NULL));
CREATE INDEX live_plan ON public.live USING btree (plan, hold, planned_at, number) WHERE (plan IS NOT NULL);
CREATE INDEX live_ready ON public.live USING btree (lane, ready_at, number) WHERE ((state = 'waiting'::text) AND (hold = 0) AND (NOT parked));
CREATE INDEX live_unordered ON public.live USING btree (plan, planned_at, number) WHERE ((plan IS NOT NULL) AND (NOT in_order) AND ((hold + 0) = 0));
CREATE INDEX needs_plan ON public.needs USING btree (plan);
CREATE INDEX plans_due ON public.plans USING btree (due_at) WHERE (look_at IS NOT NULL);
CREATE INDEX plans_lagging ON public.plans USING btree (lag, job) WHERE (lag <> 0);
CREATE INDEX plans_late ON public.plans USING btree (due_at) WHERE (look_at > due_at);
CREATE INDEX plans_look ON public.plans USING btree (look_at) WHERE (look_at IS NOT NULL);
CREATE INDEX plans_stale ON public.plans USING btree (key) WHERE (stale_after IS NOT NULL);
CREATE INDEX renames_name ON public.renames USING btree (tenant, name);
CREATE INDEX runs_ended ON public.runs USING btree (tenant, troubled_at) WHERE (trouble IS NOT NULL);
CREATE INDEX runs_family ON public.runs USING btree (lineage, number) WHERE (lineage IS NOT NULL);
CREATE INDEX runs_family_trouble ON public.runs USING btree (lineage) WHERE ((lineage IS NOT NULL) AND (trouble IS NOT NULL));
CREATE UNIQUE INDEX runs_id ON public.runs USING btree (tenant, id);
CREATE INDEX runs_job ON public.runs USING btree (tenant, job, trigger, planned_at, number);
CREATE INDEX runs_time ON public.runs USING btree (tenant, trigger, planned_at, number);
CREATE INDEX runs_trouble ON public.runs USING btree (tenant, trouble, planned_at, number, id, job, trigger, firings, troubled_at, cause, error) WHERE (trouble IS NOT NULL);
CREATE INDEX schedules_calendar ON public.schedules USING btree (tenant, calendar) WHERE (calendar IS NOT NULL);
CREATE INDEX schedules_job ON public.schedules USING btree (job);
CREATE INDEX schedules_paused_until ON public.schedules USING btree (paused_until) WHERE (paused_until IS NOT NULL);
CREATE INDEX schedules_prerequisites ON public.schedules USING btree (tenant) WHERE (prerequisites IS NOT NULL);
CREATE INDEX sessions_present ON public.sessions USING btree (id) WHERE (state = ANY (ARRAY['live'::text, 'draining'::text]));
CREATE UNIQUE INDEX tokens_digest ON public.tokens USING btree (digest);
CREATE UNIQUE INDEX tokens_name ON public.tokens USING btree (tenant, name) WHERE (revoked_at IS NULL);
CREATE INDEX undone_alert ON public.undone USING btree (key, kind, run);
CREATE INDEX undone_id ON public.undone USING btree (tenant, run_id);
CREATE INDEX undone_lapsing ON public.undone USING btree (key) WHERE (lapses IS NOT NULL);
