SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.airflows (
    name text NOT NULL,
    held_by text,
    held_at timestamp with time zone,
    paced_until timestamp with time zone NOT NULL,
    served text NOT NULL,
    stops_json text,
    stops_due_at timestamp with time zone
);
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.alerts (
    id bigint NOT NULL,
    kind text NOT NULL,
    team text NOT NULL,
    rule text NOT NULL,
    partition text NOT NULL,
    decision bigint,
    message text NOT NULL,
    at timestamp with time zone NOT NULL,
    cause text NOT NULL,
    trouble text,
    member text DEFAULT ''::text NOT NULL,
    member_keys text,
    root_causes text,
    untraced boolean
);
CREATE SEQUENCE public.alerts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.alerts_id_seq OWNED BY public.alerts.id;
CREATE TABLE public.audit (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    subject text NOT NULL,
    team text,
    before text,
    after text
);
CREATE SEQUENCE public.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.audit_id_seq OWNED BY public.audit.id;
CREATE TABLE public.backfills (
    id bigint NOT NULL,
    rule text NOT NULL,
    first text NOT NULL,
    last text NOT NULL,
    rerun text NOT NULL,
    max_running integer NOT NULL,
    partitions text NOT NULL,
    "position" integer NOT NULL,
    state text NOT NULL,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    due_at timestamp with time zone,
    members text,
    sizes text
);
CREATE SEQUENCE public.backfills_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.backfills_id_seq OWNED BY public.backfills.id;
CREATE TABLE public.backlog (
    id bigint NOT NULL,
    queue text NOT NULL,
    team text NOT NULL,
    kind text NOT NULL,
    topic text NOT NULL,
    owner text,
    items text NOT NULL,
    since timestamp with time zone NOT NULL,
    due_at timestamp with time zone NOT NULL,
    only_rule text,
    after_rule text NOT NULL,
    except_rules text,
    failures integer NOT NULL
);
CREATE SEQUENCE public.backlog_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.backlog_id_seq OWNED BY public.backlog.id;
CREATE TABLE public.blocks (
    decision bigint NOT NULL,
    rule text NOT NULL,
    since timestamp with time zone NOT NULL,
    due_at timestamp with time zone
);
CREATE TABLE public.calendars (
    id bigint NOT NULL,
    name text NOT NULL,
    document text NOT NULL
);
CREATE SEQUENCE public.calendars_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.calendars_id_seq OWNED BY public.calendars.id;
CREATE TABLE public.census (
    name text NOT NULL,
    counts text NOT NULL,
    through bigint NOT NULL,
    counted_at timestamp with time zone NOT NULL
);
CREATE TABLE public.channels (
    name text NOT NULL,
    free_at timestamp with time zone NOT NULL,
    revision bigint NOT NULL,
    failures integer NOT NULL,
    last_error text,
    paced_until timestamp with time zone NOT NULL
);
CREATE TABLE public.check_leases (
    decision bigint NOT NULL,
    revision bigint NOT NULL,
    rule_version integer NOT NULL,
    read_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    overtaken boolean NOT NULL
);
CREATE TABLE public.clock_spans (
    id bigint NOT NULL,
    began_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    repaired boolean NOT NULL
);
CREATE SEQUENCE public.clock_spans_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.clock_spans_id_seq OWNED BY public.clock_spans.id;
CREATE TABLE public.dead_letters (
    id bigint NOT NULL,
    queue text NOT NULL,
    message_id text NOT NULL,
    reason text NOT NULL,
    size bigint NOT NULL,
    kept_bytes integer NOT NULL,
    sent_at timestamp with time zone,
    received_at timestamp with time zone NOT NULL,
    headers text NOT NULL,
    body bytea
);
CREATE SEQUENCE public.dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.dead_letters_id_seq OWNED BY public.dead_letters.id;
CREATE TABLE public.deadline_watches (
    rule text NOT NULL,
    name text NOT NULL,
    expects_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone
);
CREATE TABLE public.deadlines (
    rule text NOT NULL,
    partition text NOT NULL,
    name text NOT NULL,
    reach text NOT NULL,
    origin text NOT NULL,
    attempt integer NOT NULL,
    state text NOT NULL,
    since timestamp with time zone,
    at timestamp with time zone,
    due_at timestamp with time zone,
    detail text,
    changed_at timestamp with time zone NOT NULL,
    member text DEFAULT ''::text NOT NULL,
    team text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.decisions (
    id bigint NOT NULL,
    rule text NOT NULL,
    team text NOT NULL,
    rule_version integer NOT NULL,
    partition text NOT NULL,
    starts_at timestamp with time zone,
    ends_at timestamp with time zone,
    sequence_at timestamp with time zone NOT NULL,
    attempt integer NOT NULL,
    latest boolean NOT NULL,
    opened_by text NOT NULL,
    opened_at timestamp with time zone NOT NULL,
    tick_at timestamp with time zone,
    backfill_id bigint,
    state text NOT NULL,
    reason text NOT NULL,
    message text NOT NULL,
    reason_since timestamp with time zone NOT NULL,
    history text,
    decided_at timestamp with time zone,
    ended_at timestamp with time zone,
    due_at timestamp with time zone,
    revision bigint NOT NULL,
    failures integer NOT NULL,
    evidence text,
    missing text,
    approved_by text,
    forced boolean NOT NULL,
    paused_before double precision NOT NULL,
    cued_at timestamp with time zone,
    airflow text,
    dag text,
    run_id text,
    conf text,
    logical_date timestamp with time zone,
    priority integer NOT NULL,
    gate text,
    logical_offset integer,
    sent_at timestamp with time zone,
    slot text,
    run_state text,
    run_queued_at timestamp with time zone,
    run_started_at timestamp with time zone,
    run_ended_at timestamp with time zone,
    run_read_at timestamp with time zone,
    cancelled_by text,
    sequel text,
    retries_used integer NOT NULL,
    first_decided_at timestamp with time zone,
    corrected_at timestamp with time zone,
    checked_at timestamp with time zone,
    late_input_at timestamp with time zone,
    due_since timestamp with time zone,
    partition_key text,
    member text DEFAULT ''::text NOT NULL,
    member_fields text,
    bulk_request text,
    awaits text,
    met_at text,
    last_input text,
    shadow_dag text
);
CREATE SEQUENCE public.decisions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.decisions_id_seq OWNED BY public.decisions.id;
CREATE TABLE public.deliveries (
    alert bigint NOT NULL,
    channel text NOT NULL,
    state text NOT NULL,
    message text,
    attempts integer NOT NULL,
    last_error text,
    due_at timestamp with time zone,
    delivered_at timestamp with time zone,
    bundle text,
    cause_group text
);
CREATE TABLE public.events (
    id text NOT NULL,
    type text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    partition text,
    data text,
    received_at timestamp with time zone NOT NULL,
    serial bigint NOT NULL,
    routed_at timestamp with time zone,
    misses text,
    pruned_at timestamp with time zone
);
CREATE SEQUENCE public.events_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_serial_seq OWNED BY public.events.serial;
CREATE TABLE public.follow_ups (
    id bigint NOT NULL,
    rule text NOT NULL,
    team text NOT NULL,
    kind text NOT NULL,
    detail text,
    cursor text,
    due_at timestamp with time zone NOT NULL,
    failures integer NOT NULL
);
CREATE SEQUENCE public.follow_ups_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.follow_ups_id_seq OWNED BY public.follow_ups.id;
CREATE TABLE public.followers (
    airflow text NOT NULL,
    due_at timestamp with time zone NOT NULL,
    leased_until timestamp with time zone,
    revision bigint NOT NULL,
    read_until timestamp with time zone NOT NULL,
    audited_at timestamp with time zone NOT NULL
);
CREATE TABLE public.forecast_queue (
    rule text NOT NULL,
    due_at timestamp with time zone,
    has_deadlines boolean DEFAULT false NOT NULL,
    began_at timestamp with time zone,
    after_at timestamp with time zone,
    after_id bigint,
    again_at timestamp with time zone
);
CREATE TABLE public.forecasts (
    decision bigint NOT NULL,
    made_at timestamp with time zone NOT NULL,
    finish_at timestamp with time zone NOT NULL,
    finish_by timestamp with time zone NOT NULL
);
CREATE TABLE public.heartbeats (
    worker text NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE public.hook_memos (
    hook text NOT NULL,
    kind text NOT NULL,
    key text NOT NULL,
    value text NOT NULL,
    kept_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.latest_forecasts (
    decision bigint NOT NULL,
    rule text NOT NULL,
    pass_at timestamp with time zone NOT NULL,
    finish_at timestamp with time zone NOT NULL,
    finish_by timestamp with time zone NOT NULL,
    basis text NOT NULL
);
CREATE TABLE public.match_totals (
    match_key text NOT NULL,
    events bigint NOT NULL,
    total numeric NOT NULL,
    received_at timestamp with time zone NOT NULL,
    error text
);
CREATE TABLE public.matches (
    slot text NOT NULL,
    event bigint NOT NULL,
    rule text NOT NULL,
    condition text NOT NULL,
    feeds text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL,
    value text,
    number numeric,
    problem text,
    member text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.measures (
    name text NOT NULL,
    label text NOT NULL,
    part text NOT NULL,
    value double precision NOT NULL
);
CREATE TABLE public.member_lists (
    id bigint NOT NULL,
    rule text NOT NULL,
    partition text NOT NULL,
    starts_at timestamp with time zone,
    ends_at timestamp with time zone,
    sequence_at timestamp with time zone NOT NULL,
    opened_by text NOT NULL,
    why text NOT NULL,
    tick_at timestamp with time zone,
    backfill_id bigint,
    missed boolean NOT NULL,
    state text NOT NULL,
    message text NOT NULL,
    began_at timestamp with time zone NOT NULL,
    fixed_at timestamp with time zone,
    size integer NOT NULL,
    failures integer NOT NULL,
    failing_since timestamp with time zone,
    due_at timestamp with time zone,
    paused_before double precision DEFAULT '0'::double precision NOT NULL
);
CREATE SEQUENCE public.member_lists_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.member_lists_id_seq OWNED BY public.member_lists.id;
CREATE TABLE public.processes (
    id bigint NOT NULL,
    digest text NOT NULL,
    notify text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    stopped boolean NOT NULL
);
CREATE SEQUENCE public.processes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.processes_id_seq OWNED BY public.processes.id;
CREATE TABLE public.pruned_matches (
    slot text NOT NULL,
    events bigint NOT NULL,
    total numeric,
    "time" timestamp with time zone NOT NULL,
    received_at timestamp with time zone NOT NULL
);
CREATE TABLE public.queues (
    name text NOT NULL,
    lag bigint,
    lag_at timestamp with time zone,
    last_message_at timestamp with time zone,
    dropped bigint
);
CREATE TABLE public.recent_outcomes (
    kind text NOT NULL,
    name text NOT NULL,
    worked_at timestamp with time zone,
    failed_at timestamp with time zone,
    cause text,
    failures bigint NOT NULL,
    total_failures bigint NOT NULL
);
CREATE TABLE public.risks (
    rule text NOT NULL,
    partition text NOT NULL,
    member text NOT NULL,
    name text NOT NULL,
    decision bigint,
    at timestamp with time zone NOT NULL,
    expected_at timestamp with time zone,
    basis text NOT NULL,
    pass_at timestamp with time zone NOT NULL
);
CREATE TABLE public.rule_faults (
    rule text NOT NULL,
    step text NOT NULL,
    version integer NOT NULL,
    message text NOT NULL,
    since timestamp with time zone NOT NULL,
    failures integer NOT NULL,
    lapses_at timestamp with time zone
);
CREATE TABLE public.rule_labels (
    rule text NOT NULL,
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.rule_versions (
    rule text NOT NULL,
    version bigint NOT NULL,
    document text NOT NULL,
    calendar text,
    author text NOT NULL,
    at timestamp with time zone NOT NULL,
    note text NOT NULL
);
CREATE TABLE public.rules (
    id bigint NOT NULL,
    name text NOT NULL,
    team text NOT NULL,
    version integer NOT NULL,
    document text NOT NULL,
    calendar_name text,
    calendar text,
    created_at timestamp with time zone NOT NULL,
    deleted_at timestamp with time zone,
    paused_at timestamp with time zone,
    paused_seconds double precision NOT NULL,
    next_tick_at timestamp with time zone,
    index_after bigint,
    tick_retry_at timestamp with time zone,
    zone_changes text,
    stops_json text,
    stops_due_at timestamp with time zone
);
CREATE SEQUENCE public.rules_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.rules_id_seq OWNED BY public.rules.id;
CREATE TABLE public.sessions (
    hash text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    proof text NOT NULL,
    groups text NOT NULL,
    role text,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.shared_inputs (
    id bigint NOT NULL,
    rule text NOT NULL,
    partition text NOT NULL,
    members text NOT NULL,
    inputs text NOT NULL,
    reached text,
    due_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.shared_inputs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.shared_inputs_id_seq OWNED BY public.shared_inputs.id;
CREATE TABLE public.signals (
    id bigint NOT NULL,
    kind text NOT NULL,
    topic text NOT NULL,
    at timestamp with time zone NOT NULL,
    facts text NOT NULL,
    token text,
    routed_at timestamp with time zone
);
CREATE SEQUENCE public.signals_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.signals_id_seq OWNED BY public.signals.id;
CREATE TABLE public.subscriptions (
    kind text NOT NULL,
    topic text NOT NULL,
    rule text NOT NULL,
    filters text
);
CREATE TABLE public.sweeps (
    kind text NOT NULL,
    began_at timestamp with time zone NOT NULL,
    at timestamp with time zone NOT NULL,
    row_id bigint NOT NULL
);
CREATE TABLE public.tokens (
    id bigint NOT NULL,
    hash text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    teams text NOT NULL,
    events text NOT NULL,
    expires_at timestamp with time zone,
    created_by text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tokens_id_seq OWNED BY public.tokens.id;
CREATE TABLE public.topics (
    kind text NOT NULL,
    topic text NOT NULL,
    revision bigint NOT NULL,
    moves bigint NOT NULL
);
CREATE TABLE public.unopened_members (
    list_id bigint NOT NULL,
    "position" integer NOT NULL,
    members text NOT NULL
);
ALTER TABLE ONLY public.alerts ALTER COLUMN id SET DEFAULT nextval('public.alerts_id_seq'::regclass);
ALTER TABLE ONLY public.audit ALTER COLUMN id SET DEFAULT nextval('public.audit_id_seq'::regclass);
ALTER TABLE ONLY public.backfills ALTER COLUMN id SET DEFAULT nextval('public.backfills_id_seq'::regclass);
ALTER TABLE ONLY public.backlog ALTER COLUMN id SET DEFAULT nextval('public.backlog_id_seq'::regclass);
ALTER TABLE ONLY public.calendars ALTER COLUMN id SET DEFAULT nextval('public.calendars_id_seq'::regclass);
ALTER TABLE ONLY public.clock_spans ALTER COLUMN id SET DEFAULT nextval('public.clock_spans_id_seq'::regclass);
ALTER TABLE ONLY public.dead_letters ALTER COLUMN id SET DEFAULT nextval('public.dead_letters_id_seq'::regclass);
ALTER TABLE ONLY public.decisions ALTER COLUMN id SET DEFAULT nextval('public.decisions_id_seq'::regclass);
ALTER TABLE ONLY public.events ALTER COLUMN serial SET DEFAULT nextval('public.events_serial_seq'::regclass);
ALTER TABLE ONLY public.follow_ups ALTER COLUMN id SET DEFAULT nextval('public.follow_ups_id_seq'::regclass);
ALTER TABLE ONLY public.member_lists ALTER COLUMN id SET DEFAULT nextval('public.member_lists_id_seq'::regclass);
ALTER TABLE ONLY public.processes ALTER COLUMN id SET DEFAULT nextval('public.processes_id_seq'::regclass);
ALTER TABLE ONLY public.rules ALTER COLUMN id SET DEFAULT nextval('public.rules_id_seq'::regclass);
ALTER TABLE ONLY public.shared_inputs ALTER COLUMN id SET DEFAULT nextval('public.shared_inputs_id_seq'::regclass);
ALTER TABLE ONLY public.signals ALTER COLUMN id SET DEFAULT nextval('public.signals_id_seq'::regclass);
ALTER TABLE ONLY public.tokens ALTER COLUMN id SET DEFAULT nextval('public.tokens_id_seq'::regclass);
INSERT INTO public.airflows VALUES
	('spare', 'admin', '2027-03-01 11:13:00.027+00', '2027-01-10 12:00:00+00', '[]', '{"items": [{"starts_at": "2027-03-01T11:13:00.027000Z", "ends_at": null, "reason": null, "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:13:00.027000Z", "last_id": 1}', NULL),
	('default', NULL, NULL, '2027-03-01 11:15:00.053001+00', '["sales"]', NULL, NULL);
INSERT INTO public.alembic_version VALUES
	('0019');
INSERT INTO public.alerts VALUES
	(1, 'expired', 'sales', 'joined', '2027-02-19', 5, 'joined for 2027-02-19 expired. Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet', '2027-02-24 12:00:00+00', '5/2', 'outcome', '', NULL, '[{"id":"912373cfe321857fc167","kind":"input","rule":"joined","partition":"2027-02-19","member":null,"decision":5,"condition":"refunds","message":"joined for 2027-02-19 expired. refunds: no joined.refunds event for 2027-02-19 yet","path":["joined"]}]', NULL),
	(2, 'task_succeeded', 'sales', 'cleaning', '2027-02-25', 6, 'cleaning for 2027-02-25 in cleaning: the task work succeeded.
https://airflow.example.com/dags/cleaning/runs/dagcue__cleaning__2027-02-25__1/tasks/work', '2027-02-25 11:01:00+00', '6/work/1', NULL, '', NULL, NULL, NULL),
	(3, 'skipped', 'sales', 'cleaning', '2027-02-26', 7, 'cleaning for 2027-02-26 was skipped. rows: 5, needs at least 10', '2027-02-26 11:00:00+00', '7/2', NULL, '', NULL, NULL, NULL),
	(4, 'correction', 'sales', 'noted', '2027-02-28', 9, 'noted for 2027-02-28 has a correction: the event noted correction came after the decision. To run it again, retry.', '2027-03-01 11:01:00.005+00', '9/', NULL, '', NULL, NULL, NULL),
	(5, 'approval_needed', 'sales', 'approved', '2027-02-28', 14, 'approved for 2027-02-28 is waiting for a person. ok: needs the approval of an analyst or editor of the team', '2027-03-01 11:02:00.016+00', '14/', NULL, '', NULL, NULL, NULL),
	(6, 'deadline_missed', 'sales', 'unknown', '2027-02-28', 16, 'unknown for 2027-02-28 missed the deadline soon: it had not succeeded by 2027-03-01 11:07 UTC. Its state is waiting: rows: warehouse cannot find its database file', '2027-03-01 11:12:00.018+00', 'soon/2027-02-28/2027-03-01T11:07:00.018000Z', 'deadline/soon', '', NULL, '[{"id":"4134fbe72c236ba6d95e","kind":"fault","rule":"unknown","partition":"2027-02-28","member":null,"decision":16,"condition":"rows","message":"unknown for 2027-02-28 is waiting. rows: warehouse cannot find its database file","path":["unknown"]}]', NULL),
	(7, 'blocked', 'sales', 'unknown', '2027-02-28', 16, 'unknown for 2027-02-28 has been blocked since 2027-03-01T11:02:00Z. rows: warehouse cannot find its database file', '2027-03-01 11:12:00.018+00', '16/2027-03-01 11:02:00.018000+00:00', 'blocked', '', NULL, '[{"id":"4134fbe72c236ba6d95e","kind":"fault","rule":"unknown","partition":"2027-02-28","member":null,"decision":16,"condition":"rows","message":"unknown for 2027-02-28 is waiting. rows: warehouse cannot find its database file","path":["unknown"]}]', NULL),
	(8, 'failed', 'sales', 'retried', '2027-02-28', 17, 'retried for 2027-02-28 failed. retried failed. Retry 1 of 1 follows in 30m.
Failed task work: https://airflow.example.com/dags/retried/runs/dagcue__retried__2027-02-28__1/tasks/work', '2027-03-01 11:13:00.02+00', '17/4', 'outcome', '', NULL, '[{"id":"d4458adc1b766c33ab36","kind":"failed","rule":"retried","partition":"2027-02-28","member":null,"decision":17,"condition":null,"message":"retried for 2027-02-28 failed. retried failed. Retry 1 of 1 follows in 30m.","path":["retried"]}]', NULL);
INSERT INTO public.audit VALUES
	(1, '2027-01-10 12:00:00.001+00', 'admin', 'rule.created', 'volume', 'sales', NULL, '{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}'),
	(2, '2027-02-20 12:00:00.001+00', 'admin', 'rule.created', 'late', 'sales', NULL, '{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}'),
	(3, '2027-02-20 12:01:00.003+00', 'admin', 'rule.created', 'joined', 'sales', NULL, '{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}'),
	(4, '2027-02-24 12:00:00.002+00', 'admin', 'calendar.saved', 'office', NULL, NULL, '{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}'),
	(5, '2027-02-24 12:00:00.003+00', 'admin', 'rule.created', 'cleaning', 'sales', NULL, '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}'),
	(6, '2027-02-26 11:01:00.001+00', 'admin', 'rule.updated', 'cleaning', 'sales', '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}', '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}'),
	(7, '2027-03-01 11:00:00.002+00', 'admin', 'rule.created', 'noted', 'sales', NULL, '{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}'),
	(8, '2027-03-01 11:00:00.003+00', 'admin', 'rule.created', 'rerun', 'sales', NULL, '{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}'),
	(9, '2027-03-01 11:02:00.009+00', 'admin', 'rule.created', 'deleted', 'sales', NULL, '{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}'),
	(10, '2027-03-01 11:02:00.01+00', 'admin', 'decision.opened', 'deleted', 'sales', NULL, '{"id":12,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(11, '2027-03-01 11:02:00.011+00', 'admin', 'rule.deleted', 'deleted', 'sales', '{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}', NULL),
	(12, '2027-03-01 11:02:00.013+00', 'admin', 'rule.created', 'approved', 'sales', NULL, '{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}'),
	(13, '2027-03-01 11:02:00.014+00', 'admin', 'rule.created', 'downstream', 'sales', NULL, '{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}'),
	(14, '2027-03-01 11:02:00.015+00', 'admin', 'rule.created', 'unknown', 'sales', NULL, '{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}'),
	(15, '2027-03-01 11:02:00.016+00', 'admin', 'decision.opened', 'approved', 'sales', NULL, '{"id":14,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(16, '2027-03-01 11:02:00.017+00', 'admin', 'decision.opened', 'downstream', 'sales', NULL, '{"id":15,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(17, '2027-03-01 11:02:00.018+00', 'admin', 'decision.opened', 'unknown', 'sales', NULL, '{"id":16,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(18, '2027-03-01 11:12:00.019+00', 'admin', 'rule.created', 'retried', 'sales', NULL, '{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}'),
	(19, '2027-03-01 11:13:00.021+00', 'admin', 'rule.created', 'queued', 'sales', NULL, '{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}'),
	(20, '2027-03-01 11:13:00.025+00', 'admin', 'rule.created', 'dag-paused', 'sales', NULL, '{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}'),
	(21, '2027-03-01 11:13:00.027+00', 'admin', 'airflow.held', 'spare', NULL, '{"held":false}', '{"held":true}'),
	(22, '2027-03-01 11:13:00.028+00', 'admin', 'rule.created', 'on-hold', 'sales', NULL, '{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}'),
	(23, '2027-03-01 11:13:00.03+00', 'admin', 'rule.created', 'paused', 'sales', NULL, '{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}'),
	(24, '2027-03-01 11:13:00.032+00', 'admin', 'rule.paused', 'paused', 'sales', '{"paused":false}', '{"paused":true}'),
	(25, '2027-03-01 11:14:00.034+00', 'admin', 'rule.created', 'tenants', 'sales', NULL, '{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}'),
	(26, '2027-03-01 11:14:00.035+00', 'admin', 'rule.created', 'all-tenants', 'sales', NULL, '{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}'),
	(27, '2027-03-01 11:14:00.036+00', 'admin', 'rule.created', 'planned', 'sales', NULL, '{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}'),
	(28, '2027-03-01 11:14:00.037+00', 'admin', 'decision.opened', 'tenants', 'sales', NULL, '{"partition":"2027-02-28","members":"all"}'),
	(29, '2027-03-01 11:14:00.038+00', 'admin', 'decision.opened', 'all-tenants', 'sales', NULL, '{"id":27,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(30, '2027-03-01 11:14:00.039+00', 'admin', 'decision.opened', 'planned', 'sales', NULL, '{"id":28,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}'),
	(31, '2027-03-01 11:14:00.04+00', 'admin', 'rule.paused', 'planned', 'sales', '{"paused":false}', '{"paused":true,"until":"2027-03-02T06:00:00Z","reason":"A planned move"}'),
	(32, '2027-03-01 11:14:00.041+00', 'admin', 'calendar.saved', 'retail', NULL, NULL, '{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}'),
	(33, '2027-03-01 11:14:00.042+00', 'admin', 'rule.created', 'fiscal', 'sales', NULL, '{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}'),
	(34, '2027-03-01 11:14:00.043+00', 'admin', 'token.created', 'ana', NULL, NULL, '{"role":"analyst","teams":["sales"],"events":[],"expires_at":null}'),
	(35, '2027-03-01 11:14:00.047+00', 'admin', 'rule.created', 'filled', 'sales', NULL, '{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}'),
	(36, '2027-03-01 11:14:00.048+00', 'admin', 'rule.created', 'crashed', 'sales', NULL, '{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}'),
	(37, '2027-03-01 11:14:00.049+00', 'admin', 'rule.created', 'fresh', 'sales', NULL, '{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}'),
	(38, '2027-03-01 11:14:00.05+00', 'admin', 'backfill.started', 'filled', 'sales', NULL, '{"id":1,"rule":"filled","first":"2027-02-01","last":"2027-02-04","rerun":"none","max_running":1,"partitions":4}'),
	(39, '2027-03-01 11:14:00.051+00', 'admin', 'rule.paused', 'filled', 'sales', '{"paused":false}', '{"paused":true}'),
	(40, '2027-03-01 11:15:00.054+00', 'admin', 'rule.resumed', 'filled', 'sales', '{"paused":true}', '{"paused":false}'),
	(41, '2027-03-01 11:15:00.09+00', 'admin', 'decision.opened', 'fresh', 'sales', NULL, '{"id":35,"partition":"批次 7/a","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO public.backfills VALUES
	(1, 'filled', '2027-02-01', '2027-02-04', 'none', 1, '["2027-02-01","2027-02-02","2027-02-03","2027-02-04"]', 3, 'running', 'admin', '2027-03-01 11:14:00.05+00', NULL, '2027-03-01 11:15:10.088+00', NULL, NULL);
INSERT INTO public.blocks VALUES
	(16, 'unknown', '2027-03-01 11:02:00.018+00', NULL),
	(21, 'dag-paused', '2027-03-01 11:13:00.026+00', '2027-03-01 11:18:00.026+00');
INSERT INTO public.calendars VALUES
	(1, 'office', '{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}'),
	(2, 'retail', '{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}');
INSERT INTO public.channels VALUES
	('tickets', '2027-02-26 11:00:00+00', 4, 0, NULL, '2027-01-10 12:00:00+00'),
	('pager', '2027-03-01 11:15:32.051+00', 12, 6, 'It answered HTTP 503.', '2027-01-10 12:00:00+00');
INSERT INTO public.check_leases VALUES
	(6, 1, 1, '2027-02-25 11:00:00+00', NULL, false),
	(7, 1, 1, '2027-02-26 11:00:00+00', NULL, false),
	(8, 1, 2, '2027-03-01 11:00:00+00', NULL, false),
	(16, 5, 1, '2027-03-01 11:14:00.033+00', NULL, false);
INSERT INTO public.clock_spans VALUES
	(1, '2027-01-10 12:00:00+00', '2027-01-10 12:01:00.002+00', false),
	(2, '2027-01-10 12:02:00.003+00', '2027-01-10 12:02:00.003+00', false),
	(3, '2027-01-10 12:03:00.004+00', '2027-01-10 12:03:00.004+00', false),
	(4, '2027-02-20 12:00:00+00', '2027-02-20 12:00:00+00', false),
	(5, '2027-02-20 12:01:00.002+00', '2027-02-20 12:01:00.002+00', false),
	(6, '2027-02-24 12:00:00+00', '2027-02-24 12:00:00+00', false),
	(7, '2027-02-25 11:00:00+00', '2027-02-25 11:01:00+00', false),
	(8, '2027-02-26 11:00:00+00', '2027-02-26 11:01:00+00', false),
	(9, '2027-03-01 11:00:00+00', '2027-03-01 11:00:00+00', false),
	(10, '2027-03-01 11:01:00.004+00', '2027-03-01 11:01:00.004+00', false),
	(11, '2027-03-01 11:02:00.006+00', '2027-03-01 11:02:00.006+00', false),
	(12, '2027-03-01 11:12:00.018+00', '2027-03-01 11:12:00.018+00', false),
	(13, '2027-03-01 11:13:00.02+00', '2027-03-01 11:13:00.02+00', false),
	(14, '2027-03-01 11:14:00.033+00', '2027-03-01 11:14:00.033+00', false),
	(15, '2027-03-01 11:15:00.051+00', '2027-03-01 11:15:00.051+00', false);
INSERT INTO public.dead_letters VALUES
	(1, 'loads', 'unreadable', 'line 1: this is not UTF-8 text. Save it as UTF-8.', 12, 12, NULL, '2027-03-01 11:14:00.042+00', '{}', '\xe4b88de698af204a534f4eff');
INSERT INTO public.deadline_watches VALUES
	('cleaning', 'by-nine', '2027-02-24 12:00:00.003+00', '2027-03-03 13:00:00+00');
INSERT INTO public.deadlines VALUES
	('cleaning', '2027-02-25', 'by-nine', 'succeeded', 'at', 1, 'met', '2027-02-25 13:00:00+00', '2027-02-25 13:00:00+00', NULL, NULL, '2027-02-25 11:01:00+00', '', 'sales'),
	('cleaning', '2027-02-26', 'by-nine', 'succeeded', 'at', 1, 'excused', '2027-02-26 13:00:00+00', '2027-02-26 13:00:00+00', NULL, 'A guard skipped the decision.', '2027-02-26 11:00:00+00', '', 'sales'),
	('cleaning', '2027-03-01', 'by-nine', 'succeeded', 'at', 1, 'pending', '2027-03-01 13:00:00+00', '2027-03-01 13:00:00+00', '2027-03-01 13:00:00+00', NULL, '2027-03-01 11:00:00+00', '', 'sales'),
	('unknown', '2027-02-28', 'soon', 'succeeded', 'opened', 1, 'missed', '2027-03-01 11:02:00.018+00', '2027-03-01 11:07:00.018+00', NULL, NULL, '2027-03-01 11:12:00.018+00', '', 'sales');
INSERT INTO public.decisions VALUES
	(5, 'joined', 'sales', 1, '2027-02-19', '2027-02-19 00:00:00+00', '2027-02-20 00:00:00+00', '2027-02-19 00:00:00+00', 1, true, 'event', '2027-02-20 12:01:00.004+00', NULL, NULL, 'expired', 'timeout', 'Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet', '2027-02-24 12:00:00+00', '[["2027-02-20T12:01:00.004000+00:00","waiting","Opened by the event joined.orders 2027-02-19."],["2027-02-20T12:01:00.004000+00:00","waiting","refunds: no joined.refunds event for 2027-02-19 yet"],["2027-02-24T12:00:00+00:00","expired","Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet"]]', '2027-02-24 12:00:00+00', '2027-02-24 12:00:00+00', NULL, 2, 0, '[{"name":"orders","verdict":"met","value":5,"detail":"5 from 1 event","checked_at":"2027-02-24T12:00:00+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-19 yet","checked_at":"2027-02-24T12:00:00+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-02-24 12:00:00+00', NULL, '2027-02-24 12:00:00+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"orders":"2027-02-20T12:01:00.004000+00:00"}', NULL, NULL),
	(7, 'cleaning', 'sales', 1, '2027-02-26', '2027-02-25 16:00:00+00', '2027-02-26 16:00:00+00', '2027-02-25 16:00:00+00', 1, true, 'schedule', '2027-02-26 11:00:00+00', '2027-02-26 11:00:00+00', NULL, 'skipped', 'condition_unmet', 'rows: 5, needs at least 10', '2027-02-26 11:00:00+00', '[["2027-02-26T11:00:00+00:00","waiting","Opened by the tick at 2027-02-26T11:00:00Z."],["2027-02-26T11:00:00+00:00","skipped","rows: 5, needs at least 10"]]', '2027-02-26 11:00:00+00', '2027-02-26 11:00:00+00', NULL, 2, 0, '[{"name":"rows","verdict":"unmet","value":5,"detail":"5, needs at least 10","checked_at":"2027-02-26T11:00:00+00:00","min":10,"readings":{"26e5b258de8668c987c1":5}}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-02-26 11:00:00+00', NULL, '2027-02-26 11:00:00+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(8, 'cleaning', 'sales', 2, '2027-03-01', '2027-02-28 16:00:00+00', '2027-03-01 16:00:00+00', '2027-02-28 16:00:00+00', 1, true, 'schedule', '2027-03-01 11:00:00+00', '2027-03-01 11:00:00+00', NULL, 'launched', 'run_running', 'cleaning is running.', '2027-03-01 11:01:00.004+00', '[["2027-03-01T11:00:00+00:00","waiting","Opened by the tick at 2027-03-01T11:00:00Z."],["2027-03-01T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-03-01T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","launched","cleaning is running."]]', '2027-03-01 11:00:00+00', NULL, NULL, 5, 0, '[{"name":"rows","verdict":"met","value":40,"detail":"40 (at least 20)","checked_at":"2027-03-01T11:00:00+00:00","min":20,"readings":{"3c842f7fee6f00583083":40}}]', NULL, NULL, false, 0, NULL, 'default', 'cleaning', 'dagcue__cleaning__2027-03-01__1', '{"day":"2027-03-01","rows":40}', '2027-03-01 00:00:00+00', 0, NULL, 0, '2027-03-01 11:00:00+00', 'running', 'running', '2027-03-01 11:00:00+00', '2027-03-01 11:00:00.001+00', NULL, '2027-03-01 11:01:00.004+00', NULL, NULL, 0, '2027-03-01 11:00:00+00', NULL, '2027-03-01 11:00:00+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"rows":"2027-03-01T11:00:00+00:00"}', NULL, NULL),
	(9, 'noted', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:00:00.004+00', NULL, NULL, 'succeeded', 'run_succeeded', 'noted succeeded.', '2027-03-01 11:01:00.004+00', '[["2027-03-01T11:00:00.004000+00:00","waiting","Opened by the event noted 2027-02-28."],["2027-03-01T11:00:00.004000+00:00","ready","All conditions are met. Launching noted."],["2027-03-01T11:00:00.004000+00:00","launched","noted is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","succeeded","noted succeeded."],["2027-03-01T11:01:00.005000+00:00","succeeded","Correction: the event noted correction came after the decision."]]', '2027-03-01 11:00:00.004+00', '2027-03-01 11:01:00.004+00', NULL, 5, 0, '[{"name":"noted","verdict":"met","value":1,"detail":"1 noted event","checked_at":"2027-03-01T11:00:00.004000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:00:00.004+00', 'default', 'noted', 'dagcue__noted__2027-02-28__1', '{}', '2027-02-28 00:00:00+00', 0, NULL, 0, '2027-03-01 11:00:00.004+00', NULL, 'success', '2027-03-01 11:00:00.004+00', '2027-03-01 11:00:00.004+00', '2027-03-01 11:00:00.004+00', '2027-03-01 11:01:00.004+00', NULL, NULL, 0, '2027-03-01 11:00:00.004+00', '2027-03-01 11:01:00.005+00', '2027-03-01 11:00:00.004+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"noted":"2027-03-01T11:00:00.004000+00:00"}', 'noted', NULL),
	(20, 'queued', 'sales', 1, 'c', NULL, NULL, '2027-03-01 11:13:00.024+00', 1, true, 'event', '2027-03-01 11:13:00.024+00', NULL, NULL, 'ready', 'busy', 'The rule has 1 unfinished run, which is its max_running.', '2027-03-01 11:13:00.024+00', '[["2027-03-01T11:13:00.024000+00:00","waiting","Opened by the event queued c."],["2027-03-01T11:13:00.024000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.024000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]', '2027-03-01 11:13:00.024+00', NULL, NULL, 3, 0, '[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.024000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.024+00', 'default', 'queued', 'dagcue__queued__c__1', '{}', NULL, 0, 'rule:queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:13:00.024+00', NULL, '2027-03-01 11:13:00.024+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"queued":"2027-03-01T11:13:00.024000+00:00"}', 'queued', NULL),
	(22, 'on-hold', 'sales', 1, '2027-02-27', '2027-02-27 00:00:00+00', '2027-02-28 00:00:00+00', '2027-02-27 00:00:00+00', 1, true, 'event', '2027-03-01 11:13:00.029+00', NULL, NULL, 'ready', 'airflow_held', 'Launches to Airflow ''spare'' were put on hold by admin.', '2027-03-01 11:13:00.029+00', '[["2027-03-01T11:13:00.029000+00:00","waiting","Opened by the event on-hold 2027-02-27."],["2027-03-01T11:13:00.029000+00:00","ready","All conditions are met. Launching on-hold."],["2027-03-01T11:13:00.029000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."]]', '2027-03-01 11:13:00.029+00', NULL, '2027-03-01 11:15:30+00', 5, 0, '[{"name":"on_hold","verdict":"met","value":1,"detail":"1 on-hold event","checked_at":"2027-03-01T11:13:00.029000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.029+00', 'spare', 'on-hold', 'dagcue__on-hold__2027-02-27__1', '{}', '2027-02-27 00:00:00+00', 0, 'held:spare', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:13:00.029+00', NULL, '2027-03-01 11:13:00.029+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"on_hold":"2027-03-01T11:13:00.029000+00:00"}', 'on_hold', NULL),
	(4, 'late', 'sales', 1, '2027-02-19', '2027-02-19 00:00:00+00', '2027-02-20 00:00:00+00', '2027-02-19 00:00:00+00', 1, true, 'event', '2027-02-20 12:00:00.002+00', NULL, NULL, 'succeeded', 'run_succeeded', 'late succeeded.', '2027-02-20 12:01:00.002+00', '[["2027-02-20T12:00:00.002000+00:00","waiting","Opened by the event late 2027-02-19."],["2027-02-20T12:00:00.002000+00:00","ready","All conditions are met. Launching late."],["2027-02-20T12:00:00.002000+00:00","launched","late is queued in Airflow."],["2027-02-20T12:01:00.002000+00:00","succeeded","late succeeded."],["2027-02-24T12:00:00.001000+00:00","succeeded","Late input came after the 3d for corrections, and did nothing."]]', '2027-02-20 12:00:00.002+00', '2027-02-20 12:01:00.002+00', NULL, 5, 0, '[{"name":"late","verdict":"met","value":1,"detail":"1 late event","checked_at":"2027-02-20T12:00:00.002000+00:00"}]', NULL, NULL, false, 0, '2027-02-20 12:00:00.002+00', 'default', 'late', 'dagcue__late__2027-02-19__1', '{}', '2027-02-19 00:00:00+00', 0, NULL, 0, '2027-02-20 12:00:00.002+00', NULL, 'success', '2027-02-20 12:00:00.002+00', '2027-02-20 12:00:00.002+00', '2027-02-20 12:00:00.002+00', '2027-02-20 12:01:00.002+00', NULL, NULL, 0, '2027-02-20 12:00:00.002+00', NULL, '2027-02-20 12:00:00.002+00', '2027-02-24 12:00:00.001+00', NULL, NULL, '', NULL, NULL, NULL, '{"late":"2027-02-20T12:00:00.002000+00:00"}', 'late', NULL),
	(6, 'cleaning', 'sales', 1, '2027-02-25', '2027-02-24 16:00:00+00', '2027-02-25 16:00:00+00', '2027-02-24 16:00:00+00', 1, true, 'schedule', '2027-02-25 11:00:00+00', '2027-02-25 11:00:00+00', NULL, 'succeeded', 'run_succeeded', 'cleaning succeeded.', '2027-02-25 11:01:00+00', '[["2027-02-25T11:00:00+00:00","waiting","Opened by the tick at 2027-02-25T11:00:00Z."],["2027-02-25T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-02-25T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-02-25T11:01:00+00:00","succeeded","cleaning succeeded."]]', '2027-02-25 11:00:00+00', '2027-02-25 11:01:00+00', NULL, 5, 0, '[{"name":"rows","verdict":"met","value":30,"detail":"30 (at least 10)","checked_at":"2027-02-25T11:00:00+00:00","min":10,"readings":{"66e97f9d83629449fa9c":30}}]', NULL, NULL, false, 0, NULL, 'default', 'cleaning', 'dagcue__cleaning__2027-02-25__1', '{"day":"2027-02-25","rows":30}', '2027-02-25 00:00:00+00', 0, NULL, 0, '2027-02-25 11:00:00+00', NULL, 'success', '2027-02-25 11:00:00+00', '2027-02-25 11:00:00+00', '2027-02-25 11:00:00+00', '2027-02-25 11:01:00+00', NULL, NULL, 0, '2027-02-25 11:00:00+00', NULL, '2027-02-25 11:00:00+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"rows":"2027-02-25T11:00:00+00:00"}', NULL, NULL),
	(18, 'queued', 'sales', 1, 'a', NULL, NULL, '2027-03-01 11:13:00.022+00', 1, true, 'event', '2027-03-01 11:13:00.022+00', NULL, NULL, 'launched', 'run_queued', 'queued is queued in Airflow.', '2027-03-01 11:13:00.022+00', '[["2027-03-01T11:13:00.022000+00:00","waiting","Opened by the event queued a."],["2027-03-01T11:13:00.022000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.022000+00:00","launched","queued is queued in Airflow."]]', '2027-03-01 11:13:00.022+00', NULL, NULL, 3, 0, '[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.022000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.022+00', 'default', 'queued', 'dagcue__queued__a__1', '{}', NULL, 0, NULL, NULL, '2027-03-01 11:13:00.022+00', 'queued', 'queued', '2027-03-01 11:13:00.022+00', NULL, NULL, '2027-03-01 11:13:00.022+00', NULL, NULL, 0, '2027-03-01 11:13:00.022+00', NULL, '2027-03-01 11:13:00.022+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"queued":"2027-03-01T11:13:00.022000+00:00"}', 'queued', NULL),
	(24, 'paused', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:13:00.033+00', NULL, NULL, 'waiting', 'rule_paused', 'The rule is paused.', '2027-03-01 11:13:00.033+00', '[["2027-03-01T11:13:00.033000+00:00","waiting","Opened by the event paused 2027-02-28."],["2027-03-01T11:13:00.033000+00:00","waiting","The rule is paused."]]', NULL, NULL, NULL, 1, 0, '[{"name":"paused"}]', NULL, NULL, false, 0.001, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:13:00.033+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(23, 'paused', 'sales', 1, '2027-02-27', '2027-02-27 00:00:00+00', '2027-02-28 00:00:00+00', '2027-02-27 00:00:00+00', 1, true, 'event', '2027-03-01 11:13:00.031+00', NULL, NULL, 'ready', 'rule_paused', 'The rule is paused.', '2027-03-01 11:13:00.033+00', '[["2027-03-01T11:13:00.031000+00:00","waiting","Opened by the event paused 2027-02-27."],["2027-03-01T11:13:00.031000+00:00","ready","All conditions are met. Launching paused."],["2027-03-01T11:13:00.031000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."],["2027-03-01T11:13:00.033000+00:00","ready","The rule is paused."]]', '2027-03-01 11:13:00.031+00', NULL, NULL, 4, 0, '[{"name":"paused","verdict":"met","value":1,"detail":"1 paused event","checked_at":"2027-03-01T11:13:00.031000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.031+00', 'spare', 'paused', 'dagcue__paused__2027-02-27__1', '{}', '2027-02-27 00:00:00+00', 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:13:00.031+00', NULL, '2027-03-01 11:13:00.031+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"paused":"2027-03-01T11:13:00.031000+00:00"}', 'paused', NULL),
	(21, 'dag-paused', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:13:00.026+00', NULL, NULL, 'ready', 'dag_paused', 'The DAG dag-paused is paused in Airflow.', '2027-03-01 11:13:00.026+00', '[["2027-03-01T11:13:00.026000+00:00","waiting","Opened by the event dag-paused 2027-02-28."],["2027-03-01T11:13:00.026000+00:00","ready","All conditions are met. Launching dag-paused."],["2027-03-01T11:13:00.026000+00:00","ready","The DAG dag-paused is paused in Airflow."]]', '2027-03-01 11:13:00.026+00', NULL, '2027-03-01 11:15:05+00', 4, 0, '[{"name":"dag_paused","verdict":"met","value":1,"detail":"1 dag-paused event","checked_at":"2027-03-01T11:13:00.026000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.026+00', 'default', 'dag-paused', 'dagcue__dag-paused__2027-02-28__1', '{}', '2027-02-28 00:00:00+00', 0, 'state:default/dag-paused', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:13:00.026+00', NULL, '2027-03-01 11:13:00.026+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"dag_paused":"2027-03-01T11:13:00.026000+00:00"}', 'dag_paused', NULL),
	(19, 'queued', 'sales', 1, 'b', NULL, NULL, '2027-03-01 11:13:00.023+00', 1, true, 'event', '2027-03-01 11:13:00.023+00', NULL, NULL, 'ready', 'busy', 'The rule has 1 unfinished run, which is its max_running.', '2027-03-01 11:13:00.023+00', '[["2027-03-01T11:13:00.023000+00:00","waiting","Opened by the event queued b."],["2027-03-01T11:13:00.023000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.023000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]', '2027-03-01 11:13:00.023+00', NULL, '2027-03-01 11:15:30+00', 4, 0, '[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.023000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:13:00.023+00', 'default', 'queued', 'dagcue__queued__b__1', '{}', NULL, 0, 'rule:queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:13:00.023+00', NULL, '2027-03-01 11:13:00.023+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"queued":"2027-03-01T11:13:00.023000+00:00"}', 'queued', NULL),
	(10, 'rerun', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, false, 'event', '2027-03-01 11:01:00.006+00', NULL, NULL, 'succeeded', 'run_succeeded', 'rerun succeeded.', '2027-03-01 11:02:00.006+00', '[["2027-03-01T11:01:00.006000+00:00","waiting","Opened by the event rerun 2027-02-28."],["2027-03-01T11:01:00.006000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:01:00.006000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.006000+00:00","succeeded","rerun succeeded."],["2027-03-01T11:02:00.007000+00:00","succeeded","Correction: the event rerun correction came after the decision. Another attempt will follow."]]', '2027-03-01 11:01:00.006+00', '2027-03-01 11:02:00.006+00', NULL, 5, 0, '[{"name":"rerun","verdict":"met","value":1,"detail":"1 rerun event","checked_at":"2027-03-01T11:01:00.006000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:01:00.006+00', 'default', 'rerun', 'dagcue__rerun__2027-02-28__1', '{}', '2027-02-28 00:00:00+00', 0, NULL, 0, '2027-03-01 11:01:00.006+00', NULL, 'success', '2027-03-01 11:01:00.006+00', '2027-03-01 11:01:00.006+00', '2027-03-01 11:01:00.006+00', '2027-03-01 11:02:00.006+00', NULL, NULL, 0, '2027-03-01 11:01:00.006+00', NULL, '2027-03-01 11:01:00.006+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"rerun":"2027-03-01T11:01:00.006000+00:00"}', 'rerun', NULL),
	(11, 'rerun', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 2, true, 'correction', '2027-03-01 11:02:00.007+00', NULL, NULL, 'launched', 'run_queued', 'rerun is queued in Airflow.', '2027-03-01 11:02:00.007+00', '[["2027-03-01T11:02:00.007000+00:00","waiting","Opened for a correction to attempt 1."],["2027-03-01T11:02:00.007000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:02:00.007000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.008000+00:00","launched","Correction: the event rerun second-correction came after the decision. Another attempt will follow."]]', '2027-03-01 11:02:00.007+00', NULL, NULL, 4, 0, '[{"name":"rerun","verdict":"met","value":2,"detail":"2 rerun events","checked_at":"2027-03-01T11:02:00.007000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:02:00.007+00', 'default', 'rerun', 'dagcue__rerun__2027-02-28__2', '{}', '2027-02-28 00:00:00+00', 0, NULL, 1, '2027-03-01 11:02:00.007+00', 'queued', 'queued', '2027-03-01 11:02:00.007+00', NULL, NULL, '2027-03-01 11:02:00.007+00', NULL, 'correction', 0, '2027-03-01 11:01:00.006+00', NULL, '2027-03-01 11:02:00.007+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"rerun":"2027-03-01T11:02:00.007000+00:00"}', NULL, NULL),
	(12, 'deleted', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:02:00.01+00', NULL, NULL, 'cancelled', 'rule_deleted', 'The rule was deleted by admin.', '2027-03-01 11:02:00.011+00', '[["2027-03-01T11:02:00.010000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.010000+00:00","waiting","deleted: no deleted event for 2027-02-28 yet"],["2027-03-01T11:02:00.011000+00:00","cancelled","The rule was deleted by admin."]]', '2027-03-01 11:02:00.011+00', '2027-03-01 11:02:00.011+00', NULL, 2, 0, '[{"name":"deleted","verdict":"unmet","value":0,"detail":"no deleted event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.010000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:02:00.011+00', NULL, '2027-03-01 11:02:00.01+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(13, 'joined', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:02:00.012+00', NULL, NULL, 'waiting', 'condition_unmet', 'refunds: no joined.refunds event for 2027-02-28 yet', '2027-03-01 11:02:00.012+00', '[["2027-03-01T11:02:00.012000+00:00","waiting","Opened by the event joined.orders 2027-02-28."],["2027-03-01T11:02:00.012000+00:00","waiting","refunds: no joined.refunds event for 2027-02-28 yet"]]', NULL, NULL, '2027-03-02 11:02:00.012+00', 1, 0, '[{"name":"orders","verdict":"met","value":7,"detail":"7 from 1 event","checked_at":"2027-03-01T11:02:00.012000+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.012000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:02:00.012+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"orders":"2027-03-01T11:02:00.012000+00:00"}', NULL, NULL),
	(14, 'approved', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:02:00.016+00', NULL, NULL, 'waiting', 'condition_unmet', 'ok: needs the approval of an analyst or editor of the team', '2027-03-01 11:02:00.016+00', '[["2027-03-01T11:02:00.016000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.016000+00:00","waiting","ok: needs the approval of an analyst or editor of the team"]]', NULL, NULL, '2027-03-08 11:02:00.016+00', 1, 0, '[{"name":"ok","verdict":"unmet","value":0,"detail":"needs the approval of an analyst or editor of the team","checked_at":"2027-03-01T11:02:00.016000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:02:00.016+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(15, 'downstream', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:02:00.017+00', NULL, NULL, 'waiting', 'condition_unmet', 'joined: joined has not succeeded for 2027-02-28 (waiting)', '2027-03-01 11:02:00.017+00', '[["2027-03-01T11:02:00.017000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.017000+00:00","waiting","joined: joined has not succeeded for 2027-02-28 (waiting)"]]', NULL, NULL, '2027-03-02 11:02:00.017+00', 1, 0, '[{"name":"joined","verdict":"unmet","value":0,"detail":"joined has not succeeded for 2027-02-28 (waiting)","checked_at":"2027-03-01T11:02:00.017000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:02:00.017+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(17, 'retried', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:12:00.02+00', NULL, NULL, 'failed', 'run_failed', 'retried failed. Retry 1 of 1 follows in 30m.', '2027-03-01 11:13:00.02+00', '[["2027-03-01T11:12:00.020000+00:00","waiting","Opened by the event retried 2027-02-28."],["2027-03-01T11:12:00.020000+00:00","ready","All conditions are met. Launching retried."],["2027-03-01T11:12:00.020000+00:00","launched","retried is queued in Airflow."],["2027-03-01T11:13:00.020000+00:00","failed","retried failed. Retry 1 of 1 follows in 30m."]]', '2027-03-01 11:12:00.02+00', '2027-03-01 11:13:00.02+00', '2027-03-01 11:43:00.02+00', 4, 0, '[{"name":"retried","verdict":"met","value":1,"detail":"1 retried event","checked_at":"2027-03-01T11:12:00.020000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:12:00.02+00', 'default', 'retried', 'dagcue__retried__2027-02-28__1', '{}', '2027-02-28 00:00:00+00', 0, NULL, 0, '2027-03-01 11:12:00.02+00', NULL, 'failed', '2027-03-01 11:12:00.02+00', '2027-03-01 11:12:00.02+00', '2027-03-01 11:12:00.02+00', '2027-03-01 11:13:00.02+00', NULL, 'retries', 0, '2027-03-01 11:12:00.02+00', NULL, '2027-03-01 11:12:00.02+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"retried":"2027-03-01T11:12:00.020000+00:00"}', 'retried', NULL),
	(16, 'unknown', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:02:00.018+00', NULL, NULL, 'waiting', 'condition_unknown', 'rows: warehouse cannot find its database file', '2027-03-01 11:02:00.018+00', '[["2027-03-01T11:02:00.018000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.018000+00:00","waiting","rows: warehouse cannot find its database file"]]', NULL, NULL, '2027-03-01 11:18:00+00', 6, 3, '[{"name":"rows","verdict":"unknown","detail":"warehouse cannot find its database file","checked_at":"2027-03-01T11:14:00.033000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.033+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(25, 'tenants', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:14:00.037+00', NULL, NULL, 'waiting', 'condition_unmet', 'noon: not until 2027-03-01 12:00 UTC', '2027-03-01 11:14:00.037+00', '[["2027-03-01T11:14:00.037000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.037000+00:00","waiting","noon: not until 2027-03-01 12:00 UTC"]]', NULL, NULL, '2027-03-01 12:00:00+00', 1, 0, '[{"name":"noon","verdict":"unmet","value":0,"detail":"not until 2027-03-01 12:00 UTC","checked_at":"2027-03-01T11:14:00.037000+00:00","settles_at":"2027-03-01T12:00:00+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.037+00', NULL, NULL, NULL, 'acme', '[{"tenant":"acme"},{}]', NULL, NULL, NULL, NULL, NULL),
	(26, 'tenants', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:14:00.037+00', NULL, NULL, 'waiting', 'condition_unmet', 'noon: not until 2027-03-01 12:00 UTC', '2027-03-01 11:14:00.037+00', '[["2027-03-01T11:14:00.037000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.037000+00:00","waiting","noon: not until 2027-03-01 12:00 UTC"]]', NULL, NULL, '2027-03-01 12:00:00+00', 1, 0, '[{"name":"noon","verdict":"unmet","value":0,"detail":"not until 2027-03-01 12:00 UTC","checked_at":"2027-03-01T11:14:00.037000+00:00","settles_at":"2027-03-01T12:00:00+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.037+00', NULL, NULL, NULL, '东方', '[{"tenant":"东方"},{}]', NULL, NULL, NULL, NULL, NULL),
	(27, 'all-tenants', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:14:00.038+00', NULL, NULL, 'waiting', 'condition_unmet', 'tenants: 0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)', '2027-03-01 11:14:00.038+00', '[["2027-03-01T11:14:00.038000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.038000+00:00","waiting","tenants: 0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)"]]', NULL, NULL, '2027-03-04 11:14:00.038+00', 1, 0, '[{"name":"tenants","verdict":"unmet","value":0,"detail":"0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)","checked_at":"2027-03-01T11:14:00.038000+00:00","lacking":["acme","东方"]}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.038+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(28, 'planned', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'manual', '2027-03-01 11:14:00.039+00', NULL, NULL, 'waiting', 'rule_paused', 'The rule is paused until 2027-03-02T06:00:00Z. Reason: A planned move', '2027-03-01 11:14:00.04+00', '[["2027-03-01T11:14:00.039000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.039000+00:00","waiting","gate: all-tenants has not succeeded for 2027-02-28 (waiting)"],["2027-03-01T11:14:00.040000+00:00","waiting","The rule is paused until 2027-03-02T06:00:00Z. Reason: A planned move"]]', NULL, NULL, NULL, 3, 0, '[{"name":"gate","verdict":"unmet","value":0,"detail":"all-tenants has not succeeded for 2027-02-28 (waiting)","checked_at":"2027-03-01T11:14:00.039000+00:00"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.04+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(29, 'fiscal', 'sales', 1, '2027-P01', '2027-01-31 00:00:00+00', '2027-02-28 00:00:00+00', '2027-01-31 00:00:00+00', 1, true, 'event', '2027-03-01 11:14:00.042+00', NULL, NULL, 'waiting', 'condition_unmet', 'closed: 1 loads.closed event, needs at least 2', '2027-03-01 11:14:00.042+00', '[["2027-03-01T11:14:00.042000+00:00","waiting","Opened by the event loads.closed first."],["2027-03-01T11:14:00.042000+00:00","waiting","closed: 1 loads.closed event, needs at least 2"]]', NULL, NULL, '2027-03-08 11:14:00.042+00', 1, 0, '[{"name":"closed","verdict":"unmet","value":1,"detail":"1 loads.closed event, needs at least 2","checked_at":"2027-03-01T11:14:00.042000+00:00","min":2}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:14:00.042+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(1, 'volume', 'sales', 1, '2027-01-07', '2027-01-07 00:00:00+00', '2027-01-08 00:00:00+00', '2027-01-07 00:00:00+00', 1, true, 'event', '2027-01-10 12:00:00.002+00', NULL, NULL, 'succeeded', 'run_succeeded', 'volume succeeded.', '2027-01-10 12:01:00.002+00', NULL, '2027-01-10 12:00:00.002+00', '2027-01-10 12:01:00.002+00', NULL, 5, 0, '[{"name":"volume","verdict":"met","value":100,"detail":"100 from 1 event, too few earlier values to know what is usual (0 of 3)","checked_at":"2027-01-10T12:00:00.002000+00:00"}]', NULL, NULL, false, 0, '2027-01-10 12:00:00.002+00', 'default', 'volume', 'dagcue__volume__2027-01-07__1', NULL, '2027-01-07 00:00:00+00', 0, NULL, 0, '2027-01-10 12:00:00.002+00', NULL, 'success', '2027-01-10 12:00:00.002+00', '2027-01-10 12:00:00.002+00', '2027-01-10 12:00:00.002+00', '2027-01-10 12:01:00.002+00', NULL, NULL, 0, '2027-01-10 12:00:00.002+00', NULL, '2027-01-10 12:00:00.002+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"volume":"2027-01-10T12:00:00.002000+00:00"}', NULL, NULL),
	(2, 'volume', 'sales', 1, '2027-01-08', '2027-01-08 00:00:00+00', '2027-01-09 00:00:00+00', '2027-01-08 00:00:00+00', 1, true, 'event', '2027-01-10 12:01:00.003+00', NULL, NULL, 'succeeded', 'run_succeeded', 'volume succeeded.', '2027-01-10 12:02:00.003+00', NULL, '2027-01-10 12:01:00.003+00', '2027-01-10 12:02:00.003+00', NULL, 5, 0, '[{"name":"volume","verdict":"met","value":110,"detail":"110 from 1 event, too few earlier values to know what is usual (1 of 3)","checked_at":"2027-01-10T12:01:00.003000+00:00"}]', NULL, NULL, false, 0, '2027-01-10 12:01:00.003+00', 'default', 'volume', 'dagcue__volume__2027-01-08__1', NULL, '2027-01-08 00:00:00+00', 0, NULL, 0, '2027-01-10 12:01:00.003+00', NULL, 'success', '2027-01-10 12:01:00.003+00', '2027-01-10 12:01:00.003+00', '2027-01-10 12:01:00.003+00', '2027-01-10 12:02:00.003+00', NULL, NULL, 0, '2027-01-10 12:01:00.003+00', NULL, '2027-01-10 12:01:00.003+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"volume":"2027-01-10T12:01:00.003000+00:00"}', NULL, NULL),
	(3, 'volume', 'sales', 1, '2027-01-09', '2027-01-09 00:00:00+00', '2027-01-10 00:00:00+00', '2027-01-09 00:00:00+00', 1, true, 'event', '2027-01-10 12:02:00.004+00', NULL, NULL, 'succeeded', 'run_succeeded', 'volume succeeded.', '2027-01-10 12:03:00.004+00', NULL, '2027-01-10 12:02:00.004+00', '2027-01-10 12:03:00.004+00', NULL, 5, 0, '[{"name":"volume","verdict":"met","value":90,"detail":"90 from 1 event, too few earlier values to know what is usual (2 of 3)","checked_at":"2027-01-10T12:02:00.004000+00:00"}]', NULL, NULL, false, 0, '2027-01-10 12:02:00.004+00', 'default', 'volume', 'dagcue__volume__2027-01-09__1', NULL, '2027-01-09 00:00:00+00', 0, NULL, 0, '2027-01-10 12:02:00.004+00', NULL, 'success', '2027-01-10 12:02:00.004+00', '2027-01-10 12:02:00.004+00', '2027-01-10 12:02:00.004+00', '2027-01-10 12:03:00.004+00', NULL, NULL, 0, '2027-01-10 12:02:00.004+00', NULL, '2027-01-10 12:02:00.004+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"volume":"2027-01-10T12:02:00.004000+00:00"}', NULL, NULL),
	(30, 'filled', 'sales', 1, '2027-02-01', '2027-02-01 00:00:00+00', '2027-02-02 00:00:00+00', '2027-02-01 00:00:00+00', 1, true, 'backfill', '2027-03-01 11:14:00.05+00', NULL, 1, 'succeeded', 'run_succeeded', 'filled succeeded.', '2027-03-01 11:15:00.051+00', '[["2027-03-01T11:14:00.050000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:14:00.050000+00:00","ready","All conditions are met. Launching filled."],["2027-03-01T11:14:00.050000+00:00","launched","filled is queued in Airflow."],["2027-03-01T11:15:00.051000+00:00","succeeded","filled succeeded."]]', '2027-03-01 11:14:00.05+00', '2027-03-01 11:15:00.051+00', NULL, 4, 0, '[{"name":"filled","verdict":"met","value":1,"detail":"1 filled event","checked_at":"2027-03-01T11:14:00.050000+00:00"}]', NULL, NULL, false, 0, NULL, 'default', 'filled', 'dagcue__filled__2027-02-01__1', '{}', '2027-02-01 00:00:00+00', 0, NULL, 0, '2027-03-01 11:14:00.05+00', NULL, 'success', '2027-03-01 11:14:00.05+00', '2027-03-01 11:14:00.051+00', '2027-03-01 11:14:00.051+00', '2027-03-01 11:15:00.051+00', NULL, NULL, 0, '2027-03-01 11:14:00.05+00', NULL, '2027-03-01 11:14:00.05+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"filled":"2027-03-01T11:14:00.050000+00:00"}', NULL, NULL),
	(31, 'crashed', 'sales', 1, '2027-02-27', '2027-02-27 00:00:00+00', '2027-02-28 00:00:00+00', '2027-02-27 00:00:00+00', 1, true, 'event', '2027-03-01 11:15:00.052+00', NULL, NULL, 'ready', 'launching', 'All conditions are met. Launching crashed.', '2027-03-01 11:15:00.052+00', '[["2027-03-01T11:15:00.052000+00:00","waiting","Opened by the event crashed 2027-02-27."],["2027-03-01T11:15:00.052000+00:00","ready","All conditions are met. Launching crashed."]]', '2027-03-01 11:15:00.052+00', NULL, '2027-03-01 11:15:15.052+00', 2, 0, '[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.052000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:15:00.052+00', 'default', 'crashed', 'dagcue__crashed__2027-02-27__1', '{}', '2027-02-27 00:00:00+00', 0, NULL, 0, '2027-03-01 11:15:00.052+00', 'queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:15:00.052+00', NULL, '2027-03-01 11:15:00.052+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"crashed":"2027-03-01T11:15:00.052000+00:00"}', 'crashed', NULL),
	(32, 'crashed', 'sales', 1, '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 1, true, 'event', '2027-03-01 11:15:00.053+00', NULL, NULL, 'ready', 'launching', 'All conditions are met. Launching crashed.', '2027-03-01 11:15:00.053+00', '[["2027-03-01T11:15:00.053000+00:00","waiting","Opened by the event crashed 2027-02-28."],["2027-03-01T11:15:00.053000+00:00","ready","All conditions are met. Launching crashed."]]', '2027-03-01 11:15:00.053+00', NULL, '2027-03-01 11:15:15.053+00', 2, 0, '[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.053000+00:00"}]', NULL, NULL, false, 0, '2027-03-01 11:15:00.053+00', 'default', 'crashed', 'dagcue__crashed__2027-02-28__1', '{}', '2027-02-28 00:00:00+00', 0, NULL, 0, '2027-03-01 11:15:00.053+00', 'queued', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, '2027-03-01 11:15:00.053+00', NULL, '2027-03-01 11:15:00.053+00', NULL, NULL, NULL, '', NULL, NULL, NULL, '{"crashed":"2027-03-01T11:15:00.053000+00:00"}', 'crashed', NULL),
	(33, 'filled', 'sales', 1, '2027-02-02', '2027-02-02 00:00:00+00', '2027-02-03 00:00:00+00', '2027-02-02 00:00:00+00', 1, true, 'backfill', '2027-03-01 11:15:00.064+00', NULL, 1, 'waiting', 'condition_unmet', 'filled: no filled event for 2027-02-02 yet', '2027-03-01 11:15:00.064+00', '[["2027-03-01T11:15:00.064000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:15:00.067000+00:00","waiting","filled: no filled event for 2027-02-02 yet"]]', NULL, NULL, '2027-03-02 11:15:00.064+00', 1, 0, '[{"name":"filled","verdict":"unmet","value":0,"detail":"no filled event for 2027-02-02 yet","checked_at":"2027-03-01T11:15:00.067000+00:00"}]', NULL, NULL, false, 60.003, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, '2027-03-01 11:15:00.067+00', NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(34, 'filled', 'sales', 1, '2027-02-03', '2027-02-03 00:00:00+00', '2027-02-04 00:00:00+00', '2027-02-03 00:00:00+00', 1, true, 'backfill', '2027-03-01 11:15:00.088+00', NULL, 1, 'waiting', 'condition_unmet', 'Not checked yet.', '2027-03-01 11:15:00.088+00', '[["2027-03-01T11:15:00.088000+00:00","waiting","Opened by backfill 1 of admin."]]', NULL, NULL, '2027-03-01 11:15:00.088+00', 0, 0, '[{"name":"filled"}]', NULL, NULL, false, 60.003, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL),
	(35, 'fresh', 'sales', 1, '批次 7/a', NULL, NULL, '2027-03-01 11:15:00.09+00', 1, true, 'manual', '2027-03-01 11:15:00.09+00', NULL, NULL, 'waiting', 'condition_unmet', 'Not checked yet.', '2027-03-01 11:15:00.09+00', '[["2027-03-01T11:15:00.090000+00:00","waiting","Opened by admin."]]', NULL, NULL, '2027-03-01 11:15:00.09+00', 0, 0, '[{"name":"fresh"}]', NULL, NULL, false, 0, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, '', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.deliveries VALUES
	(2, 'tickets', 'delivered', NULL, 1, NULL, NULL, '2027-02-25 11:01:00+00', NULL, NULL),
	(3, 'tickets', 'delivered', NULL, 1, NULL, NULL, '2027-02-26 11:00:00+00', NULL, NULL),
	(5, 'pager', 'pending', NULL, 0, NULL, '2027-03-01 11:02:00.016+00', NULL, NULL, NULL),
	(8, 'pager', 'pending', NULL, 0, NULL, '2027-03-01 11:13:00.02+00', NULL, NULL, NULL),
	(4, 'pager', 'pending', NULL, 6, 'It answered HTTP 503.', '2027-03-01 11:01:00.005+00', NULL, NULL, NULL);
INSERT INTO public.events VALUES
	('2027-02-19', 'late', '2027-02-20 12:00:00.002+00', '2027-02-19', '{}', '2027-02-20 12:00:00.002+00', 4, '2027-02-20 12:00:00.002+00', NULL, NULL),
	('2027-02-19', 'joined.orders', '2027-02-20 12:01:00.004+00', '2027-02-19', '{"rows":5}', '2027-02-20 12:01:00.004+00', 5, '2027-02-20 12:01:00.004+00', NULL, NULL),
	('after-the-window', 'late', '2027-02-24 12:00:00.001+00', '2027-02-19', '{}', '2027-02-24 12:00:00.001+00', 6, '2027-02-24 12:00:00.001+00', NULL, NULL),
	('2027-02-28', 'noted', '2027-03-01 11:00:00.004+00', '2027-02-28', '{}', '2027-03-01 11:00:00.004+00', 7, '2027-03-01 11:00:00.004+00', NULL, NULL),
	('correction', 'noted', '2027-03-01 11:01:00.005+00', '2027-02-28', '{}', '2027-03-01 11:01:00.005+00', 8, '2027-03-01 11:01:00.005+00', NULL, NULL),
	('2027-02-28', 'rerun', '2027-03-01 11:01:00.006+00', '2027-02-28', '{}', '2027-03-01 11:01:00.006+00', 9, '2027-03-01 11:01:00.006+00', NULL, NULL),
	('correction', 'rerun', '2027-03-01 11:02:00.007+00', '2027-02-28', '{}', '2027-03-01 11:02:00.007+00', 10, '2027-03-01 11:02:00.007+00', NULL, NULL),
	('second-correction', 'rerun', '2027-03-01 11:02:00.008+00', '2027-02-28', '{}', '2027-03-01 11:02:00.008+00', 11, '2027-03-01 11:02:00.008+00', NULL, NULL),
	('2027-02-28', 'joined.orders', '2027-03-01 11:02:00.012+00', '2027-02-28', '{"rows":7}', '2027-03-01 11:02:00.012+00', 12, '2027-03-01 11:02:00.012+00', NULL, NULL),
	('2027-02-28', 'retried', '2027-03-01 11:12:00.02+00', '2027-02-28', '{}', '2027-03-01 11:12:00.02+00', 13, '2027-03-01 11:12:00.02+00', NULL, NULL),
	('a', 'queued', '2027-03-01 11:13:00.022+00', 'a', '{}', '2027-03-01 11:13:00.022+00', 14, '2027-03-01 11:13:00.022+00', NULL, NULL),
	('b', 'queued', '2027-03-01 11:13:00.023+00', 'b', '{}', '2027-03-01 11:13:00.023+00', 15, '2027-03-01 11:13:00.023+00', NULL, NULL),
	('c', 'queued', '2027-03-01 11:13:00.024+00', 'c', '{}', '2027-03-01 11:13:00.024+00', 16, '2027-03-01 11:13:00.024+00', NULL, NULL),
	('2027-02-28', 'dag-paused', '2027-03-01 11:13:00.026+00', '2027-02-28', '{}', '2027-03-01 11:13:00.026+00', 17, '2027-03-01 11:13:00.026+00', NULL, NULL),
	('2027-02-27', 'on-hold', '2027-03-01 11:13:00.029+00', '2027-02-27', '{}', '2027-03-01 11:13:00.029+00', 18, '2027-03-01 11:13:00.029+00', NULL, NULL),
	('2027-02-27', 'paused', '2027-03-01 11:13:00.031+00', '2027-02-27', '{}', '2027-03-01 11:13:00.031+00', 19, '2027-03-01 11:13:00.031+00', NULL, NULL),
	('2027-02-28', 'paused', '2027-03-01 11:13:00.033+00', '2027-02-28', '{}', '2027-03-01 11:13:00.033+00', 20, '2027-03-01 11:13:00.033+00', NULL, NULL),
	('first', 'loads.closed', '2027-03-01 11:14:00.042+00', '2027-P01', '{}', '2027-03-01 11:14:00.042+00', 21, '2027-03-01 11:14:00.042+00', NULL, NULL),
	('first', 'volume', '2027-01-10 12:00:00.002+00', '2027-01-07', NULL, '2027-01-10 12:00:00.002+00', 1, '2027-01-10 12:00:00.002+00', NULL, '2027-03-01 11:14:00.043+00'),
	('second', 'volume', '2027-01-10 12:01:00.003+00', '2027-01-08', NULL, '2027-01-10 12:01:00.003+00', 2, '2027-01-10 12:01:00.003+00', NULL, '2027-03-01 11:14:00.043+00'),
	('d568db1907b26d376ad3fcb959a9f460', 'volume', '2027-01-10 12:02:00.004+00', '2027-01-09', NULL, '2027-01-10 12:02:00.004+00', 3, '2027-01-10 12:02:00.004+00', NULL, '2027-03-01 11:14:00.043+00'),
	('2027-02-01', 'filled', '2027-03-01 11:14:00.044+00', '2027-02-01', '{}', '2027-03-01 11:14:00.044+00', 22, '2027-03-01 11:14:00.044+00', NULL, NULL),
	('2027-02-03', 'filled', '2027-03-01 11:14:00.045+00', '2027-02-03', '{}', '2027-03-01 11:14:00.045+00', 23, '2027-03-01 11:14:00.045+00', NULL, NULL),
	('2027-02-04', 'filled', '2027-03-01 11:14:00.046+00', '2027-02-04', '{}', '2027-03-01 11:14:00.046+00', 24, '2027-03-01 11:14:00.046+00', NULL, NULL),
	('2027-02-27', 'crashed', '2027-03-01 11:15:00.052+00', '2027-02-27', '{}', '2027-03-01 11:15:00.052+00', 25, '2027-03-01 11:15:00.052+00', NULL, NULL),
	('2027-02-28', 'crashed', '2027-03-01 11:15:00.053+00', '2027-02-28', '{}', '2027-03-01 11:15:00.053+00', 26, '2027-03-01 11:15:00.053+00', NULL, NULL),
	('for-an-open-decision', 'fresh', '2027-03-01 11:15:00.091+00', '批次 7/a', '{}', '2027-03-01 11:15:00.091+00', 27, NULL, NULL, NULL),
	('for-no-decision-yet', 'fresh', '2027-03-01 11:15:00.092+00', 'unrouted', '{}', '2027-03-01 11:15:00.092+00', 28, NULL, NULL, NULL);
INSERT INTO public.followers VALUES
	('spare', '2027-03-01 11:15:30.051+00', NULL, 36, '2027-03-01 11:13:00.051+00', '2027-01-10 12:00:00+00'),
	('default', '2027-03-01 11:15:02.051+00', NULL, 36, '2027-03-01 11:15:00+00', '2027-03-01 11:15:00.051+00');
INSERT INTO public.forecast_queue VALUES
	('volume', NULL, false, NULL, NULL, NULL, NULL),
	('late', NULL, false, NULL, NULL, NULL, NULL),
	('cleaning', '2027-03-01 12:00:00+00', true, NULL, NULL, NULL, NULL),
	('noted', NULL, false, NULL, NULL, NULL, NULL),
	('unknown', NULL, true, NULL, NULL, NULL, NULL),
	('rerun', NULL, false, NULL, NULL, NULL, NULL),
	('deleted', NULL, false, NULL, NULL, NULL, NULL),
	('joined', NULL, false, NULL, NULL, NULL, NULL),
	('approved', NULL, false, NULL, NULL, NULL, NULL),
	('downstream', NULL, false, NULL, NULL, NULL, NULL),
	('retried', NULL, false, NULL, NULL, NULL, NULL),
	('paused', NULL, false, NULL, NULL, NULL, NULL),
	('queued', NULL, false, NULL, NULL, NULL, NULL),
	('dag-paused', NULL, false, NULL, NULL, NULL, NULL),
	('on-hold', NULL, false, NULL, NULL, NULL, NULL),
	('planned', NULL, false, NULL, NULL, NULL, NULL),
	('tenants', NULL, false, NULL, NULL, NULL, NULL),
	('all-tenants', NULL, false, NULL, NULL, NULL, NULL),
	('fiscal', NULL, false, NULL, NULL, NULL, NULL),
	('crashed', '2027-03-01 11:16:00.052+00', false, NULL, NULL, NULL, NULL),
	('filled', '2027-03-01 11:16:00.088+00', false, NULL, NULL, NULL, NULL),
	('fresh', '2027-03-01 11:16:00.09+00', false, NULL, NULL, NULL, NULL);
INSERT INTO public.heartbeats VALUES
	('04359d4b04604fa8aadbb806fee5f3bd', '2027-03-01 11:14:00.043+00');
INSERT INTO public.match_totals VALUES
	('1808fe9911ebe10dca02:2027-02-19', 1, 5, '2027-02-20 12:01:00.004+00', NULL),
	('08bb0e6e0eaab612f7c4:2027-02-19', 2, 0, '2027-02-24 12:00:00.001+00', NULL),
	('80c667df547db5ac9e28:2027-02-28', 2, 0, '2027-03-01 11:01:00.005+00', NULL),
	('58b08d02a79ef10b214a:2027-02-28', 3, 0, '2027-03-01 11:02:00.008+00', NULL),
	('1808fe9911ebe10dca02:2027-02-28', 1, 7, '2027-03-01 11:02:00.012+00', NULL),
	('b30c4a3b1bfeee714d0e:2027-02-28', 1, 0, '2027-03-01 11:12:00.02+00', NULL),
	('64f72f756ae8b0908a24:a', 1, 0, '2027-03-01 11:13:00.022+00', NULL),
	('64f72f756ae8b0908a24:b', 1, 0, '2027-03-01 11:13:00.023+00', NULL),
	('64f72f756ae8b0908a24:c', 1, 0, '2027-03-01 11:13:00.024+00', NULL),
	('fdf23b6894064f97cdb4:2027-02-28', 1, 0, '2027-03-01 11:13:00.026+00', NULL),
	('954ef29f133132ebd18c:2027-02-27', 1, 0, '2027-03-01 11:13:00.029+00', NULL),
	('0f7698ae4342658818e7:2027-02-27', 1, 0, '2027-03-01 11:13:00.031+00', NULL),
	('0f7698ae4342658818e7:2027-02-28', 1, 0, '2027-03-01 11:13:00.033+00', NULL),
	('ab709aeb2cc22336a76c:2027-P01', 1, 0, '2027-03-01 11:14:00.042+00', NULL),
	('a5cb27392f8ffd484145:2027-02-03', 1, 0, '2027-03-01 11:14:00.045+00', NULL),
	('a5cb27392f8ffd484145:2027-02-01', 1, 0, '2027-03-01 11:14:00.044+00', NULL),
	('a5cb27392f8ffd484145:2027-02-04', 1, 0, '2027-03-01 11:14:00.046+00', NULL),
	('b9b2761560d44c603bfe:2027-02-27', 1, 0, '2027-03-01 11:15:00.052+00', NULL),
	('b9b2761560d44c603bfe:2027-02-28', 1, 0, '2027-03-01 11:15:00.053+00', NULL);
INSERT INTO public.matches VALUES
	('08bb0e6e0eaab612f7c4:2027-02-19', 4, 'late', 'late', '2027-02-19', '2027-02-20 12:00:00.002+00', '2027-02-20 12:00:00.002+00', NULL, NULL, NULL, ''),
	('1808fe9911ebe10dca02:2027-02-19', 5, 'joined', 'orders', '2027-02-19', '2027-02-20 12:01:00.004+00', '2027-02-20 12:01:00.004+00', NULL, 5, NULL, ''),
	('08bb0e6e0eaab612f7c4:2027-02-19', 6, 'late', 'late', '2027-02-19', '2027-02-24 12:00:00.001+00', '2027-02-24 12:00:00.001+00', NULL, NULL, NULL, ''),
	('80c667df547db5ac9e28:2027-02-28', 7, 'noted', 'noted', '2027-02-28', '2027-03-01 11:00:00.004+00', '2027-03-01 11:00:00.004+00', NULL, NULL, NULL, ''),
	('80c667df547db5ac9e28:2027-02-28', 8, 'noted', 'noted', '2027-02-28', '2027-03-01 11:01:00.005+00', '2027-03-01 11:01:00.005+00', NULL, NULL, NULL, ''),
	('58b08d02a79ef10b214a:2027-02-28', 9, 'rerun', 'rerun', '2027-02-28', '2027-03-01 11:01:00.006+00', '2027-03-01 11:01:00.006+00', NULL, NULL, NULL, ''),
	('58b08d02a79ef10b214a:2027-02-28', 10, 'rerun', 'rerun', '2027-02-28', '2027-03-01 11:02:00.007+00', '2027-03-01 11:02:00.007+00', NULL, NULL, NULL, ''),
	('58b08d02a79ef10b214a:2027-02-28', 11, 'rerun', 'rerun', '2027-02-28', '2027-03-01 11:02:00.008+00', '2027-03-01 11:02:00.008+00', NULL, NULL, NULL, ''),
	('1808fe9911ebe10dca02:2027-02-28', 12, 'joined', 'orders', '2027-02-28', '2027-03-01 11:02:00.012+00', '2027-03-01 11:02:00.012+00', NULL, 7, NULL, ''),
	('b30c4a3b1bfeee714d0e:2027-02-28', 13, 'retried', 'retried', '2027-02-28', '2027-03-01 11:12:00.02+00', '2027-03-01 11:12:00.02+00', NULL, NULL, NULL, ''),
	('64f72f756ae8b0908a24:a', 14, 'queued', 'queued', 'a', '2027-03-01 11:13:00.022+00', '2027-03-01 11:13:00.022+00', NULL, NULL, NULL, ''),
	('64f72f756ae8b0908a24:b', 15, 'queued', 'queued', 'b', '2027-03-01 11:13:00.023+00', '2027-03-01 11:13:00.023+00', NULL, NULL, NULL, ''),
	('64f72f756ae8b0908a24:c', 16, 'queued', 'queued', 'c', '2027-03-01 11:13:00.024+00', '2027-03-01 11:13:00.024+00', NULL, NULL, NULL, ''),
	('fdf23b6894064f97cdb4:2027-02-28', 17, 'dag-paused', 'dag_paused', '2027-02-28', '2027-03-01 11:13:00.026+00', '2027-03-01 11:13:00.026+00', NULL, NULL, NULL, ''),
	('954ef29f133132ebd18c:2027-02-27', 18, 'on-hold', 'on_hold', '2027-02-27', '2027-03-01 11:13:00.029+00', '2027-03-01 11:13:00.029+00', NULL, NULL, NULL, ''),
	('0f7698ae4342658818e7:2027-02-27', 19, 'paused', 'paused', '2027-02-27', '2027-03-01 11:13:00.031+00', '2027-03-01 11:13:00.031+00', NULL, NULL, NULL, ''),
	('0f7698ae4342658818e7:2027-02-28', 20, 'paused', 'paused', '2027-02-28', '2027-03-01 11:13:00.033+00', '2027-03-01 11:13:00.033+00', NULL, NULL, NULL, ''),
	('ab709aeb2cc22336a76c:2027-P01', 21, 'fiscal', 'closed', '2027-P01', '2027-03-01 11:14:00.042+00', '2027-03-01 11:14:00.042+00', NULL, NULL, NULL, ''),
	('a5cb27392f8ffd484145:2027-02-01', 22, 'filled', 'filled', '2027-02-01', '2027-03-01 11:14:00.044+00', '2027-03-01 11:14:00.044+00', NULL, NULL, NULL, ''),
	('a5cb27392f8ffd484145:2027-02-03', 23, 'filled', 'filled', '2027-02-03', '2027-03-01 11:14:00.045+00', '2027-03-01 11:14:00.045+00', NULL, NULL, NULL, ''),
	('a5cb27392f8ffd484145:2027-02-04', 24, 'filled', 'filled', '2027-02-04', '2027-03-01 11:14:00.046+00', '2027-03-01 11:14:00.046+00', NULL, NULL, NULL, ''),
	('b9b2761560d44c603bfe:2027-02-27', 25, 'crashed', 'crashed', '2027-02-27', '2027-03-01 11:15:00.052+00', '2027-03-01 11:15:00.052+00', NULL, NULL, NULL, ''),
	('b9b2761560d44c603bfe:2027-02-28', 26, 'crashed', 'crashed', '2027-02-28', '2027-03-01 11:15:00.053+00', '2027-03-01 11:15:00.053+00', NULL, NULL, NULL, '');
INSERT INTO public.measures VALUES
	('dagcue_airflow_call_seconds', 'default', '0.05', 2),
	('dagcue_decision_changes_total', 'expired', 'sum', 1),
	('dagcue_decision_changes_total', 'skipped', 'sum', 1),
	('dagcue_schedule_lag_seconds', '', '0.01', 3),
	('dagcue_schedule_lag_seconds', '', 'sum', 0),
	('dagcue_source_call_seconds', 'warehouse', '0.025', 1),
	('dagcue_source_call_seconds', 'warehouse', '0.05', 2),
	('dagcue_airflow_call_seconds', 'spare', '0.005', 4),
	('dagcue_airflow_call_seconds', 'spare', '0.01', 1),
	('dagcue_airflow_call_seconds', 'spare', '0.025', 1),
	('dagcue_airflow_call_seconds', 'spare', 'sum', 0.029229159001260996),
	('dagcue_decision_changes_total', 'cancelled', 'sum', 1),
	('dagcue_decision_changes_total', 'failed', 'sum', 1),
	('dagcue_event_to_launch_seconds', '', '0.01', 9),
	('dagcue_event_to_launch_seconds', '', 'sum', 0),
	('dagcue_run_duration_seconds', 'failed', '1', 1),
	('dagcue_run_duration_seconds', 'failed', 'sum', 0),
	('dagcue_airflow_call_seconds', 'default', '0.005', 83),
	('dagcue_airflow_call_seconds', 'default', '0.01', 30),
	('dagcue_airflow_call_seconds', 'default', '0.025', 12),
	('dagcue_airflow_call_seconds', 'default', 'sum', 0.6436167120118625),
	('dagcue_decision_changes_total', 'launched', 'sum', 12),
	('dagcue_decision_changes_total', 'ready', 'sum', 19),
	('dagcue_decision_changes_total', 'succeeded', 'sum', 8),
	('dagcue_decision_changes_total', 'waiting', 'sum', 35),
	('dagcue_pruned_total', 'decisions', 'sum', 3),
	('dagcue_pruned_total', 'events', 'sum', 3),
	('dagcue_queue_messages_total', 'loads', 'sum', 2),
	('dagcue_ready_to_launch_seconds', '', '0.01', 12),
	('dagcue_ready_to_launch_seconds', '', 'sum', 0),
	('dagcue_run_duration_seconds', 'succeeded', '1', 8),
	('dagcue_run_duration_seconds', 'succeeded', 'sum', 0),
	('dagcue_source_call_seconds', 'warehouse', '0.005', 3),
	('dagcue_source_call_seconds', 'warehouse', 'sum', 0.10375113099871669),
	('dagcue_source_errors_total', 'warehouse', 'sum', 3);
INSERT INTO public.member_lists VALUES
	(1, 'tenants', '2027-02-28', '2027-02-28 00:00:00+00', '2027-03-01 00:00:00+00', '2027-02-28 00:00:00+00', 'manual', 'Opened by admin.', NULL, NULL, false, 'open', 'It opened for 2 members.', '2027-03-01 11:14:00.037+00', '2027-03-01 11:14:00.037+00', 2, 0, NULL, NULL, 0);
INSERT INTO public.processes VALUES
	(1, 'b000824a83d9', '{}', '2027-01-10 12:00:00+00', '2027-01-10 12:00:00+00', false);
INSERT INTO public.pruned_matches VALUES
	('4b5cb10de7a73a000c6e:2027-01-07', 1, 100, '2027-01-10 12:00:00.002+00', '2027-01-10 12:00:00.002+00'),
	('4b5cb10de7a73a000c6e:2027-01-08', 1, 110, '2027-01-10 12:01:00.003+00', '2027-01-10 12:01:00.003+00'),
	('4b5cb10de7a73a000c6e:2027-01-09', 1, 90, '2027-01-10 12:02:00.004+00', '2027-01-10 12:02:00.004+00');
INSERT INTO public.queues VALUES
	('loads', NULL, NULL, '2027-03-01 11:14:00.042+00', NULL);
INSERT INTO public.recent_outcomes VALUES
	('channel', 'tickets', '2027-02-26 11:00:00+00', NULL, NULL, 0, 0),
	('airflow', 'spare', '2027-03-01 11:13:00.031+00', NULL, NULL, 0, 0),
	('airflow', 'default', '2027-03-01 11:15:00.126+00', NULL, NULL, 0, 0),
	('channel', 'pager', NULL, '2027-03-01 11:15:00.051+00', 'It answered HTTP 503.', 6, 6),
	('poll', 'default', '2027-03-01 11:15:00.051+00', NULL, NULL, 0, 0),
	('source', 'warehouse', '2027-03-01 11:00:00+00', '2027-03-01 11:14:00.033+00', 'warehouse could not be reached or signed in to', 3, 3);
INSERT INTO public.rule_labels VALUES
	('tenants', 'tier', 'gold');
INSERT INTO public.rule_versions VALUES
	('volume', 1, '{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}', NULL, 'admin', '2027-01-10 12:00:00.001+00', 'Created.'),
	('late', 1, '{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}', NULL, 'admin', '2027-02-20 12:00:00.001+00', 'Created.'),
	('joined', 1, '{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}', NULL, 'admin', '2027-02-20 12:01:00.003+00', 'Created.'),
	('cleaning', 1, '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}', '{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}', 'admin', '2027-02-24 12:00:00.003+00', 'Created.'),
	('cleaning', 2, '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}', '{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}', 'admin', '2027-02-26 11:01:00.001+00', 'Set params.'),
	('noted', 1, '{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:00:00.002+00', 'Created.'),
	('rerun', 1, '{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:00:00.003+00', 'Created.'),
	('deleted', 1, '{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:02:00.009+00', 'Created.'),
	('approved', 1, '{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:02:00.013+00', 'Created.'),
	('downstream', 1, '{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:02:00.014+00', 'Created.'),
	('unknown', 1, '{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:02:00.015+00', 'Created.'),
	('retried', 1, '{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}', NULL, 'admin', '2027-03-01 11:12:00.019+00', 'Created.'),
	('queued', 1, '{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}', NULL, 'admin', '2027-03-01 11:13:00.021+00', 'Created.'),
	('dag-paused', 1, '{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:13:00.025+00', 'Created.'),
	('on-hold', 1, '{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:13:00.028+00', 'Created.'),
	('paused', 1, '{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:13:00.03+00', 'Created.'),
	('tenants', 1, '{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.034+00', 'Created.'),
	('all-tenants', 1, '{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.035+00', 'Created.'),
	('planned', 1, '{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.036+00', 'Created.'),
	('fiscal', 1, '{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}', '{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}', 'admin', '2027-03-01 11:14:00.042+00', 'Created.'),
	('filled', 1, '{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.047+00', 'Created.'),
	('crashed', 1, '{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.048+00', 'Created.'),
	('fresh', 1, '{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}', NULL, 'admin', '2027-03-01 11:14:00.049+00', 'Created.');
INSERT INTO public.rules VALUES
	(1, 'volume', 'sales', 1, '{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}', NULL, NULL, '2027-01-10 12:00:00.001+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(2, 'late', 'sales', 1, '{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}', NULL, NULL, '2027-02-20 12:00:00.001+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(3, 'joined', 'sales', 1, '{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}', NULL, NULL, '2027-02-20 12:01:00.003+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(7, 'deleted', 'sales', 1, '{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}', NULL, NULL, '2027-03-01 11:02:00.009+00', '2027-03-01 11:02:00.011+00', NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(4, 'cleaning', 'sales', 2, '{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}', 'office', '{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}', '2027-02-24 12:00:00.003+00', NULL, NULL, 0, '2027-03-03 11:00:00+00', NULL, NULL, NULL, NULL, NULL),
	(5, 'noted', 'sales', 1, '{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}', NULL, NULL, '2027-03-01 11:00:00.002+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(6, 'rerun', 'sales', 1, '{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}', NULL, NULL, '2027-03-01 11:00:00.003+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(18, 'planned', 'sales', 1, '{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.036+00', NULL, '2027-03-01 11:14:00.04+00', 0, NULL, NULL, NULL, NULL, '{"items": [{"starts_at": "2027-03-01T11:14:00.040000Z", "ends_at": "2027-03-02T06:00:00Z", "reason": "A planned move", "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:14:00.040000Z", "last_id": 1}', '2027-03-02 06:00:00+00'),
	(8, 'approved', 'sales', 1, '{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}', NULL, NULL, '2027-03-01 11:02:00.013+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(9, 'downstream', 'sales', 1, '{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}', NULL, NULL, '2027-03-01 11:02:00.014+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(10, 'unknown', 'sales', 1, '{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}', NULL, NULL, '2027-03-01 11:02:00.015+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(11, 'retried', 'sales', 1, '{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}', NULL, NULL, '2027-03-01 11:12:00.019+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(12, 'queued', 'sales', 1, '{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}', NULL, NULL, '2027-03-01 11:13:00.021+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(13, 'dag-paused', 'sales', 1, '{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}', NULL, NULL, '2027-03-01 11:13:00.025+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(14, 'on-hold', 'sales', 1, '{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}', NULL, NULL, '2027-03-01 11:13:00.028+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(15, 'paused', 'sales', 1, '{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}', NULL, NULL, '2027-03-01 11:13:00.03+00', NULL, '2027-03-01 11:13:00.032+00', 0, NULL, NULL, NULL, NULL, '{"items": [{"starts_at": "2027-03-01T11:13:00.032000Z", "ends_at": null, "reason": null, "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:13:00.032000Z", "last_id": 1}', NULL),
	(16, 'tenants', 'sales', 1, '{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.034+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(17, 'all-tenants', 'sales', 1, '{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.035+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(19, 'fiscal', 'sales', 1, '{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}', 'retail', '{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}', '2027-03-01 11:14:00.042+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(21, 'crashed', 'sales', 1, '{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.048+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(22, 'fresh', 'sales', 1, '{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.049+00', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL),
	(20, 'filled', 'sales', 1, '{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}', NULL, NULL, '2027-03-01 11:14:00.047+00', NULL, NULL, 60.003, NULL, NULL, NULL, NULL, '{"items": [], "recorded_at": "2027-03-01T11:15:00.054000Z", "last_id": 1}', NULL);
INSERT INTO public.sessions VALUES
	('a087b170cb84b639f007cdf3d9fc52a41b76693ec67375188cc0cef57b93fb37', 'ana', 'token', '268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d', '[]', NULL, '2027-03-01 23:14:00.043+00');
INSERT INTO public.subscriptions VALUES
	('event', 'volume', 'volume', '[[]]'),
	('launches', 'default/volume', 'volume', NULL),
	('event', 'late', 'late', '[[]]'),
	('launches', 'default/late', 'late', NULL),
	('launches', 'default/joined', 'joined', NULL),
	('event', 'joined.refunds', 'joined', '[[]]'),
	('event', 'joined.orders', 'joined', '[[]]'),
	('tasks', '', 'cleaning', NULL),
	('launches', 'default/cleaning', 'cleaning', NULL),
	('launches', 'default/noted', 'noted', NULL),
	('event', 'noted', 'noted', '[[]]'),
	('launches', 'default/rerun', 'rerun', NULL),
	('event', 'rerun', 'rerun', '[[]]'),
	('launches', 'default/approved', 'approved', NULL),
	('rule', 'joined', 'downstream', NULL),
	('launches', 'default/downstream', 'downstream', NULL),
	('launches', 'default/unknown', 'unknown', NULL),
	('event', 'retried', 'retried', '[[]]'),
	('launches', 'default/retried', 'retried', NULL),
	('event', 'queued', 'queued', '[[]]'),
	('launches', 'default/queued', 'queued', NULL),
	('launches', 'default/dag-paused', 'dag-paused', NULL),
	('event', 'dag-paused', 'dag-paused', '[[]]'),
	('launches', 'spare/on-hold', 'on-hold', NULL),
	('event', 'on-hold', 'on-hold', '[[]]'),
	('event', 'paused', 'paused', '[[]]'),
	('launches', 'spare/paused', 'paused', NULL),
	('launches', 'default/tenants', 'tenants', NULL),
	('rule', 'tenants', 'all-tenants', NULL),
	('rule', 'all-tenants', 'planned', NULL),
	('launches', 'default/planned', 'planned', NULL),
	('event', 'loads.closed', 'fiscal', '[[]]'),
	('launches', 'default/fiscal', 'fiscal', NULL),
	('launches', 'default/filled', 'filled', NULL),
	('event', 'filled', 'filled', '[[]]'),
	('event', 'crashed', 'crashed', '[[]]'),
	('launches', 'default/crashed', 'crashed', NULL),
	('launches', 'default/fresh', 'fresh', NULL),
	('event', 'fresh', 'fresh', '[[]]');
INSERT INTO public.sweeps VALUES
	('decisions', '2027-03-01 11:14:00.043+00', '2027-01-10 12:03:00.004+00', 3),
	('events', '2027-03-01 11:14:00.043+00', '2027-01-10 12:02:00.004+00', 3),
	('signals', '2027-03-01 11:14:00.043+00', '1970-01-01 00:00:00+00', 0),
	('backlog', '2027-03-01 11:14:00.043+00', '1970-01-01 00:00:00+00', 0),
	('alerts', '2027-03-01 11:14:00.043+00', '1970-01-01 00:00:00+00', 0),
	('dead_letters', '2027-03-01 11:14:00.043+00', '1970-01-01 00:00:00+00', 0);
INSERT INTO public.tokens VALUES
	(1, '268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d', 'ana', 'analyst', '["sales"]', '[]', NULL, 'admin', '2027-03-01 11:14:00.043+00');
INSERT INTO public.topics VALUES
	('launches', 'default/volume', 1, 0),
	('event', 'volume', 1, 0),
	('launches', 'default/late', 1, 0),
	('event', 'late', 1, 0),
	('launches', 'default/joined', 1, 0),
	('event', 'joined.orders', 1, 0),
	('event', 'joined.refunds', 1, 0),
	('launches', 'default/cleaning', 1, 0),
	('tasks', '', 1, 0),
	('launches', 'default/noted', 1, 0),
	('event', 'noted', 1, 0),
	('launches', 'default/rerun', 1, 0),
	('event', 'rerun', 1, 0),
	('launches', 'default/deleted', 2, 0),
	('event', 'deleted', 2, 0),
	('launches', 'default/approved', 1, 0),
	('rule', 'joined', 1, 0),
	('launches', 'default/downstream', 1, 0),
	('launches', 'default/unknown', 1, 0),
	('launches', 'default/retried', 1, 0),
	('event', 'retried', 1, 0),
	('launches', 'default/queued', 1, 0),
	('event', 'queued', 1, 0),
	('launches', 'default/dag-paused', 1, 0),
	('event', 'dag-paused', 1, 0),
	('launches', 'spare/on-hold', 1, 0),
	('event', 'on-hold', 1, 0),
	('launches', 'spare/paused', 1, 0),
	('event', 'paused', 1, 0),
	('launches', 'default/tenants', 1, 0),
	('rule', 'tenants', 1, 0),
	('rule', 'all-tenants', 1, 0),
	('launches', 'default/planned', 1, 0),
	('launches', 'default/fiscal', 1, 0),
	('event', 'loads.closed', 1, 0),
	('launches', 'default/filled', 1, 0),
	('event', 'filled', 1, 0),
	('launches', 'default/crashed', 1, 0),
	('event', 'crashed', 1, 0),
	('launches', 'default/fresh', 1, 0),
	('event', 'fresh', 1, 0);
SELECT pg_catalog.setval('public.alerts_id_seq', 8, true);
SELECT pg_catalog.setval('public.audit_id_seq', 41, true);
SELECT pg_catalog.setval('public.backfills_id_seq', 1, true);
SELECT pg_catalog.setval('public.backlog_id_seq', 1, false);
SELECT pg_catalog.setval('public.calendars_id_seq', 2, true);
SELECT pg_catalog.setval('public.clock_spans_id_seq', 15, true);
SELECT pg_catalog.setval('public.dead_letters_id_seq', 1, true);
SELECT pg_catalog.setval('public.decisions_id_seq', 35, true);
SELECT pg_catalog.setval('public.events_serial_seq', 28, true);
SELECT pg_catalog.setval('public.follow_ups_id_seq', 24, true);
SELECT pg_catalog.setval('public.member_lists_id_seq', 1, true);
SELECT pg_catalog.setval('public.processes_id_seq', 1, true);
SELECT pg_catalog.setval('public.rules_id_seq', 22, true);
SELECT pg_catalog.setval('public.shared_inputs_id_seq', 1, false);
SELECT pg_catalog.setval('public.signals_id_seq', 13, true);
SELECT pg_catalog.setval('public.tokens_id_seq', 1, true);
ALTER TABLE ONLY public.airflows
    ADD CONSTRAINT airflows_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_rule_kind_cause_key UNIQUE (rule, kind, cause);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.backlog
    ADD CONSTRAINT backlog_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.blocks
    ADD CONSTRAINT blocks_pkey PRIMARY KEY (decision);
ALTER TABLE ONLY public.calendars
    ADD CONSTRAINT calendars_name_key UNIQUE (name);
ALTER TABLE ONLY public.calendars
    ADD CONSTRAINT calendars_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.census
    ADD CONSTRAINT census_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.check_leases
    ADD CONSTRAINT check_leases_pkey PRIMARY KEY (decision);
ALTER TABLE ONLY public.clock_spans
    ADD CONSTRAINT clock_spans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.dead_letters
    ADD CONSTRAINT dead_letters_queue_message_id_key UNIQUE (queue, message_id);
ALTER TABLE ONLY public.deadline_watches
    ADD CONSTRAINT deadline_watches_pkey PRIMARY KEY (rule, name);
ALTER TABLE ONLY public.deadlines
    ADD CONSTRAINT deadlines_pkey PRIMARY KEY (rule, partition, member, name);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_partition_rule_member_attempt_key UNIQUE (partition, rule, member, attempt);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (alert, channel);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (serial);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_type_id_key UNIQUE (type, id);
ALTER TABLE ONLY public.follow_ups
    ADD CONSTRAINT follow_ups_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.followers
    ADD CONSTRAINT followers_pkey PRIMARY KEY (airflow);
ALTER TABLE ONLY public.forecast_queue
    ADD CONSTRAINT forecast_queue_pkey PRIMARY KEY (rule);
ALTER TABLE ONLY public.forecasts
    ADD CONSTRAINT forecasts_pkey PRIMARY KEY (decision);
ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (worker);
ALTER TABLE ONLY public.hook_memos
    ADD CONSTRAINT hook_memos_pkey PRIMARY KEY (hook, kind, key);
ALTER TABLE ONLY public.latest_forecasts
    ADD CONSTRAINT latest_forecasts_pkey PRIMARY KEY (decision);
ALTER TABLE ONLY public.match_totals
    ADD CONSTRAINT match_totals_pkey PRIMARY KEY (match_key);
ALTER TABLE ONLY public.matches
    ADD CONSTRAINT matches_pkey PRIMARY KEY (slot, event);
ALTER TABLE ONLY public.measures
    ADD CONSTRAINT measures_pkey PRIMARY KEY (name, label, part);
ALTER TABLE ONLY public.member_lists
    ADD CONSTRAINT member_lists_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.member_lists
    ADD CONSTRAINT member_lists_rule_partition_key UNIQUE (rule, partition);
ALTER TABLE ONLY public.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pruned_matches
    ADD CONSTRAINT pruned_matches_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.recent_outcomes
    ADD CONSTRAINT recent_outcomes_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY public.risks
    ADD CONSTRAINT risks_pkey PRIMARY KEY (rule, partition, member, name);
ALTER TABLE ONLY public.rule_faults
    ADD CONSTRAINT rule_faults_pkey PRIMARY KEY (rule, step);
ALTER TABLE ONLY public.rule_labels
    ADD CONSTRAINT rule_labels_pkey PRIMARY KEY (rule, name);
ALTER TABLE ONLY public.rule_versions
    ADD CONSTRAINT rule_versions_pkey PRIMARY KEY (rule, version);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_name_key UNIQUE (name);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.shared_inputs
    ADD CONSTRAINT shared_inputs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.signals
    ADD CONSTRAINT signals_topic_token_key UNIQUE (topic, token);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (kind, topic, rule);
ALTER TABLE ONLY public.sweeps
    ADD CONSTRAINT sweeps_pkey PRIMARY KEY (kind);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_name_key UNIQUE (name);
ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.topics
    ADD CONSTRAINT topics_pkey PRIMARY KEY (kind, topic);
ALTER TABLE ONLY public.unopened_members
    ADD CONSTRAINT unopened_members_pkey PRIMARY KEY (list_id, "position");
CREATE INDEX alerts_by_age ON public.alerts USING btree (at);
CREATE INDEX alerts_by_decision ON public.alerts USING btree (decision);
CREATE INDEX alerts_by_kind ON public.alerts USING btree (kind, id);
CREATE INDEX alerts_by_rule ON public.alerts USING btree (rule, id);
CREATE INDEX alerts_by_team ON public.alerts USING btree (team, id);
CREATE INDEX alerts_troubles ON public.alerts USING btree (rule, partition, member) WHERE (trouble IS NOT NULL);
CREATE INDEX alerts_untraced ON public.alerts USING btree (team, id) WHERE (untraced IS NOT NULL);
CREATE INDEX audit_by_subject ON public.audit USING btree (subject, id);
CREATE INDEX audit_by_team ON public.audit USING btree (team, id);
CREATE INDEX backfills_due ON public.backfills USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX backlog_queues ON public.backlog USING btree (queue, due_at);
CREATE INDEX blocks_by_rule ON public.blocks USING btree (rule);
CREATE INDEX blocks_due ON public.blocks USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX dead_letters_by_age ON public.dead_letters USING btree (received_at);
CREATE INDEX dead_letters_by_queue ON public.dead_letters USING btree (queue, id);
CREATE INDEX deadline_watches_due ON public.deadline_watches USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX deadlines_due ON public.deadlines USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX deadlines_spent ON public.deadlines USING btree (changed_at) WHERE (due_at IS NULL);
CREATE INDEX deadlines_turns ON public.deadlines USING btree (team, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX deadlines_unreached ON public.deadlines USING btree (rule, partition, name) WHERE ((member <> ''::text) AND (state = ANY (ARRAY['pending'::text, 'missed'::text])));
CREATE INDEX decisions_admission_times ON public.decisions USING btree (airflow, due_at) WHERE ((run_id IS NOT NULL) AND (ended_at IS NULL) AND (due_at IS NOT NULL));
CREATE INDEX decisions_admissions ON public.decisions USING btree (airflow, team, ((backfill_id IS NOT NULL)), ((- priority)), sequence_at, id, due_at) WHERE ((run_id IS NOT NULL) AND (ended_at IS NULL) AND (due_at IS NOT NULL));
CREATE INDEX decisions_asleep ON public.decisions USING btree (rule) WHERE ((ended_at IS NULL) AND (slot IS NULL) AND (gate IS NULL) AND (due_at IS NULL));
CREATE INDEX decisions_backfill ON public.decisions USING btree (backfill_id, state) WHERE (backfill_id IS NOT NULL);
CREATE INDEX decisions_by_change ON public.decisions USING btree (COALESCE(ended_at,
CASE
    WHEN (state = 'launched'::text) THEN COALESCE(run_queued_at, sent_at)
    ELSE NULL::timestamp with time zone
END, decided_at, opened_at));
CREATE INDEX decisions_by_rule ON public.decisions USING btree (rule, id);
CREATE INDEX decisions_by_state ON public.decisions USING btree (state, id);
CREATE INDEX decisions_by_team ON public.decisions USING btree (team, id);
CREATE INDEX decisions_checks ON public.decisions USING btree (team, due_at) WHERE ((ended_at IS NULL) AND (run_id IS NULL) AND (due_at IS NOT NULL));
CREATE INDEX decisions_corrected ON public.decisions USING btree (corrected_at) WHERE ((corrected_at IS NOT NULL) AND latest AND (sequel IS NULL));
CREATE INDEX decisions_due ON public.decisions USING btree (state, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX decisions_heads ON public.decisions USING btree (gate, due_at) WHERE ((gate IS NOT NULL) AND (due_at IS NOT NULL));
CREATE UNIQUE INDEX decisions_logical_date ON public.decisions USING btree (airflow, dag, logical_date, logical_offset) WHERE (logical_offset IS NOT NULL);
CREATE INDEX decisions_member_sequence ON public.decisions USING btree (rule, member, sequence_at) WHERE (member <> ''::text);
CREATE INDEX decisions_member_states ON public.decisions USING btree (rule, partition, reason, state, member) WHERE ((member <> ''::text) AND latest);
CREATE INDEX decisions_member_unsettled ON public.decisions USING btree (rule, member, sequence_at) WHERE ((member <> ''::text) AND (state = ANY (ARRAY['waiting'::text, 'ready'::text, 'launched'::text, 'failed'::text, 'expired'::text])));
CREATE INDEX decisions_open ON public.decisions USING btree (reason, state, team, rule) WHERE (state = ANY (ARRAY['waiting'::text, 'ready'::text, 'launched'::text]));
CREATE INDEX decisions_order_queues ON public.decisions USING btree (gate, team, sequence_at, id) WHERE (substr(gate, 1, 6) = 'order:'::text);
CREATE INDEX decisions_queues ON public.decisions USING btree (gate, team, ((backfill_id IS NOT NULL)), ((- priority)), sequence_at, id) WHERE (gate IS NOT NULL);
CREATE INDEX decisions_runs ON public.decisions USING btree (run_id) WHERE (run_id IS NOT NULL);
CREATE INDEX decisions_sequels ON public.decisions USING btree (due_at) WHERE (sequel IS NOT NULL);
CREATE INDEX decisions_sequence ON public.decisions USING btree (rule, sequence_at);
CREATE INDEX decisions_slots ON public.decisions USING btree (airflow) WHERE (slot IS NOT NULL);
CREATE INDEX decisions_unanswered ON public.decisions USING btree (ended_at) WHERE (((state || ''::text) = ANY (ARRAY['failed'::text, 'expired'::text])) AND latest AND (sequel IS NULL));
CREATE INDEX decisions_unpruned ON public.decisions USING btree (ended_at) WHERE ((ended_at IS NOT NULL) AND (history IS NOT NULL));
CREATE INDEX decisions_unsettled ON public.decisions USING btree (rule, sequence_at) WHERE (state = ANY (ARRAY['waiting'::text, 'ready'::text, 'launched'::text, 'failed'::text, 'expired'::text]));
CREATE INDEX deliveries_bundles ON public.deliveries USING btree (channel, bundle, alert) WHERE ((due_at IS NOT NULL) AND (bundle IS NOT NULL));
CREATE INDEX deliveries_cause_groups ON public.deliveries USING btree (channel, cause_group) WHERE (cause_group IS NOT NULL);
CREATE INDEX deliveries_due ON public.deliveries USING btree (channel, due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX events_by_type ON public.events USING btree (type, serial);
CREATE INDEX events_unpruned ON public.events USING btree (received_at) WHERE ((routed_at IS NOT NULL) AND (pruned_at IS NULL));
CREATE INDEX events_unrouted ON public.events USING btree (received_at) WHERE (routed_at IS NULL);
CREATE INDEX events_unrouted_by_type ON public.events USING btree (type, received_at) WHERE (routed_at IS NULL);
CREATE INDEX follow_ups_by_rule ON public.follow_ups USING btree (rule);
CREATE INDEX follow_ups_due ON public.follow_ups USING btree (due_at);
CREATE INDEX forecast_queue_due ON public.forecast_queue USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX hook_memos_by_expiry ON public.hook_memos USING btree (expires_at);
CREATE INDEX latest_forecasts_by_rule ON public.latest_forecasts USING btree (rule);
CREATE INDEX matches_by_event ON public.matches USING btree (event);
CREATE INDEX matches_by_partition ON public.matches USING btree (rule, feeds, member, event);
CREATE INDEX matches_by_time ON public.matches USING btree (slot, "time", received_at);
CREATE INDEX member_lists_due ON public.member_lists USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX member_lists_pending ON public.member_lists USING btree (rule, sequence_at) WHERE (due_at IS NOT NULL);
CREATE INDEX member_lists_sequence ON public.member_lists USING btree (rule, sequence_at);
CREATE INDEX member_lists_troubled ON public.member_lists USING btree (rule) WHERE ((failures > 0) OR (state = 'empty'::text));
CREATE INDEX rule_labels_by_value ON public.rule_labels USING btree (name, value, rule);
CREATE INDEX rules_due ON public.rules USING btree (next_tick_at) WHERE (paused_at IS NULL);
CREATE INDEX rules_stops_due ON public.rules USING btree (stops_due_at) WHERE (stops_due_at IS NOT NULL);
CREATE INDEX rules_tick_retries ON public.rules USING btree (tick_retry_at) WHERE (tick_retry_at IS NOT NULL);
CREATE INDEX rules_ticks ON public.rules USING btree (team, next_tick_at) WHERE ((paused_at IS NULL) AND (next_tick_at IS NOT NULL));
CREATE INDEX sessions_by_expiry ON public.sessions USING btree (expires_at);
CREATE INDEX shared_inputs_by_partition ON public.shared_inputs USING btree (rule, partition);
CREATE INDEX shared_inputs_due ON public.shared_inputs USING btree (due_at);
CREATE INDEX signals_unrouted ON public.signals USING btree (id) WHERE (routed_at IS NULL);
CREATE INDEX subscriptions_by_rule ON public.subscriptions USING btree (rule);
ALTER TABLE ONLY public.backfills
    ADD CONSTRAINT backfills_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.decisions
    ADD CONSTRAINT decisions_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.follow_ups
    ADD CONSTRAINT follow_ups_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.member_lists
    ADD CONSTRAINT member_lists_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.rule_labels
    ADD CONSTRAINT rule_labels_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.rule_versions
    ADD CONSTRAINT rule_versions_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.shared_inputs
    ADD CONSTRAINT shared_inputs_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_rule_fkey FOREIGN KEY (rule) REFERENCES public.rules(name);
