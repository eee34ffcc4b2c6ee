BEGIN TRANSACTION;
CREATE TABLE airflows (
	name TEXT NOT NULL,
	held_by TEXT,
	held_at DATETIME,
	paced_until DATETIME NOT NULL,
	served TEXT NOT NULL,
	CONSTRAINT airflows_pkey PRIMARY KEY (name)
);
INSERT INTO "airflows" VALUES('default',NULL,NULL,'2027-03-01 11:15:00.044001','["sales"]');
INSERT INTO "airflows" VALUES('spare','admin','2027-03-01 11:13:00.027000','2027-01-10 12:00:00.000000','[]');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE alerts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	kind TEXT NOT NULL,
	team TEXT NOT NULL,
	rule TEXT NOT NULL,
	partition TEXT NOT NULL,
	decision BIGINT,
	message TEXT NOT NULL,
	at DATETIME NOT NULL,
	cause TEXT NOT NULL,
	trouble TEXT,
	CONSTRAINT alerts_rule_kind_cause_key UNIQUE (rule, kind, cause)
);
INSERT INTO "alerts" VALUES(1,'expired','sales','joined','2027-02-19',5,'joined for 2027-02-19 expired. Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet','2027-02-24 12:00:00.000000','5/2','outcome');
INSERT INTO "alerts" VALUES(2,'task_succeeded','sales','cleaning','2027-02-25',6,'cleaning for 2027-02-25 in cleaning: the task work succeeded.
https://airflow.example.com/dags/cleaning/runs/dagcue__cleaning__2027-02-25__1/tasks/work','2027-02-25 11:01:00.000000','6/work/1',NULL);
INSERT INTO "alerts" VALUES(3,'skipped','sales','cleaning','2027-02-26',7,'cleaning for 2027-02-26 was skipped. rows: 5, needs at least 10','2027-02-26 11:00:00.000000','7/2',NULL);
INSERT INTO "alerts" VALUES(4,'correction','sales','noted','2027-02-28',9,'noted for 2027-02-28 has a correction: the event noted correction came after the decision. To run it again, retry.','2027-03-01 11:01:00.005000','9/',NULL);
INSERT INTO "alerts" VALUES(5,'approval_needed','sales','approved','2027-02-28',14,'approved for 2027-02-28 is waiting for a person. ok: needs the approval of an analyst or editor of the team','2027-03-01 11:02:00.016000','14/',NULL);
INSERT INTO "alerts" VALUES(6,'deadline_missed','sales','unknown','2027-02-28',16,'unknown for 2027-02-28 missed the deadline soon: it had not succeeded by 2027-03-01 11:07 UTC. It is waiting: rows: warehouse cannot find its database file','2027-03-01 11:12:00.018000','soon/2027-02-28/2027-03-01T11:07:00.018000Z','deadline/soon');
INSERT INTO "alerts" VALUES(7,'blocked','sales','unknown','2027-02-28',16,'unknown for 2027-02-28 has been blocked since 2027-03-01T11:02:00Z. rows: warehouse cannot find its database file','2027-03-01 11:12:00.018000','16/2027-03-01 11:02:00.018000+00:00','blocked');
INSERT INTO "alerts" VALUES(8,'failed','sales','retried','2027-02-28',17,'retried for 2027-02-28 failed. retried failed. Retry 1 of 1 follows in 30m.
Failed task work: https://airflow.example.com/dags/retried/runs/dagcue__retried__2027-02-28__1/tasks/work','2027-03-01 11:13:00.020000','17/4','outcome');
CREATE TABLE audit (
	id INTEGER NOT NULL,
	at DATETIME NOT NULL,
	actor TEXT NOT NULL,
	action TEXT NOT NULL,
	subject TEXT NOT NULL,
	team TEXT,
	"before" TEXT,
	"after" TEXT,
	CONSTRAINT audit_pkey PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-10 12:00:00.001000','admin','rule.created','volume','sales',NULL,'{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}');
INSERT INTO "audit" VALUES(2,'2027-02-20 12:00:00.001000','admin','rule.created','late','sales',NULL,'{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}');
INSERT INTO "audit" VALUES(3,'2027-02-20 12:01:00.003000','admin','rule.created','joined','sales',NULL,'{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}');
INSERT INTO "audit" VALUES(4,'2027-02-24 12:00:00.002000','admin','calendar.saved','office',NULL,NULL,'{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}');
INSERT INTO "audit" VALUES(5,'2027-02-24 12:00:00.003000','admin','rule.created','cleaning','sales',NULL,'{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}');
INSERT INTO "audit" VALUES(6,'2027-02-26 11:01:00.001000','admin','rule.updated','cleaning','sales','{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}','{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}');
INSERT INTO "audit" VALUES(7,'2027-03-01 11:00:00.002000','admin','rule.created','noted','sales',NULL,'{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}');
INSERT INTO "audit" VALUES(8,'2027-03-01 11:00:00.003000','admin','rule.created','rerun','sales',NULL,'{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}');
INSERT INTO "audit" VALUES(9,'2027-03-01 11:02:00.009000','admin','rule.created','deleted','sales',NULL,'{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}');
INSERT INTO "audit" VALUES(10,'2027-03-01 11:02:00.010000','admin','decision.opened','deleted','sales',NULL,'{"id":12,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(11,'2027-03-01 11:02:00.011000','admin','rule.deleted','deleted','sales','{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}',NULL);
INSERT INTO "audit" VALUES(12,'2027-03-01 11:02:00.013000','admin','rule.created','approved','sales',NULL,'{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}');
INSERT INTO "audit" VALUES(13,'2027-03-01 11:02:00.014000','admin','rule.created','downstream','sales',NULL,'{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}');
INSERT INTO "audit" VALUES(14,'2027-03-01 11:02:00.015000','admin','rule.created','unknown','sales',NULL,'{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}');
INSERT INTO "audit" VALUES(15,'2027-03-01 11:02:00.016000','admin','decision.opened','approved','sales',NULL,'{"id":14,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(16,'2027-03-01 11:02:00.017000','admin','decision.opened','downstream','sales',NULL,'{"id":15,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(17,'2027-03-01 11:02:00.018000','admin','decision.opened','unknown','sales',NULL,'{"id":16,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(18,'2027-03-01 11:12:00.019000','admin','rule.created','retried','sales',NULL,'{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}');
INSERT INTO "audit" VALUES(19,'2027-03-01 11:13:00.021000','admin','rule.created','queued','sales',NULL,'{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}');
INSERT INTO "audit" VALUES(20,'2027-03-01 11:13:00.025000','admin','rule.created','dag-paused','sales',NULL,'{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}');
INSERT INTO "audit" VALUES(21,'2027-03-01 11:13:00.027000','admin','airflow.held','spare',NULL,'{"held":false}','{"held":true}');
INSERT INTO "audit" VALUES(22,'2027-03-01 11:13:00.028000','admin','rule.created','on-hold','sales',NULL,'{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}');
INSERT INTO "audit" VALUES(23,'2027-03-01 11:13:00.030000','admin','rule.created','paused','sales',NULL,'{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}');
INSERT INTO "audit" VALUES(24,'2027-03-01 11:13:00.032000','admin','rule.paused','paused','sales','{"paused":false}','{"paused":true}');
INSERT INTO "audit" VALUES(25,'2027-03-01 11:14:00.034000','admin','token.created','ana',NULL,NULL,'{"role":"analyst","teams":["sales"],"events":[],"expires_at":null}');
INSERT INTO "audit" VALUES(26,'2027-03-01 11:14:00.038000','admin','rule.created','filled','sales',NULL,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}');
INSERT INTO "audit" VALUES(27,'2027-03-01 11:14:00.039000','admin','rule.created','crashed','sales',NULL,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}');
INSERT INTO "audit" VALUES(28,'2027-03-01 11:14:00.040000','admin','rule.created','fresh','sales',NULL,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}');
INSERT INTO "audit" VALUES(29,'2027-03-01 11:14:00.041000','admin','backfill.started','filled','sales',NULL,'{"id":1,"rule":"filled","first":"2027-02-01","last":"2027-02-04","rerun":"none","max_running":1,"partitions":4}');
INSERT INTO "audit" VALUES(30,'2027-03-01 11:14:00.042000','admin','rule.paused','filled','sales','{"paused":false}','{"paused":true}');
INSERT INTO "audit" VALUES(31,'2027-03-01 11:15:00.045000','admin','rule.resumed','filled','sales','{"paused":true}','{"paused":false}');
INSERT INTO "audit" VALUES(32,'2027-03-01 11:15:00.066000','admin','decision.opened','fresh','sales',NULL,'{"id":30,"partition":"批次 7/a","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
CREATE TABLE backfills (
	id INTEGER NOT NULL,
	rule TEXT NOT NULL,
	first TEXT NOT NULL,
	last TEXT NOT NULL,
	rerun TEXT NOT NULL,
	max_running INTEGER NOT NULL,
	partitions TEXT NOT NULL,
	position INTEGER NOT NULL,
	state TEXT NOT NULL,
	created_by TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	ended_at DATETIME,
	due_at DATETIME,
	CONSTRAINT backfills_pkey PRIMARY KEY (id),
	CONSTRAINT backfills_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "backfills" VALUES(1,'filled','2027-02-01','2027-02-04','none',1,'["2027-02-01","2027-02-02","2027-02-03","2027-02-04"]',3,'running','admin','2027-03-01 11:14:00.041000',NULL,'2027-03-01 11:15:10.064000');
CREATE TABLE blocks (
	decision BIGINT NOT NULL,
	rule TEXT NOT NULL,
	since DATETIME NOT NULL,
	due_at DATETIME,
	CONSTRAINT blocks_pkey PRIMARY KEY (decision)
);
INSERT INTO "blocks" VALUES(16,'unknown','2027-03-01 11:02:00.018000',NULL);
INSERT INTO "blocks" VALUES(21,'dag-paused','2027-03-01 11:13:00.026000','2027-03-01 11:18:00.026000');
CREATE TABLE calendars (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	document TEXT NOT NULL,
	CONSTRAINT calendars_pkey PRIMARY KEY (id),
	CONSTRAINT calendars_name_key UNIQUE (name)
);
INSERT INTO "calendars" VALUES(1,'office','{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}');
CREATE TABLE census (
	name TEXT NOT NULL,
	counts TEXT NOT NULL,
	through BIGINT NOT NULL,
	counted_at DATETIME NOT NULL,
	CONSTRAINT census_pkey PRIMARY KEY (name)
);
CREATE TABLE channels (
	name TEXT NOT NULL,
	free_at DATETIME NOT NULL,
	revision BIGINT NOT NULL,
	failures INTEGER NOT NULL,
	last_error TEXT,
	paced_until DATETIME NOT NULL,
	CONSTRAINT channels_pkey PRIMARY KEY (name)
);
INSERT INTO "channels" VALUES('pager','2027-03-01 11:15:32.042000',12,6,'It answered HTTP 503.','2027-01-10 12:00:00.000000');
INSERT INTO "channels" VALUES('tickets','2027-02-26 11:00:00.000000',4,0,NULL,'2027-01-10 12:00:00.000000');
CREATE TABLE deadline_watches (
	rule TEXT NOT NULL,
	name TEXT NOT NULL,
	expects_at DATETIME NOT NULL,
	due_at DATETIME,
	CONSTRAINT deadline_watches_pkey PRIMARY KEY (rule, name)
);
INSERT INTO "deadline_watches" VALUES('cleaning','by-nine','2027-02-24 12:00:00.003000','2027-03-03 13:00:00.000000');
CREATE TABLE deadlines (
	rule TEXT NOT NULL,
	partition TEXT NOT NULL,
	name TEXT NOT NULL,
	reach TEXT NOT NULL,
	origin TEXT NOT NULL,
	attempt INTEGER NOT NULL,
	state TEXT NOT NULL,
	since DATETIME,
	at DATETIME,
	due_at DATETIME,
	detail TEXT,
	changed_at DATETIME NOT NULL,
	CONSTRAINT deadlines_pkey PRIMARY KEY (rule, partition, name)
);
INSERT INTO "deadlines" VALUES('cleaning','2027-02-25','by-nine','succeeded','at',1,'met','2027-02-25 13:00:00.000000','2027-02-25 13:00:00.000000',NULL,NULL,'2027-02-25 11:01:00.000000');
INSERT INTO "deadlines" VALUES('cleaning','2027-02-26','by-nine','succeeded','at',1,'excused','2027-02-26 13:00:00.000000','2027-02-26 13:00:00.000000',NULL,'A guard skipped the decision.','2027-02-26 11:00:00.000000');
INSERT INTO "deadlines" VALUES('cleaning','2027-03-01','by-nine','succeeded','at',1,'pending','2027-03-01 13:00:00.000000','2027-03-01 13:00:00.000000','2027-03-01 13:00:00.000000',NULL,'2027-03-01 11:00:00.000000');
INSERT INTO "deadlines" VALUES('unknown','2027-02-28','soon','succeeded','opened',1,'missed','2027-03-01 11:02:00.018000','2027-03-01 11:07:00.018000',NULL,NULL,'2027-03-01 11:12:00.018000');
CREATE TABLE decisions (
	id INTEGER NOT NULL,
	rule TEXT NOT NULL,
	team TEXT NOT NULL,
	rule_version INTEGER NOT NULL,
	partition TEXT NOT NULL,
	starts_at DATETIME,
	ends_at DATETIME,
	sequence_at DATETIME NOT NULL,
	attempt INTEGER NOT NULL,
	latest BOOLEAN NOT NULL,
	opened_by TEXT NOT NULL,
	opened_at DATETIME NOT NULL,
	tick_at DATETIME,
	backfill_id BIGINT,
	state TEXT NOT NULL,
	reason TEXT NOT NULL,
	message TEXT NOT NULL,
	reason_since DATETIME NOT NULL,
	history TEXT,
	decided_at DATETIME,
	ended_at DATETIME,
	due_at DATETIME,
	revision BIGINT NOT NULL,
	failures INTEGER NOT NULL,
	evidence TEXT,
	missing TEXT,
	approved_by TEXT,
	forced BOOLEAN NOT NULL,
	paused_before FLOAT NOT NULL,
	cued_at DATETIME,
	airflow TEXT,
	dag TEXT,
	run_id TEXT,
	conf TEXT,
	logical_date DATETIME,
	priority INTEGER NOT NULL,
	gate TEXT,
	logical_offset INTEGER,
	sent_at DATETIME,
	slot TEXT,
	run_state TEXT,
	run_queued_at DATETIME,
	run_started_at DATETIME,
	run_ended_at DATETIME,
	run_read_at DATETIME,
	cancelled_by TEXT,
	sequel TEXT,
	retries_used INTEGER NOT NULL,
	first_decided_at DATETIME,
	corrected_at DATETIME,
	CONSTRAINT decisions_pkey PRIMARY KEY (id),
	CONSTRAINT decisions_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name),
	CONSTRAINT decisions_partition_rule_attempt_key UNIQUE (partition, rule, attempt)
);
INSERT INTO "decisions" VALUES(1,'volume','sales',1,'2027-01-07','2027-01-07 00:00:00.000000','2027-01-08 00:00:00.000000','2027-01-07 00:00:00.000000',1,1,'event','2027-01-10 12:00:00.002000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:01:00.002000',NULL,'2027-01-10 12:00:00.002000','2027-01-10 12:01:00.002000',NULL,5,0,'[{"name":"volume","verdict":"met","value":100,"detail":"100 from 1 event, too few earlier values to know what is usual (0 of 3)","checked_at":"2027-01-10T12:00:00.002000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:00:00.002000','default','volume','dagcue__volume__2027-01-07__1',NULL,'2027-01-07 00:00:00.000000',0,NULL,0,'2027-01-10 12:00:00.002000',NULL,'success','2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000','2027-01-10 12:01:00.002000',NULL,NULL,0,'2027-01-10 12:00:00.002000',NULL);
INSERT INTO "decisions" VALUES(2,'volume','sales',1,'2027-01-08','2027-01-08 00:00:00.000000','2027-01-09 00:00:00.000000','2027-01-08 00:00:00.000000',1,1,'event','2027-01-10 12:01:00.003000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:02:00.003000',NULL,'2027-01-10 12:01:00.003000','2027-01-10 12:02:00.003000',NULL,5,0,'[{"name":"volume","verdict":"met","value":110,"detail":"110 from 1 event, too few earlier values to know what is usual (1 of 3)","checked_at":"2027-01-10T12:01:00.003000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:01:00.003000','default','volume','dagcue__volume__2027-01-08__1',NULL,'2027-01-08 00:00:00.000000',0,NULL,0,'2027-01-10 12:01:00.003000',NULL,'success','2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000','2027-01-10 12:02:00.003000',NULL,NULL,0,'2027-01-10 12:01:00.003000',NULL);
INSERT INTO "decisions" VALUES(3,'volume','sales',1,'2027-01-09','2027-01-09 00:00:00.000000','2027-01-10 00:00:00.000000','2027-01-09 00:00:00.000000',1,1,'event','2027-01-10 12:02:00.004000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:03:00.004000',NULL,'2027-01-10 12:02:00.004000','2027-01-10 12:03:00.004000',NULL,5,0,'[{"name":"volume","verdict":"met","value":90,"detail":"90 from 1 event, too few earlier values to know what is usual (2 of 3)","checked_at":"2027-01-10T12:02:00.004000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:02:00.004000','default','volume','dagcue__volume__2027-01-09__1',NULL,'2027-01-09 00:00:00.000000',0,NULL,0,'2027-01-10 12:02:00.004000',NULL,'success','2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000','2027-01-10 12:03:00.004000',NULL,NULL,0,'2027-01-10 12:02:00.004000',NULL);
INSERT INTO "decisions" VALUES(4,'late','sales',1,'2027-02-19','2027-02-19 00:00:00.000000','2027-02-20 00:00:00.000000','2027-02-19 00:00:00.000000',1,1,'event','2027-02-20 12:00:00.002000',NULL,NULL,'succeeded','run_succeeded','late succeeded.','2027-02-20 12:01:00.002000','[["2027-02-20T12:00:00.002000+00:00","waiting","Opened by the event late 2027-02-19."],["2027-02-20T12:00:00.002000+00:00","ready","All conditions are met. Launching late."],["2027-02-20T12:00:00.002000+00:00","launched","late is queued in Airflow."],["2027-02-20T12:01:00.002000+00:00","succeeded","late succeeded."],["2027-02-24T12:00:00.001000+00:00","succeeded","Late input came after the 3d for corrections, and did nothing."]]','2027-02-20 12:00:00.002000','2027-02-20 12:01:00.002000',NULL,5,0,'[{"name":"late","verdict":"met","value":1,"detail":"1 late event","checked_at":"2027-02-20T12:00:00.002000+00:00"}]',NULL,NULL,0,0.0,'2027-02-20 12:00:00.002000','default','late','dagcue__late__2027-02-19__1','{}','2027-02-19 00:00:00.000000',0,NULL,0,'2027-02-20 12:00:00.002000',NULL,'success','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000','2027-02-20 12:01:00.002000',NULL,NULL,0,'2027-02-20 12:00:00.002000',NULL);
INSERT INTO "decisions" VALUES(5,'joined','sales',1,'2027-02-19','2027-02-19 00:00:00.000000','2027-02-20 00:00:00.000000','2027-02-19 00:00:00.000000',1,1,'event','2027-02-20 12:01:00.004000',NULL,NULL,'expired','timeout','Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet','2027-02-24 12:00:00.000000','[["2027-02-20T12:01:00.004000+00:00","waiting","Opened by the event joined.orders 2027-02-19."],["2027-02-20T12:01:00.004000+00:00","waiting","refunds: no joined.refunds event for 2027-02-19 yet"],["2027-02-24T12:00:00+00:00","expired","Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet"]]','2027-02-24 12:00:00.000000','2027-02-24 12:00:00.000000',NULL,2,0,'[{"name":"orders","verdict":"met","value":5,"detail":"5 from 1 event","checked_at":"2027-02-24T12:00:00+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-19 yet","checked_at":"2027-02-24T12:00:00+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-02-24 12:00:00.000000',NULL);
INSERT INTO "decisions" VALUES(6,'cleaning','sales',1,'2027-02-25','2027-02-24 16:00:00.000000','2027-02-25 16:00:00.000000','2027-02-24 16:00:00.000000',1,1,'schedule','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000',NULL,'succeeded','run_succeeded','cleaning succeeded.','2027-02-25 11:01:00.000000','[["2027-02-25T11:00:00+00:00","waiting","Opened by the tick at 2027-02-25T11:00:00Z."],["2027-02-25T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-02-25T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-02-25T11:01:00+00:00","succeeded","cleaning succeeded."]]','2027-02-25 11:00:00.000000','2027-02-25 11:01:00.000000',NULL,5,0,'[{"name":"rows","verdict":"met","value":30,"detail":"30 (at least 10)","checked_at":"2027-02-25T11:00:00+00:00","min":10,"readings":{"66e97f9d83629449fa9c":30}}]',NULL,NULL,0,0.0,NULL,'default','cleaning','dagcue__cleaning__2027-02-25__1','{"day":"2027-02-25","rows":30}','2027-02-25 00:00:00.000000',0,NULL,0,'2027-02-25 11:00:00.000000',NULL,'success','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000','2027-02-25 11:01:00.000000',NULL,NULL,0,'2027-02-25 11:00:00.000000',NULL);
INSERT INTO "decisions" VALUES(7,'cleaning','sales',1,'2027-02-26','2027-02-25 16:00:00.000000','2027-02-26 16:00:00.000000','2027-02-25 16:00:00.000000',1,1,'schedule','2027-02-26 11:00:00.000000','2027-02-26 11:00:00.000000',NULL,'skipped','condition_unmet','rows: 5, needs at least 10','2027-02-26 11:00:00.000000','[["2027-02-26T11:00:00+00:00","waiting","Opened by the tick at 2027-02-26T11:00:00Z."],["2027-02-26T11:00:00+00:00","skipped","rows: 5, needs at least 10"]]','2027-02-26 11:00:00.000000','2027-02-26 11:00:00.000000',NULL,2,0,'[{"name":"rows","verdict":"unmet","value":5,"detail":"5, needs at least 10","checked_at":"2027-02-26T11:00:00+00:00","min":10,"readings":{"26e5b258de8668c987c1":5}}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-02-26 11:00:00.000000',NULL);
INSERT INTO "decisions" VALUES(8,'cleaning','sales',2,'2027-03-01','2027-02-28 16:00:00.000000','2027-03-01 16:00:00.000000','2027-02-28 16:00:00.000000',1,1,'schedule','2027-03-01 11:00:00.000000','2027-03-01 11:00:00.000000',NULL,'launched','run_running','cleaning is running.','2027-03-01 11:01:00.004000','[["2027-03-01T11:00:00+00:00","waiting","Opened by the tick at 2027-03-01T11:00:00Z."],["2027-03-01T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-03-01T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","launched","cleaning is running."]]','2027-03-01 11:00:00.000000',NULL,NULL,5,0,'[{"name":"rows","verdict":"met","value":40,"detail":"40 (at least 20)","checked_at":"2027-03-01T11:00:00+00:00","min":20,"readings":{"3c842f7fee6f00583083":40}}]',NULL,NULL,0,0.0,NULL,'default','cleaning','dagcue__cleaning__2027-03-01__1','{"day":"2027-03-01","rows":40}','2027-03-01 00:00:00.000000',0,NULL,0,'2027-03-01 11:00:00.000000','running','running','2027-03-01 11:00:00.000000','2027-03-01 11:00:00.001000',NULL,'2027-03-01 11:01:00.004000',NULL,NULL,0,'2027-03-01 11:00:00.000000',NULL);
INSERT INTO "decisions" VALUES(9,'noted','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:00:00.004000',NULL,NULL,'succeeded','run_succeeded','noted succeeded.','2027-03-01 11:01:00.004000','[["2027-03-01T11:00:00.004000+00:00","waiting","Opened by the event noted 2027-02-28."],["2027-03-01T11:00:00.004000+00:00","ready","All conditions are met. Launching noted."],["2027-03-01T11:00:00.004000+00:00","launched","noted is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","succeeded","noted succeeded."],["2027-03-01T11:01:00.005000+00:00","succeeded","Correction: the event noted correction came after the decision."]]','2027-03-01 11:00:00.004000','2027-03-01 11:01:00.004000',NULL,5,0,'[{"name":"noted","verdict":"met","value":1,"detail":"1 noted event","checked_at":"2027-03-01T11:00:00.004000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:00:00.004000','default','noted','dagcue__noted__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:00:00.004000',NULL,'success','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000','2027-03-01 11:01:00.004000',NULL,NULL,0,'2027-03-01 11:00:00.004000','2027-03-01 11:01:00.005000');
INSERT INTO "decisions" VALUES(10,'rerun','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,0,'event','2027-03-01 11:01:00.006000',NULL,NULL,'succeeded','run_succeeded','rerun succeeded.','2027-03-01 11:02:00.006000','[["2027-03-01T11:01:00.006000+00:00","waiting","Opened by the event rerun 2027-02-28."],["2027-03-01T11:01:00.006000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:01:00.006000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.006000+00:00","succeeded","rerun succeeded."],["2027-03-01T11:02:00.007000+00:00","succeeded","Correction: the event rerun correction came after the decision. Another attempt will follow."]]','2027-03-01 11:01:00.006000','2027-03-01 11:02:00.006000',NULL,5,0,'[{"name":"rerun","verdict":"met","value":1,"detail":"1 rerun event","checked_at":"2027-03-01T11:01:00.006000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:01:00.006000','default','rerun','dagcue__rerun__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:01:00.006000',NULL,'success','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000','2027-03-01 11:02:00.006000',NULL,NULL,0,'2027-03-01 11:01:00.006000',NULL);
INSERT INTO "decisions" VALUES(11,'rerun','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',2,1,'correction','2027-03-01 11:02:00.007000',NULL,NULL,'launched','run_queued','rerun is queued in Airflow.','2027-03-01 11:02:00.007000','[["2027-03-01T11:02:00.007000+00:00","waiting","Opened for a correction to attempt 1."],["2027-03-01T11:02:00.007000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:02:00.007000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.008000+00:00","launched","Correction: the event rerun second-correction came after the decision. Another attempt will follow."]]','2027-03-01 11:02:00.007000',NULL,NULL,4,0,'[{"name":"rerun","verdict":"met","value":2,"detail":"2 rerun events","checked_at":"2027-03-01T11:02:00.007000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:02:00.007000','default','rerun','dagcue__rerun__2027-02-28__2','{}','2027-02-28 00:00:00.000000',0,NULL,1,'2027-03-01 11:02:00.007000','queued','queued','2027-03-01 11:02:00.007000',NULL,NULL,'2027-03-01 11:02:00.007000',NULL,'correction',0,'2027-03-01 11:01:00.006000',NULL);
INSERT INTO "decisions" VALUES(12,'deleted','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.010000',NULL,NULL,'cancelled','rule_deleted','The rule was deleted by admin.','2027-03-01 11:02:00.011000','[["2027-03-01T11:02:00.010000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.010000+00:00","waiting","deleted: no deleted event for 2027-02-28 yet"],["2027-03-01T11:02:00.011000+00:00","cancelled","The rule was deleted by admin."]]','2027-03-01 11:02:00.011000','2027-03-01 11:02:00.011000',NULL,2,0,'[{"name":"deleted","verdict":"unmet","value":0,"detail":"no deleted event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.010000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:02:00.011000',NULL);
INSERT INTO "decisions" VALUES(13,'joined','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:02:00.012000',NULL,NULL,'waiting','condition_unmet','refunds: no joined.refunds event for 2027-02-28 yet','2027-03-01 11:02:00.012000','[["2027-03-01T11:02:00.012000+00:00","waiting","Opened by the event joined.orders 2027-02-28."],["2027-03-01T11:02:00.012000+00:00","waiting","refunds: no joined.refunds event for 2027-02-28 yet"]]',NULL,NULL,'2027-03-02 11:02:00.012000',1,0,'[{"name":"orders","verdict":"met","value":7,"detail":"7 from 1 event","checked_at":"2027-03-01T11:02:00.012000+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.012000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(14,'approved','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.016000',NULL,NULL,'waiting','condition_unmet','ok: needs the approval of an analyst or editor of the team','2027-03-01 11:02:00.016000','[["2027-03-01T11:02:00.016000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.016000+00:00","waiting","ok: needs the approval of an analyst or editor of the team"]]',NULL,NULL,'2027-03-08 11:02:00.016000',1,0,'[{"name":"ok","verdict":"unmet","value":0,"detail":"needs the approval of an analyst or editor of the team","checked_at":"2027-03-01T11:02:00.016000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(15,'downstream','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.017000',NULL,NULL,'waiting','condition_unmet','joined: joined has not succeeded for 2027-02-28 (waiting)','2027-03-01 11:02:00.017000','[["2027-03-01T11:02:00.017000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.017000+00:00","waiting","joined: joined has not succeeded for 2027-02-28 (waiting)"]]',NULL,NULL,'2027-03-02 11:02:00.017000',1,0,'[{"name":"joined","verdict":"unmet","value":0,"detail":"joined has not succeeded for 2027-02-28 (waiting)","checked_at":"2027-03-01T11:02:00.017000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(16,'unknown','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.018000',NULL,NULL,'waiting','condition_unknown','rows: warehouse cannot find its database file','2027-03-01 11:02:00.018000','[["2027-03-01T11:02:00.018000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.018000+00:00","waiting","rows: warehouse cannot find its database file"]]',NULL,NULL,'2027-03-01 11:18:00.000000',6,3,'[{"name":"rows","verdict":"unknown","detail":"warehouse cannot find its database file","checked_at":"2027-03-01T11:14:00.033000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(17,'retried','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:12:00.020000',NULL,NULL,'failed','run_failed','retried failed. Retry 1 of 1 follows in 30m.','2027-03-01 11:13:00.020000','[["2027-03-01T11:12:00.020000+00:00","waiting","Opened by the event retried 2027-02-28."],["2027-03-01T11:12:00.020000+00:00","ready","All conditions are met. Launching retried."],["2027-03-01T11:12:00.020000+00:00","launched","retried is queued in Airflow."],["2027-03-01T11:13:00.020000+00:00","failed","retried failed. Retry 1 of 1 follows in 30m."]]','2027-03-01 11:12:00.020000','2027-03-01 11:13:00.020000','2027-03-01 11:43:00.020000',4,0,'[{"name":"retried","verdict":"met","value":1,"detail":"1 retried event","checked_at":"2027-03-01T11:12:00.020000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:12:00.020000','default','retried','dagcue__retried__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:12:00.020000',NULL,'failed','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000','2027-03-01 11:13:00.020000',NULL,'retries',0,'2027-03-01 11:12:00.020000',NULL);
INSERT INTO "decisions" VALUES(18,'queued','sales',1,'a',NULL,NULL,'2027-03-01 11:13:00.022000',1,1,'event','2027-03-01 11:13:00.022000',NULL,NULL,'launched','run_queued','queued is queued in Airflow.','2027-03-01 11:13:00.022000','[["2027-03-01T11:13:00.022000+00:00","waiting","Opened by the event queued a."],["2027-03-01T11:13:00.022000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.022000+00:00","launched","queued is queued in Airflow."]]','2027-03-01 11:13:00.022000',NULL,NULL,3,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.022000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.022000','default','queued','dagcue__queued__a__1','{}',NULL,0,NULL,NULL,'2027-03-01 11:13:00.022000','queued','queued','2027-03-01 11:13:00.022000',NULL,NULL,'2027-03-01 11:13:00.022000',NULL,NULL,0,'2027-03-01 11:13:00.022000',NULL);
INSERT INTO "decisions" VALUES(19,'queued','sales',1,'b',NULL,NULL,'2027-03-01 11:13:00.023000',1,1,'event','2027-03-01 11:13:00.023000',NULL,NULL,'ready','busy','The rule has 1 unfinished run, which is its max_running.','2027-03-01 11:13:00.023000','[["2027-03-01T11:13:00.023000+00:00","waiting","Opened by the event queued b."],["2027-03-01T11:13:00.023000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.023000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]','2027-03-01 11:13:00.023000',NULL,'2027-03-01 11:15:30.000000',3,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.023000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.023000','default','queued','dagcue__queued__b__1','{}',NULL,0,'rule:queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.023000',NULL);
INSERT INTO "decisions" VALUES(20,'queued','sales',1,'c',NULL,NULL,'2027-03-01 11:13:00.024000',1,1,'event','2027-03-01 11:13:00.024000',NULL,NULL,'ready','busy','The rule has 1 unfinished run, which is its max_running.','2027-03-01 11:13:00.024000','[["2027-03-01T11:13:00.024000+00:00","waiting","Opened by the event queued c."],["2027-03-01T11:13:00.024000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.024000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]','2027-03-01 11:13:00.024000',NULL,NULL,2,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.024000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.024000','default','queued','dagcue__queued__c__1','{}',NULL,0,'rule:queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.024000',NULL);
INSERT INTO "decisions" VALUES(21,'dag-paused','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.026000',NULL,NULL,'ready','dag_paused','The DAG dag-paused is paused in Airflow.','2027-03-01 11:13:00.026000','[["2027-03-01T11:13:00.026000+00:00","waiting","Opened by the event dag-paused 2027-02-28."],["2027-03-01T11:13:00.026000+00:00","ready","All conditions are met. Launching dag-paused."],["2027-03-01T11:13:00.026000+00:00","ready","The DAG dag-paused is paused in Airflow."]]','2027-03-01 11:13:00.026000',NULL,'2027-03-01 11:15:05.000000',4,0,'[{"name":"dag_paused","verdict":"met","value":1,"detail":"1 dag-paused event","checked_at":"2027-03-01T11:13:00.026000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.026000','default','dag-paused','dagcue__dag-paused__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,'state:default/dag-paused',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.026000',NULL);
INSERT INTO "decisions" VALUES(22,'on-hold','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.029000',NULL,NULL,'ready','airflow_held','Launches to Airflow ''spare'' were put on hold by admin.','2027-03-01 11:13:00.029000','[["2027-03-01T11:13:00.029000+00:00","waiting","Opened by the event on-hold 2027-02-27."],["2027-03-01T11:13:00.029000+00:00","ready","All conditions are met. Launching on-hold."],["2027-03-01T11:13:00.029000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."]]','2027-03-01 11:13:00.029000',NULL,'2027-03-01 11:15:30.000000',4,0,'[{"name":"on_hold","verdict":"met","value":1,"detail":"1 on-hold event","checked_at":"2027-03-01T11:13:00.029000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.029000','spare','on-hold','dagcue__on-hold__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,'held:spare',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.029000',NULL);
INSERT INTO "decisions" VALUES(23,'paused','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.031000',NULL,NULL,'ready','rule_paused','The rule is paused.','2027-03-01 11:13:00.033000','[["2027-03-01T11:13:00.031000+00:00","waiting","Opened by the event paused 2027-02-27."],["2027-03-01T11:13:00.031000+00:00","ready","All conditions are met. Launching paused."],["2027-03-01T11:13:00.031000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."],["2027-03-01T11:13:00.033000+00:00","ready","The rule is paused."]]','2027-03-01 11:13:00.031000',NULL,NULL,3,0,'[{"name":"paused","verdict":"met","value":1,"detail":"1 paused event","checked_at":"2027-03-01T11:13:00.031000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.031000','spare','paused','dagcue__paused__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.031000',NULL);
INSERT INTO "decisions" VALUES(24,'paused','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.033000',NULL,NULL,'waiting','rule_paused','The rule is paused.','2027-03-01 11:13:00.033000','[["2027-03-01T11:13:00.033000+00:00","waiting","Opened by the event paused 2027-02-28."],["2027-03-01T11:13:00.033000+00:00","waiting","The rule is paused."]]',NULL,NULL,NULL,1,0,'[{"name":"paused"}]',NULL,NULL,0,0.001,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(25,'filled','sales',1,'2027-02-01','2027-02-01 00:00:00.000000','2027-02-02 00:00:00.000000','2027-02-01 00:00:00.000000',1,1,'backfill','2027-03-01 11:14:00.041000',NULL,1,'succeeded','run_succeeded','filled succeeded.','2027-03-01 11:15:00.042000','[["2027-03-01T11:14:00.041000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:14:00.041000+00:00","ready","All conditions are met. Launching filled."],["2027-03-01T11:14:00.041000+00:00","launched","filled is queued in Airflow."],["2027-03-01T11:15:00.042000+00:00","succeeded","filled succeeded."]]','2027-03-01 11:14:00.041000','2027-03-01 11:15:00.042000',NULL,4,0,'[{"name":"filled","verdict":"met","value":1,"detail":"1 filled event","checked_at":"2027-03-01T11:14:00.041000+00:00"}]',NULL,NULL,0,0.0,NULL,'default','filled','dagcue__filled__2027-02-01__1','{}','2027-02-01 00:00:00.000000',0,NULL,0,'2027-03-01 11:14:00.041000',NULL,'success','2027-03-01 11:14:00.041000','2027-03-01 11:14:00.042000','2027-03-01 11:14:00.042000','2027-03-01 11:15:00.042000',NULL,NULL,0,'2027-03-01 11:14:00.041000',NULL);
INSERT INTO "decisions" VALUES(26,'crashed','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:15:00.043000',NULL,NULL,'ready','launching','All conditions are met. Launching crashed.','2027-03-01 11:15:00.043000','[["2027-03-01T11:15:00.043000+00:00","waiting","Opened by the event crashed 2027-02-27."],["2027-03-01T11:15:00.043000+00:00","ready","All conditions are met. Launching crashed."]]','2027-03-01 11:15:00.043000',NULL,'2027-03-01 11:15:15.043000',2,0,'[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.043000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:15:00.043000','default','crashed','dagcue__crashed__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,NULL,0,'2027-03-01 11:15:00.043000','queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:15:00.043000',NULL);
INSERT INTO "decisions" VALUES(27,'crashed','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:15:00.044000',NULL,NULL,'ready','launching','All conditions are met. Launching crashed.','2027-03-01 11:15:00.044000','[["2027-03-01T11:15:00.044000+00:00","waiting","Opened by the event crashed 2027-02-28."],["2027-03-01T11:15:00.044000+00:00","ready","All conditions are met. Launching crashed."]]','2027-03-01 11:15:00.044000',NULL,'2027-03-01 11:15:15.044000',1,0,'[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.044000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:15:00.044000','default','crashed','dagcue__crashed__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:15:00.044000','queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:15:00.044000',NULL);
INSERT INTO "decisions" VALUES(28,'filled','sales',1,'2027-02-02','2027-02-02 00:00:00.000000','2027-02-03 00:00:00.000000','2027-02-02 00:00:00.000000',1,1,'backfill','2027-03-01 11:15:00.049000',NULL,1,'waiting','condition_unmet','filled: no filled event for 2027-02-02 yet','2027-03-01 11:15:00.049000','[["2027-03-01T11:15:00.049000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:15:00.051000+00:00","waiting","filled: no filled event for 2027-02-02 yet"]]',NULL,NULL,'2027-03-02 11:15:00.049000',1,0,'[{"name":"filled","verdict":"unmet","value":0,"detail":"no filled event for 2027-02-02 yet","checked_at":"2027-03-01T11:15:00.051000+00:00"}]',NULL,NULL,0,60.003,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(29,'filled','sales',1,'2027-02-03','2027-02-03 00:00:00.000000','2027-02-04 00:00:00.000000','2027-02-03 00:00:00.000000',1,1,'backfill','2027-03-01 11:15:00.064000',NULL,1,'waiting','condition_unmet','Not checked yet.','2027-03-01 11:15:00.064000','[["2027-03-01T11:15:00.064000+00:00","waiting","Opened by backfill 1 of admin."]]',NULL,NULL,'2027-03-01 11:15:00.064000',0,0,'[{"name":"filled"}]',NULL,NULL,0,60.003,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
INSERT INTO "decisions" VALUES(30,'fresh','sales',1,'批次 7/a',NULL,NULL,'2027-03-01 11:15:00.066000',1,1,'manual','2027-03-01 11:15:00.066000',NULL,NULL,'waiting','condition_unmet','Not checked yet.','2027-03-01 11:15:00.066000','[["2027-03-01T11:15:00.066000+00:00","waiting","Opened by admin."]]',NULL,NULL,'2027-03-01 11:15:00.066000',0,0,'[{"name":"fresh"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL);
CREATE TABLE deliveries (
	alert BIGINT NOT NULL,
	channel TEXT NOT NULL,
	state TEXT NOT NULL,
	message TEXT,
	attempts INTEGER NOT NULL,
	last_error TEXT,
	due_at DATETIME,
	delivered_at DATETIME,
	CONSTRAINT deliveries_pkey PRIMARY KEY (alert, channel)
);
INSERT INTO "deliveries" VALUES(2,'tickets','delivered',NULL,1,NULL,NULL,'2027-02-25 11:01:00.000000');
INSERT INTO "deliveries" VALUES(3,'tickets','delivered',NULL,1,NULL,NULL,'2027-02-26 11:00:00.000000');
INSERT INTO "deliveries" VALUES(4,'pager','pending',NULL,6,'It answered HTTP 503.','2027-03-01 11:01:00.005000',NULL);
INSERT INTO "deliveries" VALUES(5,'pager','pending',NULL,0,NULL,'2027-03-01 11:02:00.016000',NULL);
INSERT INTO "deliveries" VALUES(8,'pager','pending',NULL,0,NULL,'2027-03-01 11:13:00.020000',NULL);
CREATE TABLE events (
	id TEXT NOT NULL,
	type TEXT NOT NULL,
	time DATETIME NOT NULL,
	partition TEXT,
	data TEXT,
	received_at DATETIME NOT NULL,
	serial INTEGER NOT NULL,
	routed_at DATETIME,
	misses TEXT,
	pruned_at DATETIME,
	CONSTRAINT events_pkey PRIMARY KEY (serial),
	CONSTRAINT events_type_id_key UNIQUE (type, id)
);
INSERT INTO "events" VALUES('first','volume','2027-01-10 12:00:00.002000','2027-01-07',NULL,'2027-01-10 12:00:00.002000',1,'2027-01-10 12:00:00.002000',NULL,'2027-03-01 11:14:00.034000');
INSERT INTO "events" VALUES('second','volume','2027-01-10 12:01:00.003000','2027-01-08',NULL,'2027-01-10 12:01:00.003000',2,'2027-01-10 12:01:00.003000',NULL,'2027-03-01 11:14:00.034000');
INSERT INTO "events" VALUES('d568db1907b26d376ad3fcb959a9f460','volume','2027-01-10 12:02:00.004000','2027-01-09',NULL,'2027-01-10 12:02:00.004000',3,'2027-01-10 12:02:00.004000',NULL,'2027-03-01 11:14:00.034000');
INSERT INTO "events" VALUES('2027-02-19','late','2027-02-20 12:00:00.002000','2027-02-19','{}','2027-02-20 12:00:00.002000',4,'2027-02-20 12:00:00.002000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-19','joined.orders','2027-02-20 12:01:00.004000','2027-02-19','{"rows":5}','2027-02-20 12:01:00.004000',5,'2027-02-20 12:01:00.004000',NULL,NULL);
INSERT INTO "events" VALUES('after-the-window','late','2027-02-24 12:00:00.001000','2027-02-19','{}','2027-02-24 12:00:00.001000',6,'2027-02-24 12:00:00.001000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','noted','2027-03-01 11:00:00.004000','2027-02-28','{}','2027-03-01 11:00:00.004000',7,'2027-03-01 11:00:00.004000',NULL,NULL);
INSERT INTO "events" VALUES('correction','noted','2027-03-01 11:01:00.005000','2027-02-28','{}','2027-03-01 11:01:00.005000',8,'2027-03-01 11:01:00.005000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','rerun','2027-03-01 11:01:00.006000','2027-02-28','{}','2027-03-01 11:01:00.006000',9,'2027-03-01 11:01:00.006000',NULL,NULL);
INSERT INTO "events" VALUES('correction','rerun','2027-03-01 11:02:00.007000','2027-02-28','{}','2027-03-01 11:02:00.007000',10,'2027-03-01 11:02:00.007000',NULL,NULL);
INSERT INTO "events" VALUES('second-correction','rerun','2027-03-01 11:02:00.008000','2027-02-28','{}','2027-03-01 11:02:00.008000',11,'2027-03-01 11:02:00.008000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','joined.orders','2027-03-01 11:02:00.012000','2027-02-28','{"rows":7}','2027-03-01 11:02:00.012000',12,'2027-03-01 11:02:00.012000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','retried','2027-03-01 11:12:00.020000','2027-02-28','{}','2027-03-01 11:12:00.020000',13,'2027-03-01 11:12:00.020000',NULL,NULL);
INSERT INTO "events" VALUES('a','queued','2027-03-01 11:13:00.022000','a','{}','2027-03-01 11:13:00.022000',14,'2027-03-01 11:13:00.022000',NULL,NULL);
INSERT INTO "events" VALUES('b','queued','2027-03-01 11:13:00.023000','b','{}','2027-03-01 11:13:00.023000',15,'2027-03-01 11:13:00.023000',NULL,NULL);
INSERT INTO "events" VALUES('c','queued','2027-03-01 11:13:00.024000','c','{}','2027-03-01 11:13:00.024000',16,'2027-03-01 11:13:00.024000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','dag-paused','2027-03-01 11:13:00.026000','2027-02-28','{}','2027-03-01 11:13:00.026000',17,'2027-03-01 11:13:00.026000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-27','on-hold','2027-03-01 11:13:00.029000','2027-02-27','{}','2027-03-01 11:13:00.029000',18,'2027-03-01 11:13:00.029000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-27','paused','2027-03-01 11:13:00.031000','2027-02-27','{}','2027-03-01 11:13:00.031000',19,'2027-03-01 11:13:00.031000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','paused','2027-03-01 11:13:00.033000','2027-02-28','{}','2027-03-01 11:13:00.033000',20,'2027-03-01 11:13:00.033000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-01','filled','2027-03-01 11:14:00.035000','2027-02-01','{}','2027-03-01 11:14:00.035000',21,'2027-03-01 11:14:00.035000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-03','filled','2027-03-01 11:14:00.036000','2027-02-03','{}','2027-03-01 11:14:00.036000',22,'2027-03-01 11:14:00.036000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-04','filled','2027-03-01 11:14:00.037000','2027-02-04','{}','2027-03-01 11:14:00.037000',23,'2027-03-01 11:14:00.037000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-27','crashed','2027-03-01 11:15:00.043000','2027-02-27','{}','2027-03-01 11:15:00.043000',24,'2027-03-01 11:15:00.043000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','crashed','2027-03-01 11:15:00.044000','2027-02-28','{}','2027-03-01 11:15:00.044000',25,'2027-03-01 11:15:00.044000',NULL,NULL);
INSERT INTO "events" VALUES('for-an-open-decision','fresh','2027-03-01 11:15:00.067000','批次 7/a','{}','2027-03-01 11:15:00.067000',26,NULL,NULL,NULL);
INSERT INTO "events" VALUES('for-no-decision-yet','fresh','2027-03-01 11:15:00.068000','unrouted','{}','2027-03-01 11:15:00.068000',27,NULL,NULL,NULL);
CREATE TABLE followers (
	airflow TEXT NOT NULL,
	due_at DATETIME NOT NULL,
	leased_until DATETIME,
	revision BIGINT NOT NULL,
	read_until DATETIME NOT NULL,
	audited_at DATETIME NOT NULL,
	CONSTRAINT followers_pkey PRIMARY KEY (airflow)
);
INSERT INTO "followers" VALUES('default','2027-03-01 11:15:02.042000',NULL,18,'2027-03-01 11:15:00.000000','2027-03-01 11:15:00.042000');
INSERT INTO "followers" VALUES('spare','2027-03-01 11:15:30.042000',NULL,18,'2027-03-01 11:13:00.042000','2027-01-10 12:00:00.000000');
CREATE TABLE heartbeats (
	worker TEXT NOT NULL,
	at DATETIME NOT NULL,
	CONSTRAINT heartbeats_pkey PRIMARY KEY (worker)
);
INSERT INTO "heartbeats" VALUES('db26d67e7e2b4d20b543ef2d7f9fce0b','2027-03-01 11:14:00.034000');
CREATE TABLE hook_memos (
	hook TEXT NOT NULL,
	kind TEXT NOT NULL,
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	kept_at DATETIME NOT NULL,
	expires_at DATETIME NOT NULL,
	CONSTRAINT hook_memos_pkey PRIMARY KEY (hook, kind, "key")
);
CREATE TABLE matches (
	slot TEXT NOT NULL,
	event BIGINT NOT NULL,
	rule TEXT NOT NULL,
	condition TEXT NOT NULL,
	feeds TEXT NOT NULL,
	time DATETIME NOT NULL,
	received_at DATETIME NOT NULL,
	value TEXT,
	number DOUBLE,
	problem TEXT,
	CONSTRAINT matches_pkey PRIMARY KEY (slot, event)
);
INSERT INTO "matches" VALUES('08bb0e6e0eaab612f7c4:2027-02-19',4,'late','late','2027-02-19','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('1808fe9911ebe10dca02:2027-02-19',5,'joined','orders','2027-02-19','2027-02-20 12:01:00.004000','2027-02-20 12:01:00.004000',NULL,5.0,NULL);
INSERT INTO "matches" VALUES('08bb0e6e0eaab612f7c4:2027-02-19',6,'late','late','2027-02-19','2027-02-24 12:00:00.001000','2027-02-24 12:00:00.001000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('80c667df547db5ac9e28:2027-02-28',7,'noted','noted','2027-02-28','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('80c667df547db5ac9e28:2027-02-28',8,'noted','noted','2027-02-28','2027-03-01 11:01:00.005000','2027-03-01 11:01:00.005000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',9,'rerun','rerun','2027-02-28','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',10,'rerun','rerun','2027-02-28','2027-03-01 11:02:00.007000','2027-03-01 11:02:00.007000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',11,'rerun','rerun','2027-02-28','2027-03-01 11:02:00.008000','2027-03-01 11:02:00.008000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('1808fe9911ebe10dca02:2027-02-28',12,'joined','orders','2027-02-28','2027-03-01 11:02:00.012000','2027-03-01 11:02:00.012000',NULL,7.0,NULL);
INSERT INTO "matches" VALUES('b30c4a3b1bfeee714d0e:2027-02-28',13,'retried','retried','2027-02-28','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:a',14,'queued','queued','a','2027-03-01 11:13:00.022000','2027-03-01 11:13:00.022000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:b',15,'queued','queued','b','2027-03-01 11:13:00.023000','2027-03-01 11:13:00.023000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:c',16,'queued','queued','c','2027-03-01 11:13:00.024000','2027-03-01 11:13:00.024000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('fdf23b6894064f97cdb4:2027-02-28',17,'dag-paused','dag_paused','2027-02-28','2027-03-01 11:13:00.026000','2027-03-01 11:13:00.026000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('954ef29f133132ebd18c:2027-02-27',18,'on-hold','on_hold','2027-02-27','2027-03-01 11:13:00.029000','2027-03-01 11:13:00.029000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('0f7698ae4342658818e7:2027-02-27',19,'paused','paused','2027-02-27','2027-03-01 11:13:00.031000','2027-03-01 11:13:00.031000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('0f7698ae4342658818e7:2027-02-28',20,'paused','paused','2027-02-28','2027-03-01 11:13:00.033000','2027-03-01 11:13:00.033000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-01',21,'filled','filled','2027-02-01','2027-03-01 11:14:00.035000','2027-03-01 11:14:00.035000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-03',22,'filled','filled','2027-02-03','2027-03-01 11:14:00.036000','2027-03-01 11:14:00.036000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-04',23,'filled','filled','2027-02-04','2027-03-01 11:14:00.037000','2027-03-01 11:14:00.037000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('b9b2761560d44c603bfe:2027-02-27',24,'crashed','crashed','2027-02-27','2027-03-01 11:15:00.043000','2027-03-01 11:15:00.043000',NULL,NULL,NULL);
INSERT INTO "matches" VALUES('b9b2761560d44c603bfe:2027-02-28',25,'crashed','crashed','2027-02-28','2027-03-01 11:15:00.044000','2027-03-01 11:15:00.044000',NULL,NULL,NULL);
CREATE TABLE measures (
	name TEXT NOT NULL,
	label TEXT NOT NULL,
	part TEXT NOT NULL,
	value DOUBLE NOT NULL,
	CONSTRAINT measures_pkey PRIMARY KEY (name, label, part)
);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.005',103.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.01',1.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','sum',1.57862658999647464952e-01);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','spare','0.005',4.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','spare','sum',4.52831300003708747681e-03);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','cancelled','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','expired','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','failed','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','launched','sum',12.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','ready','sum',19.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','skipped','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','succeeded','sum',8.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','waiting','sum',30.0);
INSERT INTO "measures" VALUES('dagcue_event_to_launch_seconds','','0.01',9.0);
INSERT INTO "measures" VALUES('dagcue_event_to_launch_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_pruned_total','decisions','sum',3.0);
INSERT INTO "measures" VALUES('dagcue_pruned_total','events','sum',3.0);
INSERT INTO "measures" VALUES('dagcue_ready_to_launch_seconds','','0.01',12.0);
INSERT INTO "measures" VALUES('dagcue_ready_to_launch_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','failed','1',1.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','failed','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','succeeded','1',8.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','succeeded','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_schedule_lag_seconds','','0.01',3.0);
INSERT INTO "measures" VALUES('dagcue_schedule_lag_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.005',3.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.01',1.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.025',2.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','sum',3.87885600000572594581e-02);
INSERT INTO "measures" VALUES('dagcue_source_errors_total','warehouse','sum',3.0);
CREATE TABLE pruned_matches (
	slot TEXT NOT NULL,
	events BIGINT NOT NULL,
	total DOUBLE,
	time DATETIME NOT NULL,
	received_at DATETIME NOT NULL,
	CONSTRAINT pruned_matches_pkey PRIMARY KEY (slot)
);
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-07',1,100.0,'2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000');
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-08',1,110.0,'2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000');
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-09',1,90.0,'2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000');
CREATE TABLE rule_versions (
	rule TEXT NOT NULL,
	version BIGINT NOT NULL,
	document TEXT NOT NULL,
	calendar TEXT,
	author TEXT NOT NULL,
	at DATETIME NOT NULL,
	note TEXT NOT NULL,
	CONSTRAINT rule_versions_pkey PRIMARY KEY (rule, version),
	CONSTRAINT rule_versions_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "rule_versions" VALUES('volume',1,'{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}',NULL,'admin','2027-01-10 12:00:00.001000','Created.');
INSERT INTO "rule_versions" VALUES('late',1,'{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}',NULL,'admin','2027-02-20 12:00:00.001000','Created.');
INSERT INTO "rule_versions" VALUES('joined',1,'{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}',NULL,'admin','2027-02-20 12:01:00.003000','Created.');
INSERT INTO "rule_versions" VALUES('cleaning',1,'{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":10,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}','{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}','admin','2027-02-24 12:00:00.003000','Created.');
INSERT INTO "rule_versions" VALUES('cleaning',2,'{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}','{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}','admin','2027-02-26 11:01:00.001000','Set params.');
INSERT INTO "rule_versions" VALUES('noted',1,'{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}',NULL,'admin','2027-03-01 11:00:00.002000','Created.');
INSERT INTO "rule_versions" VALUES('rerun',1,'{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}',NULL,'admin','2027-03-01 11:00:00.003000','Created.');
INSERT INTO "rule_versions" VALUES('deleted',1,'{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}',NULL,'admin','2027-03-01 11:02:00.009000','Created.');
INSERT INTO "rule_versions" VALUES('approved',1,'{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}',NULL,'admin','2027-03-01 11:02:00.013000','Created.');
INSERT INTO "rule_versions" VALUES('downstream',1,'{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}',NULL,'admin','2027-03-01 11:02:00.014000','Created.');
INSERT INTO "rule_versions" VALUES('unknown',1,'{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}',NULL,'admin','2027-03-01 11:02:00.015000','Created.');
INSERT INTO "rule_versions" VALUES('retried',1,'{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}',NULL,'admin','2027-03-01 11:12:00.019000','Created.');
INSERT INTO "rule_versions" VALUES('queued',1,'{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}',NULL,'admin','2027-03-01 11:13:00.021000','Created.');
INSERT INTO "rule_versions" VALUES('dag-paused',1,'{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}',NULL,'admin','2027-03-01 11:13:00.025000','Created.');
INSERT INTO "rule_versions" VALUES('on-hold',1,'{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}',NULL,'admin','2027-03-01 11:13:00.028000','Created.');
INSERT INTO "rule_versions" VALUES('paused',1,'{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}',NULL,'admin','2027-03-01 11:13:00.030000','Created.');
INSERT INTO "rule_versions" VALUES('filled',1,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.038000','Created.');
INSERT INTO "rule_versions" VALUES('crashed',1,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.039000','Created.');
INSERT INTO "rule_versions" VALUES('fresh',1,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.040000','Created.');
CREATE TABLE rules (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	team TEXT NOT NULL,
	version INTEGER NOT NULL,
	document TEXT NOT NULL,
	calendar_name TEXT,
	calendar TEXT,
	created_at DATETIME NOT NULL,
	deleted_at DATETIME,
	paused_at DATETIME,
	paused_seconds FLOAT NOT NULL,
	next_tick_at DATETIME,
	index_after BIGINT,
	CONSTRAINT rules_pkey PRIMARY KEY (id),
	CONSTRAINT rules_name_key UNIQUE (name)
);
INSERT INTO "rules" VALUES(1,'volume','sales',1,'{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}',NULL,NULL,'2027-01-10 12:00:00.001000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(2,'late','sales',1,'{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}',NULL,NULL,'2027-02-20 12:00:00.001000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(3,'joined','sales',1,'{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}',NULL,NULL,'2027-02-20 12:01:00.003000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(4,'cleaning','sales',2,'{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}','office','{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}','2027-02-24 12:00:00.003000',NULL,NULL,0.0,'2027-03-03 11:00:00.000000',NULL);
INSERT INTO "rules" VALUES(5,'noted','sales',1,'{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}',NULL,NULL,'2027-03-01 11:00:00.002000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(6,'rerun','sales',1,'{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}',NULL,NULL,'2027-03-01 11:00:00.003000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(7,'deleted','sales',1,'{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.009000','2027-03-01 11:02:00.011000',NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(8,'approved','sales',1,'{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.013000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(9,'downstream','sales',1,'{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.014000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(10,'unknown','sales',1,'{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.015000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(11,'retried','sales',1,'{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}',NULL,NULL,'2027-03-01 11:12:00.019000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(12,'queued','sales',1,'{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.021000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(13,'dag-paused','sales',1,'{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.025000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(14,'on-hold','sales',1,'{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.028000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(15,'paused','sales',1,'{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.030000',NULL,'2027-03-01 11:13:00.032000',0.0,NULL,NULL);
INSERT INTO "rules" VALUES(16,'filled','sales',1,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.038000',NULL,NULL,60.003,NULL,NULL);
INSERT INTO "rules" VALUES(17,'crashed','sales',1,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.039000',NULL,NULL,0.0,NULL,NULL);
INSERT INTO "rules" VALUES(18,'fresh','sales',1,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.040000',NULL,NULL,0.0,NULL,NULL);
CREATE TABLE sessions (
	hash TEXT NOT NULL,
	name TEXT NOT NULL,
	kind TEXT NOT NULL,
	proof TEXT NOT NULL,
	groups TEXT NOT NULL,
	role TEXT,
	expires_at DATETIME NOT NULL,
	CONSTRAINT sessions_pkey PRIMARY KEY (hash)
);
INSERT INTO "sessions" VALUES('a087b170cb84b639f007cdf3d9fc52a41b76693ec67375188cc0cef57b93fb37','ana','token','268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d','[]',NULL,'2027-03-01 23:14:00.034000');
CREATE TABLE signals (
	id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	topic TEXT NOT NULL,
	at DATETIME NOT NULL,
	facts TEXT NOT NULL,
	token TEXT,
	routed_at DATETIME,
	CONSTRAINT signals_pkey PRIMARY KEY (id),
	CONSTRAINT signals_topic_token_key UNIQUE (topic, token)
);
CREATE TABLE subscriptions (
	kind TEXT NOT NULL,
	topic TEXT NOT NULL,
	rule TEXT NOT NULL,
	CONSTRAINT subscriptions_pkey PRIMARY KEY (kind, topic, rule),
	CONSTRAINT subscriptions_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "subscriptions" VALUES('event','volume','volume');
INSERT INTO "subscriptions" VALUES('event','late','late');
INSERT INTO "subscriptions" VALUES('event','joined.refunds','joined');
INSERT INTO "subscriptions" VALUES('event','joined.orders','joined');
INSERT INTO "subscriptions" VALUES('tasks','','cleaning');
INSERT INTO "subscriptions" VALUES('event','noted','noted');
INSERT INTO "subscriptions" VALUES('event','rerun','rerun');
INSERT INTO "subscriptions" VALUES('rule','joined','downstream');
INSERT INTO "subscriptions" VALUES('event','retried','retried');
INSERT INTO "subscriptions" VALUES('event','queued','queued');
INSERT INTO "subscriptions" VALUES('event','dag-paused','dag-paused');
INSERT INTO "subscriptions" VALUES('event','on-hold','on-hold');
INSERT INTO "subscriptions" VALUES('event','paused','paused');
INSERT INTO "subscriptions" VALUES('event','filled','filled');
INSERT INTO "subscriptions" VALUES('event','crashed','crashed');
INSERT INTO "subscriptions" VALUES('event','fresh','fresh');
CREATE TABLE sweeps (
	kind TEXT NOT NULL,
	began_at DATETIME NOT NULL,
	at DATETIME NOT NULL,
	row_id BIGINT NOT NULL,
	CONSTRAINT sweeps_pkey PRIMARY KEY (kind)
);
INSERT INTO "sweeps" VALUES('decisions','2027-03-01 11:14:00.034000','2027-01-10 12:03:00.004000',3);
INSERT INTO "sweeps" VALUES('events','2027-03-01 11:14:00.034000','2027-01-10 12:02:00.004000',3);
INSERT INTO "sweeps" VALUES('signals','2027-03-01 11:14:00.034000','1970-01-01 00:00:00.000000',0);
INSERT INTO "sweeps" VALUES('alerts','2027-03-01 11:14:00.034000','1970-01-01 00:00:00.000000',0);
CREATE TABLE tokens (
	id INTEGER NOT NULL,
	hash TEXT NOT NULL,
	name TEXT NOT NULL,
	role TEXT NOT NULL,
	teams TEXT NOT NULL,
	events TEXT NOT NULL,
	expires_at DATETIME,
	created_by TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	CONSTRAINT tokens_pkey PRIMARY KEY (id),
	CONSTRAINT tokens_hash_key UNIQUE (hash),
	CONSTRAINT tokens_name_key UNIQUE (name)
);
INSERT INTO "tokens" VALUES(1,'268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d','ana','analyst','["sales"]','[]',NULL,'admin','2027-03-01 11:14:00.034000');
CREATE INDEX alerts_by_age ON alerts (at);
CREATE INDEX alerts_by_decision ON alerts (decision);
CREATE INDEX alerts_by_kind ON alerts (kind, id);
CREATE INDEX alerts_by_rule ON alerts (rule, id);
CREATE INDEX alerts_by_team ON alerts (team, id);
CREATE INDEX alerts_troubles ON alerts (rule, partition) WHERE trouble IS NOT NULL;
CREATE INDEX audit_by_subject ON audit (subject, id);
CREATE INDEX audit_by_team ON audit (team, id);
CREATE INDEX blocks_by_rule ON blocks (rule);
CREATE INDEX blocks_due ON blocks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deadline_watches_due ON deadline_watches (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deadlines_due ON deadlines (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deadlines_spent ON deadlines (changed_at) WHERE due_at IS NULL;
CREATE INDEX deliveries_due ON deliveries (channel, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX events_by_type ON events (type, serial);
CREATE INDEX events_unpruned ON events (received_at) WHERE routed_at IS NOT NULL AND pruned_at IS NULL;
CREATE INDEX events_unrouted ON events (received_at) WHERE routed_at IS NULL;
CREATE INDEX hook_memos_by_expiry ON hook_memos (expires_at);
CREATE INDEX matches_by_decision ON matches (rule, feeds);
CREATE INDEX matches_by_event ON matches (event);
CREATE INDEX rules_due ON rules (next_tick_at) WHERE paused_at IS NULL;
CREATE INDEX rules_indexing ON rules (index_after) WHERE index_after IS NOT NULL;
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
CREATE INDEX signals_unrouted ON signals (id) WHERE routed_at IS NULL;
CREATE INDEX backfills_due ON backfills (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX decisions_backfill ON decisions (backfill_id, state) WHERE backfill_id IS NOT NULL;
CREATE INDEX decisions_by_rule ON decisions (rule, id);
CREATE INDEX decisions_by_state ON decisions (state, id);
CREATE INDEX decisions_by_team ON decisions (team, id);
CREATE INDEX decisions_due ON decisions (state, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX decisions_gates ON decisions (gate, team, due_at) WHERE gate IS NOT NULL;
CREATE UNIQUE INDEX decisions_logical_date ON decisions (airflow, dag, logical_date, logical_offset) WHERE logical_offset IS NOT NULL;
CREATE INDEX decisions_open ON decisions (reason, state, team, rule) WHERE state IN ('waiting', 'ready', 'launched');
CREATE INDEX decisions_runs ON decisions (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX decisions_sequels ON decisions (due_at) WHERE sequel IS NOT NULL;
CREATE INDEX decisions_sequence ON decisions (rule, sequence_at);
CREATE INDEX decisions_slots ON decisions (airflow) WHERE slot IS NOT NULL;
CREATE INDEX decisions_unanswered ON decisions (ended_at) WHERE (state || '') IN ('failed', 'expired') AND latest AND sequel IS NULL;
CREATE INDEX decisions_unpruned ON decisions (ended_at) WHERE ended_at IS NOT NULL AND history IS NOT NULL;
CREATE INDEX decisions_unsettled ON decisions (rule, sequence_at) WHERE state IN ('waiting', 'ready', 'launched', 'failed', 'expired');
CREATE INDEX subscriptions_by_rule ON subscriptions (rule);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('alerts',8);
COMMIT;
