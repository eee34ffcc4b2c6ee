import pytest

SHANGHAI = "pendulum.datetime(2025, 1, 1, tz='Asia/Shanghai')"
YMD = "{{ format_date(partition.key, '%Y%m%d') }}"


@pytest.mark.parametrize(
    ("arguments", "dag", "expected"),
    [
        ("", {}, [{}]),
        ("external_task_ids=['a', 'b']", {}, [{"task": "a"}, {"task": "b"}]),
        ("allowed_states=[State.SUCCESS, 'failed']", {}, [{"states": ["success", "failed"]}]),
        ("execution_delta=timedelta(hours=1)", {}, [{}]),
        ("execution_delta=timedelta(hours=3)", {}, [{"shift": -1}]),
        ("execution_delta=timedelta(days=-1)", {"version": 3}, [{"shift": 1}]),
        # 02:00 in Shanghai is 18:00 UTC, so three hours earlier has the same {{ ds }}.
        ("execution_delta=timedelta(hours=3)", {"start": SHANGHAI}, [{}]),
        ("execution_date_fn=lambda at, **_: at.replace(hour=0)", {}, [{}]),
        ("execution_date_fn=lambda at: [at.subtract(days=n) for n in range(2)]", {}, [{}, {"shift": -1}]),
        ("execution_date_fn=lambda at, data_interval_end, **_: data_interval_end", {}, [{"shift": 1}]),
        (
            "execution_date_fn=lambda at: [at + timedelta(hours=n) for n in range(24)]",
            {"schedule": "'@daily'"},
            [{"each": "hour"}],
        ),
        ("external_task_group_id='g'", {}, [{"task_group": "g"}]),
        ("failed_states=[State.FAILED]", {}, [{"fail_on": ["failed"]}]),
        (
            "external_task_id='t', skipped_states=['skipped'], failed_states=['failed']",
            {},
            [
                {"task": "t", "states": ["success", "skipped"], "fail_on": ["failed"]},
                {"task": "t", "otherwise": "skip"},
            ],
        ),
        (
            "failed_states=['failed'], soft_fail=True",
            {},
            [{"states": ["success", "failed"]}, {"otherwise": "skip"}],
        ),
        ("", {"schedule": "'*/15 * * * *'"}, [{}]),
        ("", {"schedule": "'*/15 * * * *'", "version": 3}, [{"shift": 1}]),
    ],
)
def test_an_external_task_sensor_waits_for_the_same_upstream_run(importer, arguments, dag, expected):
    result = importer.sensor("ExternalTaskSensor", f"external_dag_id='up', {arguments}", **dag)
    assert result.conditions == [{"type": "dag", "dag": "up", **each} for each in expected]
    assert result.warnings == ""


@pytest.mark.parametrize(
    ("written", "dag", "query", "shift"),
    [
        ("d = '{{ ds }}'", {}, "d = :partition", 0),
        ("d = '{{ds}}'", {"start": SHANGHAI, "version": 3}, "d = :partition", 0),
        ("d = '{{ ds }}'", {"schedule": "'0 6 * * 1-5'"}, "d = :partition", 0),
        ("d = DATE '{{ logical_date | ds }}'", {}, "d = CAST(:partition AS DATE)", 0),
        ("d = '{{ ds_nodash }}'", {}, "d = REPLACE(:partition, '-', '')", 0),
        ("d = '{{ macros.ds_add(ds, -2) }}'", {}, "d = :partition", -2),
        (
            "d >= '{{ ds }}' and d < '{{ next_ds }}'",
            {"schedule": "'@monthly'"},
            "d >= :start and d < :end",
            0,
        ),
        (
            "d >= '{{ data_interval_start }}' and d < '{{ data_interval_end }}'",
            {},
            "d >= :start and d < :end",
            0,
        ),
        ("d = {{ params.n }}", {"more": "params={'n': 7}"}, "d = 7", 0),
    ],
)
def test_a_querys_dates_become_binds(importer, written, dag, query, shift):
    result = importer.sensor(
        "SqlSensor", f"conn_id='dwh', sql=\"select count(*) from t where {written}\"", **dag
    )
    expected = {
        "type": "sql",
        "source": "dwh",
        "query": f"select count(*) from t where {query}",
        "if_null": 0,
    }
    assert result.conditions == [expected | ({"shift": shift} if shift else {})]


def test_a_query_is_read_from_its_file_with_its_parameters(importer):
    (importer.dags / "q.sql").write_bytes(
        "\ufeffselect n\r\nfrom t where d = %(day)s and c = %(c)s;\r\n".encode()
    )
    arguments = "conn_id='dwh', sql='q.sql', parameters={'day': '{{ ds }}', 'c': \"O'Hare\"}"
    [condition] = importer.sensor("SqlSensor", arguments).conditions
    assert condition["query"] == "select n\nfrom t where d = :partition and c = 'O''Hare';"
    assert condition["expect"] == "value"


