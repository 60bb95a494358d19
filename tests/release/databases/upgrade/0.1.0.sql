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
    dismissed_at double precision
);
CREATE SEQUENCE public.alerts_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.alerts_number_seq OWNED BY public.alerts.number;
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
    last_position bigint NOT NULL,
    turns bigint NOT NULL,
    turned_at double precision NOT NULL,
    down_from double precision NOT NULL,
    down_until double precision NOT NULL,
    probed_at double precision NOT NULL,
    probing_since double precision NOT NULL,
    bound_until double precision NOT NULL,
    served text NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.history (
    "position" bigint NOT NULL,
    tenant text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    batch bytea NOT NULL
);
ALTER TABLE ONLY public.history ALTER COLUMN batch SET STORAGE EXTERNAL;
CREATE TABLE public.job_groups (
    name text NOT NULL COLLATE pg_catalog."C",
    description text NOT NULL,
    broker_user text
);
CREATE TABLE public.jobfabric_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C",
    registered_at double precision NOT NULL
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
    lock text COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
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
    stop_running boolean NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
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
    at double precision NOT NULL
);
CREATE SEQUENCE public.notices_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notices_number_seq OWNED BY public.notices.number;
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
    stretch bigint
)
WITH (autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.publisher (
    id integer NOT NULL,
    "position" bigint NOT NULL,
    holder text NOT NULL,
    held_until double precision NOT NULL
);
CREATE TABLE public.remains (
    key text NOT NULL COLLATE pg_catalog."C",
    pruned_through double precision
);
CREATE TABLE public.revision (
    id integer NOT NULL,
    number bigint NOT NULL,
    time_data text NOT NULL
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
    trouble text COLLATE pg_catalog."C"
)
WITH (fillfactor='28');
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
    offered_at double precision NOT NULL,
    claimed_at double precision NOT NULL,
    processes bigint NOT NULL,
    shared bigint NOT NULL,
    ahead bigint NOT NULL,
    short text NOT NULL
)
WITH (fillfactor='20', autovacuum_vacuum_scale_factor='0.02', vacuum_truncate='false');
CREATE TABLE public.sign_ins (
    digest text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    token text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL
);
CREATE TABLE public.successes (
    key text NOT NULL COLLATE pg_catalog."C",
    furthest double precision NOT NULL,
    planned_at double precision NOT NULL,
    business_date text NOT NULL,
    at double precision NOT NULL
)
WITH (fillfactor='45');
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
    revoked_at double precision
);
ALTER TABLE ONLY public.alerts ALTER COLUMN number SET DEFAULT nextval('public.alerts_number_seq'::regclass);
ALTER TABLE ONLY public.audit ALTER COLUMN number SET DEFAULT nextval('public.audit_number_seq'::regclass);
ALTER TABLE ONLY public.notices ALTER COLUMN number SET DEFAULT nextval('public.notices_number_seq'::regclass);
INSERT INTO public.audit VALUES (1, 1798898800.896772, 'system', 'scheduler', 'token.create', 'admin', NULL, '{"id":"d097af8ce7f6","role":"admin","expires_at":null}');
INSERT INTO public.audit VALUES (2, 1798898801.464629, 'system', 'worker host-30511-73ff02d2fefa', 'job.register', 'store/backup', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (3, 1798898801.464629, 'system', 'worker host-30511-73ff02d2fefa', 'job.register', 'store/retention', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (4, 1798898801.464629, 'system', 'worker host-30511-73ff02d2fefa', 'job.register', 'store/shrink', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (5, 1798898801.464629, 'system', 'worker host-30511-73ff02d2fefa', 'schedule.create', 'store-retention', NULL, '{"grace":"1h","job":"store/retention","when":"17 * * * *","zone":"UTC"}');
INSERT INTO public.audit VALUES (6, 1798898801.641803, 'system', 'worker host-30719-cbf7710b5aa3', 'job.register', 'shop/pay', NULL, '{"host":"host"}');
INSERT INTO public.documents VALUES ('633f3f58b8fab6720b04f0fe', '{"name":"backup","description":"Copy the database into the backup folder, while runs go on.","parameters":{"additionalProperties":false,"properties":{"keep":{"default":7,"description":"How many backups stay in the folder","minimum":1,"title":"Keep","type":"integer"}},"type":"object"},"retries":2,"concurrency":1,"idempotent":true,"scope":"system"}');
INSERT INTO public.documents VALUES ('2dcbd8cd0b86a28ea4dba169', '{"name":"retention","description":"Delete old runs with their logs, and old history, alerts and worker sessions.","parameters":{"additionalProperties":false,"properties":{"max_age":{"default":"30d","description":"How long finished runs and history are kept","format":"jobfabric-duration","title":"Max Age","type":"string"},"keep_runs":{"anyOf":[{"maximum":1000000000,"minimum":1,"type":"integer"},{"type":"null"}],"default":null,"description":"The most finished runs of a schedule that sets no keep_runs","title":"Keep Runs"}},"type":"object"},"context":true,"retries":2,"concurrency":1,"idempotent":true,"scope":"system","schedule":{"job":"store/retention","when":"17 * * * *","zone":"UTC","grace":"1h"}}');
INSERT INTO public.documents VALUES ('740786a2b870ac0f4c963ea1', '{"name":"shrink","description":"Give back the space that deleted rows took.","parameters":{"additionalProperties":false,"properties":{"full":{"default":false,"description":"Rewrite the whole database. Nothing fires until it is done","title":"Full","type":"boolean"}},"type":"object"},"context":true,"concurrency":1,"idempotent":true,"scope":"system"}');
INSERT INTO public.documents VALUES ('offer/2027-01-02/80fe266bb4d0f41e4469dcad', '{"labels":["host:host"],"jobs":{"store/backup":"633f3f58b8fab6720b04f0fe","store/retention":"2dcbd8cd0b86a28ea4dba169","store/shrink":"740786a2b870ac0f4c963ea1"}}');
INSERT INTO public.documents VALUES ('296ce88aa799a0b3c1fbd9cb', '{"name":"pay","parameters":{"additionalProperties":false,"properties":{"amount":{"title":"Amount","type":"integer"}},"required":["amount"],"type":"object"},"context":true}');
INSERT INTO public.documents VALUES ('offer/2027-01-02/68641015af5cb6f1ff19d204', '{"labels":["host:host"],"jobs":{"shop/pay":"296ce88aa799a0b3c1fbd9cb"}}');
INSERT INTO public.fabric VALUES (1, 1, 6, 12, 1798898801.7672133, 0, 1798898800.832687, 1798898800.86286, 1798898800.882976, 1798898801.673548, 'default');
INSERT INTO public.history VALUES (1, 'system', 1798898801.490076, '\x78014d8d410ac2301045ef929d60e2a49616730e578a8b6806acc60492e942c443e8593c8297f0364e0a2d5dcefbefff79bd7f8b7c3aa3eb3daa7ccf8437952926540909037531a83177dfcffe21ae5d70c288118aa5e8867b3dd68111576da0a20d934c269f59d997d33e8797782c6ee1ab39cf640967cf1cbbb6cc5650b512b4846aab6b038da9b5aa37006db36325a1cd3108137aef9f873fb79c4cee');
INSERT INTO public.history VALUES (2, 'system', 1798898801.531681, '\x78019b38e9a662797e51766a915e59aeaeb181a9a1a1aeb9715a9a81518a515a6a5aa25e4e6659ea91bae86aa5ecccbc14252b258862251da54c30cf54cf00c8860a5a29613503a82023bfb804a8b92c17c82e2e492c490572402603b9892009230323735d03435d03a31043132b03332b13433d536343330bc328a5da5800108630a4');
INSERT INTO public.history VALUES (3, 'system', 1798898801.644641, '\x78019b38e9a662797e51766a915e59aeaeb181b9a1a56e72529ab9b9a141926962a2b15e4e6659ea91bae86aa5ecccbc14252b258862251da54c30cf5ccf00c8860a5a29613503a82023bfb804a8b92c17c82e2e492c490572402603b9892009230323735d03435d03a31043132b03332b13433d3313133313c328a5da5800eff23047');
INSERT INTO public.history VALUES (4, 'default', 1798898801.673548, '\x7801c591cf4ec3300cc6c5abe4dc86a4ffd2f502ef0027109adcd6ed4abbb4a429d38478893e0f1c792f1cba1d266d1227b8d9ce67fbf32ff3fc6126cd4bac60ea2c1f37fdc007d8f31d34b6d1f5d7d5cde31b6b1b5db28c919079ac71a1e492428b1ab4a5f4d04e25d2ac7f14c749b72dee7dc82b9156618ab88ac3004a294b99c834091315552a4fa8712c36584e1db24c4f5de7b1e73ea7c16eca35f971020b965ed9c199abe0cb84baa0a2f418381f8108942fa42f827b196522c922c91315c651fa40faa103adb15cff426a4d53d76868246a5a3221b583b5b81d688da03311c65e1fbdee7ad33af1e2dce0482897ecfd69fe3ccb97ae310be0bb0b80035af92f808fd64e08077f4a98fef33c61f6baf543a1e4ca2ff24a2929f2182024a7a7d0bf01efd2e06f');
INSERT INTO public.history VALUES (5, 'default', 1798898801.710306, '\x78017590415284301045cbab640d314d2001569ec172a5654d05686610a64148b4a62c0fa1e771ebbdec8cced25de7f7ebdf3ffdf1f9b506921df62e4c5e6e8779918b3b491669a0fdf7d5edc39b1807ea442d5813891862095273e9911c797efe8db3c4ccee4c5c9c6e463ca5aee955d9eb12b12a74e63a800e0c94461b9bf7b6313cb8b507ecc284a2a6304d89789a1b368e2ed79c2702de79eec60d315954f03920b52cea44b8982353994d15a42abb83bc56a6ce419a2ad706ee995f264784ddee7fd4ea222f23ead761bfc7952d91784940d69cf7785c780df037d16d335db2beceeb78865f8ea95616aab46d7a6b41358573f1502b6e7cdd5ffcfdf107f1397253');
INSERT INTO public.history VALUES (6, 'system', 1798898801.761872, '\x78019b34e9a66a797e51766a915e59aeaeb181a9a1a1aeb9715a9a81518a515a6a5aa25e4a5162665e665efa91e6e86aa5ecccbc14252b258806251da54c30cfd050cf00c8818a5a29613508a82023bfb804a8bb2c17c82e2e492c49057260c60385124192460646e6ba0686ba06462186265606665626867ae6668616e646514ab5b1936e2ae2756c4e6a5ac9917a7c0e3524d7a120a3897324009c276458');
INSERT INTO public.job_groups VALUES ('store', 'Back up, prune and shrink the scheduler''s own database', NULL);
INSERT INTO public.job_groups VALUES ('shop', '', NULL);
INSERT INTO public.jobfabric_version VALUES ('0001');
INSERT INTO public.jobs VALUES ('store/backup', '633f3f58b8fab6720b04f0fe', 1798898801.402308);
INSERT INTO public.jobs VALUES ('store/retention', '2dcbd8cd0b86a28ea4dba169', 1798898801.402308);
INSERT INTO public.jobs VALUES ('store/shrink', '740786a2b870ac0f4c963ea1', 1798898801.402308);
INSERT INTO public.jobs VALUES ('shop/pay', '296ce88aa799a0b3c1fbd9cb', 1798898801.637239);
INSERT INTO public.live VALUES (1, 'default', 'shop.pay@key-abf08f38ee9532ad11d161863674f7b6', NULL, 'shop/pay', 'enqueue', 1798898801.673548, '2027-01-02', '{"amount":42}', '{}', '{"actor":"system/admin","key":"across-the-upgrade"}', NULL, 'running', NULL, 1, 0, 0, 'host-30719-cbf7710b5aa3', 1, 1798898801.6943607, 3, '["waiting",1798898801.673548,0,null,null,null]
["starting",1798898801.673548,1,"host-30719-cbf7710b5aa3",null,null]
["running",1798898801.6943607,1,"host-30719-cbf7710b5aa3",null,null]
', NULL, 1798898801.673548, 0, NULL, NULL, NULL, NULL, '["default","shop/pay",0,[],false]', NULL);
INSERT INTO public.phases VALUES ('system/store-retention', 1798898801.490076, 'scheduled', NULL, '["17 * * * *","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.plans VALUES ('system/store-retention', 'system', 'store-retention', 'store/retention', 'scheduled', NULL, '["17 * * * *","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"grace":3600.0,"retries":2,"zone":"UTC","idempotent":true}', '{}', 0, 1798898801.490076, NULL, NULL, NULL, 1798899420, 1798899420, 1798899410, 0, NULL, 0, 0, NULL);
INSERT INTO public.publisher VALUES (1, 6, '8b9de7fa87ffa8cd', 0);
INSERT INTO public.revision VALUES (1, 3, 'tzdata 2026f, holidays 0.111');
INSERT INTO public.runs VALUES (1, 'default', 'shop.pay@key-abf08f38ee9532ad11d161863674f7b6', NULL, 'shop/pay', 'enqueue', 1798898801.673548, '2027-01-02', '{"amount":42}', '{}', '{"actor":"system/admin","key":"across-the-upgrade"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 0, '', NULL, NULL, NULL, 1, NULL, NULL);
INSERT INTO public.schedules VALUES ('system/store-retention', 'system', 'store-retention', NULL, NULL, NULL, 2, 1798898801.402308, '{"grace":"1h","job":"store/retention","when":"17 * * * *","zone":"UTC"}', NULL, NULL, 'store/retention', NULL, NULL);
INSERT INTO public.sessions VALUES ('host-30719-cbf7710b5aa3', 'host', 30719, 'guest', 'offer/2027-01-02/68641015af5cb6f1ff19d204', 1798898801.644641, 'live', 1798898801.710306, 2, 1, 0, 0, 1798898801.7032282, 7, 1000, 0, '[]');
INSERT INTO public.sessions VALUES ('host-30511-73ff02d2fefa', 'host', 30511, 'guest', 'offer/2027-01-02/80fe266bb4d0f41e4469dcad', 1798898801.531681, 'left', 1798898801.761872, 3, 0, 0, 0, 1798898801.7569587, 0, 0, 0, '[]');
INSERT INTO public.sign_ins VALUES ('5f65f5ce737c66602a8d3075b80a1d9760a0947e4030cc81409fa9c2f5397a48', 'code', 'd097af8ce7f6', 1798899400.929064);
INSERT INTO public.tenants VALUES ('default', '', true, '[]', 1798898800.8124495);
INSERT INTO public.tenants VALUES ('system', 'Jobs that exist once', true, '[]', 1798898800.8129458);
INSERT INTO public.tokens VALUES ('d097af8ce7f6', '0d4dc4eefada338f9c9a9e1c2ad44015979973307a7d60355fd1cc5fbae5bc21', 'system', 'admin', 'admin', 1798898800.896772, 'scheduler', NULL, NULL);
SELECT pg_catalog.setval('public.alerts_number_seq', 1, false);
SELECT pg_catalog.setval('public.audit_number_seq', 6, true);
SELECT pg_catalog.setval('public.notices_number_seq', 1, false);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.calendars
    ADD CONSTRAINT calendars_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.fabric
    ADD CONSTRAINT fabric_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.job_groups
    ADD CONSTRAINT job_groups_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.jobfabric_version
    ADD CONSTRAINT jobfabric_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.live
    ADD CONSTRAINT live_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (run, attempt, part);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (revision, key);
ALTER TABLE ONLY public.needs
    ADD CONSTRAINT needs_pkey PRIMARY KEY (prerequisite, plan);
ALTER TABLE ONLY public.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.phases
    ADD CONSTRAINT phases_pkey PRIMARY KEY (key, at);
ALTER TABLE ONLY public.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.publisher
    ADD CONSTRAINT publisher_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.remains
    ADD CONSTRAINT remains_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.revision
    ADD CONSTRAINT revision_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.successes
    ADD CONSTRAINT successes_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.tenants
    ADD CONSTRAINT tenants_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX alerts_active ON public.alerts USING btree (key, kind) WHERE (recovered_at IS NULL);
CREATE INDEX alerts_tenant ON public.alerts USING btree (tenant, number);
CREATE INDEX audit_subject ON public.audit USING btree (tenant, subject, number);
CREATE INDEX audit_tenant ON public.audit USING btree (tenant, number);
CREATE INDEX channels_waiting ON public.channels USING btree (send_at) WHERE (waiting IS NOT NULL);
CREATE INDEX history_tenant ON public.history USING btree (tenant, "position");
CREATE INDEX live_behind ON public.live USING btree (plan) WHERE (hold = 3);
CREATE INDEX live_bound ON public.live USING btree (session) WHERE (state <> 'waiting'::text);
CREATE INDEX live_check ON public.live USING btree (check_at) WHERE (check_at IS NOT NULL);
CREATE INDEX live_locked ON public.live USING btree (lock, lane, number) WHERE (hold = 1);
CREATE INDEX live_plan ON public.live USING btree (plan, hold, planned_at, number) WHERE (plan IS NOT NULL);
CREATE INDEX live_ready ON public.live USING btree (lane, ready_at, number) WHERE ((state = 'waiting'::text) AND (hold = 0));
CREATE INDEX needs_plan ON public.needs USING btree (plan);
CREATE INDEX plans_due ON public.plans USING btree (due_at) WHERE (look_at IS NOT NULL);
CREATE INDEX plans_lagging ON public.plans USING btree (lag, job) WHERE (lag <> 0);
CREATE INDEX plans_look ON public.plans USING btree (look_at) WHERE (look_at IS NOT NULL);
CREATE INDEX plans_stale ON public.plans USING btree (key) WHERE (stale_after IS NOT NULL);
CREATE UNIQUE INDEX runs_id ON public.runs USING btree (tenant, id);
CREATE INDEX runs_job ON public.runs USING btree (tenant, job, trigger, planned_at, number);
CREATE INDEX runs_time ON public.runs USING btree (tenant, trigger, planned_at, number);
CREATE INDEX runs_trouble ON public.runs USING btree (tenant, trouble, planned_at, number) WHERE (trouble IS NOT NULL);
CREATE INDEX schedules_calendar ON public.schedules USING btree (tenant, calendar) WHERE (calendar IS NOT NULL);
CREATE INDEX schedules_job ON public.schedules USING btree (job);
CREATE INDEX schedules_paused_until ON public.schedules USING btree (paused_until) WHERE (paused_until IS NOT NULL);
CREATE INDEX schedules_prerequisites ON public.schedules USING btree (tenant) WHERE (prerequisites IS NOT NULL);
CREATE INDEX sessions_present ON public.sessions USING btree (id) WHERE (state = ANY (ARRAY['live'::text, 'draining'::text]));
CREATE UNIQUE INDEX tokens_digest ON public.tokens USING btree (digest);
CREATE UNIQUE INDEX tokens_name ON public.tokens USING btree (tenant, name) WHERE (revoked_at IS NULL);
