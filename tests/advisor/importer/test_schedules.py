from datetime import timedelta

import pytest

from dagcue.core.rules.run_settings import logical_date
from dagcue.core.rules.schema import parse_rule
from dagcue.core.time.instant import format_instant, parse_instant


def first_tick(document, after):
    """Returns the first tick at or after `after`, its partition key, and the logical date that it sends."""
    rule = parse_rule(document)
    tick = next(rule.timeline.ticks(parse_instant(after) - timedelta(seconds=1)))
    sent = logical_date(rule.logical_date, rule.timeline, tick.partition, tick.at)
    return format_instant(tick.at)[:16], tick.partition.key, format_instant(sent)[:16]


# Each case is the first tick from midnight UTC on Monday 1 March 2027.
@pytest.mark.parametrize(
    ("version", "cron", "zone", "tick", "key", "logical"),
    [
        (2, "0 2 * * *", "UTC", "2027-03-01T02:00", "2027-02-28", "2027-02-28T02:00"),
        (3, "0 2 * * *", "UTC", "2027-03-01T02:00", "2027-03-01", "2027-03-01T02:00"),
        (2, "0 2 * * *", "Asia/Shanghai", "2027-03-01T18:00", "2027-02-28", "2027-02-28T18:00"),
        (3, "0 2 * * *", "Asia/Shanghai", "2027-03-01T18:00", "2027-03-01", "2027-03-01T18:00"),
        (3, "0 22 * * *", "America/New_York", "2027-03-01T03:00", "2027-03-01", "2027-03-01T03:00"),
        (2, "0 6 * * 1-5", "UTC", "2027-03-01T06:00", "2027-02-26", "2027-02-26T06:00"),
        (2, "@weekly", "UTC", "2027-03-07T00:00", "2027-02-28", "2027-02-28T00:00"),
        (2, "@monthly", "UTC", "2027-03-01T00:00", "2027-02", "2027-02-01T00:00"),
        (2, "@quarterly", "UTC", "2027-04-01T00:00", "2027-Q1", "2027-01-01T00:00"),
        (3, "@yearly", "UTC", "2028-01-01T00:00", "2028", "2028-01-01T00:00"),
        (2, "@hourly", "UTC", "2027-03-01T00:00", "2027-02-28T23:00:00Z", "2027-02-28T23:00"),
        (2, "0 6,18 * * *", "UTC", "2027-03-01T06:00", "2027-03-01T06:00:00Z", "2027-02-28T18:00"),
        (2, "0 3 15 * *", "UTC", "2027-03-15T03:00", "2027-03-15T03:00:00Z", "2027-02-15T03:00"),
        (3, "0 5 2 * */2", "UTC", "2027-03-02T05:00", "2027-03-02", "2027-03-02T05:00"),
        (3, "0 5 */2 * 3", "UTC", "2027-03-01T05:00", "2027-03-01", "2027-03-01T05:00"),
        # In summer this tick falls on the UTC date before, so no fixed offset gives its date.
        (3, "30 0 * * *", "Europe/London", "2027-03-01T00:30", "2027-03-01T00:30:00Z", "2027-03-01T00:30"),
    ],
)
def test_the_logical_date_is_the_one_airflow_gave(importer, version, cron, zone, tick, key, logical):
    result = importer.dag(
        version=version, schedule=repr(cron), start=f"pendulum.datetime(2025, 1, 1, tz={zone!r})"
    )
    assert first_tick(result.rule, "2027-03-01") == (tick, key, logical)
    assert (result.exit_code, result.rule["timezone"]) == (0, zone)


@pytest.mark.parametrize(
    ("source", "choice", "catch_up"),
    [
        ("from airflow.sdk import DAG\nDAG('d', schedule='@daily')", "tick", "latest"),
        ("from airflow import DAG\nDAG('d', schedule_interval='@daily')", "previous_tick", "all"),
        ("import airflow.operators.dummy\nairflow.DAG('d', schedule='@daily')", "previous_tick", "all"),
    ],
)
def test_the_version_is_taken_from_the_file(importer, source, choice, catch_up):
    rule = importer.file(source, version=None, head="").rule
    assert (rule["launch"]["logical_date"], rule["schedule"]["catch_up"]) == (choice, catch_up)