def test_no_query_is_read_from_outside_the_dag_folder(importer):
    (importer.dags.parent / "q.sql").write_text("select 1")
    assert (
        "not found in the DAG folder" in importer.sensor("SqlSensor", "conn_id='c', sql='../q.sql'").warnings
    )


def test_a_success_test_becomes_expect(importer):
    body = (
        "LEAST = 100\nSqlSensor(task_id='s', conn_id='c', sql='select 1', success=lambda n: int(n) >= LEAST)"
    )
    assert importer.dag(body).conditions[0]["expect"] == "int(value) >= 100"


@pytest.mark.parametrize(
    ("kind", "arguments", "url", "path"),
    [
        ("FileSensor", "filepath='/data/in/{{ ds }}/a.csv'", "/data/in", "{{ partition.key }}/a.csv"),
        ("FileSensor", "filepath='/data/o_{{ ds_nodash }}*.csv'", "/data", f"o_{YMD}*.csv"),
        ("FileSensor", "filepath='in/', fs_conn_id='nas'", "${NAS_PATH}", "in/**/*"),
        (
            "FileSensor",
            "filepath='/in/{{ yesterday_ds }}.csv'",
            "/in",
            "{{ add_days(partition.key, -1) }}.csv",
        ),
        ("S3KeySensor", "bucket_key='s3://raw/{{ ds_nodash }}/[a].csv'", "s3://raw", f"{YMD}/[[]a].csv"),
        ("S3KeySensor", "bucket_key='a/*.gz', bucket_name='raw', wildcard_match=True", "s3://raw", "a/*.gz"),
        ("S3KeySensor", "bucket_key='a', bucket_name=Variable.get('b')", "s3://${S3_ETL_READY_BUCKET}", "a"),
        ("GCSObjectsWithPrefixExistenceSensor", "bucket='raw', prefix='a/'", "gs://raw", "a/**/*"),
        ("WasbBlobSensor", "container_name='raw', blob_name='{{ ds_nodash }}'", "az://raw", YMD),
        ("SFTPSensor", "path='/in', file_pattern='*.csv', sftp_conn_id='bank'", "${BANK_URL}", "in/*.csv"),
        ("GCSObjectExistenceSensor", "bucket='raw', object='{{ ds }}'", "gs://raw", "{{ partition.key }}"),
    ],
)
def test_a_path_is_split_into_a_source_and_a_template(importer, kind, arguments, url, path):
    result = importer.sensor(kind, arguments)
    [source] = result.sources
    assert result.conditions == [{"type": "file", "source": source["name"], "path": path}]
    assert (source["type"], source["url"]) == ("files", url)


@pytest.mark.parametrize(
    ("check", "test"),
    [
        ("None", {}),
        ("lambda r: r.status_code == 200", {}),
        ("lambda r: r.json()['state'] in ('ok', 'done')", {"value": "body['state'] in ['ok', 'done']"}),
        ("lambda r: r.json().get('ready')", {"value": "default(body['ready'], None)", "expect": "value"}),
        ("lambda r: True if 'ok' in r.text else False", {"value": "'ok' in str(body)"}),
    ],
)
def test_a_response_check_becomes_an_expression(importer, check, test):
    result = importer.sensor("HttpSensor", f"endpoint='loads/{{{{ ds }}}}', response_check={check}")
    path = "/loads/{{ partition.key }}"
    assert result.conditions == [{"type": "http", "source": "http_default", "path": path, **test}]


def test_no_header_or_key_is_copied(importer):
    result = importer.sensor(
        "HttpSensor",
        "http_conn_id='erp', endpoint='s?token=hunter2', headers={'Authorization': 'Bearer hunter2'},"
        "request_params={'api_key': 'hunter2', 'shop': 'a&b'}",
    )
    assert "hunter2" not in str(result)
    assert result.conditions[0]["path"] == "/s?shop=a%26b"
    assert result.sources[0]["url"] == "${ERP_URL}?token=${ERP_TOKEN}&api_key=${ERP_API_KEY}"
    assert result.sources[0]["headers"] == {"Authorization": "${ERP_AUTHORIZATION}"}
    assert any(it["message"].endswith("for all its rules: token, api_key.") for it in result.findings)


