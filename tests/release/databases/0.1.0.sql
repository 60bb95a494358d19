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
INSERT INTO public.alerts VALUES (1, 'default/orphan', 'default', 'missed', 'orphan', 'Run orphan@20270301T100000Z was missed: no live worker offered gone/job', 'orphan@20270301T100000Z', NULL, NULL, 1, 1803895201.7, 1803895201.7, NULL, NULL);
INSERT INTO public.alerts VALUES (2, 'default/g/j', 'default', 'failed', 'g/j', 'Run g.j@key-5d28a90f4498a81461efbaf6f628a19d failed: it is failed', 'g.j@key-5d28a90f4498a81461efbaf6f628a19d', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL);
INSERT INTO public.alerts VALUES (3, 'default/g/j', 'default', 'timed_out', 'g/j', 'Run g.j@key-3dff4c9c20193a08850ee75b4773798d timed out: it is timed_out', 'g.j@key-3dff4c9c20193a08850ee75b4773798d', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL);
INSERT INTO public.alerts VALUES (4, 'default/g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 'default', 'lost', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', 'Run g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost: it is lost. It may have done its work: check, then use `run retry` or `run resolve`', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', NULL, NULL, 1, 1803895203, 1803895203, NULL, NULL);
INSERT INTO public.audit VALUES (1, 1803895190, 'system', 'scheduler', 'token.create', 'admin', NULL, '{"id":"cb654ceba1ab","role":"admin","expires_at":null}');
INSERT INTO public.audit VALUES (2, 1803895190, 'system', 'worker w0', 'job.register', 'g/j', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (3, 1803895190, 'system', 'worker w0', 'job.register', 'g/nightly', NULL, '{"host":"host"}');
INSERT INTO public.audit VALUES (4, 1803895190, 'default', 'worker w0', 'schedule.create', 'g-nightly', NULL, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}');
INSERT INTO public.audit VALUES (5, 1803895190, 'acme', 'system/admin', 'tenant.create', 'acme', NULL, '{"description":"Acme Ltd"}');
INSERT INTO public.audit VALUES (6, 1803895190, 'acme', 'system/admin', 'schedule.create', 'g-nightly', NULL, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}');
INSERT INTO public.audit VALUES (7, 1803895190, 'default', 'system/admin', 'token.create', 'board', NULL, '{"id":"fbd67823a28a","role":"viewer","expires_at":null}');
INSERT INTO public.audit VALUES (8, 1803895190, 'default', 'system/admin', 'calendar.create', 'weekdays', NULL, '{"type":"include","weekdays":["mon-fri"]}');
INSERT INTO public.audit VALUES (9, 1803895190, 'default', 'system/admin', 'calendar.create', 'bank-days', NULL, '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude"}');
INSERT INTO public.audit VALUES (10, 1803895190, 'default', 'system/admin', 'schedule.create', 'settle', NULL, '{"calendar":"bank-days","catch_up":"all","job":"g/j","params":{"limit":5},"when":"at 10:00"}');
INSERT INTO public.audit VALUES (11, 1803895190, 'default', 'system/admin', 'schedule.create', 'report', NULL, '{"after":["settle"],"job":"g/j"}');
INSERT INTO public.audit VALUES (12, 1803895190, 'default', 'system/admin', 'schedule.create', 'paused', NULL, '{"job":"g/j","when":"at 10:00"}');
INSERT INTO public.audit VALUES (13, 1803895190, 'default', 'system/admin', 'schedule.create', 'orphan', NULL, '{"grace":"1s","job":"gone/job","when":"once 2027-03-01 10:00"}');
INSERT INTO public.audit VALUES (14, 1803895190, 'default', 'system/admin', 'schedule.update', 'g-nightly', '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"5m"}');
INSERT INTO public.audit VALUES (15, 1803895190, 'default', 'system/admin', 'schedule.update', 'g-nightly', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"5m"}', '{"job":"g/nightly","priority":1,"when":"at 03:00","zone":"Europe/Madrid","max_runtime":"7m"}');
INSERT INTO public.audit VALUES (16, 1803895190, 'default', 'system/admin', 'calendar.update', 'bank-days', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude"}', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude","description":"Días hábiles"}');
INSERT INTO public.audit VALUES (17, 1803895190, 'default', 'system/admin', 'schedule.pause', 'paused', NULL, '{"note":"ledger migration","until":null}');
INSERT INTO public.audit VALUES (18, 1803895201.7, 'default', 'scheduler', 'schedule.expired', 'orphan', NULL, '"it has no firing left"');
INSERT INTO public.calendars VALUES ('default/weekdays', 'default', 'weekdays', '{"type":"include","weekdays":["mon-fri"]}', NULL, 'fixture', 4, 1803895190, 'a577fb6817e45dd5ee563fed', NULL);
INSERT INTO public.calendars VALUES ('default/bank-days', 'default', 'bank-days', '{"base":"weekdays","dates":["2027-03-02"],"holidays":["DE-HE"],"type":"exclude"}', '{"description":"Días hábiles"}', 'fixture', 6, 1803895190, '4ea5d50f2ba667b94be7d9a7', NULL);
INSERT INTO public.documents VALUES ('86e7e1a8e831a8600e2c143f', '{"name":"j","parameters":{"type":"object","properties":{"limit":{"type":"integer"}}}}');
INSERT INTO public.documents VALUES ('ef93d800631909a63bbfeccb', '{"name":"nightly","schedule":{"job":"g/nightly","when":"at 02:00","zone":"Europe/Madrid","priority":1}}');
INSERT INTO public.documents VALUES ('72378dd84067275fa1739451', '{"labels":[],"jobs":{"g/j":"86e7e1a8e831a8600e2c143f","g/nightly":"ef93d800631909a63bbfeccb"}}');
INSERT INTO public.documents VALUES ('a577fb6817e45dd5ee563fed', '{"name":"weekdays","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]}}}');
INSERT INTO public.documents VALUES ('deea7d5b1b39f21afbdc1fd1', '{"name":"bank-days","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]},"bank-days":{"base":"weekdays","type":"exclude","dates":["2027-03-02"],"holidays":["DE-HE"]}}}');
INSERT INTO public.documents VALUES ('4ea5d50f2ba667b94be7d9a7', '{"name":"bank-days","calendars":{"weekdays":{"type":"include","weekdays":["mon-fri"]},"bank-days":{"description":"Días hábiles","base":"weekdays","type":"exclude","dates":["2027-03-02"],"holidays":["DE-HE"]}}}');
INSERT INTO public.fabric VALUES (1, 14, 34, 146, 1803895205.0021248, 0, 1803895190, 1803895205, 1803895190.9, 1803895203, 'default');
INSERT INTO public.history VALUES (1, 'default', 1803895190, '\x78019b38e9a64a7172466a4a694eaa5e4a6a5a62694e895eba5e5e667a46494ea51e4c2ae5c8e2e86aa5ecccbc14252b2598a0928e5226986f0cd76900142b49cd4bcc2b01aa831a071482ebb0524ad7859a0d14ceca4f022a4bd7478814972496a42259910254950832cbc8c0c85cd7c058d7c030c4c0d2ca14880ca2807245a989c5f9794a5679a53939b5b10049114460');
INSERT INTO public.history VALUES (2, 'system', 1803895190, '\x78019b38695d797e51766a915eb9815e4e6659ea91b4e86aa5ecccbc14252b25888c928e52269867aa670064430581b2205e467e7109502598d2512a2e492c49057241060125134152460646e6ba06c6ba068621069656a6406410a5541b0b00be2c2522');
INSERT INTO public.history VALUES (3, 'acme', 1803895190, '\x78019b38e9a6627172466a4a694eaa5e62726eaa5eba5e5e667a46494ea51e4c3ce5c8bce86aa5ecccbc14252b2598a0928e5226986f6800d16700142949cd4bcc2b01aa029904e4c3155b29a5eb428d050a67e52701d5a4eb23448a4b124b52914c4f01aa4a041964646064ae6b60ac6b6018626069650a44065140b9a2d4c4e2fc3c25abbcd29c9cda5800828e4099');
INSERT INTO public.history VALUES (4, 'default', 1803895190, '\x7801bd904d0e82301085e355ea164a811823e770a56151edc88f4d4ba0ac8c97e0049ec495ae5d7b1ba706d09590684cba98be99bef95e9be63eadb629885a0215b0e3b53434d10a68ae37b4eb88cb697d20fb4c0912914e240ec99e773fe85f32140d28ae0c0eb67628f54f22a2cb22e50a35f4c719bbcab3250e196ee0cd5fa0c6ad4fc082b9cb4297f94bb6886678d80a7b25f04a2b12a95aca63dc9cbb253d4c42f35782ebe4362e828fd69f2314bcaec0d2b511bc1cebafe89d519f1b0c929550e8d2fc9f2c1c24abc01809bf248b1f3934de09');
INSERT INTO public.history VALUES (5, 'default', 1803895190, '\x78013d8c4d0e82301484afd2742da5628cb1e7708571f1b0cf5a8462e863418c87d0eb98b8f2603efc69329b99f9666ef747dc1fd10e0d2a8b07181a524ed5ea0c4344fb7a6e2ff2e4839546fe313993fee30b9d169a43c2008118fcdd709426467eff38abbb8a1997d7534f40c82e9530ed0b5dac32bdc8f47ca3d766c9d225c33d42ec42a245358a3846c23607dbfa604483d6612f5aef7a20cfe875f70600df4989');
INSERT INTO public.history VALUES (6, 'default', 1803895199.9, '\x78017d90310ec2300c45c53d98329790b60352270ec104422850135a820b89a30e8843c069b800f7c22eb0126588bf9fffb7727f3c43425dc3de264fdae95647b2811a74afd1787555c7066b55298654a61a79963ae727015a242ebfa32c31b3198808441ee6852966a634f9223772968cc4dd01eae481e73e106b6db7e5d24d5be993a5a1f9dd4124b824c01dab79a6ac248aefc49493c1b93286af789fbd45847af38fa1d0380741e27f9b8829c1e9ccce1c10c0c60e5585c9fb4cf55d380e746f382040e43ffaf46eeb376081608e');
INSERT INTO public.history VALUES (7, 'default', 1803895200.8, '\x78015d8d410e82301045afd2746722b5e002c3395c690ca932850a9931a5c8c278083d931b8fe06d9c1a6561338bce9ff7ffbfdd5fb3fed0403574a02ab066e882aa09411d69af46e382c3bab4e44bde1fcfed45b60e2b59c89f49cea5fbec793ef9358b01d06060f01bcad2642924f9536390354e6526162ee297a16002b0f457cd1713d3329de5895e263a5da7bad071d44ac7b761c483e9091943129d3b8318c9b7e005590bbe1753cd75f70646b452be');
INSERT INTO public.history VALUES (8, 'default', 1803895200.8, '\x7801b5924d4ec3301085d573b04116cbd6380912282b0ec10a842a130f6952e3047bac2e10972887010ed07b31939620aaa68822222fe6e7f9cde44b5e966f3e3a69e05e478bb294b50ca83d56ae5c8d8e6f9ec4bc7246e48244622c2a0ecf64422182d30e29dd5ca51269a69dc243db78bc4c557aae32955c258a9f6b92846206265a60c74e44b5bab9a3b43cadb98f1ab9f9b90397e031822ba89a8c85e689ec3b51d9a473ce95a2232ffa11add5ce81990e49790df455598227af62a62b7e338d080f2db9d3100f3a344ee42e5a3b168bc6cf3be94291ce43204eebdef3edf2751b1ee5ae6377b4935d26531ebf875d00440b3fb05b8bc86917bbcd0ad4fd42970ea3631ebf63d67fc483b1bd6f630bb128000c98d5e864005cf6efe0fa25bea1cb86d11dfcd7fd99e007cf6321bd');
INSERT INTO public.history VALUES (9, 'default', 1803895200.8, '\x7801cd50414ec33010545f82f039354e8204ca8947f4044295b117d7a9bb491d5b3d203e91cf201ed07fb1eba22221f58884e58377763c3b3bf3fc11334a0baf3a87249dec25d5e8d11d17574f6f62ebd18a4e10262ae1f9792b1b7a26408d89caef9f0411675d1811c621a687463577aa55f5aa567c1e8932990dd81c80150b89b07e78a1d2ddf4dc4f3a95e6c90223b0cf8086c0a6129a07b2ec52b5cb22dc294557de9f278c4123825d5fa2b28b14bd731049cb6cb4e7c5744ab01b49bda635404f038a0e730895380c715ba80745bc0813a574eabd3fcf9fbfa39bb2310016ec71717d21bc960dfc6978671334e927bef6dfc5f7058e63c07b');
INSERT INTO public.history VALUES (10, 'default', 1803895201.7, '\x78018d504b4ec330101537315eb7c66905455921710556a0aa32f5243175c7c1760009f512390d125b3804b7619cb469251409af66c6ef33f3daf6d337283414aab151940e413cb947b1352180fe3ebb7d78e71b839ae79c707cc24d2a2f454665045418a9ddb3694498558770beae14decce46c21e732bbcb647af70409eb0a746381783d8866e4486d32bf482581a28a09d1af9106f0dc00ae69964db84aa6497a2ae7d34e3c97329799580c2eb55588a05723d06e93e84d598227ad61a7a41d615b9381a46b400587f48f8e59f302ecd5f90d78e68a023c6876b270ffc3736cac4dc44069f6dd6ed9fe9c1f0cfe060d6fb521adaf8f63d007309ddd6519aeaf06de48ee03e53fa1ee2d497e249dd320870c4c64950a8ca2288c3758320b45e4bbe52f74e3b735');
INSERT INTO public.history VALUES (11, 'default', 1803895203, '\x7801bd914d4ec3301085c555bc8145129ca449dbac38042b10aadc7808f961521c5b11425c2297810b702f9e49bb28a2ec40f2c21ebf79f3fc799ade8ce348d3bd729d8daaa8894655db9aab8fb3f3db17d1d6ac4521a01181a8fd368f626c2db1628be3be132568365f0a985cb5f41c66ba2445256d73bd528bb54ef33ccbd68b652c5549f94aa367281f48bb8e44c1aeeb02d1f45b7856978dbfb3cae242ecf3f80a3d39e212c53810ca4f4f64b20c651acaf83a9685c44a6f20dc758a99f4e6378d357555918109316c1da14f594b8f3b184b3c87d4d0f321d8d89bd68be7988606d09a4faf77d3fb7784886e66861727182698f68f0c0f818e20267f0c119ff43344314a043986f80923f9c97c');
INSERT INTO public.history VALUES (12, 'default', 1803895203, '\x78017d90414ec3301045c555bc619318a76edc362b0ec10a842ad71e421233298ead0a210e0197e104dc8bef025b242f66fefff33cf6fbc767cc2c3d3dd81c92ece528d1f3c0fdd7c5e5ddab9806f6a213d0442586521aa9512662cb09edef242464f6e70420d713bdd4ad7764c9d1c1f8ad5defbc36a66d77eb4da3ac23b3f59859dc23f91c48749c43a8c4381fc0ecafc6e2259b60146ed9a728f49c891d445d095b6e5fa9d5a656ba56cd4da33a85a36f113c06cb4c7eff5f26c5a1ef2902420c6c26ccd994e8e9087083e7905d66fe5bec34c7e91c3e29e4222df8ad1fefedfe1bdc476444');
INSERT INTO public.history VALUES (13, 'default', 1803895203, '\x78017d904d4ec3301085c555669db84ef3d3362b0ec1aa15aaa6f62324314e486c55a8ea21e0361c807b31a980259217e337df7b9ef1fbc7e714bdb278e2e8826a54a7e6680c6061bfee56870bf5adb75493509450bb94952aa40cf0ec835c7fbc220973bc111273dfe32d2dad01c3e054d92d173b9b575559ee8a4da6d9a0da5af1cce619363a50eda3730975c349329b55b7f4020769d0df448b86d7086f442e12e2e5fdb55e6f529da73a7bc874ade5e47b0147c7dec31eff63c2d4360d26098197d808f17108781925389385c0f3e07f473b0f537f83cf5ab809b3fc18d5171a79593abf5e1fbf01f48d6724');
INSERT INTO public.history VALUES (14, 'default', 1803895203, '\x7801bd914d4ec3301085c555bc814512ec34b449561c821508556e3d09f961521c5b11425c2297810b702f5e48bb28a2ec40f2c21ebf79f3fc791cdface7c850a17deba232aaa34157aee2f2e3ecfcee4534151b910b684420aa69bb8a14b68e58b3c371df891234eb2f054cae1b7a0eaf4c9cea4c164992a53a55c95251b1d1c5b258a2ae32839e7efb40c6b72472f66d1b88badbc0b3bcaca73ba71d2ec43ecf54a1274fbc455105424fd36319af42b908a5ba513297588b5b0877ad6626b3fe4de36c55966461420c5b4fe8d3ced1e30ec612cf21dd777c083674b699c4734c4b3d68cda7d7fbf1fd3b4244b733c38b130c634cfb478687404710e33f86884ffa19a21824821c43fc046917c862');
INSERT INTO public.history VALUES (15, 'default', 1803895203, '\x78017d90414ec3301045c555bc6193043b0969921587e8aa08556e3d0e49cca438b62a8438045c8613702fbe0b6c91bc98f9ffcff3d8ef1f9f3e7261c8eae842311453819e471ebeaeaeef5fc53cb211bd80263231a67253542803b1e680f677121232fb4b0290bb995ef25b53b6ba93b6aebb56b7aa6e14d983b68d6da0abce60663d3e92898e44cfd1b94c4ccb01cce1664a5ed00146e2a67d9242cf91f808b1ca844eb797b2dce4b2caa5da2ad94b9c6a87e0c9696632fbff32c18fc3401e10626023614e87404f2780159e437a5df86fb1f3e2e74bf82c91f3b4e2b77ebcb7876f58ac63b7');
INSERT INTO public.history VALUES (16, 'default', 1803895203, '\x78017d504b4ec330101537a9bc4e829d8634c98a43745584aa693d0e4e8c531c5b15421c020ec30db8172f2d6289e4c5f8fde6d91f9f5f21f942b3a1e462d1174361c83ad6df37f2e14d8cd66bd109484426ec326e8a0a63644f3ee2fa6b0404cdfea240c6fdc8aff99d2e1b6aa5a9aab6a14655b5627320539b1ab86a353cf3f18975722c3a9f9ccbc4301d90d9df0e0b17298210d73a0bc02f89fd115895095a9697b2dce4729d4bb555b29338eb1d842747deb3deffa789c1f63d0784b0476c62f828467e3e2158e1354cf3e441dbb8b2f3eaafc4790ae3c5769670049ef16bd7f6ef8f3fe6236570');
INSERT INTO public.history VALUES (17, 'default', 1803895203, '\x7801bd914d4ec3301085c555bca18b243849abfcac38042b10aadc7812f2c3a4756c450871895c062ec0bd7821eda208d881e4853d7ef3e6f9f334bd1ac781a652b9ce0655d004a3aa6dcdd5fbc5e5ddb3686bd62217d0084fd4f3360d426c2db1628be3b1132568b69f0a985cb7f4e4c7ba2cd745564432cc6225d374238992cd6e9d247192a51a3d43f140da752472765de789a6dfc1b3ba6ae63bab2c2ec431cf5ca183232e500c3da1e6e9918c125fc6be0c6f42994bacf816c27da798496f7fd358535715199810c3d611fa94b5f4b887b1c473480d3d9f828dbd6967f112d3d0005acbe9e57e7afb8a10d1cdc270f503c308d3fe91e129d019c4e88f21e293be8728468920e7103f006d7ac7ac');
INSERT INTO public.history VALUES (18, 'default', 1803895203, '\x78017d90414ec3301045c555bc619304276ee5242b0ec10a842a379e9824eea424b62a8438045c8613702fbedbb245f262e6ff3fcf637f7e7d2f910b4bbd893e14ae180bf43cb0fbb9b97d7a17d3c056b4029ac8c490caba502803b1e180f63a090999dd3901c8fd446fb9b27dbfe99aae9265a38cacebad24d2dbfd466ba59bda6266ed5ec8464fa2e5e87d26c6790fa6bb1b93174c8091b8699fa4d06b24ee20aa4c98747b252b9d4b95cbf2a194adc4518f081ebd6126bbfb2f1396c1395a0021063612e64c087438025ce23964d699ff163bcdcb740e9f24720badf8ad8bf7f1fc0b14d6635c');
INSERT INTO public.history VALUES (19, 'default', 1803895203, '\x78017d504b4ec330101537a9bc4e8cf3294eb2e210ac40a872e349ea24758a335685108780db7000eec54b4188159217e3f7f33cbfbd7f84e8a5a5cec489652f07c9ee48763747febcba797811a3f35634022a9108b78e952c313279e319d71f2f2068761705626e477a4e0bdb75655bb7b9caeac2a8aada2a22bddd975a17baae2c3c4b7b201b27128d8fd3948861de23b3bf1e568e0d8310bf1bad183d45f22de03211667d3f57b94e5591aaec2e538dc229ee213c4dc67b14f94fc3c1f53d058490476c24f80c331d4f08ce5088cc327bd08e376ed9fcdde33c87f1e23c2b98022df8beef0eaf8f5f4ac7694d');
INSERT INTO public.history VALUES (20, 'default', 1803895203, '\x7801bd914d4ec3301085c555bca18b24380ea149563d042b10aa4c3c84fc30298ead08212e91cbc005b8172fa45d14013b90bcb0c76fde3c7f9ea657eb393274a77de7a22a6aa251d7aee6eafde4f4fa59b4351b5108684420ea799b4731b68e58b3c371df891234db4f054c362d3d8559a214656ba3ced34ce5a9a2b4ccf30ba3e34c199254a26728efc9f88e44c1beeb02d1f4b7f0acce9af9ce69870bb1cf3357e8d1139728c681d0f37425d53a944928e3cb5816122bb98270d7696632dbdf34ced655451626c4b0f5843eed1c3dec602cf11cd243cf8760636fdb59bcc4b43480d6727ab999debe224474bb305cfdc05061da3f323c043a82a8fe18223ee97b88629408720cf1034eb8c7aa');
INSERT INTO public.history VALUES (21, 'default', 1803895203, '\x78017d90414ec3301045c555bc619318c72634c98a43740542958987348999b48ead0a210e0197e104dc8bef025b242f66fefff33cf6fbc767482c1d3dd9e4a31ce424d1f3c8c3d7c5e5fdab984776a213d04421c65cb6d2a08cc49623dadf4948c8ecce09406e677a291ba335351ba7afeb46b7b5a6ba6fdb1b67ab463b52d46366edf7e49227d171f2be10d3f208e67035652fda082373f33e59a16322ee219a42d87cbb567a532a53aa6a5ba94ee1983b040fde3293dbfd9789611c060a8010039b087336467a3e005ce13964d785ff163b2d613e874f0ab9402b7eebc77b7bf8060618635b');
INSERT INTO public.history VALUES (22, 'default', 1803895203, '\x78017d505b4e8430148d3b99f41b6a29e0005f2e62be346652e99529d4c2f49189312e4237e30adc970734f1cfa4496fcfaba77dfff8f4c9714d4f2ad9c8073ef210e76521fd7525ef5fd9649c661d838665ccac63cb2b8c919c7211c75f2720688e9b0221b713bde44d2925357b2dabba916d2da9eedbf646aba2919a04f5f084fe443a59629d4bd6666c9c1f91395c8f2b175504817debb322744ee47a8055c6d47abb14729f8b3217c5a1109dc02aef205cac728ef4f13f4df46618c823841c6213c1a762a4e705c1059e432acc0eb4893b13767f2d2eb39f36df45c0e229e0e37efabf3d7c03625c66e5');
INSERT INTO public.history VALUES (23, 'default', 1803895203, '\x7801bd914d4ec3301085c555bc0229098e93d0262b0ec10a842a134f437e9814c756841097c865e002dc8b17d22e8a801d485ed8e3376f9e3f4fd3abf51c19da6adfb9a88a9a68d4b5abb97a3f39bd79166dcd4614021a11887adec6328ab177c49a1dcefb569420da7c4ae072d9d25398acf32ccf749a9a323725ad0cd1c52ad9aa34a1b5cc548a9ea1bc27e33b1205fbae0b44d3dfc1b33a6fe63ba71d2ec43ed05ca1474f5ca2180742cfd39554ab5026a18caf625948ace41ac25da799c96c7ed3385b5715599810c3d613fab473f4b083b1c473480f3d1f828dbd6d67f112d3d2005ccbe9e5767afbca10d1ed02f1ec27880ae3fe11e221d11145f5c714f14bdf5314a34490638a1f1996c868');
INSERT INTO public.history VALUES (24, 'default', 1803895203, '\x78017d90414ec3301045c555bc629118274e48931587e80a842a134fd32466d23ab62a8438045c8613702fbe0b6c91bc98f9ffcff3d8ef1f9f3eb2b4b437d10539c849a2e79187afabeb8757318f6c4527a0894c8ca92c94d4a803b1e180fe77141242bb4b0494bb995e72bd69ebb6365565fbd6f6d458a2db46efcb4ad346d5658599b53f908d8e44c7d1b94c4ccb1398c3cd94bc60028cc44d0b25854e91b887a83361d2eda52a9b5ce95c15db42750a47df2378748699eceebf4cf0e33090078418d848983321d0f311e002cf21b32efcb7d879f1f3257c56c8795af15d3fdedbe3377cdf63ba');
INSERT INTO public.history VALUES (25, 'default', 1803895203, '\x78017d504b4ec330101537a9bc4e8c133ba4c98a437405429589a7a9133349fd5185108780cb7002eec5b8546287e4c5f8fde6d91f9f5f3e213770d0c9453ef28987d9ae2b98ef1bf9f8c6668b86f58c34ac60368f95e08ae608a831d2fd6a258844fb8b8452ee67782de5b66bba462b6586ce0cd01a80bb561e6a25612b9a3ac784e1082639603d26e70a362dcf9439de4e998b3a12c1ae853202a7043810a80aa6f3f65ad46d296429aa5d257a41473e9070751a11ccfe3f4df4761cc1530820c526209f8e115e560aaee839a0c38244dbb8b161f3d7e2bcf8f9e23b0bb27808f473bffddf9f7e00be9f6717');
INSERT INTO public.history VALUES (26, 'default', 1803895203, '\x7801bd915d4e84301485e356faa409600b0c284f2ec2278d99147a417e2c6369438c71136c4637e0be3c95998731ea9b267d686fcf3df7f4ebb2bc1aa72345b574838d9aa88b66d9da5637ef27a7b7cfac6fb56205838605acf55b212281bd252db5c579df8a1244db4f095cae7a7a0af3acce379489f8b2a6848b6453aa3455175c967955a5598d9ea9ba27e506628576c310b06e2ce1d99c77fece4a8b0bb60fe42bf4e84857288a80493f3de6711ef224e4e25af08263253710ee06a935a9ed6f1a6bdaa6210313d2b075843e692d3dec60ccf11c92d3a80fc1e6d1f45ebcc6343401d77a7ab95bdebe324474b3423cfb09628c71ff08f190e88862fcc714f14bdf5364334790638a1f69a2c8a8');
INSERT INTO public.history VALUES (27, 'default', 1803895203, '\x78017d904b4ec4301044c555bc6291183bce249015876005422327ee78f2a13324b646087108b80c27e05e9407d82279d15d55fddcf6fbc7e71a593aea6d9c83f47294e87960ff7571f9f02aa6819d680434918921955a4b833a105b0ee87f472121b43f4740b99de825afabbede51a58b9b9e8cd266d7bab274d7cab675d795558f99ad3b908b338986e33c67625c5a30fdd598bc60038cc44d0b25859e237107d164c2a6db0b55d4b932b9d2775a350ac7dc23789c2d33b9fd7f99b00eded30a0831b091306743a0a723c01acf21bb2dfcb7d86959a773f8a4905b69c377fd786f8fdf907563da');
INSERT INTO public.history VALUES (28, 'default', 1803895203, '\x78017d904d4ec3301085c54d2aaf9360276e0259710856205439f124383193628f5521c421e02c5c817b312e5d2379313fdf7b7ef6e7d777485859984cf254cdd552f92dd2cf55f9f82e568756f482015108974ba52acd35011a24ee2f3a1e317438236c71b7c25bd9b553b78756d5b713345235fbc16a6d6fa419ba71d4edc49a383e834d1e448fc9fb422cdbc09ef3f5927764881722a7c92dbc26c09127ba10265f5dcbba2b65534a75af642ff9340f0c1ebd41047bf88fa1e0e619029b00b26d02d619227839b2b1e2b780891bf2dad1cec5dd25c2690beb597492cc0788fc617fc93f9e7e01a73a63a4');
INSERT INTO public.history VALUES (29, 'default', 1803895203, '\x7801bd914d4ec3301085c555bca25212eca4a1252b0ec10a842a379984fc74521c5b11425c2297810b702f9e49bb2802766079618fdf3c3f7f9ea657e3382aa8d4aeb3511535d1a86b5b73f57e767ef72cda9a0b91096844206abf5471a4b0b6c49a2df687569420da7c4ae072ddd25358c85c2b8cb4cc694d57659a5cae69b94ca99452adb6297a86fc810ad791c8d8755d209a7e0bcfeaa2f167565b1c8843205fa147479ca3a802a1fdedb18c57a14c42a96e94cc2466720be1bed3cc546c7ed358535715199810c3d611fab4b5b4dbc358e239a4879e8fc1c6deb45e3cc7343400d7bc7bb99fdebe32447433435cfc0431c675ff08f198e88462fcc714f14bdf5314a34490538a1f626bc896');
INSERT INTO public.history VALUES (30, 'default', 1803895203, '\x78017d504b4ec330101557f18a4562eca4a125ab1e821508556e3c71939849ebd8aa10e21070194ec0bd782eb0c5f262e6fd66ecf78fcf90585aea4df2513a394af43cb0fbbaba7e7c15d3c056b4029828c4904b5dc91a7524361cd1ff5a0141b4bb4890b29de8a5b4aa331aa7e93bdad05ddfd4b71b5aad1aea95d2eb7d03cfd21dc8264fa2e5e47d21c6798f4c7733662e9a0822e7e6853242a744dc01ac0b61f2f44a55eb52d5a5d2f75ab50ab77e80f0e80d33d9dd7f9a1806e728208418b189e03331d2f311c11acf21b3ccfcb7d8790ed3457c56d0055af05d3fdcdbd337929963d1');
INSERT INTO public.history VALUES (31, 'default', 1803895203, '\x78017d505d4ec420108e3769786e2bf4c75dfba477f04963366c99b2b4385d5b48638c87d0cb7802efe5d7b5cf121266be3f183ebfbea7c8b9a14e471f729bf7f9a25d706c7faeee9fdec5e0d88846402352e1d6521579853a106b0ee8372b20880e170952ee067acb8c6cb5c2aabb96f674dbd5e5cd9eaaaaa64e4ab53bd6f0cced894cf4241a8edea7a21f8fc8b4d7fdca051d4088ed412b42af91b80558a542afb717b2d865b2cca47a50b291d8e5238467af99c91cfed384c9594b134288111b093e1d02bd9c11ac300ee97964d01b98a8a4d3ce9369121e139cab3915cb380d979445a29b68c63ffe4df3f1fc0bb6606bf8');
INSERT INTO public.history VALUES (32, 'default', 1803895203, '\x780165904d4ec3301085c555bc6291183b6ef3b7e2105d15a1cac413e3c44c8a63ab428843c0653801f7624c8b58207931f3e69be767bf7f7c8684dcc0a8938fdcf2899fb48b0eedd7d5f5dd2b9b1d1ad6336258c15c2ea5e292ea08a831527f592589a0c30f422eb733bc94b2364dd748356ab1ddd475bbeda032ad1c95816a68bb0dedacc32398e481f598bc2fd8b43c90a7bd99f22cea480376099415784e800389b2603adf5e89aa29852a85dc49d10b3a6a4fe0d16b4430877f8cfc636270d642201340b24d407b3a46783a92b1a0e7805e17fc0d765ac29ce173cc002b7dd7b97bbbff061b52640d');
INSERT INTO public.history VALUES (33, 'default', 1803895203, '\x7801bd914d4ec3301085c555bca25212ecb46eaaac38042b10aa5c671cf283d33ab62284b8442e0317e05ebc90765104ec40f2c21ebf79f3fc791c5f5db049414685d62765522783aa7c65cbf78bcbbb67d654b66039838645ac9ab6629508ec3d59653dcec7569420da7e4ae072ddd053ac7926b4914652b1369bcd4aeb8c0b29776bc3a5c9a4444faf1fa8082db1dc86b68d58ddede0595ed5d39d571e17ec1868aad02190d5288a88a9697acad32ce6cb988b1bc1738eb5bc8570df2a6ba9d8fea6f1ae2a4b7230210bdb40e853ded3e31ec61ccf21d577f6146ce85c3389e7988e7ae09a4f2ff7e3db578688ee66888b9f20a618f78f104f89ce28a67f4c11bff43d4536700439a7f801a18fc8be');
INSERT INTO public.history VALUES (34, 'default', 1803895203, '\x78017d904d4ec3301085c555bc629118bba99b2a2b0ec10a842ad71e87fc7452125b15421c022ec309b817cf6dd9227931f3de9bcf637f7e7dcf89a5a760d318652b7b899e3b6e7f6e6e9fdec5d0b1178d80260ad1e552af65853a125b8ee8afa39010da9d23a0dc0ff4563a556b174c30e43761bb5d3b572b6dcc7e139409b5319859dc0bf9349268388d6321fa690f667bd7672fda082373f34259a1d744ec205685b0f9f6955ad5a5aa4aa51fb46a144ef588e071b4cce477ff65e2dcb52dcd8010039b087336463a1c01d6780ed965e2bfc54ed33c9cc32785dc4c0bbeebe27d3cff02a56563e5');
INSERT INTO public.job_groups VALUES ('g', '', NULL);
INSERT INTO public.jobfabric_version VALUES ('0001');
INSERT INTO public.jobs VALUES ('g/j', '86e7e1a8e831a8600e2c143f', 1803895190);
INSERT INTO public.jobs VALUES ('g/nightly', 'ef93d800631909a63bbfeccb', 1803895190);
INSERT INTO public.live VALUES (12, 'default', 'g.j@key-d0ca11115fce8e9f5368e445ef0017b5', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{"retries":1}', '{"actor":"system/admin","key":"retried"}', NULL, 'waiting', 'attempt 1 failed: no ledger', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["waiting",1803895203.0,1,"w0","attempt 1 failed: no ledger","failed"]
', NULL, 1803895214.5135934, 0, NULL, NULL, NULL, NULL, '["default","g/j",0,[],false]', NULL);
INSERT INTO public.live VALUES (13, 'default', 'g.j@key-16d79713fa05466859e2d81f3de2c894', NULL, 'g/j', 'enqueue', 1803898803, '2027-03-01', '{}', '{}', '{"actor":"system/admin","key":"delayed"}', NULL, 'waiting', NULL, 0, 0, 0, NULL, NULL, NULL, 1, '["waiting",1803895203.0,0,null,null,null]
', NULL, 1803898803, 0, NULL, NULL, NULL, NULL, '["default","g/j",0,[],false]', NULL);
INSERT INTO public.live VALUES (14, 'default', 'g.j@key-c071cf5f5ed6f884cc70155b6f05f755', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"running"}', NULL, 'running', NULL, 1, 0, 0, 'w0', 10, 1803895203, 3, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
', NULL, 1803895203, 0, NULL, NULL, NULL, NULL, '["default","g/j",0,[],false]', NULL);
INSERT INTO public.logs VALUES (6, 1, 0, 'work on succeeded: 5 €
');
INSERT INTO public.logs VALUES (7, 1, 0, 'work on failed: 5 €
');
INSERT INTO public.logs VALUES (8, 1, 0, 'work on timed_out: 5 €
');
INSERT INTO public.logs VALUES (9, 1, 0, 'work on stopped: 5 €
');
INSERT INTO public.logs VALUES (10, 1, 0, 'work on skipped: 5 €
');
INSERT INTO public.logs VALUES (11, 1, 0, 'work on lost: 5 €
');
INSERT INTO public.logs VALUES (12, 1, 0, 'work on retried: 5 €
');
INSERT INTO public.logs VALUES (12, 1, -1, 'Traceback');
INSERT INTO public.logs VALUES (14, 1, 0, 'work on running: 5 €
');
INSERT INTO public.needs VALUES ('default/settle', 'default/report');
INSERT INTO public.notices VALUES (1, 'default', NULL, 'failure', 'orphan was missed', 'Run orphan@20270301T100000Z was missed: no live worker offered gone/job', 1803895201.7);
INSERT INTO public.notices VALUES (2, 'default', NULL, 'failure', 'g/j failed', 'Run g.j@key-5d28a90f4498a81461efbaf6f628a19d failed: it is failed', 1803895203);
INSERT INTO public.notices VALUES (3, 'default', NULL, 'failure', 'g/j timed out', 'Run g.j@key-3dff4c9c20193a08850ee75b4773798d timed out: it is timed_out', 1803895203);
INSERT INTO public.notices VALUES (4, 'default', NULL, 'failure', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost', 'Run g.j@key-76f75e6129fe30135bd44d80ab7cc46f was lost: it is lost. It may have done its work: check, then use `run retry` or `run resolve`', 1803895203);
INSERT INTO public.phases VALUES ('acme/g-nightly', 1803895190, 'scheduled', NULL, '["at 02:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/g-nightly', 1803895190, 'scheduled', NULL, '["at 03:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/orphan', 1803895190, 'scheduled', NULL, '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/report', 1803895190, 'scheduled', NULL, NULL);
INSERT INTO public.phases VALUES ('default/settle', 1803895190, 'scheduled', NULL, '["at 10:00","UTC","tzdata 2026f, holidays 0.111","4ea5d50f2ba667b94be7d9a7","skip",null,null]');
INSERT INTO public.phases VALUES ('default/paused', 1803895190, 'paused', 'paused by system/admin: ledger migration', '["at 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.phases VALUES ('default/orphan', 1803895201.7, 'expired', 'it has no firing left', '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]');
INSERT INTO public.plans VALUES ('acme/g-nightly', 'acme', 'g-nightly', 'g/nightly', 'scheduled', NULL, '["at 02:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"priority":1,"zone":"Europe/Madrid"}', '{}', 0, 1803895190, NULL, NULL, NULL, 1803949200, 1803949200, 1803949190, 0, NULL, 0, 0, NULL);
INSERT INTO public.plans VALUES ('default/g-nightly', 'default', 'g-nightly', 'g/nightly', 'scheduled', NULL, '["at 03:00","Europe/Madrid","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"max_runtime":420.0,"priority":1,"zone":"Europe/Madrid"}', '{}', 0, 1803895190, NULL, NULL, NULL, 1803952800, 1803952800, 1803952790, 0, NULL, 0, 0, NULL);
INSERT INTO public.plans VALUES ('default/settle', 'default', 'settle', 'g/j', 'scheduled', NULL, '["at 10:00","UTC","tzdata 2026f, holidays 0.111","4ea5d50f2ba667b94be7d9a7","skip",null,null]', '{"overlap":"queue","catch_up":"all","grace":null,"stack":"4ea5d50f2ba667b94be7d9a7"}', '{"limit":5}', 0, 1803895190, NULL, NULL, NULL, 1804068000, 1804068000, 1804067990, 0, 1803895200, 0, 0, NULL);
INSERT INTO public.plans VALUES ('default/paused', 'default', 'paused', 'g/j', 'paused', 'paused by system/admin: ledger migration', '["at 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{}', '{}', 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 0, 0, NULL);
INSERT INTO public.plans VALUES ('default/report', 'default', 'report', 'g/j', 'scheduled', NULL, NULL, '{"after":["settle"]}', '{}', 0, 1803895190, NULL, NULL, NULL, NULL, NULL, NULL, 1803895200.8, NULL, 0, 0, NULL);
INSERT INTO public.plans VALUES ('default/orphan', 'default', 'orphan', 'gone/job', 'expired', 'it has no firing left', '["once 2027-03-01 10:00","UTC","tzdata 2026f, holidays 0.111",null,"skip",null,null]', '{"grace":1.0}', '{}', 0, 1803895190, NULL, NULL, NULL, NULL, NULL, NULL, 1803895200, NULL, 0, 0, NULL);
INSERT INTO public.publisher VALUES (1, 34, '5aad142cfae39b5f', 0);
INSERT INTO public.revision VALUES (1, 7, 'tzdata 2026f, holidays 0.111');
INSERT INTO public.runs VALUES (3, 'default', 'settle@20270301T100000Z', 'settle', 'g/j', 'schedule', 1803895200, '2027-03-01', '{"limit":5}', '{"overlap":"queue","catch_up":"all","grace":null,"stack":"4ea5d50f2ba667b94be7d9a7"}', NULL, NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895200, 3, '["starting",1803895200.0,1,"w0",null,null]
["running",1803895200.0,1,"w0",null,null]
["succeeded",1803895200.8,1,"w0",null,"succeeded"]
', NULL, 1803895200.8, NULL, 1, NULL, NULL);
INSERT INTO public.runs VALUES (4, 'default', 'report@20270301T100000Z', 'report', 'g/j', 'chain', 1803895200, '2027-03-01', '{}', '{"after":["settle"]}', NULL, NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895200.8, 3, '["starting",1803895200.8,1,"w0",null,null]
["running",1803895200.8,1,"w0",null,null]
["succeeded",1803895200.8,1,"w0",null,"succeeded"]
', NULL, 1803895200.8, NULL, 1, NULL, NULL);
INSERT INTO public.runs VALUES (5, 'default', 'orphan@20270301T100000Z', 'orphan', 'gone/job', 'schedule', 1803895200, '2027-03-01', '{}', '{"grace":1.0}', NULL, NULL, 'missed', 'no live worker offered gone/job', 0, 0, 0, NULL, NULL, NULL, 1, '["missed",1803895201.7,0,null,"no live worker offered gone/job",null]
', NULL, 1803895201.7, NULL, 1, 1803895200, 'missed');
INSERT INTO public.runs VALUES (6, 'default', 'g.j@key-5dceaeceb6d8a49d3665594710ace68d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"succeeded"}', NULL, 'succeeded', NULL, 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["succeeded",1803895203.0,1,"w0",null,"succeeded"]
', NULL, 1803895203, '{"paid":3}', 1, NULL, NULL);
INSERT INTO public.runs VALUES (7, 'default', 'g.j@key-5d28a90f4498a81461efbaf6f628a19d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"failed"}', NULL, 'failed', 'it is failed', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["failed",1803895203.0,1,"w0","it is failed","failed"]
', NULL, 1803895203, NULL, 1, NULL, 'failed');
INSERT INTO public.runs VALUES (8, 'default', 'g.j@key-3dff4c9c20193a08850ee75b4773798d', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"timed_out"}', NULL, 'timed_out', 'it is timed_out', 1, 1, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["timed_out",1803895203.0,1,"w0","it is timed_out","timed_out"]
', NULL, 1803895203, NULL, 1, NULL, 'timed_out');
INSERT INTO public.runs VALUES (9, 'default', 'g.j@key-8322e87d24582952e5c996da182de0ec', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"stopped"}', NULL, 'stopped', 'it is stopped', 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["stopped",1803895203.0,1,"w0","it is stopped","stopped"]
', NULL, 1803895203, NULL, 1, NULL, 'stopped');
INSERT INTO public.runs VALUES (10, 'default', 'g.j@key-389595a44dc9dce7dee673f243e80524', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"skipped"}', NULL, 'skipped', 'it is skipped', 1, 0, 0, 'w0', NULL, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["skipped",1803895203.0,1,"w0","it is skipped","skipped"]
', NULL, 1803895203, NULL, 1, NULL, 'skipped');
INSERT INTO public.runs VALUES (11, 'default', 'g.j@key-76f75e6129fe30135bd44d80ab7cc46f', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"lost"}', NULL, 'lost', 'it is lost', 1, 0, 1, 'w0', 8, 1803895203, 4, '["waiting",1803895203.0,0,null,null,null]
["starting",1803895203.0,1,"w0",null,null]
["running",1803895203.0,1,"w0",null,null]
["lost",1803895203.0,1,"w0","it is lost","lost"]
', NULL, 1803895203, NULL, 1, NULL, 'lost');
INSERT INTO public.runs VALUES (12, 'default', 'g.j@key-d0ca11115fce8e9f5368e445ef0017b5', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{"retries":1}', '{"actor":"system/admin","key":"retried"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 0, '', NULL, NULL, NULL, 1, NULL, NULL);
INSERT INTO public.runs VALUES (13, 'default', 'g.j@key-16d79713fa05466859e2d81f3de2c894', NULL, 'g/j', 'enqueue', 1803898803, '2027-03-01', '{}', '{}', '{"actor":"system/admin","key":"delayed"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 0, '', NULL, NULL, NULL, 1, NULL, NULL);
INSERT INTO public.runs VALUES (14, 'default', 'g.j@key-c071cf5f5ed6f884cc70155b6f05f755', NULL, 'g/j', 'enqueue', 1803895203, '2027-03-01', '{"limit":1}', '{}', '{"actor":"system/admin","key":"running"}', NULL, NULL, NULL, 0, 0, 0, NULL, NULL, NULL, 0, '', NULL, NULL, NULL, 1, NULL, NULL);
INSERT INTO public.schedules VALUES ('acme/g-nightly', 'acme', 'g-nightly', NULL, NULL, NULL, 3, 1803895190, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}', NULL, NULL, 'g/nightly', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/settle', 'default', 'settle', '{"calendar":"bank-days","catch_up":"all","job":"g/j","params":{"limit":5},"when":"at 10:00"}', NULL, 'fixture', 4, 1803895190, NULL, NULL, NULL, 'g/j', 'bank-days', NULL);
INSERT INTO public.schedules VALUES ('default/report', 'default', 'report', '{"after":["settle"],"job":"g/j"}', NULL, 'fixture', 4, 1803895190, NULL, NULL, NULL, 'g/j', NULL, '["settle"]');
INSERT INTO public.schedules VALUES ('default/orphan', 'default', 'orphan', '{"grace":"1s","job":"gone/job","when":"once 2027-03-01 10:00"}', NULL, 'fixture', 4, 1803895190, NULL, NULL, NULL, 'gone/job', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/g-nightly', 'default', 'g-nightly', '{"max_runtime":"5m","when":"at 03:00"}', '{"max_runtime":"7m"}', 'fixture', 5, 1803895190, '{"job":"g/nightly","priority":1,"when":"at 02:00","zone":"Europe/Madrid"}', NULL, NULL, 'g/nightly', NULL, NULL);
INSERT INTO public.schedules VALUES ('default/paused', 'default', 'paused', '{"job":"g/j","when":"at 10:00"}', NULL, 'fixture', 4, 1803895190, NULL, '{"by":"system/admin","at":1803895190.0,"note":"ledger migration"}', NULL, 'g/j', NULL, NULL);
INSERT INTO public.sessions VALUES ('w0', 'host', 1, NULL, '72378dd84067275fa1739451', 1803895190, 'live', 1803895205, 80, 10, 0, 0, 1803895205, 9, 0, 0, '[]');
INSERT INTO public.successes VALUES ('default/settle', 1803895200, 1803895200, '2027-03-01', 1803895200.8);
INSERT INTO public.successes VALUES ('default/report', 1803895200, 1803895200, '2027-03-01', 1803895200.8);
INSERT INTO public.tenants VALUES ('default', '', true, '[]', 1798866393.062158);
INSERT INTO public.tenants VALUES ('system', 'Jobs that exist once', true, '[]', 1798866393.0625207);
INSERT INTO public.tenants VALUES ('acme', 'Acme Ltd', true, '[]', 1803895190);
INSERT INTO public.tokens VALUES ('cb654ceba1ab', '8269c9789c1d8448e344f8fe0be9f14f68b59d03099a1500a5bb88e2030b4de5', 'system', 'admin', 'admin', 1803895190, 'scheduler', NULL, NULL);
INSERT INTO public.tokens VALUES ('fbd67823a28a', '29b56df67b587e6f346f20c76d5a7de7ce903dc92f1534df7353b28d278c7704', 'default', 'board', 'viewer', 1803895190, 'system/admin', NULL, NULL);
SELECT pg_catalog.setval('public.alerts_number_seq', 4, true);
SELECT pg_catalog.setval('public.audit_number_seq', 18, true);
SELECT pg_catalog.setval('public.notices_number_seq', 4, true);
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