@pytest.mark.parametrize(
    "imports",
    [
        "from airflow import DAG",
        "try:\n    from airflow.sdk import DAG\nexcept ImportError:\n    from airflow import DAG",
    ],
)
def test_the_version_is_never_guessed(importer, imports):
    result = importer.file(f"{imports}\nDAG('d', schedule='@daily', catchup=False)", version=None, head="")
    assert (result.exit_code, result.rules) == (1, [])
    assert [(it["code"], it["line"]) for it in result.findings] == [
        ("version_needed", imports.count("\n") + 2)
    ]


def test_a_timetable_or_the_setting_outranks_the_version(importer):
    timetable = "CronTriggerTimetable('0 2 * * *', timezone='Asia/Tokyo')"
    rule = importer.dag(schedule=timetable, more="catchup=False", version=None).rule
    assert (rule["launch"]["logical_date"], rule["timezone"]) == ("tick", "Asia/Tokyo")
    assert (
        importer.dag("pass", "--data-intervals", version=3).rule["launch"]["logical_date"] == "previous_tick"
    )


@pytest.mark.parametrize(
    ("start", "options", "zone", "warned"),
    [
        ("datetime(2025, 1, 1)", [], "UTC", False),
        ("datetime(2025, 1, 1)", ["--default-timezone", "asia/tokyo"], "Asia/Tokyo", False),
        ("datetime(2025, 1, 1, tzinfo=pendulum.timezone('Europe/Paris'))", [], "Europe/Paris", False),
        ("datetime(2025, 1, 1, tzinfo=timezone(timedelta(hours=8)))", [], "Etc/GMT-8", False),
        (
            "None, default_args={'start_date': pendulum.datetime(2025, 1, 1, tz='Asia/Dubai')}",
            [],
            "Asia/Dubai",
            False,
        ),
        ("settings.START", [], "UTC", True),
    ],
)
def test_the_zone_is_that_of_the_start_date(importer, start, options, zone, warned):
    result = importer.dag("pass", *options, start=start)
    assert (result.rule["timezone"], "zone" in result.warnings) == (zone, warned)


@pytest.mark.parametrize(
    ("every", "cron"),
    [
        ("days=1", "30 20 * * *"),
        ("hours=6", "30 2-23/6 * * *"),
        ("minutes=15", "*/15 * * * *"),
        ("weeks=1", "30 20 * * 2"),
    ],
)
def test_a_timedelta_counts_elapsed_time_from_the_start_date(importer, every, cron):
    start = "pendulum.datetime(2025, 1, 1, 4, 30, tz='Asia/Shanghai')"
    result = importer.dag(schedule=f"timedelta({every})", start=start)
    assert (result.rule["schedule"]["cron"], result.rule["timezone"], result.warnings) == (cron, "UTC", "")


@pytest.mark.parametrize(
    ("every", "tick", "logical"),
    [
        # The start is 20:30 UTC on 31 December 2024, which is 790 days before 20:30 on 1 March 2027.
        ("days=14", "2027-03-09T20:30", "2027-02-23T20:30"),
        ("hours=5", "2027-03-01T00:30", "2027-02-28T19:30"),
        ("minutes=50", "2027-03-01T00:30", "2027-02-28T23:40"),
    ],
)
def test_a_timedelta_that_no_cron_gives_is_an_interval(importer, every, tick, logical):
    start = "pendulum.datetime(2025, 1, 1, 4, 30, tz='Asia/Shanghai')"
    result = importer.dag(schedule=f"timedelta({every})", start=start)
    assert first_tick(result.rule, "2027-03-01")[::2] == (tick, logical)
    assert (result.rule["schedule"]["start"], result.warnings) == ("2024-12-31T20:30:00Z", "")