def test_a_date_is_no_secret_whatever_its_name(importer):
    result = importer.sensor("HttpSensor", "endpoint='s', request_params={'date_key': '{{ ds }}'}")
    assert result.conditions[0]["path"] == "/s?date_key={{ partition.key }}"
    assert result.sources[0]["url"] == "${HTTP_DEFAULT_URL}"


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        ("SqlSensor", "conn_id='c', sql='select 1 from t_{{ ds_nodash }}'", "not a whole quoted value"),
        ("SqlSensor", "conn_id='c', sql='delete from t'", "would refuse its query"),
        ("SqlSensor", "conn_id='c', sql=build()", "sql is known only by running"),
        ("SqlSensor", "conn_id='c', sql='select 1', success=lambda n: check(n)", "uses Python that"),
        ("FileSensor", "filepath='{{ var.value.root }}/a'", "no equivalent of '{{ var.value.root }}'"),
        ("FileSensor", "filepath='{% if a %}b{% endif %}'", "block"),
        ("FileSensor", "filepath='../a.csv'", "outside its source's folder"),
        ("FileSensor", "filepath='a.csv', **shared()", "arguments are known only"),
        ("S3KeySensor", "bucket_key='s3://b/.*', use_regex=True", "regular expression"),
        ("S3KeySensor", "bucket_key='s3://id:hunter2@b/a.csv'", "more than a bucket's name"),
        ("SqlSensor", "conn_id='c', sql='select %s', parameters=[1]", "go by position"),
        ("HttpSensor", "endpoint='a', method='POST'", "not GET"),
        ("HttpSensor", "endpoint='a', headers={'X-Day': '{{ ds }}'}", "X-Day changes with the date"),
        ("HttpSensor", "endpoint='a?key=hunter2{{ ds }}'", "key is named like a secret"),
        ("SFTPSensor", "path='/a', newer_than=START", "newer_than"),
        ("BigQueryTableExistenceSensor", "project_id='p', dataset_id='d`', table_id='t'", "than letters"),
        ("TimeDeltaSensor", "delta=timedelta(days=900000)", "could not be read"),
        ("DayOfWeekSensor", "week_day='Monday'", "does not wait for one time of day"),
        ("DayOfWeekSensor", "week_day='Monday', use_task_logical_date=True", "some weekdays"),
        ("ExternalTaskSensor", "external_dag_id='a', execution_date_fn=latest", "only by running"),
        (
            "ExternalTaskSensor",
            "external_dag_id='a', execution_date_fn=lambda d: d.replace(day=1)",
            "fixed number",
        ),
        ("KafkaSensor", "", "no translation for KafkaSensor"),
    ],
)
def test_a_sensor_that_cannot_be_translated_stays_and_the_schedule_still_moves(
    importer, kind, arguments, cause
):
    result = importer.sensor(kind, arguments)
    assert (result.exit_code, result.conditions, result.sources) == (1, [], [])
    assert cause in result.warnings
    assert "hunter2" not in str(result)
    assert [it["remove"] for it in result.findings if it["code"] == "edit_dag"] == [[]]


@pytest.mark.parametrize(
    ("body", "wait"),
    [
        ("wait('a')", {"every": "1m", "timeout": "7d"}),
        ("wait('a', poke_interval=0.2, timeout=timedelta(hours=2))", {"every": "1s", "timeout": "2h"}),
        ("[wait('a', timeout=60), wait('b', timeout=120)] >> work('w')", {"every": "1m", "timeout": "2m"}),
        ("wait('a', timeout=60) >> wait('b', timeout=120) >> work('w')", {"every": "1m", "timeout": "3m"}),
        ("wait('a', execution_timeout=timedelta(hours=1))", {"every": "1m", "timeout": "1h"}),
        ("wait('a', execution_timeout=timedelta(hours=1), retries=2)", {"every": "1m", "timeout": "3h10m"}),
        (
            "wait('a', execution_timeout=timedelta(hours=1), mode='reschedule')",
            {"every": "1m", "timeout": "7d"},
        ),
        (
            "wait('a', timeout=60, soft_fail=True) >> work('w', trigger_rule='none_failed')",
            {"every": "1m", "timeout": "1m", "on_timeout": "launch"},
        ),
    ],
)
def test_the_rule_waits_as_long_as_the_sensors_did(importer, body, wait):
    assert importer.dag(body).rule["wait"] == wait


@pytest.mark.parametrize(
    ("body", "is_reported"),
    [
        ("[wait('a', timeout=3600), wait('b')] >> work('w')", True),
        ("[wait('a', timeout=3600), wait('b', timeout=3600)] >> work('w')", False),
        ("wait('a', timeout=3600) >> wait('b') >> work('w')", False),
    ],
)
def test_a_timeout_that_another_sensor_lengthens_is_reported(importer, body, is_reported):
    messages = " ".join(it["message"] for it in importer.dag(body).findings)
    assert ("waits 7d for a too, which gave up sooner" in messages, "sooner" in messages) == (
        is_reported,
        is_reported,
    )


