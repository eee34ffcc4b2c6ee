BEGIN TRANSACTION;
CREATE TABLE airflows (
	name TEXT NOT NULL,
	held_by TEXT,
	held_at DATETIME,
	paced_until DATETIME NOT NULL,
	served TEXT NOT NULL, stops_json TEXT, stops_due_at DATETIME,
	CONSTRAINT airflows_pkey PRIMARY KEY (name)
);
INSERT INTO "airflows" VALUES('default',NULL,NULL,'2027-03-01 11:15:00.053001','["sales"]',NULL,NULL);
INSERT INTO "airflows" VALUES('spare','admin','2027-03-01 11:13:00.027000','2027-01-10 12:00:00.000000','[]','{"items": [{"starts_at": "2027-03-01T11:13:00.027000Z", "ends_at": null, "reason": null, "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:13:00.027000Z", "last_id": 1}',NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0019');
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
	trouble TEXT, member TEXT DEFAULT '' NOT NULL, member_keys TEXT, root_causes TEXT, untraced BOOLEAN,
	CONSTRAINT alerts_rule_kind_cause_key UNIQUE (rule, kind, cause)
);
INSERT INTO "alerts" VALUES(1,'expired','sales','joined','2027-02-19',5,'joined for 2027-02-19 expired. Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet','2027-02-24 12:00:00.000000','5/2','outcome','',NULL,'[{"id":"912373cfe321857fc167","kind":"input","rule":"joined","partition":"2027-02-19","member":null,"decision":5,"condition":"refunds","message":"joined for 2027-02-19 expired. refunds: no joined.refunds event for 2027-02-19 yet","path":["joined"]}]',NULL);
INSERT INTO "alerts" VALUES(2,'task_succeeded','sales','cleaning','2027-02-25',6,'cleaning for 2027-02-25 in cleaning: the task work succeeded.
https://airflow.example.com/dags/cleaning/runs/dagcue__cleaning__2027-02-25__1/tasks/work','2027-02-25 11:01:00.000000','6/work/1',NULL,'',NULL,NULL,NULL);
INSERT INTO "alerts" VALUES(3,'skipped','sales','cleaning','2027-02-26',7,'cleaning for 2027-02-26 was skipped. rows: 5, needs at least 10','2027-02-26 11:00:00.000000','7/2',NULL,'',NULL,NULL,NULL);
INSERT INTO "alerts" VALUES(4,'correction','sales','noted','2027-02-28',9,'noted for 2027-02-28 has a correction: the event noted correction came after the decision. To run it again, retry.','2027-03-01 11:01:00.005000','9/',NULL,'',NULL,NULL,NULL);
INSERT INTO "alerts" VALUES(5,'approval_needed','sales','approved','2027-02-28',14,'approved for 2027-02-28 is waiting for a person. ok: needs the approval of an analyst or editor of the team','2027-03-01 11:02:00.016000','14/',NULL,'',NULL,NULL,NULL);
INSERT INTO "alerts" VALUES(6,'deadline_missed','sales','unknown','2027-02-28',16,'unknown for 2027-02-28 missed the deadline soon: it had not succeeded by 2027-03-01 11:07 UTC. Its state is waiting: rows: warehouse cannot find its database file','2027-03-01 11:12:00.018000','soon/2027-02-28/2027-03-01T11:07:00.018000Z','deadline/soon','',NULL,'[{"id":"4134fbe72c236ba6d95e","kind":"fault","rule":"unknown","partition":"2027-02-28","member":null,"decision":16,"condition":"rows","message":"unknown for 2027-02-28 is waiting. rows: warehouse cannot find its database file","path":["unknown"]}]',NULL);
INSERT INTO "alerts" VALUES(7,'blocked','sales','unknown','2027-02-28',16,'unknown for 2027-02-28 has been blocked since 2027-03-01T11:02:00Z. rows: warehouse cannot find its database file','2027-03-01 11:12:00.018000','16/2027-03-01 11:02:00.018000+00:00','blocked','',NULL,'[{"id":"4134fbe72c236ba6d95e","kind":"fault","rule":"unknown","partition":"2027-02-28","member":null,"decision":16,"condition":"rows","message":"unknown for 2027-02-28 is waiting. rows: warehouse cannot find its database file","path":["unknown"]}]',NULL);
INSERT INTO "alerts" VALUES(8,'failed','sales','retried','2027-02-28',17,'retried for 2027-02-28 failed. retried failed. Retry 1 of 1 follows in 30m.
Failed task work: https://airflow.example.com/dags/retried/runs/dagcue__retried__2027-02-28__1/tasks/work','2027-03-01 11:13:00.020000','17/4','outcome','',NULL,'[{"id":"d4458adc1b766c33ab36","kind":"failed","rule":"retried","partition":"2027-02-28","member":null,"decision":17,"condition":null,"message":"retried for 2027-02-28 failed. retried failed. Retry 1 of 1 follows in 30m.","path":["retried"]}]',NULL);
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
INSERT INTO "audit" VALUES(25,'2027-03-01 11:14:00.034000','admin','rule.created','tenants','sales',NULL,'{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}');
INSERT INTO "audit" VALUES(26,'2027-03-01 11:14:00.035000','admin','rule.created','all-tenants','sales',NULL,'{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}');
INSERT INTO "audit" VALUES(27,'2027-03-01 11:14:00.036000','admin','rule.created','planned','sales',NULL,'{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}');
INSERT INTO "audit" VALUES(28,'2027-03-01 11:14:00.037000','admin','decision.opened','tenants','sales',NULL,'{"partition":"2027-02-28","members":"all"}');
INSERT INTO "audit" VALUES(29,'2027-03-01 11:14:00.038000','admin','decision.opened','all-tenants','sales',NULL,'{"id":27,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(30,'2027-03-01 11:14:00.039000','admin','decision.opened','planned','sales',NULL,'{"id":28,"partition":"2027-02-28","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
INSERT INTO "audit" VALUES(31,'2027-03-01 11:14:00.040000','admin','rule.paused','planned','sales','{"paused":false}','{"paused":true,"until":"2027-03-02T06:00:00Z","reason":"A planned move"}');
INSERT INTO "audit" VALUES(32,'2027-03-01 11:14:00.041000','admin','calendar.saved','retail',NULL,NULL,'{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}');
INSERT INTO "audit" VALUES(33,'2027-03-01 11:14:00.042000','admin','rule.created','fiscal','sales',NULL,'{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}');
INSERT INTO "audit" VALUES(34,'2027-03-01 11:14:00.043000','admin','token.created','ana',NULL,NULL,'{"role":"analyst","teams":["sales"],"events":[],"expires_at":null}');
INSERT INTO "audit" VALUES(35,'2027-03-01 11:14:00.047000','admin','rule.created','filled','sales',NULL,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}');
INSERT INTO "audit" VALUES(36,'2027-03-01 11:14:00.048000','admin','rule.created','crashed','sales',NULL,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}');
INSERT INTO "audit" VALUES(37,'2027-03-01 11:14:00.049000','admin','rule.created','fresh','sales',NULL,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}');
INSERT INTO "audit" VALUES(38,'2027-03-01 11:14:00.050000','admin','backfill.started','filled','sales',NULL,'{"id":1,"rule":"filled","first":"2027-02-01","last":"2027-02-04","rerun":"none","max_running":1,"partitions":4}');
INSERT INTO "audit" VALUES(39,'2027-03-01 11:14:00.051000','admin','rule.paused','filled','sales','{"paused":false}','{"paused":true}');
INSERT INTO "audit" VALUES(40,'2027-03-01 11:15:00.054000','admin','rule.resumed','filled','sales','{"paused":true}','{"paused":false}');
INSERT INTO "audit" VALUES(41,'2027-03-01 11:15:00.090000','admin','decision.opened','fresh','sales',NULL,'{"id":35,"partition":"批次 7/a","attempt":1,"state":"waiting","forced":false,"approved_by":[]}');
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
	due_at DATETIME, members TEXT, sizes TEXT,
	CONSTRAINT backfills_pkey PRIMARY KEY (id),
	CONSTRAINT backfills_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "backfills" VALUES(1,'filled','2027-02-01','2027-02-04','none',1,'["2027-02-01","2027-02-02","2027-02-03","2027-02-04"]',3,'running','admin','2027-03-01 11:14:00.050000',NULL,'2027-03-01 11:15:10.088000',NULL,NULL);
CREATE TABLE backlog (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	queue TEXT NOT NULL,
	team TEXT NOT NULL,
	kind TEXT NOT NULL,
	topic TEXT NOT NULL,
	owner TEXT,
	items TEXT NOT NULL,
	since DATETIME NOT NULL,
	due_at DATETIME NOT NULL,
	only_rule TEXT,
	after_rule TEXT NOT NULL,
	except_rules TEXT,
	failures INTEGER NOT NULL
);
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
INSERT INTO "calendars" VALUES(2,'retail','{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}');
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
INSERT INTO "channels" VALUES('pager','2027-03-01 11:15:32.051000',12,6,'It answered HTTP 503.','2027-01-10 12:00:00.000000');
INSERT INTO "channels" VALUES('tickets','2027-02-26 11:00:00.000000',4,0,NULL,'2027-01-10 12:00:00.000000');
CREATE TABLE check_leases (
	decision BIGINT NOT NULL,
	revision BIGINT NOT NULL,
	rule_version INTEGER NOT NULL,
	read_at DATETIME NOT NULL,
	expires_at DATETIME,
	overtaken BOOLEAN NOT NULL,
	CONSTRAINT check_leases_pkey PRIMARY KEY (decision)
);
INSERT INTO "check_leases" VALUES(6,1,1,'2027-02-25 11:00:00.000000',NULL,0);
INSERT INTO "check_leases" VALUES(7,1,1,'2027-02-26 11:00:00.000000',NULL,0);
INSERT INTO "check_leases" VALUES(8,1,2,'2027-03-01 11:00:00.000000',NULL,0);
INSERT INTO "check_leases" VALUES(16,5,1,'2027-03-01 11:14:00.033000',NULL,0);
CREATE TABLE clock_spans (
	id INTEGER NOT NULL,
	began_at DATETIME NOT NULL,
	ended_at DATETIME NOT NULL,
	repaired BOOLEAN NOT NULL,
	CONSTRAINT clock_spans_pkey PRIMARY KEY (id)
);
INSERT INTO "clock_spans" VALUES(1,'2027-01-10 12:00:00.000000','2027-01-10 12:01:00.002000',0);
INSERT INTO "clock_spans" VALUES(2,'2027-01-10 12:02:00.003000','2027-01-10 12:02:00.003000',0);
INSERT INTO "clock_spans" VALUES(3,'2027-01-10 12:03:00.004000','2027-01-10 12:03:00.004000',0);
INSERT INTO "clock_spans" VALUES(4,'2027-02-20 12:00:00.000000','2027-02-20 12:00:00.000000',0);
INSERT INTO "clock_spans" VALUES(5,'2027-02-20 12:01:00.002000','2027-02-20 12:01:00.002000',0);
INSERT INTO "clock_spans" VALUES(6,'2027-02-24 12:00:00.000000','2027-02-24 12:00:00.000000',0);
INSERT INTO "clock_spans" VALUES(7,'2027-02-25 11:00:00.000000','2027-02-25 11:01:00.000000',0);
INSERT INTO "clock_spans" VALUES(8,'2027-02-26 11:00:00.000000','2027-02-26 11:01:00.000000',0);
INSERT INTO "clock_spans" VALUES(9,'2027-03-01 11:00:00.000000','2027-03-01 11:00:00.000000',0);
INSERT INTO "clock_spans" VALUES(10,'2027-03-01 11:01:00.004000','2027-03-01 11:01:00.004000',0);
INSERT INTO "clock_spans" VALUES(11,'2027-03-01 11:02:00.006000','2027-03-01 11:02:00.006000',0);
INSERT INTO "clock_spans" VALUES(12,'2027-03-01 11:12:00.018000','2027-03-01 11:12:00.018000',0);
INSERT INTO "clock_spans" VALUES(13,'2027-03-01 11:13:00.020000','2027-03-01 11:13:00.020000',0);
INSERT INTO "clock_spans" VALUES(14,'2027-03-01 11:14:00.033000','2027-03-01 11:14:00.033000',0);
INSERT INTO "clock_spans" VALUES(15,'2027-03-01 11:15:00.051000','2027-03-01 11:15:00.051000',0);
CREATE TABLE dead_letters (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	queue TEXT NOT NULL,
	message_id TEXT NOT NULL,
	reason TEXT NOT NULL,
	size BIGINT NOT NULL,
	kept_bytes INTEGER NOT NULL,
	sent_at DATETIME,
	received_at DATETIME NOT NULL,
	headers TEXT NOT NULL,
	body BLOB,
	CONSTRAINT dead_letters_queue_message_id_key UNIQUE (queue, message_id)
);
INSERT INTO "dead_letters" VALUES(1,'loads','unreadable','line 1: this is not UTF-8 text. Save it as UTF-8.',12,12,NULL,'2027-03-01 11:14:00.042000','{}',X'E4B88DE698AF204A534F4EFF');
CREATE TABLE deadline_watches (
	rule TEXT NOT NULL,
	name TEXT NOT NULL,
	expects_at DATETIME NOT NULL,
	due_at DATETIME,
	CONSTRAINT deadline_watches_pkey PRIMARY KEY (rule, name)
);
INSERT INTO "deadline_watches" VALUES('cleaning','by-nine','2027-02-24 12:00:00.003000','2027-03-03 13:00:00.000000');
CREATE TABLE "deadlines" (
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
	member TEXT DEFAULT '' NOT NULL,
	team TEXT DEFAULT '' NOT NULL,
	CONSTRAINT deadlines_pkey PRIMARY KEY (rule, partition, member, name)
);
INSERT INTO "deadlines" VALUES('cleaning','2027-02-25','by-nine','succeeded','at',1,'met','2027-02-25 13:00:00.000000','2027-02-25 13:00:00.000000',NULL,NULL,'2027-02-25 11:01:00.000000','','sales');
INSERT INTO "deadlines" VALUES('cleaning','2027-02-26','by-nine','succeeded','at',1,'excused','2027-02-26 13:00:00.000000','2027-02-26 13:00:00.000000',NULL,'A guard skipped the decision.','2027-02-26 11:00:00.000000','','sales');
INSERT INTO "deadlines" VALUES('cleaning','2027-03-01','by-nine','succeeded','at',1,'pending','2027-03-01 13:00:00.000000','2027-03-01 13:00:00.000000','2027-03-01 13:00:00.000000',NULL,'2027-03-01 11:00:00.000000','','sales');
INSERT INTO "deadlines" VALUES('unknown','2027-02-28','soon','succeeded','opened',1,'missed','2027-03-01 11:02:00.018000','2027-03-01 11:07:00.018000',NULL,NULL,'2027-03-01 11:12:00.018000','','sales');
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
	corrected_at DATETIME, checked_at DATETIME, late_input_at DATETIME, due_since DATETIME, partition_key TEXT, member TEXT DEFAULT '' NOT NULL, member_fields TEXT, bulk_request TEXT, awaits TEXT, met_at TEXT, last_input TEXT, shadow_dag TEXT,
	CONSTRAINT decisions_pkey PRIMARY KEY (id),
	CONSTRAINT decisions_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name),
	CONSTRAINT decisions_partition_rule_member_attempt_key UNIQUE ("partition", rule, member, attempt)
);
INSERT INTO "decisions" VALUES(1,'volume','sales',1,'2027-01-07','2027-01-07 00:00:00.000000','2027-01-08 00:00:00.000000','2027-01-07 00:00:00.000000',1,1,'event','2027-01-10 12:00:00.002000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:01:00.002000',NULL,'2027-01-10 12:00:00.002000','2027-01-10 12:01:00.002000',NULL,5,0,'[{"name":"volume","verdict":"met","value":100,"detail":"100 from 1 event, too few earlier values to know what is usual (0 of 3)","checked_at":"2027-01-10T12:00:00.002000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:00:00.002000','default','volume','dagcue__volume__2027-01-07__1',NULL,'2027-01-07 00:00:00.000000',0,NULL,0,'2027-01-10 12:00:00.002000',NULL,'success','2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000','2027-01-10 12:01:00.002000',NULL,NULL,0,'2027-01-10 12:00:00.002000',NULL,'2027-01-10 12:00:00.002000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"volume":"2027-01-10T12:00:00.002000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(2,'volume','sales',1,'2027-01-08','2027-01-08 00:00:00.000000','2027-01-09 00:00:00.000000','2027-01-08 00:00:00.000000',1,1,'event','2027-01-10 12:01:00.003000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:02:00.003000',NULL,'2027-01-10 12:01:00.003000','2027-01-10 12:02:00.003000',NULL,5,0,'[{"name":"volume","verdict":"met","value":110,"detail":"110 from 1 event, too few earlier values to know what is usual (1 of 3)","checked_at":"2027-01-10T12:01:00.003000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:01:00.003000','default','volume','dagcue__volume__2027-01-08__1',NULL,'2027-01-08 00:00:00.000000',0,NULL,0,'2027-01-10 12:01:00.003000',NULL,'success','2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000','2027-01-10 12:02:00.003000',NULL,NULL,0,'2027-01-10 12:01:00.003000',NULL,'2027-01-10 12:01:00.003000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"volume":"2027-01-10T12:01:00.003000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(3,'volume','sales',1,'2027-01-09','2027-01-09 00:00:00.000000','2027-01-10 00:00:00.000000','2027-01-09 00:00:00.000000',1,1,'event','2027-01-10 12:02:00.004000',NULL,NULL,'succeeded','run_succeeded','volume succeeded.','2027-01-10 12:03:00.004000',NULL,'2027-01-10 12:02:00.004000','2027-01-10 12:03:00.004000',NULL,5,0,'[{"name":"volume","verdict":"met","value":90,"detail":"90 from 1 event, too few earlier values to know what is usual (2 of 3)","checked_at":"2027-01-10T12:02:00.004000+00:00"}]',NULL,NULL,0,0.0,'2027-01-10 12:02:00.004000','default','volume','dagcue__volume__2027-01-09__1',NULL,'2027-01-09 00:00:00.000000',0,NULL,0,'2027-01-10 12:02:00.004000',NULL,'success','2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000','2027-01-10 12:03:00.004000',NULL,NULL,0,'2027-01-10 12:02:00.004000',NULL,'2027-01-10 12:02:00.004000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"volume":"2027-01-10T12:02:00.004000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(4,'late','sales',1,'2027-02-19','2027-02-19 00:00:00.000000','2027-02-20 00:00:00.000000','2027-02-19 00:00:00.000000',1,1,'event','2027-02-20 12:00:00.002000',NULL,NULL,'succeeded','run_succeeded','late succeeded.','2027-02-20 12:01:00.002000','[["2027-02-20T12:00:00.002000+00:00","waiting","Opened by the event late 2027-02-19."],["2027-02-20T12:00:00.002000+00:00","ready","All conditions are met. Launching late."],["2027-02-20T12:00:00.002000+00:00","launched","late is queued in Airflow."],["2027-02-20T12:01:00.002000+00:00","succeeded","late succeeded."],["2027-02-24T12:00:00.001000+00:00","succeeded","Late input came after the 3d for corrections, and did nothing."]]','2027-02-20 12:00:00.002000','2027-02-20 12:01:00.002000',NULL,5,0,'[{"name":"late","verdict":"met","value":1,"detail":"1 late event","checked_at":"2027-02-20T12:00:00.002000+00:00"}]',NULL,NULL,0,0.0,'2027-02-20 12:00:00.002000','default','late','dagcue__late__2027-02-19__1','{}','2027-02-19 00:00:00.000000',0,NULL,0,'2027-02-20 12:00:00.002000',NULL,'success','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000','2027-02-20 12:01:00.002000',NULL,NULL,0,'2027-02-20 12:00:00.002000',NULL,'2027-02-20 12:00:00.002000','2027-02-24 12:00:00.001000',NULL,NULL,'',NULL,NULL,NULL,'{"late":"2027-02-20T12:00:00.002000+00:00"}','late',NULL);
INSERT INTO "decisions" VALUES(5,'joined','sales',1,'2027-02-19','2027-02-19 00:00:00.000000','2027-02-20 00:00:00.000000','2027-02-19 00:00:00.000000',1,1,'event','2027-02-20 12:01:00.004000',NULL,NULL,'expired','timeout','Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet','2027-02-24 12:00:00.000000','[["2027-02-20T12:01:00.004000+00:00","waiting","Opened by the event joined.orders 2027-02-19."],["2027-02-20T12:01:00.004000+00:00","waiting","refunds: no joined.refunds event for 2027-02-19 yet"],["2027-02-24T12:00:00+00:00","expired","Timed out after 1d. refunds: no joined.refunds event for 2027-02-19 yet"]]','2027-02-24 12:00:00.000000','2027-02-24 12:00:00.000000',NULL,2,0,'[{"name":"orders","verdict":"met","value":5,"detail":"5 from 1 event","checked_at":"2027-02-24T12:00:00+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-19 yet","checked_at":"2027-02-24T12:00:00+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-02-24 12:00:00.000000',NULL,'2027-02-24 12:00:00.000000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"orders":"2027-02-20T12:01:00.004000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(6,'cleaning','sales',1,'2027-02-25','2027-02-24 16:00:00.000000','2027-02-25 16:00:00.000000','2027-02-24 16:00:00.000000',1,1,'schedule','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000',NULL,'succeeded','run_succeeded','cleaning succeeded.','2027-02-25 11:01:00.000000','[["2027-02-25T11:00:00+00:00","waiting","Opened by the tick at 2027-02-25T11:00:00Z."],["2027-02-25T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-02-25T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-02-25T11:01:00+00:00","succeeded","cleaning succeeded."]]','2027-02-25 11:00:00.000000','2027-02-25 11:01:00.000000',NULL,5,0,'[{"name":"rows","verdict":"met","value":30,"detail":"30 (at least 10)","checked_at":"2027-02-25T11:00:00+00:00","min":10,"readings":{"66e97f9d83629449fa9c":30}}]',NULL,NULL,0,0.0,NULL,'default','cleaning','dagcue__cleaning__2027-02-25__1','{"day":"2027-02-25","rows":30}','2027-02-25 00:00:00.000000',0,NULL,0,'2027-02-25 11:00:00.000000',NULL,'success','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000','2027-02-25 11:00:00.000000','2027-02-25 11:01:00.000000',NULL,NULL,0,'2027-02-25 11:00:00.000000',NULL,'2027-02-25 11:00:00.000000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"rows":"2027-02-25T11:00:00+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(7,'cleaning','sales',1,'2027-02-26','2027-02-25 16:00:00.000000','2027-02-26 16:00:00.000000','2027-02-25 16:00:00.000000',1,1,'schedule','2027-02-26 11:00:00.000000','2027-02-26 11:00:00.000000',NULL,'skipped','condition_unmet','rows: 5, needs at least 10','2027-02-26 11:00:00.000000','[["2027-02-26T11:00:00+00:00","waiting","Opened by the tick at 2027-02-26T11:00:00Z."],["2027-02-26T11:00:00+00:00","skipped","rows: 5, needs at least 10"]]','2027-02-26 11:00:00.000000','2027-02-26 11:00:00.000000',NULL,2,0,'[{"name":"rows","verdict":"unmet","value":5,"detail":"5, needs at least 10","checked_at":"2027-02-26T11:00:00+00:00","min":10,"readings":{"26e5b258de8668c987c1":5}}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-02-26 11:00:00.000000',NULL,'2027-02-26 11:00:00.000000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(8,'cleaning','sales',2,'2027-03-01','2027-02-28 16:00:00.000000','2027-03-01 16:00:00.000000','2027-02-28 16:00:00.000000',1,1,'schedule','2027-03-01 11:00:00.000000','2027-03-01 11:00:00.000000',NULL,'launched','run_running','cleaning is running.','2027-03-01 11:01:00.004000','[["2027-03-01T11:00:00+00:00","waiting","Opened by the tick at 2027-03-01T11:00:00Z."],["2027-03-01T11:00:00+00:00","ready","All conditions are met. Launching cleaning."],["2027-03-01T11:00:00+00:00","launched","cleaning is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","launched","cleaning is running."]]','2027-03-01 11:00:00.000000',NULL,NULL,5,0,'[{"name":"rows","verdict":"met","value":40,"detail":"40 (at least 20)","checked_at":"2027-03-01T11:00:00+00:00","min":20,"readings":{"3c842f7fee6f00583083":40}}]',NULL,NULL,0,0.0,NULL,'default','cleaning','dagcue__cleaning__2027-03-01__1','{"day":"2027-03-01","rows":40}','2027-03-01 00:00:00.000000',0,NULL,0,'2027-03-01 11:00:00.000000','running','running','2027-03-01 11:00:00.000000','2027-03-01 11:00:00.001000',NULL,'2027-03-01 11:01:00.004000',NULL,NULL,0,'2027-03-01 11:00:00.000000',NULL,'2027-03-01 11:00:00.000000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"rows":"2027-03-01T11:00:00+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(9,'noted','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:00:00.004000',NULL,NULL,'succeeded','run_succeeded','noted succeeded.','2027-03-01 11:01:00.004000','[["2027-03-01T11:00:00.004000+00:00","waiting","Opened by the event noted 2027-02-28."],["2027-03-01T11:00:00.004000+00:00","ready","All conditions are met. Launching noted."],["2027-03-01T11:00:00.004000+00:00","launched","noted is queued in Airflow."],["2027-03-01T11:01:00.004000+00:00","succeeded","noted succeeded."],["2027-03-01T11:01:00.005000+00:00","succeeded","Correction: the event noted correction came after the decision."]]','2027-03-01 11:00:00.004000','2027-03-01 11:01:00.004000',NULL,5,0,'[{"name":"noted","verdict":"met","value":1,"detail":"1 noted event","checked_at":"2027-03-01T11:00:00.004000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:00:00.004000','default','noted','dagcue__noted__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:00:00.004000',NULL,'success','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000','2027-03-01 11:01:00.004000',NULL,NULL,0,'2027-03-01 11:00:00.004000','2027-03-01 11:01:00.005000','2027-03-01 11:00:00.004000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"noted":"2027-03-01T11:00:00.004000+00:00"}','noted',NULL);
INSERT INTO "decisions" VALUES(10,'rerun','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,0,'event','2027-03-01 11:01:00.006000',NULL,NULL,'succeeded','run_succeeded','rerun succeeded.','2027-03-01 11:02:00.006000','[["2027-03-01T11:01:00.006000+00:00","waiting","Opened by the event rerun 2027-02-28."],["2027-03-01T11:01:00.006000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:01:00.006000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.006000+00:00","succeeded","rerun succeeded."],["2027-03-01T11:02:00.007000+00:00","succeeded","Correction: the event rerun correction came after the decision. Another attempt will follow."]]','2027-03-01 11:01:00.006000','2027-03-01 11:02:00.006000',NULL,5,0,'[{"name":"rerun","verdict":"met","value":1,"detail":"1 rerun event","checked_at":"2027-03-01T11:01:00.006000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:01:00.006000','default','rerun','dagcue__rerun__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:01:00.006000',NULL,'success','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000','2027-03-01 11:02:00.006000',NULL,NULL,0,'2027-03-01 11:01:00.006000',NULL,'2027-03-01 11:01:00.006000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"rerun":"2027-03-01T11:01:00.006000+00:00"}','rerun',NULL);
INSERT INTO "decisions" VALUES(11,'rerun','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',2,1,'correction','2027-03-01 11:02:00.007000',NULL,NULL,'launched','run_queued','rerun is queued in Airflow.','2027-03-01 11:02:00.007000','[["2027-03-01T11:02:00.007000+00:00","waiting","Opened for a correction to attempt 1."],["2027-03-01T11:02:00.007000+00:00","ready","All conditions are met. Launching rerun."],["2027-03-01T11:02:00.007000+00:00","launched","rerun is queued in Airflow."],["2027-03-01T11:02:00.008000+00:00","launched","Correction: the event rerun second-correction came after the decision. Another attempt will follow."]]','2027-03-01 11:02:00.007000',NULL,NULL,4,0,'[{"name":"rerun","verdict":"met","value":2,"detail":"2 rerun events","checked_at":"2027-03-01T11:02:00.007000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:02:00.007000','default','rerun','dagcue__rerun__2027-02-28__2','{}','2027-02-28 00:00:00.000000',0,NULL,1,'2027-03-01 11:02:00.007000','queued','queued','2027-03-01 11:02:00.007000',NULL,NULL,'2027-03-01 11:02:00.007000',NULL,'correction',0,'2027-03-01 11:01:00.006000',NULL,'2027-03-01 11:02:00.007000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"rerun":"2027-03-01T11:02:00.007000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(12,'deleted','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.010000',NULL,NULL,'cancelled','rule_deleted','The rule was deleted by admin.','2027-03-01 11:02:00.011000','[["2027-03-01T11:02:00.010000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.010000+00:00","waiting","deleted: no deleted event for 2027-02-28 yet"],["2027-03-01T11:02:00.011000+00:00","cancelled","The rule was deleted by admin."]]','2027-03-01 11:02:00.011000','2027-03-01 11:02:00.011000',NULL,2,0,'[{"name":"deleted","verdict":"unmet","value":0,"detail":"no deleted event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.010000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:02:00.011000',NULL,'2027-03-01 11:02:00.010000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(13,'joined','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:02:00.012000',NULL,NULL,'waiting','condition_unmet','refunds: no joined.refunds event for 2027-02-28 yet','2027-03-01 11:02:00.012000','[["2027-03-01T11:02:00.012000+00:00","waiting","Opened by the event joined.orders 2027-02-28."],["2027-03-01T11:02:00.012000+00:00","waiting","refunds: no joined.refunds event for 2027-02-28 yet"]]',NULL,NULL,'2027-03-02 11:02:00.012000',1,0,'[{"name":"orders","verdict":"met","value":7,"detail":"7 from 1 event","checked_at":"2027-03-01T11:02:00.012000+00:00"},{"name":"refunds","verdict":"unmet","value":0,"detail":"no joined.refunds event for 2027-02-28 yet","checked_at":"2027-03-01T11:02:00.012000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:02:00.012000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"orders":"2027-03-01T11:02:00.012000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(14,'approved','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.016000',NULL,NULL,'waiting','condition_unmet','ok: needs the approval of an analyst or editor of the team','2027-03-01 11:02:00.016000','[["2027-03-01T11:02:00.016000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.016000+00:00","waiting","ok: needs the approval of an analyst or editor of the team"]]',NULL,NULL,'2027-03-08 11:02:00.016000',1,0,'[{"name":"ok","verdict":"unmet","value":0,"detail":"needs the approval of an analyst or editor of the team","checked_at":"2027-03-01T11:02:00.016000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:02:00.016000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(15,'downstream','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.017000',NULL,NULL,'waiting','condition_unmet','joined: joined has not succeeded for 2027-02-28 (waiting)','2027-03-01 11:02:00.017000','[["2027-03-01T11:02:00.017000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.017000+00:00","waiting","joined: joined has not succeeded for 2027-02-28 (waiting)"]]',NULL,NULL,'2027-03-02 11:02:00.017000',1,0,'[{"name":"joined","verdict":"unmet","value":0,"detail":"joined has not succeeded for 2027-02-28 (waiting)","checked_at":"2027-03-01T11:02:00.017000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:02:00.017000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(16,'unknown','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:02:00.018000',NULL,NULL,'waiting','condition_unknown','rows: warehouse cannot find its database file','2027-03-01 11:02:00.018000','[["2027-03-01T11:02:00.018000+00:00","waiting","Opened by admin."],["2027-03-01T11:02:00.018000+00:00","waiting","rows: warehouse cannot find its database file"]]',NULL,NULL,'2027-03-01 11:18:00.000000',6,3,'[{"name":"rows","verdict":"unknown","detail":"warehouse cannot find its database file","checked_at":"2027-03-01T11:14:00.033000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.033000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(17,'retried','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:12:00.020000',NULL,NULL,'failed','run_failed','retried failed. Retry 1 of 1 follows in 30m.','2027-03-01 11:13:00.020000','[["2027-03-01T11:12:00.020000+00:00","waiting","Opened by the event retried 2027-02-28."],["2027-03-01T11:12:00.020000+00:00","ready","All conditions are met. Launching retried."],["2027-03-01T11:12:00.020000+00:00","launched","retried is queued in Airflow."],["2027-03-01T11:13:00.020000+00:00","failed","retried failed. Retry 1 of 1 follows in 30m."]]','2027-03-01 11:12:00.020000','2027-03-01 11:13:00.020000','2027-03-01 11:43:00.020000',4,0,'[{"name":"retried","verdict":"met","value":1,"detail":"1 retried event","checked_at":"2027-03-01T11:12:00.020000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:12:00.020000','default','retried','dagcue__retried__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:12:00.020000',NULL,'failed','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000','2027-03-01 11:13:00.020000',NULL,'retries',0,'2027-03-01 11:12:00.020000',NULL,'2027-03-01 11:12:00.020000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"retried":"2027-03-01T11:12:00.020000+00:00"}','retried',NULL);
INSERT INTO "decisions" VALUES(18,'queued','sales',1,'a',NULL,NULL,'2027-03-01 11:13:00.022000',1,1,'event','2027-03-01 11:13:00.022000',NULL,NULL,'launched','run_queued','queued is queued in Airflow.','2027-03-01 11:13:00.022000','[["2027-03-01T11:13:00.022000+00:00","waiting","Opened by the event queued a."],["2027-03-01T11:13:00.022000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.022000+00:00","launched","queued is queued in Airflow."]]','2027-03-01 11:13:00.022000',NULL,NULL,3,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.022000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.022000','default','queued','dagcue__queued__a__1','{}',NULL,0,NULL,NULL,'2027-03-01 11:13:00.022000','queued','queued','2027-03-01 11:13:00.022000',NULL,NULL,'2027-03-01 11:13:00.022000',NULL,NULL,0,'2027-03-01 11:13:00.022000',NULL,'2027-03-01 11:13:00.022000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"queued":"2027-03-01T11:13:00.022000+00:00"}','queued',NULL);
INSERT INTO "decisions" VALUES(19,'queued','sales',1,'b',NULL,NULL,'2027-03-01 11:13:00.023000',1,1,'event','2027-03-01 11:13:00.023000',NULL,NULL,'ready','busy','The rule has 1 unfinished run, which is its max_running.','2027-03-01 11:13:00.023000','[["2027-03-01T11:13:00.023000+00:00","waiting","Opened by the event queued b."],["2027-03-01T11:13:00.023000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.023000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]','2027-03-01 11:13:00.023000',NULL,'2027-03-01 11:15:30.000000',4,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.023000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.023000','default','queued','dagcue__queued__b__1','{}',NULL,0,'rule:queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.023000',NULL,'2027-03-01 11:13:00.023000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"queued":"2027-03-01T11:13:00.023000+00:00"}','queued',NULL);
INSERT INTO "decisions" VALUES(20,'queued','sales',1,'c',NULL,NULL,'2027-03-01 11:13:00.024000',1,1,'event','2027-03-01 11:13:00.024000',NULL,NULL,'ready','busy','The rule has 1 unfinished run, which is its max_running.','2027-03-01 11:13:00.024000','[["2027-03-01T11:13:00.024000+00:00","waiting","Opened by the event queued c."],["2027-03-01T11:13:00.024000+00:00","ready","All conditions are met. Launching queued."],["2027-03-01T11:13:00.024000+00:00","ready","The rule has 1 unfinished run, which is its max_running."]]','2027-03-01 11:13:00.024000',NULL,NULL,3,0,'[{"name":"queued","verdict":"met","value":1,"detail":"1 queued event","checked_at":"2027-03-01T11:13:00.024000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.024000','default','queued','dagcue__queued__c__1','{}',NULL,0,'rule:queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.024000',NULL,'2027-03-01 11:13:00.024000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"queued":"2027-03-01T11:13:00.024000+00:00"}','queued',NULL);
INSERT INTO "decisions" VALUES(21,'dag-paused','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.026000',NULL,NULL,'ready','dag_paused','The DAG dag-paused is paused in Airflow.','2027-03-01 11:13:00.026000','[["2027-03-01T11:13:00.026000+00:00","waiting","Opened by the event dag-paused 2027-02-28."],["2027-03-01T11:13:00.026000+00:00","ready","All conditions are met. Launching dag-paused."],["2027-03-01T11:13:00.026000+00:00","ready","The DAG dag-paused is paused in Airflow."]]','2027-03-01 11:13:00.026000',NULL,'2027-03-01 11:15:05.000000',4,0,'[{"name":"dag_paused","verdict":"met","value":1,"detail":"1 dag-paused event","checked_at":"2027-03-01T11:13:00.026000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.026000','default','dag-paused','dagcue__dag-paused__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,'state:default/dag-paused',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.026000',NULL,'2027-03-01 11:13:00.026000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"dag_paused":"2027-03-01T11:13:00.026000+00:00"}','dag_paused',NULL);
INSERT INTO "decisions" VALUES(22,'on-hold','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.029000',NULL,NULL,'ready','airflow_held','Launches to Airflow ''spare'' were put on hold by admin.','2027-03-01 11:13:00.029000','[["2027-03-01T11:13:00.029000+00:00","waiting","Opened by the event on-hold 2027-02-27."],["2027-03-01T11:13:00.029000+00:00","ready","All conditions are met. Launching on-hold."],["2027-03-01T11:13:00.029000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."]]','2027-03-01 11:13:00.029000',NULL,'2027-03-01 11:15:30.000000',5,0,'[{"name":"on_hold","verdict":"met","value":1,"detail":"1 on-hold event","checked_at":"2027-03-01T11:13:00.029000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.029000','spare','on-hold','dagcue__on-hold__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,'held:spare',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.029000',NULL,'2027-03-01 11:13:00.029000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"on_hold":"2027-03-01T11:13:00.029000+00:00"}','on_hold',NULL);
INSERT INTO "decisions" VALUES(23,'paused','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.031000',NULL,NULL,'ready','rule_paused','The rule is paused.','2027-03-01 11:13:00.033000','[["2027-03-01T11:13:00.031000+00:00","waiting","Opened by the event paused 2027-02-27."],["2027-03-01T11:13:00.031000+00:00","ready","All conditions are met. Launching paused."],["2027-03-01T11:13:00.031000+00:00","ready","Launches to Airflow ''spare'' were put on hold by admin."],["2027-03-01T11:13:00.033000+00:00","ready","The rule is paused."]]','2027-03-01 11:13:00.031000',NULL,NULL,4,0,'[{"name":"paused","verdict":"met","value":1,"detail":"1 paused event","checked_at":"2027-03-01T11:13:00.031000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:13:00.031000','spare','paused','dagcue__paused__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:13:00.031000',NULL,'2027-03-01 11:13:00.031000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"paused":"2027-03-01T11:13:00.031000+00:00"}','paused',NULL);
INSERT INTO "decisions" VALUES(24,'paused','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:13:00.033000',NULL,NULL,'waiting','rule_paused','The rule is paused.','2027-03-01 11:13:00.033000','[["2027-03-01T11:13:00.033000+00:00","waiting","Opened by the event paused 2027-02-28."],["2027-03-01T11:13:00.033000+00:00","waiting","The rule is paused."]]',NULL,NULL,NULL,1,0,'[{"name":"paused"}]',NULL,NULL,0,0.001,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:13:00.033000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(25,'tenants','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:14:00.037000',NULL,NULL,'waiting','condition_unmet','noon: not until 2027-03-01 12:00 UTC','2027-03-01 11:14:00.037000','[["2027-03-01T11:14:00.037000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.037000+00:00","waiting","noon: not until 2027-03-01 12:00 UTC"]]',NULL,NULL,'2027-03-01 12:00:00.000000',1,0,'[{"name":"noon","verdict":"unmet","value":0,"detail":"not until 2027-03-01 12:00 UTC","checked_at":"2027-03-01T11:14:00.037000+00:00","settles_at":"2027-03-01T12:00:00+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.037000',NULL,NULL,NULL,'acme','[{"tenant":"acme"},{}]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(26,'tenants','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:14:00.037000',NULL,NULL,'waiting','condition_unmet','noon: not until 2027-03-01 12:00 UTC','2027-03-01 11:14:00.037000','[["2027-03-01T11:14:00.037000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.037000+00:00","waiting","noon: not until 2027-03-01 12:00 UTC"]]',NULL,NULL,'2027-03-01 12:00:00.000000',1,0,'[{"name":"noon","verdict":"unmet","value":0,"detail":"not until 2027-03-01 12:00 UTC","checked_at":"2027-03-01T11:14:00.037000+00:00","settles_at":"2027-03-01T12:00:00+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.037000',NULL,NULL,NULL,'东方','[{"tenant":"东方"},{}]',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(27,'all-tenants','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:14:00.038000',NULL,NULL,'waiting','condition_unmet','tenants: 0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)','2027-03-01 11:14:00.038000','[["2027-03-01T11:14:00.038000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.038000+00:00","waiting","tenants: 0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)"]]',NULL,NULL,'2027-03-04 11:14:00.038000',1,0,'[{"name":"tenants","verdict":"unmet","value":0,"detail":"0 of 2 members of tenants succeeded for 2027-02-28, needs all; lacks acme (waiting), 东方 (waiting)","checked_at":"2027-03-01T11:14:00.038000+00:00","lacking":["acme","东方"]}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.038000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(28,'planned','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'manual','2027-03-01 11:14:00.039000',NULL,NULL,'waiting','rule_paused','The rule is paused until 2027-03-02T06:00:00Z. Reason: A planned move','2027-03-01 11:14:00.040000','[["2027-03-01T11:14:00.039000+00:00","waiting","Opened by admin."],["2027-03-01T11:14:00.039000+00:00","waiting","gate: all-tenants has not succeeded for 2027-02-28 (waiting)"],["2027-03-01T11:14:00.040000+00:00","waiting","The rule is paused until 2027-03-02T06:00:00Z. Reason: A planned move"]]',NULL,NULL,NULL,3,0,'[{"name":"gate","verdict":"unmet","value":0,"detail":"all-tenants has not succeeded for 2027-02-28 (waiting)","checked_at":"2027-03-01T11:14:00.039000+00:00"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.040000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(29,'fiscal','sales',1,'2027-P01','2027-01-31 00:00:00.000000','2027-02-28 00:00:00.000000','2027-01-31 00:00:00.000000',1,1,'event','2027-03-01 11:14:00.042000',NULL,NULL,'waiting','condition_unmet','closed: 1 loads.closed event, needs at least 2','2027-03-01 11:14:00.042000','[["2027-03-01T11:14:00.042000+00:00","waiting","Opened by the event loads.closed first."],["2027-03-01T11:14:00.042000+00:00","waiting","closed: 1 loads.closed event, needs at least 2"]]',NULL,NULL,'2027-03-08 11:14:00.042000',1,0,'[{"name":"closed","verdict":"unmet","value":1,"detail":"1 loads.closed event, needs at least 2","checked_at":"2027-03-01T11:14:00.042000+00:00","min":2}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:14:00.042000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(30,'filled','sales',1,'2027-02-01','2027-02-01 00:00:00.000000','2027-02-02 00:00:00.000000','2027-02-01 00:00:00.000000',1,1,'backfill','2027-03-01 11:14:00.050000',NULL,1,'succeeded','run_succeeded','filled succeeded.','2027-03-01 11:15:00.051000','[["2027-03-01T11:14:00.050000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:14:00.050000+00:00","ready","All conditions are met. Launching filled."],["2027-03-01T11:14:00.050000+00:00","launched","filled is queued in Airflow."],["2027-03-01T11:15:00.051000+00:00","succeeded","filled succeeded."]]','2027-03-01 11:14:00.050000','2027-03-01 11:15:00.051000',NULL,4,0,'[{"name":"filled","verdict":"met","value":1,"detail":"1 filled event","checked_at":"2027-03-01T11:14:00.050000+00:00"}]',NULL,NULL,0,0.0,NULL,'default','filled','dagcue__filled__2027-02-01__1','{}','2027-02-01 00:00:00.000000',0,NULL,0,'2027-03-01 11:14:00.050000',NULL,'success','2027-03-01 11:14:00.050000','2027-03-01 11:14:00.051000','2027-03-01 11:14:00.051000','2027-03-01 11:15:00.051000',NULL,NULL,0,'2027-03-01 11:14:00.050000',NULL,'2027-03-01 11:14:00.050000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"filled":"2027-03-01T11:14:00.050000+00:00"}',NULL,NULL);
INSERT INTO "decisions" VALUES(31,'crashed','sales',1,'2027-02-27','2027-02-27 00:00:00.000000','2027-02-28 00:00:00.000000','2027-02-27 00:00:00.000000',1,1,'event','2027-03-01 11:15:00.052000',NULL,NULL,'ready','launching','All conditions are met. Launching crashed.','2027-03-01 11:15:00.052000','[["2027-03-01T11:15:00.052000+00:00","waiting","Opened by the event crashed 2027-02-27."],["2027-03-01T11:15:00.052000+00:00","ready","All conditions are met. Launching crashed."]]','2027-03-01 11:15:00.052000',NULL,'2027-03-01 11:15:15.052000',2,0,'[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.052000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:15:00.052000','default','crashed','dagcue__crashed__2027-02-27__1','{}','2027-02-27 00:00:00.000000',0,NULL,0,'2027-03-01 11:15:00.052000','queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:15:00.052000',NULL,'2027-03-01 11:15:00.052000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"crashed":"2027-03-01T11:15:00.052000+00:00"}','crashed',NULL);
INSERT INTO "decisions" VALUES(32,'crashed','sales',1,'2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000',1,1,'event','2027-03-01 11:15:00.053000',NULL,NULL,'ready','launching','All conditions are met. Launching crashed.','2027-03-01 11:15:00.053000','[["2027-03-01T11:15:00.053000+00:00","waiting","Opened by the event crashed 2027-02-28."],["2027-03-01T11:15:00.053000+00:00","ready","All conditions are met. Launching crashed."]]','2027-03-01 11:15:00.053000',NULL,'2027-03-01 11:15:15.053000',2,0,'[{"name":"crashed","verdict":"met","value":1,"detail":"1 crashed event","checked_at":"2027-03-01T11:15:00.053000+00:00"}]',NULL,NULL,0,0.0,'2027-03-01 11:15:00.053000','default','crashed','dagcue__crashed__2027-02-28__1','{}','2027-02-28 00:00:00.000000',0,NULL,0,'2027-03-01 11:15:00.053000','queued',NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'2027-03-01 11:15:00.053000',NULL,'2027-03-01 11:15:00.053000',NULL,NULL,NULL,'',NULL,NULL,NULL,'{"crashed":"2027-03-01T11:15:00.053000+00:00"}','crashed',NULL);
INSERT INTO "decisions" VALUES(33,'filled','sales',1,'2027-02-02','2027-02-02 00:00:00.000000','2027-02-03 00:00:00.000000','2027-02-02 00:00:00.000000',1,1,'backfill','2027-03-01 11:15:00.064000',NULL,1,'waiting','condition_unmet','filled: no filled event for 2027-02-02 yet','2027-03-01 11:15:00.064000','[["2027-03-01T11:15:00.064000+00:00","waiting","Opened by backfill 1 of admin."],["2027-03-01T11:15:00.067000+00:00","waiting","filled: no filled event for 2027-02-02 yet"]]',NULL,NULL,'2027-03-02 11:15:00.064000',1,0,'[{"name":"filled","verdict":"unmet","value":0,"detail":"no filled event for 2027-02-02 yet","checked_at":"2027-03-01T11:15:00.067000+00:00"}]',NULL,NULL,0,60.003,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-03-01 11:15:00.067000',NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(34,'filled','sales',1,'2027-02-03','2027-02-03 00:00:00.000000','2027-02-04 00:00:00.000000','2027-02-03 00:00:00.000000',1,1,'backfill','2027-03-01 11:15:00.088000',NULL,1,'waiting','condition_unmet','Not checked yet.','2027-03-01 11:15:00.088000','[["2027-03-01T11:15:00.088000+00:00","waiting","Opened by backfill 1 of admin."]]',NULL,NULL,'2027-03-01 11:15:00.088000',0,0,'[{"name":"filled"}]',NULL,NULL,0,60.003,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "decisions" VALUES(35,'fresh','sales',1,'批次 7/a',NULL,NULL,'2027-03-01 11:15:00.090000',1,1,'manual','2027-03-01 11:15:00.090000',NULL,NULL,'waiting','condition_unmet','Not checked yet.','2027-03-01 11:15:00.090000','[["2027-03-01T11:15:00.090000+00:00","waiting","Opened by admin."]]',NULL,NULL,'2027-03-01 11:15:00.090000',0,0,'[{"name":"fresh"}]',NULL,NULL,0,0.0,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE deliveries (
	alert BIGINT NOT NULL,
	channel TEXT NOT NULL,
	state TEXT NOT NULL,
	message TEXT,
	attempts INTEGER NOT NULL,
	last_error TEXT,
	due_at DATETIME,
	delivered_at DATETIME, bundle TEXT, cause_group TEXT,
	CONSTRAINT deliveries_pkey PRIMARY KEY (alert, channel)
);
INSERT INTO "deliveries" VALUES(2,'tickets','delivered',NULL,1,NULL,NULL,'2027-02-25 11:01:00.000000',NULL,NULL);
INSERT INTO "deliveries" VALUES(3,'tickets','delivered',NULL,1,NULL,NULL,'2027-02-26 11:00:00.000000',NULL,NULL);
INSERT INTO "deliveries" VALUES(4,'pager','pending',NULL,6,'It answered HTTP 503.','2027-03-01 11:01:00.005000',NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES(5,'pager','pending',NULL,0,NULL,'2027-03-01 11:02:00.016000',NULL,NULL,NULL);
INSERT INTO "deliveries" VALUES(8,'pager','pending',NULL,0,NULL,'2027-03-01 11:13:00.020000',NULL,NULL,NULL);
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
INSERT INTO "events" VALUES('first','volume','2027-01-10 12:00:00.002000','2027-01-07',NULL,'2027-01-10 12:00:00.002000',1,'2027-01-10 12:00:00.002000',NULL,'2027-03-01 11:14:00.043000');
INSERT INTO "events" VALUES('second','volume','2027-01-10 12:01:00.003000','2027-01-08',NULL,'2027-01-10 12:01:00.003000',2,'2027-01-10 12:01:00.003000',NULL,'2027-03-01 11:14:00.043000');
INSERT INTO "events" VALUES('d568db1907b26d376ad3fcb959a9f460','volume','2027-01-10 12:02:00.004000','2027-01-09',NULL,'2027-01-10 12:02:00.004000',3,'2027-01-10 12:02:00.004000',NULL,'2027-03-01 11:14:00.043000');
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
INSERT INTO "events" VALUES('first','loads.closed','2027-03-01 11:14:00.042000','2027-P01','{}','2027-03-01 11:14:00.042000',21,'2027-03-01 11:14:00.042000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-01','filled','2027-03-01 11:14:00.044000','2027-02-01','{}','2027-03-01 11:14:00.044000',22,'2027-03-01 11:14:00.044000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-03','filled','2027-03-01 11:14:00.045000','2027-02-03','{}','2027-03-01 11:14:00.045000',23,'2027-03-01 11:14:00.045000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-04','filled','2027-03-01 11:14:00.046000','2027-02-04','{}','2027-03-01 11:14:00.046000',24,'2027-03-01 11:14:00.046000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-27','crashed','2027-03-01 11:15:00.052000','2027-02-27','{}','2027-03-01 11:15:00.052000',25,'2027-03-01 11:15:00.052000',NULL,NULL);
INSERT INTO "events" VALUES('2027-02-28','crashed','2027-03-01 11:15:00.053000','2027-02-28','{}','2027-03-01 11:15:00.053000',26,'2027-03-01 11:15:00.053000',NULL,NULL);
INSERT INTO "events" VALUES('for-an-open-decision','fresh','2027-03-01 11:15:00.091000','批次 7/a','{}','2027-03-01 11:15:00.091000',27,NULL,NULL,NULL);
INSERT INTO "events" VALUES('for-no-decision-yet','fresh','2027-03-01 11:15:00.092000','unrouted','{}','2027-03-01 11:15:00.092000',28,NULL,NULL,NULL);
CREATE TABLE follow_ups (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	rule TEXT NOT NULL,
	team TEXT NOT NULL,
	kind TEXT NOT NULL,
	detail TEXT,
	cursor TEXT,
	due_at DATETIME NOT NULL,
	failures INTEGER NOT NULL,
	CONSTRAINT follow_ups_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
CREATE TABLE followers (
	airflow TEXT NOT NULL,
	due_at DATETIME NOT NULL,
	leased_until DATETIME,
	revision BIGINT NOT NULL,
	read_until DATETIME NOT NULL,
	audited_at DATETIME NOT NULL,
	CONSTRAINT followers_pkey PRIMARY KEY (airflow)
);
INSERT INTO "followers" VALUES('default','2027-03-01 11:15:02.051000',NULL,36,'2027-03-01 11:15:00.000000','2027-03-01 11:15:00.051000');
INSERT INTO "followers" VALUES('spare','2027-03-01 11:15:30.051000',NULL,36,'2027-03-01 11:13:00.051000','2027-01-10 12:00:00.000000');
CREATE TABLE forecast_queue (
	rule TEXT NOT NULL,
	due_at DATETIME,
	has_deadlines BOOLEAN DEFAULT 0 NOT NULL,
	began_at DATETIME,
	after_at DATETIME,
	after_id BIGINT,
	again_at DATETIME,
	CONSTRAINT forecast_queue_pkey PRIMARY KEY (rule)
);
INSERT INTO "forecast_queue" VALUES('volume',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('late',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('joined',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('cleaning','2027-03-01 12:00:00.000000',1,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('noted',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('rerun',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('deleted',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('unknown',NULL,1,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('approved',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('downstream',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('retried',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('queued',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('dag-paused',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('on-hold',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('paused',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('tenants',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('all-tenants',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('planned',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('fiscal',NULL,0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('filled','2027-03-01 11:16:00.088000',0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('crashed','2027-03-01 11:16:00.052000',0,NULL,NULL,NULL,NULL);
INSERT INTO "forecast_queue" VALUES('fresh','2027-03-01 11:16:00.090000',0,NULL,NULL,NULL,NULL);
CREATE TABLE forecasts (
	decision BIGINT NOT NULL,
	made_at DATETIME NOT NULL,
	finish_at DATETIME NOT NULL,
	finish_by DATETIME NOT NULL,
	CONSTRAINT forecasts_pkey PRIMARY KEY (decision)
);
CREATE TABLE heartbeats (
	worker TEXT NOT NULL,
	at DATETIME NOT NULL,
	CONSTRAINT heartbeats_pkey PRIMARY KEY (worker)
);
INSERT INTO "heartbeats" VALUES('a3d047b4c36546b58d3c68de2a92de03','2027-03-01 11:14:00.043000');
CREATE TABLE hook_memos (
	hook TEXT NOT NULL,
	kind TEXT NOT NULL,
	"key" TEXT NOT NULL,
	value TEXT NOT NULL,
	kept_at DATETIME NOT NULL,
	expires_at DATETIME NOT NULL,
	CONSTRAINT hook_memos_pkey PRIMARY KEY (hook, kind, "key")
);
CREATE TABLE latest_forecasts (
	decision BIGINT NOT NULL,
	rule TEXT NOT NULL,
	pass_at DATETIME NOT NULL,
	finish_at DATETIME NOT NULL,
	finish_by DATETIME NOT NULL,
	basis TEXT NOT NULL,
	CONSTRAINT latest_forecasts_pkey PRIMARY KEY (decision)
);
CREATE TABLE "match_totals" (
	match_key TEXT NOT NULL,
	events BIGINT NOT NULL,
	total TEXT NOT NULL,
	received_at DATETIME NOT NULL,
	error TEXT,
	CONSTRAINT match_totals_pkey PRIMARY KEY (match_key)
);
INSERT INTO "match_totals" VALUES('08bb0e6e0eaab612f7c4:2027-02-19',2,'0','2027-02-24 12:00:00.001000',NULL);
INSERT INTO "match_totals" VALUES('1808fe9911ebe10dca02:2027-02-19',1,'5','2027-02-20 12:01:00.004000',NULL);
INSERT INTO "match_totals" VALUES('80c667df547db5ac9e28:2027-02-28',2,'0','2027-03-01 11:01:00.005000',NULL);
INSERT INTO "match_totals" VALUES('58b08d02a79ef10b214a:2027-02-28',3,'0','2027-03-01 11:02:00.008000',NULL);
INSERT INTO "match_totals" VALUES('1808fe9911ebe10dca02:2027-02-28',1,'7','2027-03-01 11:02:00.012000',NULL);
INSERT INTO "match_totals" VALUES('b30c4a3b1bfeee714d0e:2027-02-28',1,'0','2027-03-01 11:12:00.020000',NULL);
INSERT INTO "match_totals" VALUES('64f72f756ae8b0908a24:a',1,'0','2027-03-01 11:13:00.022000',NULL);
INSERT INTO "match_totals" VALUES('64f72f756ae8b0908a24:b',1,'0','2027-03-01 11:13:00.023000',NULL);
INSERT INTO "match_totals" VALUES('64f72f756ae8b0908a24:c',1,'0','2027-03-01 11:13:00.024000',NULL);
INSERT INTO "match_totals" VALUES('fdf23b6894064f97cdb4:2027-02-28',1,'0','2027-03-01 11:13:00.026000',NULL);
INSERT INTO "match_totals" VALUES('954ef29f133132ebd18c:2027-02-27',1,'0','2027-03-01 11:13:00.029000',NULL);
INSERT INTO "match_totals" VALUES('0f7698ae4342658818e7:2027-02-27',1,'0','2027-03-01 11:13:00.031000',NULL);
INSERT INTO "match_totals" VALUES('0f7698ae4342658818e7:2027-02-28',1,'0','2027-03-01 11:13:00.033000',NULL);
INSERT INTO "match_totals" VALUES('ab709aeb2cc22336a76c:2027-P01',1,'0','2027-03-01 11:14:00.042000',NULL);
INSERT INTO "match_totals" VALUES('a5cb27392f8ffd484145:2027-02-01',1,'0','2027-03-01 11:14:00.044000',NULL);
INSERT INTO "match_totals" VALUES('a5cb27392f8ffd484145:2027-02-03',1,'0','2027-03-01 11:14:00.045000',NULL);
INSERT INTO "match_totals" VALUES('a5cb27392f8ffd484145:2027-02-04',1,'0','2027-03-01 11:14:00.046000',NULL);
INSERT INTO "match_totals" VALUES('b9b2761560d44c603bfe:2027-02-27',1,'0','2027-03-01 11:15:00.052000',NULL);
INSERT INTO "match_totals" VALUES('b9b2761560d44c603bfe:2027-02-28',1,'0','2027-03-01 11:15:00.053000',NULL);
CREATE TABLE matches (
	slot TEXT NOT NULL,
	event BIGINT NOT NULL,
	rule TEXT NOT NULL,
	condition TEXT NOT NULL,
	feeds TEXT NOT NULL,
	time DATETIME NOT NULL,
	received_at DATETIME NOT NULL,
	value TEXT,
	problem TEXT, number TEXT, member TEXT DEFAULT '' NOT NULL,
	CONSTRAINT matches_pkey PRIMARY KEY (slot, event)
);
INSERT INTO "matches" VALUES('08bb0e6e0eaab612f7c4:2027-02-19',4,'late','late','2027-02-19','2027-02-20 12:00:00.002000','2027-02-20 12:00:00.002000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('1808fe9911ebe10dca02:2027-02-19',5,'joined','orders','2027-02-19','2027-02-20 12:01:00.004000','2027-02-20 12:01:00.004000',NULL,NULL,'5','');
INSERT INTO "matches" VALUES('08bb0e6e0eaab612f7c4:2027-02-19',6,'late','late','2027-02-19','2027-02-24 12:00:00.001000','2027-02-24 12:00:00.001000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('80c667df547db5ac9e28:2027-02-28',7,'noted','noted','2027-02-28','2027-03-01 11:00:00.004000','2027-03-01 11:00:00.004000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('80c667df547db5ac9e28:2027-02-28',8,'noted','noted','2027-02-28','2027-03-01 11:01:00.005000','2027-03-01 11:01:00.005000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',9,'rerun','rerun','2027-02-28','2027-03-01 11:01:00.006000','2027-03-01 11:01:00.006000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',10,'rerun','rerun','2027-02-28','2027-03-01 11:02:00.007000','2027-03-01 11:02:00.007000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('58b08d02a79ef10b214a:2027-02-28',11,'rerun','rerun','2027-02-28','2027-03-01 11:02:00.008000','2027-03-01 11:02:00.008000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('1808fe9911ebe10dca02:2027-02-28',12,'joined','orders','2027-02-28','2027-03-01 11:02:00.012000','2027-03-01 11:02:00.012000',NULL,NULL,'7','');
INSERT INTO "matches" VALUES('b30c4a3b1bfeee714d0e:2027-02-28',13,'retried','retried','2027-02-28','2027-03-01 11:12:00.020000','2027-03-01 11:12:00.020000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:a',14,'queued','queued','a','2027-03-01 11:13:00.022000','2027-03-01 11:13:00.022000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:b',15,'queued','queued','b','2027-03-01 11:13:00.023000','2027-03-01 11:13:00.023000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('64f72f756ae8b0908a24:c',16,'queued','queued','c','2027-03-01 11:13:00.024000','2027-03-01 11:13:00.024000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('fdf23b6894064f97cdb4:2027-02-28',17,'dag-paused','dag_paused','2027-02-28','2027-03-01 11:13:00.026000','2027-03-01 11:13:00.026000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('954ef29f133132ebd18c:2027-02-27',18,'on-hold','on_hold','2027-02-27','2027-03-01 11:13:00.029000','2027-03-01 11:13:00.029000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('0f7698ae4342658818e7:2027-02-27',19,'paused','paused','2027-02-27','2027-03-01 11:13:00.031000','2027-03-01 11:13:00.031000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('0f7698ae4342658818e7:2027-02-28',20,'paused','paused','2027-02-28','2027-03-01 11:13:00.033000','2027-03-01 11:13:00.033000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('ab709aeb2cc22336a76c:2027-P01',21,'fiscal','closed','2027-P01','2027-03-01 11:14:00.042000','2027-03-01 11:14:00.042000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-01',22,'filled','filled','2027-02-01','2027-03-01 11:14:00.044000','2027-03-01 11:14:00.044000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-03',23,'filled','filled','2027-02-03','2027-03-01 11:14:00.045000','2027-03-01 11:14:00.045000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('a5cb27392f8ffd484145:2027-02-04',24,'filled','filled','2027-02-04','2027-03-01 11:14:00.046000','2027-03-01 11:14:00.046000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('b9b2761560d44c603bfe:2027-02-27',25,'crashed','crashed','2027-02-27','2027-03-01 11:15:00.052000','2027-03-01 11:15:00.052000',NULL,NULL,NULL,'');
INSERT INTO "matches" VALUES('b9b2761560d44c603bfe:2027-02-28',26,'crashed','crashed','2027-02-28','2027-03-01 11:15:00.053000','2027-03-01 11:15:00.053000',NULL,NULL,NULL,'');
CREATE TABLE measures (
	name TEXT NOT NULL,
	label TEXT NOT NULL,
	part TEXT NOT NULL,
	value DOUBLE NOT NULL,
	CONSTRAINT measures_pkey PRIMARY KEY (name, label, part)
);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.005',51.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.01',28.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.025',40.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','0.05',8.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','default','sum',1.22030998702757642604e+00);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','expired','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','launched','sum',12.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','ready','sum',19.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','succeeded','sum',8.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','waiting','sum',35.0);
INSERT INTO "measures" VALUES('dagcue_event_to_launch_seconds','','0.01',9.0);
INSERT INTO "measures" VALUES('dagcue_event_to_launch_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_ready_to_launch_seconds','','0.01',12.0);
INSERT INTO "measures" VALUES('dagcue_ready_to_launch_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','succeeded','1',8.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','succeeded','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_schedule_lag_seconds','','0.01',3.0);
INSERT INTO "measures" VALUES('dagcue_schedule_lag_seconds','','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.05',2.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.1',2.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','sum',2.58691682996868621557e-01);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','cancelled','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','skipped','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_source_call_seconds','warehouse','0.025',2.0);
INSERT INTO "measures" VALUES('dagcue_source_errors_total','warehouse','sum',3.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','spare','0.005',6.0);
INSERT INTO "measures" VALUES('dagcue_airflow_call_seconds','spare','sum',1.55862119972880464047e-02);
INSERT INTO "measures" VALUES('dagcue_decision_changes_total','failed','sum',1.0);
INSERT INTO "measures" VALUES('dagcue_queue_messages_total','loads','sum',2.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','failed','1',1.0);
INSERT INTO "measures" VALUES('dagcue_run_duration_seconds','failed','sum',0.0);
INSERT INTO "measures" VALUES('dagcue_pruned_total','decisions','sum',3.0);
INSERT INTO "measures" VALUES('dagcue_pruned_total','events','sum',3.0);
CREATE TABLE member_lists (
	id INTEGER NOT NULL,
	rule TEXT NOT NULL,
	partition TEXT NOT NULL,
	starts_at DATETIME,
	ends_at DATETIME,
	sequence_at DATETIME NOT NULL,
	opened_by TEXT NOT NULL,
	why TEXT NOT NULL,
	tick_at DATETIME,
	backfill_id BIGINT,
	missed BOOLEAN NOT NULL,
	state TEXT NOT NULL,
	message TEXT NOT NULL,
	began_at DATETIME NOT NULL,
	fixed_at DATETIME,
	size INTEGER NOT NULL,
	failures INTEGER NOT NULL,
	failing_since DATETIME,
	due_at DATETIME, paused_before FLOAT DEFAULT '0' NOT NULL,
	CONSTRAINT member_lists_pkey PRIMARY KEY (id),
	CONSTRAINT member_lists_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name),
	CONSTRAINT member_lists_rule_partition_key UNIQUE (rule, partition)
);
INSERT INTO "member_lists" VALUES(1,'tenants','2027-02-28','2027-02-28 00:00:00.000000','2027-03-01 00:00:00.000000','2027-02-28 00:00:00.000000','manual','Opened by admin.',NULL,NULL,0,'open','It opened for 2 members.','2027-03-01 11:14:00.037000','2027-03-01 11:14:00.037000',2,0,NULL,NULL,0.0);
CREATE TABLE processes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
	digest TEXT NOT NULL,
	notify TEXT NOT NULL,
	started_at DATETIME NOT NULL,
	seen_at DATETIME NOT NULL,
	stopped BOOLEAN NOT NULL
);
INSERT INTO "processes" VALUES(1,'b000824a83d9','{}','2027-01-10 12:00:00.000000','2027-01-10 12:00:00.000000',0);
CREATE TABLE pruned_matches (
	slot TEXT NOT NULL,
	events BIGINT NOT NULL,
	time DATETIME NOT NULL,
	received_at DATETIME NOT NULL, total TEXT,
	CONSTRAINT pruned_matches_pkey PRIMARY KEY (slot)
);
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-07',1,'2027-01-10 12:00:00.002000','2027-01-10 12:00:00.002000','100');
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-08',1,'2027-01-10 12:01:00.003000','2027-01-10 12:01:00.003000','110');
INSERT INTO "pruned_matches" VALUES('4b5cb10de7a73a000c6e:2027-01-09',1,'2027-01-10 12:02:00.004000','2027-01-10 12:02:00.004000','90');
CREATE TABLE queues (
	name TEXT NOT NULL,
	lag BIGINT,
	lag_at DATETIME,
	last_message_at DATETIME,
	dropped BIGINT,
	CONSTRAINT queues_pkey PRIMARY KEY (name)
);
INSERT INTO "queues" VALUES('loads',NULL,NULL,'2027-03-01 11:14:00.042000',NULL);
CREATE TABLE recent_outcomes (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	worked_at DATETIME,
	failed_at DATETIME,
	cause TEXT,
	failures BIGINT NOT NULL,
	total_failures BIGINT NOT NULL,
	CONSTRAINT recent_outcomes_pkey PRIMARY KEY (kind, name)
);
INSERT INTO "recent_outcomes" VALUES('airflow','default','2027-03-01 11:15:00.126000',NULL,NULL,0,0);
INSERT INTO "recent_outcomes" VALUES('channel','tickets','2027-02-26 11:00:00.000000',NULL,NULL,0,0);
INSERT INTO "recent_outcomes" VALUES('poll','default','2027-03-01 11:15:00.051000',NULL,NULL,0,0);
INSERT INTO "recent_outcomes" VALUES('source','warehouse','2027-03-01 11:00:00.000000','2027-03-01 11:14:00.033000','warehouse could not be reached or signed in to',3,3);
INSERT INTO "recent_outcomes" VALUES('channel','pager',NULL,'2027-03-01 11:15:00.051000','It answered HTTP 503.',6,6);
INSERT INTO "recent_outcomes" VALUES('airflow','spare','2027-03-01 11:13:00.031000',NULL,NULL,0,0);
CREATE TABLE risks (
	rule TEXT NOT NULL,
	partition TEXT NOT NULL,
	member TEXT NOT NULL,
	name TEXT NOT NULL,
	decision BIGINT,
	at DATETIME NOT NULL,
	expected_at DATETIME,
	basis TEXT NOT NULL,
	pass_at DATETIME NOT NULL,
	CONSTRAINT risks_pkey PRIMARY KEY (rule, partition, member, name)
);
CREATE TABLE rule_faults (
	rule TEXT NOT NULL,
	step TEXT NOT NULL,
	version INTEGER NOT NULL,
	message TEXT NOT NULL,
	since DATETIME NOT NULL,
	failures INTEGER NOT NULL, lapses_at DATETIME,
	CONSTRAINT rule_faults_pkey PRIMARY KEY (rule, step)
);
CREATE TABLE rule_labels (
	rule TEXT NOT NULL,
	name TEXT NOT NULL,
	value TEXT NOT NULL,
	CONSTRAINT rule_labels_pkey PRIMARY KEY (rule, name),
	CONSTRAINT rule_labels_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "rule_labels" VALUES('tenants','tier','gold');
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
INSERT INTO "rule_versions" VALUES('tenants',1,'{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.034000','Created.');
INSERT INTO "rule_versions" VALUES('all-tenants',1,'{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.035000','Created.');
INSERT INTO "rule_versions" VALUES('planned',1,'{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.036000','Created.');
INSERT INTO "rule_versions" VALUES('fiscal',1,'{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}','{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}','admin','2027-03-01 11:14:00.042000','Created.');
INSERT INTO "rule_versions" VALUES('filled',1,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.047000','Created.');
INSERT INTO "rule_versions" VALUES('crashed',1,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.048000','Created.');
INSERT INTO "rule_versions" VALUES('fresh',1,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}',NULL,'admin','2027-03-01 11:14:00.049000','Created.');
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
	index_after BIGINT, tick_retry_at DATETIME, zone_changes TEXT, stops_json TEXT, stops_due_at DATETIME,
	CONSTRAINT rules_pkey PRIMARY KEY (id),
	CONSTRAINT rules_name_key UNIQUE (name)
);
INSERT INTO "rules" VALUES(1,'volume','sales',1,'{"name":"volume","conditions":[{"name":"volume","type":"event","event":"volume","value":"data.rows","combine":"sum","usual":{"within":"30%"},"otherwise":"skip"}],"launch":{"dag":"volume","conf":{"rows":"{{ volume.value }}"}},"corrections":{"action":"rerun"},"team":"sales"}',NULL,NULL,'2027-01-10 12:00:00.001000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(2,'late','sales',1,'{"name":"late","conditions":[{"name":"late","type":"event","event":"late"}],"corrections":{"action":"rerun"},"launch":{"dag":"late"},"team":"sales"}',NULL,NULL,'2027-02-20 12:00:00.001000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(3,'joined','sales',1,'{"name":"joined","conditions":[{"name":"orders","type":"event","event":"joined.orders","value":"data.rows","combine":"sum"},{"name":"refunds","type":"event","event":"joined.refunds"}],"launch":{"dag":"joined","conf":{"rows":"{{ orders.value }}"}},"team":"sales"}',NULL,NULL,'2027-02-20 12:01:00.003000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(4,'cleaning','sales',2,'{"name":"cleaning","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders","partition_column":"order_date","min":"{{ params.least }}","otherwise":"skip"}],"description":"清洗 the day''s orders, unless there are too few.","timezone":"Asia/Shanghai","schedule":{"cron":"0 19 * * *","calendar":"office"},"params":{"least":{"value":20,"min":1,"max":1000}},"launch":{"dag":"cleaning","conf":{"day":"{{ partition.key }}","rows":"{{ rows.value }}"}},"notify":[{"kinds":["skipped","task_succeeded"],"channels":["tickets"]}],"deadlines":[{"name":"by-nine","at":"21:00"}],"team":"sales"}','office','{"name":"office","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":["2027-03-02"]}','2027-02-24 12:00:00.003000',NULL,NULL,0.0,'2027-03-03 11:00:00.000000',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(5,'noted','sales',1,'{"name":"noted","conditions":[{"name":"noted","type":"event","event":"noted"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"noted"},"team":"sales"}',NULL,NULL,'2027-03-01 11:00:00.002000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(6,'rerun','sales',1,'{"name":"rerun","conditions":[{"name":"rerun","type":"event","event":"rerun"}],"corrections":{"action":"rerun"},"launch":{"dag":"rerun"},"team":"sales"}',NULL,NULL,'2027-03-01 11:00:00.003000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(7,'deleted','sales',1,'{"name":"deleted","conditions":[{"name":"deleted","type":"event","event":"deleted"}],"launch":{"dag":"deleted"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.009000','2027-03-01 11:02:00.011000',NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(8,'approved','sales',1,'{"name":"approved","conditions":[{"name":"ok","type":"approval"}],"notify":[{"channels":["pager"]}],"launch":{"dag":"approved"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.013000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(9,'downstream','sales',1,'{"name":"downstream","conditions":[{"name":"joined","type":"rule","rule":"joined"}],"launch":{"dag":"downstream"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.014000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(10,'unknown','sales',1,'{"name":"unknown","conditions":[{"name":"rows","type":"row_count","source":"warehouse","table":"orders"}],"deadlines":[{"name":"soon","from":"opened","after":"5m"}],"launch":{"dag":"unknown"},"team":"sales"}',NULL,NULL,'2027-03-01 11:02:00.015000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(11,'retried','sales',1,'{"name":"retried","conditions":[{"name":"retried","type":"event","event":"retried"}],"launch":{"dag":"retried","retries":1,"retry_delay":"30m"},"notify":[{"channels":["pager"]}],"team":"sales"}',NULL,NULL,'2027-03-01 11:12:00.019000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(12,'queued','sales',1,'{"name":"queued","conditions":[{"name":"queued","type":"event","event":"queued"}],"partition":{"grain":"key"},"launch":{"dag":"queued","max_running":1},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.021000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(13,'dag-paused','sales',1,'{"name":"dag-paused","conditions":[{"name":"dag_paused","type":"event","event":"dag-paused"}],"launch":{"dag":"dag-paused"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.025000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(14,'on-hold','sales',1,'{"name":"on-hold","conditions":[{"name":"on_hold","type":"event","event":"on-hold"}],"launch":{"dag":"on-hold","airflow":"spare"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.028000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(15,'paused','sales',1,'{"name":"paused","conditions":[{"name":"paused","type":"event","event":"paused"}],"launch":{"dag":"paused","airflow":"spare"},"team":"sales"}',NULL,NULL,'2027-03-01 11:13:00.030000',NULL,'2027-03-01 11:13:00.032000',0.0,NULL,NULL,NULL,NULL,'{"items": [{"starts_at": "2027-03-01T11:13:00.032000Z", "ends_at": null, "reason": null, "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:13:00.032000Z", "last_id": 1}',NULL);
INSERT INTO "rules" VALUES(16,'tenants','sales',1,'{"name":"tenants","conditions":[{"name":"noon","type":"time","at":"12:00"}],"for_each":{"keys":["tenant"],"members":[{"tenant":"acme"},{"tenant":"东方"}]},"launch":{"dag":"tenants","conf":{"tenant":"{{ member.tenant }}"}},"labels":{"tier":"gold"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.034000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(17,'all-tenants','sales',1,'{"name":"all-tenants","conditions":[{"name":"tenants","type":"rule","rule":"tenants","fail_on":["failed"]}],"wait":{"timeout":"3d"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.035000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(18,'planned','sales',1,'{"name":"planned","conditions":[{"name":"gate","type":"rule","rule":"all-tenants"}],"launch":{"dag":"planned"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.036000',NULL,'2027-03-01 11:14:00.040000',0.0,NULL,NULL,NULL,NULL,'{"items": [{"starts_at": "2027-03-01T11:14:00.040000Z", "ends_at": "2027-03-02T06:00:00Z", "reason": "A planned move", "by": "admin", "planned": false, "id": 1}], "recorded_at": "2027-03-01T11:14:00.040000Z", "last_id": 1}','2027-03-02 06:00:00.000000');
INSERT INTO "rules" VALUES(19,'fiscal','sales',1,'{"name":"fiscal","conditions":[{"name":"closed","type":"event","event":"loads.closed","min":2}],"partition":{"grain":"period","calendar":"retail"},"launch":{"dag":"fiscal"},"team":"sales"}','retail','{"name":"retail","country":null,"subdivision":null,"market":null,"working_days":[],"holidays":[],"periods":[{"name":"2027-P01","start":"2027-01-31"},{"name":"2027-P02","start":"2027-02-28"},{"name":null,"start":"2027-03-28"}]}','2027-03-01 11:14:00.042000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(20,'filled','sales',1,'{"name":"filled","conditions":[{"name":"filled","type":"event","event":"filled"}],"launch":{"dag":"filled"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.047000',NULL,NULL,60.003,NULL,NULL,NULL,NULL,'{"items": [], "recorded_at": "2027-03-01T11:15:00.054000Z", "last_id": 1}',NULL);
INSERT INTO "rules" VALUES(21,'crashed','sales',1,'{"name":"crashed","conditions":[{"name":"crashed","type":"event","event":"crashed"}],"launch":{"dag":"crashed"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.048000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "rules" VALUES(22,'fresh','sales',1,'{"name":"fresh","conditions":[{"name":"fresh","type":"event","event":"fresh"}],"partition":{"grain":"key"},"launch":{"dag":"fresh"},"team":"sales"}',NULL,NULL,'2027-03-01 11:14:00.049000',NULL,NULL,0.0,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "sessions" VALUES('a087b170cb84b639f007cdf3d9fc52a41b76693ec67375188cc0cef57b93fb37','ana','token','268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d','[]',NULL,'2027-03-01 23:14:00.043000');
CREATE TABLE shared_inputs (
	id INTEGER NOT NULL,
	rule TEXT NOT NULL,
	partition TEXT NOT NULL,
	members TEXT NOT NULL,
	inputs TEXT NOT NULL,
	reached TEXT,
	due_at DATETIME NOT NULL,
	CONSTRAINT shared_inputs_pkey PRIMARY KEY (id),
	CONSTRAINT shared_inputs_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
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
	rule TEXT NOT NULL, filters TEXT,
	CONSTRAINT subscriptions_pkey PRIMARY KEY (kind, topic, rule),
	CONSTRAINT subscriptions_rule_fkey FOREIGN KEY(rule) REFERENCES rules (name)
);
INSERT INTO "subscriptions" VALUES('event','volume','volume','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/volume','volume',NULL);
INSERT INTO "subscriptions" VALUES('event','late','late','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/late','late',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/joined','joined',NULL);
INSERT INTO "subscriptions" VALUES('event','joined.refunds','joined','[[]]');
INSERT INTO "subscriptions" VALUES('event','joined.orders','joined','[[]]');
INSERT INTO "subscriptions" VALUES('tasks','','cleaning',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/cleaning','cleaning',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/noted','noted',NULL);
INSERT INTO "subscriptions" VALUES('event','noted','noted','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/rerun','rerun',NULL);
INSERT INTO "subscriptions" VALUES('event','rerun','rerun','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/approved','approved',NULL);
INSERT INTO "subscriptions" VALUES('rule','joined','downstream',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/downstream','downstream',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/unknown','unknown',NULL);
INSERT INTO "subscriptions" VALUES('event','retried','retried','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/retried','retried',NULL);
INSERT INTO "subscriptions" VALUES('event','queued','queued','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/queued','queued',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/dag-paused','dag-paused',NULL);
INSERT INTO "subscriptions" VALUES('event','dag-paused','dag-paused','[[]]');
INSERT INTO "subscriptions" VALUES('launches','spare/on-hold','on-hold',NULL);
INSERT INTO "subscriptions" VALUES('event','on-hold','on-hold','[[]]');
INSERT INTO "subscriptions" VALUES('event','paused','paused','[[]]');
INSERT INTO "subscriptions" VALUES('launches','spare/paused','paused',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/tenants','tenants',NULL);
INSERT INTO "subscriptions" VALUES('rule','tenants','all-tenants',NULL);
INSERT INTO "subscriptions" VALUES('rule','all-tenants','planned',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/planned','planned',NULL);
INSERT INTO "subscriptions" VALUES('event','loads.closed','fiscal','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/fiscal','fiscal',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/filled','filled',NULL);
INSERT INTO "subscriptions" VALUES('event','filled','filled','[[]]');
INSERT INTO "subscriptions" VALUES('event','crashed','crashed','[[]]');
INSERT INTO "subscriptions" VALUES('launches','default/crashed','crashed',NULL);
INSERT INTO "subscriptions" VALUES('launches','default/fresh','fresh',NULL);
INSERT INTO "subscriptions" VALUES('event','fresh','fresh','[[]]');
CREATE TABLE sweeps (
	kind TEXT NOT NULL,
	began_at DATETIME NOT NULL,
	at DATETIME NOT NULL,
	row_id BIGINT NOT NULL,
	CONSTRAINT sweeps_pkey PRIMARY KEY (kind)
);
INSERT INTO "sweeps" VALUES('decisions','2027-03-01 11:14:00.043000','2027-01-10 12:03:00.004000',3);
INSERT INTO "sweeps" VALUES('events','2027-03-01 11:14:00.043000','2027-01-10 12:02:00.004000',3);
INSERT INTO "sweeps" VALUES('signals','2027-03-01 11:14:00.043000','1970-01-01 00:00:00.000000',0);
INSERT INTO "sweeps" VALUES('backlog','2027-03-01 11:14:00.043000','1970-01-01 00:00:00.000000',0);
INSERT INTO "sweeps" VALUES('alerts','2027-03-01 11:14:00.043000','1970-01-01 00:00:00.000000',0);
INSERT INTO "sweeps" VALUES('dead_letters','2027-03-01 11:14:00.043000','1970-01-01 00:00:00.000000',0);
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
INSERT INTO "tokens" VALUES(1,'268e05518621ec2b4729392b63dcaf2390ec7dd6ddbe29742cff2d20a466f53d','ana','analyst','["sales"]','[]',NULL,'admin','2027-03-01 11:14:00.043000');
CREATE TABLE topics (
	kind TEXT NOT NULL,
	topic TEXT NOT NULL,
	revision BIGINT NOT NULL,
	moves BIGINT NOT NULL,
	CONSTRAINT topics_pkey PRIMARY KEY (kind, topic)
);
INSERT INTO "topics" VALUES('event','volume',1,0);
INSERT INTO "topics" VALUES('launches','default/volume',1,0);
INSERT INTO "topics" VALUES('event','late',1,0);
INSERT INTO "topics" VALUES('launches','default/late',1,0);
INSERT INTO "topics" VALUES('launches','default/joined',1,0);
INSERT INTO "topics" VALUES('event','joined.refunds',1,0);
INSERT INTO "topics" VALUES('event','joined.orders',1,0);
INSERT INTO "topics" VALUES('tasks','',1,0);
INSERT INTO "topics" VALUES('launches','default/cleaning',1,0);
INSERT INTO "topics" VALUES('launches','default/noted',1,0);
INSERT INTO "topics" VALUES('event','noted',1,0);
INSERT INTO "topics" VALUES('event','rerun',1,0);
INSERT INTO "topics" VALUES('launches','default/rerun',1,0);
INSERT INTO "topics" VALUES('event','deleted',2,0);
INSERT INTO "topics" VALUES('launches','default/deleted',2,0);
INSERT INTO "topics" VALUES('launches','default/approved',1,0);
INSERT INTO "topics" VALUES('rule','joined',1,0);
INSERT INTO "topics" VALUES('launches','default/downstream',1,0);
INSERT INTO "topics" VALUES('launches','default/unknown',1,0);
INSERT INTO "topics" VALUES('event','retried',1,0);
INSERT INTO "topics" VALUES('launches','default/retried',1,0);
INSERT INTO "topics" VALUES('event','queued',1,0);
INSERT INTO "topics" VALUES('launches','default/queued',1,0);
INSERT INTO "topics" VALUES('launches','default/dag-paused',1,0);
INSERT INTO "topics" VALUES('event','dag-paused',1,0);
INSERT INTO "topics" VALUES('launches','spare/on-hold',1,0);
INSERT INTO "topics" VALUES('event','on-hold',1,0);
INSERT INTO "topics" VALUES('event','paused',1,0);
INSERT INTO "topics" VALUES('launches','spare/paused',1,0);
INSERT INTO "topics" VALUES('launches','default/tenants',1,0);
INSERT INTO "topics" VALUES('rule','tenants',1,0);
INSERT INTO "topics" VALUES('rule','all-tenants',1,0);
INSERT INTO "topics" VALUES('launches','default/planned',1,0);
INSERT INTO "topics" VALUES('event','loads.closed',1,0);
INSERT INTO "topics" VALUES('launches','default/fiscal',1,0);
INSERT INTO "topics" VALUES('launches','default/filled',1,0);
INSERT INTO "topics" VALUES('event','filled',1,0);
INSERT INTO "topics" VALUES('event','crashed',1,0);
INSERT INTO "topics" VALUES('launches','default/crashed',1,0);
INSERT INTO "topics" VALUES('launches','default/fresh',1,0);
INSERT INTO "topics" VALUES('event','fresh',1,0);
CREATE TABLE unopened_members (
	list_id BIGINT NOT NULL,
	position INTEGER NOT NULL,
	members TEXT NOT NULL,
	CONSTRAINT unopened_members_pkey PRIMARY KEY (list_id, position)
);
CREATE INDEX alerts_by_age ON alerts (at);
CREATE INDEX alerts_by_decision ON alerts (decision);
CREATE INDEX alerts_by_kind ON alerts (kind, id);
CREATE INDEX alerts_by_rule ON alerts (rule, id);
CREATE INDEX alerts_by_team ON alerts (team, id);
CREATE INDEX audit_by_subject ON audit (subject, id);
CREATE INDEX audit_by_team ON audit (team, id);
CREATE INDEX blocks_by_rule ON blocks (rule);
CREATE INDEX blocks_due ON blocks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deadline_watches_due ON deadline_watches (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_due ON deliveries (channel, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX events_by_type ON events (type, serial);
CREATE INDEX events_unpruned ON events (received_at) WHERE routed_at IS NOT NULL AND pruned_at IS NULL;
CREATE INDEX events_unrouted ON events (received_at) WHERE routed_at IS NULL;
CREATE INDEX hook_memos_by_expiry ON hook_memos (expires_at);
CREATE INDEX matches_by_event ON matches (event);
CREATE INDEX rules_due ON rules (next_tick_at) WHERE paused_at IS NULL;
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
CREATE INDEX signals_unrouted ON signals (id) WHERE routed_at IS NULL;
CREATE INDEX backfills_due ON backfills (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX subscriptions_by_rule ON subscriptions (rule);
CREATE INDEX matches_by_time ON matches (slot, time, received_at);
CREATE INDEX rules_tick_retries ON rules (tick_retry_at) WHERE tick_retry_at IS NOT NULL;
CREATE INDEX rules_ticks ON rules (team, next_tick_at) WHERE paused_at IS NULL AND next_tick_at IS NOT NULL;
CREATE INDEX backlog_queues ON backlog (queue, due_at);
CREATE INDEX follow_ups_by_rule ON follow_ups (rule);
CREATE INDEX follow_ups_due ON follow_ups (due_at);
CREATE INDEX events_unrouted_by_type ON events (type, received_at) WHERE routed_at IS NULL;
CREATE INDEX decisions_backfill ON decisions (backfill_id, state) WHERE backfill_id IS NOT NULL;
CREATE INDEX decisions_by_rule ON decisions (rule, id);
CREATE INDEX decisions_by_state ON decisions (state, id);
CREATE INDEX decisions_by_team ON decisions (team, id);
CREATE INDEX decisions_due ON decisions (state, due_at) WHERE due_at IS NOT NULL;
CREATE UNIQUE INDEX decisions_logical_date ON decisions (airflow, dag, logical_date, logical_offset) WHERE logical_offset IS NOT NULL;
CREATE INDEX decisions_open ON decisions (reason, state, team, rule) WHERE state IN ('waiting', 'ready', 'launched');
CREATE INDEX decisions_runs ON decisions (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX decisions_sequels ON decisions (due_at) WHERE sequel IS NOT NULL;
CREATE INDEX decisions_sequence ON decisions (rule, sequence_at);
CREATE INDEX decisions_slots ON decisions (airflow) WHERE slot IS NOT NULL;
CREATE INDEX decisions_unanswered ON decisions (ended_at) WHERE (state || '') IN ('failed', 'expired') AND latest AND sequel IS NULL;
CREATE INDEX decisions_unpruned ON decisions (ended_at) WHERE ended_at IS NOT NULL AND history IS NOT NULL;
CREATE INDEX decisions_unsettled ON decisions (rule, sequence_at) WHERE state IN ('waiting', 'ready', 'launched', 'failed', 'expired');
CREATE INDEX decisions_checks ON decisions (team, due_at) WHERE ended_at IS NULL AND run_id IS NULL AND due_at IS NOT NULL;
CREATE INDEX decisions_admissions ON decisions (airflow, team, (backfill_id IS NOT NULL), (-priority), sequence_at, id, due_at) WHERE run_id IS NOT NULL AND ended_at IS NULL AND due_at IS NOT NULL;
CREATE INDEX decisions_admission_times ON decisions (airflow, due_at) WHERE run_id IS NOT NULL AND ended_at IS NULL AND due_at IS NOT NULL;
CREATE INDEX decisions_queues ON decisions (gate, team, (backfill_id IS NOT NULL), (-priority), sequence_at, id) WHERE gate IS NOT NULL;
CREATE INDEX decisions_order_queues ON decisions (gate, team, sequence_at, id) WHERE substr(gate, 1, 6) = 'order:';
CREATE INDEX decisions_heads ON decisions (gate, due_at) WHERE gate IS NOT NULL AND due_at IS NOT NULL;
CREATE INDEX decisions_asleep ON decisions (rule) WHERE ended_at IS NULL AND slot IS NULL AND gate IS NULL AND due_at IS NULL;
CREATE INDEX decisions_corrected ON decisions (corrected_at) WHERE corrected_at IS NOT NULL AND latest AND sequel IS NULL;
CREATE INDEX decisions_member_sequence ON decisions (rule, member, sequence_at) WHERE member <> '';
CREATE INDEX decisions_member_unsettled ON decisions (rule, member, sequence_at) WHERE member <> '' AND state IN ('waiting', 'ready', 'launched', 'failed', 'expired');
CREATE INDEX decisions_member_states ON decisions (rule, partition, reason, state, member) WHERE member <> '' AND latest;
CREATE INDEX matches_by_partition ON matches (rule, feeds, member, event);
CREATE INDEX member_lists_sequence ON member_lists (rule, sequence_at);
CREATE INDEX member_lists_due ON member_lists (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX member_lists_pending ON member_lists (rule, sequence_at) WHERE due_at IS NOT NULL;
CREATE INDEX member_lists_troubled ON member_lists (rule) WHERE (failures > 0 OR state = 'empty');
CREATE INDEX shared_inputs_due ON shared_inputs (due_at);
CREATE INDEX shared_inputs_by_partition ON shared_inputs (rule, partition);
CREATE INDEX alerts_troubles ON alerts (rule, partition, member) WHERE trouble IS NOT NULL;
CREATE INDEX deliveries_bundles ON deliveries (channel, bundle, alert) WHERE due_at IS NOT NULL AND bundle IS NOT NULL;
CREATE INDEX deadlines_due ON deadlines (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deadlines_spent ON deadlines (changed_at) WHERE due_at IS NULL;
CREATE INDEX deadlines_unreached ON deadlines (rule, partition, name) WHERE member <> '' AND state IN ('pending', 'missed');
CREATE INDEX deadlines_turns ON deadlines (team, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX rule_labels_by_value ON rule_labels (name, value, rule);
CREATE INDEX decisions_by_change ON decisions (coalesce(ended_at, CASE WHEN state = 'launched' THEN coalesce(run_queued_at, sent_at) END, decided_at, opened_at));
CREATE INDEX rules_stops_due ON rules (stops_due_at) WHERE stops_due_at IS NOT NULL;
CREATE INDEX latest_forecasts_by_rule ON latest_forecasts (rule);
CREATE INDEX forecast_queue_due ON forecast_queue (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX alerts_untraced ON alerts (team, id) WHERE untraced IS NOT NULL;
CREATE INDEX deliveries_cause_groups ON deliveries (channel, cause_group) WHERE cause_group IS NOT NULL;
CREATE INDEX dead_letters_by_age ON dead_letters (received_at);
CREATE INDEX dead_letters_by_queue ON dead_letters (queue, id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('follow_ups',24);
INSERT INTO "sqlite_sequence" VALUES('processes',1);
INSERT INTO "sqlite_sequence" VALUES('alerts',8);
INSERT INTO "sqlite_sequence" VALUES('dead_letters',1);
COMMIT;