def test_several_crons_become_a_list(importer):
    timetable = "MultipleCronTriggerTimetable('10 1 * * 1-5', '40 2 * * 6', timezone='Asia/Tokyo')"
    rule = importer.dag(schedule=timetable, version=3).rule
    assert (rule["schedule"]["cron"], rule["timezone"]) == (["10 1 * * 1-5", "40 2 * * 6"], "Asia/Tokyo")
    assert first_tick(rule, "2027-03-05")[::2] == ("2027-03-05T17:40", "2027-03-05T17:40")


def test_a_timetables_interval_of_one_tick_gives_the_previous_tick(importer):
    timetable = "CronTriggerTimetable('@daily', timezone='UTC', interval=timedelta(days=1))"
    assert importer.dag(schedule=timetable, version=3).rule["launch"]["logical_date"] == "previous_tick"


def test_a_timedelta_without_catchup_has_no_certain_time_of_day(importer):
    assert "only Airflow's history" in importer.dag(schedule="timedelta(days=1)", version=3).warnings


def test_a_dag_that_names_no_schedule_is_daily_only_on_airflow_2(importer):
    assert importer.file("DAG('d', start_date=START)").rule["schedule"]["cron"] == "0 0 * * *"
    result = importer.file("DAG('d', start_date=START)", version=3)
    assert (result.exit_code, [it["code"] for it in result.findings]) == (0, ["nothing_to_import"])


@pytest.mark.parametrize(("version", "first", "last"), [(2, "02", "11"), (3, "01", "10")])
def test_start_and_end_dates_bound_the_logical_dates(importer, version, first, last):
    result = importer.dag(
        start="datetime(2150, 1, 1)", more="end_date=datetime(2150, 1, 10, 2)", version=version
    )
    schedule = result.rule["schedule"]
    assert (schedule["start"], schedule["end"]) == (f"2150-01-{first}T02:00:00Z", f"2150-01-{last}T02:00:00Z")


def test_an_end_date_that_cannot_be_read_is_not_dropped_unsaid(importer):
    assert "would give its end_date" in importer.dag(more="end_date=Variable.get('end')").warnings


def test_a_file_whose_dags_are_built_elsewhere_is_not_called_fine(importer):
    result = importer.file("from factory import build\ndag = build('orders')")
    assert [(it["code"], it["severity"]) for it in result.findings] == [("not_read", "unchecked")]


def test_limits_and_order_carry_over(importer):
    rule = importer.dag("work('load', depends_on_past=True)", more="max_active_runs=2").rule
    assert rule["launch"] == {
        "dag": "etl",
        "logical_date": "previous_tick",
        "max_running": 2,
        "order": "sequential",
    }


def test_a_dag_that_reads_its_data_interval_keeps_it_or_is_warned(importer):
    body = "work('load', env={'UNTIL': '{{ data_interval_end }}'})"
    kept = importer.dag(body)
    assert (kept.rule["partition"], kept.warnings) == ({"grain": "tick"}, "")
    assert "data interval began and ended at the tick" in importer.dag(body, version=3).warnings


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("timedelta(seconds=90)", "runs on whole minutes"),
        ("timedelta(days=999_999_999)", "too far ahead"),
        ("timedelta(0)", "runs on whole minutes"),
        ("'@once'", "not a recurring schedule"),
        ("'0 0 * * * 30'", "cron is not valid"),
        ("[Dataset('s3://a')]", "no task in these files has one of its assets"),
        ("AssetOrTimeSchedule(timetable=T, assets=[A])", "both on a schedule and on assets"),
        ("WorkdayTimetable()", "WorkdayTimetable"),
        ("Variable.get('cron')", "schedule is known only by running"),
        ("'@daily' if Variable.get('env') == 'prod' else None", "only by running"),
        ("CronTriggerTimetable('@daily', timezone='UTC', interval=timedelta(days=2))", "has an interval"),
    ],
)
def test_a_schedule_that_no_rule_can_keep_is_named(importer, schedule, cause):
    result = importer.dag(schedule=schedule)
    assert (result.exit_code, result.rules) == (1, [])
    assert cause in result.warnings