def test_a_soft_fail_that_decides_the_outcome_is_not_guessed(importer):
    result = importer.dag("wait('a', soft_fail=SOFT) >> work('w', trigger_rule='none_failed')")
    assert (result.conditions, list(result.gates)) == ([], ["a"])


def test_default_args_reach_the_sensors(importer):
    result = importer.dag("wait('a')", more="default_args={'poke_interval': 5 * 60, 'soft_fail': True}")
    assert result.rule["wait"]["every"] == "5m"
    assert any("soft_fail" in it["message"] for it in result.findings)


def test_one_success_becomes_a_group(importer):
    [group] = importer.dag("[wait('a'), wait('b')] >> work('w', trigger_rule='one_success')").conditions
    assert (group["type"], sorted(it["name"] for it in group["of"])) == ("group", ["a", "b"])
    mixed = importer.dag("[wait('a'), KafkaSensor(task_id='k')] >> work('w', trigger_rule='one_success')")
    assert (mixed.conditions, list(mixed.gates)) == ([], ["a"])


def test_a_prefix_matches_files_and_folders_that_begin_with_it(importer):
    [group] = importer.sensor(
        "WasbPrefixSensor", "container_name='raw', prefix='in/{{ ds_nodash }}'"
    ).conditions
    assert [each["path"] for each in group["of"]] == [f"in/{YMD}*", f"in/{YMD}*/**/*"]


@pytest.mark.parametrize(
    ("kind", "arguments", "rest"),
    [
        (
            "BigQueryTableExistenceSensor",
            "table_id='events_{{ ds_nodash }}'",
            "TABLES WHERE table_name = CONCAT('events_', REPLACE(:partition, '-', ''))",
        ),
        (
            "BigQueryTablePartitionExistenceSensor",
            "table_id='t', partition_id='{{ ds_nodash }}'",
            "PARTITIONS WHERE table_name = 't' AND partition_id = REPLACE(:partition, '-', '')",
        ),
    ],
)
def test_a_bigquery_sensor_reads_the_information_schema(importer, kind, arguments, rest):
    result = importer.sensor(kind, f"project_id='my-shop', dataset_id='d', {arguments}")
    assert result.conditions[0]["query"] == f"SELECT count(*) FROM `my-shop.d`.INFORMATION_SCHEMA.{rest}"
    assert result.sources[0]["url"] == "bigquery://my-shop"


@pytest.mark.parametrize(
    ("kind", "arguments", "dag", "expected"),
    [
        ("TimeSensor", "target_time=pendulum.time(10, 30)", {}, [{"at": "10:30"}]),
        ("TimeSensorAsync", "target_time=pendulum.time(10)", {"version": 3}, [{"at": "10:00", "days": -1}]),
        ("TimeSensor", "target_time=pendulum.time(10)", {"start": SHANGHAI}, [{"at": "10:00", "days": 1}]),
        ("TimeSensor", "target_time=pendulum.time(1)", {}, []),
        ("TimeDeltaSensorAsync", "delta=timedelta(hours=25)", {}, [{"at": "03:00", "days": 1}]),
        ("DateTimeSensor", "target_time='{{ next_ds }}T08:00:00+02:00'", {}, [{"at": "06:00"}]),
        (
            "DateTimeSensor",
            "target_time='{{ data_interval_end.replace(day=5) }}'",
            {"schedule": "'@monthly'"},
            [{"at": "00:00", "days": 4}],
        ),
        ("DayOfWeekSensor", "week_day=['Tuesday']", {"schedule": "'@weekly'"}, [{"at": "00:00", "days": 2}]),
    ],
)
def test_a_time_sensor_waits_until_the_same_instant(importer, kind, arguments, dag, expected):
    result = importer.sensor(kind, arguments, **dag)
    assert result.conditions == [{"type": "time", **each} for each in expected]
    assert (result.warnings, result.edit("etl")["remove"]) == ("", ["ready"])


def test_a_delay_that_is_no_time_of_day_stays(importer):
    result = importer.sensor("TimeDeltaSensor", "delta=timedelta(minutes=10)", schedule="'@hourly'")
    assert result.causes == {"ready": "dates"}


@pytest.mark.parametrize("folders", [("订单", "退款"), (f"{'deep/' * 15}orders", f"{'deep/' * 15}refunds")])
def test_folders_with_long_names_or_other_scripts_get_a_source_each(importer, folders):
    sensors = [f"FileSensor(task_id='s{n}', filepath='/data/{each}/ok')" for n, each in enumerate(folders)]
    result = importer.dag(f"[{', '.join(sensors)}] >> work('w')")
    urls = {each["name"]: each["url"] for each in result.sources}
    assert [urls[each["source"]] for each in result.conditions] == [f"/data/{each}" for each in folders]
